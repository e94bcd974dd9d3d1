"""What an import brings, whatever it came from."""

import hashlib
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from scrubjay.domain.page import Problem


class File(NamedTuple):
    path: str
    lines: Callable[[], Iterable[bytes]]
    modified: int = 0
    # Its claims are added to the page, if there is one already.
    partial: bool = False
    forgotten: Iterable[int] = ()


@dataclass
class Incoming:
    files: list[File] = field(default_factory=list)
    changes: Callable[[], Iterator[dict[str, Any]]] = lambda: iter(())
    rows: Callable[[], Iterator[tuple[str, dict[str, Any]]]] = lambda: iter(())
    remapping: list[str] = field(default_factory=list)
    left_out: list[Problem] = field(default_factory=list)
    redactions: int = 0

    def add(self, path: str, data: bytes, modified: float | None = None, partial: bool = False) -> None:
        self.files.append(
            File(path, lambda: data.splitlines(keepends=True), int((modified or time.time()) * 1e9), partial)
        )

    def leave_out(self, path: str, reason: str) -> None:
        self.left_out.append(Problem(path=path, reason=reason))


def claim_id(*names: object) -> str:
    """The same for the same source, so that importing it again adds nothing."""
    return f"clm_{hashlib.sha256(repr(names).encode(errors='replace')).hexdigest()[:12]}"
