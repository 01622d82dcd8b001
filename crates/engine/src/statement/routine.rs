//! Creating and dropping SQL functions.

use tenon_compute::{Error, Result, lock};
use tenon_frontend::bind::{Parameters, Routine, quote_path};
use tenon_frontend::syntax::{Context, CreateFunction, TableName};
use tenon_plan::{Change, IfExists, Returns, RoutineDefinition};

use super::table::check_unsigned;
use crate::names::{self, Lookup};
use crate::query::Query;

fn temporary_name(name: &TableName) -> Result<String> {
    let error = || {
        Error::new(
            "INVALID_TEMP_OBJ_QUALIFIER",
            "A temporary function is in no database.",
        )
        .at(name.at.0)
    };
    names::session_name(&name.parts).ok_or_else(error)
}

pub fn create(query: &Query, function: CreateFunction) -> Result<()> {
    let name = &function.name;
    if function.is_temporary {
        let own_name = temporary_name(name)?;
        let definition = checked(query, vec![own_name.clone()], &function)
            .map_err(|error| error.without_position().at(name.at.0))?;
        let mut temporaries = lock(&query.session.0.temporaries);
        match (
            temporaries.routines.contains_key(&own_name),
            function.existing,
        ) {
            (true, IfExists::Keep) => {}
            (true, IfExists::Fail) => {
                return Err(Error::new(
                    "ROUTINE_ALREADY_EXISTS",
                    format!("{} exists already.", quote_path(&name.parts)),
                )
                .at(name.at.0));
            }
            _ => _ = temporaries.routines.insert(own_name, definition),
        }
    } else {
        let (full, catalog) = names::place_for(query, name)?;
        let definition = checked(query, full.parts(), &function)
            .map_err(|error| error.without_position().at(name.at.0))?;
        check_unsigned(&definition.sql)?;
        catalog
            .change(Change::CreateRoutine {
                name: full.object,
                definition,
                existing: function.existing,
            })
            .map_err(|error| error.at(name.at.0))?;
    }
    lock(&query.session.0.temporaries).values_changed();
    Ok(())
}

/// The definition of `function`, whose full name is `name`, with its result's type settled.
fn checked(
    query: &Query,
    name: Vec<String>,
    function: &CreateFunction,
) -> Result<RoutineDefinition> {
    let parameters = function.parameters.clone();
    super::check_unique(parameters.iter().map(|parameter| &parameter.field.name))
        .map_err(|error| Error::new("DUPLICATE_ROUTINE_PARAMETER_NAMES", error.message()))?;
    if !parameters.is_sorted_by_key(|parameter| parameter.default.is_some()) {
        let message = "A parameter without a default cannot follow one that has a default.";
        return Err(Error::new(
            "USER_DEFINED_FUNCTIONS.NOT_A_VALID_DEFAULT_PARAMETER_POSITION",
            message,
        ));
    }
    let context = Context {
        parameters: Parameters::new(),
        ..query.context.clone()
    };
    let body = query.parse(&context, |parser| parser.routine_body(&function.sql))?;
    let routine = Routine {
        name,
        parameters,
        returns: function.returns.clone(),
        body,
        context,
    };
    let lookup = Lookup::new(query);
    let returns = lookup.binder().check_routine(&routine)?;
    if !function.is_temporary {
        lookup.check_storable("function")?;
    }
    if let Returns::Table(fields) = &returns {
        super::check_unique(fields.iter().map(|field| &field.name))
            .map_err(|error| Error::new("DUPLICATE_ROUTINE_RETURNS_COLUMNS", error.message()))?;
    }
    let sql = function.sql.clone();
    Ok(RoutineDefinition {
        parameters: routine.parameters,
        returns,
        sql,
        comment: function.comment.clone(),
        origin: query.origin(),
    })
}

pub fn remove(query: &Query, name: &TableName, is_temporary: bool, if_exists: bool) -> Result<()> {
    let existed = if is_temporary {
        lock(&query.session.0.temporaries)
            .routines
            .remove(&temporary_name(name)?)
            .is_some()
    } else {
        let (full, catalog) = names::place_for(query, name)?;
        let exists = catalog.routine(&full.object)?.is_some();
        if exists {
            catalog.change(Change::DropRoutine(full.object))?;
        }
        exists
    };
    if !existed && !if_exists {
        let kind = if is_temporary { "temporary" } else { "stored" };
        return Err(Error::new(
            "ROUTINE_NOT_FOUND",
            format!("There is no {kind} function {}.", quote_path(&name.parts)),
        )
        .at(name.at.0));
    }
    lock(&query.session.0.temporaries).values_changed();
    Ok(())
}
