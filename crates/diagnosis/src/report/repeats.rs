//! Keys that a side has more than once: which are the worst, and what tells their rows apart.

use tenon_compute::figures::counted;
use tenon_compute::{Field, Result, SqlType};
use tenon_frontend::syntax::{Definition, Expr, Ordering, Query};
use tenon_plan::JoinKind;

use super::count::{OTHER, OWN, ROWS};
use super::near::Cleaning;
use super::subject::{Subject, WIDE};
use crate::ask::*;
use crate::sample::{Cell, SAMPLE_ROWS, Sample};

pub const EXAMPLES: usize = 3;
/// Of how many keys the rows are looked at.
const SAMPLED_KEYS: usize = 200;
/// How many guesses at a column are checked against all rows.
const MAX_CHECKS: usize = 3;
const WORST: &str = "tenon_worst";

/// What tells the rows of one key apart.
pub enum Difference {
    /// Nothing: they are copies.
    None,
    /// This column, which makes the key unique.
    Column(Field),
    /// The times from which and until which each was valid.
    History([Field; 2]),
    /// No single column.
    Unknown,
}

pub fn is_time(field: &Field) -> bool {
    matches!(
        field.data_type,
        SqlType::Date | SqlType::Timestamp | SqlType::TimestampNtz
    )
}

impl Subject<'_> {
    fn is_repeated(&self) -> Expr {
        all([
            call(">", [column(OWN, ROWS), Expr::literal(1)]),
            not(self.has_null(self.keys_in(OWN))),
        ])
    }

    /// The repeated keys of [`OWN`] that add the most rows, each with its count.
    fn worst_keys(&self, most: usize) -> Query {
        let [own, other] = [OWN, OTHER].map(|name| column(name, ROWS));
        let groups = joined(
            table(OWN),
            JoinKind::Left,
            table(OTHER),
            self.counted_keys_meet(&Cleaning::NONE),
        );
        let added = call(
            "*",
            [
                call("-", [own.clone(), Expr::literal(1)]).cast(SqlType::Double),
                other,
            ],
        );
        let by_key = self.keys_in(OWN).into_iter().map(Ordering::ascending);
        let order = [descending(added), descending(own.clone())]
            .into_iter()
            .chain(by_key);
        let items = self.keys_in(OWN).into_iter().chain([own]);
        limited(
            sorted(
                select(items, groups).filter(self.is_repeated()).query(),
                order,
            ),
            most,
        )
    }

    /// The repeated keys of `side` that add the most rows.
    pub fn worst_repeats(&self, side: usize) -> Result<Vec<String>> {
        let example = |row: Row| {
            let key = self.database.text_of(&row.values[..self.join.keys.len()]);
            format!("{key} ({})", counted(row.count(ROWS), "row"))
        };
        let rows = self.ask(self.both_key_counts(side), self.worst_keys(EXAMPLES))?;
        Ok(rows.into_iter().map(example).collect())
    }

    /// How many keys `side` repeats, and some of them: the most frequent, the least and the greatest.
    pub fn repeated_keys(&self, side: usize) -> Result<(u128, Vec<String>)> {
        let example = |rank| packed([rank, packed(self.keys_in(OWN))]);
        let items = [
            count_all().alias("keys"),
            call("max", [example(column(OWN, ROWS))]).alias("frequent"),
            call("min", [example(Expr::literal(0))]).alias("least"),
            call("max", [example(Expr::literal(0))]).alias("greatest"),
        ];
        let keys = vec![self.key_counts(OWN, side, self.sides[side].clone())];
        let row = self.ask_one(keys, select(items, table(OWN)).filter(self.is_repeated()))?;
        let mut examples = Vec::new();
        for name in ["frequent", "least", "greatest"] {
            let text = row
                .members(name)
                .last()
                .map(|key| self.database.text_of(&members(key)));
            examples.extend(text.filter(|text| !examples.contains(text)));
        }
        Ok((row.count("keys"), examples))
    }

    /// What tells apart the rows of `side` that share a key. A sample gives guesses, and all rows
    /// decide.
    pub fn difference_of_repeats(&self, side: usize) -> Result<Difference> {
        let fields = self.fields(side)?;
        let wide = self.wide(side, self.sides[side].clone(), fields.len());
        let columns: Vec<usize> = (0..fields.len())
            .filter(|&column| fields[column].data_type.without_collation().is_orderable())
            .collect();
        let sample = self.sample_of_repeats(side, &wide, &columns)?;
        // The sample has the keys first.
        let key_count = self.join.keys.len();
        let with_keys = |places: &[usize]| -> Vec<usize> {
            (0..key_count)
                .chain(places.iter().map(|place| key_count + place))
                .collect()
        };
        let places: Vec<usize> = (0..columns.len()).collect();
        let groups = |extra: &[usize]| self.count_groups(&wide, extra);
        let has_only_copies =
            sample.distinct(&with_keys(&places)) == sample.distinct(&with_keys(&[]));
        if has_only_copies
            && columns.len() == fields.len()
            && groups(&columns)?[0] == groups(&[])?[0]
        {
            return Ok(Difference::None);
        }
        let mut guesses = places.clone();
        guesses.retain(|place| sample.is_unique(&with_keys(&[*place])));
        let cells = |place: usize| &sample.columns[key_count + place];
        let times = || {
            places
                .iter()
                .copied()
                .filter(|&place| is_time(&fields[columns[place]]))
        };
        for start in times().filter(|start| guesses.contains(start)) {
            if let Some(end) = times().find(|&end| {
                end != start && are_periods(&sample, key_count, cells(start), cells(end))
            }) {
                return Ok(Difference::History(
                    [start, end].map(|place| fields[columns[place]].clone()),
                ));
            }
        }
        // A column that is unique by itself, or a measure, explains less than a version or a date.
        guesses.sort_by_key(|&place| {
            let field = &fields[columns[place]];
            (
                field.data_type.is_floating(),
                !is_time(field),
                sample.distinct(&[key_count + place]),
            )
        });
        for place in guesses.into_iter().take(MAX_CHECKS) {
            let [count, rows] = groups(&[columns[place]])?;
            if count == rows {
                return Ok(Difference::Column(fields[columns[place]].clone()));
            }
        }
        Ok(Difference::Unknown)
    }

    fn sample_of_repeats(
        &self,
        side: usize,
        wide: &Definition,
        columns: &[usize],
    ) -> Result<Sample> {
        let mut definitions = self.both_key_counts(side);
        definitions.extend([
            Definition::new(WORST, self.worst_keys(SAMPLED_KEYS)),
            wide.clone(),
        ]);
        let is_worst = self.equalities(self.keys_in(WIDE), self.keys_in(WORST), &Cleaning::NONE);
        let rows = joined(
            table(WIDE),
            JoinKind::Semi,
            table(WORST),
            Expr::all(is_worst),
        );
        let items = self.wide_columns(columns);
        let width = items.len();
        let first_rows = limited(select(items, rows).query(), SAMPLE_ROWS);
        Sample::of(
            &self.question(definitions, first_rows),
            width,
            self.database,
        )
    }

    /// The keys of [`WIDE`], and then these `columns`.
    fn wide_columns(&self, columns: &[usize]) -> Vec<Expr> {
        let others = columns
            .iter()
            .map(|number| column(WIDE, &format!("c{number}")));
        self.keys_in(WIDE).into_iter().chain(others).collect()
    }

    /// How many combinations the keys and these `columns` have, and in how many rows.
    fn count_groups(&self, wide: &Definition, columns: &[usize]) -> Result<[u128; 2]> {
        let groups = select([count_all().alias(ROWS)], table(WIDE))
            .filter(not(self.has_null(self.keys_in(WIDE))))
            .group_by(self.wide_columns(columns));
        let items = [
            count_all().alias("groups"),
            call("sum", [Expr::name(ROWS)]).alias("rows"),
        ];
        let row = self.ask_one(
            vec![wide.clone()],
            select(items, aliased(groups.query(), "tenon_groups")),
        )?;
        Ok([row.count("groups"), row.count("rows")])
    }
}

/// Whether, within the keys of `sample`, nearly each row ends after it `starts` and before the next
/// one does.
fn are_periods(sample: &Sample, key_count: usize, starts: &[Cell], ends: &[Cell]) -> bool {
    let key = |row: usize| -> Vec<&Cell> {
        sample.columns[..key_count]
            .iter()
            .map(|cells| &cells[row])
            .collect()
    };
    let mut rows: Vec<usize> = (0..starts.len()).collect();
    rows.sort_by_cached_key(|&row| (key(row), &starts[row]));
    let successions: Vec<&[usize]> = rows
        .windows(2)
        .filter(|pair| key(pair[0]) == key(pair[1]))
        .collect();
    let is_orderly =
        |pair: &&&[usize]| starts[pair[0]] <= ends[pair[0]] && ends[pair[0]] <= starts[pair[1]];
    !successions.is_empty()
        && successions.iter().filter(is_orderly).count() * 10 >= successions.len() * 8
}
