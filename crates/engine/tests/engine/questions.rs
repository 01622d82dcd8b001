//! `COMPARE`, `SUGGEST JOIN` and the keys of `SUMMARIZE`.

use tenon_engine::{Outcome, Session};

use super::diagnosis::count;
use super::{error_class, random_table, rows, session};

fn report(session: &Session, sql: &str) -> String {
    match session.execute(sql).unwrap() {
        Outcome::Report { text, .. } => text,
        _ => panic!("{sql} gave no report"),
    }
}

/// The rows that are the same, changed, only on the left and only on the right.
fn figures(session: &Session, sql: &str) -> Vec<u128> {
    let row = rows(session, sql).remove(0);
    row.split(',')
        .skip(1)
        .take(4)
        .map(|figure| figure.parse().unwrap())
        .collect()
}

#[test]
fn a_comparison_counts_what_plain_sql_counts() {
    let mut random = fastrand::Rng::with_seed(5);
    for round in 0..12 {
        let session = session(&[(
            "tenon.debug.forceSpill",
            if round % 3 == 0 { "true" } else { "false" },
        )]);
        random_table(&session, "a", 60, &mut random);
        random_table(&session, "b", 60, &mut random);
        let [a, b] = ["(SELECT k, j FROM a)", "(SELECT k, j FROM b)"];
        let of = |left: &str, operator: &str, right: &str| {
            count(&session, &format!("({left} {operator} ALL {right})"))
        };
        let expected = [
            of(a, "INTERSECT", b),
            0,
            of(a, "EXCEPT", b),
            of(b, "EXCEPT", a),
        ];
        assert_eq!(
            figures(&session, &format!("COMPARE {a} WITH {b}")),
            expected
        );

        let same = "a JOIN b USING (id) WHERE a.j <=> b.j";
        let changed = "a JOIN b USING (id) WHERE NOT a.j <=> b.j";
        let expected = [
            same,
            changed,
            "a ANTI JOIN b USING (id)",
            "b ANTI JOIN a USING (id)",
        ]
        .map(|from| count(&session, from));
        let keyed = "COMPARE (SELECT id, j FROM a) WITH (SELECT j, id FROM b) USING (id)";
        assert_eq!(figures(&session, keyed), expected);
        let differing = rows(&session, &format!("{keyed} SHOW ROWS"));
        assert_eq!(differing.len() as u128, expected[1..].iter().sum::<u128>());
    }
}

#[test]
fn a_comparison_can_allow_for_rounding_and_fail_a_script() {
    let session = session(&[]);
    let compare = "COMPARE (SELECT 1 AS id, 0.3D AS x) WITH (SELECT 1 AS id, 0.1D + 0.2D AS x)";
    for key in ["", "USING (id)"] {
        assert_eq!(
            error_class(&session, &format!("{compare} {key} FAIL ON DIFFERENCE")),
            "ASSERTION_FAILED"
        );
        let tolerant = format!("{compare} {key} TOLERANCE 1e-9 FAIL ON DIFFERENCE");
        assert_eq!(figures(&session, &tolerant), [1, 0, 0, 0]);
    }
}

#[test]
fn a_comparison_names_repeated_keys_and_differences_of_schema() {
    let text = report(
        &session(&[]),
        "COMPARE (VALUES (1, 5, 'a'), (1, 6, 'b') t(id, n, note)) WITH (SELECT 1 AS id, 5L AS n) USING (id)",
    );
    for part in ["id = 1", "repeat", "note", "bigint"] {
        assert!(text.to_lowercase().contains(part), "{part}\n{text}");
    }
}

fn best_join(left: &str, right: &str) -> Option<String> {
    let sql = format!("SUGGEST JOIN ({left}) l, ({right}) r");
    rows(&session(&[]), &sql).into_iter().next()
}

#[test]
fn a_suggestion_finds_compound_keys_and_keys_that_need_cleaning() {
    let sales = "SELECT id % 30 AS shop, id % 47 AS day, id AS n FROM range(5000)";
    let plans = "SELECT id % 30 AS shop, id DIV 30 AS day, id * 7919 AS goal FROM range(1410)";
    let best = best_join(sales, plans).unwrap();
    assert!(
        best.contains("l.shop = r.shop") && best.contains("l.day = r.day"),
        "{best}"
    );
    assert!(best.ends_with("many-to-one,100.0,100.0,5000"), "{best}");

    let best = best_join(
        "SELECT 'ab' || id % 90 AS x FROM range(900)",
        "SELECT 'AB' || id AS y FROM range(90)",
    )
    .unwrap();
    assert!(
        best.starts_with("lower(l.x) = lower(r.y),many-to-one,100.0"),
        "{best}"
    );
}

#[test]
fn small_integers_that_overlap_by_chance_are_no_key() {
    let chance = best_join(
        "SELECT id % 9 AS quantity FROM range(900)",
        "SELECT id % 7 AS weekday FROM range(70)",
    );
    assert_eq!(chance, None);
}

#[test]
fn a_summary_names_only_the_smallest_keys() {
    let summary = rows(
        &session(&[]),
        "SUMMARIZE SELECT id % 10 AS a, id DIV 10 AS b, id % 2 AS c FROM range(100)",
    );
    let ends: Vec<bool> = summary
        .iter()
        .map(|line| line.ends_with("false,(a, b)"))
        .collect();
    assert_eq!(ends, [true, true, false], "{summary:?}");
}
