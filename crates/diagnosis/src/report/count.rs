//! Counting a join. Each side is grouped by key, and the groups are joined. So the join itself never
//! runs, unless its condition has more than equalities.

use tenon_compute::{Result, SqlType};
use tenon_frontend::syntax::{Definition, Expr, Query};
use tenon_plan::JoinKind;

use super::near::Cleaning;
use super::subject::Subject;
use super::{JoinCounts, SideCounts};
use crate::ask::*;

/// What questions call the keys of the side in hand, and those of the other.
pub const OWN: &str = "tenon_a";
pub const OTHER: &str = "tenon_b";
/// The column that has the rows of each key.
pub const ROWS: &str = "tenon_n";

impl Subject<'_> {
    /// The definition `name`: each key among these `rows` of `side`, with its count in [`ROWS`].
    pub fn key_counts(&self, name: &str, side: usize, rows: Query) -> Definition {
        let keys = aliased(select(self.named_keys(side), rows).query(), name);
        let items = self
            .keys_in(name)
            .into_iter()
            .chain([count_all().alias(ROWS)]);
        Definition::new(
            name,
            select(items, keys).group_by(self.keys_in(name)).query(),
        )
    }

    /// [`OWN`] for `side`, and [`OTHER`].
    pub fn both_key_counts(&self, side: usize) -> Vec<Definition> {
        vec![
            self.key_counts(OWN, side, self.sides[side].clone()),
            self.key_counts(OTHER, 1 - side, self.sides[1 - side].clone()),
        ]
    }

    /// That [`OWN`] and [`OTHER`] have the same key, after `cleaning`.
    pub fn counted_keys_meet(&self, cleaning: &Cleaning) -> Option<Expr> {
        Expr::all(self.equalities(self.keys_in(OWN), self.keys_in(OTHER), cleaning))
    }

    pub fn counts(&self) -> Result<JoinCounts> {
        let mut counts = if self.join.keys.is_empty() {
            self.counts_without_keys()?
        } else {
            self.counts_by_key()?
        };
        if !self.residual.is_empty() {
            let [left, right] = self.sides.clone();
            counts.pairs =
                self.count_rows(joined(left, JoinKind::Inner, right, self.condition()))?;
            for (side, own) in counts.sides.iter_mut().enumerate() {
                own.matched = self.count_rows(self.rows_by_match(side, JoinKind::Semi))?;
            }
        }
        counts.output_rows = match self.kind {
            JoinKind::Semi => counts.sides[0].matched,
            JoinKind::Anti => 0,
            _ => counts.pairs,
        };
        for (side, own) in counts.sides.iter_mut().enumerate() {
            own.name = self.name(side).to_string();
            own.keeps_unmatched = self.keeps(side);
            counts.output_rows += if own.keeps_unmatched {
                own.unmatched()
            } else {
                0
            };
        }
        Ok(counts)
    }

    fn counts_without_keys(&self) -> Result<JoinCounts> {
        let left = self.count_rows(self.sides[0].clone())?;
        let right = self.count_rows(self.sides[1].clone())?;
        let pairs = left * right;
        Ok(JoinCounts {
            sides: [left, right].map(|rows| SideCounts {
                rows,
                matched: rows.min(pairs),
                ..SideCounts::default()
            }),
            pairs,
            output_rows: 0,
        })
    }

    fn counts_by_key(&self) -> Result<JoinCounts> {
        let tables = [OWN, OTHER];
        let mut items = Vec::new();
        for (side, name) in tables.into_iter().enumerate() {
            let rows = column(name, ROWS);
            let is_key = all([is_set(rows.clone()), not(self.has_null(self.keys_in(name)))]);
            let is_repeated = all([call(">", [rows.clone(), Expr::literal(1)]), is_key.clone()]);
            let has_partner = is_set(column(tables[1 - side], ROWS));
            let counted_key = packed([rows.clone()].into_iter().chain(self.keys_in(name)));
            items.extend([
                call("sum", [rows.clone()]).alias(&format!("rows{side}")),
                aggregate_if("sum", rows, has_partner).alias(&format!("matched{side}")),
                count_if(is_key.clone()).alias(&format!("keys{side}")),
                count_if(is_repeated.clone()).alias(&format!("repeated{side}")),
                aggregate_if("max", counted_key, is_repeated).alias(&format!("hottest{side}")),
            ]);
            // Packing every key would cost more than all the rest, so a side without repeats shows any one.
            for (number, key) in self.keys_in(name).into_iter().enumerate() {
                items.push(
                    aggregate_if("first", key, is_key.clone())
                        .alias(&format!("some{side}_{number}")),
                );
            }
        }
        let product = call(
            "*",
            tables.map(|name| column(name, ROWS).cast(SqlType::Decimal(18, 0))),
        );
        items.push(call("sum", [product]).cast(SqlType::String).alias("pairs"));
        let groups = joined(
            table(OWN),
            JoinKind::Full,
            table(OTHER),
            self.counted_keys_meet(&Cleaning::NONE),
        );
        let row = self.ask_one(self.both_key_counts(0), select(items, groups))?;

        let of_side = |side: usize| {
            let count = |name: &str| row.count(&format!("{name}{side}"));
            let some_key = (0..self.join.keys.len())
                .map(|number| row.get(&format!("some{side}_{number}")).clone());
            let hottest_key = match row.members(&format!("hottest{side}")).split_first() {
                Some((rows, key)) => Some((self.database.text_of(key), number(rows))),
                None => (count("keys") > 0)
                    .then(|| (self.database.text_of(&some_key.collect::<Vec<_>>()), 1)),
            };
            SideCounts {
                rows: count("rows"),
                matched: count("matched"),
                keys: count("keys"),
                repeated_keys: count("repeated"),
                hottest_key,
                ..SideCounts::default()
            }
        };
        Ok(JoinCounts {
            sides: [0, 1].map(of_side),
            pairs: row.count("pairs"),
            output_rows: 0,
        })
    }
}
