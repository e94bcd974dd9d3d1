"""A real daemon, a plain HTTP client, and the evaluation data."""

import gzip
import http.client
import json
import os
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import psutil

COMMAND = str(Path(sys.executable).with_name("scrubjay"))


def command(home, *words):
    environment = os.environ | {"SCRUBJAY_HOME": str(home), "SCRUBJAY_PORT": "0", "TZ": "UTC"}
    return subprocess.run([COMMAND, *words], env=environment, check=True, stdout=subprocess.PIPE).stdout


class Daemon:
    def __init__(self, home):
        self.home = home
        self.cli("status")
        self.record = record = json.loads((home / "daemon.json").read_bytes())
        self.url, self.process = record["url"], psutil.Process(record["pid"])
        self.token = (home / "owner.token").read_text(encoding="utf-8").strip()
        self._http, self._used = http.client.HTTPConnection(urlsplit(self.url).netloc), 0

    def cli(self, *words):
        return command(self.home, *words)

    def post(self, route, **body):
        if time.monotonic() - self._used > 30:
            self._http.close()
        self._http.request("POST", f"/v1/{route}", json.dumps(body).encode(), {"Authorization": f"Bearer {self.token}"})
        response = self._http.getresponse()
        answer, self._used = json.loads(response.read()), time.monotonic()
        assert response.status == 200, answer
        return answer

    def settle(self, space="default"):
        while (status := self.post("status", space=space, wait=20))["pending_embeddings"] or status["index_stale"]:
            assert status["embedding_state"] != "unavailable", status["warnings"]
        return status


@contextmanager
def daemon(home):
    running = Daemon(home)
    try:
        yield running
    finally:
        running.cli("stop")


def cases(data, name):
    (file,) = data.glob(f"*/{name}.jsonl.gz")
    with gzip.open(file, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def milliseconds(act, inputs):
    times = []
    for item in inputs:
        started = time.perf_counter()
        act(item)
        times.append((time.perf_counter() - started) * 1000)
    return times


def report_times(label, times):
    p50, p95 = statistics.median(times), statistics.quantiles(times, n=20)[-1]
    report(label, f"p50 {p50:7.2f} ms   p95 {p95:7.2f} ms")


def report(label, figure):
    print(f"  {label:<52} {figure}", flush=True)
