//! `DIAGNOSE`, `COMPARE`, `SUGGEST JOIN` and `SUMMARIZE` of frames.
//!
//! The Python package asks with a hint such as `tenon.compare`, whose parameters are strings. Two
//! frames come as the sides of a join, which is never run.

use std::sync::Arc;

use tenon_compute::{Error, Result};
use tenon_engine::Outcome;
use tenon_frontend::syntax::{
    At, Comparison, ComparisonOutput, Diagnosed, Expr, ExprKind, Inquiry, Query, Relation, Select,
    Statement,
};
use tenon_protocol::{self as proto, relation::RelType};

use super::{Lowering, select};
use crate::errors::{missing, required};

impl Lowering<'_> {
    /// The answer to `question` about the input of `hint`.
    pub(super) fn inquiry(&mut self, question: &str, hint: &proto::Hint) -> Result<Query> {
        let input = required(hint.input.as_deref(), "input")?;
        let inquiry = match question {
            "diagnose" | "diagnose_extended" => Inquiry::Diagnose {
                subject: Some(Diagnosed::Query(self.relation(input)?)),
                is_extended: question != "diagnose",
            },
            "summarize" => Inquiry::Summarize(self.relation(input)?),
            "suggest_join" => Inquiry::SuggestJoin(self.sides(input)?),
            "compare" => {
                Inquiry::Compare(self.comparison(input, hint, ComparisonOutput::Report)?)
            }
            "differences" => {
                let comparison = self.comparison(input, hint, ComparisonOutput::Rows)?;
                return self.query.differing_rows(comparison);
            }
            _ => return Err(Error::unsupported(format!("the hint {}", hint.name))),
        };
        let outcome = self.query.execute_statement(Statement::Inquiry(inquiry))?;
        let mut items = vec![Expr::star()];
        if let Outcome::Report { text, .. } = &outcome {
            let report = Expr::literal(text.as_str()).alias("report");
            // The data of a diagnosis has a row for each join, so perhaps none.
            if question != "compare" {
                let one = Select {
                    items: vec![report],
                    ..Default::default()
                };
                return Ok(Arc::new(one.into()));
            }
            items.push(report);
        }
        Ok(select(
            items,
            Arc::new(Relation::provided(outcome.into_table()?)),
        ))
    }

    /// The parameters are the tolerance, or an empty string, and then the key's columns.
    fn comparison(
        &mut self,
        input: &proto::Relation,
        hint: &proto::Hint,
        output: ComparisonOutput,
    ) -> Result<Comparison> {
        let parameters = self.expressions(&hint.parameters)?;
        let texts: Option<Vec<String>> = parameters.iter().map(text).collect();
        let Some([tolerance, key @ ..]) = texts.as_deref() else {
            return Err(missing("tolerance and key"));
        };
        let tolerance = match tolerance.parse::<f64>() {
            _ if tolerance.is_empty() => None,
            Ok(number) if number.is_finite() && number >= 0.0 => Some(number),
            _ => {
                let message = format!("The tolerance is a number such as 0.001, not {tolerance}.");
                return Err(Error::new("INVALID_PARAMETER_VALUE", message));
            }
        };
        Ok(Comparison {
            sides: self.sides(input)?,
            key: key.to_vec(),
            tolerance,
            output,
        })
    }

    fn sides(&mut self, input: &proto::Relation) -> Result<[Query; 2]> {
        let Some(RelType::Join(join)) = &input.rel_type else {
            return Err(missing("two frames"));
        };
        let left = self.named(required(join.left.as_deref(), "left frame")?, "a")?;
        let right = self.named(required(join.right.as_deref(), "right frame")?, "b")?;
        Ok([left, right])
    }

    /// `frame` under its alias, or else under `name`.
    fn named(&mut self, frame: &proto::Relation, name: &str) -> Result<Query> {
        let name = match &frame.rel_type {
            Some(RelType::SubqueryAlias(step)) => &step.alias,
            _ => name,
        };
        Ok(Arc::new(Relation::Aliased {
            input: self.relation(frame)?,
            name: Some(name.to_string()),
            columns: Vec::new(),
            at: At::default(),
        }))
    }
}

fn text(parameter: &Expr) -> Option<String> {
    match &parameter.kind {
        ExprKind::Literal(value) => value.as_str().map(str::to_string),
        _ => None,
    }
}
