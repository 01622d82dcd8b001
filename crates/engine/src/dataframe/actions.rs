//! What runs a DataFrame.

use std::io::Write;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Schema, SchemaRef};
use tenon_compute::{Error, Field, Result};
use tenon_diagnosis::{self as diagnosis, Diagnosis};
use tenon_frontend::syntax::{self, At, CreateView, ExplainMode, Statement, TableName};
use tenon_plan::IfExists;
use tenon_render::{Format, Printer};

use super::{DataFrame, DataFrameWriter, count_all};
use crate::names::Lookup;
use crate::pipeline::{self, Local};
use crate::{Interrupt, Query, Rows, statement};

/// How many rows [`DataFrame::show`] prints.
const SHOWN_ROWS: usize = 20;

/// A result's Arrow batches, in order. They are computed as they are read, and dropping this stops
/// the query.
pub struct BatchStream {
    schema: SchemaRef,
    batches: Receiver<Result<RecordBatch>>,
    interrupt: Interrupt,
}

impl BatchStream {
    /// The batches' schema.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}

impl Drop for BatchStream {
    fn drop(&mut self) {
        self.interrupt.raise();
    }
}

impl Iterator for BatchStream {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.batches.recv().ok()
    }
}

impl DataFrame {
    pub(super) fn run<T: Send>(
        &self,
        work: impl FnOnce(&Query, syntax::Query) -> Result<T> + Send,
    ) -> Result<T> {
        let relation = self.query.clone()?;
        self.session
            .begin()
            .with_parameters(self.parameters.clone())
            .run(|query| work(query, relation))
    }

    /// The columns' names and types. This checks the query, and reads no rows.
    pub fn schema(&self) -> Result<Vec<Field>> {
        self.run(|query, relation| pipeline::fields(query, &relation))
    }

    /// The columns' names.
    pub fn columns(&self) -> Result<Vec<String>> {
        Ok(self.schema()?.into_iter().map(|field| field.name).collect())
    }

    /// The result, ready to be read. [`Rows::into_values`] gives it value by value.
    pub fn rows(&self) -> Result<Rows> {
        self.start().map(|(rows, _)| rows)
    }

    fn start(&self) -> Result<(Rows, Interrupt)> {
        self.run(|query, relation| {
            Ok((
                pipeline::rows(query, pipeline::prepare(query, &relation)?),
                query.interrupt(),
            ))
        })
    }

    /// The number of rows.
    pub fn count(&self) -> Result<u64> {
        let rows = self.agg([count_all()]).rows()?.into_values()?;
        Ok(rows[0][0].as_i64().unwrap_or_default() as u64)
    }

    /// The result as a stream of Arrow batches. Strings are `Utf8View`, and decimals of up to 18
    /// digits `Decimal64`.
    pub fn stream(&self) -> Result<BatchStream> {
        let (rows, interrupt) = self.start()?;
        let schema = Arc::new(Schema::new(
            rows.fields()
                .iter()
                .map(Field::to_arrow)
                .collect::<Vec<_>>(),
        ));
        let (sender, batches) = sync_channel(2);
        let own_schema = schema.clone();
        std::thread::spawn(move || {
            let outcome = rows.for_each(|batch| {
                let options = RecordBatchOptions::new().with_row_count(Some(batch.rows));
                let batch = RecordBatch::try_new_with_options(
                    own_schema.clone(),
                    batch.to_arrays(),
                    &options,
                )?;
                Ok(if sender.send(Ok(batch)).is_ok() {
                    ControlFlow::Continue(())
                } else {
                    ControlFlow::Break(())
                })
            });
            // Nobody is left to tell if this fails.
            let _ = outcome.map_err(|error| sender.send(Err(error)));
        });
        Ok(BatchStream {
            schema,
            batches,
            interrupt,
        })
    }

    /// The whole result, as Arrow batches.
    pub fn collect(&self) -> Result<Vec<RecordBatch>> {
        self.stream()?.collect()
    }

    /// Up to `most` rows as Spark's bordered table. If there are more, a last line says so.
    pub fn show_string(&self, most: usize) -> Result<String> {
        let rows = self.rows()?;
        let mut table = Vec::new();
        let mut seen = 0_usize;
        let mut printer = Printer::new(Format::Table, rows.fields(), rows.time_zone(), &mut table);
        rows.for_each(|batch| {
            printer.write(&batch.slice(0, batch.rows.min(most - seen)))?;
            seen += batch.rows;
            Ok(if seen > most {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            })
        })?;
        printer.finish()?;
        let footer = if seen > most {
            format!(
                "only showing top {}\n",
                tenon_compute::figures::counted(most as u64, "row")
            )
        } else {
            String::new()
        };
        Ok(format!(
            "{}\n{footer}",
            String::from_utf8_lossy(&table).trim_end()
        ))
    }

    /// Prints the first 20 rows on standard output.
    pub fn show(&self) -> Result<()> {
        let table = self.show_string(SHOWN_ROWS)?;
        writeln!(std::io::stdout(), "{table}").map_err(|cause| {
            Error::new(
                "OUTPUT_FAILED",
                format!("The table could not be printed: {cause}."),
            )
        })
    }

    /// The plan, as `EXPLAIN` draws it.
    pub fn explain(&self, mode: ExplainMode) -> Result<String> {
        self.run(|query, relation| statement::explain(query, Statement::Query(relation), mode))
    }

    /// What each join does to its rows, as `DIAGNOSE` reports it.
    pub fn diagnose(&self) -> Result<Diagnosis> {
        self.run(|query, relation| diagnosis::diagnose(&relation, &Local(&Lookup::new(query))))
    }

    /// Computes the rows now, and gives a DataFrame that holds them in memory until its last use is
    /// dropped.
    pub fn cache(&self) -> Result<DataFrame> {
        let table = self.run(|query, relation| {
            pipeline::materialize(query, &pipeline::prepare(query, &relation)?)
        })?;
        Ok(self.derive(|_| Ok(syntax::Relation::provided(table))))
    }

    /// Lets SQL read this under `name`.
    pub fn create_or_replace_temp_view(&self, name: &str) -> Result<()> {
        let name = TableName {
            parts: vec![name.to_string()],
            at: At::default(),
        };
        self.run(|query, relation| {
            let view = CreateView::temporary(name, IfExists::Replace, relation);
            statement::execute(query, Statement::CreateView(Box::new(view))).map(drop)
        })
    }

    /// Starts a write to a file, a folder or a table.
    pub fn write(&self) -> DataFrameWriter {
        DataFrameWriter::new(self.clone())
    }
}
