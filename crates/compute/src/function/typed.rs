//! Kernels from a function of one row's numbers and strings.
//!
//! The function is compiled into the loop over the batch. It reads its arguments where they lie,
//! and its result goes straight to the array, so a row costs no [`Value`] and no allocation.

use std::sync::Arc;

use arrow::array::{AsArray, BooleanBufferBuilder};
use arrow::buffer::NullBuffer;

use super::signature::{MAX_BATCH_BYTES, Signature, limited};
use super::{BoundScalar, Input};
use crate::text_writer::{TextCutter, TextWriter};
use crate::value::{Reader, Stored, Value};
use crate::{Column, Result, SqlType};

/// One row's arguments. Each is read by the method for its type.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    arguments: &'a [Argument<'a>],
    number: usize,
}

struct Argument<'a> {
    reader: Reader<'a>,
    /// Takes a row's number to its place in the array: to 0 for a constant.
    mask: usize,
}

impl<'a> Row<'a> {
    #[inline(always)]
    fn read<T>(self, position: usize, read: impl FnOnce(&'a Reader<'a>, usize) -> T) -> T {
        let Argument { reader, mask } = &self.arguments[position];
        read(reader, self.number & mask)
    }

    /// The number of arguments.
    pub fn count(self) -> usize {
        self.arguments.len()
    }

    #[inline(always)]
    pub fn is_null(self, position: usize) -> bool {
        self.read(position, Reader::is_null)
    }

    /// Whatever is stored as an integer of at most 64 bits.
    #[inline(always)]
    pub fn int(self, position: usize) -> i64 {
        self.read(position, Reader::int)
    }

    /// As [`Self::int`], for an argument that may be left out.
    #[inline(always)]
    pub fn int_or(self, position: usize, default: i64) -> i64 {
        if position < self.count() {
            self.int(position)
        } else {
            default
        }
    }

    /// The digits of a decimal or an integer.
    #[inline(always)]
    pub fn decimal(self, position: usize) -> i128 {
        self.read(position, Reader::decimal)
    }

    /// A FLOAT or DOUBLE, or the nearest to an integer.
    #[inline(always)]
    pub fn double(self, position: usize) -> f64 {
        self.read(position, Reader::double)
    }

    #[inline(always)]
    pub fn text(self, position: usize) -> &'a str {
        self.read(position, Reader::text)
    }

    /// As [`Self::text`], for an argument that may be left out.
    #[inline(always)]
    pub fn text_or(self, position: usize, default: &'a str) -> &'a str {
        if position < self.count() {
            self.text(position)
        } else {
            default
        }
    }

    /// The bytes of a string or a binary.
    #[inline(always)]
    pub fn bytes(self, position: usize) -> &'a [u8] {
        self.read(position, Reader::bytes)
    }

    /// The elements of an array.
    #[inline(always)]
    pub fn elements(self, position: usize) -> impl Iterator<Item = Value<'a>> {
        self.read(position, Reader::elements)
    }

    /// An argument of any type.
    pub fn value(self, position: usize) -> Value<'a> {
        self.read(position, Reader::get)
    }
}

/// What a function gives for a row: a plain result, in an `Option` if it may be NULL, and in a
/// `Result` if it may fail.
pub trait Outcome {
    type Plain;
    const CAN_FAIL: bool;

    fn into_result(self) -> Result<Option<Self::Plain>>;
}

impl<T: Stored> Outcome for T {
    type Plain = T;
    const CAN_FAIL: bool = false;

    #[inline(always)]
    fn into_result(self) -> Result<Option<T>> {
        Ok(Some(self))
    }
}

/// The outcome of a function that has written its text.
impl Outcome for () {
    type Plain = ();
    const CAN_FAIL: bool = false;

    #[inline(always)]
    fn into_result(self) -> Result<Option<()>> {
        Ok(Some(()))
    }
}

impl<T: Outcome> Outcome for Option<T> {
    type Plain = T::Plain;
    const CAN_FAIL: bool = T::CAN_FAIL;

    #[inline(always)]
    fn into_result(self) -> Result<Option<T::Plain>> {
        self.map_or(Ok(None), T::into_result)
    }
}

impl<T: Outcome> Outcome for Result<T> {
    type Plain = T::Plain;
    const CAN_FAIL: bool = true;

    #[inline(always)]
    fn into_result(self) -> Result<Option<T::Plain>> {
        self?.into_result()
    }
}

/// What a function's loop does about NULL and errors.
#[derive(Clone, Copy)]
pub(super) struct NullRules {
    /// Whether the function runs on rows with a NULL argument. Otherwise they give NULL.
    pub sees_nulls: bool,
    /// Whether a row's error becomes NULL.
    pub gives_null: bool,
}

impl NullRules {
    /// Calls `visit` with each row that needs it, which says whether the row has a result. Gives
    /// the rows that have.
    #[inline(always)]
    fn each_row(
        self,
        columns: &[Column],
        rows: usize,
        mut visit: impl FnMut(usize, Row) -> Result<bool>,
    ) -> Result<Option<NullBuffer>> {
        let columns: Vec<Column> = columns.iter().cloned().map(Column::gathered).collect();
        let arguments = &columns.iter().map(Argument::new).collect::<Vec<_>>()[..];
        let skipped = validity(&columns).filter(|_| !self.sees_nulls);
        let mut nulls = Vec::new();
        for number in 0..rows {
            crate::interrupt::checkpoint_at_row(number);
            if skipped.as_ref().is_some_and(|rows| rows.is_null(number)) {
                continue;
            }
            match visit(number, Row { arguments, number }) {
                Ok(true) => {}
                Err(error) if !(self.gives_null && error.yields_to_try()) => return Err(error),
                _ => nulls.push(number),
            }
        }
        Ok(with_nulls_at(skipped, &nulls, rows))
    }
}

impl<'a> Argument<'a> {
    fn new(column: &'a Column) -> Self {
        let is_constant = matches!(column, Column::Constant(..));
        Self {
            reader: Reader::new(column.values()),
            mask: if is_constant { 0 } else { usize::MAX },
        }
    }
}

/// The rows in which no column is NULL, or `None` if that is all.
fn validity(columns: &[Column]) -> Option<NullBuffer> {
    columns.iter().fold(None, |all, column| {
        NullBuffer::union(all.as_ref(), column.validity().as_ref())
    })
}

fn with_nulls_at(validity: Option<NullBuffer>, nulls: &[usize], rows: usize) -> Option<NullBuffer> {
    if nulls.is_empty() {
        return validity;
    }
    let mut has_result = BooleanBufferBuilder::new(rows);
    has_result.append_n(rows, true);
    nulls.iter().for_each(|&row| has_result.set_bit(row, false));
    NullBuffer::union(validity.as_ref(), Some(&has_result.finish().into()))
}

impl Input<'_> {
    /// The rows in which no argument is NULL, or `None` if that is all.
    pub(super) fn validity(&self) -> Option<NullBuffer> {
        validity(self.columns)
    }
}

impl Signature {
    /// A function that gives a number, a date, a time or a boolean.
    pub fn compute<O: Outcome<Plain: Stored>>(
        self,
        returns: SqlType,
        function: impl Fn(Row) -> O + Send + Sync + 'static,
    ) -> Result<BoundScalar> {
        let rules = self.null_rules();
        let layout = returns.to_arrow();
        self.failing_as::<O>().kernel(returns, move |input| {
            let mut results = vec![O::Plain::default(); input.rows];
            let nulls = rules.each_row(input.columns, input.rows, |number, row| {
                let result = function(row).into_result()?;
                results[number] = result.unwrap_or_default();
                Ok(result.is_some())
            })?;
            Ok(Stored::to_array(results, nulls, &layout))
        })
    }

    /// A function that gives a string, by appending it to a buffer.
    pub fn write<O: Outcome<Plain = ()>>(
        self,
        function: impl Fn(Row, &mut String) -> O + Send + Sync + 'static,
    ) -> Result<BoundScalar> {
        let rules = self.null_rules();
        self.failing_as::<O>()
            .kernel(SqlType::String, move |input| {
                let mut results = TextWriter::new(input.rows);
                let nulls = rules.each_row(input.columns, input.rows, |number, row| {
                    let outcome = results.write(number, |out| function(row, out));
                    limited(results.bytes() as u64, MAX_BATCH_BYTES, "bytes in a batch")?;
                    Ok(outcome.into_result()?.is_some())
                })?;
                Ok(Arc::new(results.finish(nulls)))
            })
    }

    /// A function that never fails, and gives a part of the string at `position`, or the empty
    /// string. The results share the argument's bytes.
    pub fn cut(
        self,
        position: usize,
        function: impl for<'a> Fn(Row<'a>) -> &'a str + Send + Sync + 'static,
    ) -> Result<BoundScalar> {
        self.cannot_fail_if(true)
            .try_cut(position, move |row| Ok(function(row)))
    }

    /// As [`Self::cut`], for a function that may fail.
    pub fn try_cut(
        self,
        position: usize,
        function: impl for<'a> Fn(Row<'a>) -> Result<&'a str> + Send + Sync + 'static,
    ) -> Result<BoundScalar> {
        let rules = self.null_rules();
        self.kernel(SqlType::String, move |input| {
            let texts = input.columns[position].to_array();
            let mut columns = input.columns.to_vec();
            columns[position] = texts.clone().into();
            let mut results = TextCutter::new(texts.as_string_view());
            let nulls = rules.each_row(&columns, input.rows, |number, row| {
                results.keep(number, function(row)?);
                Ok(true)
            })?;
            Ok(Arc::new(results.finish(nulls)))
        })
    }

    fn failing_as<O: Outcome>(self) -> Self {
        if O::CAN_FAIL {
            self
        } else {
            self.cannot_fail_if(true)
        }
    }
}
