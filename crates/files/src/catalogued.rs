//! What a catalog needs in order to keep tables of files: it has one set of options for reading and
//! for writing.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tenon_compute::{Error, Notes, Result};
use tenon_plan::Properties;

use crate::listing::{self, PartitionValue, Search};
use crate::logged::check_logs;
use crate::options::Options;
use crate::paths::is_url;
use crate::registry::implementation;
use crate::spec::FileFormat;
use crate::storage::LocalDisk;

/// The options of a table that neither reading nor writing a file takes.
const TABLE_OPTIONS: &[&str] = &["partitionOverwriteMode"];

impl FileFormat {
    /// Those of a table's `options` that reading takes. One that nothing takes is refused.
    pub fn options_for_reading(self, options: &Properties) -> Result<Vec<(String, String)>> {
        self.options_among(
            options,
            &[
                implementation(self).read_options(),
                listing::OPTIONS,
                crate::table::OPTIONS,
            ],
        )
    }

    /// Those that writing takes.
    pub fn options_for_writing(self, options: &Properties) -> Result<Vec<(String, String)>> {
        self.options_among(
            options,
            &[implementation(self).write_options(), &["compression"]],
        )
    }

    fn options_among(
        self,
        options: &Properties,
        wanted: &[&[&'static str]],
    ) -> Result<Vec<(String, String)>> {
        let mut options: Vec<(String, String)> = options.clone().into_iter().collect();
        let format = implementation(self);
        let all = [
            format.read_options(),
            format.write_options(),
            &["compression"],
            listing::OPTIONS,
            crate::table::OPTIONS,
            TABLE_OPTIONS,
        ];
        Options::new(&options, &format!("a table of {}", self.name()), &all)?;
        options.retain(|option| Options::new(std::slice::from_ref(option), "", wanted).is_ok());
        Ok(options)
    }

    /// Whether a table with these `options` reads as its own what would be written with them: all
    /// files of its folder, spelled as the options say.
    pub fn reads_back(self, options: &Properties) -> bool {
        /// How a file is spelled. The other options of reading only choose how strictly it is read.
        const SPELLING: &[&str] = &[
            "encoding",
            "lineSep",
            "dateFormat",
            "timestampFormat",
            "timestampNTZFormat",
            "skipRows",
            "sortedBy",
        ];
        let is_among = |option: &(String, String), names: &[&'static str]| {
            Options::new(std::slice::from_ref(option), "", &[names]).is_ok()
        };
        let is_unmet = |option: (String, String)| {
            let is_default = ["UTF-8", "UTF8", "\n"]
                .iter()
                .any(|value| option.1.eq_ignore_ascii_case(value));
            let is_spelling = SPELLING
                .iter()
                .any(|name| name.eq_ignore_ascii_case(&option.0))
                || option.0.eq_ignore_ascii_case("charset");
            is_among(&option, listing::OPTIONS)
                || (is_spelling
                    && !is_default
                    && !is_among(&option, implementation(self).write_options()))
        };
        !options.clone().into_iter().any(is_unmet)
    }
}

/// The column and the value that a folder's `name`, such as `day=2024-01-01`, gives.
pub fn partition_of_folder(name: &str) -> Option<(String, Option<String>)> {
    PartitionValue::parse(name).map(|PartitionValue { column, value }| (column, value))
}

/// The data files that a local file, a glob or a folder at `path` stands for.
pub fn files_at(path: &str) -> Result<Vec<PathBuf>> {
    if is_url(path) {
        return Err(Error::unsupported("LOAD DATA from a URL").with_hint("Use INSERT … SELECT."));
    }
    let files = Search::new(Arc::new(LocalDisk), path, &Options::default(), false)?
        .files(&Notes::default())?;
    Ok(files.iter().map(|file| file.path().to_path_buf()).collect())
}

/// Refuses a `path` within a table that has a log, such as a Delta table.
pub fn check_unlogged(path: &Path) -> Result<()> {
    check_logs(&LocalDisk, path)
}
