//! Types and schemas in Spark's syntax, such as `id BIGINT, tags ARRAY<STRING>`.

use crate::datetime::time;
use crate::{Collation, Error, Field, Nullability, Result, SqlType, interval, quote_text};

/// How deep arrays, maps and structs may nest in a type.
pub const MAX_TYPE_DEPTH: usize = 100;

/// Reads a type. `CHAR(n)` and `VARCHAR(n)` are STRING.
pub fn parse_type(text: &str) -> Result<SqlType> {
    Ok(parse_declared_type(text)?.0)
}

/// The same, with the `NOT NULL` and `COMMENT` of the members within it.
pub fn parse_declared_type(text: &str) -> Result<(SqlType, Nullability)> {
    let mut parser = Parser { rest: text };
    let declared = parser.data_type(0)?;
    parser.finish(declared)
}

/// Reads a list of columns, or a STRUCT type.
pub fn parse_schema(text: &str) -> Result<Vec<Field>> {
    Ok(parse_columns(text)?
        .into_iter()
        .map(|(field, _)| field)
        .collect())
}

/// Reads a list of columns, each with its `NOT NULL` and `COMMENT`.
pub fn parse_columns(text: &str) -> Result<Vec<(Field, Nullability)>> {
    if let Ok((SqlType::Struct(fields), declared)) = parse_declared_type(text) {
        return Ok(fields.iter().cloned().zip(declared.parts).collect());
    }
    let mut parser = Parser { rest: text };
    let columns = parser.columns(0)?;
    parser.finish(columns)
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn expected(&self, what: &str) -> Error {
        let near: String = self.rest.trim_start().chars().take(30).collect();
        let place = if near.is_empty() {
            "the end".to_string()
        } else {
            quote_text(&near)
        };
        Error::new(
            "PARSE_SYNTAX_ERROR",
            format!("Syntax error in a type: expected {what} at {place}."),
        )
    }

    fn finish<T>(self, parsed: T) -> Result<T> {
        if self.rest.trim().is_empty() {
            Ok(parsed)
        } else {
            Err(self.expected("nothing more"))
        }
    }

    fn eat(&mut self, mark: char) -> bool {
        self.rest
            .trim_start()
            .strip_prefix(mark)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn expect(&mut self, mark: char) -> Result<()> {
        if self.eat(mark) {
            Ok(())
        } else {
            Err(self.expected(&format!("'{mark}'")))
        }
    }

    /// Takes the next word, if `read` makes something of it.
    fn word<T>(&mut self, read: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        let text = self.rest.trim_start();
        let (word, rest) = text.split_at(
            text.find(|c: char| !c.is_alphanumeric() && c != '_')
                .unwrap_or(text.len()),
        );
        read(Some(word).filter(|word| !word.is_empty())?).inspect(|_| self.rest = rest)
    }

    fn keyword(&mut self, keyword: &str) -> bool {
        self.word(|word| word.eq_ignore_ascii_case(keyword).then_some(()))
            .is_some()
    }

    fn keywords(&mut self, keywords: &str) -> bool {
        let mut ahead = Self { rest: self.rest };
        keywords
            .split(' ')
            .all(|keyword| ahead.keyword(keyword))
            .then(|| *self = ahead)
            .is_some()
    }

    /// Takes the text between two of `quote`, within which the quote is doubled or, in a string,
    /// escaped.
    fn quoted(&mut self, quote: char) -> Option<String> {
        let mut chars = self.rest.trim_start().strip_prefix(quote)?.chars();
        let mut text = String::new();
        loop {
            match chars.next()? {
                c if c == quote && !chars.as_str().starts_with(quote) => break,
                c if c == quote || (c == '\\' && quote != '`') => text.push(chars.next()?),
                c => text.push(c),
            }
        }
        self.rest = chars.as_str();
        Some(text)
    }

    fn columns(&mut self, depth: usize) -> Result<Vec<(Field, Nullability)>> {
        let mut fields = Vec::new();
        while fields.is_empty() || self.eat(',') {
            let name = self
                .quoted('`')
                .or_else(|| self.word(|word| Some(word.to_string())));
            let name = name.ok_or_else(|| self.expected("a name"))?;
            self.eat(':');
            let (data_type, mut declared) = self.data_type(depth)?;
            declared.is_filled = self.keywords("not null");
            if self.keyword("comment") {
                let comment = self.quoted('\'').or_else(|| self.quoted('"'));
                declared.set_comment(&comment.ok_or_else(|| self.expected("a string"))?);
            }
            fields.push((Field::new(name, data_type), declared));
        }
        Ok(fields)
    }

    fn sizes(&mut self) -> Result<Vec<u32>> {
        let mut sizes = Vec::new();
        while self.eat(if sizes.is_empty() { '(' } else { ',' }) {
            sizes.push(
                self.word(|word| word.parse().ok())
                    .ok_or_else(|| self.expected("a number"))?,
            );
        }
        if !sizes.is_empty() {
            self.expect(')')?;
        }
        Ok(sizes)
    }

    fn data_type(&mut self, depth: usize) -> Result<(SqlType, Nullability)> {
        if depth > MAX_TYPE_DEPTH {
            return Err(Error::unsupported(format!(
                "types nested more than {MAX_TYPE_DEPTH} deep"
            )));
        }
        let name = self
            .word(|word| Some(word.to_ascii_uppercase()))
            .ok_or_else(|| self.expected("a type"))?;
        if matches!(name.as_str(), "ARRAY" | "MAP" | "STRUCT") {
            return self.nested(&name, depth + 1);
        }
        Ok((self.flat_type(&name)?, Nullability::default()))
    }

    fn flat_type(&mut self, name: &str) -> Result<SqlType> {
        Ok(match (name, &self.sizes()?[..]) {
            ("VOID", []) => SqlType::Void,
            ("BOOLEAN", []) => SqlType::Boolean,
            ("TINYINT" | "BYTE", []) => SqlType::TinyInt,
            ("SMALLINT" | "SHORT", []) => SqlType::SmallInt,
            ("INT" | "INTEGER", []) => SqlType::Int,
            ("BIGINT" | "LONG", []) => SqlType::BigInt,
            ("FLOAT" | "REAL", []) => SqlType::Float,
            ("DOUBLE", []) => SqlType::Double,
            ("DECIMAL" | "DEC" | "NUMERIC", sizes @ ([] | [_] | [_, _])) => {
                decimal_type(*sizes.first().unwrap_or(&10), *sizes.get(1).unwrap_or(&0))?
            }
            ("STRING", []) if self.keyword("collate") => {
                self.collation()?.applied_to(&SqlType::String)
            }
            ("STRING", []) | ("CHAR" | "CHARACTER" | "VARCHAR", [_]) => SqlType::String,
            ("CHAR" | "CHARACTER" | "VARCHAR", []) => {
                let error = Error::new(
                    "DATATYPE_MISSING_SIZE",
                    format!("The type {name} needs a length."),
                );
                return Err(error.with_hint("STRING needs none."));
            }
            ("BINARY", []) => SqlType::Binary,
            ("DATE", []) => SqlType::Date,
            ("TIMESTAMP", []) if self.keywords("without time zone") => SqlType::TimestampNtz,
            ("TIMESTAMP", []) if self.keywords("with local time zone") => SqlType::Timestamp,
            ("TIMESTAMP" | "TIMESTAMP_LTZ", []) => SqlType::Timestamp,
            ("TIMESTAMP_NTZ", []) => SqlType::TimestampNtz,
            ("TIME", sizes @ ([] | [_])) => {
                self.keywords("without time zone");
                time_type(
                    sizes
                        .first()
                        .copied()
                        .unwrap_or(time::DEFAULT_PRECISION.into()),
                )?
            }
            ("VARIANT", []) => SqlType::Variant,
            ("INTERVAL", []) => self.interval()?,
            _ => {
                return Err(Error::new(
                    "UNSUPPORTED_DATATYPE",
                    format!("Unsupported data type {name}."),
                ));
            }
        })
    }

    fn collation(&mut self) -> Result<Collation> {
        let mut parts = Vec::new();
        while parts.is_empty() || self.eat('.') {
            let part = self
                .quoted('`')
                .or_else(|| self.word(|word| Some(word.to_string())));
            parts.push(part.ok_or_else(|| self.expected("a collation"))?);
        }
        Collation::named(&parts.join("."))
    }

    fn interval(&mut self) -> Result<SqlType> {
        let Some(first) = self.word(interval::unit_named) else {
            return Ok(SqlType::CalendarInterval);
        };
        let last = if self.keyword("to") {
            self.word(interval::unit_named).filter(|&u| u > first)
        } else {
            Some(first)
        };
        last.and_then(|last| interval::type_of(first, last))
            .ok_or_else(|| self.expected("a smaller unit of that kind"))
    }

    fn nested(&mut self, name: &str, depth: usize) -> Result<(SqlType, Nullability)> {
        if !self.eat('<') {
            let message = format!("The type {name} needs the types inside it, as in ARRAY<INT>.");
            return Err(Error::new(
                format!("INCOMPLETE_TYPE_DEFINITION.{name}"),
                message,
            ));
        }
        let (data_type, parts) = match name {
            "ARRAY" => {
                let (element, declared) = self.data_type(depth)?;
                (SqlType::array(element), vec![declared])
            }
            "MAP" => {
                let (key, of_key) = self.data_type(depth)?;
                if key.has_collation() {
                    return Err(Error::unsupported("a collation in the key of a map"));
                }
                self.expect(',')?;
                let (value, of_value) = self.data_type(depth)?;
                (SqlType::map(key, value), vec![of_value, of_key])
            }
            _ if self.rest.trim_start().starts_with('>') => {
                (SqlType::Struct([].into()), Vec::new())
            }
            _ => {
                let (members, declared): (Vec<_>, _) = self.columns(depth)?.into_iter().unzip();
                (SqlType::Struct(members.into()), declared)
            }
        };
        self.expect('>')?;
        Ok((
            data_type,
            Nullability {
                parts,
                ..Nullability::default()
            },
        ))
    }
}

/// `DECIMAL(precision, scale)`, if there is such a type.
pub(crate) fn decimal_type(precision: u32, scale: u32) -> Result<SqlType> {
    if precision > SqlType::MAX_PRECISION.into() {
        let message = format!("Decimal precision {precision} exceeds the most, which is 38.");
        Err(Error::new(
            "DECIMAL_PRECISION_EXCEEDS_MAX_PRECISION",
            message,
        ))
    } else if scale > precision {
        Err(Error::new(
            "DECIMAL_SCALE_EXCEEDS_PRECISION",
            format!("Decimal scale {scale} exceeds the precision {precision}."),
        ))
    } else if precision == 0 {
        Err(Error::new(
            "UNSUPPORTED_DATATYPE",
            format!("Unsupported data type DECIMAL({precision},{scale})."),
        ))
    } else {
        Ok(SqlType::Decimal(precision as u8, scale as u8))
    }
}

fn time_type(precision: u32) -> Result<SqlType> {
    if precision > time::MAX_PRECISION.into() {
        let message = format!(
            "A TIME has at most {} digits of a second, not {precision}.",
            time::MAX_PRECISION
        );
        return Err(Error::new("UNSUPPORTED_TIME_PRECISION", message));
    }
    Ok(SqlType::Time(precision as u8))
}
