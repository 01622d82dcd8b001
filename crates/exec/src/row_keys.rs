//! Sort keys as bytes that compare as Spark orders the values.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::compute::SortOptions;
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, Rows, SortField};
use tenon_compute::interrupt::checkpoint;
use tenon_compute::{Batch, Result, compare};
use tenon_plan::Attribute;

pub struct RowKeys {
    converter: RowConverter,
    positions: Vec<usize>,
}

impl RowKeys {
    /// For batches of `layout`, by the columns at the given positions.
    pub fn new(layout: &[Attribute], keys: &[(usize, SortOptions)]) -> Result<Self> {
        let typed = |&(position, options): &(usize, _)| {
            (position, layout[position].data_type.to_arrow(), options)
        };
        Self::of_types(keys.iter().map(typed))
    }

    /// By the columns at the given positions, which have these types.
    pub fn of_types(
        keys: impl IntoIterator<Item = (usize, DataType, SortOptions)>,
    ) -> Result<Self> {
        let mut fields = Vec::new();
        let mut positions = Vec::new();
        for (position, data_type, mut options) in keys {
            positions.push(position);
            // NULLS FIRST and LAST place only the whole value. A NULL inside one is always the
            // smallest.
            if data_type.is_nested() {
                fields.push(SortField::new_with_options(
                    DataType::Boolean,
                    SortOptions {
                        descending: options.nulls_first,
                        nulls_first: true,
                    },
                ));
                options.nulls_first = !options.descending;
            }
            fields.push(SortField::new_with_options(data_type, options));
        }
        Ok(Self {
            converter: RowConverter::new(fields)?,
            positions,
        })
    }

    /// Ascending, with NULL first.
    pub fn ascending(layout: &[Attribute], positions: &[usize]) -> Result<Self> {
        Self::new(
            layout,
            &positions
                .iter()
                .map(|&position| (position, SortOptions::default()))
                .collect::<Vec<_>>(),
        )
    }

    pub fn encode(&self, batch: &Batch) -> Result<Rows> {
        checkpoint();
        let mut arrays: Vec<ArrayRef> = Vec::new();
        for &position in &self.positions {
            let array = compare::normalize(&batch.columns[position].to_array());
            if array.data_type().is_nested() {
                arrays.push(Arc::new(arrow::compute::is_null(&array)?));
            }
            arrays.push(array);
        }
        Ok(self.converter.convert_columns(&arrays)?)
    }
}

/// The first of `0..length` for which `is_before` is false, where it is true for a prefix.
pub fn partition_point(length: usize, is_before: impl Fn(usize) -> bool) -> usize {
    let mut low = 0;
    let mut high = length;
    while low < high {
        let middle = low.midpoint(high);
        if is_before(middle) {
            low = middle + 1
        } else {
            high = middle
        }
    }
    low
}
