//! The physical planner and the operators.
//!
//! The [`planner`] turns a logical plan into a tree of [`Physical`] nodes, in which a column is a
//! position in a batch. An [`Execution`] runs that tree on the current rayon pool.
//!
//! Rows are *pushed*. An operator pushes batches into the sink that it is given, from as many
//! threads as it likes. A filter or the probe of a join only wraps that sink, so a batch passes
//! through all of them on one thread, while it is in the cache. An operator that must see a whole
//! input first runs that input to its end with a sink of its own:
//!
//! ```text
//! Scan customers ─▶ build the hash table                     first
//! Scan orders ─▶ probe ─▶ Filter ─▶ fill the groups          then
//! read the groups ─▶ the result                              last
//! ```
//!
//! Whatever grows holds a reservation, and spills when that is refused. The operators know no file
//! format, and word no warning: they read through `Table`, and report to an
//! [`Observer`](observer::Observer).

mod aggregate;
mod ahead;
mod blocks;
mod cached;
mod compactor;
mod context;
pub mod explain;
mod filter;
mod hash;
mod held;
mod helpers;
mod join;
pub mod observer;
mod order;
mod pace;
mod partition;
pub mod planner;
mod recursion;
mod row_keys;
mod scan;
mod scan_filter;
mod sort;
mod streaming;
mod tasks;
mod transform;
mod window;
mod write;

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;

use context::Context;
pub use context::{Execution, Tuning};
use filter::KeyFilter;
pub use hash::{hash_keys, mix};
pub use held::compact;
pub use tasks::Progress;
use tasks::{Flow, Halt, PerWorker, Sink, Task, in_order};
use tenon_compute::lock;
use tenon_plan::{Attribute, SortKey};

/// How a node of the plan runs.
trait Operator: Send + Sync {
    /// Pushes all rows into `sink`. Rows that fail one of `filters` are of no use, and may be left
    /// out.
    fn run(&self, cx: &Context, filters: &[KeyFilter], sink: Sink) -> Flow;

    /// The input that it runs first. The others follow in their order.
    fn first_input(&self) -> usize {
        0
    }

    /// The input to which it may hand filters of its own making.
    fn filtered_input(&self) -> Option<usize> {
        None
    }

    /// If it aggregates, how many of its first columns are keys that filters pass through.
    fn group_keys(&self) -> Option<usize> {
        None
    }
}

/// A node of a physical plan.
pub struct Physical {
    operator: Box<dyn Operator>,
    inputs: Vec<Physical>,
    /// The columns of its batches.
    layout: Vec<Attribute>,
    /// The order that its rows come in.
    ordering: Vec<SortKey>,
    /// Whether that order is one that the query asks for, with a sort at or below this node.
    is_sorted_on_purpose: bool,
    /// What `EXPLAIN` calls it.
    name: &'static str,
    /// Whether `EXPLAIN` leaves it out, because it only arranges or observes columns.
    is_hidden: bool,
    /// What follows the name.
    summary: String,
    /// Further lines, each with its label.
    details: Vec<(&'static str, String)>,
    estimated_rows: f64,
    /// For a source, the rows that it is thought to read before any filter.
    source_rows: f64,
    /// Whether it may run only in its turn: it reads shared rows, calls out, or draws numbers in order.
    keeps_its_turn: bool,
    /// Present if it may run ahead of its turn.
    ahead: Option<ahead::Ahead>,
    metrics: Metrics,
}

/// What running a node measured.
#[derive(Default)]
struct Metrics {
    rows: AtomicU64,
    /// The time that all threads spent in the node itself.
    nanoseconds: AtomicU64,
    peak_bytes: AtomicU64,
    spilled_bytes: AtomicU64,
    /// Further lines, each with its label.
    remarks: Mutex<Vec<(&'static str, String)>>,
}

impl Physical {
    fn position_of(&self, column: &Attribute) -> Option<usize> {
        self.layout.iter().position(|own| own == column)
    }
}
