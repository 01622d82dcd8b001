"""Python functions that give rows. Each expected value is computed in Python, and Spark gives the same."""

import itertools
import math
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa
import pytest
from pyspark.errors import PythonException
from pyspark.sql import functions as F
from pyspark.sql.types import StructType
from pyspark.sql.udtf import AnalyzeResult, OrderingColumn, PartitioningColumn, SkipRestOfInputTableException

SALES = [("b", 3), ("a", 1), (None, 7), ("b", 2), ("a", 5), (None, 4), ("b", 9)]


def rows(frame):
    return sorted(map(tuple, frame.collect()), key=repr)


def amounts_by_shop():
    return {shop: sorted(amount for own, amount in SALES if own == shop) for shop, _ in SALES}


@pytest.fixture
def sales(spark):
    frame = spark.createDataFrame(SALES, "shop string, amount int")
    frame.createOrReplaceTempView("sales")
    return frame


def test_a_udtf_sees_every_row_beside_it(spark):
    @F.udtf(returnType="n int")
    class Count:
        def eval(self, end):
            yield from ((n,) for n in range(end))

    ends = spark.createDataFrame([(2,), (0,), (2,)], "last int")
    inner = [(2, 0), (2, 0), (2, 1), (2, 1)]
    assert rows(ends.lateralJoin(Count(F.col("last").outer()).alias("c")).select("last", "c.n")) == inner
    spark.udtf.register("count_to", Count)
    # In Spark even a left join loses the row for which a UDTF gives none.
    assert rows(spark.sql("SELECT * FROM {ends} LEFT JOIN LATERAL count_to(last)", ends=ends)) == inner


def test_a_udtf_gets_each_partition_in_order(spark, sales):
    @F.udtf(returnType="shop string, amounts array<int>")
    class First:
        def __init__(self):
            self.seen = []

        def eval(self, row, most):
            self.seen.append(row)
            if len(self.seen) == most:
                raise SkipRestOfInputTableException()

        def terminate(self):
            yield self.seen[0].shop, [row.amount for row in self.seen]

    expected = sorted(((shop, amounts[::-1][:2]) for shop, amounts in amounts_by_shop().items()), key=repr)
    table = sales.asTable().partitionBy("shop").orderBy(F.desc("amount"))
    assert rows(First(table, F.lit(2))) == expected
    spark.udtf.register("first_of", First)
    call = "first_of(most => 2, row => TABLE(SELECT * FROM sales) PARTITION BY upper(shop) ORDER BY amount DESC)"
    assert rows(spark.sql(f"SELECT * FROM {call}")) == expected


def test_analyze_chooses_the_columns_and_the_partitions(spark, sales):
    @dataclass
    class Chosen(AnalyzeResult):
        separator: str = ""

    @F.udtf
    class Joined:
        def __init__(self, chosen):
            self.separator, self.amounts = chosen.separator, []

        @staticmethod
        def analyze(table, name):
            schema = StructType().add(name.value, table.dataType["shop"].dataType)
            keys = {"partitionBy": [PartitioningColumn("shop")], "orderBy": [OrderingColumn("amount")]}
            return Chosen(schema, separator="+", **keys)

        def eval(self, row, name):
            self.amounts.append(str(row.amount))

        def terminate(self):
            yield (self.separator.join(self.amounts),)

    spark.udtf.register("joined", Joined)
    result = spark.sql("SELECT * FROM joined(TABLE(sales), 'sum')")
    assert result.columns == ["sum"]
    assert rows(result) == sorted(("+".join(map(str, amounts)),) for amounts in amounts_by_shop().values())


def test_an_arrow_udtf_gets_batches(sales):
    @F.arrow_udtf(returnType="amount int")
    class Amounts:
        def eval(self, batch):
            yield pa.table({"amount": batch.column("amount")})

    assert rows(Amounts(sales.asTable())) == sorted((amount,) for _, amount in SALES)


def test_an_exception_in_a_udtf_fails_one_query(spark):
    @F.udtf(returnType="n int")
    class Divide:
        def eval(self, by):
            yield (6 // by,)

    with pytest.raises(PythonException, match="ZeroDivisionError"):
        Divide(F.lit(0)).collect()
    assert rows(Divide(F.lit(2))) == [(3,)]


def test_a_mapping_is_called_once_for_all_batches(spark):
    def total(frames):
        yield pd.DataFrame({"total": [sum(frame.id.sum() for frame in frames)]})

    assert rows(spark.range(50_000).coalesce(1).mapInPandas(total, "total long")) == [(sum(range(50_000)),)]


def test_a_mapping_is_read_only_as_far_as_needed(spark):
    def endless(batches):
        yield from itertools.repeat(pa.record_batch({"id": list(range(1000))}))

    assert len(spark.range(1).mapInArrow(endless, "id long").take(5)) == 5


def test_groups_span_batches_and_equal_keys_meet(spark):
    def size(key, frame):
        return pd.DataFrame({"is_nan": [math.isnan(key[0])], "size": [len(frame)]})

    keyed = spark.range(30_000).select(F.expr("array(0D, -0D, double('NaN'))[int(id % 3)]").alias("key"))
    sizes = keyed.groupBy("key").applyInPandas(size, "is_nan boolean, size long")
    assert rows(sizes) == [(False, 20_000), (True, 10_000)]


def test_a_cogroup_has_the_keys_of_both_sides(spark, sales):
    def sizes(key, left, right):
        return pd.DataFrame([(key[0], len(left), len(right), ",".join(right.columns))])

    shops = spark.createDataFrame([("a", 1.5), ("c", 2.5)], "shop string, rent double")
    both = sales.groupBy("shop").cogroup(shops.groupBy("shop"))
    found = rows(both.applyInPandas(sizes, "shop string, sales long, rents long, names string"))
    assert [row[:3] for row in found] == [("a", 2, 1), ("b", 3, 0), ("c", 0, 1), (None, 2, 0)]
    assert {row[3] for row in found} == {"shop,rent"}


def test_foreach_runs_for_each_row(sales, tmp_path):
    sales.foreach(lambda row: (tmp_path / str(row.amount)).touch())
    assert sorted(int(path.name) for path in tmp_path.iterdir()) == sorted(amount for _, amount in SALES)


def test_sql_calls_a_python_aggregate_and_passes_keywords(spark, sales):
    @F.pandas_udf("long")
    def spread(values: pd.Series) -> int:
        return values.max() - values.min()

    spark.udf.register("spread", spread)
    spark.udf.register("minus", lambda a, b: a - b, "long")
    expected = sorted(((shop, own[-1] - own[0]) for shop, own in amounts_by_shop().items()), key=repr)
    assert rows(spark.sql("SELECT shop, spread(amount) FROM sales GROUP BY shop")) == expected
    assert rows(spark.sql("SELECT minus(a => 5, b => 2), minus(b => 5, a => 2)")) == [(3, -3)]
