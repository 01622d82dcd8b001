"""Delta tables through `write`, `writeTo`, `mergeInto` and `read`."""

import uuid

import pytest
from pyspark.errors import PySparkException
from pyspark.sql import functions as F

FIRST = [(1, "a"), (2, "b")]


def rows(frame):
    return sorted(map(tuple, frame.collect()))


@pytest.fixture
def frame(spark):
    return lambda *values, schema="id int, part string": spark.createDataFrame(list(values), schema)


@pytest.fixture
def path(frame, tmp_path):
    path = str(tmp_path / "table")
    frame(*FIRST).write.format("delta").partitionBy("part").save(path)
    return path


@pytest.fixture
def read(spark, path):
    return lambda **options: rows(spark.read.format("delta").options(**options).load(path))


@pytest.fixture
def name(spark):
    name = f"t{uuid.uuid4().hex}"
    yield name
    spark.sql(f"DROP TABLE IF EXISTS {name}")


def detail(spark, table):
    return spark.sql(f"DESCRIBE DETAIL {table}").first()


def test_save_modes_and_versions(frame, path, read):
    more = frame(("c", 3), schema="part string, id int")
    with pytest.raises(PySparkException, match="DELTA_PATH_EXISTS"):
        more.write.save(path, "delta")
    more.write.save(path, "delta", "ignore")
    assert read() == FIRST
    more.write.save(path, "delta", "append")
    assert read() == [*FIRST, (3, "c")]
    more.write.save(path, "delta", "overwrite")
    assert read() == [(3, "c")]
    assert read(versionAsOf=0) == FIRST
    with pytest.raises(PySparkException, match="(?i)timestamp"):
        read(timestampAsOf="2001-01-01")


@pytest.mark.parametrize("mode", ["append", "overwrite", "ignore", "error"])
def test_each_mode_makes_a_missing_table(spark, frame, tmp_path, mode):
    frame(*FIRST).write.format("delta").mode(mode).option("path", str(tmp_path)).save()
    assert rows(spark.read.load(str(tmp_path), "delta")) == FIRST


def test_columns_change_only_if_an_option_says_so(spark, frame, path, read):
    table = f"delta.`{path}`"
    spark.sql(f"ALTER TABLE {table} ADD CONSTRAINT positive CHECK (id > 0)")
    wider = frame((3, "c", 7), schema="id int, part string, n int")
    for mode in ("append", "overwrite"):
        with pytest.raises(PySparkException, match="mergeSchema"):
            wider.write.save(path, "delta", mode)
    wider.write.save(path, "delta", "append", mergeSchema=True)
    frame((4, "d")).write.save(path, "delta", "append")
    assert read() == [(1, "a", None), (2, "b", None), (3, "c", 7), (4, "d", None)]
    wider.drop("part").write.save(path, "delta", "overwrite", overwriteSchema=True)
    assert read() == [(3, 7)]
    assert detail(spark, table).partitionColumns == []
    assert "delta.constraints.positive" in detail(spark, table).properties


def test_an_overwrite_of_some_rows(frame, path, read):
    frame((3, "a")).write.save(path, "delta", "overwrite", replaceWhere="part = 'a'")
    assert read() == [(2, "b"), (3, "a")]
    frame((4, "b")).write.save(path, "delta", "overwrite", partitionOverwriteMode="dynamic")
    assert read() == [(3, "a"), (4, "b")]
    for target in (path, f"{path}_new"):
        with pytest.raises(PySparkException, match="DELTA_REPLACE_WHERE_MISMATCH"):
            frame((5, "b")).write.save(target, "delta", "overwrite", replaceWhere="part = 'a'")
    frame((5, "a")).write.save(f"{path}_new", "delta", "overwrite", replaceWhere="part = 'a'")


@pytest.mark.parametrize(
    ("mode", "options", "refusal"),
    [
        ("append", {"txnAppId": "x"}, "txnAppId"),
        ("append", {"mergeSchema": "yes"}, "true or false"),
        ("append", {"replaceWhere": "id = 3"}, "replaceWhere"),
        ("append", {"overwriteSchema": True}, "overwriteSchema"),
        ("append", {"partitionBy": "id"}, "partitions"),
        ("append", {"delta.appendOnly": "true"}, "properties"),
        ("overwrite", {"partitionOverwriteMode": "some"}, "STATIC or DYNAMIC"),
        ("overwrite", {"partitionOverwriteMode": "dynamic", "overwriteSchema": True}, "dynamic"),
        ("overwrite", {"partitionOverwriteMode": "dynamic", "replaceWhere": "id = 3"}, "dynamic"),
    ],
)
def test_no_option_is_ignored(frame, path, read, mode, options, refusal):
    with pytest.raises(PySparkException, match=refusal):
        frame((3, "c")).write.save(path, "delta", mode, **options)
    assert read() == FIRST


def test_other_formats_leave_the_table_alone(frame, path, read):
    for other in ("parquet", "iceberg"):
        for mode in ("append", "overwrite"):
            with pytest.raises(PySparkException):
                frame((3, "c")).write.save(path, other, mode)
    assert read() == FIRST


def test_save_as_table_and_insert_into(spark, frame, name):
    frame(*FIRST).write.saveAsTable(name, "delta", partitionBy="part")
    frame((3, "c")).write.saveAsTable(name, mode="append")
    other_names = frame((4, "a"), schema="x int, y string")
    other_names.write.option("partitionOverwriteMode", "dynamic").insertInto(name, overwrite=True)
    assert rows(spark.table(name)) == [(2, "b"), (3, "c"), (4, "a")]
    frame((5, "e")).write.saveAsTable(name, "delta", "overwrite")
    assert rows(spark.table(name)) == [(5, "e")]
    assert detail(spark, name).partitionColumns == ["part"]
    assert rows(spark.read.option("versionAsOf", 0).table(name)) == FIRST
    with pytest.raises(PySparkException, match="timestamp|TIMESTAMP"):
        spark.read.option("timestampAsOf", "2001-01-01").table(name).collect()
    with pytest.raises(PySparkException, match="ALREADY_EXISTS"):
        frame((6, "f")).write.saveAsTable(name, "delta")


def test_save_as_table_names_the_table_at_its_path(spark, frame, name, path, read):
    for row in [(3, "c"), (4, "d")]:
        frame(row).write.saveAsTable(name, "delta", "append", path=path)
    assert rows(spark.table(name)) == read() == [*FIRST, (3, "c"), (4, "d")]
    with pytest.raises(PySparkException, match="path"):
        frame((5, "e")).write.saveAsTable(name, "delta", "append", path=f"{path}_other")


def test_delta_as_the_default_format(spark, frame, name, tmp_path):
    spark.conf.set("spark.sql.sources.default", "delta")
    try:
        frame(*FIRST).write.save(str(tmp_path))
        frame(*FIRST).write.saveAsTable(name)
        assert rows(spark.read.load(str(tmp_path))) == FIRST
    finally:
        spark.conf.unset("spark.sql.sources.default")
    assert (tmp_path / "_delta_log").is_dir()
    assert detail(spark, name).format == "delta"


def test_write_to(spark, frame, name):
    with pytest.raises(PySparkException, match="NOT_FOUND"):
        frame(*FIRST).writeTo(name).using("delta").replace()
    frame(*FIRST).writeTo(name).using("delta").partitionedBy("part").tableProperty("team", "x").create()
    frame((3, "c")).writeTo(name).using("delta").append()
    frame((4, "a")).writeTo(name).overwritePartitions()
    frame((2, "z")).writeTo(name).overwrite(F.col("id") == 2)
    assert rows(spark.table(name)) == [(2, "z"), (3, "c"), (4, "a")]
    assert detail(spark, name).properties["team"] == "x"
    frame((5, "e", 1), schema="id int, part string, n int").writeTo(name).option("mergeSchema", "true").append()
    assert spark.table(name).columns == ["id", "part", "n"]
    spark.range(2).writeTo(name).using("delta").replace()
    assert rows(spark.table(name)) == [(0,), (1,)]


def test_merge_into_with_each_kind_of_clause(spark, frame, name):
    frame(*FIRST, (3, "c"), (4, "d")).write.saveAsTable(name, "delta")
    source = frame((1, "drop"), (2, "new"), (5, "e"), (6, "f"))
    merge = source.mergeInto(name, source.id == F.col(f"{name}.id"))
    merge.whenMatched(source.part == "drop").delete().whenMatched().update({"part": F.upper(source.part)})
    merge.whenNotMatched(source.id == 5).insert({"id": source.id * 10, "part": F.lit("x")}).whenNotMatched().insertAll()
    merge.whenNotMatchedBySource(F.col("id") == 3).delete().whenNotMatchedBySource().update({"part": F.lit("old")})
    merge.merge()
    assert rows(spark.table(name)) == [(2, "NEW"), (4, "old"), (6, "f"), (50, "x")]


def test_merge_into_evolves_the_schema_and_refuses_repeats(frame, path, read):
    def merging(source):
        return source.alias("s").mergeInto(f"delta.`{path}`", F.expr("s.id = table.id"))

    with pytest.raises(PySparkException, match="MULTIPLE_SOURCE_ROW"):
        merging(frame((1, "x"), (1, "y"))).whenMatched().updateAll().merge()
    with pytest.raises(PySparkException, match="NON_LAST_MATCHED_CLAUSE_OMIT_CONDITION"):
        merging(frame((1, "x"))).whenMatched().updateAll().whenMatched().delete().merge()
    wider = frame((1, "x", 7), (3, "c", 8), schema="id int, part string, n int")
    merging(wider).whenMatched().updateAll().whenNotMatched().insertAll().withSchemaEvolution().merge()
    assert read() == [(1, "x", 7), (2, "b", None), (3, "c", 8)]
