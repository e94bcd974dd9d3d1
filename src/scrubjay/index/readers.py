"""Keeps an index from being replaced under a read, which waits for it and uses it under separate holds of the lock."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Readers:
    """Both methods come before the space's lock."""

    def __init__(self) -> None:
        self._turnstile, self._changed, self._count = threading.Lock(), threading.Condition(), 0

    @contextmanager
    def joined(self) -> Iterator[None]:
        with self._turnstile, self._changed:
            self._count += 1
        try:
            yield
        finally:
            with self._changed:
                self._count -= 1
                self._changed.notify_all()

    @contextmanager
    def kept_out(self) -> Iterator[None]:
        with self._turnstile:
            with self._changed:
                self._changed.wait_for(lambda: not self._count)
            yield
