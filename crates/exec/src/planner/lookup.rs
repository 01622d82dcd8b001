//! Finds the part of a join's residual condition by which the build side can be indexed.

use tenon_compute::Result;
use tenon_compute::compare::Comparison;
use tenon_plan::{Attribute, AttributeSet, Expr, Join, JoinKey, NullKeys, Op, Projection};

use super::distance::implied_bounds;
use crate::join::{Alternative, Lookup, RangeCondition, TermCondition, Terms};

/// Each alternative costs a hash table.
const MAX_ALTERNATIVES: usize = 8;

/// A value of the build row, and the value of the probe row that bounds it.
#[derive(Clone)]
struct Bound {
    sides: [Expr; 2],
    /// For each, whether a NULL there meets the bound, as in `t <= valid_to OR valid_to IS NULL`.
    is_open: [bool; 2],
}

impl Bound {
    /// The bound that `term` is, and whether it is an upper one.
    fn of(term: &Expr, columns: &[AttributeSet; 2]) -> Option<(Self, bool)> {
        let branches = if term.op == Op::Or {
            &term.args[..]
        } else {
            std::slice::from_ref(term)
        };
        let (null_tests, comparisons): (Vec<&Expr>, Vec<&Expr>) =
            branches.iter().partition(|branch| branch.op == Op::IsNull);
        let [
            Expr {
                op: Op::Compare(comparison),
                args,
                ..
            },
        ] = comparisons[..]
        else {
            return None;
        };
        let is_less = match comparison {
            Comparison::Lt | Comparison::LtEq => true,
            Comparison::Gt | Comparison::GtEq => false,
            _ => return None,
        };
        let is_from = |operand: usize, side: usize| {
            args[operand].reads_any(&columns[side]) && args[operand].reads_only(&columns[side])
        };
        let own = (0..2).find(|&own| is_from(own, 0) && is_from(1 - own, 1))?;
        let sides = [args[own].clone(), args[1 - own].clone()];
        let tests = |test: &Expr, side: &Expr| {
            *side == test.args[0] || (matches!(side.op, Op::Cast(..)) && side.args == test.args)
        };
        let is_open = sides
            .each_ref()
            .map(|side| null_tests.iter().any(|test| tests(test, side)));
        let is_bound = null_tests
            .iter()
            .all(|test| sides.iter().any(|side| tests(test, side)));
        (is_bound && RangeCondition::takes(&sides[0].data_type.to_arrow()))
            .then_some((Self { sides, is_open }, is_less == (own == 0)))
    }

    /// A bound on the same build value that always holds.
    fn lifted(&self) -> Self {
        let value = self.sides[0].clone();
        Self {
            sides: [value.clone(), Expr::null(value.data_type)],
            is_open: [self.is_open[0], true],
        }
    }
}

/// How to index the build side of `join`, given the layouts of that and of the probe side.
pub fn lookup(join: &Join, layouts: [&[Attribute]; 2]) -> Result<Option<Lookup>> {
    let columns = layouts.map(|layout| layout.iter().cloned().collect::<AttributeSet>());
    let terms = || join.residual.iter().filter(|term| !term.is_volatile());
    let implied: Vec<Expr> = terms()
        .flat_map(|term| implied_bounds(term, &columns))
        .collect();
    let bound = |is_upper| {
        terms()
            .chain(&implied)
            .filter_map(|term| Bound::of(term, &columns))
            .find(|(_, kind)| *kind == is_upper)
    };
    // One bound leaves half of all pairs, so it pays only where the first match settles a row.
    let bounds = match (bound(true), bound(false)) {
        (Some((upper, _)), Some((lower, _))) => Some([upper, lower]),
        (Some((upper, _)), None) if !join.kind.gives_pairs() => {
            Some([upper.clone(), upper.lifted()])
        }
        (None, Some((lower, _))) if !join.kind.gives_pairs() => Some([lower.lifted(), lower]),
        _ => None,
    };
    let alternatives = terms()
        .filter(|_| join.keys.is_empty())
        .find_map(|term| alternatives(term, &columns));
    if let Some(alternatives) = alternatives {
        let alternative = |keys: Vec<JoinKey>| {
            let side = |side: usize| {
                Projection::new(keys.iter().map(|key| &key.sides[side]), layouts[side])
            };
            let null_safe = keys
                .iter()
                .map(|key| key.nulls == NullKeys::Equal)
                .collect();
            Ok(Alternative {
                build: side(0)?,
                probe: side(1)?,
                null_safe,
            })
        };
        return alternatives
            .into_iter()
            .map(alternative)
            .collect::<Result<_>>()
            .map(|all| Some(Lookup::AnyOf(all)));
    }
    if let Some(sides) = shared_terms(join, &columns) {
        let side = |side: usize| {
            Projection::new([sides[side].0], layouts[side]).map(|value| (value, sides[side].1))
        };
        return Ok(Some(Lookup::Terms(Box::new(TermCondition {
            build: side(0)?,
            probe: side(1)?,
        }))));
    }
    let Some(bounds) = bounds else {
        return Ok(None);
    };
    let side = |side: usize| {
        let projection =
            Projection::new(bounds.iter().map(|bound| &bound.sides[side]), layouts[side]);
        projection.map(|projection| {
            (
                projection,
                bounds.each_ref().map(|bound| bound.is_open[side]),
            )
        })
    };
    Ok(Some(Lookup::Range(Box::new(RangeCondition {
        build: side(0)?,
        probe: side(1)?,
    }))))
}

/// The equalities of each branch, if `term` is an `OR` whose branches all have some.
fn alternatives(term: &Expr, [build, probe]: &[AttributeSet; 2]) -> Option<Vec<Vec<JoinKey>>> {
    let keys = |branch: &Expr| {
        let conjuncts = branch.clone().into_conjuncts();
        let keys: Vec<JoinKey> = conjuncts
            .iter()
            .filter_map(|term| JoinKey::from_condition(term, build, probe))
            .collect();
        (!keys.is_empty()).then_some(keys)
    };
    (term.op == Op::Or && term.args.len() <= MAX_ALTERNATIVES)
        .then(|| term.args.iter().map(keys).collect())?
}

/// A value of the build side and one of the probe side that must share a term, if `join` has no keys.
fn shared_terms<'a>(join: &'a Join, columns: &[AttributeSet; 2]) -> Option<[(&'a Expr, Terms); 2]> {
    let of_term = |term: &'a Expr| {
        let (Op::Call(callee), [a, b]) = (&term.op, &term.args[..]) else {
            return None;
        };
        let sides = match &*callee.name {
            "array_contains" => [(a, Terms::Elements), (b, Terms::Value)],
            "arrays_overlap" => [(a, Terms::Elements), (b, Terms::Elements)],
            "startswith" => [(a, Terms::Starts), (b, Terms::Prefix)],
            "like" => [(a, Terms::Starts), (b, Terms::PatternStart)],
            _ => return None,
        };
        let is_from = |value: &Expr, side| {
            value.reads_any(side) && value.reads_only(side) && !value.data_type.has_collation()
        };
        // A text has too many starts to be indexed by them.
        let fits = |[build, probe]: &[(&Expr, Terms); 2]| {
            is_from(build.0, &columns[0])
                && is_from(probe.0, &columns[1])
                && build.1 != Terms::Starts
        };
        [sides, [sides[1], sides[0]]].into_iter().find(fits)
    };
    let mut terms = join
        .residual
        .iter()
        .filter(|term| join.keys.is_empty() && !term.is_volatile());
    terms.find_map(of_term)
}

/// Whether the first of the two sides can be indexed by the terms of `join`.
pub fn has_terms(join: &Join, layouts: [&[Attribute]; 2]) -> bool {
    shared_terms(
        join,
        &layouts.map(|layout| layout.iter().cloned().collect()),
    )
    .is_some()
}
