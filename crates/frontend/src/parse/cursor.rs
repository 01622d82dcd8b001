//! Reads the small pieces of a statement straight from its tokens.

use sqlparser::tokenizer::{Token, TokenWithSpan};
use tenon_compute::{Error, Result};

use super::tokens::{as_operator, is_any, tokenize_with_offsets};
use super::{at, query_from_tokens, unexpected};
use crate::syntax::{At, Options, Query, TableName};

pub struct Cursor<'a> {
    text: &'a str,
    tokens: Vec<TokenWithSpan>,
    offsets: Vec<usize>,
    next: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Result<Self> {
        let (tokens, offsets) = tokenize_with_offsets(text)?;
        Ok(Self { text, tokens, offsets, next: 0 })
    }

    pub fn ahead(&self, distance: usize) -> &Token {
        self.tokens.get(self.next + distance).map_or(&Token::EOF, |token| &token.token)
    }

    pub fn is_at_end(&self) -> bool {
        self.next >= self.tokens.len()
    }

    pub fn place(&self) -> At {
        let location =
            self.tokens.get(self.next).map(|token| token.span.start).or(self.tokens.last().map(|token| token.span.end));
        location.map(at).unwrap_or_default()
    }

    pub fn expected(&self, what: &str) -> Error {
        unexpected(self.tokens.get(self.next).unwrap_or(&TokenWithSpan::new_eof()), what).at(self.place().0)
    }

    pub fn unsupported(&self, what: &str) -> Error {
        Error::unsupported(what).at(self.place().0)
    }

    /// Whether `words` come next. They are separated by spaces, and each may list alternatives with `|`.
    pub fn sees(&self, words: &str) -> bool {
        words
            .split(' ')
            .enumerate()
            .all(|(distance, word)| is_any(self.ahead(distance), &word.split('|').collect::<Vec<_>>()))
    }

    /// Passes over `words` if they come next.
    pub fn eat(&mut self, words: &str) -> bool {
        let is_next = self.sees(words);
        self.next += if is_next { words.split(' ').count() } else { 0 };
        is_next
    }

    pub fn expect(&mut self, words: &str) -> Result<()> {
        if self.eat(words) { Ok(()) } else { Err(self.expected(&words.replace('|', " or "))) }
    }

    pub fn eat_token(&mut self, token: &Token) -> bool {
        let is_next = self.ahead(0) == token;
        self.next += usize::from(is_next);
        is_next
    }

    pub fn word(&mut self) -> Result<String> {
        let Token::Word(word) = self.ahead(0).clone() else { return Err(self.expected("a name")) };
        self.next += 1;
        Ok(word.value)
    }

    pub fn string(&mut self) -> Result<String> {
        let Token::SingleQuotedString(text) = self.ahead(0).clone() else {
            return Err(self.expected("a string in quotes"));
        };
        self.next += 1;
        Ok(text)
    }

    /// Whatever single token comes next, as text.
    pub fn any_token(&mut self) -> Result<String> {
        if self.is_at_end() {
            return Err(self.expected("a name"));
        }
        self.string().or_else(|_| self.word()).or_else(|_| {
            self.next += 1;
            Ok(self.tokens[self.next - 1].to_string())
        })
    }

    pub fn table_name(&mut self) -> Result<TableName> {
        let (at, mut parts) = (self.place(), vec![self.word()?]);
        while self.eat_token(&Token::Period) {
            parts.push(self.word()?);
        }
        Ok(TableName { parts, at })
    }

    /// `(item, …)`.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if !self.eat_token(&Token::LParen) {
            return Err(self.expected("'('"));
        }
        let mut items = vec![item(self)?];
        while self.eat_token(&Token::Comma) {
            items.push(item(self)?);
        }
        if self.eat_token(&Token::RParen) { Ok(items) } else { Err(self.expected("',' or ')'")) }
    }

    /// `(key 'value', key = value)`. A key alone means true.
    pub fn options(&mut self) -> Result<Options> {
        self.list(|cursor| {
            let key = cursor.string().or_else(|_| cursor.table_name().map(|name| name.parts.join(".")))?;
            cursor.next += usize::from(as_operator(cursor.ahead(0)) == Some("="));
            let value = if matches!(cursor.ahead(0), Token::Comma | Token::RParen) {
                "true".to_string()
            } else {
                cursor.any_token()?
            };
            Ok((key, value))
        })
    }

    /// The tokens up to the comma or parenthesis that ends an item of a list.
    pub fn list_item(&mut self) -> Vec<Token> {
        let (start, mut depth) = (self.next, 0_isize);
        while !self.is_at_end() && (depth > 0 || !matches!(self.ahead(0), Token::Comma | Token::RParen)) {
            depth += match (self.ahead(0), as_operator(self.ahead(0))) {
                (Token::LParen, _) | (_, Some("<")) => 1,
                (Token::RParen, _) => -1,
                (_, Some(closing @ (">" | ">>" | ">>>"))) => -(closing.len() as isize),
                _ => 0,
            };
            self.next += 1;
        }
        self.tokens[start..self.next].iter().map(|token| token.token.clone()).collect()
    }

    /// Whether a query comes next, perhaps in parentheses.
    pub fn sees_query(&self) -> bool {
        let first = (0..).map(|distance| self.ahead(distance)).find(|token| **token != Token::LParen);
        first.is_some_and(|token| is_any(token, &["SELECT", "WITH", "VALUES", "FROM", "TABLE"]))
    }

    /// The text from here to the end.
    pub fn remaining_text(&self) -> &'a str {
        let end = self.offsets.get(self.tokens.len()).copied().unwrap_or(self.text.len());
        self.text[self.offsets.get(self.next).map_or(end, |start| end.min(*start))..end].trim_end()
    }

    /// The query that makes up the rest of the statement.
    pub fn query(&mut self) -> Result<Query> {
        if !self.sees_query() {
            return Err(self.expected("a query"));
        }
        query_from_tokens(self.tokens.split_off(self.next))
    }

    /// `(query)`.
    pub fn query_in_parentheses(&mut self) -> Result<Query> {
        let (start, mut depth) = (self.next, 0);
        while self.next == start || depth > 0 {
            match self.ahead(0) {
                Token::LParen => depth += 1,
                Token::RParen => depth -= 1,
                Token::EOF => return Err(self.expected("')'")),
                _ => {}
            }
            self.next += 1;
        }
        query_from_tokens(self.tokens[start..self.next].to_vec())
    }
}
