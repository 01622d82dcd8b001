//! Finding the rows of a data file that delete files have removed.
//!
//! | kind | names rows by | applies to data files |
//! |---|---|---|
//! | deletion vector | a bitmap of positions | the one that it names, in the place of position files |
//! | position file | a path and a position | of its partition, from the same commit or earlier |
//! | equality file | the values of some columns | of its partition, from earlier commits only |
//!
//! An equality file of an unpartitioned spec applies to all partitions. All kinds end as a bitmap of
//! positions, which is worked out when a scan first reaches the data file.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::Int64Type;
use arrow::row::{RowConverter, Rows, SortField};
use roaring::RoaringTreemap;
use tenon_compute::{Error, QueryContext, Result, lock};
use tenon_files::snapshot::{Absent, DeletedRows, SnapshotFile};

use super::files::{Projection, innermost};
use super::folder::Folder;
use super::invalid;
use super::manifest::{Content, Entry, Partition};
use super::metadata::Metadata;
use super::partitions::Transform;
use super::schema::{Column, NameMapping};

/// The ids of the two columns of a position file.
const PATH_ID: i32 = i32::MAX - 101;
const POSITION_ID: i32 = i32::MAX - 102;
const VECTOR_MAGIC: [u8; 4] = [0xD1, 0xD3, 0x39, 0x64];

/// The delete files of a snapshot, by what they apply to.
pub struct Deletes {
    folder: Arc<Folder>,
    /// By the name of the data file.
    vectors: HashMap<String, Arc<Entry>>,
    positions_by_file: HashMap<String, Vec<Arc<PositionFile>>>,
    positions_by_partition: HashMap<Partition, Vec<Arc<PositionFile>>>,
    /// Those without a partition apply to all.
    keys: HashMap<Option<Partition>, Vec<Arc<DeletedKeys>>>,
}

/// What is read when it is first needed, and then shared. A failure is not kept.
struct Lazy<T>(Mutex<Option<Arc<T>>>);

impl<T> Lazy<T> {
    fn new() -> Self {
        Self(Mutex::new(None))
    }

    fn get(&self, read: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        Ok(match &mut *lock(&self.0) {
            Some(value) => value.clone(),
            unread => unread.insert(Arc::new(read()?)).clone(),
        })
    }
}

struct PositionFile {
    entry: Entry,
    /// By the name of the data file.
    positions: Lazy<HashMap<String, RoaringTreemap>>,
}

/// The equality files of one partition that have the same columns. A stream writes many small ones,
/// so they are merged, and a row is looked up only once.
struct DeletedKeys {
    entries: Vec<Entry>,
    newest: i64,
    /// The key's columns as a data file has them, and as a delete file does.
    in_data: Projection,
    in_deletes: Projection,
    /// For each key, the sequence number of the last commit that deleted it.
    last_deleted: Lazy<HashMap<Box<[u8]>, i64>>,
}

impl Deletes {
    /// The index of the `delete_files` of a snapshot that has these `data_files`.
    pub fn new(
        folder: &Arc<Folder>,
        metadata: &Metadata,
        mapping: &NameMapping,
        data_files: &[Entry],
        delete_files: Vec<Entry>,
    ) -> Result<Self> {
        let mut deletes = Self {
            folder: folder.clone(),
            vectors: HashMap::new(),
            positions_by_file: HashMap::new(),
            positions_by_partition: HashMap::new(),
            keys: HashMap::new(),
        };
        let names: HashSet<&str> = data_files.iter().map(|file| file.name.as_str()).collect();
        let mut key_files: HashMap<_, Vec<Entry>> = HashMap::new();
        for entry in delete_files {
            match entry.content.clone() {
                Content::Rows => {}
                Content::Vector { .. } => deletes.add_vector(entry)?,
                Content::Positions => deletes.add_positions(entry, &names),
                Content::Keys(ids) => {
                    let mut levels = entry.spec.iter();
                    let is_partitioned = levels.any(|level| level.transform != Transform::Void);
                    let scope = is_partitioned.then(|| entry.partition.clone());
                    key_files.entry((scope, ids)).or_default().push(entry);
                }
            }
        }
        for ((scope, ids), entries) in key_files {
            let keys = DeletedKeys::new(entries, &ids, metadata, mapping)?;
            deletes.keys.entry(scope).or_default().push(Arc::new(keys));
        }
        Ok(deletes)
    }

    fn add_vector(&mut self, entry: Entry) -> Result<()> {
        let file = entry.referenced_file.clone();
        let file = file.ok_or_else(|| invalid("a deletion vector names no data file"))?;
        match self.vectors.insert(file, Arc::new(entry)) {
            Some(_) => Err(invalid("a data file has two deletion vectors")),
            None => Ok(()),
        }
    }

    fn add_positions(&mut self, entry: Entry, data_files: &HashSet<&str>) {
        let in_bounds = || {
            let paths = entry.columns.get(&PATH_ID)?;
            let only = str::from_utf8(paths.lower.as_deref()?).ok()?;
            (paths.lower == paths.upper && data_files.contains(only)).then(|| only.to_string())
        };
        let files = match entry.referenced_file.clone().or_else(in_bounds) {
            Some(name) => self.positions_by_file.entry(name).or_default(),
            None => {
                let partition = entry.partition.clone();
                self.positions_by_partition.entry(partition).or_default()
            }
        };
        files.push(Arc::new(PositionFile {
            entry,
            positions: Lazy::new(),
        }));
    }

    /// How many rows of `data` are known to be deleted without reading anything.
    pub fn known_count(&self, data: &Entry) -> u64 {
        self.vectors.get(&data.name).map_or(0, |vector| vector.rows)
    }

    /// What finds the deleted rows of `data`, unless it has none.
    pub fn of(&self, data: &Entry) -> Result<Option<DeletedRows>> {
        let is_as_new = |delete: &Entry| delete.sequence_number >= data.sequence_number;
        let vector = self
            .vectors
            .get(&data.name)
            .filter(|vector| is_as_new(vector))
            .cloned();
        let position_files: Vec<_> = [
            self.positions_by_file.get(&data.name),
            self.positions_by_partition.get(&data.partition),
        ]
        .into_iter()
        .flatten()
        .flatten()
        .filter(|file| vector.is_none() && is_as_new(&file.entry))
        .cloned()
        .collect();
        let mut key_sets = Vec::new();
        for scope in [None, Some(data.partition.clone())] {
            let all = self.keys.get(&scope).into_iter().flatten();
            for keys in all.filter(|keys| keys.newest > data.sequence_number) {
                key_sets.push((keys.clone(), keys.in_data.file(data)?));
            }
        }
        if vector.is_none() && position_files.is_empty() && key_sets.is_empty() {
            return Ok(None);
        }

        let folder = self.folder.clone();
        let name = data.name.clone();
        let sequence_number = data.sequence_number;
        Ok(Some(Arc::new(move |context| {
            let mut deleted = match &vector {
                Some(vector) => read_vector(vector, &folder, context)?,
                None => RoaringTreemap::new(),
            };
            for file in &position_files {
                let all = file
                    .positions
                    .get(|| read_positions(&file.entry, &folder, context))?;
                if let Some(own) = all.get(&name) {
                    deleted |= own;
                }
            }
            for (keys, file) in &key_sets {
                deleted |= keys.matches(file.clone(), sequence_number, &folder, context)?;
            }
            Ok(deleted)
        })))
    }
}

fn damaged(entry: &Entry, cause: &str) -> Error {
    let message = format!("The file is cut off or corrupt: {cause}.");
    Error::new("FAILED_READ_FILE.NO_HINT", message).in_file(&entry.path, None)
}

/// A delete file, none of whose columns come from its partition.
fn as_written(entry: &Entry) -> SnapshotFile {
    SnapshotFile {
        path: entry.path.clone(),
        bytes: entry.bytes,
        ..SnapshotFile::default()
    }
}

fn read_vector(entry: &Entry, folder: &Folder, context: &QueryContext) -> Result<RoaringTreemap> {
    let (storage, file) = folder.find(&entry.path, None, context)?;
    let mut blob = Vec::new();
    if let Content::Vector { offset, bytes } = entry.content
        && offset.saturating_add(bytes) <= file.bytes
    {
        blob.resize(bytes as usize, 0);
        storage.open(&file)?.read_at(offset, &mut blob)?;
    }
    decode_vector(&blob)
        .filter(|positions| positions.len() == entry.rows)
        .ok_or_else(|| damaged(entry, "a deletion vector fails its checks"))
}

/// A vector is its length, a magic number, a Roaring bitmap, and the checksum of those two.
fn decode_vector(blob: &[u8]) -> Option<RoaringTreemap> {
    let (length, rest) = blob.split_first_chunk()?;
    let (contents, checksum) = rest.split_last_chunk()?;
    let mut computed = flate2::Crc::new();
    computed.update(contents);
    let is_whole = u32::from_be_bytes(*length) as usize == contents.len()
        && u32::from_be_bytes(*checksum) == computed.sum();
    let bitmap = contents.strip_prefix(&VECTOR_MAGIC).filter(|_| is_whole)?;
    RoaringTreemap::deserialize_from(bitmap).ok()
}

fn read_positions(
    entry: &Entry,
    folder: &Folder,
    context: &QueryContext,
) -> Result<HashMap<String, RoaringTreemap>> {
    let columns = vec![
        Column::reserved(PATH_ID, "file_path", "string"),
        Column::reserved(POSITION_ID, "pos", "long"),
    ];
    let mapping = NameMapping::of_columns(&columns);
    let mut by_file: HashMap<String, RoaringTreemap> = HashMap::new();
    let add = |columns: Vec<ArrayRef>| {
        let names = columns[0].as_string_view();
        let positions = columns[1].as_primitive::<Int64Type>();
        if names.null_count() + positions.null_count() > 0 {
            return Err(damaged(entry, "a deleted row has no path or no position"));
        }
        // The rows are sorted by path, so there are few stretches.
        for rows in arrow::compute::partition(&columns[..1])?.ranges() {
            let own = by_file.entry(names.value(rows.start).into()).or_default();
            own.extend(
                positions.values()[rows]
                    .iter()
                    .map(|&position| position as u64),
            );
        }
        Ok(())
    };
    Projection::new(columns, &mapping)?.read(as_written(entry), folder, context, add)?;
    Ok(by_file)
}

impl DeletedKeys {
    fn new(
        entries: Vec<Entry>,
        ids: &[i32],
        metadata: &Metadata,
        mapping: &NameMapping,
    ) -> Result<Self> {
        // A column that has since been dropped still counts, and the newest type is the widest.
        let schemas = metadata.schemas();
        let column = |&id: &i32| {
            let mut all = schemas.iter().flat_map(|schema| &schema.fields);
            all.find_map(|column| column.narrowed_to(id))
                .ok_or_else(|| {
                    invalid(format!(
                        "rows are deleted by field {id}, which no schema has"
                    ))
                })
        };
        let columns = ids.iter().map(column).collect::<Result<Vec<_>>>()?;
        if columns.is_empty() {
            return Err(invalid("an equality delete names no columns"));
        }
        let mut in_deletes = Projection::new(columns.clone(), &NameMapping::of_columns(&columns))?;
        for name in &mut in_deletes.names {
            name.absent = Absent::Refused;
        }
        Ok(Self {
            newest: entries
                .iter()
                .map(|entry| entry.sequence_number)
                .max()
                .unwrap_or(0),
            entries,
            in_data: Projection::new(columns, mapping)?,
            in_deletes,
            last_deleted: Lazy::new(),
        })
    }

    fn read(&self, folder: &Folder, context: &QueryContext) -> Result<HashMap<Box<[u8]>, i64>> {
        let mut last_deleted = HashMap::new();
        for entry in &self.entries {
            self.in_deletes
                .read(as_written(entry), folder, context, |columns| {
                    for key in &encoded(columns)? {
                        let last = last_deleted.entry(key.data().into()).or_insert(i64::MIN);
                        *last = entry.sequence_number.max(*last);
                    }
                    Ok(())
                })?;
        }
        Ok(last_deleted)
    }

    /// The positions of the rows of `file` whose keys were deleted after its `sequence_number`.
    fn matches(
        &self,
        file: SnapshotFile,
        sequence_number: i64,
        folder: &Folder,
        context: &QueryContext,
    ) -> Result<RoaringTreemap> {
        let last_deleted = self.last_deleted.get(|| self.read(folder, context))?;
        let mut deleted = RoaringTreemap::new();
        let mut position = 0;
        self.in_data.read(file, folder, context, |columns| {
            for key in &encoded(columns)? {
                if last_deleted
                    .get(key.data())
                    .is_some_and(|&last| last > sequence_number)
                {
                    deleted.insert(position);
                }
                position += 1;
            }
            Ok(())
        })?;
        Ok(deleted)
    }
}

/// The keys as bytes, which are equal if the values are. NULL equals NULL.
fn encoded(columns: Vec<ArrayRef>) -> Result<Rows> {
    let columns = columns
        .into_iter()
        .map(innermost)
        .collect::<Result<Vec<_>>>()?;
    let layout = |column: &ArrayRef| SortField::new(column.data_type().clone());
    Ok(RowConverter::new(columns.iter().map(layout).collect())?.convert_columns(&columns)?)
}
