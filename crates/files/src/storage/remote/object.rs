//! One version of an object, and the pieces of it that are fetched or on their way.
//!
//! The morsels of a row group each open the file for themselves, and a CSV file is read once for its
//! types and again for its rows. So pieces are kept for a while, in one list of bounded size for the
//! whole process.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use bytes::Bytes;
use object_store::path::Path as Key;
use object_store::{GetOptions, ObjectMeta, ObjectStore};
use tenon_compute::{Error, Result, lock};
use tokio::sync::{Semaphore, watch};

use super::failure::{Kind, retrying};
use super::runtime::{Task, runtime};
use crate::errors::changed;
use crate::storage::FileMeta;

const MAX_KEPT_BYTES: u64 = 64 << 20;
const MAX_KEPT_PIECES: usize = 1024;
/// How many pieces may be on their way at once.
const MAX_REQUESTS: usize = 32;
/// The status of a range that starts past the end.
const OUT_OF_RANGE: u16 = 416;

/// The pieces that were last used, the latest at the back.
static KEPT: Mutex<VecDeque<(Arc<Object>, Piece)>> = Mutex::new(VecDeque::new());
static REQUESTS: Semaphore = Semaphore::const_new(MAX_REQUESTS);

/// The storage that fetched a piece. No other gets it, since that may have other credentials.
pub(super) struct Owner {
    id: u64,
    /// The versions of the files that were opened without one: the first that is seen of each.
    first_seen: Mutex<HashMap<PathBuf, Arc<OnceLock<String>>>>,
}

impl Owner {
    pub fn new() -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        Self {
            id: COUNT.fetch_add(1, Relaxed),
            first_seen: Mutex::default(),
        }
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        lock(&KEPT).retain(|(object, _)| object.owner != self.id);
    }
}

/// What tells the versions of an object apart. It is empty if the server gives nothing of the kind.
pub(super) fn version(meta: &ObjectMeta) -> String {
    match &meta.e_tag {
        // A listing and a download may quote the same tag differently.
        Some(tag) => tag.trim_start_matches("W/").trim_matches('"').to_string(),
        None if meta.last_modified.timestamp() > 0 => meta.last_modified.timestamp().to_string(),
        None => String::new(),
    }
}

pub(super) struct Object {
    owner: u64,
    store: Arc<dyn ObjectStore>,
    key: Key,
    file: FileMeta,
    /// The version that every piece must be of.
    version: Arc<OnceLock<String>>,
}

impl Object {
    pub fn new(owner: &Owner, store: Arc<dyn ObjectStore>, key: Key, file: &FileMeta) -> Arc<Self> {
        let version = match file.version.as_str() {
            "" => lock(&owner.first_seen)
                .entry(file.path.clone())
                .or_default()
                .clone(),
            known => Arc::new(OnceLock::from(known.to_string())),
        };
        Arc::new(Self {
            owner: owner.id,
            store,
            key,
            file: file.clone(),
            version,
        })
    }

    pub fn path(&self) -> &Path {
        &self.file.path
    }

    pub fn bytes(&self) -> u64 {
        self.file.bytes
    }

    fn is_same(&self, other: &Self) -> bool {
        self.owner == other.owner && self.file.bytes == other.file.bytes && self.file == other.file
    }

    /// A piece that has all of `needed`. Unless one is kept, this starts to fetch `range`.
    pub fn piece(self: &Arc<Self>, needed: Range<u64>, range: Range<u64>) -> Result<Piece> {
        let mut kept = lock(&KEPT);
        let serves = |(object, piece): &(Arc<Self>, Piece)| {
            piece.covers(&needed) && object.is_same(self) && !piece.has_failed()
        };
        let found = kept.iter().rposition(serves).and_then(|at| kept.remove(at));
        let piece = match found {
            Some((_, piece)) => piece,
            None => self.start(range)?,
        };
        kept.push_back((self.clone(), piece.clone()));

        let mut bytes: u64 = kept.iter().map(|(_, piece)| piece.length()).sum();
        while (bytes > MAX_KEPT_BYTES || kept.len() > MAX_KEPT_PIECES)
            && let Some((_, oldest)) = kept.pop_front()
        {
            bytes -= oldest.length();
        }
        Ok(piece)
    }

    fn start(self: &Arc<Self>, range: Range<u64>) -> Result<Piece> {
        let (sender, outcome) = watch::channel(None);
        let object = self.clone();
        let wanted = range.clone();
        runtime()?.spawn(async move {
            tokio::select! {
                fetched = object.fetch(wanted) => drop(sender.send(Some(fetched))),
                // Nobody wants it any more.
                () = sender.closed() => {}
            }
        });
        Ok(Piece { range, outcome })
    }

    async fn fetch(&self, range: Range<u64>) -> Result<Bytes> {
        let _turn = REQUESTS.acquire().await;
        let request = || async {
            let options = GetOptions::new().with_range(Some(range.clone()));
            let answer = self.store.get_opts(&self.key, options).await?;
            let now = version(&answer.meta);
            if answer.meta.size != self.bytes() || *self.version.get_or_init(|| now.clone()) != now
            {
                return Ok(None);
            }
            answer.bytes().await.map(Some)
        };
        match retrying(request).await {
            Ok(Some(bytes)) if bytes.len() as u64 == range.end - range.start => Ok(bytes),
            Ok(_) => Err(changed(self.path())),
            Err(failure) if failure.kind == Kind::NotFound && self.file.version.is_empty() => {
                Err(Error::new(
                    "FAILED_READ_FILE.FILE_NOT_EXIST",
                    "The table's log lists this file, which is gone.",
                )
                .in_file(self.path(), None))
            }
            Err(failure) if failure.kind == Kind::NotFound => Err(changed(self.path())),
            Err(failure) if failure.status == Some(OUT_OF_RANGE) => Err(changed(self.path())),
            Err(failure) => Err(failure.into_read_error(self.path())),
        }
    }
}

/// A range of an object, which may still be on its way.
#[derive(Clone)]
pub(super) struct Piece {
    pub range: Range<u64>,
    outcome: watch::Receiver<Option<Result<Bytes>>>,
}

impl Piece {
    fn length(&self) -> u64 {
        self.range.end - self.range.start
    }

    fn covers(&self, range: &Range<u64>) -> bool {
        self.range.start <= range.start && range.end <= self.range.end
    }

    fn has_failed(&self) -> bool {
        matches!(*self.outcome.borrow(), Some(Err(_)))
    }

    /// Waits for the bytes.
    pub fn bytes(&self) -> Result<Bytes> {
        if let Some(outcome) = &*self.outcome.borrow() {
            return outcome.clone();
        }
        let mut outcome = self.outcome.clone();
        let arrival = async move { outcome.wait_for(Option::is_some).await.ok()?.clone() };
        let arrived = Task::start(arrival)?.wait()?;
        arrived.unwrap_or_else(|| Err(Error::internal("A download broke off.")))
    }
}
