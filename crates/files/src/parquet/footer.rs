//! Reading a Parquet footer, with the checks and the repairs that the parquet crate does not make.

use std::sync::Arc;

use parquet::file::metadata::{FileMetaData, FooterTail, ParquetMetaData, ParquetMetaDataReader};
use parquet::file::reader::{ChunkReader, Length};

use super::Decoded;
use super::pages::SharedFile;

/// How deep the groups of a schema may nest. An array or a map takes two levels.
const MAX_SCHEMA_DEPTH: usize = 256;
const MAX_THRIFT_DEPTH: usize = 32;
const CUT_OFF: &str = "the footer ends early";

/// The file's metadata.
pub(super) fn read(file: &SharedFile) -> Decoded<Arc<ParquetMetaData>> {
    let tail_start = file.len().checked_sub(8).ok_or(CUT_OFF)?;
    let tail = FooterTail::try_from(&file.get_bytes(tail_start, 8)?[..])?;
    if tail.is_encrypted_footer() {
        return Err("it is encrypted".into());
    }
    let start = tail_start.checked_sub(tail.metadata_length() as u64).ok_or(CUT_OFF)?;
    let mut walk = Walk {
        bytes: file.get_bytes(start, tail.metadata_length())?.into(),
        at: 0,
        path: Vec::new(),
        open_groups: Vec::new(),
    };
    walk.value(STRUCT)?;
    repaired(&ParquetMetaDataReader::decode_metadata(&walk.bytes)?).map(Arc::new)
}

/// Old writers left the file's row count at 0, and wrote 0 for the place of a dictionary that is not there.
fn repaired(metadata: &ParquetMetaData) -> Decoded<ParquetMetaData> {
    let (mut groups, mut rows) = (metadata.row_groups().to_vec(), 0i64);
    for group in &mut groups {
        let own_rows = group.num_rows();
        rows = rows.checked_add(own_rows).filter(|_| own_rows >= 0).ok_or("a row group has an impossible size")?;
        for chunk in group.columns_mut() {
            let dictionary = chunk.dictionary_page_offset();
            if dictionary.unwrap_or(0).min(chunk.data_page_offset()).min(chunk.compressed_size()) < 0
                || chunk.num_values() < own_rows
            {
                return Err("a column has an impossible size".into());
            }
            if dictionary == Some(0) {
                *chunk = chunk.clone().into_builder().set_dictionary_page_offset(None).build()?;
            }
        }
    }
    let file = metadata.file_metadata();
    let (writer, entries, orders) =
        (file.created_by().map(String::from), file.key_value_metadata().cloned(), file.column_orders().cloned());
    Ok(ParquetMetaData::new(
        FileMetaData::new(file.version(), rows, writer, entries, file.schema_descr_ptr(), orders),
        groups,
    ))
}

// The types of Thrift's compact protocol that are told apart here.
const BYTE: u8 = 3;
const LIST: u8 = 9;
const STRUCT: u8 = 12;

/// A pass over the footer's Thrift before the parquet crate decodes it.
///
/// That decoder recurses as deep as the schema nests, and reads a field by its number whatever its type.
struct Walk {
    bytes: Vec<u8>,
    at: usize,
    /// The numbers of the fields that lead here.
    path: Vec<u64>,
    /// For each group of the schema that is open, how many of its children are still to come.
    open_groups: Vec<u64>,
}

impl Walk {
    fn byte(&mut self) -> Decoded<u8> {
        let byte = *self.bytes.get(self.at).ok_or(CUT_OFF)?;
        self.at += 1;
        Ok(byte)
    }

    fn number(&mut self) -> Decoded<u64> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7F) << shift;
            if byte & 0x80 == 0 {
                break;
            }
        }
        Ok(number)
    }

    fn value(&mut self, kind: u8) -> Decoded<()> {
        match kind {
            // A field's type is its truth value.
            1 | 2 => {}
            BYTE => drop(self.byte()?),
            4..=6 => match self.number()? / 2 {
                // FileMetaData.schema, SchemaElement.num_children
                children @ 1.. if self.path == [2, 5] => self.open_groups.push(children),
                _ => {}
            },
            7 => self.at += 8,
            8 => {
                self.at = usize::try_from(self.number()?)?
                    .checked_add(self.at)
                    .filter(|&end| end <= self.bytes.len())
                    .ok_or(CUT_OFF)?
            }
            LIST | 10 => {
                let header = self.byte()?;
                let count = if header >> 4 == 15 { self.number()? } else { (header >> 4).into() };
                let element = if header & 15 <= BYTE { BYTE } else { header & 15 };
                for _ in 0..count {
                    self.start_element()?;
                    self.nested(if element == STRUCT { None } else { Some(0) }, element)?;
                }
            }
            STRUCT => self.fields()?,
            _ => return Err("the footer has a value of an unknown type".into()),
        }
        Ok(())
    }

    fn nested(&mut self, field: Option<u64>, kind: u8) -> Decoded<()> {
        let depth = self.path.len();
        if depth > MAX_THRIFT_DEPTH || self.at >= self.bytes.len() {
            return Err(CUT_OFF.into());
        }
        self.path.extend(field);
        self.value(kind).map(|()| self.path.truncate(depth))
    }

    fn fields(&mut self) -> Decoded<()> {
        let mut field = 0u64;
        while let header @ 1.. = self.byte()? {
            field = if header >> 4 == 0 { self.number()? / 2 } else { field.saturating_add((header >> 4).into()) };
            // Dremio put a list in ColumnMetaData where the length of the Bloom filter now goes. A longer step
            // from the field before gives it a number that is unknown, and so passed over.
            if (field, header & 15) == (15, LIST) && header >> 4 != 0 && self.path == [4, 1, 3] {
                self.bytes[self.at - 1] |= 0xF0;
            }
            self.nested(Some(field), header & 15)?;
        }
        Ok(())
    }

    /// Counts an element of the schema, which lists its tree depth first, against its group.
    fn start_element(&mut self) -> Decoded<()> {
        if self.path == [2] {
            while self.open_groups.pop_if(|children| *children == 0).is_some() {}
            self.open_groups.last_mut().into_iter().for_each(|children| *children -= 1);
        }
        if self.open_groups.len() > MAX_SCHEMA_DEPTH {
            return Err(format!("its schema nests more than {MAX_SCHEMA_DEPTH} levels deep").into());
        }
        Ok(())
    }
}
