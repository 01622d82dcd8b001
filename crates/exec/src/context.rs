//! What operators share while a query runs: threads, memory, the spill file and the clock.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use hashbrown::HashMap;
use tenon_compute::memory::{MemoryPool, Reservation};
use tenon_compute::source::Source;
use tenon_compute::{Batch, QueryContext, Result};
use tenon_plan::SharedId;

use super::ahead::Ahead;
use super::blocks::{Block, SpillFile};
use super::cached::CachedRows;
use super::filter::KeyFilter;
use super::held::in_task_order;
use super::tasks::{prepared_in_order, run_stage};
use super::{Flow, Halt, Metrics, PerWorker, Physical, Progress, Sink, Task, lock};

/// The least that an operator works with at a time, even when the limit is used up.
const LEAST_WORKING_BYTES: usize = 4 << 20;

/// The settings that operators read.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// The most rows of a batch.
    pub batch_rows: usize,
    /// For tests: behave as if no memory were left.
    pub forces_spill: bool,
    /// For tests: give all keys one of a few hashes.
    pub collides_hashes: bool,
}

/// One run of a plan.
pub struct Execution {
    pub(super) tuning: Tuning,
    pub(super) query: QueryContext,
    pub(super) memory: Arc<MemoryPool>,
    /// How many queries share that memory now.
    running_queries: Arc<AtomicUsize>,
    /// Whether to fill in each node's time, for `EXPLAIN ANALYZE`.
    pub(super) is_measured: bool,
    pub(super) rows_written: AtomicU64,
    pub(super) progress: Arc<Progress>,
    pub(super) next_task: AtomicU64,
    /// Set once nothing that runs ahead can be needed any more.
    pub(super) is_over: AtomicBool,
    pub(super) spill: SpillFile,
    pub(super) shared: Mutex<HashMap<SharedId, Arc<Vec<Block>>>>,
    /// The memory that was free when the run began.
    pub(super) budget: usize,
}

thread_local! {
    /// When this thread last charged its time to a node.
    static LAST_CHARGE: Cell<Option<Instant>> = const { Cell::new(None) };
}

fn finished(outcome: Flow) -> Result<()> {
    if let Err(Halt::Error(error)) = outcome {
        Err(error)
    } else {
        Ok(())
    }
}

impl Execution {
    /// A run on the current rayon pool, which has `query.threads` threads. It shares `memory` with
    /// the other `running_queries`, whose number may change meanwhile.
    pub fn new(
        tuning: Tuning,
        query: QueryContext,
        memory: Arc<MemoryPool>,
        running_queries: Arc<AtomicUsize>,
        progress: Arc<Progress>,
    ) -> Self {
        Self {
            tuning,
            spill: SpillFile::new(query.temp_dir.clone()),
            query,
            budget: memory.available() / running_queries.load(Relaxed).max(1),
            memory,
            running_queries,
            is_measured: false,
            rows_written: 0.into(),
            progress,
            next_task: 0.into(),
            is_over: false.into(),
            shared: Mutex::default(),
        }
    }

    /// Gives the rows of `root` to `consume`, in order, until it breaks. Before that, each batch goes
    /// through `prepare` on the thread that made it.
    pub fn stream<T: Send>(
        &self,
        root: &Physical,
        prepare: &(dyn Fn(Batch) -> Result<T> + Sync),
        consume: &mut (dyn FnMut(T) -> Result<ControlFlow<()>> + Send),
    ) -> Result<()> {
        let mut consume = |batch| {
            if consume(batch)?.is_break() {
                Err(Halt::Enough)
            } else {
                Ok(())
            }
        };
        finished(prepared_in_order(
            self.query.threads,
            |sink| self.run(root, sink),
            prepare,
            &mut consume,
        ))
    }

    /// The rows of `root`, to be kept, and what they hold of `memory`.
    pub fn collect(&self, root: &Physical) -> Result<(Vec<Batch>, Vec<Reservation>)> {
        let new_rows = || CachedRows::new(self.memory.reservation());
        let workers = PerWorker::new(self.query.threads, new_rows);
        finished(self.run(root, &|task, batch| {
            Ok(workers.of(task).push(task.number, batch)?)
        }))?;
        let into_parts = |rows: CachedRows| (rows.batches, rows.memory);
        let (batches, reservations): (Vec<_>, Vec<_>) =
            workers.into_values().map(into_parts).unzip();
        Ok((in_task_order(batches.into_iter().flatten()), reservations))
    }

    /// Runs a plan that writes, and tells how many rows it wrote.
    pub fn write(&self, root: &Physical) -> Result<u64> {
        finished(self.run(root, &|_, _| Ok(())))?;
        Ok(self.rows_written.load(Relaxed))
    }

    /// Runs `root` only to fill in each node's rows and time, for `EXPLAIN ANALYZE`.
    pub fn measure(mut self, root: &Physical) -> Result<()> {
        self.is_measured = true;
        finished(self.run(root, &|_, _| Ok(())))
    }

    /// This query's share of the memory that is free.
    pub(super) fn free_bytes(&self) -> usize {
        self.memory.available() / self.running_queries.load(Relaxed).max(1)
    }

    /// Pushes the rows of `root` into `sink`.
    fn run(&self, root: &Physical, sink: Sink) -> Flow {
        self.restart_clock();
        let cx = Context::new(self, root, false);
        self.with_others_ahead(root, || cx.run(&Metrics::default(), &[], sink))
    }

    pub(super) fn restart_clock(&self) {
        LAST_CHARGE.set(self.is_measured.then(Instant::now));
    }

    /// Charges this thread's time since the last charge to a node.
    fn charge(&self, metrics: &Metrics) {
        if self.is_measured
            && let Some(last) = LAST_CHARGE.replace(Some(Instant::now()))
        {
            metrics
                .nanoseconds
                .fetch_add(last.elapsed().as_nanos() as u64, Relaxed);
        }
    }
}

/// One node's view of the run.
pub struct Context<'a> {
    pub execution: &'a Execution,
    pub node: &'a Physical,
    /// The node's own account within the session's memory.
    pub memory: Arc<MemoryPool>,
    /// Whether it runs ahead of its turn, or below a node that does.
    is_ahead: bool,
}

impl<'a> Context<'a> {
    pub(super) fn new(execution: &'a Execution, node: &'a Physical, is_ahead: bool) -> Self {
        Self {
            execution,
            node,
            memory: execution.memory.child(usize::MAX),
            is_ahead,
        }
    }

    /// Runs the node's operator. The time in `sink` is the `parent`'s.
    pub(super) fn run(&self, parent: &Metrics, filters: &[KeyFilter], sink: Sink) -> Flow {
        let execution = self.execution;
        let metrics = &self.node.metrics;
        let outcome = self.node.operator.run(self, filters, &|task, batch| {
            task.check()?;
            if execution.is_measured {
                metrics.rows.fetch_add(batch.rows as u64, Relaxed);
            }
            execution.charge(metrics);
            let outcome = match batch.rows {
                0 => Ok(()),
                rows if rows <= self.batch_rows() => sink(task, batch),
                _ => batch
                    .into_pieces(self.batch_rows())
                    .try_for_each(|piece| sink(task, piece)),
            };
            execution.charge(parent);
            outcome
        });
        execution.charge(metrics);
        let peak = self.memory.peak() as u64;
        metrics.peak_bytes.fetch_max(peak, Relaxed);
        outcome
    }

    pub fn batch_rows(&self) -> usize {
        self.execution.tuning.batch_rows
    }

    pub fn threads(&self) -> usize {
        self.execution.query.threads
    }

    pub fn per_worker<T>(&self, make: impl FnMut() -> T) -> PerWorker<T> {
        PerWorker::new(self.threads(), make)
    }

    /// Pushes the rows of one of the node's inputs into `sink`.
    pub fn run_input(&self, input: usize, filters: &[KeyFilter], sink: Sink) -> Flow {
        let cx = Context::new(self.execution, &self.node.inputs[input], self.is_ahead);
        self.execution.charge(&self.node.metrics);
        let ready = cx.node.ahead.as_ref().and_then(Ahead::take);
        self.execution.restart_clock();
        let Some(tasks) = ready.transpose()? else {
            return cx.run(&self.node.metrics, filters, sink);
        };
        cx.catch_up(&tasks, filters, &|task, batch| {
            self.execution.charge(&cx.node.metrics);
            let outcome = sink(task, batch);
            self.execution.charge(&self.node.metrics);
            outcome
        })
    }

    fn stage<T>(
        &self,
        count: Option<usize>,
        next: &(dyn Fn() -> Result<Option<T>> + Sync),
        work: &(dyn Fn(&Task, T) -> Flow + Sync),
    ) -> Flow {
        self.execution.charge(&self.node.metrics);
        let unseen = Progress::default();
        let progress = match self.is_ahead {
            true => &unseen,
            false => &*self.execution.progress,
        };
        let outcome = run_stage(self.execution, progress, count, next, &|task, item| {
            self.execution.restart_clock();
            let outcome = work(task, item);
            self.execution.charge(&self.node.metrics);
            outcome
        });
        self.execution.restart_clock();
        outcome
    }

    /// Runs `work` for each number below `count`, on all threads. Rows pushed keep the order of the
    /// numbers.
    pub fn for_each(&self, count: usize, work: &(dyn Fn(&Task, usize) -> Flow + Sync)) -> Flow {
        let next = AtomicUsize::new(0);
        self.stage(
            Some(count),
            &|| Ok(Some(next.fetch_add(1, Relaxed)).filter(|&number| number < count)),
            work,
        )
    }

    /// Runs `work` on ranges of at most a batch's rows that together cover `rows`.
    pub fn for_each_range(
        &self,
        rows: usize,
        work: &(dyn Fn(&Task, std::ops::Range<usize>) -> Flow + Sync),
    ) -> Flow {
        let size = self.batch_rows();
        self.for_each(rows.div_ceil(size), &|task, number| {
            work(task, number * size..rows.min((number + 1) * size))
        })
    }

    /// Pushes the batches of `source` into `sink`, on all threads.
    pub fn drain(&self, source: &dyn Source, sink: Sink) -> Flow {
        self.stage(
            source.morsel_count(),
            &|| source.next_morsel(),
            &|task, mut morsel| morsel.try_for_each(|batch| sink(task, batch?)),
        )
    }

    /// Reserves `bytes`, unless the node would then hold more than it leaves for all others. On
    /// `false` it spills.
    #[must_use]
    pub fn try_reserve(&self, reservation: &mut Reservation, bytes: usize) -> bool {
        !self.execution.tuning.forces_spill
            && self.memory.used() + 2 * bytes <= self.execution.free_bytes()
            && reservation.try_grow(bytes)
    }

    /// Reserves `bytes` for something that cannot spill, which the error calls `what`. A small
    /// state is always granted.
    pub fn reserve(&self, reservation: &mut Reservation, bytes: usize, what: &str) -> Result<()> {
        if reservation.bytes() + bytes > LEAST_WORKING_BYTES {
            return reservation.grow(bytes, what);
        }
        reservation.force_grow(bytes);
        Ok(())
    }

    /// How much a node that has spilled may work with at a time, on all its threads together.
    pub fn working_bytes(&self) -> usize {
        if self.execution.tuning.forces_spill {
            1
        } else {
            (self.execution.free_bytes() / 2).max(LEAST_WORKING_BYTES)
        }
    }

    /// Adds a line to what `EXPLAIN ANALYZE` says of the node.
    pub fn remark(&self, label: &'static str, text: impl Into<String>) {
        lock(&self.node.metrics.remarks).push((label, text.into()));
    }
}
