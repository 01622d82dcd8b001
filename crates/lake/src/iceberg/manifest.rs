//! The Avro files that list a snapshot's files.
//!
//! A snapshot has one *manifest list*, which names *manifests*, which name data files and delete
//! files. A manifest is written before its commit gets a sequence number. So an entry may leave that
//! out, and then has the one that the list gives its manifest.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Once};

use apache_avro::Reader;
use apache_avro::types::Value as Avro;
use apache_avro::validator::{RecordFieldNameValidator, set_record_field_name_validator};
use rayon::prelude::*;
use tenon_compute::{Error, QueryContext, Result};
use tenon_files::storage::FILES_AHEAD;

use super::folder::Folder;
use super::metadata::{Metadata, Snapshot};
use super::partitions::PartitionField;
use super::values::Datum;
use super::{invalid, placed};
use crate::read_whole;

/// The status of an entry that only records that its file was removed.
const REMOVED: i64 = 2;

/// What a file holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Content {
    Rows,
    /// Paths of data files, and positions in them.
    Positions,
    /// A bitmap of positions in one data file, in these bytes of a Puffin file.
    Vector {
        offset: u64,
        bytes: u64,
    },
    /// Values of the fields of these ids.
    Keys(Vec<i32>),
}

/// The partition of a file. Those of different specs are never the same.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Partition {
    pub spec_id: i32,
    pub values: Vec<Datum>,
}

/// A file of a snapshot.
pub struct Entry {
    pub content: Content,
    /// The path as it is recorded, by which delete files name it.
    pub name: String,
    /// Where it is now.
    pub path: PathBuf,
    /// The number of the commit that its rows belong to.
    pub sequence_number: i64,
    pub spec: Arc<[PartitionField]>,
    pub partition: Partition,
    /// For each level of the partition, whether its value was written as a date.
    pub are_dates: Vec<bool>,
    pub rows: u64,
    pub bytes: u64,
    /// The one data file that a delete file is about, if it says so.
    pub referenced_file: Option<String>,
    /// By field id.
    pub columns: HashMap<i32, ColumnMetrics>,
}

#[derive(Default)]
pub struct ColumnMetrics {
    pub nulls: Option<u64>,
    pub lower: Option<Vec<u8>>,
    pub upper: Option<Vec<u8>>,
}

/// An entry of the manifest list.
#[derive(Default)]
struct Manifest {
    name: String,
    bytes: Option<u64>,
    spec_id: Option<i32>,
    sequence_number: i64,
}

/// The files of `snapshot`.
pub fn entries(
    folder: &Folder,
    metadata: &Metadata,
    snapshot: &Snapshot,
    context: &QueryContext,
) -> Result<Vec<Entry>> {
    // An entry's `key_metadata` does not tell, since some writers fill it in for plain files.
    if snapshot.key_id.is_some() || metadata.property("encryption.key-id").is_some() {
        return Err(Error::unsupported("an encrypted Iceberg table"));
    }
    let manifests = manifests(folder, snapshot, context)?;
    let read = |(number, manifest): (usize, &Manifest)| {
        for following in manifests[number + 1..].iter().take(FILES_AHEAD) {
            folder.will_open(&following.name, following.bytes.unwrap_or(0));
        }
        read_avro(folder, &manifest.name, manifest.bytes, context, |reader| {
            manifest_entries(reader, manifest, folder, metadata)
        })
    };
    let outcomes: Vec<_> = manifests.par_iter().enumerate().map(read).collect();
    let mut entries = Vec::new();
    for outcome in outcomes {
        entries.extend(outcome?);
    }
    Ok(entries)
}

fn manifests(
    folder: &Folder,
    snapshot: &Snapshot,
    context: &QueryContext,
) -> Result<Vec<Manifest>> {
    let Some(list) = &snapshot.manifest_list else {
        let names = snapshot.manifests.as_ref();
        let names = names.ok_or_else(|| invalid("a snapshot has no manifests"))?;
        let named = |name: &String| Manifest {
            name: name.clone(),
            ..Manifest::default()
        };
        return Ok(names.iter().map(named).collect());
    };
    let manifest = |record: apache_avro::AvroResult<Avro>| {
        let record = record.map_err(invalid)?;
        let record = Record(&record);
        Ok(Manifest {
            name: record.required("manifest_path", text)?,
            bytes: record
                .get("manifest_length", integer)?
                .filter(|&bytes| bytes > 0),
            spec_id: record.get("partition_spec_id", integer)?,
            sequence_number: record.get("sequence_number", integer)?.unwrap_or(0),
        })
    };
    read_avro(folder, list, None, context, |reader| {
        reader.map(manifest).collect()
    })
}

fn manifest_entries(
    reader: Reader<&[u8]>,
    manifest: &Manifest,
    folder: &Folder,
    metadata: &Metadata,
) -> Result<Vec<Entry>> {
    let header = reader.user_metadata();
    let in_header = |key: &str| str::from_utf8(header.get(key)?).ok();
    let spec_id = manifest
        .spec_id
        .or_else(|| in_header("partition-spec-id")?.parse().ok())
        .unwrap_or(0);
    let spec: Arc<[PartitionField]> = metadata
        .spec(spec_id)
        .map(<[_]>::to_vec)
        .or_else(|| serde_json::from_str(in_header("partition-spec")?).ok())
        .ok_or_else(|| invalid(format!("there is no partition spec {spec_id}")))?
        .into();

    let mut entries = Vec::new();
    for record in reader {
        let record = record.map_err(invalid)?;
        let record = Record(&record);
        if record.required("status", integer::<i64>)? == REMOVED {
            continue;
        }
        let file = record.required("data_file", |file| Some(Record(file)))?;
        let name = file.required("file_path", text)?;
        let levels = file.get("partition", fields)?.unwrap_or_default();
        let values: Option<Vec<_>> = levels
            .iter()
            .map(|(_, value)| Datum::of_avro(value))
            .collect();
        let values = values.filter(|values| values.len() == spec.len());
        let values = values.ok_or_else(|| invalid("a partition does not fit its spec"))?;
        let is_date = |(_, value): &(_, Avro)| matches!(plain(value), Avro::Date(_));
        let sequence_number = record.get("sequence_number", integer)?;
        entries.push(Entry {
            content: content(file)?,
            path: folder.resolve(&name)?,
            name,
            sequence_number: sequence_number.unwrap_or(manifest.sequence_number),
            spec: spec.clone(),
            partition: Partition { spec_id, values },
            are_dates: levels.iter().map(is_date).collect(),
            rows: file.required("record_count", integer)?,
            bytes: file.required("file_size_in_bytes", integer)?,
            referenced_file: file.get("referenced_data_file", text)?,
            columns: metrics(file)?,
        });
    }
    Ok(entries)
}

fn content(file: Record) -> Result<Content> {
    let format = file.required("file_format", text)?.to_uppercase();
    let ids = |ids: &Avro| items(ids)?.iter().map(|id| integer(plain(id))).collect();
    match (file.get("content", integer)?.unwrap_or(0), format.as_str()) {
        (0, "PARQUET") => Ok(Content::Rows),
        (1, "PARQUET") => Ok(Content::Positions),
        (1, "PUFFIN") => Ok(Content::Vector {
            offset: file.required("content_offset", integer)?,
            bytes: file.required("content_size_in_bytes", integer)?,
        }),
        (2, "PARQUET") => Ok(Content::Keys(file.required("equality_ids", ids)?)),
        (0..=2, _) => Err(
            Error::unsupported(format!("an Iceberg table of {format} files"))
                .with_hint("Tenon reads those of Parquet files."),
        ),
        (other, _) => Err(Error::unsupported(format!(
            "Iceberg's files of content {other}"
        ))),
    }
}

fn metrics(file: Record) -> Result<HashMap<i32, ColumnMetrics>> {
    // Avro's maps have only texts as keys, so these are lists of pairs.
    let pairs = |name: &str| -> Result<Vec<(i32, Record)>> {
        let pairs = file
            .get(name, items)?
            .unwrap_or_default()
            .iter()
            .map(Record);
        pairs
            .map(|pair| Ok((pair.required("key", integer)?, pair)))
            .collect()
    };
    let mut columns: HashMap<i32, ColumnMetrics> = HashMap::new();
    for (id, pair) in pairs("null_value_counts")? {
        // Some writers say -1 for a count that they do not know.
        columns.entry(id).or_default().nulls = pair.get("value", integer).unwrap_or_default();
    }
    for (id, pair) in pairs("lower_bounds")? {
        columns.entry(id).or_default().lower = pair.get("value", bytes)?;
    }
    for (id, pair) in pairs("upper_bounds")? {
        columns.entry(id).or_default().upper = pair.get("value", bytes)?;
    }
    Ok(columns)
}

/// What `read` makes of the Avro file that the table calls `name`, and whose `bytes` it may know.
fn read_avro<T>(
    folder: &Folder,
    name: &str,
    bytes: Option<u64>,
    context: &QueryContext,
    read: impl FnOnce(Reader<&[u8]>) -> Result<T>,
) -> Result<T> {
    /// Not every writer changes the name of a partition column into one that Avro allows.
    struct AnyName;
    impl RecordFieldNameValidator for AnyName {
        fn validate(&self, _: &str) -> apache_avro::AvroResult<()> {
            Ok(())
        }
    }
    static ALLOW_ANY_NAME: Once = Once::new();
    ALLOW_ANY_NAME.call_once(|| _ = set_record_field_name_validator(Box::new(AnyName)));

    let path = folder.resolve(name)?;
    let (storage, file) = folder.find(&path, bytes, context)?;
    let bytes = read_whole(&*storage, &file)?;
    let outcome = Reader::new(&bytes[..]).map_err(invalid).and_then(read);
    outcome.map_err(|error| placed(error, &path))
}

#[derive(Clone, Copy)]
struct Record<'a>(&'a Avro);

impl<'a> Record<'a> {
    /// The field `name` as `convert` reads it, unless it is NULL or the writer's version lacks it.
    fn get<T>(self, name: &str, convert: impl FnOnce(&'a Avro) -> Option<T>) -> Result<Option<T>> {
        let fields = fields(plain(self.0)).ok_or_else(|| invalid("an entry is no record"))?;
        let found = fields.iter().find(|(own, _)| own == name);
        match found.map(|(_, value)| plain(value)) {
            None | Some(Avro::Null) => Ok(None),
            Some(value) => convert(value)
                .map(Some)
                .ok_or_else(|| invalid(format!("an entry has an impossible {name}"))),
        }
    }

    fn required<T>(self, name: &str, convert: impl FnOnce(&'a Avro) -> Option<T>) -> Result<T> {
        self.get(name, convert)?
            .ok_or_else(|| invalid(format!("an entry has no {name}")))
    }
}

/// `value` without the union that lets it be NULL.
fn plain(value: &Avro) -> &Avro {
    match value {
        Avro::Union(_, value) => value,
        value => value,
    }
}

fn integer<T: TryFrom<i64>>(value: &Avro) -> Option<T> {
    match *value {
        Avro::Int(value) => i64::from(value).try_into().ok(),
        Avro::Long(value) => value.try_into().ok(),
        _ => None,
    }
}

fn text(value: &Avro) -> Option<String> {
    match value {
        Avro::String(text) => Some(text.clone()),
        _ => None,
    }
}

fn bytes(value: &Avro) -> Option<Vec<u8>> {
    match value {
        Avro::Bytes(bytes) => Some(bytes.clone()),
        _ => None,
    }
}

fn items(value: &Avro) -> Option<&[Avro]> {
    match value {
        Avro::Array(items) => Some(items),
        _ => None,
    }
}

fn fields(value: &Avro) -> Option<&[(String, Avro)]> {
    match value {
        Avro::Record(fields) => Some(fields),
        _ => None,
    }
}
