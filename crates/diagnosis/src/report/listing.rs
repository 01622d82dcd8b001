//! The queries that list the rows of a finding.

use tenon_compute::SqlType;
use tenon_frontend::bind::BoundQuery;
use tenon_frontend::parse::parse_query;
use tenon_frontend::syntax::{Expr, Ordering, Query, Relation};
use tenon_plan::JoinKind;

use super::Cause;
use super::near::{Cleaning, is_marker, near_misses};
use super::subject::Subject;
use crate::ask::*;

impl Subject<'_> {
    /// `query` as SQL, if that runs as it is printed.
    pub fn checked(&self, query: &Relation) -> Option<(String, BoundQuery)> {
        let sql = query.as_query();
        let bound = self.database.bind(&*parse_query(&sql).ok()?).ok()?;
        Some((sql, bound))
    }

    /// The SQL of what `list` makes of the sides, in their plain form if that will do.
    fn listing(&self, list: impl Fn(&[Query; 2]) -> Option<Query>) -> Option<String> {
        let sql = |sides| Some(self.checked(&self.in_context(Vec::new(), list(sides)?))?.0);
        sql(&self.plain_sides).or_else(|| sql(&self.sides))
    }

    fn has_whole_key(&self, side: usize) -> Option<Expr> {
        let strict = self
            .keys(side)
            .into_iter()
            .zip(&self.join.keys)
            .filter(|(_, key)| !key.is_null_safe);
        Expr::all(strict.map(|(own, _)| is_set(own)))
    }

    /// Lists the rows of `side` that share their key.
    pub fn list_repeats(&self, side: usize) -> Option<String> {
        let keys = self.keys(side);
        let copies = over(
            "count",
            vec![Expr::star()],
            window(keys.clone(), Vec::new()),
        );
        self.listing(|sides| {
            let rows = all_of(sides[side].clone())
                .filter(self.has_whole_key(side))
                .qualify(call(">", [copies.clone(), Expr::literal(1)]));
            Some(sorted(
                rows.query(),
                keys.iter().cloned().map(Ordering::ascending),
            ))
        })
    }

    /// Lists the rows of `side` that have no partner for this `cause`, or for any.
    pub fn list_unmatched(&self, side: usize, cause: Option<Cause>) -> Option<String> {
        let near_misses = near_misses(&self.join.keys);
        let on_keys = |rows, kind, forgiven: Option<&Cause>| {
            let cleaning = forgiven.copied().map_or(Cleaning::NONE, Cleaning::up_to);
            joined(
                rows,
                kind,
                self.join.syntax.sides[1 - side].clone(),
                Expr::all(self.same_keys(&cleaning)),
            )
        };
        let texts = self
            .keys(side)
            .into_iter()
            .zip(&self.join.keys)
            .filter(|(_, key)| key.common_type == SqlType::String);
        let has_marker = Expr::any(
            texts.map(|(own, _)| call("coalesce", [is_marker(own), Expr::literal(false)])),
        );
        let uncast = self.uncast_key(side);
        self.listing(|sides| {
            let rows = sides[side].clone();
            let unmatched = joined(
                rows.clone(),
                JoinKind::Anti,
                sides[1 - side].clone(),
                self.condition(),
            );
            let strangers = |filter: Option<Expr>| {
                let filter = Expr::all(self.has_whole_key(side).into_iter().chain(filter));
                all_of(on_keys(rows.clone(), JoinKind::Anti, near_misses.last())).filter(filter)
            };
            let listed = match cause {
                Some(Cause::Gap) => {
                    all_of(self.rows_in_gaps(&self.validity()?, unmatched, &sides[1 - side]))
                }
                _ if self.join.keys.is_empty() => all_of(unmatched),
                None => all_of(unmatched),
                Some(Cause::FailedCast) => all_of(rows).filter(is_set(uncast.clone()?)),
                Some(Cause::NullKey) => {
                    let tests = [self.has_null(self.keys(side))]
                        .into_iter()
                        .chain(uncast.clone().map(is_null));
                    all_of(rows).filter(Expr::all(tests))
                }
                Some(Cause::Condition) => all_of(on_keys(unmatched, JoinKind::Semi, None)),
                Some(Cause::Marker) => strangers(has_marker.clone()),
                Some(Cause::NoCounterpart) => strangers(has_marker.clone().map(not)),
                Some(cause) => {
                    let stricter = near_misses
                        .iter()
                        .take_while(|other| **other != cause)
                        .last();
                    all_of(on_keys(
                        on_keys(rows, JoinKind::Anti, stricter),
                        JoinKind::Semi,
                        Some(&cause),
                    ))
                }
            };
            Some(listed.query())
        })
    }
}
