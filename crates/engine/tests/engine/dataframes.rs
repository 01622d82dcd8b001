//! Each DataFrame prints the table that its SQL does.

use std::sync::Arc;

use tenon_engine::arrow::array::{ArrayRef, DictionaryArray, RecordBatch, UInt8Array};
use tenon_engine::arrow::datatypes::Int8Type;
use tenon_engine::{
    DataFrame, ExplainMode, FileFormat, JoinType, Session, Window, broadcast, call, col, count_all,
    expr, lit, when,
};

use super::{rows, session};

fn tables(session: &Session) -> [DataFrame; 2] {
    let left = session.create_data_frame(
        ["k", "x"],
        [
            [Some(1), Some(10)],
            [Some(2), Some(20)],
            [Some(2), Some(21)],
            [None, Some(30)],
        ],
    );
    let right = session.create_data_frame(["k", "y"], [[2, 200], [3, 300]]);
    [(left, "l"), (right, "r")].map(|(frame, name)| {
        frame.create_or_replace_temp_view(name).unwrap();
        frame.alias(name)
    })
}

fn assert_same(session: &Session, frame: &DataFrame, sql: &str) {
    assert_eq!(
        frame.show_string(100).unwrap(),
        session.sql(sql).unwrap().show_string(100).unwrap(),
        "{sql}"
    );
}

#[test]
fn each_join_prints_the_table_of_its_sql() {
    let session = session(&[]);
    let [left, right] = tables(&session);
    for (how, words) in [
        ("inner", "INNER"),
        ("left_outer", "LEFT"),
        ("right", "RIGHT"),
        ("outer", "FULL"),
        ("cross", "CROSS"),
        ("leftsemi", "SEMI"),
        ("left_anti", "ANTI"),
    ] {
        let how: JoinType = how.parse().unwrap();
        assert_same(
            &session,
            &left.join(&right, "k", how),
            &format!("SELECT * FROM l {words} JOIN r USING (k)"),
        );
        assert_same(
            &session,
            &left.join(&right, col("l.k").lt(col("r.k")), how),
            &format!("SELECT * FROM l {words} JOIN r ON l.k < r.k"),
        );
    }
    assert_same(
        &session,
        &left.cross_join(&right),
        "SELECT * FROM l CROSS JOIN r",
    );
    assert!(
        broadcast(&left)
            .join(&right, "k", JoinType::Inner)
            .explain(ExplainMode::Simple)
            .unwrap()
            .contains("BuildLeft")
    );
}

#[test]
fn each_transformation_prints_the_table_of_its_sql() {
    let session = session(&[]);
    let [left, right] = tables(&session);
    let number =
        call("row_number", [""; 0]).over(Window::partition_by(["k"]).order_by([col("x").desc()]));
    for (frame, sql) in [
        (
            left.select([col("x") + 1, expr("k * 2 AS twice")])
                .filter(!col("twice").isin([2])),
            "SELECT x + 1, k * 2 AS twice FROM l WHERE k <> 1",
        ),
        (
            left.with_column("K", col("x").cast("string"))
                .with_column("z", lit("z")),
            "SELECT string(x) AS K, x, 'z' AS z FROM l",
        ),
        (
            left.join(&right, col("l.k").eq(col("r.k")), JoinType::Left)
                .drop(["r.k", "x", "absent"]),
            "SELECT l.k, y FROM l LEFT JOIN r USING (k)",
        ),
        (
            left.group_by(["k"])
                .agg([call("sum", ["x"]), count_all()])
                .order_by([col("k").desc().nulls_first()]),
            "SELECT k, sum(x), count(*) FROM l GROUP BY k ORDER BY k DESC NULLS FIRST",
        ),
        (
            left.select(["k"])
                .union(&right.select(["k"]))
                .distinct()
                .order_by(["k"])
                .limit(3),
            "SELECT k FROM l UNION SELECT k FROM r ORDER BY k LIMIT 3",
        ),
        (
            left.drop_duplicates(["k"])
                .group_by(["k"])
                .count()
                .order_by(["k"]),
            "SELECT DISTINCT k, 1L AS count FROM l ORDER BY k",
        ),
        (
            left.select([number.alias("n")]),
            "SELECT row_number() OVER (PARTITION BY k ORDER BY x DESC) AS n FROM l",
        ),
        (
            left.select([when(col("k").is_null(), 0).otherwise("x")])
                .cache()
                .unwrap(),
            "SELECT CASE WHEN k IS NULL THEN 0 ELSE x END FROM l",
        ),
    ] {
        assert_same(&session, &frame, sql);
    }
}

#[test]
fn an_ambiguous_column_in_a_self_join_is_an_error() {
    let [left, _] = tables(&session(&[]));
    for condition in [col("k").eq(col("k")), col("l.k").eq(col("l.k"))] {
        assert_eq!(
            left.join(&left, condition, JoinType::Inner)
                .count()
                .unwrap_err()
                .class(),
            "AMBIGUOUS_REFERENCE"
        );
    }
}

#[test]
fn arrow_batches_go_in_and_come_out() {
    let session = session(&[]);
    let names: DictionaryArray<Int8Type> = ["a", "b", "a"].into_iter().collect();
    let batch = RecordBatch::try_from_iter([
        ("name", Arc::new(names) as ArrayRef),
        ("n", Arc::new(UInt8Array::from(vec![1, 2, 255]))),
    ])
    .unwrap();
    let collected = session
        .read_batches(&batch.schema(), [batch.clone(), batch])
        .collect()
        .unwrap();
    session
        .read_batches(&collected[0].schema(), collected)
        .create_or_replace_temp_view("t")
        .unwrap();
    assert_eq!(
        rows(
            &session,
            "SELECT name, sum(n) FROM t GROUP BY name ORDER BY name"
        ),
        ["a,512", "b,4"]
    );

    // A stream that is not read to its end holds up no other query.
    let mut endless = session.range(i64::MAX).stream().unwrap();
    assert!(endless.next().unwrap().unwrap().num_rows() > 0);
    assert_eq!(
        session.range(3).show_string(1).unwrap(),
        "+---+\n|id |\n+---+\n|0  |\n+---+\nonly showing top 1 row\n"
    );
}

#[test]
fn a_write_has_a_file_for_each_partition_and_replaces_only_when_asked() {
    let session = session(&[]);
    let folder = tempfile::tempdir().unwrap();
    let frame = session.range(1000).repartition(4, ["id"]);
    let path = folder.path().join("ids");
    assert_eq!(
        frame.write().folder(&path, FileFormat::Parquet).unwrap(),
        1000
    );
    assert_eq!(
        path.read_dir()
            .unwrap()
            .filter(|entry| entry
                .as_ref()
                .unwrap()
                .path()
                .extension()
                .is_some_and(|end| end == "parquet"))
            .count(),
        4
    );
    assert_eq!(
        frame
            .write()
            .folder(&path, FileFormat::Parquet)
            .unwrap_err()
            .class(),
        "PATH_ALREADY_EXISTS"
    );
    assert_eq!(
        session
            .read(&path)
            .filter(col("id").lt(10))
            .write()
            .overwrite()
            .folder(&path, FileFormat::Parquet)
            .unwrap(),
        10
    );
    assert_eq!(session.read(&path).count().unwrap(), 10);
}

#[test]
fn a_column_of_a_frame_tells_the_sides_apart() {
    let session = session(&[]);
    let _ = tables(&session);
    let left = session.table("l");
    let right = session.table("r").filter(col("y").gt(0));
    let joined = left.join(&right, left.col("k").eq(right.col("k")), JoinType::Full);
    assert_same(
        &session,
        &joined
            .drop_column(left.col("k"))
            .order_by([left.col("x"), right.col("y")]),
        "SELECT x, r.k, y FROM l FULL JOIN r ON l.k = r.k ORDER BY x, y",
    );
    assert_same(
        &session,
        &joined
            .select([right.col("*")])
            .order_by([left.col("x"), right.col("y")]),
        "SELECT r.* FROM l FULL JOIN r ON l.k = r.k ORDER BY x, y",
    );

    let class = |frame: DataFrame| frame.schema().unwrap_err().class().to_string();
    let with_itself = left.join(&left, left.col("k").eq(left.col("k")), JoinType::Inner);
    assert_eq!(class(with_itself), "AMBIGUOUS_COLUMN_REFERENCE");
    assert_eq!(
        class(left.select([right.col("k")])),
        "CANNOT_RESOLVE_DATAFRAME_COLUMN"
    );
}
