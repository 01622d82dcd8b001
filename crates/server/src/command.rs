//! Plans that are run for their effect.

use std::sync::Arc;

use tenon_compute::{Error, Result, TimeZone, lock};
use tenon_frontend::syntax::{CreateView, Lifetime, Relation, Statement};
use tenon_plan::{IfExists, Table};
use tenon_protocol::batches;
use tenon_protocol::command::CommandType;
use tenon_protocol::execute_plan_response::{ResponseType, SqlCommandResult};
use tenon_protocol::{self as proto, new_id, relation::RelType};

use crate::errors::required;
use crate::lower::{Lowering, Sql, table_name};
use crate::{python, write};

/// Runs `command`, and gives its result if it has one.
pub fn run(lowering: &mut Lowering, command: &proto::Command) -> Result<Option<ResponseType>> {
    match required(command.command_type.as_ref(), "command")? {
        CommandType::SqlCommand(sql) => return run_sql(lowering, sql).map(Some),
        CommandType::CheckpointCommand(checkpoint) => return keep(lowering, checkpoint).map(Some),
        CommandType::RemoveCachedRemoteRelationCommand(remove) => {
            let relation = required(remove.relation.as_ref(), "relation")?;
            lock(&lowering.client.checkpoints).remove(&relation.relation_id);
        }
        CommandType::CreateDataframeView(view) => create_view(lowering, view)?,
        CommandType::WriteOperation(operation) => write::save(lowering, operation)?,
        CommandType::WriteOperationV2(operation) => write::write_to(lowering, operation)?,
        CommandType::RegisterFunction(function) => python::register(lowering.client, function)?,
        CommandType::RegisterTableFunction(function) => {
            python::register_table_function(lowering.client, function)?
        }
        CommandType::RegisterDataSource(_) => {
            return Err(Error::unsupported("Python data sources"));
        }
        CommandType::MergeIntoTableCommand(merge) => write::merge_into(lowering, merge)?,
        CommandType::MlCommand(_) => return Err(Error::unsupported("Spark ML")),
        CommandType::PipelineCommand(_) => return Err(Error::unsupported("declarative pipelines")),
        CommandType::WriteStreamOperationStart(_)
        | CommandType::StreamingQueryCommand(_)
        | CommandType::StreamingQueryManagerCommand(_)
        | CommandType::StreamingQueryListenerBusCommand(_) => {
            return Err(Error::unsupported("streaming"));
        }
        CommandType::GetResourcesCommand(_) | CommandType::CreateResourceProfileCommand(_) => {
            return Err(Error::unsupported("a cluster's resources"));
        }
        CommandType::ExecuteExternalCommand(_) | CommandType::Extension(_) => {
            return Err(Error::unsupported("code for the JVM"));
        }
    }
    Ok(None)
}

/// `spark.sql`. A query is only checked, and comes back as it is. Any other statement runs, and
/// gives its rows.
#[allow(
    deprecated,
    reason = "PySpark 3.5 sends the statement in the old fields"
)]
fn run_sql(lowering: &mut Lowering, command: &proto::SqlCommand) -> Result<ResponseType> {
    let relation = |rel_type| proto::Relation {
        common: None,
        rel_type: Some(rel_type),
    };
    let input = command.input.clone().unwrap_or_else(|| {
        let args = command.args.clone();
        let pos_args = command.pos_args.clone();
        relation(RelType::Sql(proto::Sql {
            query: command.sql.clone(),
            args,
            pos_args,
            ..Default::default()
        }))
    });
    let result = match lowering.sql(&input)? {
        Sql::Query(query) => {
            lowering.query.describe(&query)?;
            input
        }
        Sql::Done(table) => {
            let schema = batches::schema(table.fields(), &TimeZone::UTC)?;
            let data = Some(batches::encode(&schema, table.batches())?);
            relation(RelType::LocalRelation(proto::LocalRelation {
                data,
                schema: None,
            }))
        }
    };
    Ok(ResponseType::SqlCommandResult(SqlCommandResult {
        relation: Some(result),
    }))
}

fn keep(lowering: &mut Lowering, checkpoint: &proto::CheckpointCommand) -> Result<ResponseType> {
    let input = lowering.input(checkpoint.relation.as_ref())?;
    let rows = Arc::new(Relation::provided(lowering.materialize(&input)?));
    let relation_id = new_id();
    lock(&lowering.client.checkpoints).insert(relation_id.clone(), rows);
    let relation = Some(proto::CachedRemoteRelation { relation_id });
    Ok(ResponseType::CheckpointCommandResult(
        proto::CheckpointCommandResult { relation },
    ))
}

fn create_view(lowering: &mut Lowering, view: &proto::CreateDataFrameViewCommand) -> Result<()> {
    let input = lowering.input(view.input.as_ref())?;
    let existing = if view.replace {
        IfExists::Replace
    } else {
        IfExists::Fail
    };
    let mut create = CreateView::temporary(table_name(&view.name)?, existing, input);
    if view.is_global {
        create.lifetime = Lifetime::Global;
    }
    lowering
        .query
        .execute_statement(Statement::CreateView(Box::new(create)))
        .map(drop)
}
