//! Joins.

use std::sync::Arc;

use tenon_compute::{Error, Result};
use tenon_engine::JoinType as NamedJoinType;
use tenon_frontend::syntax::{Closest, Constraint, Join, Query, Relation};
use tenon_plan::JoinKind;
use tenon_protocol::{self as proto, join::JoinType};

use super::Lowering;
use crate::errors::missing;
use crate::python::INLINE_PREFIX;

/// The call of a UDTF that the frame `relation` is, with its alias. As a frame it would be a
/// subquery, which runs once for equal arguments, and a UDTF must see every row.
fn python_call(relation: &Relation) -> Option<Relation> {
    match relation.unframed() {
        call @ Relation::Function { name, .. } if name.starts_with(INLINE_PREFIX) => {
            Some(call.clone())
        }
        Relation::Aliased {
            input,
            name,
            columns,
            at,
        } => Some(Relation::Aliased {
            input: Arc::new(python_call(input)?),
            name: name.clone(),
            columns: columns.clone(),
            at: *at,
        }),
        _ => None,
    }
}

impl Lowering<'_> {
    fn join_of(
        &mut self,
        [left, right]: [Option<&proto::Relation>; 2],
        join_type: JoinType,
        condition: Option<&proto::Expression>,
    ) -> Result<Join> {
        let kind = match join_type {
            JoinType::Inner | JoinType::Cross => JoinKind::Inner,
            JoinType::LeftOuter => JoinKind::Left,
            JoinType::RightOuter => JoinKind::Right,
            JoinType::FullOuter => JoinKind::Full,
            JoinType::LeftSemi => JoinKind::Semi,
            JoinType::LeftAnti => JoinKind::Anti,
            JoinType::Unspecified => return Err(missing("type of join")),
        };
        let mut join = Join::new(self.input(left)?, kind, self.input(right)?);
        join.is_cross = join_type == JoinType::Cross;
        if let Some(condition) = condition {
            join.constraint = Constraint::On(self.expression(condition)?);
        }
        Ok(join)
    }

    pub(super) fn join(&mut self, step: &proto::Join) -> Result<Query> {
        if step.join_data_type.is_some() {
            return Err(Error::unsupported("joinWith"));
        }
        let sides = [step.left.as_deref(), step.right.as_deref()];
        let mut join = self.join_of(sides, step.join_type(), step.join_condition.as_ref())?;
        if !step.using_columns.is_empty() {
            join.constraint = Constraint::Using(step.using_columns.clone());
        }
        Ok(Arc::new(join.into()))
    }

    pub(super) fn lateral_join(&mut self, step: &proto::LateralJoin) -> Result<Query> {
        let sides = [step.left.as_deref(), step.right.as_deref()];
        let mut join = self.join_of(sides, step.join_type(), step.join_condition.as_ref())?;
        join.is_lateral = true;
        if let Some(call) = python_call(&join.sides[1]) {
            join.sides[1] = Arc::new(call);
        }
        Ok(Arc::new(join.into()))
    }

    pub(super) fn nearest_join(&mut self, step: &proto::NearestByJoin) -> Result<Query> {
        let join_type = match step.join_type.parse()? {
            NamedJoinType::Inner => JoinType::Inner,
            NamedJoinType::Left => JoinType::LeftOuter,
            _ => {
                return Err(Error::new(
                    "UNSUPPORTED_JOIN_TYPE",
                    "nearestByJoin is an inner or a left join.",
                ));
            }
        };
        let mut join = self.join_of(
            [step.left.as_deref(), step.right.as_deref()],
            join_type,
            None,
        )?;
        let count = usize::try_from(step.num_results)
            .ok()
            .filter(|&count| count > 0);
        join.closest = Some(Closest::Nearest {
            is_exact: step.mode.eq_ignore_ascii_case("exact"),
            count: count.ok_or_else(|| missing("positive number of results"))?,
            descending: step.direction.eq_ignore_ascii_case("similarity"),
            rank: self.operand(step.ranking_expression.as_ref())?,
        });
        Ok(Arc::new(join.into()))
    }
}
