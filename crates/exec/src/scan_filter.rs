//! The tests that a scan runs on its rows: the query's conditions, and the filters of joins above it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow::array::{Array, ArrayRef, AsArray, UInt8Array};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::UInt8Type;
use tenon_compute::gather::{look_up_each, value_at};
use tenon_compute::source::ScanFilter;
use tenon_compute::{Batch, Column, Result};
use tenon_plan::{Attribute, Dictionaries, Expr, Op, Predicate};

use super::filter::KeySet;

/// A larger dictionary has nearly a value for each row of its row group.
const MAX_DICTIONARY_VALUES: usize = 1 << 15;

enum Test {
    Condition(Predicate),
    /// It is optional, and used only while it drops enough rows to pay for itself.
    Keys(Arc<KeySet>),
}

impl Test {
    fn run(&self, batch: &Batch) -> Result<BooleanBuffer> {
        match self {
            Self::Condition(predicate) => predicate.test(batch),
            Self::Keys(keys) => Ok(keys.test(&batch.columns[0].to_array())),
        }
    }

    /// A byte for each of `values`, which is 1 where it passes. Bytes are looked up faster than bits.
    fn verdicts(&self, values: &ArrayRef) -> Option<ArrayRef> {
        let batch = Batch::from_arrays([values.clone()], values.len());
        // A dictionary may hold values that no row has. If one fails, the rows decide.
        let passed = self.run(&batch).ok()?;
        let bytes: Vec<u8> = passed.iter().map(u8::from).collect();
        Some(Arc::new(UInt8Array::from(bytes)))
    }
}

/// A test, and what it has seen so far.
pub struct RowFilter {
    columns: Vec<usize>,
    test: Test,
    /// Present if it reads one column of a fixed width, and lets no NULL pass.
    dictionaries: Option<Dictionaries>,
    may_move: bool,
    tested: AtomicU64,
    passed: AtomicU64,
    skipped: AtomicU64,
}

impl RowFilter {
    fn new(columns: Vec<usize>, test: Test, uses_dictionaries: bool, may_move: bool) -> Self {
        Self {
            columns,
            test,
            dictionaries: uses_dictionaries.then(Dictionaries::default),
            may_move,
            tested: 0.into(),
            passed: 0.into(),
            skipped: 0.into(),
        }
    }

    /// The filter for `conjuncts`, whose `layout` is at these `columns` of the table. Unless it
    /// `is_guard` of one that can fail, it may change places with others.
    pub fn of_conjuncts(
        conjuncts: &[Expr],
        layout: &[Attribute],
        columns: Vec<usize>,
        is_guard: bool,
    ) -> Result<Self> {
        let predicate = Predicate::new(conjuncts, layout)?;
        let is_fixed = |column: &Attribute| column.data_type.to_arrow().is_primitive();
        let calls = |conjunct: &Expr| conjunct.any(&mut |part| matches!(part.op, Op::Call(_)));
        let is_cheap = layout.iter().all(is_fixed) && !conjuncts.iter().any(calls);
        let uses_dictionaries = match layout {
            [only] if is_cheap => {
                let columns = vec![Column::nulls(&only.data_type.to_arrow(), 1)];
                let passed = predicate.test(&Batch { columns, rows: 1 });
                passed.is_ok_and(|passed| !passed.value(0))
            }
            _ => false,
        };
        let test = Test::Condition(predicate);
        Ok(Self::new(
            columns,
            test,
            uses_dictionaries,
            is_cheap && !is_guard,
        ))
    }

    /// The filter of a join, for this `column` of the table.
    pub fn of_keys(keys: Arc<KeySet>, column: usize) -> Self {
        Self::new(vec![column], Test::Keys(keys), true, true)
    }

    pub fn dropped_rows(&self) -> u64 {
        self.tested.load(Relaxed) - self.passed.load(Relaxed)
    }

    /// Which rows pass, if they come with a dictionary that is worth testing in their place.
    fn test_by_dictionary(&self, batch: &Batch) -> Option<BooleanBuffer> {
        let [Column::Indexed(values, indexes)] = batch.columns.as_slice() else {
            return None;
        };
        let dictionaries = self.dictionaries.as_ref()?;
        if values.len() > MAX_DICTIONARY_VALUES {
            return None;
        }
        let verdicts = dictionaries.results(values, batch.rows, || self.test.verdicts(values))?;
        let verdicts = &verdicts.as_primitive::<UInt8Type>().values()[..];
        let passes = move |index: u32| value_at(verdicts, index as usize) & 1 == 1;
        let passed = look_up_each(indexes.values(), passes);
        Some(match indexes.nulls() {
            Some(valid) => &passed & valid.inner(),
            None => passed,
        })
    }
}

impl ScanFilter for RowFilter {
    fn columns(&self) -> &[usize] {
        &self.columns
    }

    fn test(&self, batch: &Batch) -> Result<BooleanBuffer> {
        let passed = match self.test_by_dictionary(batch) {
            Some(passed) => passed,
            None => self.test.run(&batch.clone().with_numbers_gathered())?,
        };
        let count = passed.count_set_bits();
        self.tested.fetch_add(batch.rows as u64, Relaxed);
        self.passed.fetch_add(count as u64, Relaxed);
        Ok(passed)
    }

    fn is_active(&self) -> bool {
        /// An idle filter is still tried this seldom, since later rows may differ.
        const RETRY: u64 = 64;
        matches!(self.test, Test::Condition(_))
            || self.passed.load(Relaxed) * 3 <= self.tested.load(Relaxed) * 2
            || self.skipped.fetch_add(1, Relaxed) % RETRY == RETRY - 1
    }

    fn passing_share(&self) -> Option<f64> {
        let share = self.passed.load(Relaxed) as f64 / self.tested.load(Relaxed).max(1) as f64;
        self.may_move.then_some(share)
    }
}
