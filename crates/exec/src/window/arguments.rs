//! The columns that window functions read: in one batch if they fit in memory, and otherwise a
//! block at a time.

use std::collections::VecDeque;
use std::sync::Mutex;

use arrow::array::{Array, ArrayRef, UInt32Array};
use tenon_compute::gather::set_indexes;
use tenon_compute::memory::Reservation;
use tenon_compute::{Batch, Error, Result, lock};

use crate::Context;
use crate::held::{compact, concat};

/// The rows of a batch read at most the blocks around the two ends of their frames.
const KEPT_BLOCKS: usize = 8;

pub struct Arguments<'a> {
    cx: &'a Context<'a>,
    /// The first row of each block, then the end.
    starts: Vec<usize>,
    load: &'a (dyn Fn(usize) -> Result<Batch> + Sync),
    whole: Option<Batch>,
    recent: Mutex<VecDeque<(usize, Batch)>>,
    memory: Mutex<Reservation>,
}

impl<'a> Arguments<'a> {
    /// The arguments in blocks of these `sizes`, each of which `load` gives by its number.
    pub fn new(
        cx: &'a Context<'a>,
        sizes: impl Iterator<Item = usize>,
        load: &'a (dyn Fn(usize) -> Result<Batch> + Sync),
        needs_whole: bool,
    ) -> Result<Self> {
        let mut starts = vec![0];
        sizes.for_each(|size| starts.push(starts[starts.len() - 1] + size));
        let recent = Mutex::default();
        let memory = cx.memory.reservation().into();
        let arguments = Self {
            cx,
            starts,
            load,
            whole: None,
            recent,
            memory,
        };
        let mut batches = Vec::new();
        for block in 0..arguments.starts.len() - 1 {
            let batch = load(block)?;
            let (batch, bytes) =
                compact(&batch.select(&UInt32Array::from_iter_values(0..batch.rows as u32)))?;
            if needs_whole {
                arguments.reserve(2 * bytes)?;
            } else if !cx.try_reserve(&mut lock(&arguments.memory), 2 * bytes) {
                lock(&arguments.memory).free();
                return Ok(arguments);
            }
            batches.push(batch);
        }
        Ok(Self {
            whole: Some(concat(batches)?),
            ..arguments
        })
    }

    pub fn rows(&self) -> usize {
        self.starts[self.starts.len() - 1]
    }

    /// Reserves memory for what a function keeps of the whole partition.
    pub fn reserve(&self, bytes: usize) -> Result<()> {
        self.cx.reserve(
            &mut lock(&self.memory),
            bytes,
            "What a window function keeps of one partition",
        )
    }

    /// One column, of arguments that were made with `needs_whole`.
    pub fn column(&self, place: usize) -> Result<ArrayRef> {
        let whole = self
            .whole
            .as_ref()
            .ok_or_else(|| Error::internal("A window's arguments are not in memory."))?;
        Ok(whole.columns[place].to_array())
    }

    /// The rows in which a column is not NULL.
    pub fn rows_with_value(&self, place: usize) -> Result<Vec<u32>> {
        let mut rows = Vec::new();
        for (block, ends) in self.starts.windows(2).enumerate() {
            let before = rows.len();
            let start = ends[0] as u32;
            match (self.load)(block)?.columns[place].validity() {
                Some(valid) => rows.extend(
                    set_indexes(valid.inner())
                        .into_iter()
                        .map(|row| start + row),
                ),
                None => rows.extend(start..ends[1] as u32),
            }
            self.reserve(4 * (rows.len() - before))?;
        }
        Ok(rows)
    }

    fn block(&self, number: usize) -> Result<Batch> {
        let known = {
            let mut recent = lock(&self.recent);
            let place = recent.iter().position(|(other, _)| *other == number);
            place.and_then(|place| recent.remove(place))
        };
        let batch = known.map_or_else(|| (self.load)(number), |(_, batch)| Ok(batch))?;
        let mut recent = lock(&self.recent);
        recent.push_front((number, batch.clone()));
        recent.truncate(KEPT_BLOCKS * self.cx.threads());
        Ok(batch)
    }

    /// These rows. A NULL among them gives NULLs.
    pub fn select(&self, rows: &UInt32Array) -> Result<Batch> {
        if let Some(whole) = &self.whole {
            return Ok(whole.select(rows));
        }
        // The blocks that are read are put together. Each is listed with where its rows start among
        // those.
        let mut blocks = Vec::<(usize, usize)>::new();
        let mut count = 0;
        let mut last = (0..0, 0);
        let mut place_of = |row: usize| {
            if !last.0.contains(&row) {
                let block = self.starts.partition_point(|&start| start <= row) - 1;
                let own = self.starts[block]..self.starts[block + 1];
                let first = blocks
                    .iter()
                    .rfind(|(other, _)| *other == block)
                    .map(|(_, first)| *first)
                    .unwrap_or_else(|| {
                        blocks.push((block, count));
                        count += own.len();
                        count - own.len()
                    });
                last = (own, first);
            }
            (last.1 + row - last.0.start) as u32
        };
        let places = rows.values().iter().enumerate().map(|(at, &row)| {
            if rows.is_valid(at) {
                place_of(row as usize)
            } else {
                0
            }
        });
        let places = UInt32Array::new(places.collect(), rows.nulls().cloned());
        blocks.extend(blocks.is_empty().then_some((0, 0)));
        Ok(concat(
            blocks
                .into_iter()
                .map(|(block, _)| self.block(block))
                .collect::<Result<_>>()?,
        )?
        .select(&places))
    }
}
