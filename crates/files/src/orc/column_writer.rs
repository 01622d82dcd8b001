//! Collecting the values of one column, and encoding them as the streams of a stripe.

use std::mem::take;

use tenon_compute::value::Value;
use tenon_compute::{Error, Result, SqlType};

use super::proto::{Statistics, StreamKind, TypeKind};
use super::runs::{Runs, encode_booleans, encode_integers, zigzag};
use super::schema::Node;
use super::time::Clock;
use crate::varint::write_varint;

/// What a column has collected since the last stripe.
#[derive(Default)]
pub(super) struct ColumnWriter {
    present: Vec<bool>,
    /// The integers, booleans or seconds, or the lengths of strings and collections.
    numbers: Vec<i64>,
    /// The scales of decimals, or the nanoseconds of timestamps.
    secondary: Vec<i64>,
    /// Values that need no more encoding.
    bytes: Vec<u8>,
    /// Of the whole file.
    pub statistics: Statistics,
}

/// Adds `value` to the writer of `node`, and its parts to theirs. `writers` has one for each
/// column's number.
pub(super) fn push(
    writers: &mut [ColumnWriter],
    node: &Node,
    value: &Value,
    clock: &Clock,
) -> Result<()> {
    let writer = &mut writers[node.number];
    writer.present.push(!value.is_null());
    if value.is_null() {
        writer.statistics.has_null = true;
        return Ok(());
    }
    writer.statistics.values += 1;
    match node.kind {
        TypeKind::Boolean => writer.numbers.push(value.bool().into()),
        TypeKind::Byte | TypeKind::Short | TypeKind::Int | TypeKind::Long | TypeKind::Date => {
            writer.numbers.push(value.int());
        }
        TypeKind::Float => writer.bytes.extend((value.double() as f32).to_le_bytes()),
        TypeKind::Double => writer.bytes.extend(value.double().to_le_bytes()),
        TypeKind::String | TypeKind::Varchar | TypeKind::Char | TypeKind::Binary => {
            writer.numbers.push(value.bytes().len() as i64);
            writer.bytes.extend_from_slice(value.bytes());
        }
        TypeKind::Decimal => {
            write_varint(&mut writer.bytes, zigzag(value.decimal()));
            if let SqlType::Decimal(_, scale) = node.data_type {
                writer.secondary.push(scale.into());
            }
        }
        TypeKind::Timestamp | TypeKind::Instant => {
            let (seconds, nanos) = clock.encode(value.int()).ok_or_else(unstorable_timestamp)?;
            writer.numbers.push(seconds);
            writer.secondary.push(nanos);
        }
        TypeKind::List => {
            writer.numbers.push(value.list().len() as i64);
            for element in value.list() {
                push(writers, &node.children[0], element, clock)?;
            }
        }
        TypeKind::Map => {
            writer.numbers.push(value.entries().len() as i64);
            for (key, value) in value.entries() {
                push(writers, &node.children[0], key, clock)?;
                push(writers, &node.children[1], value, clock)?;
            }
        }
        TypeKind::Struct => {
            for (member, value) in node.children.iter().zip(value.list()) {
                push(writers, member, value, clock)?;
            }
        }
    }
    Ok(())
}

fn unstorable_timestamp() -> Error {
    Error::new(
        "TASK_WRITE_FAILED",
        "ORC would read a timestamp in the last second of 1969 as one second later.",
    )
    .with_hint("CAST the column to TIMESTAMP_NTZ, or write Parquet.")
}

impl ColumnWriter {
    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        self.present.len()
            + self.bytes.len()
            + size_of::<i64>() * (self.numbers.len() + self.secondary.len())
    }

    /// Gives up what was collected, as streams that are not compressed yet.
    pub fn take_streams(&mut self, kind: TypeKind) -> Vec<(StreamKind, Vec<u8>)> {
        use StreamKind::{Data, Length, Present, Secondary};
        let present = take(&mut self.present);
        let numbers = take(&mut self.numbers);
        let secondary = take(&mut self.secondary);
        let bytes = take(&mut self.bytes);
        let signed = |values| encode_integers(values, Runs::Version1, true);
        let unsigned = |values| encode_integers(values, Runs::Version1, false);
        let mut streams = match kind {
            TypeKind::Boolean => {
                vec![(
                    Data,
                    encode_booleans(&numbers.iter().map(|&bit| bit == 1).collect::<Vec<_>>()),
                )]
            }
            TypeKind::Byte => vec![(Data, encode_integers(&numbers, Runs::Bytes, true))],
            TypeKind::Short | TypeKind::Int | TypeKind::Long | TypeKind::Date => {
                vec![(Data, signed(&numbers))]
            }
            TypeKind::Float | TypeKind::Double => vec![(Data, bytes)],
            TypeKind::String | TypeKind::Varchar | TypeKind::Char | TypeKind::Binary => {
                vec![(Data, bytes), (Length, unsigned(&numbers))]
            }
            TypeKind::Decimal => vec![(Data, bytes), (Secondary, signed(&secondary))],
            TypeKind::Timestamp | TypeKind::Instant => {
                vec![(Data, signed(&numbers)), (Secondary, unsigned(&secondary))]
            }
            TypeKind::List | TypeKind::Map => vec![(Length, unsigned(&numbers))],
            TypeKind::Struct => Vec::new(),
        };
        if present.contains(&false) {
            streams.insert(0, (Present, encode_booleans(&present)));
        }
        streams
    }
}
