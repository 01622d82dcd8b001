//! The list of formats, and telling which of them some files have.

use std::path::Path;

use tenon_compute::{Error, Notes, Result};

use crate::errors::counted;
use crate::format::Format;
use crate::listing::ListedFile;
use crate::paths::{extension, name};
use crate::spec::FileFormat;
use crate::storage::DataFile;
use crate::{csv, excel, json, lines, orc, parquet};

/// The extensions of formats and codecs that Tenon lacks. Their files would pass for broken CSV.
const UNSUPPORTED_EXTENSIONS: &[&str] = &[
    "xls", "xlsb", "ods", "avro", "zip", "bz2", "xz", "lz4", "snappy",
];
/// How much of a file is read to tell its format.
const SNIFFED_BYTES: u64 = 256;

/// What reads and writes `format`.
pub(crate) fn implementation(format: FileFormat) -> &'static dyn Format {
    match format {
        FileFormat::Csv => &csv::Csv,
        FileFormat::Excel => &excel::Excel,
        FileFormat::Json => &json::Json,
        FileFormat::Parquet => &parquet::Parquet,
        FileFormat::Orc => &orc::Orc,
        FileFormat::Text => &lines::PlainText,
        FileFormat::HiveText => &lines::HiveText,
        FileFormat::OpenCsv => &lines::OpenCsv,
    }
}

/// The format that the name of a file announces.
pub(crate) fn named_as(listed: &ListedFile) -> Option<FileFormat> {
    FileFormat::from_path(listed.file.telling_path())
}

/// The format of a short form's files. Names decide, or else the first bytes. Where some names tell
/// the format, files with other names are removed from `files`.
pub(crate) fn detect_format(
    root: &Path,
    files: &mut Vec<ListedFile>,
    notes: &Notes,
) -> Result<FileFormat> {
    let mut named = files
        .iter()
        .filter_map(|listed| Some((listed.path(), named_as(listed)?)));
    let Some((first, format)) = named.next() else {
        let filled = files.iter().find(|listed| listed.file.bytes() > 0);
        return filled.map_or(Ok(FileFormat::Csv), |listed| sniff_format(&listed.file));
    };
    if let Some((odd, _)) = named.find(|(_, other)| *other != format) {
        let message = format!(
            "It holds files of several formats, such as {} and {}.",
            name(first),
            name(odd)
        );
        return Err(Error::new("UNABLE_TO_INFER_SCHEMA", message)
            .with_hint(format!(
                "Choose one kind with a glob, such as *.{}.",
                extension(first)
            ))
            .in_file(root, None));
    }
    let others: Vec<_> = files
        .extract_if(.., |listed| named_as(listed).is_none())
        .collect();
    if let Some(other) = others.first() {
        let count = counted(others.len() as u64, "file");
        let example = name(other.path());
        notes.add(format!(
            "{}: left out {count} not named as {}, such as {example}.",
            root.display(),
            format.name()
        ));
    }
    Ok(format)
}

fn sniff_format(file: &DataFile) -> Result<FileFormat> {
    let extension = extension(file.telling_path());
    if UNSUPPORTED_EXTENSIONS.contains(&extension.as_str()) {
        return Err(Error::unsupported(format!(".{extension} files"))
            .with_hint("It reads CSV and JSON (plain, .gz or .zst), Parquet, ORC and .xlsx, each also alone in a .zip.")
            .in_file(file.path(), None));
    }
    let head = file.open()?.head(SNIFFED_BYTES)?;
    let marks: Vec<u8> = head
        .iter()
        .copied()
        .filter(u8::is_ascii_graphic)
        .take(2)
        .collect();
    Ok(if head.starts_with(b"PAR1\x15") {
        FileFormat::Parquet
    } else if head.starts_with(b"ORC") && head.iter().any(|&byte| byte < b'\t') {
        FileFormat::Orc
    } else if head.starts_with(b"PK\x03\x04") {
        FileFormat::Excel
    } else if marks == b"{\"" || marks == b"[{" {
        FileFormat::Json
    } else {
        FileFormat::Csv
    })
}
