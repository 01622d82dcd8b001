//! Telling the files that Spark or Tenon wrote into a folder, which an overwrite may delete, from
//! anyone else's.

use std::io;
use std::path::{Path, PathBuf};

use tenon_compute::Error;

/// The file that marks a finished write.
pub(super) const SUCCESS: &str = "_SUCCESS";

/// The formats and codecs that a part file's name can end in.
const EXTENSIONS: [&str; 17] = [
    "parquet",
    "orc",
    "csv",
    "json",
    "txt",
    "avro",
    "snappy",
    "gz",
    "zstd",
    "zst",
    "lz4",
    "lz4raw",
    "lz4hadoop",
    "bz2",
    "deflate",
    "zlib",
    "br",
];

fn is_digits(text: &str, count: usize) -> bool {
    text.len() >= count && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether `name` is that of a part file, of its checksum or of the mark.
///
/// Spark's hold a UUID, as in `part-00000-<uuid>-c000.snappy.parquet`. One without, such as
/// `part-10442.csv`, could be anybody's, and counts only if the folder `is_marked` as a job's
/// output.
pub(super) fn is_part_name(name: &str, is_marked: bool) -> bool {
    const UUID_GROUPS: [usize; 5] = [8, 4, 4, 4, 12];
    let name = name
        .strip_prefix('.')
        .and_then(|name| name.strip_suffix(".crc"))
        .unwrap_or(name);
    let mut words: Vec<&str> = name.split(['-', '.', '_']).collect();
    while words.pop_if(|word| EXTENSIONS.contains(word)).is_some() {}
    // The file's number within its task, and before it the bucket's.
    words.pop_if(|word| {
        word.strip_prefix('c')
            .is_some_and(|number| number.len() < 8 && is_digits(number, 3))
    });
    match words[..] {
        ["part", task] => is_marked && is_digits(task, 5),
        ["part", task, ref rest @ ..] if rest.len() >= UUID_GROUPS.len() => {
            let (uuid, bucket) = rest.split_at(UUID_GROUPS.len());
            let is_group = |(group, length): (&&str, usize)| {
                group.len() == length && group.bytes().all(|byte| byte.is_ascii_hexdigit())
            };
            is_digits(task, 5)
                && uuid.iter().zip(UUID_GROUPS).all(is_group)
                && bucket.len() <= 1
                && bucket.iter().all(|bucket| is_digits(bucket, 5))
        }
        _ => name == SUCCESS,
    }
}

/// The refusal to overwrite a `folder` that holds somebody else's file `name`.
pub(super) fn not_table_data(name: &str, folder: &Path) -> Error {
    let message = format!("The folder holds {name}, which is not table data.");
    Error::new("PATH_ALREADY_EXISTS", message)
        .with_hint("Nothing was deleted. Move it away, or write to another folder.")
        .in_file(folder, None)
}

/// The entries of the local `folder` that are neither part files, nor `key=value` folders of nothing else.
pub(super) fn foreign_entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    entries_within(folder, folder.join(SUCCESS).exists())
}

fn entries_within(folder: &Path, is_marked: bool) -> io::Result<Vec<PathBuf>> {
    let mut foreign = Vec::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let kind = entry.file_type()?;
        let is_data = if kind.is_dir() {
            name.contains('=') && entries_within(&entry.path(), is_marked)?.is_empty()
        } else {
            kind.is_file() && is_part_name(&name, is_marked)
        };
        if !is_data {
            foreign.push(entry.path());
        }
    }
    Ok(foreign)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_names_that_jobs_give_are_part_files() {
        let uuid = "1d584eef-4112-4d44-ba50-1f0bbfdc6015";
        for ending in [
            "-c000.snappy.parquet",
            ".c000.csv",
            "_00003.c000.zstd.orc",
            "-c012.json.gz",
        ] {
            assert!(
                is_part_name(&format!("part-00000-{uuid}{ending}"), false),
                "{ending}"
            );
        }
        assert!(is_part_name("part-00001.csv.gz", true) && is_part_name(".part-00001.crc", true));
        assert!(!is_part_name("part-10442.csv", false));
        for name in [
            "part-10442-drawing.pdf",
            "part-10442.pdf",
            "part-10442-notes.csv",
            "part-00000.csv.bak",
        ] {
            assert!(!is_part_name(name, true), "{name}");
        }
    }
}
