//! Window functions, over input that is sorted by partition and order.
//!
//! The rows are put aside in blocks, with a note of where partitions and peers start. Whole
//! partitions are then worked on together, a segment at a time. A thread takes a small segment for
//! itself, and all share a large one.

mod arguments;
mod frames;
mod functions;
mod in_row_order;
mod ranking;
mod running;
mod top;

use std::ops::Range;

use arguments::Arguments;
use arrow::array::BooleanBufferBuilder;
use arrow::buffer::BooleanBuffer;
use functions::Evaluate;
pub use functions::{Bound, Function};
use tenon_compute::gather::set_indexes;
use tenon_compute::{Batch, Result};
pub use top::Top;

use super::blocks::Block;
use super::filter::KeyFilter;
use super::hash::equal_rows;
use super::held::compact;
use super::pace::{Pace, weight};
use super::{Context, Flow, Operator, Sink, Task};

/// A segment of up to this many pieces is not worth sharing among threads.
const MIN_SHARED_PIECES: usize = 8;

pub struct Window {
    /// The positions in the input of the keys of `PARTITION BY`, and of `ORDER BY` if a function asks
    /// for peers.
    pub keys: [Vec<usize>; 2],
    /// The columns that go on to the output, before the functions' own.
    pub passed: Vec<usize>,
    /// The columns that the functions read. They know each by its place here.
    pub arguments: Vec<usize>,
    pub functions: Vec<Function>,
}

/// Consecutive rows.
struct Piece {
    block: Block,
    /// Where a partition starts, and where peers do. The first row's bits are set once the piece
    /// before is known.
    starts: [BooleanBuffer; 2],
    /// The keys of the first and the last row.
    ends: Batch,
}

/// Whole partitions.
pub struct Segment<'a> {
    arguments: Arguments<'a>,
    /// The first row of each partition, then the end.
    partitions: Vec<u32>,
    /// The same for each group of peers, if a function asks.
    peers: Vec<u32>,
}

impl Window {
    /// For each row of `a`, whether the row of `b` is in another partition, and whether it is no
    /// peer.
    fn differences(&self, a: &Batch, b: &Batch) -> Result<[BooleanBuffer; 2]> {
        let mut same = BooleanBuffer::new_set(a.rows);
        let mut keys = a.columns.iter().zip(&b.columns);
        let mut narrow = |count: usize| {
            for (a, b) in keys.by_ref().take(count) {
                same = &same & &equal_rows(a, b)?;
            }
            Ok::<_, tenon_compute::Error>(!&same)
        };
        Ok([narrow(self.keys[0].len())?, narrow(self.keys[1].len())?])
    }

    fn piece(&self, cx: &Context, batch: Batch) -> Result<Piece> {
        let keys = batch.project(&self.keys.concat());
        let keys = Batch::from_arrays(keys.to_arrays(), keys.rows);
        let rows = batch.rows;
        let starts = self
            .differences(&keys.slice(0, rows - 1), &keys.slice(1, rows - 1))?
            .map(|later| with_first(true, &later));
        let ends = compact(&keys.select(&vec![0, rows as u32 - 1].into()))?.0;
        let passed = batch.project(&self.passed);
        let arguments = batch.project(&self.arguments);
        Ok(Piece {
            block: cx.store(&Batch {
                columns: [passed.columns, arguments.columns].concat(),
                rows,
            })?,
            starts,
            ends,
        })
    }

    /// Gives the rows of a segment, within `task` or else on all threads.
    fn run_segment(
        &self,
        cx: &Context,
        parts: &[Part],
        pace: &Pace,
        task: Option<&Task>,
        sink: Sink,
    ) -> Flow {
        let load = |(piece, rows): &Part, columns: Range<usize>| {
            if columns.is_empty() {
                return Ok(Batch {
                    columns: Vec::new(),
                    rows: rows.len(),
                });
            }
            Ok(cx
                .load(&piece.block)?
                .slice(rows.start, rows.len())
                .project(&columns.collect::<Vec<_>>()))
        };
        let rows = rows_of(parts);
        if rows > i32::MAX as usize {
            return Err(tenon_compute::Error::unsupported(
                "a window partition of more than 2,147,483,647 rows",
            )
            .into());
        }
        let starts = |level: usize| {
            let mut bits = BooleanBufferBuilder::new(rows + 1);
            parts.iter().for_each(|(piece, rows)| {
                bits.append_buffer(&piece.starts[level].slice(rows.start, rows.len()))
            });
            bits.append(true);
            set_indexes(&bits.finish())
        };
        let peers = if self.functions.iter().any(Function::needs_peers) {
            starts(1)
        } else {
            Vec::new()
        };
        let load_arguments = |part: usize| {
            load(
                &parts[part],
                self.passed.len()..self.passed.len() + self.arguments.len(),
            )
        };
        let sizes = parts.iter().map(|(_, rows)| rows.len());
        let needs_whole = self.functions.iter().any(Function::searches_keys);
        let segment = Segment {
            arguments: Arguments::new(cx, sizes, &load_arguments, needs_whole)?,
            partitions: starts(0),
            peers,
        };
        let mut memory = cx.memory.reservation();
        memory.force_grow(4 * segment.peers.len());
        let prepared = self
            .functions
            .iter()
            .map(|function| function.prepare(&segment));
        let prepared = prepared.collect::<Result<Vec<_>>>()?;
        let run = |task: &Task, own: Range<usize>| {
            let mut functions: Vec<Evaluate> = prepared.iter().map(|start| start()).collect();
            let mut start = rows_of(&parts[..own.start]);
            for part in &parts[own] {
                let passed: Batch = load(part, 0..self.passed.len())?;
                pace.cover(0..passed.rows, |rows| {
                    let mut batch = passed.slice(rows.start, rows.len());
                    for evaluate in &mut functions {
                        let values = evaluate(start + rows.start..start + rows.end)?;
                        batch.columns.push(values);
                    }
                    let bytes = weight(&batch.columns[self.passed.len()..]);
                    sink(task, batch).map(|()| bytes)
                })?;
                start += passed.rows;
            }
            Ok(())
        };
        if let Some(task) = task {
            return run(task, 0..parts.len());
        }
        let step = if self.functions.iter().any(Function::is_running) {
            // Each stretch first adds up all rows before it, so there are few.
            parts.len().div_ceil(cx.threads())
        } else {
            1
        };
        cx.for_each(parts.len().div_ceil(step), &|task, number| {
            run(task, number * step..parts.len().min((number + 1) * step))
        })
    }
}

/// Some rows of a piece.
type Part<'a> = (&'a Piece, Range<usize>);

fn rows_of(parts: &[Part]) -> usize {
    parts.iter().map(|(_, rows)| rows.len()).sum()
}

fn with_first(first: bool, later: &BooleanBuffer) -> BooleanBuffer {
    let mut bits = BooleanBufferBuilder::new(later.len() + 1);
    bits.append(first);
    bits.append_buffer(later);
    bits.finish()
}

impl Operator for Window {
    fn run(&self, cx: &Context, _: &[KeyFilter], sink: Sink) -> Flow {
        let mut pieces = cx.collect(
            |sink| cx.run_input(0, &[], sink),
            |batch| self.piece(cx, batch),
        )?;
        for later in 1..pieces.len() {
            let differences = self.differences(
                &pieces[later - 1].ends.slice(1, 1),
                &pieces[later].ends.slice(0, 1),
            )?;
            for (starts, differs) in pieces[later].starts.iter_mut().zip(differences) {
                *starts = with_first(differs.value(0), &starts.slice(1, starts.len() - 1));
            }
        }
        // A segment ends at the first partition that starts in a later piece than it does.
        let mut segments: Vec<Vec<Part>> = Vec::new();
        for piece in &pieces {
            let cut = piece.starts[0]
                .set_indices()
                .next()
                .unwrap_or(piece.block.rows);
            if let Some(open) = segments.last_mut().filter(|_| cut > 0) {
                open.push((piece, 0..cut));
            }
            segments.extend((cut < piece.block.rows).then(|| vec![(piece, cut..piece.block.rows)]));
        }
        let pace = Pace::new(cx);
        let may_split = cx.threads() > 1 && self.functions.iter().all(Function::starts_anywhere);
        let most_pieces = (pieces.len() / cx.threads() / 2).max(MIN_SHARED_PIECES);
        let is_large = |parts: &[Part]| may_split && parts.len() > most_pieces;
        for run in segments.chunk_by(|a, b| !is_large(a) && !is_large(b)) {
            if is_large(&run[0]) {
                self.run_segment(cx, &run[0], &pace, None, sink)?;
                continue;
            }
            cx.for_each(run.len(), &|task, segment| {
                self.run_segment(cx, &run[segment], &pace, Some(task), sink)
            })?;
        }
        Ok(())
    }
}
