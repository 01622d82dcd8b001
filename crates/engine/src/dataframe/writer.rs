//! Writing a DataFrame.

use std::path::Path;

use tenon_compute::{Error, Result};
use tenon_files::FileFormat;
use tenon_frontend::syntax::{
    At, CreateTable, Insert, Query, Statement, TableBody, TableName, name_parts,
};
use tenon_plan::{IfExists, TableDefinition};

use super::DataFrame;
use crate::Outcome;

pub(super) fn path_text(path: &Path) -> Result<String> {
    path.to_str().map(str::to_string).ok_or_else(|| {
        Error::new("INVALID_PATH", "The path is not valid UTF-8.").in_file(path, None)
    })
}

/// A write that is being set up. Each way to end it tells how many rows it wrote, and is all or
/// nothing.
#[must_use]
pub struct DataFrameWriter {
    frame: DataFrame,
    options: Vec<(String, String)>,
    overwrites: bool,
}

impl DataFrameWriter {
    pub(super) fn new(frame: DataFrame) -> Self {
        Self {
            frame,
            options: Vec::new(),
            overwrites: false,
        }
    }

    /// Sets an option of the file format, such as `sep`.
    pub fn option(mut self, key: &str, value: &str) -> Self {
        self.options.push((key.to_string(), value.to_string()));
        self
    }

    /// Allows replacing what is there.
    pub fn overwrite(self) -> Self {
        Self {
            overwrites: true,
            ..self
        }
    }

    fn finish(&self, statement: impl FnOnce(Query) -> Statement + Send) -> Result<u64> {
        let outcome = self
            .frame
            .run(|query, relation| crate::statement::execute(query, statement(relation)))?;
        Ok(if let Outcome::Done(Some(rows)) = outcome {
            rows
        } else {
            0
        })
    }

    /// Writes one file, in the format that its extension names, as `COPY` does.
    pub fn file(mut self, path: impl AsRef<Path>) -> Result<u64> {
        if self.overwrites {
            self = self.option("overwrite", "true");
        }
        let path = path_text(path.as_ref())?;
        let options = self.options.clone();
        self.finish(|query| Statement::Export {
            query,
            path,
            directory_format: None,
            options,
        })
    }

    /// Writes a folder that Spark reads at its defaults, as `INSERT OVERWRITE DIRECTORY` does.
    pub fn folder(self, path: impl AsRef<Path>, format: FileFormat) -> Result<u64> {
        let query = self.frame.session.query();
        if !self.overwrites && query.path_exists(&query.local_path(&path_text(path.as_ref())?)?)? {
            return Err(
                Error::new("PATH_ALREADY_EXISTS", "The folder exists already.")
                    .in_file(path, None)
                    .with_hint("To replace it, call overwrite()."),
            );
        }
        let path = path_text(path.as_ref())?;
        let options = self.options.clone();
        self.finish(|query| Statement::Export {
            query,
            path,
            directory_format: Some(format.name().to_string()),
            options,
        })
    }

    fn table_name(&self, name: &str) -> Result<TableName> {
        let name = TableName {
            parts: name_parts(name)?,
            at: At::default(),
        };
        if self.options.is_empty() {
            Ok(name)
        } else {
            Err(Error::unsupported("options for a table of the warehouse"))
        }
    }

    /// Makes a table of the warehouse.
    pub fn save_as_table(self, name: &str) -> Result<u64> {
        let name = self.table_name(name)?;
        let existing = if self.overwrites {
            IfExists::Replace
        } else {
            IfExists::Fail
        };
        let table = TableDefinition::new(Vec::new());
        let create = |query| CreateTable {
            name,
            existing,
            table,
            has_format: false,
            partitioned_by: Vec::new(),
            body: TableBody::Query(query),
        };
        self.finish(|query| Statement::CreateTable(Box::new(create(query))))
    }

    /// Adds the rows to a table of the warehouse, by position.
    pub fn insert_into(self, name: &str) -> Result<u64> {
        let table = self.table_name(name)?;
        let overwrite = self.overwrites.then_some(IfExists::Replace);
        let insert = |query| Insert {
            overwrite,
            ..Insert::new(table, query)
        };
        self.finish(|query| Statement::Insert(Box::new(insert(query))))
    }
}
