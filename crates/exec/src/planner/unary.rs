//! Plans the nodes that have one input.

use tenon_compute::Result;
use tenon_plan::{
    AggregateCall, Attribute, Branches, Expr, Hint, HintKind, Node, Plan, Predicate, Projection,
};

use super::nodes::{Columns, list, node, passing, project, ready_for, sort};
use super::{Planned, Planner, window, write};
use crate::Physical;
use crate::aggregate::Aggregate;
use crate::observer::HintOutcome;
use crate::streaming::{Branch, Expand, Filter, Generate, Limit};
use crate::transform::Transform;

impl Planner<'_> {
    /// The node at the top of `plan`. Of a sort, only the `first` rows may be wanted.
    pub(super) fn unary(&mut self, plan: &Plan, first: Option<u64>) -> Result<Planned> {
        let wanted = self.wanted_of(plan);
        let mut own = plan.node.clone();
        if let Node::Project(columns) = &mut own {
            columns.retain(|(column, _)| self.wanted.contains(column));
        }
        own.visit_expressions_mut(&mut |expr| self.want([&*expr]));
        self.observer.enter(plan);

        let below = &plan.inputs[0];
        let (input, estimate) = match (&own, &below.node) {
            (
                Node::Limit {
                    offset,
                    count: Some(count),
                },
                Node::Sort(_),
            ) => {
                let mut sorted = self.unary(below, Some(offset.saturating_add(*count)))?;
                (sorted.physical, sorted.input_estimates.remove(0))
            }
            _ => self.plan(below)?,
        };
        let kept = self.with_carried(&wanted, &input);
        let physical = match own {
            Node::Filter(conjuncts) => {
                let operator = Filter(Predicate::new(&conjuncts, &input.layout)?);
                passing(
                    "Filter",
                    list(&conjuncts),
                    operator,
                    ready_for(&conjuncts, input),
                )
            }
            Node::Project(mut columns) => {
                let carried = self.with_carried(&[], &input);
                columns.extend(carried.iter().map(Attribute::passed));
                project(input, columns)?
            }
            Node::Aggregate { keys, calls } => aggregate(&keys, &calls, input, plan.output())?,
            Node::Window(own) => window::plan(&own, input, &kept)?,
            Node::Sort(keys) => sort(input, &keys, keeping(&kept), first)?,
            Node::Limit { offset, count } => {
                limit(Limit { offset, count }, keeping(&kept).of(input)?)
            }
            Node::Expand(copies) => expand(copies, input)?,
            Node::Generate(own) => generate(own, input)?,
            Node::Transform(own) => transform(own, input, plan.output())?,
            Node::Write(own) => write::plan(own, input, &plan.hints())?,
            _ => {
                self.note_unused_hint(&plan.node);
                input
            }
        };
        Ok(Planned {
            physical,
            input_estimates: vec![estimate],
        })
    }

    fn note_unused_hint(&mut self, node: &Node) {
        if let Node::Hint(
            hint @ Hint {
                kind: HintKind::Strategy(_),
                ..
            },
        ) = node
            && !self.used_hints.contains(&std::ptr::from_ref(hint))
        {
            self.observer.note_hint(hint, HintOutcome::NoJoin);
        }
    }
}

fn keeping(kept: &[Attribute]) -> Columns {
    let mut columns = Columns::default();
    columns.keep(kept);
    columns
}

fn aggregate(
    keys: &[(Attribute, Expr)],
    calls: &[(Attribute, AggregateCall)],
    input: Physical,
    layout: Vec<Attribute>,
) -> Result<Physical> {
    let keys: Vec<&Expr> = keys.iter().map(|(_, key)| key).collect();
    let calls: Vec<&AggregateCall> = calls.iter().map(|(_, call)| call).collect();
    let mut summary = if calls.is_empty() {
        "distinct".to_string()
    } else {
        list(&calls)
    };
    if !keys.is_empty() {
        summary += &format!(" by {}", list(&keys));
    }
    let depends_on_order = calls
        .iter()
        .any(|call| call.function.traits.depends_on_order);
    let mut columns = Columns::default();
    let operator = Aggregate {
        keys: columns.positions(keys),
        calls: calls.iter().map(|call| columns.call(call)).collect(),
        is_ordered: depends_on_order && !input.ordering.is_empty(),
    };
    let input = columns.of(input)?;
    Ok(node(
        "HashAggregate",
        summary,
        operator,
        vec![input],
        layout,
    ))
}

fn limit(operator: Limit, input: Physical) -> Physical {
    let mut parts = Vec::new();
    if let Some(count) = operator.count {
        parts.push(count.to_string());
    }
    if operator.offset > 0 {
        parts.push(format!("offset {}", operator.offset));
    }
    passing("Limit", list(parts), operator, input)
}

fn expand(copies: Branches, input: Physical) -> Result<Physical> {
    let summary = format!("{} copies of each row", copies.rows.len());
    let branches = copies
        .rows
        .into_iter()
        .map(|row| Branch::new(row, &input.layout));
    let operator = Expand(branches.collect::<Result<_>>()?);
    Ok(node(
        "Expand",
        summary,
        operator,
        vec![input],
        copies.columns,
    ))
}

fn generate(generate: tenon_plan::Generate, input: Physical) -> Result<Physical> {
    let summary = format!("{}({})", generate.name, list(&generate.args));
    let args = Projection::new(&generate.args, &input.layout)?;
    let operator = Generate {
        generator: generate.generator,
        args,
    };
    let layout = [input.layout.clone(), generate.columns].concat();
    Ok(node("Generate", summary, operator, vec![input], layout))
}

fn transform(
    call: tenon_plan::Transform,
    input: Physical,
    layout: Vec<Attribute>,
) -> Result<Physical> {
    let summary = format!("{}({})", call.name, list(&call.args));
    let operator = Transform {
        transformer: call.transformer,
        args: Projection::new(&call.args, &input.layout)?,
        partition: Projection::new(&call.partition, &input.layout)?,
    };
    Ok(node("Transform", summary, operator, vec![input], layout))
}
