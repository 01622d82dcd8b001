//! Many queries in a session, and many sessions on a runtime.

use std::ops::ControlFlow;
use std::sync::Barrier;

use tenon_engine::{Outcome, Query, Result, Runtime, Session, col};

use super::{rows, session};

/// Counts the rows of `range(end)`. It meets the other threads at `barrier` twice, between its
/// first batches.
fn count_slowly(query: &Query, end: u64, barrier: &Barrier) -> Result<u64> {
    let Outcome::Rows(rows) = query.execute(&format!("SELECT * FROM range({end})"))? else {
        panic!("no rows")
    };
    let mut count = 0;
    rows.for_each(|batch| {
        if count == 0 {
            barrier.wait();
            barrier.wait();
        }
        count += batch.rows as u64;
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(count)
}

#[test]
fn cancelling_one_of_two_running_queries_leaves_the_other() {
    let session = session(&[]);
    let cancelled = session.query();
    let kept = session.query();
    let barrier = Barrier::new(3);
    std::thread::scope(|scope| {
        let first = scope.spawn(|| count_slowly(&cancelled, 1 << 50, &barrier));
        let second = scope.spawn(|| count_slowly(&kept, 1 << 20, &barrier));
        barrier.wait();
        cancelled.interrupt().raise();
        // Another statement neither waits for those two, nor takes the cancellation back.
        assert_eq!(session.range(1).columns().unwrap(), ["id"]);
        barrier.wait();
        assert_eq!(
            first.join().unwrap().unwrap_err().class(),
            "OPERATION_CANCELED"
        );
        assert_eq!(second.join().unwrap(), Ok(1 << 20));
    });
}

#[test]
fn a_sessions_switch_stops_what_has_begun_and_nothing_later() {
    let session = session(&[]);
    let pending = session
        .range(1 << 50)
        .filter(col("id").lt(0))
        .rows()
        .unwrap();
    session.interrupt().raise();
    assert_eq!(session.range(3).count(), Ok(3));
    assert_eq!(
        pending.into_values().unwrap_err().class(),
        "OPERATION_CANCELED"
    );
}

#[test]
fn twenty_sessions_stay_under_one_memory_limit() {
    const LIMIT: usize = 128 << 20;
    // The sorted rows of each session take about 20 MB.
    let sql = "SELECT count(*), max(n) FROM (SELECT row_number() OVER (ORDER BY repeat(string(id), 100)) n \
               FROM range(10000, 50000))";
    let runtime = Runtime::new(LIMIT, 4);
    let barrier = Barrier::new(20);
    std::thread::scope(|scope| {
        for _ in 0..20 {
            scope.spawn(|| {
                let session = Session::on(&runtime, [("tenon.debug.batchRows", "512")]).unwrap();
                barrier.wait();
                assert_eq!(rows(&session, sql), ["40000,40000"]);
            });
        }
    });
    assert!(
        (1..=LIMIT).contains(&runtime.peak_memory()),
        "{} bytes",
        runtime.peak_memory()
    );
    let greedy = Session::on(&runtime, [("tenon.memoryLimit", "1GB")]);
    assert_eq!(
        greedy
            .err()
            .map(|error| error.class().to_string())
            .as_deref(),
        Some("INVALID_CONF_VALUE")
    );
}

#[test]
fn a_seed_gives_each_row_the_same_number_on_any_number_of_threads() {
    let sql = "SELECT sum(id), sum(id * number) FROM (
        SELECT id, monotonically_increasing_id() AS number FROM range(200000) WHERE rand(7) < 0.25)";
    let on = |threads| {
        rows(
            &session(&[("tenon.threads", threads), ("tenon.debug.batchRows", "500")]),
            sql,
        )
    };
    assert_eq!(on("4"), on("1"));
}

/// The environment is the whole process's, so this runs itself again with another.
#[test]
fn a_tz_that_names_no_zone_is_an_error() {
    const WRONG: &str = "Asia/Tokio";
    if std::env::var("TZ").as_deref() != Ok(WRONG) {
        let mut again = std::process::Command::new(std::env::current_exe().unwrap());
        again.args(["--exact", "runtime::a_tz_that_names_no_zone_is_an_error"]);
        let output = again.env("TZ", WRONG).output().unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        assert!(report.contains("1 passed"), "{report}");
        return;
    }
    let names_it = |error: Option<tenon_engine::Error>| error.unwrap().message().contains(WRONG);
    assert!(names_it(Session::new().sql("SELECT 1").err()));
    assert!(names_it(
        Session::with_settings([("tenon.threads", "1")]).err()
    ));
    assert_eq!(rows(&super::session(&[]), "SELECT 1"), ["1"]);
}
