//! The sqlparser dialect: Spark's operators, their precedence, and its literals.
//!
//! What sqlparser's tree has no node for travels as a *tagged* list: `Expr::Prefixed` over `Expr::Tuple`.

use sqlparser::ast::{DataType, Expr, Ident, ObjectName, Value};
use sqlparser::dialect::{Dialect, Precedence};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Span, Token, TokenWithSpan};

use super::respell::{CLAUSE_WORDS, INTERVAL_UNITS};
use super::tokens::{as_operator, is_any, spell};

type Parsed<T = Expr> = Result<T, ParserError>;

const OR: u8 = 5;
const AND: u8 = 10;
const NOT: u8 = 15;
const PREDICATE: u8 = 20;
const MULTIPLY: u8 = 40;
const UNARY: u8 = 45;
const CAST: u8 = 50;

fn operator_precedence(symbol: &str) -> u8 {
    match symbol {
        "=" | "!=" | "<" | "<=" | ">" | ">=" | "<=>" => 22,
        "|" => 24,
        "^" => 26,
        "&" => 28,
        "<<" | ">>" | ">>>" => 30,
        "+" | "-" | "||" => 35,
        "*" | "/" | "%" | "div" => MULTIPLY,
        _ => 0,
    }
}

const PATTERN_WORDS: &[&str] = &["LIKE", "ILIKE", "RLIKE", "REGEXP"];
/// Spark lets nearly any keyword be a name, but these are far more often a sign of a missing operand.
const NEVER_NAMES: &[&str] =
    &["FROM", "WHERE", "SELECT", "WHEN", "THEN", "ELSE", "JOIN", "ON", "UNION", "AND", "OR", "AS", "HAVING"];

#[derive(Debug)]
pub struct Spark;

macro_rules! flags {
    ($($flag:ident => $value:expr),* $(,)?) => {$(fn $flag(&self) -> bool { $value })*};
}

impl Dialect for Spark {
    flags! {
        supports_comment_optimizer_hint => true,
        supports_cross_join_constraint => true,
        supports_from_first_select => true,
        supports_parens_around_table_factor => true,
        supports_filter_during_aggregation => true,
        supports_group_by_with_modifier => true,
        supports_lambda_functions => true,
        supports_select_item_multi_column_alias => true,
        supports_aliased_function_args => true,
        supports_window_function_null_treatment_arg => true,
        supports_window_clause_named_window_reference => true,
        supports_cte_without_as => true,
    }

    // Text is cut into tokens before sqlparser sees it.
    fn is_identifier_start(&self, c: char) -> bool {
        self.is_identifier_part(c)
    }

    fn is_identifier_part(&self, c: char) -> bool {
        c.is_alphanumeric() || c == '_'
    }

    fn supports_string_literal_column_alias(&self, _explicit: bool) -> bool {
        false
    }

    fn supports_string_literal_table_alias(&self, _explicit: bool) -> bool {
        false
    }

    fn is_column_alias(&self, keyword: &Keyword, parser: &mut Parser) -> bool {
        // `SELECT a left FROM t` is legal, since no join can follow a select item.
        use Keyword::*;
        matches!(keyword, LEFT | RIGHT | FULL | INNER | CROSS | SEMI | ANTI | NATURAL | PIVOT | UNPIVOT)
            || self.is_table_alias(keyword, parser)
    }

    fn is_table_alias(&self, keyword: &Keyword, _parser: &mut Parser) -> bool {
        *keyword == Keyword::NoKeyword || !CLAUSE_WORDS.contains(&format!("{keyword:?}").as_str())
    }

    fn prec_value(&self, precedence: Precedence) -> u8 {
        match precedence {
            Precedence::Or => OR,
            Precedence::And => AND,
            Precedence::UnaryNot => NOT,
            Precedence::Period => 100,
            _ => PREDICATE,
        }
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Parsed<u8>> {
        let next = &parser.peek_token_ref().token;
        let is_predicate = |token: &Token| is_any(token, &["IN", "BETWEEN"]) || is_any(token, PATTERN_WORDS);
        Some(Ok(match next {
            Token::CustomBinaryOperator(symbol) => operator_precedence(symbol),
            Token::DoubleColon => CAST,
            _ if is_any(next, &["OR"]) => OR,
            _ if is_any(next, &["AND"]) => AND,
            _ if is_any(next, &["IS"]) || is_predicate(next) => PREDICATE,
            _ if is_any(next, &["NOT"]) && is_predicate(&parser.peek_nth_token_ref(1).token) => PREDICATE,
            _ => 0,
        }))
    }

    fn parse_prefix(&self, parser: &mut Parser) -> Option<Parsed> {
        prefix(parser).transpose()
    }

    /// A type is only ever read after `::`, and travels as text.
    fn parse_data_type(&self, parser: &mut Parser) -> Option<Parsed<DataType>> {
        if parser.get_current_token().token != Token::DoubleColon {
            return Some(parser.expected("no type", parser.peek_token()));
        }
        Some(type_text(parser).map(|name| DataType::Custom(ObjectName::from(vec![name]), Vec::new())))
    }
}

fn tagged(tag: &str, span: Span, items: Vec<Expr>) -> Expr {
    Expr::Prefixed { prefix: Ident::with_span(span, tag), value: Box::new(Expr::Tuple(items)) }
}

fn text(text: String, span: Span) -> Expr {
    Expr::Value(Value::SingleQuotedString(text).with_span(span))
}

fn eat(parser: &mut Parser, words: &[&str]) -> Option<String> {
    is_any(&parser.peek_token_ref().token, words).then(|| parser.next_token().token.to_string().to_lowercase())
}

fn prefix(parser: &mut Parser) -> Parsed<Option<Expr>> {
    let [first, second] = parser.peek_tokens_with_location();
    let span = first.span;
    let is = |words: &[&str]| is_any(&first.token, words);
    let opens = second.token == Token::LParen;
    let left_to_sqlparser = is(&["NULL", "TRUE", "FALSE"])
        || second.token == Token::Arrow
        || (is(&["EXISTS"]) && opens && query_follows(parser));
    if left_to_sqlparser {
        return Ok(None);
    }
    parser.advance_token();
    Ok(Some(match (&first.token, &second.token) {
        // sqlparser would take these for names if what follows them has an error, and so hide that error.
        _ if is(&["CASE"]) => parser.parse_case_expr()?,
        _ if is(&["NOT"]) => tagged("not", span, vec![parser.parse_subexpr(NOT)?]),
        (Token::Number(digits, _), _) => Expr::Value(Value::Number(digits.clone(), false).with_span(span)),
        (Token::SingleQuotedString(start), _) => {
            let mut whole = start.clone();
            while let Token::SingleQuotedString(more) = &parser.peek_token_ref().token {
                whole.push_str(more);
                parser.advance_token();
            }
            text(whole, span)
        }
        (Token::CustomBinaryOperator(sign), Token::Number(digits, _)) if sign == "-" => {
            parser.advance_token();
            Expr::Value(Value::Number(format!("-{digits}"), false).with_span(span))
        }
        (Token::CustomBinaryOperator(sign), _) if matches!(sign.as_str(), "-" | "+" | "~") => {
            tagged(sign, span, vec![parser.parse_subexpr(UNARY)?])
        }
        (Token::Colon, Token::Word(name)) => {
            parser.advance_token();
            Expr::Value(Value::Placeholder(name.value.clone()).with_span(span))
        }
        (Token::LParen, Token::RParen) => {
            parser.advance_token();
            Expr::Tuple(Vec::new())
        }
        (Token::LParen, _) if !is_any(&second.token, &["SELECT", "WITH", "FROM"]) && holds_values(parser) => {
            row(parser, span)?
        }
        _ if is(&["INTERVAL"]) && interval_value(parser, false).is_some() => interval(parser, span),
        _ if is(&["CAST", "TRY_CAST"]) && opens => {
            parser.advance_token();
            let value = parser.parse_expr()?;
            parser.expect_keyword_is(Keyword::AS)?;
            let to = Expr::Identifier(type_text(parser)?);
            parser.expect_token(&Token::RParen)?;
            tagged(if is(&["CAST"]) { "cast" } else { "try_cast" }, span, vec![value, to])
        }
        (Token::Word(word), Token::SingleQuotedString(value))
            if word.quote_style.is_none() && word.keyword == Keyword::NoKeyword =>
        {
            parser.advance_token();
            tagged("typed", span, vec![text(word.value.to_uppercase(), span), text(value.clone(), span)])
        }
        (Token::Word(word), _) if opens && !is(&["SELECT", "FROM", "WHEN", "THEN", "ELSE"]) => {
            parser.parse_function(ObjectName::from(vec![word.to_ident(span)]))?
        }
        (Token::Word(word), _) if !is(NEVER_NAMES) => Expr::Identifier(word.to_ident(span)),
        (Token::LParen, _) if is_any(&second.token, &["FROM"]) || starts_compound_query(parser) => {
            let query = parser.parse_query()?;
            parser.expect_token(&Token::RParen)?;
            Expr::Subquery(query)
        }
        (Token::LParen, _) => {
            parser.prev_token();
            return Ok(None);
        }
        _ => return parser.expected("an expression", first),
    }))
}

/// After `EXISTS`, which is also a function of arrays.
fn query_follows(parser: &Parser) -> bool {
    let first =
        (1..).map(|distance| &parser.token_at(parser.index() + distance).token).find(|token| **token != Token::LParen);
    first.is_some_and(|token| is_any(token, &["SELECT", "WITH", "FROM"]))
}

/// The token after the `)` that closes the parenthesis which is open at the parser's place, `depth` levels out.
fn after_closing<'a>(parser: &'a Parser, mut depth: usize) -> &'a Token {
    let mut index = parser.index();
    loop {
        match parser.token_at(index).token {
            Token::LParen => depth += 1,
            Token::RParen if depth <= 1 => return &parser.token_at(index + 1).token,
            Token::RParen => depth -= 1,
            Token::EOF => return &Token::EOF,
            _ => {}
        }
        index += 1;
    }
}

/// `((SELECT …) UNION …)`, with the first parenthesis read.
fn starts_compound_query(parser: &Parser) -> bool {
    parser.peek_token_ref().token == Token::LParen
        && query_follows(parser)
        && is_any(after_closing(parser, 0), &["UNION", "INTERSECT", "EXCEPT", "MINUS", "ORDER", "LIMIT"])
}

/// Whether the open parenthesis holds values, rather than a query or a lambda's parameters.
fn holds_values(parser: &Parser) -> bool {
    let could_be_parameters = matches!(parser.peek_tokens(), [Token::Word(_), Token::Comma | Token::RParen]);
    let is_lambda = could_be_parameters && *after_closing(parser, 1) == Token::Arrow;
    !is_lambda && !starts_compound_query(parser)
}

/// `(a)`, or `(a, b AS c)`, with the parenthesis read.
fn row(parser: &mut Parser, span: Span) -> Parsed {
    let mut items = parser.parse_comma_separated(|parser| {
        let expr = parser.parse_expr()?;
        Ok(if parser.parse_keyword(Keyword::AS) {
            Expr::Named { expr: Box::new(expr), name: parser.parse_identifier()? }
        } else {
            expr
        })
    })?;
    parser.expect_token(&Token::RParen)?;
    Ok(if items.len() == 1 { Expr::Nested(Box::new(items.swap_remove(0))) } else { tagged("row", span, items) })
}

/// The signed number or string that comes next in an interval.
fn interval_value(parser: &mut Parser, consume: bool) -> Option<String> {
    let sign =
        as_operator(&parser.peek_token_ref().token).filter(|sign| matches!(*sign, "-" | "+")).map(str::to_string);
    let length = 1 + usize::from(sign.is_some());
    let has_unit = is_any(&parser.peek_nth_token_ref(length).token, INTERVAL_UNITS);
    let value = match &parser.peek_nth_token_ref(length - 1).token {
        Token::Number(value, _) if has_unit => value.clone(),
        Token::SingleQuotedString(value) if has_unit || sign.is_none() => value.clone(),
        _ => return None,
    };
    (0..if consume { length } else { 0 }).for_each(|_| parser.advance_token());
    Some(match (sign.as_deref(), value.trim().strip_prefix('-')) {
        (Some("-"), Some(positive)) => positive.to_string(),
        (Some("-"), None) => format!("-{}", value.trim().trim_start_matches('+')),
        _ => value,
    })
}

/// Values and units in turn. A range of units is tagged apart, as a value and two units.
fn interval(parser: &mut Parser, span: Span) -> Expr {
    let mut parts = Vec::new();
    while let Some(value) = interval_value(parser, true) {
        parts.push(text(value, span));
        let Some(unit) = eat(parser, INTERVAL_UNITS) else { break };
        parts.push(text(unit, span));
        if eat(parser, &["TO"]).is_some() {
            parts.extend(eat(parser, INTERVAL_UNITS).map(|last| text(last, span)));
            return tagged("interval range", span, parts);
        }
    }
    tagged("interval", span, parts)
}

/// The words of a type, which the compute crate's one type parser then reads.
fn type_text(parser: &mut Parser) -> Parsed<Ident> {
    let first = parser.next_token();
    if !matches!(first.token, Token::Word(_)) {
        return parser.expected("a type", first);
    }
    let is_interval = is_any(&first.token, &["INTERVAL"]);
    let is_nested = is_any(&first.token, &["ARRAY", "MAP", "STRUCT"]);
    let (span, mut tokens, mut depth) = (first.span, vec![first.token], 0_isize);
    loop {
        let TokenWithSpan { token, .. } = parser.peek_token_ref();
        let change = match (token, as_operator(token)) {
            (Token::LParen, _) => 1,
            (Token::RParen, _) => -1,
            (_, Some("<")) if is_nested => 1,
            (_, Some(closing @ (">" | ">>" | ">>>"))) => -(closing.len() as isize),
            _ => 0,
        };
        let continues = (tokens.len() == 1 && (change > 0 || (is_nested && as_operator(token) == Some("!="))))
            || (is_interval && (is_any(token, INTERVAL_UNITS) || is_any(token, &["TO"])));
        if *token == Token::EOF || (depth <= 0 && !continues) {
            return Ok(Ident::with_span(span, spell(&tokens)));
        }
        depth += change;
        tokens.push(parser.next_token().token);
    }
}
