"""When capture was off, everywhere or in a project. What was said then stays out, of a later backfill too.

A daemon holds pauses in its ledgers, for every caller. Each home also notes its own in a file, which its hooks obey and
its daemon takes over. So a pause holds though the daemon is down or elsewhere, and its words never leave the machine.
"""

import json
import math
import os
import time
from collections.abc import Collection, Iterable
from pathlib import Path

from scrubjay.client.project import project_of
from scrubjay.disk import replace_private
from scrubjay.domain.errors import Invalid
from scrubjay.hosts.installed import FOLDER
from scrubjay.hosts.steps import Record

EVERYWHERE = "*"
_FILE = Path(FOLDER, "pauses.json")


class Pauses:
    def __init__(self, records: Iterable[Record] = ()) -> None:
        """Each record has `where`, `folder`, `start`, and `end` once it is over. Two of one pause become one."""
        merged: dict[tuple[str, float], Record] = {}
        for record in records:
            key = record["where"], float(record["start"])
            merged[key] = {"folder": None} | record | merged.get(key, {})
        self.records = list(merged.values())

    @staticmethod
    def of_home(home: Path) -> "Pauses":
        try:
            return Pauses(json.loads((home / _FILE).read_bytes()))
        except (FileNotFoundError, NotADirectoryError):
            return Pauses()
        except (ValueError, KeyError, TypeError):
            raise Invalid(
                "invalid_config", f"{home / _FILE} is damaged, so nothing is captured. Mend or delete it."
            ) from None

    def save(self, home: Path) -> None:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        (home / FOLDER).mkdir(exist_ok=True)
        replace_private(home / _FILE, json.dumps(self.records).encode())

    @property
    def current(self) -> list[str]:
        return list(dict.fromkeys(pause["where"] for pause in self.records if "end" not in pause))

    def within(self, places: Collection[str]) -> "Pauses":
        """Return the pauses of these projects and folders."""
        return Pauses(pause for pause in self.records if _is_in(pause, places))

    def set(self, where: str, folder: Path | None, paused: bool) -> None:
        if paused and where not in self.current:
            self.records.append({"where": where, "folder": folder and str(folder), "start": time.time()})
        for pause in () if paused else self.records:
            if _is_in(pause, [where, str(folder or where)]):
                pause.setdefault("end", time.time())

    def covers(self, moment: float) -> bool:
        return any(pause["start"] <= moment <= pause.get("end", math.inf) for pause in self.records)


def _is_in(pause: Record, places: Collection[str]) -> bool:
    """By its folder too, as a project's name changes when it gains a remote."""
    if pause["where"] in places or not pause["folder"]:
        return pause["where"] in places
    folder = Path(pause["folder"])
    is_inside = any(Path(place).is_relative_to(folder) for place in places)
    return is_inside or (os.path.isdir(folder) and project_of(folder) in places)


def admits(conversation: Record, step: Record, *, is_users: bool, in_pause: bool) -> bool:
    """Return whether a conversation's next step is kept. What later steps depend on is noted in `conversation`."""
    # A turn that began in a pause is left out whole.
    if is_users:
        conversation["paused"] = in_pause
    if in_pause or conversation.get("paused"):
        conversation["has_gaps"] = True
        return False
    # The host's title or summary may tell of what was left out.
    return not (conversation.get("has_gaps") and "note" in step.get("info", ()))
