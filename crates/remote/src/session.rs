//! A session on a cluster: what is done with each kind of statement.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use arrow::array::{ArrayRef, StringViewArray};
use tenon_compute::datetime::parse_time_zone;
use tenon_compute::{Batch, Error, Field, Result, SqlType, TimeZone, quote_name};
use tenon_engine::diagnosis::{self, Database};
use tenon_engine::{Outcome, Rows, Session, Warning, on_large_stack};
use tenon_files::{FileContext, FileSpec, FileWriter, Notes};
use tenon_frontend::bind::Parameters;
use tenon_frontend::parse::{parse_query, parse_statement};
use tenon_frontend::syntax::{
    At, ExplainMode, IfExists, Options, Query, Relation, Statement, TableBody, TableName, ViewBody,
};

use crate::address::Address;
use crate::client::{Client, lock};
use crate::database::{Cluster, cannot_check};
use crate::execution::Execution;
use crate::views::Views;
use crate::words::{Words, blanked};
use crate::{convert, errors, proto};

const TIME_ZONE: &str = "spark.sql.session.timeZone";
/// How Spark's `EXPLAIN` starts its rows when the query is wrong. It does not fail.
const PLANNING_FAILED: &str = "Error occurred during query planning:";

/// Runs statements on a Spark Connect server, as a [`Session`] does in this process. It connects at its first one.
pub struct RemoteSession {
    client: Arc<Client>,
    /// Reads local files, and has the `tenon.` settings and the interrupt.
    local: Session,
    /// The server's settings to start with, to which `RESET` goes back.
    initial_settings: Vec<(String, String)>,
    parameters: Parameters,
    views: Mutex<Views>,
    /// The server's, until a statement may have changed it.
    time_zone: Mutex<Option<TimeZone>>,
    last_query: Mutex<Option<String>>,
    warnings: Mutex<Vec<Warning>>,
    notes: Notes,
}

fn is_local_setting(key: &str) -> bool {
    key.starts_with("tenon.")
}

fn is_local_file(query: &Relation) -> bool {
    matches!(query, Relation::File(FileSpec { format: None, .. }, _))
}

/// A name without its database. Spark lets `session.` stand before a temporary view's.
fn own_name(name: &TableName) -> &str {
    name.parts.last().map_or("", String::as_str)
}

/// The query whose rows `statement` computes.
fn computed_query(statement: &Statement) -> Option<Query> {
    match statement {
        Statement::Query(query)
        | Statement::Summarize(query)
        | Statement::Insert { query, .. }
        | Statement::Export { query, .. }
        | Statement::CreateTable { body: TableBody::Query(query), .. }
        | Statement::Cache { query: Some(query), .. } => Some(query.clone()),
        Statement::Cache { name, .. } => Some(Arc::new(Relation::Named(name.parts.clone(), name.at))),
        _ => None,
    }
}

impl RemoteSession {
    /// A session with these settings, and these texts as the values of `:name`.
    pub fn new<'a>(
        address: Address,
        settings: impl IntoIterator<Item = (&'a str, &'a str)>,
        parameters: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self> {
        let (own, servers): (Vec<_>, Vec<_>) = settings.into_iter().partition(|(key, _)| is_local_setting(key));
        let local = Session::with_settings(own)?;
        Ok(Self {
            client: Arc::new(Client::new(address, local.interrupt())?),
            local,
            initial_settings: servers.into_iter().map(|(key, value)| (key.into(), value.into())).collect(),
            parameters: parameters.into_iter().map(|(name, value)| (name.into(), value.into())).collect(),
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

    /// The running statement's stage, from 1, and the share of that stage that is done, if it is known.
    pub fn progress(&self) -> (u64, Option<f64>) {
        *lock(&self.client.progress)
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
        if is_local_setting(key) { Ok(self.local.get(key)) } else { self.begin().and_then(|()| self.client.get(key)) }
    }

    /// The names of the temporary views, and of the tables and views of the current database.
    pub fn table_names(&self) -> Result<Vec<String>> {
        self.begin()?;
        let rows = self.query("SHOW TABLES")?.into_values()?;
        Ok(rows.iter().filter_map(|row| Some(row.get(1)?.as_str()?.to_string())).collect())
    }

    /// Whether `sql` changes nothing, and so may be run again. On a cluster, a statement that writes may give rows.
    pub fn only_reads(sql: &str) -> bool {
        let words = Words::of(sql);
        words.is_query() || words.only_describes() || words.is(0, "SUMMARIZE")
    }

    /// Runs one statement. It is sent once, whatever happens.
    pub fn execute(&self, sql: &str) -> Result<Outcome> {
        self.begin()?;
        on_large_stack(|| {
            let words = Words::of(sql);
            if let Some(range) = words.copied_query() {
                return self.copy_query(sql, range);
            }
            match parse_statement(sql) {
                Ok(statement) => self.run(statement, &words),
                Err(error) if words.is(0, "DIAGNOSE|SUMMARIZE|COPY") && !words.is(1, "INTO") => Err(error),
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
        self.client.interrupt.clear();
        if self.client.is_open() { Ok(()) } else { self.client.set(&self.initial_settings) }
    }

    fn run(&self, statement: Statement, words: &Words) -> Result<Outcome> {
        if let Some(query) = computed_query(&statement) {
            if matches!(statement, Statement::Query(_)) {
                *lock(&self.last_query) = Some(words.text.to_string());
            }
            self.check(&query, words)?;
        }
        match &statement {
            Statement::Set { key: Some(key), .. } | Statement::Reset(Some(key)) if is_local_setting(key) => {
                self.local.execute_statement(statement)
            }
            Statement::Summarize(file) | Statement::DescribeQuery(file) if is_local_file(file) => {
                self.local()?.execute_statement(statement)
            }
            Statement::Summarize(query) => {
                let cluster = self.cluster()?;
                diagnosis::summarize(query, &cluster.fields(query)?, &cluster).map(Outcome::Rows)
            }
            Statement::Diagnose(Some(query)) => diagnosis::diagnose(query, &self.cluster()?)?.into_outcome(),
            Statement::Diagnose(None) => {
                let sql = lock(&self.last_query).clone().ok_or_else(diagnosis::no_last_query)?;
                let diagnosis = parse_query(&sql).and_then(|query| diagnosis::diagnose(&query, &self.cluster()?));
                diagnosis.map_err(Error::without_position)?.into_outcome()
            }
            Statement::Explain(ExplainMode::Analyze, _) => Err(errors::not_remotely("EXPLAIN ANALYZE")
                .with_hint("Use EXPLAIN FORMATTED, or Spark's own web page for the query.")),
            Statement::Export { query, path, directory_format: None, options } => {
                self.copy(self.query(&query.as_query()).map_err(Error::without_position)?, path, options)
            }
            Statement::CreateView { name, is_temporary, existing, body: ViewBody::File(spec), .. }
                if spec.format.is_none() =>
            {
                self.upload(name, *is_temporary, *existing, spec).map(|()| Outcome::Done(None))
            }
            Statement::CreateView { is_temporary: false, .. } if lock(&self.views).may_assert(words) => {
                Err(cannot_check("a stored view is read by clients that know no assertions.")
                    .with_hint("Say CREATE TEMP VIEW."))
            }
            Statement::Set { .. } if words.is(1, "VAR|VARIABLE") && lock(&self.views).may_assert(words) => {
                Err(cannot_check("Tenon does not parse SET VARIABLE."))
            }
            _ => {
                let outcome = self.send(words)?;
                self.record(statement, words, outcome)
            }
        }
    }

    /// Keeps up with what Spark has done for `statement`.
    fn record(&self, statement: Statement, words: &Words, outcome: Outcome) -> Result<Outcome> {
        match statement {
            // Spark has no IF NOT EXISTS for temporary views, so each of these has taken the name.
            Statement::CreateView { name, is_temporary: true, body: ViewBody::Query { query, .. }, .. }
            | Statement::Cache { name, query: Some(query), .. } => {
                lock(&self.views).define(own_name(&name), query, words)
            }
            Statement::CreateView { name, is_temporary: true, .. } => lock(&self.views).forget(own_name(&name)),
            Statement::Drop { name, .. } if name.parts.len() == 1 => lock(&self.views).forget(own_name(&name)),
            Statement::Drop { name, .. } => lock(&self.views).doubt(own_name(&name)),
            Statement::Reset(key) => {
                let is_reset = |(other, _): &&(String, String)| key.as_ref().is_none_or(|key| key == other);
                self.client.set(&self.initial_settings.iter().filter(is_reset).cloned().collect::<Vec<_>>())?;
                if key.is_none() {
                    self.local.execute_statement(Statement::Reset(None))?;
                }
            }
            // Spark repeats the setting as a row, which a local session does not.
            Statement::Set { value: Some(_), .. } => {
                if let Outcome::Rows(rows) = outcome {
                    rows.into_values()?;
                }
                return Ok(Outcome::Done(None));
            }
            _ => {}
        }
        Ok(outcome)
    }

    /// Fails unless the assertions of `query` hold, and warns of its hints, of which Spark tells only its log.
    fn check(&self, query: &Relation, words: &Words) -> Result<()> {
        let may_assert = lock(&self.views).may_assert(words);
        if !may_assert && !words.has_hint() {
            return Ok(());
        }
        let cluster = self.cluster()?;
        let bound = match cluster.bind(query) {
            Ok(bound) => bound,
            Err(error) if may_assert => return Err(error),
            // Whether the query is wrong is for Spark to say, which knows more functions and types.
            Err(_) => return Ok(()),
        };
        lock(&self.warnings).extend(bound.warnings.iter().cloned());
        diagnosis::check_assertions(&bound, &cluster)
    }

    fn refuse_unparsed_assertion(&self, words: &Words, cause: &Error) -> Result<()> {
        if words.is_query() {
            *lock(&self.last_query) = Some(words.text.to_string());
        }
        if words.only_describes() || !lock(&self.views).may_assert(words) {
            return Ok(());
        }
        Err(cannot_check(&format!("Tenon does not parse the statement. {}", cause.message())))
    }

    /// Has Spark run a statement as it is written.
    fn send(&self, words: &Words) -> Result<Outcome> {
        let only_reads = words.is_query() || words.only_describes();
        let zone = self.time_zone()?;
        if !only_reads {
            *lock(&self.time_zone) = None;
        }
        let rows = Execution::start(&self.client, self.plan(words)).and_then(|execution| execution.rows(zone));
        let rows = rows.map_err(|error| match error.class() {
            "PARSE_SYNTAX_ERROR" if words.may_name_file() && parse_statement(words.text).is_ok() => {
                errors::file_in_query()
            }
            errors::CONNECTION_FAILED if !only_reads => {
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
        let arguments = self.parameters.iter().filter(|(name, _)| used.contains(&name.to_lowercase()));
        let named_arguments = arguments.map(|(name, value)| {
            let literal = Some(proto::Literal { string: value.as_str().map(str::to_string) });
            (name.clone(), proto::Expression { literal })
        });
        let sql = Some(proto::Sql { query: words.text.to_string(), named_arguments: named_arguments.collect() });
        proto::Plan { root: Some(proto::Relation { sql, local_relation: None }), command: None }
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
        let name = self.client.get(TIME_ZONE)?.ok_or_else(|| errors::malformed("the session has no time zone"))?;
        self.local.set(TIME_ZONE, &name)?;
        Ok(known.insert(parse_time_zone(&name)?).clone())
    }

    /// The local session, which reads times in the server's zone.
    fn local(&self) -> Result<&Session> {
        self.time_zone().map(|_| &self.local)
    }

    /// Makes a temporary view of the rows that a local file has now.
    fn upload(&self, name: &TableName, is_temporary: bool, existing: IfExists, spec: &FileSpec) -> Result<()> {
        let ([name], true) = (name.parts.as_slice(), is_temporary) else {
            return Err(errors::not_remotely("A stored view of a local file")
                .with_hint("Say CREATE TEMP VIEW with a plain name. CREATE TABLE … AS can then keep its rows."));
        };
        let file = Statement::Query(Arc::new(Relation::File(spec.clone(), At::default())));
        let Outcome::Rows(rows) = self.local()?.execute_statement(file)? else {
            return Err(Error::internal("A query gave no rows."));
        };
        let rows = convert::to_upload(rows)
            .map_err(|error| if error.place().is_none() { error.in_file(&spec.path, None) } else { error })?;
        let input = Some(proto::Relation { sql: None, local_relation: Some(rows) });
        let view = proto::CreateView { input, name: quote_name(name), replace: existing == IfExists::Replace };
        let plan = proto::Plan { root: None, command: Some(proto::Command { create_dataframe_view: Some(view) }) };
        match Execution::start(&self.client, plan).and_then(Execution::finish) {
            Err(error) if existing == IfExists::Keep && error.class() == "TEMP_TABLE_OR_VIEW_ALREADY_EXISTS" => Ok(()),
            outcome => outcome.map(|()| lock(&self.views).forget(name)),
        }
    }

    /// `COPY (query) TO …`, with the query at `range`. The two are parsed apart, so the query may be any of Spark's.
    fn copy_query(&self, sql: &str, range: std::ops::Range<usize>) -> Result<Outcome> {
        let query = blanked(&sql[..range.start]) + &sql[range.clone()];
        let target = parse_statement(&format!("COPY t{}", &sql[range.end + 1..])).map_err(Error::without_position)?;
        let (Statement::Export { path, options, .. }, true) = (target, Words::of(&query).is_query()) else {
            return Err(Error::new("PARSE_SYNTAX_ERROR", "COPY takes a table, or a query in parentheses."));
        };
        match self.execute(&query)? {
            Outcome::Rows(rows) => self.copy(rows, &path, &options),
            _ => Err(errors::malformed("a query gave no columns")),
        }
    }

    /// Writes `rows` to a local file, which is replaced only once they have all come.
    fn copy(&self, rows: Rows, path: &str, options: &Options) -> Result<Outcome> {
        let context = FileContext {
            time_zone: rows.time_zone().clone(),
            interrupt: self.interrupt(),
            threads: 1,
            temp_dir: self.local.get("tenon.tempDir").map_or_else(std::env::temp_dir, Into::into),
            notes: self.notes.clone(),
        };
        let mut writer = FileWriter::copy(path, rows.fields(), options, &context)?;
        rows.for_each(|batch| writer.write(&batch).map(ControlFlow::Continue))?;
        writer.commit().map(|rows| Outcome::Done(Some(rows)))
    }
}

/// The `rows` of Spark's `EXPLAIN`, as a local one gives them.
fn plan_report(rows: Rows) -> Result<Outcome> {
    let rows = rows.into_values()?;
    let text = rows.iter().filter_map(|row| row[0].as_str()).collect::<Vec<_>>().join("\n");
    if let Some(cause) = text.strip_prefix(PLANNING_FAILED) {
        return Err(errors::from_exception(cause, None));
    }
    let text = format!("{}\n", text.trim_end());
    let batch = Batch::from_arrays([Arc::new(StringViewArray::from(vec![&*text])) as ArrayRef], 1);
    let data = Rows::new(vec![Field::new("plan", SqlType::String)], TimeZone::UTC, |consume| consume(batch).map(drop));
    Ok(Outcome::Report { text, data })
}
