"""Real servers for tests: SeaweedFS for S3, and Dask's own commands with TLS. They listen where they are told only."""

import json
import os
import select
import shutil
import socket
import socketserver
import subprocess
import sys
import threading
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import botocore.config
import botocore.exceptions
import botocore.session
import pytest

from runs import started, wait_until

KEY, SECRET = "TESTKEYID0042", "test-secret-5f1e0c"
BUCKET = "footage"
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def program(name):
    """Its path. A test without it is skipped, except in CI."""
    if path := shutil.which(name):
        return path
    return (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is missing; see .ci/programs")


def free_ports(count):
    """Different ones."""
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


class S3:
    """It asks for a key. `stop` kills it, and `start` brings it back with its data."""

    def __init__(self, folder, host="127.0.0.1"):
        identity = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
        ports = dict(zip(names, free_ports(len(names)), strict=True))
        self._folder, self._process = folder, None
        self._command = [
            *(program("weed"), "server", "-s3", "-dir=.", "-s3.config=s3.json", "-master.telemetry=false"),
            *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", f"-s3.ip.bind={host}", "-s3.port.iceberg=0"),
            *("-master.volumeSizeLimitMB=256", "-volume.max=200", "-volume.minFreeSpace=0"),
            *("-master.electionTimeout=300ms", "-master.heartbeatInterval=100ms"),
            *("-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock"),
            *(f"-{name}={port}" for name, port in ports.items()),
        ]
        self.endpoint = f"http://{host}:{ports['s3.port']}"
        self.environment = {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
        }
        config = botocore.config.Config(retries={"total_max_attempts": 1})
        self.client = botocore.session.Session().create_client(
            "s3",
            "us-east-1",
            endpoint_url=self.endpoint,
            aws_access_key_id=KEY,
            aws_secret_access_key=SECRET,
            config=config,
        )

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        self._process = subprocess.Popen(self._command, cwd=self._folder, **QUIET)
        wait_until(self._is_up, self._process, pause=0.2)

    def stop(self):
        self._process.kill()
        self._process.wait()

    def _is_up(self):
        with suppress(botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError):
            if not self.client.list_buckets()["Buckets"]:
                self.client.create_bucket(Bucket=BUCKET)
            return self.put("ready", b"x" * 10_000)
        return False

    def put(self, key, content):
        self.client.put_object(Bucket=BUCKET, Key=key, Body=content)
        return f"s3://{BUCKET}/{key}"

    def upload(self, folder, key):
        for path in (path for path in folder.rglob("*") if path.is_file()):
            self.put(f"{key}/{path.relative_to(folder)}", path.read_bytes())
        return f"s3://{BUCKET}/{key}"


def certificate(folder, name="dask"):
    """One self-signed pair for all roles, as the options of `run`."""
    cert, key = folder / f"{name}.crt", folder / f"{name}.key"
    kind = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=tensorbg"]
    subprocess.run([program("openssl"), "req", "-x509", *kind, "-out", cert, "-keyout", key], check=True, **QUIET)
    return {"tls_ca_file": cert, "tls_cert": cert, "tls_key": key}


def tls_flags(tls):
    return [f"--{name.replace('_', '-')}={path}" for name, path in tls.items()]


class Cluster:
    """A scheduler and workers, each a process of its own. `inside` gives what to put before a command."""

    def __init__(self, stack, folder, host="127.0.0.1", inside=(), port=0):
        self._stack, self._tls, self.file = stack, certificate(folder), folder / "scheduler.json"
        self.options = {"scheduler_file": self.file, **self._tls}
        self.flags = [f"--scheduler-file={self.file}", *tls_flags(self._tls)]
        self.start_scheduler = partial(self._scheduler, host, inside, port)
        self.start_scheduler()

    def _scheduler(self, host, inside, port):
        self.file.unlink(missing_ok=True)
        self.scheduler = self._start(inside, "scheduler", f"--host={host}", f"--port={port}")
        wait_until(lambda: self.file.exists() and self.file.stat().st_size, self.scheduler)

    def start_worker(self, *flags, host="127.0.0.1", inside=(), **options):
        return self._start(inside, "worker", f"--host={host}", "--nthreads=1", "--no-nanny", *flags, **options)

    def _start(self, inside, role, *flags, **options):
        closed = ["--protocol=tls", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        arguments = [*inside, sys.executable, "-m", "dask", role, *closed, *self.flags, *flags]
        return self._stack.enter_context(started(arguments, **QUIET | options))


@contextmanager
def namespaces(count):
    """Hosts on a bridge that leads nowhere else. Yields our address, and each one's address and command prefix."""
    ip, name, net = program("ip"), f"tbg{os.getpid()}", f"198.18.{os.getpid() % 250}"  # a range kept for tests

    def call(words):
        subprocess.run([ip, *words.split()], check=True)

    if subprocess.run([ip, "link", "add", name, "type", "bridge"], check=False, **QUIET).returncode:
        pytest.skip("this user cannot make network interfaces")
    with ExitStack() as stack:
        stack.callback(call, f"link delete {name}")
        call(f"address add {net}.1/24 dev {name}")
        call(f"link set {name} up")
        hosts = []
        for number in range(2, count + 2):
            call(f"netns add {(space := f'{name}-{number}')}")
            stack.callback(call, f"netns delete {space}")
            call(f"link add {space} master {name} up type veth peer name eth0 netns {space}")
            for words in f"address add {net}.{number}/24 dev eth0", "link set eth0 up", "link set lo up":
                call(f"-n {space} {words}")
            hosts.append((f"{net}.{number}", (ip, "netns", "exec", space)))
        yield f"{net}.1", hosts


@contextmanager
def proxy(endpoint, intercept):
    """A server on loopback in front of an S3 server of the tests. Yields its address.

    `intercept(request, forward)` gets each request, with `command`, `path`, `headers` and `body`. It returns a status
    and a body of its own, or the result of `forward()`.
    """

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def forward(self):
            with closing(HTTPConnection(endpoint.removeprefix("http://"))) as connection:
                headers = {name: value for name, value in self.headers.items() if name != "Expect"}
                connection.request(self.command, self.path, self.body, headers)
                response = connection.getresponse()
                self.reply_headers = {name.title(): value for name, value in response.getheaders()}
                return response.status, response.read()

        def answer(self):
            self.body, self.reply_headers = self.rfile.read(int(self.headers.get("Content-Length", 0))), {}
            status, body = intercept(self, self.forward)
            self.reply_headers.pop("Transfer-Encoding", None)
            if self.command != "HEAD":
                self.reply_headers["Content-Length"] = len(body)
            self.send_response_only(status)
            for name, value in self.reply_headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = answer

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class Relay(socketserver.ThreadingTCPServer):
    """Passes connections on to a port on loopback. Set `state` to "up", "down" (it hangs up) or "frozen"."""

    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), None)
        self.state, self.port, self._target = "up", self.server_address[1], ("127.0.0.1", port)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def finish_request(self, client, _):
        with suppress(OSError), socket.create_connection(self._target) as server:
            other = {client: server, server: client}
            while self.state != "down":
                for ready in select.select([] if self.state == "frozen" else list(other), [], [], 0.05)[0]:
                    if not (data := ready.recv(2**16)):
                        return
                    other[ready].sendall(data)

    def __exit__(self, *_):
        self.state = "down"
        self.shutdown()
        self.server_close()
