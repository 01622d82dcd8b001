"""Nullability, metadata and the text of schemas. The expected values are Spark's."""

import pytest
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, IntegerType, StringType, StructField, StructType

NOTE = {"k": 1}
MEMBERS = StructType([StructField("x", IntegerType(), False, NOTE)])
SCHEMA = StructType([StructField("a", IntegerType(), False, NOTE), StructField("s", MEMBERS, False)]).add("t", "string")


@pytest.fixture
def frame(spark):
    # The step keeps the client from answering with the schema that it sent.
    return spark.createDataFrame([(1, (2,), "x")], SCHEMA).select("*")


def metadata(frame):
    return [field.metadata for field in frame.schema]


def test_metadata_follows_a_column_and_no_computed_value(frame):
    assert frame.schema == SCHEMA
    picked = frame.select("a", frame.a.alias("b"), "s.x", frame.a.cast("int"), (frame.a + 1).alias("c"))
    assert metadata(picked) == [NOTE, NOTE, NOTE, {}, {}]
    assert metadata(frame.groupBy("a").agg(F.max("a").alias("most", metadata={"z": 2}))) == [NOTE, {"z": 2}]
    assert metadata(frame.withMetadata("t", {"z": 2}).withColumn("u", F.col("t"))) == [NOTE, {}, {"z": 2}, {}]
    assert metadata(frame.withMetadata("a", {}).union(frame).distinct()) == [{}, {}, {}]
    assert frame.select(F.struct("a").alias("z")).schema[0].dataType["a"].metadata == NOTE


def test_a_readers_schema_keeps_its_metadata(spark, tmp_path):
    (tmp_path / "a.csv").write_text("1,x\n")
    schema = StructType([StructField("a", IntegerType(), True, NOTE), StructField("t", StringType())])
    assert spark.read.csv(str(tmp_path), schema).schema == schema


@pytest.mark.parametrize(
    ("is_nullable", "expressions"),
    [
        (False, ["s.x", "cast(a AS decimal(10, 0))", "a + 1.5", "concat_ws(',', t)", "greatest(a, NULL)"]),
        (False, ["repeat('x', a)", "current_date()", "explode(array(a))", "transform(array(a), v -> v + 1)"]),
        (True, ["cast(a AS decimal(9, 0))", "cast(0 AS decimal(10, 2))", "cast('1' AS int)", "a / 2", "round(1.5)"]),
        (True, ["explode_outer(array(a))", "array_contains(array(t), 'x')", "upper(t)"]),
    ],
)
def test_nullability(frame, is_nullable, expressions):
    assert [sql for sql in expressions if frame.selectExpr(sql).schema[0].nullable != is_nullable] == []


def test_with_field_leaves_the_other_members_as_they_were(frame):
    changed = frame.select(frame.s.withField("y", frame.t).alias("s")).schema[0]
    assert changed == StructField("s", StructType([*MEMBERS, StructField("y", StringType())]), False)


def test_to_ddl(spark):
    schema = StructType().add("a b", "integer", False, {"comment": "it's"}).add("c", ArrayType(MEMBERS))
    assert schema.toDDL() == r"`a b` INT NOT NULL COMMENT 'it\'s',c ARRAY<STRUCT<x: INT NOT NULL>>"


def test_from_ddl_is_its_reverse(spark):
    schema = StructType().add("a", "integer", False, {"comment": "it's"})
    schema.add("c", ArrayType(StructType().add("x", "integer", False)))
    assert StructType.fromDDL(schema.toDDL()) == schema
