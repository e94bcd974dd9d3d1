"""Has the homes that share a folder of pages take turns to write it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from scrubjay.domain.errors import Unavailable
from scrubjay.system import locked

# Another home's write takes milliseconds, unless its process is suspended.
_WAIT_SECONDS = 10


class FolderLock:
    """Callers hold the space's lock."""

    def __init__(self) -> None:
        self._held: set[Path] = set()

    @contextmanager
    def on(self, folder: Path) -> Iterator[None]:
        if folder in self._held:
            yield
            return
        with ExitStack() as held:
            try:
                # Nobody has adopted a folder that is not there yet.
                with suppress(FileNotFoundError, NotADirectoryError):
                    held.enter_context(locked(folder, _WAIT_SECONDS))
            except TimeoutError:
                raise Unavailable("space_busy", "Another program keeps the pages folder locked. Try again.") from None
            self._held.add(folder)
            held.callback(self._held.remove, folder)
            yield
