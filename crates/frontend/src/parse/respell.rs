//! Respells the forms of Spark that sqlparser lacks, or reads differently, as forms that it has.
//!
//! | Spark | becomes |
//! |---|---|
//! | `TABLE t` | `SELECT * FROM t` |
//! | `VALUES 1, 2` | the table function [`VALUES`] |
//! | `t.* EXCEPT (a.b)` | a name that ends in [`STAR`], called with `a.b` |
//! | `LATERAL VIEW f(x) t AS a` | `, LATERAL` [`LATERAL_VIEW`]`(f(x)) t(a)` |
//! | `PIVOT (sum(a) + 1 AS b FOR …)` | `PIVOT (`[`PIVOT_ITEM`]`(sum(a) + 1) AS b FOR …)` |
//! | `a JOIN b ON c PIVOT (…)` | `a JOIN b ON c CROSS JOIN` [`JOINED_SO_FAR`] `PIVOT (…)` |
//! | `OVER (DISTRIBUTE BY a SORT BY b)` | `OVER (PARTITION BY a ORDER BY b)` |
//! | `r(n) MAX RECURSION LEVEL 5` | a last column, named [`MOST_LEVELS`] and the number |
//! | `GROUPING SETS (…)` | a call of [`GROUPING_SETS`] |
//! | `DISTRIBUTE BY a SORT BY b` | `ORDER BY` [`DISTRIBUTE`]`, a,` [`SORT`]`, b` |
//! | `trim(LEADING a FROM b)`, `position(a IN b)` and the like | calls with commas |
//!
//! The made-up names hold a space and no backticks, so nobody can write them.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Span, Token, TokenWithSpan};

use super::tokens::{as_operator, is_any, name, operator, word};

pub const STAR: &str = "*";
pub const VALUES: &str = "inline table";
pub const LATERAL_VIEW: &str = "lateral view";
pub const LATERAL_VIEW_OUTER: &str = "lateral view outer";
pub const GROUPING_SETS: &str = "grouping sets";
/// `GROUPING SETS` straight after a list of keys, which then only declares them.
pub const GROUPING_SETS_OF_KEYS: &str = "grouping sets of keys";
pub const DISTRIBUTE: &str = "distribute by";
pub const SORT: &str = "sort by";
pub const CLUSTER: &str = "cluster by";
pub const PIVOT_ITEM: &str = "pivot item";
pub const JOINED_SO_FAR: &str = "joined so far";
/// A number follows this.
pub const MOST_LEVELS: &str = "most levels ";
pub const EXTRACT: &str = "extract from";

/// The words that start a clause or a join, and so are no alias unless `AS` comes first.
pub const CLAUSE_WORDS: &[&str] = &[
    "ANTI",
    "CLUSTER",
    "CROSS",
    "DISTRIBUTE",
    "EXCEPT",
    "FETCH",
    "FOR",
    "FROM",
    "FULL",
    "GROUP",
    "HAVING",
    "INNER",
    "INTERSECT",
    "JOIN",
    "LATERAL",
    "LEFT",
    "LIMIT",
    "MINUS",
    "NATURAL",
    "OFFSET",
    "ON",
    "ORDER",
    "PIVOT",
    "QUALIFY",
    "RIGHT",
    "SELECT",
    "SEMI",
    "SORT",
    "TABLESAMPLE",
    "UNION",
    "UNPIVOT",
    "USING",
    "WHERE",
    "WINDOW",
    "WITH",
];
const INFIX_WORDS: &[&str] = &[
    "AND", "BETWEEN", "DIV", "ELSE", "ESCAPE", "ILIKE", "IN", "IS", "LIKE", "NOT", "OR", "RLIKE", "THEN", "WHEN",
    "CASE", "TO", "INTERVAL",
];
pub const INTERVAL_UNITS: &[&str] = &[
    "YEAR",
    "YEARS",
    "MONTH",
    "MONTHS",
    "WEEK",
    "WEEKS",
    "DAY",
    "DAYS",
    "HOUR",
    "HOURS",
    "MINUTE",
    "MINUTES",
    "SECOND",
    "SECONDS",
    "MILLISECOND",
    "MILLISECONDS",
    "MICROSECOND",
    "MICROSECONDS",
    "NANOSECOND",
    "NANOSECONDS",
];

/// An open parenthesis, or the statement itself.
#[derive(Default)]
struct Level {
    /// Words that stand for a comma here, and where the function's name is in the output.
    separators: &'static [&'static str],
    function: usize,
    /// Whether one of them was seen. `FOR` cannot come first.
    has_separator: bool,
    is_arranging: bool,
    in_window: bool,
    in_from: bool,
    /// A made-up call is open, and ends where its list of values does.
    in_values: bool,
    /// Among the aggregates of `PIVOT`.
    in_pivot: bool,
    /// This closes the call of a `LATERAL VIEW`.
    ends_lateral_view: bool,
}

struct Respeller {
    /// In reverse, so that the next token is the last.
    input: Vec<TokenWithSpan>,
    output: Vec<TokenWithSpan>,
    level: Level,
    enclosing: Vec<Level>,
}

pub fn respell(mut tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    tokens.reverse();
    let mut respeller = Respeller {
        output: Vec::with_capacity(tokens.len()),
        input: tokens,
        level: Level::default(),
        enclosing: Vec::new(),
    };
    while let Some(token) = respeller.input.pop() {
        respeller.step(token);
    }
    respeller.end_values();
    respeller.output
}

impl Respeller {
    fn ahead(&self, distance: usize) -> &Token {
        self.input.iter().rev().nth(distance).map_or(&Token::EOF, |token| &token.token)
    }

    fn previous(&self) -> &Token {
        self.output.last().map_or(&Token::EOF, |token| &token.token)
    }

    fn eat(&mut self, words: &[&str]) -> Option<TokenWithSpan> {
        self.input.pop_if(|token| is_any(&token.token, words))
    }

    fn emit(&mut self, token: Token) {
        let span = self.output.last().map_or(Span::empty(), |token| token.span);
        self.output.push(TokenWithSpan::new(token, span));
    }

    fn end_values(&mut self) {
        if std::mem::take(&mut self.level.in_values) {
            self.emit(Token::RParen);
        }
    }

    fn follows_operand(&self) -> bool {
        match self.previous() {
            Token::RParen | Token::RBracket | Token::Number(..) | Token::SingleQuotedString(_) => true,
            previous => matches!(previous, Token::Word(_)) && !is_any(previous, INFIX_WORDS),
        }
    }

    fn follows_value(&self) -> bool {
        self.follows_operand()
            && !is_any(self.previous(), &["SELECT", "DISTINCT", "ALL", "BY", "WHERE", "ON", "HAVING"])
    }

    fn starts_query(&self) -> bool {
        let previous = self.previous();
        matches!(previous, Token::EOF | Token::LParen | Token::RParen)
            || is_any(previous, &["UNION", "INTERSECT", "EXCEPT", "MINUS"])
            || (is_any(previous, &["ALL", "DISTINCT"])
                && self.output.len() > 2
                && !is_any(&self.output[self.output.len() - 2].token, &["SELECT"]))
    }

    /// Spark reads `IN (VALUES (1))` as a list with the call of a function.
    fn is_call_in_list(&self) -> bool {
        *self.ahead(0) == Token::LParen
            && matches!(&self.output[..], [.., keyword, open] if is_any(&keyword.token, &["IN"]) && open.token == Token::LParen)
    }

    fn step(&mut self, token: TokenWithSpan) {
        let span = token.span;
        let is = |words: &[&str]| is_any(&token.token, words);
        let continues_value =
            is(INFIX_WORDS) || is(&["END", "FILTER"]) || (is(INTERVAL_UNITS) && *self.previous() != Token::RParen);
        let starts_pivot_item =
            self.level.in_pivot && matches!(self.previous(), Token::LParen | Token::Comma) && !self.level.in_values;
        if starts_pivot_item {
            self.output.push(name(PIVOT_ITEM, None, span));
            self.emit(Token::LParen);
            self.level.in_values = true;
        }
        self.level.in_pivot &= !is(&["FOR"]);
        if token.token == Token::RParen
            || (self.level.in_pivot && token.token == Token::Comma)
            || (matches!(token.token, Token::Word(_)) && !continues_value && self.follows_operand())
        {
            self.end_values();
        }
        let next_is_operand =
            matches!(self.ahead(0), Token::LParen | Token::Number(..) | Token::SingleQuotedString(_) | Token::Colon)
                || matches!(as_operator(self.ahead(0)), Some("-" | "+"))
                || (matches!(self.ahead(0), Token::Word(_))
                    && !is_any(self.ahead(0), CLAUSE_WORDS)
                    && !is_any(self.ahead(0), &["AS", "IS", "IN"]));
        let starts_relation =
            is_any(self.previous(), &["FROM", "JOIN"]) || (self.level.in_from && *self.previous() == Token::Comma);

        if token.token == Token::LParen {
            self.open(token);
        } else if token.token == Token::RParen {
            self.output.push(token);
            if let Some(level) = self.enclosing.pop()
                && std::mem::replace(&mut self.level, level).ends_lateral_view
            {
                self.lateral_view_names();
            }
        } else if is(self.level.separators) && (self.level.has_separator || !is(&["FOR"])) {
            self.separator(token);
        } else if is_any(self.previous(), &["AS"]) && matches!(token.token, Token::Word(_)) && !is(&["INTERVAL"]) {
            self.output.push(as_name(token));
        } else if as_operator(&token.token) == Some("*") && !self.follows_value() {
            self.output.push(name(STAR, None, span));
            if *self.ahead(1) == Token::LParen {
                self.eat(&["EXCEPT"]);
            }
        } else if is(&["DIV"]) && self.follows_value() {
            self.output.push(TokenWithSpan::new(operator("div"), span));
        } else if is(&["TABLE"]) && self.starts_query() && matches!(self.ahead(0), Token::Word(_)) && next_is_operand {
            self.output.extend([word("SELECT", span), name(STAR, None, span), word("FROM", span)]);
        } else if is(&["VALUES"])
            && next_is_operand
            && (starts_relation || self.starts_query())
            && !self.is_call_in_list()
        {
            if !starts_relation {
                self.output.extend([word("SELECT", span), name(STAR, None, span), word("FROM", span)]);
            }
            self.output.push(name(VALUES, None, span));
            self.emit(Token::LParen);
            self.level.in_values = true;
        } else if is(&["MAX"])
            && is_any(self.ahead(0), &["RECURSION"])
            && is_any(self.ahead(1), &["LEVEL"])
            && let Token::Number(digits, _) = self.ahead(2)
            && let Ok(levels) = digits.parse::<u64>()
        {
            self.input.truncate(self.input.len() - 3);
            let has_columns = self.output.pop_if(|token| token.token == Token::RParen).is_some();
            self.emit(if has_columns { Token::Comma } else { Token::LParen });
            self.output.push(name(&format!("{MOST_LEVELS}{levels}"), None, span));
            self.emit(Token::RParen);
        } else if is(&["LATERAL"]) && is_any(self.ahead(0), &["VIEW"]) {
            self.lateral_view(token);
        } else if is(&["GROUPING"]) && self.eat(&["SETS"]).is_some() {
            let follows_keys =
                !matches!(self.previous(), Token::Comma | Token::LParen) && !is_any(self.previous(), &["BY"]);
            if follows_keys {
                self.emit(Token::Comma);
            }
            self.output.push(name(if follows_keys { GROUPING_SETS_OF_KEYS } else { GROUPING_SETS }, None, span));
        } else if is(&["PIVOT", "UNPIVOT"])
            && self.follows_value()
            && (*self.ahead(0) == Token::LParen || is_any(self.ahead(1), &["NULLS"]))
        {
            self.output.extend([word("CROSS", span), word("JOIN", span), name(JOINED_SO_FAR, None, span), token]);
        } else if is(&["PARTITION", "DISTRIBUTE", "SORT", "CLUSTER"])
            && is_any(self.ahead(0), &["BY"])
            && (self.level.in_window || *self.previous() == Token::LParen)
        {
            self.level.in_window = true;
            self.output.push(word(if is(&["SORT"]) { "ORDER" } else { "PARTITION" }, span));
        } else if is(&["DISTRIBUTE", "SORT", "CLUSTER"]) && self.eat(&["BY"]).is_some() {
            if std::mem::replace(&mut self.level.is_arranging, true) {
                self.emit(Token::Comma);
            } else {
                self.output.extend([word("ORDER", span), word("BY", span)]);
            }
            self.output.push(name(
                if is(&["SORT"]) {
                    SORT
                } else if is(&["CLUSTER"]) {
                    CLUSTER
                } else {
                    DISTRIBUTE
                },
                None,
                span,
            ));
            self.emit(Token::Comma);
            self.level.in_from = false;
        } else if is(&["VALUES", "TABLE", "DISTRIBUTE", "SORT", "CLUSTER"])
            || (is(&["ALL"])
                && is_any(self.previous(), &["SELECT"])
                && (*self.ahead(0) == Token::Comma || is_any(self.ahead(0), &["FROM", "AS"])))
            || (is(&["FILTER"]) && !is_any(self.ahead(1), &["WHERE"]))
        {
            self.output.push(as_name(token));
        } else {
            if is(&["FROM", "SELECT", "WHERE", "GROUP", "ORDER", "HAVING"]) {
                self.level.in_from = is(&["FROM"]);
            }
            self.output.push(token);
        }
    }

    fn open(&mut self, parenthesis: TokenWithSpan) {
        let separators: &[&str] = match self.previous() {
            function if is_any(function, &["EXTRACT", "TRIM"]) => &["FROM"],
            function if is_any(function, &["SUBSTRING", "SUBSTR"]) => &["FROM", "FOR"],
            function if is_any(function, &["POSITION"]) => &["IN"],
            function if is_any(function, &["OVERLAY"]) => &["PLACING", "FROM", "FOR"],
            _ => &[],
        };
        let function = self.output.len().saturating_sub(1);
        if is_any(self.previous(), &["TRIM"]) && !matches!(self.ahead(1), Token::Comma | Token::RParen) {
            let side = self.eat(&["BOTH", "LEADING", "TRAILING"]);
            if let Some(side) = side.filter(|side| !is_any(&side.token, &["BOTH"])) {
                let span = self.output[function].span;
                self.output[function] =
                    name(if is_any(&side.token, &["LEADING"]) { "ltrim" } else { "rtrim" }, None, span);
            }
        }
        let in_pivot = is_any(self.previous(), &["PIVOT"]);
        self.output.push(parenthesis);
        self.enclosing
            .push(std::mem::replace(&mut self.level, Level { separators, function, in_pivot, ..Level::default() }));
    }

    fn separator(&mut self, token: TokenWithSpan) {
        self.level.has_separator = true;
        let function = &mut self.output[self.level.function];
        if is_any(&function.token, &["EXTRACT"]) {
            *function = name(EXTRACT, None, function.span);
        } else if is_any(&function.token, &["SUBSTR", "POSITION"]) {
            // Spark's headers name these forms by their synonyms.
            let synonym = if is_any(&function.token, &["SUBSTR"]) { "substring" } else { "locate" };
            *function = name(synonym, None, function.span);
        }
        if *self.previous() != Token::LParen {
            self.output.push(TokenWithSpan::new(Token::Comma, token.span));
        }
    }

    fn lateral_view(&mut self, lateral: TokenWithSpan) {
        self.eat(&["VIEW"]);
        let (span, is_outer) = (lateral.span, self.eat(&["OUTER"]).is_some());
        self.emit(Token::Comma);
        self.output.extend([lateral, name(if is_outer { LATERAL_VIEW_OUTER } else { LATERAL_VIEW }, None, span)]);
        self.emit(Token::LParen);
        self.output.extend(self.input.pop());
        if let Some(parenthesis) = self.input.pop_if(|token| token.token == Token::LParen) {
            self.open(parenthesis);
            self.level.ends_lateral_view = true;
        }
    }

    /// `[table] [AS] a, b`.
    fn lateral_view_names(&mut self) {
        let span = self.output[self.output.len() - 1].span;
        self.emit(Token::RParen);
        let next_name = |input: &mut Vec<TokenWithSpan>| {
            let is_name = |token: &Token| {
                matches!(token, Token::Word(_)) && !is_any(token, CLAUSE_WORDS) && !is_any(token, &["AS"])
            };
            input.pop_if(|token| is_name(&token.token)).map(as_name)
        };
        self.output.push(next_name(&mut self.input).unwrap_or_else(|| name("AS", None, span)));
        self.eat(&["AS"]);
        let mut separator = Token::LParen;
        while let Some(column) = next_name(&mut self.input) {
            self.emit(std::mem::replace(&mut separator, Token::Comma));
            self.output.push(column);
            if self.input.pop_if(|token| token.token == Token::Comma).is_none() {
                self.emit(Token::RParen);
                break;
            }
        }
    }
}

fn as_name(mut token: TokenWithSpan) -> TokenWithSpan {
    if let Token::Word(word) = &mut token.token {
        word.keyword = Keyword::NoKeyword;
    }
    token
}
