//! Aggregate calls, and the plans that compute them. `DISTINCT` becomes a second aggregation here,
//! so that it runs in parallel and spills like any other.

use std::fmt;
use std::sync::Arc;

use tenon_compute::compare::Comparison;
use tenon_compute::function::{self, Argument, BoundAggregate, Call, Environment, Kind};
use tenon_compute::{Error, Result, Scalar, Semantics, SqlType, TimeZone};

use crate::{Attribute, Branches, Expr, Node, Plan};

/// An aggregate function bound to its arguments' types.
pub struct AggregateFunction {
    /// Calls with equal names, semantics and arguments compute the same.
    pub name: String,
    /// ANSI mode and its like. A view has its own.
    pub semantics: Semantics,
    /// Its types and state.
    pub bound: BoundAggregate,
    /// What sets it apart beyond its types.
    pub traits: function::Traits,
}

impl PartialEq for AggregateFunction {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.semantics == other.semantics
    }
}

impl Eq for AggregateFunction {}

/// A call of an aggregate function.
#[derive(Clone, PartialEq, Eq)]
pub struct AggregateCall {
    /// The function.
    pub function: Arc<AggregateFunction>,
    /// Its arguments, of the bound types.
    pub args: Vec<Expr>,
    /// Which rows count.
    pub filter: Option<Expr>,
    /// Whether equal arguments count once. No call in a built plan has this set.
    pub is_distinct: bool,
}

impl AggregateCall {
    /// A call of the table's aggregate `name`, on arguments that need no cast.
    pub fn named(name: &str, args: Vec<Expr>) -> Result<Self> {
        let Some(Kind::Aggregate(bind)) = function::lookup(name).map(|entry| entry.kind) else {
            return Err(Error::internal(format!("{name} is no aggregate.")));
        };
        let describe = |arg: &Expr| Argument {
            data_type: arg.data_type.clone(),
            constant: arg.as_literal().cloned(),
            is_literal: false,
            name: None,
        };
        let arguments: Vec<_> = args.iter().map(describe).collect();
        let bound = bind(&Call {
            name,
            arguments: &arguments,
            environment: &Environment {
                time_zone: TimeZone::UTC,
                now: 0,
                semantics: Default::default(),
            },
        })?;
        let function = Arc::new(AggregateFunction {
            name: name.to_string(),
            semantics: Semantics::default(),
            bound,
            traits: function::lookup(name).map_or(function::Traits::DEFAULT, |entry| entry.traits),
        });
        Ok(Self {
            function,
            args,
            filter: None,
            is_distinct: false,
        })
    }

    /// A new column for the result, paired with the call.
    pub fn into_column(self) -> (Attribute, Self) {
        (
            Attribute::new(self.to_string(), self.function.bound.returns.clone()),
            self,
        )
    }

    /// The result over no rows: 0 for `count`, and NULL for most others.
    pub fn empty_value(&self) -> Result<Scalar> {
        let mut state = (self.function.bound.accumulator)();
        state.grow(1);
        Ok(Scalar::new(
            self.function.bound.returns.clone(),
            &state.results(0..1)?,
            0,
        ))
    }

    /// The arguments, then the filter.
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        self.args.iter().chain(&self.filter)
    }

    /// The arguments, then the filter.
    pub fn expressions_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.args.iter_mut().chain(&mut self.filter)
    }

    /// The arguments, each NULL in the rows that the filter drops, so that it cannot fail there.
    pub fn guarded_args(&self) -> Vec<Expr> {
        let guard = |arg: &Expr| match &self.filter {
            Some(filter) if arg.can_fail() => Expr::case(
                [(filter.clone(), arg.clone())],
                Expr::null(arg.data_type.clone()),
            ),
            _ => arg.clone(),
        };
        self.args.iter().map(guard).collect()
    }
}

impl fmt::Display for AggregateCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let args: Vec<_> = self.args.iter().map(Expr::to_string).collect();
        let args = if args.is_empty() {
            "*".to_string()
        } else {
            args.join(", ")
        };
        write!(
            f,
            "{}({}{args})",
            self.function.name,
            if self.is_distinct { "DISTINCT " } else { "" }
        )?;
        self.filter
            .as_ref()
            .map_or(Ok(()), |filter| write!(f, " FILTER ({filter})"))
    }
}

type Keys = Vec<(Attribute, Expr)>;
type Calls = Vec<(Attribute, AggregateCall)>;

fn twins(keys: &Keys) -> (Keys, Keys) {
    keys.iter()
        .map(|(output, expr)| {
            let middle = output.fresh_id();
            (
                (middle.clone(), expr.clone()),
                (output.clone(), middle.expr()),
            )
        })
        .unzip()
}

impl Plan {
    /// One row for each distinct value of `keys`, or exactly one row if there are none.
    pub fn aggregate(self, mut keys: Keys, mut calls: Calls) -> Result<Plan> {
        // Collated strings are grouped by their keys, and the first of a group stands for it.
        for (output, value) in keys
            .iter_mut()
            .filter(|(_, value)| value.data_type.has_collation())
        {
            calls.push((
                output.clone(),
                AggregateCall::named("first", vec![value.clone()])?,
            ));
            *value = value.clone().collation_key()?;
            *output = value.new_attribute();
        }
        let mut distinct_sets: Vec<(Vec<Expr>, Option<Expr>)> = Vec::new();
        for (_, call) in calls.iter().filter(|(_, call)| call.is_distinct) {
            let set = (call.guarded_args(), call.filter.clone());
            if !distinct_sets.contains(&set) {
                distinct_sets.push(set);
            }
        }
        match distinct_sets.as_slice() {
            [] => Ok(self.under(Node::Aggregate { keys, calls })),
            [(args, None)] if calls.iter().all(|(_, call)| call.is_distinct) => {
                let (mut inner_keys, keys) = twins(&keys);
                let values: Keys = args
                    .iter()
                    .map(|arg| (arg.new_attribute(), arg.clone()))
                    .collect();
                let args: Vec<Expr> = values.iter().map(|(value, _)| value.expr()).collect();
                inner_keys.extend(values);
                let plain = |(output, call)| {
                    (
                        output,
                        AggregateCall {
                            args: args.clone(),
                            is_distinct: false,
                            ..call
                        },
                    )
                };
                self.aggregate(inner_keys, Vec::new())?
                    .aggregate(keys, calls.into_iter().map(plain).collect())
            }
            _ => self.aggregate_with_mixed_distinct(keys, calls, &distinct_sets),
        }
    }

    /// Copies each row once for the plain calls and once for each set of distinct arguments,
    /// tagged. The first aggregation computes the plain calls and removes repeats; the second
    /// computes the distinct calls.
    fn aggregate_with_mixed_distinct(
        self,
        keys: Keys,
        calls: Calls,
        sets: &[(Vec<Expr>, Option<Expr>)],
    ) -> Result<Plan> {
        let mut copies = TaggedCopies::new(sets.len());
        let mut outer_keys = Keys::new();
        for (output, expr) in keys {
            outer_keys.push((output, copies.add_key(&expr, None)));
        }
        let mut set_columns = Vec::new();
        for ((args, filter), number) in sets.iter().zip(1..) {
            let mut add_key = |expr| copies.add_key(expr, Some(number));
            let args: Vec<Expr> = args.iter().map(&mut add_key).collect();
            let filter = filter.as_ref().map(add_key);
            set_columns.push((args, copies.restrict(filter, number)));
        }

        let mut inner_calls = Calls::new();
        let mut outer_calls = Calls::new();
        let mut outputs: Keys = outer_keys.iter().map(|(key, _)| key.passed()).collect();
        for (output, mut call) in calls {
            let set = (call.guarded_args(), call.filter.clone());
            if call.is_distinct
                && let Some(number) = sets.iter().position(|other| *other == set)
            {
                let (args, filter) = set_columns[number].clone();
                call.args = args;
                call.filter = Some(filter);
                call.is_distinct = false;
                outputs.push(output.passed());
                outer_calls.push((output, call));
                continue;
            }
            let (args, filter) = set;
            let mut add = |expr| copies.add(expr, Some(PLAIN_COPY)).expr();
            let args = args.iter().map(&mut add).collect();
            let filter = filter.as_ref().map(add);

            // The first aggregation finishes a plain call, so the second only picks its value.
            let partial = output.fresh_id();
            let picked = output.fresh_id();
            let empty = Expr::literal(call.empty_value()?);
            outputs.push((output, Expr::coalesce(vec![picked.expr(), empty])));
            let mut pick = AggregateCall::named("first", vec![partial.expr()])?;
            pick.filter = Some(copies.has_tag(PLAIN_COPY));
            outer_calls.push((picked, pick));
            call.args = args;
            call.filter = Some(copies.restrict(filter, PLAIN_COPY));
            inner_calls.push((partial, call));
        }

        let (mut branches, inner_keys) = copies.finish();
        if inner_calls.is_empty() {
            branches.rows.remove(PLAIN_COPY);
        }
        let expanded = self.under(Node::Expand(branches));
        let inner = expanded.aggregate(inner_keys, inner_calls)?;
        let outer = inner.aggregate(outer_keys, outer_calls)?;
        Ok(outer.project(outputs))
    }

    /// The distinct values of `columns`, which keep their ids.
    pub fn distinct(self, columns: &[Attribute]) -> Plan {
        let mut seen = crate::AttributeSet::new();
        let keys: Keys = columns
            .iter()
            .filter(|column| seen.insert((*column).clone()))
            .map(Attribute::passed)
            .collect();
        if keys.is_empty() {
            return self.limit(0, Some(1)).project(keys);
        }
        self.under(Node::Aggregate {
            keys,
            calls: Vec::new(),
        })
    }
}

/// The number of the copy of a row that the calls without DISTINCT read.
const PLAIN_COPY: usize = 0;

/// Builds the copies of a row: one for the plain calls, then one for each set of distinct
/// arguments.
struct TaggedCopies {
    /// The column that holds a copy's number.
    tag: Attribute,
    branches: Branches,
    /// What the first aggregation groups by.
    keys: Keys,
    /// The place of each key that not all copies fill, and the last copy that does.
    owned_keys: Vec<(usize, usize)>,
}

impl TaggedCopies {
    fn new(distinct_sets: usize) -> Self {
        let tag = Attribute::new("distinct_set", SqlType::Int);
        let keys = vec![tag.passed()];
        let branches = Branches {
            columns: Vec::new(),
            rows: vec![Vec::new(); distinct_sets + 1],
        };
        Self {
            tag,
            branches,
            keys,
            owned_keys: Vec::new(),
        }
    }

    /// Adds a column that only the copy numbered `owner` fills, or all if there is none.
    fn add(&mut self, expr: &Expr, owner: Option<usize>) -> Attribute {
        for (number, row) in self.branches.rows.iter_mut().enumerate() {
            if owner.is_none_or(|owner| owner == number) {
                row.push(expr.clone());
            } else {
                row.push(Expr::null(expr.data_type.clone()));
            }
        }
        let column = expr.new_attribute();
        self.branches.columns.push(column.clone());
        column
    }

    /// Adds a column that the first aggregation groups by. The tag tells the copies apart, so one
    /// column serves all that have a value of its type.
    fn add_key(&mut self, expr: &Expr, owner: Option<usize>) -> Expr {
        let is_free = |&(place, last_owner): &(usize, usize)| {
            self.branches.columns[place].data_type == expr.data_type && Some(last_owner) < owner
        };
        if let Some((shared, owner)) = self.owned_keys.iter().position(is_free).zip(owner) {
            let (place, last_owner) = &mut self.owned_keys[shared];
            *last_owner = owner;
            self.branches.rows[owner][*place] = expr.clone();
            return self.branches.columns[*place].expr();
        }
        self.owned_keys
            .extend(owner.map(|owner| (self.branches.columns.len(), owner)));
        let column = self.add(expr, owner);
        self.keys.push(column.passed());
        column.expr()
    }

    fn has_tag(&self, number: usize) -> Expr {
        let number = Expr::literal(number as i32);
        self.tag.expr().compare(Comparison::Eq, number)
    }

    /// Narrows a call's filter to the copy numbered `number`.
    fn restrict(&self, filter: Option<Expr>, number: usize) -> Expr {
        Expr::and(filter.into_iter().chain([self.has_tag(number)]))
    }

    /// The copies with their tags, and the keys of the first aggregation.
    fn finish(mut self) -> (Branches, Keys) {
        self.branches.columns.push(self.tag);
        for (number, row) in self.branches.rows.iter_mut().enumerate() {
            row.push(Expr::literal(number as i32));
        }
        (self.branches, self.keys)
    }
}
