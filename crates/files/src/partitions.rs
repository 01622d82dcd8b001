//! Columns whose values are in the names of folders, as in `year=2024/part-0.parquet`.

use arrow::array::ArrayRef;
use tenon_compute::statistics::ColumnStatistics;
use tenon_compute::{Error, Field, Result, quote_name};

use crate::FileContext;
use crate::disk::DataFile;
use crate::errors::excerpt;
use crate::options::Options;
use crate::scan::Opened;
use crate::table::{position_of, same_name};
use crate::value::{CellBuffer, Evidence, Rules, settle};

/// How Spark and Hive name the folder of NULL.
const NULL_FOLDER: &str = "__HIVE_DEFAULT_PARTITION__";

/// The partition columns of a table.
#[derive(Default)]
pub(crate) struct Partitions {
    fields: Vec<Field>,
    /// For each of them, one value a file.
    values: Vec<ArrayRef>,
    /// For each of them, its position in the table.
    columns: Vec<usize>,
}

/// The column and value in a folder's name, if it has them.
pub(crate) fn parse_folder(name: &str) -> Option<(String, Option<String>)> {
    let (key, value) = name.split_once('=').filter(|(key, _)| !key.is_empty())?;
    Some((unescaped(key), (value != NULL_FOLDER && !value.is_empty()).then(|| unescaped(value))))
}

/// `text` with each `%2F` as the byte that it stands for.
fn unescaped(text: &str) -> String {
    let mut parts = text.split('%');
    let mut bytes = parts.next().unwrap_or_default().as_bytes().to_vec();
    for part in parts {
        let digits = part.get(..2).filter(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()));
        match digits.and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) => bytes.extend([&[byte], &part.as_bytes()[2..]].concat()),
            None => bytes.extend([b"%", part.as_bytes()].concat()),
        }
    }
    String::from_utf8(bytes).unwrap_or_else(|_| text.to_string())
}

impl Partitions {
    /// The columns that all `files` have in their folders' names. Types are declared in `schema`, or inferred.
    pub fn find(files: &[DataFile], schema: Option<&[Field]>, context: &FileContext) -> Result<Self> {
        let Some(first) = files.first() else { return Ok(Self::default()) };
        let is_like_first = |file: &&DataFile| {
            file.partition.len() == first.partition.len()
                && file.partition.iter().zip(&first.partition).all(|(a, b)| same_name(&a.0, &b.0))
        };
        if let Some(odd) = files.iter().find(|file| !is_like_first(file)) {
            let message = format!("Its key=value folders differ from those of {}.", first.path.display());
            return Err(Error::new("CONFLICTING_PARTITION_COLUMN_NAMES", message)
                .with_hint("Read the two by separate paths, and UNION them.")
                .in_file(&odd.path, None));
        }
        let (rules, mut partitions) = (Rules::new(&Options::default(), false, context)?, Self::default());
        for (level, (name, _)) in first.partition.iter().enumerate() {
            let value = |file: usize| files[file].partition[level].1.as_deref().unwrap_or_default();
            let mut buffer = CellBuffer::default();
            (0..files.len()).for_each(|file| buffer.push(value(file), false));
            let mut evidence = Evidence::new(&rules);
            evidence.add(&buffer.cells(), &rules, &|_| 0);
            let declared = schema.and_then(|schema| Some(&schema[position_of(schema, name)?]));
            let column = (name.as_str(), declared.map(|field| &field.data_type), &evidence);
            let reading = settle(&[column], &rules, |_| &first.path, &context.notes).remove(0);
            let mut unreadable = Vec::new();
            partitions.values.push(reading.read(&buffer.cells(), &rules, &mut unreadable)?);
            if let Some(&file) = unreadable.first() {
                let message = format!(
                    "The folder's value {} for {} is no {}.",
                    excerpt(value(file)),
                    quote_name(name),
                    reading.data_type
                );
                return Err(Error::new("INVALID_PARTITION_VALUE", message)
                    .with_hint("Declare the column as STRING.")
                    .in_file(&files[file].path, None));
            }
            partitions.fields.push(Field::new(declared.map_or(name, |field| &field.name), reading.data_type));
        }
        Ok(partitions)
    }

    /// The fields of `schema` that the files themselves hold.
    pub fn stored_fields(&self, schema: &[Field]) -> Vec<Field> {
        schema.iter().filter(|field| position_of(&self.fields, &field.name).is_none()).cloned().collect()
    }

    /// Adds the columns to those of the files. One that the files have too takes that one's place; their names are returned.
    pub fn add_to(&mut self, opened: &mut Opened) -> Vec<String> {
        let replaced = self.fields.iter().filter(|field| position_of(&opened.fields, &field.name).is_some());
        let replaced = replaced.map(|field| field.name.clone()).collect();
        for field in &self.fields {
            let column = position_of(&opened.fields, &field.name).unwrap_or_else(|| {
                opened.fields.push(field.clone());
                opened.statistics.columns.push(ColumnStatistics::default());
                opened.fields.len() - 1
            });
            (opened.fields[column], opened.statistics.columns[column]) = (field.clone(), ColumnStatistics::default());
            opened
                .sorted_by
                .truncate(opened.sorted_by.iter().position(|&sorted| sorted == column).unwrap_or(usize::MAX));
            self.columns.push(column);
        }
        replaced
    }

    /// The positions of the columns in the table.
    pub fn columns(&self) -> &[usize] {
        &self.columns
    }

    /// One value a file, if the table's `column` is a partition column.
    pub fn values(&self, column: usize) -> Option<&ArrayRef> {
        self.columns.iter().position(|&own| own == column).map(|level| &self.values[level])
    }
}
