//! What a scan is asked for, and how it hands rows to the engine's threads.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use arrow::buffer::BooleanBuffer;

use crate::{Batch, Error, Result};

/// A stretch of consecutive rows that one thread reads. The work happens while it is iterated.
pub type Morsel<'a> = Box<dyn Iterator<Item = Result<Batch>> + 'a>;

/// Rows cut into morsels.
pub trait Source: Sync {
    /// The next morsel in row order. Calls never overlap, so this should do as little as it can.
    fn next_morsel(&self) -> Result<Option<Morsel<'_>>>;

    /// How many morsels there are, if that is known beforehand.
    fn morsel_count(&self) -> Option<usize>;
}

/// A source of a known number of morsels, each opened by its number on the thread that reads it.
pub struct Numbered<'a> {
    count: usize,
    next: AtomicUsize,
    open: Box<dyn Fn(usize) -> Morsel<'a> + Sync + 'a>,
}

impl<'a> Numbered<'a> {
    /// A source of `count` morsels.
    pub fn new<I>(count: usize, open: impl Fn(usize) -> I + Sync + 'a) -> Self
    where
        I: Iterator<Item = Result<Batch>> + 'a,
    {
        Self { count, next: 0.into(), open: Box::new(move |number| Box::new(open(number))) }
    }
}

impl Source for Numbered<'_> {
    fn next_morsel(&self) -> Result<Option<Morsel<'_>>> {
        let number = self.next.fetch_add(1, Relaxed);
        Ok((number < self.count).then(|| Box::new(std::iter::once(number).flat_map(&self.open)) as Morsel))
    }

    fn morsel_count(&self) -> Option<usize> {
        Some(self.count)
    }
}

/// What a query wants of a table. Columns are given by their position in the table.
#[derive(Clone, Default)]
pub struct ScanRequest {
    /// The columns of each batch, in this order. With none, batches hold only a row count.
    pub columns: Vec<usize>,
    /// Tests that every row returned has passed, to run in this order, each on the rows left by the last.
    pub filters: Vec<Arc<dyn ScanFilter>>,
    /// Ranges outside which no row is wanted, for skipping whole parts of a file. Rows need not be checked.
    pub ranges: Vec<(usize, ValueRange)>,
}

/// A test of rows, run inside a scan so that other columns are decoded only for the rows that pass.
pub trait ScanFilter: Send + Sync {
    /// The table's columns that the test reads.
    fn columns(&self) -> &[usize];

    /// Which rows pass. `batch` holds [`Self::columns`], in that order.
    fn test(&self, batch: &Batch) -> Result<BooleanBuffer>;

    /// False once an optional filter has stopped paying for itself; the scan then passes over it.
    fn is_active(&self) -> bool {
        true
    }
}

impl ScanRequest {
    /// Answers the request from a batch that has every column at hand: `column_at` maps a position in the
    /// table to one in `batch`.
    pub fn apply(&self, mut batch: Batch, column_at: impl Fn(usize) -> usize) -> Result<Batch> {
        let positions = |columns: &[usize]| columns.iter().map(|&column| column_at(column)).collect::<Vec<_>>();
        for filter in self.filters.iter().filter(|filter| filter.is_active()) {
            if batch.rows > 0 {
                let keep = filter.test(&batch.project(&positions(filter.columns())))?;
                batch = batch.filter(&keep);
            }
        }
        Ok(batch.project(&positions(&self.columns)))
    }
}

/// Inclusive bounds on the integers that store a column (see [`crate::gather::stored_integers`]).
pub type ValueRange = std::ops::RangeInclusive<i64>;

/// A switch that stops a running statement. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    /// Asks the running statement to stop.
    pub fn raise(&self) {
        self.0.store(true, Relaxed);
    }

    /// Lets the next statement run.
    pub fn clear(&self) {
        self.0.store(false, Relaxed);
    }

    /// Makes this the switch that [`checkpoint`] looks at on the current thread.
    pub fn attach_to_thread(&self) {
        OF_THREAD.set(Some(self.clone()));
    }

    /// Fails if the statement should stop. Long loops call this every few milliseconds.
    pub fn check(&self) -> Result<()> {
        if self.0.load(Relaxed) {
            Err(Error::new("OPERATION_CANCELED", "The statement was interrupted."))
        } else {
            Ok(())
        }
    }
}

thread_local! {
    static OF_THREAD: std::cell::RefCell<Option<Interrupt>> = const { std::cell::RefCell::new(None) };
}

/// Leaves by unwinding if the thread's statement should stop. This is for long work that has no way to return an
/// error, such as a sort. The session catches it.
pub fn checkpoint() {
    if cfg!(panic = "unwind") && OF_THREAD.with_borrow(|own| own.as_ref().is_some_and(|own| own.0.load(Relaxed))) {
        std::panic::resume_unwind(Box::new("interrupted"));
    }
}

/// A [`checkpoint`] for one `row` in 64, where a single row may hold a long array or string.
#[inline(always)]
pub(crate) fn checkpoint_at_row(row: usize) {
    if row % 64 == 63 {
        checkpoint();
    }
}

/// A [`checkpoint`] for one `number` in a thousand or so, for use in an inner loop.
#[inline(always)]
pub fn checkpoint_at(number: usize) {
    if number.is_multiple_of(1024) {
        checkpoint();
    }
}
