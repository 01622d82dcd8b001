//! Loops over whole arrays for the most used functions. Each gives what the function's row-by-row
//! form gives, without the cost of a `Value` for each argument.

use std::sync::Arc;

use arrow::array::{Array, AsArray, BooleanArray, NullBufferBuilder};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::{ArrowNativeType, DataType, Float64Type};

use super::signature::Signature;
use super::{BoundScalar, Input};
use crate::cast::integer_range;
use crate::gather::{raw_values, stored_integers};
use crate::text_writer::{cut_each, write_each};
use crate::value::{from_integers, from_raw};
use crate::{Column, Result, SqlType};

impl Input<'_> {
    /// The rows in which no argument is NULL, or `None` if that is all.
    pub(super) fn validity(&self) -> Option<NullBuffer> {
        self.columns.iter().fold(None, |all, column| {
            NullBuffer::union(all.as_ref(), column.validity().as_ref())
        })
    }
}

impl Signature {
    /// For a function of the arguments at two positions, which may be the same, whose values and
    /// result are stored as integers. `None`, or a result outside the type's range, sends the batch
    /// row by row.
    pub fn on_integers(
        self,
        positions: [usize; 2],
        returns: &SqlType,
        apply: impl Fn(i64, i64) -> Option<i64> + Send + Sync + 'static,
    ) -> Self {
        let layout = returns.to_arrow();
        let range = integer_range(returns);
        let sees_nulls = self.sees_nulls;
        self.with_fast_path(move |input| {
            let nulls = Some(input.validity()).filter(|nulls| nulls.is_none() || !sees_nulls)?;
            let operand = |position: usize| stored_integers(input.columns[position].values());
            let left = operand(positions[0])?;
            let right = if positions[0] == positions[1] {
                left.clone()
            } else {
                operand(positions[1])?
            };
            // A constant's one value serves every row.
            let at = |values: &[i64], row: usize| values[row.min(values.len() - 1)];
            let mut is_wrong = false;
            let results = (0..input.rows).map(|row| {
                let result =
                    apply(at(&left, row), at(&right, row)).filter(|result| range.contains(result));
                is_wrong |= result.is_none();
                result.unwrap_or(0)
            });
            let results = results.collect();
            (!is_wrong).then(|| from_integers(results, nulls, &layout))
        })
    }

    /// For a function of doubles, of which it takes one or two. `None` is NULL.
    pub fn of_doubles(
        self,
        apply: impl Fn(f64, f64) -> Option<f64> + Send + Sync + 'static,
    ) -> Result<BoundScalar> {
        self.cannot_fail_if(true)
            .kernel(SqlType::Double, move |input| {
                let ends = [&input.columns[0], &input.columns[input.columns.len() - 1]];
                let [first, last] = ends.map(|column| raw_values::<f64>(&column.to_array()));
                let mut has_value = NullBufferBuilder::new(input.rows);
                let results = first.iter().zip(&last).map(|(&first, &last)| {
                    let result = apply(first, last);
                    has_value.append(result.is_some());
                    result.unwrap_or(0.0)
                });
                let results = results.collect();
                let nulls =
                    NullBuffer::union(input.validity().as_ref(), has_value.finish().as_ref());
                Ok(from_raw(results, nulls, &DataType::Float64))
            })
    }

    /// For a function of its first argument, a DOUBLE, whose result is stored as `T`. `None` sends the
    /// batch row by row.
    pub fn on_double<T: ArrowNativeType>(
        self,
        returns: &SqlType,
        apply: impl Fn(f64) -> Option<T> + Send + Sync + 'static,
    ) -> Self {
        let layout = returns.to_arrow();
        self.with_fast_path(move |input| {
            let column = input.columns[0].to_array();
            let values = column.as_primitive_opt::<Float64Type>()?.values();
            let mut results = Vec::with_capacity(input.rows);
            for &value in values {
                results.push(apply(value)?);
            }
            Some(from_raw(results, input.validity(), &layout))
        })
    }

    /// For a function that gives a part of its first argument, a string. The other arguments are
    /// constants that `cut` knows; without it there is no fast path.
    pub fn on_text_part(self, cut: Option<impl Fn(&str) -> &str + Send + Sync + 'static>) -> Self {
        self.with_fast_path(move |input| {
            let cut = cut.as_ref()?;
            Some(Arc::new(cut_each(
                input.columns[0].to_array().as_string_view_opt()?,
                cut,
            )))
        })
    }

    /// As [`Self::on_text_part`], for a function that appends its result to a buffer. It makes no text
    /// much longer, since nothing here checks the limits.
    pub fn on_text(
        self,
        write: Option<impl Fn(&str, &mut String) + Send + Sync + 'static>,
    ) -> Self {
        self.with_fast_path(move |input| {
            let write = write.as_ref()?;
            let column = input.columns[0].to_array();
            let texts = column.as_string_view_opt()?;
            Some(Arc::new(write_each(
                input.rows,
                texts.nulls().cloned(),
                |row, out| write(texts.value(row), out),
            )))
        })
    }

    /// For a function that counts something in its only argument, a string.
    pub fn on_text_count(self, count: impl Fn(&str) -> usize + Send + Sync + 'static) -> Self {
        self.with_fast_path(move |input| {
            let column = input.columns[0].to_array();
            let texts = column.as_string_view_opt()?;
            let counts = (0..texts.len())
                .map(|row| count(texts.value(row)) as i32)
                .collect();
            Some(from_raw(counts, texts.nulls().cloned(), &DataType::Int32))
        })
    }

    /// For a test of the first argument, a string, against constants that `test` knows. Without it
    /// there is no fast path.
    pub fn on_text_test(
        self,
        test: Option<impl Fn(&[u8]) -> bool + Send + Sync + 'static>,
    ) -> Self {
        self.with_fast_path(move |input| {
            let test = test.as_ref()?;
            let column = input.columns[0].to_array();
            let texts = column.as_string_view_opt()?;
            let passes =
                BooleanBuffer::collect_bool(texts.len(), |row| test(texts.value(row).as_bytes()));
            Some(Arc::new(BooleanArray::new(passes, texts.nulls().cloned())))
        })
    }

    /// For joining strings end to end.
    pub fn on_texts_joined(self) -> Self {
        self.with_fast_path(|input| {
            let parts = input.columns.iter().map(|column| {
                Some((
                    column.values().as_string_view_opt()?,
                    usize::from(!matches!(column, Column::Constant(..))),
                ))
            });
            let parts = parts.collect::<Option<Vec<_>>>()?;
            let join = |row: usize, out: &mut String| {
                out.extend(
                    parts
                        .iter()
                        .map(|(texts, stride)| texts.value(row * stride)),
                )
            };
            Some(Arc::new(write_each(input.rows, input.validity(), join)))
        })
    }
}

/// Gives a closure the lifetimes that [`Signature::on_text_part`] needs.
pub fn text_part<F: Fn(&str) -> &str>(cut: F) -> F {
    cut
}
