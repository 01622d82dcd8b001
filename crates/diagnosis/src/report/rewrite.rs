//! Changing one join within a query's syntax.

use std::sync::Arc;

use tenon_frontend::syntax::{Expr, Join, Query, Relation};

/// What becomes of a conjunct of `WHERE`. It may go.
pub type WhereChange<'a> = &'a dyn Fn(&Expr) -> Option<Expr>;

/// The relations that `relation` reads directly.
fn inputs(relation: &mut Relation) -> Vec<&mut Query> {
    match relation {
        Relation::Join(join) => join.sides.iter_mut().collect(),
        Relation::Select(select) => select.from.iter_mut().collect(),
        Relation::Edited(edited) => vec![&mut edited.input],
        Relation::Aliased { input, .. }
        | Relation::InView(_, input)
        | Relation::Frame(_, input)
        | Relation::Pipe { input, .. }
        | Relation::Pivot { input, .. }
        | Relation::Unpivot { input, .. }
        | Relation::Arranged { input, .. }
        | Relation::Limit { input, .. } => vec![input],
        Relation::SetOperation { inputs, .. } => inputs.iter_mut().collect(),
        Relation::With { definitions, body } => {
            let queries = definitions
                .iter_mut()
                .map(|definition| &mut definition.query);
            queries.chain([body]).collect()
        }
        Relation::Named(..)
        | Relation::File(..)
        | Relation::Earlier(..)
        | Relation::Rows(_)
        | Relation::Values(_)
        | Relation::Function { .. } => Vec::new(),
    }
}

/// How far up a search has come from the join that it replaced.
#[derive(Clone, Copy, PartialEq)]
enum Found {
    No,
    /// The `WHERE` of its query is still to come.
    InFrom,
    Done,
}

/// Puts `new` in the place of the join `old`, changes the `WHERE` of its query, and tells whether it
/// was there.
pub fn replace_join(relation: &mut Query, old: &Join, new: &Join, change: WhereChange) -> bool {
    replace(relation, old, new, change) != Found::No
}

fn replace(relation: &mut Query, old: &Join, new: &Join, change: WhereChange) -> Found {
    let relation = Arc::make_mut(relation);
    if let Relation::Join(join) = relation
        && **join == *old
        && join.at.0 == old.at.0
    {
        **join = new.clone();
        return Found::InFrom;
    }
    let mut outcomes = inputs(relation)
        .into_iter()
        .map(|input| replace(input, old, new, change));
    let found = outcomes
        .find(|found| *found != Found::No)
        .unwrap_or(Found::No);
    match relation {
        Relation::Select(select) if found == Found::InFrom => {
            select.filter = changed(select.filter.as_ref(), change);
            Found::Done
        }
        _ => found,
    }
}

fn changed(filter: Option<&Expr>, change: WhereChange) -> Option<Expr> {
    Expr::all(filter?.conjuncts().into_iter().filter_map(change))
}

/// Changes every `WHERE` in `relation`.
pub fn change_filters(relation: &mut Query, change: WhereChange) {
    let relation = Arc::make_mut(relation);
    inputs(relation)
        .into_iter()
        .for_each(|input| change_filters(input, change));
    if let Relation::Select(select) = relation {
        select.filter = changed(select.filter.as_ref(), change);
    }
}
