//! What Tenon's server needs beyond the public API: it builds syntax trees itself, in the place of
//! SQL.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tenon_compute::function::ScalarFunction;
use tenon_compute::memory::Reservation;
use tenon_compute::{Error, Field, Result, lock};
use tenon_diagnosis::Answer;
use tenon_files::storage::storage_of;
use tenon_frontend::bind::{BoundQuery, Parameters, TableFunction};
use tenon_frontend::syntax::{
    self, Comparison, Context, FrameId, Inquiry, Relation, Statement, TableName,
};
use tenon_lake::delta::DeltaTable;
use tenon_plan::{Definition, Expr, LakeFormat, MemoryTable, Node, Nullability, TableDefinition};

use crate::names::{LakeTable, Lookup};
use crate::pipeline::Local;
use crate::{Outcome, Query, Rows, Session, names, pipeline, statement};

/// Columns, each with what Spark's schema says of it beyond its type.
type Schema = Vec<(Field, Nullability)>;

fn schema(bound: &BoundQuery) -> Schema {
    bound
        .fields()
        .into_iter()
        .zip(pipeline::nullabilities(bound))
        .collect()
}

#[doc(hidden)]
impl Query {
    /// The statement that `sql` is.
    pub fn parse_statement(&self, sql: &str) -> Result<Statement> {
        self.run(|query| query.parse(&query.context, |parser| parser.statement(sql)))
    }

    /// Runs a statement that is parsed already.
    pub fn execute_statement(&self, statement: Statement) -> Result<Outcome> {
        self.run(|query| statement::execute(query, statement))
    }

    /// The same query, with `parameters` beside the session's.
    pub fn with_parameters(mut self, parameters: Parameters) -> Self {
        self.context.parameters.extend(parameters);
        self
    }

    /// What its names and values depend on.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The file or folder that `path` means here.
    pub fn local_path(&self, path: &str) -> Result<PathBuf> {
        tenon_files::resolve_path(&self.settings.paths.local(path))
    }

    /// Whether anything is at `path`, which is local or a URL.
    pub fn path_exists(&self, path: &Path) -> Result<bool> {
        self.run(|query| {
            let storage = storage_of(&path.to_string_lossy(), &query.table_context())?;
            Ok(storage.metadata(path)?.is_some())
        })
    }

    /// The same query with one setting changed. The session's stays as it is.
    pub fn with_setting(mut self, key: &str, value: &str) -> Result<Self> {
        Arc::make_mut(&mut self.settings).set(key, value)?;
        Ok(self)
    }

    /// The columns of `relation`.
    pub fn describe(&self, relation: &Relation) -> Result<Schema> {
        self.run(|query| Ok(schema(&pipeline::bind(query, relation)?)))
    }

    /// The columns of `relation`, and its rows, which are computed as they are read.
    pub fn open(&self, relation: syntax::Query) -> Result<(Schema, Rows)> {
        let parameters = self.context.parameters.clone();
        *lock(&self.session.0.last_query) = Some((relation.clone(), parameters));
        self.run(|query| {
            let bound = pipeline::prepare(query, &relation)?;
            Ok((schema(&bound), pipeline::rows(query, bound)))
        })
    }

    /// A hash that two relations share if they compute the same in the same way.
    pub fn fingerprint(&self, relation: &Relation) -> Result<u64> {
        self.run(|query| {
            let bound = pipeline::bind_uncached(query, relation)?;
            Ok(bound.plan.fingerprint(&pipeline::attributes(&bound)))
        })
    }

    /// Whether `relation` is sure to give the same rows if it is run again.
    pub fn is_repeatable(&self, relation: &Relation) -> Result<bool> {
        self.run(|query| {
            let mut plan = pipeline::bind(query, relation)?.plan;
            let is_free = |node: &Node| matches!(node, Node::Transform(_) | Node::Limit { .. });
            Ok(!plan.any(&mut |part| is_free(&part.node))
                && !plan.any_expression(Expr::is_volatile))
        })
    }

    /// The files that `relation` reads.
    pub fn input_files(&self, relation: &Relation) -> Result<Vec<PathBuf>> {
        self.run(|query| {
            let mut listed = Vec::new();
            let plan = pipeline::bind_uncached(query, relation)?.plan;
            plan.visit(&mut |plan| {
                if let Node::Scan(scan) = &plan.node {
                    listed.push(scan.table.files());
                }
            });
            let listed: Option<Vec<_>> = listed.into_iter().collect();
            let unknown = || Error::unsupported("inputFiles of a table of this kind");
            let mut files = listed.ok_or_else(unknown)?.concat();
            files.sort_unstable();
            files.dedup();
            Ok(files)
        })
    }

    /// Whether there is a table or a view `name`.
    pub fn relation_exists(&self, name: &TableName) -> Result<bool> {
        Ok(names::find(self, &name.parts, &self.context)?.is_some())
    }

    /// What is declared of `name`, if it is stored.
    pub fn definition(&self, name: &TableName) -> Result<Option<Definition>> {
        names::definition(self, &names::existing(self, name)?)
    }

    /// What the log declares of `name`, if that is a Delta table.
    pub fn delta_definition(&self, name: &TableName) -> Result<Option<TableDefinition>> {
        self.run(|query| {
            let named = LakeTable::named(query, &name.parts, &query.context)?;
            let Some(table) = named.filter(|table| table.format == LakeFormat::Delta) else {
                return Ok(None);
            };
            if !DeltaTable::exists(&table.source.path, &query.table_context())? {
                return Ok(None);
            }
            Ok(table.open(query, None)?.definition().cloned())
        })
    }

    /// The format of a read or a write that names none.
    pub fn default_format(&self) -> String {
        self.settings.default_format.to_string()
    }

    /// Whether an overwrite replaces only the partitions that get rows.
    pub fn overwrites_dynamically(&self) -> bool {
        self.settings.overwrites_dynamically
    }

    /// The query that `COMPARE … SHOW ROWS` would run.
    pub fn differing_rows(&self, comparison: Comparison) -> Result<syntax::Query> {
        let inquiry = Inquiry::Compare(comparison);
        self.run(|query| {
            match tenon_diagnosis::answer(&inquiry, None, &Local(&Lookup::new(query)))? {
                Answer::Rows(rows) | Answer::Table(rows) => Ok(rows),
                Answer::Report(..) => Err(Error::internal("COMPARE gave no rows.")),
            }
        })
    }

    /// Makes the caches that come from files at or below `path` read them again.
    pub fn refresh_path(&self, path: &str) -> Result<()> {
        let path = self.local_path(path)?;
        lock(&self.session.0.temporaries).path_changed(&path);
        Ok(())
    }

    /// Whether the table or view `name` is cached.
    pub fn is_cached(&self, name: &TableName) -> Result<bool> {
        let key = names::existing(self, name)?;
        Ok(lock(&self.session.0.temporaries).caches.contains_key(&key))
    }

    /// The rows of `relation`, which count against the memory limit for as long as they live.
    pub fn materialize(&self, relation: &Relation) -> Result<MemoryTable> {
        self.run(|query| {
            let bound = pipeline::prepare(query, relation)?;
            Ok(pipeline::materialize(query, &bound)?.declaring(pipeline::nullabilities(&bound)))
        })
    }
}

#[doc(hidden)]
impl Session {
    /// Lets statements call `function`, which checks its own arguments, as `name`.
    pub fn register_scalar_function(&self, name: &str, function: Arc<dyn ScalarFunction>) {
        lock(&self.0.functions).insert(name.to_lowercase(), function);
    }

    /// Lets `FROM` call `function` as `name`.
    pub fn register_table_function(&self, name: &str, function: Arc<dyn TableFunction>) {
        lock(&self.0.table_functions).insert(name.to_lowercase(), function);
    }

    /// Makes the DataFrame `id` keep its rows, from when they are first needed.
    pub fn cache_frame(&self, id: FrameId) {
        lock(&self.0.temporaries).frames.entry(id).or_default();
    }

    /// Frees those rows, and keeps no more.
    pub fn uncache_frame(&self, id: FrameId) {
        lock(&self.0.temporaries).frames.remove(&id);
    }

    /// Whether the DataFrame `id` is to keep its rows.
    pub fn caches_frame(&self, id: FrameId) -> bool {
        lock(&self.0.temporaries).frames.contains_key(&id)
    }

    /// An empty reservation within the session's memory limit.
    pub fn reservation(&self) -> Reservation {
        self.0.memory.reservation()
    }
}
