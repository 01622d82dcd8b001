//! Object stores and web servers as a [`Storage`], through object_store.
//!
//! A request costs tens of milliseconds before its first byte, however little it asks for. So a
//! table is listed in one go and not folder by folder, and reads are announced, merged and fetched
//! ahead. Each answer names the object's version, which must be the one that was listed.
//!
//! ```text
//! mod  web                  the two storages
//! bucket                    folders and files among keys
//! reader  object            reading: spans of pieces, and the pieces that are kept
//! staged  upload            writing: a commit, and one object in parts
//! config                    credentials and endpoints
//! location  failure  runtime    URLs; errors and retries; waiting for async work
//! ```

mod bucket;
mod config;
mod failure;
mod location;
mod object;
mod reader;
mod runtime;
mod staged;
mod upload;
mod web;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::UNIX_EPOCH;

use tenon_compute::{Error, Result, StorageSettings, interrupt, lock};

use super::{Entry, FileMeta, RangeReader, StagedWrite, Storage, WriteMode};
use bucket::Place;
use config::{Client, Config};
pub(crate) use location::{Location, Service};
use object::{Object, Owner};
use reader::ObjectReader;
use runtime::Task;
use staged::StagedObjects;
pub(super) use web::Web;

/// A client holds open connections and a login, so the last few are kept for later statements.
const MAX_KEPT_CLIENTS: usize = 16;

static CLIENTS: Mutex<Vec<KeptClient>> = Mutex::new(Vec::new());

struct KeptClient {
    bucket: PathBuf,
    settings: StorageSettings,
    client: Arc<Client>,
}

/// The buckets of S3, Google Cloud Storage and Azure.
pub(super) struct ObjectStorage {
    settings: StorageSettings,
    owner: Owner,
}

impl ObjectStorage {
    pub fn new(settings: &StorageSettings) -> Self {
        Self {
            settings: settings.clone(),
            owner: Owner::new(),
        }
    }

    fn place(&self, path: &Path) -> Result<Place> {
        let location = in_bucket(path)
            .ok_or_else(|| not_in_bucket(path))?
            .check()?;
        Ok(Place {
            client: self.client(location)?,
            path: path.into(),
            key: location.key()?,
        })
    }

    fn client(&self, location: Location) -> Result<Arc<Client>> {
        let bucket = Location {
            rest: "",
            ..location
        }
        .real_path();
        let is_wanted =
            |kept: &&KeptClient| kept.bucket == bucket && kept.settings == self.settings;
        if let Some(kept) = lock(&CLIENTS).iter().find(is_wanted) {
            return Ok(kept.client.clone());
        }
        let client = Arc::new(Config::new(&self.settings).client(location)?);
        let mut clients = lock(&CLIENTS);
        if clients.len() >= MAX_KEPT_CLIENTS {
            clients.remove(0);
        }
        clients.push(KeptClient {
            bucket,
            settings: self.settings.clone(),
            client: client.clone(),
        });
        Ok(client)
    }

    fn object(&self, file: &FileMeta) -> Result<Arc<Object>> {
        let place = self.place(&file.path)?;
        let store = place.client.store.clone();
        Ok(Object::new(&self.owner, store, place.key, file))
    }
}

fn in_bucket(path: &Path) -> Option<Location<'_>> {
    Location::of(path).filter(|location| location.service != Service::Web)
}

fn not_in_bucket(path: &Path) -> Error {
    let message = "This is no URL of an object store, as the other paths of the table are.";
    Error::new("INVALID_LOCATION", message).in_file(path, None)
}

impl fmt::Debug for ObjectStorage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ObjectStorage")
    }
}

impl Storage for ObjectStorage {
    fn path(&self, text: &str) -> Result<PathBuf> {
        let location = Location::parse(text).ok_or_else(|| not_in_bucket(Path::new(text)))?;
        Ok(location.check()?.to_path())
    }

    fn real_path(&self, path: &Path) -> PathBuf {
        Location::of(path).map_or_else(|| path.into(), Location::real_path)
    }

    fn metadata(&self, path: &Path) -> Result<Option<Entry>> {
        // A walk up the folders goes past the bucket, where there is nothing.
        if in_bucket(path).is_none() {
            return Ok(None);
        }
        self.place(path)?.metadata()
    }

    fn assumed(&self, path: &Path, bytes: u64) -> Option<FileMeta> {
        Some(FileMeta {
            path: path.into(),
            bytes,
            version: String::new(),
            modified: UNIX_EPOCH,
        })
    }

    fn are_folders(&self, paths: &[PathBuf]) -> Result<Vec<bool>> {
        let is_in_bucket = |path: &PathBuf| in_bucket(path).is_some();
        if !paths.iter().all(is_in_bucket) {
            return Ok(vec![false; paths.len()]);
        }
        let places = paths.iter().map(|path| self.place(path));
        Place::are_folders(places.collect::<Result<_>>()?)
    }

    fn list(&self, folder: &Path) -> Result<Vec<Entry>> {
        self.place(folder)?.list()
    }

    fn list_below(&self, folder: &Path) -> Result<Option<Vec<FileMeta>>> {
        self.place(folder)?.list_below().map(Some)
    }

    fn will_open(&self, file: &FileMeta) {
        // A failure comes up again when the file is opened.
        if file.bytes > 0
            && let Ok(object) = self.object(file)
        {
            let tail = reader::tail(file.bytes);
            _ = object.piece(tail.clone(), tail);
        }
    }

    fn open(&self, file: &FileMeta) -> Result<Box<dyn RangeReader>> {
        Ok(Box::new(ObjectReader::new(self.object(file)?)))
    }

    fn stage(&self, path: &Path, mode: WriteMode) -> Result<Box<dyn StagedWrite>> {
        Ok(Box::new(StagedObjects::new(self.place(path)?, mode)?))
    }

    fn delete(&self, path: &Path) -> Result<()> {
        let place = self.place(path)?;
        let deleting = Task::start(place.delete_all(vec![place.key.clone()]))?;
        let outcome = match interrupt::check_thread() {
            Ok(()) => deleting.wait()?,
            // An interrupted write takes its files back.
            Err(interrupted) => deleting.finish_soon().ok_or(interrupted)?,
        };
        outcome.map_err(|failure| failure.into_write_error(path))
    }
}
