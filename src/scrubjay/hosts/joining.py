"""After a backfill, makes the projects of gone folders aliases of their repositories."""

import json
import os
from contextlib import closing, suppress
from pathlib import Path

from scrubjay.client import daemon
from scrubjay.disk import replace_private
from scrubjay.domain.errors import NotFound
from scrubjay.hosts.clues import Origin, is_gone
from scrubjay.hosts.installed import FOLDER, Installed
from scrubjay.hosts.shipping import Call
from scrubjay.hosts.strays import Stray, trace


def join_strays(home: Path, installed: Installed, origins: list[Origin]) -> list[Stray]:
    """Return the gone folders in a host's space that were joined just now, and those that are left to the user."""
    if installed.url or os.environ.get("SCRUBJAY_URL"):
        # An alias needs the owner, and a daemon elsewhere also has the folders of other machines.
        gone = sorted({origin.project for origin in origins if is_gone(origin.project)})
        return [stray._replace(settled=False) for stray in trace(gone, origins, {o.project for o in origins})]
    with closing(daemon.local(home)) as connection, suppress(NotFound):
        return _join(home / FOLDER / "joined.json", connection.call, installed.space or "default", origins)
    return []


def _join(record: Path, call: Call, space: str, origins: list[Origin]) -> list[Stray]:
    listed = call("projects", {"space": space})["projects"]
    projects = {name for project in listed for name in (project["name"], *project["aliases"])}
    alone = [project["name"] for project in listed if project["episodes"] and not project["aliases"]]
    if not (gone := sorted(filter(is_gone, alone))):
        return []
    # The worktree of an excluded project must join it too, and so be hidden.
    excluded = {item["project"] for item in call("exclude", {"space": space})["excluded"]}
    strays = trace(gone, origins, projects | excluded)
    # A folder that was joined before, and is no alias now, was parted by the user.
    joined = _joined(record)
    strays = [stray._replace(settled=stray.settled and [space, stray.folder] not in joined) for stray in strays]
    for stray in strays:
        if stray.settled:
            call("alias", {"space": space, "project": stray.project, "alias": stray.folder, "new_project": True})
            joined.append([space, stray.folder])
            replace_private(record, json.dumps(joined).encode())
    return strays


def _joined(record: Path) -> list[list[str]]:
    with suppress(OSError, ValueError, TypeError):
        return list(json.loads(record.read_bytes()))
    return []
