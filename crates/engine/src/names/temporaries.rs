//! What a session holds by name: temporary views and functions, variables, caches, and the files
//! that it has opened.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use tenon_compute::Scalar;
use tenon_files::FileTable;
use tenon_frontend::bind::View;
use tenon_frontend::syntax::{Expr, FrameId};
use tenon_plan::{DataSource, MemoryTable, Namespace, RoutineDefinition, Table};

use super::frames::FrameCache;
use super::{Key, Snapshots};

/// How many sets of files keep their detected schema between statements.
const MAX_OPEN_FILES: usize = 256;

#[derive(Clone)]
pub enum Temporary {
    Query(Arc<View>),
    /// A query that computes names, and so is parsed again at each use.
    Text(Arc<View>, String),
    Files(DataSource),
    Table(Arc<dyn Table>),
}

#[derive(Clone, Default)]
pub struct Cache {
    /// Absent until they are first needed, and again once something that they come from has
    /// changed.
    pub rows: Option<Arc<MemoryTable>>,
    /// The tables and views that they come from.
    pub sources: Vec<Key>,
    /// Whether they depend on a variable or a SQL function.
    pub reads_values: bool,
}

#[derive(Clone)]
pub struct Variable {
    /// Its type is the variable's.
    pub value: Scalar,
    pub default: Expr,
}

#[derive(Default)]
pub struct Temporaries {
    pub views: BTreeMap<Key, Temporary>,
    /// By their names in lower case, as the variables are.
    pub routines: BTreeMap<String, RoutineDefinition>,
    pub variables: BTreeMap<String, Variable>,
    pub caches: BTreeMap<Key, Cache>,
    pub snapshots: Snapshots,
    pub frames: BTreeMap<FrameId, FrameCache>,
    /// The one that was used last comes last.
    opened: Vec<(DataSource, Arc<FileTable>)>,
}

impl Temporaries {
    /// Makes the caches that come from `key` read it again.
    pub fn changed(&mut self, key: &Key) {
        self.empty_caches(|source| source == key);
    }

    /// Makes the caches that come from the data at `location` read it again.
    pub fn location_changed(&mut self, location: &Path) {
        for cache in self.caches.values_mut() {
            let versions = cache.rows.clone().map(Table::versions).unwrap_or_default();
            if versions
                .iter()
                .any(|version| version.location() == location)
            {
                *cache = Cache::default();
            }
        }
    }

    /// For a name that is dropped, or that means something else from now on.
    pub fn forget(&mut self, key: &Key) {
        self.caches.remove(key);
        // A temporary view hides a table of its name, or stops doing so.
        self.empty_caches(|source| source.name() == key.name());
    }

    /// For a database that is dropped.
    pub fn forget_database(&mut self, namespace: &Namespace) {
        let is_within = |key: &Key| matches!(key, Key::Stored(full) if full.catalog == namespace.catalog && full.object.database == namespace.database);
        self.caches.retain(|key, _| !is_within(key));
        self.empty_caches(is_within);
    }

    /// Makes the caches that depend on a variable or a SQL function compute their rows again.
    pub fn values_changed(&mut self) {
        self.all_caches()
            .filter(|cache| cache.reads_values)
            .for_each(|cache| *cache = Cache::default());
    }

    /// Makes the caches that come from files at or below `path` read them again.
    pub fn path_changed(&mut self, path: &Path) {
        let is_read = |rows: &Arc<MemoryTable>| {
            let versions = rows.clone().versions();
            versions
                .iter()
                .any(|version| version.location().starts_with(path))
        };
        self.all_caches()
            .filter(|cache| cache.rows.as_ref().is_some_and(is_read))
            .for_each(|cache| *cache = Cache::default());
    }

    fn all_caches(&mut self) -> impl Iterator<Item = &mut Cache> {
        let of_frames = self.frames.values_mut().map(|frame| &mut frame.cache);
        self.caches.values_mut().chain(of_frames)
    }

    fn empty_caches(&mut self, is_changed: impl Fn(&Key) -> bool) {
        for cache in self
            .all_caches()
            .filter(|cache| cache.sources.iter().any(&is_changed))
        {
            *cache = Cache::default();
        }
    }

    /// The files of `source` as they were opened before, which are then forgotten.
    pub fn take_opened(&mut self, source: &DataSource) -> Option<Arc<FileTable>> {
        self.opened
            .extract_if(.., |(known, _)| known == source)
            .last()
            .map(|(_, table)| table)
    }

    pub fn keep_opened(&mut self, source: &DataSource, table: Arc<FileTable>) {
        self.opened
            .drain(..self.opened.len().saturating_sub(MAX_OPEN_FILES));
        self.opened.push((source.clone(), table));
    }
}
