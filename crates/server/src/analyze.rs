//! Questions about a plan that do not run it: its schema, its physical plan and the like.

use std::path::Path;

use tenon_compute::{Error, Result, ddl, lock};
use tenon_engine::{ExplainMode, Outcome};
use tenon_frontend::syntax::{Query, Statement};
use tenon_protocol::analyze_plan_request::{Analyze, Explain, explain};
use tenon_protocol::analyze_plan_response::{self as response, Result as Answer};
use tenon_protocol::{self as proto, plan::OpType, relation::RelType};
use url::Url;

use crate::client::Client;
use crate::errors::missing;
use crate::lower::{Lowering, frame_id};
use crate::{schema_text, types};

/// The version of Spark whose answers Tenon gives.
const SPARK_VERSION: &str = "4.3.0";

fn root(plan: &Option<proto::Plan>) -> Result<&proto::Relation> {
    match plan.as_ref().and_then(|plan| plan.op_type.as_ref()) {
        Some(OpType::Root(relation)) => Ok(relation),
        _ => Err(missing("relation")),
    }
}

fn id_of(relation: &Option<proto::Relation>) -> Result<i64> {
    relation
        .as_ref()
        .and_then(frame_id)
        .ok_or_else(|| missing("id for its DataFrame"))
}

pub fn answer(client: &Client, question: Option<Analyze>) -> Result<Answer> {
    let query = client.session.query();
    let lower = |plan| Lowering::describing(client, &query).relation(root(plan)?);
    Ok(match &question.ok_or_else(|| missing("question"))? {
        Analyze::Schema(ask) => {
            let columns = query.describe(&*lower(&ask.plan)?)?;
            Answer::Schema(response::Schema {
                schema: Some(types::schema(&columns)?),
            })
        }
        Analyze::TreeString(ask) => {
            let columns = query.describe(&*lower(&ask.plan)?)?;
            let level = ask.level.filter(|&level| level > 0);
            let max_depth = level.map_or(usize::MAX, |level| level as usize);
            Answer::TreeString(response::TreeString {
                tree_string: schema_text::tree(&columns, max_depth),
            })
        }
        Analyze::Explain(ask) => {
            let explain_string = explained(&query, ask, lower(&ask.plan)?)?;
            Answer::Explain(response::Explain { explain_string })
        }
        Analyze::DdlParse(ask) => {
            let parsed = match types::parse_columns(&ask.ddl_string) {
                Ok(columns) => types::schema(&columns)?,
                Err(_) => {
                    let (data_type, declared) = ddl::parse_declared_type(&ask.ddl_string)?;
                    types::to_message(&data_type, &declared)?
                }
            };
            Answer::DdlParse(response::DdlParse {
                parsed: Some(parsed),
            })
        }
        Analyze::IsLocal(ask) => {
            let is_local = matches!(root(&ask.plan)?.rel_type, Some(RelType::LocalRelation(_)));
            Answer::IsLocal(response::IsLocal { is_local })
        }
        Analyze::IsStreaming(ask) => {
            // Lowering refuses a stream.
            lower(&ask.plan)?;
            Answer::IsStreaming(response::IsStreaming {
                is_streaming: false,
            })
        }
        Analyze::SparkVersion(_) => Answer::SparkVersion(response::SparkVersion {
            version: SPARK_VERSION.to_string(),
        }),
        Analyze::Persist(ask) => {
            let id = id_of(&ask.relation)?;
            // As in Spark, the first level holds.
            if !client.session.caches_frame(id) {
                lock(&client.storage_levels).insert(id, ask.storage_level.unwrap_or_default());
                client.session.cache_frame(id);
            }
            Answer::Persist(response::Persist {})
        }
        Analyze::Unpersist(ask) => {
            let id = id_of(&ask.relation)?;
            lock(&client.storage_levels).remove(&id);
            client.session.uncache_frame(id);
            Answer::Unpersist(response::Unpersist {})
        }
        Analyze::GetStorageLevel(ask) => {
            let id = id_of(&ask.relation)?;
            let level = lock(&client.storage_levels).get(&id).copied();
            let level = level.filter(|_| client.session.caches_frame(id));
            let none = proto::StorageLevel {
                replication: 1,
                ..Default::default()
            };
            Answer::GetStorageLevel(response::GetStorageLevel {
                storage_level: Some(level.unwrap_or(none)),
            })
        }
        Analyze::InputFiles(ask) => {
            let paths = query.input_files(&*lower(&ask.plan)?)?;
            let files = paths.iter().map(|path| uri(path)).collect();
            Answer::InputFiles(response::InputFiles { files })
        }
        Analyze::JsonToDdl(ask) => Answer::JsonToDdl(response::JsonToDdl {
            ddl_string: schema_text::ddl(&types::parse_columns(&ask.json_string)?),
        }),
        Analyze::SameSemantics(ask) => {
            let target = query.fingerprint(&*lower(&ask.target_plan)?)?;
            let other = query.fingerprint(&*lower(&ask.other_plan)?)?;
            Answer::SameSemantics(response::SameSemantics {
                result: target == other,
            })
        }
        Analyze::SemanticHash(ask) => Answer::SemanticHash(response::SemanticHash {
            result: query.fingerprint(&*lower(&ask.plan)?)? as i32,
        }),
    })
}

/// A file as Spark names it. One in an object store has a URI already.
fn uri(path: &Path) -> String {
    let absolute = std::path::absolute(path)
        .ok()
        .filter(|_| !path.to_string_lossy().contains("://"));
    match absolute.and_then(|path| Url::from_file_path(path).ok()) {
        Some(url) => url.into(),
        None => path.to_string_lossy().into_owned(),
    }
}

fn explained(query: &tenon_engine::Query, ask: &Explain, relation: Query) -> Result<String> {
    let mode = match ask.explain_mode() {
        explain::ExplainMode::Extended | explain::ExplainMode::Cost => ExplainMode::Extended,
        explain::ExplainMode::Formatted => ExplainMode::Formatted,
        explain::ExplainMode::Simple | explain::ExplainMode::Unspecified => ExplainMode::Simple,
        explain::ExplainMode::Codegen => return Err(Error::unsupported("EXPLAIN CODEGEN")),
    };
    let statement = Statement::Explain(mode, Box::new(Statement::Query(relation)));
    match query.execute_statement(statement)? {
        Outcome::Report { text, .. } => Ok(text),
        _ => Err(Error::internal("EXPLAIN gave no report.")),
    }
}
