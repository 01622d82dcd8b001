//! Why a `MERGE` failed: which keys its source repeats, and how to keep one row of each.

use std::sync::Arc;

use tenon_compute::figures::{count, counted, value_text};
use tenon_compute::{Error, Field, Scalar, SqlType};
use tenon_diagnosis::Database;
use tenon_frontend::syntax::{
    Call, Expr, ExprKind, Grouping, Merge, Ordering, Query as Rows, Relation, Select, WindowSpec,
};
use tenon_lake::delta::REPEATED_MATCH;
use tenon_plan::{ROW_ID, Table};

use super::relation;
use crate::names::Lookup;
use crate::pipeline::{self, Local};
use crate::query::Query;

const MAX_SHOWN_KEYS: i32 = 5;

fn descending(expr: Expr) -> Ordering {
    Ordering {
        expr,
        descending: true,
        nulls_first: false,
    }
}

fn windowed(name: &str, args: Vec<Expr>, over: WindowSpec) -> Expr {
    let call = Call {
        name: name.to_string(),
        args,
        over: Some(over),
        ..Call::default()
    };
    ExprKind::Call(Box::new(call)).into()
}

/// The error for a `merge` whose source matches a row of `target` twice. There is none if finding
/// out fails, or if the source has other rows this time.
pub fn explained(query: &Query, merge: &Merge, target: Arc<dyn Table>) -> Option<Error> {
    let lookup = Lookup::new(query);
    let database = Local(&lookup);
    let first_column = target.fields()[0].name.clone();
    let join = merge.matches(relation(target))?;
    let target_column = ExprKind::Name(vec![name_of(&join.sides[0])?, first_column]).into();
    let matches: Rows = Arc::new(join.into());
    let all = Select::of(vec![Expr::star()], matches.clone());
    let written = database
        .bind(&merge.within_definitions(Arc::new(all.into())))
        .ok()?
        .joins
        .pop()?;
    let source_keys: Vec<Expr> = written
        .keys
        .iter()
        .map(|key| key.sides[1].clone())
        .collect();
    let shown = if source_keys.is_empty() {
        vec![target_column]
    } else {
        source_keys.clone()
    };

    let rows = database
        .rows(&merge.within_definitions(repeated_keys(matches, &shown)))
        .ok()?;
    let total = rows.first()?.last()?.as_i64()? as u64;
    let listed = rows.iter().map(|row| {
        let (key, counts) = row.split_at(shown.len());
        format!(
            "{} ({} times)",
            key_text(key, query),
            count(counts[0].as_i64().unwrap_or(0) as u64)
        )
    });
    let mut listed: Vec<String> = listed.collect();
    if total > rows.len() as u64 {
        listed.push(format!("and {} more", count(total - rows.len() as u64)));
    }
    let names: Vec<String> = shown.iter().map(Expr::to_string).collect();
    let message = format!(
        "Several rows of the source match one row of the target, for {} of {}: {}. The table is unchanged.",
        counted(total, "value"),
        names.join(", "),
        listed.join(", "),
    );
    let hint = match deduplicated(query, merge, source_keys) {
        Some(sql) => format!(
            "Keep one row for each key, with an ORDER BY that puts the right one first: USING {sql}"
        ),
        None => {
            "Narrow the condition, so that each row of the target matches once at most.".to_string()
        }
    };
    Some(
        Error::new(REPEATED_MATCH, message)
            .with_hint(hint)
            .at(merge.source.as_ref()?.on.at.0),
    )
}

fn name_of(target: &Relation) -> Option<String> {
    match target {
        Relation::Aliased { name, .. } => name.clone(),
        Relation::Named(parts, _) => parts.last().cloned(),
        _ => None,
    }
}

fn key_text(key: &[Scalar], query: &Query) -> String {
    let values: Vec<String> = key
        .iter()
        .map(|value| value_text(value, &query.settings.time_zone))
        .collect();
    if values.len() == 1 {
        values.concat()
    } else {
        format!("({})", values.join(", "))
    }
}

/// The `keys` that most often match one row of the target, each with how often, and with the number
/// of such keys.
fn repeated_keys(matches: Rows, keys: &[Expr]) -> Rows {
    let names: Vec<String> = (0..keys.len())
        .map(|number| format!("_key{number}"))
        .collect();
    let repeats = Expr::call("count", vec![Expr::literal(1)]);
    let mut items: Vec<Expr> = keys
        .iter()
        .zip(&names)
        .map(|(key, name)| key.clone().alias(name))
        .collect();
    items.push(repeats.clone().alias("_repeats"));
    let by_target_row = Select {
        grouping: Some(Grouping::Keys([&[Expr::name(ROW_ID)], keys].concat())),
        having: Some(Expr::call(">", vec![repeats, Expr::literal(1)])),
        ..Select::of(items, matches)
    };
    let keys: Vec<Expr> = names.iter().map(|name| Expr::name(name)).collect();
    let most = Expr::call("max", vec![Expr::name("_repeats")]).alias("_most");
    let total = windowed("count", vec![Expr::literal(1)], WindowSpec::default());
    let by_key = Select {
        grouping: Some(Grouping::Keys(keys.clone())),
        ..Select::of(
            [keys.clone(), vec![most, total]].concat(),
            Arc::new(by_target_row.into()),
        )
    };
    let order = [descending(Expr::name("_most"))]
        .into_iter()
        .chain(keys.into_iter().map(Ordering::ascending));
    let sorted = Relation::Arranged {
        input: Arc::new(by_key.into()),
        order: order.collect(),
        distribution: Vec::new(),
    };
    Arc::new(Relation::Limit {
        input: Arc::new(sorted),
        count: Some(Expr::literal(MAX_SHOWN_KEYS)),
        offset: None,
    })
}

/// The source of `merge` with one row for each value of `keys`, as SQL. If it has a time, the
/// latest row is kept.
fn deduplicated(query: &Query, merge: &Merge, keys: Vec<Expr>) -> Option<String> {
    let source = merge.source.as_ref()?.rows.clone();
    let fields = pipeline::fields(query, &*merge.source_query()?).ok()?;
    let is_key = |field: &Field| {
        keys.iter().any(
            |key| matches!(&key.kind, ExprKind::Name(parts) if parts.last() == Some(&field.name)),
        )
    };
    let is_time = |field: &&Field| {
        matches!(
            field.data_type,
            SqlType::Timestamp | SqlType::TimestampNtz | SqlType::Date
        ) && !is_key(field)
    };
    let latest = fields
        .iter()
        .rfind(is_time)
        .map(|time| descending(Expr::name(&time.name)));
    let over = WindowSpec {
        order: vec![latest.unwrap_or(Ordering::ascending(keys.first()?.clone()))],
        partition: Some(keys).filter(|keys| !keys.is_empty())?,
        ..WindowSpec::default()
    };
    let is_first = Expr::call(
        "=",
        vec![windowed("row_number", Vec::new(), over), Expr::literal(1)],
    );
    let firsts = Select {
        qualify: Some(is_first),
        ..Select::of(vec![Expr::star()], source.clone())
    };
    let aliased = Relation::Aliased {
        input: Arc::new(firsts.into()),
        name: name_of(&source),
        columns: Vec::new(),
        at: Default::default(),
    };
    Some(aliased.as_source())
}
