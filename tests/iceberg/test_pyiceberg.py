"""Tables that PyIceberg writes: finding them, their past, and skipping their files."""

import datetime as dt
import gzip
import shutil
import time
import uuid
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest
from pyiceberg.catalog.memory import InMemoryCatalog
from pyiceberg.types import StringType


@pytest.fixture
def create(tmp_path):
    catalog = InMemoryCatalog("lake", warehouse=f"file://{tmp_path}")
    catalog.create_namespace("db")

    def create(schema, **options):
        return catalog.create_table(f"db.t{uuid.uuid4().hex}", schema, location=f"file://{tmp_path}/t", **options)

    return create


def numbers(*values):
    return pa.table({"n": pa.array(values, pa.int64())})


@pytest.fixture
def table(create):
    """Three commits, which add 1, 2 and 3."""
    table = create(numbers().schema)
    for n in (1, 2, 3):
        table.append(numbers(n))
        time.sleep(0.005)
    return table


def local(location: str) -> Path:
    return Path(location.removeprefix("file://"))


def total(tenon, relation="iceberg.`t`"):
    return tenon.rows(f"SELECT sum(n) FROM {relation}")[0][0]


def test_every_way_to_name_it(tenon, table):
    assert total(tenon, "'t'") == total(tenon, f"iceberg.`{table.metadata_location}`") == 6
    assert total(tenon, f"iceberg.`{table.metadata.metadata_log[-1].metadata_file}`") == 3
    tenon.rows("CREATE TABLE stored USING iceberg LOCATION 't'")
    table.append(numbers(4))
    assert total(tenon, "stored") == 10
    for statement in ("INSERT INTO stored VALUES (1)", "DELETE FROM stored", "INSERT INTO iceberg.`t` VALUES (1)"):
        assert "Iceberg" in tenon.error(statement)
    assert "no Iceberg table" in tenon.error("FROM iceberg.`t/data`")


def test_a_key_among_the_properties_is_not_shown(tenon, create):
    create(numbers().schema, properties={"s3.secret-access-key": "hunter2"})
    tenon.rows("CREATE TABLE t USING iceberg LOCATION 't'")
    shown = str(tenon.rows("SHOW TBLPROPERTIES t; DESCRIBE EXTENDED t; SHOW CREATE TABLE t"))
    assert "s3.secret-access-key" in shown and "hunter2" not in shown


@pytest.mark.parametrize(
    "values",
    [
        pa.array([True, False]),
        pa.array([1.5, -2.25], pa.float32()),
        pa.array([dt.time(1, 2, 3, 4), dt.time(0)]),
        pa.array([b"ab", b"\xff\x00"], pa.binary(2)),
        pa.array([Decimal("-1.00"), Decimal(10**27)], pa.decimal128(30, 2)),
        pa.array([dt.datetime(1969, 12, 31, 23), dt.datetime(2024, 1, 1)], pa.timestamp("us", "UTC")),
    ],
    ids=lambda values: str(values.type),
)
def test_a_partition_has_the_value_that_its_rows_have(tenon, create, values):
    table = create(pa.schema({"part": values.type, "copy": values.type}))
    table.update_spec().add_identity("part").commit()
    table.append(pa.table({"part": values, "copy": values}))
    assert tenon.rows("SELECT count(DISTINCT part) FROM 't' WHERE part = copy") == [(2,)]


def test_a_moved_table_with_compressed_metadata_and_a_stale_hint(tenon, table, tmp_path):
    newest = local(table.metadata_location)
    compressed = newest.with_name(newest.name.replace(".metadata", ".gz.metadata"))
    compressed.write_bytes(gzip.compress(newest.read_bytes()))
    newest.unlink()
    newest.with_name("version-hint.text").write_text("1")
    shutil.move(tmp_path / "t", tmp_path / "new place")
    assert total(tenon, "'new place'") == 6


def test_two_lines_of_history_are_refused(tenon, table, create):
    newest = local(table.metadata_location)
    rival = shutil.copy(newest, newest.with_name(f"00003-{uuid.uuid4()}.metadata.json"))
    assert "ICEBERG_AMBIGUOUS_METADATA" in tenon.error("FROM 't'")
    newest.with_name("version-hint.text").write_text(newest.name)
    assert total(tenon) == 6
    table.append(numbers(4))
    assert total(tenon) == 10
    rival.unlink()
    create(numbers().schema).append(numbers(100))
    assert "ICEBERG_AMBIGUOUS_METADATA" in tenon.error("FROM 't'")


def test_the_past(tenon, table):
    first, second, _ = table.snapshots()
    table.manage_snapshots().create_tag(first.snapshot_id, "old").create_branch(second.snapshot_id, "side").commit()
    table.update_schema().add_column("note", StringType()).commit()
    table.manage_snapshots().rollback_to_snapshot(first.snapshot_id).commit()
    rows = "SELECT * FROM iceberg.`t` {} ORDER BY n".format
    assert tenon.rows(rows("VERSION AS OF 'old'")) == [(1,)]
    assert tenon.rows(rows("VERSION AS OF 'side'")) == [(1, None), (2, None)]
    assert tenon.rows(rows(f"TIMESTAMP AS OF timestamp_millis({second.timestamp_ms})")) == [(1,), (2,)]
    assert tenon.rows(rows(f"TIMESTAMP AS OF timestamp_millis({second.timestamp_ms - 1})")) == [(1,)]
    assert tenon.rows(rows("TIMESTAMP AS OF '2999-01-01'")) == [(1,)]
    for clause in ("TIMESTAMP AS OF '2001-01-01'", "VERSION AS OF 7", "VERSION AS OF 'none'"):
        assert "ICEBERG_SNAPSHOT_NOT_FOUND" in tenon.error(rows(clause))


DAYS = [dt.date(1967, 12, 31), dt.date(1970, 1, 1), dt.date(2024, 2, 29), dt.date(2026, 12, 31)]
MOMENTS = [dt.datetime.combine(day, at) for day, at in zip(DAYS, [dt.time.max, dt.time.min] * 2, strict=True)]
DECIMALS = pa.array(map(Decimal, ["-1.29", "-1.28", "0.00", "1.27", "1.28", "99999.99"]), pa.decimal128(9, 2))
WORDS = pa.array(["a", "ab", "xyz", "éèê", "more than twelve bytes"])
SKIPPING = [
    *[(transform, pa.array(DAYS)) for transform in ("year", "month", "day", "bucket[64]", "identity")],
    *[(transform, pa.array(MOMENTS)) for transform in ("year", "month", "day", "hour", "bucket[64]", "identity")],
    *[(transform, pa.array([-11, -10, 0, 19], pa.int32())) for transform in ("truncate[10]", "bucket[64]")],
    *[(transform, DECIMALS) for transform in ("truncate[10]", "bucket[64]", "identity")],
    *[(transform, WORDS) for transform in ("truncate[2]", "bucket[64]")],
    *[(None, values) for values in (WORDS, DECIMALS, pa.array(MOMENTS), pa.array([-(2**62), 5, 2**62]))],
]


def literal(value) -> str:
    kinds = {dt.date: "DATE '{}'", dt.datetime: "TIMESTAMP_NTZ '{}'", str: "'{}'"}
    return kinds.get(type(value), "{}").format(value)


@pytest.mark.parametrize(("transform", "values"), SKIPPING)
def test_files_are_skipped(tenon, create, transform, values):
    """By a transform alone, or without one by bounds. A file that is gone shows that it is not opened."""
    table = create(
        pa.schema({"v": values.type}), properties={"write.metadata.metrics.default": "none"} if transform else {}
    )
    if transform:
        table.update_spec().add_field("v", transform).commit()
    for value in values:
        table.append(pa.table({"v": pa.array([value])}))
    counts = [f"SELECT count(*) FROM 't' WHERE v = {literal(value.as_py())}" for value in values]
    assert tenon.rows(";".join(counts)) == [(1,)] * len(values)
    last = max(table.inspect.entries().to_pylist(), key=lambda entry: entry["sequence_number"])
    local(last["data_file"]["file_path"]).unlink()
    assert tenon.rows(counts[0]) == [(1,)]
    assert "FILE_NOT_EXIST" in tenon.error(counts[-1])


def test_a_uuid_is_text(tenon, create):
    ids = [uuid.UUID(int=1), uuid.UUID("f79c3e09-677c-4bbd-a479-3f349cb785e7")]
    column = pa.array([value.bytes for value in ids] + [None], pa.uuid())
    rows = pa.table({"id": column, "nested": pa.StructArray.from_arrays([column], ["id"])})
    create(rows.schema).append(rows)
    assert tenon.rows("SELECT id, nested.id AS other FROM 't'") == [(str(value),) * 2 for value in ids] + [(None, None)]
    assert tenon.rows(f"SELECT count(*) FROM 't' WHERE id = '{ids[1]}'") == [(1,)]
