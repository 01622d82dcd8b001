"""PySpark's readers and writers, on `tenon --serve`."""

import os
import subprocess

import pytest
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession
from servers import KEY_ID, SECRET


@pytest.fixture
def spark(tmp_path, proxy):
    command = [os.environ["TENON"], "--serve", "0", "--until-eof"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, cwd=tmp_path, env={}, text=True, stdin=pipe, stdout=pipe) as server:
        spark = SparkSession.builder.remote(server.stdout.readline().strip()).create()
        for name, value in {"endpoint": proxy.url, "access.key": KEY_ID, "secret.key": SECRET}.items():
            spark.conf.set(f"spark.hadoop.fs.s3a.{name}", value)
        yield spark
        spark.stop()


def rows(frame):
    return sorted(map(tuple, frame.collect()), key=str)


def test_the_modes_of_a_folder(spark, folder):
    url = f"{folder.url}/t"
    spark.range(2).write.parquet(url)
    with pytest.raises(PySparkException, match="PATH_ALREADY_EXISTS"):
        spark.range(5).write.parquet(url)
    spark.range(5).write.mode("ignore").parquet(url)
    spark.range(2, 3).write.mode("append").parquet(url)
    assert rows(spark.read.parquet(url)) == [(0,), (1,), (2,)]
    spark.range(7, 8).write.parquet(f"{folder.url}/u")
    assert rows(spark.read.parquet(url, f"{folder.url}/u")) == [(0,), (1,), (2,), (7,)]
    spark.range(1).write.mode("overwrite").parquet(url)
    assert rows(spark.read.parquet(url)) == [(0,)]


def test_partitions(spark, folder):
    url = f"{folder.url}/t"

    def writer(*values):
        return spark.createDataFrame(values, "city string, n int").write.partitionBy("city")

    writer(("Oslo", 1), ("a/b.c", 2), (None, 3), ("Oslo", 4)).parquet(url)
    folders = [name.rsplit("/", 1)[0] for name in folder.names()]
    assert folders == ["t", "t/city=Oslo", "t/city=__HIVE_DEFAULT_PARTITION__", "t/city=a%2Fb.c"]
    assert folder.table(folder.names()[1]).to_pydict() == {"n": [1, 4]}

    writer(("a/b.c", 5)).mode("append").parquet(url)
    writer(("Oslo", 6)).mode("overwrite").option("partitionOverwriteMode", "dynamic").parquet(url)
    assert rows(spark.read.parquet(url)) == [(2, "a/b.c"), (3, None), (5, "a/b.c"), (6, "Oslo")]
    with pytest.raises(PySparkException, match="CONFLICTING_DIRECTORY_STRUCTURES"):
        spark.range(1).write.mode("append").parquet(url)
    writer(("Lima", 7)).mode("overwrite").parquet(url)
    assert rows(spark.read.parquet(url)) == [(7, "Lima")]
