//! What a file format does, and what it is given to do it.
//!
//! Reading has two steps. [`Format::open`] looks at the files once and settles their columns. The
//! [`RowReader`] that it returns then serves any number of scans.
//!
//! Writing has two halves. [`FormatWriter::encode`] prepares batches on any thread and in any
//! order, and a [`Sink`] appends the results to one file, in order.
//!
//! Finding files, partition columns, filters and committing are the same for all formats, and are
//! none of theirs.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;
use tenon_compute::statistics::TableStatistics;
use tenon_compute::{Batch, Field, QueryContext, Result, SqlType};

use crate::options::Options;
use crate::scan::RowReader;
use crate::storage::{DataFile, FILES_AHEAD, Output};

/// The outcome of decoding. Any failure means that the file is damaged.
pub(crate) type Decoded<T> = Result<T, Box<dyn std::error::Error>>;

/// Opens `files` in parallel. The error is that of the first file that has one, and not of the
/// quickest.
pub(crate) fn open_in_parallel<'a, T: Send>(
    files: &'a [DataFile],
    open: impl Fn(&'a DataFile) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let open_one = |(number, file)| {
        let following = files[number + 1..].iter().take(FILES_AHEAD);
        following.for_each(DataFile::will_open);
        open(file)
    };
    let outcomes: Vec<_> = files.par_iter().enumerate().map(open_one).collect();
    outcomes.into_iter().collect()
}

/// One format of files.
pub(crate) trait Format: Sync {
    /// Whether its files are text, which gzip or Zstandard can wrap as a whole.
    fn is_text(&self) -> bool;

    /// The names of its own options for reading.
    fn read_options(&self) -> &'static [&'static str];

    /// Reads as much of the files as it takes to settle their columns.
    fn open(&self, request: &OpenRequest) -> Result<OpenedTable>;

    /// The names of its own options for writing.
    fn write_options(&self) -> &'static [&'static str];

    /// Whether a value of this type can be written so that it reads back. The types inside it are
    /// asked about too.
    fn can_write(&self, data_type: &SqlType, request: &WriteRequest) -> bool;

    /// Whether a file can have two columns of one name.
    fn allows_repeated_names(&self) -> bool;

    /// Checks the options, and prepares to write.
    fn writer(&self, request: &WriteRequest) -> Result<Arc<dyn FormatWriter>>;
}

/// The files of a table, and how the user asked for them.
pub(crate) struct OpenRequest<'a> {
    /// The path as it was given.
    pub path: &'a Path,
    pub files: &'a [DataFile],
    pub options: &'a Options,
    /// The declared columns, without those that folder names give.
    pub schema: Option<&'a [Field]>,
    /// Whether this is the short form, which works the files out. Otherwise Spark's defaults hold.
    pub is_short: bool,
    pub context: &'a QueryContext,
}

/// What opening the files found.
pub(crate) struct OpenedTable {
    pub fields: Vec<Field>,
    pub statistics: TableStatistics,
    /// Whether the statistics should be completed from a sample of rows.
    pub needs_sample: bool,
    /// The columns in whose ascending order the rows are known to come.
    pub sorted_by: Vec<usize>,
    /// What was detected, as the names and values of options.
    pub detected: Vec<(&'static str, String)>,
    pub reader: Box<dyn RowReader>,
}

/// What every file of one write has in common.
pub(crate) struct WriteRequest {
    /// The file, or the folder of part files.
    pub path: PathBuf,
    pub fields: Vec<Field>,
    pub options: Options,
    /// Whether this is a folder for Spark to read at its defaults. Otherwise it is one file for
    /// anybody.
    pub is_for_spark: bool,
    pub context: QueryContext,
}

/// Writes the files of one request.
pub(crate) trait FormatWriter: Send + Sync {
    /// Does the part of writing `batch` that any thread can do.
    fn encode(&self, batch: &Batch) -> Result<Encoded> {
        Ok(Encoded {
            batch: batch.clone(),
            text: String::new(),
        })
    }

    /// What follows the format's name in the name of a part file.
    fn suffix(&self) -> &'static str {
        ""
    }

    /// Starts a file.
    fn sink(&self, output: Box<dyn Output>) -> Result<Box<dyn Sink>>;
}

/// Rows that are ready for [`FileWriter::append`](crate::FileWriter::append).
pub struct Encoded {
    /// It has no columns if the format is text.
    pub(crate) batch: Batch,
    pub(crate) text: String,
}

impl Encoded {
    /// The rows of `batch`, spelled as `text`.
    pub(crate) fn text(batch: &Batch, text: String) -> Self {
        Self {
            batch: batch.project(&[]),
            text,
        }
    }
}

/// Takes the rows of one file.
pub(crate) trait Sink: Send {
    fn write(&mut self, rows: &Encoded) -> Result<()>;

    /// Ends the file, and gives its output back with nothing left in a buffer.
    fn finish(self: Box<Self>) -> Result<Box<dyn Output>>;
}
