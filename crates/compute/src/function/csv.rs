//! Functions of one CSV record.

use std::borrow::Cow;

use super::json::schema_at;
use super::options::{DateFormats, Options, malformed_record};
use super::signature::*;
use super::{BoundScalar, Call, header};
use crate::csv::{Dialect, NO_LINE_BREAK, OpenQuote, Record, Records};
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
    ["schema_of_csv"] {nulls: IfAny}
    "(record[, options])", "schema_of_csv('7,2024-03-10')" => "STRUCT<_c0: INT, _c1: DATE>",
    Scalar(schema_of_csv), header::first_only;
}

/// The options of the three functions.
struct CsvOptions {
    dialect: Dialect,
    separator: String,
    quote: char,
    escape: char,
    /// The parser knows only quotes and escapes of one byte. So for it, each that is longer changes
    /// places with the one-byte character here.
    stand_ins: Vec<[char; 2]>,
    null: String,
    formats: DateFormats,
    fails_fast: bool,
}

/// Pairs each of `quote` and `escape` that is not ASCII with a character that is, and is neither.
fn stand_ins(quote: char, escape: char) -> Vec<[char; 2]> {
    let mut long = vec![quote, escape];
    long.retain(|character| !character.is_ascii());
    long.dedup();
    let free = "\"'`"
        .chars()
        .filter(|&free| free != quote && free != escape);
    long.into_iter().zip(free).map(Into::into).collect()
}

fn swapped(character: char, pairs: &[[char; 2]]) -> char {
    match pairs.iter().find(|pair| pair.contains(&character)) {
        Some(&[first, second]) if character == first => second,
        Some(&[first, _]) => first,
        None => character,
    }
}

fn all_swapped<'a>(text: &'a str, pairs: &[[char; 2]]) -> Cow<'a, str> {
    if pairs.is_empty() {
        return text.into();
    }
    text.chars()
        .map(|character| swapped(character, pairs))
        .collect()
}

impl CsvOptions {
    fn of(call: &Call, position: usize, is_writing: bool) -> Result<Self> {
        let mut options = Options::of(call, position)?;
        let mut character = |name: &str, default: char| {
            let given = options.take(name).map_or(Ok(default), |text| text.parse());
            given.map_err(|_| Error::unsupported(format!("a {name} that is not one character")))
        };
        let quote = character("quote", '"')?;
        let escape = character("escape", '\\')?;
        let stand_ins = stand_ins(quote, escape);
        let separator = options
            .take("sep")
            .or(options.take("delimiter"))
            .unwrap_or(",".into());
        if separator.is_empty() {
            return Err(Error::new(
                "INVALID_DELIMITER_VALUE.EMPTY_STRING",
                "The separator cannot be empty.",
            ));
        }
        let separator = separator.replace("\\t", "\t");
        let dialect = Dialect {
            separator: all_swapped(&separator, &stand_ins).into_owned(),
            quote: Some(swapped(quote, &stand_ins) as u8),
            escape: Some(swapped(escape, &stand_ins) as u8),
            doubles_quotes: false,
            line_breaks: NO_LINE_BREAK,
            open_quote: OpenQuote::EndsWithLine,
            trims_start: options.flag("ignoreLeadingWhiteSpace", is_writing)?,
            trims_end: options.flag("ignoreTrailingWhiteSpace", is_writing)?,
            keeps_blank_lines: true,
            ..Dialect::default()
        };
        let formats = if is_writing {
            DateFormats::for_writing(call, &mut options)?
        } else {
            DateFormats::for_reading(call, &mut options)?
        };
        let null = options.take("nullValue").unwrap_or_default();
        let fails_fast = options.fails_fast()?;
        options.finish()?;
        Ok(Self {
            dialect,
            separator,
            quote,
            escape,
            stand_ins,
            null,
            formats,
            fails_fast,
        })
    }

    /// The fields, with `None` for NULL.
    fn split(&self, text: &str) -> Vec<Option<String>> {
        let mut record = Record::default();
        let text = all_swapped(text, &self.stand_ins);
        if !Records::new(&text, &self.dialect, true).read(&mut record) {
            return vec![None];
        }
        record
            .values()
            .map(|value| all_swapped(value, &self.stand_ins))
            .map(|value| (!value.is_empty() && value != self.null).then(|| value.to_string()))
            .collect()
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
        let Dialect {
            trims_start,
            trims_end,
            ..
        } = &self.dialect;
        let separator = &self.separator;
        let is_space = |c: char| c <= ' ' && !separator.contains(c);
        let text = if *trims_start {
            text.trim_start_matches(is_space)
        } else {
            &text
        };
        let text = if *trims_end {
            text.trim_end_matches(is_space)
        } else {
            text
        };
        let needs_quotes = text.contains(separator) || text.contains([self.quote, '\n', '\r']);
        if !text.is_empty() && !needs_quotes {
            return Ok(text.to_string());
        }
        let mut quoted = String::from(self.quote);
        for c in text.chars() {
            if c == self.quote || c == self.escape {
                quoted.push(self.escape);
            }
            quoted.push(c);
        }
        quoted.push(self.quote);
        Ok(quoted)
    }
}

fn from_csv(call: &Call) -> Result<BoundScalar> {
    let signature = call.takes_some(&[STRING_ONLY, ANY, ANY], 2)?;
    let options = CsvOptions::of(call, 2, false)?;
    let fields = match schema_at(call, 1)? {
        SqlType::Struct(fields) if fields.iter().all(|field| !field.data_type.is_nested()) => {
            fields
        }
        other => {
            return Err(Error::new(
                "UNSUPPORTED_DATATYPE",
                format!("A CSV record cannot be {other}."),
            ));
        }
    };
    signature.try_map(SqlType::Struct(fields.clone()), move |v| {
        let texts = options.split(v[0].text());
        let mut is_malformed = texts.len() != fields.len();
        let values = fields.iter().zip(texts).map(|(field, text)| {
            let value = text.map_or(Some(Value::Null), |text| {
                options.read(text, &field.data_type)
            });
            is_malformed |= value.is_none();
            value
        });
        let record = values
            .chain(std::iter::repeat(None))
            .take(fields.len())
            .collect();
        if is_malformed && options.fails_fast {
            Err(malformed_record(v[0].text()))
        } else {
            Ok(record)
        }
    })
}

fn to_csv(call: &Call) -> Result<BoundScalar> {
    let signature = call.takes_some(&[ANY, ANY], 1)?;
    let options = CsvOptions::of(call, 1, true)?;
    let fields = match call.type_at(0) {
        SqlType::Struct(fields) => fields.clone(),
        SqlType::Void => [].into(),
        _ => return Err(call.mismatch("UNSUPPORTED_INPUT_TYPE", "the value must be a struct")),
    };
    signature.try_map(SqlType::String, move |v| {
        let texts = v[0]
            .list()
            .iter()
            .zip(fields.iter())
            .map(|(value, field)| options.write(value, &field.data_type));
        Ok(texts
            .collect::<Result<Vec<_>>>()?
            .join(&options.separator)
            .into())
    })
}

fn schema_of_csv(call: &Call) -> Result<BoundScalar> {
    let signature = call.takes_some(&[STRING_ONLY, ANY], 1)?;
    let options = CsvOptions::of(call, 1, false)?;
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
        let candidates = [
            Some(SqlType::Int),
            Some(SqlType::BigInt),
            long,
            Some(SqlType::Double),
            date,
        ];
        let mut candidates = candidates
            .into_iter()
            .flatten()
            .chain([SqlType::Timestamp, SqlType::Boolean]);
        candidates.find(|candidate| options.read(text.clone(), candidate).is_some())
    };
    let types = options
        .split(record.text())
        .into_iter()
        .map(|text| text.and_then(infer).unwrap_or(SqlType::String));
    let name = SqlType::Struct(
        types
            .zip(0..)
            .map(|(found, i)| Field::new(format!("_c{i}"), found))
            .collect(),
    )
    .to_string();
    signature.map(SqlType::String, move |_| name.clone().into())
}
