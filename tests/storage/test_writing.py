"""Writing files and folders to a bucket."""

import signal
import threading
import time

import pyarrow as pa
import pytest

SMALL = "SELECT id FROM range(10)"
# About 20 MB as CSV, which is three parts.
LARGE = "SELECT id, repeat('x', 1000) AS filling FROM range(20000)"
BOTH = pytest.mark.parametrize("query", [SMALL, LARGE], ids=["small", "large"])


def is_publishing(request):
    """Whether this is the request that makes an object visible."""
    is_whole = request.method == "PUT" and "uploadId" not in request.path
    return is_whole or (request.method == "POST" and "uploadId" in request.path)


def test_copy_creates_and_replaces(tenon, folder):
    url = f"{folder.url}/a.parquet"
    tenon.rows(f"COPY ({SMALL}) TO '{url}'")
    assert "PATH_ALREADY_EXISTS" in tenon.error(f"COPY (SELECT 1 AS id) TO '{url}'")
    assert folder.table("a.parquet")["id"].to_pylist() == list(range(10))
    tenon.rows(f"COPY (SELECT id + 1 AS id FROM '{url}' WHERE id < 2) TO '{url}' OPTIONS (overwrite 'true')")
    assert folder.table("a.parquet")["id"].to_pylist() == [1, 2]


def test_a_large_file_goes_in_parts(tenon, folder, proxy):
    tenon.rows(f"COPY ({LARGE}) TO '{folder.url}/a.csv'")
    assert folder.get("a.csv").decode() == "id,filling\n" + "".join(f"{n},{'x' * 1000}\n" for n in range(20000))
    assert max(request.received for request in proxy.requests) <= 8 << 20


@BOTH
def test_the_loser_of_a_race_changes_nothing(tenon, folder, proxy, query):
    proxy.fault = lambda request: folder.put("a.csv", b"first") if is_publishing(request) else None
    assert "PATH_ALREADY_EXISTS" in tenon.error(f"COPY ({query}) TO '{folder.url}/a.csv'")
    assert folder.get("a.csv") == b"first"
    assert folder.unfinished_uploads() == []


@BOTH
def test_a_lost_answer_is_no_lost_race(tenon, folder, proxy, query):
    faults = ["lose"]
    proxy.fault = lambda request: faults.pop() if faults and is_publishing(request) else None
    tenon.rows(f"COPY ({query}) TO '{folder.url}/a.csv'")
    assert not faults
    assert folder.names() == ["a.csv"]


def test_a_failed_query_leaves_nothing(tenon, folder):
    failing = "SELECT repeat('x', 1000) AS filling, 1 div (id - 40000) AS n FROM range(50000)"
    assert "DIVIDE_BY_ZERO" in tenon.error(f"COPY ({failing}) TO '{folder.url}/a.csv'")
    assert folder.names() == folder.unfinished_uploads() == []


def test_ctrl_c_ends_an_upload(tenon, folder, proxy):
    is_sending = threading.Event()

    def hang(request):
        if "partNumber" in request.path:
            is_sending.set()
            time.sleep(20)
            return "drop"

    proxy.fault = hang
    shell = tenon.start(f"COPY ({LARGE}) TO '{folder.url}/a.csv'")
    assert is_sending.wait(30)
    shell.send_signal(signal.SIGINT)
    assert "Interrupted" in shell.communicate(timeout=10)[1]
    assert folder.names() == folder.unfinished_uploads() == []


def overwrite(folder, query):
    return f"INSERT OVERWRITE DIRECTORY '{folder.url}/out' USING parquet {query}"


def test_a_folder_is_replaced(tenon, folder):
    tenon.rows(overwrite(folder, "SELECT /*+ REPARTITION(3) */ id FROM range(100)"))
    assert len(folder.names()) == 4
    folder.put("out/_notes", b"kept")
    tenon.rows(overwrite(folder, f"SELECT id FROM '{folder.url}/out' WHERE id = 7"))
    success, notes, part = folder.names()
    assert (success, notes) == ("out/_SUCCESS", "out/_notes")
    assert folder.table(part)["id"].to_pylist() == [7]


def test_a_folder_of_other_files_is_kept(tenon, folder):
    folder.put("out/mine.parquet", pa.table({"n": [1]}))
    assert "mine.parquet, which is not table data" in tenon.error(overwrite(folder, SMALL))
    folder.put("_delta_log/00000000000000000000.json", b"{}")
    assert "Delta table" in tenon.error(f"COPY ({SMALL}) TO '{folder.url}/a.parquet'")
    assert len(folder.names()) == 2


def test_a_commit_that_fails_keeps_the_old_rows(tenon, folder, proxy):
    tenon.rows(overwrite(folder, SMALL))
    proxy.fault = lambda request: "busy" if is_publishing(request) and "part-00001" in request.path else None
    assert "503" in tenon.error(overwrite(folder, "SELECT /*+ REPARTITION(3) */ id FROM range(100)"))
    assert tenon.rows(f"SELECT count(*) FROM '{folder.url}/out'") == [(10,)]
    assert folder.unfinished_uploads() == []
