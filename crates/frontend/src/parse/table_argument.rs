//! A table as the argument of a table function: `f(TABLE(orders) PARTITION BY day ORDER BY id)`.

use std::sync::Arc;

use sqlparser::tokenizer::Token;
use tenon_compute::Result;

use super::cursor::Cursor;
use super::syntax_error;
use crate::syntax::{Expr, ExprKind, Relation, TableArgument};

impl Cursor<'_, '_> {
    /// An argument, which may be a table and may have a name.
    pub fn table_function_argument(&mut self) -> Result<Expr> {
        let at = self.place();
        if *self.ahead(1) == Token::RArrow {
            let name = self.word()?;
            self.advance();
            let value = if self.sees_call("TABLE") {
                self.table_argument()?
            } else {
                self.expression()?
            };
            let kind = ExprKind::NamedArgument(name, Box::new(value));
            return Ok(Expr { kind, at });
        }
        if self.sees_call("TABLE") {
            return self.table_argument();
        }
        self.argument()
    }

    fn table_argument(&mut self) -> Result<Expr> {
        let at = self.place();
        self.expect("TABLE")?;
        let query = if self.sees_subquery() {
            self.parenthesized(Self::query)?
        } else {
            Arc::new(Relation::Named(self.parenthesized(Self::path)?, at))
        };
        let is_single = self.eat("WITH SINGLE PARTITION");
        let mut partition = Vec::new();
        if !is_single && self.eat("PARTITION|DISTRIBUTE BY") {
            partition = self.one_or_several(Self::expression)?;
        }
        let mut order = Vec::new();
        if self.eat("ORDER|SORT BY") {
            if !is_single && partition.is_empty() {
                let message = "ORDER BY follows PARTITION BY or WITH SINGLE PARTITION here.";
                return Err(syntax_error(message, at));
            }
            order = self.one_or_several(Self::ordering)?;
        }
        let kind = ExprKind::Table(Box::new(TableArgument {
            query,
            partition,
            order,
        }));
        Ok(Expr { kind, at })
    }

    /// Several keys need parentheses, since a comma also starts the next argument.
    fn one_or_several<T>(&mut self, key: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if *self.ahead(0) == Token::LParen {
            self.list(key)
        } else {
            Ok(vec![key(self)?])
        }
    }
}
