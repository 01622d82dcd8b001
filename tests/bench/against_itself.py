"""Time Tenon beside itself, with one thing changed. The two shells take turns on each query.

against_itself.py TENON threads|warnings|delta WORKLOAD...
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import workloads
from bench import Tenon

RUNS = 3


def change(shell: Tenon, what: str, work: workloads.Workload, folder: str) -> None:
    if what == "threads":
        shell.rows("SET tenon.threads = 1")
    elif what == "warnings":
        shell.rows("SET tenon.warnings = false")
    elif what == "delta":
        for name in work.tables:
            shell.rows(f"CREATE TABLE delta.`{folder}/{name}` USING delta AS SELECT * FROM {name}")
            shell.rows(f"CREATE OR REPLACE TEMP VIEW {name} FROM '{folder}/{name}'")
    else:
        sys.exit(__doc__)


def rewrite(shell: Tenon, work: workloads.Workload, folder: str) -> None:
    """Read Parquet that Tenon wrote, so that only the log sets the Delta tables apart."""
    for name in work.tables:
        shell.rows(f"COPY {name} TO '{folder}/{name}.parquet'")
        shell.rows(f"CREATE OR REPLACE TEMP VIEW {name} FROM '{folder}/{name}.parquet'")


def seconds(shell: Tenon, work: workloads.Workload, sql: str) -> float:
    start = time.perf_counter()
    (shell.keep if work.kept else shell.rows)(sql)
    elapsed = time.perf_counter() - start
    shell.release()
    return elapsed


def main(binary: str, what: str, title: str, folder: str) -> None:
    work = workloads.ALL[title](Path(tempfile.gettempdir(), "tenon-bench"))
    plain, changed = Tenon(work, binary), Tenon(work, binary)
    change(changed, what, work, folder)
    if what == "delta":
        rewrite(plain, work, folder)
    ratios = []
    for sql in work.queries.values():
        runs = [[seconds(shell, work, sql) for shell in (plain, changed)] for _ in range(1 + RUNS)]
        before, after = map(statistics.median, zip(*runs[1:]))
        ratios.append(after / before)
    print(f"{title}: with the change of {what}, {statistics.geometric_mean(ratios):.3f} times as long")
    for shell in (plain, changed):
        shell.process.communicate()


if __name__ == "__main__":
    for workload in sys.argv[3:]:
        with tempfile.TemporaryDirectory() as scratch:
            main(sys.argv[1], sys.argv[2], workload, scratch)
