//! `AND`, `OR`, `CASE` and `coalesce`, whose later operands run only on the rows that reach them.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, BooleanBufferBuilder, UInt32Array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::nullif;
use tenon_compute::gather::set_indexes;
use tenon_compute::{Column, Result};

use super::step::{Rows, Step};

/// Below one row in this many, picking the rows out costs less than evaluating all.
const SPARSE: usize = 5;

fn equal_to(values: &BooleanArray, wanted: bool) -> BooleanBuffer {
    let bits = if wanted {
        values.values().clone()
    } else {
        !values.values()
    };
    values
        .nulls()
        .map_or(bits.clone(), |valid| &bits & valid.inner())
}

/// A condition's values, of which only those for the rows in `open` mean anything.
fn condition(step: &Step, open: &BooleanBuffer, rows: Rows) -> Result<BooleanArray> {
    let reached = open.count_set_bits();
    if reached == open.len() || (!step.can_fail && reached * SPARSE > open.len()) {
        return Ok(step.evaluate(rows)?.to_array().as_boolean().clone());
    }
    let values = rows.evaluate_where(step, open)?.to_array();
    let positions = set_indexes(open);
    let spread = |bits: &BooleanBuffer| {
        let mut spread = BooleanBufferBuilder::new(open.len());
        spread.append_n(open.len(), false);
        bits.set_indices()
            .for_each(|i| spread.set_bit(positions[i] as usize, true));
        spread.finish()
    };
    Ok(BooleanArray::new(
        spread(values.as_boolean().values()),
        values.nulls().map(|valid| spread(valid.inner()).into()),
    ))
}

pub fn all_true(conjuncts: &[Step], rows: Rows) -> Result<BooleanBuffer> {
    let mut passed = BooleanBuffer::new_set(rows.count());
    for conjunct in conjuncts {
        passed = &passed & &equal_to(&condition(conjunct, &passed, rows)?, true);
    }
    Ok(passed)
}

/// `OR` if TRUE is the `deciding` value, and `AND` if FALSE is.
pub fn connective(operands: &[Step], deciding: bool, rows: Rows) -> Result<Column> {
    let mut open = BooleanBuffer::new_set(rows.count());
    let mut no_null = open.clone();
    for operand in operands {
        let values = condition(operand, &open, rows)?;
        if let Some(valid) = values.nulls() {
            no_null = &no_null & valid.inner();
        }
        open = &open & &!&equal_to(&values, deciding);
    }
    let valid = Some(NullBuffer::new(&no_null | &!&open)).filter(|valid| valid.null_count() > 0);
    Ok(Column::Flat(Arc::new(BooleanArray::new(
        if deciding { !&open } else { open },
        valid,
    ))))
}

/// A column put together from parts that each cover some rows. A later part overrides an earlier
/// one.
struct Patchwork {
    parts: Vec<ArrayRef>,
    indexes: Vec<u32>,
    length: u32,
}

impl Patchwork {
    fn new(rows: usize) -> Self {
        Self {
            parts: Vec::new(),
            indexes: vec![0; rows],
            length: 0,
        }
    }

    fn add(&mut self, rows: &BooleanBuffer, values: &Column) {
        let (part, stride) = match values {
            Column::Constant(value, _) => (value.clone(), 0),
            _ => (values.to_array(), 1),
        };
        for (row, i) in rows.set_indices().zip(0..) {
            self.indexes[row] = self.length + i * stride;
        }
        self.length += part.len() as u32;
        self.parts.push(part);
    }

    fn finish(self) -> Result<Column> {
        let parts: Vec<&dyn Array> = self.parts.iter().map(AsRef::as_ref).collect();
        Ok(Column::Indexed(
            arrow::compute::concat(&parts)?,
            self.indexes.into(),
        ))
    }
}

/// `column` with NULL in the rows that are not `kept`. No value is copied.
fn masked(column: Column, kept: &BooleanBuffer) -> Result<Column> {
    let dropped = BooleanArray::new(!kept, None);
    Ok(match column {
        Column::Flat(values) => nullif(&values, &dropped)?.into(),
        Column::Indexed(values, indexes) => {
            Column::Indexed(values, nullif(&indexes, &dropped)?.as_primitive().clone())
        }
        Column::Constant(value, rows) => {
            let valid = NullBuffer::new(kept.clone());
            Column::Indexed(value, UInt32Array::new(vec![0; rows].into(), Some(valid)))
        }
    })
}

pub fn case(operands: &[Step], rows: Rows) -> Result<Column> {
    // A pivot has one of these for each of its columns.
    if let [when, value, otherwise] = operands
        && value.is_at_hand()
        && otherwise.is_null()
    {
        let taken = equal_to(when.evaluate(rows)?.to_array().as_boolean(), true);
        return masked(value.evaluate(rows)?, &taken);
    }
    let mut open = BooleanBuffer::new_set(rows.count());
    let mut result = Patchwork::new(rows.count());
    for branch in operands.chunks(2) {
        let taken = match branch {
            [when, _] => &open & &equal_to(&condition(when, &open, rows)?, true),
            _ => open.clone(),
        };
        let value = &branch[branch.len() - 1];
        match taken.count_set_bits() {
            0 => continue,
            all if all == rows.count() => return value.evaluate(rows),
            _ => result.add(&taken, &rows.evaluate_where(value, &taken)?),
        }
        open = &open ^ &taken;
    }
    result.finish()
}

pub fn coalesce(operands: &[Step], rows: Rows) -> Result<Column> {
    let mut open = BooleanBuffer::new_set(rows.count());
    let mut result = Patchwork::new(rows.count());
    for operand in operands {
        let values = rows.evaluate_where(operand, &open)?;
        let validity = values.validity();
        if validity.is_none() && result.parts.is_empty() {
            return Ok(values);
        }
        result.add(&open, &values);
        let Some(validity) = validity else { break };
        let mut valid = validity.iter();
        open = open
            .iter()
            .map(|is_open| is_open && valid.next() == Some(false))
            .collect();
    }
    result.finish()
}
