//! Forms that sqlparser would stumble over, and that deserve an error which names them.

use sqlparser::tokenizer::{Token, TokenWithSpan};
use tenon_compute::{Error, Result};

use super::at;
use super::tokens::is_any;

const NEAREST_ROW: &str = "Use JOIN LATERAL (SELECT …, the distance AS d … ORDER BY d LIMIT 1).";

pub fn check(tokens: &[TokenWithSpan]) -> Result<()> {
    for pair in tokens.windows(2) {
        let (first, second) = (&pair[0].token, &pair[1].token);
        let opens = |word| is_any(first, &[word]) && *second == Token::LParen;
        let error = if opens("TABLESAMPLE") {
            Error::unsupported("TABLESAMPLE").with_hint("Use LIMIT, or WHERE rand() < 0.1.")
        } else if opens("MATCH_CONDITION") {
            Error::unsupported("ASOF joins").with_hint(NEAREST_ROW)
        } else if is_any(first, &["APPROX", "EXACT"]) && is_any(second, &["NEAREST"]) {
            Error::unsupported("NEAREST joins").with_hint(NEAREST_ROW)
        } else if *first == Token::VerticalBarRightAngleBracket {
            Error::unsupported("the pipe syntax |>")
        } else if *first == Token::Comma && is_any(second, &["FROM"]) {
            Error::new("TRAILING_COMMA_IN_SELECT", "The select list ends in a comma.")
                .with_hint("A column named from needs backticks.")
        } else if is_any(first, &["NATURAL"]) && is_any(second, &["CROSS"]) {
            Error::new("INCOMPATIBLE_JOIN_TYPES", "NATURAL does not go with CROSS JOIN.")
        } else {
            continue;
        };
        return Err(error.at(at(pair[0].span.start).0));
    }
    Ok(())
}
