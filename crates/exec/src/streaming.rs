//! The simple operators: filter, projections, generators and limits.

use std::collections::BTreeMap;
use std::sync::Mutex;

use arrow::array::UInt32Array;
use tenon_compute::function::{BoundGenerator, Input};
use tenon_compute::{Batch, Column, Result};
use tenon_plan::{Attribute, Expr, Predicate, Projection};

use super::filter::KeyFilter;
use super::hash::fits_a_word;
use super::held::in_task_order;
use super::pace::{Pace, weight};
use super::{Context, Flow, Halt, Operator, Sink, lock};

pub struct Filter(pub Predicate);

impl Operator for Filter {
    fn run(&self, cx: &Context, filters: &[KeyFilter], sink: Sink) -> Flow {
        cx.run_input(0, filters, &|task, batch| {
            let passed = self.0.test(&batch)?;
            sink(task, batch.filter(&passed))
        })
    }
}

/// Expressions over one input.
pub struct Branch {
    exprs: Vec<Expr>,
    projection: Projection,
    /// The positions of the computed values that have no fixed size.
    unbounded: Vec<usize>,
}

impl Branch {
    pub fn new(exprs: Vec<Expr>, layout: &[Attribute]) -> Result<Self> {
        let is_unbounded = |expr: &Expr| {
            !expr.args.is_empty()
                && !fits_a_word(&expr.data_type.to_arrow())
                && !expr.data_type.is_numeric()
        };
        Ok(Self {
            unbounded: (0..exprs.len())
                .filter(|&place| is_unbounded(&exprs[place]))
                .collect(),
            projection: Projection::new(&exprs, layout)?,
            exprs,
        })
    }

    fn run_over(&self, cx: &Context, input: usize, filters: &[KeyFilter], sink: Sink) -> Flow {
        let filters = KeyFilter::through(filters, &cx.node.layout, &self.exprs);
        let pace = Pace::new(cx);
        cx.run_input(input, &filters, &|task, batch| {
            if self.unbounded.is_empty() {
                return sink(task, self.evaluate(&batch)?);
            }
            pace.cover(0..batch.rows, |rows| {
                let output = self.evaluate(&batch.slice(rows.start, rows.len()))?;
                let bytes = weight(self.unbounded.iter().map(|&place| &output.columns[place]));
                sink(task, output).map(|()| bytes)
            })
        })
    }

    pub fn evaluate(&self, batch: &Batch) -> Result<Batch> {
        self.projection.evaluate(batch)
    }
}

/// The rows of the one input, through a branch.
pub struct Project(pub Branch);

impl Operator for Project {
    fn run(&self, cx: &Context, filters: &[KeyFilter], sink: Sink) -> Flow {
        self.0.run_over(cx, 0, filters, sink)
    }
}

/// The rows of each input through its own branch.
pub struct Union(pub Vec<Branch>);

impl Operator for Union {
    fn run(&self, cx: &Context, filters: &[KeyFilter], sink: Sink) -> Flow {
        self.0
            .iter()
            .enumerate()
            .try_for_each(|(input, branch)| branch.run_over(cx, input, filters, sink))
    }
}

/// The rows of one input, through each of the branches.
pub struct Expand(pub Vec<Branch>);

impl Operator for Expand {
    fn run(&self, cx: &Context, _: &[KeyFilter], sink: Sink) -> Flow {
        cx.run_input(0, &[], &|task, batch| {
            self.0
                .iter()
                .try_for_each(|branch| sink(task, branch.evaluate(&batch)?))
        })
    }
}

pub struct Generate {
    pub generator: BoundGenerator,
    pub args: Projection,
}

impl Generate {
    /// The rows that `batch` gives, and roughly their bytes.
    fn rows_of(&self, batch: &Batch) -> Result<(Batch, usize)> {
        let args = self.args.evaluate(batch)?.columns;
        let args: Vec<Column> = args.into_iter().map(Column::gathered).collect();
        let (mut owners, arrays) = (self.generator.kernel)(&Input {
            columns: &args,
            rows: batch.rows,
            lambdas: &[],
        })?;
        let mut added = Batch::from_arrays(arrays, owners.len());
        let bytes = weight(&added.columns) + 8 * owners.len() * (1 + added.columns.len());
        if self.generator.is_outer {
            let mut made = owners.iter().copied().zip(0..).peekable();
            let mut rows: Vec<(u32, Option<u32>)> = Vec::new();
            for owner in 0..batch.rows as u32 {
                let before = rows.len();
                let own = std::iter::from_fn(|| made.next_if(|(of, _)| *of == owner));
                rows.extend(own.map(|(_, row)| (owner, Some(row))));
                rows.extend((rows.len() == before).then_some((owner, None)));
            }
            added = added.select(&rows.iter().map(|(_, row)| *row).collect::<UInt32Array>());
            owners = rows.into_iter().map(|(owner, _)| owner).collect();
        }
        let mut output = batch.select(&owners.into());
        output.columns.extend(added.columns);
        Ok((output, bytes))
    }
}

impl Operator for Generate {
    fn run(&self, cx: &Context, filters: &[KeyFilter], sink: Sink) -> Flow {
        let pace = Pace::new(cx);
        cx.run_input(0, filters, &|task, batch| {
            pace.cover(0..batch.rows, |rows| {
                let (output, bytes) = self.rows_of(&batch.slice(rows.start, rows.len()))?;
                sink(task, output).map(|()| bytes)
            })
        })
    }
}

pub struct Limit {
    pub offset: u64,
    pub count: Option<u64>,
}

impl Operator for Limit {
    fn run(&self, cx: &Context, _: &[KeyFilter], sink: Sink) -> Flow {
        let end = self
            .count
            .map_or(u64::MAX, |count| self.offset.saturating_add(count));
        if end == self.offset {
            return Ok(());
        }
        let rows_by_task = Mutex::new(BTreeMap::<u64, u64>::new());
        let kept = cx.per_worker(Vec::new);
        let outcome = cx.run_input(0, &[], &|task, batch| {
            let block = cx.store(&batch.slice(0, batch.rows.min(end as usize)))?;
            kept.of(task).push((task.number, block));
            let mut rows_by_task = lock(&rows_by_task);
            // The tasks that are over count as one, so that this sum stays short.
            while rows_by_task.len() > 16 * cx.threads()
                && let (Some((_, first)), Some(mut second)) =
                    (rows_by_task.pop_first(), rows_by_task.first_entry())
            {
                *second.get_mut() += first;
            }
            *rows_by_task.entry(task.number).or_default() += batch.rows as u64;
            if rows_by_task
                .range(..=task.number)
                .map(|(_, rows)| rows)
                .sum::<u64>()
                >= end
            {
                Err(Halt::Enough)
            } else {
                Ok(())
            }
        });
        if let Err(Halt::Error(error)) = outcome {
            return Err(error.into());
        }
        let mut pieces = Vec::new();
        let mut start = 0;
        for block in in_task_order(kept.into_values().flatten()) {
            let wanted = self.offset.saturating_sub(start) as usize
                ..(block.rows as u64).min(end.saturating_sub(start)) as usize;
            start += block.rows as u64;
            pieces.extend((!wanted.is_empty()).then_some((block, wanted)));
        }
        cx.for_each(pieces.len(), &|task, number| {
            let (block, wanted) = &pieces[number];
            sink(task, cx.load(block)?.slice(wanted.start, wanted.len()))
        })
    }
}

/// Passes its input on one batch at a time, in order. So `rand(seed)` above it gives each row the
/// same number in every run, however the threads are scheduled.
pub struct InOrder;

impl Operator for InOrder {
    // A key filter would take rows away before they have drawn.
    fn run(&self, cx: &Context, _: &[KeyFilter], sink: Sink) -> Flow {
        cx.run_input(0, &[], &|task, batch| {
            task.wait_until_oldest();
            sink(task, batch)
        })
    }
}

/// Passes its input on, past an observer.
pub struct Observe(pub Box<dyn crate::observer::RowObserver>);

impl Operator for Observe {
    fn run(&self, cx: &Context, filters: &[KeyFilter], sink: Sink) -> Flow {
        let observe = self.0.begin();
        cx.run_input(0, filters, &|task, batch| {
            observe(&batch)?;
            sink(task, batch)
        })
    }
}
