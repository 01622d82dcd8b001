//! A DataFrame's messages to the syntax tree that SQL also becomes.
//!
//! Most steps have a clause of SQL that does the same: `filter` is `WHERE`, and `dropna` is a
//! `WHERE` over a count. Some depend on the input's columns, as `fillna` does, and bind the input
//! to learn them. A few depend on rows, as a pivot without values does, and run a query of their
//! own.
//!
//! Each step keeps the id that the client gave it, so that the binder can find what `orders.id`
//! means.

mod columns;
mod expression;
mod grouping;
mod inquiry;
mod join;
mod literal;
mod missing_values;
mod observe;
mod reshape;
mod rows;
mod sample;
mod source;
mod statistics;
mod text_source;
mod union;

use std::collections::BTreeMap;
use std::sync::Arc;

use tenon_compute::{Error, Field, Result, Scalar};
use tenon_engine::Rows;
use tenon_frontend::parse::MAX_NESTING;
use tenon_frontend::syntax::{
    At, Expr, ExprKind, FrameId, Query, Relation, Select, TableName, name_parts,
};
use tenon_plan::MemoryTable;
use tenon_protocol::execute_plan_response::ObservedMetrics;
use tenon_protocol::{self as proto, relation::RelType};

use crate::client::Client;
use crate::errors::{Phase, required};
use crate::{catalog, python, types};
pub use rows::filtered;
pub use source::Sql;

/// The most steps of a DataFrame, and levels of an expression, that may stand on each other.
const MAX_DEPTH: usize = 2 * MAX_NESTING;

/// Lowers the plan of one request.
pub struct Lowering<'a> {
    pub client: &'a Client,
    pub query: &'a tenon_engine::Query,
    /// Whether the rows are wanted. If only the columns are, a step that would compute rows here
    /// gives none.
    pub wants_rows: bool,
    /// What an error would have interrupted.
    pub phase: Phase,
    /// What `observe` has computed.
    pub observed: Vec<ObservedMetrics>,
    /// The frames that keep their rows until this request ends.
    held_frames: Vec<FrameId>,
    /// The frames that subqueries may name.
    references: BTreeMap<FrameId, proto::Relation>,
    depth: usize,
}

pub fn frame_id(relation: &proto::Relation) -> Option<FrameId> {
    relation.common.as_ref()?.plan_id
}

/// A table's name, which may have several parts and backticks.
pub fn table_name(text: &str) -> Result<TableName> {
    Ok(TableName {
        parts: name_parts(text)?,
        at: At::default(),
    })
}

/// `SELECT items FROM input`.
pub fn select(items: Vec<Expr>, input: Query) -> Query {
    Arc::new(Select::of(items, input).into())
}

pub fn column_at(position: usize) -> Expr {
    ExprKind::ColumnAt(position).into()
}

impl Drop for Lowering<'_> {
    fn drop(&mut self) {
        for &id in &self.held_frames {
            self.client.session.uncache_frame(id);
        }
    }
}

impl<'a> Lowering<'a> {
    /// For a plan that is to run.
    pub fn running(client: &'a Client, query: &'a tenon_engine::Query) -> Self {
        let mut lowering = Self::describing(client, query);
        lowering.wants_rows = true;
        lowering
    }

    /// For a plan of which only the columns are wanted.
    pub fn describing(client: &'a Client, query: &'a tenon_engine::Query) -> Self {
        Self {
            client,
            query,
            wants_rows: false,
            phase: Phase::Analysis,
            observed: Vec::new(),
            held_frames: Vec::new(),
            references: BTreeMap::new(),
            depth: 0,
        }
    }

    /// Does `work` one level further down.
    fn deeper<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            let error = Error::unsupported(format!("plans more than {MAX_DEPTH} levels deep"));
            return Err(error.with_hint("Cut the chain with localCheckpoint()."));
        }
        self.depth += 1;
        let outcome = work(self);
        self.depth -= 1;
        outcome
    }

    pub fn input(&mut self, relation: Option<&proto::Relation>) -> Result<Query> {
        self.relation(required(relation, "input")?)
    }

    pub fn relation(&mut self, relation: &proto::Relation) -> Result<Query> {
        let step = self.deeper(|lowering| lowering.step(relation))?;
        Ok(match frame_id(relation) {
            Some(id) => Arc::new(Relation::Frame(id, step)),
            None => step,
        })
    }

    fn step(&mut self, relation: &proto::Relation) -> Result<Query> {
        match required(relation.rel_type.as_ref(), "relation")? {
            RelType::Read(read) => self.read(read),
            RelType::LocalRelation(rows) => {
                source::local(rows.schema.as_deref(), rows.data.as_slice())
            }
            RelType::CachedLocalRelation(kept) => self.uploaded_message(&kept.hash),
            RelType::ChunkedCachedLocalRelation(kept) => self.uploaded_chunks(kept),
            RelType::Parse(step) => self.parsed_text(step),
            RelType::CommonInlineUserDefinedTableFunction(call) => self.python_table_function(call),
            RelType::CachedRemoteRelation(kept) => self.checkpoint(&kept.relation_id),
            RelType::Range(range) => Ok(source::range(range)),
            RelType::UnresolvedTableValuedFunction(call) => self.table_function(call),
            RelType::Sql(_) => self.sql(relation).map(Sql::into_query),
            RelType::WithRelations(with) => self.with_relations(relation, with),
            RelType::Catalog(call) => catalog::answer(
                self,
                required(call.cat_type.as_ref(), "call")?,
                frame_id(relation),
            ),

            RelType::Project(step) => self.project(step),
            RelType::WithColumns(step) => self.with_columns(step),
            RelType::WithColumnsRenamed(step) => self.renamed(step),
            RelType::ToDf(step) => self.all_renamed(step),
            RelType::ToSchema(step) => self.conformed(step),
            RelType::Drop(step) => self.without_columns(step),
            RelType::SubqueryAlias(step) => self.alias(step),

            RelType::Filter(step) => self.filter(step),
            RelType::Sort(step) => self.sort(step),
            RelType::Limit(step) => self.limit(step.input.as_deref(), Some(step.limit), None),
            RelType::Offset(step) => self.limit(step.input.as_deref(), None, Some(step.offset)),
            RelType::Tail(step) => self.tail(step),
            RelType::Deduplicate(step) => self.deduplicate(step),
            RelType::Sample(step) => self.sample(step),
            RelType::Hint(step) => self.hint(step),
            RelType::Repartition(step) => self.repartition(step),
            RelType::RepartitionByExpression(step) => self.repartition_by(step),
            RelType::ShowString(step) => self.show(step),
            RelType::HtmlString(step) => self.show_html(step),
            RelType::CollectMetrics(step) => self.observe(step, frame_id(relation)),

            RelType::Join(step) => self.join(step),
            RelType::LateralJoin(step) => self.lateral_join(step),
            RelType::NearestByJoin(step) => self.nearest_join(step),
            RelType::SetOp(step) => self.set_operation(step),

            RelType::Aggregate(step) => self.aggregate(step),
            RelType::Unpivot(step) => self.unpivot(step),
            RelType::Transpose(step) => self.transpose(step),

            RelType::FillNa(step) => self.fill(step),
            RelType::DropNa(step) => self.drop_missing(step),
            RelType::Replace(step) => self.replace(step),

            RelType::Describe(step) => self.describe(step),
            RelType::Summary(step) => self.summary(step),
            RelType::Cov(step) => self.covariance(step),
            RelType::Corr(step) => self.correlation(step),
            RelType::ApproxQuantile(step) => self.quantiles(step),
            RelType::SampleBy(step) => self.sample_by(step),
            RelType::Crosstab(step) => self.crosstab(step),
            RelType::FreqItems(step) => self.frequent_items(step),

            RelType::MapPartitions(step) => python::map_batches(self, step),
            RelType::GroupMap(step) => python::map_groups(self, step),
            RelType::CoGroupMap(step) => python::map_cogroups(self, step),

            RelType::WithWatermark(_) | RelType::ApplyInPandasWithState(_) => {
                Err(Error::unsupported("streaming"))
            }
            RelType::MlRelation(_) => Err(Error::unsupported("Spark ML")),
            RelType::Zip(_) => {
                Err(Error::unsupported("zip").with_hint("Select the columns of both in one step."))
            }
            RelType::AsOfJoin(_) => {
                Err(Error::unsupported("pandas' merge_asof").with_hint("Use ASOF JOIN in SQL."))
            }
            RelType::RelationChanges(_) => Err(Error::unsupported("reading a table's changes")),
            RelType::CommonInlineUserDefinedDataSource(_) => {
                Err(Error::unsupported("Python data sources"))
            }
            RelType::Extension(_) | RelType::Unknown(_) => {
                Err(Error::unsupported("code for the JVM"))
            }
        }
    }

    /// The columns of `relation`.
    pub fn fields(&self, relation: &Relation) -> Result<Vec<Field>> {
        Ok(types::fields(&self.query.describe(relation)?))
    }

    /// The rows of `relation`, which are computed as they are read.
    pub fn rows(&self, relation: Query) -> Result<Rows> {
        Ok(self.query.open(relation)?.1)
    }

    /// The rows of `relation`, value by value. This suits small results.
    pub fn values(&self, relation: Query) -> Result<Vec<Vec<Scalar>>> {
        self.rows(relation)?.into_values()
    }

    /// The rows of `relation` in memory, or if no rows are wanted, none.
    pub fn materialize(&mut self, relation: &Relation) -> Result<MemoryTable> {
        if !self.wants_rows {
            return Ok(types::table(self.query.describe(relation)?, Vec::new()));
        }
        let table = self.query.materialize(relation);
        table.inspect_err(|_| self.note_failure(relation))
    }

    /// Notes that `relation` has failed. If it can be bound, that was while rows were computed.
    pub fn note_failure(&mut self, relation: &Relation) {
        if self.query.describe(relation).is_ok() {
            self.phase = Phase::Execution;
        }
    }
}
