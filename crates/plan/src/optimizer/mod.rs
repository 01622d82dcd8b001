//! The optimiser: one rule a file, run in a fixed order.
//!
//! Each rule takes a plan and gives one with the same rows. Three of them are needed for a plan to
//! run at all, since no operator knows a correlated subquery or the NULL rules of `IN`. The others
//! only make it cheaper.

mod early_distinct;
mod equalities;
mod inline_shared;
mod join_order;
mod null_aware;
mod partition_totals;
mod prune;
mod push_filters;
mod share_repeats;
mod shared_filters;
mod simplify;
mod unnest;

use tenon_compute::Result;

use crate::{Attribute, Plan};

/// A rewrite of a whole plan.
#[derive(Clone, Copy, Debug)]
pub enum Rule {
    /// Copies views and `WITH` definitions to their uses, unless they are better computed once.
    InlineShared,
    /// Drops the columns that nothing reads.
    Prune,
    /// Moves conditions toward the scans, and makes equalities join keys.
    PushFilters,
    /// Turns correlated subqueries into plain joins.
    Unnest,
    /// Computes once an aggregation that is spelled out several times.
    ShareRepeats,
    /// Removes repeats before a semi or an anti join, where they cannot reach the result.
    EarlyDistinct,
    /// Joins the relations with the smallest result first.
    OrderJoins,
    /// Groups and joins, where a window would sort only to aggregate whole partitions.
    PartitionTotals,
    /// Spells the NULL rules of `IN` out as plain joins.
    SpellOutNullAware,
}

impl Rule {
    /// A plan that gives the `wanted` columns of `plan`, and perhaps others.
    pub fn apply(self, plan: Plan, wanted: &[Attribute]) -> Result<Plan> {
        Ok(match self {
            Self::InlineShared => inline_shared::inline_shared(plan),
            Self::Prune => prune::prune(plan, wanted),
            Self::PushFilters => push_filters::push_filters(plan),
            Self::Unnest => unnest::unnest(plan)?,
            Self::ShareRepeats => share_repeats::share_repeats(plan),
            Self::EarlyDistinct => early_distinct::early_distinct(plan),
            Self::OrderJoins => join_order::order_joins(plan),
            Self::PartitionTotals => partition_totals::partition_totals(plan),
            Self::SpellOutNullAware => null_aware::spell_out(plan),
        })
    }
}

/// A plan that gives the `wanted` columns of `plan`, and perhaps others, in the cheapest way found.
pub fn optimize(plan: Plan, wanted: &[Attribute]) -> Result<Plan> {
    use Rule::*;
    // Filters move before unnesting too, so that a subquery is asked only of the rows that are
    // left.
    let rules = [
        InlineShared,
        Prune,
        PushFilters,
        Unnest,
        PushFilters,
        Prune,
        ShareRepeats,
        OrderJoins,
        EarlyDistinct,
        PartitionTotals,
        SpellOutNullAware,
        Prune,
    ];
    rules
        .into_iter()
        .try_fold(plan, |plan, rule| rule.apply(plan, wanted))
}

/// `plan` with only the rewrites that it needs in order to run at all.
pub fn make_runnable(plan: Plan) -> Result<Plan> {
    let rules = [Rule::InlineShared, Rule::Unnest, Rule::SpellOutNullAware];
    rules
        .into_iter()
        .try_fold(plan, |plan, rule| rule.apply(plan, &[]))
}
