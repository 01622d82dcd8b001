//! What a scan is asked for, and how it hands rows to the engine's threads.

use std::ops::Bound;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow::buffer::BooleanBuffer;

use crate::{Batch, Result, Scalar};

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
        Self {
            count,
            next: 0.into(),
            open: Box::new(move |number| Box::new(open(number))),
        }
    }
}

impl Source for Numbered<'_> {
    fn next_morsel(&self) -> Result<Option<Morsel<'_>>> {
        let number = self.next.fetch_add(1, Relaxed);
        Ok((number < self.count)
            .then(|| Box::new(std::iter::once(number).flat_map(&self.open)) as Morsel))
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
    /// Tests that every row returned has passed, each on the rows left by the last. They run in
    /// this order, or in that of [`Self::active_filters`].
    pub filters: Vec<Arc<dyn ScanFilter>>,
    /// Bounds outside which no row is wanted, for skipping whole files or parts of them. Rows need
    /// not be checked.
    pub bounds: Vec<ColumnBounds>,
}

/// The values of a column that a scan wants. No NULL is among them.
#[derive(Clone, Debug)]
pub struct ColumnBounds {
    /// The column's position in the table.
    pub column: usize,
    /// The lower end. It has the column's type, or for an integer perhaps a wider one.
    pub low: Bound<Scalar>,
    /// The upper end, of the same type.
    pub high: Bound<Scalar>,
}

impl ColumnBounds {
    /// The same bounds on the integers that store the column, if integers do.
    pub fn stored_range(&self) -> Option<ValueRange> {
        stored_range(self.low.as_ref(), self.high.as_ref())
    }

    /// Whether some wanted text lies between `min` and `max`, in the order of UTF-8's bytes. True
    /// for other types.
    pub fn may_hold_text(&self, min: &[u8], max: &[u8]) -> bool {
        let is_within = |end: &Bound<Scalar>, holds: &dyn Fn(&[u8]) -> bool| match end {
            Bound::Included(value) | Bound::Excluded(value) => {
                value.as_str().is_none_or(|text| holds(text.as_bytes()))
            }
            Bound::Unbounded => true,
        };
        is_within(&self.low, &|low| low <= max) && is_within(&self.high, &|high| min <= high)
    }
}

/// The stored integers of the values from `low` to `high`, if their type is stored as integers.
pub fn stored_range(low: Bound<&Scalar>, high: Bound<&Scalar>) -> Option<ValueRange> {
    let end = |end: Bound<&Scalar>, open: i64, inward: i64| match end {
        Bound::Included(value) => value.stored_integer(),
        Bound::Excluded(value) => Some(value.stored_integer()?.saturating_add(inward)),
        Bound::Unbounded => Some(open),
    };
    Some(end(low, i64::MIN, 1)?..=end(high, i64::MAX, -1)?)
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

    /// The share of rows that have passed so far, if it may change places with others that tell.
    fn passing_share(&self) -> Option<f64> {
        None
    }
}

impl ScanRequest {
    /// The filters to run on the next batch. Of those that may change places, the one that drops
    /// the most rows comes first.
    pub fn active_filters(&self) -> Vec<&dyn ScanFilter> {
        let all = self.filters.iter().map(Arc::as_ref);
        let mut active: Vec<_> = all.filter(|filter| filter.is_active()).collect();
        let with_share =
            |place: usize| Some((place, (active[place].passing_share()?, active[place])));
        let (places, mut movable): (Vec<_>, Vec<_>) =
            (0..active.len()).filter_map(with_share).unzip();
        movable.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (place, (_, filter)) in places.into_iter().zip(movable) {
            active[place] = filter;
        }
        active
    }

    /// Answers the request from a batch that has every column at hand: `column_at` maps a position
    /// in the table to one in `batch`.
    pub fn apply(&self, mut batch: Batch, column_at: impl Fn(usize) -> usize) -> Result<Batch> {
        let positions = |columns: &[usize]| {
            columns
                .iter()
                .map(|&column| column_at(column))
                .collect::<Vec<_>>()
        };
        for filter in self.active_filters() {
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
