//! Running statements. Each family has a file, and this one only chooses among them.

mod alter;
mod cache;
mod database;
mod delta;
mod describe;
mod insert;
mod partition;
mod routine;
mod show;
mod table;
mod variable;
mod view;
mod write;

use tenon_compute::{Error, Result, lock, quote_name};
use tenon_diagnosis as diagnosis;
use tenon_frontend::bind::BoundQuery;
use tenon_frontend::syntax::{
    Comparison, ExplainMode, Inquiry, Relation, Statement, TableBody, TableName,
};
use tenon_plan::{Change, ObjectChange, ObjectKind};

use crate::names::{self, Key, Lookup};
use crate::outcome::{Outcome, Rows};
use crate::pipeline::{self, Local};
use crate::query::Query;

/// Binds the query within a statement: [`pipeline::prepare`] if it is to run, and
/// [`pipeline::bind`] if not.
type Bind = fn(&Query, &Relation) -> Result<BoundQuery>;

pub fn execute(query: &Query, statement: Statement) -> Result<Outcome> {
    let session = &query.session;
    let rows = Outcome::Rows;
    let done = |()| Outcome::Done(None);
    lock(&query.snapshots).clear();
    match statement {
        Statement::Query(relation) => {
            *lock(&session.0.last_query) =
                Some((relation.clone(), query.context.parameters.clone()));
            Ok(rows(pipeline::rows(
                query,
                pipeline::prepare(query, &relation)?,
            )))
        }
        Statement::Explain(mode, statement) => {
            let text = explain(query, *statement, mode)?;
            Ok(Outcome::Report {
                data: Rows::of_text(["plan"], [[Some(text.clone())]]),
                text,
            })
        }
        Statement::Inquiry(inquiry) => inquire(query, &inquiry),

        Statement::CreateDatabase {
            name,
            existing,
            definition,
        } => database::create(query, &name, existing, definition).map(done),
        Statement::AlterDatabase(name, alteration) => {
            database::alter(query, &name, alteration).map(done)
        }
        Statement::DropDatabase {
            name,
            if_exists,
            cascades,
        } => database::remove(query, &name, if_exists, cascades).map(done),
        Statement::CreateCatalog(name) => database::create_catalog(query, &name).map(done),
        Statement::Use(name) => database::use_database(query, &name).map(done),
        Statement::UseCatalog(name) => database::use_catalog(query, &name).map(done),

        Statement::CreateTable(create) if !matches!(create.body, TableBody::Query(_)) => {
            table::create(query, *create).map(done)
        }
        Statement::CreateView(create) => view::create(query, *create).map(done),
        Statement::Alter {
            name,
            kind,
            alteration,
        } => alter::alter(query, &name, kind, alteration).map(done),
        Statement::Drop {
            name,
            kind,
            if_exists,
        } => remove(query, &name, kind, if_exists).map(done),
        Statement::CreateFunction(create) => routine::create(query, *create).map(done),
        Statement::DropFunction {
            name,
            is_temporary,
            if_exists,
        } => routine::remove(query, &name, is_temporary, if_exists).map(done),

        Statement::Insert(_)
        | Statement::Export { .. }
        | Statement::SaveFolder(_)
        | Statement::CreateTable(_)
        | Statement::Merge(_) => write::execute(query, vec![statement]),
        Statement::Inserts(statements) => write::execute(query, statements),
        Statement::Maintain(name, what) => delta::maintain(query, &name, what)
            .map(|result| rows(result.into()))
            .map_err(|error| error.at(name.at.0)),
        Statement::Load {
            table,
            partition,
            path,
            is_local,
            overwrite,
        } => partition::load(query, &table, &partition, &path, is_local, overwrite).map(done),
        Statement::Truncate(table, partition) => {
            partition::truncate(query, &table, &partition).map(done)
        }
        Statement::Analyze {
            table,
            partition,
            columns,
        } => table::analyze(query, &table, &partition, &columns).map(done),
        Statement::AnalyzeDatabase(name) => name
            .map_or(Ok(()), |name| {
                names::existing_database(query, &name).map(drop)
            })
            .map(done),

        Statement::Cache {
            name,
            is_lazy,
            query: rows,
        } => cache::cache(query, &name, is_lazy, rows).map(done),
        Statement::Uncache { name, if_exists } => cache::uncache(query, &name, if_exists).map(done),
        Statement::ClearCache => cache::clear(query).map(done),
        Statement::Refresh(name) => cache::refresh(query, &name).map(done),
        Statement::AddResource(kind) => {
            query.note(format!(
                "ADD {kind} does nothing here. Whatever needs Java code or a script is refused where it is used."
            ));
            Ok(done(()))
        }

        Statement::Show(what) => show::show(query, what).map(rows),
        Statement::Describe(what) => describe::describe(query, what).map(rows),
        Statement::Set {
            key: Some(key),
            value: Some(value),
        } => session.set(&key, &value).map(done),
        Statement::Set { key, .. } => Ok(rows(show::settings(&query.settings, key))),
        Statement::Reset(key) => session
            .change_settings(|settings| settings.reset(key.as_deref(), &session.0.initial))
            .map(done),

        Statement::Declare {
            names,
            replaces,
            data_type,
            default,
        } => variable::declare(query, &names, replaces, data_type, default).map(done),
        Statement::Assign(names, values) => variable::assign(query, &names, &values).map(done),
        Statement::DropVariable { name, if_exists } => {
            variable::remove(query, &name, if_exists).map(done)
        }
        Statement::ExecuteImmediate { sql, into, using } => {
            variable::execute_immediate(query, &sql, &into, &using)
        }
    }
}

/// The plan of a query or a write.
pub fn explain(query: &Query, statement: Statement, mode: ExplainMode) -> Result<String> {
    let bound = match (statement, mode) {
        (Statement::Query(relation), ExplainMode::Analyze) => pipeline::prepare(query, &relation)?,
        (Statement::Query(relation), _) => pipeline::bind(query, &relation)?,
        (_, ExplainMode::Analyze) => {
            return Err(Error::unsupported("EXPLAIN ANALYZE of a write")
                .with_hint("Leave out ANALYZE, or the write."));
        }
        (Statement::Inserts(statements), _) => {
            let plans = statements
                .into_iter()
                .map(|statement| explain(query, statement, mode));
            return Ok(plans.collect::<Result<Vec<_>>>()?.join("\n"));
        }
        (statement, _) => {
            let planned = write::plan(query, statement, pipeline::bind)?;
            planned
                .ok_or_else(|| Error::unsupported("EXPLAIN of a statement that writes no rows"))?
                .bound
        }
    };
    pipeline::explain(query, &bound, mode)
}

fn inquire(query: &Query, inquiry: &Inquiry) -> Result<Outcome> {
    let mut query = query.clone();
    let mut last = None;
    match inquiry {
        Inquiry::Diagnose { subject: None, .. } => {
            let remembered = lock(&query.session.0.last_query).clone();
            if let Some((relation, parameters)) = remembered {
                query = query.with_parameters(parameters);
                last = Some(relation);
            }
        }
        Inquiry::Diagnose { .. } => {}
        // These read rows as any query does, so their assertions must hold.
        Inquiry::Summarize(relation) => drop(pipeline::prepare(&query, relation)?),
        Inquiry::Compare(Comparison { sides, .. }) | Inquiry::SuggestJoin(sides) => sides
            .iter()
            .try_for_each(|side| pipeline::prepare(&query, side).map(drop))?,
    }
    let answer = diagnosis::answer(inquiry, last, &Local(&Lookup::new(&query)))?;
    Outcome::of_answer(answer, |rows| {
        Ok(pipeline::rows(
            &query.without_warnings(),
            pipeline::bind(&query, &rows)?,
        ))
    })
}

/// Makes `change` to the stored table or view `name`, and has the caches that read it do so again.
fn change_object(query: &Query, name: &TableName, change: ObjectChange) -> Result<()> {
    let (full, catalog) = names::place_for(query, name)?;
    let frees_name = matches!(
        change,
        ObjectChange::Create(..) | ObjectChange::Drop(_) | ObjectChange::Rename(_)
    );
    catalog
        .change(Change::Object(full.object.clone(), change))
        .map_err(|error| error.at(name.at.0))?;
    let mut temporaries = lock(&query.session.0.temporaries);
    if frees_name {
        temporaries.forget(&Key::Stored(full))
    } else {
        temporaries.changed(&Key::Stored(full))
    }
    Ok(())
}

fn remove(query: &Query, name: &TableName, kind: ObjectKind, if_exists: bool) -> Result<()> {
    if if_exists && names::find(query, &name.parts, &query.context)?.is_none() {
        return Ok(());
    }
    let key = names::existing(query, name)?;
    if let Key::Stored(_) = key {
        return change_object(query, name, ObjectChange::Drop(kind));
    }
    let mut temporaries = lock(&query.session.0.temporaries);
    temporaries.views.remove(&key);
    temporaries.forget(&key);
    Ok(())
}

/// Refuses column `names` that differ only in letter case.
fn check_unique<'a>(names: impl IntoIterator<Item = &'a String>) -> Result<()> {
    let mut seen = hashbrown::HashSet::new();
    match names
        .into_iter()
        .find(|name| !seen.insert(name.to_lowercase()))
    {
        None => Ok(()),
        Some(name) => Err(Error::new(
            "COLUMN_ALREADY_EXISTS",
            format!("Two columns are named {}.", quote_name(name)),
        )
        .with_hint("Rename one with AS.")),
    }
}
