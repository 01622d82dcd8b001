//! Dropping, before a window's sort, the rows that cannot be among the first of their partition.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::SortOptions;
use arrow::datatypes::{DataType, Decimal128Type};
use tenon_compute::memory::Reservation;
use tenon_compute::{Batch, Result};
use tenon_plan::Projection;

use crate::aggregate::Groups;
use crate::filter::KeyFilter;
use crate::hash::{as_bytes, exact_ranks};
use crate::{Context, Flow, Operator, Sink};

/// With more partitions than leave room for this many codes, few rows would go, at a high price.
const MAX_CODES: usize = 1 << 17;

/// Passes a superset of the rows whose rank is at most `count`, in their order.
pub struct Top {
    /// The keys of the partitions, then the first key of the order.
    pub keys: Projection,
    pub key_types: Vec<DataType>,
    pub options: SortOptions,
    pub count: usize,
    /// Whether rows that tie count once, as in `dense_rank`.
    pub is_dense: bool,
}

/// What one thread has seen.
struct Leaders {
    partitions: Groups,
    /// For each partition, its `count` least codes in ascending order.
    codes: Vec<i64>,
    memory: Reservation,
}

/// For each value a number that is less only where the value is, if its type has such.
fn codes(array: &ArrayRef) -> Option<Vec<i64>> {
    if let Some(decimals) = array.as_primitive_opt::<Decimal128Type>() {
        let clamped = |&digits: &i128| digits.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        return Some(decimals.values().iter().map(clamped).collect());
    }
    let Some(texts) = as_bytes(array) else {
        return Some(exact_ranks(array)?.to_vec());
    };
    let start = |text: Option<&[u8]>| {
        let mut word = [0; 8];
        let bytes = text.unwrap_or_default();
        word.iter_mut()
            .zip(bytes)
            .for_each(|(to, from)| *to = *from);
        i64::from_be_bytes(word) ^ i64::MIN
    };
    Some(texts.iter().map(start).collect())
}

impl Top {
    /// The codes of `array` in the window's direction.
    fn directed_codes(&self, array: &ArrayRef) -> Option<Vec<i64>> {
        let mut codes = codes(array)?;
        if self.options.descending {
            codes.iter_mut().for_each(|code| *code = !*code);
        }
        let null_code = if self.options.nulls_first {
            i64::MIN
        } else {
            i64::MAX
        };
        if let Some(valid) = array.nulls() {
            (!valid.inner())
                .set_indices()
                .for_each(|row| codes[row] = null_code);
        }
        Some(codes)
    }

    /// The rows of `batch` that fewer than `count` rows so far come before, unless that is unknown.
    fn contenders(&self, leaders: &mut Leaders, batch: &Batch) -> Result<Option<BooleanBuffer>> {
        let keys = self.keys.evaluate(batch)?.columns;
        let (partition, order) = keys.split_at(self.key_types.len());
        let Some(codes) = self.directed_codes(&order[0].to_array()) else {
            return Ok(None);
        };
        let ids = match partition {
            [] => vec![0; batch.rows],
            keys => leaders.partitions.ids(keys)?,
        };
        let size = leaders.partitions.count().max(1) * self.count;
        if size > MAX_CODES {
            return Ok(None);
        }
        leaders.codes.resize(size, i64::MAX);
        let least =
            |row: usize| ids[row] as usize * self.count..(ids[row] as usize + 1) * self.count;
        for (row, &code) in codes.iter().enumerate() {
            let least = &mut leaders.codes[least(row)];
            if code >= least[self.count - 1] {
                continue;
            }
            let place = least.partition_point(|&other| other < code);
            if !self.is_dense || least[place] != code {
                least.copy_within(place..self.count - 1, place + 1);
                least[place] = code;
            }
        }
        let may_lead = |row: usize| codes[row] <= leaders.codes[least(row).end - 1];
        Ok(Some(BooleanBuffer::collect_bool(batch.rows, may_lead)))
    }
}

impl Operator for Top {
    fn run(&self, cx: &Context, _: &[KeyFilter], sink: Sink) -> Flow {
        let new_leaders = || {
            let collides = cx.execution.tuning.collides_hashes;
            Some(Leaders {
                partitions: Groups::new(&self.key_types, collides).ok()?,
                codes: Vec::new(),
                memory: cx.memory.reservation(),
            })
        };
        let workers = cx.per_worker(new_leaders);
        cx.run_input(0, &[], &|task, batch| {
            let mut own = workers.of(task);
            let Some(leaders) = &mut *own else {
                return sink(task, batch);
            };
            let contenders = self.contenders(leaders, &batch)?;
            let bytes = leaders.partitions.bytes() + size_of_val(&leaders.codes[..]);
            let growth = bytes.saturating_sub(leaders.memory.bytes());
            // A thread that gives up passes all further rows.
            if contenders.is_none() || !leaders.memory.try_grow(growth) {
                *own = None;
            }
            match contenders {
                Some(contenders) => sink(task, batch.filter(&contenders)),
                None => sink(task, batch),
            }
        })
    }
}
