//! Creating views.

use std::sync::Arc;

use tenon_compute::{Error, Result, lock};
use tenon_frontend::bind::{Binder, Parameters, View, quote_path};
use tenon_frontend::parse::computes_names;
use tenon_frontend::syntax::{self, Context, CreateView, Lifetime, ViewBody};
use tenon_plan::{
    DataSource, Definition, IfExists, ObjectChange, ObjectKind, ViewColumn, ViewDefinition,
};

use super::table::{check_secrets, check_unsigned};
use super::{change_object, check_unique};
use crate::names::{self, Key, Lookup, Temporary};
use crate::query::Query;

pub fn create(query: &Query, view: CreateView) -> Result<()> {
    let name = &view.name;
    let in_no_database = || {
        Error::new(
            "TEMP_VIEW_NAME_TOO_MANY_NAME_PARTS",
            "A temporary view is in no database.",
        )
        .at(name.at.0)
    };
    let key = match view.lifetime {
        Lifetime::Stored => Key::Stored(names::place_for(query, name)?.0),
        Lifetime::Temporary => {
            Key::Temporary(names::session_name(&name.parts).ok_or_else(in_no_database)?)
        }
        Lifetime::Global => {
            Key::Global(names::session_name(&name.parts).ok_or_else(in_no_database)?)
        }
    };
    let is_stored = view.lifetime == Lifetime::Stored;
    let definition = match &view.body {
        ViewBody::File(source) => {
            names::open_source(query, source)?;
            if !is_stored {
                return keep(query, &view, key, Temporary::Files(source.clone()));
            }
            let source = query.settings.paths.local_source(source);
            check_unsigned(&source.path)?;
            let path = tenon_files::resolve_path(&source.path)?
                .to_string_lossy()
                .into_owned();
            Definition::Files {
                source: DataSource { path, ..source },
                kind: ObjectKind::View,
            }
        }
        ViewBody::Query {
            query: relation,
            text,
        } => {
            let bound =
                bind(query, &key, &view, relation.clone()).map_err(|error| error.at(name.at.0))?;
            if !is_stored {
                let bound = Arc::new(bound);
                let temporary = if computes_names(text) {
                    Temporary::Text(bound, text.clone())
                } else {
                    Temporary::Query(bound)
                };
                return keep(query, &view, key, temporary);
            }
            check_secrets(&view.labels.properties)?;
            check_unsigned(text)?;
            Definition::View(ViewDefinition {
                sql: text.clone(),
                columns: bound.columns,
                origin: query.origin(),
                labels: view.labels.clone(),
            })
        }
    };
    change_object(query, name, ObjectChange::Create(definition, view.existing))
}

/// Checks the query of the view `key`, and settles its columns.
fn bind(query: &Query, key: &Key, view: &CreateView, relation: syntax::Query) -> Result<View> {
    let is_stored = matches!(key, Key::Stored(_));
    let parameters = if is_stored {
        Parameters::new()
    } else {
        query.context.parameters.clone()
    };
    let context = Context {
        parameters,
        ..query.context.clone()
    };
    let lookup = Lookup::new(query);
    let mut binder = Binder::new(&lookup, context.clone(), query.now);
    if view.existing == IfExists::Replace {
        binder = binder.defining(key.qualifier());
    }
    let bound = binder.bind(&relation)?;
    query.warn(bound.warnings);
    if let (true, ViewBody::Query { text, .. }) = (is_stored, &view.body) {
        lookup.check_storable("view")?;
        // It will be parsed without the session's variables.
        query
            .parse(&query.stored_context(&query.origin())?, |parser| {
                parser.query(text)
            })
            .map_err(Error::without_position)?;
    }
    let sources: Vec<String> = bound.columns.into_iter().map(|(name, _)| name).collect();
    if !view.columns.is_empty() && view.columns.len() != sources.len() {
        let message = format!(
            "The view names {} columns, and its query has {}.",
            view.columns.len(),
            sources.len()
        );
        return Err(Error::new("CREATE_VIEW_COLUMN_ARITY_MISMATCH", message));
    }
    let column = |(place, source): (usize, String)| {
        let (name, comment) = view
            .columns
            .get(place)
            .cloned()
            .unwrap_or_else(|| (source.clone(), None));
        ViewColumn {
            source,
            name,
            comment,
        }
    };
    let columns: Vec<ViewColumn> = sources.into_iter().enumerate().map(column).collect();
    check_unique(columns.iter().map(|column| &column.name))?;
    Ok(View {
        query: relation,
        columns,
        context,
    })
}

/// Gives the session a temporary view.
fn keep(query: &Query, view: &CreateView, key: Key, temporary: Temporary) -> Result<()> {
    let mut temporaries = lock(&query.session.0.temporaries);
    match (temporaries.views.contains_key(&key), view.existing) {
        (true, IfExists::Keep) => Ok(()),
        (true, IfExists::Fail) => {
            let message = format!("{} exists already.", quote_path(&view.name.parts));
            let error = Error::new("TEMP_TABLE_OR_VIEW_ALREADY_EXISTS", message);
            Err(error
                .with_hint("Drop it, or say CREATE OR REPLACE.")
                .at(view.name.at.0))
        }
        _ => {
            temporaries.forget(&key);
            temporaries.views.insert(key, temporary);
            Ok(())
        }
    }
}
