"""Time COPY of TPC-H's lineitem to Parquet and to CSV, beside DuckDB.

writing.py TENON
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
import workloads

RUNS = 5


def main(tenon: str, folder: Path) -> None:
    source = workloads.tpch(Path(tempfile.gettempdir(), "tenon-bench")).tables["lineitem"]
    duckdb.sql("SET enable_progress_bar = false")
    engines = {"tenon": lambda sql: subprocess.run([tenon, "-S", "-e", sql], check=True), "duckdb": duckdb.sql}
    for target in (folder / "lineitem.parquet", folder / "lineitem.csv"):
        times = {name: [] for name in engines}
        sizes = {}
        for _ in range(RUNS):
            for name, run in engines.items():
                start = time.perf_counter()
                run(f"COPY (SELECT * FROM '{source}') TO '{target}'")
                times[name].append(time.perf_counter() - start)
                sizes[name] = target.stat().st_size >> 20
                target.unlink()
                os.sync()
        print(target.name, *(f"{name} {statistics.median(times[name]):.2f} s, {sizes[name]} MB;" for name in engines))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(scratch))
