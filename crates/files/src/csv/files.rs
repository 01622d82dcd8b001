//! Opening all files of a table, which either all have a header or all lack one, and noting what
//! was guessed.

use tenon_compute::Result;

use super::config::{CsvConfig, LayoutOptions, is_spark_output};
use super::file::{CsvFile, FileOpener};
use super::layout::Layout;
use crate::errors::{counted, empty};
use crate::format::{OpenRequest, open_in_parallel};
use crate::names::same_name;
use crate::storage::DataFile;

/// Opens the files in parallel. The first that is not empty decides whether they have headers.
pub(super) fn open_all(request: &OpenRequest, config: &CsvConfig) -> Result<Vec<CsvFile>> {
    let open = |files: &[DataFile], options: &LayoutOptions| {
        let opener = |file| FileOpener {
            file,
            config,
            context: request.context,
        };
        open_in_parallel(files, |file| opener(file).open(options))
    };
    let mut options = config.layout.clone();
    let mut files = Vec::new();
    let mut unopened = request.files;
    let has_header = loop {
        let Some((next, rest)) = unopened.split_at_checked(1) else {
            return if request.schema.is_some() {
                Ok(files)
            } else {
                Err(empty(request.path))
            };
        };
        unopened = rest;
        files.extend(open(next, &options)?);
        if let Some(layout) = files.last().and_then(|file| file.layout.as_ref()) {
            break layout.has_header;
        }
    };
    options.has_header = Some(has_header);
    files.extend(open(unopened, &options)?);

    if is_spark_output_without_header(request, &files) {
        options.has_header = Some(false);
        files = open(request.files, &options)?;
    }
    let notes = [
        header_note(request, config, &files),
        title_note(&files),
        row_names_note(&files),
        empty_rows_note(request, &files),
        files.iter().find_map(|file| file.quote_note(config)),
    ];
    notes
        .into_iter()
        .flatten()
        .for_each(|note| request.context.notes.add(note));
    Ok(files)
}

fn layouts(files: &[CsvFile]) -> impl Iterator<Item = &Layout> {
    files.iter().filter_map(|file| file.layout.as_ref())
}

/// Whether the first row has the name of a declared column.
fn names_declared_column(request: &OpenRequest, layout: &Layout) -> bool {
    let mut fields = request.schema.into_iter().flatten();
    fields.any(|field| {
        layout
            .first_row
            .iter()
            .any(|cell| same_name(&field.name, cell.trim()))
    })
}

/// Whether a doubtful header is data. Spark writes none unless it is asked to, and then the same
/// one in every file.
fn is_spark_output_without_header(request: &OpenRequest, files: &[CsvFile]) -> bool {
    let Some(first) = layouts(files).next() else {
        return false;
    };
    let is_unrepeated = layouts(files).any(|other| other.first_row != first.first_row);
    let is_undeclared = request.schema.is_some() && !names_declared_column(request, first);
    first.is_header_doubtful && is_spark_output(request) && (is_unrepeated || is_undeclared)
}

fn header_note(request: &OpenRequest, config: &CsvConfig, files: &[CsvFile]) -> Option<String> {
    let first = layouts(files).next()?;
    let path = request.path.display();
    if !first.has_header {
        let was_guessed = config.detects() && config.layout.has_header.is_none();
        return (was_guessed && request.schema.is_none()).then(|| {
            format!(
                "{path}: the first row looks like data, so it is not taken as a header. \
                If it is one, set header 'true'."
            )
        });
    }
    let may_be_data =
        first.is_header_like_data || is_spark_output(request) || request.schema.is_some();
    (first.is_header_doubtful && may_be_data && !names_declared_column(request, first)).then(|| {
        format!("{path}: the first row is all text, so it is taken as a header. If it is data, set header 'false'.")
    })
}

fn title_note(files: &[CsvFile]) -> Option<String> {
    files.iter().find_map(|file| {
        let layout = file.layout.as_ref().filter(|layout| layout.has_title)?;
        let path = file.path().display();
        let lines = counted(layout.skipped_lines, "line");
        Some(format!("{path}: skipped {lines} above the header as a title. The option skipRows sets how many."))
    })
}

fn row_names_note(files: &[CsvFile]) -> Option<String> {
    let file = files.iter().find(|file| {
        file.layout
            .as_ref()
            .is_some_and(|layout| layout.has_row_names)
    })?;
    let path = file.path().display();
    Some(format!(
        "{path}: the header is one name short, so the first field is taken as row names, in `_c0`."
    ))
}

fn empty_rows_note(request: &OpenRequest, files: &[CsvFile]) -> Option<String> {
    let count: u64 = files
        .iter()
        .map(|file| file.contents.skipped_empty_rows as u64)
        .sum();
    let path = request.path.display();
    let rows = counted(count, "empty row");
    (count > 0)
        .then(|| format!("{path}: skipped {rows} at the start or the end. To keep such rows, declare the columns."))
}
