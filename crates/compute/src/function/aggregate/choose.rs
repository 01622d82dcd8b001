//! Aggregates whose result is one of the values: the extreme one, the first or last, or the most
//! frequent.

use std::cmp::Ordering;

use arrow::compute::SortOptions;
use hashbrown::HashMap;

use super::extreme_text::ExtremeText;
use super::fold::State;
use super::reduce::reduce;
use super::{collect, only_key, within_group_error};
use crate::collation::KeyMaker;
use crate::function::signature::*;
use crate::function::{BoundAggregate, Call, OrderHeader, WithinGroup, header};
use crate::value::Value;
use crate::{Result, SqlType};

functions! {
    /// The least value.
    ["min"] {ignores_repeats: true} "(x)", "min(x) FROM VALUES (3), (NULL), (2) t(x)" => "2",
    Aggregate(|call| extreme(call, Ordering::Less, i64::min, i128::min));
    /// The greatest value.
    ["max"] {ignores_repeats: true} "(x)", "max(x) FROM VALUES ('ash'), ('oak') t(x)" => "oak",
    Aggregate(|call| extreme(call, Ordering::Greater, i64::max, i128::max));
    /// `x` in the row where `key` is least, or an array of it in the `k` such rows.
    ["min_by"] "(x, key[, k])", "min_by(x, y) FROM VALUES ('a', 2), ('b', 1) t(x, y)" => "b",
    Aggregate(|call| extreme_by(call, Ordering::Less));
    /// `x` in the row where `key` is greatest, or an array of it in the `k` such rows.
    ["max_by"] "(x, key[, k])", "max_by(x, y) FROM VALUES ('a', 2), ('b', 1) t(x, y)" => "a",
    Aggregate(|call| extreme_by(call, Ordering::Greater));
    /// The value in the first row, or the first that is not NULL. Also `first(x) IGNORE NULLS`.
    ["first", "first_value", "any_value"] {depends_on_order: true, ignores_repeats: true, takes_ignore_nulls: true} "(x[, ignore_nulls])", "first(x, true) FROM VALUES (NULL), (4) t(x)" => "4",
    Aggregate(|call| by_position(call, false)), header::first_only;
    /// The value in the last row, or the last that is not NULL.
    ["last", "last_value"] {depends_on_order: true, ignores_repeats: true, takes_ignore_nulls: true} "(x[, ignore_nulls])", "last(x) FROM VALUES (4), (5) t(x)" => "5",
    Aggregate(|call| by_position(call, true)), header::first_only;
    /// The most frequent value, and the least of them in a tie. Also `mode() WITHIN GROUP (ORDER BY x)`.
    ["mode"] {within_group: Some(WithinGroup { bind: ordered_mode, header: OrderHeader::Reversed })} "(x[, deterministic])", "mode(x) FROM VALUES (1), (2), (2) t(x)" => "2",
    Aggregate(|call| mode(call, false)), spell_mode;
}

const COMPARABLE: Param = Param::Family(
    "a type that can be sorted",
    |found| found.key_type().is_orderable(),
    |_| None,
);

/// The value whose key is the most extreme so far. Without a key, the value is its own.
#[derive(Clone)]
struct Best {
    wanted: Ordering,
    /// Whether a later row wins a tie, as for `min_by` and `max_by`.
    takes_ties: bool,
    /// Present if the last argument has a collation.
    keys: Option<KeyMaker>,
    key: Value<'static>,
    value: Option<Value<'static>>,
    bytes: usize,
}

impl Best {
    fn bind(signature: Signature, wanted: Ordering) -> Result<BoundAggregate> {
        let returns = signature.types[0].clone();
        let compared = &signature.types[signature.types.len() - 1];
        let keys = compared
            .has_collation()
            .then(|| KeyMaker::new(compared))
            .transpose()?;
        let empty = Self {
            wanted,
            takes_ties: signature.types.len() > 1,
            keys,
            key: Value::Null,
            value: None,
            bytes: 0,
        };
        signature.with_nulls().fold(returns, empty, |best| {
            Ok(best.value.as_ref().unwrap_or(&best.key).clone())
        })
    }

    fn offer(&mut self, key: &Value, value: Option<&Value>) {
        let is_better =
            |order: Ordering| order == self.wanted || (order.is_eq() && self.takes_ties);
        if !key.is_null() && (self.key.is_null() || is_better(key.cmp(&self.key))) {
            self.bytes = key.size() + value.map_or(0, Value::size);
            self.key = key.owned();
            self.value = value.map(Value::owned);
        }
    }
}

impl State for Best {
    fn add(&mut self, row: &[Value]) {
        let compared = &row[row.len() - 1];
        match self.keys.as_ref().map(|keys| keys.key(compared)) {
            Some(key) => self.offer(&key, row.first()),
            None => self.offer(compared, row.first().filter(|_| row.len() > 1)),
        }
    }

    fn merge(&mut self, later: &Self) {
        self.offer(&later.key, later.value.as_ref());
    }

    fn heap_bytes(&self) -> usize {
        self.bytes
    }
}

fn extreme(
    call: &Call,
    wanted: Ordering,
    of_short: impl Fn(i64, i64) -> i64 + Copy + Send + Sync + 'static,
    of_long: impl Fn(i128, i128) -> i128 + Copy + Send + Sync + 'static,
) -> Result<BoundAggregate> {
    let signature = call.takes(&[COMPARABLE])?;
    let data_type = &signature.types[0];
    match (data_type, data_type.to_arrow().primitive_width()) {
        (SqlType::String, _) => signature.accumulate(SqlType::String, ExtremeText::new(wanted)),
        (SqlType::Float, _) => Best::bind(signature, wanted),
        (_, Some(..=8)) => reduce(signature, of_short),
        (SqlType::Decimal(..), _) => reduce(signature, of_long),
        _ => Best::bind(signature, wanted),
    }
}

fn extreme_by(call: &Call, wanted: Ordering) -> Result<BoundAggregate> {
    let signature = call.takes_some(
        &[
            ANY,
            if call.arguments.len() == 2 {
                COMPARABLE
            } else {
                ORDERABLE
            },
            INT,
        ],
        2,
    )?;
    match call.optional_constant(2, &INT)?.map(|count| count.int()) {
        None => Best::bind(signature, wanted),
        Some(count @ 1..=100_000) => collect::top(signature, count as usize, wanted.is_gt()),
        Some(_) => Err(call.mismatch(
            "VALUE_OUT_OF_RANGE",
            "the number of rows must be from 1 to 100000",
        )),
    }
}

/// The value of the first row, or of the last.
#[derive(Clone)]
struct Positional {
    value: Option<Value<'static>>,
    bytes: usize,
    keeps_last: bool,
}

impl State for Positional {
    fn add(&mut self, row: &[Value]) {
        if self.keeps_last || self.value.is_none() {
            self.value = Some(row[0].owned());
            self.bytes = row[0].size();
        }
    }

    fn merge(&mut self, later: &Self) {
        later
            .value
            .iter()
            .for_each(|value| self.add(std::slice::from_ref(value)));
    }

    fn heap_bytes(&self) -> usize {
        self.bytes
    }
}

fn by_position(call: &Call, keeps_last: bool) -> Result<BoundAggregate> {
    let mut signature = call.takes_some(&[ANY, Param::Exact(SqlType::Boolean)], 1)?;
    signature.sees_nulls = !call
        .optional_constant(1, &BOOLEAN)?
        .is_some_and(|ignores_nulls| ignores_nulls.bool());
    let empty = Positional {
        value: None,
        bytes: 0,
        keeps_last,
    };
    signature.fold(call.type_at(0).clone(), empty, |state| {
        Ok(state.value.clone().into())
    })
}

/// How often each value has occurred.
#[derive(Clone, Default)]
struct Frequencies {
    counts: HashMap<Value<'static>, u64>,
    bytes: usize,
}

impl Frequencies {
    fn count(&mut self, value: &Value, times: u64) {
        let count = self.counts.entry(value.owned()).or_default();
        self.bytes += if *count == 0 { 2 * value.size() } else { 0 };
        *count += times;
    }
}

impl State for Frequencies {
    fn add(&mut self, row: &[Value]) {
        self.count(&row[0], 1);
    }

    fn merge(&mut self, later: &Self) {
        later
            .counts
            .iter()
            .for_each(|(value, times)| self.count(value, *times));
    }

    fn heap_bytes(&self) -> usize {
        self.bytes
    }
}

fn spell_mode(name: &str, arguments: &[String]) -> String {
    match arguments {
        [key, deterministic] if deterministic == "true" => {
            format!("mode() WITHIN GROUP (ORDER BY {key} DESC)")
        }
        _ => header::first_only(name, arguments),
    }
}

fn ordered_mode(call: &Call, order: &[SortOptions]) -> Result<BoundAggregate> {
    if call.arguments.len() > order.len() {
        return Err(within_group_error(
            call,
            "WRONG_NUM_ORDERINGS",
            "takes an argument or a sort key, not both",
        ));
    }
    mode(call, only_key(call, order)?.descending)
}

fn mode(call: &Call, prefers_greatest: bool) -> Result<BoundAggregate> {
    call.takes_some(&[ANY, BOOLEAN], 1)?.fold(
        call.type_at(0).clone(),
        Frequencies::default(),
        move |state| {
            let best = state.counts.iter().max_by(|(a, a_count), (b, b_count)| {
                a_count
                    .cmp(b_count)
                    .then_with(|| if prefers_greatest { a.cmp(b) } else { b.cmp(a) })
            });
            Ok(best.map(|(value, _)| value.clone()).into())
        },
    )
}
