//! Taking a query from its syntax to its rows: bind, optimise, plan, run.

use std::ops::ControlFlow;

use std::time::Instant;

use rustix::time::{ClockId, clock_gettime};
use tenon_compute::figures::counted;
use tenon_compute::{Batch, Field, Result, Scalar, TimeZone, lock};
use tenon_diagnosis::{self as diagnosis, Database, Watches};
use tenon_exec::observer::{Observer, Unobserved};
use tenon_exec::{Execution, Physical, explain, planner};
use tenon_frontend::bind::BoundQuery;
use tenon_frontend::syntax::{At, ExplainMode, Relation};
use tenon_plan::optimizer::{make_runnable, optimize};
use tenon_plan::{Attribute, MemoryTable, Nullability, Plan};

use crate::names::{Key, Lookup};
use crate::outcome::{self, Rows};
use crate::query::Query;

/// `relation` with its names and types settled. No row is read.
pub fn bind(query: &Query, relation: &Relation) -> Result<BoundQuery> {
    Lookup::new(query).binder().bind(relation)
}

/// The same, with the plans of cached DataFrames in the place of their rows.
pub fn bind_uncached(query: &Query, relation: &Relation) -> Result<BoundQuery> {
    Lookup::new(query)
        .binder()
        .without_frame_caches()
        .bind(relation)
}

/// The columns that `relation` has.
pub fn fields(query: &Query, relation: &Relation) -> Result<Vec<Field>> {
    Ok(bind(query, relation)?.fields())
}

/// `relation`, ready to run: the caches that it reads are filled, its warnings are passed on, and
/// its assertions hold.
pub fn prepare(query: &Query, relation: &Relation) -> Result<BoundQuery> {
    prepare_with(&Lookup::new(query), relation)
}

fn prepare_with(lookup: &Lookup, relation: &Relation) -> Result<BoundQuery> {
    let bound = bind_with_caches(lookup, relation)?;
    lookup.query.warn(bound.warnings.iter().cloned());
    let recorded = || lookup.binder().recording_joins().bind(relation);
    if diagnosis::has_assertions(&bound) {
        diagnosis::check_assertions(&recorded()?, &Local(lookup))?;
    }
    if bound.has_wide_natural_join && lookup.query.settings.warns {
        // What fails here is for the query itself to report.
        let warnings =
            recorded().and_then(|bound| diagnosis::natural_join_warnings(&bound, &Local(lookup)));
        lookup.query.warn(warnings.unwrap_or_default());
    }
    Ok(bound)
}

/// Binding only notes a cache that is empty. That is filled here, and then the query is bound
/// again.
fn bind_with_caches(lookup: &Lookup, relation: &Relation) -> Result<BoundQuery> {
    loop {
        lookup.take_empty_caches();
        lookup.take_empty_frame();
        let bound = lookup.binder().bind(relation)?;
        if let Some(key) = lookup.take_empty_caches().first() {
            fill_cache(lookup, key)?;
        } else if let Some((id, frame)) = lookup.take_empty_frame() {
            lookup.fill_frame(id, &frame)?;
        } else {
            return Ok(bound);
        }
    }
}

/// Reads the rows of `key` into its cache.
pub fn fill_cache(outer: &Lookup, key: &Key) -> Result<()> {
    let lookup = outer.filling(key);
    let bound = prepare_with(&lookup, &Relation::Named(key.qualifier(), At::default()))?;
    let rows = materialize(outer.query, &bound)?;
    let cache = lookup.into_cache(rows);
    lock(&outer.query.session.0.temporaries)
        .caches
        .insert(key.clone(), cache);
    Ok(())
}

/// What Spark's schema says of each column of `bound`, beyond its type.
pub fn nullabilities(bound: &BoundQuery) -> Vec<Nullability> {
    let known = bound.plan.nullabilities();
    bound
        .columns
        .iter()
        .map(|(_, column)| known.of(column))
        .collect()
}

pub fn attributes(bound: &BoundQuery) -> Vec<Attribute> {
    bound
        .columns
        .iter()
        .map(|(_, column)| column.clone())
        .collect()
}

fn optimized(query: &Query, bound: &BoundQuery) -> Result<Plan> {
    let plan = bound.plan.clone();
    if query.settings.optimizes {
        optimize(plan, &attributes(bound))
    } else {
        make_runnable(plan)
    }
}

fn physical(query: &Query, bound: &BoundQuery, watches: Option<&mut Watches>) -> Result<Physical> {
    let plan = optimized(query, bound)?;
    let observer: &mut dyn Observer = match watches {
        Some(watches) => {
            watches.survey(&plan);
            watches
        }
        None => &mut Unobserved,
    };
    planner::plan(&plan, &attributes(bound), &query.settings.planner, observer)
}

fn execution(query: &Query) -> Execution {
    let session = &query.session.0;
    let running_queries = session.runtime.running_queries();
    Execution::new(
        query.settings.tuning,
        query.table_context(),
        session.memory.clone(),
        running_queries,
        query.progress(),
    )
}

/// Lets `run` run the plan of `bound`, and then warns of what its joins did.
fn watched<T>(
    query: &Query,
    bound: &BoundQuery,
    run: impl FnOnce(Execution, &Physical) -> Result<T>,
) -> Result<T> {
    let mut watches = Watches::new(query.settings.warns, query.settings.time_zone.clone());
    let physical = physical(query, bound, Some(&mut watches))?;
    query.warn(watches.take_hint_warnings());
    let outcome = run(execution(query), &physical)?;
    query.warn(watches.findings());
    Ok(outcome)
}

/// The rows of `bound`, to be computed when they are read.
pub fn rows(query: &Query, bound: BoundQuery) -> Rows {
    let query = query.clone();
    Rows::in_parallel(
        bound.fields(),
        query.settings.time_zone.clone(),
        query.settings.threads,
        move |prepare| {
            query.run(move |query| {
                watched(query, &bound, |execution, physical| {
                    execution.stream(physical, prepare, &mut |deliver| deliver())
                })
            })
        },
    )
}

/// The rows of `bound`, in memory.
pub fn materialize(query: &Query, bound: &BoundQuery) -> Result<MemoryTable> {
    let (batches, memory) = watched(query, bound, |execution, physical| {
        execution.collect(physical)
    })?;
    Ok(MemoryTable::new(bound.fields(), batches).cached_from(bound.plan.versions(), memory))
}

/// The rows of `bound`, value by value.
pub fn values(query: &Query, bound: &BoundQuery) -> Result<Vec<Vec<Scalar>>> {
    Rows::from(materialize(query, bound)?).into_values()
}

/// Runs a plan that writes, and tells how many rows it wrote.
pub fn write(query: &Query, bound: &BoundQuery) -> Result<u64> {
    watched(query, bound, |execution, physical| {
        execution.write(physical)
    })
}

/// The plan of `bound` as `EXPLAIN` shows it.
pub fn explain(query: &Query, bound: &BoundQuery, mode: ExplainMode) -> Result<String> {
    let mut watches = Watches::new(false, query.settings.time_zone.clone());
    let physical = physical(query, bound, Some(&mut watches))?;
    query.warn(
        bound
            .warnings
            .iter()
            .cloned()
            .chain(watches.take_hint_warnings()),
    );
    let text = match mode {
        ExplainMode::Simple => explain::physical(&physical, false),
        ExplainMode::Formatted => explain::formatted(&physical),
        ExplainMode::Extended => format!(
            "== Analyzed Logical Plan ==\n{}\n== Optimized Logical Plan ==\n{}\n{}",
            bound.plan,
            optimized(query, bound)?,
            explain::physical(&physical, false),
        ),
        ExplainMode::Analyze => {
            let (started, busy_before) = (Instant::now(), busy_seconds());
            execution(query).measure(&physical)?;
            let total = started.elapsed().as_secs_f64();
            let threads = query.table_context().threads;
            let busy = (busy_seconds() - busy_before) / (total * threads as f64);
            let idle = 100.0 * (1.0 - busy).max(0.0);
            let (total, threads) = (total * 1e3, counted(threads as u64, "thread"));
            let plan = explain::physical(&physical, true);
            format!(
                "{plan}\nTotal: {total:.1} ms on {threads}, idle {idle:.0}% of it. A node's time is the sum over all threads.\n"
            )
        }
    };
    Ok(query.settings.hide_secrets(text))
}

/// The processor time that the threads of the current pool have had.
fn busy_seconds() -> f64 {
    let times = rayon::broadcast(|_| clock_gettime(ClockId::ThreadCPUTime));
    times
        .iter()
        .map(|time| time.tv_sec as f64 + time.tv_nsec as f64 / 1e9)
        .sum()
}

/// The session itself, as the database that a diagnosis asks.
pub struct Local<'a>(pub &'a Lookup<'a>);

impl Database for Local<'_> {
    fn bind(&self, relation: &Relation) -> Result<BoundQuery> {
        bind_with_caches(self.0, relation)?;
        self.0.binder().recording_joins().bind(relation)
    }

    fn fields(&self, relation: &Relation) -> Result<Vec<Field>> {
        Ok(bind_with_caches(self.0, relation)?.fields())
    }

    /// These queries are not the user's, so they check no assertion and give no warning.
    fn rows(&self, relation: &Relation) -> Result<Vec<Vec<Scalar>>> {
        let query = self.0.query;
        let bound = self.0.binder().bind(relation)?;
        let fields = bound.fields();
        let mut rows = Vec::new();
        execution(query).stream(&physical(query, &bound, None)?, &Ok, &mut |batch: Batch| {
            rows.extend(outcome::values(&fields, &batch));
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(rows)
    }

    fn time_zone(&self) -> TimeZone {
        self.0.query.settings.time_zone.clone()
    }
}
