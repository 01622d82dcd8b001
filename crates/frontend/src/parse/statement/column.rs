//! The declarations of columns and parameters, and the values of partitions.

use sqlparser::tokenizer::Token;
use tenon_compute::{Error, Field, Result, ddl};
use tenon_plan::{ColumnDefinition, Length};

use crate::parse::cursor::Cursor;
use crate::parse::tokens::{is_any, spell};
use crate::syntax::PartitionSpec;

/// An item of a list such as `(id INT, name STRING)`.
pub enum Declared {
    Typed(ColumnDefinition),
    /// A name, and perhaps a comment.
    Named(String, Option<String>),
}

impl Declared {
    pub fn name(&self) -> &str {
        match self {
            Self::Typed(column) => &column.field.name,
            Self::Named(name, _) => name,
        }
    }
}

impl Cursor<'_, '_> {
    /// A column, with or without its type.
    pub(super) fn declared(&mut self) -> Result<Declared> {
        let name = self.word()?;
        if self.sees_word() && !self.sees("COMMENT") {
            return self.column_named(name).map(Declared::Typed);
        }
        Ok(Declared::Named(name, self.after("COMMENT", Self::string)?))
    }

    /// `name TYPE [NOT NULL] [DEFAULT value] [COMMENT 'text']`.
    pub(super) fn column(&mut self) -> Result<ColumnDefinition> {
        let name = self.word()?;
        self.column_named(name)
    }

    /// The rest of a column, after its `name`.
    pub(super) fn column_named(&mut self, name: String) -> Result<ColumnDefinition> {
        let place = self.place();
        let tokens = self.type_tokens()?;
        if tokens[1..]
            .iter()
            .any(|token| is_any(token, "VARCHAR|CHAR|CHARACTER"))
        {
            return Err(Error::unsupported("CHAR or VARCHAR inside another type")
                .with_hint("Say STRING.")
                .at(place.0));
        }
        let data_type = ddl::parse_type(&spell(&tokens)).map_err(|error| error.at(place.0))?;
        let characters = tokens
            .get(2)
            .and_then(|count| count.to_string().parse().ok());
        let length = match &tokens[0] {
            word if is_any(word, "VARCHAR") => characters.map(Length::AtMost),
            word if is_any(word, "CHAR|CHARACTER") => characters.map(Length::Fixed),
            _ => None,
        };
        let mut column = ColumnDefinition {
            length,
            ..Field::new(name, data_type).into()
        };
        loop {
            if self.eat("DEFAULT") {
                column.default = Some(self.with_text(Self::expression)?.1);
            } else if self.eat("COMMENT") {
                column.comment = Some(self.string()?);
            } else if self.sees("GENERATED|PRIMARY|UNIQUE|REFERENCES|CHECK|CONSTRAINT|FIRST|AFTER")
            {
                return Err(
                    self.unsupported(&format!("{} in a column's definition", self.ahead(0)))
                );
            } else if self.sees("COLLATE") && !self.sees("COLLATE UTF8_BINARY") {
                return Err(self.unsupported("a collation for another type than STRING"));
            } else if self.eat("NOT NULL") {
                column.is_required = true;
            } else if !self.eat("COLLATE UTF8_BINARY") {
                return Ok(column);
            }
        }
    }

    /// What follows `CONSTRAINT`: a name, and the SQL of its `CHECK`.
    pub(super) fn check_constraint(&mut self) -> Result<(String, String)> {
        let name = self.word()?;
        if !self.eat("CHECK") {
            return Err(self.unsupported("other constraints than CHECK"));
        }
        let (_, sql) = self.parenthesized(|cursor| cursor.with_text(Self::expression))?;
        Ok((name, sql))
    }

    /// `PARTITION (a = 1, b)`.
    pub(super) fn partition(&mut self) -> Result<PartitionSpec> {
        self.expect("PARTITION")?;
        self.list(|cursor| {
            let name = cursor.word()?;
            Ok((
                name,
                cursor
                    .eat_operator("=")
                    .then(|| cursor.expression())
                    .transpose()?,
            ))
        })
    }

    pub(super) fn optional_partition(&mut self) -> Result<PartitionSpec> {
        if self.sees("PARTITION") && *self.ahead(1) == Token::LParen {
            self.partition()
        } else {
            Ok(Vec::new())
        }
    }
}
