//! What Tenon's server needs beyond the public API: it builds syntax trees itself, in the place of
//! SQL.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tenon_compute::function::ScalarFunction;
use tenon_compute::{Field, Result, lock};
use tenon_files::storage::storage_of;
use tenon_frontend::bind::Parameters;
use tenon_frontend::syntax::{Context, Relation, Statement, TableName};
use tenon_plan::{MemoryTable, Node, Nullability, TableDefinition};

use crate::{Outcome, Query, Session, names, pipeline, statement};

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

    /// The columns of `relation`, each with what Spark's schema says of NULL in it.
    pub fn describe(&self, relation: &Relation) -> Result<Vec<(Field, Nullability)>> {
        self.run(|query| {
            let bound = pipeline::bind(query, relation)?;
            let known = bound.plan.nullabilities();
            let nullabilities = bound.columns.iter().map(|(_, column)| known.of(column));
            Ok(bound.fields().into_iter().zip(nullabilities).collect())
        })
    }

    /// What is declared of `name`, if it is a stored table.
    pub fn table_definition(&self, name: &TableName) -> Result<Option<TableDefinition>> {
        let relation = Relation::Named(name.parts.clone(), name.at);
        let bound = self.run(|query| pipeline::bind(query, &relation))?;
        let mut definition = None;
        bound.plan.visit(&mut |plan| {
            if let Node::Scan(scan) = &plan.node {
                definition = scan.table.definition().cloned();
            }
        });
        Ok(definition)
    }

    /// Whether the table or view `name` is cached.
    pub fn is_cached(&self, name: &TableName) -> Result<bool> {
        let key = names::existing(self, name)?;
        Ok(lock(&self.session.0.temporaries).caches.contains_key(&key))
    }

    /// The rows of `relation`, which count against the memory limit for as long as they live.
    pub fn materialize(&self, relation: &Relation) -> Result<MemoryTable> {
        self.run(|query| pipeline::materialize(query, &pipeline::prepare(query, relation)?))
    }
}

#[doc(hidden)]
impl Session {
    /// Lets statements call `function`, which checks its own arguments, as `name`.
    pub fn register_scalar_function(&self, name: &str, function: Arc<dyn ScalarFunction>) {
        lock(&self.0.functions).insert(name.to_lowercase(), function);
    }
}
