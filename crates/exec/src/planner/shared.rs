//! Plans the nodes that combine or share results: `UNION ALL`, `WITH` and its recursive form.

use tenon_compute::{Error, Result};
use tenon_plan::{Attribute, AttributeSet, Branches, Node, Plan, SharedId};

use super::nodes::{node, project};
use super::{Planned, Planner};
use crate::recursion::Recursion;
use crate::scan::{Reference, Share};
use crate::streaming::{Branch, Union};
use crate::{Operator, Physical};

impl Planner<'_> {
    /// Computes the first input of `plan` once, for the references to `id` in the second.
    pub(super) fn share(&mut self, plan: &Plan, id: &SharedId) -> Result<Planned> {
        let read = columns_read(&plan.inputs[1], id);
        self.wanted.extend(read.iter().cloned());
        let (definition, definition_estimate) = self.plan(&plan.inputs[0])?;
        let kept = definition
            .layout
            .iter()
            .filter(|column| read.contains(*column));
        let kept = kept.map(Attribute::passed).collect();
        let definition = project(definition, kept)?;
        self.estimator.define(id, definition_estimate.clone());
        self.shared_layouts
            .insert(id.clone(), definition.layout.clone());

        let (body, body_estimate) = self.plan(&plan.inputs[1])?;
        let layout = body.layout.clone();
        let ordering = body.ordering.clone();
        let is_sorted_on_purpose = body.is_sorted_on_purpose;
        let summary = format!("{}, computed once", id.label);
        let mut physical = node(
            "Share",
            summary,
            Share(id.clone()),
            vec![definition, body],
            layout,
        );
        physical.ordering = ordering;
        physical.is_sorted_on_purpose = is_sorted_on_purpose;
        Ok(Planned {
            physical,
            input_estimates: vec![definition_estimate, body_estimate],
        })
    }

    /// Reads the shared result `id`. Each of `columns` is one of that result, and the id that it
    /// has here.
    pub(super) fn reference(
        &self,
        id: &SharedId,
        columns: &[(Attribute, Attribute)],
    ) -> Result<Physical> {
        let Some(shared) = self.shared_layouts.get(id) else {
            return Err(Error::internal("A reference stands outside its WITH."));
        };
        let position =
            |(source, _): &(Attribute, _)| shared.iter().position(|column| column == source);
        let operator = Reference {
            id: id.clone(),
            positions: columns.iter().filter_map(position).collect(),
        };
        let layout = columns.iter().map(|(_, own)| own.clone()).collect();
        let mut physical = node("Reuse", id.label.to_string(), operator, Vec::new(), layout);
        physical.keeps_its_turn = true;
        Ok(physical)
    }

    pub(super) fn union(&mut self, plan: &Plan, branches: &Branches) -> Result<Planned> {
        self.over_branches("Union", String::new(), plan, branches, Union)
    }

    pub(super) fn recursion(
        &mut self,
        plan: &Plan,
        recursion: &tenon_plan::Recursion,
    ) -> Result<Planned> {
        let tenon_plan::Recursion {
            id,
            branches,
            max_levels,
        } = recursion;
        self.shared_layouts
            .insert(id.clone(), branches.columns.clone());
        let max_levels = max_levels.unwrap_or(self.settings.recursion_levels);
        let row_limit = self.settings.recursion_rows;
        let operator = |branches| Recursion {
            id: id.clone(),
            branches,
            max_levels,
            row_limit,
        };
        self.over_branches("UnionLoop", id.label.to_string(), plan, branches, operator)
    }

    /// A node over the inputs of `plan`, each of which goes through its own projection.
    fn over_branches<O: Operator + 'static>(
        &mut self,
        name: &'static str,
        summary: String,
        plan: &Plan,
        branches: &Branches,
        operator: impl FnOnce(Vec<Branch>) -> O,
    ) -> Result<Planned> {
        let mut inputs = Vec::new();
        let mut input_estimates = Vec::new();
        let mut projections = Vec::new();
        for (input, row) in plan.inputs.iter().zip(&branches.rows) {
            self.want(row);
            let (input, estimate) = self.plan(input)?;
            projections.push(Branch::new(row.clone(), &input.layout)?);
            inputs.push(input);
            input_estimates.push(estimate);
        }
        let physical = node(
            name,
            summary,
            operator(projections),
            inputs,
            branches.columns.clone(),
        );
        Ok(Planned {
            physical,
            input_estimates,
        })
    }
}

/// The columns of the shared result `id` that the references in `body` read.
fn columns_read(body: &Plan, id: &SharedId) -> AttributeSet {
    let mut read = AttributeSet::new();
    body.visit(&mut |plan| {
        if let Node::Reference { id: used, columns } = &plan.node
            && used == id
        {
            read.extend(columns.iter().map(|(source, _)| source.clone()));
        }
    });
    read
}
