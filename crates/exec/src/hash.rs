//! Hashing and comparing keys. Equal SQL values get equal hashes, however their columns are stored.

use std::hash::{BuildHasher, Hasher};

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, ByteView};
use arrow::buffer::{BooleanBuffer, ScalarBuffer};
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, SortField};
use tenon_compute::compare::{self, Comparison};
use tenon_compute::gather::{
    PREFETCH_DISTANCE, gather_slice, prefetch, raw_values, stored_integers, test_each,
};
use tenon_compute::value::float_rank;
use tenon_compute::{Column, Result, simd};

use super::held::INLINE_BYTES;

const NULL_WORD: u64 = 0x5851_F42D_4C95_7F2D;

/// Spreads `word` over all 64 bits.
#[inline(always)]
pub fn mix(word: u64) -> u64 {
    let product = u128::from(word ^ 0x2D35_8DCC_AA6C_78A5) * 0x9E37_79B9_7F4A_7C15;
    product as u64 ^ (product >> 64) as u64
}

/// A hash of `hash` followed by `word`.
#[inline(always)]
pub fn combine(hash: u64, word: u64) -> u64 {
    mix(hash).wrapping_add(word)
}

/// A number below `size`, from the low half of `hash`.
#[inline(always)]
pub fn place_within(hash: u64, size: usize) -> usize {
    (((hash & 0xFFFF_FFFF) * size as u64) >> 32) as usize
}

/// Whether [`key_integers`] has integers for this type.
pub fn fits_a_word(data_type: &DataType) -> bool {
    *data_type == DataType::Boolean || data_type.primitive_width().is_some_and(|width| width <= 8)
}

/// For each row an integer, equal where the values are equal. That of a NULL is arbitrary.
pub fn key_integers(array: &ArrayRef) -> Option<ScalarBuffer<i64>> {
    match array.data_type() {
        DataType::Boolean => Some(array.as_boolean().values().iter().map(i64::from).collect()),
        DataType::Float32 => Some(
            raw_values::<i32>(&compare::normalize(array))
                .iter()
                .map(|&bits| i64::from(bits))
                .collect(),
        ),
        DataType::Float64 => Some(raw_values(&compare::normalize(array))),
        _ => stored_integers(array),
    }
}

/// A number for each value, in exactly the values' order, if their type fits a word.
pub fn exact_ranks(array: &ArrayRef) -> Option<ScalarBuffer<i64>> {
    let integers = Some(array)
        .filter(|array| fits_a_word(array.data_type()))
        .and_then(key_integers)?;
    Some(if array.data_type().is_floating() {
        simd::map(&integers, float_rank).into()
    } else {
        integers
    })
}

/// Strings and binaries as one type.
pub fn as_bytes(array: &ArrayRef) -> Option<BinaryViewArray> {
    array
        .as_string_view_opt()
        .map(|strings| strings.clone().to_binary_view())
        .or_else(|| array.as_binary_view_opt().cloned())
}

/// The bytes of a view that is too long to be inline.
#[inline(always)]
pub fn long_bytes(array: &BinaryViewArray, view: u128) -> &[u8] {
    let view = ByteView::from(view);
    &array.data_buffers()[view.buffer_index as usize][view.offset as usize..]
        [..view.length as usize]
}

#[inline(always)]
pub fn hash_bytes(bytes: &[u8]) -> u64 {
    let mut hasher = foldhash::fast::FixedState::with_seed(0).build_hasher();
    hasher.write(bytes);
    hasher.finish()
}

pub fn hash_views(array: &BinaryViewArray) -> Vec<u64> {
    let views = array.views();
    if array.data_buffers().is_empty() {
        return views
            .iter()
            .map(|&view| combine(view as u64, (view >> 64) as u64))
            .collect();
    }
    let hash = |(row, &view): (usize, &u128)| {
        prefetch_text(array, row + PREFETCH_DISTANCE);
        if view as u32 <= INLINE_BYTES {
            combine(view as u64, (view >> 64) as u64)
        } else {
            hash_bytes(long_bytes(array, view))
        }
    };
    views.iter().enumerate().map(hash).collect()
}

/// Starts to load the bytes of `row`, if there is one. After a join they lie all over the build
/// side.
#[inline(always)]
pub fn prefetch_text(array: &BinaryViewArray, row: usize) {
    if let Some(&view) = array
        .views()
        .get(row)
        .filter(|&&view| view as u32 > INLINE_BYTES)
    {
        let bytes = long_bytes(array, view);
        prefetch(bytes, 0);
        prefetch(bytes, bytes.len() - 1);
    }
}

/// Whether the column has few values for its rows, so that work on the values beats work on the
/// rows.
pub fn is_dictionary(column: &Column) -> bool {
    matches!(column, Column::Indexed(values, indexes) if values.len() <= indexes.len())
}

/// A word for each row. Only those of types that do not fit one are mixed already.
fn words(column: &Column) -> Result<Vec<u64>> {
    let mut words = match column {
        Column::Constant(value, rows) => vec![words(&value.clone().into())?[0]; *rows],
        Column::Indexed(values, indexes) if is_dictionary(column) => {
            gather_slice(&words(&values.clone().into())?, indexes.values())
        }
        _ => {
            let array = column.to_array();
            if let Some(integers) = key_integers(&array) {
                integers.iter().map(|&integer| integer as u64).collect()
            } else if let Some(bytes) = as_bytes(&array) {
                hash_views(&bytes)
            } else {
                let rows = RowConverter::new(vec![SortField::new(array.data_type().clone())])?
                    .convert_columns(&[compare::normalize(&array)])?;
                rows.iter().map(|row| hash_bytes(row.data())).collect()
            }
        }
    };
    if let Some(valid) = column.validity() {
        (!valid.inner())
            .set_indices()
            .for_each(|row| words[row] = NULL_WORD);
    }
    Ok(words)
}

/// For each row a word that is equal where all of `keys` are, and seldom otherwise. It still needs
/// [`mix`].
pub fn hash_keys<'a>(keys: impl IntoIterator<Item = &'a Column>, rows: usize) -> Result<Vec<u64>> {
    let mut keys = keys.into_iter();
    let mut hashes = keys.next().map_or_else(|| Ok(vec![0; rows]), words)?;
    for key in keys {
        hashes
            .iter_mut()
            .zip(words(key)?)
            .for_each(|(hash, word)| *hash = combine(*hash, word));
    }
    Ok(hashes)
}

/// Where the two columns are equal, with NULL equal to NULL.
pub fn equal_rows(a: &Column, b: &Column) -> Result<BooleanBuffer> {
    let a = a.to_array();
    let b = b.to_array();
    let (Some(a), Some(b), 0) = (as_bytes(&a), as_bytes(&b), a.null_count() + b.null_count())
    else {
        return Ok(
            compare::compare(Comparison::NullSafeEq, &a.into(), &b.into())?
                .values()
                .clone(),
        );
    };
    let a_views = a.views();
    let b_views = b.views();
    if b.data_buffers().is_empty() {
        // All of them are short, and so are their views.
        return Ok(test_each(
            &simd::zip_flagged(a_views, b_views, |a, b| (a == b, false)).0,
            |is_equal| is_equal,
        ));
    }
    Ok(BooleanBuffer::collect_bool(a.len(), |row| {
        prefetch_text(&a, row + PREFETCH_DISTANCE);
        prefetch_text(&b, row + PREFETCH_DISTANCE);
        let left = a_views[row];
        let right = b_views[row];
        if left as u32 <= INLINE_BYTES {
            left == right
        } else {
            left as u64 == right as u64 && long_bytes(&a, left) == long_bytes(&b, right)
        }
    }))
}
