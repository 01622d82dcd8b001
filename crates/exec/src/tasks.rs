//! Sharing work among threads. Work comes in numbered tasks, and the numbers give the order of the
//! rows.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use tenon_compute::{Batch, Error, Result, lock};

use super::Execution;
use super::helpers::with_helpers;

/// Why a stream of rows ends early.
#[derive(Debug)]
pub enum Halt {
    Error(Error),
    /// No row of this task or a later one is needed.
    Enough,
}

impl<E: Into<Error>> From<E> for Halt {
    fn from(error: E) -> Self {
        Self::Error(error.into())
    }
}

pub type Flow<T = ()> = Result<T, Halt>;

/// Takes the batches of an operator.
pub type Sink<'a> = &'a (dyn Fn(&Task, Batch) -> Flow + Sync);

/// How far a query has come. It reads one input after another, each a stage.
#[derive(Debug, Default)]
pub struct Progress {
    stage: AtomicU64,
    done: AtomicU64,
    total: AtomicU64,
}

impl Progress {
    /// The stage, from 1, and the share of it that is done, if its size is known.
    pub fn now(&self) -> (u64, Option<f64>) {
        let total = self.total.load(Relaxed);
        (
            self.stage.load(Relaxed).max(1),
            (total > 0).then(|| self.done.load(Relaxed).min(total) as f64 / total as f64),
        )
    }
}

/// A stretch of consecutive rows that one thread is working on.
pub struct Task<'a> {
    pub worker: usize,
    pub number: u64,
    stage: &'a Stage<'a>,
}

struct Stage<'a> {
    execution: &'a Execution,
    /// The task that each worker is on.
    running: Mutex<Vec<Option<u64>>>,
    task_ended: Condvar,
    /// The earliest task that halted. Those before it still run, so the outcome does not depend on
    /// timing.
    halted_at: AtomicU64,
    halt: Mutex<Option<Halt>>,
}

impl Task<'_> {
    /// Halts if this task's rows are no longer wanted.
    pub fn check(&self) -> Flow {
        self.stage.execution.query.interrupt.check()?;
        if self.stage.execution.is_over.load(Relaxed)
            || self.number > self.stage.halted_at.load(Relaxed)
        {
            Err(Halt::Enough)
        } else {
            Ok(())
        }
    }

    fn oldest_running(&self) -> u64 {
        lock(&self.stage.running)
            .iter()
            .flatten()
            .copied()
            .min()
            .unwrap_or(self.number)
    }

    /// Returns once all tasks before this one have ended.
    pub fn wait_until_oldest(&self) {
        let is_behind = |running: &mut Vec<Option<u64>>| {
            running.iter().flatten().any(|&other| other < self.number)
        };
        drop(
            self.stage
                .task_ended
                .wait_while(lock(&self.stage.running), is_behind),
        );
    }
}

/// Also after a panic, those who wait for the task must wake.
impl Drop for Task<'_> {
    fn drop(&mut self) {
        lock(&self.stage.running)[self.worker] = None;
        self.stage.task_ended.notify_all();
    }
}

/// Runs `work` on each item that `next` gives. Calls of `next` never overlap.
///
/// This thread is worker 0. Others join in as they become free, and one that never does is not waited
/// for.
pub fn run_stage<T>(
    execution: &Execution,
    progress: &Progress,
    count: Option<usize>,
    next: &(dyn Fn() -> Result<Option<T>> + Sync),
    work: &(dyn Fn(&Task, T) -> Flow + Sync),
) -> Flow {
    let running = Mutex::new(vec![None; execution.query.threads]);
    let stage = Stage {
        execution,
        running,
        task_ended: Condvar::new(),
        halted_at: u64::MAX.into(),
        halt: Mutex::new(None),
    };
    let taking = Mutex::new(());
    let worker_loop = |worker: usize| {
        while stage.halted_at.load(Relaxed) == u64::MAX {
            let (item, task) = {
                let _turn = lock(&taking);
                let Some(item) = next().transpose() else {
                    break;
                };
                let number = execution.next_task.fetch_add(1, Relaxed);
                lock(&stage.running)[worker] = Some(number);
                (
                    item,
                    Task {
                        worker,
                        number,
                        stage: &stage,
                    },
                )
            };
            if let Err(halt) = task.check().and_then(|()| work(&task, item?)) {
                let mut first = lock(&stage.halt);
                if stage.halted_at.fetch_min(task.number, Relaxed) > task.number {
                    *first = Some(halt);
                }
            }
            progress.done.fetch_add(1, Relaxed);
        }
    };
    if count.is_none_or(|count| count > 1) {
        progress.stage.fetch_add(1, Relaxed);
        progress.done.store(0, Relaxed);
        progress.total.store(count.unwrap_or(0) as u64, Relaxed);
    }
    let workers = execution.query.threads.min(count.unwrap_or(usize::MAX));
    with_helpers(workers, &worker_loop);
    lock(&stage.halt).take().map_or(Ok(()), Err)
}

/// One value for each worker, each on cache lines of its own.
pub struct PerWorker<T>(Vec<Padded<T>>);

#[repr(align(128))]
struct Padded<T>(Mutex<T>);

impl<T> PerWorker<T> {
    pub fn new(threads: usize, mut make: impl FnMut() -> T) -> Self {
        Self((0..threads).map(|_| Padded(Mutex::new(make()))).collect())
    }

    pub fn of(&self, task: &Task) -> MutexGuard<'_, T> {
        lock(&self.0[task.worker].0)
    }

    pub fn into_values(self) -> impl Iterator<Item = T> {
        self.0
            .into_iter()
            .map(|slot| slot.0.into_inner().unwrap_or_else(PoisonError::into_inner))
    }
}

/// Gives the batches that `produce` pushes to `consume`, one at a time and in order.
pub fn in_order(
    threads: usize,
    produce: impl FnOnce(Sink) -> Flow,
    consume: &mut (dyn FnMut(Batch) -> Flow + Send),
) -> Flow {
    prepared_in_order(threads, produce, &Ok, consume)
}

/// As [`in_order`], with what `prepare` makes of each batch on the thread that pushed it.
pub fn prepared_in_order<T: Send>(
    threads: usize,
    produce: impl FnOnce(Sink) -> Flow,
    prepare: &(dyn Fn(Batch) -> Result<T> + Sync),
    consume: &mut (dyn FnMut(T) -> Flow + Send),
) -> Flow {
    /// How many batches may wait for each thread before threads that are ahead pause.
    const WAITING_BATCHES: usize = 8;
    struct Queue<'a, T> {
        waiting: BTreeMap<(u64, u64), T>,
        arrivals: u64,
        consume: Option<&'a mut (dyn FnMut(T) -> Flow + Send)>,
        halt: Option<Halt>,
    }
    let deliver = |queue: &mut Queue<T>, up_to: u64| {
        while let Some(consume) = &mut queue.consume
            && let Some(first) = queue
                .waiting
                .first_entry()
                .filter(|first| first.key().0 <= up_to)
        {
            if let Err(halt) = consume(first.remove()) {
                (queue.consume, queue.halt) = (None, Some(halt));
            }
        }
    };
    let queue = Mutex::new(Queue {
        waiting: BTreeMap::new(),
        arrivals: 0,
        consume: Some(consume),
        halt: None,
    });
    let outcome = produce(&|task, batch| {
        let batch = prepare(Batch::from_arrays(batch.to_arrays(), batch.rows))?;
        let mut queue = lock(&queue);
        queue.arrivals += 1;
        let key = (task.number, queue.arrivals);
        queue.waiting.insert(key, batch);
        deliver(
            &mut queue,
            task.oldest_running()
                .min(task.stage.halted_at.load(Relaxed)),
        );
        let is_closed = queue.consume.is_none();
        let is_full = queue.waiting.len() > WAITING_BATCHES * threads;
        drop(queue);
        if is_full && !is_closed {
            task.wait_until_oldest();
        }
        if is_closed { Err(Halt::Enough) } else { Ok(()) }
    });
    let mut queue = lock(&queue);
    if outcome.is_ok() {
        deliver(&mut queue, u64::MAX);
    }
    queue.halt.take().map_or(outcome, Err)
}
