"""A bucket, and a shell that reaches it through the proxy. The shell gets none of this process's variables."""

import io
import json
import os
import subprocess
import uuid
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from servers import KEY_ID, SECRET, Proxy, s3_client, seaweedfs, serving

BUCKET = "lake"


class Shell:
    def __init__(self, folder: Path, endpoint: str):
        self.folder = folder
        self.variables = {"AWS_ENDPOINT_URL": endpoint, "AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET}

    def start(self, sql: str, *flags: str) -> subprocess.Popen:
        command = [os.environ["TENON"], "--format", "jsonl", *flags, "-e", sql]
        variables = {"HOME": str(self.folder), "TZ": "UTC", **self.variables}
        pipe = subprocess.PIPE
        return subprocess.Popen(command, cwd=self.folder, env=variables, text=True, stdout=pipe, stderr=pipe)

    def run(self, sql: str, *flags: str) -> tuple[int, str, str]:
        shell = self.start(sql, *flags)
        output, messages = shell.communicate(timeout=120)
        return shell.returncode, output, messages

    def rows(self, sql: str, *flags: str) -> list[tuple]:
        status, output, messages = self.run(sql, *flags)
        assert status == 0, messages
        return [tuple(json.loads(line).values()) for line in output.splitlines()]

    def error(self, sql: str, *flags: str) -> str:
        status, output, messages = self.run(sql, *flags)
        assert status == 1, output + messages
        return messages


class Folder:
    """A prefix that only one test uses, as boto3 sees it."""

    def __init__(self, client):
        self.client = client
        self.prefix = f"tests/{uuid.uuid4().hex}"
        self.url = f"s3://{BUCKET}/{self.prefix}"

    def put(self, name: str, contents: bytes | pa.Table, **options) -> None:
        if isinstance(contents, pa.Table):
            pq.write_table(contents, file := io.BytesIO(), **options)
            contents = file.getvalue()
        self.client.put_object(Bucket=BUCKET, Key=f"{self.prefix}/{name}", Body=contents)

    def put_all(self, folder: Path) -> None:
        for path in folder.rglob("*"):
            if path.is_file():
                self.put(str(path.relative_to(folder)), path.read_bytes())

    def get(self, name: str) -> bytes:
        return self.client.get_object(Bucket=BUCKET, Key=f"{self.prefix}/{name}")["Body"].read()

    def table(self, name: str) -> pa.Table:
        return pq.read_table(io.BytesIO(self.get(name)))

    def names(self) -> list[str]:
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=BUCKET, Prefix=f"{self.prefix}/")
        keys = (entry["Key"] for page in pages for entry in page.get("Contents", []))
        return sorted(key.removeprefix(f"{self.prefix}/") for key in keys if not key.endswith("/"))

    def unfinished_uploads(self) -> list[str]:
        uploads = self.client.list_multipart_uploads(Bucket=BUCKET).get("Uploads", [])
        return [upload["Key"] for upload in uploads if self.prefix in upload["Key"]]

    def signed(self, name: str, proxy: Proxy) -> str:
        """A URL through `proxy` that needs no credentials."""
        key = {"Bucket": BUCKET, "Key": f"{self.prefix}/{name}"}
        return s3_client(proxy.server_port).generate_presigned_url("get_object", key)


@pytest.fixture(scope="session")
def port(tmp_path_factory):
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    with seaweedfs(tmp_path_factory.mktemp("weed")) as port:
        s3_client(port).create_bucket(Bucket=BUCKET)
        yield port


@pytest.fixture
def folder(port):
    return Folder(s3_client(port))


@pytest.fixture
def proxy(port):
    with serving(Proxy(port)) as proxy:
        yield proxy


@pytest.fixture
def tenon(tmp_path, proxy):
    return Shell(tmp_path, proxy.url)
