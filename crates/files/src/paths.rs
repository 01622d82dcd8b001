//! Paths as statements spell them, and what their names tell.

use std::path::{Path, PathBuf};

use tenon_compute::{Error, Result};

use crate::errors::unreadable;
use crate::storage::Location;

/// Whether `path` is a URL of an object store or a web server.
pub fn is_url(path: impl AsRef<Path>) -> bool {
    path.as_ref().to_str().and_then(Location::parse).is_some()
}

/// An absolute `path` as Spark shows it: with `file:`, unless it has a scheme already.
pub fn with_scheme(path: &str) -> String {
    if is_url(path) {
        path.to_string()
    } else {
        format!("file:{path}")
    }
}

/// The absolute path or the URL that `text` means. It may be relative, or start with `file:` or `~/`,
/// and need not exist.
pub fn resolve_path(text: &str) -> Result<PathBuf> {
    if let Some(location) = Location::parse(text) {
        return Ok(location.check()?.to_path());
    }
    let path = local_path(text)?;
    std::path::absolute(&path).map_err(|error| unreadable(&path, error))
}

/// The path that `text` means. A relative one stays so, for messages to show it as it was written.
pub(crate) fn local_path(text: &str) -> Result<PathBuf> {
    let text = text
        .strip_prefix("file://")
        .or(text.strip_prefix("file:"))
        .unwrap_or(text);
    // One letter before the colon is a drive of Windows.
    if let Some((scheme, _)) = text.split_once(":/")
        && scheme.len() > 1
        && scheme.chars().all(char::is_alphanumeric)
    {
        return Err(Error::unsupported(format!("{scheme}:// paths"))
            .with_hint("Tenon reaches s3://, gs://, abfss:// and https://. Copy the files, or set tenon.pathMap."));
    }
    if text.is_empty() {
        return Err(Error::new(
            "INVALID_EMPTY_LOCATION",
            "The path is the empty string.",
        ));
    }
    let Some(below_home) = text.strip_prefix("~/") else {
        return Ok(text.into());
    };
    let home = std::env::home_dir()
        .ok_or_else(|| Error::new("PATH_NOT_FOUND", "This user has no home folder."))?;
    Ok(home.join(below_home.trim_start_matches('/')))
}

/// The last part of a path.
pub(crate) fn name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// The `.gz` or `.zst` that a file's name ends in, or else the empty string.
pub(crate) fn compression_suffix(path: &Path) -> &'static str {
    let name = name(path).to_lowercase();
    [".gz", ".zst"]
        .into_iter()
        .find(|suffix| name.ends_with(suffix))
        .unwrap_or_default()
}

/// The extension in lower case, looking past `.gz` and `.zst`.
pub(crate) fn extension(path: &Path) -> String {
    let name = name(path).to_lowercase();
    let name = &name[..name.len() - compression_suffix(path).len()];
    name.rsplit_once('.')
        .map_or("", |(_, extension)| extension)
        .to_string()
}

/// Whether readers pass over this name: Spark's markers and checksums, dot files, Excel's lock
/// files, and a file that Hadoop is still copying.
pub fn is_hidden(name: &str) -> bool {
    name.starts_with('.')
        || name.starts_with("~$")
        || (name.starts_with('_') && !name.contains('='))
        || name.ends_with("._COPYING_")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_path_becomes_absolute() {
        let here = std::env::current_dir().unwrap();
        assert_eq!(resolve_path("./a/b.csv").unwrap(), here.join("a/b.csv"));
        assert_eq!(
            resolve_path("~/a").unwrap(),
            std::env::home_dir().unwrap().join("a")
        );
        for scheme in ["file:", "file://"] {
            assert_eq!(
                resolve_path(&format!("{scheme}{}", here.display())).unwrap(),
                here
            );
        }
        for remote in ["hdfs://node/a", "dbfs:/a"] {
            assert_eq!(
                resolve_path(remote).unwrap_err().class(),
                "UNSUPPORTED_FEATURE"
            );
        }
    }
}
