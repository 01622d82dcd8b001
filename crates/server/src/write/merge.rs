//! `DataFrame.mergeInto`.

use tenon_compute::{Error, Result};
use tenon_frontend::syntax::{
    At, ExprKind, Merge, MergeAction, MergeClause, MergeSource, Statement, TableName, When,
};
use tenon_protocol::expression::ExprType;
use tenon_protocol::merge_action::ActionType;
use tenon_protocol::{self as proto, MergeIntoTableCommand};

use crate::errors::{missing, required};
use crate::lower::{Lowering, table_name};

pub fn merge_into(lowering: &mut Lowering, command: &MergeIntoTableCommand) -> Result<()> {
    let rows = lowering.input(command.source_table_plan.as_ref())?;
    let on = lowering.expression(required(command.merge_condition.as_ref(), "condition")?)?;
    let mut clauses: Vec<MergeClause> = Vec::new();
    for (when, actions) in [
        (When::Matched, &command.match_actions),
        (When::NotMatched, &command.not_matched_actions),
        (
            When::NotMatchedBySource,
            &command.not_matched_by_source_actions,
        ),
    ] {
        for action in actions {
            let clause = clause(lowering, when, action)?;
            if let Some(last) = clauses.last() {
                clause.check_reachable_after(last)?;
            }
            clauses.push(clause);
        }
    }
    if clauses.is_empty() {
        let message = "mergeInto needs whenMatched, whenNotMatched or whenNotMatchedBySource.";
        return Err(Error::new("NO_MERGE_ACTION_SPECIFIED", message));
    }
    let merge = Merge {
        definitions: Vec::new(),
        table: table_name(&command.target_table_name)?,
        alias: None,
        source: Some(MergeSource { rows, on }),
        clauses,
        evolves_schema: command.with_schema_evolution,
    };
    lowering
        .query
        .execute_statement(Statement::Merge(Box::new(merge)))
        .map(drop)
}

fn clause(lowering: &mut Lowering, when: When, action: &proto::Expression) -> Result<MergeClause> {
    let Some(ExprType::MergeAction(message)) = &action.expr_type else {
        return Err(missing("action for its merge"));
    };
    let action = match (when, message.action_type()) {
        (When::Matched, ActionType::UpdateStar) | (When::NotMatched, ActionType::InsertStar) => {
            MergeAction::AssignAll
        }
        (When::NotMatchedBySource, ActionType::UpdateStar) => {
            let error = Error::unsupported("updateAll for rows that have no source row");
            return Err(error.with_hint("Name the values with update."));
        }
        (When::NotMatched, ActionType::Insert) => assignments(lowering, message)?,
        (When::NotMatched, _) => return Err(missing("insert for its unmatched rows")),
        (_, ActionType::Update) => assignments(lowering, message)?,
        (_, ActionType::Delete) => MergeAction::Delete,
        _ => return Err(missing("update or delete for the target's rows")),
    };
    let condition = message.condition.as_ref();
    let condition = condition
        .map(|condition| lowering.expression(condition))
        .transpose()?;
    Ok(MergeClause {
        when,
        condition,
        action,
        at: At::default(),
    })
}

fn assignments(lowering: &mut Lowering, action: &proto::MergeAction) -> Result<MergeAction> {
    let mut assignments = Vec::new();
    for assignment in &action.assignments {
        let key = lowering.expression(required(assignment.key.as_ref(), "column")?)?;
        let ExprKind::Name(parts) = &key.kind else {
            let message = format!("A merge gives values to columns, and {key} is none.");
            return Err(Error::new("DELTA_MERGE_UNEXPECTED_ASSIGNMENT_KEY", message));
        };
        let column = TableName {
            parts: parts.clone(),
            at: At::default(),
        };
        let value = lowering.expression(required(assignment.value.as_ref(), "value")?)?;
        assignments.push((column, value));
    }
    Ok(MergeAction::Assign(assignments))
}
