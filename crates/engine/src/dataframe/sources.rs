//! Where DataFrames come from.

use std::path::Path;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use tenon_compute::{BATCH_ROWS, Batch, Error, Field, Result, Scalar};
use tenon_files::to_native;
use tenon_frontend::bind::Parameters;
use tenon_frontend::syntax::{At, Expr, Relation, Statement, name_parts};
use tenon_plan::{DataSource, MemoryTable};

use super::DataFrame;
use crate::Session;

impl Session {
    fn frame(&self, relation: Result<Relation>) -> DataFrame {
        DataFrame::new(self.clone(), relation, Parameters::new())
    }

    /// The result of a statement. As in Spark, a query is checked now and runs later, and all else
    /// runs now.
    pub fn sql(&self, sql: &str) -> Result<DataFrame> {
        self.sql_with(sql, [("", false); 0])
    }

    /// The same, with a value for each `:name`. A value never becomes SQL.
    ///
    /// ```
    /// let session = tenon_engine::Session::new();
    /// let found = session.sql_with("SELECT * FROM VALUES ('a'), ('b') AS t(name) WHERE name = :name", [("name", "' OR ''='")])?;
    /// assert_eq!(found.count()?, 0);
    /// # Ok::<(), tenon_engine::Error>(())
    /// ```
    pub fn sql_with<'a>(
        &self,
        sql: &str,
        parameters: impl IntoIterator<Item = (&'a str, impl Into<Scalar>)>,
    ) -> Result<DataFrame> {
        let parameters: Parameters = parameters
            .into_iter()
            .map(|(name, value)| (name.to_string(), value.into()))
            .collect();
        let begun = self.begin().with_parameters(parameters.clone());
        match begun.parse_statement(sql)? {
            Statement::Query(query) => {
                let frame =
                    DataFrame::new(self.clone(), Ok(Arc::unwrap_or_clone(query)), parameters);
                frame.schema().map(|_| frame)
            }
            statement => {
                let rows = begun.execute_statement(statement)?.into_table()?;
                Ok(self.frame(Ok(Relation::provided(rows))))
            }
        }
    }

    /// A table or a view.
    pub fn table(&self, name: &str) -> DataFrame {
        self.frame(name_parts(name).map(|parts| Relation::Named(parts, At::default())))
    }

    /// A file, a glob or a folder. Its format, header and types are worked out, as for
    /// `FROM 'path'`.
    pub fn read(&self, path: impl AsRef<Path>) -> DataFrame {
        self.read_with(path, [])
    }

    /// The same, with options such as `("sep", ";")`.
    pub fn read_with<'a>(
        &self,
        path: impl AsRef<Path>,
        options: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> DataFrame {
        let options = options
            .into_iter()
            .map(|(key, value)| (key.to_string(), value.to_string()))
            .collect();
        self.frame(super::writer::path_text(path.as_ref()).map(|path| {
            Relation::File(
                DataSource {
                    options,
                    ..DataSource::at(path)
                },
                At::default(),
            )
        }))
    }

    /// A column `id` with the numbers from 0 up to `end`, which is left out.
    pub fn range(&self, end: i64) -> DataFrame {
        self.frame(Ok(Relation::Function {
            name: "range".to_string(),
            args: vec![Expr::literal(end)],
            is_outer: false,
            at: At::default(),
        }))
    }

    /// Literal rows. A column's type is the common type of its values, as in `VALUES`.
    ///
    /// ```
    /// use tenon_engine::{Scalar, Session};
    ///
    /// let rows = [[Scalar::from(1), "tea".into()], [2.into(), None::<&str>.into()]];
    /// assert_eq!(Session::new().create_data_frame(["id", "name"], rows).count()?, 2);
    /// # Ok::<(), tenon_engine::Error>(())
    /// ```
    pub fn create_data_frame<'a>(
        &self,
        names: impl IntoIterator<Item = &'a str>,
        rows: impl IntoIterator<Item = impl IntoIterator<Item = impl Into<Scalar>>>,
    ) -> DataFrame {
        let input = Arc::new(Relation::Values(
            rows.into_iter()
                .map(|row| row.into_iter().map(Expr::literal).collect())
                .collect(),
        ));
        self.frame(Ok(Relation::Aliased {
            input,
            name: Some("rows".to_string()),
            columns: names.into_iter().map(str::to_string).collect(),
            at: At::default(),
        }))
    }

    /// Arrow batches of this `schema`. Arrays that are in the engine's layout already are not
    /// copied.
    pub fn read_batches(
        &self,
        schema: &Schema,
        batches: impl IntoIterator<Item = RecordBatch>,
    ) -> DataFrame {
        let table = || {
            let field = |field: &arrow::datatypes::FieldRef| {
                Ok(Field::new(
                    field.name(),
                    to_native(&arrow::array::new_empty_array(field.data_type()))?.0,
                ))
            };
            let fields = schema
                .fields()
                .iter()
                .map(field)
                .collect::<Result<Vec<_>>>()?;
            let mut pieces = Vec::new();
            for batch in batches {
                let (types, arrays): (Vec<_>, Vec<_>) = batch
                    .columns()
                    .iter()
                    .map(to_native)
                    .collect::<Result<Vec<_>>>()?
                    .into_iter()
                    .unzip();
                if !types.iter().eq(fields.iter().map(|field| &field.data_type)) {
                    return Err(Error::new(
                        "SCHEMA_MISMATCH",
                        format!(
                            "A batch has the columns {}, and the schema {schema}.",
                            batch.schema()
                        ),
                    ));
                }
                pieces.extend(Batch::from_arrays(arrays, batch.num_rows()).into_pieces(BATCH_ROWS));
            }
            Ok(Relation::provided(MemoryTable::new(fields, pieces)))
        };
        self.frame(table())
    }
}
