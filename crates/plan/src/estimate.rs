//! Guessing how many rows a plan gives. Guesses choose among plans that all give the same answer.

use std::ops::Bound::{self, Excluded, Included, Unbounded};

use hashbrown::HashMap;
use tenon_compute::compare::Comparison;
use tenon_compute::source::{self, ValueRange};
use tenon_compute::{Scalar, SqlType};

use crate::{Attribute, Closest, Expr, Join, JoinKey, JoinKind, Node, Op, Plan, Scan, SharedId};

/// The share of rows taken to pass a condition that statistics say nothing about.
const UNKNOWN_SELECTIVITY: f64 = 0.25;
/// The same for a pattern or other function, which people mostly use to pick out a few rows.
const FUNCTION_SELECTIVITY: f64 = 0.1;

/// A guess at a plan's rows.
#[derive(Clone, Default)]
pub struct Estimate {
    /// How many.
    pub rows: f64,
    columns: HashMap<Attribute, Domain>,
}

/// The values of a column in the table that it comes from, before any filter.
#[derive(Clone)]
struct Domain {
    /// An upper bound more often than a lower one.
    distinct: f64,
    least_distinct: f64,
    table_rows: f64,
    range: Option<ValueRange>,
}

/// The column that `condition` compares with a constant, and the lowest and highest value for which
/// it holds.
pub fn column_bounds(condition: &Expr) -> Option<(&Attribute, [Bound<&Scalar>; 2])> {
    let (Op::Compare(comparison), [a, b]) = (&condition.op, condition.args.as_slice()) else {
        return None;
    };
    let is_flipped = a.as_literal().is_some();
    let (column, value) = if is_flipped { (b, a) } else { (a, b) };
    let value = value.as_literal().filter(|value| !value.is_null())?;
    let mut bounds = match comparison {
        Comparison::Eq | Comparison::NullSafeEq => [Included(value), Included(value)],
        Comparison::Lt => [Unbounded, Excluded(value)],
        Comparison::LtEq => [Unbounded, Included(value)],
        Comparison::Gt => [Excluded(value), Unbounded],
        Comparison::GtEq => [Included(value), Unbounded],
        Comparison::NotEq => return None,
    };
    if is_flipped {
        bounds.reverse();
    }
    Some((column.as_widened_column()?, bounds))
}

/// The bounds that `condition` puts on the stored integers of a column.
fn stored_range(condition: &Expr) -> Option<(&Attribute, ValueRange)> {
    let (column, [low, high]) = column_bounds(condition)?;
    Some((column, source::stored_range(low, high)?))
}

fn width(range: &ValueRange) -> f64 {
    (*range.end() as f64 - *range.start() as f64 + 1.0).max(0.0)
}

impl Estimate {
    /// How many values `exprs` could take together, whatever filters have removed.
    pub fn domain_size<'a>(&self, exprs: impl IntoIterator<Item = &'a Expr>) -> f64 {
        let mut combinations = 1.0;
        let mut table_rows = 1.0_f64;
        for column in Expr::columns_of(exprs) {
            let domain = self.columns.get(&column);
            combinations *= domain.map_or(self.rows, |domain| domain.distinct);
            table_rows = table_rows.max(domain.map_or(self.rows, |domain| domain.table_rows));
        }
        combinations.min(table_rows).max(1.0)
    }

    /// The size of these rows' `columns` in memory.
    pub fn bytes(&self, columns: &[Attribute]) -> f64 {
        const TEXT_BYTES: usize = 28;
        let value_bytes =
            |data_type: &SqlType| data_type.to_arrow().primitive_width().unwrap_or(TEXT_BYTES);
        self.rows
            * columns
                .iter()
                .map(|column| value_bytes(&column.data_type))
                .sum::<usize>()
                .max(1) as f64
    }

    /// The share of rows for which all of `conjuncts` hold.
    pub fn selectivity(&self, conjuncts: &[Expr]) -> f64 {
        let mut narrowed: HashMap<&Attribute, (ValueRange, &ValueRange)> = HashMap::new();
        // Two lists of one column's values mostly say the same.
        let mut listed: HashMap<Attribute, f64> = HashMap::new();
        let mut share = 1.0;
        for conjunct in conjuncts {
            if matches!(conjunct.op, Op::Or | Op::InSet(..))
                && let [column] = conjunct.columns().as_slice()
            {
                let least = listed.entry(column.clone()).or_insert(1.0);
                *least = least.min(self.share_of(conjunct));
                continue;
            }
            let bounds = stored_range(conjunct).filter(|(_, range)| range.start() != range.end());
            match bounds.and_then(|(column, range)| {
                Some((column, range, self.columns.get(column)?.range.as_ref()?))
            }) {
                Some((column, range, whole)) => {
                    let (kept, _) = narrowed.entry(column).or_insert((whole.clone(), whole));
                    *kept = *kept.start().max(range.start())..=*kept.end().min(range.end());
                }
                None => share *= self.share_of(conjunct),
            }
        }
        share *= listed.values().product::<f64>();
        narrowed.values().fold(share, |share, (kept, whole)| {
            share * width(kept).max(1.0) / width(whole).max(1.0)
        })
    }

    fn share_of(&self, condition: &Expr) -> f64 {
        let one_value = || 1.0 / self.domain_size(&condition.args);
        match &condition.op {
            Op::And => self.selectivity(&condition.args),
            Op::Or => {
                1.0 - condition
                    .args
                    .iter()
                    .map(|arg| 1.0 - self.selectivity(std::slice::from_ref(arg)))
                    .product::<f64>()
            }
            Op::Not => (1.0 - self.share_of(&condition.args[0])).max(0.05),
            Op::Compare(Comparison::Eq | Comparison::NullSafeEq) => one_value(),
            Op::Compare(Comparison::NotEq) => (1.0 - one_value()).max(0.5),
            Op::InSet(values, _) => (values.len() as f64 * one_value()).min(1.0),
            Op::IsNull | Op::Call(_) => FUNCTION_SELECTIVITY,
            _ => UNKNOWN_SELECTIVITY,
        }
    }

    /// The share of all pairs with `right` that agree on `keys`. Distinct counts are upper bounds,
    /// and keys usually refer to one another, so the smaller domain is taken to be the true one,
    /// unless a column is known to have more values.
    pub fn key_selectivity(&self, right: &Estimate, keys: &[JoinKey]) -> f64 {
        let domain = |estimate: &Estimate, side: usize| {
            estimate.domain_size(keys.iter().map(|key| &key.sides[side]))
        };
        let least = |estimate: &Estimate, key: &Expr| {
            let domain = estimate.columns.get(key.as_widened_column()?)?;
            // A column with as many possible values as rows most likely numbers them.
            let is_serial = domain
                .range
                .as_ref()
                .is_some_and(|range| width(range) == domain.distinct)
                && domain.distinct == domain.table_rows;
            let numbered = if is_serial {
                estimate.rows.min(domain.distinct)
            } else {
                0.0
            };
            Some(domain.least_distinct.max(numbered))
        };
        let known = keys
            .iter()
            .flat_map(|key| [least(self, &key.sides[0]), least(right, &key.sides[1])])
            .flatten();
        1.0 / known.fold(domain(self, 0).min(domain(right, 1)), f64::max)
    }

    /// The estimate for the join of these rows with `right`.
    pub fn join(&self, right: &Estimate, join: &Join) -> Estimate {
        let mut joined = self.clone();
        joined.columns.extend(
            right
                .columns
                .iter()
                .map(|(column, domain)| (column.clone(), domain.clone())),
        );
        let matches_a_row = right.rows
            * self.key_selectivity(right, &join.keys)
            * joined.selectivity(&join.residual);
        let pairs = self.rows * matches_a_row;
        joined.rows = match join.kind {
            JoinKind::Inner => pairs,
            JoinKind::Left => pairs.max(self.rows),
            JoinKind::Right => pairs.max(right.rows),
            JoinKind::Full => pairs.max(self.rows).max(right.rows),
            JoinKind::Semi => self.rows * matches_a_row.min(1.0),
            JoinKind::Anti => self.rows * (1.0 - matches_a_row).max(UNKNOWN_SELECTIVITY),
            JoinKind::Mark(_) | JoinKind::Single => self.rows,
            JoinKind::Closest => {
                self.rows
                    * (join.closest.as_deref().map_or(1, Closest::count) as f64)
                        .min(right.rows.max(1.0))
            }
        };
        joined
    }

    fn of_scan(scan: &Scan) -> Estimate {
        let statistics = scan.table.statistics();
        let rows = statistics.rows as f64;
        let domain = |position: usize| {
            let known = statistics
                .columns
                .get(position)
                .cloned()
                .unwrap_or_default();
            let distinct = known.distinct.map_or(rows, |distinct| distinct as f64);
            // A column of only NULLs still makes one group.
            let distinct = distinct
                .min(known.range.as_ref().map_or(rows, width))
                .max(1.0);
            Domain {
                distinct,
                least_distinct: distinct.min(known.least_distinct as f64),
                table_rows: rows,
                range: known.range,
            }
        };
        let columns = scan
            .columns
            .iter()
            .map(|(position, column)| (column.clone(), domain(*position)))
            .collect();
        Estimate { rows, columns }
    }

    fn of_range(column: &Attribute, start: i64, step: i64, count: u64) -> Estimate {
        let rows = count as f64;
        let end = start.saturating_add(step.saturating_mul(count as i64));
        let domain = Domain {
            distinct: rows,
            least_distinct: rows,
            table_rows: rows,
            range: Some(end.min(start)..=end.max(start)),
        };
        Estimate {
            rows,
            columns: [(column.clone(), domain)].into(),
        }
    }

    fn with_rows(&self, rows: f64) -> Estimate {
        Estimate {
            rows,
            ..self.clone()
        }
    }

    fn filtered(&self, conjuncts: &[Expr]) -> Estimate {
        let rows = self.rows * self.selectivity(conjuncts);
        let min_rows = self.rows.min(1.0);
        self.with_rows(rows.max(min_rows))
    }

    fn grouped(&self, keys: &[(Attribute, Expr)]) -> Estimate {
        let combinations = self.domain_size(keys.iter().map(|(_, expr)| expr));
        let groups = combinations.min(self.rows).max(1.0);
        self.projected(groups, keys.iter().map(|(column, expr)| (column, expr)))
    }

    fn limited(&self, offset: u64, count: Option<u64>) -> Estimate {
        let remaining = self.rows - offset as f64;
        let max_rows = count.map_or(f64::MAX, |count| count as f64);
        self.with_rows(remaining.clamp(0.0, max_rows))
    }

    fn projected<'a>(
        &self,
        rows: f64,
        columns: impl IntoIterator<Item = (&'a Attribute, &'a Expr)>,
    ) -> Estimate {
        let domain = |(column, expr): (&Attribute, &Expr)| {
            let domain = match (expr.as_widened_column(), expr.columns().as_slice()) {
                (Some(source), _) => self.columns.get(source)?.clone(),
                (None, [source]) => Domain {
                    range: None,
                    least_distinct: 0.0,
                    ..self.columns.get(source)?.clone()
                },
                _ => return None,
            };
            Some((column.clone(), domain))
        };
        Estimate {
            rows,
            columns: columns.into_iter().filter_map(domain).collect(),
        }
    }
}

/// Estimates plans, and remembers the definitions that references read.
#[derive(Default)]
pub struct Estimator {
    shared: HashMap<SharedId, Estimate>,
}

impl Estimator {
    /// Makes known the definition of a `With`, before parts of its body are estimated.
    pub fn define(&mut self, id: &SharedId, definition: Estimate) {
        self.shared.insert(id.clone(), definition);
    }

    /// The estimate for `plan`.
    pub fn estimate(&mut self, plan: &Plan) -> Estimate {
        let mut inputs = Vec::new();
        for input in &plan.inputs {
            inputs.push(self.estimate(input));
            if let (Node::With(id), [definition]) = (&plan.node, inputs.as_slice()) {
                self.define(id, definition.clone());
            }
        }
        self.estimate_node(&plan.node, &inputs.iter().collect::<Vec<_>>())
    }

    /// `plan` with what `rewrite` makes of each numbered input, and the estimate for that.
    pub(crate) fn rewrite_inputs(
        &mut self,
        mut plan: Plan,
        mut rewrite: impl FnMut(usize, Plan, &mut Self) -> (Plan, Estimate),
    ) -> (Plan, Estimate) {
        let mut estimates = Vec::new();
        for (number, input) in std::mem::take(&mut plan.inputs).into_iter().enumerate() {
            let (input, estimate) = rewrite(number, input, self);
            if let (Node::With(id), 0) = (&plan.node, number) {
                self.define(id, estimate.clone());
            }
            plan.inputs.push(input);
            estimates.push(estimate);
        }
        let estimate = self.estimate_node(&plan.node, &estimates.iter().collect::<Vec<_>>());
        (plan, estimate)
    }

    /// The estimate for `node`, given those of its inputs.
    pub fn estimate_node(&self, node: &Node, inputs: &[&Estimate]) -> Estimate {
        match node {
            Node::Scan(scan) => Estimate::of_scan(scan),
            Node::Range {
                column,
                start,
                step,
                count,
            } => Estimate::of_range(column, *start, *step, *count),
            Node::Filter(conjuncts) => inputs[0].filtered(conjuncts),
            Node::Project(columns) => {
                let columns = columns.iter().map(|(column, expr)| (column, expr));
                inputs[0].projected(inputs[0].rows, columns)
            }
            Node::Join(join) => inputs[0].join(inputs[1], join),
            Node::Aggregate { keys, .. } => inputs[0].grouped(keys),
            Node::Limit { offset, count } => inputs[0].limited(*offset, *count),
            Node::Union(_) | Node::Recursion(_) => Estimate {
                rows: inputs.iter().map(|input| input.rows).sum(),
                ..Estimate::default()
            },
            Node::Expand(copies) => {
                let rows = inputs[0].rows * copies.rows.len() as f64;
                inputs[0].projected(rows, copies.columns.iter().zip(&copies.rows[0]))
            }
            Node::Transform(_) => Estimate {
                rows: inputs[0].rows,
                ..Estimate::default()
            },
            Node::Generate(_) => inputs[0].with_rows(inputs[0].rows / UNKNOWN_SELECTIVITY),
            Node::Window(_) | Node::Sort(_) | Node::Hint(_) | Node::Write(_) => inputs[0].clone(),
            Node::With(_) => inputs[1].clone(),
            Node::Reference { id, columns } => self.estimate_reference(id, columns),
        }
    }

    fn estimate_reference(&self, id: &SharedId, columns: &[(Attribute, Attribute)]) -> Estimate {
        let Some(definition) = self.shared.get(id) else {
            return Estimate::default();
        };
        let sources: Vec<Expr> = columns.iter().map(|(source, _)| source.expr()).collect();
        let outputs = columns.iter().map(|(_, column)| column);
        definition.projected(definition.rows, outputs.zip(&sources))
    }
}
