//! The join of a `MERGE`: diagnosing it, and saying which keys have made it fail.

use std::sync::Arc;

use tenon_compute::figures::{count, counted};
use tenon_compute::{Error, Field, Result};
use tenon_frontend::syntax::{Expr, Merge, Ordering, Query, Relation};
use tenon_plan::ROW_ID;

use super::clues::bare_name;
use super::findings::Role;
use super::repeats::is_time;
use super::{Diagnosis, diagnose_as};
use crate::ask::*;

const MAX_SHOWN_KEYS: usize = 5;

/// The pairs that `merge` finds in `target`.
fn matches(merge: &Merge, target: Query) -> Result<Query> {
    let join = merge
        .matches(target)
        .ok_or_else(|| Error::internal("A MERGE has no source."))?;
    Ok(Arc::new(join.into()))
}

/// The diagnosis of the joins of `merge`. Its own comes last.
pub fn diagnose_merge(merge: &Merge, database: &dyn Database) -> Result<Diagnosis> {
    let target = Arc::new(Relation::Named(merge.table.parts.clone(), merge.table.at));
    let query = merge.within_definitions(all_of(matches(merge, target)?).query());
    let allows_repeats = merge.allows_repeated_matches();
    diagnose_as(&query, Some(Role::Merge { allows_repeats }), database)
}

/// The message and the hint for a `merge` whose source matches a row of `target` twice. That has
/// [`ROW_ID`]. There are none if the source has other rows this time.
pub fn repeated_matches(
    merge: &Merge,
    target: Query,
    database: &dyn Database,
) -> Result<Option<[String; 2]>> {
    let matches = matches(merge, target)?;
    let written = database
        .bind(&merge.within_definitions(all_of(matches.clone()).query()))?
        .joins
        .pop();
    let keys: Vec<Expr> = written
        .iter()
        .flat_map(|join| &join.keys)
        .map(|key| key.sides[1].clone())
        .collect();
    let rows = database.ask(&merge.within_definitions(repeated_keys(matches, &keys)))?;
    let Some(total) = rows.first().map(|row| row.count("tenon_keys")) else {
        return Ok(None);
    };
    if keys.is_empty() {
        let message = format!(
            "Up to {} of the source match one row of the target.",
            counted(rows[0].count("tenon_most"), "row")
        );
        return Ok(Some([
            message,
            "Narrow the condition, so that each matches once at most.".to_string(),
        ]));
    }
    let example = |row: &Row| {
        format!(
            "{} ({} times)",
            database.text_of(&row.values[..keys.len()]),
            count(row.count("tenon_most"))
        )
    };
    let mut listed: Vec<String> = rows.iter().map(example).collect();
    if total > rows.len() as u128 {
        listed.push(format!("and {} more", count(total - rows.len() as u128)));
    }
    let names: Vec<String> = keys.iter().map(Expr::to_string).collect();
    let message = format!(
        "Several rows of the source match one row of the target, for {} of {}: {}. The table is unchanged.",
        counted(total, "value"),
        names.join(", "),
        listed.join(", "),
    );
    let source = deduplicated(merge, keys, database)?.as_source();
    Ok(Some([
        message,
        format!(
            "Keep one row for each key, with an ORDER BY that puts the right one first: USING {source}"
        ),
    ]))
}

/// The `keys` that most often match one row of the target, each with how often, and with the number
/// of such keys.
fn repeated_keys(matches: Query, keys: &[Expr]) -> Query {
    let names = numbered("tenon_k", keys.len());
    let items = keys
        .iter()
        .zip(&names)
        .map(|(key, name)| key.clone().alias(name));
    let by_target_row = select(items.chain([count_all().alias("tenon_n")]), matches)
        .group_by([&[Expr::name(ROW_ID)], keys].concat())
        .having(call(">", [count_all(), Expr::literal(1)]));
    let keys: Vec<Expr> = names.iter().map(|name| Expr::name(name)).collect();
    let counts = [
        call("max", [Expr::name("tenon_n")]).alias("tenon_most"),
        over("count", vec![Expr::star()], window(Vec::new(), Vec::new())).alias("tenon_keys"),
    ];
    let by_key =
        select(keys.iter().cloned().chain(counts), by_target_row.query()).group_by(keys.clone());
    let order = [descending(Expr::name("tenon_most"))]
        .into_iter()
        .chain(keys.into_iter().map(Ordering::ascending));
    limited(sorted(by_key.query(), order), MAX_SHOWN_KEYS)
}

/// The source of `merge` with one row for each value of `keys`. If it has a time, that is the latest.
fn deduplicated(merge: &Merge, keys: Vec<Expr>, database: &dyn Database) -> Result<Query> {
    let source = merge
        .source
        .as_ref()
        .ok_or_else(|| Error::internal("A MERGE has no source."))?;
    let rows = all_of(source.rows.clone());
    let fields = database.fields(&merge.within_definitions(rows.clone().query()))?;
    let is_key = |field: &Field| keys.iter().any(|key| bare_name(key) == Some(&field.name));
    let latest = fields
        .iter()
        .rfind(|field| is_time(field) && !is_key(field));
    let order = latest.map_or(Ordering::ascending(keys[0].clone()), |time| {
        descending(Expr::name(&time.name))
    });
    let number = over("row_number", Vec::new(), window(keys, vec![order]));
    let firsts = rows.qualify(call("=", [number, Expr::literal(1)])).query();
    Ok(aliased(
        firsts,
        &name_of(&source.rows).unwrap_or("source".to_string()),
    ))
}
