//! Batches that are put aside for later: in memory while there is room, and otherwise in the spill
//! file.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::buffer::Buffer;
use arrow::datatypes::{Field, Schema};
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::StreamWriter;
use tenon_compute::memory::Reservation;
use tenon_compute::{Batch, Error, Result};

use super::held::{compact, compact_fully, in_task_order};
use super::{Context, Flow, Sink};

/// A query's one spill file. It has no name, so no other user can open it and nothing is left of it
/// however the process ends.
pub struct SpillFile {
    folder: PathBuf,
    file: OnceLock<std::io::Result<File>>,
    length: AtomicU64,
}

impl SpillFile {
    pub fn new(folder: PathBuf) -> Self {
        Self {
            folder,
            file: OnceLock::new(),
            length: 0.into(),
        }
    }

    fn failure(&self, cause: &std::io::Error) -> Error {
        Error::new(
            "SPILL_FAILED",
            format!("The query outgrew its memory, and cannot spill to {}: {cause}.", self.folder.display()),
        )
        .with_hint("Free some space there, choose another folder with --temp-dir, or raise --memory-limit.")
    }

    fn file(&self) -> Result<&File> {
        self.file
            .get_or_init(|| tempfile::tempfile_in(&self.folder))
            .as_ref()
            .map_err(|cause| self.failure(cause))
    }

    fn append(&self, bytes: &[u8]) -> Result<u64> {
        let offset = self.length.fetch_add(bytes.len() as u64, Relaxed);
        self.file()?
            .write_all_at(bytes, offset)
            .map(|()| offset)
            .map_err(|cause| self.failure(&cause))
    }

    fn read(&self, offset: u64, length: usize) -> Result<Buffer> {
        let mut bytes = vec![0; length];
        self.file()?
            .read_exact_at(&mut bytes, offset)
            .map_err(|cause| self.failure(&cause))?;
        Ok(Buffer::from_vec(bytes))
    }
}

/// A batch that was put aside.
pub struct Block {
    pub rows: usize,
    /// Its size in memory.
    pub bytes: usize,
    place: Place,
}

enum Place {
    Memory {
        batch: Batch,
        _memory: Arc<Reservation>,
    },
    File {
        offset: u64,
        length: usize,
    },
}

impl Block {
    /// A block of `batch`, which is part of `all_rows` rows that hold `memory` together.
    pub fn within(batch: &Batch, all_rows: usize, memory: &Arc<Reservation>) -> Self {
        Self {
            rows: batch.rows,
            bytes: memory.bytes().div_ceil(all_rows) * batch.rows,
            place: Place::Memory {
                batch: Batch::from_arrays(batch.to_arrays(), batch.rows),
                _memory: memory.clone(),
            },
        }
    }
}

fn encode(batch: &Batch, bytes: usize) -> Result<Vec<u8>> {
    let arrays = batch.to_arrays();
    let schema = Schema::new(
        arrays
            .iter()
            .map(|array| Field::new("", array.data_type().clone(), true))
            .collect::<Vec<_>>(),
    );
    let mut writer = StreamWriter::try_new(Vec::with_capacity(bytes + bytes / 16 + 1024), &schema)?;
    writer.write(&RecordBatch::try_new_with_options(
        Arc::new(schema),
        arrays,
        &RecordBatchOptions::new().with_row_count(Some(batch.rows)),
    )?)?;
    Ok(writer.into_inner()?)
}

#[allow(unsafe_code)]
fn decode(mut bytes: Buffer) -> Result<Batch> {
    // SAFETY: the bytes were encoded from valid arrays by this process, in a file that nothing else
    // can open.
    let mut decoder = unsafe { StreamDecoder::new().with_skip_validation(true) };
    let batch = decoder
        .decode(&mut bytes)?
        .ok_or_else(|| Error::internal("A spilled block is empty."))?;
    Ok(Batch::from_arrays(
        batch.columns().iter().cloned(),
        batch.num_rows(),
    ))
}

impl Context<'_> {
    /// Whether blocks may stay in memory. They leave two thirds of the query's for working on them.
    pub fn has_room_for_blocks(&self) -> bool {
        let execution = self.execution;
        !execution.tuning.forces_spill && execution.free_bytes() >= execution.budget / 3 * 2
    }

    /// Puts `batch` aside.
    pub fn store(&self, batch: &Batch) -> Result<Block> {
        if !self.has_room_for_blocks() {
            return self.spill(batch);
        }
        let (batch, bytes) = compact(batch)?;
        let mut memory = self.memory.reservation();
        if memory.try_grow(bytes) {
            Ok(Block {
                rows: batch.rows,
                bytes,
                place: Place::Memory {
                    batch,
                    _memory: Arc::new(memory),
                },
            })
        } else {
            self.spill(&batch)
        }
    }

    /// Writes `batch` to the spill file.
    pub fn spill(&self, batch: &Batch) -> Result<Block> {
        let (batch, bytes) = compact_fully(batch)?;
        let encoded = encode(&batch, bytes)?;
        self.node
            .metrics
            .spilled_bytes
            .fetch_add(encoded.len() as u64, Relaxed);
        Ok(Block {
            rows: batch.rows,
            bytes,
            place: Place::File {
                offset: self.execution.spill.append(&encoded)?,
                length: encoded.len(),
            },
        })
    }

    pub fn load(&self, block: &Block) -> Result<Batch> {
        self.execution.query.interrupt.check()?;
        match &block.place {
            Place::Memory { batch, .. } => Ok(batch.clone()),
            Place::File { offset, length } => decode(self.execution.spill.read(*offset, *length)?),
        }
    }

    /// What `keep` makes of each batch that `produce` pushes, in row order.
    pub fn collect<T: Send>(
        &self,
        produce: impl FnOnce(Sink) -> Flow,
        keep: impl Fn(Batch) -> Result<T> + Sync,
    ) -> Flow<Vec<T>> {
        let kept = self.per_worker(Vec::new);
        produce(&|task, batch| {
            let item = keep(batch)?;
            kept.of(task).push((task.number, item));
            Ok(())
        })?;
        Ok(in_task_order(kept.into_values().flatten()))
    }

    /// Pushes the rows of `blocks` into `sink`, on all threads.
    pub fn replay(&self, blocks: &[Block], sink: Sink) -> Flow {
        // Few rows are not worth waking the other threads for.
        let is_small = blocks.iter().map(|block| block.rows).sum::<usize>() <= self.batch_rows();
        let groups: Vec<&[Block]> = blocks
            .chunks(if is_small { blocks.len().max(1) } else { 1 })
            .collect();
        self.for_each(groups.len(), &|task, group| {
            groups[group]
                .iter()
                .try_for_each(|block| sink(task, self.load(block)?))
        })
    }
}
