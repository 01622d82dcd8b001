//! The rows that a PySpark DataFrame keeps after `cache()`.
//!
//! A client sends the frame's whole plan with each action, and it is bound each time. The kept rows
//! take the place of that plan until something changes that they come from.

use std::sync::Arc;

use tenon_compute::Result;
use tenon_frontend::bind::BoundQuery;
use tenon_frontend::syntax::Context;
use tenon_plan::{MemoryTable, Table};

use super::Cache;
use crate::pipeline;
use crate::query::Query;

/// What a frame has kept.
#[derive(Clone, Default)]
pub struct FrameCache {
    pub cache: Cache,
    /// The settings with which the rows were computed.
    pub context: Option<Context>,
    /// Whether they did not fit in memory. The frame is then computed each time.
    pub is_too_large: bool,
}

impl FrameCache {
    /// The rows, if they are what `query` would compute now.
    pub fn current_rows(&self, query: &Query) -> Option<Arc<MemoryTable>> {
        let rows = self.cache.rows.clone()?;
        let versions = rows.clone().versions();
        let is_current = versions.iter().all(|version| version.is_current());
        (is_current && self.context.as_ref() == Some(&query.context)).then_some(rows)
    }
}

/// The rows of `bound`, unless they do not fit in memory.
pub fn compute(query: &Query, bound: &BoundQuery) -> Result<Option<Arc<MemoryTable>>> {
    match pipeline::materialize(query, bound) {
        Ok(rows) => Ok(Some(Arc::new(
            rows.declaring(pipeline::nullabilities(bound)),
        ))),
        Err(error) if error.class() == "UNABLE_TO_ACQUIRE_MEMORY" => {
            query.note(
                "A cached DataFrame does not fit in the memory limit, so it keeps no rows."
                    .to_string(),
            );
            Ok(None)
        }
        Err(error) => Err(error),
    }
}
