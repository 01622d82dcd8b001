//! What a query lends to the tables that it reads and writes.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::TimeZone;
use crate::interrupt::Interrupt;

/// What reading and writing need from the query that they are done for.
#[derive(Clone, Debug)]
pub struct QueryContext {
    /// The zone of timestamps that name none.
    pub time_zone: TimeZone,
    /// Whether `spark.sql.legacy.timeParserPolicy` is `LEGACY`.
    pub has_legacy_patterns: bool,
    /// Stops a long read or write.
    pub interrupt: Interrupt,
    /// How many threads will read a scan.
    pub threads: usize,
    /// The folder for temporary files.
    pub temp_dir: PathBuf,
    /// What to tell the user after the statement.
    pub notes: Notes,
    /// How object stores are reached.
    pub storage: StorageSettings,
}

/// UTC, every core and the system's temporary folder.
impl Default for QueryContext {
    fn default() -> Self {
        Self {
            time_zone: TimeZone::UTC,
            has_legacy_patterns: false,
            interrupt: Interrupt::default(),
            threads: std::thread::available_parallelism().map_or(1, usize::from),
            temp_dir: std::env::temp_dir(),
            notes: Notes::default(),
            storage: StorageSettings::default(),
        }
    }
}

impl QueryContext {
    /// The same query, for work whose notes the user has seen or does not need.
    pub fn without_notes(&self) -> Self {
        Self {
            notes: Notes::default(),
            ..self.clone()
        }
    }
}

/// Hadoop's settings for file systems, such as `fs.s3a.endpoint`.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct StorageSettings(Arc<BTreeMap<String, String>>);

impl StorageSettings {
    /// Those among a session's `settings`. Each may have the prefix `spark.hadoop.`, and as in Spark
    /// one without it comes first.
    pub fn among(settings: &BTreeMap<String, String>) -> Self {
        let prefixed = settings
            .iter()
            .filter_map(|(key, value)| Some((key.strip_prefix("spark.hadoop.")?, value)));
        let bare = settings.iter().map(|(key, value)| (key.as_str(), value));
        let own = prefixed
            .chain(bare)
            .filter(|(key, _)| key.starts_with("fs.") || key.starts_with("google.cloud."))
            .map(|(key, value)| (key.into(), value.trim().trim_matches(['\'', '"']).into()));
        Self(Arc::new(own.collect()))
    }

    /// The value of `key`, which has no prefix.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }
}

/// Only the keys, since the values are credentials.
impl fmt::Debug for StorageSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.keys()).finish()
    }
}

/// Things to tell the user, each once. Clones share the list.
#[derive(Debug)]
pub struct Notes<T = String>(Arc<Mutex<Vec<T>>>);

impl<T: PartialEq> Notes<T> {
    /// Adds a note, unless it is there already.
    pub fn add(&self, note: T) {
        let mut notes = lock(&self.0);
        if !notes.contains(&note) {
            notes.push(note);
        }
    }

    /// Empties the list.
    pub fn take(&self) -> Vec<T> {
        std::mem::take(&mut lock(&self.0))
    }
}

impl<T> Clone for Notes<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Default for Notes<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

/// Locks `mutex`. After a panic the statement fails anyway, so poisoning tells nothing.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
