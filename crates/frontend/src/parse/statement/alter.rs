//! `ALTER` and `COMMENT ON`.

use sqlparser::tokenizer::Token;
use tenon_compute::{Error, Result};
use tenon_plan::{IfExists, ObjectKind};

use super::DATABASE;
use crate::parse::cursor::Cursor;
use crate::parse::syntax_error;
use crate::syntax::{Alteration, ColumnChange, PartitionSpec, Statement, TableName};

const PROPERTIES: &str = "TBLPROPERTIES|DBPROPERTIES|PROPERTIES";

impl Cursor<'_, '_> {
    pub(super) fn alter(&mut self) -> Result<Statement> {
        if self.eat(DATABASE) {
            return Ok(Statement::AlterDatabase(
                self.table_name()?,
                self.alteration()?,
            ));
        }
        let kind = self.eat_one_of(&[("TABLE", ObjectKind::Table), ("VIEW", ObjectKind::View)]);
        let kind = kind.ok_or_else(|| self.expected("TABLE, VIEW or DATABASE"))?;
        let name = self.table_name()?;
        let alteration = if kind == ObjectKind::View && (self.eat("AS") || self.sees_query()) {
            let (query, text) = self.with_text(Self::query)?;
            Alteration::SetQuery { query, text }
        } else {
            self.alteration()?
        };
        Ok(Statement::Alter {
            name,
            kind,
            alteration,
        })
    }

    fn alteration(&mut self) -> Result<Alteration> {
        let partition = self.optional_partition()?;
        if self.eat("SET LOCATION") {
            return Ok(Alteration::SetLocation(partition, self.string()?));
        }
        if !partition.is_empty() {
            self.expect("RENAME TO")?;
            return Ok(Alteration::RenamePartition {
                from: partition,
                to: self.partition()?,
            });
        }
        Ok(if self.eat("RENAME TO") {
            Alteration::Rename(self.table_name()?)
        } else if self.eat(&format!("SET {PROPERTIES}")) {
            Alteration::SetProperties(self.options()?.into_iter().collect())
        } else if self.eat(&format!("UNSET {PROPERTIES}")) {
            self.eat("IF EXISTS");
            Alteration::UnsetProperties(self.list(Self::property_key)?)
        } else if self.eat("SET SERDEPROPERTIES") {
            Alteration::SetOptions(self.options()?.into_iter().collect())
        } else if self.eat("RECOVER PARTITIONS") {
            Alteration::Repair {
                adds: true,
                drops: false,
            }
        } else if self.eat("ADD COLUMN|COLUMNS") {
            let has_parentheses = *self.ahead(0) == Token::LParen;
            Alteration::AddColumns(if has_parentheses {
                self.list(Self::column)?
            } else {
                self.separated(Self::column)?
            })
        } else if self.eat("RENAME COLUMN") {
            let from = self.word()?;
            self.expect("TO")?;
            Alteration::RenameColumn {
                from,
                to: self.word()?,
            }
        } else if self.eat("DROP COLUMN|COLUMNS") {
            Alteration::DropColumns(match self.ahead(0) {
                Token::LParen => self.list(Self::word)?,
                _ => self.separated(Self::word)?,
            })
        } else if self.sees("REPLACE COLUMNS") {
            let error = Error::new(
                "UNSUPPORTED_FEATURE.TABLE_OPERATION",
                "Columns cannot be replaced.",
            );
            return Err(error
                .with_hint("Make a new table with CREATE TABLE … AS.")
                .at(self.place().0));
        } else if self.eat("ADD CONSTRAINT") {
            let (name, sql) = self.check_constraint()?;
            Alteration::AddConstraint { name, sql }
        } else if self.eat("DROP CONSTRAINT") {
            Alteration::DropConstraint {
                if_exists: self.eat("IF EXISTS"),
                name: self.word()?,
            }
        } else if self.eat("ALTER|CHANGE") {
            self.eat("COLUMN");
            let name = self.word()?;
            let change = self.column_change(&name)?;
            Alteration::ChangeColumn(name, change)
        } else if self.eat("ADD") {
            self.add_partitions()?
        } else if self.eat("DROP") {
            let if_exists = self.eat("IF EXISTS");
            let partitions = self.separated(Self::partition)?;
            self.eat("PURGE");
            Alteration::DropPartitions {
                partitions,
                if_exists,
            }
        } else {
            return Err(self.unsupported(&format!("ALTER … {} {}", self.ahead(0), self.ahead(1))));
        })
    }

    fn add_partitions(&mut self) -> Result<Alteration> {
        let existing = if self.eat("IF NOT EXISTS") {
            IfExists::Keep
        } else {
            IfExists::Fail
        };
        let mut partitions: Vec<(PartitionSpec, Option<String>)> = Vec::new();
        while partitions.is_empty() || !self.is_at_end() {
            partitions.push((self.partition()?, self.after("LOCATION", Self::string)?));
        }
        Ok(Alteration::AddPartitions {
            partitions,
            existing,
        })
    }

    fn column_change(&mut self, name: &str) -> Result<ColumnChange> {
        Ok(if self.eat("COMMENT") {
            ColumnChange::Comment(Some(self.string()?))
        } else if self.eat("SET DEFAULT") {
            ColumnChange::Default(Some(self.with_text(Self::expression)?.1))
        } else if self.eat("DROP DEFAULT") {
            ColumnChange::Default(None)
        } else if self.eat("SET NOT NULL") {
            ColumnChange::Require(true)
        } else if self.eat("DROP NOT NULL") {
            ColumnChange::Require(false)
        } else if self.eat("TYPE") {
            ColumnChange::Declare(self.column_named(name.to_string())?)
        } else {
            // Hive's form repeats the name.
            ColumnChange::Declare(self.column()?)
        })
    }

    /// `ON TABLE t IS 'text'`, and the same for a column or a database.
    pub(super) fn comment_on(&mut self) -> Result<Statement> {
        self.expect("ON")?;
        let is_database = self.eat(DATABASE);
        let is_column = !is_database && self.eat("COLUMN");
        if !is_database && !is_column {
            self.expect("TABLE")?;
        }
        let TableName { mut parts, at } = self.table_name()?;
        self.expect("IS")?;
        let comment = if self.eat("NULL") {
            None
        } else {
            Some(self.string()?)
        };
        let alteration = match parts.pop_if(|_| is_column) {
            Some(_) if parts.is_empty() => {
                return Err(syntax_error("The column needs its table's name.", at));
            }
            Some(column) => Alteration::ChangeColumn(column, ColumnChange::Comment(comment)),
            None => Alteration::SetComment(comment),
        };
        let name = TableName { parts, at };
        Ok(if is_database {
            Statement::AlterDatabase(name, alteration)
        } else {
            Statement::Alter {
                name,
                kind: ObjectKind::Table,
                alteration,
            }
        })
    }
}
