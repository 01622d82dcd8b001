//! The cluster as the database that a diagnosis asks. Queries are bound here, against empty tables
//! with the cluster's columns, and counted there.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use tenon_compute::{Error, Field, Result, Scalar, TimeZone};
use tenon_diagnosis::Database;
use tenon_frontend::bind::{Binder, Body, BoundQuery, Resolved, Resolver, View, quote_path};
use tenon_frontend::syntax::{At, Context, Expr, Relation, Travel};
use tenon_plan::{AsOf, DataSource, MemoryTable, Namespace, Table, ViewColumn};

use crate::errors;
use crate::session::RemoteSession;
use crate::views::Views;

/// One statement's view of the cluster.
pub struct Cluster<'a> {
    session: &'a RemoteSession,
    views: Views,
    time_zone: TimeZone,
    /// The columns that have been asked for, by query.
    known_fields: RefCell<HashMap<String, Vec<Field>>>,
}

/// The refusal of a statement whose assertion would go unchecked.
pub fn cannot_check(why: &str) -> Error {
    Error::new(
        "INVALID_ASSERTION",
        format!("An assertion cannot be checked on the cluster: {why}"),
    )
}

fn empty_table(fields: Vec<Field>) -> Arc<dyn Table> {
    Arc::new(MemoryTable::new(fields, Vec::new()))
}

impl<'a> Cluster<'a> {
    pub fn new(session: &'a RemoteSession, views: Views, time_zone: TimeZone) -> Self {
        Self {
            session,
            views,
            time_zone,
            known_fields: RefCell::default(),
        }
    }

    fn context(&self) -> Context {
        Context {
            time_zone: self.time_zone.clone(),
            semantics: Default::default(),
            parameters: self.session.parameters().clone(),
            namespace: Namespace::default(),
            sees_temporary: true,
        }
    }

    /// The columns of `query`, as Spark names and types them.
    pub fn fields(&self, query: &Relation) -> Result<Vec<Field>> {
        let sql = query.as_query();
        if let Some(fields) = self.known_fields.borrow().get(&sql) {
            return Ok(fields.clone());
        }
        let fields = self.session.fields(&sql).map_err(Error::without_position)?;
        self.known_fields.borrow_mut().insert(sql, fields.clone());
        Ok(fields)
    }
}

impl Resolver for Cluster<'_> {
    fn relation(&self, name: &[String], _: &Context) -> Result<Option<Resolved>> {
        let fields = match self.fields(&Relation::Named(name.to_vec(), At::default())) {
            Err(error) if error.class() == errors::class::TABLE_NOT_FOUND => return Ok(None),
            fields => fields?,
        };
        let last = name.last().map_or("", String::as_str);
        let body = match self.views.query(last).filter(|_| name.len() == 1) {
            Some(input) => {
                let names: Vec<String> = fields.into_iter().map(|field| field.name).collect();
                let columns = names
                    .iter()
                    .map(|name| ViewColumn {
                        source: name.clone(),
                        name: name.clone(),
                        comment: None,
                    })
                    .collect();
                let query = Relation::Aliased {
                    input,
                    name: Some(last.into()),
                    columns: names,
                    at: At::default(),
                };
                Body::View(Arc::new(View {
                    query: Arc::new(query),
                    columns,
                    context: self.context(),
                }))
            }
            None if self.views.may_assert_in(last) => {
                return Err(cannot_check(&format!(
                    "Tenon cannot see into {}.",
                    quote_path(name)
                )));
            }
            None => Body::Table(empty_table(fields)),
        };
        Ok(Some(Resolved {
            qualifier: name.to_vec(),
            body,
        }))
    }

    fn files(&self, _: &DataSource) -> Result<Arc<dyn Table>> {
        Err(errors::file_in_query())
    }

    fn earlier(&self, table: &Relation, as_of: AsOf, _: &Context) -> Result<Resolved> {
        let travel = match as_of {
            AsOf::Version(version) => Travel::Version(version),
            AsOf::Timestamp(micros) => {
                Travel::Timestamp(Expr::call("timestamp_micros", vec![Expr::literal(micros)]))
            }
        };
        let Relation::Named(name, at) = table else {
            return Err(errors::file_in_query());
        };
        if name
            .last()
            .is_some_and(|last| self.views.may_assert_in(last))
        {
            let why = format!("Tenon cannot see into {} as it was.", quote_path(name));
            return Err(cannot_check(&why));
        }
        let fields = self.fields(&Relation::Earlier(Arc::new(table.clone()), travel, *at))?;
        Ok(Resolved {
            qualifier: name.clone(),
            body: Body::Table(empty_table(fields)),
        })
    }

    /// The cluster reads ``format.`path` `` as it does a table's name.
    fn is_format(&self, _: &str) -> bool {
        false
    }

    fn relation_names(&self) -> Vec<String> {
        self.session.table_names().unwrap_or_default()
    }
}

impl Database for Cluster<'_> {
    fn bind(&self, query: &Relation) -> Result<BoundQuery> {
        let now = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
            .as_micros() as i64;
        Binder::new(self, self.context(), now)
            .recording_joins()
            .bind(query)
    }

    fn fields(&self, query: &Relation) -> Result<Vec<Field>> {
        Cluster::fields(self, query)
    }

    /// Spark's places are in the text that is written here, which the user never sees.
    fn rows(&self, query: &Relation) -> Result<Vec<Vec<Scalar>>> {
        self.session
            .query(&query.as_query())
            .and_then(|rows| rows.into_values())
            .map_err(Error::without_position)
    }

    fn time_zone(&self) -> TimeZone {
        self.time_zone.clone()
    }
}
