//! The lines of a commit, as the Delta protocol spells them.

use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tenon_plan::Properties;

use super::protocol::Protocol;

/// The value of each partition column, by its physical name.
pub type PartitionValues = BTreeMap<String, Option<String>>;

/// A time as the log has it.
pub fn millis(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_millis() as i64
}

/// One line, to be written.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    CommitInfo(Value),
    Protocol(Protocol),
    MetaData(Metadata),
    Add(Add),
    Remove(Remove),
    Cdc(Add),
}

/// One line that was read. Other kinds of action leave all members empty.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LoggedAction {
    pub commit_info: Option<Value>,
    pub protocol: Option<Value>,
    pub meta_data: Option<Value>,
    pub add: Option<Add>,
    pub remove: Option<Remove>,
}

/// The schema and the settings of a table.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Metadata {
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    pub format: Value,
    pub schema_string: String,
    pub partition_columns: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created_time: Option<i64>,
    pub configuration: Properties,
}

impl Metadata {
    /// Whether the property `key` is true.
    pub fn is_on(&self, key: &str) -> bool {
        let value = self.configuration.get(key);
        value.is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }
}

/// A data file.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Add {
    /// A URI, mostly relative to the table.
    pub path: String,
    #[serde(default)]
    pub partition_values: PartitionValues,
    pub size: u64,
    #[serde(default)]
    pub modification_time: i64,
    /// False if the commit only rearranges rows.
    #[serde(default)]
    pub data_change: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stats: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_vector: Option<DeletionVector>,
}

impl Add {
    /// What tells it from every other file, and from itself with other rows deleted.
    pub fn key(&self) -> (&str, Option<&DeletionVector>) {
        (&self.path, self.deletion_vector.as_ref())
    }

    /// The action that takes it out of the table.
    pub fn removal(&self, now: i64, data_change: bool) -> Remove {
        Remove {
            path: self.path.clone(),
            deletion_timestamp: Some(now),
            data_change,
            extended_file_metadata: Some(true),
            partition_values: Some(self.partition_values.clone()),
            size: Some(self.size),
            deletion_vector: self.deletion_vector.clone(),
        }
    }
}

/// A file that has left the table.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Remove {
    pub path: String,
    pub deletion_timestamp: Option<i64>,
    #[serde(default)]
    pub data_change: bool,
    pub extended_file_metadata: Option<bool>,
    pub partition_values: Option<PartitionValues>,
    pub size: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_vector: Option<DeletionVector>,
}

/// Where the positions of a file's deleted rows are kept.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DeletionVector {
    pub storage_type: String,
    pub path_or_inline_dv: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<i32>,
    pub size_in_bytes: i32,
    pub cardinality: u64,
}
