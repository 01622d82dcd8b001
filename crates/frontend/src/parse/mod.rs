//! SQL text to the syntax tree.
//!
//! Text is first cut into tokens by Spark's rules (`tokens`). From there on everything is read from
//! one sqlparser `Parser`, and each clause of Spark's grammar has a function that reads it as it is
//! written:
//!
//! ```text
//! statement ─ query ─ select ─ source (FROM, joins)
//!                        └──── expression ─ sqlparser: precedence, IS, BETWEEN, LIKE, CASE, sort keys, frames
//!                                              └─ dialect hook ─ operand, call ─ query …
//! ```
//!
//! sqlparser drives each expression. Where it needs an operand it asks our `dialect`, which reads
//! Spark's forms into our own tree. The operators that sqlparser puts around those operands are
//! then lowered (`expression`).

mod call;
mod cursor;
mod dialect;
mod expression;
mod grouping;
mod number;
mod operand;
mod pipe;
mod query;
mod select;
mod source;
mod statement;
mod sugar;
mod table_argument;
mod tokens;

pub use call::takes_unit_word;
pub use statement::serde_of;
use tenon_compute::{Error, Result, Scalar};
pub use tokens::{KEYWORDS, MAX_NESTING, is_keyword, marker_name};

use crate::syntax::{At, Expr, Query, Statement};
use cursor::read_all;

/// Gives the value of a constant expression, such as that in `IDENTIFIER('sales_' || :year)`.
pub type Constants<'a> = &'a dyn Fn(&Expr) -> Result<Scalar>;

/// A parser for text whose names may be computed. The functions beside it take only strings in
/// `IDENTIFIER`.
#[derive(Clone, Copy)]
pub struct Parser<'a>(pub Constants<'a>);

impl Parser<'_> {
    /// The statement in `text`, which may end in `;`.
    pub fn statement(self, text: &str) -> Result<Statement> {
        statement::parse(text, Some(self.0))
    }

    /// The query in `text`.
    pub fn query(self, text: &str) -> Result<Query> {
        read_all(text, Some(self.0), |cursor| cursor.query())
    }

    /// What follows a function's `RETURN`. A query is read as a subquery.
    pub fn routine_body(self, text: &str) -> Result<Expr> {
        read_all(text, Some(self.0), |cursor| cursor.routine_body())
    }
}

/// The statement in `text`, which may end in `;`.
pub fn parse_statement(text: &str) -> Result<Statement> {
    statement::parse(text, None)
}

/// The query in `text`.
pub fn parse_query(text: &str) -> Result<Query> {
    read_all(text, None, |cursor| cursor.query())
}

/// The expression in `text`, which may have an alias.
pub fn parse_expression(text: &str) -> Result<Expr> {
    read_all(text, None, |cursor| cursor.select_item())
}

/// Whether `text` may have an `IDENTIFIER(…)`, and so may mean other names each time that it is
/// parsed.
pub fn computes_names(text: &str) -> bool {
    crate::lexer::lex(text).any(|lexeme| text[lexeme.range].eq_ignore_ascii_case("IDENTIFIER"))
}

fn syntax_error(message: impl Into<String>, place: At) -> Error {
    Error::new("PARSE_SYNTAX_ERROR", message).at(place.0)
}

fn not_spark(what: impl std::fmt::Display, place: At) -> Error {
    syntax_error(format!("Spark SQL has no {what}."), place)
}

fn too_deep() -> Error {
    let message = format!("The statement nests more than {MAX_NESTING} levels deep.");
    Error::new("FAILED_TO_PARSE_TOO_COMPLEX", message).with_hint("Move parts of it into views.")
}
