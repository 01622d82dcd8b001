//! The common numeric casts as loops over whole arrays.

use arrow::array::{Array, ArrayRef};

use super::integer_range;
use crate::SqlType;
use crate::decimal::{pow10, shape, to_double};
use crate::gather::{raw_values, stored_integers};
use crate::value::{from_integers, from_raw};

/// The cast values, or `None` if the cast needs rounding or some value might not fit.
pub fn convert(array: &ArrayRef, from: &SqlType, to: &SqlType) -> Option<ArrayRef> {
    let (nulls, layout) = (array.nulls().cloned(), to.to_arrow());
    if (from, to) == (&SqlType::Float, &SqlType::Double) {
        return Some(from_raw(
            raw_values::<f32>(array).iter().map(|&value| f64::from(value)).collect(),
            nulls,
            &layout,
        ));
    }
    let (from_precision, from_scale) = shape(from)?;
    let (precision, scale) = shape(to).or((*to == SqlType::Double).then_some((0, from_scale)))?;
    let factor = pow10(scale.checked_sub(from_scale)?);
    let always_fits = from_precision - from_scale <= precision.saturating_sub(scale);
    let Some(values) = stored_integers(array) else {
        let values = raw_values::<i128>(array);
        return match to {
            SqlType::Double => Some(from_raw(values.iter().map(|&v| to_double(v, scale)).collect(), nulls, &layout)),
            SqlType::Decimal(..) if always_fits => {
                Some(from_raw(values.iter().map(|value| value.wrapping_mul(factor)).collect(), nulls, &layout))
            }
            _ => None,
        };
    };
    let all_within = |least: i64, most: i64| values.iter().fold(true, |all, &v| all & (least <= v) & (v <= most));
    match to {
        SqlType::Double if scale == 0 || all_within(-1 << 53, 1 << 53) => {
            let divisor = pow10(scale) as f64;
            Some(from_raw(values.iter().map(|&value| value as f64 / divisor).collect(), nulls, &layout))
        }
        SqlType::Double => None,
        SqlType::Decimal(..) => {
            let most = i64::try_from((pow10(precision) - 1) / factor).unwrap_or(i64::MAX);
            (always_fits || all_within(-most, most)).then(|| match precision > SqlType::MAX_SHORT_PRECISION {
                true => from_raw(values.iter().map(|&v| factor.wrapping_mul(v.into())).collect(), nulls, &layout),
                false => from_raw(values.iter().map(|v| v.wrapping_mul(factor as i64)).collect(), nulls, &layout),
            })
        }
        _ => {
            let (least, most) = integer_range(to).into_inner();
            (*to == SqlType::BigInt || all_within(least, most)).then(|| from_integers(values.into(), nulls, &layout))
        }
    }
}
