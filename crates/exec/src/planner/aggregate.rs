//! Plans an aggregation, also one by several sets of keys.

use tenon_compute::{BATCH_ROWS, Result};
use tenon_plan::{AggregateCall, Attribute, Branches, Expr, Projection, Substitution};

use super::nodes::{Columns, list, node};
use crate::Physical;
use crate::aggregate::{Aggregate, GroupingSets, Set};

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

fn layout(keys: &Keys, calls: &Calls) -> Vec<Attribute> {
    let keys = keys.iter().map(|(key, _)| key);
    keys.chain(calls.iter().map(|(result, _)| result))
        .cloned()
        .collect()
}

fn depends_on_order(calls: &Calls) -> bool {
    calls
        .iter()
        .any(|(_, call)| call.function.traits.depends_on_order)
}

pub fn plan(keys: &Keys, calls: &Calls, input: Physical) -> Result<Physical> {
    let mut columns = Columns::default();
    let operator = Aggregate {
        keys: columns.positions(keys.iter().map(|(_, key)| key)),
        calls: calls.iter().map(|(_, call)| columns.call(call)).collect(),
        depends_on_order: depends_on_order(calls),
        is_ordered: depends_on_order(calls) && !input.ordering.is_empty(),
    };
    let inputs = vec![columns.of(input)?];
    Ok(node(
        "HashAggregate",
        summary(keys, calls),
        operator,
        inputs,
        layout(keys, calls),
    ))
}

/// An aggregation of copies of each row that differ only in their keys.
pub struct Sets {
    /// For each set, its keys.
    keys: Vec<Vec<Expr>>,
    /// The calls, on the row itself.
    calls: Vec<AggregateCall>,
}

impl Sets {
    /// The sets of an aggregation over `copies` of so many `rows`, if grouping by all keys first may pay.
    pub fn of(keys: &Keys, calls: &Calls, copies: &Branches, rows: f64) -> Option<Self> {
        let in_copy = |row: &Vec<Expr>| {
            let values: Substitution = copies
                .columns
                .iter()
                .cloned()
                .zip(row.iter().cloned())
                .collect();
            let mut keys: Vec<Expr> = keys.iter().map(|(_, key)| key.clone()).collect();
            let mut calls: Vec<AggregateCall> =
                calls.iter().map(|(_, call)| call.clone()).collect();
            let args = calls.iter_mut().flat_map(AggregateCall::expressions_mut);
            keys.iter_mut()
                .chain(args)
                .for_each(|expr| expr.substitute(&values));
            (keys, calls)
        };
        let (sets, mut own_calls): (Vec<_>, Vec<_>) = copies.rows.iter().map(in_copy).unzip();
        let has_keys = sets
            .iter()
            .flatten()
            .any(|key: &Expr| key.as_literal().is_none());
        // Few rows stay in their order, and so give the last digits that Spark gives.
        let pays = has_keys && rows > BATCH_ROWS as f64 && !calls.is_empty();
        let is_safe = !depends_on_order(calls)
            && own_calls.windows(2).all(|pair| pair[0] == pair[1])
            && !copies.rows.iter().flatten().any(Expr::is_volatile);
        (pays && is_safe).then(|| Self {
            keys: sets,
            calls: own_calls.swap_remove(0),
        })
    }

    pub fn plan(self, keys: &Keys, calls: &Calls, input: Physical) -> Result<Physical> {
        let mut columns = Columns::default();
        let mut place = |key: &Expr| key.as_literal().is_none().then(|| columns.position(key));
        let places: Vec<Vec<Option<usize>>> = self
            .keys
            .iter()
            .map(|set| set.iter().map(&mut place).collect())
            .collect();
        let width = columns.exprs().count();
        let own_calls = self.calls.iter().map(|call| columns.call(call)).collect();
        let input = columns.of(input)?;
        let projection = |(set, places): (Vec<Expr>, Vec<Option<usize>>)| {
            let read = |(key, place): (Expr, Option<usize>)| {
                place.map_or(key, |place| input.layout[place].expr())
            };
            let reads = (0..width)
                .map(|place| places.contains(&Some(place)))
                .collect();
            let exprs: Vec<Expr> = set.into_iter().zip(places).map(read).collect();
            Projection::new(&exprs, &input.layout).map(|keys| Set { keys, reads })
        };
        let operator = GroupingSets {
            width,
            sets: self
                .keys
                .into_iter()
                .zip(places)
                .map(projection)
                .collect::<Result<_>>()?,
            aggregate: Aggregate {
                keys: (input.layout.len()..).take(keys.len()).collect(),
                calls: own_calls,
                depends_on_order: false,
                is_ordered: false,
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
