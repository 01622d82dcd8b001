//! Lexemes as sqlparser's tokens.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan, Whitespace, Word};
use tenon_compute::{Error, Result};

use super::{at, syntax_error, too_deep};
use crate::lexer::{self, Kind};

/// How deep parentheses, subqueries and operators may nest. Chains of `AND`, `OR` and `UNION` do not count.
pub const MOST_NESTING: usize = 1000;
/// With this many tokens, even one chain of operators cannot overflow the stack while it is dropped.
const MOST_TOKENS: usize = 2_000_000;

/// The words that sqlparser may take as keywords within a query, in order. All others are plain names to it,
/// so no other dialect's clause (`TOP`, `PREWHERE`, `GLOBAL`) is ever parsed and then lost.
pub const KEYWORDS: &[&str] = &[
    "ALL",
    "AND",
    "ANTI",
    "AS",
    "ASC",
    "BETWEEN",
    "BY",
    "CASE",
    "CLUSTER",
    "COLLATE",
    "CROSS",
    "CUBE",
    "CURRENT",
    "DESC",
    "DISTINCT",
    "DISTRIBUTE",
    "DIV",
    "ELSE",
    "END",
    "ESCAPE",
    "EXCEPT",
    "EXCLUDE",
    "EXISTS",
    "FALSE",
    "FETCH",
    "FILTER",
    "FIRST",
    "FOLLOWING",
    "FOR",
    "FROM",
    "FULL",
    "GROUP",
    "HAVING",
    "IGNORE",
    "ILIKE",
    "IN",
    "INCLUDE",
    "INNER",
    "INTERSECT",
    "INTERVAL",
    "IS",
    "JOIN",
    "LAST",
    "LATERAL",
    "LEFT",
    "LIKE",
    "LIMIT",
    "MINUS",
    "NATURAL",
    "NOT",
    "NULL",
    "NULLS",
    "OFFSET",
    "ON",
    "OR",
    "ORDER",
    "OUTER",
    "OVER",
    "PARTITION",
    "PIVOT",
    "PRECEDING",
    "QUALIFY",
    "RANGE",
    "RECURSIVE",
    "REGEXP",
    "RESPECT",
    "RIGHT",
    "RLIKE",
    "ROLLUP",
    "ROW",
    "ROWS",
    "SELECT",
    "SEMI",
    "SORT",
    "TABLE",
    "TABLESAMPLE",
    "THEN",
    "TRUE",
    "UNBOUNDED",
    "UNION",
    "UNKNOWN",
    "UNPIVOT",
    "USING",
    "VALUES",
    "WHEN",
    "WHERE",
    "WINDOW",
    "WITH",
    "WITHIN",
];

/// Whether `word` has a meaning of its own within a query.
pub fn is_keyword(word: &str) -> bool {
    KEYWORDS.binary_search(&word.to_ascii_uppercase().as_str()).is_ok()
}

/// A keyword, or else a name.
pub fn word(text: &str, span: Span) -> TokenWithSpan {
    if is_keyword(text) { TokenWithSpan::new(Token::make_keyword(text), span) } else { name(text, None, span) }
}

/// A word that is no keyword, whatever it spells.
pub fn name(text: &str, quote_style: Option<char>, span: Span) -> TokenWithSpan {
    TokenWithSpan::new(Token::Word(Word { value: text.to_string(), quote_style, keyword: Keyword::NoKeyword }), span)
}

/// Whether `token` is one of `words`, without backticks.
pub fn is_any(token: &Token, words: &[&str]) -> bool {
    matches!(token, Token::Word(Word { value, quote_style: None, .. }) if words.iter().any(|word| word.eq_ignore_ascii_case(value)))
}

/// The tokens of one statement, without spaces, comments or a final `;`.
pub fn tokenize(text: &str) -> Result<Vec<TokenWithSpan>> {
    Ok(tokenize_with_offsets(text)?.0)
}

/// The tokens, and the byte at which each starts.
pub fn tokenize_with_offsets(text: &str) -> Result<(Vec<TokenWithSpan>, Vec<usize>)> {
    let (mut tokens, mut offsets): (Vec<TokenWithSpan>, _) = (Vec::new(), Vec::new());
    let (mut end, mut depth) = (Location::new(1, 1), 0_usize);
    for lexeme in lexer::lex(text) {
        let (piece, start) = (&text[lexeme.range.clone()], end);
        for c in piece.chars() {
            end = if c == '\n' { Location::new(end.line + 1, 1) } else { Location::new(end.line, end.column + 1) };
        }
        let span = Span::new(start, end);
        if !lexeme.is_closed {
            return Err(match lexeme.kind {
                Kind::Comment | Kind::Hint => {
                    Error::new("UNCLOSED_BRACKETED_COMMENT", "This comment is never closed.").at(at(start).0)
                }
                _ => syntax_error("This quote is never closed.", at(start)),
            });
        }
        let previous = tokens.last_mut().map(|token| &mut token.token);
        let token = match (lexeme.kind, previous) {
            (Kind::Space | Kind::Comment, _) => continue,
            (Kind::Hint, Some(previous))
                if is_any(previous, &["SELECT"]) || matches!(previous, Token::Whitespace(_)) =>
            {
                Token::Whitespace(Whitespace::MultiLineComment(piece[2..piece.len() - 2].to_string()))
            }
            (Kind::Hint, _) => return Err(syntax_error("A hint must come right after SELECT.", at(start))),
            (Kind::Word, Some(Token::Period)) => name(piece, None, span).token,
            (Kind::Word, _) => word(piece, span).token,
            (Kind::QuotedName, _) => name(&lexer::unquote_name(piece), Some('`'), span).token,
            (Kind::Number, _) => Token::Number(piece.to_string(), false),
            (Kind::Text, _) => Token::SingleQuotedString(lexer::unquote_text(piece)),
            (Kind::Symbol, _) => {
                symbol(piece).ok_or_else(|| syntax_error(format!("'{piece}' has no meaning here."), at(start)))?
            }
        };
        match token {
            Token::LParen | Token::LBracket => depth += 1,
            Token::RParen | Token::RBracket => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MOST_NESTING {
            return Err(too_deep().at(at(start).0));
        } else if tokens.len() == MOST_TOKENS {
            return Err(Error::new(
                "FAILED_TO_PARSE_TOO_COMPLEX",
                format!("The statement has more than {MOST_TOKENS} words and symbols."),
            )
            .with_hint("Put the data in a file, and join with that."));
        }
        tokens.push(TokenWithSpan::new(token, span));
        offsets.push(lexeme.range.start);
    }
    while tokens.pop_if(|token| token.token == Token::SemiColon).is_some() {}
    Ok((tokens, offsets))
}

fn symbol(text: &str) -> Option<Token> {
    Some(match text {
        "(" => Token::LParen,
        ")" => Token::RParen,
        "[" => Token::LBracket,
        "]" => Token::RBracket,
        "," => Token::Comma,
        "." => Token::Period,
        ";" => Token::SemiColon,
        ":" => Token::Colon,
        "::" => Token::DoubleColon,
        "->" => Token::Arrow,
        "=>" => Token::RArrow,
        "|>" => Token::VerticalBarRightAngleBracket,
        "!" => Token::make_keyword("NOT"),
        "==" => operator("="),
        "<>" => operator("!="),
        "!<" => operator(">="),
        "!>" => operator("<="),
        "+" | "-" | "*" | "/" | "%" | "||" | "&" | "|" | "^" | "~" | "<<" | ">>" | ">>>" => operator(text),
        "=" | "!=" | "<" | "<=" | ">" | ">=" | "<=>" => operator(text),
        _ => return None,
    })
}

/// All operators are the dialect's own, so that they bind as in Spark.
pub fn operator(symbol: &str) -> Token {
    Token::CustomBinaryOperator(symbol.to_string())
}

/// The operator that `token` is, if any.
pub fn as_operator(token: &Token) -> Option<&str> {
    if let Token::CustomBinaryOperator(symbol) = token { Some(symbol) } else { None }
}

/// Tokens as text again, for the type and schema parser.
pub fn spell<'a>(tokens: impl IntoIterator<Item = &'a Token>) -> String {
    let spelled = tokens.into_iter().map(|token| match token {
        Token::Word(Word { value, quote_style: Some(_), .. }) => tenon_compute::quote_name(value),
        Token::SingleQuotedString(text) => tenon_compute::quote_text(text),
        // `STRUCT<>` was read as one operator.
        _ if as_operator(token) == Some("!=") => "<>".to_string(),
        _ => token.to_string(),
    });
    spelled.collect::<Vec<_>>().join(" ")
}
