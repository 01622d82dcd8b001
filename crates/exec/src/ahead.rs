//! Running independent parts of a plan side by side.
//!
//! One thread walks the plan, and runs its pipelines one after another. A small table, or the last
//! morsel of a large one, would leave the others idle. So they first take up the nodes that the planner
//! has marked, and put their rows aside. When the walk comes to such a node, it finds the rows, or
//! helps to finish them, or runs the node itself if no thread has begun it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, TryLockError};

use super::blocks::Block;
use super::filter::KeyFilter;
use super::helpers::{PATIENCE, help_until, is_thread_free};
use super::{Context, Execution, Flow, Physical, Sink, Task};

/// What a node is taken to need at most, for each row of its largest table.
const BYTES_A_ROW: f64 = 256.0;

/// The batches of one task.
type TaskRows = Vec<Block>;

#[derive(Default)]
enum State {
    #[default]
    Open,
    Taken,
    /// An error counts only if the rows are asked for.
    Ready(Flow<Vec<TaskRows>>),
}

/// The mark of a node that may run ahead of its turn. The thread that runs it holds the lock.
#[derive(Default)]
pub struct Ahead(Mutex<State>);

impl Ahead {
    /// The node's rows, unless it is left to the caller.
    pub fn take(&self) -> Option<Flow<Vec<TaskRows>>> {
        let attempt = || match self.0.try_lock() {
            Ok(state) => Some(Some(state)),
            Err(TryLockError::Poisoned(_)) => Some(None),
            Err(TryLockError::WouldBlock) => None,
        };
        // The thread that runs it may ask for help at any time, so this one only naps.
        let mut state = loop {
            match help_until(attempt) {
                Some(state) => break state?,
                None => std::thread::sleep(PATIENCE),
            }
        };
        match std::mem::replace(&mut *state, State::Taken) {
            State::Ready(rows) => Some(rows),
            _ => None,
        }
    }
}

/// The marked nodes at and below `node`, in the order in which they are needed.
fn marked<'a>(node: &'a Physical, found: &mut Vec<(&'a Physical, &'a Ahead)>) {
    found.extend(node.ahead.as_ref().map(|ahead| (node, ahead)));
    let first = node.operator.first_input();
    let others = (0..node.inputs.len()).filter(|&input| input != first);
    for input in std::iter::once(first).chain(others) {
        if let Some(input) = node.inputs.get(input) {
            marked(input, found);
        }
    }
}

/// Stops what still runs ahead, also after a panic.
struct Ending<'a>(&'a Execution);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.is_over.store(true, Relaxed);
    }
}

impl Execution {
    /// Does `walk` on this thread, while the others run ahead within `root`.
    pub(super) fn with_others_ahead(&self, root: &Physical, walk: impl FnOnce() -> Flow) -> Flow {
        let threads = self.query.threads;
        let mut nodes = Vec::new();
        marked(root, &mut nodes);
        // Side by side, they must not make each other spill.
        let share = (self.budget / (2 * threads)) as f64;
        nodes.retain(|(node, _)| node.rows_scanned() * BYTES_A_ROW <= share);
        if threads == 1 || nodes.is_empty() {
            return walk();
        }
        // The walk is likely to begin with the first.
        nodes.rotate_left(1);
        self.is_over.store(false, Relaxed);
        let walker = rayon::current_thread_index();
        rayon::in_place_scope(|scope| {
            let _ending = Ending(self);
            // Each thread gets this once, so a node never runs on top of one that waits for it.
            scope.spawn_broadcast(|_, thread| {
                if Some(thread.index()) != walker && is_thread_free() {
                    for &(node, ahead) in &nodes {
                        self.run_ahead(node, ahead);
                    }
                }
            });
            walk()
        })
    }

    fn run_ahead(&self, node: &Physical, ahead: &Ahead) {
        let Ok(mut state) = ahead.0.try_lock() else {
            return;
        };
        let has_room = self.free_bytes() >= self.budget / 4 * 3;
        if !matches!(*state, State::Open) || !has_room || self.is_over.load(Relaxed) {
            return;
        }
        let cx = Context::new(self, node, true);
        let kept = cx.per_worker(Vec::new);
        let keep = |task: &Task, batch| {
            let block = cx.store(&batch)?;
            kept.of(task).push((task.number, block));
            Ok(())
        };
        self.restart_clock();
        let outcome = cx.run(&node.metrics, &[], &keep);
        *state = State::Ready(outcome.map(|()| by_task(kept.into_values().flatten().collect())));
    }
}

fn by_task(mut blocks: Vec<(u64, Block)>) -> Vec<TaskRows> {
    blocks.sort_by_key(|(task, _)| *task);
    let mut tasks: Vec<TaskRows> = Vec::new();
    let mut last = None;
    for (task, block) in blocks {
        match tasks.last_mut().filter(|_| last == Some(task)) {
            Some(rows) => rows.push(block),
            None => tasks.push(vec![block]),
        }
        last = Some(task);
    }
    tasks
}

impl Context<'_> {
    /// Pushes the rows that ran ahead into `sink`. They come in the tasks that they were made in, so a
    /// small table's doubles are still added in their order.
    pub(super) fn catch_up(&self, tasks: &[TaskRows], filters: &[KeyFilter], sink: Sink) -> Flow {
        self.for_each(tasks.len(), &|task, number| {
            for block in &tasks[number] {
                let batch = KeyFilter::apply(filters, self.node, self.load(block)?);
                if batch.rows > 0 {
                    sink(task, batch)?;
                }
            }
            Ok(())
        })
    }
}
