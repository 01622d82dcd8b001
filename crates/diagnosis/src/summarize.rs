//! `SUMMARIZE`: a line for each column, and the smallest sets of columns that could be a key.

use tenon_compute::{Field, Result, Scalar, SqlType};
use tenon_frontend::syntax::{Expr, Query, identifier};

use crate::ask::*;
use crate::constants::{self, number, text};
use crate::sample::{SAMPLE_ROWS, Sample, can_identify, choices};

const COLUMNS: &str = "column STRING, type STRING, rows BIGINT, nulls BIGINT, distinct BIGINT, \
    min STRING, max STRING, could_be_key BOOLEAN, smallest_keys STRING";
const MAX_KEY_COLUMNS: usize = 4;
/// Of how many columns, those with the most values, keys are sought.
const MAX_SEARCHED_COLUMNS: usize = 20;
/// How many sets are checked against all rows.
const MAX_CHECKS: usize = 12;
const MAX_KEYS: usize = 3;

/// What is known of one column.
struct Summary {
    rows: u128,
    nulls: u128,
    distinct: Option<u128>,
    extremes: [Option<String>; 2],
}

/// The summary of `query`, as a query of constants.
pub fn summarize(query: &Query, database: &dyn Database) -> Result<Query> {
    let fields = database.fields(query)?;
    let rows = renamed(
        all_of(aliased(query.clone(), "tenon_query")).query(),
        "tenon_rows",
        numbered("c", fields.len()),
    );
    let of_column = |(column, field)| summary(&rows, column, field, database);
    let summaries: Vec<Summary> = fields
        .iter()
        .enumerate()
        .map(of_column)
        .collect::<Result<_>>()?;
    let keys = smallest_keys(&rows, &fields, &summaries, database)?;
    let line = |(column, (field, summary)): (usize, (&Field, &Summary))| {
        let spelled = |key: &Vec<usize>| {
            let names: Vec<String> = key
                .iter()
                .map(|&member| identifier(&fields[member].name))
                .collect();
            format!("({})", names.join(", "))
        };
        let own_keys: Vec<String> = keys
            .iter()
            .filter(|key| key.contains(&column))
            .map(spelled)
            .collect();
        vec![
            text(&*field.name),
            text(&*field.data_type.catalog_name()),
            number(summary.rows),
            number(summary.nulls),
            number(summary.distinct),
            text(summary.extremes[0].as_deref()),
            text(summary.extremes[1].as_deref()),
            Expr::literal(summary.distinct == Some(summary.rows)),
            text(Some(&*own_keys.join(" or ")).filter(|keys| !keys.is_empty())),
        ]
    };
    constants::table(COLUMNS, fields.iter().zip(&summaries).enumerate().map(line))
}

fn value_of(column: usize) -> Expr {
    Expr::name(&format!("c{column}"))
}

/// One query for each column reads only that column, and holds only its distinct values.
fn summary(rows: &Query, column: usize, field: &Field, database: &dyn Database) -> Result<Summary> {
    let value = value_of(column);
    if !field.data_type.without_collation().is_orderable() {
        let items = [
            count_all().alias("rows"),
            count_if(is_null(value)).alias("nulls"),
        ];
        let row = database.ask_one(&select(items, rows.clone()).into())?;
        return Ok(Summary {
            rows: row.count("rows"),
            nulls: row.count("nulls"),
            distinct: None,
            extremes: [None, None],
        });
    }
    let extreme = |name: &str| {
        let extreme = call(name, [value.clone()]);
        let spelled = match &field.data_type {
            SqlType::Binary => call("hex", [extreme]),
            // Bytes inside other values need not be text.
            nested if nested.contains(&|part| *part == SqlType::Binary) => text(None),
            _ => extreme.cast(SqlType::String),
        };
        spelled.alias(name)
    };
    let groups =
        select([value.clone(), count_all().alias("n")], rows.clone()).group_by(vec![value.clone()]);
    let items = [
        call("sum", [Expr::name("n")]).alias("rows"),
        aggregate_if("sum", Expr::name("n"), is_null(value.clone())).alias("nulls"),
        call("count", [value.clone()]).alias("values"),
        extreme("min"),
        extreme("max"),
    ];
    let row = database.ask_one(&select(items, aliased(groups.query(), "tenon_groups")).into())?;
    Ok(Summary {
        rows: row.count("rows"),
        nulls: row.count("nulls"),
        distinct: Some(row.count("values")),
        extremes: ["min", "max"].map(|name| Scalar::as_str(row.get(name)).map(str::to_string)),
    })
}

/// The smallest sets of columns that have no NULL, and no combination twice. A set that fails in a
/// sample, or has too few values, is never checked against all rows.
fn smallest_keys(
    rows: &Query,
    fields: &[Field],
    summaries: &[Summary],
    database: &dyn Database,
) -> Result<Vec<Vec<usize>>> {
    let row_count = summaries.first().map_or(0, |summary| summary.rows);
    let distinct = |column: usize| summaries[column].distinct.unwrap_or(0);
    let mut columns: Vec<usize> = (0..fields.len()).collect();
    columns
        .retain(|&column| can_identify(&fields[column].data_type) && summaries[column].nulls == 0);
    let singles: Vec<Vec<usize>> = columns
        .iter()
        .filter(|&&column| distinct(column) == row_count)
        .map(|&column| vec![column])
        .collect();
    columns.retain(|&column| distinct(column) > 1);
    if !singles.is_empty() || columns.len() < 2 {
        return Ok(singles);
    }
    columns.sort_by_key(|&column| std::cmp::Reverse(distinct(column)));
    columns.truncate(MAX_SEARCHED_COLUMNS);
    columns.sort_unstable();
    let first_rows = limited(
        select(columns.iter().copied().map(value_of), rows.clone()).query(),
        SAMPLE_ROWS,
    );
    let sample = Sample::of(&first_rows, columns.len(), database)?;
    let places: Vec<usize> = (0..columns.len()).collect();
    let mut checks_left = if sample.is_unique(&places) {
        MAX_CHECKS
    } else {
        0
    };
    let mut keys = Vec::new();
    for size in 2..=MAX_KEY_COLUMNS {
        let combinations = |set: &Vec<usize>| {
            set.iter().fold(1, |product: u128, &place| {
                product.saturating_mul(distinct(columns[place]))
            })
        };
        let mut sets = choices(&places, size);
        sets.retain(|set| combinations(set) >= row_count);
        // A set with little room to spare is less likely to be unique by chance.
        sets.sort_by_key(combinations);
        for set in sets {
            if checks_left == 0 || keys.len() == MAX_KEYS || !sample.is_unique(&set) {
                continue;
            }
            checks_left -= 1;
            let key: Vec<usize> = set.iter().map(|&place| columns[place]).collect();
            if sample.rows.len() as u128 == row_count
                || count_combinations(rows, &key, database)? == row_count
            {
                keys.push(key);
            }
        }
        if !keys.is_empty() {
            break;
        }
    }
    Ok(keys)
}

fn count_combinations(rows: &Query, columns: &[usize], database: &dyn Database) -> Result<u128> {
    let values: Vec<Expr> = columns.iter().copied().map(value_of).collect();
    let groups = select(values.clone(), rows.clone()).group_by(values);
    let count = select(
        [count_all().alias("n")],
        aliased(groups.query(), "tenon_groups"),
    );
    Ok(database.ask_one(&count.into())?.count("n"))
}
