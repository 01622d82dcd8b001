//! Relations: tables, views, aliases and `LIMIT`.

use std::path::Path;
use std::sync::Arc;

use tenon_compute::{Error, Result, SqlType};
use tenon_plan::{AsOf, DataSource, Node, Plan, Table};

use super::block::Block;
use super::hint::FromClause;
use super::scope::{Named, Scope};
use super::select::Arrangement;
use super::{Binder, Body, Bound, Resolved, quote_path, suggestion};
use crate::syntax::{self, At, ExprKind, Relation, Travel};

/// A diagnosis binds a view at each use, and views that each read the one before twice would take
/// it for ever.
const MAX_RELATIONS: usize = 200_000;

/// The name that qualifies a file's columns: `orders` for `data/orders.csv.gz`.
pub fn file_name(path: &str) -> String {
    // The query of a web address is no part of the name, and may be a secret.
    let path = match path.split_once('?') {
        Some((address, _)) if path.starts_with("http") && address.contains("://") => address,
        _ => path,
    };
    Path::new(path).file_prefix().map_or_else(
        || path.to_string(),
        |name| name.to_string_lossy().into_owned(),
    )
}

impl Binder<'_> {
    pub(super) fn relation(&mut self, relation: &Relation) -> Result<Bound> {
        self.count_part()?;

        match relation {
            Relation::Named(name, at) => self
                .named(name, *at)
                .map_err(|error| error.at(self.place(*at))),
            Relation::File(source, at) => self
                .files(source)
                .map_err(|error| error.at(self.place(*at))),
            Relation::Earlier(table, travel, at) => self
                .earlier(table, travel)
                .map_err(|error| error.at(self.place(*at))),
            Relation::Rows(rows) => self.scan(rows.0.clone(), &[]),
            Relation::Values(rows) => self.values(rows),
            Relation::Function {
                name,
                args,
                is_outer,
                at,
            } => self
                .table_function(name, args, *is_outer, *at)
                .map_err(|error| error.at(self.place(*at))),
            Relation::Aliased {
                input,
                name,
                columns,
                at,
            } => {
                let Bound { plan, scope } = self.relation(input)?;
                Ok(Bound {
                    plan,
                    scope: self
                        .renamed(scope, columns, *at)?
                        .qualified(name.as_slice()),
                })
            }
            Relation::Join(_) | Relation::Pivot { .. } | Relation::Unpivot { .. } => {
                self.source(relation, &mut FromClause::default())
            }
            Relation::InView(context, query) => {
                self.in_view(context.clone(), self.views.clone(), At::default(), query)
            }
            Relation::Frame(id, input) => self.data_frame(*id, input, None),
            Relation::Edited(edited) => self.edited(edited),
            Relation::Pipe { input, step, at } => self
                .pipe(input, step)
                .map_err(|error| error.at(self.place(*at))),
            Relation::Select(select) => self.select(select, Arrangement::default()),
            Relation::SetOperation {
                operator,
                keeps_repeats,
                inputs,
                at,
            } => self
                .relations(inputs)
                .and_then(|inputs| self.set_operation(*operator, *keeps_repeats, inputs, *at))
                .map_err(|error| error.at(self.place(*at))),
            Relation::Arranged {
                input,
                order,
                distribution,
            } => self.arranged(
                input,
                Arrangement {
                    order,
                    distribution,
                },
            ),
            Relation::Limit {
                input,
                count,
                offset,
            } => {
                let Bound { plan, scope } = self.relation(input)?;
                let offset = self.row_count(offset.as_ref(), "OFFSET")?;
                let count = self.row_count(count.as_ref(), "LIMIT")?;
                if offset.unwrap_or(0) + count.unwrap_or(0) > i32::MAX as u64 {
                    let message = format!("LIMIT and OFFSET add up to more than {}.", i32::MAX);
                    return Err(Error::new(
                        "SUM_OF_LIMIT_AND_OFFSET_EXCEEDS_MAX_INT",
                        message,
                    ));
                }
                Ok(Bound {
                    plan: plan.limit(offset.unwrap_or(0), count),
                    scope,
                })
            }
            Relation::With { definitions, body } => {
                self.with(definitions, |binder| binder.relation(body))
            }
        }
    }

    /// Notes that one more relation or function is being bound.
    pub(super) fn count_part(&mut self) -> Result<()> {
        self.relations_bound += 1;
        if self.relations_bound > MAX_RELATIONS {
            return Err(Error::unsupported(format!(
                "a query that, with its views, has more than {MAX_RELATIONS} parts"
            )));
        }
        Ok(())
    }

    pub(super) fn scan(&mut self, table: Arc<dyn Table>, qualifier: &[String]) -> Result<Bound> {
        let with_metadata = if self.reads_file_metadata {
            self.resolver.with_file_metadata(table.clone())?
        } else {
            None
        };
        let own_columns = table.fields().len();
        let table = with_metadata.unwrap_or(table);
        let declared = table
            .definition()
            .map_or(&[][..], |definition| &definition.columns);
        let mut lengths = declared
            .iter()
            .map(|column| column.length)
            .collect::<Vec<_>>()
            .into_iter();
        let mut plan = Plan::scan(table, qualifier.last().map_or("(rows)", |name| name));
        let columns = plan
            .output()
            .into_iter()
            .map(|column| column.with_length(lengths.next().flatten()));
        let mut scope = Scope::of(columns).qualified(qualifier);
        if let Node::Scan(scan) = &mut plan.node {
            scan.columns = scope.attributes().into_iter().enumerate().collect();
        }
        for column in &mut scope.columns[own_columns..] {
            column.is_hidden = true;
            column.is_virtual = true;
        }
        self.with_chars_padded(Bound { plan, scope })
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
        Ok(scope
            .visible()
            .zip(names)
            .map(|(column, name)| Named::new(name, column.attribute.clone()))
            .collect())
    }

    fn row_count(&mut self, expr: Option<&syntax::Expr>, clause: &str) -> Result<Option<u64>> {
        let Some(expr) = expr else { return Ok(None) };
        let error = |problem: &str| {
            Error::new(
                format!("INVALID_LIMIT_LIKE_EXPRESSION.{problem}"),
                format!("{clause} takes a constant INT of 0 or more."),
            )
        };
        // A column, an aggregate or a random value makes it more than a constant.
        let (bound, _) = self.within(Block::default(), |binder| Ok(binder.expression(expr)))?;
        let reads_columns = expr
            .find(&|part| matches!(part.kind, ExprKind::Name(_)))
            .is_some();
        let value = match bound {
            Ok(value) if !value.expr.is_volatile() && value.expr.columns().is_empty() => {
                value.expr.evaluate()?
            }
            Err(cause) if !reads_columns => return Err(cause),
            _ => return Err(error("IS_UNFOLDABLE").at(self.place(expr.at))),
        };
        let problem = match value.as_i64().map(u64::try_from) {
            _ if *value.data_type() != SqlType::Int => "DATA_TYPE",
            Some(Ok(count)) => return Ok(Some(count)),
            Some(Err(_)) => "IS_NEGATIVE",
            None => "IS_NULL",
        };
        Err(error(problem).at(self.place(expr.at)))
    }

    fn files(&mut self, source: &DataSource) -> Result<Bound> {
        self.scan(self.resolver.files(source)?, &[file_name(&source.path)])
    }

    /// The state that `travel` means.
    pub fn chosen_state(&mut self, travel: &Travel) -> Result<AsOf> {
        let time = match travel {
            Travel::Version(version) => return Ok(AsOf::Version(version.clone())),
            Travel::Timestamp(time) => time,
        };
        let cast = time.clone().cast(SqlType::Timestamp).at(time.at);
        let micros = self
            .constant(&cast, "The time of TIMESTAMP AS OF")?
            .stored_integer();
        micros.map(AsOf::Timestamp).ok_or_else(|| {
            Error::new(
                "INVALID_TIME_TRAVEL_TIMESTAMP_EXPR.INPUT",
                format!("{time} is no timestamp."),
            )
        })
    }

    fn earlier(&mut self, table: &Relation, travel: &Travel) -> Result<Bound> {
        let as_of = self.chosen_state(travel)?;
        let is_defined =
            matches!(table, Relation::Named(name, _) if self.reference(name)?.is_some());
        match self.resolver.earlier(table, as_of, &self.context)? {
            Resolved {
                qualifier,
                body: Body::Table(rows),
            } if !is_defined => self.scan(rows, &qualifier),
            _ => Err(Error::new(
                "UNSUPPORTED_FEATURE.TIME_TRAVEL",
                "A query has no earlier versions.",
            )),
        }
    }

    fn named(&mut self, name: &[String], at: At) -> Result<Bound> {
        if let Some(defined) = self.reference(name)? {
            return Ok(defined);
        }
        let resolved = self.resolver.relation(name, &self.context)?;
        if resolved
            .as_ref()
            .is_some_and(|resolved| self.views.contains(&resolved.qualifier))
        {
            let message = format!("The view {} would read itself.", quote_path(name));
            return Err(
                Error::new("RECURSIVE_VIEW", message).with_hint("Give the new view another name.")
            );
        }
        match (resolved, name) {
            (
                Some(Resolved {
                    qualifier,
                    body: Body::Table(table),
                }),
                _,
            ) => self.scan(table, &qualifier),
            (
                Some(Resolved {
                    qualifier,
                    body: Body::View(view),
                }),
                _,
            ) => self.view(&view, qualifier, at),
            (None, [format, path]) if self.resolver.is_format(format) => self.files(&DataSource {
                format: Some(format.to_lowercase()),
                ..DataSource::at(path)
            }),
            (None, _) => Err(self.not_found(name)),
        }
    }

    fn not_found(&self, name: &[String]) -> Error {
        let defined = self
            .definitions
            .iter()
            .map(|defined| defined.syntax.name.clone());
        let path = name.join(".");
        let advice = suggestion(&path, defined.chain(self.resolver.relation_names()));
        let error = Error::new(
            "TABLE_OR_VIEW_NOT_FOUND",
            format!("No table or view is named {}.{advice}", quote_path(name)),
        );
        if Path::new(&path).is_file() {
            return error.with_hint(format!("To read the file, put it in quotes: '{path}'."));
        }
        error
    }
}
