//! A `.zip` that holds one data file stands for that file.
//!
//! It is unpacked when the table is opened, so that every format can read it by range.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;
use std::sync::Arc;

use tenon_compute::{Error, QueryContext, Result, quote_text};
use zip::ZipArchive;
use zip::result::ZipError;

use crate::errors::counted;
use crate::listing::ListedFile;
use crate::paths::{extension, name};
use crate::storage::local::LocalFile;
use crate::storage::{FileCursor, OpenFile, Unpacked};

/// How much is unpacked between two looks for an interrupt.
const STEP_BYTES: u64 = 4 << 20;
/// How many entries a message names.
const MAX_NAMED: usize = 10;
/// What the files that describe a data set are called.
const DOCUMENT_NAMES: &[&str] = &["readme", "license", "licence"];
const DOCUMENT_EXTENSIONS: &[&str] = &["md", "pdf", "html", "htm", "doc", "docx", "rtf"];

type Archive = ZipArchive<BufReader<FileCursor>>;

/// Makes each archive among `files` give the bytes of its data file. All share one temporary
/// file, since a folder may have more archives than a process may have open files.
pub(crate) fn unpack(files: &mut [ListedFile], context: &QueryContext) -> Result<()> {
    let is_packed = |listed: &&mut ListedFile| {
        listed.file.bytes() > 0 && !listed.file.is_unpacked() && extension(listed.path()) == "zip"
    };
    let packed: Vec<_> = files.iter_mut().filter(is_packed).collect();
    let Some(first) = packed.first().map(|listed| listed.path().to_path_buf()) else {
        return Ok(());
    };
    let failed = |error| no_room(error, &first, context);
    let mut out = tempfile::tempfile_in(&context.temp_dir).map_err(failed)?;
    let mut entries = Vec::new();
    for listed in &packed {
        entries.push(copy_data_file(&listed.file.open()?, &mut out, context)?);
    }
    let store = Arc::new(LocalFile::temporary(out, &first).map_err(failed)?);
    let mut start = 0;
    for (listed, (name, bytes)) in packed.into_iter().zip(entries) {
        listed.file.set_unpacked(Unpacked {
            name: name.into(),
            store: store.clone(),
            start,
            bytes,
        });
        start += bytes;
    }
    Ok(())
}

/// Adds the data file of the archive `file` to `out`, and gives its name and size.
fn copy_data_file(
    file: &OpenFile,
    out: &mut File,
    context: &QueryContext,
) -> Result<(String, u64)> {
    file.will_read(0..file.bytes());
    let unreadable = |error| unreadable(file, error);
    let mut archive = ZipArchive::new(BufReader::new(file.cursor(0))).map_err(unreadable)?;
    let (index, name) = choose(&mut archive, file, context)?;
    let mut entry = archive.by_index(index).map_err(unreadable)?;
    let declared = entry.size();
    let mut bytes = 0;
    let mut step = Vec::new();
    loop {
        context.interrupt.check()?;
        step.clear();
        let read = entry.by_ref().take(STEP_BYTES).read_to_end(&mut step);
        if read.map_err(|error| file.damaged(error))? == 0 {
            return Ok((name, bytes));
        }
        bytes += step.len() as u64;
        if bytes > declared {
            return Err(file.damaged("an entry is larger than it says"));
        }
        out.write_all(&step)
            .map_err(|error| no_room(error, file.path(), context))?;
    }
}

/// The number and the name of the one entry that is data.
fn choose(
    archive: &mut Archive,
    file: &OpenFile,
    context: &QueryContext,
) -> Result<(usize, String)> {
    let mut entries = Vec::new();
    for index in 0..archive.len() {
        let entry = archive
            .by_index_raw(index)
            .map_err(|error| unreadable(file, error))?;
        let path = String::from_utf8_lossy(entry.name_raw()).replace('\\', "/");
        if !path.ends_with('/') && !is_clutter(&path) {
            entries.push((index, path));
        }
    }
    let (documents, mut data): (Vec<_>, Vec<_>) =
        entries.into_iter().partition(|(_, path)| is_document(path));
    if data.len() != 1 {
        let message = match data.len() {
            0 => "The archive holds no data file.".to_string(),
            count => format!(
                "The archive holds {}: {}.",
                counted(count as u64, "file"),
                listed(&data)
            ),
        };
        return Err(Error::new("FAILED_READ_FILE.NO_HINT", message)
            .with_hint("A .zip is read if it holds one data file. Unpack it, and name the file that you want.")
            .in_file(file.path(), None));
    }
    if !documents.is_empty() {
        let path = file.path().display();
        context.notes.add(format!(
            "{path}: read {}, and left out {}.",
            listed(&data),
            listed(&documents)
        ));
    }
    Ok(data.remove(0))
}

/// Whether an operating system has added this entry.
fn is_clutter(path: &str) -> bool {
    let name = name(Path::new(path));
    path.split('/').any(|part| part == "__MACOSX") || name.starts_with('.') || name == "Thumbs.db"
}

fn is_document(path: &str) -> bool {
    let path = Path::new(path);
    let extension = extension(path);
    let stem = path
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    let is_plain = matches!(extension.as_str(), "" | "txt");
    DOCUMENT_EXTENSIONS.contains(&extension.as_str())
        || (is_plain && DOCUMENT_NAMES.contains(&stem.as_str()))
}

fn listed(entries: &[(usize, String)]) -> String {
    let mut names: Vec<_> = entries
        .iter()
        .take(MAX_NAMED)
        .map(|(_, path)| quote_text(path))
        .collect();
    if entries.len() > MAX_NAMED {
        names.push("…".to_string());
    }
    names.join(", ")
}

fn unreadable(file: &OpenFile, error: ZipError) -> Error {
    match error {
        ZipError::Io(_) | ZipError::InvalidArchive(_) => file.damaged(error),
        _ => Error::new(
            "FAILED_READ_FILE.NO_HINT",
            format!("The archive cannot be unpacked: {error}."),
        )
        .with_hint("Tenon reads Deflate without a password. Unpack it with another program.")
        .in_file(file.path(), None),
    }
}

fn no_room(error: io::Error, path: &Path, context: &QueryContext) -> Error {
    let folder = context.temp_dir.display();
    let message = format!("The archive cannot be unpacked into {folder}: {error}.");
    Error::new("FAILED_READ_FILE.NO_HINT", message).in_file(path, None)
}
