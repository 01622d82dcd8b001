//! Files on a web server, which can be read but neither listed nor written.
//!
//! A URL's query may be a signature. The storage keeps it, and paths go without it, so that no
//! message and no plan can show it. A signature mostly allows only GET, so nothing else is sent.

use std::collections::HashMap;
use std::fmt;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use futures::StreamExt;
use object_store::http::HttpBuilder;
use object_store::path::Path as Key;
use object_store::{GetOptions, ObjectMeta, ObjectStore};
use tenon_compute::{Error, QueryContext, Result, lock};

use super::bucket::file_meta;
use super::config::{client_options, not_built, retry_config};
use super::failure::{Failure, Kind, Outcome, retrying};
use super::location::Location;
use super::object::{Object, Owner, version};
use super::reader::ObjectReader;
use super::runtime::Task;
use crate::errors::{changed, unreadable};
use crate::storage::local::LocalFile;
use crate::storage::{Entry, FileMeta, RangeReader, StagedWrite, Storage, WriteMode};

/// One web server.
pub(in crate::storage) struct Web {
    /// The server's URL, without a path.
    origin: PathBuf,
    /// The `?` and what follows it, or nothing.
    query: String,
    temp_dir: PathBuf,
    owner: Owner,
    files: Mutex<HashMap<PathBuf, Arc<WebFile>>>,
}

struct WebFile {
    store: Arc<dyn ObjectStore>,
    access: Mutex<Access>,
}

/// How a file's bytes are had.
enum Access {
    ByRange,
    /// The server sends only the whole file, which has not been fetched yet.
    Whole,
    Downloaded(FileMeta, Arc<LocalFile>),
}

/// `url` without its query and fragment, and the query.
fn split_query(url: &str) -> (&str, &str) {
    let url = url.split('#').next().unwrap_or(url);
    url.split_at(url.find('?').unwrap_or(url.len()))
}

fn origin_of(location: Location) -> PathBuf {
    let rest = "";
    Location { rest, ..location }.to_path()
}

impl Web {
    /// The server that has `url`.
    pub fn new(url: &str, context: &QueryContext) -> Self {
        let (url, query) = split_query(url);
        Self {
            origin: Location::parse(url).map(origin_of).unwrap_or_default(),
            query: query.to_string(),
            temp_dir: context.temp_dir.clone(),
            owner: Owner::new(),
            files: Mutex::default(),
        }
    }

    fn has(&self, path: &Path) -> bool {
        Location::of(path).is_some_and(|location| origin_of(location) == self.origin)
    }

    fn file(&self, path: &Path) -> Result<Arc<WebFile>> {
        if let Some(file) = lock(&self.files).get(path) {
            return Ok(file.clone());
        }
        if !self.has(path) {
            let message = "This is not on the server that has the rest of the table.";
            return Err(Error::new("INVALID_LOCATION", message).in_file(path, None));
        }
        // With the whole URL as the store's base, nothing that was signed is spelled anew.
        let url = format!("{}{}", path.display(), self.query);
        let store = HttpBuilder::new()
            .with_client_options(client_options(Some(&url)))
            .with_retry(retry_config())
            .with_url(url)
            .build()
            .map_err(|error| not_built(error).in_file(path, None))?;
        let file = Arc::new(WebFile {
            store: Arc::new(store),
            access: Mutex::new(Access::ByRange),
        });
        lock(&self.files).insert(path.into(), file.clone());
        Ok(file)
    }

    /// Fetches all of `file` into a temporary file.
    fn download(&self, store: Arc<dyn ObjectStore>, file: &FileMeta) -> Result<LocalFile> {
        let path = file.path.clone();
        let mut copy =
            tempfile::tempfile_in(&self.temp_dir).map_err(|cause| unreadable(&path, cause))?;
        let listed = file.clone();
        let work = async move {
            let whole = Key::default();
            let answer = retrying(|| store.get_opts(&whole, GetOptions::new())).await;
            let answer = answer.map_err(|failure| failure.into_read_error(&path))?;
            if answer.meta.size != listed.bytes || version(&answer.meta) != listed.version {
                return Err(changed(&path));
            }
            let mut chunks = answer.into_stream();
            while let Some(chunk) = chunks.next().await {
                let chunk = chunk.map_err(|cause| Failure::from(cause).into_read_error(&path))?;
                copy.write_all(&chunk)
                    .map_err(|cause| unreadable(&path, cause))?;
            }
            LocalFile::temporary(copy, &path).map_err(|cause| unreadable(&path, cause))
        };
        Task::start(work)?.wait()?
    }
}

/// What the server says of a file, and whether it sends ranges of it.
async fn examine(store: Arc<dyn ObjectStore>) -> Outcome<(ObjectMeta, bool)> {
    let key = Key::default();
    let first_byte = || GetOptions::new().with_range(Some(0..1));
    match retrying(|| store.get_opts(&key, first_byte())).await {
        Ok(answer) => Ok((answer.meta, true)),
        // An empty file has no first byte.
        Err(failure) if matches!(failure.kind, Kind::Unsupported | Kind::Other) => {
            let answer = retrying(|| store.get_opts(&key, GetOptions::new())).await?;
            Ok((answer.meta, false))
        }
        Err(failure) => Err(failure),
    }
}

fn unlistable(path: &Path) -> Error {
    Error::unsupported("folders and globs on a web server, which cannot be listed")
        .with_hint("Name one file.")
        .in_file(path, None)
}

fn read_only(path: &Path) -> Error {
    Error::unsupported("writing to a web server").in_file(path, None)
}

impl fmt::Debug for Web {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Web")
    }
}

impl Storage for Web {
    fn path(&self, text: &str) -> Result<PathBuf> {
        let location = Location::parse(split_query(text).0);
        let location = location.ok_or_else(|| Error::new("INVALID_LOCATION", "This is no URL."))?;
        Ok(location.check()?.to_path())
    }

    fn metadata(&self, path: &Path) -> Result<Option<Entry>> {
        if Location::of(path).is_none() {
            return Ok(None);
        }
        let file = self.file(path)?;
        let (meta, sends_ranges) = match Task::start(examine(file.store.clone()))?.wait()? {
            Ok(found) => found,
            Err(failure) if failure.kind == Kind::NotFound => {
                let is_pattern = path.to_string_lossy().contains(['*', '{']);
                return if is_pattern {
                    Err(unlistable(path))
                } else {
                    Ok(None)
                };
            }
            Err(failure) => return Err(failure.into_read_error(path)),
        };
        let mut access = lock(&file.access);
        if !sends_ranges && matches!(*access, Access::ByRange) {
            *access = Access::Whole;
        }
        let mut meta = file_meta(path.into(), &meta);
        if meta.version.is_empty() {
            // Nothing tells whether it has changed, so each look must take it for new.
            meta.modified = SystemTime::now();
        }
        Ok(Some(Entry::File(meta)))
    }

    fn are_folders(&self, paths: &[PathBuf]) -> Result<Vec<bool>> {
        Ok(vec![false; paths.len()])
    }

    fn list(&self, folder: &Path) -> Result<Vec<Entry>> {
        Err(unlistable(folder))
    }

    fn open(&self, listed: &FileMeta) -> Result<Box<dyn RangeReader>> {
        let file = self.file(&listed.path)?;
        let mut access = lock(&file.access);
        let copy = match &*access {
            Access::ByRange => {
                let object = Object::new(&self.owner, file.store.clone(), Key::default(), listed);
                return Ok(Box::new(ObjectReader::new(object)));
            }
            Access::Downloaded(meta, copy) if meta == listed => copy.clone(),
            _ => Arc::new(self.download(file.store.clone(), listed)?),
        };
        *access = Access::Downloaded(listed.clone(), copy.clone());
        Ok(Box::new(copy))
    }

    fn stage(&self, path: &Path, _: WriteMode) -> Result<Box<dyn StagedWrite>> {
        Err(read_only(path))
    }

    fn delete(&self, path: &Path) -> Result<()> {
        Err(read_only(path))
    }
}

impl RangeReader for Arc<LocalFile> {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        LocalFile::read_at(self, offset, buffer)
    }
}
