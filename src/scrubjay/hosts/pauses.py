"""When capture was off, everywhere or in a project. What was said then stays out, of a later backfill too."""

import json
import math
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
            # Each has `where`, `folder`, `start`, and `end` once it is over.
            self._pauses: list[Record] = json.loads(self._file.read_bytes())
        except FileNotFoundError:
            self._pauses = []
        except ValueError:
            raise Invalid(
                "invalid_config", f"{self._file} is damaged, so nothing is captured. Mend or delete it."
            ) from None

    @property
    def current(self) -> list[str]:
        return [pause["where"] for pause in self._pauses if "end" not in pause]

    def _in(self, where: str, folder: object) -> list[Record]:
        """By its folder too, as a project's name changes when it gains a remote."""
        path = Path(str(folder or ""))
        return [p for p in self._pauses if p["where"] == where or (p["folder"] and path.is_relative_to(p["folder"]))]

    def set(self, where: str, folder: Path | None, paused: bool) -> None:
        if paused and where not in self.current:
            self._pauses.append({"where": where, "folder": folder and str(folder), "start": time.time()})
        for pause in () if paused else self._in(where, folder):
            pause.setdefault("end", time.time())
        self._file.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._file.parent.mkdir(exist_ok=True)
        replace_private(self._file, json.dumps(self._pauses).encode())

    def is_off(self, head: Record) -> bool:
        return any("end" not in pause for pause in self._in(head["project"], head.get("cwd")))

    def outside(self, steps: list[Record], head: Record, here: Record, written: float) -> list[Record]:
        """A turn that began in a pause is left out whole. `written` stands in for a step's missing time."""
        pauses, kept = self._in(EVERYWHERE, None), []
        pauses += [pause for place in (head, here) for pause in self._in(place["project"], place.get("cwd"))]
        for step in steps:
            inside = any(pause["start"] <= (step["at"] or written) <= pause.get("end", math.inf) for pause in pauses)
            if step["role"] == "user":
                head["paused"] = inside
            if inside or head.get("paused"):
                head["has_gaps"] = True
            # The host's title or summary may tell of what was left out.
            elif not (head.get("has_gaps") and "note" in step.get("info", ())):
                kept.append(step)
        return kept
