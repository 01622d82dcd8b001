//! Noticing, while a query runs, the mistakes that Tenon warns of. A watch stops once it has seen enough, so its
//! counts are lower bounds.

use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use arrow::array::{Array, ArrayRef, AsArray, Int32Array, UInt32Array};
use arrow::datatypes::{DataType, Int32Type};
use hashbrown::{HashMap, HashSet};
use tenon_compute::{Batch, Column, Result, Scalar, SqlType, TimeZone, quote_text, text};
use tenon_plan::{Predicate, Projection, Side};

use super::filter::KeyFilter;
use super::hash::{hash_keys, mix};
use super::join::Matcher;
use super::{Context, Flow, Operator, Sink, lock};

/// A watch stops this many sightings after its first finding.
const ENOUGH: u64 = 10_000;
/// How many keys are remembered to find two spellings of one.
const MOST_SPELLINGS: usize = 500_000;

/// A value as messages show it.
pub fn value_text(value: &Scalar, zone: &TimeZone) -> String {
    const MOST_CHARACTERS: usize = 40;
    let cut = |text: &str| {
        text.char_indices().nth(MOST_CHARACTERS).map_or(text.to_string(), |(end, _)| format!("{}…", &text[..end]))
    };
    value.as_str().map_or_else(|| cut(&text::literal_header(value, zone)), |text| quote_text(&cut(text)))
}

/// The key in one row of `keys`, as messages show it.
pub fn key_text(keys: &Batch, types: &[SqlType], row: usize, zone: &TimeZone) -> String {
    let value = |(key, data_type): (&Column, &SqlType)| {
        value_text(&Scalar::new(data_type.clone(), &key.slice(row, 1).to_array(), 0), zone)
    };
    let values: Vec<String> = keys.columns.iter().zip(types).map(value).collect();
    if values.len() == 1 { values.concat() } else { format!("({})", values.join(", ")) }
}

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
    /// Which of the join's keys it is.
    pub key: usize,
    /// The position and type of the value before the cast.
    pub source: (usize, SqlType),
    pub seen: Mutex<Spellings>,
}

#[derive(Default)]
pub struct Spellings {
    /// For the hash of a key: the hash of its first spelling, and that spelling's place in `arrays`.
    first: HashMap<u64, (u64, u32, u32)>,
    arrays: Vec<ArrayRef>,
    pub merged_keys: HashSet<u64>,
    /// Two spellings, and the key that both became.
    pub example: Option<[String; 3]>,
}

/// Numbers for the rows of one side of a join, by which a sum further up knows a row that it has had before.
#[derive(Default)]
pub struct RowIds {
    next: AtomicU64,
    /// The sums that still look at them.
    pub readers: AtomicU64,
}

/// What one join looks out for.
pub struct JoinWatch {
    pub time_zone: TimeZone,
    pub many_to_many: Option<Mutex<ManyToMany>>,
    pub casts: Vec<CastWatch>,
    /// For the left and the right side. Each adds a column to the join's output.
    pub row_ids: [Option<Arc<RowIds>>; 2],
    /// For the join that finds a NULL in the subquery of `NOT IN`: the rows that it dropped.
    pub dropped_rows: Option<AtomicU64>,
    pub has_seen_enough: AtomicBool,
}

/// What a watch keeps for each row of a table of build rows.
pub struct Sightings {
    rows: usize,
    first_id: OnceLock<u64>,
    /// How often the row was the first of several matches of a probe row.
    counts: OnceLock<Vec<AtomicU8>>,
}

/// Pairs that matched.
pub struct Pairs<'a> {
    pub matcher: &'a Matcher,
    pub probe: &'a Batch,
    pub build: &'a Batch,
    pub probe_rows: Option<&'a UInt32Array>,
    pub build_rows: &'a UInt32Array,
    /// Whether a probe row may be in several of them.
    pub may_repeat: bool,
}

impl Pairs<'_> {
    /// The stretches of pairs that share their probe row.
    fn repeats(&self) -> impl Iterator<Item = std::ops::Range<usize>> {
        let (rows, mut end) = (self.probe_rows.filter(|_| self.may_repeat).map_or(&[][..], |rows| rows.values()), 0);
        rows.chunk_by(|a, b| a == b).filter_map(move |same| {
            end += same.len();
            (same.len() > 1).then_some(end - same.len()..end)
        })
    }

    fn column(&self, side: Side, position: usize) -> Column {
        match self.probe_rows {
            _ if side == self.matcher.build_side => self.build.columns[position].select(self.build_rows),
            Some(rows) => self.probe.columns[position].select(rows),
            None => self.probe.columns[position].clone(),
        }
    }
}

impl JoinWatch {
    /// A watch that looks out for nothing.
    pub fn idle(time_zone: TimeZone) -> Self {
        Self {
            time_zone,
            many_to_many: None,
            casts: Vec::new(),
            row_ids: [None, None],
            dropped_rows: None,
            has_seen_enough: false.into(),
        }
    }

    pub fn new_sightings(&self, rows: usize) -> Sightings {
        Sightings { rows, first_id: OnceLock::new(), counts: OnceLock::new() }
    }

    /// Notes that of `rows` rows, those of `output` came out without a partner.
    pub fn saw_unpaired(&self, rows: usize, output: &mut Batch) {
        self.dropped_rows.iter().for_each(|dropped| _ = dropped.fetch_add((rows - output.rows) as u64, Relaxed));
        output.columns.extend(self.row_ids.iter().flatten().map(|_| Column::nulls(&DataType::Int32, output.rows)));
    }

    pub fn saw_pairs(&self, pairs: &Pairs, sightings: &Sightings, output: &mut Batch) -> Result<()> {
        if let Some(found) =
            self.many_to_many.as_ref().filter(|_| pairs.may_repeat && !self.has_seen_enough.load(Relaxed))
        {
            self.look_for_many_to_many(pairs, sightings, found)?;
        }
        self.casts.iter().try_for_each(|cast| self.look_for_spellings(pairs, cast))?;
        for (side, ids) in Side::BOTH.into_iter().zip(&self.row_ids) {
            let Some(ids) = ids else { continue };
            let is_read = ids.readers.load(Relaxed) > 0 && ids.next.load(Relaxed) < Seen::MOST_IDS / 2;
            let numbered = is_read.then(|| ids.of(pairs, side, sightings)).flatten();
            output.columns.push(
                numbered
                    .map_or_else(|| Column::nulls(&DataType::Int32, output.rows), |ids| Column::Flat(Arc::new(ids))),
            );
        }
        Ok(())
    }

    fn look_for_many_to_many(&self, pairs: &Pairs, sightings: &Sightings, found: &Mutex<ManyToMany>) -> Result<()> {
        let mut again = Vec::new();
        for repeat in pairs.repeats() {
            let row = pairs.build_rows.value(repeat.start);
            let count =
                &sightings.counts.get_or_init(|| (0..sightings.rows).map(|_| AtomicU8::new(0)).collect())[row as usize];
            let before = count.fetch_update(Relaxed, Relaxed, |count| count.checked_add(1)).unwrap_or(u8::MAX);
            again.extend((before > 0).then_some((row, [u64::from(before) + 1, repeat.len() as u64])));
        }
        let Some(worst) = (0..again.len()).max_by_key(|&place| again[place].1.iter().product::<u64>()) else {
            return Ok(());
        };
        let keys = pairs
            .build
            .project(&pairs.matcher.build().keys)
            .select(&again.iter().map(|(row, _)| *row).collect::<Vec<_>>().into());
        let (mut found, mut rows) = (lock(found), again[worst].1);
        found.keys.extend(hash_keys(&keys.columns, keys.rows)?);
        if found.example.as_ref().is_none_or(|(_, known)| known[0] * known[1] < rows[0] * rows[1]) {
            rows.rotate_left(usize::from(pairs.matcher.build_side == Side::Left));
            found.example = Some((key_text(&keys, &pairs.matcher.key_types, worst, &self.time_zone), rows));
        }
        found.sightings += again.len() as u64;
        self.has_seen_enough.store(found.sightings >= ENOUGH, Relaxed);
        Ok(())
    }

    fn look_for_spellings(&self, pairs: &Pairs, cast: &CastWatch) -> Result<()> {
        let (position, source_type) = &cast.source;
        let (sources, keys) = (
            pairs.column(cast.side, *position).gathered(),
            pairs.column(cast.side, pairs.matcher.input(cast.side).keys[cast.key]),
        );
        let (source_hashes, key_hashes) = (hash_keys([&sources], sources.rows())?, hash_keys([&keys], keys.rows())?);
        let sources =
            super::held::compact(&Batch { rows: sources.rows(), columns: vec![sources] })?.0.columns[0].to_array();
        let seen = &mut *lock(&cast.seen);
        let known = seen.first.len();
        seen.arrays.push(sources.clone());
        for row in (0..sources.len()).filter(|&row| pairs.build_rows.is_valid(row) && sources.is_valid(row)) {
            match seen.first.get(&key_hashes[row]) {
                None if known < MOST_SPELLINGS => {
                    _ = seen
                        .first
                        .insert(key_hashes[row], (source_hashes[row], seen.arrays.len() as u32 - 1, row as u32))
                }
                Some(&(first, array, place)) if first != source_hashes[row] => {
                    seen.merged_keys.insert(key_hashes[row]);
                    let key = Scalar::new(pairs.matcher.key_types[cast.key].clone(), &keys.slice(row, 1).to_array(), 0);
                    let spelling = |array: &ArrayRef, row: usize| Scalar::new(source_type.clone(), array, row);
                    let values = [spelling(&seen.arrays[array as usize], place as usize), spelling(&sources, row), key];
                    seen.example.get_or_insert_with(|| values.map(|value| value_text(&value, &self.time_zone)));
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
    fn of(&self, pairs: &Pairs, side: Side, sightings: &Sightings) -> Option<Int32Array> {
        if side == pairs.matcher.build_side {
            let first = *sightings.first_id.get_or_init(|| self.next.fetch_add(sightings.rows as u64, Relaxed)) as u32;
            return Some(pairs.build_rows.unary(|row| first.wrapping_add(row) as i32));
        }
        let repeats: Vec<_> = pairs.repeats().collect();
        if repeats.is_empty() {
            return None;
        }
        let (first, mut ids) =
            (self.next.fetch_add(repeats.len() as u64, Relaxed) as i32, vec![None; pairs.build_rows.len()]);
        repeats.into_iter().zip(first..).for_each(|(repeat, id)| ids[repeat].fill(Some(id)));
        Some(ids.into())
    }
}

/// What was seen of rows that a sum added more than once.
#[derive(Default)]
pub struct RepeatedSum {
    /// The values that were added beyond each row's first.
    pub extra_values: AtomicU64,
    pub example_key: OnceLock<String>,
}

/// A sum or an average whose values all come from one side of a join.
pub struct SumWatch {
    pub ids: Arc<RowIds>,
    /// The positions in the aggregation's input of the row ids, and of the join's keys.
    pub id_column: usize,
    pub keys: Vec<usize>,
    pub key_types: Vec<SqlType>,
    /// The rows whose value is added.
    pub counts: Predicate,
    /// The keys of the groups. A row that is added once in each of several is not added twice.
    pub groups: Option<Projection>,
    pub found: Arc<RepeatedSum>,
    pub is_done: AtomicBool,
}

/// A slot for each id, in pages that are made when first needed.
struct Slots<T>(Vec<OnceLock<Vec<T>>>);

impl<T: Default> Slots<T> {
    const PAGE: usize = 1 << 20;

    fn new(ids: u64) -> Self {
        Self((0..ids as usize / Self::PAGE).map(|_| OnceLock::new()).collect())
    }

    fn get(&self, id: u32) -> Option<&T> {
        let page = self.0.get(id as usize / Self::PAGE)?;
        Some(&page.get_or_init(|| (0..Self::PAGE).map(|_| T::default()).collect())[id as usize % Self::PAGE])
    }
}

/// The rows that a sum has added.
struct Seen {
    flags: Slots<AtomicBool>,
    /// With groups: the hash of each row's first one, and the further ones.
    first_groups: Slots<AtomicU32>,
    later_groups: Mutex<HashSet<(u32, u32)>>,
}

impl Seen {
    const MOST_IDS: u64 = 1 << 28;
    const MOST_GROUPED_IDS: u64 = 1 << 24;

    fn new() -> Self {
        Self {
            flags: Slots::new(Self::MOST_IDS),
            first_groups: Slots::new(Self::MOST_GROUPED_IDS),
            later_groups: Mutex::default(),
        }
    }

    /// Notes the row, and tells whether it was there already.
    fn replace(&self, id: u32) -> bool {
        self.flags.get(id).is_some_and(|flag| {
            flag.load(Relaxed) || {
                flag.store(true, Relaxed);
                false
            }
        })
    }

    /// Those of `rows` whose id was in their group already.
    fn replace_in_groups(&self, rows: impl Iterator<Item = usize>, ids: &[i32], groups: &[u64]) -> Vec<usize> {
        let (mut again, mut elsewhere) = (Vec::new(), Vec::new());
        for row in rows {
            let (id, group) = (ids[row] as u32, (mix(groups[row]) >> 32) as u32 | 1);
            let Some(first) = self.first_groups.get(id) else { continue };
            match first.load(Relaxed) {
                0 => first.store(group, Relaxed),
                known if known == group => again.push(row),
                _ => elsewhere.push((row, (id, group))),
            }
        }
        if !elsewhere.is_empty() {
            let mut later = lock(&self.later_groups);
            again.extend(elsewhere.into_iter().filter(|(_, pair)| !later.insert(*pair)).map(|(row, _)| row));
        }
        again
    }

    /// Whether rows are spread over groups so often that following them would cost more than it tells.
    fn is_full(&self) -> bool {
        lock(&self.later_groups).len() as u64 >= 10 * ENOUGH
    }
}

impl SumWatch {
    fn look(&self, batch: &Batch, seen: &Seen, zone: &TimeZone) -> Result<()> {
        let ids = &batch.columns[self.id_column];
        if matches!(ids, Column::Constant(..)) || self.is_done.load(Relaxed) {
            return Ok(());
        }
        let (ids, counts) = (ids.to_array(), self.counts.test(batch)?);
        let counts = ids.nulls().map_or(counts.clone(), |valid| &counts & valid.inner());
        let ids = ids.as_primitive::<Int32Type>().values();
        let again: Vec<usize> = match &self.groups {
            None => counts.set_indices().filter(|&row| seen.replace(ids[row] as u32)).collect(),
            Some(groups) => {
                let hashes = hash_keys(&groups.evaluate(batch)?.columns, batch.rows)?;
                seen.replace_in_groups(counts.set_indices(), ids, &hashes)
            }
        };
        if let Some(&row) = again.first() {
            self.found.example_key.get_or_init(|| key_text(&batch.project(&self.keys), &self.key_types, row, zone));
            self.found.extra_values.fetch_add(again.len() as u64, Relaxed);
        }
        let has_enough = self.found.extra_values.load(Relaxed) >= ENOUGH || (self.groups.is_some() && seen.is_full());
        if has_enough && !self.is_done.swap(true, Relaxed) {
            self.ids.readers.fetch_sub(1, Relaxed);
        }
        Ok(())
    }
}

/// Passes its input on, past the watches.
pub struct WatchSums(pub Vec<SumWatch>);

impl Operator for WatchSums {
    fn run(&self, cx: &Context, filters: &[KeyFilter], sink: Sink) -> Flow {
        let watches: Vec<(&SumWatch, Seen)> = self.0.iter().map(|watch| (watch, Seen::new())).collect();
        cx.run_input(0, filters, &|task, batch| {
            watches.iter().try_for_each(|(watch, seen)| watch.look(&batch, seen, &cx.execution.files.time_zone))?;
            sink(task, batch)
        })
    }
}
