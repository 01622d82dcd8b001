//! A few thousand rows in memory, among which guesses are cheap. A query then checks the best.

use hashbrown::HashSet;
use tenon_compute::{Result, Scalar, SqlType, TimeZone, text};
use tenon_frontend::syntax::Relation;

use crate::ask::Database;

/// How many rows a sample has.
pub const SAMPLE_ROWS: usize = 4000;

/// A value, in a form that is quick to compare.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Cell {
    Null,
    /// The integer that stores a number, a date or a time.
    Integer(i64),
    Text(String),
}

impl Cell {
    pub fn of(value: &Scalar) -> Self {
        if value.is_null() {
            return Self::Null;
        }
        let spelled = || {
            value.as_str().map_or_else(
                || text::literal_header(value, &TimeZone::UTC),
                str::to_string,
            )
        };
        value
            .stored_integer()
            .map_or_else(|| Self::Text(spelled()), Self::Integer)
    }
}

/// Whether people would tell rows apart by values of this type.
pub fn can_identify(data_type: &SqlType) -> bool {
    data_type.without_collation().is_orderable()
        && !data_type.is_nested()
        && !data_type.is_floating()
}

/// Some rows.
pub struct Sample {
    pub rows: Vec<Vec<Scalar>>,
    /// The same, column by column.
    pub columns: Vec<Vec<Cell>>,
}

impl Sample {
    /// The rows of `query`, which has so many `columns`.
    pub fn of(query: &Relation, columns: usize, database: &dyn Database) -> Result<Self> {
        let rows: Vec<Vec<Scalar>> = database
            .ask(query)?
            .into_iter()
            .map(|row| row.values)
            .collect();
        let cells = |column: usize| rows.iter().map(|row| Cell::of(&row[column])).collect();
        Ok(Self {
            columns: (0..columns).map(cells).collect(),
            rows,
        })
    }

    fn combinations(&self, columns: &[usize]) -> impl Iterator<Item = Vec<&Cell>> {
        (0..self.rows.len()).map(move |row| {
            columns
                .iter()
                .map(|&column| &self.columns[column][row])
                .collect()
        })
    }

    /// How many combinations of values these `columns` have.
    pub fn distinct(&self, columns: &[usize]) -> usize {
        self.combinations(columns).collect::<HashSet<_>>().len()
    }

    /// Whether no two rows agree in all these `columns`.
    pub fn is_unique(&self, columns: &[usize]) -> bool {
        let mut seen = HashSet::new();
        self.combinations(columns).all(|values| seen.insert(values))
    }
}

/// All ways to choose so `many` of `items`, in their order.
pub fn choices<T: Copy>(items: &[T], many: usize) -> Vec<Vec<T>> {
    if many == 0 {
        return vec![Vec::new()];
    }
    let starting_at = |first: usize| {
        let rest = choices(&items[first + 1..], many - 1).into_iter();
        rest.map(move |rest| [&[items[first]], &rest[..]].concat())
    };
    (0..items.len()).flat_map(starting_at).collect()
}
