//! Apache Iceberg.

use std::sync::Arc;

use tenon_compute::{Error, QueryContext, Result};
use tenon_plan::{AsOf, Table};

/// The table at `path`.
pub fn open(_path: &str, _as_of: Option<AsOf>, _context: &QueryContext) -> Result<Arc<dyn Table>> {
    Err(Error::unsupported("reading an Iceberg table"))
}
