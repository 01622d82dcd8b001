//! The syntax tree to a logical plan: names become columns, types are checked, and casts are made
//! explicit.
//!
//! Binding goes from the inside out. A relation gives a plan and a *scope*, which holds the names
//! by which its columns can be reached. The expressions of the clause above are bound against that
//! scope, in a *block*. In `SELECT a + 1 FROM t WHERE b > 0`, `t` gives a scan and the scope
//! `{t.a, t.b}`, and `a + 1` becomes a call on the column that `t.a` names.
//!
//! The binder asks a [`Resolver`] for what names mean. It reads no rows, and changes nothing.

mod aggregate_call;
mod aggregation;
mod block;
mod call;
mod clauses;
mod closest;
mod collation;
mod default;
mod edit;
mod expression;
mod file_metadata;
mod frame;
mod hint;
mod join;
mod literal;
mod members;
mod merge;
mod named;
mod operator;
mod pipe;
mod pivot;
mod placement;
mod relation;
mod routine;
mod scope;
mod select;
mod set_operation;
mod star;
mod store;
mod subquery;
mod table_function;
mod time;
mod time_window;
mod user_function;
mod variant;
mod view;
mod window;
mod with;
mod written;
mod written_terms;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use default::with_defaults;
pub use hint::hint_names;
pub use merge::MergeTarget;
pub use relation::file_name;
pub use routine::Routine;
pub use user_function::{BoundTransform, Passed, PassedValue, TableFunction};

use tenon_compute::cast::CastMode;
use tenon_compute::coercion::Coercion;
use tenon_compute::function::{Environment, ScalarFunction};
use tenon_compute::{Error, Field, Result, Scalar, TextPosition, Warning, quote_name};

use tenon_plan::{AsOf, Attribute, DataSource, Plan, SharedId, Table, ViewColumn, WriteTarget};
pub use written::WrittenJoin;
pub use written_terms::{WrittenBound, WrittenKey, WrittenTerm};

use crate::syntax::{At, Context, FrameId, Query, Relation};
use block::Block;
use scope::Scope;
use view::BoundViews;
use with::Defined;

/// What the names in a query mean.
pub trait Resolver {
    /// The table or view that `name` means in `context`.
    fn relation(&self, name: &[String], context: &Context) -> Result<Option<Resolved>>;

    /// The files that a query names directly.
    fn files(&self, source: &DataSource) -> Result<Arc<dyn Table>>;

    /// An earlier state of `table`, which is a name or a path.
    fn earlier(&self, _table: &Relation, _as_of: AsOf, _context: &Context) -> Result<Resolved> {
        Err(Error::unsupported("time travel here"))
    }

    /// Whether `name` is a format, as in ``parquet.`path` ``.
    fn is_format(&self, name: &str) -> bool;

    /// The names of the tables and views in sight, for suggestions.
    fn relation_names(&self) -> Vec<String>;

    /// The function that the user has added under `name`, which is in lower case.
    fn function(&self, _name: &str) -> Option<Arc<dyn ScalarFunction>> {
        None
    }

    /// The table function that the user has added under `name`, which is in lower case.
    fn table_function(&self, _name: &str) -> Option<Arc<dyn TableFunction>> {
        None
    }

    /// Whether the DataFrame `id` is to keep its rows.
    fn caches_frame(&self, _id: FrameId) -> bool {
        false
    }

    /// The rows that such a DataFrame has kept, if they are still those of `query`.
    fn frame_rows(&self, _id: FrameId, _query: BoundQuery) -> Option<Arc<dyn Table>> {
        None
    }

    /// `table` with the hidden column that tells of each row's file, if it can have that.
    fn with_file_metadata(&self, _table: Arc<dyn Table>) -> Result<Option<Arc<dyn Table>>> {
        Ok(None)
    }

    /// The SQL function that `name` means in `context`.
    fn routine(&self, _name: &[String], _context: &Context) -> Result<Option<Arc<Routine>>> {
        Ok(None)
    }

    /// The value of the session's variable `name`.
    fn variable(&self, _name: &str) -> Option<Scalar> {
        None
    }

    /// Whether the session has set the switch without which Spark refuses `ASOF JOIN`.
    fn enables_as_of(&self) -> bool {
        true
    }

    /// Whether the session has set the switch without which Spark refuses most uses of TIME.
    fn enables_time_type(&self) -> bool {
        true
    }
}

/// A table or a view.
pub struct Resolved {
    /// Its full name, which qualifies its columns.
    pub qualifier: Vec<String>,
    /// Its rows.
    pub body: Body,
}

/// Where a named relation's rows come from.
#[allow(missing_docs)]
pub enum Body {
    Table(Arc<dyn Table>),
    View(Arc<View>),
}

/// Values for `:name`.
pub type Parameters = BTreeMap<String, Scalar>;

/// A query that is bound anew for each statement, and so sees the tables as they are then.
pub struct View {
    /// The query.
    pub query: Query,
    /// The columns that it had when the view was made.
    pub columns: Vec<ViewColumn>,
    /// What it keeps of the session that made it.
    pub context: Context,
}

/// A query with its names and types settled.
#[derive(Clone)]
pub struct BoundQuery {
    /// The plan, which may give more columns than are listed.
    pub plan: Plan,
    /// The result's columns with their headers.
    pub columns: Vec<(String, Attribute)>,
    /// What binding found.
    pub warnings: Vec<Warning>,
    /// The joins as they are written, if they were asked for.
    pub joins: Vec<WrittenJoin>,
    /// Whether a `NATURAL` join compares several columns, of which one may not be meant.
    pub has_wide_natural_join: bool,
}

impl BoundQuery {
    /// The result's names and types.
    pub fn fields(&self) -> Vec<Field> {
        self.columns
            .iter()
            .map(|(name, column)| Field::new(name, column.data_type.clone()))
            .collect()
    }

    /// The query that writes these rows to `target`, and gives none.
    pub fn written_to(self, target: Arc<dyn WriteTarget>) -> Self {
        let values = self
            .columns
            .iter()
            .map(|(_, column)| column.expr())
            .collect();
        Self {
            plan: self.plan.write(target, values),
            columns: Vec::new(),
            ..self
        }
    }
}

/// Binds one query.
pub struct Binder<'a> {
    resolver: &'a dyn Resolver,
    context: Context,
    environment: Environment,
    /// The clauses being bound. The last is the current one, and the one before it encloses it.
    blocks: Vec<Block>,
    /// The `WITH` definitions in sight, innermost last.
    definitions: Vec<Defined>,
    /// The views being expanded, outermost first.
    views: Vec<Vec<String>>,
    /// Where the outermost of them is named. Places inside a view mean nothing in the statement.
    view_place: Option<At>,
    bound_views: BoundViews,
    frames: frame::Frames,
    reads_frame_caches: bool,
    relations_bound: usize,
    /// Whether the `SELECT` whose `FROM` is being bound reads `_metadata`.
    reads_file_metadata: bool,
    /// The parameters of the function whose body is being bound.
    parameters: routine::Arguments,
    /// The outer columns that the subquery being bound has read.
    outer_names: Vec<String>,
    warnings: Vec<Warning>,
    has_wide_natural_join: bool,
    written_joins: Option<Vec<WrittenJoin>>,
    /// The plans of `WITH` definitions, while joins are recorded.
    recorded_definitions: Vec<(SharedId, Plan)>,
}

/// A plan, and the names of its columns.
struct Bound {
    plan: Plan,
    scope: Scope,
}

impl<'a> Binder<'a> {
    /// A binder for a statement that begins `now`, in microseconds since 1970.
    pub fn new(resolver: &'a dyn Resolver, context: Context, now: i64) -> Self {
        Self {
            resolver,
            environment: Environment {
                time_zone: context.time_zone.clone(),
                now,
                semantics: context.semantics,
            },
            context,
            blocks: Vec::new(),
            definitions: Vec::new(),
            views: Vec::new(),
            view_place: None,
            bound_views: BoundViews::default(),
            frames: frame::Frames::default(),
            reads_frame_caches: true,
            relations_bound: 0,
            reads_file_metadata: false,
            parameters: routine::Arguments::default(),
            outer_names: Vec::new(),
            warnings: Vec::new(),
            has_wide_natural_join: false,
            written_joins: None,
            recorded_definitions: Vec::new(),
        }
    }

    /// Says that the query defines the view of this full name, which it then must not read.
    pub fn defining(mut self, view: Vec<String>) -> Self {
        self.views.push(view);
        self
    }

    /// Asks for [`BoundQuery::joins`].
    pub fn recording_joins(mut self) -> Self {
        self.written_joins = Some(Vec::new());
        // Kept rows would hide joins.
        self.without_frame_caches()
    }

    /// Asks for the plans of cached DataFrames, and not for their rows.
    pub fn without_frame_caches(mut self) -> Self {
        self.reads_frame_caches = false;
        self
    }

    /// The plan for `query`.
    pub fn bind(mut self, query: &Relation) -> Result<BoundQuery> {
        let bound = self.relation(query)?;
        Ok(self.finish(bound))
    }

    fn finish(self, Bound { plan, scope }: Bound) -> BoundQuery {
        let columns = scope
            .visible()
            .map(|column| (column.name.clone(), column.attribute.clone()))
            .collect();
        BoundQuery {
            plan: self.bound_views.around(plan),
            columns,
            warnings: self.warnings,
            joins: self.written_joins.unwrap_or_default(),
            has_wide_natural_join: self.has_wide_natural_join,
        }
    }

    /// The rules by which unlike types meet.
    fn coercion(&self) -> Coercion {
        self.context.semantics.coercion()
    }

    /// The mode of `CAST`.
    fn cast_mode(&self) -> CastMode {
        self.context.semantics.cast_mode()
    }

    fn place(&self, at: At) -> Option<TextPosition> {
        self.view_place.unwrap_or(at).0
    }

    fn warn(&mut self, message: String, at: At) {
        let warning = Warning {
            message,
            position: self.place(at),
        };
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }
}

/// Whether two names are the same but for letter case.
pub fn same_name(a: &str, b: &str) -> bool {
    if a.is_ascii() && b.is_ascii() {
        a.eq_ignore_ascii_case(b)
    } else {
        a.to_lowercase() == b.to_lowercase()
    }
}

/// A name of several parts, as messages show it.
pub fn quote_path(parts: &[String]) -> String {
    parts
        .iter()
        .map(|part| quote_name(part))
        .collect::<Vec<_>>()
        .join(".")
}

/// The sentence that offers those of `candidates` that are most like `name`.
pub fn suggestion(name: &str, candidates: impl IntoIterator<Item = String>) -> String {
    let mut distinct = hashbrown::HashSet::new();
    let nearest = tenon_compute::nearest_names(
        name,
        candidates
            .into_iter()
            .filter(|name| distinct.insert(name.clone())),
        5,
    );
    if nearest.is_empty() {
        String::new()
    } else {
        format!(" Did you mean one of these? [{}]", nearest.join(", "))
    }
}
