"""`diagnose`, `compare`, `suggest_join` and `summarize`."""

import pytest
import tenon_sql
from pyspark.errors import PySparkException
from pyspark.sql import functions as F

pytestmark = pytest.mark.filterwarnings("error::tenon_sql.JoinWarning")


@pytest.fixture
def old(spark):
    return spark.createDataFrame([(1, "a", 1.0), (2, "a", 2.0), (3, None, 3.0)], "id int, kind string, price double")


@pytest.fixture
def new(spark):
    return spark.createDataFrame([(1, "a", 1.0), (2, "a", 2.01), (4, "b", 4.0)], "id int, kind string, price double")


def counts(comparison):
    return [comparison.figures[f"{name}_rows"] for name in ("same", "changed", "left_only", "right_only")]


def test_diagnose_names_the_repeated_key_and_says_more_if_asked(old, new, capsys):
    joined = old.join(new, old.kind == new.kind)
    tenon_sql.diagnose(joined)
    short = capsys.readouterr().out
    tenon_sql.diagnose(joined, extended=True)
    assert "'a'" in short
    assert "many-to-many" in short
    assert len(capsys.readouterr().out) > len(short)


def test_compare_counts_lists_and_fails(old, new):
    comparison = tenon_sql.compare(old, new, key="id")
    assert counts(comparison) == [1, 1, 1, 1]
    assert not comparison
    assert sorted(row.id for row in comparison.rows.collect()) == [2, 3, 4]
    assert comparison.rows.where("id > 2").count() == 2
    with pytest.raises(AssertionError, match="price"):
        comparison.assert_same()
    assert counts(tenon_sql.compare(old, new, key=["id", "kind"], tolerance=0.1)) == [2, 0, 1, 1]


def test_compare_without_a_key_takes_multisets(old):
    tenon_sql.compare(old, old.orderBy(F.desc("id"))).assert_same()
    assert tenon_sql.compare(old, old).rows.count() == 0
    assert tenon_sql.compare(old, old.union(old)).figures["right_only_rows"] == 3


def test_the_rows_of_a_repeated_key_draw_no_warning(old, new):
    assert tenon_sql.compare(old, new, key="kind").rows.collect()


def test_compare_refuses_a_wrong_key_or_tolerance(old, new):
    with pytest.raises(PySparkException, match="nope"):
        tenon_sql.compare(old, new, key="nope")
    with pytest.raises(PySparkException, match="tolerance"):
        tenon_sql.compare(old, new, key="id", tolerance=-1)


def test_a_suggested_condition_joins_the_frames(spark):
    customers = spark.range(50).selectExpr("concat('C', id) AS code")
    orders = spark.range(200).selectExpr("id", "concat('C', id % 50) AS buyer")
    assert tenon_sql.suggest_join(orders, customers).first().condition == "a.buyer = b.code"
    orders, customers = orders.alias("o"), customers.alias("c")
    condition = tenon_sql.suggest_join(orders, customers).first().condition
    assert orders.join(customers, F.expr(condition)).count() == 200


def test_summarize_gives_a_row_for_each_column(old):
    summary = tenon_sql.summarize(old).select("column", "nulls", "distinct", "could_be_key")
    assert list(map(tuple, summary.collect())) == [("id", 0, 3, True), ("kind", 1, 1, False), ("price", 0, 3, True)]
