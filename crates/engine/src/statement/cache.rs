//! `CACHE TABLE` and its kin.

use tenon_compute::{Result, lock};
use tenon_frontend::syntax::{self, CreateView, TableName};
use tenon_plan::{IfExists, ObjectKind};

use crate::names::{self, Cache, Lookup};
use crate::pipeline;
use crate::query::Query;

/// Caches `name`. With `rows`, that is first made a temporary view of them.
pub fn cache(
    query: &Query,
    name: &TableName,
    is_lazy: bool,
    rows: Option<syntax::Query>,
) -> Result<()> {
    let Some(rows) = rows else {
        return cache_existing(query, name, is_lazy);
    };
    super::view::create(
        query,
        CreateView::temporary(name.clone(), IfExists::Fail, rows),
    )?;
    let cached = cache_existing(query, name, is_lazy);
    if cached.is_err() {
        super::remove(query, name, ObjectKind::View, true)?;
    }
    cached
}

fn cache_existing(query: &Query, name: &TableName, is_lazy: bool) -> Result<()> {
    let key = names::existing(query, name)?;
    let temporaries = &query.session.0.temporaries;
    if lock(temporaries)
        .caches
        .get(&key)
        .is_some_and(|cache| cache.rows.is_some())
    {
        return Ok(());
    }
    if is_lazy {
        lock(temporaries).caches.insert(key, Cache::default());
        return Ok(());
    }
    pipeline::fill_cache(&Lookup::new(query), &key)
}

pub fn uncache(query: &Query, name: &TableName, if_exists: bool) -> Result<()> {
    if if_exists && names::find(query, &name.parts, &query.context)?.is_none() {
        return Ok(());
    }
    let key = names::existing(query, name)?;
    lock(&query.session.0.temporaries).forget(&key);
    Ok(())
}

pub fn clear(query: &Query) -> Result<()> {
    let mut temporaries = lock(&query.session.0.temporaries);
    temporaries.caches.clear();
    temporaries.frames.clear();
    Ok(())
}

pub fn refresh(query: &Query, name: &TableName) -> Result<()> {
    let key = names::existing(query, name)?;
    lock(&query.session.0.temporaries).changed(&key);
    Ok(())
}
