//! What is done with each kind of statement that Tenon parses, before, after or in place of sending
//! it.

use std::sync::Arc;

use tenon_compute::{Error, Result, lock};
use tenon_diagnosis::{self as diagnosis, Database};
use tenon_engine::Outcome;
use tenon_frontend::parse::parse_query;
use tenon_frontend::syntax::{
    Comparison, Describe, ExplainMode, Inquiry, Lifetime, Query, Relation, Statement, TableBody,
    ViewBody,
};
use tenon_plan::DataSource;

use super::{RemoteSession, is_local_setting, own_name};
use crate::database::cannot_check;
use crate::errors;
use crate::words::Words;

fn is_local_file(query: &Relation) -> bool {
    matches!(query, Relation::File(DataSource { format: None, .. }, _))
}

/// The query whose rows `statement` computes.
fn computed_query(statement: &Statement) -> Option<Query> {
    match statement {
        Statement::Query(query)
        | Statement::Inquiry(Inquiry::Summarize(query))
        | Statement::Export { query, .. }
        | Statement::Cache {
            query: Some(query), ..
        } => Some(query.clone()),
        Statement::Insert(insert) => Some(insert.query.clone()),
        Statement::CreateTable(create) if let TableBody::Query(query) = &create.body => {
            Some(query.clone())
        }
        Statement::Cache { name, .. } => {
            Some(Arc::new(Relation::Named(name.parts.clone(), name.at)))
        }
        _ => None,
    }
}

impl RemoteSession {
    /// Runs `statement`, which `words` spell, wherever it belongs.
    pub(super) fn run(&self, statement: Statement, words: &Words) -> Result<Outcome> {
        if let Some(query) = computed_query(&statement) {
            if matches!(statement, Statement::Query(_)) {
                *lock(&self.last_query) = Some(words.text.to_string());
            }
            self.check(&query, words)?;
        }
        match &statement {
            Statement::Set { key: Some(key), .. } | Statement::Reset(Some(key))
                if is_local_setting(key) =>
            {
                self.local.execute_statement(statement)
            }
            Statement::Inquiry(Inquiry::Summarize(file))
            | Statement::Describe(Describe::Query(file))
                if is_local_file(file) =>
            {
                self.local()?.execute_statement(statement)
            }
            Statement::Inquiry(
                Inquiry::Compare(Comparison { sides, .. }) | Inquiry::SuggestJoin(sides),
            ) if sides.iter().all(|side| is_local_file(side)) => {
                self.local()?.execute_statement(statement)
            }
            Statement::Inquiry(inquiry) => self.inquire(inquiry, words),
            Statement::Explain(ExplainMode::Analyze, _) => {
                Err(errors::not_remotely("EXPLAIN ANALYZE")
                    .with_hint("Use EXPLAIN FORMATTED, or Spark's own web page for the query."))
            }
            Statement::Export {
                query,
                path,
                directory_format: None,
                options,
            } => self.copy(
                self.query(&query.as_query())
                    .map_err(Error::without_position)?,
                path,
                options,
            ),
            Statement::CreateView(view)
                if let ViewBody::File(spec @ DataSource { format: None, .. }) = &view.body =>
            {
                let is_temporary = view.lifetime == Lifetime::Temporary;
                self.upload(&view.name, is_temporary, view.existing, spec)
                    .map(|()| Outcome::Done(None))
            }
            Statement::CreateView(view)
                if view.lifetime != Lifetime::Temporary && lock(&self.views).may_assert(words) =>
            {
                Err(
                    cannot_check("a stored view is read by clients that know no assertions.")
                        .with_hint("Say CREATE TEMP VIEW."),
                )
            }
            Statement::Assign(..)
            | Statement::Inserts(_)
            | Statement::Merge(_)
            | Statement::ExecuteImmediate { .. }
            | Statement::CreateFunction(_)
            | Statement::Alter { .. }
                if lock(&self.views).may_assert(words) =>
            {
                Err(cannot_check(
                    "Tenon does not look into this kind of statement.",
                ))
            }
            _ => {
                let outcome = self.send(words)?;
                self.record(statement, words, outcome)
            }
        }
    }

    /// Answers `inquiry` here, from queries that run on the cluster.
    fn inquire(&self, inquiry: &Inquiry, words: &Words) -> Result<Outcome> {
        let mut last = None;
        match inquiry {
            Inquiry::Diagnose { subject: None, .. } => {
                let sql = lock(&self.last_query).clone();
                last = sql
                    .map(|sql| parse_query(&sql))
                    .transpose()
                    .map_err(Error::without_position)?;
            }
            Inquiry::Compare(Comparison { sides, .. }) | Inquiry::SuggestJoin(sides) => {
                sides.iter().try_for_each(|side| self.check(side, words))?
            }
            _ => {}
        }
        let answer = diagnosis::answer(inquiry, last, &self.cluster()?)?;
        Outcome::of_answer(answer, |rows| {
            self.query(&rows.as_query())
                .map_err(Error::without_position)
        })
    }

    /// Keeps up with what Spark has done for `statement`.
    fn record(&self, statement: Statement, words: &Words, outcome: Outcome) -> Result<Outcome> {
        match statement {
            // Spark has no IF NOT EXISTS for temporary views, so each of these has taken the name.
            Statement::CreateView(view) if view.lifetime == Lifetime::Temporary => {
                match view.body {
                    ViewBody::Query { query, .. } => {
                        lock(&self.views).define(own_name(&view.name), query, words)
                    }
                    ViewBody::File(_) => lock(&self.views).forget(own_name(&view.name)),
                }
            }
            Statement::Cache {
                name,
                query: Some(query),
                ..
            } => lock(&self.views).define(own_name(&name), query, words),
            Statement::Alter { .. } | Statement::ExecuteImmediate { .. } => {
                lock(&self.views).obscure(words)
            }
            Statement::Drop { name, .. } if name.parts.len() == 1 => {
                lock(&self.views).forget(own_name(&name))
            }
            Statement::Drop { name, .. } => lock(&self.views).doubt(own_name(&name)),
            Statement::Reset(key) => {
                let is_reset =
                    |(other, _): &&(String, String)| key.as_ref().is_none_or(|key| key == other);
                self.client.set(
                    &self
                        .initial_settings
                        .iter()
                        .filter(is_reset)
                        .cloned()
                        .collect::<Vec<_>>(),
                )?;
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

    /// Fails unless the assertions of `query` hold, and warns of its hints, of which Spark tells
    /// only its log.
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

    /// Fails if a statement that Tenon could not parse, for this `cause`, may have an assertion.
    pub(super) fn refuse_unparsed_assertion(&self, words: &Words, cause: &Error) -> Result<()> {
        if words.is_query() {
            *lock(&self.last_query) = Some(words.text.to_string());
        }
        if words.only_describes() || !lock(&self.views).may_assert(words) {
            return Ok(());
        }
        Err(cannot_check(&format!(
            "Tenon does not parse the statement. {}",
            cause.message()
        )))
    }
}
