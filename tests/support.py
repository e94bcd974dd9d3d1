import json
import os
import subprocess
import sys
import threading
import time
import zlib
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx2
import psutil
import pytest

from scrubjay import Memory, ScrubjayError

# How long the seeded searches and the test for leaks go on. CI runs them once more, for longer.
EXAMPLES = int(os.environ.get("EXAMPLES", 4))

COMMAND = str(Path(sys.executable).with_name("scrubjay"))


def eventually(condition, seconds=15):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result


def save(folder, files):
    for name, content in files.items():
        file = folder / name
        if isinstance(file, Path):
            file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())


def snapshot(folder):
    if not isinstance(folder, Path):
        return folder.snapshot()
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def paths(memory, query, **options):
    return list(dict.fromkeys(hit.path for hit in memory.search(query, **options).results))


def snippets(memory, query, **options):
    return [hit.snippet for hit in memory.search(query, **options).results]


def words_embedder(size, salt=""):
    """A tiny model of its own: texts that share words are close."""

    def embed(texts):
        vectors = [[0.0] * size for _ in texts]
        for vector, text in zip(vectors, texts, strict=True):
            for word in text.lower().split():
                vector[zlib.crc32(f"{salt}{word}".encode()) // 7 % size] += 1
        return vectors

    return embed


@contextmanager
def refused(code, saying=""):
    with pytest.raises(ScrubjayError) as caught:
        yield
    assert caught.value.code == code, caught.value.message
    assert saying in caught.value.message


def daemon_process(home):
    return psutil.Process(json.loads((home / "daemon.json").read_bytes())["pid"])


@contextmanager
def local_server(answer):
    """Serves answer(request, body) -> (status, JSON, *headers) on a free loopback port."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            status, result, *headers = answer(self, self.rfile.read(int(self.headers.get("content-length", 0))))
            data = json.dumps(result).encode()
            self.send_response(status)
            for header in [("Content-Type", "application/json"), ("Content-Length", str(len(data))), *headers]:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(data)

        do_GET = do_POST = do_HEAD = respond

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class Holder(Memory):
    """A memory as the holder of a token has it, without a daemon in between."""

    def __init__(self, home, view):
        super().__init__(lambda name, request, _, file: home.call(name, view, request, file=file), ExitStack(), None)
        self._home = home

    def holder(self, name, **grant):
        return Holder(self._home, self._home.tokens.view(self.auth_new(name, **grant).token))


def files_holding(home, text):
    """Read by another process, because closing a file drops this one's SQLite locks on it."""
    return subprocess.run(["grep", "-rliF", "--", text, home], capture_output=True, text=True).stdout.splitlines()


class Cli:
    def run(self, *words, stdin=None, cwd=None, **variables):
        return subprocess.run(
            [COMMAND, *map(str, words)],
            input=stdin,
            cwd=cwd,
            env=os.environ | variables,
            capture_output=True,
            encoding="utf-8",
            timeout=120,
        )

    def __call__(self, *words, **options):
        result = self.run(*words, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def json(self, *words, **options):
        return json.loads(self(*words, "--json", **options))

    def fails(self, *words, **options):
        result = self.run(*words, **options)
        assert result.returncode == 1
        assert "Traceback" not in result.stderr
        return result.stderr


@contextmanager
def serving(home, *words, **variables):
    """A daemon in the foreground. Yields its process, with what it wrote to daemon.json as `record`."""
    home.mkdir(exist_ok=True)
    (home / "daemon.json").unlink(missing_ok=True)
    with (home / "daemon.log").open("ab") as log:
        command = [COMMAND, "serve", "--home", home, *map(str, words)]
        process = subprocess.Popen(command, env=os.environ | variables, stdout=log, stderr=log)
    try:
        eventually(lambda: process.poll() is not None or (home / "daemon.json").exists(), 60)
        assert process.poll() is None, (home / "daemon.log").read_text(encoding="utf-8")
        process.record = json.loads((home / "daemon.json").read_bytes())
        yield process
    finally:
        process.terminate()
        process.wait()


class Http(httpx2.Client):
    """The owner's client for the home's daemon."""

    def __init__(self, home):
        with Memory.connect(home=home) as memory:
            memory.status()
        self.url = json.loads((home / "daemon.json").read_bytes())["url"]
        self.token = (home / "owner.token").read_text(encoding="utf-8").strip()
        headers = {"Authorization": f"Bearer {self.token}"}
        super().__init__(base_url=self.url, headers=headers, trust_env=False, timeout=60)
