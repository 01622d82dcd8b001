//! Tests of the engine through its public API. They share one binary, since linking takes longer
//! than they do.

mod ahead;
mod closest;
mod dataframes;
mod delta;
mod diagnosis;
mod grouping;
mod joins;
mod limits;
mod mends;
mod optimizer;
mod partitions;
mod providers;
mod questions;
mod runtime;
mod sharing;
mod shortcuts;
mod spilling;
mod strategies;
mod warehouse;
mod warnings;
mod windows;

use tenon_engine::{Outcome, Result, Runtime, Scalar, Session};

fn session(settings: &[(&str, &str)]) -> Session {
    Session::with_settings(
        [
            ("spark.sql.session.timeZone", "UTC"),
            ("tenon.threads", "3"),
        ]
        .iter()
        .chain(settings)
        .copied(),
    )
    .unwrap()
}

/// A session that shares its threads with no other test, and so really has them.
fn session_alone(threads: usize, settings: &[(&str, &str)]) -> Session {
    Session::on(&Runtime::new(4 << 30, threads), settings.iter().copied()).unwrap()
}

fn cell(value: &Scalar) -> String {
    tenon_compute::text::show(
        value.array(),
        value.data_type(),
        &tenon_engine::TimeZone::UTC,
    )
    .unwrap()
    .iter()
    .flatten()
    .next()
    .unwrap_or("NULL")
    .to_string()
}

/// The rows of `sql`, each as its values with commas between.
fn try_rows(session: &Session, sql: &str) -> Result<Vec<String>> {
    let (Outcome::Rows(rows) | Outcome::Report { data: rows, .. }) = session.execute(sql)? else {
        return Ok(Vec::new());
    };
    Ok(rows
        .into_values()?
        .iter()
        .map(|row| row.iter().map(cell).collect::<Vec<_>>().join(","))
        .collect())
}

fn rows(session: &Session, sql: &str) -> Vec<String> {
    try_rows(session, sql).unwrap_or_else(|error| panic!("{sql}\n{error}"))
}

fn sorted_rows(session: &Session, sql: &str) -> Vec<String> {
    let mut rows = rows(session, sql);
    rows.sort();
    rows
}

fn plan(session: &Session, sql: &str) -> String {
    match session.execute(&format!("EXPLAIN {sql}")).unwrap() {
        Outcome::Report { text, .. } => text,
        _ => rows(session, &format!("EXPLAIN {sql}")).concat(),
    }
}

fn error_class(session: &Session, sql: &str) -> String {
    try_rows(session, sql).expect_err(sql).class().to_string()
}

/// The warnings that `sql` gives.
fn warnings_of(session: &Session, sql: &str) -> Vec<String> {
    session.take_warnings();
    rows(session, sql);
    session
        .take_warnings()
        .into_iter()
        .map(|warning| warning.message)
        .collect()
}

/// A row of a random table: its number, then `k`, `j` and `v`.
type Row = (usize, [Option<i64>; 3]);

/// Makes the view `name(id, k, j, v)`, with few values, many NULLs, and now and then no rows.
fn random_table(
    session: &Session,
    name: &str,
    most_rows: usize,
    random: &mut fastrand::Rng,
) -> Vec<Row> {
    let count = if random.u8(..10) == 0 {
        0
    } else {
        random.usize(1..=most_rows)
    };
    let spread = [2, 6, 50][random.usize(..3)];
    let table: Vec<Row> = (0..count)
        .map(|id| {
            (
                id,
                [spread, 3, 10].map(|values| (random.u8(..6) > 0).then(|| random.i64(0..values))),
            )
        })
        .collect();
    let values: String = table
        .iter()
        .map(|(id, values)| {
            format!(
                ", ({id}, {})",
                values
                    .map(|value| value.map_or("NULL".into(), |value| value.to_string()))
                    .join(", ")
            )
        })
        .collect();
    rows(
        session,
        &format!(
            "CREATE OR REPLACE TEMP VIEW {name} AS SELECT * FROM VALUES (-1, 0, 0, 0){values} AS t(id, k, j, v) WHERE id >= 0"
        ),
    );
    table
}
