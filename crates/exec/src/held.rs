//! Rows that an operator keeps: making them own their memory, counting it, and joining them into
//! whole columns.
#![allow(unsafe_code)]

use std::sync::Arc;

use arrow::array::{
    Array, ArrayData, ArrayRef, AsArray, ByteView, GenericByteViewArray, NullBufferBuilder,
    UInt32Array,
};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::datatypes::{ArrowNativeType, ByteViewType, DataType};
use rayon::prelude::*;
use tenon_compute::gather::{gather, raw_values};
use tenon_compute::interrupt::checkpoint;
use tenon_compute::{Batch, Column, Result};

/// As a view holds its length.
pub const INLINE_BYTES: u32 = tenon_compute::gather::INLINE_BYTES as u32;
/// The rows that one thread copies or hashes at a time.
pub const CHUNK_ROWS: usize = 1 << 16;

/// `array` without the text that none of its rows shows, if there is more of that than `slack`
/// allows.
fn compact_views<T: ByteViewType>(
    array: &GenericByteViewArray<T>,
    slack: usize,
) -> (ArrayRef, usize) {
    let mut sizes = array
        .data_buffers()
        .iter()
        .map(|buffer| buffer.capacity().max(buffer.len()));
    let used = if array.data_buffers().is_empty() {
        0
    } else {
        array.total_buffer_bytes_used()
    };
    match sizes.try_fold(0, |total, size| {
        Some(total + size).filter(|&total| total <= used * slack)
    }) {
        Some(kept) => (Arc::new(array.clone()), array.len() * 16 + kept),
        None => (Arc::new(array.gc()), array.len() * 16 + used),
    }
}

fn compact_array(array: ArrayRef, slack: usize) -> Result<(ArrayRef, usize)> {
    Ok(match array.data_type() {
        DataType::Utf8View => compact_views(array.as_string_view(), slack),
        DataType::BinaryView => compact_views(array.as_binary_view(), slack),
        nested if nested.is_nested() => {
            // Taking every row drops the elements that a slice has cut off.
            let data = arrow::compute::take(
                &array,
                &UInt32Array::from_iter_values(0..array.len() as u32),
                None,
            )?
            .to_data();
            let children = data
                .child_data()
                .iter()
                .map(|child| compact_array(arrow::array::make_array(child.clone()), slack));
            let (children, sizes): (Vec<ArrayRef>, Vec<usize>) =
                children.collect::<Result<Vec<_>>>()?.into_iter().unzip();
            let data = data
                .into_builder()
                .child_data(children.iter().map(|child| child.to_data()).collect())
                .build()?;
            (
                arrow::array::make_array(data),
                array.len() * 4 + sizes.iter().sum::<usize>(),
            )
        }
        other => {
            let bytes = array.len() * other.primitive_width().unwrap_or(1);
            (array, bytes)
        }
    })
}

/// What an array costs apart from its values.
const ARRAY_BYTES: usize = 200;
/// An array may keep this many times the text that its rows show.
pub const SLACK: usize = 2;

fn compact_with_slack(batch: &Batch, slack: usize) -> Result<(Batch, usize)> {
    let (arrays, sizes): (Vec<ArrayRef>, Vec<usize>) = batch
        .columns
        .iter()
        .map(|column| compact_array(column.to_array(), slack))
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .unzip();
    Ok((
        Batch::from_arrays(arrays, batch.rows),
        sizes.iter().map(|size| size + ARRAY_BYTES).sum(),
    ))
}

/// What [`compact`] makes of one column.
pub fn compact_column(column: &Column) -> Result<(ArrayRef, usize)> {
    let (array, bytes) = compact_array(column.to_array(), SLACK)?;
    Ok((array, bytes + ARRAY_BYTES))
}

/// `batch` with flat columns that keep little else alive, and the bytes that they hold.
pub fn compact(batch: &Batch) -> Result<(Batch, usize)> {
    compact_with_slack(batch, SLACK)
}

/// `batch` with flat columns that hold nothing but their rows, for writing.
pub fn compact_fully(batch: &Batch) -> Result<(Batch, usize)> {
    compact_with_slack(batch, 1)
}

/// The values of all `parts`, each passed through `adjust` with its part's number, copied on all
/// threads.
fn copy_all<T: ArrowNativeType>(parts: &[&[T]], adjust: impl Fn(usize, T) -> T + Sync) -> Buffer {
    let rows: usize = parts.iter().map(|part| part.len()).sum();
    let mut values: Vec<T> = Vec::with_capacity(rows);
    let mut rest = &mut values.spare_capacity_mut()[..rows];
    let targets: Vec<_> = parts
        .iter()
        .map(|part| {
            rest.split_off_mut(..part.len())
                .expect("the lengths add up")
        })
        .collect();
    targets
        .into_par_iter()
        .enumerate()
        .with_min_len((CHUNK_ROWS * parts.len() / rows.max(1)).max(1))
        .for_each(|(number, target)| {
            checkpoint();
            target
                .iter_mut()
                .zip(parts[number])
                .for_each(|(slot, &value)| _ = slot.write(adjust(number, value)));
        });
    // SAFETY: the targets cover the first `rows` slots, and each was filled from a part of its own
    // length.
    unsafe { values.set_len(rows) };
    Buffer::from_vec(values)
}

/// `vec![value; length]`, but it can be interrupted. Touching gigabytes of fresh memory takes a
/// second.
pub fn repeated<T: Clone>(value: T, length: usize) -> Vec<T> {
    let mut values = Vec::with_capacity(length);
    while values.len() < length {
        checkpoint();
        values.resize(length.min(values.len() + CHUNK_ROWS), value.clone());
    }
    values
}

/// `parts` stretches of `size` default values, each handed to `fill` while it is still in its
/// thread's cache, and what `fill` gave for each.
pub fn filled_in_parts<T: Copy + Default + Send, R: Send>(
    parts: usize,
    size: usize,
    fill: impl Fn(usize, &mut [T]) -> R + Sync,
) -> (Vec<T>, Vec<R>) {
    let mut values: Vec<T> = Vec::with_capacity(parts * size);
    let stretches = values.spare_capacity_mut()[..parts * size]
        .par_chunks_mut(size)
        .enumerate();
    let outcomes = stretches.map(|(number, stretch)| {
        checkpoint();
        stretch.fill(std::mem::MaybeUninit::new(T::default()));
        // SAFETY: every value of the stretch was just written.
        fill(number, unsafe { stretch.assume_init_mut() })
    });
    let outcomes = outcomes.collect();
    // SAFETY: the stretches cover these slots.
    unsafe { values.set_len(parts * size) };
    (values, outcomes)
}

fn concat_validity(parts: &[ArrayRef]) -> Option<NullBuffer> {
    let mut validity = NullBufferBuilder::new(parts.iter().map(|part| part.len()).sum());
    for part in parts {
        match part.nulls() {
            Some(nulls) => validity.append_buffer(nulls),
            None => validity.append_n_non_nulls(part.len()),
        }
    }
    validity.finish()
}

fn concat_views<T: ByteViewType>(parts: &[ArrayRef]) -> ArrayRef {
    let arrays: Vec<&GenericByteViewArray<T>> =
        parts.iter().map(|part| part.as_byte_view()).collect();
    let mut buffers: Vec<Buffer> = Vec::new();
    let mut first_buffers: Vec<u32> = Vec::new();
    for (number, array) in arrays.iter().enumerate() {
        let is_shared =
            number > 0 && Arc::ptr_eq(array.data_buffers(), arrays[number - 1].data_buffers());
        first_buffers.push(if is_shared {
            first_buffers[number - 1]
        } else {
            buffers.len() as u32
        });
        buffers.extend(array.data_buffers().iter().filter(|_| !is_shared).cloned());
    }
    let renumber = |part: usize, view: u128| {
        let mut long = ByteView::from(view);
        long.buffer_index = long
            .buffer_index
            .wrapping_add(if long.length > INLINE_BYTES {
                first_buffers[part]
            } else {
                0
            });
        long.as_u128()
    };
    let views = copy_all(
        &arrays
            .iter()
            .map(|array| &array.views()[..])
            .collect::<Vec<_>>(),
        renumber,
    );
    // SAFETY: each view comes from a valid array, and points at the same buffer under its new
    // number.
    Arc::new(unsafe {
        GenericByteViewArray::<T>::new_unchecked(
            views.into(),
            buffers.into(),
            concat_validity(parts),
        )
    })
}

fn concat_arrays(parts: &[ArrayRef]) -> Result<ArrayRef> {
    fn fixed<T: ArrowNativeType>(parts: &[ArrayRef]) -> Result<ArrayRef> {
        let values: Vec<_> = parts.iter().map(|part| raw_values::<T>(part)).collect();
        let buffer = copy_all(
            &values.iter().map(|part| &part[..]).collect::<Vec<_>>(),
            |_, value| value,
        );
        let data = ArrayData::builder(parts[0].data_type().clone())
            .len(buffer.len() / size_of::<T>())
            .add_buffer(buffer);
        Ok(arrow::array::make_array(
            data.nulls(concat_validity(parts)).build()?,
        ))
    }
    match (parts, parts[0].data_type()) {
        ([only], _) => Ok(only.clone()),
        (_, DataType::Utf8View) => Ok(concat_views::<arrow::datatypes::StringViewType>(parts)),
        (_, DataType::BinaryView) => Ok(concat_views::<arrow::datatypes::BinaryViewType>(parts)),
        (_, other) if other.primitive_width() == Some(4) => fixed::<u32>(parts),
        (_, other) if other.primitive_width() == Some(8) => fixed::<u64>(parts),
        _ => Ok(arrow::compute::concat(
            &parts.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>(),
        )?),
    }
}

/// All of `batches`, of which there is at least one, as one batch of flat columns.
pub fn concat(batches: Vec<Batch>) -> Result<Batch> {
    let rows = batches.iter().map(|batch| batch.rows).sum();
    let mut columns = vec![Vec::with_capacity(batches.len()); batches[0].columns.len()];
    for batch in batches {
        columns
            .iter_mut()
            .zip(batch.columns)
            .for_each(|(parts, column)| parts.push(column.to_array()));
    }
    // A column's parts are freed before the next is copied.
    Ok(Batch::from_arrays(
        columns
            .into_iter()
            .map(|parts| concat_arrays(&parts))
            .collect::<Result<Vec<_>>>()?,
        rows,
    ))
}

/// The rows of `batch` in the given order, gathered on all threads.
pub fn reorder(batch: Batch, order: &UInt32Array) -> Result<Batch> {
    let reorder_column = |column: Column| {
        let values = column.to_array();
        let starts = (0..order.len().max(1)).into_par_iter().step_by(CHUNK_ROWS);
        concat_arrays(
            &starts
                .inspect(|_| checkpoint())
                .map(|start| {
                    gather(
                        &values,
                        &order.slice(start, CHUNK_ROWS.min(order.len() - start)),
                    )
                })
                .collect::<Vec<_>>(),
        )
    };
    Ok(Batch::from_arrays(
        batch
            .columns
            .into_iter()
            .map(reorder_column)
            .collect::<Result<Vec<_>>>()?,
        order.len(),
    ))
}

/// Batches that were tagged with their tasks' numbers, in row order.
pub fn in_task_order<T>(tagged: impl IntoIterator<Item = (u64, T)>) -> Vec<T> {
    let mut tagged: Vec<(u64, T)> = tagged.into_iter().collect();
    tagged.sort_by_key(|(number, _)| *number);
    tagged.into_iter().map(|(_, item)| item).collect()
}

#[cfg(test)]
mod tests {
    use arrow::array::{Int32Array, Int64Array, StringViewArray};

    use super::*;

    #[test]
    fn concatenates_what_arrow_does() {
        let text = |i: usize| (i % 4 != 1).then(|| format!("{i}-").repeat(i % 9));
        let part = |range: std::ops::Range<usize>| -> [ArrayRef; 3] {
            [
                Arc::new(range.clone().map(text).collect::<StringViewArray>()),
                Arc::new(
                    range
                        .clone()
                        .map(|i| (i % 5 != 0).then_some(i as i32))
                        .collect::<Int32Array>(),
                ),
                Arc::new(range.map(|i| Some(i as i64)).collect::<Int64Array>()),
            ]
        };
        let parts = [
            part(0..70),
            part(70..70),
            part(70..90_000).map(|array| array.slice(3, 80_000)),
            part(5..9),
        ];
        for column in 0..3 {
            let arrays: Vec<ArrayRef> = parts.iter().map(|part| part[column].clone()).collect();
            let expected =
                arrow::compute::concat(&arrays.iter().map(AsRef::as_ref).collect::<Vec<_>>())
                    .unwrap();
            let actual = concat_arrays(&arrays).unwrap();
            actual.to_data().validate_full().unwrap();
            assert_eq!(&actual, &expected);
        }
    }
}
