//! Aggregating copies of each row that share no group, as for several `count(DISTINCT)`. Each copy
//! has tables of its own, with only the keys that vary in it and the calls that read it.

use tenon_compute::Batch;
use tenon_plan::Projection;

use super::{Aggregate, Table};
use crate::filter::KeyFilter;
use crate::streaming::Branch;
use crate::{Context, Flow, Operator, Sink};

pub struct OneCopy {
    /// Makes the aggregation's input of a row.
    pub input: Branch,
    pub aggregate: Aggregate,
    /// Makes the operator's columns of the aggregation's.
    pub output: Projection,
}

pub struct Copies(pub Vec<OneCopy>);

impl Operator for Copies {
    fn group_keys(&self) -> Option<usize> {
        Some(0)
    }

    fn run(&self, cx: &Context, _: &[KeyFilter], sink: Sink) -> Flow {
        let shares = cx.per_worker(Vec::<Table>::new);
        cx.run_input(0, &[], &|task, batch| {
            let mut tables = shares.of(task);
            for (number, copy) in self.0.iter().enumerate().filter(|_| batch.rows > 0) {
                if number == tables.len() {
                    tables.push(copy.aggregate.new_table(cx, 0)?);
                }
                let input = copy.input.evaluate(&batch)?;
                copy.aggregate.add(cx, &mut tables[number], &input)?;
            }
            Ok(())
        })?;
        let mut shares: Vec<_> = shares.into_values().map(Vec::into_iter).collect();
        for copy in &self.0 {
            let tables: Vec<Table> = shares.iter_mut().filter_map(Iterator::next).collect();
            if !tables.is_empty() {
                let emit: Sink = &|task, groups: Batch| sink(task, copy.output.evaluate(&groups)?);
                copy.aggregate.finish(cx, tables, emit)?;
            }
        }
        Ok(())
    }
}
