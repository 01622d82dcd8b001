//! Rows between this machine's files and the cluster: uploading a view, and `COPY`.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use tenon_compute::{Error, Result, lock, quote_name};
use tenon_engine::{Outcome, Rows};
use tenon_files::{FileWriter, QueryContext};
use tenon_frontend::parse::parse_statement;
use tenon_frontend::syntax::{At, Options, Relation, Statement, TableName};
use tenon_plan::{DataSource, IfExists};
use tenon_protocol::{self as proto, command::CommandType, plan::OpType, relation::RelType};

use super::{RemoteSession, own_name};
use crate::execution::Execution;
use crate::words::{Words, blanked};
use crate::{convert, errors};

impl RemoteSession {
    /// Makes a temporary view of the rows that a local file has now.
    pub(super) fn upload(
        &self,
        name: &TableName,
        is_temporary: bool,
        existing: IfExists,
        spec: &DataSource,
    ) -> Result<()> {
        if !is_temporary || name.parts.len() > 1 {
            return Err(errors::not_remotely("A stored view of a local file")
                .with_hint("Say CREATE TEMP VIEW with a plain name. CREATE TABLE … AS can then keep its rows."));
        }
        let name = own_name(name);
        let file = Statement::Query(Arc::new(Relation::File(spec.clone(), At::default())));
        let Outcome::Rows(rows) = self.local()?.execute_statement(file)? else {
            return Err(Error::internal("A query gave no rows."));
        };
        let rows = convert::to_upload(rows).map_err(|error| {
            if error.place().is_none() {
                error.in_file(&spec.path, None)
            } else {
                error
            }
        })?;
        let view = proto::CreateDataFrameViewCommand {
            input: Some(proto::Relation {
                common: None,
                rel_type: Some(RelType::LocalRelation(rows)),
            }),
            name: quote_name(name),
            is_global: false,
            replace: existing == IfExists::Replace,
        };
        let command = proto::Command {
            command_type: Some(CommandType::CreateDataframeView(view)),
        };
        let plan = proto::Plan {
            op_type: Some(OpType::Command(command)),
        };
        match Execution::new(&self.client, plan).finish() {
            Err(error)
                if existing == IfExists::Keep && error.class() == errors::class::VIEW_EXISTS =>
            {
                Ok(())
            }
            outcome => outcome.map(|()| lock(&self.views).forget(name)),
        }
    }

    /// `COPY (query) TO …`, with the query at `range`. The two are parsed apart, so the query may
    /// be any of Spark's.
    pub(super) fn copy_query(&self, sql: &str, range: Range<usize>) -> Result<Outcome> {
        let query = blanked(&sql[..range.start]) + &sql[range.clone()];
        let target = parse_statement(&format!("COPY t{}", &sql[range.end + 1..]))
            .map_err(Error::without_position)?;
        let (path, options) = match target {
            Statement::Export { path, options, .. } if Words::of(&query).is_query() => {
                (path, options)
            }
            _ => {
                return Err(Error::new(
                    "PARSE_SYNTAX_ERROR",
                    "COPY takes a table, or a query in parentheses.",
                ));
            }
        };
        match self.execute(&query)? {
            Outcome::Rows(rows) => self.copy(rows, &path, &options),
            _ => Err(errors::malformed("a query gave no columns")),
        }
    }

    /// Writes `rows` to a local file, which is replaced only once they have all come.
    pub(super) fn copy(&self, rows: Rows, path: &str, options: &Options) -> Result<Outcome> {
        let context = QueryContext {
            has_legacy_patterns: false,
            time_zone: rows.time_zone().clone(),
            interrupt: lock(&self.client.interrupt).clone(),
            threads: 1,
            temp_dir: self
                .local
                .get("tenon.tempDir")
                .map_or_else(std::env::temp_dir, Into::into),
            notes: self.notes.clone(),
            storage: Default::default(),
        };
        let mut writer = FileWriter::copy(path, rows.fields(), options, &context)?;
        rows.for_each(|batch| writer.write(&batch).map(ControlFlow::Continue))?;
        writer.commit().map(|rows| Outcome::Done(Some(rows)))
    }
}
