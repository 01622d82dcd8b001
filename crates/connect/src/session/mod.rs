//! A session on a cluster.
//!
//! Tenon parses each statement first, but only to see whether it has a part to play. One that it
//! cannot parse may still be Spark's, and is sent as it is, unless it may hold an assertion that
//! Spark would ignore.

mod statements;
mod transfer;

use std::sync::{Arc, Mutex};

use arrow::array::{ArrayRef, StringViewArray};
use tenon_compute::datetime::parse_time_zone;
use tenon_compute::{Batch, Field, Result, SqlType, TimeZone, lock};
use tenon_engine::{Outcome, Rows, Session, Warning, on_large_stack};
use tenon_files::Notes;
use tenon_frontend::bind::Parameters;
use tenon_frontend::parse::parse_statement;
use tenon_frontend::syntax::TableName;
use tenon_protocol::expression::{ExprType, Literal, literal::LiteralType};
use tenon_protocol::{self as proto, plan::OpType, relation::RelType};

use crate::address::Address;
use crate::client::Client;
use crate::database::Cluster;
use crate::errors;
use crate::execution::Execution;
use crate::views::Views;
use crate::words::Words;

const TIME_ZONE: &str = "spark.sql.session.timeZone";
/// How Spark's `EXPLAIN` starts its rows when the query is wrong. It does not fail.
const PLANNING_FAILED: &str = "Error occurred during query planning:";

/// Runs statements on a Spark Connect server, as a [`Session`] does in this process. It connects at
/// its first one.
pub struct RemoteSession {
    client: Arc<Client>,
    /// Reads local files, and has the `tenon.` settings and the interrupt.
    local: Session,
    /// The server's settings to start with, to which `RESET` goes back.
    initial_settings: Vec<(String, String)>,
    parameters: Parameters,
    views: Mutex<Views>,
    /// The server's time zone, kept until a statement may have changed it.
    time_zone: Mutex<Option<TimeZone>>,
    last_query: Mutex<Option<String>>,
    warnings: Mutex<Vec<Warning>>,
    notes: Notes,
}

fn is_local_setting(key: &str) -> bool {
    key.starts_with("tenon.")
}

/// A name without its database. Spark lets `session.` stand before a temporary view's.
fn own_name(name: &TableName) -> &str {
    name.parts.last().map_or("", String::as_str)
}

impl RemoteSession {
    /// A session with these settings, and these texts as the values of `:name`.
    pub fn new<'a>(
        address: Address,
        settings: impl IntoIterator<Item = (&'a str, &'a str)>,
        parameters: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self> {
        let (local_settings, server_settings): (Vec<_>, Vec<_>) = settings
            .into_iter()
            .partition(|(key, _)| is_local_setting(key));
        let local = Session::with_settings(local_settings)?;
        Ok(Self {
            client: Arc::new(Client::new(address)?),
            local,
            initial_settings: server_settings
                .into_iter()
                .map(|(key, value)| (key.into(), value.into()))
                .collect(),
            parameters: parameters
                .into_iter()
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
            views: Mutex::default(),
            time_zone: Mutex::default(),
            last_query: Mutex::default(),
            warnings: Mutex::default(),
            notes: Notes::default(),
        })
    }

    /// The server's `host:port`.
    pub fn label(&self) -> String {
        self.client.address.label()
    }

    /// The switch that stops the running statement, here and on the server.
    pub fn interrupt(&self) -> tenon_engine::Interrupt {
        self.local.interrupt()
    }

    /// The running statement's stage, from 1, and the share of that stage that is done, if it is
    /// known.
    pub fn progress(&self) -> (u64, Option<f64>) {
        let progress = *lock(&self.client.progress);
        (progress.finished_stages + 1, progress.share)
    }

    /// The warnings about hints since the last call.
    pub fn take_warnings(&self) -> Vec<Warning> {
        std::mem::take(&mut lock(&self.warnings))
    }

    /// What reading and writing local files has had to say since the last call.
    pub fn take_notes(&self) -> Vec<String> {
        [self.local.take_notes(), self.notes.take()].concat()
    }

    /// A setting's value, or a variable's.
    pub fn get(&self, key: &str) -> Result<Option<String>> {
        if is_local_setting(key) {
            Ok(self.local.get(key))
        } else {
            self.begin().and_then(|()| self.client.get(key))
        }
    }

    /// The names of the temporary views, and of the tables and views of the current database.
    pub fn table_names(&self) -> Result<Vec<String>> {
        self.begin()?;
        let rows = self.query("SHOW TABLES")?.into_values()?;
        Ok(rows
            .iter()
            .filter_map(|row| Some(row.get(1)?.as_str()?.to_string()))
            .collect())
    }

    /// Whether `sql` changes nothing, and so may be run again. On a cluster, a statement that
    /// writes may give rows.
    pub fn only_reads(sql: &str) -> bool {
        let words = Words::of(sql);
        words.is_query() || words.only_describes() || words.is(0, "SUMMARIZE")
    }

    /// Runs one statement. It runs at most once, whatever happens to the connection.
    pub fn execute(&self, sql: &str) -> Result<Outcome> {
        self.begin()?;
        on_large_stack(|| {
            let words = Words::of(sql);
            if let Some(range) = words.copied_query() {
                return self.copy_query(sql, range);
            }
            match parse_statement(sql) {
                Ok(statement) => self.run(statement, &words),
                Err(error) if words.is(0, "DIAGNOSE|SUMMARIZE|COPY") && !words.is(1, "INTO") => {
                    Err(error)
                }
                Err(error) => {
                    self.refuse_unparsed_assertion(&words, &error)?;
                    let outcome = self.send(&words)?;
                    lock(&self.views).obscure(&words);
                    Ok(outcome)
                }
            }
        })
    }

    fn begin(&self) -> Result<()> {
        *lock(&self.client.interrupt) = self.interrupt().child();
        if self.client.is_open() {
            Ok(())
        } else {
            self.client.set(&self.initial_settings)
        }
    }

    /// Has Spark run a statement as it is written.
    fn send(&self, words: &Words) -> Result<Outcome> {
        let only_reads = words.is_query() || words.only_describes();
        let zone = self.time_zone()?;
        if !only_reads {
            *lock(&self.time_zone) = None;
        }
        let rows = Execution::new(&self.client, self.plan(words)).rows(zone);
        let rows = rows.map_err(|error| match error.class() {
            errors::class::SYNTAX_ERROR
                if words.may_name_file() && parse_statement(words.text).is_ok() =>
            {
                errors::file_in_query()
            }
            errors::class::CONNECTION_FAILED if !only_reads => {
                error.with_hint("The statement may have taken effect. It was not sent again.")
            }
            _ => error,
        })?;
        if words.is(0, "USE") || (words.is(0, "SET") && words.is(1, "CATALOG")) {
            lock(&self.views).leave_database();
        }
        match rows {
            Some(rows) if words.is(0, "EXPLAIN") => plan_report(rows),
            rows => Ok(rows.map_or(Outcome::Done(None), Outcome::Rows)),
        }
    }

    fn plan(&self, words: &Words) -> proto::Plan {
        let used = words.parameters();
        let arguments = self
            .parameters
            .iter()
            .filter(|(name, _)| used.contains(&name.to_lowercase()));
        let named_arguments = arguments.map(|(name, value)| {
            let literal_type = value
                .as_str()
                .map(|text| LiteralType::String(text.to_string()));
            let literal = ExprType::Literal(Literal {
                literal_type,
                data_type: None,
            });
            (
                name.clone(),
                proto::Expression {
                    common: None,
                    expr_type: Some(literal),
                },
            )
        });
        let sql = proto::Sql {
            query: words.text.to_string(),
            named_arguments: named_arguments.collect(),
            ..Default::default()
        };
        let root = proto::Relation {
            common: None,
            rel_type: Some(RelType::Sql(sql)),
        };
        proto::Plan {
            op_type: Some(OpType::Root(root)),
        }
    }

    /// The rows of a query, whose assertions are not looked at.
    pub(crate) fn query(&self, sql: &str) -> Result<Rows> {
        match self.send(&Words::of(sql))? {
            Outcome::Rows(rows) => Ok(rows),
            _ => Err(errors::malformed("a query gave no columns")),
        }
    }

    pub(crate) fn fields(&self, sql: &str) -> Result<Vec<Field>> {
        self.client.fields(self.plan(&Words::of(sql)))
    }

    pub(crate) fn parameters(&self) -> &Parameters {
        &self.parameters
    }

    fn cluster(&self) -> Result<Cluster<'_>> {
        let views = lock(&self.views).clone();
        Ok(Cluster::new(self, views, self.time_zone()?))
    }

    fn time_zone(&self) -> Result<TimeZone> {
        let mut known = lock(&self.time_zone);
        if let Some(zone) = &*known {
            return Ok(zone.clone());
        }
        let name = self
            .client
            .get(TIME_ZONE)?
            .ok_or_else(|| errors::malformed("the session has no time zone"))?;
        self.local.set(TIME_ZONE, &name)?;
        Ok(known.insert(parse_time_zone(&name)?).clone())
    }

    /// The local session, which reads times in the server's zone.
    fn local(&self) -> Result<&Session> {
        self.time_zone().map(|_| &self.local)
    }
}

/// The `rows` of Spark's `EXPLAIN`, as a local one gives them.
fn plan_report(rows: Rows) -> Result<Outcome> {
    let rows = rows.into_values()?;
    let text = rows
        .iter()
        .filter_map(|row| row[0].as_str())
        .collect::<Vec<_>>()
        .join("\n");
    if let Some(cause) = text.strip_prefix(PLANNING_FAILED) {
        return Err(errors::from_exception(cause, None));
    }
    let text = format!("{}\n", text.trim_end());
    let batch = Batch::from_arrays(
        [Arc::new(StringViewArray::from(vec![&*text])) as ArrayRef],
        1,
    );
    let data = Rows::new(
        vec![Field::new("plan", SqlType::String)],
        TimeZone::UTC,
        |consume| consume(batch).map(drop),
    );
    Ok(Outcome::Report { text, data })
}
