//! Running a physical plan.
//!
//! An operator pushes batches into the sink that it is given, from as many threads as it likes. One that must
//! see a whole input first (a hash table's build, a sort) runs that input to its end with a sink of its own.

pub mod aggregate;
mod blocks;
mod context;
pub mod filter;
mod hash;
pub mod held;
pub mod join;
pub mod partition;
pub mod recursion;
mod row_keys;
pub mod scan;
pub mod sort;
pub mod streaming;
mod tasks;
pub mod watch;
pub mod window;

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;

pub use context::{Context, Execution, Tuning};
use filter::KeyFilter;
pub use tasks::{Flow, Halt, PerWorker, Progress, Sink, Task, in_order, lock, prepared_in_order};
use tenon_plan::{Attribute, SortKey};

/// How a node of the plan runs.
pub trait Operator: Send + Sync {
    /// Pushes all rows into `sink`. Rows that fail one of `filters` are of no use, and may be left out.
    fn run(&self, cx: &Context, filters: &[KeyFilter], sink: Sink) -> Flow;
}

/// A node of a physical plan.
pub struct Physical {
    pub operator: Box<dyn Operator>,
    pub inputs: Vec<Physical>,
    /// The columns of its batches.
    pub layout: Vec<Attribute>,
    /// The order that its rows come in.
    pub ordering: Vec<SortKey>,
    /// What `EXPLAIN` calls it. A node without a name only arranges columns for the one above.
    pub name: &'static str,
    /// What follows the name.
    pub summary: String,
    /// Further lines, each with its label.
    pub details: Vec<(&'static str, String)>,
    pub estimated_rows: f64,
    /// For a source, the rows that it is thought to read before any filter.
    pub source_rows: f64,
    pub metrics: Metrics,
}

/// What running a node measured.
#[derive(Default)]
pub struct Metrics {
    pub rows: AtomicU64,
    /// The time that all threads spent in the node itself.
    pub nanoseconds: AtomicU64,
    pub peak_bytes: AtomicU64,
    pub spilled_bytes: AtomicU64,
    /// Further lines, each with its label.
    pub remarks: Mutex<Vec<(&'static str, String)>>,
}

impl Physical {
    pub fn position_of(&self, column: &Attribute) -> Option<usize> {
        self.layout.iter().position(|own| own == column)
    }
}
