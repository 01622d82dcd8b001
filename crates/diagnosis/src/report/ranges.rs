//! Validity ranges: joins on `since <= day AND day < until`, where each key has a row for each
//! stretch of time. Such ranges should neither overlap nor leave gaps.

use std::cell::RefCell;

use tenon_compute::{Result, SqlType};
use tenon_frontend::bind::{WrittenBound, WrittenTerm};
use tenon_frontend::syntax::{Expr, ExprKind, Frame, FrameBound, Ordering, Query, WindowSpec};
use tenon_plan::JoinKind;

use super::near::Cleaning;
use super::subject::Subject;
use crate::ask::*;

const RANGES: &str = "tenon_ranges";
/// The column in which a mend gives each range the start of the next.
const NEXT_START: &str = "next_start";

/// The ranges of one side, in which a value of the other must lie.
#[derive(Clone)]
pub struct Validity {
    pub side: usize,
    start: WrittenBound,
    end: WrittenBound,
}

/// The places where a range does not start just as those before it end.
pub struct Breaks {
    pub overlaps: u128,
    pub overlap_examples: Vec<String>,
    pub gap_examples: Vec<String>,
}

/// The columns that `expr` names.
fn names_in(expr: &Expr) -> Vec<String> {
    let names = RefCell::new(Vec::new());
    expr.find(&|part| {
        if let ExprKind::Name(parts) | ExprKind::FrameColumn(_, parts) = &part.kind {
            names
                .borrow_mut()
                .extend(parts.last().map(|name| name.to_lowercase()));
        }
        false
    });
    names.into_inner()
}

fn term_of(bound: WrittenBound) -> WrittenTerm {
    WrittenTerm {
        expr: bound.condition(),
        reads: [true, true],
        is_in_where: false,
        bounds: vec![bound],
    }
}

impl Validity {
    fn low(&self) -> Expr {
        self.start.sides[self.side].clone()
    }

    fn high(&self) -> Expr {
        self.end.sides[self.side].clone()
    }

    fn point(&self) -> Expr {
        self.start.sides[1 - self.side].clone()
    }
}

impl<'a> Subject<'a> {
    /// The ranges that the condition looks into, if it does. A stretch around one column, such as
    /// the week after a date, is none: those are meant to overlap.
    pub fn validity(&self) -> Option<Validity> {
        let bounds: Vec<&WrittenBound> =
            self.residual.iter().flat_map(|term| &term.bounds).collect();
        let pairs = bounds
            .iter()
            .flat_map(|start| bounds.iter().map(move |end| (*start, *end)));
        pairs
            .map(|(start, end)| Validity {
                side: start.lesser,
                start: start.clone(),
                end: end.clone(),
            })
            .find(|range| {
                let ends_differ = names_in(&range.low())
                    .iter()
                    .all(|name| !names_in(&range.high()).contains(name));
                range.end.lesser != range.side
                    && range.end.sides[1 - range.side] == range.point()
                    && ends_differ
            })
    }

    /// Whether the condition says nothing but that the keys are equal and the value is in range.
    pub fn is_only_validity(&self) -> bool {
        let bounds = self.residual.iter().map(|term| term.bounds.len());
        bounds.clone().all(|count| count > 0) && bounds.sum::<usize>() == 2
    }

    /// Each range that holds anything, with how far those before it reach.
    fn ranges_in_order(&self, range: &Validity) -> Query {
        let side = range.side;
        let is_usable = |bound: &WrittenBound| {
            (bound.open_side != Some(side)).then(|| is_set(bound.sides[side].clone()))
        };
        let is_empty = call(
            if range.start.is_strict || range.end.is_strict {
                ">="
            } else {
                ">"
            },
            [range.low(), range.high()],
        );
        let filter = [
            Some(not(self.has_null(self.keys(side)))),
            is_usable(&range.start),
            is_usable(&range.end),
            Some(not(call("coalesce", [is_empty, Expr::literal(false)]))),
        ];
        let items = self
            .named_keys(side)
            .into_iter()
            .chain([range.low().alias("low"), range.high().alias("high")]);
        let ranges =
            select(items, self.sides[side].clone()).filter(all(filter.into_iter().flatten()));
        let before = WindowSpec {
            frame: Some(Frame {
                is_range: false,
                bounds: [
                    FrameBound::Preceding(None),
                    FrameBound::Preceding(Some(Box::new(Expr::literal(1)))),
                ],
            }),
            ..window(
                self.keys_in(RANGES),
                ["low", "high"]
                    .map(|name| Ordering::ascending(Expr::name(name)))
                    .into(),
            )
        };
        let items = [
            Expr::star(),
            over("max", vec![Expr::name("high")], before.clone()).alias("reach"),
            // It is NULL for a key's first range.
            over("max", vec![is_null(Expr::name("high"))], before).alias("is_endless"),
        ];
        aliased(
            select(items, aliased(ranges.query(), RANGES)).query(),
            RANGES,
        )
    }

    pub fn breaks(&self, range: &Validity) -> Result<Breaks> {
        let [low, high, reach, is_endless] = ["low", "high", "reach", "is_endless"].map(Expr::name);
        let includes_both = !range.start.is_strict && !range.end.is_strict;
        let includes_neither = range.start.is_strict && range.end.is_strict;
        let reaches_in = call(
            if includes_both { ">=" } else { ">" },
            [reach.clone(), low.clone()],
        );
        let overlaps = all([
            is_set(is_endless.clone()),
            any([is_endless.clone(), is_null(low.clone()), reaches_in]),
        ]);
        // Between one day and the next there is none.
        let end_type = &range.end.types[range.side];
        let last_covered = match end_type.is_integer() || *end_type == SqlType::Date {
            true if includes_both => call("try_add", [reach.clone(), Expr::literal(1)]),
            _ => reach.clone(),
        };
        let falls_short = call(
            if includes_neither { "<=" } else { "<" },
            [last_covered, low.clone()],
        );
        let has_gap = all([not(is_endless.clone()), falls_short]);
        let overlap_end = call(
            "if",
            [
                is_endless,
                high.clone(),
                call("least", [reach.clone(), high]),
            ],
        );
        let example = |from: &Expr, to: Expr| {
            packed([from.clone(), to].into_iter().chain(self.keys_in(RANGES)))
        };
        let mut items = vec![count_if(overlaps.clone()).alias("overlaps")];
        for extreme in ["min", "max"] {
            items.push(
                aggregate_if(
                    extreme,
                    example(&low, overlap_end.clone()),
                    overlaps.clone(),
                )
                .alias(&format!("{extreme}_overlap")),
            );
            items.push(
                aggregate_if(extreme, example(&reach, low.clone()), has_gap.clone())
                    .alias(&format!("{extreme}_gap")),
            );
        }
        let row = self.ask_one(Vec::new(), select(items, self.ranges_in_order(range)))?;
        Ok(Breaks {
            overlaps: row.count("overlaps"),
            overlap_examples: self.stretches(&row, "overlap", ["from", "to"]),
            gap_examples: self.stretches(&row, "gap", ["between", "and"]),
        })
    }

    /// The examples of this `kind` in `row`, with these `words` before their two ends.
    fn stretches(&self, row: &Row, kind: &str, words: [&str; 2]) -> Vec<String> {
        let zone = self.database.time_zone();
        let text = |value: &tenon_compute::Scalar| {
            let literal = tenon_compute::figures::value_text(value, &zone);
            // A date reads better without the word DATE.
            literal
                .split('\'')
                .nth(1)
                .filter(|_| value.as_str().is_none())
                .unwrap_or(&literal)
                .to_string()
        };
        let mut examples = Vec::new();
        for extreme in ["min", "max"] {
            let values = row.members(&format!("{extreme}_{kind}"));
            let [from, to, key @ ..] = values.as_slice() else {
                continue;
            };
            let stretch = match (from.is_null(), to.is_null()) {
                (false, true) => format!("from {} on", text(from)),
                (true, false) => format!("until {}", text(to)),
                (true, true) => "always".to_string(),
                _ if text(from) == text(to) => format!("at {}", text(from)),
                _ => format!("{} {} {} {}", words[0], text(from), words[1], text(to)),
            };
            examples.push(if key.is_empty() {
                stretch
            } else {
                format!("key {} {stretch}", self.database.text_of(key))
            });
        }
        examples.dedup();
        examples
    }

    /// The `unmatched` rows that lie after one range of their key and before another, among the
    /// `others` that have the ranges.
    pub fn rows_in_gaps(&self, range: &Validity, unmatched: Query, others: &Query) -> Query {
        [&range.start, &range.end]
            .into_iter()
            .fold(unmatched, |rows, bound| {
                let condition = self
                    .same_keys(&Cleaning::NONE)
                    .into_iter()
                    .chain([bound.condition()]);
                joined(rows, JoinKind::Semi, others.clone(), Expr::all(condition))
            })
    }

    /// The same join, with ranges that leave their end out. There is none if they do already.
    pub fn half_open(&self, range: &Validity) -> Option<Subject<'a>> {
        if range.start.is_strict || range.end.is_strict {
            return None;
        }
        let mut residual = Vec::new();
        for term in &self.residual {
            if !term.bounds.contains(&range.end) {
                residual.push(term.clone());
                continue;
            }
            let opened = |bound: &WrittenBound| WrittenBound {
                is_strict: *bound == range.end,
                ..bound.clone()
            };
            residual.extend(term.bounds.iter().map(opened).map(term_of));
        }
        Some(Self {
            residual,
            ..self.clone()
        })
    }

    /// The same join, where each range ends at the latest when the next one starts.
    pub fn ending_at_next(&self, range: &Validity) -> Option<Subject<'a>> {
        let side = range.side;
        let name = name_of(&self.join.syntax.sides[side])?;
        let order = [range.low(), range.high()].map(|end| Ordering {
            nulls_first: false,
            ..Ordering::ascending(end)
        });
        let next = over(
            "lead",
            vec![range.low()],
            window(self.keys(side), order.into()),
        )
        .alias(NEXT_START);
        let rows = select([Expr::star(), next], self.join.syntax.sides[side].clone());
        let rows = aliased(
            rows.filter(Expr::all(self.filters[side].clone())).query(),
            &name,
        );
        let mut before_next = WrittenBound {
            is_strict: !range.start.is_strict,
            open_side: Some(side),
            ..range.end.clone()
        };
        before_next.sides[side] = column(&name, NEXT_START);
        let mut changed = self.clone();
        changed.residual.push(term_of(before_next));
        changed.sides[side] = rows;
        Some(changed)
    }

    /// The same join, which looks a `point` of one side up in the `history` of the other.
    pub fn valid_at(&self, history: [Expr; 2], point: Expr) -> Subject<'a> {
        let [start, end] = history;
        let conditions = [
            call("<=", [start, point.clone()]),
            any([call("<", [point, end.clone()]), is_null(end)]),
        ];
        let mut changed = self.clone();
        changed.residual.extend(conditions.map(|expr| WrittenTerm {
            expr,
            reads: [true, true],
            is_in_where: false,
            bounds: Vec::new(),
        }));
        changed
    }
}
