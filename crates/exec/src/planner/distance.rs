//! Turns a limit on a difference, as in `abs(a - b) <= 5`, into bounds that a range index can use.
//!
//! The bounds are doubles, and a little wide. The matcher still tests the condition itself.

use std::sync::Arc;

use arrow::array::{Array, AsArray, Float64Array};
use arrow::datatypes::Float64Type;
use tenon_compute::cast::{self, CastMode};
use tenon_compute::compare::Comparison;
use tenon_compute::datetime::{DAY, HOUR, MINUTE, SECOND};
use tenon_compute::function::{BoundScalar, Input};
use tenon_compute::gather::stored_integers;
use tenon_compute::{Column, SqlType, TimeZone};
use tenon_plan::{AttributeSet, CastSite, Expr, Op};

/// `(from - to) * scale`, which a function gives to within `error`.
struct Difference {
    from: Expr,
    to: Expr,
    scale: f64,
    error: f64,
}

fn cast_to(value: &Expr, data_type: SqlType, zone: &TimeZone) -> Expr {
    Expr::new(
        Op::Cast(CastMode::Strict, zone.clone(), CastSite::default()),
        vec![value.clone()],
        data_type,
    )
}

/// `value` as a double or as stored integers. A timestamp is a local time, as its differences are.
fn measurable(value: &Expr, zone: &TimeZone) -> Expr {
    match value.data_type {
        SqlType::Timestamp => cast_to(value, SqlType::TimestampNtz, zone),
        SqlType::Decimal(..) | SqlType::Float => cast_to(value, SqlType::Double, zone),
        _ => value.clone(),
    }
}

/// `expr` without the casts that keep its value.
fn uncast(expr: &Expr) -> &Expr {
    let keeps_value = |from: &SqlType, to: &SqlType| {
        let widens = from.is_integer()
            && to.is_numeric()
            && *to != SqlType::Float
            && !cast::can_fail(from, to);
        let intervals = matches!((from, to), (SqlType::DayTimeInterval(_, own), SqlType::DayTimeInterval(_, last)) if own <= last);
        let decimals = matches!((from, to), (SqlType::Decimal(_, own), SqlType::Decimal(_, scale)) if own <= scale);
        widens || intervals || decimals || (from.is_numeric() && *to == SqlType::Double)
    };
    match &expr.op {
        Op::Cast(..) if keeps_value(&expr.args[0].data_type, &expr.data_type) => {
            uncast(&expr.args[0])
        }
        _ => expr,
    }
}

impl Difference {
    fn of(expr: &Expr) -> Option<Self> {
        let Op::Call(callee) = &expr.op else {
            return None;
        };
        let zone = callee
            .environment
            .as_ref()
            .map(|environment| environment.time_zone.clone());
        let (from, to, scale, error) = match (&*callee.name, &expr.args[..]) {
            ("datediff" | "date_diff", [from, to]) => (from, to, 1.0, 0.0),
            ("timestampdiff", [unit, to, from]) => {
                let units = [
                    ("SECOND", SECOND),
                    ("MINUTE", MINUTE),
                    ("HOUR", HOUR),
                    ("DAY", DAY),
                ];
                let unit = unit.as_literal()?.as_str()?;
                let (_, size) = units
                    .into_iter()
                    .find(|(name, _)| name.eq_ignore_ascii_case(unit))?;
                (from, to, 1.0 / size as f64, 1.0)
            }
            ("-", [from, to]) => match (&from.data_type, &to.data_type) {
                (SqlType::Date, SqlType::Date) => (from, to, DAY as f64, 0.0),
                (SqlType::Timestamp, SqlType::Timestamp)
                | (SqlType::TimestampNtz, SqlType::TimestampNtz) => (from, to, 1.0, 0.0),
                // A difference of long decimals keeps at least six places.
                (SqlType::Decimal(..), SqlType::Decimal(..)) => (from, to, 1.0, 1e-6),
                // With ANSI mode off, integers that are far apart wrap around.
                (own, _) if own.is_floating() || (own.is_integer() && callee.bound.can_fail) => {
                    (from, to, 1.0, 0.0)
                }
                _ => return None,
            },
            _ => return None,
        };
        let zone = &zone.or((from.data_type != SqlType::Timestamp).then_some(TimeZone::UTC))?;
        Some(Self {
            from: measurable(from, zone),
            to: measurable(to, zone),
            scale,
            error,
        })
    }

    /// `value * scale + limit * sign`, a little further in the `direction`, which is 1 or -1.
    fn shifted(&self, value: &Expr, limit: &Expr, sign: f64, direction: f64) -> Expr {
        let Self { scale, error, .. } = *self;
        let shift = move |value: f64, limit: f64| {
            // NaN is the greatest value, and as a limit lets all pass.
            let value = if value.is_nan() {
                f64::INFINITY
            } else {
                value * scale
            };
            let margin = error + 1e-6 * limit.abs() + 1e-14 * value.abs();
            let shifted = value + limit * sign + margin * direction;
            if shifted.is_nan() {
                f64::INFINITY * direction
            } else {
                shifted
            }
        };
        let kernel = move |input: &Input| {
            let [values, limits] = [0, 1].map(|place| doubles(&input.columns[place]));
            let shifted: Float64Array = arrow::compute::binary(&values, &limits, shift)?;
            Ok(Arc::new(shifted) as _)
        };
        let bound = BoundScalar {
            argument_types: vec![value.data_type.clone(), limit.data_type.clone()],
            returns: SqlType::Double,
            kernel: Arc::new(kernel),
            can_fail: false,
            propagates_null: true,
            is_volatile: false,
            header: None,
        };
        let name = format!("shifted {scale} {error} {sign} {direction}");
        Expr::call(&name, bound, vec![value.clone(), limit.clone()], None)
    }

    /// `low <= high`, which holds if `(low - high) * scale <= limit * sign`. The limit goes to the side
    /// whose columns it reads.
    fn at_most(
        &self,
        [low, high]: [&Expr; 2],
        limit: &Expr,
        sign: f64,
        columns: &[AttributeSet; 2],
    ) -> Expr {
        let zero = Expr::literal(0);
        let is_with_high = columns
            .iter()
            .any(|side| high.reads_only(side) && limit.reads_only(side));
        let [of_low, of_high] = if is_with_high {
            [&zero, limit]
        } else {
            [limit, &zero]
        };
        self.shifted(low, of_low, -sign, -1.0)
            .compare(Comparison::LtEq, self.shifted(high, of_high, sign, 1.0))
    }
}

fn doubles(column: &Column) -> Float64Array {
    let array = column.to_array();
    match stored_integers(&array) {
        Some(integers) => Float64Array::new(
            integers.iter().map(|&integer| integer as f64).collect(),
            array.nulls().cloned(),
        ),
        None => array.as_primitive::<Float64Type>().clone(),
    }
}

/// The comparisons of one side's value with the other's that follow from `term`.
pub fn implied_bounds(term: &Expr, columns: &[AttributeSet; 2]) -> Vec<Expr> {
    let (lesser, greater) = match (&term.op, &term.args[..]) {
        (Op::Compare(Comparison::Lt | Comparison::LtEq), [a, b]) => (a, b),
        (Op::Compare(Comparison::Gt | Comparison::GtEq), [a, b]) => (b, a),
        _ => return Vec::new(),
    };
    let limit = |expr: &Expr| measurable(expr, &TimeZone::UTC);
    let inner = uncast(lesser);
    if matches!(&inner.op, Op::Call(callee) if callee.name == "abs")
        && let Some(difference) = Difference::of(uncast(&inner.args[0]))
    {
        let Difference { from, to, .. } = &difference;
        let bound = |ends| difference.at_most(ends, &limit(greater), 1.0, columns);
        return vec![bound([from, to]), bound([to, from])];
    }
    // A difference of NaN is above every limit, and so says nothing of its values.
    let signed = |expr| {
        Some(uncast(expr))
            .filter(|own| !own.data_type.is_floating())
            .and_then(Difference::of)
    };
    match (signed(lesser), signed(greater)) {
        (Some(own), None) => vec![own.at_most([&own.from, &own.to], &limit(greater), 1.0, columns)],
        (None, Some(own)) => vec![own.at_most([&own.to, &own.from], &limit(lesser), -1.0, columns)],
        _ => Vec::new(),
    }
}
