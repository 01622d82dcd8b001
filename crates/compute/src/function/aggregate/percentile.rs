//! Medians and percentiles.

use arrow::compute::SortOptions;

use super::fold::State;
use super::quantiles::Summary;
use super::{only_key, within_group_error};
use crate::function::date_arithmetic::widest_interval;
use crate::function::signature::*;
use crate::function::{BoundAggregate, Call, OrderHeader, WithinGroup, header};
use crate::interrupt::{checkpoint, checkpoint_at};
use crate::value::{Value, canonical};
use crate::{Error, Result, SqlType, decimal};

functions! {
    /// The middle value, or the mean of the middle two.
    ["median"] {needs_whole_partition: true} "(x)", "median(x) FROM VALUES (1), (2), (4), (9) t(x)" => "3.0",
    Aggregate(|call| exact(call.takes(&[NUMBER_OR_INTERVAL])?, Spec::new(0.5.into())));
    /// The value at a fraction, or at each of an array of fractions, of the way through the sorted values,
    /// interpolated. A row counts `frequency` times.
    ["percentile"] "(x, fraction[, frequency])", "percentile(x, 0.25) FROM VALUES (0), (8) t(x)" => "2.0",
    Aggregate(percentile), |name, a| header::with_defaults(name, a, 2, &["1"]);
    /// As `percentile`, of the key in `WITHIN GROUP (ORDER BY x)`.
    ["percentile_cont"] {needs_whole_partition: true, within_group: Some(CONTINUOUS)} "(fraction)",
    "percentile_cont(0.25) WITHIN GROUP (ORDER BY x DESC) FROM VALUES (0), (8) t(x)" => "6.0",
    Aggregate(needs_order);
    /// The first key in `WITHIN GROUP (ORDER BY x)` by which the fraction of rows is reached.
    ["percentile_disc"] {needs_whole_partition: true, within_group: Some(DISCRETE)} "(fraction)",
    "percentile_disc(0.75) WITHIN GROUP (ORDER BY x) FROM VALUES (0), (8) t(x)" => "8.0",
    Aggregate(needs_order);
    /// The first value by which the fraction of rows is reached. Its rank may be off by one in `accuracy` of the rows.
    ["percentile_approx", "approx_percentile"] "(x, fraction[, accuracy])",
    "percentile_approx(x, 0.5) FROM VALUES (1), (2), (4), (9) t(x)" => "2",
    Aggregate(approximate), |name, a| header::with_defaults(name, a, 2, &["10000"]);
}

fn needs_order(call: &Call) -> Result<BoundAggregate> {
    Err(within_group_error(
        call,
        "WITHIN_GROUP_MISSING",
        "needs WITHIN GROUP (ORDER BY ...)",
    ))
}

/// Which percentiles are wanted.
struct Spec {
    /// A fraction, or a list of them.
    fractions: Value<'static>,
    is_descending: bool,
    is_discrete: bool,
}

impl Spec {
    fn new(fractions: Value<'static>) -> Self {
        Self {
            fractions,
            is_descending: false,
            is_discrete: false,
        }
    }

    fn of(call: &Call, position: usize) -> Result<Self> {
        let is_array = matches!(call.type_at(position), SqlType::Array(_));
        let param = if is_array {
            Param::Coercible(SqlType::array(SqlType::Double))
        } else {
            DOUBLE
        };
        let fractions = call.constant(position, &param)?;
        let all = if is_array && !fractions.is_null() {
            fractions.list()
        } else {
            std::slice::from_ref(&fractions)
        };
        if !all
            .iter()
            .all(|fraction| !fraction.is_null() && (0.0..=1.0).contains(&fraction.double()))
        {
            return Err(call.mismatch("VALUE_OUT_OF_RANGE", "a fraction must be from 0 to 1"));
        }
        Ok(Self::new(fractions))
    }

    fn returns(&self, each: SqlType) -> SqlType {
        if matches!(self.fractions, Value::List(_)) {
            SqlType::array(each)
        } else {
            each
        }
    }

    fn each<'a>(&self, mut at: impl FnMut(f64) -> Value<'a>) -> Value<'a> {
        match &self.fractions {
            Value::List(fractions) if fractions.is_empty() => Value::Null,
            Value::List(fractions) => fractions
                .iter()
                .map(|fraction| at(fraction.double()))
                .collect(),
            fraction => at(fraction.double()),
        }
    }
}

/// The position, from 0, of the first of `count` values by which `fraction` of them is reached.
fn discrete_position(fraction: f64, count: f64) -> f64 {
    (fraction * count).ceil().max(1.0) - 1.0
}

/// Up to this many percentiles of a group are quicker to select than to sort for.
const MAX_SELECTED: usize = 4;

/// The numbers of a group.
#[derive(Clone)]
struct Weighted {
    numbers: Vec<f64>,
    /// How many rows each counts for, if the call says so.
    weights: Vec<i64>,
    value_position: usize,
    scale: u8,
}

fn number(value: &Value, scale: u8) -> f64 {
    match value {
        Value::Decimal(digits) => decimal::to_double(*digits, scale),
        other => canonical(other.double()),
    }
}

impl State for Weighted {
    #[inline]
    fn add(&mut self, row: &[Value]) {
        let weight = row.get(2).map(Value::int);
        if weight != Some(0) {
            self.numbers
                .push(number(&row[self.value_position], self.scale));
            self.weights.extend(weight);
        }
    }

    fn merge(&mut self, later: &Self) {
        self.numbers.extend(&later.numbers);
        self.weights.extend(&later.weights);
    }

    fn heap_bytes(&self) -> usize {
        8 * (self.numbers.capacity() + self.weights.capacity())
    }
}

/// Finds the value at any position in the order of some numbers, of which there is at least one.
struct Ranking {
    /// For each number an integer that orders as it does, negated if they descend.
    ranks: Vec<i64>,
    flip: i64,
    /// If the ranks are sorted, the running totals of their weights. Otherwise each value is found by
    /// selection.
    totals: Vec<i64>,
}

/// A float's bits as an integer that orders as the float does, and the same way back.
fn ordered(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

impl Ranking {
    fn new(state: &Weighted, spec: &Spec) -> Self {
        let flip = -i64::from(spec.is_descending);
        let ranks = state
            .numbers
            .iter()
            .map(|number| ordered(number.to_bits() as i64) ^ flip);
        if spec.fractions.list().len() <= MAX_SELECTED
            && state.weights.iter().all(|&weight| weight == 1)
        {
            return Self {
                ranks: ranks.collect(),
                flip,
                totals: Vec::new(),
            };
        }
        let weights = state.weights.iter().copied().chain(std::iter::repeat(1));
        let mut samples: Vec<(i64, i64)> = ranks.zip(weights).collect();
        samples.sort_unstable_by(|a, b| {
            // A sample's address stands in for a count of the comparisons.
            checkpoint_at(std::ptr::from_ref(a).addr() / size_of_val(a));
            a.0.cmp(&b.0)
        });
        let mut total: i64 = 0;
        let running = |(rank, weight): (i64, i64)| {
            total = total.saturating_add(weight);
            (rank, total)
        };
        let (ranks, totals) = samples.into_iter().map(running).unzip();
        Self {
            ranks,
            flip,
            totals,
        }
    }

    /// How many rows the numbers count for.
    fn count(&self) -> f64 {
        self.totals
            .last()
            .map_or(self.ranks.len() as f64, |&total| total as f64)
    }

    /// The values at the whole positions just below and above `position`.
    fn around(&mut self, position: f64) -> [f64; 2] {
        checkpoint();
        let last = self.ranks.len() - 1;
        let ranks = if self.totals.is_empty() {
            let (_, &mut low, later) = self.ranks.select_nth_unstable(last.min(position as usize));
            let next = later.iter().filter(|_| position.fract() > 0.0).min();
            [low, next.copied().unwrap_or(low)]
        } else {
            let place = |position: f64| {
                self.totals
                    .partition_point(|&total| total as f64 <= position)
            };
            [position.floor(), position.ceil()]
                .map(|position| self.ranks[place(position).min(last)])
        };
        ranks.map(|rank| f64::from_bits(ordered(rank ^ self.flip) as u64))
    }
}

fn percentile(call: &Call) -> Result<BoundAggregate> {
    exact(
        call.takes_some(&[NUMBER_OR_INTERVAL, ANY, INTEGER], 2)?,
        Spec::of(call, 1)?,
    )
}

const CONTINUOUS: WithinGroup = WithinGroup {
    bind: |call, order| within_group(call, order, false),
    header: OrderHeader::Short,
};
const DISCRETE: WithinGroup = WithinGroup {
    bind: |call, order| within_group(call, order, true),
    header: OrderHeader::Short,
};

fn within_group(call: &Call, order: &[SortOptions], is_discrete: bool) -> Result<BoundAggregate> {
    let is_descending = only_key(call, order)?.descending;
    let signature = call.takes(&[ANY, NUMBER_OR_INTERVAL])?;
    exact_at(
        signature,
        1,
        Spec {
            is_descending,
            is_discrete,
            ..Spec::of(call, 0)?
        },
    )
}

fn exact(signature: Signature, spec: Spec) -> Result<BoundAggregate> {
    exact_at(signature, 0, spec)
}

fn exact_at(signature: Signature, value_position: usize, spec: Spec) -> Result<BoundAggregate> {
    let from = &signature.types[value_position];
    let is_number = from.is_numeric();
    let returns = spec.returns(if is_number {
        SqlType::Double
    } else {
        widest_interval(from)
    });
    let empty = Weighted {
        numbers: Vec::new(),
        weights: Vec::new(),
        value_position,
        scale: decimal::scale_of(from),
    };
    signature.fold(returns, empty, move |state| {
        if state.weights.iter().any(|&weight| weight < 0) {
            return Err(Error::new(
                "NEGATIVE_VALUES_IN_FREQUENCY_EXPRESSION",
                "A frequency is negative.",
            ));
        }
        if state.numbers.is_empty() {
            return Ok(Value::Null);
        }
        let mut ranking = Ranking::new(state, &spec);
        let count = ranking.count();
        let percentile = |fraction: f64| {
            let position = if spec.is_discrete {
                discrete_position(fraction, count)
            } else {
                fraction * (count - 1.0)
            };
            let [low, high] = ranking.around(position);
            let between = low + (position - position.floor()) * (high - low);
            let result = if low == high { low } else { between };
            if is_number {
                result.into()
            } else {
                (result as i64).into()
            }
        };
        Ok(spec.each(percentile))
    })
}

/// The summary of a group's numbers.
#[derive(Clone)]
struct Approximate {
    summary: Summary,
    scale: u8,
}

impl State for Approximate {
    fn add(&mut self, row: &[Value]) {
        self.summary.insert(number(&row[0], self.scale));
    }

    fn merge(&mut self, later: &Self) {
        self.summary.merge(&later.summary);
    }

    fn heap_bytes(&self) -> usize {
        self.summary.heap_bytes()
    }
}

fn approximate(call: &Call) -> Result<BoundAggregate> {
    const MEASURED: Param = Param::OneOf(&[NUMBER_OR_INTERVAL, DATE, ANY_TIMESTAMP]);
    const DEFAULT_ACCURACY: i64 = 10_000;
    let signature = call.takes_some(&[MEASURED, ANY, INTEGER], 2)?;
    let spec = Spec::of(call, 1)?;
    let accuracy = call
        .optional_constant(2, &INTEGER)?
        .map_or(DEFAULT_ACCURACY, |accuracy| accuracy.int());
    if accuracy <= 0 {
        return Err(call.mismatch("VALUE_OUT_OF_RANGE", "the accuracy must be positive"));
    }
    let measured = call.coerce(0, &MEASURED)?;
    let empty = Approximate {
        summary: Summary::new(1.0 / accuracy as f64),
        scale: decimal::scale_of(&measured),
    };
    signature.fold(spec.returns(measured.clone()), empty, move |state| {
        let Some(quantiles) = state.summary.quantiles() else {
            return Ok(Value::Null);
        };
        // As in Spark, each value has been a double.
        Ok(
            spec.each(|fraction| match (&measured, quantiles.at(fraction)) {
                (SqlType::Decimal(precision, scale), value) => {
                    decimal::from_double(value, *precision, *scale)
                        .map(Value::Decimal)
                        .into()
                }
                (_, value) if measured.is_floating() => value.into(),
                (_, value) => (value as i64).into(),
            }),
        )
    })
}
