"""Steps that read rows on the way, keep them or write them. The expected values are Spark's, or computed in Python."""

import datetime
import decimal
import uuid

import pandas as pd
import pytest
from pyspark.errors import AnalysisException
from pyspark.sql import Observation, Row
from pyspark.sql import functions as F


def rows(frame):
    return sorted(map(tuple, frame.collect()), key=repr)


def unrepeatable():
    return F.udf(lambda: uuid.uuid4().int % 10**9, "long").asNondeterministic()()


def test_observe_tells_of_the_very_rows_that_were_read(spark):
    observation = Observation()
    drawn = spark.range(5).select(unrepeatable().alias("n"))
    constants = [decimal.Decimal("1.50"), datetime.date(2024, 2, 29), "x", None, 1.5, True, [1, 2]]
    others = [F.max(F.lit(value)).alias(str(number)) for number, value in enumerate(constants)]
    read = drawn.observe(observation, F.sum("n").alias("total"), *others).select(drawn.n).collect()
    assert list(observation.get.values()) == [sum(row.n for row in read), *constants]
    with pytest.raises(AnalysisException, match="INVALID_OBSERVED_METRICS"):
        drawn.observe(Observation(), F.col("n")).collect()


def test_a_cached_frame_keeps_its_rows_and_its_names(spark):
    left, right = spark.range(3).alias("l"), spark.range(2).withColumn("n", unrepeatable())
    joined = left.join(right, "id", "left").cache()
    first = rows(joined)
    assert rows(joined.select("l.id", right.n)) == first
    joined.createOrReplaceTempView("kept_rows")
    assert rows(spark.table("kept_rows")) == first
    assert rows(joined.unpersist()) != first


def test_a_cached_frame_follows_a_write(spark, tmp_path):
    spark.range(2).write.saveAsTable("growing")
    spark.range(2).write.parquet(path := str(tmp_path / "out"))
    frames = [spark.table("growing").cache(), spark.read.parquet(path).cache()]
    assert [frame.count() for frame in frames] == [2, 2]
    spark.range(3).write.insertInto("growing")
    spark.range(3).write.parquet(path, mode="append")
    assert [frame.count() for frame in frames] == [5, 5]
    spark.catalog.clearCache()
    assert not frames[0].is_cached
    spark.sql("DROP TABLE growing")


def test_transpose(spark):
    frame = spark.createDataFrame([("b", 1, 2.0), (None, 3, 4.0), ("a", 5, None)], "i string, p int, q double")
    assert frame.transpose().collect() == [Row(key="p", a=5.0, b=1.0), Row(key="q", a=None, b=2.0)]
    assert [field.nullable for field in frame.transpose().schema] == [False, True, True]
    with pytest.raises(AnalysisException, match="TRANSPOSE_NO_LEAST_COMMON_TYPE"):
        frame.transpose("p").collect()


def test_frequent_items_has_each_frequent_one(spark):
    frame = spark.range(1000).selectExpr("if(id % 2 = 0, -1, id) AS n")
    [found] = frame.freqItems(["n"], 0.4).first()
    assert -1 in found and len(found) <= 2
    assert frame.limit(0).freqItems(["n"]).first() == Row(n_freqItems=[])


def test_a_sample_with_replacement_repeats_rows_by_poisson(spark):
    sample = spark.range(20_000).sample(True, 2.0, seed=3)
    times = dict(sample.groupBy("id").count().groupBy("count").agg(F.count("*")).collect())
    for count, chance in [(1, 0.2707), (2, 0.2707), (3, 0.1804), (4, 0.0902)]:
        assert times[count] == pytest.approx(20_000 * chance, rel=0.1)


def test_union_by_name_matches_members_by_name(spark):
    left = spark.sql("SELECT named_struct('a', 1, 'b', 'x') s, array(named_struct('a', 1, 'b', 'x')) r")
    right = spark.sql("SELECT array(named_struct('b', 'y', 'a', 2), NULL) r, named_struct('c', 1.5D, 'a', 2L) s")
    assert rows(left.unionByName(right, True)) == [((1, "x", None), [(1, "x")]), ((2, None, 1.5), [(2, "y"), None])]
    with pytest.raises(AnalysisException, match="FIELD_NOT_FOUND"):
        left.unionByName(right).collect()


def test_same_semantics_looks_past_names_but_not_past_values(spark):
    def frame(name, *flags):
        return spark.createDataFrame([(flag,) for flag in flags], [name]).where(name)

    assert frame("a", True).semanticHash() == frame("b", True).semanticHash()
    assert not frame("a", True).sameSemantics(frame("a", False))
    ids = spark.range(5)
    assert not ids.where(ids.id.isin(*range(50))).sameSemantics(ids.where(ids.id.isin(*range(49), 99)))


def test_input_files(spark, tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text("1\n")
    files = spark.read.csv(str(tmp_path)).limit(1).inputFiles()
    assert sorted(files) == [(tmp_path / f"{name}.csv").as_uri() for name in "ab"]


def test_a_frame_of_text_is_a_source(spark):
    def text(*lines):
        return spark.createDataFrame([(line,) for line in lines], "value string").coalesce(1)

    records = text('{"a":\n1}', None, "", '{"b":"x"}')
    assert rows(spark.read.json(records)) == [(1, None), (None, "x"), (None, None)]
    assert rows(spark.read.csv(text("a,b", '1,"x\ny"'), header=True, inferSchema=True)) == [(1, "x\ny")]


def test_a_large_frame_is_uploaded(spark):
    count = 5_000_000
    frame = spark.createDataFrame(pd.DataFrame({"n": range(count)}))
    assert frame.agg(F.count("n"), F.sum("n")).first() == (count, sum(range(count)))


def test_the_catalog_lists_functions(spark):
    spark.sql("CREATE FUNCTION twice(x INT) RETURNS INT RETURN 2 * x")
    spark.udf.register("twice_in_python", lambda x: 2 * x)
    listed = {own.name: (own.catalog, own.namespace, own.isTemporary) for own in spark.catalog.listFunctions()}
    assert listed["twice"] == ("spark_catalog", ["default"], False)
    assert listed["abs"] == listed["twice_in_python"] == (None, None, True)
    for name in ("twice", "abs", "twice_in_python"):
        assert spark.catalog.getFunction(name).isTemporary == listed[name][2]
    spark.sql("DROP FUNCTION twice")


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_an_external_table_is_made_once_and_follows_its_path(spark, tmp_path):
    spark.range(2).write.parquet(path := str(tmp_path / "out"))
    assert spark.catalog.createExternalTable("outside", path).count() == 2
    spark.catalog.cacheTable("outside")
    assert spark.table("outside").count() == 2
    for file in (tmp_path / "out").glob("*.parquet"):
        file.unlink()
    spark.catalog.refreshByPath(path)
    assert spark.table("outside").count() == 0
    spark.sql("DROP TABLE outside")


def test_write_to(spark):
    """Spark has all modes but `create` only for tables such as Delta's. The rows are those that its manual says."""

    def writer(*given):
        return spark.createDataFrame(given, "day int, n int").writeTo("days")

    def stored():
        return rows(spark.table("days").select("day", "n"))

    with pytest.raises(AnalysisException, match="TABLE_OR_VIEW_NOT_FOUND"):
        writer((1, 1)).replace()
    writer((1, 1), (2, 2)).partitionedBy("day").createOrReplace()
    writer((2, 3), (None, 4)).append()
    assert stored() == [(1, 1), (2, 2), (2, 3), (None, 4)]
    writer((2, 5)).overwritePartitions()
    assert stored() == [(1, 1), (2, 5), (None, 4)]
    writer((3, 6)).overwrite(F.col("day") > 1)
    assert stored() == [(1, 1), (3, 6), (None, 4)]
    writer((7, 7)).replace()
    assert stored() == [(7, 7)]
    spark.sql("DROP TABLE days")
