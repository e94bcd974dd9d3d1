"""Progress bars on a terminal's stderr."""

import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from scrubjay.client.connection import Connection
from scrubjay.domain.errors import NotFound

if TYPE_CHECKING:
    from rich.progress import Progress

_POLL_SECONDS = 0.15


def _progress() -> "Progress":
    from rich.console import Console
    from rich.progress import Progress

    return Progress(console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty())


@contextmanager
def bar(label: str, total: float, shown: bool) -> Iterator[Callable[[float], None]]:
    if not shown:
        yield lambda amount: None
        return
    with _progress() as progress:
        task = progress.add_task(label, total=total)
        yield lambda amount: progress.advance(task, amount)


def while_indexing(connection: Connection, space: str | None, work: Callable[[], Any]) -> Any:
    thread = ThreadPoolExecutor(1)
    result = thread.submit(work)
    thread.shutdown(wait=False)
    with _progress() as progress:
        task = progress.add_task("Indexing", total=None)
        while not wait([result], _POLL_SECONDS).done:
            with suppress(NotFound):
                status = connection.call("status", {"space": space})
                done = status["files_indexed"]
                progress.update(task, completed=done, total=done + status["pending_files"] or None)
    if result.result()["embedding_state"] == "downloading":
        until_model_loads(connection, space)
    return result.result()


def until_model_loads(connection: Connection, space: str | None) -> None:
    """Ctrl-C ends only the wait."""
    with _progress() as progress, suppress(KeyboardInterrupt):
        task = progress.add_task("Downloading the embedding model", total=None)
        while (status := connection.call("status", {"space": space}))["embedding_state"] in ("loading", "downloading"):
            done, total = status.get("download", (0, 0))
            progress.update(task, completed=done, total=total or None)
            time.sleep(_POLL_SECONDS)
        connection.call("status", {"space": space, "wait": 1})
