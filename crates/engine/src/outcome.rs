//! What a statement gives.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use arrow::array::{ArrayRef, StringViewArray};
use tenon_compute::{Batch, Error, Field, Result, Scalar, SqlType, TimeZone, lock};
use tenon_diagnosis::Answer;
use tenon_frontend::syntax::{Query, Statement};
use tenon_plan::{MemoryTable, Table};

use crate::Session;

/// What a statement gives.
pub enum Outcome {
    /// A result, which is computed as it is read.
    Rows(Rows),
    /// A plan or a diagnosis.
    Report {
        /// For people.
        text: String,
        /// The same for programs.
        data: Rows,
    },
    /// The statement is done, and wrote this many rows if it writes.
    Done(Option<u64>),
}

impl Outcome {
    /// Its rows, in memory. A statement without a result has no columns.
    #[doc(hidden)]
    pub fn into_table(self) -> Result<MemoryTable> {
        let (Self::Rows(rows) | Self::Report { data: rows, .. }) = self else {
            return Ok(MemoryTable::new(Vec::new(), Vec::new()));
        };
        let fields = rows.fields().to_vec();
        let mut batches = Vec::new();
        rows.for_each(|batch| {
            batches.push(batch);
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(MemoryTable::new(fields, batches))
    }

    /// The outcome of an inquiry. A query that is left to run is given to `run`.
    #[doc(hidden)]
    pub fn of_answer(answer: Answer, run: impl FnOnce(Query) -> Result<Rows>) -> Result<Self> {
        let constants = |query| match Session::with_settings([("tenon.threads", "1")])?
            .execute_statement(Statement::Query(query))?
        {
            Self::Rows(rows) => Ok(rows),
            _ => Err(Error::internal("A query gave no rows.")),
        };
        Ok(match answer {
            Answer::Report(text, data) => Self::Report {
                text,
                data: constants(data)?,
            },
            Answer::Table(table) => Self::Rows(constants(table)?),
            Answer::Rows(query) => Self::Rows(run(query)?),
        })
    }
}

/// Takes the batches of a result, in order, and says whether it wants more.
pub type BatchConsumer<'a> = &'a mut (dyn FnMut(Batch) -> Result<ControlFlow<()>> + Send);

/// Hands one batch on, in its turn, and says whether more are wanted.
type Delivery<'a> = Box<dyn FnOnce() -> Result<ControlFlow<()>> + Send + 'a>;

/// Does for a batch what any thread can do, in any order.
type Preparer<'a> = &'a (dyn Fn(Batch) -> Result<Delivery<'a>> + Sync);

/// A result that has not been read yet.
pub struct Rows {
    fields: Vec<Field>,
    time_zone: TimeZone,
    threads: usize,
    produce: Box<dyn FnOnce(Preparer) -> Result<()> + Send>,
}

impl Rows {
    /// A result whose batches `produce` gives to its argument.
    pub fn new(
        fields: Vec<Field>,
        time_zone: TimeZone,
        produce: impl FnOnce(BatchConsumer) -> Result<()> + Send + 'static,
    ) -> Self {
        Self::in_parallel(fields, time_zone, 1, |prepare| {
            produce(&mut |batch| prepare(batch)?())
        })
    }

    /// A result whose batches `produce` prepares on so many `threads`, and delivers in order.
    pub(crate) fn in_parallel(
        fields: Vec<Field>,
        time_zone: TimeZone,
        threads: usize,
        produce: impl FnOnce(Preparer) -> Result<()> + Send + 'static,
    ) -> Self {
        Self {
            fields,
            time_zone,
            threads,
            produce: Box::new(produce),
        }
    }

    /// A result of text.
    pub(crate) fn of_text<const N: usize>(
        names: [&str; N],
        rows: impl IntoIterator<Item = [Option<String>; N]>,
    ) -> Self {
        let rows: Vec<_> = rows.into_iter().collect();
        let column = |place: usize| {
            Arc::new(
                rows.iter()
                    .map(|row| row[place].as_deref())
                    .collect::<StringViewArray>(),
            ) as ArrayRef
        };
        MemoryTable::of_columns(
            (0..N)
                .map(|place| (names[place], SqlType::String, column(place)))
                .collect(),
        )
        .into()
    }

    /// The columns' names and types.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// The zone in which timestamps are shown.
    pub fn time_zone(&self) -> &TimeZone {
        &self.time_zone
    }

    /// How many threads its query may use, and so may whoever works on the rows.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Computes the rows, and gives them to `consume` until it breaks.
    pub fn for_each(
        self,
        consume: impl FnMut(Batch) -> Result<ControlFlow<()>> + Send,
    ) -> Result<()> {
        self.for_each_prepared(Ok, consume)
    }

    /// As [`Self::for_each`], with what `prepare` makes of each batch. That runs on all threads, and
    /// `consume` on one at a time.
    pub fn for_each_prepared<T: Send>(
        self,
        prepare: impl Fn(Batch) -> Result<T> + Sync,
        consume: impl FnMut(T) -> Result<ControlFlow<()>> + Send,
    ) -> Result<()> {
        let consume = &Mutex::new(consume);
        (self.produce)(&|batch| {
            let prepared = prepare(batch)?;
            Ok(Box::new(move || lock(consume)(prepared)))
        })
    }

    /// All rows, value by value. This suits small results.
    pub fn into_values(self) -> Result<Vec<Vec<Scalar>>> {
        let fields = self.fields.clone();
        let mut rows = Vec::new();
        self.for_each(|batch| {
            rows.extend(values(&fields, &batch));
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(rows)
    }
}

impl From<MemoryTable> for Rows {
    fn from(table: MemoryTable) -> Self {
        Self::new(table.fields().to_vec(), TimeZone::UTC, move |consume| {
            for batch in table.batches() {
                if consume(batch.clone())?.is_break() {
                    break;
                }
            }
            Ok(())
        })
    }
}

/// The rows of `batch`, value by value.
pub(crate) fn values(fields: &[Field], batch: &Batch) -> Vec<Vec<Scalar>> {
    let arrays = batch.to_arrays();
    let row = |row| {
        fields
            .iter()
            .zip(&arrays)
            .map(|(field, array)| Scalar::new(field.data_type.clone(), array, row))
            .collect()
    };
    (0..batch.rows).map(row).collect()
}
