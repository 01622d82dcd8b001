//! `sequence`: arrays of evenly spaced numbers, dates or timestamps.

use super::signature::*;
use super::{BoundScalar, Call};
use crate::cast::is_datetime;
use crate::datetime::{DAY, zone};
use crate::interval::Parts;
use crate::value::Value;
use crate::{Error, Result, SqlType, interval};

functions! {
    /// The values from `start` to `stop`, both included. The step is 1 or a day, up or down, unless given.
    ["sequence"] {nulls: FilledArray} "(start, stop[, step])", "sequence(10, 4, -3)" => "[10, 7, 4]", Scalar(bind);
}

fn bind(call: &Call) -> Result<BoundScalar> {
    call.count(2..=3)?;
    let mut types = call.types();
    let is_interval = |found: &SqlType| {
        *found == SqlType::CalendarInterval || interval::units_of(found).is_some()
    };
    let step_type = types.get(2).filter(|step| is_interval(step)).cloned();
    let count = types.len() - usize::from(step_type.is_some());
    let is_valid = |common: &SqlType| {
        if is_datetime(common) {
            count == 2
        } else {
            common.is_integer() && step_type.is_none()
        }
    };
    let Some(element) = call.coercion().wider_of(&types[..count]).filter(is_valid) else {
        return Err(call.mismatch(
            "SEQUENCE_WRONG_INPUT_TYPES",
            "it takes integers, or dates or timestamps with an interval",
        ));
    };
    types[..count].fill(element.clone());
    let signature = call.cast_to(types);
    let returns = SqlType::array(element.clone());
    let zone = call.zone_of(&element);
    signature.try_map(returns, move |v| {
        let start = v[0].int();
        let stop = v[1].int();
        let direction = if start <= stop { 1 } else { -1 };
        if element.is_integer() {
            let step = v.get(2).map_or(direction, Value::int);
            return Ok((0..length(start, stop, step)?)
                .map(|i| start.wrapping_add(step.wrapping_mul(i)))
                .collect());
        }
        let one_day = Parts {
            days: direction,
            ..Parts::default()
        };
        let Parts {
            months,
            days,
            micros,
        } = step_type
            .as_ref()
            .map_or(one_day, |step| Parts::of(&v[2], step));
        let unit = if element == SqlType::Date { DAY } else { 1 };
        if unit == DAY && months == 0 && days == 0 {
            return Err(Error::new(
                "_LEGACY_ERROR_TEMP_3242",
                "The step of a sequence of dates must be a day or more.",
            ));
        }
        let start = start.saturating_mul(unit);
        let stop = stop.saturating_mul(unit);
        // No month is shorter than 28 days, and a clock change takes less than a day, so this many
        // are enough.
        let shortest = (28 * months + days)
            .saturating_mul(DAY)
            .saturating_add(micros);
        let values = (0..length(start, stop, shortest)? + i64::from(shortest != 0))
            .map_while(|i| zone::add(start, months * i, days * i, micros.checked_mul(i)?, &zone))
            .take_while(|&value| {
                if shortest > 0 {
                    value <= stop
                } else {
                    value >= stop
                }
            });
        Ok(values.map(|value| value.div_euclid(unit)).collect())
    })
}

fn length(start: i64, stop: i64, step: i64) -> Result<i64> {
    let distance = i128::from(stop) - i128::from(start);
    if distance != 0 && distance.signum() != i128::from(step.signum()) {
        return Err(Error::new(
            "_LEGACY_ERROR_TEMP_3243",
            "The step of the sequence does not lead from its start to its stop.",
        ));
    }
    limited(
        distance.checked_div(step.into()).unwrap_or(0) + 1,
        MAX_ELEMENTS,
        "elements",
    )
    .map(|length| length as i64)
}
