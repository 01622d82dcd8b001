//! `DIAGNOSE`, the assertions and `SUMMARIZE`, against plain SQL.

use tenon_engine::Session;
use tenon_engine::diagnosis::{Cause, Diagnosis, Finding};

use super::{error_class, random_table, rows, session, try_rows};

pub(super) fn diagnose(session: &Session, sql: &str) -> Diagnosis {
    session
        .sql(sql)
        .and_then(|frame| frame.diagnose())
        .unwrap_or_else(|error| panic!("{sql}\n{error}"))
}

pub(super) fn count(session: &Session, from: &str) -> u128 {
    rows(session, &format!("SELECT count(*) FROM {from}"))[0]
        .parse()
        .unwrap()
}

#[test]
fn the_counts_are_those_of_plain_sql_and_the_listed_rows_are_those_counted() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut causes = Vec::new();
    for round in 0..36 {
        let session = session(&[(
            "tenon.debug.forceSpill",
            if round % 5 == 0 { "true" } else { "false" },
        )]);
        // Awkward names and keys, with every way to nearly match.
        for (name, view) in [("a", "`left side`"), ("b", "`order`")] {
            random_table(&session, name, 30, &mut random);
            let key = r"CASE v WHEN 1 THEN concat('it\'s', k, '\u00A0') WHEN 2 THEN concat('IT\'S', k) WHEN 3 THEN concat('00it\'s', k) ELSE concat('it\'s', k) END";
            rows(
                &session,
                &format!(
                    "CREATE TEMP VIEW {view} AS SELECT id, {key} AS `the ``key`, timestamp_seconds(j * 43200) AS at, v FROM {name}"
                ),
            );
        }
        let kind = ["INNER", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"][round % 6];
        let same_key = "l.`the ``key` = r.`the ``key`";
        let on = [
            same_key,
            &format!("{same_key} AND l.v < r.v"),
            "l.at = r.at AND l.v <=> r.v",
            "l.at = r.at",
            "l.v > r.v + 6",
            same_key,
        ][round / 6]
            .to_string();
        let join = |kind: &str| format!("`left side` l {kind} JOIN `order` r ON {on}");
        let constraint = if round < 30 {
            join(kind)
        } else {
            format!("`left side` l {kind} JOIN `order` r USING (`the ``key`)")
        };
        let diagnosis = diagnose(
            &session,
            &format!("WITH joined AS (SELECT l.id FROM {constraint}) SELECT count(*) FROM joined"),
        );
        let [report] = &diagnosis.joins[..] else {
            panic!("{diagnosis}")
        };
        let counts = report.counts.as_ref().unwrap();

        assert_eq!(
            (counts.output_rows, counts.pairs),
            (
                count(&session, &join(kind)),
                count(&session, &join("INNER"))
            ),
            "{diagnosis}"
        );
        for (side, (table, id)) in [("`left side`", "l.id"), ("`order`", "r.id")]
            .into_iter()
            .enumerate()
        {
            let own = &counts.sides[side];
            let findings = report
                .findings
                .iter()
                .filter(|finding| finding.side == side);
            assert_eq!(
                (own.rows, own.matched),
                (
                    count(&session, table),
                    count(
                        &session,
                        &format!("(SELECT DISTINCT {id} FROM {})", join("INNER"))
                    )
                )
            );
            assert_eq!(
                findings
                    .filter(|finding| Cause::OF_UNMATCHED.contains(&finding.cause))
                    .map(|finding| finding.rows)
                    .sum::<u128>(),
                own.rows - own.matched
            );
        }
        let has_rows =
            |finding: &&Finding| !matches!(finding.cause, Cause::KeyColumn | Cause::Segment);
        for finding in report.findings.iter().filter(has_rows) {
            let listed = rows(
                &session,
                finding
                    .list_sql
                    .as_ref()
                    .unwrap_or_else(|| panic!("{diagnosis}")),
            )
            .len() as u128;
            let least = 2 * counts.sides[finding.side].repeated_keys;
            assert!(
                if finding.cause == Cause::RepeatedKeys {
                    listed >= least
                } else {
                    listed == finding.rows
                },
                "{finding:?} lists {listed} rows"
            );
            causes.push(finding.cause.name());
        }
        assert!(
            diagnosis
                .to_string()
                .lines()
                .all(|line| line.chars().count() <= 100),
            "{diagnosis}"
        );
    }
    causes.sort_unstable();
    causes.dedup();
    assert_eq!(
        causes,
        [
            "condition",
            "leading_zeros",
            "letter_case",
            "no_counterpart",
            "null_key",
            "repeated_keys",
            "spaces",
            "time_of_day"
        ]
    );
}

#[test]
fn equal_keys_are_counted_and_not_joined() {
    let diagnosis = diagnose(
        &session(&[]),
        "SELECT * FROM range(1000000) a JOIN range(1000000) b ON a.id DIV 1000000 = b.id DIV 1000000",
    );
    assert!(
        diagnosis.to_string().contains("give 1,000,000,000,000,"),
        "{diagnosis}"
    );
}

#[test]
fn a_where_that_undoes_an_outer_join_is_found_and_moved() {
    let session = session(&[]);
    rows(
        &session,
        "CREATE TEMP VIEW joined AS SELECT a.id FROM range(10) a LEFT JOIN range(4) b ON a.id = b.id WHERE b.id > 1 AND a.id < 9",
    );
    let report = diagnose(&session, "SELECT * FROM joined").joins.remove(0);
    let lost = report
        .findings
        .iter()
        .find(|finding| finding.cause == Cause::LostToWhere)
        .unwrap();
    assert_eq!(
        (report.view.as_deref(), lost.rows, &lost.examples[..]),
        (Some("joined"), 7, &["b.id > 1".to_string()][..])
    );
    assert_eq!(rows(&session, &lost.mends[0].sql).len(), 9);
}

#[test]
fn comma_joins_take_their_conditions_from_where() {
    let diagnosis = diagnose(
        &session(&[]),
        "SELECT * FROM range(10) a, range(5) b, range(3) c WHERE a.id = b.id AND c.id = b.id",
    );
    assert_eq!(
        diagnosis
            .joins
            .iter()
            .map(|join| join.counts.as_ref().unwrap().output_rows)
            .collect::<Vec<_>>(),
        [5, 3]
    );
}

#[test]
fn an_assertion_holds_fails_with_its_count_or_is_refused() {
    let session = session(&[]);
    rows(
        &session,
        "CREATE TEMP VIEW c AS VALUES (1), (2), (2), (3), (3), (NULL), (NULL) AS t(id)",
    );
    let asserting = |hint: &str, on: &str| {
        format!("SELECT /*+ {hint} */ * FROM range(6) o LEFT JOIN c ON {on}")
    };
    let message = |hint, on| {
        try_rows(&session, &asserting(hint, on))
            .unwrap_err()
            .message()
            .to_string()
    };
    assert_eq!(
        rows(&session, &asserting("ASSERT_UNIQUE(o)", "o.id = c.id")).len(),
        8
    );
    assert_eq!(
        message("ASSERT_UNIQUE(c)", "o.id = c.id"),
        "ASSERT_UNIQUE(c) failed: c has 2 repeated keys, such as 3, 2."
    );
    assert!(message("ASSERT_UNIQUE(c)", "o.id < c.id").contains("failed"));
    assert!(message("ASSERT_UNIQUE(c)", "o.id <=> c.id").contains("3 repeated keys"));
    assert!(
        message("ASSERT_MATCHED(o)", "o.id = c.id").contains("3 rows of o found no match in c")
    );
    assert!(message("ASSERT_MATCHED(o)", "o.id = c.id AND c.id < 3").contains("4 rows of o"));
    for (hint, on) in [
        ("ASSERT_UNIQUE(x)", "o.id = c.id"),
        ("ASSERT_UNIQE(c)", "o.id = c.id"),
        ("ASSERT_UNIQUE", "true"),
        ("ASSERT_MATCHED(o)", "true"),
    ] {
        assert_eq!(
            error_class(&session, &asserting(hint, on)),
            "INVALID_ASSERTION",
            "{hint}"
        );
    }
    assert_eq!(
        error_class(&session, "SELECT /*+ ASSERT_UNIQUE(c) */ * FROM c"),
        "INVALID_ASSERTION"
    );

    rows(
        &session,
        &format!(
            "CREATE TEMP VIEW checked AS SELECT 1 AS one FROM ({})",
            asserting("ASSERT_UNIQUE(c)", "o.id = c.id")
        ),
    );
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(
        error_class(
            &session,
            &format!(
                "COPY checked TO '{}'",
                folder.path().join("out.csv").display()
            )
        ),
        "ASSERTION_FAILED"
    );
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_summary_has_a_line_for_each_column() {
    let summary = rows(
        &session(&[]),
        "SUMMARIZE VALUES (1, 'b', map(1, 1)), (2, 'b', NULL), (3, NULL, NULL) AS t(id, name, tags)",
    );
    assert_eq!(
        summary,
        [
            "id,int,3,0,3,1,3,true,(id)",
            "name,string,3,1,1,b,b,false,NULL",
            "tags,map<int,int>,3,2,NULL,NULL,NULL,false,NULL"
        ]
    );
}

#[test]
fn a_views_assertion_is_checked_against_the_tables_that_the_view_reads() {
    let warehouse = tempfile::tempdir().unwrap();
    let session = session(&[(
        "spark.sql.warehouse.dir",
        warehouse.path().to_str().unwrap(),
    )]);
    rows(&session, "CREATE TABLE c AS SELECT * FROM range(2)");
    rows(
        &session,
        "CREATE VIEW v AS SELECT /*+ ASSERT_MATCHED(o) */ id FROM range(3) o LEFT JOIN c USING (id)",
    );
    rows(&session, "CREATE TEMP VIEW c AS SELECT * FROM range(3)");
    assert_eq!(error_class(&session, "SELECT * FROM v"), "ASSERTION_FAILED");
}

#[test]
fn text_is_not_rounded_to_match_a_decimal() {
    let session = session(&[]);
    let join = "VALUES ('1.4'), ('1') AS x(k) JOIN VALUES (1BD) AS y(k) ON x.k = y.k";
    let counts = diagnose(&session, &format!("SELECT * FROM {join}"))
        .joins
        .remove(0)
        .counts
        .unwrap();
    assert_eq!(
        (counts.output_rows, counts.sides[0].repeated_keys),
        (count(&session, join), 0)
    );
}

#[test]
fn a_match_is_asserted_of_every_join_that_reads_the_relation() {
    let session = session(&[]);
    let asserting =
        |joins: &str| format!("SELECT /*+ ASSERT_MATCHED(o) */ count(*) FROM range(6) o {joins}");
    for later in [
        "JOIN range(4) p ON p.id = o.id",
        "LEFT JOIN range(4) p USING (id)",
    ] {
        let error = try_rows(
            &session,
            &asserting(&format!("JOIN range(6) c USING (id) {later}")),
        )
        .unwrap_err();
        assert!(
            error
                .message()
                .contains("2 rows of (o, c) found no match in p"),
            "{error}"
        );
    }
    assert_eq!(
        rows(
            &session,
            &asserting("JOIN range(6) c ON c.id = o.id JOIN range(4) p ON p.id = c.id")
        ),
        ["4"]
    );
    assert_eq!(
        rows(
            &session,
            &asserting("JOIN range(6) c USING (id) ANTI JOIN range(4) p USING (id)")
        ),
        ["2"]
    );
    let padded = asserting("RIGHT JOIN range(9) c ON c.id = o.id JOIN range(6) p ON p.id = o.id");
    assert_eq!(error_class(&session, &padded), "INVALID_ASSERTION");
}

#[test]
fn a_join_within_a_recursion_is_counted_over_all_levels() {
    let sql = "WITH RECURSIVE r(n) AS (SELECT 1L UNION ALL SELECT id FROM range(2, 8) JOIN r ON id DIV 2 = n) SELECT * FROM r";
    let counts = diagnose(&session(&[]), sql).joins.remove(0).counts.unwrap();
    assert_eq!((counts.output_rows, counts.sides[1].rows), (6, 7));
}

/// The first mend of the finding with this cause.
fn mend(session: &Session, sql: &str, cause: Cause) -> (u128, String) {
    let findings = diagnose(session, sql).joins.remove(0).findings;
    let mut finding = findings
        .into_iter()
        .find(|finding| finding.cause == cause && !finding.mends.is_empty())
        .expect(sql);
    (finding.rows, finding.mends.remove(0).sql)
}

#[test]
fn a_where_further_out_is_found_to_undo_an_outer_join() {
    let session = session(&[]);
    let join = "SELECT a.id, b.id * 2 AS twice FROM range(5) a LEFT JOIN range(2) b ON a.id = b.id";
    rows(&session, &format!("CREATE TEMP VIEW j AS {join}"));
    for start in [
        "SELECT count(*) FROM j".to_string(),
        format!("SELECT count(*) FROM ({join})"),
        format!("WITH w AS ({join}) SELECT count(*) FROM w"),
    ] {
        let (lost, mended) = mend(
            &session,
            &format!("{start} WHERE twice < 9"),
            Cause::LostToWhere,
        );
        assert_eq!(
            (lost, rows(&session, &mended)),
            (3, vec!["5".to_string()]),
            "{mended}"
        );
        let findings = diagnose(&session, &format!("{start} WHERE id < 9"))
            .joins
            .remove(0)
            .findings;
        assert!(
            findings
                .iter()
                .all(|finding| finding.cause != Cause::LostToWhere)
        );
    }
}

#[test]
fn a_filter_on_one_side_counts_wherever_it_stands() {
    let session = session(&[]);
    let join =
        "VALUES (1, 30) o(k, n) JOIN VALUES (1, false), (1, true) d(id, is_current) ON k = id";
    for filter in ["WHERE is_current", "AND NOT is_current"] {
        let report = diagnose(&session, &format!("SELECT sum(n) FROM {join} {filter}"))
            .joins
            .remove(0);
        assert_eq!(report.counts.unwrap().relationship(), "one-to-one");
        assert_eq!(report.findings.len(), 0, "{filter}");
        let asserting = format!("SELECT /*+ ASSERT_UNIQUE(d) */ sum(n) FROM {join} {filter}");
        assert_eq!(rows(&session, &asserting), ["30"]);
    }
}

#[test]
fn a_write_is_diagnosed_and_not_made() {
    let warehouse = tempfile::tempdir().unwrap();
    let session = session(&[(
        "spark.sql.warehouse.dir",
        warehouse.path().to_str().unwrap(),
    )]);
    rows(
        &session,
        "CREATE TABLE t USING delta AS SELECT * FROM range(3)",
    );
    let twice = "(SELECT id DIV 2 AS id FROM range(4)) s";
    for write in [
        format!("INSERT INTO t SELECT t.id FROM t JOIN {twice} ON t.id = s.id"),
        format!("CREATE TABLE u AS SELECT t.id FROM t JOIN {twice} ON t.id = s.id"),
        format!("MERGE INTO t USING {twice} ON t.id = s.id WHEN MATCHED THEN UPDATE SET id = 9"),
    ] {
        let report = rows(&session, &format!("DIAGNOSE {write}"));
        assert!(report[0].contains(",one-to-many,"), "{write}\n{report:?}");
    }
    assert_eq!(rows(&session, "SELECT sum(id), count(*) FROM t"), ["3,3"]);
    assert_eq!(rows(&session, "SHOW TABLES").len(), 1);
}

#[test]
fn a_join_after_an_explosion_does_not_hold_up_the_report() {
    let same = "(SELECT 1 AS k FROM range(200000))";
    let joins = diagnose(
        &session(&[]),
        &format!("SELECT * FROM {same} a JOIN {same} b USING (k) JOIN {same} c USING (k)"),
    )
    .joins;
    assert_eq!(
        (
            joins[0].counts.as_ref().unwrap().output_rows,
            joins[1].follows_explosion
        ),
        (40_000_000_000, true)
    );
}

#[test]
fn a_summary_checks_assertions_and_shows_bytes() {
    let session = session(&[]);
    let asserting =
        "SUMMARIZE SELECT /*+ ASSERT_MATCHED(o) */ id FROM range(3) o JOIN range(2) USING (id)";
    assert_eq!(error_class(&session, asserting), "ASSERTION_FAILED");
    assert_eq!(
        rows(&session, "SUMMARIZE SELECT x'ff' AS b"),
        ["b,binary,1,0,1,FF,FF,true,(b)"]
    );
}
