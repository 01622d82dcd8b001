//! Functions of one CSV record.

use super::json::schema_argument;
use super::options::{DateFormats, Options, malformed_record};
use super::signature::*;
use super::{BoundScalar, Call, header};
use crate::text::{self, Style};
use crate::value::Value;
use crate::{Error, Field, Result, SqlType, decimal};

functions! {
    /// A record as a struct, with NULL for what does not fit. The options are `sep`, `quote`, `escape`, `nullValue`,
    /// `ignoreLeadingWhiteSpace`, `ignoreTrailingWhiteSpace`, `mode` and the formats of `from_json`.
    ["from_csv"] "(record, schema[, options])", "from_csv('7,\"a,b\"', 'id INT, name STRING').name" => "a,b",
    Scalar(from_csv), header::first_only;
    /// A struct as a record, with the options of `from_csv`.
    ["to_csv"] "(struct[, options])", "to_csv(struct(7, NULL, 'a,b'))" => "7,,\"a,b\"", Scalar(to_csv), header::first_only;
    /// The schema that `from_csv` would need for a constant record.
    ["schema_of_csv"] "(record[, options])", "schema_of_csv('7,2024-03-10')" => "STRUCT<_c0: INT, _c1: DATE>",
    Scalar(schema_of_csv), header::first_only;
}

struct Dialect {
    separator: String,
    quote: char,
    escape: char,
    null: String,
    /// Whether white space is dropped at the start of a field, and at its end.
    trims: [bool; 2],
    formats: DateFormats,
    fails_fast: bool,
}

impl Dialect {
    fn of(call: &Call, position: usize, is_writing: bool) -> Result<Self> {
        let mut options = Options::of(call, position)?;
        let mut character = |name: &str, default| {
            let invalid = |_| Error::unsupported(format!("a {name} that is not one character"));
            options.take(name).map_or(Ok(default), |text| text.parse().map_err(invalid))
        };
        let dialect = Self {
            quote: character("quote", '"')?,
            escape: character("escape", '\\')?,
            separator: options
                .take("sep")
                .or_else(|| options.take("delimiter"))
                .unwrap_or(",".into())
                .replace("\\t", "\t"),
            null: options.take("nullValue").unwrap_or_default(),
            trims: [
                options.flag("ignoreLeadingWhiteSpace", is_writing)?,
                options.flag("ignoreTrailingWhiteSpace", is_writing)?,
            ],
            formats: if is_writing {
                DateFormats::for_writing(call, &mut options)?
            } else {
                DateFormats::for_reading(call, &mut options)?
            },
            fails_fast: options.fails_fast()?,
        };
        if dialect.separator.is_empty() {
            return Err(Error::new("INVALID_DELIMITER_VALUE.EMPTY_STRING", "The separator cannot be empty."));
        }
        options.finish().map(|()| dialect)
    }

    fn trim<'a>(&self, text: &'a str, trims: [bool; 2]) -> &'a str {
        let is_space = |c: char| c <= ' ' && !self.separator.contains(c);
        let text = if trims[0] { text.trim_start_matches(is_space) } else { text };
        if trims[1] { text.trim_end_matches(is_space) } else { text }
    }

    /// A quoted field's text, and the position after its closing quote.
    fn unquote(&self, field: &str) -> Option<(String, usize)> {
        let (mut chars, mut text) = (field.strip_prefix(self.quote)?.chars(), String::new());
        while let Some(c) = chars.next() {
            match c {
                _ if c == self.escape && chars.as_str().starts_with([self.quote, self.escape]) => {
                    text.extend(chars.next())
                }
                _ if c == self.quote => break,
                _ => text.push(c),
            }
        }
        Some((text, field.len() - chars.as_str().len()))
    }

    /// The fields, with `None` for NULL. One with text after its closing quote is kept as it is written.
    fn split(&self, record: &str) -> Vec<Option<String>> {
        let (mut fields, mut rest) = (Vec::new(), Some(record));
        while let Some(text) = rest.map(|rest| self.trim(rest, [self.trims[0], false])) {
            let (unquoted, after) = self.unquote(text).unzip();
            let after = after.unwrap_or(0);
            let end = text[after..].find(&self.separator).map_or(text.len(), |found| after + found);
            let field = unquoted.filter(|_| text[after..end].trim().is_empty());
            let field = field.unwrap_or_else(|| self.trim(&text[..end], self.trims).to_string());
            fields.push(Some(field).filter(|field| !field.is_empty() && *field != self.null));
            rest = text.get(end + self.separator.len()..);
        }
        fields
    }

    fn read(&self, field: String, to: &SqlType) -> Option<Value<'static>> {
        match to {
            SqlType::String => Some(field.into()),
            SqlType::Boolean => field.to_lowercase().parse().ok().map(Value::Bool),
            SqlType::Decimal(..) => self.formats.read(&field.replace(',', ""), to),
            _ if to.is_integer() && field.trim() != field => None,
            _ => self.formats.read(&field, to),
        }
    }

    fn write(&self, value: &Value, from: &SqlType) -> Result<String> {
        let text = match from {
            _ if value.is_null() => return Ok(self.null.clone()),
            _ if from.is_nested() || *from == SqlType::Binary => {
                text::spell_in(Style::Show, value, from, &self.formats.zone)
            }
            _ => self.formats.write(value, from)?,
        };
        let text = self.trim(&text, self.trims);
        if !text.is_empty() && !text.contains(&self.separator) && !text.contains([self.quote, '\n', '\r']) {
            return Ok(text.to_string());
        }
        let escaped = text
            .chars()
            .flat_map(|c| (c == self.quote || c == self.escape).then_some(self.escape).into_iter().chain([c]));
        Ok([self.quote].into_iter().chain(escaped).chain([self.quote]).collect())
    }
}

fn from_csv(call: &Call) -> Result<BoundScalar> {
    let (signature, dialect) = (call.takes_some(&[STRING_ONLY, ANY, ANY], 2)?, Dialect::of(call, 2, false)?);
    let fields = match schema_argument(call)? {
        SqlType::Struct(fields) if fields.iter().all(|field| !field.data_type.is_nested()) => fields,
        other => return Err(Error::new("UNSUPPORTED_DATATYPE", format!("A CSV record cannot be {other}."))),
    };
    signature.try_map(SqlType::Struct(fields.clone()), move |v| {
        let texts = dialect.split(v[0].text());
        let mut is_malformed = texts.len() != fields.len();
        let values = fields.iter().zip(texts).map(|(field, text)| {
            let value = text.map_or(Some(Value::Null), |text| dialect.read(text, &field.data_type));
            is_malformed |= value.is_none();
            value
        });
        let record = values.chain(std::iter::repeat(None)).take(fields.len()).collect();
        if is_malformed && dialect.fails_fast { Err(malformed_record(v[0].text())) } else { Ok(record) }
    })
}

fn to_csv(call: &Call) -> Result<BoundScalar> {
    let (signature, dialect) = (call.takes_some(&[ANY, ANY], 1)?, Dialect::of(call, 1, true)?);
    let fields = match call.type_at(0) {
        SqlType::Struct(fields) => fields.clone(),
        SqlType::Void => [].into(),
        _ => return Err(call.mismatch("UNSUPPORTED_INPUT_TYPE", "the value must be a struct")),
    };
    signature.try_map(SqlType::String, move |v| {
        let texts = v[0].list().iter().zip(fields.iter()).map(|(value, field)| dialect.write(value, &field.data_type));
        Ok(texts.collect::<Result<Vec<_>>>()?.join(&dialect.separator).into())
    })
}

fn schema_of_csv(call: &Call) -> Result<BoundScalar> {
    let (signature, dialect) = (call.takes_some(&[STRING_ONLY, ANY], 1)?, Dialect::of(call, 1, false)?);
    let record = call.constant(0, &STRING)?;
    if record.is_null() {
        return Err(call.mismatch("UNEXPECTED_NULL", "the record must not be NULL"));
    }
    let infer = |text: String| {
        let long = text
            .parse()
            .ok()
            .map(decimal::digit_count)
            .filter(|&count| count <= 38)
            .map(|count| SqlType::Decimal(count, 0));
        // A cast would take a timestamp for a date.
        let date = (!text.contains(':')).then_some(SqlType::Date);
        let candidates = [Some(SqlType::Int), Some(SqlType::BigInt), long, Some(SqlType::Double), date];
        let mut candidates = candidates.into_iter().flatten().chain([SqlType::Timestamp, SqlType::Boolean]);
        candidates.find(|candidate| dialect.read(text.clone(), candidate).is_some())
    };
    let types = dialect.split(record.text()).into_iter().map(|text| text.and_then(infer).unwrap_or(SqlType::String));
    let name =
        SqlType::Struct(types.zip(0..).map(|(found, i)| Field::new(format!("_c{i}"), found)).collect()).to_string();
    signature.map(SqlType::String, move |_| name.clone().into())
}
