//! Windows, against the long way: adding each frame's rows one by one, or sorting all of them.

use super::{plan, rows, session, sorted_rows};

/// The rows of the frame of a row.
type Frame = fn(usize) -> (usize, usize);

#[test]
fn sums_of_doubles_add_in_row_order() {
    const ROWS: usize = 20_000;
    let amount = |id: usize| (id * 7919 % 10_007) as f64 / 100.0;
    let session = session(&[]);
    let frames: [(&str, Frame); 5] = [
        ("ORDER BY id", |id| (0, id + 1)),
        ("ORDER BY id DIV 10", |id| (0, id / 10 * 10 + 10)),
        (
            "ORDER BY id ROWS BETWEEN 30 PRECEDING AND 2 FOLLOWING",
            |id| (id.saturating_sub(30), id + 3),
        ),
        (
            "ORDER BY id ROWS BETWEEN 1 FOLLOWING AND 3 FOLLOWING",
            |id| (id + 1, id + 4),
        ),
        (
            "ORDER BY id ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING",
            |_| (0, ROWS),
        ),
    ];
    for (window, frame) in frames {
        let sql = format!(
            "SELECT sum(double(id * 7919 % 10007) / 100) FILTER (WHERE id % 3 > 0) OVER ({window}) \
             FROM range({ROWS}) ORDER BY id"
        );
        for (id, shown) in rows(&session, &sql)
            .iter()
            .enumerate()
            .filter(|(id, _)| id % 97 == 0 || *id > ROWS - 5)
        {
            let (start, end) = frame(id);
            let expected = (start..end.min(ROWS))
                .filter(|id| id % 3 > 0)
                .map(amount)
                .reduce(|a, b| a + b);
            assert_eq!(shown.parse::<f64>().ok(), expected, "row {id} of {window}");
        }
    }
}

#[test]
fn a_very_wide_sliding_frame_has_the_same_rows() {
    let sql = "SELECT count_if(d != i) FROM (SELECT sum(double(id)) OVER w d, sum(id) OVER w i FROM range(20000) \
               WINDOW w AS (PARTITION BY id DIV 9000 ORDER BY id ROWS BETWEEN 3000 PRECEDING AND CURRENT ROW))";
    assert_eq!(rows(&session(&[]), sql), ["0"]);
}

/// 3,000 rows with ties and NULLs, in columns of several types.
const MIXED: &str = "(SELECT id, id % 3 AS part, nullif(pmod(hash(id), 900), 3) - 450 AS n, n / 7D AS x,
    CAST(n AS DECIMAL(30, 1)) * CAST(3e16 AS DECIMAL(17)) AS long, concat(n % 3, 'long start ', n) AS text,
    array(n) AS list FROM range(3000))";

#[test]
fn a_partition_that_threads_share_gives_what_one_thread_does() {
    let calls = [
        "row_number() OVER w, rank() OVER w, dense_rank() OVER w, ntile(7) OVER w, cume_dist() OVER w",
        "lag(n, 70) IGNORE NULLS OVER w, lead(text, 2) OVER w, nth_value(n, 100) OVER w",
        "sum(n) OVER w, count(n) OVER w, sum(x) OVER w, max(long) OVER w, min(text) OVER w, first(n) OVER w",
        "sum(n) OVER (ORDER BY id ROWS 100 PRECEDING), avg(x) OVER (ORDER BY id ROWS 1500 PRECEDING)",
    ];
    for calls in calls {
        let sql = format!(
            "SELECT id, {calls} FROM {MIXED} WINDOW w AS (PARTITION BY id < 50 ORDER BY id DIV 3, part DIV 2)"
        );
        let expected = sorted_rows(&session(&[("tenon.threads", "1")]), &sql);
        let shared = session(&[("tenon.debug.batchRows", "64")]);
        assert_eq!(sorted_rows(&shared, &sql), expected, "{calls}");
    }
}

#[test]
fn a_running_aggregate_is_that_of_the_rows_so_far() {
    let session = session(&[("tenon.debug.batchRows", "64")]);
    rows(
        &session,
        &format!("CREATE TEMP VIEW t AS SELECT * FROM {MIXED} WHERE id < 700"),
    );
    for call in [
        "sum(n)",
        "count(n)",
        "max(long)",
        "min(x)",
        "max(text)",
        "percentile(n, 0.5)",
    ] {
        let running =
            format!("SELECT id, {call} OVER (PARTITION BY part ORDER BY id DIV 5) FROM t");
        let plain = match call.strip_prefix("max") {
            Some(argument) => format!("array_max(collect_list{argument})"),
            None => call.to_string(),
        };
        let joined = format!(
            "SELECT a.id, {plain} FROM (SELECT id, part FROM t) a JOIN t b ON a.part = b.part AND b.id DIV 5 <= a.id DIV 5 GROUP BY a.id"
        );
        assert_eq!(
            sorted_rows(&session, &running),
            sorted_rows(&session, &joined),
            "{call}"
        );
    }
}

#[test]
fn the_top_rows_of_each_partition_are_those_of_the_whole_sort() {
    let session = session(&[("tenon.debug.batchRows", "64")]);
    for function in ["row_number", "rank", "dense_rank"] {
        for order in [
            "n",
            "x DESC NULLS FIRST",
            "long NULLS LAST",
            "text DESC",
            "list",
        ] {
            let ties = if function == "row_number" { ", id" } else { "" };
            let ranked = format!(
                "SELECT id, {function}() OVER (PARTITION BY part ORDER BY {order}{ties}) AS r FROM {MIXED}"
            );
            for bound in ["= 1", "< 12"] {
                let top = format!("SELECT * FROM ({ranked}) WHERE r {bound}");
                let whole = format!("SELECT * FROM ({ranked}) WHERE coalesce(r {bound}, false)");
                assert!(plan(&session, &top).contains("WindowGroupLimit"));
                assert!(!plan(&session, &whole).contains("WindowGroupLimit"));
                assert_eq!(
                    sorted_rows(&session, &top),
                    sorted_rows(&session, &whole),
                    "{top}"
                );
            }
        }
    }
}

#[test]
fn totals_of_partitions_need_no_sort() {
    const ROWS: i64 = 250_000;
    let session = session(&[]);
    let window = "OVER (PARTITION BY nullif(id % 5, 2), if(id % 2 = 0, -0.0D, 0.0D))";
    let totals = format!(
        "SELECT id, sum(id) {window} s, count(*) FILTER (WHERE id < 12) {window} n FROM range({ROWS})"
    );
    let sql = format!(
        "SELECT id % 5, count(*), min(s), max(s), max(n) FROM ({totals}) GROUP BY 1 ORDER BY 1"
    );
    assert!(!plan(&session, &sql).contains("Window"));
    let expected = [0, 1, 2, 3, 4].map(|key| {
        let ids = (0..ROWS).filter(|id| id % 5 == key);
        let sum: i64 = ids.clone().sum();
        let early = ids.filter(|&id| id < 12).count();
        format!("{key},{},{sum},{sum},{early}", ROWS / 5)
    });
    assert_eq!(rows(&session, &sql), expected);
}
