"""Real servers on loopback: S3, a proxy that breaks it, and a Ray cluster. The benchmarks use them too."""

import http.client
import http.server
import itertools
import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import boto3
import psutil
from botocore.config import Config

from tests.helpers import ROOT

BIN = Path(sys.executable).parent
BUCKET = "archive"
QUIET = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "not-a-real-secret",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_GRAFANA_HOST": "DISABLED",
    "RAY_PROMETHEUS_HOST": "http://127.0.0.1:9",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}


def keep_local(s3_endpoint="http://127.0.0.1:9"):
    for name in ("RAY_ADDRESS", "AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_ENDPOINT_URL_S3"):
        os.environ.pop(name, None)
    os.environ.update(QUIET, AWS_ENDPOINT_URL=s3_endpoint)


# Below the range that outgoing connections take theirs from, and none twice.
_PORTS = itertools.count(20_000 + 100 * (os.getpid() % 100))


def free_port():
    for port in _PORTS:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return value


def start(command, env=None, **options):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return subprocess.Popen(list(map(str, command)), env=env, start_new_session=True, **quiet | options)


def kill(process):
    """The process and all that it started."""
    with suppress(psutil.Error):
        for member in [parent := psutil.Process(process.pid), *parent.children(recursive=True)]:
            with suppress(psutil.Error):
                member.kill()
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@contextmanager
def s3_server():
    """SeaweedFS where `weed` is on the PATH, and otherwise moto. Gives the endpoint and a client."""
    port = free_port()
    with tempfile.TemporaryDirectory() as data:
        command = [BIN / "moto_server", "-H", "127.0.0.1", "-p", port]
        if shutil.which("weed"):
            services = ("master", "volume", "filer", "s3")
            ports = {f"{s}.port{kind}": free_port() for s in services for kind in ("", ".grpc")} | {"s3.port": port}
            command = (
                f"""weed server -dir={data} -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false
                -master.peers=none -s3 -s3.port.iceberg=0 -master.volumeSizeLimitMB=1024 -volume.max=200
                -volume.preStopSeconds=0""".split()
                + [f"-{name}={number}" for name, number in ports.items()]
            )
        server, endpoint = start(command, cwd=data), f"http://127.0.0.1:{port}"
        client = boto3.client("s3", endpoint_url=endpoint, config=Config(retries={"total_max_attempts": 1}))

        def ready():
            with suppress(Exception):
                client.create_bucket(Bucket=BUCKET)
            with suppress(Exception):
                return client.put_object(Bucket=BUCKET, Key="ready", Body=b"x")

        try:
            wait_for(ready)
            yield endpoint, client
        finally:
            kill(server)


class _Relay(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    errors = {  # noqa: RUF012
        "503": (503, "SlowDown"),
        "deny": (403, "AccessDenied"),
        "glacier": (403, "InvalidObjectState"),
        "conflict": (409, "ConditionalRequestConflict"),
    }

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests["LIST" if "list-type" in self.path else self.command] += 1
        fault = self.server.fault(self.command, self.path)
        if fault == "drop":
            self.close_connection = True
            return
        if fault in self.errors:
            status, code = self.errors[fault]
            data = f"<Error><Code>{code}</Code><Message>planted</Message></Error>".encode()
            headers = {"Content-Length": len(data)}
        else:
            upstream = http.client.HTTPConnection(self.server.target)
            upstream.request(self.command, self.path, body, {k: v for k, v in self.headers.items() if k != "Expect"})
            reply = upstream.getresponse()
            status, data = reply.status, self.server.rewrite(self.path, reply.read())
            headers = {k: v for k, v in reply.getheaders() if k.lower() not in ("transfer-encoding", "connection")}
            if self.command != "HEAD":
                headers["Content-Length"] = len(data)
            upstream.close()
        if fault == "lose reply":
            self.close_connection = True
            return
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.close_connection = fault == "cut"
        if self.command != "HEAD":
            self.wfile.write(data[: len(data) // 2] if fault == "cut" else data)

    do_GET = do_PUT = do_HEAD = do_POST = do_DELETE = relay

    def log_message(self, *_):
        pass


@contextmanager
def faulty_proxy(endpoint):
    """Counts requests. Set `fault(method, path)` to break them, and `rewrite(path, body)` to edit replies."""
    proxy = http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Relay)
    proxy.target, proxy.requests = endpoint.removeprefix("http://"), Counter()
    proxy.fault, proxy.rewrite = lambda method, path: None, lambda path, body: body
    proxy.handle_error = lambda *_: None
    proxy.endpoint = f"http://127.0.0.1:{proxy.server_port}"
    threading.Thread(target=proxy.serve_forever, args=[0.02], daemon=True).start()
    try:
        yield proxy
    finally:
        proxy.shutdown()
        proxy.server_close()


def private_home(folder):
    """The environment of a Ray head that asks no metadata service, and of its clients."""
    Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
    caches = {"HF_HOME": os.environ.get("HF_HOME", str(Path.home() / ".cache/huggingface"))}
    access = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    return os.environ | caches | access | {"HOME": str(folder), "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}


class Cluster:
    def __init__(self, folder):
        self.folder, self.env, self.nodes = Path(folder), private_home(folder), []

    def start_head(self, autoscaling):
        port, dashboard = free_port(), free_port()
        self.address, self.dashboard = f"127.0.0.1:{port}", f"http://127.0.0.1:{dashboard}"
        options = [f"--port={port}", f"--dashboard-port={dashboard}", f"--ray-client-server-port={free_port()}"]
        if autoscaling:  # Ray's own stand-in for a cloud, which starts its nodes on this machine
            config = self.folder / "autoscaling.json"
            options += [f"--autoscaling-config={config}"]
            head = "fffffffffffffffffffffffffffffffffffffffffffffffffff00000"
            autoscaling["provider"] |= {"launch_multiple": True, "head_node_id": head, "gcs_address": self.address}
            config.write_text(json.dumps(autoscaling))
            self.env |= {"RAY_FAKE_CLUSTER": "1", "RAY_enable_autoscaler_v2": "1", "AUTOSCALER_UPDATE_INTERVAL_S": "1"}
            self.env |= {"RAY_CLOUD_INSTANCE_ID": head, "RAY_OVERRIDE_NODE_ID_FOR_TESTING": head}
        quick = json.dumps({"health_check_initial_delay_ms": 0, "health_check_period_ms": 1000})
        options += [f"--temp-dir={self.folder}/ray", f"--system-config={quick}", f"--num-cpus={int(not autoscaling)}"]
        options += ["--node-ip-address=127.0.0.1", f"--dashboard-agent-listen-port={free_port()}"]
        options += ["--object-store-memory=300000000", "--min-worker-port=0", "--max-worker-port=0"]
        self._node(BIN / "ray", "start", "--head", "--block", *options)
        self.env |= {"RAY_ADDRESS": self.address}
        wait_for(lambda: autoscaling or self.ray("job", "list", "--address", self.dashboard).returncode == 0)

    def _node(self, *command):
        log = self.folder / f"node-{secrets.token_hex(4)}.log"
        with log.open("w") as file:
            self.nodes.append(node := start(command, self.env | {"PYTHONUNBUFFERED": "1"}, stdout=file, stderr=file))
        wait_for(lambda: "Ray runtime started" in log.read_text() or node.poll() is not None)
        assert node.poll() is None, log.read_text()
        return node

    def add_node(self):
        return self._node(sys.executable, ROOT / "tests/ray_node.py", self.address, self.folder / secrets.token_hex(2))

    def ray(self, *arguments, **options):
        return subprocess.run([BIN / "ray", *arguments], env=self.env, capture_output=True, text=True, **options)

    def submit(self, *entrypoint):
        return self.ray("job", "submit", "--address", self.dashboard, "--working-dir", ".", "--", *entrypoint, cwd=ROOT)

    def busy_workers(self, title="ray::stage"):
        found = []
        for node in self.nodes:
            with suppress(psutil.Error):
                for child in psutil.Process(node.pid).children(recursive=True):
                    with suppress(psutil.Error):
                        found += [child] * "".join(child.cmdline()).startswith(title)
        return found


@contextmanager
def ray_cluster(autoscaling=None):
    """A head with one CPU and a second node with a logical GPU, or a bare head that autoscales."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        cluster = Cluster(folder)
        try:
            cluster.start_head(autoscaling)
            if not autoscaling:
                cluster.add_node()
            yield cluster
        finally:
            for node in reversed(cluster.nodes):
                kill(node)
