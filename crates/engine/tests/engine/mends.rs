//! Each mend that `DIAGNOSE` offers runs, removes its finding and loses no other matched row.

use std::collections::BTreeSet;

use tenon_engine::Session;
use tenon_engine::diagnosis::{Cause, Finding};

use super::diagnosis::diagnose;
use super::{random_table, rows, session};

/// A key with every way to nearly match.
const DIRTY_KEY: &str = r"CASE v WHEN 1 THEN concat('e', k, ' ') WHEN 2 THEN concat('E', k)
    WHEN 3 THEN concat('00e', k) WHEN 4 THEN concat('é', k) WHEN 5 THEN concat('e-', k)
    WHEN 6 THEN concat('e', k, '.0') WHEN 7 THEN 'NA' ELSE concat('e', k) END";

const SIDES: [&str; 2] = ["l", "r"];
const CONDITIONS: [&str; 7] = [
    "l.key = r.key",
    "l.k = r.k",
    "l.k = r.k AND l.j = r.j",
    "l.at = r.at",
    "l.k = r.k AND r.v > 2",
    "l.k = r.k AND l.v BETWEEN r.j * 3 AND r.j * 3 + 3",
    "l.k = r.code",
];
const FILTERS: [&str; 4] = [
    "",
    "WHERE r.v > 3",
    "WHERE l.v < 8",
    "WHERE l.v < 8 AND r.j < 2",
];

fn make_tables(session: &Session, random: &mut fastrand::Rng) {
    for (name, view) in [("a", "l"), ("b", "r")] {
        random_table(session, name, 25, random);
        let columns = format!(
            "*, {DIRTY_KEY} AS key, timestamp_seconds(j * 43200) AS at, if(v = 1, 'x', string(k)) AS code"
        );
        rows(
            session,
            &format!("CREATE TEMP VIEW {view} AS SELECT {columns} FROM {name}"),
        );
    }
}

/// The rows of `side` that have a partner in the result of `sql`.
fn matched(session: &Session, sql: &str, side: usize) -> BTreeSet<String> {
    let (_, from) = sql.split_once(" FROM ").unwrap();
    let is_aggregated = from.contains(&format!("row_count FROM {}", SIDES[1 - side]));
    let partner = if is_aggregated { "row_count" } else { "id" };
    let ids = format!(
        "SELECT {}.id, {}.{partner} FROM {from}",
        SIDES[side],
        SIDES[1 - side]
    );
    let both = format!(
        "SELECT own FROM ({ids}) t(own, other) WHERE own IS NOT NULL AND other IS NOT NULL"
    );
    rows(session, &both).into_iter().collect()
}

fn check(session: &Session, sql: &str, finding: &Finding, can_run: bool) {
    for mend in &finding.mends {
        let context = format!(
            "{sql}\n{:?} of side {}\n{}",
            finding.cause, finding.side, mend.sql
        );
        let mended = diagnose(session, &mend.sql);
        let remains = |other: &Finding| (other.cause, other.side) == (finding.cause, finding.side);
        // Unmatched rows that a mend keeps are still unmatched, but no longer lost.
        let is_kept = |other: &Finding| {
            let counts = mended.joins[0].counts.as_ref().unwrap();
            counts.sides[other.side].keeps_unmatched
                && mended.joins[0]
                    .findings
                    .iter()
                    .all(|own| (own.cause, own.side) != (Cause::LostToWhere, other.side))
        };
        let keeps_rows = mend.description.starts_with("Keep the unmatched");
        let left = mended.joins[0].findings.iter().find(|other| remains(other));
        assert!(
            left.is_none_or(|other| keeps_rows && is_kept(other)),
            "{context}\n{mended}"
        );
        if !can_run {
            continue;
        }
        // Dropping a side's repeats, or the end of its ranges, is meant to lose pairs.
        let sides = match finding.cause {
            Cause::RepeatedKeys | Cause::Overlap => vec![1 - finding.side],
            _ => vec![0, 1],
        };
        for side in sides {
            let [before, after] = [sql, &mend.sql].map(|sql| matched(session, sql, side));
            assert!(before.is_subset(&after), "{context}\n{before:?}\n{after:?}");
        }
    }
}

#[test]
fn every_mend_works() {
    let mut random = fastrand::Rng::with_seed(17);
    let mut mended = BTreeSet::new();
    for round in 0..70 {
        let session = session(&[]);
        make_tables(&session, &mut random);
        let on = CONDITIONS[round % CONDITIONS.len()];
        let kind = ["INNER", "INNER", "LEFT", "RIGHT", "FULL"][random.usize(..5)];
        let filter = FILTERS[random.usize(..FILTERS.len())];
        let sql = format!("SELECT l.id, r.id FROM l {kind} JOIN r ON {on} {filter}");
        let findings = diagnose(&session, &sql).joins.remove(0).findings;
        let can_run = findings
            .iter()
            .all(|finding| finding.cause != Cause::FailedCast);
        for finding in findings.iter().filter(|finding| !finding.mends.is_empty()) {
            check(&session, &sql, finding, can_run);
            mended.insert(finding.cause.name());
        }
    }
    for cause in [
        "repeated_keys",
        "lost_to_where",
        "no_counterpart",
        "spaces",
        "accents",
        "failed_cast",
    ] {
        assert!(mended.contains(cause), "{cause} is not among {mended:?}");
    }
}
