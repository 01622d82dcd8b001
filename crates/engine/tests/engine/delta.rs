//! Delta tables. What other engines make of them is checked in `../shared/lake`.

use std::fs;
use std::path::Path;

use tempfile::TempDir;
use tenon_engine::Session;

use super::{error_class, random_table, rows, session, sorted_rows, try_rows};

/// A session, and the name of a table in a folder of its own.
fn lake(settings: &[(&str, &str)]) -> (Session, String, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let name = format!("delta.`{}`", folder.path().display());
    (session(settings), name, folder)
}

fn data_files(folder: &Path) -> usize {
    let is_data = |entry: &fs::DirEntry| entry.file_name().to_string_lossy().ends_with(".parquet");
    folder
        .read_dir()
        .unwrap()
        .map(Result::unwrap)
        .filter(is_data)
        .count()
}

#[test]
fn a_merge_gives_what_a_full_join_gives_also_when_it_spills() {
    let mut random = fastrand::Rng::with_seed(9);
    for round in 0..8 {
        let (session, t, _folder) =
            lake(&[("tenon.debug.forceSpill", ["true", "false"][round % 2])]);
        random_table(&session, "a", 80, &mut random);
        random_table(&session, "b", 120, &mut random);
        rows(
            &session,
            &format!("CREATE TABLE {t} USING delta PARTITIONED BY (j) AS SELECT id, v, j FROM a"),
        );
        rows(
            &session,
            "CREATE TEMP VIEW s AS SELECT id, v, j FROM b WHERE id % 3 > 0",
        );
        rows(
            &session,
            &format!(
                "MERGE INTO {t} t USING s ON t.id = s.id
                 WHEN MATCHED AND s.v > 6 THEN DELETE
                 WHEN MATCHED THEN UPDATE SET *
                 WHEN NOT MATCHED THEN INSERT *
                 WHEN NOT MATCHED BY SOURCE AND t.v = 1 THEN DELETE"
            ),
        );
        let expected = "SELECT id, if(s.id IS NULL, a.v, s.v), if(s.id IS NULL, a.j, s.j) FROM a FULL JOIN s USING (id)
            WHERE (a.id IS NOT NULL AND s.v > 6 OR s.id IS NULL AND a.v = 1) IS NOT TRUE";
        assert_eq!(
            sorted_rows(&session, &format!("TABLE {t}")),
            sorted_rows(&session, expected)
        );
    }
}

#[test]
fn a_repeated_source_key_is_named_and_changes_nothing() {
    let (session, t, folder) = lake(&[]);
    rows(
        &session,
        &format!("CREATE TABLE {t} USING delta AS SELECT id, 0 AS v FROM range(9)"),
    );
    let merge = format!(
        "MERGE INTO {t} t USING (VALUES (7, 1), (7, 2), (7, 3), (1, 1) s(id, v)) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET *"
    );
    let error = try_rows(&session, &merge).unwrap_err();
    assert_eq!(
        error.class(),
        "DELTA_MULTIPLE_SOURCE_ROW_MATCHING_TARGET_ROW_IN_MERGE"
    );
    let text = error.to_string();
    assert!(
        text.contains("7 (3") && text.contains("row_number()"),
        "{text}"
    );
    assert_eq!(rows(&session, &format!("SELECT sum(v) FROM {t}")), ["0"]);
    assert_eq!(data_files(folder.path()), 1);
}

#[test]
fn a_change_rewrites_only_the_files_that_it_touches() {
    let (session, t, folder) = lake(&[]);
    rows(
        &session,
        &format!("CREATE TABLE {t} (id BIGINT) USING delta"),
    );
    for start in [0, 10, 20] {
        rows(
            &session,
            &format!("INSERT INTO {t} SELECT * FROM range({start}, {start} + 10)"),
        );
    }
    rows(
        &session,
        &format!("UPDATE {t} SET id = -1 WHERE id % 20 = 15"),
    );
    let commit =
        fs::read_to_string(folder.path().join(format!("_delta_log/{:020}.json", 4))).unwrap();
    assert_eq!(commit.matches(r#"{"remove":"#).count(), 1);
    assert_eq!(rows(&session, &format!("SELECT sum(id) FROM {t}")), ["419"]);
    assert_eq!(
        rows(
            &session,
            &format!("SELECT sum(id) FROM {t} VERSION AS OF 3")
        ),
        ["435"]
    );
}

#[test]
fn appends_at_once_all_land_and_updates_at_once_lose_nothing() {
    let (first, t, _folder) = lake(&[]);
    rows(
        &first,
        &format!("CREATE TABLE {t} USING delta AS SELECT 0L AS n, true AS is_counter"),
    );
    let at_once = |sql: String| -> Vec<_> {
        std::thread::scope(|scope| {
            let writers: Vec<_> = (0..6)
                .map(|_| scope.spawn(|| try_rows(&session(&[]), &sql)))
                .collect();
            writers
                .into_iter()
                .map(|writer| writer.join().unwrap())
                .collect()
        })
    };
    assert!(
        at_once(format!("INSERT INTO {t} VALUES (1, false)"))
            .iter()
            .all(Result::is_ok)
    );
    assert_eq!(rows(&first, &format!("SELECT sum(n) FROM {t}")), ["6"]);

    let updates = at_once(format!("UPDATE {t} SET n = n + 1 WHERE is_counter"));
    for error in updates.iter().filter_map(|update| update.as_ref().err()) {
        assert!(error.class().starts_with("DELTA_CONCURRENT_"), "{error}");
    }
    let landed = updates.iter().filter(|update| update.is_ok()).count();
    assert_eq!(
        rows(&first, &format!("SELECT n FROM {t} WHERE is_counter")),
        [landed.to_string()]
    );
}

#[test]
fn a_write_that_fails_leaves_no_trace() {
    let (session, t, folder) = lake(&[]);
    rows(
        &session,
        &format!("CREATE TABLE {t} (id BIGINT NOT NULL) USING delta"),
    );
    rows(
        &session,
        &format!("ALTER TABLE {t} ADD CONSTRAINT small CHECK (id < 99999)"),
    );
    for (query, class) in [
        (
            "SELECT * FROM range(100000)",
            "DELTA_VIOLATE_CONSTRAINT_WITH_VALUES",
        ),
        (
            "SELECT nullif(id, 9) FROM range(10)",
            "DELTA_NOT_NULL_CONSTRAINT_VIOLATED",
        ),
        (
            "SELECT 1 DIV (id - 90000) FROM range(90001)",
            "DIVIDE_BY_ZERO",
        ),
    ] {
        assert_eq!(
            error_class(&session, &format!("INSERT INTO {t} {query}")),
            class
        );
    }
    assert_eq!(rows(&session, &format!("DESCRIBE HISTORY {t}")).len(), 2);
    assert_eq!(data_files(folder.path()), 0);
}

#[test]
fn vacuum_keeps_live_files_and_checks_the_retention() {
    let (session, t, folder) = lake(&[]);
    rows(
        &session,
        &format!("CREATE TABLE {t} USING delta AS SELECT 1 AS n"),
    );
    rows(&session, &format!("INSERT OVERWRITE {t} VALUES (2)"));
    rows(&session, &format!("VACUUM {t}"));
    assert!(try_rows(&session, &format!("VACUUM {t} RETAIN 0 HOURS")).is_err());
    assert_eq!(data_files(folder.path()), 2);

    rows(
        &session,
        "SET spark.databricks.delta.retentionDurationCheck.enabled = false",
    );
    rows(&session, &format!("VACUUM {t} RETAIN 0 HOURS"));
    assert_eq!(data_files(folder.path()), 1);
    assert!(try_rows(&session, &format!("RESTORE {t} TO VERSION AS OF 0")).is_err());
    assert_eq!(rows(&session, &format!("TABLE {t}")), ["2"]);
}

#[test]
fn an_unknown_feature_is_refused_by_name() {
    let (session, t, folder) = lake(&[]);
    rows(
        &session,
        &format!("CREATE TABLE {t} USING delta AS SELECT 1 AS n"),
    );
    let commit = |version: usize, readers: &str| {
        let protocol = format!(
            r#"{{"protocol":{{"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":[{readers}],"writerFeatures":["novelty"]}}}}"#
        );
        fs::write(
            folder.path().join(format!("_delta_log/{version:020}.json")),
            protocol,
        )
        .unwrap();
    };
    let refusal = |sql: String| try_rows(&session, &sql).unwrap_err().to_string();
    commit(1, "");
    assert_eq!(rows(&session, &format!("TABLE {t}")), ["1"]);
    assert!(refusal(format!("DELETE FROM {t}")).contains("novelty"));
    commit(2, r#""novelty""#);
    assert!(refusal(format!("TABLE {t}")).contains("novelty"));
}
