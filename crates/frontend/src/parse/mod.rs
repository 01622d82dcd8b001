//! SQL text to the syntax tree.
//!
//! sqlparser parses queries and expressions. It gets tokens cut by Spark's rules (`tokens`), in which the
//! forms that it lacks are respelled as ones that it has (`respell`), and runs under a dialect with Spark's
//! operators (`dialect`). Its tree is then lowered to ours (`expression`, `query`, `source`), refusing whatever Spark
//! would not accept. The statements around queries are read straight from the tokens (`statement`).

mod cursor;
mod dialect;
mod expression;
mod grouping;
mod number;
mod query;
mod refusals;
mod respell;
mod source;
mod statement;
mod tokens;

use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Token, TokenWithSpan};
use tenon_compute::{Error, Result, TextPosition};
pub use tokens::{KEYWORDS, MOST_NESTING, is_keyword};

use crate::syntax::{At, Expr, Query, Statement};

/// The statement in `text`, which may end in `;`.
pub fn parse_statement(text: &str) -> Result<Statement> {
    statement::parse(text)
}

/// The query in `text`.
pub fn parse_query(text: &str) -> Result<Query> {
    query_from_tokens(tokens::tokenize(text)?)
}

/// The expression in `text`, which may have an alias.
pub fn parse_expression(text: &str) -> Result<Expr> {
    query::select_item(run(tokens::tokenize(text)?, |parser| parser.parse_select_item())?, 0)
}

/// Whether the first of a call's arguments is a bare unit, as in `timestampadd(DAY, 1, t)`.
pub fn takes_unit_word(function: &str, arguments: usize) -> bool {
    arguments == 3
        && ["timestampadd", "timestampdiff", "timediff", "dateadd", "date_add", "datediff", "date_diff"]
            .contains(&function)
}

fn query_from_tokens(tokens: Vec<TokenWithSpan>) -> Result<Query> {
    query::query(*run(tokens, |parser| parser.parse_query())?, 0)
}

/// Runs one rule of sqlparser, which must use up all of `tokens`.
fn run<T>(tokens: Vec<TokenWithSpan>, rule: impl FnOnce(&mut Parser) -> Result<T, ParserError>) -> Result<T> {
    let end = tokens.last().map(|token| token.span.end);
    refusals::check(&tokens)?;
    let tokens = respell::respell(tokens);
    let mut parser =
        Parser::new(&dialect::Spark).with_recursion_limit(4 * MOST_NESTING).with_tokens_with_locations(tokens);
    let parsed = rule(&mut parser).map_err(|error| from_parser_error(error, end))?;
    match parser.peek_token_ref() {
        TokenWithSpan { token: Token::EOF, .. } => Ok(parsed),
        extra => Err(unexpected(extra, "the end of the statement")),
    }
}

fn at(location: Location) -> At {
    At((location.line > 0).then_some(TextPosition { line: location.line as usize, column: location.column as usize }))
}

fn syntax_error(message: impl Into<String>, place: At) -> Error {
    Error::new("PARSE_SYNTAX_ERROR", message).at(place.0)
}

fn unexpected(token: &TokenWithSpan, expected: &str) -> Error {
    let found =
        if token.token == Token::EOF { "the end of the statement".to_string() } else { format!("'{}'", token.token) };
    syntax_error(format!("Expected {expected}, but found {found}."), at(token.span.start))
}

/// The depth of something inside what is at `depth`.
fn deeper(depth: usize) -> Result<usize> {
    if depth < MOST_NESTING { Ok(depth + 1) } else { Err(too_deep()) }
}

fn not_spark(what: impl std::fmt::Display, place: At) -> Error {
    syntax_error(format!("Spark SQL has no {what}."), place)
}

fn too_deep() -> Error {
    Error::new("FAILED_TO_PARSE_TOO_COMPLEX", format!("The statement nests more than {MOST_NESTING} levels deep."))
        .with_hint("Move parts of it into views.")
}

/// sqlparser's errors are strings that end in a line and a column.
fn from_parser_error(error: ParserError, end: Option<Location>) -> Error {
    let (ParserError::ParserError(message) | ParserError::TokenizerError(message)) = error else { return too_deep() };
    let located = message.rsplit_once(" at Line: ").and_then(|(text, place)| {
        let (line, column) = place.split_once(", Column: ")?;
        Some((text, Some(Location::new(line.parse().ok()?, column.parse().ok()?))))
    });
    let (text, location) = located.unwrap_or((&message, end));
    let text = text.replace("Expected: ", "Expected ").replace("found: EOF", "found: the end of the statement");
    syntax_error(format!("{}.", text.replace(", found: ", ", but found ")), location.map(at).unwrap_or_default())
}
