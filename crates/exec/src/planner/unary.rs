//! Plans the nodes that have one input.

use tenon_compute::Result;
use tenon_plan::{Attribute, Branches, Expr, Hint, HintKind, Node, Plan, Predicate, Projection};

use super::aggregate::OverCopies;
use super::nodes::{Columns, list, node, passing, project, ready_for, sort};
use super::{Planned, Planner, aggregate, window, write};
use crate::Physical;
use crate::observer::HintOutcome;
use crate::streaming::{Branch, Expand, Filter, Generate, Limit};
use crate::transform::Transform;

/// Which of a node's rows the node above it keeps.
#[derive(Clone, Copy, Default)]
pub(super) struct Needed<'a> {
    /// Of a sort, at most so many.
    first: Option<u64>,
    /// Of a window, those for which these conjuncts hold.
    passing: &'a [Expr],
}

impl Planner<'_> {
    /// The node at the top of `plan`, of whose rows only the `needed` ones have to come.
    pub(super) fn unary(&mut self, plan: &Plan, needed: Needed) -> Result<Planned> {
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
                let needed = Needed {
                    first: Some(offset.saturating_add(*count)),
                    ..Needed::default()
                };
                let mut sorted = self.unary(below, needed)?;
                (sorted.physical, sorted.input_estimates.remove(0))
            }
            (Node::Filter(conjuncts), Node::Window(_)) => {
                let needed = Needed {
                    passing: conjuncts,
                    ..Needed::default()
                };
                let ranked = self.unary(below, needed)?;
                self.finish(below, ranked)?
            }
            (Node::Aggregate { keys, calls }, Node::Expand(copies)) => {
                self.want(copies.rows.iter().flatten());
                let (rows, estimate) = self.plan(&below.inputs[0])?;
                let estimate_of_copies = self.estimator.estimate_node(&below.node, &[&estimate]);
                let physical = match OverCopies::of(keys, calls, copies, rows.rows_scanned()) {
                    Some(way) => way.plan(keys, calls, rows)?,
                    None => {
                        let mut expanded = expand(copies.clone(), rows)?;
                        expanded.estimated_rows = estimate_of_copies.rows;
                        aggregate::plan(keys, calls, expanded)?
                    }
                };
                return Ok(Planned {
                    physical,
                    input_estimates: vec![estimate_of_copies],
                });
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
            Node::Aggregate { keys, calls } => aggregate::plan(&keys, &calls, input)?,
            Node::Window(own) => window::plan(&own, input, &kept, needed.passing)?,
            Node::Sort(keys) => sort(input, &keys, keeping(&kept), needed.first)?,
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
    let mut physical = node("Transform", summary, operator, vec![input], layout);
    physical.keeps_its_turn = true;
    Ok(physical)
}
