//! What Spark's schema says of a column beyond its type: `nullable`, `containsNull`,
//! `valueContainsNull` and the metadata.
//!
//! No operator depends on this. It errs on one side only: what is not known to be free of NULL is
//! nullable. This file follows columns through a plan, and `expression` through an expression.

mod expression;

use hashbrown::HashMap;
use tenon_compute::function::{self, Nulls};
use tenon_compute::{Nullability, SqlType};

use crate::{
    AggregateCall, Attribute, Branches, Expr, Generate, Join, Node, Plan, Scan, SharedId, Side,
    WindowFunction,
};

fn any_of(values: impl IntoIterator<Item = Nullability>) -> Nullability {
    values
        .into_iter()
        .reduce(Nullability::either)
        .unwrap_or(Nullability::filled_if(true))
}

/// What is known of the columns of a plan.
#[derive(Clone, Default)]
pub struct Nullabilities(HashMap<Attribute, Nullability>);

impl Plan {
    /// What is known of its columns.
    pub fn nullabilities(&self) -> Nullabilities {
        of_plan(self, &mut HashMap::new())
    }
}

/// `shared` has what is known of the results that references read.
fn of_plan(plan: &Plan, shared: &mut HashMap<SharedId, Nullabilities>) -> Nullabilities {
    if let Node::With(id) = &plan.node {
        let definition = of_plan(&plan.inputs[0], shared);
        shared.insert(id.clone(), definition);
        return of_plan(&plan.inputs[1], shared);
    }
    let mut inputs: Vec<Nullabilities> = plan
        .inputs
        .iter()
        .map(|input| of_plan(input, shared))
        .collect();
    let mut known = HashMap::new();
    match &plan.node {
        Node::Scan(scan) => {
            for (position, column) in &scan.columns {
                known.insert(column.clone(), of_scanned(scan, *position));
            }
        }
        Node::Range { column, .. } => {
            _ = known.insert(column.clone(), Nullability::filled_if(true))
        }
        Node::Reference { id, columns } => {
            let definition = shared.get(id).cloned().unwrap_or_default();
            known.extend(
                columns
                    .iter()
                    .map(|(source, own)| (own.clone(), definition.of(source))),
            );
        }
        Node::Project(columns) => known.extend(inputs[0].of_columns(columns)),
        Node::Aggregate { keys, calls } => {
            known.extend(inputs[0].of_columns(keys));
            known.extend(
                calls
                    .iter()
                    .map(|(column, call)| (column.clone(), inputs[0].of_aggregate(call))),
            );
        }
        Node::Window(window) => {
            for (column, function) in &window.functions {
                known.insert(column.clone(), inputs[0].of_window_function(function));
            }
            known.extend(inputs.remove(0).0);
        }
        Node::Join(join) => return of_join(join, inputs),
        Node::Union(branches) | Node::Expand(branches) => return of_branches(branches, &inputs),
        Node::Generate(generate) => {
            let generated = inputs[0].of_generator(generate);
            known.extend(generate.columns.iter().cloned().zip(generated));
            known.extend(inputs.remove(0).0);
        }
        Node::Transform(call) => known.extend(call.columns.iter().cloned()),
        Node::Filter(_) | Node::Sort(_) | Node::Limit { .. } | Node::Hint(_) => {
            return inputs.remove(0);
        }
        Node::With(_) | Node::Recursion(_) | Node::Write(_) => {}
    }
    Nullabilities(known)
}

fn of_scanned(scan: &Scan, position: usize) -> Nullability {
    let mut known = scan.table.nullability(position);
    let declared = scan
        .table
        .definition()
        .and_then(|table| table.columns.get(position));
    if let Some(comment) = declared.and_then(|column| column.comment.as_ref()) {
        known.set_comment(comment);
    }
    known
}

fn of_join(join: &Join, inputs: Vec<Nullabilities>) -> Nullabilities {
    let mut known = HashMap::new();
    for (side, input) in Side::BOTH.into_iter().zip(inputs) {
        let is_padded = match &join.closest {
            Some(closest) => side == Side::Right && closest.is_outer,
            None => join.kind.keeps_unmatched(side.other()),
        };
        for (column, mut own) in input.0 {
            own.is_filled &= !is_padded;
            known.insert(column, own);
        }
    }
    Nullabilities(known)
}

/// A union has an input for each branch, and an expansion one for all.
fn of_branches(branches: &Branches, inputs: &[Nullabilities]) -> Nullabilities {
    let mut known = HashMap::new();
    for (position, column) in branches.columns.iter().enumerate() {
        let sources = branches.rows.iter().zip(inputs.iter().cycle());
        known.insert(
            column.clone(),
            any_of(sources.map(|(row, input)| input.of_expr(&row[position]))),
        );
    }
    Nullabilities(known)
}

impl Nullabilities {
    /// What is known of a column that holds these `constants`.
    pub fn of_constants(constants: &[Expr]) -> Nullability {
        Self::default().of_choice(constants.iter(), false)
    }

    /// What is known of `column`.
    pub fn of(&self, column: &Attribute) -> Nullability {
        self.0.get(column).cloned().unwrap_or_default()
    }

    fn of_columns(
        &self,
        columns: &[(Attribute, Expr)],
    ) -> impl Iterator<Item = (Attribute, Nullability)> {
        columns.iter().map(|(column, expr)| {
            let mut known = self.of_expr(expr);
            known.metadata = column.metadata.clone().or(known.metadata);
            (column.clone(), known)
        })
    }

    fn of_each(&self, exprs: &[Expr]) -> Vec<Nullability> {
        exprs.iter().map(|expr| self.of_expr(expr)).collect()
    }

    fn of_aggregate(&self, call: &AggregateCall) -> Nullability {
        expression::by_rule(call.function.traits.nulls, self.of_each(&call.args))
    }

    /// Those of a generator's columns that anything is known of.
    fn of_generator(&self, generate: &Generate) -> Vec<Nullability> {
        let entry = function::lookup(&generate.name).filter(|_| !generate.generator.is_outer);
        let (Some(entry), [collection]) = (entry, generate.args.as_slice()) else {
            return Vec::new();
        };
        let known = self.of_expr(collection);
        let element = known.part(0);
        match entry.traits.nulls {
            Nulls::Elements if matches!(collection.data_type, SqlType::Map(..)) => {
                let mut columns = vec![Nullability::filled_if(true); generate.columns.len() - 2];
                columns.extend([expression::key_of(&known), element]);
                columns
            }
            Nulls::Elements => {
                let mut columns = vec![Nullability::filled_if(true); generate.columns.len() - 1];
                columns.push(element);
                columns
            }
            Nulls::Members if element.is_filled => element.parts,
            _ => Vec::new(),
        }
    }

    fn of_window_function(&self, function: &WindowFunction) -> Nullability {
        match function {
            WindowFunction::Aggregate(call, _) => self.of_aggregate(call),
            WindowFunction::Shift { .. } | WindowFunction::NthValue { .. } => {
                Nullability::default()
            }
            _ => Nullability::filled_if(true),
        }
    }
}
