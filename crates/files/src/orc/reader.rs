//! Scanning ORC files: one morsel a stripe.

use std::sync::Arc;

use arrow::array::ArrayRef;
use tenon_compute::source::Morsel;
use tenon_compute::{BATCH_ROWS, Batch, Column, Field, Result};

use super::Decoded;
use super::column_reader::ColumnReader;
use super::file::{OpenStripe, OrcFile};
use super::proto::Stripe;
use crate::native::reshape;
use crate::scan::{Morsels, RowReader, Scan, deferred};
use crate::storage::OpenFile;

pub(super) struct OrcReader {
    pub files: Vec<OrcFile>,
    pub fields: Vec<Field>,
    /// For each file, where it has each of `fields`.
    pub positions: Vec<Vec<Option<usize>>>,
}

impl RowReader for OrcReader {
    fn morsels<'a>(&'a self, scan: Arc<Scan<'a>>, files: Vec<usize>) -> Morsels<'a> {
        let count = files
            .iter()
            .map(|&file| self.files[file].stripes.len())
            .sum();
        let stripes = files.into_iter().flat_map(|file| {
            self.files[file]
                .stripes
                .iter()
                .map(move |stripe| (file, stripe))
        });
        let morsels = stripes.map(move |(file, stripe)| {
            let scan = scan.clone();
            Ok(deferred(move || self.stripe_batches(scan, file, stripe)))
        });
        Morsels {
            count,
            iter: Box::new(morsels),
        }
    }
}

impl OrcReader {
    fn stripe_batches<'a>(
        &'a self,
        scan: Arc<Scan<'a>>,
        file: usize,
        stripe: &Stripe,
    ) -> Result<Morsel<'a>> {
        let opened = self.files[file].data.open()?;
        let mut readers = self
            .column_readers(&scan, file, &opened, stripe)
            .map_err(|cause| opened.damaged(cause))?;
        let total = stripe.rows as usize;
        Ok(Box::new((0..total).step_by(BATCH_ROWS).map(move |start| {
            let rows = BATCH_ROWS.min(total - start);
            let arrays = self
                .read_columns(&mut readers, rows)
                .map_err(|cause| opened.damaged(cause))?;
            self.answer(&scan, file, rows, &arrays)
        })))
    }

    /// For each of the table's columns a reader, if the scan needs it and the file has it.
    fn column_readers(
        &self,
        scan: &Scan,
        file: usize,
        opened: &OpenFile,
        stripe: &Stripe,
    ) -> Decoded<Vec<Option<ColumnReader<'_>>>> {
        let orc = &self.files[file];
        let stripe = OpenStripe::new(orc, opened, stripe)?;
        let node = |column: usize| Some(&orc.columns[self.positions[file][column]?]);
        stripe.will_read(scan.stored_columns().into_iter().filter_map(node).collect());
        let mut readers: Vec<_> = self.fields.iter().map(|_| None).collect();
        for column in scan.stored_columns() {
            if let Some(position) = self.positions[file][column] {
                readers[column] = Some(ColumnReader::new(&stripe, &orc.columns[position])?);
            }
        }
        Ok(readers)
    }

    fn read_columns(
        &self,
        readers: &mut [Option<ColumnReader>],
        rows: usize,
    ) -> Decoded<Vec<Option<ArrayRef>>> {
        let read = |(reader, field): (&mut Option<ColumnReader>, &Field)| match reader {
            Some(reader) => Ok(Some(reshape(&reader.read(rows)?, &field.data_type)?)),
            None => Ok(None),
        };
        readers.iter_mut().zip(&self.fields).map(read).collect()
    }

    fn answer(
        &self,
        scan: &Scan,
        file: usize,
        rows: usize,
        arrays: &[Option<ArrayRef>],
    ) -> Result<Batch> {
        scan.answer(file, rows, &mut |column, kept| {
            let whole = match &arrays[column] {
                Some(array) => Column::Flat(array.clone()),
                None => Column::nulls(&self.fields[column].data_type.to_arrow(), rows),
            };
            Ok(match kept {
                Some(kept) => whole.select(kept),
                None => whole,
            })
        })
    }
}
