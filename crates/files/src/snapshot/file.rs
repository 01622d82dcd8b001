//! What a log says of one data file.

use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::Int64Type;
use roaring::RoaringTreemap;
use tenon_compute::gather::test_each;
use tenon_compute::source::{ColumnBounds, ScanFilter, ValueRange};
use tenon_compute::{Batch, QueryContext, Result};

use super::RowId;

/// Finds the positions, from 0, of a file's rows that no longer count. It is called when the file
/// is first read.
pub type DeletedRows = Arc<dyn Fn(&QueryContext) -> Result<RoaringTreemap> + Send + Sync>;

/// A Parquet file that holds rows of a table.
#[derive(Clone, Default)]
pub struct SnapshotFile {
    /// Where it is.
    pub path: PathBuf,
    /// Its size.
    pub bytes: u64,
    /// How many of its rows count, if that is known. It only steers plans.
    pub rows: Option<u64>,
    /// The table's columns that are not read from the file, each with the value of all rows.
    pub constants: Vec<(usize, ArrayRef)>,
    /// What is known of each of the table's columns. The list may end early.
    pub extents: Vec<Extent>,
    /// Its deleted rows, if it has any.
    pub deleted: Option<DeletedRows>,
}

/// Limits that the values of a column in a file keep within. No value need reach them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Extent {
    /// It may hold anything.
    #[default]
    Unknown,
    /// It holds only NULL.
    Empty,
    /// The integers that store it, as in [`tenon_compute::gather::stored_integers`].
    Integers(ValueRange),
    /// The least and the greatest text, in the order of UTF-8's bytes.
    Text(Box<[String; 2]>),
}

impl Extent {
    /// False if no value can be within `bounds`.
    pub(super) fn may_meet(&self, bounds: &ColumnBounds) -> bool {
        match self {
            Self::Unknown => true,
            Self::Empty => false,
            Self::Integers(own) => bounds
                .stored_range()
                .is_none_or(|wanted| own.start() <= wanted.end() && wanted.start() <= own.end()),
            Self::Text(own) => bounds.may_hold_text(own[0].as_bytes(), own[1].as_bytes()),
        }
    }
}

/// Passes the rows whose [`RowId`] passes a test.
pub struct RowIdFilter<F> {
    column: [usize; 1],
    test: F,
}

impl<F: Fn(RowId) -> bool + Send + Sync + 'static> RowIdFilter<F> {
    /// The filter for a table whose ids are this `column`.
    pub fn on(column: usize, test: F) -> Arc<dyn ScanFilter> {
        Arc::new(Self {
            column: [column],
            test,
        })
    }
}

impl<F: Fn(RowId) -> bool + Send + Sync> ScanFilter for RowIdFilter<F> {
    fn columns(&self) -> &[usize] {
        &self.column
    }

    fn test(&self, batch: &Batch) -> Result<BooleanBuffer> {
        let ids = batch.columns[0].to_array();
        let ids = ids.as_primitive::<Int64Type>().values();
        Ok(test_each(ids, |id| (self.test)(RowId::from(id))))
    }
}
