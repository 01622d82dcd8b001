//! `spark.conf`.

use tenon_compute::{Error, Result, Scalar};
use tenon_engine::{Outcome, Session, setting_names};
use tenon_frontend::syntax::Statement;
use tenon_protocol::KeyValue;
use tenon_protocol::config_request::operation::OpType;

use crate::errors::missing;

/// No number of bytes or rows reaches this.
const NEVER: &str = "9223372036854775807";
/// From this many bytes on, the client uploads the rows of `createDataFrame` once, in pieces of this
/// size. Fewer travel within each plan, and so are not kept.
const UPLOAD_BYTES: &str = "16777216";

/// The settings that only the client acts on, with their defaults.
const READ_BY_CLIENT: &[(&str, &str)] = &[
    (
        "spark.connect.session.planCompression.defaultAlgorithm",
        "NONE",
    ),
    ("spark.connect.session.planCompression.threshold", "-1"),
    ("spark.sql.connect.serverStacktrace.enabled", "false"),
    ("spark.sql.execution.arrow.pyspark.enabled", "true"),
    (
        "spark.sql.execution.arrow.pyspark.selfDestruct.enabled",
        "false",
    ),
    ("spark.sql.execution.arrow.useLargeVarTypes", "false"),
    (
        "spark.sql.execution.pandas.convertToArrowArraySafely",
        "true",
    ),
    ("spark.sql.execution.pandas.inferPandasDictAsMap", "false"),
    ("spark.sql.execution.pandas.structHandlingMode", "legacy"),
    ("spark.sql.execution.pyspark.binaryAsBytes", "true"),
    ("spark.sql.execution.pythonUDF.arrow.enabled", "true"),
    ("spark.sql.execution.pythonUDTF.arrow.enabled", "true"),
    ("spark.sql.pyspark.inferNestedDictAsStruct.enabled", "false"),
    ("spark.sql.pyspark.jvmStacktrace.enabled", "false"),
    (
        "spark.sql.pyspark.legacy.inferArrayTypeFromFirstElement.enabled",
        "false",
    ),
    (
        "spark.sql.pyspark.legacy.inferMapTypeFromFirstPair.enabled",
        "false",
    ),
    ("spark.sql.repl.eagerEval.enabled", "false"),
    ("spark.sql.repl.eagerEval.maxNumRows", "20"),
    ("spark.sql.repl.eagerEval.truncate", "20"),
    (
        "spark.sql.session.localRelationBatchOfChunksSizeBytes",
        UPLOAD_BYTES,
    ),
    (
        "spark.sql.session.localRelationCacheThreshold",
        UPLOAD_BYTES,
    ),
    (
        "spark.sql.session.localRelationChunkSizeBytes",
        UPLOAD_BYTES,
    ),
    ("spark.sql.session.localRelationChunkSizeRows", "65536"),
    ("spark.sql.session.localRelationSizeLimit", NEVER),
];

fn value(session: &Session, key: &str) -> Option<String> {
    let default = READ_BY_CLIENT.iter().find(|(own, _)| *own == key);
    session
        .get(key)
        .or(default.map(|(_, value)| value.to_string()))
}

fn pair(key: String, value: Option<String>) -> KeyValue {
    KeyValue { key, value }
}

/// Does `operation`, and gives the settings that it asks for.
pub fn answer(session: &Session, operation: Option<OpType>) -> Result<Vec<KeyValue>> {
    let mut pairs = Vec::new();
    match operation.ok_or_else(|| missing("operation"))? {
        // Even where the client asks for silence: a setting that would change answers is never
        // passed over.
        OpType::Set(set) => {
            for KeyValue { key, value } in set.pairs {
                session.set(&key, &value.ok_or_else(|| missing("value"))?)?;
            }
        }
        OpType::Unset(unset) => {
            for key in unset.keys {
                session
                    .query()
                    .execute_statement(Statement::Reset(Some(key)))?;
            }
        }
        OpType::Get(get) => {
            for key in get.keys {
                let Some(value) = value(session, &key) else {
                    return Err(Error::new(
                        "SQL_CONF_NOT_FOUND",
                        format!("The setting \"{key}\" has no value."),
                    ));
                };
                pairs.push(pair(key, Some(value)));
            }
        }
        OpType::GetOption(get) => {
            for key in get.keys {
                pairs.push(pair(key.clone(), value(session, &key)));
            }
        }
        OpType::GetWithDefault(get) => {
            let set = all_set(session, "")?;
            for KeyValue {
                key,
                value: default,
            } in get.pairs
            {
                // The caller's default comes before the setting's own.
                let is_set = set.iter().any(|own| own.key == key);
                let value = if is_set {
                    value(session, &key)
                } else {
                    default
                };
                pairs.push(pair(key, value));
            }
        }
        OpType::GetAll(get) => pairs = all_set(session, get.prefix())?,
        OpType::IsModifiable(ask) => {
            for key in ask.keys {
                let is_modifiable = setting_names().into_iter().any(|name| name == key);
                pairs.push(pair(key, Some(is_modifiable.to_string())));
            }
        }
    }
    Ok(pairs)
}

/// The settings that are set and start with `prefix`, without it. Secrets are redacted, as `SET`
/// has them.
fn all_set(session: &Session, prefix: &str) -> Result<Vec<KeyValue>> {
    let Outcome::Rows(rows) = session.query().execute_statement(Statement::Set {
        key: None,
        value: None,
    })?
    else {
        return Err(Error::internal("SET gave no rows."));
    };
    let chosen = |row: Vec<Scalar>| {
        let key = row[0].as_str()?.strip_prefix(prefix)?;
        Some(pair(key.to_string(), row[1].as_str().map(str::to_string)))
    };
    Ok(rows.into_values()?.into_iter().filter_map(chosen).collect())
}
