"""Compares plait::http with nginx, h2o and Go's net/http on loopback. The measured program has one CPU, and its peer
another. It needs wrk, h2load, nginx and h2o; Go's HTTP/2 needs Go 1.24."""
import argparse
import os
import re
import resource
import socket
import ssl
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

NGINX = """daemon off; master_process off; pid pid; error_log stderr; events { worker_connections 4096; }
http { access_log off; keepalive_requests 100000000;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server { listen 127.0.0.1:%d backlog=4096 %s; return 200 "Hello, world!\\n"; } }"""
# h2o has no fixed answer but a redirect, which is its cheapest: it opens a file for each round of requests.
H2O = """{listen: {host: 127.0.0.1, port: %d}, num-threads: 1, max-connections: 4096, error-log: /dev/null,
  hosts: {default: {paths: {/: {redirect: /x}}}}}"""
OURS, THEIRS = sorted(os.sched_getaffinity(0))[:2]


def on_cpu(cpu: int, *command: object) -> list[str]:
    return ["taskset", "-c", str(cpu), *map(str, command)]


def output(*command: object) -> str:
    return subprocess.run(on_cpu(THEIRS, *command), check=True, capture_output=True, text=True).stdout


def cpu_ns(pid: int) -> int:
    return sum(int(thread.read_text().split()[0]) for thread in Path(f"/proc/{pid}/task").glob("*/schedstat"))


def memory(pid: int, kind: str) -> int:
    return 1024 * int(re.findall(rf"{kind}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0])


@contextmanager
def server(name: str, http2: bool = False, cpu: int = OURS) -> Iterator[tuple[int, int]]:
    """Gives its process id and port."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "nginx").write_text(NGINX % (port, "http2" * http2))
        Path(folder, "h2o").write_text(H2O % port)
        sample = [given.build / "samples/http", "--port", port]
        identity = [f"--{flag}={given.build}/tests/certificates/combined.pem" for flag in ("cert", "key")]
        commands: dict[str, list[object]] = {
            "plait": [given.build / "benchmarks/plait-web", "server", port], "plait-tls": [*sample, *identity],
            "go": [given.go, "http", 1, port], "h2o": ["h2o", "-c", f"{folder}/h2o"],
            "nginx": ["nginx", "-p", folder, "-c", "nginx", "-e", "stderr"]}
        with subprocess.Popen(on_cpu(cpu, *commands[name]), stdout=subprocess.DEVNULL) as process:
            try:
                while process.poll() is None:
                    with socket.socket() as probe:
                        if probe.connect_ex(("127.0.0.1", port)) == 0:
                            break
                    time.sleep(0.01)
                yield process.pid, port
            finally:
                process.kill()


def compare(title: str, names: list[str], measure: Callable[[str], float]) -> None:
    rounds = [[measure(name) for name in names] for _ in range(given.runs)]
    print(title, *(f"{name} {statistics.median(runs):,.0f}" for name, runs in zip(names, zip(*rounds))), sep="  ")


def server_cost(name: str, connections: int, streams: int) -> float:
    with server(name, streams != 0) as (pid, port):
        url, before = f"http://127.0.0.1:{port}/", cpu_ns(pid)
        if streams:
            report = output("h2load", "-c", connections, "-m", streams, "-D", 1, url)
        else:
            report = output("wrk", "-t", 1, "-c", connections, "-d", "1s", url)
        return (cpu_ns(pid) - before) / int(re.findall(r"(\d+) (?:succeeded|requests in)", report)[0])


def client_cost(name: str, tasks: int, requests: int = 60_000) -> float:
    with server("nginx", cpu=THEIRS) as (_, port):
        url = f"http://127.0.0.1:{port}/"
        command = ([given.go, "fetch", 1, requests, url, tasks] if name == "go" else
                   [given.build / "benchmarks/plait-web", "client", url, tasks, requests])
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run(on_cpu(OURS, *command), check=True, stdout=subprocess.DEVNULL)
        return (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before) * 1e9 / requests


def latency(name: str, slow_route: str) -> float:
    """Of a request each millisecond or so, beside four clients that keep asking for the slow route."""
    with server(name) as (_, port), socket.create_connection(("127.0.0.1", port)) as peer:
        load = on_cpu(THEIRS, "wrk", "-t", 1, "-c", 4, "-d", "2s", f"http://127.0.0.1:{port}{slow_route}")
        spans = []
        with subprocess.Popen(load, stdout=subprocess.DEVNULL) as slow:
            while slow.poll() is None:
                time.sleep(0.001)
                start = time.perf_counter()
                peer.sendall(b"GET / HTTP/1.1\r\nHost: a\r\n\r\n")
                peer.recv(1000)
                spans.append(time.perf_counter() - start)
        return 1e6 * statistics.quantiles(spans, n=100)[-1]


def idle_memory(kind: str) -> float:
    """After one request each. The first thousand connections warm the server up, and are not counted."""
    request = b"GET / HTTP/1.1\r\nHost: a\r\n\r\n"
    if kind == "http2":
        settings_and_get = bytes.fromhex("000000040000000000 000006010500000001828684010161")
        request = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + settings_and_get
    tls = ssl.create_default_context(cafile=given.build / "tests/certificates/root.pem")
    with server("plait-tls" if kind == "tls" else "plait") as (pid, port), ExitStack() as peers:
        sizes = []
        for count in (1000, 2000):
            for _ in range(count):
                peer = peers.enter_context(socket.create_connection(("127.0.0.1", port)))
                peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                if kind == "tls":
                    peer = peers.enter_context(tls.wrap_socket(peer, server_hostname="localhost"))
                peer.sendall(request)
                peer.recv(1000)
            sizes.append(memory(pid, "VmRSS"))
    return (sizes[1] - sizes[0]) / count


def stream(version: str) -> None:
    for mebibytes in (100, 10240):
        with server("plait") as (pid, port):
            client = on_cpu(THEIRS, given.build / "benchmarks/plait-web", version,
                            f"http://127.0.0.1:{port}/stream/{mebibytes}", 1, 1)
            start, peak = time.monotonic(), 0
            with subprocess.Popen(client) as reader:
                while reader.poll() is None:
                    sizes = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{reader.pid}/status").read_text())
                    peak = max([peak, *map(int, sizes)])
                    time.sleep(0.005)
            print(f"{version}, {mebibytes} MiB in {time.monotonic() - start:.1f} s, status {reader.returncode}:",
                  f"peak KiB of the server {memory(pid, 'VmHWM') >> 10:,}, and of the client {peak:,}")


def run(case: str) -> None:
    kind, *words = case.split(":")
    everybody = ["plait", "nginx", "h2o", "go"]
    if kind in ("http1", "http2"):
        streams = int(words[1]) if kind == "http2" else 0
        compare(f"{case} cpu-ns/request", everybody, lambda name: server_cost(name, int(words[0]), streams))
    elif kind == "client":
        compare(f"{case} cpu-ns/request", ["plait", "go"], lambda name: client_cost(name, int(words[0])))
    elif kind == "beside":
        compare(f"{case} us-p99", ["plait", "go"], lambda name: latency(name, "/" + "/".join(words)))
    elif kind == "idle":
        compare("idle bytes/connection", words, idle_memory)
    else:
        stream({"stream1": "client", "stream2": "client2"}[kind])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build/release").resolve())
    parser.add_argument("--go", type=Path, required=True, help="benchmarks/peers/go, built")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("cases", nargs="*", default="""http1:64 http1:1000 http2:64:1 http2:64:10 http2:1000:1 client:64
        client:1000 beside:compute:10 beside:compute:100 beside:block:10 idle:plain:tls:http2
        stream1 stream2""".split())
    given = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    os.sched_setaffinity(0, {THEIRS})
    for each in given.cases:
        run(each)
