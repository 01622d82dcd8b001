//! Writing CSV fields, quoted only where a reader needs it.

use arrow::array::{Array, StringViewArray};

use crate::escape::is_plain;
use tenon_compute::gather::INLINE_BYTES;

/// A dialect of CSV to write.
#[derive(Clone, Debug)]
pub struct Delimited {
    /// What stands between fields.
    pub separator: String,
    /// What encloses a field.
    pub quote: char,
    /// What goes before a quote inside a field. RFC 4180 has the quote itself.
    pub escape: char,
    /// Whether fields that need no quotes get them too.
    pub quote_all: bool,
    /// What stands for NULL.
    pub null_text: String,
}

impl Delimited {
    /// RFC 4180 with this separator. NULL is an empty field.
    pub fn rfc_4180(separator: &str) -> Self {
        Self {
            separator: separator.into(),
            quote: '"',
            escape: '"',
            quote_all: false,
            null_text: String::new(),
        }
    }

    /// Appends one record and its line break.
    pub fn push_record<S: AsRef<str>>(
        &self,
        out: &mut String,
        fields: impl IntoIterator<Item = Option<S>>,
    ) {
        for (position, field) in fields.into_iter().enumerate() {
            if position > 0 {
                out.push_str(&self.separator);
            }
            match field {
                Some(text) => self.push_field(out, text.as_ref()),
                None => out.push_str(&self.null_text),
            }
        }
        out.push('\n');
    }

    /// A record for each of the `rows` of `columns`. `trim` may take white space off a field's ends.
    pub fn records(
        &self,
        columns: &[StringViewArray],
        rows: usize,
        trim: impl Fn(&str) -> &str,
    ) -> String {
        let are_plain: Vec<bool> = columns
            .iter()
            .map(|column| self.has_plain_views(column))
            .collect();
        let long_bytes: usize = columns
            .iter()
            .map(StringViewArray::total_buffer_bytes_used)
            .sum();
        let mut out = Vec::with_capacity(long_bytes + rows * columns.len() * (INLINE_BYTES + 1));
        let mut field = String::new();
        for row in 0..rows {
            for (position, column) in columns.iter().enumerate() {
                match self.separator.as_bytes() {
                    _ if position == 0 => {}
                    [only] => out.push(*only),
                    bytes => out.extend_from_slice(bytes),
                }
                if column.is_null(row) {
                    out.extend_from_slice(self.null_text.as_bytes());
                    continue;
                }
                // Most fields are short and plain, and a copy of a fixed size needs no call.
                let view = column.views()[row];
                let length = view as u32 as usize;
                let inline = (view >> u32::BITS).to_le_bytes();
                let is_plain = are_plain[position]
                    && (1..=INLINE_BYTES).contains(&length)
                    && length != self.null_text.len()
                    && inline[0].min(inline[length - 1]) > b' ';
                if is_plain {
                    out.extend_from_slice(&inline);
                    out.truncate(out.len() - inline.len() + length);
                } else {
                    field.clear();
                    self.push_field(&mut field, trim(column.value(row)));
                    out.extend_from_slice(field.as_bytes());
                }
            }
            out.push(b'\n');
        }
        String::from_utf8(out).expect("the fields are whole strings")
    }

    /// Whether none of the bytes that the views of `column` hold asks for quotes. One loop over all
    /// of them runs on vector instructions.
    fn has_plain_views(&self, column: &StringViewArray) -> bool {
        let separator = self.separator.bytes().next().unwrap_or(b'\n');
        let quote = self.quote as u8;
        let is_special = |byte: u8| {
            (byte >= 0x80)
                | (byte == separator)
                | (byte == quote)
                | (byte == b'\n')
                | (byte == b'\r')
        };
        let without_length = |view: &u128| (view >> u32::BITS).to_le_bytes();
        let texts: Vec<[u8; 16]> = column.views().iter().map(without_length).collect();
        let bytes = texts.as_flattened().iter();
        !bytes.fold(self.quote_all, |found, &byte| found | is_special(byte))
    }

    fn push_field(&self, out: &mut String, text: &str) {
        let separator = self.separator.chars().next();
        let needs_quotes = self.quote_all
            || text.is_empty()
            || text == self.null_text
            || text.starts_with([' ', '\t', '\u{FEFF}'])
            || text.ends_with([' ', '\t'])
            || (!is_plain(text, [self.quote, separator.unwrap_or(self.quote)])
                && text.contains(|c| {
                    c == self.quote || c == '\n' || c == '\r' || Some(c) == separator
                }));
        if !needs_quotes {
            return out.push_str(text);
        }
        out.push(self.quote);
        let mut copied = 0;
        for (place, _) in text.match_indices([self.quote, self.escape]) {
            out.push_str(&text[std::mem::replace(&mut copied, place)..place]);
            out.push(self.escape);
        }
        out.push_str(&text[copied..]);
        out.push(self.quote);
    }
}
