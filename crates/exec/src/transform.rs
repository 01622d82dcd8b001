//! Runs a user's function over a whole table.
//!
//! Operators push their rows, and the function pulls them. So the input is first put aside, in
//! memory or on disk. The function's own rows flow on as it gives them.

use std::sync::{Arc, Mutex};

use arrow::array::{ArrayRef, BooleanArray};
use tenon_compute::compare::{Comparison, compare};
use tenon_compute::source::{Morsel, Source};
use tenon_compute::{Batch, Column, Result, lock};
use tenon_plan::{Batches, Projection, Transformer};

use super::filter::KeyFilter;
use super::{Context, Flow, Operator, Sink};

pub struct Transform {
    pub transformer: Arc<dyn Transformer>,
    pub args: Projection,
    pub partition: Projection,
}

impl Operator for Transform {
    fn run(&self, cx: &Context, _: &[KeyFilter], sink: Sink) -> Flow {
        let blocks = cx.collect(|sink| cx.run_input(0, &[], sink), |batch| cx.store(&batch))?;
        let mut last_keys = None;
        let blocks = blocks.into_iter().filter(|block| block.rows > 0);
        let input = blocks.map(move |block| {
            let batch = cx.load(&block)?;
            let keys = self.partition.evaluate(&batch)?;
            let starts = partition_starts(&keys, last_keys.as_ref())?;
            last_keys = Some(keys.slice(keys.rows - 1, 1));
            let mut arguments = self.args.evaluate(&batch)?;
            arguments.columns.push(starts.into());
            Ok(arguments)
        });
        let output = self.transformer.transform(Box::new(input))?;
        cx.drain(&Pulled(Mutex::new(output)), sink)
    }
}

/// For each row, whether its `keys` differ from those of the row before it. That of the first row
/// is `before`.
fn partition_starts(keys: &Batch, before: Option<&Batch>) -> Result<ArrayRef> {
    let same = |left: &Column, right: &Column| compare(Comparison::NullSafeEq, left, right);
    let mut starts = vec![false; keys.rows];
    starts[0] = before.is_none();
    for (position, column) in keys.columns.iter().enumerate() {
        if let Some(before) = before {
            starts[0] |= !same(&before.columns[position], &column.slice(0, 1))?.value(0);
        }
        let pairs = keys.rows - 1;
        let continues = same(&column.slice(0, pairs), &column.slice(1, pairs))?;
        for (starts, continues) in starts[1..].iter_mut().zip(continues.values()) {
            *starts |= !continues;
        }
    }
    Ok(Arc::new(BooleanArray::from(starts)))
}

/// Batches as morsels, so that all threads share the work above them.
struct Pulled<'a>(Mutex<Batches<'a>>);

impl Source for Pulled<'_> {
    fn next_morsel(&self) -> Result<Option<Morsel<'_>>> {
        let batch = lock(&self.0).next().transpose()?;
        Ok(batch.map(|batch| Box::new(std::iter::once(Ok(batch))) as Morsel))
    }

    fn morsel_count(&self) -> Option<usize> {
        None
    }
}
