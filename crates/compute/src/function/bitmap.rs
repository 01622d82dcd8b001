//! Bitmaps of integers. The integers are split into buckets, and a bitmap has one bit for each
//! integer of a bucket.

use super::signature::*;
use crate::SqlType;

/// The size of the bitmaps that the aggregates make.
pub const BITMAP_BYTES: usize = 4096;
/// How many integers share a bucket.
pub const BITMAP_BITS: i64 = BITMAP_BYTES as i64 * 8;
/// Spark casts nothing to a bitmap, not even a bare NULL.
pub const BITMAP: Param = Param::Family("BINARY", |found| *found == SqlType::Binary, |_| None);

functions! {
    /// Which bitmap holds `n`. Bucket 1 has the integers from 1 to 32768.
    ["bitmap_bucket_number"] {nulls: IfAny} "(n)", "bitmap_bucket_number(40000)" => "2",
    Scalar(|call| call.takes(&[BIGINT])?.map(SqlType::BigInt, |v| bucket_number(v[0].int()).into()));
    /// Which bit stands for `n` in the bitmap of its bucket, from 0.
    ["bitmap_bit_position"] {nulls: IfAny} "(n)", "bitmap_bit_position(40000)" => "7231",
    Scalar(|call| call.takes(&[BIGINT])?.map(SqlType::BigInt, |v| bit_position(v[0].int()).into()));
    /// The number of bits that are set.
    ["bitmap_count"] {nulls: IfAny} "(bitmap)", "bitmap_count(X'0701')" => "4",
    Scalar(|call| call.takes(&[BITMAP])?.map(SqlType::BigInt, |v| {
        v[0].bytes().iter().map(|byte| i64::from(byte.count_ones())).sum::<i64>().into()
    }));
}

fn bucket_number(number: i64) -> i64 {
    if number > 0 {
        (number - 1) / BITMAP_BITS + 1
    } else {
        number / BITMAP_BITS
    }
}

fn bit_position(number: i64) -> i64 {
    if number > 0 {
        (number - 1) % BITMAP_BITS
    } else {
        -(number % BITMAP_BITS)
    }
}
