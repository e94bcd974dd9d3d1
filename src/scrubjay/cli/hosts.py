"""The commands that wire in agent hosts and bring in their conversations."""

import json
import os
import re
import shlex
import sys
import time
from argparse import Namespace
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

from scrubjay.cli import progress, render
from scrubjay.cli.terminal import ADDED, BOLD, DIM, REMOVED, WARNING, plain, style
from scrubjay.client import daemon
from scrubjay.client.home import home_folder, read_daemon_url
from scrubjay.client.project import kept_out_fields
from scrubjay.domain.errors import Invalid, ScrubjayError, Unauthenticated, Unavailable
from scrubjay.hosts import HOSTS, installer
from scrubjay.hosts.clues import Origin
from scrubjay.hosts.doctor import examine
from scrubjay.hosts.edits import Draft
from scrubjay.hosts.following import Follower
from scrubjay.hosts.installed import Installed, all_installed, recorded, uninstalled
from scrubjay.hosts.joining import join_strays
from scrubjay.hosts.pauses import EVERYWHERE, Pauses
from scrubjay.hosts.shipping import Shipper
from scrubjay.hosts.strays import Stray
from scrubjay.hosts.transcripts import Transcript

# While the daemon stores one conversation, the next is read.
_READERS = 3


def _chosen(arguments: Namespace) -> list[str]:
    names = [{"claude": "claude-code"}.get(name.lower(), name.lower()) for name in arguments.hosts]
    if unknown := [name for name in names if name not in HOSTS]:
        problem = f"There is no host {unknown[0]!r}. Use {', '.join(HOSTS)}; `scrubjay install mcp` is for any other."
        raise Invalid("unknown_host", problem)
    return list(dict.fromkeys(names))


def _space(arguments: Namespace) -> str | None:
    return arguments.space or os.environ.get("SCRUBJAY_SPACE") or None


def _snippet(home: Path) -> str:
    server = {"command": sys.executable, "args": ["-P", "-m", "scrubjay", "mcp", "--compact", "--home", str(home)]}
    return json.dumps({"mcpServers": {"scrubjay": server}}, indent=2)


def _rewire(arguments: Namespace, hosts: list[str], work: Callable[[str], Draft]) -> int:
    """A host that is refused does not stop the others."""
    report: dict[str, Any] = {}
    for host in hosts:
        try:
            draft = work(host)
        except ScrubjayError as error:
            report[host] = error.body()
            render.error(Invalid(error.code, f"{host}: {error.message}"), as_json=False)
            continue
        changes = draft.changes()
        report[host] = {"changes": {str(file): verb for file, verb in changes.items()}}
        if arguments.json:
            continue
        print(style(host, BOLD) + ": nothing to change." * (not changes))
        for file, verb in changes.items():
            print(plain(f"  {'would ' + verb if arguments.dry_run else verb + 'd'} {file}"))
            for line in draft.settings(file) if arguments.dry_run else ():
                print(style(f"    {line}", DIM))
    if arguments.json:
        print(json.dumps({"dry_run": arguments.dry_run, "hosts": report}, ensure_ascii=False))
    return int(any("detail" in entry for entry in report.values()))


def _owners(given: list[str], hosts: list[str]) -> tuple[str, ...]:
    if "hermes" not in hosts:
        raise Invalid("invalid_owner", "--owner is for Hermes. In OpenClaw, set commands.ownerAllowFrom.")
    if bad := [name for name in given if name and not re.fullmatch(r"[a-z][a-z0-9_-]*:\S+", name)]:
        raise Invalid("invalid_owner", f"{bad[0]!r} is not PLATFORM:USER_ID, such as telegram:123456789.")
    return tuple(dict.fromkeys(filter(None, given)))


def install(arguments: Namespace) -> int:
    home = home_folder(arguments.home)
    if arguments.hosts == ["mcp"]:
        print(_snippet(home))
        return 0
    hosts = [host for host in _chosen(arguments) or installer.present() if host not in arguments.skip]
    choices: dict[str, Any] = {"space": _space(arguments), "token": arguments.token}
    skipped = [part for part in arguments.skip if part not in HOSTS]
    if skipped or arguments.replace_native_memory or arguments.defaults:
        choices["skipped"] = (*skipped, *["native"] * (not arguments.replace_native_memory))
    if arguments.allow_access or arguments.defaults or "access" in skipped:
        choices["opens_pages"] = arguments.allow_access and "access" not in skipped
    if arguments.owner is not None:
        choices["owners"] = _owners(arguments.owner, hosts)
    if url := None if arguments.local else arguments.url or os.environ.get("SCRUBJAY_URL"):
        ca_file = arguments.ca_file or os.environ.get("SCRUBJAY_CA_FILE")
        choices["token"] = (arguments.token or os.environ.get("SCRUBJAY_TOKEN", "")).strip() or None
        choices |= {"url": url.rstrip("/"), "ca_file": ca_file and os.path.abspath(ca_file)}
    elif arguments.local:
        choices["url"] = None
    failed = _rewire(arguments, hosts, lambda host: installer.install(home, host, arguments.dry_run, **choices))
    if not (hosts or arguments.json):
        print(f"No host was found. Name one of {', '.join(HOSTS)}, or give any MCP client this:\n{_snippet(home)}")
    if arguments.json or arguments.dry_run or failed or not hosts:
        return failed
    for check in examine(home, hosts):
        if check.state == "broken":
            print(plain(f"warning: {check.subject}: {check.detail} {check.mend}"), file=sys.stderr)
    print("Restart the agents that are running. `scrubjay backfill` brings in their past conversations.")
    print(style("For any other MCP client, `scrubjay install mcp` prints its settings.", DIM))
    return 0


def uninstall(arguments: Namespace) -> int:
    home = home_folder(arguments.home)
    hosts = _chosen(arguments) or [installed.host for installed in all_installed(home)] or installer.present()
    return _rewire(arguments, hosts, lambda host: installer.uninstall(home, host, arguments.dry_run))


def doctor(arguments: Namespace) -> int:
    checks = list(examine(home_folder(arguments.home), _chosen(arguments)))
    broken = any(check.state == "broken" for check in checks)
    if arguments.json:
        print(json.dumps({"ok": not broken, "checks": [check._asdict() for check in checks]}, ensure_ascii=False))
    for check in () if arguments.json else checks:
        state = style(f"{check.state:<6}", {"ok": ADDED, "note": WARNING, "broken": REMOVED}[check.state])
        print(f"{state} {check.subject:<11} {check.link:<17} {plain(check.detail)}".rstrip())
        if check.mend:
            print(f"{'':<37}{style(check.mend, BOLD)}")
    return int(broken)


def _names_of_project(arguments: Namespace) -> list[str]:
    """Return all the names of a project, as a host may know it by any of them."""
    asked = {"space": arguments.space or os.environ.get("SCRUBJAY_SPACE") or None, "project": arguments.project}
    with closing(daemon.connect(home_folder(arguments.home))) as connection:
        found = connection.call("projects", asked | {"new_project": False})["projects"]
    return [name for project in found for name in (project["name"], *project["aliases"])]


def pause(arguments: Namespace) -> int:
    """The home's own note comes first, as it holds whether or not a daemon can be told."""
    home, where = home_folder(arguments.home), arguments.project or EVERYWHERE
    pauses, names, folder = Pauses.of_home(home), [where], None
    if where not in (EVERYWHERE, *pauses.current):
        named = kept_out_fields(where)
        names, folder = ([named["project"]], named["folder"]) if named else (_names_of_project(arguments), None)
    for name in names:
        pauses.set(name, folder and Path(folder), arguments.paused)
    pauses.save(home)
    held = _tell_daemon(home, "pause" if arguments.paused else "resume", names, folder)
    current = list(dict.fromkeys([*pauses.current, *held]))
    said = plain(f"Capture is paused {render.places(current)}.") if current else "Capture is on."
    print(json.dumps({"paused": current}, ensure_ascii=False) if arguments.json else said)
    return 0


def _tell_daemon(home: Path, operation: str, names: list[str], folder: str | None) -> list[str]:
    """Return where the daemon is paused now. The home's own is not started for a pause, as it reads the note."""
    held: list[str] = []
    if (
        os.environ.get("SCRUBJAY_URL")
        or read_daemon_url(home)
        or (operation == "resume" and (home / "spaces").exists())
    ):
        try:
            with closing(daemon.connect(home)) as connection:
                for name in names:
                    answer = connection.call(operation, {"project": name, "folder": folder, "new_project": True})
                    held = answer["paused"]
        except ScrubjayError as error:
            print(plain(f"warning: This holds for this machine's hosts only. {error.message}"), file=sys.stderr)
    return held


def backfill(arguments: Namespace) -> int:
    home, started = home_folder(arguments.home), time.monotonic()
    if arguments.missed:
        Follower(home, lambda installed: installed.connect(home).call).catch_up()
        return 0
    report, spaces = {}, dict[tuple[str | None, str], tuple[Installed, list[Origin]]]()
    for host in _chosen(arguments) or HOSTS:
        installed = _target(arguments, home, host)
        report[host], origins = _backfill(arguments, home, installed)
        if origins:
            spaces.setdefault((installed.url, installed.space or "default"), (installed, []))[1].extend(origins)
    strays = [(each.space, stray) for each, origins in spaces.values() for stray in join_strays(home, each, origins)]
    if arguments.json:
        folders = [stray._asdict() for _, stray in strays]
        seconds = round(time.monotonic() - started, 3)
        print(json.dumps({"hosts": report, "gone_folders": folders, "seconds": seconds}, ensure_ascii=False))
    for host, counts in {} if arguments.json else report.items():
        if counts["conversations"]:
            print(
                f"{host}: {counts['added']:,} new steps from {render.count(counts['conversations'], 'conversation')}."
            )
    if not arguments.json and not any(counts["conversations"] for counts in report.values()):
        print("No conversations were found.")
    if not arguments.json:
        _print_strays(strays)
    problems = [problem for counts in report.values() for problem in counts["problems"]]
    for problem in problems:
        print(f"error: {plain(problem)}", file=sys.stderr)
    return int(bool(problems))


def _print_strays(strays: list[tuple[str | None, Stray]]) -> None:
    for _, stray in strays:
        if stray.settled:
            print(plain(f"{stray.folder} is gone. Its conversations joined {stray.project}."))
    if unsettled := [(space, stray) for space, stray in strays if not stray.settled]:
        print("These folders are gone, and each is a project of its own. To join one to its repository:")
    for space, stray in unsettled:
        flags = ["--space", space] if space else []
        print(plain(f"  scrubjay alias {shlex.join([stray.folder, stray.project or 'PROJECT', *flags])}"))


def _target(arguments: Namespace, home: Path, host: str) -> Installed:
    installed = recorded(home, host) or uninstalled(host, _space(arguments))
    if arguments.space not in (None, installed.space or "default"):
        installed = installed._replace(space=arguments.space, since=None)
    return installed


def _backfill(arguments: Namespace, home: Path, installed: Installed) -> tuple[dict[str, Any], list[Origin]]:
    connection, problems, origins = installed.connect(home), [], []
    shipper = Shipper(home, installed, connection.call)

    def ship(transcript: Transcript) -> int:
        try:
            added = shipper.ship(transcript, again=arguments.again or shipper.is_lost(transcript), patient=True)
            if origin := shipper.origin(transcript):
                origins.append(origin)
            return added
        except (ScrubjayError, OSError) as error:
            if isinstance(error, Unavailable | Unauthenticated) and error.code != "transcript_unreadable":
                raise
            problems.append(f"{transcript.name}: {error}")
            return 0
        finally:
            advance(transcript.size or 1)

    try:
        transcripts = shipper.transcripts(time.time() - arguments.days * 86_400 if arguments.days else 0)
    except ScrubjayError as error:
        transcripts, problems = [], [error.message]
    total, shown = sum(transcript.size or 1 for transcript in transcripts), sys.stderr.isatty() and not arguments.json
    with progress.bar(installed.host, total, shown and bool(total)) as advance, ThreadPoolExecutor(_READERS) as pool:
        added = sum(pool.map(ship, transcripts))
    connection.close()
    return {"conversations": len(transcripts), "added": added, "problems": problems}, origins
