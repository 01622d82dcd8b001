//! What follows `FROM`: tables, files, subqueries, and what joins or reshapes them.

use std::sync::Arc;

use sqlparser::tokenizer::Token;
use tenon_compute::{Error, Result};
use tenon_plan::{DataSource, JoinKind};

use super::cursor::Cursor;
use super::{not_spark, syntax_error};
use crate::syntax::{Closest, Constraint, Expr, ExprKind, Join, Query, Relation, Travel};

/// The words that start a clause or a join, and so are no alias unless `AS` comes first.
pub const CLAUSE_WORDS: &str = "ANTI|CLUSTER|CROSS|DISTRIBUTE|EXCEPT|FETCH|FOR|FROM|FULL|GROUP|HAVING|INNER|INTERSECT|\
    JOIN|LATERAL|LEFT|LIMIT|MINUS|NATURAL|OFFSET|ON|ORDER|PIVOT|QUALIFY|RIGHT|SELECT|SEMI|SORT|TABLESAMPLE|UNION|\
    UNPIVOT|USING|WHERE|WINDOW|WITH";
/// The words that are no table's alias even after `AS`.
const NEVER_ALIASES: &str = "ANTI|CROSS|EXCEPT|FULL|INNER|INTERSECT|JOIN|LATERAL|LEFT|MINUS|NATURAL|ON|RIGHT|SEMI|UNION|USING";

/// Spark's limit.
const MAX_NEAREST: u64 = 100_000;

/// The words before `JOIN`, the longer of two spellings first.
const JOIN_KINDS: [(&str, JoinKind); 11] = [
    ("INNER", JoinKind::Inner),
    ("LEFT SEMI", JoinKind::Semi),
    ("LEFT ANTI", JoinKind::Anti),
    ("SEMI", JoinKind::Semi),
    ("ANTI", JoinKind::Anti),
    ("LEFT OUTER", JoinKind::Left),
    ("LEFT", JoinKind::Left),
    ("RIGHT OUTER", JoinKind::Right),
    ("RIGHT", JoinKind::Right),
    ("FULL OUTER", JoinKind::Full),
    ("FULL", JoinKind::Full),
];

impl Cursor<'_, '_> {
    /// The relations of a `FROM`. In Spark a comma is a join like any other, so `a, b JOIN c ON …`
    /// can see `a`.
    pub fn sources(&mut self) -> Result<Query> {
        self.level(|cursor| {
            cursor.eat("LATERAL");
            let mut joined = cursor.aliased_source()?;
            loop {
                joined = if cursor.eat_token(&Token::Comma) {
                    Arc::new(cursor.right_side(joined, JoinKind::Inner)?.into())
                } else if cursor.sees("LATERAL VIEW") {
                    cursor.lateral_view(joined)?
                } else if cursor.sees_join() {
                    cursor.join(joined)?
                } else if cursor.sees("PIVOT|UNPIVOT") {
                    cursor.reshaped(joined)?
                } else {
                    return Ok(joined);
                };
                cursor.deepen()?;
            }
        })
    }

    pub fn sees_join(&self) -> bool {
        self.sees("JOIN|NATURAL|CROSS|INNER|LEFT|RIGHT|FULL|SEMI|ANTI") || self.sees("ASOF JOIN")
    }

    /// The join of `left` with the relation that the next words name.
    pub fn join(&mut self, left: Query) -> Result<Query> {
        let place = self.place();
        let is_natural = self.eat("NATURAL");
        if self.sees("RIGHT SEMI|ANTI") {
            let hint = "For a right semi or anti join, swap the sides.";
            return Err(not_spark("join of this kind", place).with_hint(hint));
        }
        let is_cross = self.eat("CROSS");
        if is_natural && is_cross {
            return Err(Error::new(
                "INCOMPATIBLE_JOIN_TYPES",
                "NATURAL does not go with CROSS JOIN.",
            )
            .at(place.0));
        }
        let kind = if is_cross {
            None
        } else {
            self.eat_one_of(&JOIN_KINDS)
        };
        let kind = kind.unwrap_or(JoinKind::Inner);
        let can_rank = !is_natural && !is_cross && matches!(kind, JoinKind::Inner | JoinKind::Left);
        let is_as_of = can_rank && self.eat("ASOF");
        self.expect("JOIN")?;
        let mut join = Join {
            is_cross,
            ..self.right_side(left, kind)?
        };
        if is_as_of {
            self.expect("MATCH_CONDITION")?;
            join.closest = Some(Closest::AsOf(self.parenthesized(Self::expression)?));
        } else if self.sees("APPROX|EXACT NEAREST") {
            if !can_rank {
                let message = "NEAREST goes with an inner or a left join.";
                return Err(
                    Error::new("NEAREST_BY_JOIN.UNSUPPORTED_JOIN_TYPE", message).at(place.0)
                );
            }
            return Ok(Arc::new(
                Join {
                    closest: Some(self.nearest()?),
                    ..join
                }
                .into(),
            ));
        }
        join.constraint = if is_natural {
            Constraint::Natural
        } else {
            self.constraint()?
        };
        Ok(Arc::new(join.into()))
    }

    /// `APPROX|EXACT NEAREST [count] BY DISTANCE|SIMILARITY rank`.
    fn nearest(&mut self) -> Result<Closest> {
        let is_exact = self.sees("EXACT");
        self.expect("APPROX|EXACT NEAREST")?;
        let place = self.place();
        let count = if self.sees("BY") { 1 } else { self.count()? };
        if !(1..=MAX_NEAREST).contains(&count) {
            let message = format!("NEAREST keeps from 1 to {MAX_NEAREST} rows.");
            return Err(
                Error::new("NEAREST_BY_JOIN.NUM_RESULTS_OUT_OF_RANGE", message).at(place.0),
            );
        }
        let descending = self.sees("BY SIMILARITY");
        self.expect("BY DISTANCE|SIMILARITY")?;
        Ok(Closest::Nearest {
            is_exact,
            count: count as usize,
            descending,
            rank: self.expression()?,
        })
    }

    /// A join of `left` with the next relation, as yet without a condition.
    fn right_side(&mut self, left: Query, kind: JoinKind) -> Result<Join> {
        let is_lateral = self.eat("LATERAL");
        let at = self.place_within_parentheses();
        Ok(Join {
            is_lateral,
            at,
            ..Join::new(left, kind, self.aliased_source()?)
        })
    }

    fn constraint(&mut self) -> Result<Constraint> {
        if self.eat("ON") {
            return self.expression().map(Constraint::On);
        }
        let column = |cursor: &mut Self| match (cursor.place(), cursor.path()?.as_slice()) {
            (_, [name]) => Ok(name.clone()),
            (place, _) => Err(syntax_error(
                "USING takes column names without a table.",
                place,
            )),
        };
        Ok(self
            .after("USING", |cursor| cursor.list(column))?
            .map_or(Constraint::None, Constraint::Using))
    }

    /// `source` under the `LATERAL VIEW`s that come next.
    pub fn lateral_views(&mut self, mut source: Query) -> Result<Query> {
        while self.sees("LATERAL VIEW") {
            source = self.lateral_view(source)?;
            self.deepen()?;
        }
        Ok(source)
    }

    /// `LATERAL VIEW [OUTER] f(x) [table] [AS] a, b`.
    fn lateral_view(&mut self, left: Query) -> Result<Query> {
        let at = self.place();
        self.expect("LATERAL VIEW")?;
        let is_outer = self.eat("OUTER");
        let name = self.path()?.join(".").to_lowercase();
        let args = self.list_or_empty(Self::argument)?;
        let input = Arc::new(Relation::Function {
            name,
            args,
            is_outer,
            at,
        });
        let name = if self.sees("AS") {
            "AS".to_string()
        } else {
            self.word()?
        };
        let columns = if self.eat("AS") || self.sees_alias() {
            self.separated(Self::word)?
        } else {
            Vec::new()
        };
        let right = Arc::new(Relation::Aliased {
            input,
            name: Some(name),
            columns,
            at,
        });
        Ok(Arc::new(
            Join {
                is_lateral: true,
                at,
                ..Join::new(left, JoinKind::Inner, right)
            }
            .into(),
        ))
    }

    /// `PIVOT (…)` or `UNPIVOT (…)`, which apply to all that is joined so far.
    pub fn reshaped(&mut self, input: Query) -> Result<Query> {
        let names = |cursor: &mut Self| {
            if cursor.sees_word() {
                Ok(vec![cursor.word()?])
            } else {
                cursor.list(Self::word)
            }
        };
        let values = |cursor: &mut Self| {
            cursor
                .expect("IN")
                .and_then(|()| cursor.list(Self::select_item))
        };
        let relation = if self.eat("PIVOT") {
            self.parenthesized(|cursor| {
                let aggregates = cursor.separated(Self::select_item)?;
                cursor.expect("FOR")?;
                let columns = if cursor.sees_word() {
                    vec![cursor.operand()?]
                } else {
                    cursor.list(Self::operand)?
                };
                Ok(Relation::Pivot {
                    input,
                    aggregates,
                    columns,
                    values: values(cursor)?,
                })
            })?
        } else {
            self.expect("UNPIVOT")?;
            let include_nulls = self
                .eat_one_of(&[("INCLUDE NULLS", true), ("EXCLUDE NULLS", false)])
                .unwrap_or(false);
            self.parenthesized(|cursor| {
                let value_names = names(cursor)?;
                cursor.expect("FOR")?;
                let name = cursor.word()?;
                Ok(Relation::Unpivot {
                    input,
                    values: value_names,
                    name,
                    columns: values(cursor)?,
                    include_nulls,
                })
            })?
        };
        self.with_alias(Arc::new(relation))
    }

    /// One relation, with its alias if it has one.
    pub fn aliased_source(&mut self) -> Result<Query> {
        let at = self.place_within_parentheses();
        let is_subquery = self.sees_subquery();
        let mut source = if is_subquery {
            self.parenthesized(Self::query)?
        } else if *self.ahead(0) == Token::LParen {
            self.parenthesized(Self::sources)?
        } else if self.sees("VALUES") && self.is_operand_at(self.parser.index() + 1) {
            self.values()?
        } else if self.sees_call("UNNEST") {
            self.unnest()?
        } else {
            self.versioned_table()?
        };
        if self.sees("TABLESAMPLE")
            && !matches!(*source, Relation::Function { .. } | Relation::Values(_))
        {
            source = self.sampled(source)?;
        }
        if is_subquery && !self.sees("AS") && !self.sees_alias() {
            return Ok(Arc::new(Relation::Aliased {
                input: source,
                name: None,
                columns: Vec::new(),
                at,
            }));
        }
        self.with_alias(source)
    }

    /// A table's name, a path in quotes, or the call of a table function.
    pub fn table(&mut self) -> Result<Query> {
        let at = self.place();
        if self.sees_string() {
            return Ok(Arc::new(Relation::File(DataSource::at(self.string()?), at)));
        }
        let parts = self.path()?;
        if *self.ahead(0) != Token::LParen {
            return Ok(Arc::new(Relation::Named(parts, at)));
        }
        let args = self.list_or_empty(Self::table_function_argument)?;
        Ok(Arc::new(Relation::Function {
            name: parts.join(".").to_lowercase(),
            args,
            is_outer: false,
            at,
        }))
    }

    /// A table, perhaps as it was before.
    pub fn versioned_table(&mut self) -> Result<Query> {
        let table = self.table()?;
        let at = self.place();
        Ok(match self.travel()? {
            Some(travel) => Arc::new(Relation::Earlier(table, travel, at)),
            None => table,
        })
    }

    /// `VERSION AS OF …` or `TIMESTAMP AS OF …`, if that comes next.
    pub fn travel(&mut self) -> Result<Option<Travel>> {
        let mut eat = |kind: &str| {
            self.eat(&format!("{kind} AS OF")) || self.eat(&format!("FOR {kind} AS OF"))
        };
        if eat("VERSION|SYSTEM_VERSION") {
            return self
                .any_token()
                .map(|version| Some(Travel::Version(version)));
        }
        if eat("TIMESTAMP|SYSTEM_TIME") {
            return self.expression().map(|time| Some(Travel::Timestamp(time)));
        }
        Ok(None)
    }

    /// `VALUES row, …`.
    fn values(&mut self) -> Result<Query> {
        self.expect("VALUES")?;
        let cells = |row: Expr| match row.kind {
            ExprKind::Row(cells) => cells,
            ExprKind::Call(call) if call.name == "struct" => call.args,
            _ => vec![row],
        };
        Ok(Arc::new(Relation::Values(
            self.expressions()?.into_iter().map(cells).collect(),
        )))
    }

    /// Whether the next word is an alias, although no `AS` came before it.
    pub fn sees_alias(&self) -> bool {
        let starts_clause = self.sees(CLAUSE_WORDS)
            || self.sees("ASOF JOIN")
            || self.sees_call("MATCH_CONDITION")
            || self.sees("APPROX|EXACT NEAREST")
            || self.sees("INSERT INTO|OVERWRITE");
        self.sees_word() && !starts_clause
    }

    /// `input` under `[AS] name [(a, b)]`, if that comes next.
    pub fn with_alias(&mut self, input: Query) -> Result<Query> {
        // In `AS (a, b)`, Spark takes the word for the name.
        if !self.sees_call("AS") && !self.eat("AS") && !self.sees_alias() {
            return Ok(input);
        }
        let at = self.place();
        if self.sees(NEVER_ALIASES) {
            let message = format!(
                "In Spark {} needs backticks to be a table's alias.",
                self.ahead(0)
            );
            return Err(syntax_error(message, at));
        }
        let name = Some(self.word()?);
        Ok(Arc::new(Relation::Aliased {
            input,
            name,
            columns: self.optional_names()?,
            at,
        }))
    }
}
