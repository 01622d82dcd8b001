"""The server: its token, its sessions, and clients that come and go."""

import re
import subprocess
import sys
import time
import uuid
from pathlib import Path

import grpc
import pytest
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql.connect import proto
from pyspark.sql.connect.session import SparkSession

CLIENT = """
import os, sys
from pyspark.sql.connect.session import SparkSession

def client(number):
    spark = SparkSession.builder.remote(os.environ["URL"]).create()
    spark.range(number).createTempView("own")
    if number % 2:
        next(spark.range(10**12).toLocalIterator())
        os.kill(os.getpid(), 9)
    assert spark.sql("SELECT count(*) FROM own a JOIN own b USING (id)").first()[0] == number
    spark.stop()

children = [os.fork() or (client(number), os._exit(0)) for number in range(20)]
print(*(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) for child in children))
"""


def connect(url):
    return SparkSession.builder.remote(url).create()


def channel_and_metadata(server):
    address, token = server.url.removeprefix("sc://").split("/;token=")
    return grpc.insecure_channel(address), [("authorization", f"Bearer {token}")]


def status_of(process, field):
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


@pytest.mark.parametrize("credentials", ["", "/;token=wrong"])
def test_a_wrong_token_gets_nothing(server, tmp_path, credentials):
    spark = connect(server.url.split("/;")[0] + credentials)
    with pytest.raises(PySparkException, match="token is missing or wrong"):
        spark.range(1).write.parquet(str(tmp_path / "out"))
    assert not (tmp_path / "out").exists()


def test_sessions_share_no_temporary_state(server):
    first, second = connect(server.url), connect(server.url)
    first.range(1).createTempView("own")
    first.conf.set("spark.sql.session.timeZone", "Asia/Kathmandu")
    assert second.conf.get("spark.sql.session.timeZone") != "Asia/Kathmandu"
    with pytest.raises(AnalysisException, match="TABLE_OR_VIEW_NOT_FOUND"):
        second.table("own").collect()


def test_a_client_that_reattaches_gets_each_row_once(server):
    channel, metadata = channel_and_metadata(server)
    stub = proto.base_pb2_grpc.SparkConnectServiceStub(channel)
    ids = {"session_id": str(uuid.uuid4()), "operation_id": str(uuid.uuid4())}
    plan = proto.Plan(root=proto.Relation(range=proto.Range(end=1_000_000, step=1)))

    broken = stub.ExecutePlan(proto.ExecutePlanRequest(plan=plan, **ids), metadata=metadata)
    seen = [next(broken) for _ in range(3)]
    broken.cancel()
    again = proto.ReattachExecuteRequest(last_response_id=seen[-1].response_id, **ids)
    seen += stub.ReattachExecute(again, metadata=metadata)

    sent = 0
    for batch in (response.arrow_batch for response in seen if response.HasField("arrow_batch")):
        assert batch.start_offset == sent
        sent += batch.row_count
    assert sent == 1_000_000


def nested_limits(levels):
    """An ExecutePlanRequest for limits on top of each other. The protobuf library would not write one so deep."""

    def header(field, length):
        varint = [length >> shift & 0x7F | 0x80 for shift in range(0, 28, 7)]
        return bytes([field << 3 | 2, *varint, 0])

    innermost = proto.Relation(range=proto.Range(end=1, step=1)).SerializeToString()
    fields = [proto.Limit.INPUT_FIELD_NUMBER, proto.Relation.LIMIT_FIELD_NUMBER] * levels
    fields += [proto.Plan.ROOT_FIELD_NUMBER, proto.ExecutePlanRequest.PLAN_FIELD_NUMBER]
    headers = [header(field, len(innermost) + 6 * number) for number, field in enumerate(fields)]
    return b"".join(reversed(headers)) + innermost


@pytest.mark.parametrize(("levels", "refusal"), [(2_400, "plans more than 2000"), (1_000_000, "messages more than")])
def test_a_very_deep_plan_is_refused(server, levels, refusal):
    channel, metadata = channel_and_metadata(server)
    execute = channel.unary_stream("/spark.connect.SparkConnectService/ExecutePlan")
    with pytest.raises(grpc.RpcError, match=refusal):
        list(execute(nested_limits(levels), metadata=metadata))
    assert connect(server.url).range(5).count() == 5


def test_python_functions_and_caches_take_more_rows_than_fit_in_memory(server):
    spark = connect(server.url)
    spark.conf.set("tenon.memoryLimit", "16MB")
    large = spark.range(3_000_000).selectExpr("id % 100 AS key", "id * 3 AS n").cache()
    copied = large.groupBy("key").applyInArrow(lambda table: table, "key long, n long")
    assert copied.agg({"n": "sum"}).first()[0] == 3 * sum(range(3_000_000))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_twenty_clients_of_which_half_are_killed_leave_the_server_right_and_flat(server):
    resident = []
    for _ in range(3):
        done = subprocess.run(
            [sys.executable, "-c", CLIENT], env={"URL": server.url}, capture_output=True, text=True, check=False
        )
        assert done.stdout.split() == ["0", "-9"] * 10, done.stderr
        # Each abandoned query has two threads until its result is given up. Eight idle ones stay.
        wait_for(lambda: status_of(server.process, "Threads") < 16)
        resident.append(status_of(server.process, "VmRSS"))
    assert connect(server.url).range(5).count() == 5
    assert resident[-1] < 1.25 * resident[0] + 50_000


def test_the_server_ends_with_a_program_that_is_killed(tmp_path):
    (tmp_path / "numbers.csv").write_text("1\n2\n")
    (tmp_path / "job.py").write_text(
        "import os, sys\n"
        "from pyspark.sql import SparkSession\n"
        "spark = SparkSession.builder.master('local[2]').getOrCreate()\n"
        "spark.sparkContext.setLogLevel('WARN')\n"
        "print(spark.read.csv(sys.argv[1]).count(), flush=True)\n"
        "os.kill(os.getpid(), 9)\n"
    )
    # The server shares the program's standard error, so this returns only once both have ended.
    command = [sys.executable, "-m", "tenon_sql", "job.py", "numbers.csv"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False, timeout=120)
    assert (done.stdout, done.returncode) == ("2\n", -9)
