"""When capture was off, everywhere or in a project. What was said then stays out, of a later backfill too."""

import json
import time
from pathlib import Path

from scrubjay.disk import replace_private
from scrubjay.domain.errors import Invalid
from scrubjay.hosts.installed import FOLDER
from scrubjay.hosts.steps import Record

EVERYWHERE = "*"


class Pauses:
    def __init__(self, home: Path) -> None:
        self._file = home / FOLDER / "pauses.json"
        try:
            # A pause that goes on has no second time.
            self._spans: dict[str, list[list[float]]] = json.loads(self._file.read_bytes())
        except FileNotFoundError:
            self._spans = {}
        except ValueError:
            raise Invalid(
                "invalid_config", f"{self._file} is damaged, so nothing is captured. Mend or delete it."
            ) from None

    @property
    def current(self) -> list[str]:
        return [where for where, spans in self._spans.items() if len(spans[-1]) == 1]

    def set(self, where: str, paused: bool) -> None:
        if paused != (where in self.current):
            spans = self._spans.setdefault(where, [])
            spans.append([time.time()]) if paused else spans[-1].append(time.time())
            self._file.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._file.parent.mkdir(exist_ok=True)
            replace_private(self._file, json.dumps(self._spans).encode())

    def outside(self, steps: list[Record], project: str, written: float) -> list[Record]:
        """A turn that began in a pause is left out whole. `written` stands in for a step's missing time."""
        if not (spans := self._spans.get(EVERYWHERE, []) + self._spans.get(project, [])):
            return steps
        kept, began_in_one = [], False
        for step in steps:
            at = step["at"] or written
            inside = any(span[0] <= at and (len(span) == 1 or at <= span[1]) for span in spans)
            began_in_one = inside if step["role"] == "user" else began_in_one
            kept += [] if inside or began_in_one else [step]
        return kept
