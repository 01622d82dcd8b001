//! The small steps that physical plans are built from.

use hashbrown::HashMap;
use tenon_compute::Result;
use tenon_plan::{AggregateCall, Attribute, Expr, SortKey};

use crate::aggregate::Call;
use crate::sort::Sort;
use crate::streaming::{Branch, InOrder, Project};
use crate::{Operator, Physical};

/// The most items of a list that a plan shows.
const MAX_LISTED: usize = 12;

/// `items` as a plan shows them.
pub fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let first = items.by_ref().take(MAX_LISTED);
    let mut shown: Vec<String> = first.map(|item| item.to_string()).collect();
    let more = items.count();
    if more > 0 {
        shown.push(format!("and {more} more"));
    }
    shown.join(", ")
}

/// A node that gives the columns of `layout`, in no known order.
pub fn node(
    name: &'static str,
    summary: String,
    operator: impl Operator + 'static,
    inputs: Vec<Physical>,
    layout: Vec<Attribute>,
) -> Physical {
    let first = inputs.first();
    Physical {
        estimated_rows: first.map_or(0.0, |input| input.estimated_rows),
        is_sorted_on_purpose: first.is_some_and(|input| input.is_sorted_on_purpose),
        keeps_its_turn: inputs.iter().any(|input| input.keeps_its_turn),
        ahead: None,
        operator: Box::new(operator),
        inputs,
        layout,
        ordering: Vec::new(),
        name,
        is_hidden: false,
        summary,
        details: Vec::new(),
        source_rows: 0.0,
        metrics: Default::default(),
    }
}

/// A node that gives rows of its one input, in their order.
pub fn passing(
    name: &'static str,
    summary: String,
    operator: impl Operator + 'static,
    input: Physical,
) -> Physical {
    let ordering = input.ordering.clone();
    let layout = input.layout.clone();
    let mut physical = node(name, summary, operator, vec![input], layout);
    physical.ordering = ordering;
    physical
}

/// `input` as `exprs` must get it: in order, if they draw random numbers or count rows.
pub fn ready_for(exprs: &[Expr], input: Physical) -> Physical {
    if !exprs.iter().any(Expr::is_volatile) {
        return input;
    }
    let mut physical = passing("InOrder", String::new(), InOrder, input);
    physical.keeps_its_turn = true;
    physical.is_hidden = true;
    physical
}

/// Whether `columns` are those of `input`, unchanged and in their order.
fn is_identity(input: &Physical, columns: &[(Attribute, Expr)]) -> bool {
    let is_passed = |(column, expr): &(Attribute, Expr)| expr.as_column() == Some(column);
    let names = columns.iter().map(|(column, _)| column);
    names.eq(&input.layout) && columns.iter().all(is_passed)
}

/// The given columns of `input`. A projection that computes nothing is not shown in plans.
pub fn project(input: Physical, columns: Vec<(Attribute, Expr)>) -> Result<Physical> {
    if is_identity(&input, &columns) {
        return Ok(input);
    }
    let renamed = |key: &SortKey| {
        let (column, _) = columns.iter().find(|(_, expr)| *expr == key.expr)?;
        Some(SortKey {
            expr: column.expr(),
            options: key.options,
        })
    };
    let ordering = input.ordering.iter().map_while(renamed).collect();
    let (layout, exprs): (_, Vec<Expr>) = columns.into_iter().unzip();
    let computed = list(exprs.iter().filter(|expr| expr.as_column().is_none()));
    let input = ready_for(&exprs, input);
    let operator = Project(Branch::new(exprs, &input.layout)?);
    let mut physical = node("Project", computed, operator, vec![input], layout);
    physical.ordering = ordering;
    physical.is_hidden = physical.summary.is_empty();
    Ok(physical)
}

/// `value`, with the column that holds it: its own if it is a column, or else a new one.
pub fn in_column(value: Expr) -> (Attribute, Expr) {
    let own = value.as_column().cloned();
    (own.unwrap_or_else(|| value.new_attribute()), value)
}

/// Collects what an operator reads of its input, so that the input can be made to give just that.
#[derive(Default)]
pub struct Columns {
    columns: Vec<(Attribute, Expr)>,
    positions: HashMap<Expr, usize>,
}

impl Columns {
    /// Where the input will have the value of `expr`. Equal expressions share a column, unless they
    /// are random.
    pub fn position(&mut self, expr: &Expr) -> usize {
        if let Some(&position) = self.positions.get(expr)
            && !expr.is_volatile()
        {
            return position;
        }
        let position = self.columns.len();
        self.columns.push(in_column(expr.clone()));
        self.positions.insert(expr.clone(), position);
        position
    }

    pub fn positions<'a>(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) -> Vec<usize> {
        exprs.into_iter().map(|expr| self.position(expr)).collect()
    }

    pub fn keep<'a>(&mut self, columns: impl IntoIterator<Item = &'a Attribute>) -> Vec<usize> {
        columns
            .into_iter()
            .map(|column| self.position(&column.expr()))
            .collect()
    }

    /// What has been collected, by position.
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.columns.iter().map(|(_, expr)| expr)
    }

    pub fn call(&mut self, call: &AggregateCall) -> Call {
        Call {
            bound: call.function.bound.clone(),
            args: self.positions(&call.guarded_args()),
            filter: call.filter.as_ref().map(|filter| self.position(filter)),
        }
    }

    /// The collected columns of `input`. The operator above names them in plans, so their
    /// projection is hidden.
    pub fn of(self, input: Physical) -> Result<Physical> {
        if is_identity(&input, &self.columns) {
            return Ok(input);
        }
        let mut projected = project(input, self.columns)?;
        projected.is_hidden = true;
        Ok(projected)
    }
}

/// `input` in the order of `keys`, with `columns` and those of the keys.
pub fn sort(
    input: Physical,
    keys: &[SortKey],
    mut columns: Columns,
    limit: Option<u64>,
) -> Result<Physical> {
    let positions: Vec<_> = keys
        .iter()
        .map(|key| (columns.position(&key.expr), key.options))
        .collect();
    let input = columns.of(input)?;
    let key_at = |&(position, options): &(usize, _)| SortKey {
        expr: input.layout[position].expr(),
        options,
    };
    let ordering = positions.iter().map(key_at).collect();
    let operator = Sort::new(&input.layout, &positions, limit.map(|limit| limit as usize))?;
    let mut physical = passing("Sort", list(keys), operator, input);
    physical.ordering = ordering;
    physical.is_sorted_on_purpose = true;
    Ok(physical)
}
