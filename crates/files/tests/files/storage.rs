//! Every format on a storage that is not the disk: a flat map of keys, as an object store is.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use tenon_compute::source::ScanRequest;
use tenon_compute::{Batch, Error, Field, Result};
use tenon_files::storage::{
    Entry, FileMeta, Output, RangeReader, StagedWrite, Storage, WriteMode, changed,
};
use tenon_files::{FileFormat, FileSpec, FileTable, FileWriter};

use crate::support::{Folder, assert_mentions, table};

#[derive(Clone, Debug, Default)]
struct Memory(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    objects: BTreeMap<PathBuf, Object>,
    writes: usize,
    is_offline: bool,
    reads: Vec<Range<u64>>,
    announced: Vec<Range<u64>>,
}

#[derive(Debug)]
struct Object {
    bytes: Vec<u8>,
    version: usize,
}

impl Memory {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    fn put(&self, path: impl Into<PathBuf>, bytes: impl Into<Vec<u8>>) {
        let mut state = self.state();
        state.writes += 1;
        let object = Object {
            bytes: bytes.into(),
            version: state.writes,
        };
        state.objects.insert(path.into(), object);
    }

    fn open_table(&self, path: &str, folder: &Folder) -> Result<FileTable> {
        let spec = FileSpec {
            path: path.into(),
            format: None,
            options: Vec::new(),
            schema: None,
        };
        FileTable::open_in(Arc::new(self.clone()), &spec, &folder.context)
    }

    fn copy(
        &self,
        path: &str,
        (fields, batch): &(Vec<Field>, Batch),
        folder: &Folder,
    ) -> Result<u64> {
        let mut writer =
            FileWriter::copy_in(Arc::new(self.clone()), path, fields, &[], &folder.context)?;
        writer.write(batch)?;
        writer.commit()
    }
}

impl Storage for Memory {
    fn metadata(&self, path: &Path) -> Result<Option<Entry>> {
        let state = self.state();
        if let Some(Object { bytes, version }) = state.objects.get(path) {
            let meta = FileMeta {
                path: path.into(),
                bytes: bytes.len() as u64,
                version: version.to_string(),
                modified: std::time::UNIX_EPOCH,
            };
            return Ok(Some(Entry::File(meta)));
        }
        Ok(state
            .objects
            .keys()
            .any(|key| key.starts_with(path))
            .then(|| Entry::Folder(path.into())))
    }

    fn list(&self, folder: &Path) -> Result<Vec<Entry>> {
        let child =
            |key: &PathBuf| Some(folder.join(key.strip_prefix(folder).ok()?.iter().next()?));
        let children: BTreeSet<PathBuf> = self.state().objects.keys().filter_map(child).collect();
        children
            .iter()
            .filter_map(|path| self.metadata(path).transpose())
            .collect()
    }

    fn open(&self, file: &FileMeta) -> Result<Box<dyn RangeReader>> {
        Ok(Box::new(Reader {
            memory: self.clone(),
            file: file.clone(),
        }))
    }

    fn stage(&self, path: &Path, mode: WriteMode) -> Result<Box<dyn StagedWrite>> {
        Ok(Box::new(Staged {
            memory: self.clone(),
            path: path.into(),
            mode,
            pending: Memory::default(),
        }))
    }

    fn delete(&self, path: &Path) -> Result<()> {
        self.state().objects.remove(path);
        Ok(())
    }
}

struct Reader {
    memory: Memory,
    file: FileMeta,
}

impl RangeReader for Reader {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let mut state = self.memory.state();
        if state.is_offline {
            return Err(Error::new("STORE_OFFLINE", "The store does not answer."));
        }
        state.reads.push(offset..offset + buffer.len() as u64);
        let object = state
            .objects
            .get(&self.file.path)
            .filter(|object| object.version.to_string() == self.file.version);
        let object = object.ok_or_else(|| changed(&self.file.path))?;
        buffer.copy_from_slice(&object.bytes[offset as usize..][..buffer.len()]);
        Ok(())
    }

    fn will_read(&self, range: Range<u64>) {
        self.memory.state().announced.push(range);
    }
}

struct Staged {
    memory: Memory,
    path: PathBuf,
    mode: WriteMode,
    pending: Memory,
}

impl StagedWrite for Staged {
    fn create(&mut self, name: &str) -> Result<Box<dyn Output>> {
        let path = if self.mode == WriteMode::ReplaceFolder {
            self.path.join(name)
        } else {
            self.path.clone()
        };
        Ok(Box::new(Upload {
            pending: self.pending.clone(),
            path,
            bytes: Vec::new(),
        }))
    }

    fn commit(self: Box<Self>) -> Result<()> {
        if self.mode == WriteMode::CreateFile && self.memory.metadata(&self.path)?.is_some() {
            return Err(Error::new("PATH_ALREADY_EXISTS", "The key is taken."));
        }
        self.memory
            .state()
            .objects
            .retain(|key, _| !key.starts_with(&self.path));
        for (path, object) in std::mem::take(&mut self.pending.state().objects) {
            self.memory.put(path, object.bytes);
        }
        Ok(())
    }
}

struct Upload {
    pending: Memory,
    path: PathBuf,
    bytes: Vec<u8>,
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Output for Upload {
    fn close(self: Box<Self>) -> Result<()> {
        self.pending.put(self.path, self.bytes);
        Ok(())
    }
}

const NAMES: [&str; 6] = [
    "t.csv",
    "t.csv.gz",
    "t.jsonl",
    "t.jsonl.zst",
    "t.parquet",
    "t.xlsx",
];
const ROWS: [&str; 3] = ["n BIGINT, s STRING", "1|a", "2|b"];

#[test]
fn every_format_is_written_and_read() {
    let memory = Memory::default();
    let folder = Folder::new();
    let rows = table(ROWS[0], &ROWS[1..]);
    for name in NAMES {
        let path = format!("mem://bucket/{name}");
        assert_eq!(memory.copy(&path, &rows, &folder), Ok(2));
        assert_eq!(
            folder
                .text(&memory.open_table(&path, &folder).unwrap())
                .unwrap(),
            ROWS,
            "{name}"
        );
        assert_eq!(
            memory.copy(&path, &rows, &folder).unwrap_err().class(),
            "PATH_ALREADY_EXISTS"
        );
    }
    assert!(!Path::new("mem:").exists());
}

#[test]
fn folders_globs_partitions_and_logs_are_listed() {
    let memory = Memory::default();
    let folder = Folder::new();
    let (fields, batch) = table(ROWS[0], &ROWS[1..]);
    let directory = |path| {
        FileWriter::directory_in(
            Arc::new(memory.clone()),
            path,
            FileFormat::Json,
            &fields,
            &[],
            &folder.context,
        )
    };
    for path in ["mem://b/t/k=7", "mem://b/t/k=8"] {
        let mut writer = directory(path).unwrap();
        writer.write(&batch).unwrap();
        writer.commit().unwrap();
    }
    memory.put("mem://b/t/_temporary/part-0.json", "junk");
    let read = |path| {
        memory
            .open_table(path, &folder)
            .and_then(|table| folder.text(&table))
    };
    assert_eq!(
        read("mem://b/t").unwrap(),
        [
            "n BIGINT, s STRING, k INT",
            "1|a|7",
            "2|b|7",
            "1|a|8",
            "2|b|8"
        ]
    );
    assert_eq!(
        read("mem://b/t/*[8]/*.json").unwrap()[1..],
        ["1|a|8", "2|b|8"]
    );
    assert_eq!(read("mem://b/u").unwrap_err().class(), "PATH_NOT_FOUND");

    memory.put("mem://b/t/_delta_log/0.json", "{}");
    assert_mentions(&read("mem://b/t").unwrap_err().to_string(), &["Delta"]);
    assert_mentions(
        &directory("mem://b/t/k=9").err().unwrap().to_string(),
        &["Delta"],
    );
}

#[test]
fn a_failure_of_the_storage_is_not_taken_for_a_damaged_file() {
    let memory = Memory::default();
    let folder = Folder::new();
    for name in NAMES {
        memory
            .copy(name, &table(ROWS[0], &ROWS[1..]), &folder)
            .unwrap();
        let opened = memory.open_table(name, &folder).unwrap();
        memory.state().is_offline = true;
        assert_eq!(
            folder.text(&opened).unwrap_err().class(),
            "STORE_OFFLINE",
            "{name}"
        );
        assert_eq!(
            memory.open_table(name, &folder).unwrap_err().class(),
            "STORE_OFFLINE",
            "{name}"
        );
        memory.state().is_offline = false;

        assert!(opened.is_current());
        memory.put(name, "other");
        assert!(!opened.is_current());
        assert_mentions(
            &folder.text(&opened).unwrap_err().to_string(),
            &[name, "changed"],
        );
    }
}

#[test]
fn a_parquet_scan_announces_its_column_and_reads_nothing_else() {
    let memory = Memory::default();
    let folder = Folder::new();
    let rows: Vec<String> = (0..2000)
        .map(|row| format!("{}|{:x}", row % 3, fastrand::Rng::with_seed(row).u128(..)))
        .collect();
    let rows: Vec<&str> = rows.iter().map(String::as_str).collect();
    memory
        .copy("t.parquet", &table(ROWS[0], &rows), &folder)
        .unwrap();
    let opened = memory.open_table("t.parquet", &folder).unwrap();
    memory.state().reads.clear();

    folder
        .scan(
            &opened,
            ScanRequest {
                columns: vec![0],
                ..Default::default()
            },
        )
        .unwrap();
    let state = memory.state();
    let [announced] = &state.announced[..] else {
        panic!("{:?}", state.announced)
    };
    assert!(announced.end - announced.start < opened.bytes() / 10);
    assert!(!state.reads.is_empty());
    assert!(
        state
            .reads
            .iter()
            .all(|read| announced.start <= read.start && read.end <= announced.end)
    );
}
