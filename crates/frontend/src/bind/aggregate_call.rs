//! Calls of aggregate functions: their arguments, their spelling, and where they may stand.

use std::sync::Arc;

use tenon_compute::function::{self, Function, Kind, OrderHeader};
use tenon_compute::{Error, Result, SqlType};
use tenon_plan::{AggregateCall, AggregateFunction, Expr};

use super::Binder;
use super::block::{Block, Clause};
use super::call::{entry, refuse_clause};
use super::expression::{Value, texts};
use crate::syntax::{self, At, ExprKind};

impl Binder<'_> {
    /// An aggregate call, over a group or a window, and its spelling.
    pub(super) fn aggregate_call(
        &mut self,
        call: &syntax::Call,
        at: At,
    ) -> Result<(AggregateCall, String)> {
        let entry = entry(&call.name)?;
        let Kind::Aggregate(bind) = entry.kind else {
            let message = format!(
                "{} is neither an aggregate nor a window function.",
                call.name
            );
            return Err(Error::new("UNSUPPORTED_EXPR_FOR_WINDOW", message));
        };
        let (mut args, mut text) = self.aggregate_arguments(call, entry)?;
        let mut name = call.name.clone();
        let bound = if call.within_group.is_empty() {
            self.with_call(&call.name, &args, bind)?
        } else {
            let (keys, keys_text) = self.sort_keys(&call.within_group)?;
            text = within_group_header(entry, &call.name, text, keys_text);
            args.extend(keys.into_iter().map(|key| Value::new(key.expr, "")));
            let order: Vec<(bool, bool)> = call
                .within_group
                .iter()
                .map(|key| (key.descending, key.nulls_first))
                .collect();
            name += &format!("{order:?}");
            self.with_call(&call.name, &args, |call| {
                function::ordered_aggregate(call, &order)
            })?
        };
        self.with_call(&call.name, &args, function::check_collations)?;
        let args = self.cast_arguments(args, &bound.argument_types, at);
        if call.is_distinct
            && let Some(arg) = args
                .iter()
                .find(|arg| !arg.data_type.without_collation().is_orderable())
        {
            return Err(Error::unsupported(format!(
                "DISTINCT over {}",
                arg.data_type
            )));
        }
        let filter = self.aggregate_filter(call)?;
        if let Some(filter) = &filter {
            text += &format!(" FILTER (WHERE {})", filter.text);
        }
        let function = Arc::new(AggregateFunction {
            name,
            semantics: self.context.semantics,
            bound,
            traits: entry.traits,
        });
        let aggregate = AggregateCall {
            function,
            args,
            filter: filter.map(|filter| filter.expr),
            is_distinct: call.is_distinct,
        };
        Ok((aggregate, text))
    }

    /// The arguments that an aggregate's function gets, and the call's spelling up to its closing
    /// bracket.
    fn aggregate_arguments(
        &mut self,
        call: &syntax::Call,
        entry: &Function,
    ) -> Result<(Vec<Value>, String)> {
        let is_count = entry.traits.counts_rows;
        let mut args = if is_count {
            self.count_arguments(call)?
        } else {
            self.arguments(&call.args)?
        };
        let mut spelled = texts(&args);
        if call.is_distinct
            && let Some(first) = spelled.first_mut()
        {
            first.insert_str(0, "DISTINCT ");
        }
        let text = (entry.header)(&call.name, &spelled);
        if let Some(ignores) = call.ignore_nulls {
            if !entry.traits.takes_ignore_nulls || args.len() != 1 {
                return Err(refuse_clause(&call.name, "IGNORE NULLS"));
            }
            args.push(self.literal(ignores.into()));
        }
        // To count constants that are not NULL is to count rows.
        let is_never_null =
            |arg: &Value| arg.expr.as_literal().is_some_and(|value| !value.is_null());
        if is_count && !call.is_distinct && args.iter().all(is_never_null) {
            args.clear();
        }
        Ok((args, text))
    }

    fn count_arguments(&mut self, call: &syntax::Call) -> Result<Vec<Value>> {
        if !call.is_distinct
            && let [only] = &call.args[..]
        {
            if *only == syntax::Expr::star() {
                return Ok(vec![self.literal(1.into())]);
            }
            if matches!(&only.kind, ExprKind::Star { qualifier, .. } if !qualifier.is_empty()) {
                let error = Error::new(
                    "INVALID_USAGE_OF_STAR_WITH_TABLE_IDENTIFIER_IN_COUNT",
                    "count does not take table.*.",
                );
                return Err(error.with_hint("Count a column of that table."));
            }
        }
        let args = self.arguments(&call.args)?;
        if args.is_empty() {
            let error = Error::new(
                "WRONG_NUM_ARGS.WITHOUT_SUGGESTION",
                "count needs an argument.",
            );
            return Err(error.with_hint("Write count(*)."));
        }
        Ok(args)
    }

    fn aggregate_filter(&mut self, call: &syntax::Call) -> Result<Option<Value>> {
        let Some(filter) = &call.filter else {
            return Ok(None);
        };
        let filter = self.expression(filter)?;
        if *filter.data_type() != SqlType::Boolean {
            let message = format!("The filter {} is no BOOLEAN.", filter.text);
            return Err(Error::new("INVALID_AGGREGATE_FILTER.NOT_BOOLEAN", message));
        }
        Ok(Some(filter))
    }

    pub(super) fn group_aggregate(&mut self, call: &syntax::Call, at: At) -> Result<Value> {
        let was_inside = self.block().in_aggregate;
        let (call, text) = self.inside(
            |block| &mut block.in_aggregate,
            |binder| binder.aggregate_call(call, at),
        )?;
        check_deterministic(self.block(), &call, &text)?;

        let is_outer = self.belongs_to_outer_query(&call, &text)?;
        if is_outer && self.block().clause != Clause::Row {
            return Err(super::placement::outer_column_in("an aggregate"));
        }
        let owner = self.blocks.len() - 1 - usize::from(is_outer);
        let block = &mut self.blocks[owner];
        check_not_nested(block, &call, was_inside)?;
        check_clause_takes_aggregate(block, is_outer, &text)?;

        block.aggregate_calls += 1;
        let known = block
            .aggregates
            .iter()
            .position(|(_, other)| *other == call);
        let place = known.unwrap_or_else(|| {
            block.aggregates.push(call.into_column());
            block.aggregates.len() - 1
        });
        Ok(Value::new(block.aggregates[place].0.expr(), text))
    }

    /// An aggregate of nothing but outer columns belongs to the outer query.
    fn belongs_to_outer_query(&mut self, call: &AggregateCall, text: &str) -> Result<bool> {
        let columns = Expr::columns_of(call.expressions());
        let outer_count = columns
            .iter()
            .filter(|column| self.reads_outer(&column.expr()))
            .count();
        if (1..columns.len()).contains(&outer_count) {
            let message =
                format!("{text} mixes columns of the subquery with those of the query around it.");
            return Err(Error::new(
                "UNSUPPORTED_SUBQUERY_EXPRESSION_CATEGORY.AGGREGATE_FUNCTION_MIXED_OUTER_LOCAL_REFERENCES",
                message,
            ));
        }
        Ok(outer_count > 0)
    }
}

/// How Spark's header spells `call` followed by `WITHIN GROUP` with the sort keys `keys`.
fn within_group_header(entry: &Function, name: &str, mut call: String, keys: String) -> String {
    let short = keys
        .replace(" ASC NULLS FIRST", "")
        .replace(" NULLS LAST", "");
    let keys = match entry.traits.within_group.map(|form| form.header) {
        Some(OrderHeader::Full) => {
            call = call.replacen(name, entry.names[0], 1);
            keys
        }
        Some(OrderHeader::Reversed) => match short.strip_suffix(" DESC") {
            Some(ascending) => ascending.to_string(),
            None => format!("{short} DESC"),
        },
        _ => short,
    };
    format!("{call} WITHIN GROUP (ORDER BY {keys})")
}

fn check_deterministic(block: &Block, call: &AggregateCall, text: &str) -> Result<()> {
    let is_volatile = |expr: &Expr| block.is_volatile(expr);
    let class = if call.args.iter().any(is_volatile) {
        "AGGREGATE_FUNCTION_WITH_NONDETERMINISTIC_EXPRESSION"
    } else if call.filter.iter().any(is_volatile) {
        "INVALID_AGGREGATE_FILTER.NON_DETERMINISTIC"
    } else {
        return Ok(());
    };
    let message = format!("Spark allows no random value in an aggregate, as in {text}.");
    Err(Error::new(class, message).with_hint("Compute it in a subquery."))
}

fn check_not_nested(block: &Block, call: &AggregateCall, is_in_aggregate: bool) -> Result<()> {
    if is_in_aggregate || call.expressions().any(|expr| block.reads_aggregate(expr)) {
        let error = Error::new(
            "NESTED_AGGREGATE_FUNCTION",
            "One aggregate is inside another.",
        );
        return Err(error.with_hint("Compute the inner one in a subquery."));
    }
    if call.expressions().any(|expr| block.reads_window(expr)) {
        let error = Error::new(
            "UNSUPPORTED_EXPR_FOR_OPERATOR",
            "A window function is inside an aggregate.",
        );
        return Err(error.with_hint("Compute it in a subquery."));
    }
    Ok(())
}

/// Refuses the aggregate spelled `text` unless the clause that `block` is in may have one.
fn check_clause_takes_aggregate(block: &Block, is_from_subquery: bool, text: &str) -> Result<()> {
    let class = match block.clause {
        Clause::Having | Clause::HavingAliases => return Ok(()),
        clause if clause == Clause::Row || is_from_subquery => "INVALID_WHERE_CONDITION",
        Clause::On | Clause::LateralOn => "UNSUPPORTED_EXPR_FOR_OPERATOR",
        Clause::Values => return Err(super::placement::not_constant(text)),
        Clause::Qualify => {
            let class = if block.in_window {
                "MISSING_GROUP_BY"
            } else {
                "QUALIFY_AGGREGATE_NOT_ALLOWED"
            };
            let message = format!("Spark allows no aggregate in QUALIFY, and {text} is one.");
            let error = Error::new(class, message);
            return Err(error.with_hint("Put it in the select list, and use its alias."));
        }
        _ => return Ok(()),
    };
    let message = format!("{text} is an aggregate, and here there is only one row at a time.");
    Err(Error::new(class, message).with_hint("To filter groups, use HAVING."))
}
