//! The logical plan to a physical one: columns become positions, and each node gets its operator.

mod join;
mod lookup;
mod strategy;
mod watches;
mod window;

use hashbrown::{HashMap, HashSet};
use tenon_compute::{Error, Result, SqlType};
use tenon_frontend::bind::Warning;
use tenon_plan::{
    AggregateCall, Attribute, AttributeSet, Branches, Estimate, Estimator, Expr, Hint, HintKind, Node, Plan, Predicate,
    Projection, SharedId, SortKey, Table,
};
pub use watches::Watches;

use crate::exec::aggregate::{Aggregate, Call};
use crate::exec::partition::Repartition;
use crate::exec::recursion::Recursion;
use crate::exec::scan::{Range, Reference, Scan, Share};
use crate::exec::sort::Sort;
use crate::exec::streaming::{Branch, Expand, Filter, Generate, Limit, Union};
use crate::exec::{Operator, Physical};
use crate::settings::Settings;

/// Aggregates whose result depends on the order of their rows.
const ORDER_SENSITIVE: [&str; 9] =
    ["first", "first_value", "last", "last_value", "any_value", "collect_list", "array_agg", "listagg", "string_agg"];

pub struct Planner<'a> {
    settings: &'a Settings,
    estimator: Estimator,
    /// The columns that the nodes planned so far read. Ids are unique, so one set serves all branches.
    wanted: AttributeSet,
    shared_layouts: HashMap<SharedId, Vec<Attribute>>,
    /// The hints that have met a join.
    used_hints: HashSet<*const Hint>,
    pub warnings: Vec<Warning>,
    pub watches: Watches,
}

fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 12;
    let mut items = items.into_iter();
    let mut shown: Vec<String> = items.by_ref().take(SHOWN).map(|item| item.to_string()).collect();
    shown.extend(Some(items.count()).filter(|&more| more > 0).map(|more| format!("and {more} more")));
    shown.join(", ")
}

fn node(
    name: &'static str,
    summary: String,
    operator: impl Operator + 'static,
    inputs: Vec<Physical>,
    layout: Vec<Attribute>,
) -> Physical {
    let estimated_rows = inputs.first().map_or(0.0, |input| input.estimated_rows);
    let (ordering, details, metrics) = Default::default();
    Physical {
        operator: Box::new(operator),
        inputs,
        layout,
        ordering,
        name,
        summary,
        details,
        estimated_rows,
        source_rows: 0.0,
        metrics,
    }
}

/// A node that gives rows of its one input, in their order.
fn passing(name: &'static str, summary: String, operator: impl Operator + 'static, input: Physical) -> Physical {
    let (ordering, layout) = (input.ordering.clone(), input.layout.clone());
    Physical { ordering, ..node(name, summary, operator, vec![input], layout) }
}

/// The given columns of `input`. One that computes nothing is not shown in plans.
fn project(input: Physical, columns: Vec<(Attribute, Expr)>) -> Result<Physical> {
    if columns
        .iter()
        .map(|(column, expr)| (column, expr.as_column()))
        .eq(input.layout.iter().map(|column| (column, Some(column))))
    {
        return Ok(input);
    }
    let shown = |key: &SortKey| {
        columns
            .iter()
            .find(|(_, expr)| *expr == key.expr)
            .map(|(column, _)| SortKey { expr: column.expr(), ..key.clone() })
    };
    let ordering = input.ordering.iter().map_while(shown).collect();
    let computed = list(columns.iter().map(|(_, expr)| expr).filter(|expr| expr.as_column().is_none()));
    let (layout, exprs) = columns.into_iter().unzip();
    let operator = Union(vec![Branch::new(exprs, &input.layout)?]);
    Ok(Physical {
        ordering,
        ..node(if computed.is_empty() { "" } else { "Project" }, computed, operator, vec![input], layout)
    })
}

/// Collects what an operator reads of its input, so that the input can be made to give just that.
#[derive(Default)]
struct Columns {
    columns: Vec<(Attribute, Expr)>,
    places: HashMap<Expr, usize>,
}

impl Columns {
    fn position(&mut self, expr: &Expr) -> usize {
        let place = self.places.get(expr).copied().filter(|_| !expr.is_volatile()).unwrap_or(self.columns.len());
        if place == self.columns.len() {
            self.columns.push((expr.as_column().cloned().unwrap_or_else(|| expr.new_attribute()), expr.clone()));
            self.places.insert(expr.clone(), place);
        }
        place
    }

    fn positions<'a>(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) -> Vec<usize> {
        exprs.into_iter().map(|expr| self.position(expr)).collect()
    }

    fn keep<'a>(&mut self, columns: impl IntoIterator<Item = &'a Attribute>) -> Vec<usize> {
        columns.into_iter().map(|column| self.position(&column.expr())).collect()
    }

    fn call(&mut self, call: &AggregateCall) -> Call {
        Call {
            bound: call.function.bound.clone(),
            args: self.positions(&call.guarded_args()),
            filter: call.filter.as_ref().map(|filter| self.position(filter)),
        }
    }

    fn of(self, input: Physical) -> Result<Physical> {
        let is_same = self.columns.iter().map(|(column, _)| column).eq(&input.layout);
        project(input, self.columns)
            .map(|projected| if is_same { projected } else { Physical { name: "", ..projected } })
    }
}

/// `input` in the order of `keys`, with `columns` and those of the keys.
fn sort(input: Physical, keys: &[SortKey], mut columns: Columns, limit: Option<u64>) -> Result<Physical> {
    let positions: Vec<_> = keys.iter().map(|key| (columns.position(&key.expr), key.options)).collect();
    let input = columns.of(input)?;
    let ordering =
        positions.iter().map(|&(position, options)| SortKey { expr: input.layout[position].expr(), options }).collect();
    let operator = Sort::new(&input.layout, &positions, limit.map(|limit| limit as usize))?;
    Ok(Physical { ordering, ..passing("Sort", list(keys), operator, input) })
}

impl<'a> Planner<'a> {
    pub fn new(settings: &'a Settings, watches: Watches) -> Self {
        let (estimator, wanted, shared_layouts, used_hints, warnings) = Default::default();
        Self { settings, estimator, wanted, shared_layouts, used_hints, warnings, watches }
    }

    /// A plan that gives exactly `columns`.
    pub fn plan_result(&mut self, plan: &Plan, columns: &[Attribute]) -> Result<Physical> {
        self.wanted.extend(columns.iter().cloned());
        project(self.plan(plan)?.0, columns.iter().map(Attribute::passed).collect())
    }

    /// `result` split as `hint` asks, with the number of each row's part as a last column.
    pub fn repartition(result: Physical, hint: &Hint) -> Physical {
        let HintKind::Partitions { count: Some(count), keys } = &hint.kind else { return result };
        let is_sorted =
            std::iter::successors(Some(&result), |node| node.inputs.first()).any(|node| node.name == "Sort");
        if (is_sorted && !result.ordering.is_empty()) || hint.text.starts_with("COALESCE") {
            return result;
        }
        let mut keys: Vec<usize> = keys.iter().filter_map(|key| result.position_of(key.as_column()?)).collect();
        if keys.is_empty() {
            keys.extend((0..result.layout.len()).filter(|&column| result.layout[column].data_type.is_orderable()));
        }
        let layout = result.layout.iter().cloned().chain([Attribute::new("partition", SqlType::Int)]).collect();
        node(
            "Exchange",
            hint.text.clone(),
            Repartition { keys, count: (*count).min(crate::settings::MOST_PARTITIONS) },
            vec![result],
            layout,
        )
    }

    fn want<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) {
        exprs.into_iter().for_each(|expr| expr.visit_columns(&mut |column| _ = self.wanted.insert(column.clone())));
    }

    /// The columns of `plan` that the nodes above it read.
    fn wanted_of(&self, plan: &Plan) -> Vec<Attribute> {
        let mut seen = AttributeSet::new();
        plan.output().into_iter().filter(|column| self.wanted.contains(column) && seen.insert(column.clone())).collect()
    }

    /// `kept`, and the columns of `input` that a watch above reads.
    fn with_watched(&self, kept: &[Attribute], input: &Physical) -> Vec<Attribute> {
        kept.iter().chain(input.layout.iter().filter(|column| self.watches.carries(column))).cloned().collect()
    }

    fn plan(&mut self, plan: &Plan) -> Result<(Physical, Estimate)> {
        let (mut physical, inputs) = self.plan_node(plan)?;
        let estimate = self.estimator.estimate_node(&plan.node, &inputs.iter().collect::<Vec<_>>());
        physical.estimated_rows = estimate.rows;
        Ok((self.watches.watch_sums(plan, physical)?, estimate))
    }

    /// The node, and the estimates of its logical inputs.
    fn plan_node(&mut self, plan: &Plan) -> Result<(Physical, Vec<Estimate>)> {
        match (&plan.node, plan.inputs.first().map(|input| &input.node)) {
            (Node::Scan(scan), _) => Ok((self.scan(scan, &[], self.wanted_of(plan))?, Vec::new())),
            (Node::Filter(conjuncts), Some(source @ Node::Scan(scan))) if !conjuncts.iter().any(Expr::is_volatile) => {
                Ok((self.scan(scan, conjuncts, self.wanted_of(plan))?, vec![self.estimator.estimate_node(source, &[])]))
            }
            (Node::Range { column, start, step, count }, _) => {
                let summary = format!("{} from {start}, step {step}", crate::figures::counted(*count, "number"));
                let range = node(
                    "Range",
                    summary,
                    Range { start: *start, step: *step, count: *count },
                    Vec::new(),
                    vec![column.clone()],
                );
                Ok((
                    Physical {
                        ordering: (*step > 0).then(|| SortKey::ascending(column.expr())).into_iter().collect(),
                        source_rows: *count as f64,
                        ..range
                    },
                    Vec::new(),
                ))
            }
            (Node::Reference { id, columns }, _) => {
                let layout = self
                    .shared_layouts
                    .get(id)
                    .ok_or_else(|| Error::internal("A reference stands outside its WITH."))?;
                let positions = columns
                    .iter()
                    .filter_map(|(source, _)| layout.iter().position(|column| column == source))
                    .collect();
                Ok((
                    node(
                        "Reuse",
                        id.label.to_string(),
                        Reference { id: id.clone(), positions },
                        Vec::new(),
                        plan.output(),
                    ),
                    Vec::new(),
                ))
            }
            (Node::With(id), _) => {
                let mut read = AttributeSet::new();
                plan.inputs[1].any(&mut |inner| {
                    if let Node::Reference { id: used, columns } = &inner.node
                        && used == id
                    {
                        read.extend(columns.iter().map(|(source, _)| source.clone()));
                    }
                    false
                });
                self.wanted.extend(read.iter().cloned());
                let (definition, estimate) = self.plan(&plan.inputs[0])?;
                let kept =
                    definition.layout.iter().filter(|column| read.contains(*column)).map(Attribute::passed).collect();
                let definition = project(definition, kept)?;
                self.estimator.define(id, estimate.clone());
                self.shared_layouts.insert(id.clone(), definition.layout.clone());
                let (body, body_estimate) = self.plan(&plan.inputs[1])?;
                let (layout, ordering) = (body.layout.clone(), body.ordering.clone());
                let share = node(
                    "Share",
                    format!("{}, computed once", id.label),
                    Share(id.clone()),
                    vec![definition, body],
                    layout,
                );
                Ok((Physical { ordering, ..share }, vec![estimate, body_estimate]))
            }
            (Node::Union(branches), _) => {
                let (inputs, estimates, rows) = self.branches(plan, branches)?;
                Ok((node("Union", String::new(), Union(rows), inputs, branches.columns.clone()), estimates))
            }
            (Node::Recursion(tenon_plan::Recursion { id, branches, most_levels }), _) => {
                self.shared_layouts.insert(id.clone(), branches.columns.clone());
                let (inputs, estimates, rows) = self.branches(plan, branches)?;
                let most_levels = most_levels.unwrap_or(self.settings.recursion_levels);
                let operator =
                    Recursion { id: id.clone(), branches: rows, most_levels, row_limit: self.settings.recursion_rows };
                Ok((node("UnionLoop", id.label.to_string(), operator, inputs, branches.columns.clone()), estimates))
            }
            (Node::Join(join), _) => self.join(plan, join),
            _ => self.plan_unary(plan, None).map(|(physical, input)| (physical, vec![input])),
        }
    }

    /// The inputs of `plan`, their estimates, and the branch that each goes through.
    fn branches(&mut self, plan: &Plan, branches: &Branches) -> Result<(Vec<Physical>, Vec<Estimate>, Vec<Branch>)> {
        let (mut inputs, mut estimates, mut rows) = (Vec::new(), Vec::new(), Vec::new());
        for (input, row) in plan.inputs.iter().zip(&branches.rows) {
            self.want(row);
            let (input, estimate) = self.plan(input)?;
            rows.push(Branch::new(row.clone(), &input.layout)?);
            inputs.push(input);
            estimates.push(estimate);
        }
        Ok((inputs, estimates, rows))
    }

    fn scan(&self, scan: &tenon_plan::Scan, conjuncts: &[Expr], layout: Vec<Attribute>) -> Result<Physical> {
        let name = |column: &Attribute| {
            column.label.rsplit_once('.').map_or(column.label.to_string(), |(_, name)| name.to_string())
        };
        let summary = format!("{} [{}]", scan.name, list(layout.iter().map(name)));
        let mut physical = node("Scan", summary, Scan::new(scan, conjuncts, &layout)?, Vec::new(), layout);
        physical.source_rows = scan.table.statistics().rows as f64;
        if let Table::Files(files) = &scan.table {
            let column = |position: &usize| {
                scan.columns.iter().find(|(own, column)| own == position && physical.layout.contains(column))
            };
            physical.ordering = files
                .sorted_by()
                .iter()
                .map_while(column)
                .map(|(_, column)| SortKey::ascending(column.expr()))
                .collect();
            physical.details.push((
                "from",
                if let [path] = files.paths() {
                    path.display().to_string()
                } else {
                    format!("{} files", files.paths().len())
                },
            ));
        }
        physical.details.extend((!conjuncts.is_empty()).then(|| ("filter", list(conjuncts))));
        Ok(physical)
    }

    /// A node with one input. Of a sort, only the `first` rows may be wanted.
    fn plan_unary(&mut self, plan: &Plan, first: Option<u64>) -> Result<(Physical, Estimate)> {
        let kept = self.wanted_of(plan);
        let mut own = plan.node.clone();
        if let Node::Project(columns) = &mut own {
            columns.retain(|(column, _)| self.wanted.contains(column));
        }
        own.visit_expressions_mut(&mut |expr| self.want([&*expr]));
        self.watches.enter(plan);
        let (input, estimate) = match (&own, &plan.inputs[0].node) {
            (Node::Limit { offset, count: Some(count) }, Node::Sort(_)) => {
                self.plan_unary(&plan.inputs[0], Some(offset.saturating_add(*count)))?
            }
            _ => self.plan(&plan.inputs[0])?,
        };
        let mut columns = Columns::default();
        let physical = match own {
            Node::Filter(conjuncts) => {
                passing("Filter", list(&conjuncts), Filter(Predicate::new(&conjuncts, &input.layout)?), input)
            }
            Node::Project(mut items) => {
                items.extend(self.with_watched(&[], &input).iter().map(Attribute::passed));
                project(input, items)?
            }
            Node::Aggregate { keys, calls } => {
                let is_ordered = !input.ordering.is_empty()
                    && calls.iter().any(|(_, call)| ORDER_SENSITIVE.contains(&call.function.name.as_str()));
                let keys_text = if keys.is_empty() {
                    String::new()
                } else {
                    format!(" by {}", list(keys.iter().map(|(_, key)| key)))
                };
                let summary =
                    if calls.is_empty() { "distinct".to_string() } else { list(calls.iter().map(|(_, call)| call)) }
                        + &keys_text;
                let keys = columns.positions(keys.iter().map(|(_, key)| key));
                let operator =
                    Aggregate { keys, calls: calls.iter().map(|(_, call)| columns.call(call)).collect(), is_ordered };
                node("HashAggregate", summary, operator, vec![columns.of(input)?], plan.output())
            }
            Node::Window(window) => {
                let kept = self.with_watched(&kept, &input);
                window::plan(&window, input, &kept)?
            }
            Node::Sort(keys) => {
                columns.keep(&self.with_watched(&kept, &input));
                sort(input, &keys, columns, first)?
            }
            Node::Limit { offset, count } => {
                let summary = list(
                    count
                        .map(|count| count.to_string())
                        .into_iter()
                        .chain((offset > 0).then(|| format!("offset {offset}"))),
                );
                columns.keep(&self.with_watched(&kept, &input));
                passing("Limit", summary, Limit { offset, count }, columns.of(input)?)
            }
            Node::Expand(copies) => {
                let branches =
                    copies.rows.into_iter().map(|row| Branch::new(row, &input.layout)).collect::<Result<Vec<_>>>()?;
                node(
                    "Expand",
                    format!("{} copies of each row", branches.len()),
                    Expand(branches),
                    vec![input],
                    copies.columns,
                )
            }
            Node::Generate(generate) => {
                let operator =
                    Generate { generator: generate.generator, args: Projection::new(&generate.args, &input.layout)? };
                let layout = [input.layout.clone(), generate.columns].concat();
                node("Generate", format!("{}({})", generate.name, list(&generate.args)), operator, vec![input], layout)
            }
            _ => {
                if let Node::Hint(hint @ Hint { kind: HintKind::Strategy(_), .. }) = &plan.node
                    && !self.used_hints.contains(&std::ptr::from_ref(hint))
                {
                    self.warn(hint, format!("The hint {hint} is ignored, because that relation is part of no join."));
                }
                input
            }
        };
        Ok((physical, estimate))
    }

    fn warn(&mut self, hint: &Hint, message: String) {
        self.warnings.push(Warning { message, position: hint.position });
    }
}
