//! What can be told of a half-typed statement from its lexemes: which relations it names, and where
//! the cursor is. The parser is of no use here, since it refuses what is unfinished.

use tenon_frontend::bind::file_name;
use tenon_frontend::lexer::{Kind, lex, unquote_name, unquote_text};
use tenon_frontend::parse::is_keyword;

/// The words after which a comma no longer separates relations.
const FROM_ENDS: &[&str] = &[
    "SELECT",
    "WHERE",
    "GROUP",
    "HAVING",
    "ORDER",
    "SORT",
    "LIMIT",
    "QUALIFY",
    "WINDOW",
    "UNION",
    "EXCEPT",
    "INTERSECT",
];

/// A lexeme that is no space or comment.
#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    start: usize,
}

impl Token<'_> {
    /// Whether this is one of `texts`, in any letter case.
    pub fn is(&self, texts: &[&str]) -> bool {
        texts
            .iter()
            .any(|text| text.eq_ignore_ascii_case(self.text))
    }

    /// The name that this stands for, if it is one.
    pub fn name(&self) -> Option<String> {
        match self.kind {
            Kind::Word if !is_keyword(self.text) => Some(self.text.to_string()),
            Kind::QuotedName => Some(unquote_name(self.text)),
            _ => None,
        }
    }
}

/// A table, file, function or subquery in a `FROM`.
pub struct Relation<'a> {
    /// Its alias, or else its own name.
    pub name: Option<String>,
    /// As it is written, with its alias.
    pub text: &'a str,
    pub is_before_cursor: bool,
    /// The token of the `(` that it stands in.
    block: Option<usize>,
}

/// The statement around the cursor, without the word that is being completed.
pub struct Outline<'a> {
    entry: &'a str,
    tokens: Vec<Token<'a>>,
    /// How many tokens come before the cursor.
    cursor: usize,
    /// The tokens of the `(` that are open at the cursor, outermost first.
    open: Vec<usize>,
    relations: Vec<Relation<'a>>,
    /// Whether a relation should come at the cursor.
    pub expects_relation: bool,
}

/// The statement, or what is in one pair of its parentheses.
#[derive(Default)]
struct Block {
    opener: Option<usize>,
    is_query: bool,
    is_in_from: bool,
}

impl<'a> Outline<'a> {
    /// The outline of `entry` without the bytes from `gap_start` to `gap_end`.
    pub fn new(entry: &'a str, gap_start: usize, gap_end: usize) -> Self {
        let tokens_of = |start: usize, end: usize| {
            let text = &entry[start..end];
            let lexemes = lex(text).filter(|l| {
                l.is_closed && !matches!(l.kind, Kind::Space | Kind::Comment | Kind::Hint)
            });
            lexemes.map(move |l| Token {
                kind: l.kind,
                start: start + l.range.start,
                text: &text[l.range],
            })
        };
        let mut tokens: Vec<_> = tokens_of(0, gap_start).collect();
        tokens.drain(
            ..tokens
                .iter()
                .rposition(|token| token.text == ";")
                .map_or(0, |end| end + 1),
        );
        let cursor = tokens.len();
        tokens.extend(tokens_of(gap_end, entry.len()).take_while(|token| token.text != ";"));
        let mut outline = Self {
            entry,
            tokens,
            cursor,
            open: Vec::new(),
            relations: Vec::new(),
            expects_relation: false,
        };
        outline.find_relations();
        outline
    }

    /// The tokens before the cursor.
    pub fn before(&self) -> &[Token<'a>] {
        &self.tokens[..self.cursor]
    }

    /// If the cursor is in the list of a `USING`, what is in that list so far.
    pub fn using_list(&self) -> Option<&[Token<'a>]> {
        let opener = *self.open.last()?;
        self.tokens[opener.checked_sub(1)?]
            .is(&["USING"])
            .then(|| &self.tokens[opener..self.cursor])
    }

    /// The relations whose columns can be named at the cursor.
    pub fn visible(&self) -> impl DoubleEndedIterator<Item = &Relation<'a>> {
        self.relations.iter().filter(|relation| {
            relation
                .block
                .is_none_or(|opener| self.open.contains(&opener))
        })
    }

    /// The relations that a `USING` at the cursor joins, in order.
    pub fn joined(&self) -> impl Iterator<Item = &Relation<'a>> {
        let block = self.open.iter().rev().nth(1).copied();
        self.relations
            .iter()
            .filter(move |relation| relation.block == block && relation.is_before_cursor)
    }

    /// The relations before the cursor in its own `FROM`.
    pub fn preceding(&self) -> impl Iterator<Item = &Relation<'a>> {
        let block = self.open.last().copied();
        self.relations
            .iter()
            .filter(move |relation| relation.block == block && relation.is_before_cursor)
    }

    /// The relation that `name` stands for at the cursor, or else anywhere in the statement.
    pub fn named(&self, name: &str) -> Option<&Relation<'a>> {
        let is_named = |relation: &&Relation| {
            relation
                .name
                .as_ref()
                .is_some_and(|own| own.to_lowercase() == name.to_lowercase())
        };
        self.visible()
            .rev()
            .find(is_named)
            .or_else(|| self.relations.iter().find(is_named))
    }

    /// The name and the text of each `name AS (…)` of the first `WITH` that ends before the cursor.
    pub fn definitions(&self) -> Vec<(String, &'a str)> {
        let mut definitions = Vec::new();
        let Some(with) = self.before().iter().position(|token| token.is(&["WITH"])) else {
            return definitions;
        };
        let mut start = with + 1 + usize::from(self.is_at(with + 1, "RECURSIVE"));
        while let Some(name) = self.tokens.get(start).and_then(Token::name) {
            let keyword = self.after_parentheses(start + 1).unwrap_or(start + 1);
            let Some(end) = self
                .after_parentheses(keyword + 1)
                .filter(|&end| end <= self.cursor)
            else {
                break;
            };
            definitions.push((name, self.text(start, end)));
            if !self.is_at(end, ",") {
                break;
            }
            start = end + 1;
        }
        definitions
    }

    fn find_relations(&mut self) {
        let mut blocks = vec![Block {
            is_query: true,
            ..Block::default()
        }];
        for at in 0..self.tokens.len() {
            let token = self.tokens[at];
            let depth = blocks.len() - 1;
            let block = &mut blocks[depth];
            // There is a FROM in `extract(year FROM d)` and in `IS DISTINCT FROM` too.
            let starts_from = token.is(&["FROM"])
                && (block.is_query || block.opener.is_some_and(|opener| opener + 1 == at))
                && !(at > 0 && self.is_at(at - 1, "DISTINCT"));
            block.is_query |= token.is(&["SELECT"]);
            block.is_in_from = starts_from || (block.is_in_from && !token.is(FROM_ENDS));
            let precedes_relation =
                starts_from || token.is(&["JOIN"]) || (block.is_in_from && token.text == ",");
            if precedes_relation {
                self.relations
                    .extend(self.relation_at(at + 1, block.opener));
            } else if token.text == "(" {
                blocks.push(Block {
                    opener: Some(at),
                    ..Block::default()
                });
            } else if token.text == ")" && depth > 0 {
                blocks.pop();
            }
            if at + 1 == self.cursor {
                self.open = blocks.iter().filter_map(|block| block.opener).collect();
                self.expects_relation = precedes_relation;
            }
        }
    }

    fn relation_at(&self, start: usize, block: Option<usize>) -> Option<Relation<'a>> {
        let first = self.tokens.get(start)?;
        let (mut name, mut end) = match first.kind {
            Kind::Text => (Some(file_name(&unquote_text(first.text))), start + 1),
            Kind::Symbol => (None, self.after_parentheses(start)?),
            _ => (
                Some(first.name().unwrap_or_else(|| first.text.to_string())),
                start + 1,
            ),
        };
        while let Some(part) = self
            .tokens
            .get(end + 1)
            .and_then(Token::name)
            .filter(|_| self.is_at(end, "."))
        {
            (name, end) = (Some(part), end + 2);
        }
        end = self.after_parentheses(end).unwrap_or(end);
        let alias_at = end + usize::from(self.is_at(end, "AS"));
        if let Some(alias) = self.tokens.get(alias_at).and_then(Token::name) {
            (name, end) = (
                Some(alias),
                self.after_parentheses(alias_at + 1).unwrap_or(alias_at + 1),
            );
        }
        // A subquery that is being typed has no columns yet.
        let is_around_cursor = start < self.cursor && self.cursor < end;
        (!is_around_cursor).then(|| Relation {
            name,
            text: self.text(start, end),
            is_before_cursor: end <= self.cursor,
            block,
        })
    }

    fn is_at(&self, at: usize, text: &str) -> bool {
        self.tokens.get(at).is_some_and(|token| token.is(&[text]))
    }

    /// The token after the `)` that closes a `(` at `opener`.
    fn after_parentheses(&self, opener: usize) -> Option<usize> {
        let mut depth = 0;
        let closes = |token: &Token| {
            depth += i32::from(token.text == "(") - i32::from(token.text == ")");
            depth == 0
        };
        self.is_at(opener, "(")
            .then(|| self.tokens[opener..].iter().position(closes))?
            .map(|inside| opener + inside + 1)
    }

    fn text(&self, start: usize, end: usize) -> &'a str {
        let last = self.tokens[end - 1];
        &self.entry[self.tokens[start].start..last.start + last.text.len()]
    }
}
