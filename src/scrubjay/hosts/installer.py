"""Wires hosts in and out. A host's files are all changed or, if one cannot be, all left as they were."""

import json
import re
import shutil
import socket
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from scrubjay.client import daemon
from scrubjay.client.connection import Connection
from scrubjay.disk import replace_private
from scrubjay.domain.errors import Conflict, Invalid, NotFound, ScrubjayError, Unavailable
from scrubjay.hosts import HOSTS, part, settings_folder
from scrubjay.hosts.edits import Draft, Edit, is_left_by_us
from scrubjay.hosts.installed import FOLDER, Installed, record_file, recorded, uninstalled
from scrubjay.hosts.mirror import mirror
from scrubjay.hosts.wiring import Wiring


def present() -> list[str]:
    return [name for name, host in HOSTS.items() if shutil.which(host.program) or settings_folder(name).is_dir()]


def _edits_file(home: Path, host: str) -> Path:
    return home / FOLDER / f"{host}.edits.json"


def taken_back(home: Path, host: str) -> Draft:
    file = _edits_file(home, host)
    try:
        return Draft(json.loads(file.read_bytes()) if file.exists() else {})
    except (ValueError, KeyError):
        raise Invalid("invalid_config", f"{file} is damaged. Delete it, and try again.") from None


def planned(wiring: Wiring) -> Iterator[Edit]:
    left_out = {*wiring.installed.skipped, *["access"] * (not wiring.installed.opens_pages)}
    for edits in (part(wiring.installed.host, "setup").edits(wiring), wiring.skills()):
        yield from (edit for edit in edits if edit.part not in left_out)


def pages_folder(home: Path, wanted: Installed, start: bool) -> Path | None:
    if wanted.url:
        return None
    if found := daemon.find(home):
        found[0].wire.close()
    if start or found:
        with closing(daemon.local(home)) as owner, suppress(NotFound):
            folder = owner.call("status", {"space": wanted.space}).get("pages_folder")
            return Path(folder) if folder else None
    return home / "spaces" / (wanted.space or "default") / "pages"


def install(home: Path, host: str, dry_run: bool, **choices: Any) -> Draft:
    """`choices` are fields of `Installed`. The earlier ones stay until others are given."""
    old = recorded(home, host)
    wanted = uninstalled(host)._replace(since=old.since if old else time.time(), **choices)
    if old and "skipped" not in choices:
        wanted = wanted._replace(skipped=tuple(old.skipped))
    if old and "opens_pages" not in choices:
        wanted = wanted._replace(opens_pages=old.opens_pages)
    if old and "owners" not in choices:
        wanted = wanted._replace(owners=tuple(old.owners))
    if wanted.opens_pages:
        wanted = wanted._replace(skipped=tuple(name for name in wanted.skipped if name != "access"))
    if old and "url" not in choices:
        wanted = wanted._replace(url=old.url, ca_file=wanted.ca_file or old.ca_file)
    wanted = wanted._replace(space=wanted.space or (old.space if old and old.url == wanted.url else None))
    keeps_token = old and not wanted.token and (old.url, old.space) == (wanted.url, wanted.space)
    if old and keeps_token:
        wanted = wanted._replace(token=old.token, issued=old.issued)
    if wanted.url and not wanted.token:
        raise Invalid("token_missing", f"Give a token for {wanted.url}, in SCRUBJAY_TOKEN or with --token.")
    draft = _drafted(home, wanted, start=False)
    if dry_run:
        return draft
    wanted = _with_token(home, wanted)
    if old and not keeps_token and wanted.token != old.token:
        _revoke(home, old)
    draft = _drafted(home, wanted, start=True)
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    (home / FOLDER).mkdir(exist_ok=True)
    # The record goes first, so that an install which is cut off can still be taken back.
    replace_private(_edits_file(home, host), json.dumps(draft.record(), default=str).encode())
    replace_private(record_file(home, host), json.dumps(wanted._asdict(), indent=1).encode())
    draft.write()
    return draft


def _drafted(home: Path, wanted: Installed, start: bool) -> Draft:
    draft = taken_back(home, wanted.host)
    draft.make(planned(Wiring(wanted, home, draft, pages_folder(home, wanted, start))))
    draft.check_writable()
    return draft


def _with_token(home: Path, wanted: Installed) -> Installed:
    """A token that works and is an agent's. The owner's is only used to issue one."""
    if wanted.token:
        with closing(wanted.connect(home)) as connection:
            try:
                if "reindex" not in connection.call("capabilities", {"space": wanted.space})["operations"]:
                    return wanted
            except ScrubjayError as error:
                if error.code != "space_not_found" and (wanted.url or not wanted.issued):
                    raise
    issuer = wanted.connect(home) if wanted.url else daemon.local(home)
    machine = re.sub(r"[^A-Za-z0-9-]", "-", socket.gethostname())[:30]
    with closing(issuer):
        return _issue(issuer, wanted, f"{wanted.host}.{machine}" if wanted.url else wanted.host)


def _issue(issuer: Connection, wanted: Installed, name: str) -> Installed:
    try:
        token = issuer.call("auth_new", {"space": wanted.space, "name": name})["token"]
    except Conflict:
        if wanted.url:
            raise
        # The user has a token of this name. The host then gets the derived one that `scrubjay mcp` uses.
        return wanted._replace(token=None, issued=None)
    return wanted._replace(token=token, issued=name)


def _revoke(home: Path, old: Installed) -> None:
    if old.issued and not old.url:
        with closing(daemon.local(home)) as owner, suppress(NotFound):
            owner.call("auth_revoke", {"space": old.space or "default", "name": old.issued})


def uninstall(home: Path, host: str, dry_run: bool) -> Draft:
    """Memory stays, and so does the note of what has been read."""
    old = recorded(home, host)
    draft = taken_back(home, host) if _edits_file(home, host).exists() else _without_a_record(home, host)
    draft.check_writable()
    if dry_run:
        return draft
    if old:
        mirror(home / FOLDER / f"{host}.skills", Path(old.folder, "skills"), [])
    draft.write()
    try:
        if old:
            _revoke(home, old)
    except ScrubjayError as error:
        problem = f"It is unwired, but its token is not revoked. Uninstall again once this is mended: {error.message}"
        raise Unavailable(error.code, problem) from None
    for file in (home / FOLDER).glob(f"{host}.*"):
        file.unlink()
    return draft


def _without_a_record(home: Path, host: str) -> Draft:
    """The home was deleted first. Whatever an install would find in place, and names us, is taken out."""
    trial = Draft({})
    wanted = uninstalled(host)._replace(opens_pages=True)
    edits = list(planned(Wiring(wanted, home, trial, pages_folder(home, wanted, start=False))))
    files: dict[str, Any] = {}
    for edit in (edit for edit in edits if edit.how != "file" or is_left_by_us(edit, trial.text(edit.file))):
        entry = files.setdefault(str(edit.file), {"created": edit.how in ("file", "block"), "digest": "", "edits": []})
        at = edit.at[: edit.at.index("scrubjay") + 1] if "scrubjay" in edit.at else edit.at
        entry["edits"].append({"how": edit.how, "at": at, "value": edit.value, "depth": 1})
    folders = {
        str(f) for edit in edits if edit.how == "file" for f in edit.file.parents if f.name.startswith("scrubjay")
    }
    return Draft({"files": files, "folders": [f for f in folders if f.startswith(f"{wanted.folder}")]})
