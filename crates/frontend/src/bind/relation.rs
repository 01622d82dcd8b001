//! Relations: tables, views, aliases and `LIMIT`.

use std::path::Path;

use tenon_compute::{Error, Result, SqlType, quote_name};
use tenon_plan::{Node, Plan, Table};

use super::hint::FromClause;
use super::scope::{Named, Scope};
use super::select::Arrangement;
use super::{Binder, Body, Bound, View, quote_path, same_name, suggestion};
use crate::syntax::{self, At, Relation, ViewContext};

/// Spark's `spark.sql.view.maxNestedViewDepth`.
const MOST_NESTED_VIEWS: usize = 100;
/// Views that each read the one before twice would otherwise take exponential time.
const MOST_RELATIONS: usize = 200_000;

fn scan(table: Table, qualifier: &[String]) -> Bound {
    let mut plan = Plan::scan(table, qualifier.last().map_or("(rows)", |name| name));
    let scope = Scope::of(plan.output()).qualified(qualifier);
    if let Node::Scan(scan) = &mut plan.node {
        scan.columns = scope.attributes().into_iter().enumerate().collect();
    }
    Bound { plan, scope }
}

/// The name that qualifies a file's columns: `orders` for `data/orders.csv.gz`.
pub fn file_name(path: &str) -> String {
    Path::new(path).file_prefix().map_or_else(|| path.to_string(), |name| name.to_string_lossy().into_owned())
}

impl Binder<'_> {
    pub(super) fn relation(&mut self, relation: &Relation) -> Result<Bound> {
        self.relations_bound += 1;
        if self.relations_bound > MOST_RELATIONS {
            return Err(Error::unsupported(format!(
                "a query that, with its views, has more than {MOST_RELATIONS} parts"
            )));
        }
        match relation {
            Relation::Named(name, at) => self.named(name, *at).map_err(|error| error.at(self.place(*at))),
            Relation::File(spec, at) => {
                Ok(scan(self.catalog.open(spec).map_err(|error| error.at(self.place(*at)))?, &[file_name(&spec.path)]))
            }
            Relation::Rows(rows) => Ok(scan(rows.0.clone(), &[])),
            Relation::Values(rows) => self.values(rows),
            Relation::Function { name, args, is_outer, at } => {
                self.table_function(name, args, *is_outer, *at).map_err(|error| error.at(self.place(*at)))
            }
            Relation::Aliased { input, name, columns, at } => {
                let Bound { plan, scope } = self.relation(input)?;
                Ok(Bound { plan, scope: self.renamed(scope, columns, *at)?.qualified(name.as_slice()) })
            }
            Relation::Join(_) | Relation::Pivot { .. } | Relation::Unpivot { .. } => {
                self.source(relation, &mut FromClause::default())
            }
            Relation::InView(context, query) => self.in_view(context.clone(), self.views.clone(), At::default(), query),
            Relation::Select(select) => self.select(select, Arrangement::default()),
            Relation::SetOperation { operator, keeps_repeats, inputs, at } => self
                .relations(inputs)
                .and_then(|inputs| self.set_operation(*operator, *keeps_repeats, inputs, *at))
                .map_err(|error| error.at(self.place(*at))),
            Relation::Arranged { input, order, distribution } => {
                self.arranged(input, Arrangement { order, distribution })
            }
            Relation::Limit { input, count, offset } => {
                let Bound { plan, scope } = self.relation(input)?;
                let (offset, count) =
                    (self.row_count(offset.as_ref(), "OFFSET")?, self.row_count(count.as_ref(), "LIMIT")?);
                if offset.unwrap_or(0) + count.unwrap_or(0) > i32::MAX as u64 {
                    let message = format!("LIMIT and OFFSET add up to more than {}.", i32::MAX);
                    return Err(Error::new("SUM_OF_LIMIT_AND_OFFSET_EXCEEDS_MAX_INT", message));
                }
                Ok(Bound { plan: plan.limit(offset.unwrap_or(0), count), scope })
            }
            Relation::With { definitions, body } => self.with(definitions, |binder| binder.relation(body)),
        }
    }

    /// `scope` with the visible columns under `names`, if there are any.
    pub(super) fn renamed(&self, scope: Scope, names: &[String], at: At) -> Result<Scope> {
        let count = scope.visible().count();
        if names.is_empty() {
            return Ok(scope);
        } else if names.len() != count {
            return Err(Error::new(
                "ASSIGNMENT_ARITY_MISMATCH",
                format!("{} names are given for {count} columns.", names.len()),
            )
            .at(self.place(at)));
        }
        Ok(scope.visible().zip(names).map(|(column, name)| Named::new(name, column.attribute.clone())).collect())
    }

    fn row_count(&mut self, expr: Option<&syntax::Expr>, clause: &str) -> Result<Option<u64>> {
        let Some(expr) = expr else { return Ok(None) };
        let error = |problem: &str| {
            Error::new(
                format!("INVALID_LIMIT_LIKE_EXPRESSION.{problem}"),
                format!("{clause} takes a constant INT of 0 or more."),
            )
        };
        let value = self.constant(expr, clause).map_err(|cause| {
            if ["NON_FOLDABLE", "UNRESOLVED_COLUMN"].iter().any(|class| cause.class().starts_with(class)) {
                error("IS_UNFOLDABLE").at(self.place(expr.at))
            } else {
                cause
            }
        })?;
        let problem = match value.as_i64().map(u64::try_from) {
            _ if *value.data_type() != SqlType::Int => "DATA_TYPE",
            Some(Ok(count)) => return Ok(Some(count)),
            Some(Err(_)) => "IS_NEGATIVE",
            None => "IS_NULL",
        };
        Err(error(problem).at(self.place(expr.at)))
    }

    fn named(&mut self, name: &[String], at: At) -> Result<Bound> {
        if let Some(defined) = self.reference(name)? {
            return Ok(defined);
        }
        let database = (self.in_stored_view && name.len() == 1).then(|| "default".to_string());
        let Some(entry) = self.catalog.lookup(&database.into_iter().chain(name.iter().cloned()).collect::<Vec<_>>())?
        else {
            let names = self.definitions.iter().map(|defined| defined.syntax.name.clone()).chain(self.catalog.names());
            let error = Error::new(
                "TABLE_OR_VIEW_NOT_FOUND",
                format!("No table or view is named {}.{}", quote_path(name), suggestion(&name.join("."), names)),
            );
            let path = name.join(".");
            return Err(if Path::new(&path).is_file() {
                error.with_hint(format!("To read the file, put it in quotes: '{path}'."))
            } else {
                error
            });
        };
        if self.views.iter().any(|view| {
            view.len() == entry.qualifier.len() && view.iter().zip(&entry.qualifier).all(|(a, b)| same_name(a, b))
        }) {
            return Err(Error::new("RECURSIVE_VIEW", format!("The view {} would read itself.", quote_path(name)))
                .with_hint("Give the new view another name."));
        }
        match entry.body {
            Body::Table(table) => Ok(scan(table, &entry.qualifier)),
            Body::View(_) if self.views.len() >= MOST_NESTED_VIEWS => Err(Error::new(
                "VIEW_EXCEED_MAX_NESTED_DEPTH",
                format!("Views nest more than {MOST_NESTED_VIEWS} deep."),
            )),
            Body::View(view) => self.view(&view, entry.qualifier, at),
        }
    }

    /// A view's query sees nothing of the query that uses it. `views` are those being expanded, with this one.
    fn in_view(&mut self, context: ViewContext, views: Vec<Vec<String>>, at: At, query: &Relation) -> Result<Bound> {
        let environment =
            tenon_compute::function::Environment { time_zone: context.time_zone, now: self.environment.now };
        let mut inner = Binder {
            views,
            view_place: self.view_place.or(Some(at)),
            in_stored_view: context.is_stored,
            relations_bound: self.relations_bound,
            written_joins: self.written_joins.take(),
            ..Binder::new(self.catalog, environment, context.parameters)
        };
        let bound = inner.relation(query);
        (self.relations_bound, self.written_joins) = (inner.relations_bound, inner.written_joins);
        bound
    }

    fn view(&mut self, view: &View, qualifier: Vec<String>, at: At) -> Result<Bound> {
        let context = ViewContext {
            time_zone: view.time_zone.clone(),
            parameters: view.parameters.clone(),
            is_stored: view.is_stored,
        };
        let Bound { plan, scope } =
            self.in_view(context, self.views.iter().chain([&qualifier]).cloned().collect(), at, &view.query)?;

        // The tables behind a `*` may have gained columns since, or reordered them.
        let is_unchanged = scope.visible().map(|column| &column.name).eq(view.columns.iter().map(|(source, _)| source));
        let mut columns = Scope::default();
        for (place, (source, name)) in view.columns.iter().enumerate() {
            let found = if is_unchanged {
                scope.visible().nth(place)
            } else {
                scope.find(std::slice::from_ref(source))?.map(|(column, _)| column)
            };
            let gone = || {
                format!("The query of view {} no longer has a column {}.", quote_path(&qualifier), quote_name(source))
            };
            let column = found.ok_or_else(|| {
                Error::new("INCOMPATIBLE_VIEW_SCHEMA_CHANGE", gone()).with_hint("Create the view again.")
            })?;
            columns.columns.push(Named::new(name, column.attribute.clone()));
        }
        Ok(Bound { plan, scope: columns.qualified(&qualifier) })
    }
}
