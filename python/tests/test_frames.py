"""DataFrames, files and users' functions. Each expected value is computed in Python, or is Spark's error class."""

import os
import threading
import time

import pandas as pd
import pytest
import tenon_sql
from pyspark.errors import AnalysisException, PySparkException, PythonException, UnsupportedOperationException
from pyspark.sql import Window
from pyspark.sql import functions as F

ORDERS = [(1, "a", 10), (2, "a", 20), (3, "b", 40), (4, None, 80)]
CUSTOMERS = [("a", "Ann"), ("a", "Ann again"), ("b", "Bo")]


def rows(frame):
    return sorted(map(tuple, frame.collect()), key=repr)


@pytest.fixture
def orders(spark):
    return spark.createDataFrame(ORDERS, "id int, customer string, amount int")


@pytest.fixture
def customers(spark):
    return spark.createDataFrame(CUSTOMERS, "customer string, name string")


@pytest.mark.filterwarnings("ignore::tenon_sql.JoinWarning")
def test_a_column_of_a_frame_passes_a_union_and_distinct(orders, customers):
    both = orders.union(orders.where("false")).distinct()
    joined = both.join(customers, orders.customer == customers.customer).select(orders.id, customers.name)
    expected = [(id, name) for id, key, _ in ORDERS for own, name in CUSTOMERS if key == own]
    assert rows(joined) == sorted(expected, key=repr)


def test_a_replaced_column_is_not_taken_for_the_new_one(orders):
    with pytest.raises(AnalysisException, match="CANNOT_RESOLVE_DATAFRAME_COLUMN"):
        orders.withColumn("amount", F.lit(0)).select(orders.amount).collect()


def test_a_filter_reads_a_column_that_the_select_left_out(orders):
    assert rows(orders.select("id").where(orders.amount > 30)) == [(3,), (4,)]


def test_the_parts_of_a_split_are_the_whole(spark):
    parts = spark.range(20_000).randomSplit([1.0, 2.0, 1.0], seed=7)
    ids = [[row.id for row in part.collect()] for part in parts]
    assert sorted(id for part in ids for id in part) == list(range(20_000))
    assert 9_500 < len(ids[1]) < 10_500


def test_a_join_that_inflates_a_total_warns_at_the_users_line(orders, customers):
    total = orders.join(customers, "customer").agg(F.sum("amount"))
    with pytest.warns(tenon_sql.JoinWarning) as caught:
        total.collect()
    assert {warning.filename for warning in caught} == {__file__}


@pytest.mark.filterwarnings("error::tenon_sql.FileWarning")
def test_an_overwrite_leaves_no_old_partition(spark, orders, tmp_path):
    path = str(tmp_path / "out")
    orders.write.partitionBy("customer").parquet(path)
    orders.where("id = 3").write.mode("overwrite").partitionBy("customer").parquet(path)
    orders.where("id = 1").write.mode("append").partitionBy("customer").parquet(path)
    assert rows(spark.read.parquet(path)) == [(1, 10, "a"), (3, 40, "b")]
    assert [table for table in spark.catalog.listTables() if not table.isTemporary] == []


def test_a_write_of_another_layout_changes_nothing(spark, orders, tmp_path):
    path = str(tmp_path / "out")
    orders.write.parquet(path)
    with pytest.raises(AnalysisException, match="CONFLICTING_DIRECTORY_STRUCTURES"):
        orders.write.mode("overwrite").partitionBy("customer").parquet(path)
    assert rows(spark.read.parquet(path)) == ORDERS


def test_an_append_must_agree_with_its_table(spark, orders):
    orders.write.saveAsTable("kept")
    for writer in (orders.write.format("csv"), orders.write.partitionBy("customer")):
        with pytest.raises(AnalysisException, match="TABLE_LAYOUT_MISMATCH"):
            writer.mode("append").saveAsTable("kept")
    assert rows(spark.table("kept")) == ORDERS
    spark.sql("DROP TABLE kept")


def test_agg_gives_one_row_even_of_constants(orders):
    assert rows(orders.agg(F.lit(1))) == rows(orders.limit(0).agg(F.lit(1))) == [(1,)]


def test_a_missing_one_of_several_paths_is_an_error(spark, orders, tmp_path):
    orders.write.json(str(tmp_path / "there"))
    with pytest.raises(AnalysisException, match="PATH_NOT_FOUND"):
        spark.read.json([str(tmp_path / "there"), str(tmp_path / "gone")]).collect()


def test_a_name_stays_a_name(spark):
    assert not spark.catalog.tableExists("x; DROP DATABASE default")
    assert spark.sql("SELECT :text", {"text": "' OR ''='"}).first()[0] == "' OR ''='"


def test_two_lambdas_are_two_functions(spark):
    plus, minus = F.udf(lambda n: n + 1, "long"), F.udf(lambda n: n - 1, "long")
    assert rows(spark.range(1).select(plus("id"), minus("id"))) == [(1, -1)]


def test_a_python_aggregate_sees_its_group_and_its_window(orders):
    @F.pandas_udf("long")
    def spread(values: pd.Series) -> int:
        return values.max() - values.min()

    assert rows(orders.groupBy("customer").agg(spread("amount"))) == [("a", 10), ("b", 0), (None, 0)]
    pairs = Window.orderBy("id").rowsBetween(-1, 0)
    assert rows(orders.select("id", spread("amount").over(pairs))) == [(1, 0), (2, 10), (3, 20), (4, 40)]


def test_what_a_function_prints_does_no_harm(spark):
    assert spark.range(1).select(F.udf(lambda n: print("noise") or "ok")("id")).first()[0] == "ok"


def test_an_exception_comes_with_its_traceback(spark):
    with pytest.raises(PythonException, match=r"(?s)Traceback.*ZeroDivisionError"):
        spark.range(1).select(F.udf(lambda n: 1 // n)("id")).collect()


def test_a_worker_that_dies_fails_one_query(spark):
    with pytest.raises(PySparkException, match="PYTHON_WORKER_CRASHED"):
        spark.range(1).select(F.udf(lambda n: os._exit(1))("id")).collect()
    assert spark.range(1).select(F.udf(lambda n: "alive")("id")).first()[0] == "alive"


def test_a_worker_that_hangs_can_be_interrupted(spark):
    def interrupt():
        while not spark.interruptAll():
            time.sleep(0.5)

    threading.Timer(2, interrupt).start()
    with pytest.raises(PySparkException, match="OPERATION_CANCELED"):
        spark.range(1).select(F.udf(lambda n: time.sleep(3600))("id")).collect()


def test_streaming_is_refused_by_name(spark):
    with pytest.raises(UnsupportedOperationException, match="streaming"):
        spark.readStream.format("rate").load().collect()
