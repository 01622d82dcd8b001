//! The session's names, as the binding of one query sees them.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;

use tenon_compute::function::ScalarFunction;
use tenon_compute::{Error, Result, Scalar, lock, quote_name};
use tenon_files::FileFormat;
use tenon_frontend::bind::{Binder, Body, BoundQuery, Resolved, Resolver, Routine, TableFunction};
use tenon_frontend::syntax::{Context, FrameId, Relation};
use tenon_plan::{AsOf, DataSource, LakeFormat, MemoryTable, Table};

use super::frames::{self, FrameCache};
use super::{Cache, Key, LakeTable};
use crate::query::Query;

pub struct Lookup<'a> {
    pub query: &'a Query,
    /// What has been looked up, also through caches.
    used: RefCell<Vec<Key>>,
    /// Whether a variable or a SQL function has been, also through caches.
    reads_values: Cell<bool>,
    /// The first variable or temporary function among those.
    temporary_value: RefCell<Option<String>>,
    /// The tables and views whose cache is waiting for its rows.
    empty_caches: RefCell<Vec<Key>>,
    /// The caches that are being filled, and so are passed over.
    filling: Vec<Key>,
    /// The first cached DataFrame that is waiting for its rows.
    empty_frame: RefCell<Option<(FrameId, BoundQuery)>>,
    /// The rows of those that this query has computed. They hold for it, whatever changes meanwhile.
    filled_frames: RefCell<BTreeMap<FrameId, Option<Arc<MemoryTable>>>>,
}

impl<'a> Lookup<'a> {
    pub fn new(query: &'a Query) -> Self {
        Self {
            query,
            used: RefCell::default(),
            reads_values: Cell::new(false),
            temporary_value: RefCell::default(),
            empty_caches: RefCell::default(),
            filling: Vec::new(),
            empty_frame: RefCell::default(),
            filled_frames: RefCell::default(),
        }
    }

    /// A lookup for the query that fills the cache of `key`.
    pub fn filling(&self, key: &Key) -> Self {
        Self {
            filling: self.filling.iter().chain([key]).cloned().collect(),
            ..Self::new(self.query)
        }
    }

    pub fn binder(&self) -> Binder<'_> {
        Binder::new(self, self.query.context.clone(), self.query.now)
    }

    /// The cache of `rows`, which were computed from all that has been looked up.
    pub fn into_cache(self, rows: MemoryTable) -> Cache {
        Cache {
            rows: Some(Arc::new(rows)),
            sources: self.used.take(),
            reads_values: self.reads_values.get(),
        }
    }

    /// Fails if something has been looked up that ends with the session. A stored thing of this
    /// `kind` would outlive it.
    pub fn check_storable(&self, kind: &str) -> Result<()> {
        let view = self
            .used
            .borrow()
            .iter()
            .find(|used| !matches!(used, Key::Stored(_)))
            .map(|used| used.name().to_string());
        let Some(name) = view.or_else(|| self.temporary_value.take()) else {
            return Ok(());
        };
        let message = format!(
            "A stored {kind} cannot read {}, which is temporary.",
            quote_name(&name)
        );
        Err(Error::new("INVALID_TEMP_OBJ_REFERENCE", message)
            .with_hint("Make both temporary, or both stored."))
    }

    pub fn take_empty_caches(&self) -> Vec<Key> {
        self.empty_caches.take()
    }

    pub fn take_empty_frame(&self) -> Option<(FrameId, BoundQuery)> {
        self.empty_frame.take()
    }

    /// Computes the rows of the cached DataFrame `id`, which is `bound`.
    pub fn fill_frame(&self, id: FrameId, bound: &BoundQuery) -> Result<()> {
        let rows = frames::compute(self.query, bound)?;
        self.filled_frames.borrow_mut().insert(id, rows.clone());
        // Another thread may have uncached it meanwhile.
        if let Some(frame) = lock(&self.query.session.0.temporaries).frames.get_mut(&id) {
            *frame = FrameCache {
                is_too_large: rows.is_none(),
                context: Some(self.query.context.clone()),
                cache: Cache {
                    rows,
                    sources: self.used.borrow().clone(),
                    reads_values: self.reads_values.get(),
                },
            };
        }
        Ok(())
    }

    fn cached(&self, key: &Key) -> Option<Body> {
        let cache = lock(&self.query.session.0.temporaries)
            .caches
            .get(key)
            .cloned();
        let cache = cache.filter(|_| !self.filling.contains(key))?;
        self.used.borrow_mut().extend(cache.sources);
        self.reads_values
            .update(|reads| reads || cache.reads_values);
        if cache.rows.is_none() {
            self.empty_caches.borrow_mut().push(key.clone());
        }
        Some(Body::Table(cache.rows?))
    }
}

impl Resolver for Lookup<'_> {
    fn relation(&self, name: &[String], context: &Context) -> Result<Option<Resolved>> {
        let Some(key) = super::find(self.query, name, context)? else {
            return Ok(None);
        };
        self.used.borrow_mut().push(key.clone());
        let body = match self.cached(&key) {
            Some(rows) => Some(rows),
            None => super::open(self.query, &key)?,
        };
        Ok(body.map(|body| Resolved {
            qualifier: key.qualifier(),
            body,
        }))
    }

    fn files(&self, source: &DataSource) -> Result<Arc<dyn Table>> {
        super::open_source(self.query, source)
    }

    fn earlier(&self, table: &Relation, as_of: AsOf, context: &Context) -> Result<Resolved> {
        let lake = match table {
            Relation::Named(name, _) => LakeTable::named(self.query, name, context)?,
            Relation::File(source, _) => LakeTable::at(self.query, source)?,
            _ => None,
        };
        let Some(lake) = lake else {
            self.binder().bind(table)?;
            let message = "Only a Delta or an Iceberg table has earlier versions.";
            return Err(Error::new("UNSUPPORTED_FEATURE.TIME_TRAVEL", message));
        };
        self.used.borrow_mut().extend(lake.key.clone());
        Ok(Resolved {
            qualifier: lake.qualifier(),
            body: Body::Table(lake.open(self.query, Some(as_of))?),
        })
    }

    fn is_format(&self, name: &str) -> bool {
        FileFormat::from_name(name).is_some() || LakeFormat::from_name(name).is_some()
    }

    fn relation_names(&self) -> Vec<String> {
        super::relation_names(self.query)
    }

    fn function(&self, name: &str) -> Option<Arc<dyn ScalarFunction>> {
        lock(&self.query.session.0.functions).get(name).cloned()
    }

    fn table_function(&self, name: &str) -> Option<Arc<dyn TableFunction>> {
        lock(&self.query.session.0.table_functions)
            .get(name)
            .cloned()
    }

    fn caches_frame(&self, id: FrameId) -> bool {
        self.query.session.caches_frame(id)
    }

    fn frame_rows(&self, id: FrameId, bound: BoundQuery) -> Option<Arc<dyn Table>> {
        let frame = lock(&self.query.session.0.temporaries)
            .frames
            .get(&id)?
            .clone();
        // Kept rows would hide an assertion from its check.
        if frame.is_too_large || tenon_diagnosis::has_assertions(&bound) {
            return None;
        }
        let filled = self.filled_frames.borrow().get(&id).cloned();
        let rows = match filled {
            Some(rows) => rows?,
            None => match frame.current_rows(self.query) {
                Some(rows) => rows,
                None => {
                    self.empty_frame.borrow_mut().get_or_insert((id, bound));
                    return None;
                }
            },
        };
        let kept = rows.fields().iter().map(|field| &field.data_type);
        let fits = kept.eq(bound.columns.iter().map(|(_, column)| &column.data_type));
        fits.then_some(rows)
    }

    fn routine(&self, name: &[String], context: &Context) -> Result<Option<Arc<Routine>>> {
        let Some((name, definition)) = super::find_routine(self.query, name, context)? else {
            return Ok(None);
        };
        self.reads_values.set(true);
        if let [temporary] = name.as_slice() {
            self.temporary_value.replace(Some(temporary.clone()));
        }
        super::bound_routine(self.query, name, definition).map(Some)
    }

    fn with_file_metadata(&self, table: Arc<dyn Table>) -> Result<Option<Arc<dyn Table>>> {
        table.with_file_metadata(&self.query.table_context())
    }

    fn variable(&self, name: &str) -> Option<Scalar> {
        let value = lock(&self.query.session.0.temporaries)
            .variables
            .get(name)?
            .value
            .clone();
        self.reads_values.set(true);
        self.temporary_value.replace(Some(name.to_string()));
        Some(value)
    }

    fn enables_as_of(&self) -> bool {
        is_on(self.query, "spark.sql.join.asofJoin.enabled")
    }

    fn enables_time_type(&self) -> bool {
        is_on(self.query, "spark.sql.timeType.enabled")
    }
}

fn is_on(query: &Query, switch: &str) -> bool {
    query
        .settings
        .get(switch)
        .is_some_and(|value| value.trim().eq_ignore_ascii_case("true"))
}
