//! What is watched within a join: keys that repeat on both sides, and keys that a cast made equal.
//! A watch stops once it has seen enough, so its counts are lower bounds.

use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use arrow::array::{Array, ArrayRef, Int32Array};
use arrow::datatypes::DataType;
use hashbrown::{HashMap, HashSet};
use tenon_compute::figures::{key_text, value_text};
use tenon_compute::{Batch, Column, Result, Scalar, SqlType, TimeZone, lock};
use tenon_exec::observer::{JoinObserver, PairObserver, Pairs};
use tenon_exec::{compact, hash_keys};
use tenon_plan::{Expr, Side};

use super::overlaps::OverlapWatch;

/// No more rows than this are numbered.
pub const MAX_ROW_IDS: u64 = 1 << 28;
/// A watch stops this many sightings after its first finding.
pub const ENOUGH: u64 = 10_000;
/// How many keys are remembered to find two spellings of one.
const MAX_SPELLINGS: usize = 500_000;

/// What was seen of keys that repeat on both sides.
#[derive(Default)]
pub struct ManyToMany {
    pub keys: HashSet<u64>,
    /// The worst key, with its rows on the left and on the right.
    pub example: Option<(String, [u64; 2])>,
    sightings: u64,
}

/// A key that is an implicit cast of a column.
pub struct CastWatch {
    pub side: Side,
    /// The cast.
    pub key: Expr,
    /// The place of the cast among the values that are observed of that side. The value before it
    /// comes next.
    pub observed: usize,
    pub seen: Mutex<Spellings>,
}

#[derive(Default)]
pub struct Spellings {
    /// For the hash of a key: the hash of its first spelling, and that spelling's place in
    /// `arrays`.
    first: HashMap<u64, (u64, u32, u32)>,
    arrays: Vec<ArrayRef>,
    pub merged_keys: HashSet<u64>,
    /// Two spellings, and the key that both became.
    pub example: Option<[String; 3]>,
}

/// Numbers for the rows of one side of a join, by which a sum further up knows a row that it has
/// had before.
#[derive(Default)]
pub struct RowIds {
    next: AtomicU64,
    /// The sums that still look at them.
    pub readers: AtomicU64,
}

/// What one join looks out for.
pub struct JoinWatch {
    pub time_zone: TimeZone,
    pub key_types: Vec<SqlType>,
    pub many_to_many: Option<Mutex<ManyToMany>>,
    pub overlaps: Option<OverlapWatch>,
    pub casts: Vec<CastWatch>,
    /// For the left and the right side. Each adds a column to the join's output.
    pub row_ids: [Option<Arc<RowIds>>; 2],
    /// For the join that finds a NULL in the subquery of `NOT IN`: the rows that it dropped.
    pub dropped_rows: Option<AtomicU64>,
    pub has_seen_enough: AtomicBool,
}

/// What a watch keeps for each row of a table of build rows.
struct TableWatch {
    join: Arc<JoinWatch>,
    rows: usize,
    first_id: OnceLock<u64>,
    /// How often the row was the first of several matches of a probe row. A watch of overlaps notes
    /// here whether it has matched at all.
    counts: OnceLock<Vec<AtomicU8>>,
}

impl JoinObserver for JoinWatch {
    fn begin_table(self: Arc<Self>, rows: usize) -> Box<dyn PairObserver> {
        Box::new(TableWatch {
            join: self,
            rows,
            first_id: OnceLock::new(),
            counts: OnceLock::new(),
        })
    }

    fn saw_unpaired(&self, rows: usize, output: &mut Batch) {
        if let Some(dropped) = &self.dropped_rows {
            dropped.fetch_add((rows - output.rows) as u64, Relaxed);
        }
        output.columns.extend(
            self.row_ids
                .iter()
                .flatten()
                .map(|_| Column::nulls(&DataType::Int32, output.rows)),
        );
    }

    fn appends_columns(&self) -> bool {
        self.row_ids.iter().any(Option::is_some)
    }
}

impl TableWatch {
    fn counts(&self) -> &[AtomicU8] {
        self.counts
            .get_or_init(|| (0..self.rows).map(|_| AtomicU8::new(0)).collect())
    }
}

impl PairObserver for TableWatch {
    fn saw_pairs(&self, pairs: &Pairs, output: &mut Batch) -> Result<()> {
        self.join.look(pairs, self, output)
    }
}

impl JoinWatch {
    /// Whether it has seen keys that repeat on both sides, or ranges that overlap.
    pub fn has_found_repeats(&self) -> bool {
        self.many_to_many
            .as_ref()
            .is_some_and(|found| lock(found).example.is_some())
            || self
                .overlaps
                .as_ref()
                .is_some_and(|watch| watch.example.get().is_some())
    }

    fn look(&self, pairs: &Pairs, table: &TableWatch, output: &mut Batch) -> Result<()> {
        if let Some(found) = self
            .many_to_many
            .as_ref()
            .filter(|_| pairs.may_repeat && !self.has_seen_enough.load(Relaxed))
        {
            self.look_for_many_to_many(pairs, table, found)?;
        }
        if let Some(overlaps) = &self.overlaps {
            overlaps.look(pairs, || table.counts(), self);
        }
        self.casts
            .iter()
            .try_for_each(|cast| self.look_for_spellings(pairs, cast))?;
        for (side, ids) in Side::BOTH.into_iter().zip(&self.row_ids) {
            let Some(ids) = ids else { continue };
            let is_read = ids.readers.load(Relaxed) > 0 && ids.next.load(Relaxed) < MAX_ROW_IDS / 2;
            let numbered = is_read.then(|| ids.of(pairs, side, table)).flatten();
            output.columns.push(numbered.map_or_else(
                || Column::nulls(&DataType::Int32, output.rows),
                |ids| Column::Flat(Arc::new(ids)),
            ));
        }
        Ok(())
    }

    fn look_for_many_to_many(
        &self,
        pairs: &Pairs,
        table: &TableWatch,
        found: &Mutex<ManyToMany>,
    ) -> Result<()> {
        let mut again = Vec::new();
        for repeat in pairs.repeats() {
            let row = pairs.build_rows.value(repeat.start);
            let count = &table.counts()[row as usize];
            let before = count
                .fetch_update(Relaxed, Relaxed, |count| count.checked_add(1))
                .unwrap_or(u8::MAX);
            again.extend(
                (before > 0).then_some((row, [u64::from(before) + 1, repeat.len() as u64])),
            );
        }
        let Some(worst) =
            (0..again.len()).max_by_key(|&place| again[place].1.iter().product::<u64>())
        else {
            return Ok(());
        };
        let keys = pairs.build_keys(&again.iter().map(|(row, _)| *row).collect::<Vec<_>>().into());
        let mut found = lock(found);
        let mut rows = again[worst].1;
        found.keys.extend(hash_keys(&keys.columns, keys.rows)?);
        if found
            .example
            .as_ref()
            .is_none_or(|(_, known)| known[0] * known[1] < rows[0] * rows[1])
        {
            rows.rotate_left(usize::from(pairs.build_side() == Side::Left));
            found.example = Some((
                key_text(&keys, &self.key_types, worst, &self.time_zone),
                rows,
            ));
        }
        found.sightings += again.len() as u64;
        self.has_seen_enough
            .store(found.sightings >= ENOUGH, Relaxed);
        Ok(())
    }

    fn look_for_spellings(&self, pairs: &Pairs, cast: &CastWatch) -> Result<()> {
        let source_type = &cast.key.args[0].data_type;
        let keys = pairs.observed(cast.side, cast.observed);
        let sources = pairs.observed(cast.side, cast.observed + 1).gathered();
        let source_hashes = hash_keys([&sources], sources.rows())?;
        let key_hashes = hash_keys([&keys], keys.rows())?;
        let sources = compact(&Batch {
            rows: sources.rows(),
            columns: vec![sources],
        })?
        .0
        .columns[0]
            .to_array();
        let seen = &mut *lock(&cast.seen);
        let known = seen.first.len();
        seen.arrays.push(sources.clone());
        for row in (0..sources.len())
            .filter(|&row| pairs.build_rows.is_valid(row) && sources.is_valid(row))
        {
            match seen.first.get(&key_hashes[row]) {
                None if known < MAX_SPELLINGS => {
                    _ = seen.first.insert(
                        key_hashes[row],
                        (source_hashes[row], seen.arrays.len() as u32 - 1, row as u32),
                    )
                }
                Some(&(first, array, place)) if first != source_hashes[row] => {
                    seen.merged_keys.insert(key_hashes[row]);
                    let key = Scalar::new(
                        cast.key.data_type.clone(),
                        &keys.slice(row, 1).to_array(),
                        0,
                    );
                    let spelling =
                        |array: &ArrayRef, row: usize| Scalar::new(source_type.clone(), array, row);
                    let values = [
                        spelling(&seen.arrays[array as usize], place as usize),
                        spelling(&sources, row),
                        key,
                    ];
                    seen.example.get_or_insert_with(|| {
                        values.map(|value| value_text(&value, &self.time_zone))
                    });
                }
                _ => {}
            }
        }
        if seen.first.len() == known {
            seen.arrays.pop();
        }
        Ok(())
    }
}

impl RowIds {
    /// For each pair, the id of its row on `side`, or NULL for a row that is in no other pair.
    fn of(&self, pairs: &Pairs, side: Side, table: &TableWatch) -> Option<Int32Array> {
        if side == pairs.build_side() {
            let first = *table
                .first_id
                .get_or_init(|| self.next.fetch_add(table.rows as u64, Relaxed))
                as u32;
            return Some(pairs.build_rows.unary(|row| first.wrapping_add(row) as i32));
        }
        let repeats: Vec<_> = pairs.repeats().collect();
        if repeats.is_empty() {
            return None;
        }
        let first = self.next.fetch_add(repeats.len() as u64, Relaxed) as i32;
        let mut ids = vec![None; pairs.build_rows.len()];
        repeats
            .into_iter()
            .zip(first..)
            .for_each(|(repeat, id)| ids[repeat].fill(Some(id)));
        Some(ids.into())
    }
}
