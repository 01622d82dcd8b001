//! What the engine does to save work gives what the long way gives.

use tenon_engine::Session;

use super::{error_class, plan, rows, session, sorted_rows};

/// Two views with values of many types, some of them NULL or extreme.
fn make_sides(session: &Session) {
    for (name, seed) in [("a", 1), ("b", 2)] {
        let numbers =
            format!("SELECT id, nullif(pmod(hash(id, {seed}), 400), 7) AS n FROM range(150)");
        let columns = "id, n, n % 4 AS slack, n / 8D AS x, CAST(n / 10 AS DECIMAL(9, 2)) AS m,
            CASE n % 40 WHEN 0 THEN double('NaN') WHEN 1 THEN double('inf') ELSE n END AS odd,
            date_add(DATE '2024-03-01', n) AS day, timestamp_seconds(1710054000 + n * 60) AS at,
            string(n * 7) AS text, concat(left(string(n), 2), if(n % 5 = 0, '_', '')) AS start,
            array(n, n + 1, NULL, n) AS list";
        rows(
            session,
            &format!("CREATE TEMP VIEW {name} AS SELECT {columns} FROM ({numbers})"),
        );
    }
}

#[test]
fn an_indexed_condition_finds_the_pairs_of_a_nested_loop() {
    let conditions = [
        "abs(a.n - b.n) <= 2",
        "2.5 > abs(b.n - a.n)",
        "abs(a.n - b.n) <= a.slack",
        "abs(a.x - b.x) <= 0.25",
        "abs(a.odd - b.odd) <= b.odd",
        "abs(a.m - b.m) <= 0.3",
        "a.n - b.n BETWEEN -1 AND 3",
        "abs(datediff(a.day, b.day)) < 3",
        "a.day - b.day BETWEEN INTERVAL 0 DAYS AND INTERVAL 2 DAYS",
        "abs(a.at - b.at) <= INTERVAL 3 MINUTES",
        "abs(timestampdiff(HOUR, a.at, b.at)) < 1",
        "a.text LIKE concat(b.start, '%')",
        "startswith(b.text, a.start)",
        "array_contains(a.list, b.n)",
        "arrays_overlap(a.list, b.list)",
        "a.n = b.n OR (b.n IS NULL AND a.n IS NULL)",
    ];
    for side in ["left", "right"] {
        // The clocks of this zone go forward among the timestamps.
        let session = session(&[
            ("tenon.debug.buildSide", side),
            ("spark.sql.session.timeZone", "America/New_York"),
        ]);
        make_sides(&session);
        for on in conditions {
            for kind in ["FULL", "SEMI"] {
                let shown = if kind == "SEMI" { "a.id" } else { "a.id, b.id" };
                let join = |on: &str| format!("SELECT {shown} FROM a {kind} JOIN b ON {on}");
                let expected = sorted_rows(&session, &join(&format!("coalesce({on}, false)")));
                assert_eq!(sorted_rows(&session, &join(on)), expected, "{kind} {on}");
                // Only the side with the prefixes can be indexed.
                let has_texts = on.contains(if side == "left" { "a.text" } else { "b.text" });
                let plan = plan(&session, &join(on));
                assert!(
                    has_texts || plan.contains("every pair") || plan.contains("<=>"),
                    "{plan}"
                );
            }
        }
    }
}

#[test]
fn grouping_sets_give_the_rows_of_each_set_alone() {
    let calls = "sum(id), count(b), avg(id % 7), median(id), max(b)";
    for (groups, forces_spill) in [(50, "false"), (50, "true"), (150_000, "false")] {
        let session = session(&[
            ("tenon.debug.forceSpill", forces_spill),
            ("tenon.threads", "1"),
        ]);
        let size = if groups > 50 { 160_000 } else { 20_000 };
        let table = format!(
            "(SELECT id, id % 3 AS a, nullif(string(id % {groups}), '4') AS b FROM range({size}))"
        );
        let digest = |query: &str| {
            rows(
                &session,
                &format!("SELECT count(*), sum(hash(*)) FROM ({query})"),
            )
        };
        let rollup = format!("SELECT a, b, {calls} FROM {table} GROUP BY ROLLUP (a, b)");
        let each = ["a, b", "a, string(NULL)", "bigint(NULL), string(NULL)"]
            .map(|keys| format!("SELECT {keys}, {calls} FROM {table} GROUP BY 1, 2"));
        assert!(plan(&session, &rollup).contains("sets: 3"));
        assert_eq!(digest(&rollup), digest(&each.join(" UNION ALL ")));
    }
}

#[test]
fn rows_that_hardly_share_a_group_are_all_counted() {
    let counts = "SELECT count(*) AS n FROM range(260000) GROUP BY string(id % 250000), id % 2";
    let sql = format!("SELECT n, count(*) FROM ({counts}) GROUP BY n ORDER BY n");
    assert_eq!(
        rows(&session(&[("tenon.threads", "1")]), &sql),
        ["1,240000", "2,10000"]
    );
}

#[test]
fn a_value_of_a_dictionary_that_no_row_has_fails_nothing() {
    let codes = "VALUES (0, '5'), (1, '6'), (2, 'x') d(k, code)";
    let sum = |keys: usize| {
        format!("SELECT sum(int(code) + id * 0) FROM range(30000) JOIN {codes} ON id % {keys} = k")
    };
    let session = session(&[]);
    assert_eq!(rows(&session, &sum(2)), ["165000"]);
    assert_eq!(super::error_class(&session, &sum(3)), "CAST_INVALID_INPUT");
}

/// A session with 120,000 `sales` of 40 `items`, and 30 `days`.
fn shop(optimizes: &str) -> Session {
    let session = session(&[("tenon.debug.optimizer", optimizes)]);
    for table in [
        "sales AS SELECT int(id % 40) AS item, int(id % 31) AS day, nullif(int(id % 7), 2) AS units FROM range(120000)",
        "items AS SELECT int(id) AS item, int(id % 4) AS kind, int(id % 20) AS weight FROM range(40)",
        "days AS SELECT int(id) AS day, int(id DIV 7) AS week FROM range(30)",
    ] {
        rows(&session, &format!("CACHE TABLE {table}"));
    }
    session
}

#[test]
fn rewrites_of_large_plans_keep_the_rows() {
    let totals = "SELECT item, day, sum(units) AS units FROM sales GROUP BY item, day";
    let cases = [
        (
            format!("WITH t AS ({totals}) SELECT * FROM t a JOIN t b USING (item) WHERE a.day = 1 AND b.day = 2 AND b.units > 9"),
            "filter: (sales.day = 1 OR sales.day = 2)",
        ),
        (
            format!("SELECT * FROM ({totals}) JOIN (SELECT day, avg(units) FROM ({totals}) GROUP BY day) USING (day)"),
            "Reuse a repeated subquery",
        ),
        (
            "SELECT day, units FROM sales WHERE item > 0 INTERSECT SELECT item, units FROM sales".to_string(),
            "   └─ HashAggregate distinct",
        ),
        (
            "SELECT count(*) FROM sales JOIN days USING (day) WHERE week = (SELECT week FROM days WHERE day = 9)".to_string(),
            "   └─ Filter days.week = subquery",
        ),
    ];
    let (optimized, plain) = (shop("true"), shop("false"));
    for (sql, sign) in cases {
        let plan = plan(&optimized, &sql);
        assert!(plan.contains(sign), "{plan}");
        assert_eq!(
            sorted_rows(&optimized, &sql),
            sorted_rows(&plain, &sql),
            "{sql}"
        );
    }
}

#[test]
fn aggregations_that_differ_in_one_place_are_not_shared() {
    let session = shop("true");
    let first = "SELECT item, sum(units) FROM sales WHERE day < 9 GROUP BY item";
    for (own, other) in [
        ("sum", "max"),
        ("(units)", "(day)"),
        ("< 9", "< 8"),
        ("day <", "units <"),
        ("sum(", "sum(DISTINCT "),
    ] {
        let sql = format!("{first} UNION ALL {}", first.replace(own, other));
        assert!(!plan(&session, &sql).contains("Reuse"), "{sql}");
    }
    assert!(plan(&session, &format!("{first} UNION ALL {first}")).contains("Reuse"));
}

#[test]
fn a_condition_that_can_fail_meets_no_row_that_the_written_order_spares_it() {
    // The join of the first three has no item of weight 0.
    let sql = |least: i32| {
        format!(
            "SELECT count(*) FROM sales s JOIN days d ON d.day = s.day AND d.week >= {least}
            JOIN sales t ON t.item = s.item AND t.day = s.day AND t.units > 5 AND t.item % 20 > 0
            JOIN items i ON i.item = s.item AND i.kind < 2 AND d.week / i.weight < s.item / d.week"
        )
    };
    let session = shop("true");
    let written = sql(4).replace("SELECT", "SELECT /*+ BROADCAST(d) */");
    assert_eq!(rows(&session, &sql(4)), rows(&session, &written));
    assert_eq!(error_class(&session, &sql(0)), "DIVIDE_BY_ZERO");
}

#[test]
fn a_cache_holds_the_rows_that_it_keeps_as_indexes() {
    let session = session(&[]);
    let kinds = "SELECT id AS k, nullif(concat('a long name of a kind ', id), 'a long name of a kind 3') AS name, \
                 array(id, NULL) AS list, id / 7 AS share FROM range(90)";
    let join = format!("SELECT * FROM range(100000) LEFT JOIN ({kinds}) ON id % 100 = k");
    rows(&session, &format!("CACHE TABLE kept AS {join}"));
    for query in [
        "SELECT count(*), count(name), sum(hash(id, k, name, list, share)) FROM {}",
        "SELECT name, count(*), max(share) FROM {} WHERE k IS NULL OR k > 80 GROUP BY name",
        "SELECT * FROM {} WHERE k BETWEEN 2 AND 3 AND id > 99000",
        "SELECT count(*) FROM {} WHERE k IS NULL",
    ] {
        let of = |table: &str| sorted_rows(&session, &query.replace("{}", table));
        assert_eq!(of("kept"), of(&format!("({join})")), "{query}");
    }
}

#[test]
fn filters_of_a_parquet_scan_may_change_places_but_not_pass_a_guard() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.parquet").display().to_string();
    let session = session(&[]);
    let table = "(SELECT id, nullif(id * 7 % 500, 3) AS a, int(id % 11) AS b, id % 997 AS c FROM range(60000))";
    rows(&session, &format!("COPY {table} TO '{path}'"));
    for rest in [
        "WHERE b < 10 AND a BETWEEN 2 AND 9",
        "WHERE (a IS NULL OR a = 5) AND c > 1",
        "WHERE NOT (a <=> 4) AND b = 2",
        "WHERE b <> 0 AND 100 div b > 20 AND c = 5",
        "SEMI JOIN (SELECT id * 3 AS k FROM range(9)) ON a = k WHERE b <> 0 AND 100 div b > 20",
    ] {
        let of = |table: &str| {
            rows(
                &session,
                &format!("SELECT count(*), sum(id), sum(a) FROM {table} t {rest}"),
            )
        };
        assert_eq!(of(&format!("parquet.`{path}`")), of(table), "{rest}");
    }
}
