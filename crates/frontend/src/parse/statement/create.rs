//! `CREATE` of a database, a table or a view.

use std::sync::Arc;

use sqlparser::tokenizer::Token;
use tenon_compute::{Error, Result, Scalar};
use tenon_plan::{
    Buckets, CONSTRAINT_PREFIX, ColumnDefinition, DataSource, DatabaseDefinition, IfExists, Labels,
    TableDefinition,
};

use super::DATABASE;
use super::column::Declared;
use super::storage::{Storage, take_path};
use crate::parse::cursor::Cursor;
use crate::parse::syntax_error;
use crate::syntax::{
    At, CreateTable, CreateView, Expr, Lifetime, Select, Statement, TableBody, TableName, ViewBody,
};

fn typed(columns: Vec<Declared>, at: At) -> Result<Vec<ColumnDefinition>> {
    let typed = |column| match column {
        Declared::Typed(column) => Ok(column),
        Declared::Named(..) => Err(syntax_error("Each column needs a type.", at)),
    };
    columns.into_iter().map(typed).collect()
}

fn has_types_and_query(at: At) -> Error {
    syntax_error("The columns take their types from the query.", at)
}

/// A query of these `columns` that gives no rows.
fn no_rows(columns: Vec<ColumnDefinition>) -> ViewBody {
    let null = |ColumnDefinition { field, .. }| {
        Expr::literal(Scalar::null(field.data_type)).alias(&field.name)
    };
    let items = columns.into_iter().map(null).collect();
    let select = Select {
        items,
        filter: Some(Expr::literal(false)),
        ..Select::default()
    };
    ViewBody::Query {
        query: Arc::new(select.into()),
        text: String::new(),
    }
}

impl Cursor<'_, '_> {
    pub(super) fn create(&mut self) -> Result<Statement> {
        let replaces = self.eat("OR REPLACE");
        let lifetimes = [
            ("GLOBAL TEMP|TEMPORARY", Lifetime::Global),
            ("TEMP|TEMPORARY", Lifetime::Temporary),
        ];
        let lifetime = self.eat_one_of(&lifetimes).unwrap_or(Lifetime::Stored);
        let is_stored = lifetime == Lifetime::Stored;
        if self.eat("FUNCTION") {
            let existing = self.if_exists(replaces)?;
            return self.create_function(!is_stored, existing);
        }
        // To Spark a temporary table of files is a view.
        if self.eat("VIEW") || (!is_stored && self.eat("TABLE")) {
            let existing = self.if_exists(replaces)?;
            return self.create_view(lifetime, existing);
        }
        if is_stored && self.eat(DATABASE) {
            return self.create_database();
        }
        if is_stored && self.eat("CATALOG") {
            self.eat("IF NOT EXISTS");
            return self.word().map(Statement::CreateCatalog);
        }
        let is_external = self.eat("EXTERNAL");
        if !self.eat("TABLE") {
            return Err(self.unsupported(&format!("CREATE {}", self.ahead(0))));
        }
        let existing = self.if_exists(replaces)?;
        self.create_table(is_external, existing)
    }

    fn if_exists(&mut self, replaces: bool) -> Result<IfExists> {
        match (replaces, self.eat("IF NOT EXISTS")) {
            (true, true) => Err(syntax_error(
                "OR REPLACE and IF NOT EXISTS exclude each other.",
                self.place(),
            )),
            (true, false) => Ok(IfExists::Replace),
            (false, true) => Ok(IfExists::Keep),
            (false, false) => Ok(IfExists::Fail),
        }
    }

    /// Adds the next clause to `labels`, if it is a comment or a list of properties.
    fn label_clause(&mut self, labels: &mut Labels) -> Result<bool> {
        if self.eat("COMMENT") {
            labels.comment = Some(self.string()?);
        } else if self.eat("TBLPROPERTIES") || self.eat("WITH DBPROPERTIES|PROPERTIES") {
            labels.properties.extend(self.options()?);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn create_database(&mut self) -> Result<Statement> {
        let existing = self.if_exists(false)?;
        let name = self.table_name()?;
        let mut definition = DatabaseDefinition::default();
        loop {
            if self.eat("LOCATION") || self.eat("MANAGED LOCATION") {
                definition.location = Some(self.string()?);
            } else if !self.label_clause(&mut definition.labels)? {
                return Ok(Statement::CreateDatabase {
                    name,
                    existing,
                    definition,
                });
            }
        }
    }

    fn declared_columns(&mut self) -> Result<Vec<Declared>> {
        if *self.ahead(0) == Token::LParen && !self.sees_query() {
            self.list(Self::declared)
        } else {
            Ok(Vec::new())
        }
    }

    fn create_view(&mut self, lifetime: Lifetime, existing: IfExists) -> Result<Statement> {
        let name = self.table_name()?;
        let declared = self.declared_columns()?;
        let mut labels = Labels::default();
        let mut storage = Storage::default();
        let mut short_path = None;
        while !self.is_at_end() && !self.sees("AS") {
            if self.eat("FROM") {
                short_path = Some(self.string()?);
            } else if !self.label_clause(&mut labels)?
                && !self.storage_clause(&mut storage)?
                && !self.eat("WITH SCHEMA COMPENSATION")
            {
                return Err(self.expected("AS, FROM or USING"));
            }
        }
        let mut format = storage.finish()?;
        let mut columns = Vec::new();
        let body = if short_path.is_some() || format.name.is_some() {
            let declared = typed(declared, name.at)?;
            match short_path.or_else(|| take_path(&mut format.options)) {
                Some(path) => {
                    let fields = declared
                        .into_iter()
                        .map(|column| column.field)
                        .collect::<Vec<_>>();
                    let schema = Some(fields).filter(|fields| !fields.is_empty());
                    ViewBody::File(DataSource {
                        path,
                        format: format.name,
                        options: format.options.into_iter().collect(),
                        schema,
                    })
                }
                // Without a path, Spark reads no files.
                None if lifetime != Lifetime::Stored && !declared.is_empty() => no_rows(declared),
                None => {
                    return Err(
                        Error::new("PATH_NOT_FOUND", "OPTIONS names no path.").at(name.at.0)
                    );
                }
            }
        } else if format.options.is_empty() {
            for column in declared {
                let Declared::Named(name, comment) = column else {
                    return Err(has_types_and_query(name.at));
                };
                columns.push((name, comment));
            }
            self.expect("AS")?;
            let (query, text) = self.with_text(Self::query)?;
            ViewBody::Query { query, text }
        } else {
            return Err(Error::unsupported("OPTIONS on a view of a query").at(name.at.0));
        };
        Ok(Statement::CreateView(Box::new(CreateView {
            name,
            lifetime,
            existing,
            columns,
            labels,
            body,
        })))
    }

    fn create_table(&mut self, is_external: bool, existing: IfExists) -> Result<Statement> {
        let name = self.table_name()?;
        let like = self.after("LIKE", Self::table_name)?;
        let mut table = self.columns_and_constraints(name.at)?;
        let mut partitioned_by = Vec::new();
        let mut storage = Storage::default();
        while !self.is_at_end() && !self.sees("AS") && !self.sees_query() {
            if self.eat("LOCATION") {
                table.location = Some(self.string()?);
            } else if self.eat("PARTITIONED BY") {
                for column in self.list(Self::declared)? {
                    partitioned_by.push(column.name().to_string());
                    if let Declared::Typed(column) = column {
                        table.columns.push(column);
                    }
                }
            } else if self.eat("CLUSTERED BY") {
                table.buckets = Some(self.buckets()?);
            } else if !self.label_clause(&mut table.labels)?
                && !self.storage_clause(&mut storage)?
            {
                return Err(self.expected("a clause of CREATE TABLE, such as USING or AS"));
            }
        }
        let mut format = storage.finish().map_err(|error| error.at(name.at.0))?;
        let body = match like {
            Some(source) => TableBody::Like(source),
            None if self.is_at_end() => TableBody::Declared,
            None if !table.columns.is_empty() => return Err(has_types_and_query(name.at)),
            None => {
                self.eat("AS");
                TableBody::Query(self.query()?)
            }
        };
        if let Some(path) = take_path(&mut format.options)
            && table.location.replace(path).is_some()
        {
            return Err(syntax_error(
                "LOCATION and the option path exclude each other.",
                name.at,
            ));
        }
        check_external(&name, is_external, &table)?;
        table.is_external = table.location.is_some();
        let has_format = format.name.is_some();
        table.format = format.name.unwrap_or(table.format);
        table.options = format.options;
        table.is_hive = format.is_hive;
        Ok(Statement::CreateTable(Box::new(CreateTable {
            name,
            existing,
            table,
            has_format,
            partitioned_by,
            body,
        })))
    }

    /// The list after a new table's name, if it has one. A constraint becomes the property in which
    /// Delta keeps it.
    fn columns_and_constraints(&mut self, at: At) -> Result<TableDefinition> {
        let mut columns = Vec::new();
        let mut labels = Labels::default();
        if *self.ahead(0) == Token::LParen && !self.sees_query() {
            self.list(|cursor| {
                if cursor.sees("CONSTRAINT") && cursor.sees_at(2, "CHECK|PRIMARY|FOREIGN|UNIQUE") {
                    cursor.advance();
                    let (name, sql) = cursor.check_constraint()?;
                    labels
                        .properties
                        .insert(format!("{CONSTRAINT_PREFIX}{name}"), sql);
                } else {
                    columns.push(cursor.declared()?);
                }
                Ok(())
            })?;
        }
        Ok(TableDefinition {
            labels,
            ..TableDefinition::new(typed(columns, at)?)
        })
    }

    /// `(a) [SORTED BY (b)] INTO 4 BUCKETS`.
    fn buckets(&mut self) -> Result<Buckets> {
        let columns = self.list(Self::word)?;
        let ascending = |cursor: &mut Self| cursor.word().inspect(|_| _ = cursor.eat("ASC"));
        let sorted_by = self
            .after("SORTED BY", |cursor| cursor.list(ascending))?
            .unwrap_or_default();
        self.expect("INTO")?;
        let count = self.count()?;
        self.expect("BUCKETS")?;
        Ok(Buckets {
            columns,
            sorted_by,
            count,
        })
    }
}

fn check_external(name: &TableName, is_external: bool, table: &TableDefinition) -> Result<()> {
    if is_external && table.location.is_none() {
        let error = Error::new(
            "CREATE_EXTERNAL_TABLE_WITHOUT_LOCATION",
            "An EXTERNAL table needs a LOCATION.",
        );
        return Err(error.at(name.at.0));
    }
    Ok(())
}
