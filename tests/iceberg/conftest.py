"""Iceberg tables, read by the shell that the variable TENON names: TENON=target/debug/tenon pytest tests/iceberg"""

import json
import os
import subprocess
from pathlib import Path

import pytest


class Shell:
    def __init__(self, folder: Path):
        self.folder = folder

    def run(self, sql: str) -> subprocess.CompletedProcess:
        command = [os.path.abspath(os.environ["TENON"]), "--format", "jsonl", "-e", sql]
        return subprocess.run(command, cwd=self.folder, env={"TZ": "UTC"}, text=True, capture_output=True, check=False)

    def rows(self, sql: str) -> list[tuple]:
        done = self.run(sql)
        assert done.returncode == 0, done.stderr
        return [tuple(json.loads(line).values()) for line in done.stdout.splitlines()]

    def error(self, sql: str) -> str:
        done = self.run(sql)
        assert done.returncode == 1 and "panic" not in done.stderr, done.stdout + done.stderr
        return done.stderr


@pytest.fixture
def tenon(tmp_path):
    return Shell(tmp_path)
