//! A file's footer, and the streams of its stripes.

use std::collections::HashSet;

use prost::Message;
use tenon_compute::datetime::{parse_time_zone, system_time_zone};
use tenon_compute::{Error, Field, Result, SqlType};

use super::compression::{Compression, Input, MAX_BLOCK_BYTES};
use super::proto::{self, Codec, Footer, PostScript, StreamKind, StripeFooter, TypeKind};
use super::schema::Node;
use super::time::Clock;
use super::{Decoded, MAGIC};
use crate::storage::{DataFile, OpenFile};

/// The size of a block where the postscript gives none.
const DEFAULT_BLOCK_BYTES: u64 = 256 << 10;
/// The columns in which a transactional table of Hive wraps its rows.
const TRANSACTION_COLUMNS: [&str; 6] = [
    "operation",
    "originalTransaction",
    "bucket",
    "rowId",
    "currentTransaction",
    "row",
];

/// A file whose footer has been read.
pub(super) struct OrcFile {
    pub data: DataFile,
    pub fields: Vec<Field>,
    /// One for each of `fields`.
    pub columns: Vec<Node>,
    pub stripes: Vec<proto::Stripe>,
    compression: Compression,
    is_julian: bool,
}

impl OrcFile {
    pub fn open(data: &DataFile) -> Result<Self> {
        let file = data.open()?;
        let unsupported = |what: &str| Error::unsupported(what).in_file(data.path(), None);
        let (postscript, footer_end) =
            read_postscript(&file).map_err(|cause| file.damaged(cause))?;
        let codec = Codec::try_from(postscript.compression)
            .map_err(|_| unsupported("ORC files in LZO or Brotli"))?;
        let block_bytes = match postscript.compression_block_size {
            0 => DEFAULT_BLOCK_BYTES,
            bytes => bytes.min(MAX_BLOCK_BYTES),
        };
        let compression = Compression {
            codec,
            block_bytes: block_bytes as usize,
        };
        let footer: Footer = read_message(&file, footer_end, postscript.footer_length, compression)
            .map_err(|cause| file.damaged(cause))?;
        if footer.encryption.is_some() {
            return Err(unsupported("encrypted ORC files"));
        }
        if footer
            .types
            .iter()
            .any(|stored| TypeKind::try_from(stored.kind).is_err())
        {
            return Err(unsupported("ORC files with a union or a spatial type"));
        }
        let root = Node::root(&footer.types).map_err(|cause| file.damaged(cause))?;
        let SqlType::Struct(fields) = root.data_type else {
            return Err(unsupported("ORC files whose rows are no structs"));
        };
        if fields
            .iter()
            .map(|field| &field.name)
            .eq(TRANSACTION_COLUMNS)
        {
            return Err(unsupported("Hive's transactional tables"));
        }
        Ok(Self {
            data: data.clone(),
            fields: fields.to_vec(),
            columns: root.children,
            stripes: footer.stripes,
            compression,
            is_julian: footer.calendar != proto::PROLEPTIC_GREGORIAN,
        })
    }

    pub fn rows(&self) -> u64 {
        self.stripes
            .iter()
            .map(|stripe| stripe.rows)
            .fold(0, u64::saturating_add)
    }
}

/// The postscript, and where it starts. The file's last byte tells its length.
fn read_postscript(file: &OpenFile) -> Decoded<(PostScript, u64)> {
    if file.head(MAGIC.len() as u64)? != MAGIC.as_bytes() {
        return Err("it does not start as ORC does".into());
    }
    let length = u64::from(read_before(file, file.bytes(), 1)?[0]);
    let postscript = PostScript::decode(&read_before(file, file.bytes() - 1, length)?[..])?;
    Ok((postscript, file.bytes() - 1 - length))
}

/// The `length` bytes that end at `end`.
fn read_before(file: &OpenFile, end: u64, length: u64) -> Decoded<Vec<u8>> {
    let start = end
        .checked_sub(length)
        .filter(|_| end <= file.bytes())
        .ok_or("a part lies outside the file")?;
    let mut bytes = vec![0; length as usize];
    file.read_at(start, &mut bytes)?;
    Ok(bytes)
}

fn read_message<T: Message + Default>(
    file: &OpenFile,
    end: u64,
    length: u64,
    compression: Compression,
) -> Decoded<T> {
    let bytes = Input::new(read_before(file, end, length)?, compression).into_bytes()?;
    Ok(T::decode(&bytes[..])?)
}

/// A stripe whose footer has been read.
pub(super) struct OpenStripe<'a> {
    file: &'a OpenFile,
    compression: Compression,
    footer: StripeFooter,
    /// Where each of the footer's streams ends.
    ends: Vec<u64>,
    pub is_julian: bool,
}

impl<'a> OpenStripe<'a> {
    pub fn new(orc: &OrcFile, file: &'a OpenFile, stripe: &proto::Stripe) -> Decoded<Self> {
        let lengths = [
            stripe.index_length,
            stripe.data_length,
            stripe.footer_length,
        ];
        let end = lengths.into_iter().fold(stripe.offset, u64::saturating_add);
        let footer: StripeFooter = read_message(file, end, stripe.footer_length, orc.compression)?;
        let ends = footer.streams.iter().scan(stripe.offset, |end, stream| {
            *end = end.saturating_add(stream.length);
            Some(*end)
        });
        Ok(Self {
            file,
            compression: orc.compression,
            ends: ends.collect(),
            footer,
            is_julian: orc.is_julian,
        })
    }

    pub fn encoding(&self, node: &Node) -> Decoded<&proto::Encoding> {
        Ok(self
            .footer
            .encodings
            .get(node.number)
            .ok_or("a column has no encoding")?)
    }

    /// Tells the storage that the streams of `nodes`, and of all below them, are about to be read.
    pub fn will_read(&self, mut nodes: Vec<&Node>) {
        let mut numbers = HashSet::new();
        while let Some(node) = nodes.pop() {
            numbers.insert(node.number);
            nodes.extend(&node.children);
        }
        let ranges: Vec<_> = std::iter::zip(&self.footer.streams, &self.ends)
            .filter(|(stream, _)| numbers.contains(&(stream.column as usize)))
            .filter(|(stream, _)| StreamKind::try_from(stream.kind).is_ok())
            .map(|(stream, &end)| end.saturating_sub(stream.length)..end)
            .collect();
        self.file.will_read_all(&ranges);
    }

    pub fn has_stream(&self, node: &Node, kind: StreamKind) -> bool {
        self.position(node, kind).is_some()
    }

    /// One of a column's streams. Writers leave out those that are empty.
    pub fn stream(&self, node: &Node, kind: StreamKind) -> Decoded<Input> {
        let bytes = match self.position(node, kind) {
            Some(at) => read_before(self.file, self.ends[at], self.footer.streams[at].length)?,
            None => Vec::new(),
        };
        Ok(Input::new(bytes, self.compression))
    }

    fn position(&self, node: &Node, kind: StreamKind) -> Option<usize> {
        let is_wanted = |stream: &proto::Stream| {
            stream.column as usize == node.number && stream.kind == kind as i32
        };
        self.footer.streams.iter().position(is_wanted)
    }

    pub fn clock(&self) -> Decoded<Clock> {
        let reader_zone = system_time_zone()?;
        let writer_zone = match self.footer.writer_zone.as_str() {
            "" => reader_zone.clone(),
            name => parse_time_zone(name)?,
        };
        Ok(Clock::new(&writer_zone, &reader_zone, self.is_julian))
    }
}
