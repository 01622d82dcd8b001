//! What Tab offers.

use std::collections::HashSet;

use rustyline::completion::Pair;
use tenon_compute::{function, quote_name};
use tenon_engine::setting_names;
use tenon_frontend::bind::hint_names;
use tenon_frontend::lexer::{Kind, lex};
use tenon_frontend::parse::KEYWORDS;
use tenon_render::{Format, printable};

use super::complete_join::{self, Side};
use super::complete_path::{bare_path, in_text};
use super::highlight::{JOIN_WORDS, STATEMENT_STARTS, STATEMENT_WORDS};
use super::outline::{Outline, Relation, Token};
use crate::backend::{Backend, ColumnInfo};
use crate::commands::{self, COMMANDS, Takes};
use crate::file_views::spelled;
use crate::{help, script, variables};

/// What most often follows a value or a relation. These are tried before the other keywords.
const LIKELY_KEYWORDS: &[&str] = &[
    "AND", "ANTI", "AS", "BETWEEN", "CROSS", "DESC", "FROM", "FULL", "GROUP BY", "HAVING", "IN",
    "INNER", "IS", "JOIN", "LEFT", "LIKE", "LIMIT", "NOT", "ON", "OR", "ORDER BY", "OUTER",
    "RIGHT", "SELECT", "SEMI", "UNION", "USING", "WHERE",
];
/// The keywords that a value follows.
const BEFORE_VALUE: &[&str] = &[
    "SELECT", "DISTINCT", "WHERE", "ON", "AND", "OR", "NOT", "BY", "HAVING", "QUALIFY", "CASE",
    "WHEN", "THEN", "ELSE", "BETWEEN", "LIKE", "FROM",
];
/// The words that a table's name follows, outside `FROM`.
const BEFORE_TABLE: &[&str] = &[
    "TABLE",
    "VIEW",
    "DESCRIBE",
    "SUMMARIZE",
    "INTO",
    "OVERWRITE",
    "COPY",
    "REFRESH",
    "EXISTS",
    "COMPARE",
    "UPDATE",
    "OPTIMIZE",
    "RESTORE",
    "VACUUM",
    "HISTORY",
    "DETAIL",
];
/// Before `FROM` is typed, the columns of all tables are offered. Each may mean opening a file.
const MAX_TABLES_OPENED: usize = 20;

/// Where the text to replace starts, and what could replace it.
pub type Offer = (usize, Vec<Pair>);

/// What could be typed at `cursor` in `entry`.
pub fn complete(entry: &str, cursor: usize, backend: &Backend) -> Offer {
    let (start, mut candidates) = offer(entry, cursor, backend);
    let mut seen = HashSet::new();
    // The editor prints what it inserts, so a name with a control character cannot be offered.
    candidates.retain(|pair| {
        printable(&pair.replacement) == pair.replacement && seen.insert(pair.display.clone())
    });
    candidates
        .iter_mut()
        .for_each(|pair| pair.display = printable(&pair.display).into_owned());
    (start, candidates)
}

fn offer(entry: &str, cursor: usize, backend: &Backend) -> Offer {
    let line_start = entry[..cursor].rfind('\n').map_or(0, |at| at + 1);
    let line = entry[line_start..cursor].trim_start();
    if line.is_empty() {
        // Where a terminal does not mark a paste, its indentation arrives as Tab.
        return (cursor, vec![pair("", "    ".to_string())]);
    }
    if line.starts_with('.') && !script::is_unfinished(&entry[..line_start]) {
        return in_command(line, cursor, backend);
    }
    let Some(current) = lex(entry).find(|lexeme| lexeme.range.end >= cursor) else {
        return (cursor, Vec::new());
    };
    let start = current.range.start;
    let typed = &entry[current.range.start..cursor];
    let is_inside = !current.is_closed || cursor < current.range.end;
    match current.kind {
        Kind::Text if is_inside => in_text(typed, cursor, !current.is_closed),
        Kind::Hint if is_inside => in_hint(&Outline::new(entry, start, cursor), typed, cursor),
        Kind::QuotedName if !current.is_closed => {
            in_statement(entry, start, cursor, cursor, backend)
        }
        Kind::Word => in_statement(entry, start, cursor, current.range.end, backend),
        Kind::Space | Kind::Symbol | Kind::Number => {
            in_statement(entry, cursor, cursor, cursor, backend)
        }
        Kind::Text | Kind::Hint | Kind::QuotedName | Kind::Comment => (cursor, Vec::new()),
    }
}

fn in_command(line: &str, cursor: usize, backend: &Backend) -> Offer {
    let Some((name, typed)) = line[1..]
        .split_once(' ')
        .map(|(name, typed)| (name, typed.trim_start()))
    else {
        return (
            cursor + 1 - line.len(),
            words(&line[1..], COMMANDS.iter().map(|command| command.name), " "),
        );
    };
    let candidates = match commands::find(name).map_or(Takes::Nothing, |command| command.takes) {
        Takes::Path => return bare_path(typed, cursor),
        Takes::Format => words(typed, Format::ALL.map(Format::name), ""),
        Takes::Switch => words(typed, ["on", "off"], ""),
        Takes::Table => names(typed, backend.table_names().unwrap_or_default()),
        Takes::Topic if typed.is_empty() => words(typed, help::TOPICS.map(|(name, _)| name), ""),
        Takes::Topic => words(
            typed,
            help::TOPICS
                .map(|(name, _)| name)
                .into_iter()
                .chain(function_names()),
            "",
        ),
        Takes::Number | Takes::Nothing => Vec::new(),
    };
    (cursor - typed.len(), candidates)
}

fn in_hint(outline: &Outline, hint: &str, cursor: usize) -> Offer {
    let typed = &hint[hint
        .trim_end_matches(|c: char| c.is_alphanumeric() || c == '_')
        .len()..];
    let candidates = if hint.rfind('(') > hint.rfind(')') {
        names(
            typed,
            outline
                .visible()
                .filter_map(|relation| relation.name.clone()),
        )
    } else {
        words(typed, hint_names(), "(")
    };
    (cursor - typed.len(), candidates)
}

/// The word from `start` to `end` is being typed.
fn in_statement(entry: &str, start: usize, cursor: usize, end: usize, backend: &Backend) -> Offer {
    let outline = Outline::new(entry, start, end);
    let typed = &entry[start..cursor];
    let last_run = entry[..cursor]
        .rsplit(char::is_whitespace)
        .next()
        .unwrap_or_default();
    let scope = Scope {
        outline: &outline,
        backend,
    };
    let candidates = match outline.before() {
        [] => keywords(typed, STATEMENT_STARTS),
        [first, ..] if first.is(&["SOURCE"]) => return bare_path(last_run, cursor),
        [first, ..] if first.is(&["SET", "RESET"]) => {
            let settings = setting_names()
                .filter(|name| !name.contains(".debug.") || last_run.contains(".debug"));
            return (cursor - last_run.len(), words(last_run, settings, ""));
        }
        [.., qualifier, dot] if dot.text == "." => names(typed, scope.columns_under(qualifier)),
        [.., last] if last.is(&["FUNCTION"]) => words(typed, function_names(), ""),
        [first] if first.is(&["SUGGEST"]) => keywords(typed, &["JOIN"]),
        [first, _] if first.is(&["COMPARE"]) => keywords(typed, &["WITH"]),
        [.., last] if last.is(&["ON"]) && typed.is_empty() => {
            first_offer([&|| scope.conditions(), &|| scope.values(typed)])
        }
        [first, .., last] if first.is(&["COMPARE"]) && last.is(&["ON"]) => {
            keywords(typed, &["DIFFERENCE"])
        }
        before if outline.expects_relation || expects_table(before) => {
            first_offer([&|| names(typed, scope.tables()), &|| scope.keywords(typed)])
        }
        [.., last] => match outline.using_list() {
            Some(listed) => names(typed, scope.shared_columns(listed)),
            None if expects_value(last, outline.before()) => scope.values(typed),
            None => scope.keywords(typed),
        },
    };
    (start, candidates)
}

/// Whether a table's name follows `before`, outside `FROM`.
fn expects_table(before: &[Token]) -> bool {
    match before {
        [first, .., last] if first.is(&["COMPARE"]) && last.is(&["WITH"]) => true,
        [first, _, _, last] if first.is(&["SUGGEST"]) => last.is(&[","]),
        [first, .., last] if first.is(&["MERGE"]) && last.is(&["USING"]) => true,
        // In a `MERGE`, `SET` follows.
        [_, .., last] if last.is(&["UPDATE"]) => false,
        _ => before.last().is_some_and(|last| last.is(BEFORE_TABLE)),
    }
}

fn expects_value(last: &Token, before: &[Token]) -> bool {
    let is_all_columns = || {
        before
            .iter()
            .rev()
            .nth(1)
            .is_some_and(|token| token.is(&["SELECT", "DISTINCT", ",", "."]))
    };
    match last.text {
        ")" | "]" => false,
        "*" => !is_all_columns(),
        _ => last.kind == Kind::Symbol || last.is(BEFORE_VALUE),
    }
}

/// The names that a statement can use.
struct Scope<'a> {
    outline: &'a Outline<'a>,
    backend: &'a Backend,
}

impl Scope<'_> {
    fn tables(&self) -> Vec<String> {
        let defined = self.outline.definitions().into_iter().map(|(name, _)| name);
        defined
            .chain(self.backend.table_names().unwrap_or_default())
            .collect()
    }

    fn columns(&self, relation: &str) -> Vec<String> {
        self.described(relation)
            .into_iter()
            .map(|column| column.name)
            .collect()
    }

    fn conditions(&self) -> Vec<Pair> {
        let side = |relation: &Relation| Side::new(relation, self.described(relation.text));
        let sides: Option<Vec<Side>> = self.outline.preceding().map(side).collect();
        let conditions = complete_join::conditions(&sides.unwrap_or_default());
        conditions
            .iter()
            .map(|condition| pair(condition, condition.clone()))
            .collect()
    }

    /// The columns of what is written as `relation`. One that cannot be read has none.
    fn described(&self, relation: &str) -> Vec<ColumnInfo> {
        let definitions: Vec<_> = self
            .outline
            .definitions()
            .into_iter()
            .map(|(_, text)| text)
            .collect();
        let with = if definitions.is_empty() {
            String::new()
        } else {
            format!("WITH {}", definitions.join(", "))
        };
        let query = variables::substitute(
            &format!("{with} SELECT * FROM {relation}"),
            &|key| self.backend.setting(key),
            &|_, _| (),
        );
        query
            .and_then(|query| self.backend.columns(&query))
            .unwrap_or_default()
    }

    /// The columns after `qualifier.`. An alias that no `FROM` has yet is likely the start of a
    /// table's name.
    fn columns_under(&self, qualifier: &Token) -> Vec<String> {
        let name = qualifier
            .name()
            .unwrap_or_else(|| qualifier.text.to_string());
        if let Some(relation) = self.outline.named(&name) {
            return self.columns(relation.text);
        }
        let table = self
            .tables()
            .into_iter()
            .filter(|table| starts_alike(table, &name))
            .min_by_key(String::len);
        table
            .map(|table| self.columns(&quote_name(&table)))
            .unwrap_or_default()
    }

    /// The columns that both sides of a join have, and that are not `listed` yet.
    fn shared_columns(&self, listed: &[Token]) -> Vec<String> {
        let mut sides: Vec<_> = self
            .outline
            .joined()
            .map(|relation| self.columns(relation.text))
            .collect();
        let mut right = sides.pop().unwrap_or_default();
        let left: HashSet<_> = sides
            .iter()
            .flatten()
            .map(|name| name.to_lowercase())
            .collect();
        let listed: HashSet<_> = listed
            .iter()
            .filter_map(Token::name)
            .map(|name| name.to_lowercase())
            .collect();
        right.retain(|name| {
            left.contains(&name.to_lowercase()) && !listed.contains(&name.to_lowercase())
        });
        right
    }

    /// What could start a value. There are hundreds of functions, so they do not crowd out a column
    /// that fits.
    fn values(&self, typed: &str) -> Vec<Pair> {
        let relations: Vec<&Relation> = self.outline.visible().collect();
        let mut own: Vec<_> = relations
            .iter()
            .flat_map(|relation| self.columns(relation.text))
            .collect();
        if relations.is_empty() {
            own.extend(
                self.tables()
                    .iter()
                    .take(MAX_TABLES_OPENED)
                    .flat_map(|table| self.columns(&quote_name(table))),
            );
        }
        let aliases = self
            .outline
            .before()
            .windows(2)
            .filter(|pair| pair[0].is(&["AS"]))
            .filter_map(|pair| pair[1].name());
        let mut candidates = names(typed, own.into_iter().chain(aliases));
        let qualifiers = names(
            typed,
            relations
                .iter()
                .filter_map(|relation| relation.name.clone()),
        );
        candidates.retain(|candidate| {
            qualifiers
                .iter()
                .all(|qualifier| qualifier.display != candidate.display)
        });
        candidates.extend(
            qualifiers
                .into_iter()
                .map(|name| pair(&(name.display + "."), name.replacement + ".")),
        );
        if !typed.is_empty()
            && (candidates.is_empty() || function::lookup(&typed.to_lowercase()).is_some())
        {
            candidates.extend(words(typed, function_names(), "("));
            candidates.extend(keywords(
                typed,
                &[
                    "CASE", "DISTINCT", "EXISTS", "FALSE", "INTERVAL", "NOT", "NULL", "SELECT",
                    "TRUE",
                ],
            ));
        }
        if candidates.is_empty() && !typed.is_empty() {
            self.keywords(typed)
        } else {
            candidates
        }
    }

    fn keywords(&self, typed: &str) -> Vec<Pair> {
        let count = |word| {
            self.outline
                .before()
                .iter()
                .filter(|token| token.is(&[word]))
                .count()
        };
        let in_case: &[&str] = if count("CASE") > count("END") {
            &["WHEN", "THEN", "ELSE", "END"]
        } else {
            &[]
        };
        let is_in_query = count("SELECT") + count("FROM") > 0;
        first_offer([
            &|| keywords(typed, in_case),
            &|| keywords(typed, if is_in_query { LIKELY_KEYWORDS } else { &[] }),
            &|| keywords(typed, &[STATEMENT_WORDS, KEYWORDS, JOIN_WORDS].concat()),
            &|| keywords(typed, STATEMENT_STARTS),
        ])
    }
}

/// The candidates of the first of `offers` that has any.
fn first_offer<const N: usize>(offers: [&dyn Fn() -> Vec<Pair>; N]) -> Vec<Pair> {
    offers
        .iter()
        .map(|offer| offer())
        .find(|candidates| !candidates.is_empty())
        .unwrap_or_default()
}

fn function_names() -> impl Iterator<Item = &'static str> {
    let mut names: Vec<_> = function::all()
        .flat_map(|function| function.names)
        .copied()
        .collect();
    names.sort_unstable();
    names
        .into_iter()
        .filter(|name| name.starts_with(char::is_alphabetic))
}

pub fn pair(display: &str, replacement: String) -> Pair {
    Pair {
        display: display.to_string(),
        replacement,
    }
}

fn starts_alike(word: &str, typed: &str) -> bool {
    word.to_lowercase().starts_with(&typed.to_lowercase())
}

/// Those of `words` that start like `typed`, each to be followed by `suffix`.
fn words<'a>(typed: &str, words: impl IntoIterator<Item = &'a str>, suffix: &str) -> Vec<Pair> {
    words
        .into_iter()
        .filter(|word| starts_alike(word, typed))
        .map(|word| pair(word, format!("{word}{suffix}")))
        .collect()
}

/// Those of `keywords` that start like `typed`, in its letter case.
fn keywords(typed: &str, keywords: &[&str]) -> Vec<Pair> {
    let is_lower = typed.ends_with(char::is_lowercase);
    let cased: Vec<_> = keywords
        .iter()
        .map(|word| {
            if is_lower {
                word.to_lowercase()
            } else {
                word.to_string()
            }
        })
        .collect();
    words(typed, cased.iter().map(String::as_str), " ")
}

/// Those of `names` that start like `typed`, in backticks where they need them or the user has
/// opened one.
fn names(typed: &str, names: impl IntoIterator<Item = String>) -> Vec<Pair> {
    let spell = if typed.starts_with('`') {
        quote_name
    } else {
        spelled
    };
    let typed = typed.trim_start_matches('`');
    names
        .into_iter()
        .filter(|name| starts_alike(name, typed))
        .map(|name| pair(&name, spell(&name)))
        .collect()
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;
    use crate::flags::Flags;

    fn backend() -> Backend {
        let backend = Backend::open(&Flags::parse_from(["tenon"])).unwrap();
        for view in [
            "orders AS SELECT 1 AS order_id, 2 AS customer_id, 3 AS region, 4 AS `unit price`, 5 AS `a\x1b[2J`",
            "customers AS SELECT 1 AS Customer_ID, 2 AS region, 3 AS country",
        ] {
            backend
                .execute(&format!("CREATE TEMP VIEW {view}"))
                .unwrap();
        }
        backend
    }

    /// What could stand in place of the word before the `|`.
    fn offered(backend: &Backend, marked: &str) -> Vec<String> {
        let (_, candidates) =
            complete(&marked.replace('|', ""), marked.find('|').unwrap(), backend);
        candidates
            .into_iter()
            .map(|pair| pair.replacement)
            .collect()
    }

    #[test]
    fn offers_what_fits_the_place() {
        let backend = backend();
        let cases: &[(&str, &[&str])] = &[
            ("sel|", &["select "]),
            ("SELECT 1; DIA|", &["DIAGNOSE "]),
            ("SELECT * FR|", &["FROM "]),
            ("SELECT * FROM orders wh|", &["where "]),
            ("SELECT CASE region wh|", &["when "]),
            ("CREATE TEMP V|", &["VIEW ", "VIEWS ", "VALUES "]),
            ("SELECT * FROM |", &["customers", "orders"]),
            ("SELECT * FROM orders, C|", &["customers"]),
            ("DESCRIBE o|", &["orders"]),
            (
                "SELECT o.| FROM orders o",
                &["order_id", "customer_id", "region", "`unit price`"],
            ),
            ("SELECT o.`u| FROM orders AS o", &["`unit price`"]),
            ("SELECT customers.co|", &["country"]),
            ("SELECT c.co|", &["country"]),
            ("SELECT co|", &["country"]),
            (
                "SELECT * FROM customers c WHERE c|",
                &["Customer_ID", "country", "c."],
            ),
            ("SELECT 1 AS total FROM orders ORDER BY to|", &["total"]),
            ("SELECT extract(year FROM reg|) FROM orders", &["region"]),
            ("SELECT s.| FROM (SELECT region AS r FROM orders) s", &["r"]),
            ("SELECT r.| FROM range(3) r", &["id"]),
            (
                "SELECT * FROM orders x WHERE EXISTS (SELECT x.co| FROM customers x)",
                &["country"],
            ),
            (
                "WITH big AS (SELECT country FROM customers) SELECT b.| FROM big b",
                &["country"],
            ),
            (
                "WITH big AS (SELECT 1), bog(x) AS (SELECT 2) SELECT * FROM b|",
                &["big", "bog"],
            ),
            (
                "SELECT * FROM orders JOIN customers USING (|",
                &["Customer_ID", "region"],
            ),
            (
                "SELECT * FROM orders o\nLEFT JOIN customers c USING (customer_id, |)",
                &["region"],
            ),
            (
                "SELECT * FROM orders o JOIN customers c ON |",
                &["o.customer_id = c.Customer_ID", "o.region = c.region"],
            ),
            (
                "SELECT * FROM orders o JOIN customers c ON cou|",
                &["country"],
            ),
            ("SELECT * FROM orders aso|", &["asof "]),
            (
                "WITH regions AS (SELECT 1 id), t AS (SELECT 2 region_id) FROM t x JOIN regions r ON |",
                &["x.region_id = r.id"],
            ),
            ("SUG|", &["SUGGEST "]),
            ("SUGGEST |", &["JOIN "]),
            ("SUGGEST JOIN orders, c|", &["customers"]),
            ("COMPARE o|", &["orders"]),
            ("COMPARE orders WITH c|", &["customers"]),
            ("COMPARE orders WITH customers TOL|", &["TOLERANCE "]),
            ("MERGE INTO orders USING c|", &["customers"]),
            (
                "MERGE INTO orders USING customers ON true WHEN MATCHED THEN UPD|",
                &["UPDATE "],
            ),
            ("SELECT coale| FROM orders", &["coalesce("]),
            ("SELECT /*+ ASSERT_U|", &["ASSERT_UNIQUE("]),
            (
                "SELECT /*+ BROADCAST(|) */ * FROM orders o JOIN customers",
                &["o", "customers"],
            ),
            (
                "SET spark.sql.auto|",
                &["spark.sql.autoBroadcastJoinThreshold"],
            ),
            ("SELECT * FROM 'Cargo.t|", &["Cargo.toml'"]),
            ("SELECT * FROM 'src/pro|' p", &["progress.rs", "prompt/"]),
            ("source src/ma|", &["main.rs"]),
            (".sch|", &["schema "]),
            (".format v|", &["vertical"]),
            (".read Cargo.l|", &["Cargo.lock"]),
            ("SELECT 1 -- sel|", &[]),
            ("SELECT\n|", &["    "]),
        ];
        for (marked, expected) in cases {
            assert_eq!(offered(&backend, marked), *expected, "{marked}");
        }
    }

    #[test]
    fn replaces_only_text_before_the_cursor_wherever_that_is() {
        let backend = backend();
        let whole = "WITH é(x) AS (SELECT r'\\', 'ü''/\\'') SELECT /*+ MERGE(é) */ `a``b`.*, 1.5 FROM (é) JOIN t.u USING (x));\n.read ü";
        let cuts: Vec<_> = (0..=whole.len())
            .filter(|&at| whole.is_char_boundary(at))
            .collect();
        for &cursor in &cuts {
            for (entry, cursor) in [
                (whole, cursor),
                (&whole[..cursor], cursor),
                (&whole[cursor..], whole.len() - cursor),
            ] {
                let (start, _) = complete(entry, cursor, &backend);
                assert!(
                    start <= cursor && entry.is_char_boundary(start),
                    "{entry} at {cursor}"
                );
            }
        }
    }
}
