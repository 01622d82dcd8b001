"""The servers of these tests, all on loopback: SeaweedFS, and a proxy that counts and breaks what passes through."""

import contextlib
import http.client
import json
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import boto3
import botocore.config
import botocore.exceptions

HOST = "127.0.0.1"
KEY_ID = "AKIATENONTESTS"
SECRET = "hunter2hunter2/hunter2"
PUBLIC_BUCKET = "public"


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


def s3_client(port: int):
    config = botocore.config.Config(
        signature_version="s3v4", request_checksum_calculation="when_required", retries={"total_max_attempts": 1}
    )
    return boto3.client(
        "s3",
        endpoint_url=f"http://{HOST}:{port}",
        aws_access_key_id=KEY_ID,
        aws_secret_access_key=SECRET,
        region_name="us-east-1",
        config=config,
    )


@contextlib.contextmanager
def seaweedfs(folder: Path) -> Iterator[int]:
    """Runs a server that checks signatures, and gives the port on which it speaks S3."""
    owner = {"name": "owner", "credentials": [{"accessKey": KEY_ID, "secretKey": SECRET}]}
    owner["actions"] = ["Admin", "Read", "List", "Write"]
    anyone = {"name": "anonymous", "actions": [f"Read:{PUBLIC_BUCKET}", f"List:{PUBLIC_BUCKET}"]}
    (folder / "users.json").write_text(json.dumps({"identities": [owner, anyone]}))
    names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    options = {
        **ports,
        "dir": folder,
        "ip": HOST,
        "ip.bind": HOST,
        "master.telemetry": "false",
        "master.peers": "none",
        "master.volumeSizeLimitMB": 512,
        "volume.max": 64,
        "filer.localSocket": folder / "filer.sock",
        "s3.localSocket": folder / "s3.sock",
        "s3.config": folder / "users.json",
        "s3.port.iceberg": 0,
    }
    command = ["weed", "server", "-s3", *(f"-{name}={value}" for name, value in options.items())]
    with (folder / "log").open("w") as log, subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as server:
        try:
            wait_until_ready(ports["s3.port"], server, folder / "log")
            yield ports["s3.port"]
        finally:
            server.kill()


def wait_until_ready(port: int, server: subprocess.Popen, log: Path) -> None:
    client = s3_client(port)
    deadline = time.monotonic() + 90
    while server.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(botocore.exceptions.ClientError, botocore.exceptions.BotoCoreError):
            if not client.list_buckets()["Buckets"]:
                client.create_bucket(Bucket=PUBLIC_BUCKET)
            client.put_object(Bucket=PUBLIC_BUCKET, Key="_ready", Body=b"ready")
            return
        time.sleep(0.2)
    raise RuntimeError(f"SeaweedFS did not start:\n{log.read_text()[-3000:]}")


@dataclass
class Request:
    method: str
    path: str
    headers: dict[str, str]
    received: int
    sent: int = 0


class Proxy(ThreadingHTTPServer):
    """Passes requests on. For each, `fault` may say: busy, drop, cut (half the body) or lose (the whole answer)."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, target: int):
        super().__init__((HOST, 0), Forwarder)
        self.target = target
        self.url = f"http://{HOST}:{self.server_port}"
        self.requests: list[Request] = []
        self.fault: Callable[[Request], str | None] = lambda request: None

    def handle_error(self, request, client_address):
        """A client that hangs up is no news."""


class Forwarder(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Proxy

    def forward(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, self.path, headers, len(body))
        self.server.requests.append(request)
        fault = self.server.fault(request)
        self.close_connection = fault is not None
        if fault == "busy":
            self.send_error(503)
        if fault in ("busy", "drop"):
            return
        with contextlib.closing(http.client.HTTPConnection(HOST, self.server.target)) as target:
            target.request(self.command, self.path, body, headers)
            response = target.getresponse()
            answer = response.read()
        if fault == "lose":
            return
        self.send_response_only(response.status)
        for name, value in response.getheaders():
            if name.lower() != "transfer-encoding":
                self.send_header(name, value)
        if response.getheader("Content-Length") is None:
            self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        answer = answer[: len(answer) // 2] if fault == "cut" else answer
        request.sent = len(answer)
        self.wfile.write(answer)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def serving(server: ThreadingHTTPServer):
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()
