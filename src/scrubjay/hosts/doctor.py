"""Checks each link from a host to memory, and says how to mend the ones that are broken."""

import errno
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Literal, NamedTuple

from scrubjay.client import daemon
from scrubjay.domain.errors import ScrubjayError, Unauthenticated
from scrubjay.hosts import HOSTS
from scrubjay.hosts.edits import Draft, holds
from scrubjay.hosts.installed import Installed, LastCall, last_call, recorded
from scrubjay.hosts.installer import pages_folder, planned, present, taken_back
from scrubjay.hosts.pauses import EVERYWHERE, Pauses
from scrubjay.hosts.shipping import Shipper
from scrubjay.hosts.tool_rules import outdated_rules
from scrubjay.hosts.wiring import Wiring

_PARTS = {"hooks": "hooks or plugin", "mcp": "MCP", "access": "access to pages", "rules": "policy", "skills": "skills"}
_PARTS |= {"lend": "model lending", "native": "native memory off"}
# Settings of the hosts' own that stop every hook or plugin.
_SWITCHES: dict[str, tuple[str | None, tuple[str, ...], bool]] = {
    "claude-code": ("settings.json", ("disableAllHooks",), True),
    "codex": ("config.toml", ("features", "hooks"), False),
    "openclaw": (None, ("plugins", "enabled"), False),
}
# A host writes its transcript a little after its last hook.
_SILENT_SECONDS = 3600
# About what one write takes, with its journal and its index.
_ROOM_BYTES = 256 << 10


class Check(NamedTuple):
    subject: str
    link: str
    state: Literal["ok", "note", "broken"]
    detail: str = ""
    mend: str = ""


def examine(home: Path, hosts: list[str]) -> Iterator[Check]:
    installed = {host: found for host in hosts or HOSTS if (found := recorded(home, host))}
    yield from _disk(home)
    if not installed or not all(found.url for found in installed.values()):
        yield from _daemon(home)
    for where in Pauses.of_home(home).current:
        place, flag = ("everywhere", "") if where == EVERYWHERE else (f"in {where}", f" --project {where}")
        yield Check("scrubjay", "capture", "note", f"It is paused {place}.", f"scrubjay resume{flag}")
    for host in hosts or dict.fromkeys([*installed, *present()]):
        if host not in installed:
            yield Check(
                host, "install", "broken" if hosts else "note", "It is not wired in.", f"scrubjay install {host}"
            )
            continue
        for examination in (_files, _token, _activity):
            try:
                yield from examination(home, installed[host])
            except Unauthenticated:
                yield Check(host, "token", "broken", "The daemon does not know its token.", f"scrubjay install {host}")
            except (ScrubjayError, OSError) as error:
                link = examination.__name__.lstrip("_")
                yield Check(host, link, "broken", str(error), f"Mend that, then run: scrubjay install {host}")


def _disk(folder: Path) -> Iterator[Check]:
    """Try a write, as the free space that a disk reports knows nothing of quotas."""
    try:
        with tempfile.TemporaryFile(dir=folder) as probe:
            probe.write(os.urandom(_ROOM_BYTES))
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            detail = f"The disk of {folder} is full. Recall goes on, but nothing new is stored."
            yield Check("scrubjay", "disk", "broken", detail, "Free some space. No restart is needed.")


def _daemon(home: Path) -> Iterator[Check]:
    try:
        with closing(daemon.connect(home)) as connection:
            status = connection.call("status", {})
            withheld = status.get("personal_pages", 0) - status.get("personal_pages_injected", 0)
            has_chosen = withheld and connection.call("inject", {})["folders"]
    except ScrubjayError as error:
        mend = "scrubjay restore" if "scrubjay restore" in error.message else "scrubjay serve (to see why)"
        yield Check("scrubjay", "daemon", "broken", error.message, mend)
        return
    if (pages := status.get("pages_folder")) and not Path(pages).is_relative_to(home.resolve()):
        yield from _disk(Path(pages))
        if withheld and not has_chosen:
            detail = f"Projects find {withheld} of its pages only by searching. OpenClaw's workspace is a project too."
            yield Check("scrubjay", "vault", "note", detail, "scrubjay inject FOLDER, to give them a folder unasked")
    yield Check("scrubjay", "daemon", "ok", f"Version {status['version']}; embeddings {status['embedding_state']}.")
    for warning in status["warnings"]:
        yield Check("scrubjay", "index", "note" if status["index_healthy"] else "broken", warning)
    if failed := status["jobs"]["failed"]:
        yield Check("scrubjay", "jobs", "note", f"{failed} have failed.", "scrubjay jobs list")


def _files(home: Path, installed: Installed) -> Iterator[Check]:
    host, now = installed.host, Draft({})
    if not shutil.which(HOSTS[host].program):
        yield Check(host, "program", "note", f"`{HOSTS[host].program}` is not on PATH.")
    # Which file gets the policy depends on what the user had; where a hook stands, on what is there now.
    draft = now if host in ("codex", "openclaw") else taken_back(home, host)
    wiring = Wiring(installed, home, draft, pages_folder(home, installed, start=False))
    edits = list(planned(wiring))
    yield from _unasked_access(wiring, now)
    for part, link in _PARTS.items():
        ours = [edit for edit in edits if edit.part == part]
        if wrong := [edit.file for edit in ours if not holds(edit, now.text(edit.file))]:
            yield Check(
                host, link, "broken", f"It is missing or out of date in {wrong[0]}.", f"scrubjay install {host}"
            )
        elif ours:
            yield Check(host, link, "ok")
    for file, old, new in dict.fromkeys(outdated_rules([edit for edit in edits if edit.part == "mcp"], now)):
        detail = f"A rule in {file} names our tool {old}, and so misses {new}, which does its work here."
        yield Check(host, "tool rules", "broken", detail, f"Give {new} the same rule, or remove it.")
    if host not in ("opencode", "openclaw"):
        for file in {edit.file for edit in edits if edit.how in ("set", "add") and edit.file.suffix == ".json"}:
            try:
                json.loads(now.text(file) or "{}")
            except ValueError:
                yield Check(host, "settings", "broken", f"The host ignores {file}, as it has comments.", "Remove them.")
    if host in _SWITCHES:
        name, at, off = _SWITCHES[host]
        if now.config(file := Path(installed.folder, name or installed.source)).get(*at) is off:
            yield Check(
                host, "settings", "broken", f"{'.'.join(at)} switches us off in {file}.", "Remove that setting."
            )


def _unasked_access(wiring: Wiring, now: Draft) -> Iterator[Check]:
    """Name a grant that an earlier install made. One that is there without our edits is the user's own."""
    host, opened = wiring.installed.host, wiring._replace(installed=wiring.installed._replace(opens_pages=True))
    for edit in () if wiring.installed.opens_pages else planned(opened):
        if edit.part == "access" and holds(edit, now.text(edit.file)) and not holds(edit, wiring.draft.text(edit.file)):
            detail = f"{edit.file} lets its file tools read every page in {wiring.pages}, whatever its labels."
            yield Check(host, _PARTS["access"], "broken", detail, f"scrubjay install {host}")


def _token(home: Path, installed: Installed) -> Iterator[Check]:
    lends = installed.host != "codex" and "lend" not in installed.skipped
    with closing(installed.connect(home)) as connection:
        found = connection.call("capabilities", {"space": installed.space, "lends_model": lends})
    where = f"{installed.url}: " if installed.url else ""
    yield Check(installed.host, "token", "ok", f"{where}{found['level']}. {' '.join(found['reasons'])}")


def _activity(home: Path, installed: Installed) -> Iterator[Check]:
    if "hooks" in installed.skipped:
        return
    host, last = installed.host, last_call(home, installed.host)
    heard = last or LastCall(installed.since or 0)
    if Shipper(home, installed, lambda *_: None).transcripts(heard.at + _SILENT_SECONDS):
        mend = "Restart it, and trust our hooks under /hooks." if host == "codex" else "Restart it, and see its log."
        yield Check(host, "activity", "broken", f"It has been used since {heard.when} without calling us.", mend)
    elif not last:
        yield Check(host, "activity", "note", "It has not called yet.", "Start a new conversation in it.")
    elif last.problem:
        yield Check(host, "activity", "note", f"Its last call, at {heard.when}, failed: {last.problem}")
    else:
        yield Check(host, "activity", "ok", f"It last called at {heard.when}.")
