//! Views.
//!
//! A view is bound once for a statement, however often it is named. Its plan stands above the whole
//! query as a shared definition, as if `WITH` had made it, and each use is a reference. The
//! optimiser then decides whether to copy it.

use tenon_compute::{Error, Result, quote_name};
use tenon_plan::{Attribute, Node, Plan, SharedId};

use super::scope::{Named, Scope};
use super::{Binder, Bound, View, quote_path};
use crate::syntax::{At, Context, Relation};

/// Spark's `spark.sql.view.maxNestedViewDepth`.
pub const MAX_NESTED_VIEWS: usize = 100;

#[derive(Clone)]
struct BoundView {
    qualifier: Vec<String>,
    id: SharedId,
    plan: Plan,
    scope: Scope,
}

/// The views that a statement has named so far, each after those that it reads.
#[derive(Clone, Default)]
pub struct BoundViews(Vec<BoundView>);

impl BoundViews {
    /// `body`, within which the references to these views have their rows.
    pub fn around(self, body: Plan) -> Plan {
        self.0
            .into_iter()
            .rfold(body, |body, view| view.plan.shared_within(view.id, body))
    }
}

/// The rows of the shared definition `id`, whose columns are in `scope`. `own_id` gives each its id
/// here.
pub fn reference(id: &SharedId, scope: &Scope, own_id: fn(&Attribute) -> Attribute) -> Bound {
    let pair = |source: Attribute| {
        let own = own_id(&source);
        (source, own)
    };
    let columns: Vec<(Attribute, Attribute)> = scope.attributes().into_iter().map(pair).collect();
    let own: hashbrown::HashMap<_, _> = columns.iter().cloned().collect();
    let scope = scope
        .visible()
        .map(|column| Named::new(&column.name, own[&column.attribute].clone()))
        .collect();
    Bound {
        plan: Plan::leaf(Node::Reference {
            id: id.clone(),
            columns,
        }),
        scope,
    }
}

impl Binder<'_> {
    /// The rows of `view`, whose full name is `qualifier`, for a use of it `at` this place.
    pub(super) fn view(&mut self, view: &View, qualifier: Vec<String>, at: At) -> Result<Bound> {
        let known = self
            .bound_views
            .0
            .iter()
            .find(|known| known.qualifier == qualifier);
        let Bound { plan, scope } = match known {
            Some(known) => reference(&known.id, &known.scope, Attribute::fresh_id),
            // A diagnosis reports on each use of a view apart.
            None if self.written_joins.is_some() => self.view_rows(view, &qualifier, at)?,
            None => {
                let Bound { plan, scope } = self.view_rows(view, &qualifier, at)?;
                let id = SharedId::new(qualifier.last().map_or("", String::as_str));
                // The first use keeps the ids, so a view that is used once leaves no trace between
                // the joins.
                let first = reference(&id, &scope, Attribute::clone);
                self.bound_views.0.push(BoundView {
                    qualifier: qualifier.clone(),
                    id,
                    plan,
                    scope,
                });
                first
            }
        };
        Ok(Bound {
            plan,
            scope: scope.qualified(&qualifier),
        })
    }

    fn view_rows(&mut self, view: &View, qualifier: &[String], at: At) -> Result<Bound> {
        if self.views.len() >= MAX_NESTED_VIEWS {
            let message = format!("Views nest more than {MAX_NESTED_VIEWS} deep.");
            return Err(Error::new("VIEW_EXCEED_MAX_NESTED_DEPTH", message));
        }
        let views = [self.views.as_slice(), &[qualifier.to_vec()]].concat();
        let Bound { plan, scope } = self.in_view(view.context.clone(), views, at, &view.query)?;

        // The tables behind a `*` may have gained columns since, or reordered them.
        let sources = view.columns.iter().map(|column| &column.source);
        let is_unchanged = scope.visible().map(|column| &column.name).eq(sources);
        let mut columns = Scope::default();
        for (column, in_place) in view
            .columns
            .iter()
            .zip(scope.visible().map(Some).chain(std::iter::repeat(None)))
        {
            let by_name = || {
                Ok::<_, Error>(
                    scope
                        .find(std::slice::from_ref(&column.source))?
                        .map(|(found, _)| found),
                )
            };
            let Some(found) = (if is_unchanged { in_place } else { by_name()? }) else {
                let view = quote_path(qualifier);
                let column = quote_name(&column.source);
                let message = format!("The query of view {view} no longer has a column {column}.");
                return Err(Error::new("INCOMPATIBLE_VIEW_SCHEMA_CHANGE", message)
                    .with_hint("Create the view again."));
            };
            columns
                .columns
                .push(Named::new(&column.name, found.attribute.clone()));
        }
        Ok(Bound {
            plan,
            scope: columns,
        })
    }

    /// A view's `query`, which sees nothing of the query that uses it. `views` are those being
    /// expanded, with this one.
    pub(super) fn in_view(
        &mut self,
        context: Context,
        views: Vec<Vec<String>>,
        at: At,
        query: &Relation,
    ) -> Result<Bound> {
        self.apart(context, views, at, |inner| inner.relation(query))
    }

    /// What `bind` gives with a binder of its own, as a view or a function has.
    pub(super) fn apart<T>(
        &mut self,
        context: Context,
        views: Vec<Vec<String>>,
        at: At,
        bind: impl FnOnce(&mut Binder) -> Result<T>,
    ) -> Result<T> {
        let mut inner = Binder {
            views,
            view_place: self.view_place.or(Some(at)),
            bound_views: std::mem::take(&mut self.bound_views),
            reads_frame_caches: self.reads_frame_caches,
            relations_bound: self.relations_bound,
            written_joins: self.written_joins.take(),
            ..Binder::new(self.resolver, context, self.environment.now)
        };
        let bound = bind(&mut inner);
        self.bound_views = inner.bound_views;
        self.relations_bound = inner.relations_bound;
        self.written_joins = inner.written_joins;
        bound
    }
}
