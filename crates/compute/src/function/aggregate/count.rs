//! Counting rows, mostly from the bits that mark NULLs alone.

use std::ops::Range;

use arrow::array::{ArrayRef, AsArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;

use super::{carry_each, merge_each, same_kind, update_each};
use crate::function::signature::*;
use crate::function::{Accumulator, Groups, header};
use crate::value::from_raw;
use crate::{Column, Result, SqlType};

functions! {
    /// The number of rows in which no argument is NULL. `count(*)` counts all rows.
    ["count"] {nulls: NeverNull, counts_rows: true} "(x, ...)", "count(x) FROM VALUES (1), (NULL), (1) t(x)" => "2",
    Aggregate(|call| call.cast_to(call.types()).accumulate(SqlType::BigInt, Count::default())),
    |name, a| header::with_defaults(name, a, 0, &["1"]);
    /// The number of rows in which the condition is true.
    ["count_if"] {nulls: NeverNull} "(condition)", "count_if(x > 1) FROM VALUES (1), (2), (NULL) t(x)" => "1",
    Aggregate(|call| call.takes(&[BOOLEAN])?.accumulate(SqlType::BigInt, Count { counts: Vec::new(), only_true: true }));
}

#[derive(Clone, Default)]
struct Count {
    counts: Vec<i64>,
    only_true: bool,
}

impl Accumulator for Count {
    fn grow(&mut self, groups: usize) {
        self.counts.resize(groups.max(self.counts.len()), 0);
    }

    fn update(&mut self, groups: Groups, arguments: &[Column]) -> Result<()> {
        let truth = self
            .only_true
            .then(|| NullBuffer::new(arguments[0].to_array().as_boolean().values().clone()));
        let counted = arguments.iter().fold(truth, |all, next| {
            NullBuffer::union(all.as_ref(), next.validity().as_ref())
        });
        match groups {
            Groups::Single(rows) => {
                self.counts[0] += (rows - counted.map_or(0, |rows| rows.null_count())) as i64
            }
            Groups::Each(each) => update_each(
                &mut self.counts,
                groups,
                each,
                counted.as_ref(),
                |count, _| *count += 1,
            ),
        }
        Ok(())
    }

    fn merge(&mut self, other: &dyn Accumulator, from: &[u32], into: &[u32]) -> Result<()> {
        merge_each(
            &mut self.counts,
            &same_kind::<Self>(other).counts,
            from,
            into,
            |count, more| *count += more,
        );
        Ok(())
    }

    fn carry(&mut self, restarts: &[bool]) -> bool {
        carry_each(&mut self.counts, restarts, |count, more| *count += more)
    }

    fn results(&self, groups: Range<usize>) -> Result<ArrayRef> {
        Ok(from_raw(
            self.counts[groups].to_vec(),
            None,
            &DataType::Int64,
        ))
    }

    fn bytes(&self) -> usize {
        self.counts.capacity() * size_of::<i64>()
    }
}
