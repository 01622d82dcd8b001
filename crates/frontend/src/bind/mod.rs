//! The syntax tree to a logical plan: names become columns, types are checked, and casts are made explicit.

mod aggregation;
mod block;
mod call;
mod expression;
mod hint;
mod join;
mod literal;
mod operator;
mod pivot;
mod placement;
mod relation;
mod scope;
mod select;
mod set_operation;
mod star;
mod subquery;
mod table_function;
mod window;
mod with;
mod written;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use hint::hint_names;
pub use relation::file_name;
use tenon_compute::cast::{self, CastMode};
use tenon_compute::function::Environment;
use tenon_compute::{Error, Field, Result, Scalar, TextPosition, TimeZone, quote_name};
use tenon_files::FileSpec;
use tenon_plan::{Attribute, CastSite, Expr, Op, Plan, SharedId, Table};
pub use written::{WrittenJoin, WrittenKey};

use crate::syntax::{At, Query, Relation};
use block::Block;
use scope::Scope;
use with::Defined;

/// Where tables and views come from.
pub trait Catalog {
    /// The table or view of this name.
    fn lookup(&self, name: &[String]) -> Result<Option<Entry>>;

    /// The files that a query names directly.
    fn open(&self, spec: &FileSpec) -> Result<Table>;

    /// Every name, for suggestions.
    fn names(&self) -> Vec<String>;
}

/// A table or a view.
pub struct Entry {
    /// Its full name, which qualifies its columns.
    pub qualifier: Vec<String>,
    /// Its rows.
    pub body: Body,
}

/// Where an entry's rows come from.
#[allow(missing_docs)]
pub enum Body {
    Table(Table),
    View(Arc<View>),
}

/// Values for `:name`.
pub type Parameters = BTreeMap<String, Scalar>;

/// A query that is bound anew at each use, and so sees the tables as they are then.
pub struct View {
    /// The query.
    pub query: Query,
    /// For each column, its name in the query and its name in the view.
    pub columns: Vec<(String, String)>,
    /// The session's time zone when the view was made, which Spark keeps.
    pub time_zone: TimeZone,
    /// The parameters when the view was made.
    pub parameters: Parameters,
    /// Whether it is kept in the warehouse. No temporary view then hides a table from it.
    pub is_stored: bool,
}

/// Something that the user should know, and that changes no result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    /// What happened, and what to do about it.
    pub message: String,
    /// The place in the statement that it is about.
    pub position: Option<TextPosition>,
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
}

impl BoundQuery {
    /// The result's names and types.
    pub fn fields(&self) -> Vec<Field> {
        self.columns.iter().map(|(name, column)| Field::new(name, column.data_type.clone())).collect()
    }

    /// The rows as a table of `fields` stores them. Each field is filled from the column at its `source`, or with NULL.
    pub fn stored_as(self, fields: &[Field], sources: &[Option<usize>], zone: &TimeZone) -> Result<Self> {
        let mut items = Vec::new();
        for (field, source) in fields.iter().zip(sources) {
            let to = &field.data_type;
            let value = source.map_or_else(|| Expr::null(to.clone()), |source| self.columns[source].1.expr());
            if !cast::can_store(&value.data_type, to) {
                let message = format!(
                    "Column {} holds {to}, and cannot safely store {}.",
                    quote_name(&field.name),
                    value.data_type
                );
                return Err(
                    Error::new("INCOMPATIBLE_DATA_FOR_TABLE.CANNOT_SAFELY_CAST", message).with_hint("Add a CAST.")
                );
            }
            let value = if value.data_type == *to {
                value
            } else {
                Expr::new(Op::Cast(CastMode::Strict, zone.clone(), CastSite::default()), vec![value], to.clone())
            };
            items.push((Attribute::new(&*field.name, to.clone()), value));
        }
        let columns =
            fields.iter().zip(&items).map(|(field, (column, _))| (field.name.clone(), column.clone())).collect();
        Ok(Self { plan: self.plan.project(items), columns, ..self })
    }
}

/// Binds one query.
pub struct Binder<'a> {
    catalog: &'a dyn Catalog,
    environment: Environment,
    parameters: Parameters,
    /// The clauses being bound. The last is the current one, and the one before it encloses it.
    blocks: Vec<Block>,
    /// The `WITH` definitions in sight, innermost last.
    definitions: Vec<Defined>,
    /// The views being expanded, outermost first.
    views: Vec<Vec<String>>,
    /// Where the outermost of them is named. Places inside a view mean nothing in the statement.
    view_place: Option<At>,
    in_stored_view: bool,
    relations_bound: usize,
    /// The outer columns that the subquery being bound has read.
    outer_names: Vec<String>,
    warnings: Vec<Warning>,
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
    /// A binder that finds tables in `catalog`.
    pub fn new(catalog: &'a dyn Catalog, environment: Environment, parameters: Parameters) -> Self {
        Self {
            catalog,
            environment,
            parameters,
            blocks: Vec::new(),
            definitions: Vec::new(),
            views: Vec::new(),
            view_place: None,
            in_stored_view: false,
            relations_bound: 0,
            outer_names: Vec::new(),
            warnings: Vec::new(),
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
        self
    }

    /// The plan for `query`.
    pub fn bind(mut self, query: &Relation) -> Result<BoundQuery> {
        let Bound { plan, scope } = self.relation(query)?;
        let columns = scope.visible().map(|column| (column.name.clone(), column.attribute.clone())).collect();
        Ok(BoundQuery { plan, columns, warnings: self.warnings, joins: self.written_joins.unwrap_or_default() })
    }

    fn place(&self, at: At) -> Option<TextPosition> {
        self.view_place.unwrap_or(at).0
    }

    fn warn(&mut self, message: String, at: At) {
        let warning = Warning { message, position: self.place(at) };
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }
}

/// Whether two names are the same but for letter case.
pub fn same_name(a: &str, b: &str) -> bool {
    if a.is_ascii() && b.is_ascii() { a.eq_ignore_ascii_case(b) } else { a.to_lowercase() == b.to_lowercase() }
}

/// A name of several parts, as messages show it.
pub fn quote_path(parts: &[String]) -> String {
    parts.iter().map(|part| quote_name(part)).collect::<Vec<_>>().join(".")
}

/// The sentence that offers those of `candidates` that are most like `name`.
pub fn suggestion(name: &str, candidates: impl IntoIterator<Item = String>) -> String {
    let mut distinct = hashbrown::HashSet::new();
    let nearest =
        tenon_compute::nearest_names(name, candidates.into_iter().filter(|name| distinct.insert(name.clone())), 5);
    if nearest.is_empty() { String::new() } else { format!(" Did you mean one of these? [{}]", nearest.join(", ")) }
}
