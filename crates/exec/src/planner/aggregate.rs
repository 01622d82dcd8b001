//! Plans an aggregation, also one over copies of each row.

use tenon_compute::{BATCH_ROWS, Result};
use tenon_plan::{AggregateCall, Attribute, Branches, Expr, Projection, Substitution};

use super::nodes::{Columns, list, node};
use crate::Physical;
use crate::aggregate::{Aggregate, Copies, GroupingSets, OneCopy, Set};
use crate::streaming::Branch;

/// Each copy has tables and buffers of its own, so more than this share one aggregation.
const MAX_COPIES_APART: usize = 16;

type Keys = [(Attribute, Expr)];
type Calls = [(Attribute, AggregateCall)];

fn summary(keys: &Keys, calls: &Calls) -> String {
    let mut summary = if calls.is_empty() {
        "distinct".to_string()
    } else {
        list(calls.iter().map(|(_, call)| call))
    };
    if !keys.is_empty() {
        summary += &format!(" by {}", list(keys.iter().map(|(_, key)| key)));
    }
    summary
}

fn key_columns(keys: &Keys) -> Vec<Attribute> {
    keys.iter().map(|(key, _)| key.clone()).collect()
}

fn layout(keys: &Keys, calls: &Calls) -> Vec<Attribute> {
    let results = calls.iter().map(|(result, _)| result.clone());
    key_columns(keys).into_iter().chain(results).collect()
}

fn depends_on_order(calls: &Calls) -> bool {
    calls
        .iter()
        .any(|(_, call)| call.function.traits.depends_on_order)
}

/// The aggregation, of rows in any order, and the columns that it reads.
fn operator(keys: &Keys, calls: &Calls) -> (Aggregate, Columns) {
    let mut columns = Columns::default();
    let operator = Aggregate {
        keys: columns.positions(keys.iter().map(|(_, key)| key)),
        key_columns: key_columns(keys),
        calls: calls.iter().map(|(_, call)| columns.call(call)).collect(),
        depends_on_order: depends_on_order(calls),
        is_ordered: false,
        fed_at_once: 1,
    };
    (operator, columns)
}

pub fn plan(keys: &Keys, calls: &Calls, input: Physical) -> Result<Physical> {
    let (mut operator, columns) = operator(keys, calls);
    operator.is_ordered = operator.depends_on_order && !input.ordering.is_empty();
    let inputs = vec![columns.of(input)?];
    Ok(node(
        "HashAggregate",
        summary(keys, calls),
        operator,
        inputs,
        layout(keys, calls),
    ))
}

/// An aggregation over copies of each row, as it is for one copy, in terms of the row itself.
struct InCopy {
    keys: Vec<Expr>,
    calls: Vec<AggregateCall>,
}

impl InCopy {
    fn new(keys: &Keys, calls: &Calls, columns: &[Attribute], copy: &[Expr]) -> Self {
        let values: Substitution = columns.iter().cloned().zip(copy.iter().cloned()).collect();
        let mut keys: Vec<Expr> = keys.iter().map(|(_, key)| key.clone()).collect();
        let mut calls: Vec<AggregateCall> = calls.iter().map(|(_, call)| call.clone()).collect();
        let args = calls.iter_mut().flat_map(AggregateCall::expressions_mut);
        keys.iter_mut()
            .chain(args)
            .for_each(|expr| expr.substitute(&values));
        for call in &mut calls {
            let filter = call.filter.take().map(Expr::folded);
            call.filter = filter.filter(|filter| *filter != Expr::literal(true));
        }
        Self { keys, calls }
    }

    /// Whether a constant key keeps its groups from those of `other`.
    fn is_apart_from(&self, other: &Self) -> bool {
        let number = |key: &Expr| key.as_literal()?.as_i64();
        let mut pairs = self.keys.iter().zip(&other.keys);
        pairs.any(|(own, other)| number(own).zip(number(other)).is_some_and(|(a, b)| a != b))
    }

    /// The copy as one of `count`, each of which is aggregated alone.
    fn alone(self, all: &[Attribute], input: &[Attribute], count: usize) -> Result<OneCopy> {
        let mut outputs: Vec<Expr> = all.iter().map(Attribute::expr).collect();
        let mut columns = all.iter().cloned().zip(&mut outputs);
        let mut keys = Vec::new();
        for (key, (column, output)) in self.keys.into_iter().zip(&mut columns) {
            if key.as_literal().is_some() {
                *output = key;
            } else {
                keys.push((column, key));
            }
        }
        let mut calls = Vec::new();
        for (call, (column, output)) in self.calls.into_iter().zip(columns) {
            if call.filter == Some(Expr::literal(false)) {
                *output = Expr::literal(call.empty_value()?);
            } else {
                calls.push((column, call));
            }
        }
        let (mut aggregate, read) = operator(&keys, &calls);
        aggregate.fed_at_once = count;
        Ok(OneCopy {
            input: Branch::new(read.exprs().cloned().collect(), input)?,
            aggregate,
            output: Projection::new(&outputs, &layout(&keys, &calls))?,
        })
    }
}

/// A way to aggregate copies of each row without making them.
pub struct OverCopies {
    copies: Vec<InCopy>,
    /// Whether the copies differ only in their keys, so that all keys can be grouped by first.
    /// Otherwise each copy is aggregated alone.
    are_sets: bool,
}

impl OverCopies {
    /// The way for an aggregation over `copies` of so many `rows`, if there is one that may pay.
    pub fn of(keys: &Keys, calls: &Calls, copies: &Branches, rows: f64) -> Option<Self> {
        // Few rows stay in their order, and so give the last digits that Spark gives.
        if rows <= BATCH_ROWS as f64
            || depends_on_order(calls)
            || copies.rows.iter().flatten().any(Expr::is_volatile)
        {
            return None;
        }
        let in_copy = |copy: &Vec<Expr>| InCopy::new(keys, calls, &copies.columns, copy);
        let copies: Vec<InCopy> = copies.rows.iter().map(in_copy).collect();
        let mut all_keys = copies.iter().flat_map(|copy| &copy.keys);
        let are_sets = all_keys.any(|key| key.as_literal().is_none())
            && !calls.is_empty()
            && copies.windows(2).all(|pair| pair[0].calls == pair[1].calls);
        let is_apart = |(number, copy): (usize, &InCopy)| {
            copies[..number]
                .iter()
                .all(|other| copy.is_apart_from(other))
        };
        let are_apart = copies.len() <= MAX_COPIES_APART && copies.iter().enumerate().all(is_apart);
        (are_sets || are_apart).then_some(Self { copies, are_sets })
    }

    pub fn plan(self, keys: &Keys, calls: &Calls, input: Physical) -> Result<Physical> {
        if self.are_sets {
            return self.plan_sets(keys, calls, input);
        }
        let layout = layout(keys, calls);
        let count = self.copies.len();
        let alone = |copy: InCopy| copy.alone(&layout, &input.layout, count);
        let operator = Copies(self.copies.into_iter().map(alone).collect::<Result<_>>()?);
        let summary = summary(keys, calls);
        let mut physical = node("HashAggregate", summary, operator, vec![input], layout);
        let sets = format!("{count}, each with a table of its own");
        physical.details.push(("sets", sets));
        Ok(physical)
    }

    fn plan_sets(self, keys: &Keys, calls: &Calls, input: Physical) -> Result<Physical> {
        let mut columns = Columns::default();
        let mut place = |key: &Expr| key.as_literal().is_none().then(|| columns.position(key));
        let places: Vec<Vec<Option<usize>>> = self
            .copies
            .iter()
            .map(|set| set.keys.iter().map(&mut place).collect())
            .collect();
        let width = columns.exprs().count();
        let own_calls = self.copies[0]
            .calls
            .iter()
            .map(|call| columns.call(call))
            .collect();
        let input = columns.of(input)?;
        let projection = |(set, places): (InCopy, Vec<Option<usize>>)| {
            let read = |(key, place): (Expr, Option<usize>)| {
                place.map_or(key, |place| input.layout[place].expr())
            };
            let reads = (0..width)
                .map(|place| places.contains(&Some(place)))
                .collect();
            let exprs: Vec<Expr> = set.keys.into_iter().zip(places).map(read).collect();
            Projection::new(&exprs, &input.layout).map(|keys| Set { keys, reads })
        };
        let operator = GroupingSets {
            width,
            sets: self
                .copies
                .into_iter()
                .zip(places)
                .map(projection)
                .collect::<Result<_>>()?,
            aggregate: Aggregate {
                keys: (input.layout.len()..).take(keys.len()).collect(),
                key_columns: key_columns(keys),
                calls: own_calls,
                depends_on_order: false,
                is_ordered: false,
                fed_at_once: 1,
            },
        };
        let sets = format!("{}, from the groups of all keys", operator.sets.len());
        let mut physical = node(
            "HashAggregate",
            summary(keys, calls),
            operator,
            vec![input],
            layout(keys, calls),
        );
        physical.details.push(("sets", sets));
        Ok(physical)
    }
}
