"""What each command does. It returns the exit code."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Container
from contextlib import suppress
from pathlib import Path
from typing import Any

from scrubjay.cli import render
from scrubjay.cli.terminal import plain
from scrubjay.client import daemon
from scrubjay.client.catalogue import catalogue
from scrubjay.client.checkout import call_in
from scrubjay.client.connection import Connection
from scrubjay.client.home import home_folder, read_daemon_url, read_owner_token, sign_in_code
from scrubjay.client.project import is_relative, kept_out_fields, project_fields, project_of
from scrubjay.domain.errors import Forbidden, ScrubjayError

_LONG_WORK = ("init", "reindex")
_CARDS_SHOWN = 20
_LINK_SECONDS = 300


def _space(arguments: Namespace) -> str | None:
    return arguments.space or os.environ.get("SCRUBJAY_SPACE") or None


def _connect(arguments: Namespace) -> Connection:
    return daemon.connect(home_folder(arguments.home))


def _fields(arguments: Namespace) -> dict[str, Any]:
    fields: dict[str, Any] = {"space": _space(arguments), **arguments.preset}
    for name, value in vars(arguments).items():
        if name.startswith("field.") and value is not None:
            _, *outer, inner = name.split(".")
            (fields.setdefault(outer[0], {}) if outer else fields)[inner] = value
    if fields.get("pages"):
        fields["pages"] = os.path.abspath(os.path.expanduser(fields["pages"]))
    if is_relative(fields.get("folder")):
        fields["folder"] = os.path.abspath(os.path.expanduser(fields["folder"]))
    if arguments.operation == "exclude" and not fields.get("new_project"):
        fields |= kept_out_fields(fields.get("project", ""))
    return fields | project_fields(arguments.operation, fields, project_of(Path()), person=True)


def _watched(arguments: Namespace) -> bool:
    return sys.stderr.isatty() and not arguments.json


def operate(arguments: Namespace) -> int:
    name, fields, connection = arguments.operation, _fields(arguments), _connect(arguments)
    needs_forget = "all_conversations" in fields or not fields.get("claim_id", "clm_").startswith("clm_")
    if arguments.preset.get("action") == "forget" and "claim_id" in fields and needs_forget:
        name, fields["target"] = fields.pop("action"), fields.pop("claim_id")
    if name == "purge" and not _confirm_purge(connection, fields, arguments.json):
        return 1
    if name == "search" and not arguments.json:
        fields["highlight"] = True
    if name == "episodes" and not arguments.json:
        fields.setdefault("limit", _CARDS_SHOWN)
    # A script that injects a block says for whom. Otherwise a person is having a look.
    if hasattr(arguments, "field.preview") and not {"agent", "session_id", "episode"} & fields.keys():
        fields["preview"] = True
    if name in _LONG_WORK and _watched(arguments):
        from scrubjay.cli import progress

        body = progress.while_indexing(connection, fields["space"], lambda: connection.call(name, fields))
    elif name in ("export", "import"):
        body = _transfer(connection, name, Path(arguments.file).expanduser(), fields)
    else:
        body = call_in(".", connection.call, name, fields)
    if "model_loading" in body.get("degraded", ()) and _watched(arguments):
        from scrubjay.cli import progress

        progress.until_model_loads(connection, fields["space"])
        body = connection.call(name, fields)
    connection.close()
    if arguments.json:
        print(json.dumps(body, ensure_ascii=False))
    else:
        render.show(name, body)
        if fields.get("pages") and any((home_folder(arguments.home) / "hosts").glob("*.json")):
            print("Run `scrubjay install` again, so that your agents may read the pages there.")
    return int(body.get("result") == "rejected")


def show_notices(arguments: Namespace) -> None:
    """End a command with what the daemon has to say. `status` and `doctor` have it among their findings."""
    if arguments.subcommand not in ("status", "doctor"):
        with suppress(OSError):
            for notice in daemon.notices(home_folder(arguments.home)):
                print(f"warning: {plain(notice)}", file=sys.stderr)


def _confirm_purge(connection: Connection, fields: dict[str, Any], as_json: bool) -> bool:
    """At a terminal, show the preview and ask. Returns whether to make the call, whose fields it completes."""
    if "dry_run" in fields:
        return True
    if not fields.get("yes"):
        if as_json or not (sys.stdin.isatty() and sys.stdout.isatty()):
            return True
        preview = connection.call("purge", fields)
        print(*render.purge_preview(preview), sep="\n")
        print("Erase all this? It cannot be undone. [y/N] ", end="", flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            print("Nothing was erased.")
            return False
        fields["expected_hash"] = preview["hash"]
    fields |= {"dry_run": False, "yes": True}
    return True


def _transfer(connection: Connection, name: str, place: Path, fields: dict[str, Any]) -> Any:
    from scrubjay.client import packing

    if name == "export":
        return packing.save_export(place, lambda file: connection.call(name, fields, file))
    with packing.packed(place) as file:
        return connection.call(name, packing.with_its_project(place, fields), file)


def open_app(arguments: Namespace) -> int:
    import time
    import webbrowser
    from urllib.parse import urlencode

    home, connection, space = home_folder(arguments.home), _connect(arguments), _space(arguments)
    if "reindex" not in connection.call("capabilities", {"space": space})["operations"]:
        raise Forbidden("permission_denied", "A link is for the owner. Sign in at /app with your token instead.")
    connection.close()
    url, token = os.environ.get("SCRUBJAY_URL") or read_daemon_url(home), os.environ.get("SCRUBJAY_TOKEN", "").strip()
    ticket = f"{int(time.time()) + _LINK_SECONDS}-{os.urandom(12).hex()}"
    fields = {"code": sign_in_code(token or read_owner_token(home) or "", ticket)} | ({"space": space} if space else {})
    link = f"{(url or '').rstrip('/')}/app/login?{urlencode(fields)}"
    print(json.dumps({"url": link}) if arguments.json else link, flush=True)
    # With no screen, a text browser would take over the terminal.
    has_screen = sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
    if has_screen and not (arguments.no_browser or arguments.json):
        webbrowser.open(link)
    return 0


def ingest(arguments: Namespace) -> int:
    """One file that cannot be read does not stop the others."""
    from scrubjay.cli import progress
    from scrubjay.client import step_files

    connection, failed, numbered = _connect(arguments), False, {}  # type: ignore[var-annotated]
    with progress.bar("Ingesting", len(arguments.files), shown=_watched(arguments)) as advance:
        for name in arguments.files:
            try:
                episodes = step_files.read_episodes(name, arguments.episode, arguments.adapter)
                for episode in episodes:
                    if not arguments.append:
                        numbered[episode["episode"]] = step_files.number(episode, numbered.get(episode["episode"], 0))
                    for part, share in step_files.parts(episode):
                        body = connection.call("ingest", part | _fields(arguments))
                        advance(share / len(episodes))
                        print(json.dumps(body, ensure_ascii=False)) if arguments.json else render.show("ingest", body)
            except ScrubjayError as error:
                hint = " To add a file's steps after the last one, use --append." * (error.code == "step_conflict")
                error.message, failed = f"{name}: {error.message}{hint}", True
                render.error(error, arguments.json)
    connection.close()
    return int(failed)


def serve(arguments: Namespace) -> int:
    from scrubjay.system import collect_seldom

    collect_seldom(True)
    from scrubjay.serve.daemon import serve

    names = ("host", "port", "tls_cert", "tls_key", "behind_proxy", "grpc_port", "profile")
    given = {name: value for name in names if (value := getattr(arguments, name)) is not None}
    serve(home_folder(arguments.home), arguments.on_demand, given)
    return 0


def stop(arguments: Namespace) -> int:
    stopped = daemon.stop(home_folder(arguments.home))
    print(json.dumps({"stopped": stopped}) if arguments.json else "Stopped." if stopped else "No daemon was running.")
    return 0


def restore(arguments: Namespace) -> int:
    from scrubjay.api.restoring import restore

    restored = restore(home_folder(arguments.home), arguments.start_empty, {})
    if arguments.json:
        print(json.dumps({"restored": [item.model_dump() for item in restored]}, ensure_ascii=False))
        return 0
    for item in restored:
        if item.saved_at:
            print(
                f"Restored {item.file} from its backup of {item.saved_at}, with all its forgets, purges and settings."
            )
        else:
            print(
                f"{item.file} has begun anew. Turns that were forgotten can be found again, and `backfill` can bring"
                " back purged ones. Exclude and pause projects again."
                " If the space had adopted a folder, run `scrubjay init --pages DIR`."
            )
    if not restored:
        print("Nothing is damaged, so nothing was changed.")
    return 0


def mcp(arguments: Namespace) -> int:
    from scrubjay.client.stdio import StdioServer
    from scrubjay.client.tools import calls_from, tool_set
    from scrubjay.hosts.installed import recorded

    home, space = home_folder(arguments.home), _space(arguments)
    if installed := arguments.host and recorded(home, arguments.host):
        connection, space = installed.connect(home, lean=True), installed.space
    else:
        connection = daemon.connect(home, agent=(arguments.host or arguments.agent, space or "default"), lean=True)
    has_own_token = bool(installed.url if installed else os.environ.get("SCRUBJAY_TOKEN"))

    def allowed() -> Container[str]:
        """A token that the user gave may allow less. The home's own daemon is never waited for."""
        if has_own_token:
            with suppress(ScrubjayError):
                return list(connection.call("capabilities", {"space": space})["operations"])
        return catalogue()

    call = calls_from(arguments.project or project_of(Path.cwd()), ".", connection, space)
    StdioServer(tool_set(arguments.compact), call, allowed, sys.stdout.fileno()).serve(sys.stdin.buffer)
    return 0
