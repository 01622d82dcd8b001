"""Reading files from a bucket."""

import gzip
import itertools
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.orc
import pyarrow.parquet as pq
import pytest
from servers import HOST, free_ports


def numbers(*values):
    return pa.table({"n": pa.array(values, pa.int64())})


@pytest.fixture
def sales(folder):
    folder.put("sales/day=2024-01-01/city=Oslo/a.parquet", numbers(1, 2))
    folder.put("sales/day=2024-01-01/city=a%2Fb c/a.parquet", numbers(3))
    folder.put("sales/day=2024-01-02/city=__HIVE_DEFAULT_PARTITION__/a.parquet", numbers(4))
    folder.put("sales/_temporary/0/a.parquet", numbers(99))
    folder.put("sales/_SUCCESS", b"")
    folder.put("sales/day=2024-01-03/", b"")
    folder.put("sales2/a.parquet", numbers(98))
    return f"{folder.url}/sales"


SALES = [(1, "2024-01-01", "Oslo"), (2, "2024-01-01", "Oslo"), (3, "2024-01-01", "a/b c"), (4, "2024-01-02", None)]


def test_a_partitioned_folder(tenon, sales):
    s3a = sales.replace("s3:", "s3a:")
    for relation in (f"'{sales}'", f"parquet.`{s3a}/`", f"'{sales}/**/*.parquet'"):
        assert tenon.rows(f"SELECT * FROM {relation} ORDER BY n") == SALES
    assert tenon.rows(f"SELECT n FROM '{sales}/day=*0[2-9]/{{city=*,x}}/?.parquet'") == [(4,)]
    assert tenon.rows("SELECT * FROM sales ORDER BY n", sales) == SALES
    assert tenon.rows(f"SELECT _metadata.file_path FROM parquet.`{sales}` WHERE n = 3") == [
        (f"{sales}/day=2024-01-01/city=a%252Fb%20c/a.parquet",)
    ]


def test_a_table_with_a_location(tenon, folder, sales):
    tenon.rows(f"CREATE TABLE found USING parquet LOCATION '{sales}'")
    columns = "n BIGINT, day DATE, city STRING"
    tenon.rows(f"CREATE TABLE declared ({columns}) USING parquet PARTITIONED BY (day, city) LOCATION '{sales}'")
    tenon.rows(f"CREATE TABLE later (n BIGINT) USING parquet LOCATION '{folder.url}/later'")
    assert tenon.rows("SELECT * FROM found ORDER BY n") == SALES
    assert tenon.rows("MSCK REPAIR TABLE declared; SELECT * FROM declared ORDER BY n") == SALES
    assert tenon.rows("SELECT * FROM later") == []
    assert f"LOCATION '{sales}'" in tenon.rows("SHOW CREATE TABLE found")[0][0]
    folder.put("later/a.parquet", numbers(5))
    assert tenon.rows("SELECT * FROM later") == [(5,)]

    before = folder.names()
    for statement in (
        "INSERT INTO later VALUES (1)",
        "ALTER TABLE found DROP PARTITION (day = '2024-01-01')",
        "SHOW PARTITIONS found",
        f"CREATE TABLE copy USING parquet LOCATION '{folder.url}/copy' AS SELECT 1 AS n",
        f"CREATE DATABASE far LOCATION '{folder.url}'",
    ):
        assert "at a URL" in tenon.error(statement)
    tenon.rows("DROP TABLE found")
    assert folder.names() == before
    assert [path.name for path in tenon.folder.iterdir()] == ["spark-warehouse"]


def test_each_format(tenon, folder):
    count = 700_000
    text = "n,word\n" + "".join(f"{n},word {n}\n" for n in range(count))
    folder.put("a.csv", text.encode())
    folder.put("a.csv.gz", gzip.compress(text.encode(), 1))
    folder.put("a.jsonl", b'{"n": 1}\n{"n": 2}\n')
    pyarrow.orc.write_table(numbers(*range(50_000)), tenon.folder / "a.orc")
    folder.put("a.orc", (tenon.folder / "a.orc").read_bytes())
    for name, total in {"csv": sum(range(count)), "jsonl": 3, "orc": sum(range(50_000))}.items():
        assert tenon.rows(f"SELECT sum(n) FROM '{folder.url}/a.{name}'") == [(total,)]
    assert tenon.rows(f"SELECT count(*) FROM '{folder.url}/a.csv.gz'") == [(count,)]


def test_a_listing_of_many_pages(tenon, folder, proxy):
    count = 1100
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: folder.put(f"many/{n}.csv", f"n\n{n}\n".encode()), range(count)))
    for path in ("many", "many/*.csv"):
        proxy.requests.clear()
        assert tenon.rows(f"SELECT count(*), sum(n) FROM '{folder.url}/{path}'") == [(count, sum(range(count)))]
        assert any("continuation-token" in request.path for request in proxy.requests)
        assert len(proxy.requests) < 2.2 * count


def test_partitions_cost_no_listings(tenon, folder, proxy):
    for day in range(40):
        folder.put(f"t/day={day}/a.parquet", numbers(day))
    assert tenon.rows(f"SELECT sum(n) FROM '{folder.url}/t'") == [(sum(range(40)),)]
    assert len(proxy.requests) < 40 + 30


def test_a_slow_store_is_asked_side_by_side(tenon, folder, proxy):
    for day in range(32):
        folder.put(f"t/day={day}/a.parquet", numbers(day))
    folder.put("groups.parquet", numbers(*range(400_000)), row_group_size=10_000)
    waiting = []
    crowds = []

    def delay(request):
        waiting.append(request)
        crowds.append(len(waiting))
        time.sleep(0.1)
        waiting.pop()

    proxy.fault = delay
    for path, count in {"t/day=*": 32, "t/*/*.parquet": 32, "t/*/a.parquet": 32, "groups.parquet": 400_000}.items():
        crowds.clear()
        assert tenon.rows(f"SELECT count(n) FROM '{folder.url}/{path}'", "--threads", "1") == [(count,)]
        alone = crowds.count(1)
        print(f"{path}: {len(crowds)} requests, {alone} of them alone")
        assert alone < 30


@pytest.mark.parametrize("group_rows", [None, 10_000_000])
def test_two_columns_of_lineitem_fetch_little(tenon, folder, proxy, group_rows):
    generate = ["tpchgen-cli", "parquet", "--scale-factor", "0.1", "--tables", "lineitem", "--output-dir", tenon.folder]
    subprocess.run(generate, check=True, capture_output=True)
    file = tenon.folder / "lineitem.parquet"
    rows = pq.read_table(file)
    if group_rows:
        pq.write_table(rows, file, row_group_size=group_rows)
    folder.put("lineitem.parquet", file.read_bytes())
    found = tenon.rows(f"SELECT sum(l_orderkey), max(l_shipdate) FROM '{folder.url}/lineitem.parquet'")
    assert found == [(pc.sum(rows["l_orderkey"]).as_py(), str(pc.max(rows["l_shipdate"])))]
    share = sum(request.sent for request in proxy.requests) / file.stat().st_size
    print(f"{share:.1%} of {file.stat().st_size} bytes in {len(proxy.requests)} requests")
    assert share < 0.25


@pytest.mark.parametrize("fault", ["drop", "cut", "busy"])
def test_a_broken_connection_is_tried_again(tenon, folder, proxy, fault):
    count = 300_000
    folder.put("t/a.parquet", numbers(*range(count)), row_group_size=100_000)
    seen = set()

    def each_once(request):
        kind = (request.method, request.path, request.headers.get("range", "").partition("-")[2])
        is_new = kind not in seen
        seen.add(kind)
        return fault if is_new else None

    proxy.fault = each_once
    assert tenon.rows(f"SELECT sum(n) FROM '{folder.url}/t'") == [(sum(range(count)),)]


@pytest.mark.parametrize("replacement", [range(100_000, 0, -1), range(3)])
def test_an_object_that_changes_is_an_error(tenon, folder, proxy, replacement):
    folder.put("a.parquet", numbers(*range(1, 100_001)), compression="none", use_dictionary=False)
    downloads = itertools.count()

    def replace_after_the_footer(request):
        if "range" in request.headers and next(downloads) == 1:
            folder.put("a.parquet", numbers(*replacement), compression="none", use_dictionary=False)

    proxy.fault = replace_after_the_footer
    assert "changed while it was being read" in tenon.error(f"SELECT sum(n) FROM '{folder.url}/a.parquet'")


def test_a_view_sees_a_new_version(tenon, folder):
    url = f"{folder.url}/a.csv"
    write = "COPY (SELECT {} AS n) TO '{}' OPTIONS (overwrite 'true')"
    script = [write.format(1, url), f"CREATE TEMP VIEW v FROM '{url}'", "FROM v", write.format(2, url), "FROM v"]
    assert tenon.rows(";".join(script)) == [(1,), (2,)]


def test_what_is_missing_is_named(tenon, folder):
    folder.put("orders.csv", b"n\n1\n")
    assert f"Did you mean '{folder.url}/orders.csv'" in tenon.error(f"FROM '{folder.url}/order.csv'")
    assert "no file matches" in tenon.error(f"FROM '{folder.url}/*.json'")
    assert "The bucket does not exist" in tenon.error("FROM 's3://nowhere/a.csv'")


def test_a_server_that_is_down_is_given_up_soon(tenon, folder):
    tenon.variables["AWS_ENDPOINT_URL"] = f"http://{HOST}:{free_ports(1)[0]}"
    for statement in (f"FROM '{folder.url}/*.csv'", f"COPY (SELECT 1) TO '{folder.url}/a.csv'"):
        start = time.monotonic()
        assert "Connection refused" in tenon.error(statement)
        assert time.monotonic() - start < 15


def test_ctrl_c_ends_a_wait(tenon, folder, proxy):
    folder.put("a.parquet", numbers(1))
    is_waiting = threading.Event()

    def hang(request):
        if "range" in request.headers:
            is_waiting.set()
            time.sleep(20)

    proxy.fault = hang
    shell = tenon.start(f"FROM '{folder.url}/a.parquet'")
    assert is_waiting.wait(30)
    shell.send_signal(signal.SIGINT)
    assert "Interrupted" in shell.communicate(timeout=5)[1]
