//! `DESCRIBE HISTORY` and `DESCRIBE DETAIL`, with the columns that they have in Spark.

use std::sync::Arc;

use arrow::datatypes::Schema;
use serde_json::{Map, Value, json};
use tenon_compute::{Batch, Field, QueryContext, Result, ddl};
use tenon_plan::MemoryTable;

use super::DeltaTable;
use super::actions::millis;
use super::log::Log;

const HISTORY: &str = "version BIGINT, timestamp TIMESTAMP, userId STRING, userName STRING, \
    operation STRING, operationParameters MAP<STRING, STRING>, \
    job STRUCT<jobId: STRING, jobName: STRING, jobRunId: STRING, runId: STRING, jobOwnerId: STRING, \
    triggerType: STRING>, notebook STRUCT<notebookId: STRING>, clusterId STRING, readVersion BIGINT, \
    isolationLevel STRING, isBlindAppend BOOLEAN, operationMetrics MAP<STRING, STRING>, \
    userMetadata STRING, engineInfo STRING";
const DETAIL: &str = "format STRING, id STRING, name STRING, description STRING, location STRING, \
    createdAt TIMESTAMP, lastModified TIMESTAMP, partitionColumns ARRAY<STRING>, \
    clusteringColumns ARRAY<STRING>, numFiles BIGINT, sizeInBytes BIGINT, \
    properties MAP<STRING, STRING>, minReaderVersion INT, minWriterVersion INT, \
    tableFeatures ARRAY<STRING>";

/// A result with these `columns`, whose `rows` are objects.
pub(super) fn result_of(columns: &str, rows: &[Value]) -> Result<MemoryTable> {
    let fields = ddl::parse_schema(columns)?;
    let schema = Arc::new(Schema::new(
        fields.iter().map(Field::to_arrow).collect::<Vec<_>>(),
    ));
    let lines: String = rows.iter().map(|row| format!("{row}\n")).collect();
    let reader = arrow::json::ReaderBuilder::new(schema).with_coerce_primitive(true);
    let mut batches = Vec::new();
    for batch in reader.build(lines.as_bytes())? {
        let batch = batch?;
        batches.push(Batch::from_arrays(
            batch.columns().to_vec(),
            batch.num_rows(),
        ));
    }
    Ok(MemoryTable::new(fields, batches))
}

fn micros(millis: i64) -> i64 {
    millis.saturating_mul(1000)
}

/// A commit's own account, in the types of [`HISTORY`]. Writers may put any JSON there.
fn history_row(info: &Value) -> Value {
    let text = |value: &Value| match value {
        Value::Null | Value::String(_) => value.clone(),
        other => other.to_string().into(),
    };
    let texts = |value: &Value| {
        let members = value.as_object()?.iter();
        Some(
            members
                .map(|(key, value)| (key.clone(), text(value)))
                .collect::<Map<_, _>>(),
        )
    };
    let mut row = json!({
        "readVersion": info["readVersion"].as_i64(),
        "isBlindAppend": info["isBlindAppend"].as_bool(),
    });
    for key in ["operationParameters", "operationMetrics", "job", "notebook"] {
        row[key] = texts(&info[key]).into();
    }
    for key in [
        "userId",
        "userName",
        "operation",
        "clusterId",
        "isolationLevel",
        "userMetadata",
        "engineInfo",
    ] {
        row[key] = text(&info[key]);
    }
    row
}

impl DeltaTable {
    /// The newest commits, up to `limit`.
    pub fn history(&self, limit: usize, context: &QueryContext) -> Result<MemoryTable> {
        let mut rows = Vec::new();
        for (version, file) in self.folder.commits()?.into_iter().take(limit) {
            context.interrupt.check()?;
            let actions = self.folder.read_commit(&file)?;
            let info = actions
                .into_iter()
                .find_map(|action| action.commit_info)
                .unwrap_or_default();
            let time = info["inCommitTimestamp"]
                .as_i64()
                .unwrap_or(millis(file.modified));
            let mut row = history_row(&info);
            row["version"] = version.into();
            row["timestamp"] = micros(time).into();
            rows.push(row);
        }
        result_of(HISTORY, &rows)
    }

    /// One row about the table, which a catalog may know by a `name`.
    pub fn detail(&self, name: Option<String>, context: &QueryContext) -> Result<MemoryTable> {
        let log = Log::of(&self.folder, context);
        let base = self.base.as_deref();
        let modified = base.map(|base| log.time_of(&base.snapshot)).transpose()?;
        let clustering = base
            .map(|base| log.clustering_columns(&base.snapshot))
            .transpose()?;
        let metadata = &self.metadata;
        let mut features = self.protocol.features();
        features.sort_unstable();
        let row = json!({
            "format": "delta",
            "id": metadata.id,
            "name": name.or(metadata.name.clone()),
            "description": metadata.description,
            "location": self.uri(),
            "createdAt": metadata.created_time.map(micros),
            "lastModified": modified.map(micros),
            "partitionColumns": metadata.partition_columns,
            "clusteringColumns": clustering,
            "numFiles": self.base_files().len(),
            "sizeInBytes": self.base_files().iter().map(|file| file.size).sum::<u64>(),
            "properties": metadata.configuration,
            "minReaderVersion": self.protocol.min_reader_version,
            "minWriterVersion": self.protocol.min_writer_version,
            "tableFeatures": features,
        });
        result_of(DETAIL, &[row])
    }

    /// The table's place, as Spark shows it.
    pub(super) fn uri(&self) -> String {
        uri_of(&self.location)
    }
}

pub(super) fn uri_of(path: &std::path::Path) -> String {
    let scheme = if path.is_absolute() { "file:" } else { "" };
    format!("{scheme}{}", path.display())
}
