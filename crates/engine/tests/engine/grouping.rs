//! Large aggregations against a map, on rows that take each of the aggregation's ways.

use std::collections::{BTreeMap, BTreeSet};

use tenon_engine::Session;

use super::{plan, rows, session_alone, sorted_rows};

/// Keys as SQL over `id`, and as what they show for it.
type Keys = (&'static str, fn(i64) -> String);

fn or_null(value: impl ToString, is_null: bool) -> String {
    if is_null {
        "NULL".to_string()
    } else {
        value.to_string()
    }
}

fn scrambled(id: i64) -> i64 {
    id * 7919 % 1_000_003
}

/// The keys, the count and the sum of each group of the ids below `size`, sorted as text.
fn expected(size: i64, key: fn(i64) -> String) -> Vec<String> {
    let mut groups: BTreeMap<String, (i64, i64)> = BTreeMap::new();
    for id in 0..size {
        let (count, sum) = groups.entry(key(id)).or_default();
        *count += 1;
        *sum += id;
    }
    let row = |(key, (count, sum))| format!("{key},{count},{sum}");
    let mut rows: Vec<String> = groups.into_iter().map(row).collect();
    rows.sort();
    rows
}

fn check(session: &Session, from: &str, size: i64, (keys, key): Keys) {
    let groups = format!("SELECT {keys}, count(*), sum(id) FROM {from} GROUP BY ALL");
    let columns = (0..keys.matches(" AS ").count() + 2).map(|number| format!("c{number}"));
    let columns: Vec<String> = columns.collect();
    let shown = columns
        .iter()
        .map(|name| format!("nvl(string({name}), 'NULL')"));
    let shown = shown.collect::<Vec<_>>().join(", ");
    // One value is read much faster than many.
    let all = format!("array_join(collect_list(concat_ws(',', {shown})), ';')");
    let sql = format!("SELECT {all} FROM ({groups}) g({})", columns.join(", "));
    let all = rows(session, &sql).concat();
    let mut actual: Vec<&str> = all.split(';').collect();
    actual.sort();
    assert!(actual == expected(size, key), "{groups}");
}

#[test]
fn keys_of_every_spread_give_the_groups_of_a_map() {
    let all: [(i64, Keys); 9] = [
        // In order, with runs that cross the morsels.
        (150_000, ("id div 3 AS a", |id| (id / 3).to_string())),
        // In order, and then once more over half of the keys.
        (
            150_000,
            ("id % 100000 div 3 AS a", |id| {
                (id % 100_000 / 3).to_string()
            }),
        ),
        (
            150_000,
            (
                "if(id % 50000 = 7, NULL, id div 3) AS a, string(id % 2) AS b",
                |id| format!("{},{}", or_null(id / 3, id % 50_000 == 7), id % 2),
            ),
        ),
        // Dense, until a NULL and an extreme value come late.
        (
            120_000,
            (
                "CASE id WHEN 90000 THEN NULL WHEN 110000 THEN -9223372036854775808 ELSE id * 7919 % 1000003 % 20000 END AS a",
                |id| match id {
                    90_000 => "NULL".to_string(),
                    110_000 => i64::MIN.to_string(),
                    _ => (scrambled(id) % 20_000).to_string(),
                },
            ),
        ),
        // One range grows all the time.
        (
            120_000,
            (
                "id * 7919 % 1000003 % 9000 AS a, shiftleft(1L, int(id div 2000)) AS b",
                |id| format!("{},{}", scrambled(id) % 9000, 1_i64 << (id / 2000)),
            ),
        ),
        // Nearly all differ.
        (
            130_000,
            (
                "concat('a long enough key ', id % 125000) AS a, nullif(id % 5, 0) AS b",
                |id| {
                    format!(
                        "a long enough key {},{}",
                        id % 125_000,
                        or_null(id % 5, id % 5 == 0)
                    )
                },
            ),
        ),
        (
            110_000,
            ("if(id % 100000 = 0, if(id = 0, -0D, 0D), id) AS a", |id| {
                format!("{}.0", if id % 100_000 == 0 { 0 } else { id })
            }),
        ),
        // They seem to differ, and then repeat.
        (
            400_000,
            ("id * 7919 % 40009 * 1000003 AS a", |id| {
                (id * 7919 % 40_009 * 1_000_003).to_string()
            }),
        ),
        (
            20_000,
            ("id % 3 = 0 AS a, tinyint(id % 7 - 3) AS b", |id| {
                format!("{},{}", id % 3 == 0, id % 7 - 3)
            }),
        ),
    ];
    for threads in [1, 3] {
        let session = session_alone(threads, &[]);
        for (size, keys) in all {
            check(&session, &format!("range({size})"), size, keys);
        }
    }
}

#[test]
fn columns_of_a_joined_table_give_the_groups_of_their_values() {
    let people = "SELECT id AS k, concat('a rather long name ', id % 150) AS name, \
                  nullif(id % 4, 1) AS town FROM range(600)";
    let of_person: Keys = ("name AS a, id % 2 AS b, town AS c", |id| {
        let k = id % 600;
        format!(
            "a rather long name {},{},{}",
            k % 150,
            id % 2,
            or_null(k % 4, k % 4 == 1)
        )
    });
    // The first rows all have a partner.
    let or_padded: Keys = ("name AS a, town AS b", |id| {
        let k = id / 10;
        let name = or_null(format!("a rather long name {}", k % 150), k >= 600);
        format!("{name},{}", or_null(k % 4, k % 4 == 1 || k >= 600))
    });
    for (collides, hint) in [
        ("false", "BROADCAST"),
        ("true", "BROADCAST"),
        ("false", "SHUFFLE_HASH"),
    ] {
        let session = session_alone(
            3,
            &[
                ("tenon.debug.batchRows", "50"),
                ("tenon.debug.collideHashes", collides),
            ],
        );
        let join = |size: i64, kind: &str, key: &str| {
            format!(
                "(SELECT /*+ {hint}(p) */ * FROM range({size}) {kind} JOIN ({people}) p ON {key} = k)"
            )
        };
        let size = if collides == "true" { 1500 } else { 70_000 };
        check(&session, &join(size, "INNER", "id % 600"), size, of_person);
        check(&session, &join(6500, "LEFT", "id div 10"), 6500, or_padded);
    }
}

#[test]
fn first_and_last_keep_their_rows_when_many_are_put_aside() {
    let session = session_alone(1, &[]);
    let groups = "SELECT id * 7919 % 40009 AS k, first(id) AS a, last(id) AS z, min(id) AS low, \
                  max(id) AS high FROM range(400000) GROUP BY 1";
    let sql = format!("SELECT count(*), count_if(a = low AND z = high) FROM ({groups})");
    assert_eq!(sorted_rows(&session, &sql), ["40009,40009"]);
}

#[test]
fn several_distinct_counts_are_the_sizes_of_sets() {
    const SIZE: i64 = 120_000;
    let calls = "count(DISTINCT id * 7919 % 1000003), count(DISTINCT string(id % 5003)), \
                 count(DISTINCT nullif(id % 7, 3)) FILTER (WHERE id < 10), sum(id), count(*)";
    let of_ids = |ids: Vec<i64>| {
        let size = |value: fn(i64) -> Option<i64>| {
            let values: BTreeSet<i64> = ids.iter().filter_map(|&id| value(id)).collect();
            values.len()
        };
        let wide = size(|id| Some(scrambled(id)));
        let texts = size(|id| Some(id % 5003));
        let few = size(|id| (id < 10 && id % 7 != 3).then_some(id % 7));
        let sum: i64 = ids.iter().sum();
        format!("{wide},{texts},{few},{sum},{}", ids.len())
    };
    let of_group = |group| of_ids((0..SIZE).filter(|id| id % 3 == group).collect());
    for settings in [&[][..], &[("tenon.memoryLimit", "8MB")]] {
        let session = session_alone(2, settings);
        let all = format!("SELECT {calls} FROM range({SIZE})");
        assert!(plan(&session, &all).contains("4, each with a table of its own"));
        assert_eq!(rows(&session, &all), [of_ids((0..SIZE).collect())]);
        let grouped = format!("{all} GROUP BY id % 3 ORDER BY id % 3");
        assert_eq!(rows(&session, &grouped), [0, 1, 2].map(of_group));
        let none = format!("{all} WHERE id * id < 0");
        assert_eq!(rows(&session, &none), ["0,0,0,NULL,0"]);
        assert_eq!(rows(&session, &format!("{none} GROUP BY id % 3")), [""; 0]);
    }
}

#[test]
fn grouping_sets_without_calls_give_each_set_its_groups() {
    let session = session_alone(2, &[]);
    let sql =
        "SELECT a, b FROM (SELECT id % 2 a, id % 4 b FROM range(50000)) GROUP BY ROLLUP(a, b)";
    let expected = ["0,0", "0,2", "0,NULL", "1,1", "1,3", "1,NULL", "NULL,NULL"];
    assert_eq!(sorted_rows(&session, sql), expected);
}
