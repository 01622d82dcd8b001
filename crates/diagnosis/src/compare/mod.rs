//! `COMPARE`: how two tables differ.
//!
//! With a key, one full join pairs the rows, and one aggregation over it counts everything. Without
//! one the tables are multisets: their union is grouped by all columns, and each group counts its
//! rows from either side. NULL equals NULL throughout.

mod columns;
mod outcome;

use columns::{Alignment, Shared};
use outcome::{ChangedColumn, Outcome, Rows};
use tenon_compute::{Error, Result, Scalar, SqlType};
use tenon_frontend::syntax::{Comparison, ComparisonOutput, Expr, Ordering, Query, identifier};
use tenon_plan::JoinKind;

use crate::Answer;
use crate::ask::*;

/// What questions call the sides.
const SIDES: [&str; 2] = ["tenon_l", "tenon_r"];
/// The column that is NULL only where a side is padded.
const IS_THERE: &str = "tenon_there";
/// The column that numbers the rows of a repeated key.
const COPY: &str = "tenon_copy";

struct Comparer<'a> {
    database: &'a dyn Database,
    /// Each side with its shared columns, as `v0`, `v1` and so on.
    sides: [Query; 2],
    columns: Vec<Shared>,
    /// The places of the columns that pair rows.
    key: Vec<usize>,
    tolerance: Option<f64>,
}

pub fn compare(comparison: &Comparison, database: &dyn Database) -> Result<Answer> {
    let names = match comparison.sides.each_ref().map(|side| name_of(side)) {
        [Some(left), Some(right)] if left != right => [left, right],
        _ => ["the left", "the right"].map(str::to_string),
    };
    let all_rows =
        [0, 1].map(|side| all_of(aliased(comparison.sides[side].clone(), SIDES[side])).query());
    let fields = [
        database.fields(&all_rows[0])?,
        database.fields(&all_rows[1])?,
    ];
    let alignment = Alignment::of(&fields, &names)?;
    let mut key = alignment.places_of(&comparison.key)?;
    let Alignment {
        shared,
        differences,
    } = alignment;
    // Only pairs can be nearly equal. Without a key, all that must be exactly equal pairs the rows.
    let needs_pairs = comparison.tolerance.is_some() && shared.iter().any(Shared::is_floating);
    if key.is_empty() && needs_pairs {
        key = (0..shared.len())
            .filter(|&place| !shared[place].is_floating())
            .collect();
    }
    let side = |side: usize| {
        let rows = renamed(
            all_rows[side].clone(),
            SIDES[side],
            numbered("c", fields[side].len()),
        );
        let items = shared
            .iter()
            .enumerate()
            .map(|(place, column)| column.value(side).alias(&format!("v{place}")));
        aliased(select(items, rows).query(), SIDES[side])
    };
    let comparer = Comparer {
        database,
        sides: [side(0), side(1)],
        columns: shared,
        key,
        tolerance: comparison.tolerance,
    };

    let has_pairs = !comparer.key.is_empty() || needs_pairs;
    let mut repeats = [Rows::default(), Rows::default()];
    for side in (0..2).filter(|_| !comparison.key.is_empty()) {
        repeats[side] = comparer.repeated_keys(side)?;
    }
    let numbers_copies = comparison.key.is_empty() || repeats.iter().any(|keys| keys.count > 0);
    if comparison.output == ComparisonOutput::Rows {
        return Ok(Answer::Rows(if has_pairs {
            comparer.differing_pairs(numbers_copies)
        } else {
            comparer.differing_groups()
        }));
    }
    let counted = if has_pairs {
        comparer.count_pairs(numbers_copies)?
    } else {
        comparer.count_groups()?
    };
    let outcome = Outcome {
        names,
        schema_differences: differences,
        repeats,
        ..counted
    };
    if comparison.output == ComparisonOutput::ReportOrError && !outcome.is_same() {
        let lines: Vec<String> = outcome
            .sentences()
            .into_iter()
            .map(|(_, sentence)| sentence)
            .collect();
        return Err(Error::new("ASSERTION_FAILED", lines.join(" ")));
    }
    Ok(Answer::Report(outcome.text(), outcome.as_data()?))
}

fn value(side: usize, place: usize) -> Expr {
    column(SIDES[side], &format!("v{place}"))
}

fn is_there(side: usize) -> Expr {
    is_set(column(SIDES[side], IS_THERE))
}

impl Comparer<'_> {
    fn key_of(&self, side: usize) -> Vec<Expr> {
        self.key.iter().map(|&place| value(side, place)).collect()
    }

    fn other_columns(&self) -> Vec<usize> {
        (0..self.columns.len())
            .filter(|place| !self.key.contains(place))
            .collect()
    }

    /// `values` of the columns at `places`, as `id = 7`.
    fn labelled(&self, places: &[usize], values: &[Scalar]) -> String {
        let part = |(&place, value): (&usize, &[Scalar])| {
            format!(
                "{} = {}",
                identifier(&self.columns[place].name),
                self.database.text_of(value)
            )
        };
        places
            .iter()
            .zip(values.chunks(1))
            .map(part)
            .collect::<Vec<_>>()
            .join(", ")
    }

    /// The count `name` in `row`, with its example of the columns at `places`.
    fn rows_in(&self, row: &Row, name: &str, places: &[usize]) -> Rows {
        let example = row.members(&format!("{name}_example"));
        Rows {
            count: row.count(name),
            example: (!example.is_empty()).then(|| self.labelled(places, &example)),
        }
    }

    fn repeated_keys(&self, side: usize) -> Result<Rows> {
        let key = self.key_of(side);
        let repeated = select(key.clone(), self.sides[side].clone())
            .group_by(key.clone())
            .having(call(">", [count_all(), Expr::literal(1)]));
        let items = [
            count_all().alias("keys"),
            call("min", [packed(key)]).alias("keys_example"),
        ];
        let row = self
            .database
            .ask_one(&select(items, aliased(repeated.query(), SIDES[side])).into())?;
        Ok(self.rows_in(&row, "keys", &self.key))
    }

    /// The full join on the key. If it `numbers_copies`, the rows of one key meet in the order of
    /// their other values.
    fn pairs(&self, numbers_copies: bool) -> Query {
        let marked = |side: usize| {
            let order = self
                .other_columns()
                .into_iter()
                .map(|place| value(side, place))
                .chain(self.key_of(side));
            let number = over(
                "row_number",
                Vec::new(),
                window(self.key_of(side), order.map(Ordering::ascending).collect()),
            );
            let items = [Expr::star(), Expr::literal(true).alias(IS_THERE)].into_iter();
            let items = items.chain(numbers_copies.then(|| number.alias(COPY)));
            aliased(select(items, self.sides[side].clone()).query(), SIDES[side])
        };
        let same_key = self
            .key
            .iter()
            .map(|&place| call("<=>", [value(0, place), value(1, place)]));
        let same_copy = numbers_copies.then(|| call("=", SIDES.map(|side| column(side, COPY))));
        joined(
            marked(0),
            JoinKind::Full,
            marked(1),
            Expr::all(same_key.chain(same_copy)),
        )
    }

    /// Whether a pair differs in the column at `place`.
    fn differs(&self, place: usize) -> Expr {
        let values = [value(0, place), value(1, place)];
        let is_near = self
            .tolerance
            .filter(|_| self.columns[place].is_floating())
            .map(|tolerance| {
                let distance = call(
                    "abs",
                    [call(
                        "-",
                        values.clone().map(|value| value.cast(SqlType::Double)),
                    )],
                );
                call(
                    "coalesce",
                    [
                        call("<=", [distance, Expr::literal(tolerance)]),
                        Expr::literal(false),
                    ],
                )
            });
        not(any([call("<=>", values)].into_iter().chain(is_near)))
    }

    fn is_changed(&self) -> Expr {
        all([
            is_there(0),
            is_there(1),
            any(self
                .other_columns()
                .into_iter()
                .map(|place| self.differs(place))),
        ])
    }

    fn count_pairs(&self, numbers_copies: bool) -> Result<Outcome> {
        let both = all([is_there(0), is_there(1)]);
        let mut items = vec![count_all().alias("all")];
        let mut count = |name: &str, test: Expr, example: Vec<Expr>| {
            // A struct needs a member, and there may be no key.
            let example = packed(example.into_iter().chain([Expr::literal(0)]));
            items.push(count_if(test.clone()).alias(name));
            items.push(aggregate_if("min", example, test).alias(&format!("{name}_example")));
        };
        for (side, name) in ["left", "right"].into_iter().enumerate() {
            count(name, not(is_there(1 - side)), self.key_of(side));
        }
        let others = self.other_columns();
        for &place in &others {
            let example = [value(0, place), value(1, place)]
                .into_iter()
                .chain(self.key_of(0));
            count(
                &format!("d{place}"),
                all([both.clone(), self.differs(place)]),
                example.collect(),
            );
        }
        items.push(count_if(self.is_changed()).alias("changed"));
        let row = self
            .database
            .ask_one(&select(items, self.pairs(numbers_copies)).into())?;

        let changed_column = |&place: &usize| {
            let values = row.members(&format!("d{place}_example"));
            let [left, right, key @ ..] = values.as_slice() else {
                return None;
            };
            let [left, right] =
                [left, right].map(|value| self.database.text_of(std::slice::from_ref(value)));
            let at = if self.key.is_empty() {
                String::new()
            } else {
                format!(" at {}", self.labelled(&self.key, key))
            };
            Some(ChangedColumn {
                name: self.columns[place].name.clone(),
                rows: row.count(&format!("d{place}")),
                example: format!("{left} and {right}{at}"),
            })
        };
        let only = ["left", "right"].map(|name| self.rows_in(&row, name, &self.key));
        let changed = row.count("changed");
        Ok(Outcome {
            same: row.count("all") - only[0].count - only[1].count - changed,
            changed,
            changed_columns: others.iter().filter_map(changed_column).collect(),
            only,
            ..Outcome::default()
        })
    }

    fn differing_pairs(&self, numbers_copies: bool) -> Query {
        let branches = vec![
            (not(is_there(1)), Expr::literal("left only")),
            (not(is_there(0)), Expr::literal("right only")),
        ];
        let mut items = vec![case(branches, Expr::literal("changed")).alias("difference")];
        for &place in &self.key {
            items.push(
                call("coalesce", [value(0, place), value(1, place)])
                    .alias(&self.columns[place].name),
            );
        }
        for place in self.other_columns() {
            let name = &self.columns[place].name;
            items.extend([
                value(0, place).alias(&format!("left_{name}")),
                value(1, place).alias(&format!("right_{name}")),
            ]);
        }
        let differs = any([not(is_there(0)), not(is_there(1)), self.is_changed()]);
        select(items, self.pairs(numbers_copies))
            .filter(differs)
            .query()
    }

    fn values(&self) -> Vec<Expr> {
        numbered("v", self.columns.len())
            .iter()
            .map(|name| Expr::name(name))
            .collect()
    }

    /// Each row that either side has, with how many `more` of it the left has, and its `copies` in
    /// both.
    fn groups(&self) -> Query {
        let signed = |side: usize| {
            select(
                [Expr::star(), Expr::literal([1, -1][side]).alias("sign")],
                self.sides[side].clone(),
            )
            .query()
        };
        let counts = [
            call("sum", [Expr::name("sign")]).alias("more"),
            count_all().alias("copies"),
        ];
        let rows = aliased(union_all(vec![signed(0), signed(1)]), "tenon_both");
        aliased(
            select(self.values().into_iter().chain(counts), rows)
                .group_by(self.values())
                .query(),
            "tenon_groups",
        )
    }

    fn count_groups(&self) -> Result<Outcome> {
        let more = Expr::name("more");
        let mut items = vec![call("sum", [Expr::name("copies")]).alias("all")];
        for (name, sign) in [("left", ">"), ("right", "<")] {
            let has_more = call(sign, [more.clone(), Expr::literal(0)]);
            items.push(
                aggregate_if("sum", call("abs", [more.clone()]), has_more.clone()).alias(name),
            );
            items.push(
                aggregate_if("min", packed(self.values()), has_more)
                    .alias(&format!("{name}_example")),
            );
        }
        let row = self
            .database
            .ask_one(&select(items, self.groups()).into())?;
        const MAX_SHOWN_VALUES: usize = 6;
        let shown: Vec<usize> = (0..self.columns.len().min(MAX_SHOWN_VALUES)).collect();
        let only = ["left", "right"].map(|name| self.rows_in(&row, name, &shown));
        Ok(Outcome {
            same: (row.count("all") - only[0].count - only[1].count) / 2,
            only,
            ..Outcome::default()
        })
    }

    fn differing_groups(&self) -> Query {
        let more = Expr::name("more");
        let side = call(
            "if",
            [
                call(">", [more.clone(), Expr::literal(0)]),
                Expr::literal("left only"),
                Expr::literal("right only"),
            ],
        );
        let values = self
            .values()
            .into_iter()
            .zip(&self.columns)
            .map(|(value, column)| value.alias(&column.name));
        let items = [
            side.alias("difference"),
            call("abs", [more.clone()]).alias("rows"),
        ]
        .into_iter()
        .chain(values);
        select(items, self.groups())
            .filter(call("!=", [more, Expr::literal(0)]))
            .query()
    }
}
