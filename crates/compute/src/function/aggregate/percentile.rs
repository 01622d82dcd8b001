//! Medians and percentiles.

use arrow::compute::SortOptions;

use super::fold::State;
use super::quantiles::Summary;
use super::ranking::{Numbers, Ranking};
use super::{only_key, within_group_error};
use crate::function::date_arithmetic::widest_interval;
use crate::function::signature::*;
use crate::function::{BoundAggregate, Call, OrderHeader, WithinGroup, header};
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

/// The numbers of a group, with how many rows each counts for if the call says so.
#[derive(Clone)]
struct Weighted {
    numbers: Numbers,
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
            let number = number(&row[self.value_position], self.scale);
            self.numbers.push(number, weight);
        }
    }

    fn merge(&mut self, later: &Self) {
        self.numbers.merge(&later.numbers);
    }

    fn heap_bytes(&self) -> usize {
        self.numbers.heap_bytes()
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
    let has_weights = signature.types.len() > 2;
    let empty = Weighted {
        numbers: Numbers::default(),
        value_position,
        scale: decimal::scale_of(from),
    };
    signature.fold(returns, empty, move |state| {
        if state.numbers.is_empty() {
            return Ok(Value::Null);
        }
        let positions = spec.fractions.list().len();
        let Some(ranking) = Ranking::new(&state.numbers, has_weights, positions) else {
            return Err(Error::new(
                "NEGATIVE_VALUES_IN_FREQUENCY_EXPRESSION",
                "A frequency is negative.",
            ));
        };
        let count = ranking.count() as f64;
        let percentile = |fraction: f64| {
            let position = if spec.is_discrete {
                discrete_position(fraction, count)
            } else {
                fraction * (count - 1.0)
            };
            let [low, high] = ranking.around(position, spec.is_descending);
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
