"""Delta and Iceberg tables in a bucket."""

import shutil
import threading

import deltalake
import pyarrow as pa
import pytest
from pyiceberg.catalog.memory import InMemoryCatalog
from servers import HOST, KEY_ID, SECRET


@pytest.fixture
def options(port):
    """How the deltalake package reaches the server."""
    return {
        "AWS_ENDPOINT_URL": f"http://{HOST}:{port}",
        "AWS_ACCESS_KEY_ID": KEY_ID,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_REGION": "us-east-1",
        "AWS_ALLOW_HTTP": "true",
    }


def peer_rows(url, options):
    rows = deltalake.DeltaTable(url, storage_options=options).to_pyarrow_table(engine="datafusion").to_pylist()
    return sorted(tuple(row.values()) for row in rows)


def is_commit(request):
    return request.method == "PUT" and "_delta_log" in request.path and request.path.endswith(".json")


def test_a_delta_table_goes_both_ways(tenon, folder, options):
    url = f"{folder.url}/t"
    people = pa.table({"id": [1, 2, 3], "city": ["Oslo", "a/b c%", None]})
    deltalake.write_deltalake(url, people, partition_by=["city"], storage_options=options)
    first = [(1, "Oslo"), (2, "a/b c%"), (3, None)]
    assert tenon.rows(f"SELECT * FROM '{url}' ORDER BY id") == first

    tenon.rows(f"""
        CREATE TABLE t USING delta LOCATION '{url}';
        ALTER TABLE t SET TBLPROPERTIES ('delta.checkpointInterval' = '3');
        MERGE INTO t USING (VALUES (1, 'é=1'), (4, 'Lima')) AS s(id, city) ON t.id = s.id
            WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *;
        DELETE FROM t WHERE id = 3;
        INSERT INTO t VALUES (5, 'Lima');
        OPTIMIZE t""")
    assert tenon.rows("SELECT * FROM t VERSION AS OF 0 ORDER BY id") == first
    tenon.rows("SET spark.databricks.delta.retentionDurationCheck.enabled=false; VACUUM t RETAIN 0 HOURS")
    last = [(1, "é=1"), (2, "a/b c%"), (4, "Lima"), (5, "Lima")]
    assert tenon.rows("SELECT * FROM t ORDER BY id") == peer_rows(url, options) == last
    assert sum("_delta_log" not in name for name in folder.names()) == 3
    assert any("checkpoint.parquet" in name for name in folder.names())
    tenon.rows("DROP TABLE t")
    assert peer_rows(url, options) == last


def test_two_writers_both_land(tenon, folder, proxy, options):
    url = f"{folder.url}/t"
    tenon.rows(f"CREATE TABLE t USING delta LOCATION '{url}' AS SELECT -1 AS n")
    # Their first commits reach the store together, so one of them must lose.
    together = threading.Barrier(2)

    def hold(request):
        if is_commit(request) and request.path.endswith(f"{1:020}.json"):
            together.wait(30)

    proxy.fault = hold
    scripts = [";".join(f"INSERT INTO t VALUES ({n})" for n in range(first, first + 8)) for first in (0, 8)]
    for writer in [tenon.start(script) for script in scripts]:
        messages = writer.communicate(timeout=120)[1]
        assert writer.returncode == 0, messages
    assert tenon.rows("SELECT * FROM t ORDER BY n") == peer_rows(url, options) == [(n,) for n in range(-1, 16)]


def test_a_real_conflict_is_an_error(tenon, folder, proxy, options):
    url = f"{folder.url}/t"
    tenon.rows(f"CREATE TABLE t USING delta LOCATION '{url}' AS SELECT id FROM range(3)")

    def delete_first(request):
        if is_commit(request):
            deltalake.DeltaTable(url, storage_options=options).delete("id = 0")

    proxy.fault = delete_first
    assert "DELTA_CONCURRENT" in tenon.error("UPDATE t SET id = id + 10")
    assert tenon.rows("SELECT * FROM t ORDER BY id") == [(1,), (2,)]


def test_a_commit_whose_answer_is_lost_counts_once(tenon, folder, proxy, options):
    url = f"{folder.url}/t"
    tenon.rows(f"CREATE TABLE t (n INT) USING delta LOCATION '{url}'")
    faults = ["lose"]
    proxy.fault = lambda request: faults.pop() if faults and is_commit(request) else None
    tenon.rows("INSERT INTO t VALUES (1)")
    assert not faults
    assert peer_rows(url, options) == [(1,)]


def test_an_iceberg_table_that_was_uploaded(tenon, folder, tmp_path):
    catalog = InMemoryCatalog("lake", warehouse=f"file://{tmp_path}")
    catalog.create_namespace("db")
    people = pa.table({"id": [1, 2, 3], "city": ["Oslo", "a/b c%", None]})
    table = catalog.create_table("db.t", people.schema, location=f"file://{tmp_path}/t")
    table.update_spec().add_identity("city").commit()
    table.append(people)
    table.delete("id = 1")
    folder.put_all(tmp_path / "t")
    shutil.rmtree(tmp_path / "t")
    assert tenon.rows(f"SELECT * FROM '{folder.url}' ORDER BY id") == [(2, "a/b c%"), (3, None)]


def test_a_lost_data_file_is_named(tenon, folder):
    tenon.rows(f"CREATE TABLE t USING delta LOCATION '{folder.url}' AS SELECT 1 AS n")
    name = folder.names()[-1]
    folder.client.delete_object(Bucket="lake", Key=f"{folder.prefix}/{name}")
    assert f"FILE_NOT_EXIST] {folder.url}/{name}" in tenon.error("FROM t")
