//! Files as plans read them: a [`Table`] to scan.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tenon_compute::source::{ScanRequest, Source};
use tenon_compute::statistics::TableStatistics;
use tenon_compute::{Field, QueryContext, Result};
use tenon_plan::{Table, Version};

use crate::metadata::WithMetadata;
use crate::table::FileTable;

impl Table for FileTable {
    fn fields(&self) -> &[Field] {
        self.fields()
    }

    fn statistics(&self) -> &TableStatistics {
        self.statistics()
    }

    fn scan<'a>(
        &'a self,
        request: ScanRequest,
        context: &QueryContext,
    ) -> Result<Box<dyn Source + 'a>> {
        self.scan(request, context)
    }

    fn sorted_by(&self) -> &[usize] {
        self.sorted_by()
    }

    fn versions(self: Arc<Self>) -> Vec<Arc<dyn Version>> {
        vec![Arc::new(Listing {
            location: self.location(),
            table: self,
        })]
    }

    fn origin(&self) -> Option<String> {
        Some(match self.paths() {
            [path] => path.display().to_string(),
            paths => format!("{} files", paths.len()),
        })
    }

    fn with_file_metadata(self: Arc<Self>, _: &QueryContext) -> Result<Option<Arc<dyn Table>>> {
        WithMetadata::of(self.clone(), self).map(Some)
    }

    fn files(&self) -> Option<Vec<std::path::PathBuf>> {
        Some(self.paths().to_vec())
    }

    fn details(&self) -> Vec<(String, String)> {
        self.describe()
    }
}

/// The files of a table, as they were when it was opened.
struct Listing {
    location: PathBuf,
    table: Arc<FileTable>,
}

impl Version for Listing {
    fn location(&self) -> &Path {
        &self.location
    }

    fn is_current(&self) -> bool {
        self.table.is_current()
    }
}
