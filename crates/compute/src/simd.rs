//! Compiling a loop a second time for processors with AVX2, and choosing between the two at run
//! time.
//!
//! A portable build may use only SSE2. With AVX2, [`sum`] takes 0.11 ns a value where Arrow's
//! `sum_checked` takes 0.65.
#![allow(unsafe_code)]

/// Runs `work` with the widest instructions that this processor has. That reaches only what is
/// inlined into it, so it should be a plain loop, and marked `#[inline(always)]`.
#[inline(always)]
pub fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
        fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        use std::arch::is_x86_feature_detected as has;
        if has!("avx2") && has!("bmi1") && has!("bmi2") && has!("popcnt") {
            // SAFETY: the processor has the instructions that the function is compiled for.
            return unsafe { with_avx2(work) };
        }
    }
    work()
}

/// What `apply` gives for each pair, and whether it flagged any. A flag is true, or any bits, which
/// spare the loop a comparison.
#[inline(always)]
pub fn zip_flagged<A: Copy, B: Copy, R, F: Into<u64>>(
    left: &[A],
    right: &[B],
    apply: impl Fn(A, B) -> (R, F),
) -> (Vec<R>, bool) {
    let rows = left.len().min(right.len());
    let mut results = Vec::with_capacity(rows);
    let slots = &mut results.spare_capacity_mut()[..rows];
    let flags = vectorized(
        #[inline(always)]
        move || {
            let mut flags = 0_u64;
            for ((slot, &a), &b) in slots.iter_mut().zip(left).zip(right) {
                let (result, flag) = apply(a, b);
                slot.write(result);
                flags |= flag.into();
            }
            flags
        },
    );
    // SAFETY: the loop wrote the first `rows` slots.
    unsafe { results.set_len(rows) };
    (results, flags != 0)
}

/// What `apply` gives for each value.
#[inline(always)]
pub fn map<A: Copy, R>(values: &[A], apply: impl Fn(A) -> R) -> Vec<R> {
    zip_flagged(
        values,
        values,
        #[inline(always)]
        move |value, _| (apply(value), false),
    )
    .0
}

/// The exact sum of fewer than 2³² values.
pub fn sum(values: &[i64]) -> i128 {
    let (wrapped, high) = vectorized(
        #[inline(always)]
        || {
            let mut wrapped = 0_u64;
            let mut high = 0_u64;
            for &value in values {
                wrapped = wrapped.wrapping_add(value as u64);
                // With its sign flipped a value is unsigned.
                high += (value ^ i64::MIN) as u64 >> 32;
            }
            (wrapped, high)
        },
    );
    let of_high = (i128::from(high) << 32) + i128::from(i64::MIN) * values.len() as i128;
    // The low halves add up to less than 2⁶⁴, so the wrapped sum has all their bits.
    of_high + i128::from(wrapped.wrapping_sub(of_high as u64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_plain_loops() {
        let mut random = fastrand::Rng::with_seed(1);
        for rows in [0, 1, 7, 64, 1001] {
            let values: Vec<i64> = (0..rows)
                .map(|_| random.i64(..) >> random.u8(..64))
                .collect();
            assert_eq!(
                sum(&values),
                values.iter().map(|&value| i128::from(value)).sum()
            );
            for extreme in [i64::MIN, -1, i64::MAX] {
                let expected = i128::from(extreme) * rows as i128;
                assert_eq!(sum(&vec![extreme; rows]), expected);
            }
            let squares: (Vec<i64>, Vec<bool>) = values
                .iter()
                .map(|value| value.overflowing_mul(*value))
                .unzip();
            assert_eq!(
                zip_flagged(&values, &values, i64::overflowing_mul),
                (squares.0, squares.1.contains(&true))
            );
        }
    }
}
