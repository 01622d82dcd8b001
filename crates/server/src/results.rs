//! Runs a plan, and turns what it gives into responses.

use std::ops::ControlFlow;

use tenon_compute::{Error, Result};
use tenon_engine::{Batch, Query, Rows};
use tenon_protocol::batches;
use tenon_protocol::execute_plan_response::{
    ArrowBatch, ObservedMetrics, ResponseType, ResultComplete,
};
use tenon_protocol::expression::literal::LiteralType;
use tenon_protocol::{self as proto, plan::OpType};

use crate::client::Client;
use crate::errors::{Phase, missing};
use crate::execution::Responder;
use crate::lower::Lowering;
use crate::{command, types};

/// The name of the metrics that carry warnings. PySpark passes over them, and the package
/// `tenon_sql` raises them.
const WARNINGS: &str = "tenon.warnings";

/// Runs `plan`, and gives all its responses to `responder`.
pub fn respond(client: &Client, query: &Query, plan: Option<proto::Plan>, responder: Responder) {
    let mut lowering = Lowering::running(client, query);
    let outcome = match plan.and_then(|plan| plan.op_type) {
        Some(OpType::Root(relation)) => send_relation(&mut lowering, &relation, &responder),
        Some(OpType::Command(command)) => send_command(&mut lowering, &command, &responder),
        Some(OpType::CompressedOperation(_)) => Err(Error::unsupported("compressed plans")),
        None => Err(missing("plan")),
    };
    let observed = std::mem::take(&mut lowering.observed);
    if let Err(error) = outcome.and_then(|()| send_end(query, observed, &responder)) {
        responder.fail(&error, lowering.phase);
    }
}

fn send_command(
    lowering: &mut Lowering,
    command: &proto::Command,
    responder: &Responder,
) -> Result<()> {
    match command::run(lowering, command)? {
        Some(result) => responder.send(|response| response.response_type = Some(result)),
        None => Ok(()),
    }
}

fn send_relation(
    lowering: &mut Lowering,
    relation: &proto::Relation,
    responder: &Responder,
) -> Result<()> {
    let relation = lowering.relation(relation)?;
    let opened = lowering.query.open(relation.clone());
    let (columns, rows) = opened.inspect_err(|_| lowering.note_failure(&relation))?;
    let schema = types::schema(&columns)?;
    responder.send(|response| response.schema = Some(schema))?;
    lowering.phase = Phase::Execution;
    send_rows(rows, responder)
}

fn send_rows(rows: Rows, responder: &Responder) -> Result<()> {
    let schema = batches::schema(rows.fields(), rows.time_zone())?;
    let mut rows_sent = 0;
    let send = |data: Vec<u8>, row_count: i64, start: i64| {
        let batch = ArrowBatch {
            row_count,
            data,
            start_offset: Some(start),
            ..ArrowBatch::default()
        };
        responder.send(|response| response.response_type = Some(ResponseType::ArrowBatch(batch)))
    };
    let encode = |batch: Batch| Ok((batch.rows as i64, batches::encode(&schema, &[batch])?));
    rows.for_each_prepared(encode, |(count, data)| {
        send(data, count, rows_sent)?;
        rows_sent += count;
        Ok(ControlFlow::Continue(()))
    })?;
    // The client takes the Arrow schema from a batch, so it needs one.
    if rows_sent == 0 {
        send(batches::encode(&schema, &[])?, 0, 0)?;
    }
    Ok(())
}

/// Sends the `observed` metrics and the warnings, and says that the result is whole.
fn send_end(query: &Query, observed: Vec<ObservedMetrics>, responder: &Responder) -> Result<()> {
    let mut warnings = ObservedMetrics {
        name: WARNINGS.to_string(),
        ..ObservedMetrics::default()
    };
    let joins = query
        .take_warnings()
        .into_iter()
        .map(|warning| ("join", warning.message));
    let files = query.take_notes().into_iter().map(|note| ("file", note));
    for (kind, text) in joins.chain(files) {
        warnings.keys.push(kind.to_string());
        let literal_type = Some(LiteralType::String(text));
        warnings.values.push(proto::expression::Literal {
            literal_type,
            data_type: None,
        });
    }
    responder.send(|response| {
        response.observed_metrics = observed;
        if !warnings.keys.is_empty() {
            response.observed_metrics.push(warnings);
        }
        response.response_type = Some(ResponseType::ResultComplete(ResultComplete {}));
    })
}
