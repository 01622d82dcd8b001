//! `DIAGNOSE`, `COMPARE` and `SUGGEST JOIN`.

use sqlparser::tokenizer::Token;
use tenon_compute::{Error, Result};

use crate::parse::cursor::Cursor;
use crate::parse::syntax_error;
use crate::syntax::{
    Comparison, ComparisonOutput, Diagnosed, Inquiry, Query, Statement, TableBody,
};

impl Cursor<'_, '_> {
    pub(super) fn diagnose(&mut self) -> Result<Inquiry> {
        let is_extended = self.eat("EXTENDED");
        let subject = (!self.is_at_end()).then(|| self.diagnosed()).transpose()?;
        Ok(Inquiry::Diagnose {
            subject,
            is_extended,
        })
    }

    fn diagnosed(&mut self) -> Result<Diagnosed> {
        let place = self.place();
        let is_write = self.sees("INSERT|CREATE|COPY") || self.sees_merge() || self.has_insert();
        if !is_write {
            return self.query_or_table().map(Diagnosed::Query);
        }
        Ok(match &self.statement()? {
            Statement::Insert(insert) => Diagnosed::Query(insert.query.clone()),
            Statement::Export { query, .. } => Diagnosed::Query(query.clone()),
            Statement::CreateTable(create) if let TableBody::Query(query) = &create.body => {
                Diagnosed::Query(query.clone())
            }
            Statement::Merge(merge) if merge.source.is_some() => Diagnosed::Merge(merge.clone()),
            _ => {
                let error = Error::unsupported("DIAGNOSE of this statement").at(place.0);
                return Err(error
                    .with_hint("It takes a query, one INSERT, CREATE TABLE … AS, COPY or MERGE."));
            }
        })
    }

    /// A table, a file or a query in parentheses, perhaps with an alias after `AS`.
    fn operand_table(&mut self) -> Result<Query> {
        let has_alias = |cursor: &Self| {
            cursor.sees("AS") || (cursor.sees_alias() && !cursor.sees("TOLERANCE|SHOW|FAIL"))
        };
        let table = if *self.ahead(0) == Token::LParen {
            self.parenthesized(Self::query)?
        } else {
            self.versioned_table()?
        };
        if has_alias(self) {
            self.with_alias(table)
        } else {
            Ok(table)
        }
    }

    /// `a WITH b [USING (key)] [TOLERANCE x] [SHOW ROWS | FAIL ON DIFFERENCE]`.
    pub(super) fn compare(&mut self) -> Result<Inquiry> {
        let left = self.operand_table()?;
        self.expect("WITH")?;
        let right = self.operand_table()?;
        let key = self.after("USING", |cursor| cursor.list(Self::word))?;
        let tolerance = self.after("TOLERANCE", |cursor| {
            let place = cursor.place();
            let number = cursor.any_token()?.parse::<f64>().ok();
            let number = number.filter(|number| number.is_finite() && *number >= 0.0);
            number.ok_or_else(|| syntax_error("TOLERANCE takes a number such as 0.001.", place))
        })?;
        let outputs = [
            ("SHOW ROWS", ComparisonOutput::Rows),
            ("FAIL ON DIFFERENCE", ComparisonOutput::ReportOrError),
        ];
        Ok(Inquiry::Compare(Comparison {
            sides: [left, right],
            key: key.unwrap_or_default(),
            tolerance,
            output: self
                .eat_one_of(&outputs)
                .unwrap_or(ComparisonOutput::Report),
        }))
    }

    /// `JOIN a, b`.
    pub(super) fn suggest_join(&mut self) -> Result<Inquiry> {
        self.expect("JOIN")?;
        let left = self.operand_table()?;
        self.expect_token(&Token::Comma)?;
        Ok(Inquiry::SuggestJoin([left, self.operand_table()?]))
    }
}
