//! A metadata file: the table's schemas, partition specs and snapshots, as JSON.
//!
//! Version 1 had one schema and one spec. Later ones have lists, so that old files can still be
//! understood.

use std::collections::BTreeMap;
use std::io::Read;

use flate2::read::MultiGzDecoder;
use serde::Deserialize;
use tenon_compute::{Error, Result, quote_text};
use tenon_plan::AsOf;

use super::invalid;
use super::partitions::PartitionField;
use super::schema::Schema;

const NEWEST_FORMAT_VERSION: u32 = 3;
const GZIP_MAGIC: [u8; 2] = [0x1F, 0x8B];
/// The branch of the current snapshot, which exists even if no ref names it.
const MAIN_BRANCH: &str = "main";

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Metadata {
    pub format_version: u32,
    pub table_uuid: Option<String>,
    /// Where the table was when this was written.
    pub location: String,
    schema: Option<Schema>,
    #[serde(default)]
    schemas: Vec<Schema>,
    current_schema_id: Option<i32>,
    partition_spec: Option<Vec<PartitionField>>,
    #[serde(default)]
    partition_specs: Vec<PartitionSpec>,
    default_spec_id: Option<i32>,
    properties: Option<BTreeMap<String, String>>,
    current_snapshot_id: Option<i64>,
    snapshots: Option<Vec<Snapshot>>,
    snapshot_log: Option<Vec<SnapshotChange>>,
    metadata_log: Option<Vec<EarlierMetadata>>,
    refs: Option<BTreeMap<String, Ref>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct PartitionSpec {
    spec_id: i32,
    fields: Vec<PartitionField>,
}

/// The table's files after one commit.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Snapshot {
    pub snapshot_id: i64,
    pub manifest_list: Option<String>,
    /// Version 1 may name its manifests here instead.
    pub manifests: Option<Vec<String>>,
    schema_id: Option<i32>,
    /// The key that its manifest list is encrypted with.
    pub key_id: Option<String>,
}

/// The moment at which a snapshot became the current one. After a rollback that happens twice.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct SnapshotChange {
    snapshot_id: i64,
    timestamp_ms: i64,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct EarlierMetadata {
    metadata_file: String,
}

/// A branch or a tag.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Ref {
    snapshot_id: i64,
    #[serde(rename = "type")]
    kind: String,
}

/// The little that every version has. A newer one may have changed the rest.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Header {
    format_version: u32,
    view_uuid: Option<String>,
}

impl Metadata {
    /// The metadata in a file's `bytes`, which may be compressed.
    pub fn parse(mut bytes: Vec<u8>) -> Result<Self> {
        if bytes.starts_with(&GZIP_MAGIC) {
            let compressed = std::mem::take(&mut bytes);
            MultiGzDecoder::new(&compressed[..])
                .read_to_end(&mut bytes)
                .map_err(invalid)?;
        }
        let header: Header = serde_json::from_slice(&bytes).map_err(invalid)?;
        if header.view_uuid.is_some() {
            return Err(Error::unsupported("an Iceberg view"));
        }
        if !(1..=NEWEST_FORMAT_VERSION).contains(&header.format_version) {
            let what = format!("Iceberg's format version {}", header.format_version);
            return Err(Error::unsupported(what));
        }
        serde_json::from_slice(&bytes).map_err(invalid)
    }

    pub fn property(&self, key: &str) -> Option<&str> {
        self.properties.as_ref()?.get(key).map(String::as_str)
    }

    pub fn properties(&self) -> BTreeMap<String, String> {
        self.properties.clone().unwrap_or_default()
    }

    /// Whether this is a later state of the metadata file of this `name`.
    pub fn follows(&self, name: &str) -> bool {
        let mut earlier = self.metadata_log.iter().flatten();
        earlier.any(|entry| entry.metadata_file.rsplit('/').next() == Some(name))
    }

    /// All schemas that the table has had, the newest first.
    pub fn schemas(&self) -> Vec<&Schema> {
        let mut schemas: Vec<_> = self.schemas.iter().chain(&self.schema).collect();
        schemas.sort_by_key(|schema| std::cmp::Reverse(schema.schema_id));
        schemas
    }

    /// The schema of this `id`, or else the current one.
    fn schema(&self, id: Option<i32>) -> Result<&Schema> {
        let found = match id.or(self.current_schema_id) {
            Some(id) => self.schemas().into_iter().find(|own| own.schema_id == id),
            None => self.schema.as_ref(),
        };
        found.ok_or_else(|| invalid("it lacks a schema that it names"))
    }

    /// The fields of the partition spec of this `id`.
    pub fn spec(&self, id: i32) -> Option<&[PartitionField]> {
        let listed = self.partition_specs.iter().find(|spec| spec.spec_id == id);
        let only = self.partition_spec.as_deref();
        listed
            .map(|spec| &spec.fields[..])
            .or(only.filter(|_| self.partition_specs.is_empty()))
    }

    /// How new files are partitioned.
    pub fn current_spec(&self) -> &[PartitionField] {
        self.spec(self.default_spec_id.unwrap_or_default())
            .unwrap_or_default()
    }

    fn snapshot(&self, id: i64) -> Option<&Snapshot> {
        let mut snapshots = self.snapshots.iter().flatten();
        snapshots.find(|snapshot| snapshot.snapshot_id == id)
    }

    /// The snapshot that is meant, unless the table has none yet, and the schema to read it with. As
    /// in Spark, a branch has the table's current schema, and any other past the one of its time.
    pub fn state(&self, as_of: Option<&AsOf>) -> Result<(Option<&Snapshot>, &Schema)> {
        // Writers of versions 1 and 2 say -1 for none.
        let current = self.current_snapshot_id.filter(|&id| id != -1);
        let (id, is_branch) = match as_of {
            None => (current, true),
            Some(AsOf::Version(name)) if name == MAIN_BRANCH => (current, true),
            Some(AsOf::Version(name)) => self.named(name)?,
            Some(AsOf::Timestamp(micros)) => (Some(self.current_at(*micros)?), false),
        };
        let expired = |id| match as_of {
            Some(_) => not_found(format!("Snapshot {id} has expired.")),
            None => invalid("it lacks its current snapshot"),
        };
        let snapshot = id
            .map(|id| self.snapshot(id).ok_or_else(|| expired(id)))
            .transpose()?;
        let schema_id = snapshot.and_then(|snapshot| snapshot.schema_id);
        Ok((snapshot, self.schema(schema_id.filter(|_| !is_branch))?))
    }

    /// The snapshot whose id or ref is `name`, and whether that is a branch.
    fn named(&self, name: &str) -> Result<(Option<i64>, bool)> {
        if let Some(snapshot) = name.parse().ok().and_then(|id| self.snapshot(id)) {
            return Ok((Some(snapshot.snapshot_id), false));
        }
        let found = self.refs.as_ref().and_then(|refs| refs.get(name));
        let found = found.ok_or_else(|| {
            let name = quote_text(name);
            not_found(format!("The table has no snapshot, branch or tag {name}."))
        })?;
        Ok((
            Some(found.snapshot_id),
            found.kind.eq_ignore_ascii_case("branch"),
        ))
    }

    /// The snapshot that was the current one at a time.
    fn current_at(&self, micros: i64) -> Result<i64> {
        let mut changes = self.snapshot_log.iter().flatten();
        let last = changes.rfind(|change| change.timestamp_ms <= micros.div_euclid(1000));
        last.map(|change| change.snapshot_id)
            .ok_or_else(|| not_found("The table has no snapshot that is as old as that."))
    }
}

fn not_found(message: impl Into<String>) -> Error {
    Error::new("ICEBERG_SNAPSHOT_NOT_FOUND", message)
}
