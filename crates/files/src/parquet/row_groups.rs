//! Encoding row groups on several threads.
//!
//! Rows reach a file in order, on one thread at a time, but encoding them is most of the work. So
//! the file only collects rows. Each column of a full row group becomes a job, which helper
//! threads take up. The query's own threads mostly wait for the file meanwhile. It appends the finished
//! groups in their order.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, Weak};
use std::thread;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{DataType, FieldRef, Schema};
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowColumnWriter, compute_leaves};
use parquet::errors::Result;
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor};
use tenon_compute::{BATCH_ROWS, lock};

use super::encode::{Chunk, encode};

/// The jobs of all files of one write that no thread has begun.
pub(super) struct Jobs(Mutex<Queue>);

struct Queue {
    waiting: VecDeque<Weak<Job>>,
    /// How many more helpers may be started.
    spare_helpers: usize,
}

impl Jobs {
    /// Jobs for a query of so many `threads`.
    pub fn new(threads: usize) -> Arc<Self> {
        Arc::new(Self(Mutex::new(Queue {
            waiting: VecDeque::new(),
            spare_helpers: threads - 1,
        })))
    }

    /// The next job of a helper, which ends if there is none.
    fn next(&self) -> Option<Arc<Job>> {
        let mut queue = lock(&self.0);
        let job = std::iter::from_fn(|| queue.waiting.pop_front()).find_map(|job| job.upgrade());
        queue.spare_helpers += usize::from(job.is_none());
        job
    }

    fn offer(self: &Arc<Self>, jobs: &[Arc<Job>]) {
        let mut queue = lock(&self.0);
        queue.waiting.retain(|job| job.strong_count() > 0);
        queue.waiting.extend(jobs.iter().map(Arc::downgrade));
        for _ in 0..queue.spare_helpers.min(jobs.len()) {
            let jobs = self.clone();
            let help = move || std::iter::from_fn(|| jobs.next()).for_each(|job| job.run());
            // Without a helper, the file does the job when its turn comes.
            queue.spare_helpers -= usize::from(thread::Builder::new().spawn(help).is_ok());
        }
    }

    /// Makes a row group of `batches`, for which there are these `writers`, one a leaf.
    pub fn add(
        self: &Arc<Self>,
        batches: &[RecordBatch],
        schema: &Schema,
        leaves: &SchemaDescriptor,
        writers: Vec<ArrowColumnWriter>,
        is_snappy: bool,
    ) -> RowGroup {
        let mut columns: Vec<Vec<ArrowColumnWriter>> =
            schema.fields().iter().map(|_| Vec::new()).collect();
        let mut own_leaves = vec![None; columns.len()];
        for (leaf, writer) in writers.into_iter().enumerate() {
            let root = leaves.get_column_root_idx(leaf);
            columns[root].push(writer);
            own_leaves[root] = is_snappy.then(|| leaves.column(leaf));
        }
        let job = |(column, writers): (usize, _)| {
            let arrays = batches.iter().map(|batch| batch.column(column).clone());
            let unencoded = Unencoded {
                field: schema.fields()[column].clone(),
                arrays: arrays.collect(),
                own_leaf: own_leaves[column].take(),
                writers,
            };
            Arc::new(Job(Mutex::new(State {
                unencoded: Some(unencoded),
                chunks: Ok(Vec::new()),
            })))
        };
        let jobs: Vec<Arc<Job>> = columns.into_iter().enumerate().map(job).collect();
        if batches.iter().map(RecordBatch::num_rows).sum::<usize>() > BATCH_ROWS {
            self.offer(&jobs);
        }
        RowGroup(jobs)
    }
}

/// One column of a row group. The thread that encodes it holds the lock meanwhile.
struct Job(Mutex<State>);

struct State {
    unencoded: Option<Unencoded>,
    chunks: Result<Vec<LeafChunk>>,
}

struct Unencoded {
    field: FieldRef,
    arrays: Vec<ArrayRef>,
    /// The column's last leaf, if our own encoder may try it.
    own_leaf: Option<ColumnDescPtr>,
    writers: Vec<ArrowColumnWriter>,
}

impl Job {
    /// Returns once the column is encoded, by this thread or another.
    fn run(&self) {
        let mut state = lock(&self.0);
        if let Some(unencoded) = state.unencoded.take() {
            state.chunks = unencoded.encode();
        }
    }
}

impl Unencoded {
    fn encode(mut self) -> Result<Vec<LeafChunk>> {
        if let Some(leaf) = &self.own_leaf
            && let Some(chunk) = encode(&self.arrays, leaf)?
        {
            return Ok(vec![LeafChunk::Own(chunk)]);
        }
        for array in self.arrays {
            for (leaf, writer) in compute_leaves(&self.field, &array)?
                .iter()
                .zip(&mut self.writers)
            {
                writer.write(leaf)?;
            }
        }
        self.writers
            .into_iter()
            .map(|writer| writer.close().map(LeafChunk::Arrow))
            .collect()
    }
}

/// An encoded column chunk.
pub(super) enum LeafChunk {
    Own(Chunk),
    Arrow(ArrowColumnChunk),
}

/// A row group on its way to a file.
pub(super) struct RowGroup(Vec<Arc<Job>>);

impl RowGroup {
    pub fn is_encoded(&self) -> bool {
        let is_done = |job: &Arc<Job>| {
            job.0
                .try_lock()
                .is_ok_and(|state| state.unencoded.is_none())
        };
        self.0.iter().all(is_done)
    }

    /// The chunk of each leaf. What no thread has begun is encoded now.
    pub fn into_chunks(self) -> Result<Vec<LeafChunk>> {
        // Other threads take jobs from the front.
        self.0.iter().rev().for_each(|job| job.run());
        let mut chunks = Vec::new();
        for job in self.0 {
            chunks.extend(std::mem::replace(&mut lock(&job.0).chunks, Ok(Vec::new()))?);
        }
        Ok(chunks)
    }
}

/// About how many bytes the values of `array` take. Buffers that it shares do not count whole.
pub(super) fn value_bytes(array: &dyn Array) -> usize {
    const VIEW_BYTES: usize = 16;
    let share = |values: &dyn Array, offsets: &[i32]| {
        let first = offsets[0] as usize;
        value_bytes(&values.slice(first, offsets[offsets.len() - 1] as usize - first))
    };
    match array.data_type() {
        DataType::Utf8View => {
            VIEW_BYTES * array.len() + array.as_string_view().total_buffer_bytes_used()
        }
        DataType::BinaryView => {
            VIEW_BYTES * array.len() + array.as_binary_view().total_buffer_bytes_used()
        }
        DataType::List(_) => share(
            array.as_list::<i32>().values(),
            array.as_list::<i32>().offsets(),
        ),
        DataType::Map(..) => share(array.as_map().entries(), array.as_map().offsets()),
        DataType::Struct(_) => array
            .as_struct()
            .columns()
            .iter()
            .map(|member| value_bytes(member))
            .sum(),
        other => other.primitive_width().unwrap_or(1) * array.len(),
    }
}
