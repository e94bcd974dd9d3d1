"""The stores that the behavioural tests run on. Postgres is started from the programs on PATH or in .cache."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from contextlib import closing, contextmanager
from pathlib import Path

from scrubjay.store import tables
from scrubjay.store.stores import Stores

_SEARCHED = os.pathsep.join([str(Path(__file__).parents[1] / ".cache/programs/bin"), os.environ.get("PATH", "")])
NO_POSTGRES = "Postgres with pgvector is not installed; .ci/run installs it."


def _pg_ctl():
    """Return the pg_ctl of a Postgres that has pgvector. A system's own Postgres often lacks it."""
    program = shutil.which("pg_ctl", path=_SEARCHED)
    config = program and shutil.which("pg_config", path=Path(program).resolve().parent)
    shared = config and subprocess.run([config, "--sharedir"], capture_output=True, text=True).stdout.strip()
    return program if shared and Path(shared, "extension", "vector.control").exists() else None


PG_CTL, GRPCURL = _pg_ctl(), shutil.which("grpcurl", path=_SEARCHED)


class Postgres:
    def __init__(self, folder):
        self._data = folder / "data"
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self._folder, self._as = folder, {}
        if os.geteuid() == 0:
            # Postgres refuses to run as root.
            shutil.chown(folder, "nobody")
            self._as = {"user": "nobody"}

    def _control(self, *words):
        command = [PG_CTL, "--pgdata", self._data, "--silent", *words]
        subprocess.run(command, cwd=self._folder, check=True, stdout=subprocess.DEVNULL, **self._as)

    def create(self):
        self._control("init", "--options", "--username=postgres --auth=trust --encoding=UTF8 --no-sync")

    def start(self):
        options = f"-p {self.port} -k {self._folder} -h 127.0.0.1 -c max_connections=200 -c shared_buffers=512MB"
        self._control("start", "--log", self._folder / "log", "--options", options)

    def stop(self):
        self._control("stop", "--mode", "immediate")

    def url(self, name="postgres"):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{name}"

    def run(self, url, statement):
        import psycopg

        with psycopg.connect(url, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def new_database(self):
        self.run(self.url(), f"CREATE DATABASE {(name := f'test_{uuid.uuid4().hex}')}")
        return self.url(name)


@contextmanager
def postgres_server():
    with tempfile.TemporaryDirectory(prefix="postgres-") as folder:
        server = Postgres(Path(folder))
        server.create()
        server.start()
        try:
            yield server
        finally:
            server.stop()


class StoredPages:
    """A database's pages, with as much of Path as the tests use. It writes as another daemon would."""

    def __init__(self, url, folder, path=""):
        self._url, self._folder, self._path = url, folder, path

    def __truediv__(self, name):
        return StoredPages(self._url, self._folder, f"{self._path}/{name}".lstrip("/"))

    @contextmanager
    def _store(self):
        with closing(Stores(self._folder, self._url)) as stores:
            yield stores.open("default")

    def snapshot(self):
        with self._store() as store:
            return {
                path: store.read(path) for path in store.ledger.documents if path.endswith(".md") and store.stamp(path)
            }

    def read_bytes(self):
        return self.snapshot()[self._path]

    def read_text(self, encoding="utf-8"):
        return self.read_bytes().decode(encoding)

    def exists(self):
        return any(f"{path}/".startswith(f"{self._path}/") for path in self.snapshot())

    def write_bytes(self, data):
        with self._store() as store, store.ledger.transaction():
            tables._put_page(store.ledger, self._path, data)
            store.ledger.record({self._path: None if data is None else tables._new_stamp()})

    def write_text(self, text, encoding="utf-8"):
        self.write_bytes(text.encode(encoding))

    def unlink(self):
        self.write_bytes(None)

    def rename(self, target):
        target.write_bytes(self.read_bytes())
        self.unlink()
        return Path(target._path)
