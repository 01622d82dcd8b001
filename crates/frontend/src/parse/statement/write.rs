//! `INSERT`, `COPY` and `LOAD DATA`.

use std::sync::Arc;

use sqlparser::tokenizer::Token;
use tenon_compute::Result;
use tenon_plan::IfExists;

use super::named;
use super::storage::{Storage, take_path};
use crate::parse::cursor::Cursor;
use crate::parse::tokens::is_any;
use crate::syntax::{Insert, InsertColumns, Query, Relation, Statement};

/// The rule that reads the rows of one `INSERT`.
type Rows<'r, 'a, 'p> = &'r dyn Fn(&mut Cursor<'a, 'p>) -> Result<Query>;

impl<'a, 'p> Cursor<'a, 'p> {
    /// The places of the tokens that follow, outside all parentheses.
    pub(super) fn outer_indexes(&self) -> impl Iterator<Item = usize> {
        let next = |&index: &usize| Some(self.index_after(index));
        std::iter::successors(Some(self.parser.index()), next)
            .take_while(|&index| *self.token_at(index) != Token::EOF)
    }

    /// Whether an `INSERT` follows, outside all parentheses.
    pub(super) fn has_insert(&self) -> bool {
        self.outer_indexes().any(|index| {
            is_any(self.token_at(index), "INSERT")
                && is_any(self.token_at(index + 1), "INTO|OVERWRITE|WITH")
        })
    }

    /// `[WITH …] INSERT … query`, or `[WITH …] FROM … INSERT … SELECT …` with any number of
    /// inserts.
    pub(super) fn inserts(&mut self) -> Result<Statement> {
        let definitions = self.after("WITH", Self::definitions)?;
        let source = self.after("FROM", Self::sources)?;
        let rows = |cursor: &mut Self| {
            let body = match &source {
                Some(source) => cursor
                    .select(Some(source.clone()))
                    .and_then(|select| cursor.organization(select))?,
                None => cursor.query()?,
            };
            Ok(match definitions.clone() {
                Some(definitions) => Arc::new(Relation::With { definitions, body }),
                None => body,
            })
        };
        let mut inserts = vec![self.insert(&rows)?];
        while source.is_some() && self.sees("INSERT") {
            inserts.push(self.insert(&rows)?);
        }
        Ok(if inserts.len() == 1 {
            inserts.swap_remove(0)
        } else {
            Statement::Inserts(inserts)
        })
    }

    fn insert(&mut self, rows: Rows<'_, 'a, 'p>) -> Result<Statement> {
        self.expect("INSERT")?;
        if self.eat("OVERWRITE DIRECTORY") || self.eat("OVERWRITE LOCAL DIRECTORY") {
            return self.insert_directory(rows);
        }
        let evolves_schema = self.eat("WITH SCHEMA EVOLUTION");
        let mut overwrite = self.sees("OVERWRITE").then_some(IfExists::Replace);
        self.expect("INTO|OVERWRITE")?;
        self.eat("TABLE");
        let table = self.table_name()?;
        let partition = self.optional_partition()?;
        if overwrite.is_some() && !partition.is_empty() && self.eat("IF NOT EXISTS") {
            overwrite = Some(IfExists::Keep);
        }
        let columns = if self.eat("BY NAME") {
            InsertColumns::ByName
        } else if *self.ahead(0) == Token::LParen && !self.sees_query() {
            InsertColumns::Listed(self.list(Self::word)?)
        } else {
            InsertColumns::ByPosition
        };
        let can_replace = overwrite.is_none() && partition.is_empty();
        let replaces = (can_replace && self.eat("REPLACE WHERE"))
            .then(|| self.expression())
            .transpose()?;
        Ok(Statement::Insert(Box::new(Insert {
            table,
            overwrite,
            partition,
            columns,
            replaces,
            evolves_schema,
            query: rows(self)?,
        })))
    }

    fn insert_directory(&mut self, rows: Rows<'_, 'a, 'p>) -> Result<Statement> {
        let path = self.sees_string().then(|| self.string()).transpose()?;
        let mut storage = Storage::default();
        while self.storage_clause(&mut storage)? {}
        let mut format = storage.finish()?;
        let path = path
            .or_else(|| take_path(&mut format.options))
            .ok_or_else(|| self.expected("a path"))?;
        let directory_format = Some(
            format
                .name
                .unwrap_or_else(|| super::storage::HIVE_TEXT.to_string()),
        );
        Ok(Statement::Export {
            query: rows(self)?,
            path,
            directory_format,
            options: format.options.into_iter().collect(),
        })
    }

    pub(super) fn copy(&mut self) -> Result<Statement> {
        let is_query = *self.ahead(0) == Token::LParen;
        let query = if is_query {
            self.parenthesized(Self::query)?
        } else {
            named(self.table_name()?)
        };
        self.expect("TO")?;
        let path = self.string()?;
        let options = if self.eat("OPTIONS|WITH") || !self.is_at_end() {
            self.options()?
        } else {
            Vec::new()
        };
        Ok(Statement::Export {
            query,
            path,
            directory_format: None,
            options,
        })
    }

    pub(super) fn load(&mut self) -> Result<Statement> {
        self.expect("DATA")?;
        let is_local = self.eat("LOCAL");
        self.expect("INPATH")?;
        let path = self.string()?;
        let overwrite = self.eat("OVERWRITE");
        self.expect("INTO TABLE")?;
        Ok(Statement::Load {
            table: self.table_name()?,
            partition: self.optional_partition()?,
            path,
            is_local,
            overwrite,
        })
    }
}
