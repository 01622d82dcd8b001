"""Time a MERGE of 1 million rows into 10 million, beside the deltalake package.

python tests/bench/lake.py TENON
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pyarrow.parquet as pq
from deltalake import DeltaTable

RUNS = 3
COLUMNS = "xxhash64(id, {0}) % 1000 AS n, 'name ' || xxhash64(id, {0}) % 100000 AS name, id / 7 AS amount"
SETUP = f"""
CREATE TABLE delta.`{{folder}}/first` USING delta AS SELECT id, {COLUMNS.format(1)} FROM range(10000000);
COPY (SELECT id * 11 AS id, {COLUMNS.format(2)} FROM range(1000000)) TO 'source.parquet';
"""
MERGE = """MERGE INTO delta.`{folder}/t` t USING 'source.parquet' s ON t.id = s.id
WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"""
DIGEST = "SELECT count(*), sum(hash(*)) FROM 't'"


def shell(folder: Path, sql: str, *flags: str) -> int:
    """Run sql, and return the peak resident MB."""
    command = [tenon, "-S", *flags, "-e", sql.format(folder=folder)]
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {sql}")
    return usage.ru_maxrss >> 10


def with_deltalake(folder: Path) -> None:
    source = pq.read_table(folder / "source.parquet")
    merge = DeltaTable(folder / "t").merge(source, "t.id = s.id", source_alias="s", target_alias="t")
    merge.when_matched_update_all().when_not_matched_insert_all().execute()


def main(folder: Path) -> None:
    shell(folder, SETUP)
    # Tenon runs first, while this process is small: a child starts with its parent's peak.
    engines = {
        "tenon": lambda: shell(folder, MERGE),
        "tenon under 500 MB": lambda: shell(folder, MERGE, "--memory-limit", "500MB"),
        "deltalake": lambda: with_deltalake(folder),
    }
    digests = set()
    for name, merge in engines.items():
        seconds = []
        for _ in range(RUNS):
            shutil.rmtree(folder / "t", ignore_errors=True)
            shutil.copytree(folder / "first", folder / "t")
            start = time.perf_counter()
            peak = merge()
            seconds.append(time.perf_counter() - start)
        digests.add(subprocess.check_output([tenon, "-S", "-e", DIGEST], cwd=folder))
        print(f"{name}: {statistics.median(seconds):.2f} s", f"and {peak} MB" if peak else "")
    if len(digests) > 1:
        sys.exit("The tables differ.")


if __name__ == "__main__":
    tenon = str(Path(sys.argv[1]).resolve())
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
