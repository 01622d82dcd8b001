//! What is stored outlives the session, and no write is half done.

use std::path::Path;

use tenon_engine::Session;

use super::{error_class, rows, session};

pub fn over(warehouse: &Path) -> Session {
    session(&[("spark.sql.warehouse.dir", warehouse.to_str().unwrap())])
}

#[test]
fn the_folder_is_made_by_the_first_write_and_a_later_session_reads_it() {
    let folder = tempfile::tempdir().unwrap();
    let warehouse = folder.path().join("warehouse");
    rows(&over(&warehouse), "DROP TABLE IF EXISTS t");
    rows(&over(&warehouse), "SHOW TABLES");
    assert!(!warehouse.exists());
    rows(
        &over(&warehouse),
        "CREATE TABLE t AS SELECT id, named_struct('a b', array(1.5)) AS `n,1` FROM range(2)",
    );
    rows(
        &over(&warehouse),
        "CREATE VIEW v AS SELECT * FROM t WHERE id > 0 -- a comment",
    );
    assert_eq!(rows(&over(&warehouse), "SELECT * FROM v"), ["1,{[1.5]}"]);
    assert_eq!(
        error_class(&over(&warehouse), "CREATE TABLE `../t` (a INT)"),
        "INVALID_SCHEMA_OR_RELATION_NAME"
    );
}

/// These definitions are written out, so that a change of format shows here.
#[test]
fn version_1_opens_and_a_later_version_is_refused() {
    let warehouse = tempfile::tempdir().unwrap();
    let data = warehouse.path().join("data.csv");
    std::fs::write(&data, "id\n7\n").unwrap();
    let source = format!(
        r#"{{"path": {:?}, "format": null, "options": [], "columns": null}}"#,
        data.to_str().unwrap()
    );
    for (name, definition) in [
        (
            "t",
            r#"{"version": 1, "kind": "table", "columns": [{"name": "a", "type": "STRING", "max_length": 1}], "files": []}"#,
        ),
        (
            "v",
            r#"{"version": 1, "kind": "view", "query": "SELECT count(*) FROM t", "columns": [["count(1)", "n"]], "time_zone": "UTC"}"#,
        ),
        (
            "f",
            &format!(r#"{{"version": 1, "kind": "files", "source": {source}, "is_view": true}}"#),
        ),
        ("later", r#"{"version": 3}"#),
    ] {
        std::fs::create_dir(warehouse.path().join(name)).unwrap();
        std::fs::write(warehouse.path().join(name).join("_tenon.json"), definition).unwrap();
    }
    let session = over(warehouse.path());
    rows(&session, "INSERT INTO t VALUES ('x')");
    assert_eq!(rows(&session, "SELECT n, id FROM v, f"), ["1,7"]);
    assert_eq!(
        error_class(&session, "INSERT INTO t VALUES ('xy')"),
        "EXCEED_LIMIT_LENGTH"
    );
    assert_eq!(
        error_class(&session, "DROP TABLE later"),
        "INVALID_TABLE_DEFINITION"
    );
}

#[test]
fn sessions_that_write_at_once_lose_nothing() {
    let warehouse = tempfile::tempdir().unwrap();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let session = over(warehouse.path());
                rows(&session, "CREATE TABLE IF NOT EXISTS t (id BIGINT)");
                (0..10).for_each(|_| _ = rows(&session, "INSERT INTO t SELECT * FROM range(5)"));
            });
        }
    });
    assert_eq!(
        rows(&over(warehouse.path()), "SELECT count(*) FROM t"),
        ["200"]
    );
}

#[test]
fn a_write_that_fails_or_is_killed_changes_nothing() {
    let warehouse = tempfile::tempdir().unwrap();
    let session = over(warehouse.path());
    let table = warehouse.path().join("t");
    rows(&session, "CREATE TABLE t AS SELECT * FROM range(3)");
    assert_eq!(
        error_class(
            &session,
            "INSERT OVERWRITE t SELECT 1 DIV (id - 90000) FROM range(100000)"
        ),
        "DIVIDE_BY_ZERO"
    );
    // What a kill leaves before the commit.
    let staging = warehouse.path().join("_tenon-staging-left");
    std::fs::create_dir(&staging).unwrap();
    std::fs::write(staging.join("part-0.parquet"), "half a file").unwrap();
    assert_eq!(rows(&session, "SELECT * FROM t"), ["0", "1", "2"]);

    rows(
        &session,
        "INSERT OVERWRITE t SELECT id + 1 FROM t WHERE id > 0",
    );
    assert_eq!(rows(&session, "SELECT * FROM t"), ["2", "3"]);
    assert!(!staging.exists());

    std::fs::write(table.join("notes.txt"), "not Tenon's").unwrap();
    rows(&session, "DROP TABLE t");
    assert!(table.join("notes.txt").exists());
    assert_eq!(
        error_class(&session, "CREATE TABLE t (a INT)"),
        "LOCATION_ALREADY_EXISTS"
    );
}

#[test]
fn a_view_reads_its_file_anew_and_a_cache_does_not() {
    let session = session(&[]);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.csv");
    let write = |text: &str| std::fs::write(&path, text).unwrap();
    write("id\n1\n");
    rows(
        &session,
        &format!("CREATE TEMP VIEW t FROM '{}'", path.display()),
    );
    write("id\n22\n");
    rows(&session, "CACHE TABLE t");
    write("id\n333\n");
    assert_eq!(rows(&session, "SELECT * FROM t"), ["22"]);
    rows(&session, "UNCACHE TABLE t");
    assert_eq!(rows(&session, "SELECT * FROM t"), ["333"]);
}

#[test]
fn inserting_by_name_never_stores_a_member_under_another_name() {
    let warehouse = tempfile::tempdir().unwrap();
    let session = over(warehouse.path());
    rows(&session, "CREATE TABLE t (s STRUCT<a: INT, b: INT>)");
    rows(
        &session,
        "INSERT INTO t BY NAME SELECT named_struct('A', 1, 'b', 2) AS s",
    );
    rows(
        &session,
        "INSERT INTO t BY NAME SELECT named_struct('b', 3, 'a', 4) AS s",
    );
    let misnamed = error_class(
        &session,
        "INSERT INTO t BY NAME SELECT named_struct('c', 5, 'a', 6) AS s",
    );
    assert!(
        misnamed.starts_with("INCOMPATIBLE_DATA_FOR_TABLE"),
        "{misnamed}"
    );
    assert_eq!(
        rows(&session, "SELECT s.a, s.b FROM t ORDER BY 1"),
        ["1,2", "4,3"]
    );
}

#[test]
fn replacing_a_table_by_its_own_rows_loses_none_that_another_session_adds() {
    let warehouse = tempfile::tempdir().unwrap();
    let adder = over(warehouse.path());
    let replacer = over(warehouse.path());
    rows(&adder, "CREATE TABLE t AS SELECT -1 AS n");
    std::thread::scope(|scope| {
        let adding = scope.spawn(|| {
            (0..60).for_each(|n| _ = rows(&adder, &format!("INSERT INTO t VALUES ({n})")))
        });
        for start in ["INSERT OVERWRITE t", "CREATE OR REPLACE TABLE t AS"]
            .iter()
            .cycle()
            .take_while(|_| !adding.is_finished())
        {
            if let Err(error) = super::try_rows(&replacer, &format!("{start} SELECT * FROM t")) {
                assert_eq!(error.class(), "CONCURRENT_TABLE_CHANGE", "{error}");
            }
        }
    });
    assert_eq!(rows(&adder, "SELECT count(*) FROM t"), ["61"]);
}

#[test]
fn a_stale_cache_cannot_replace_its_table() {
    let warehouse = tempfile::tempdir().unwrap();
    let cacher = over(warehouse.path());
    let adder = over(warehouse.path());
    rows(&cacher, "CREATE TABLE t AS SELECT 1 AS n");
    rows(&cacher, "CACHE TABLE t");
    rows(&cacher, "CACHE TABLE copy AS SELECT * FROM t");
    rows(&adder, "INSERT INTO t VALUES (2)");
    for sql in [
        "INSERT OVERWRITE t SELECT * FROM t",
        "CREATE OR REPLACE TABLE t AS SELECT * FROM copy",
    ] {
        assert_eq!(error_class(&cacher, sql), "CONCURRENT_TABLE_CHANGE");
    }
    rows(&cacher, "REFRESH TABLE t");
    rows(&cacher, "INSERT OVERWRITE t SELECT n * 10 FROM copy");
    assert_eq!(rows(&adder, "SELECT * FROM t"), ["10", "20"]);
}

#[test]
fn a_folder_that_has_lost_its_definition_takes_no_new_table() {
    let warehouse = tempfile::tempdir().unwrap();
    let session = over(warehouse.path());
    let folder = warehouse.path().join("t");
    rows(&session, "CREATE TABLE t AS SELECT 1 AS n");
    let definition = folder.join("_tenon.json");
    let aside = warehouse.path().join("aside");
    std::fs::rename(&definition, &aside).unwrap();
    assert_eq!(
        error_class(&session, "CREATE TABLE t (a INT)"),
        "LOCATION_ALREADY_EXISTS"
    );
    assert_eq!(folder.read_dir().unwrap().count(), 1);
}
