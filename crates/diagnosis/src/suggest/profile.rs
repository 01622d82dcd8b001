//! What `SUGGEST JOIN` learns of a table without joining it: a random sample, and which of the other
//! table's sampled values each column has.

use arrow::array::AsArray;
use hashbrown::{HashMap, HashSet};
use tenon_compute::{Field, Result, Scalar, SqlType};
use tenon_frontend::syntax::{Expr, Query};

use crate::ask::*;
use crate::report::Cause;
use crate::sample::{Cell, SAMPLE_ROWS, Sample, can_identify};

/// How many values of a column are looked for in the other table.
const SOUGHT_VALUES: usize = 60;
/// The cleanings that are tried, the plainest first.
pub const CLEANINGS: [&[Cause]; 7] = [
    &[],
    &[Cause::Spaces],
    &[Cause::LetterCase],
    &[Cause::LeadingZeros],
    &[Cause::Spaces, Cause::LetterCase],
    &[
        Cause::Spaces,
        Cause::LetterCase,
        Cause::LeadingZeros,
        Cause::DecimalZeros,
    ],
    &[Cause::Spaces, Cause::LetterCase, Cause::Punctuation],
];

/// `text` after the plain form of these `steps`, near enough to choose among them.
fn cleaned(text: &str, steps: &[Cause]) -> String {
    steps
        .iter()
        .fold(text.to_string(), |text, step| match step {
            Cause::Spaces => text.trim().to_string(),
            Cause::LetterCase => text.to_lowercase(),
            Cause::LeadingZeros => text.trim_start_matches('0').to_string(),
            Cause::DecimalZeros => text.strip_suffix(".0").unwrap_or(&text).to_string(),
            _ => text.replace(|c: char| c.is_ascii_punctuation(), ""),
        })
}

/// One column.
pub struct Profile {
    pub field: Field,
    /// Its place in the table.
    column: usize,
    /// The first different values of the sample.
    sought: Vec<Scalar>,
    /// The values that it is known to have.
    known: HashSet<Cell>,
    /// Whether the sample has seen every value more than once, and so probably all values.
    is_saturated: bool,
    /// Whether the sample has no value twice.
    pub is_unique: bool,
    /// About how many values it has.
    pub distinct: f64,
    /// The least and the greatest in the sample, of a type that is stored as integers.
    pub range: Option<[f64; 2]>,
}

/// One table.
pub struct Side {
    pub name: String,
    pub query: Query,
    /// Its rows, with the columns numbered.
    rows: Query,
    /// Whether the sample has all rows.
    is_whole: bool,
    pub sample: Sample,
    pub profiles: Vec<Profile>,
}

impl Profile {
    fn of(field: Field, column: usize, sample: &Sample, place: usize, rows: f64) -> Self {
        let mut counts: HashMap<&Cell, usize> = HashMap::new();
        let mut sought = Vec::new();
        for (cell, row) in sample.columns[place]
            .iter()
            .zip(&sample.rows)
            .filter(|(cell, _)| **cell != Cell::Null)
        {
            let count = counts.entry(cell).or_default();
            *count += 1;
            if *count == 1 {
                sought.push(row[place].clone());
            }
        }
        let step = sought.len().div_ceil(SOUGHT_VALUES).max(1);
        let filled = counts.values().sum::<usize>() as f64;
        let seen = counts.len() as f64;
        let seen_once = counts.values().filter(|count| **count == 1).count() as f64;
        let unseen_share = 1.0 - sample.rows.len() as f64 / rows.max(1.0);
        let integers = counts.keys().filter_map(|cell| {
            if let Cell::Integer(number) = cell {
                Some(*number)
            } else {
                None
            }
        });
        Self {
            field,
            column,
            sought: sought.into_iter().step_by(step).collect(),
            is_saturated: seen_once == 0.0,
            is_unique: seen == filled,
            // The estimator Duj1 of Haas and Stokes.
            distinct: seen / (1.0 - unseen_share.max(0.0) * seen_once / filled.max(1.0)),
            range: integers
                .clone()
                .min()
                .zip(integers.max())
                .map(|(least, most)| [least as f64, most as f64]),
            known: counts.into_keys().cloned().collect(),
        }
    }

    pub fn is_text(&self) -> bool {
        self.field.data_type == SqlType::String
    }

    pub fn is_whole_number(&self) -> bool {
        self.field.data_type.is_integer()
            || matches!(self.field.data_type, SqlType::Decimal(..=18, 0))
    }

    pub fn can_meet(&self, other: &Self) -> bool {
        let is_code = |profile: &Self| profile.is_text() || profile.is_whole_number();
        self.field.data_type == other.field.data_type || (is_code(self) && is_code(other))
    }

    /// The share of this column's sought values that `other` is known to have, after these `steps`.
    pub fn share_within(&self, other: &Self, steps: &[Cause]) -> f64 {
        let is_mixed = self.is_text() != other.is_text();
        let comparable = |cell: &Cell| match cell {
            Cell::Text(text) if is_mixed => text.trim().parse().map_or(Cell::Null, Cell::Integer),
            Cell::Text(text) => Cell::Text(cleaned(text, steps)),
            other => other.clone(),
        };
        let sought: Vec<Cell> = self
            .sought
            .iter()
            .map(|value| comparable(&Cell::of(value)))
            .collect();
        let is_as_stored = steps.is_empty() && !(is_mixed && other.is_text());
        let converted: HashSet<Cell> = other
            .known
            .iter()
            .filter(|_| !is_as_stored)
            .map(comparable)
            .collect();
        let known = if is_as_stored {
            &other.known
        } else {
            &converted
        };
        let found = sought
            .iter()
            .filter(|cell| **cell != Cell::Null && known.contains(*cell))
            .count();
        found as f64 / sought.len().max(1) as f64
    }

    /// The constants by which this column would spell the values that are sought of `others`.
    fn spellings(&self, others: &[Profile]) -> Vec<Expr> {
        let texts = self.known.iter().filter_map(|cell| {
            if let Cell::Text(text) = cell {
                Some(text)
            } else {
                None
            }
        });
        let lengths: HashSet<usize> = texts.map(String::len).collect();
        let mut spellings: HashMap<Cell, Scalar> = HashMap::new();
        for value in others
            .iter()
            .filter(|other| other.can_meet(self))
            .flat_map(|other| &other.sought)
        {
            let cell = Cell::of(value);
            let plain = match &cell {
                Cell::Text(text) => text.trim().to_string(),
                Cell::Integer(number) => number.to_string(),
                Cell::Null => continue,
            };
            let mut candidates: Vec<Scalar> = Vec::new();
            if self.is_text() {
                let mut forms = vec![plain.clone(), plain.to_lowercase(), plain.to_uppercase()];
                forms.extend(value.as_str().map(str::to_string));
                if let Ok(number) = plain.parse::<u64>() {
                    forms.extend(
                        lengths
                            .iter()
                            .take(4)
                            .map(|width| format!("{number:0width$}")),
                    );
                }
                candidates.extend(
                    forms
                        .iter()
                        .filter(|form| lengths.contains(&form.len()))
                        .map(|form| form.as_str().into()),
                );
            } else if self.is_whole_number() {
                candidates.extend(
                    plain
                        .parse::<i64>()
                        .ok()
                        .filter(|number| self.may_reach(*number))
                        .map(Scalar::from),
                );
            } else {
                candidates.push(value.clone());
            }
            spellings.extend(
                candidates
                    .into_iter()
                    .map(|value| (Cell::of(&value), value)),
            );
        }
        spellings.retain(|cell, _| !self.known.contains(cell));
        spellings.into_values().map(Expr::literal).collect()
    }

    /// Whether `number` is about within the range that the sample shows.
    fn may_reach(&self, number: i64) -> bool {
        self.range.is_some_and(|[least, most]| {
            let margin = (most - least) / 100.0;
            (least - margin..=most + margin).contains(&(number as f64))
        })
    }
}

fn value_of(column: usize) -> Expr {
    Expr::name(&format!("c{column}"))
}

impl Side {
    pub fn sampled(query: &Query, name: String, database: &dyn Database) -> Result<Self> {
        let query = if name_of(query).as_ref() == Some(&name) {
            query.clone()
        } else {
            aliased(query.clone(), &name)
        };
        let fields = database.fields(&all_of(query.clone()).into())?;
        let rows = renamed(
            all_of(query.clone()).query(),
            "tenon_rows",
            numbered("c", fields.len()),
        );
        let count = database
            .ask_one(&select([count_all().alias("n")], rows.clone()).into())?
            .count("n") as f64;
        let is_named_once = |column: usize| {
            fields
                .iter()
                .filter(|other| other.name.eq_ignore_ascii_case(&fields[column].name))
                .count()
                == 1
        };
        let mut columns: Vec<usize> = (0..fields.len())
            .filter(|&column| is_named_once(column))
            .collect();
        columns.retain(|&column| {
            can_identify(&fields[column].data_type) && fields[column].data_type != SqlType::Boolean
        });
        let share = SAMPLE_ROWS as f64 / count.max(1.0);
        let is_drawn = (share < 1.0).then(|| {
            call(
                "<",
                [call("rand", [Expr::literal(1)]), Expr::literal(share)],
            )
        });
        let items = columns
            .iter()
            .copied()
            .map(value_of)
            .chain([Expr::literal(1)]);
        let sample = Sample::of(
            &select(items, rows.clone()).filter(is_drawn).into(),
            columns.len(),
            database,
        )?;
        let profile = |(place, &column): (usize, &usize)| {
            Profile::of(fields[column].clone(), column, &sample, place, count)
        };
        Ok(Self {
            profiles: columns.iter().enumerate().map(profile).collect(),
            is_whole: share >= 1.0,
            name,
            query,
            rows,
            sample,
        })
    }

    /// Finds out, in one pass over all rows, which of the sought values of `other` each column has.
    pub fn look_for(&mut self, other: &Self, database: &dyn Database) -> Result<()> {
        let mut asked = Vec::new();
        let mut items = Vec::new();
        for profile in self
            .profiles
            .iter_mut()
            .filter(|profile| !self.is_whole && !profile.is_saturated)
        {
            let spellings = profile.spellings(&other.profiles);
            if !spellings.is_empty() {
                let value = value_of(profile.column);
                let is_sought = Expr::call("in", [vec![value.clone()], spellings].concat());
                items.push(aggregate_if("collect_set", value, is_sought));
                asked.push(profile);
            }
        }
        if asked.is_empty() {
            return Ok(());
        }
        let found = database.ask_one(&select(items, self.rows.clone()).into())?;
        for (profile, found) in asked.into_iter().zip(&found.values) {
            let values = found.array().as_list::<i32>().value(0);
            let cell = |row| Cell::of(&Scalar::new(profile.field.data_type.clone(), &values, row));
            let cells: Vec<Cell> = (0..values.len()).map(cell).collect();
            profile.known.extend(cells);
        }
        Ok(())
    }
}
