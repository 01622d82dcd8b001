//! The logical plan to a physical one: columns become positions, and each node gets its operator.
//!
//! The planner walks down the plan and notes the columns that each node reads. On the way back up,
//! each node is given only the columns that those above it want, so a scan reads no more than the
//! query needs. Estimates of rows travel up with the nodes, and a join chooses its strategy and its
//! build side by them.

mod aggregate;
mod ahead;
mod distance;
mod join;
mod lookup;
mod nodes;
mod reason;
mod shared;
mod source;
mod strategy;
mod unary;
mod window;
mod write;

use hashbrown::{HashMap, HashSet};
use tenon_compute::Result;
use tenon_plan::{
    Attribute, AttributeSet, Estimate, Estimator, Expr, Hint, Node, Plan, SharedId, Side,
};

use crate::Physical;
use crate::observer::Observer;
use crate::scan::Range;
use crate::streaming::Observe;
use nodes::{passing, project};

/// The most partitions that a join or a write is split into.
const MAX_PARTITIONS: usize = 100_000;

/// The settings that steer a plan.
#[derive(Clone, Debug)]
pub struct PlannerSettings {
    /// `spark.sql.autoBroadcastJoinThreshold`, if it is set.
    pub broadcast_threshold: Option<i64>,
    /// `spark.sql.shuffle.partitions`, if it is set.
    pub shuffle_partitions: Option<usize>,
    /// `spark.sql.join.preferSortMergeJoin`, if it is set.
    pub prefers_merge: Option<bool>,
    /// `spark.sql.crossJoin.enabled`.
    pub allows_cross_joins: bool,
    /// The most levels of a recursive `WITH`.
    pub recursion_levels: u64,
    /// The most rows of a recursive `WITH`.
    pub recursion_rows: u64,
    /// For tests: the side that every join builds.
    pub forced_build_side: Option<Side>,
}

/// Spark's defaults.
impl Default for PlannerSettings {
    fn default() -> Self {
        Self {
            broadcast_threshold: None,
            shuffle_partitions: None,
            prefers_merge: None,
            allows_cross_joins: true,
            recursion_levels: 100,
            recursion_rows: 1_000_000,
            forced_build_side: None,
        }
    }
}

/// The physical plan that gives exactly these `columns` of `plan`.
pub fn plan(
    plan: &Plan,
    columns: &[Attribute],
    settings: &PlannerSettings,
    observer: &mut dyn Observer,
) -> Result<Physical> {
    let mut planner = Planner {
        settings,
        estimator: Estimator::default(),
        wanted: columns.iter().cloned().collect(),
        shared_layouts: HashMap::new(),
        used_hints: HashSet::new(),
        observer,
    };
    let (physical, _) = planner.plan(plan)?;
    let mut root = project(physical, columns.iter().map(Attribute::passed).collect())?;
    ahead::mark(&mut root);
    Ok(root)
}

struct Planner<'a> {
    settings: &'a PlannerSettings,
    estimator: Estimator,
    /// The columns that the nodes planned so far read. Ids are unique, so one set serves all
    /// branches.
    wanted: AttributeSet,
    shared_layouts: HashMap<SharedId, Vec<Attribute>>,
    /// The hints that have met a join.
    used_hints: HashSet<*const Hint>,
    observer: &'a mut dyn Observer,
}

/// A physical node, and the estimates of its logical inputs, from which its own is made.
struct Planned {
    physical: Physical,
    input_estimates: Vec<Estimate>,
}

impl Planned {
    fn leaf(physical: Physical) -> Self {
        Self {
            physical,
            input_estimates: Vec::new(),
        }
    }
}

impl Planner<'_> {
    fn want<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) {
        for expr in exprs {
            expr.visit_columns(&mut |column| _ = self.wanted.insert(column.clone()));
        }
    }

    /// The columns of `plan` that the nodes above it read.
    fn wanted_of(&self, plan: &Plan) -> Vec<Attribute> {
        let mut seen = AttributeSet::new();
        let mut columns = plan.output();
        columns.retain(|column| self.wanted.contains(column) && seen.insert(column.clone()));
        columns
    }

    /// `kept`, and the columns of `input` that the observer reads further up.
    fn with_carried(&self, kept: &[Attribute], input: &Physical) -> Vec<Attribute> {
        let carried = input
            .layout
            .iter()
            .filter(|column| self.observer.carries(column));
        kept.iter().chain(carried).cloned().collect()
    }

    fn plan(&mut self, plan: &Plan) -> Result<(Physical, Estimate)> {
        let planned = self.plan_node(plan)?;
        self.finish(plan, planned)
    }

    /// Gives the node that was `planned` for `plan` its estimate and its observers.
    fn finish(&mut self, plan: &Plan, planned: Planned) -> Result<(Physical, Estimate)> {
        let Planned {
            mut physical,
            input_estimates,
        } = planned;
        let inputs: Vec<&Estimate> = input_estimates.iter().collect();
        let estimate = self.estimator.estimate_node(&plan.node, &inputs);
        physical.estimated_rows = estimate.rows;
        for observer in self.observer.tap_rows(plan, &physical.layout)? {
            physical = passing("Observe", String::new(), Observe(observer), physical);
            physical.is_hidden = true;
        }
        Ok((physical, estimate))
    }

    fn plan_node(&mut self, plan: &Plan) -> Result<Planned> {
        let below = plan.inputs.first().map(|input| &input.node);
        match (&plan.node, below) {
            (Node::Scan(scan), _) => {
                source::scan(scan, &[], self.wanted_of(plan)).map(Planned::leaf)
            }
            (Node::Filter(conjuncts), Some(table @ Node::Scan(scan)))
                if !conjuncts.iter().any(Expr::is_volatile) =>
            {
                let physical = source::scan(scan, conjuncts, self.wanted_of(plan))?;
                let estimate = self.estimator.estimate_node(table, &[]);
                Ok(Planned {
                    physical,
                    input_estimates: vec![estimate],
                })
            }
            (
                &Node::Range {
                    ref column,
                    start,
                    step,
                    count,
                },
                _,
            ) => {
                let range = Range { start, step, count };
                Ok(Planned::leaf(source::range(column, range)))
            }
            (Node::Reference { id, columns }, _) => self.reference(id, columns).map(Planned::leaf),
            (Node::With(id), _) => self.share(plan, id),
            (Node::Union(branches), _) => self.union(plan, branches),
            (Node::Recursion(recursion), _) => self.recursion(plan, recursion),
            (Node::Join(join), _) => self.join(plan, join),
            _ => self.unary(plan, Default::default()),
        }
    }
}
