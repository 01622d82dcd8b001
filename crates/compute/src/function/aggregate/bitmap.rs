//! The aggregates that make bitmaps.

use super::fold::State;
use crate::function::bitmap::{BITMAP, BITMAP_BITS, BITMAP_BYTES};
use crate::function::signature::*;
use crate::function::{BoundAggregate, Call};
use crate::value::Value;
use crate::{Error, Result, SqlType};

functions! {
    /// A bitmap of 4096 bytes with the bits at these positions set. `bitmap_bit_position` gives such positions.
    ["bitmap_construct_agg"] {nulls: NeverNull}
    "(position)", "bitmap_count(bitmap_construct_agg(n)) FROM VALUES (4), (4), (70) t(n)" => "2",
    Aggregate(|call| bind(call, BIGINT, Operation::Set));
    /// The bits that are set in any of the bitmaps.
    ["bitmap_or_agg"] {nulls: NeverNull}
    "(bitmap)", "bitmap_count(bitmap_or_agg(b)) FROM VALUES (X'03'), (X'06') t(b)" => "3",
    Aggregate(|call| bind(call, BITMAP, Operation::Or));
    /// The bits that are set in all of the bitmaps. Of no rows, that is every bit.
    ["bitmap_and_agg"] {nulls: NeverNull}
    "(bitmap)", "bitmap_count(bitmap_and_agg(b)) FROM VALUES (X'03'), (X'06') t(b)" => "1",
    Aggregate(|call| bind(call, BITMAP, Operation::And));
}

#[derive(Clone, Copy, PartialEq)]
enum Operation {
    Set,
    Or,
    And,
}

#[derive(Clone)]
struct Bitmap {
    operation: Operation,
    /// The leading bytes, of which the rest are zero. It is `None` before the first row.
    bytes: Option<Vec<u8>>,
    /// The first position that was out of range.
    bad_position: Option<i64>,
}

fn bind(call: &Call, param: Param, operation: Operation) -> Result<BoundAggregate> {
    let empty = Bitmap {
        operation,
        bytes: None,
        bad_position: None,
    };
    call.takes(&[param])?
        .fold(SqlType::Binary, empty, Bitmap::finish)
}

impl Bitmap {
    fn set(&mut self, position: i64) {
        if !(0..BITMAP_BITS).contains(&position) {
            self.bad_position.get_or_insert(position);
            return;
        }
        let index = position as usize / 8;
        let bytes = self.bytes.get_or_insert_default();
        bytes.resize(bytes.len().max(index + 1), 0);
        bytes[index] |= 1 << (position % 8);
    }

    fn combine(&mut self, other: &[u8]) {
        let other = &other[..other.len().min(BITMAP_BYTES)];
        let Some(bytes) = &mut self.bytes else {
            self.bytes = Some(other.to_vec());
            return;
        };
        if self.operation == Operation::And {
            bytes.truncate(other.len());
            bytes
                .iter_mut()
                .zip(other)
                .for_each(|(byte, other)| *byte &= other);
        } else {
            bytes.resize(bytes.len().max(other.len()), 0);
            bytes
                .iter_mut()
                .zip(other)
                .for_each(|(byte, other)| *byte |= other);
        }
    }

    fn finish(&self) -> Result<Value<'_>> {
        if let Some(position) = self.bad_position {
            let message = format!(
                "The position {position} is not between 0 and {}.",
                BITMAP_BITS - 1
            );
            let error = Error::new("INVALID_BITMAP_POSITION", message);
            return Err(error.with_hint("bitmap_bit_position gives the position of any integer."));
        }
        let is_full = self.bytes.is_none() && self.operation == Operation::And;
        let mut bytes = self.bytes.clone().unwrap_or_default();
        bytes.resize(BITMAP_BYTES, if is_full { u8::MAX } else { 0 });
        Ok(bytes.into())
    }
}

impl State for Bitmap {
    fn add(&mut self, row: &[Value]) {
        match self.operation {
            Operation::Set => self.set(row[0].int()),
            Operation::Or | Operation::And => self.combine(row[0].bytes()),
        }
    }

    fn merge(&mut self, later: &Self) {
        self.bad_position = self.bad_position.or(later.bad_position);
        if let Some(bytes) = &later.bytes {
            self.combine(bytes);
        }
    }

    fn heap_bytes(&self) -> usize {
        self.bytes.as_ref().map_or(0, Vec::capacity)
    }
}
