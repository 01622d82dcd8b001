//! Colours SQL while it is typed.

use tenon_frontend::lexer::{Kind, lex};
use tenon_frontend::parse::is_keyword;

use crate::screen::{Screen, Style};
use crate::script::is_command;

/// The words that a statement starts with.
pub const STATEMENT_STARTS: &[&str] = &[
    "ALTER",
    "CACHE",
    "CLEAR",
    "COMPARE",
    "COPY",
    "CREATE",
    "DELETE",
    "DESCRIBE",
    "DIAGNOSE",
    "DROP",
    "EXPLAIN",
    "FROM",
    "INSERT",
    "MERGE",
    "OPTIMIZE",
    "REFRESH",
    "RESET",
    "RESTORE",
    "SELECT",
    "SET",
    "SHOW",
    "SOURCE",
    "SUGGEST",
    "SUMMARIZE",
    "TABLE",
    "TRUNCATE",
    "UNCACHE",
    "UPDATE",
    "USE",
    "VACUUM",
    "VALUES",
    "WITH",
];

/// The other words of statements that are no queries. The parser's keywords are those of queries.
pub const STATEMENT_WORDS: &[&str] = &[
    "ANALYZE",
    "COLUMNS",
    "CONSTRAINT",
    "DATABASES",
    "DETAIL",
    "DIFFERENCE",
    "DIRECTORY",
    "DRY",
    "EVOLUTION",
    "EXTENDED",
    "FAIL",
    "FORMATTED",
    "FUNCTION",
    "FUNCTIONS",
    "HISTORY",
    "HOURS",
    "IF",
    "INTO",
    "LAZY",
    "LOCATION",
    "MATCHED",
    "OPTIONS",
    "OVERWRITE",
    "PARTITIONED",
    "QUERY",
    "REPLACE",
    "RETAIN",
    "RUN",
    "SCHEMA",
    "TABLES",
    "TEMP",
    "TEMPORARY",
    "TO",
    "TOLERANCE",
    "VIEW",
    "VIEWS",
    "ZORDER",
];

/// The words of joins that the parser lets be names too.
pub const JOIN_WORDS: &[&str] = &[
    "APPROX",
    "ASOF",
    "DISTANCE",
    "EXACT",
    "MATCH_CONDITION",
    "NEAREST",
    "SIMILARITY",
];

/// Whether `word` is one of a join's, which only its neighbours tell.
fn is_join_word(previous: &str, word: &str, next: &str) -> bool {
    let [previous, word, next] = [previous, word, next].map(str::to_ascii_uppercase);
    match word.as_str() {
        "ASOF" => next == "JOIN",
        "MATCH_CONDITION" => next == "(",
        "APPROX" | "EXACT" => next == "NEAREST",
        "NEAREST" => previous == "APPROX" || previous == "EXACT",
        "DISTANCE" | "SIMILARITY" => {
            previous == "BY" && next.starts_with(char::is_alphabetic) && !is_keyword(&next)
        }
        _ => false,
    }
}

/// `entry` with a colour for each kind of lexeme.
pub fn colored(entry: &str, screen: Screen) -> String {
    if is_command(entry) && !entry.contains('\n') {
        let (name, argument) = entry.split_at(entry.trim_end().find(' ').unwrap_or(entry.len()));
        return format!("{}{argument}", screen.paint(Style::KEYWORD, name));
    }
    let mut colored = String::new();
    let mut previous = ";";
    let mut depth = 0;
    // The depth in parentheses of the outermost query that has not ended.
    let mut query_depth = None;
    for lexeme in lex(entry) {
        let rest = entry[lexeme.range.end..].trim_start();
        let next = lex(rest).next().map_or("", |next| &rest[next.range]);
        let text = &entry[lexeme.range];
        let is_among = |words: &[&str]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
        depth += i32::from(text == "(") - i32::from(text == ")");
        query_depth = query_depth.filter(|&own| text != ";" && own <= depth);
        if is_among(&["SELECT"]) {
            query_depth.get_or_insert(depth);
        }
        // Within a query, words such as `source` and `view` are the names of columns.
        let is_in_query = query_depth.is_some();
        let style = match lexeme.kind {
            Kind::Word if previous == "." => None,
            Kind::Word if is_keyword(text) || is_join_word(previous, text, next) => {
                Some(Style::KEYWORD)
            }
            Kind::Word
                if !is_in_query && (is_among(STATEMENT_STARTS) || is_among(STATEMENT_WORDS)) =>
            {
                Some(Style::KEYWORD)
            }
            Kind::Text => Some(Style::TEXT),
            Kind::Number => Some(Style::NUMBER),
            Kind::Hint => Some(Style::HINT),
            Kind::Comment => Some(Style::DIM),
            Kind::Word | Kind::QuotedName | Kind::Space | Kind::Symbol => None,
        };
        colored.push_str(&style.map_or(text.into(), |style| screen.paint(style, text)));
        if lexeme.kind != Kind::Space {
            previous = text;
        }
    }
    colored
}
