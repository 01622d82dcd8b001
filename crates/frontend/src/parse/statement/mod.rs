//! The statements around queries. The first word chooses the rule, and each family of statements
//! has a file.

mod alter;
mod column;
mod create;
mod inquiry;
mod inspect;
mod lake;
mod script;
mod setting;
mod storage;
mod write;

use std::sync::Arc;

use sqlparser::tokenizer::Token;
use tenon_compute::{Error, Result};
use tenon_plan::ObjectKind;

pub use self::storage::serde_of;
use super::Constants;
use super::cursor::{Cursor, read_all};
use crate::syntax::{Alteration, ExplainMode, Inquiry, Query, Relation, Statement, TableName};

/// The first words of Spark's statements that Tenon lacks.
const UNSUPPORTED: &str = "REPLACE|LIST|BEGIN|CALL|GRANT|REVOKE";
const DATABASE: &str = "DATABASE|SCHEMA|NAMESPACE";

pub fn parse(text: &str, constants: Option<Constants>) -> Result<Statement> {
    if let Some(setting) = setting::setting(text) {
        setting::check_quotes(text)?;
        return Ok(setting);
    }
    read_all(text, constants, |cursor| cursor.statement())
}

fn named(name: TableName) -> Query {
    Arc::new(Relation::Named(name.parts, name.at))
}

impl Cursor<'_, '_> {
    fn statement(&mut self) -> Result<Statement> {
        if self.sees("INSERT") || (self.sees("WITH|FROM") && self.has_insert()) {
            return self.inserts();
        }
        if self.sees_merge() {
            return self.merge().map(|merge| Statement::Merge(Box::new(merge)));
        }
        if self.sees_query() {
            return self.query().map(Statement::Query);
        }
        if self.sees(UNSUPPORTED) {
            return Err(self.unsupported(&format!(
                "{} statements",
                self.ahead(0).to_string().to_uppercase()
            )));
        }
        let unknown = self.expected("a statement, such as SELECT or CREATE");
        match self
            .word()
            .unwrap_or_default()
            .to_ascii_uppercase()
            .as_str()
        {
            "EXPLAIN" => self.explain(),
            "DIAGNOSE" => self.diagnose().map(Statement::Inquiry),
            "SUMMARIZE" => Ok(Statement::Inquiry(Inquiry::Summarize(
                self.query_or_table()?,
            ))),
            "COMPARE" => self.compare().map(Statement::Inquiry),
            "SUGGEST" => self.suggest_join().map(Statement::Inquiry),
            "CREATE" => self.create(),
            "ALTER" => self.alter(),
            "COMMENT" => self.comment_on(),
            "DROP" => self.drop(),
            "MSCK" => self.expect("REPAIR").and_then(|()| self.repair()),
            "REPAIR" => self.repair(),
            "COPY" => self.copy(),
            "OPTIMIZE" => self.optimize(),
            "RESTORE" => self.restore(),
            "VACUUM" => self.vacuum(),
            "LOAD" => self.load(),
            "TRUNCATE" => {
                self.expect("TABLE")?;
                Ok(Statement::Truncate(
                    self.table_name()?,
                    self.optional_partition()?,
                ))
            }
            "ANALYZE" => self.analyze(),
            "CACHE" => self.cache(),
            "UNCACHE" => {
                self.expect("TABLE")?;
                Ok(Statement::Uncache {
                    if_exists: self.eat("IF EXISTS"),
                    name: self.table_name()?,
                })
            }
            "CLEAR" => self.expect("CACHE").map(|()| Statement::ClearCache),
            "REFRESH" => {
                self.eat_before_name("TABLE");
                self.table_name().map(Statement::Refresh)
            }
            "ADD" if self.sees("JAR|JARS|FILE|FILES|ARCHIVE|ARCHIVES") => {
                let kind = self.word()?.to_uppercase();
                while !self.is_at_end() {
                    self.advance();
                }
                Ok(Statement::AddResource(kind))
            }
            "USE" | "SET" if self.eat_before_name("CATALOG") => {
                self.any_name().map(Statement::UseCatalog)
            }
            "USE" => {
                self.eat_before_name(DATABASE);
                self.table_name().map(Statement::Use)
            }
            "SET" => self.assignment(),
            "DECLARE" => self.declare(),
            "EXECUTE" => self.execute_immediate(),
            "SHOW" => self.show().map(Statement::Show),
            "DESCRIBE" | "DESC" if self.sees_log_description() => self.describe_log(),
            "DESCRIBE" | "DESC" => self.describe().map(Statement::Describe),
            _ => Err(unknown),
        }
    }

    /// Passes over one of `words`, unless it stands last or before a dot, and so is itself the
    /// name.
    fn eat_before_name(&mut self, words: &str) -> bool {
        !matches!(self.ahead(1), Token::EOF | Token::Period) && self.eat(words)
    }

    /// A name, which may also be written as a string.
    fn any_name(&mut self) -> Result<String> {
        if self.sees_word() {
            self.word()
        } else {
            self.string()
        }
    }

    fn explain(&mut self) -> Result<Statement> {
        let modes = [
            ("EXTENDED|COST", ExplainMode::Extended),
            ("FORMATTED", ExplainMode::Formatted),
            ("ANALYZE", ExplainMode::Analyze),
        ];
        let mode = self.eat_one_of(&modes).unwrap_or(ExplainMode::Simple);
        if !self.sees_query()
            && !self.sees("INSERT|COPY|CREATE|MERGE|UPDATE|DELETE")
            && !self.is_at_end()
        {
            let refusal = self.unsupported(&format!("EXPLAIN {}", self.ahead(0)));
            return Err(refusal.with_hint("EXPLAIN takes a query or a write."));
        }
        Ok(Statement::Explain(mode, Box::new(self.statement()?)))
    }

    fn query_or_table(&mut self) -> Result<Query> {
        if self.sees_query() {
            return self.query();
        }
        if self.sees_string() {
            return self.table();
        }
        self.table_name().map(named)
    }

    fn drop(&mut self) -> Result<Statement> {
        let is_temporary = self.eat("TEMP|TEMPORARY");
        let refusal = self.unsupported(&format!("DROP {}", self.ahead(0)));
        let what = self.word()?.to_ascii_uppercase();
        let if_exists = self.eat("IF EXISTS");
        Ok(match (what.as_str(), is_temporary) {
            ("FUNCTION", _) => Statement::DropFunction {
                name: self.table_name()?,
                is_temporary,
                if_exists,
            },
            ("VARIABLE" | "VAR", true) => Statement::DropVariable {
                name: self.table_name()?,
                if_exists,
            },
            ("DATABASE" | "SCHEMA" | "NAMESPACE", false) => {
                let name = self.table_name()?;
                let cascades = self
                    .eat_one_of(&[("CASCADE", true), ("RESTRICT", false)])
                    .unwrap_or(false);
                Statement::DropDatabase {
                    name,
                    if_exists,
                    cascades,
                }
            }
            ("VIEW", false) => Statement::Drop {
                name: self.table_name()?,
                kind: ObjectKind::View,
                if_exists,
            },
            ("TABLE", false) => {
                let name = self.table_name()?;
                // No file goes to a trash folder anyway.
                self.eat("PURGE");
                Statement::Drop {
                    name,
                    kind: ObjectKind::Table,
                    if_exists,
                }
            }
            _ => return Err(refusal),
        })
    }

    fn repair(&mut self) -> Result<Statement> {
        self.expect("TABLE")?;
        let name = self.table_name()?;
        let modes = [
            ("ADD PARTITIONS", (true, false)),
            ("DROP PARTITIONS", (false, true)),
            ("SYNC PARTITIONS", (true, true)),
        ];
        let (adds, drops) = self.eat_one_of(&modes).unwrap_or((true, false));
        Ok(Statement::Alter {
            name,
            kind: ObjectKind::Table,
            alteration: Alteration::Repair { adds, drops },
        })
    }

    fn analyze(&mut self) -> Result<Statement> {
        if self.eat("TABLES") {
            let database = self.after("FROM|IN", Self::table_name)?;
            self.expect("COMPUTE STATISTICS")?;
            self.eat("NOSCAN");
            return Ok(Statement::AnalyzeDatabase(database));
        }
        self.expect("TABLE")?;
        let table = self.table_name()?;
        let partition = self.optional_partition()?;
        self.expect("COMPUTE STATISTICS")?;
        let is_whole = self.eat("NOSCAN") || self.eat("FOR ALL COLUMNS") || self.is_at_end();
        let columns = if is_whole {
            Vec::new()
        } else {
            self.expect("FOR COLUMNS")
                .and_then(|()| self.separated(Self::word))?
        };
        Ok(Statement::Analyze {
            table,
            partition,
            columns,
        })
    }

    fn cache(&mut self) -> Result<Statement> {
        let is_lazy = self.eat("LAZY");
        self.expect("TABLE")?;
        let name = self.table_name()?;
        // The one option, `storageLevel`, tunes a cluster.
        let options = self.after("OPTIONS", Self::options)?.unwrap_or_default();
        if let Some((key, _)) = options
            .iter()
            .find(|(key, _)| !key.eq_ignore_ascii_case("storageLevel"))
        {
            return Err(Error::unsupported(format!(
                "{} on a cache",
                tenon_compute::quote_name(key)
            )));
        }
        let has_query = self.eat("AS") || !self.is_at_end();
        Ok(Statement::Cache {
            name,
            is_lazy,
            query: has_query.then(|| self.query()).transpose()?,
        })
    }
}
