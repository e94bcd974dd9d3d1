"""The command line, derived from the operations: a field is a flag, and a nested field is too."""

import argparse
import json
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from scrubjay import __version__
from scrubjay.cli import commands
from scrubjay.client.catalogue import catalogue
from scrubjay.client.project import ALL_PROJECTS, INJECTING
from scrubjay.hosts import HOSTS

_TYPES: dict[str, Callable[[str], Any]] = {"integer": int, "number": float, "object": json.loads, "array": json.loads}
# Commands that are an operation with some fields already filled in.
_PRESETS: dict[str, tuple[str, dict[str, str], str]] = {
    "remember": ("memory_write", {"action": "write"}, "Remember one statement."),
    "forget": (
        "memory_write",
        {"action": "forget"},
        "Forget a claim, page, turn, episode or project.",
    ),
    "neighbors": ("link", {"op": "neighbors"}, "List the pages that a page links to."),
    "backlinks": ("link", {"op": "backlinks"}, "List the pages that link to a page."),
    "lint": ("link", {"op": "lint"}, "Find broken links and unreadable files."),
}
_SHORT_FLAGS = {
    "k": ["-k"],
    "subject": ["-s"],
    "from_line": ["--from"],
    "path_glob": ["--path"],
    "tags": ["--tag"],
}
_LAST_FLAGS = ("project", "cwd", "new_project", "max_sensitivity", "asked_at", "debug")
# Commands whose subcommands are operations.
_GROUPS = {
    "auth": ("Manage tokens.", {"new": "auth_new", "list": "auth_list", "revoke": "auth_revoke"}),
    "jobs": ("Look after background work.", {verb: f"jobs_{verb}" for verb in ("list", "run", "retry")}),
    "proposals": (
        "Review what waits.",
        {"new": "memory_propose", "list": "memory_proposals"}
        | {verb: f"memory_proposal_{verb}" for verb in ("get", "apply", "reject")},
    ),
}
_FOR_HOSTS = {
    "install": "Wire in your agents: those that are present, or the ones named. `install mcp` is for any other client.",
    "uninstall": "Take back all that install did. Your memory stays.",
    "doctor": "Check each link from your agents to memory, and say how to mend it.",
    "backfill": "Bring in the conversations that your agents already have on disk.",
    "pause": "Stop capturing conversations, everywhere or in one project. Recall goes on.",
    "resume": "Capture conversations again. What was said in the pause stays out.",
}
_SKIPS = {
    "hooks": "hooks and plugins",
    "mcp": "the MCP server",
    "access": "the access that --allow-access gave",
    "rules": "the policy block",
    "skills": "skills",
    "lend": "lending the host's model to learning",
}
SECTIONS = {
    "Set up": "install backfill init open doctor pause resume exclude uninstall",
    "Find": "search get projects spaces pages episodes steps evidence neighbors backlinks link research",
    "Remember": "remember forget memory-write revise record candidates write ingest",
    "Review": "proposals activity injected history why undo replay lint purge",
    "Contexts": "inject wake active-memory known-fix cues graph project inspect",
    "Learning": "learn dream jobs skills skill-outcome",
    "Upkeep": "status export import alias reindex restore compact auth capabilities serve stop completion",
    "For hosts": "mcp hook prompt-build turn-end capture session-end idle completion-take completion-reply",
}
_OVERVIEW = """One long-term memory for all your AI agents.

  scrubjay install && scrubjay backfill
  scrubjay remember "Deploys go out on Tuesdays" --subject "release process"
  scrubjay search "when do we deploy?"

{commands}

`scrubjay COMMAND --help` explains one. Each takes --json, --space NAME and --home DIR."""


def parse(words: list[str]) -> argparse.Namespace:
    """argparse would answer a mistake, or a call for help, with all its commands in one heap."""
    if words in ([], ["-h"], ["--help"], ["help"]):
        print(_OVERVIEW.format(commands="\n".join(f"{section:<10} {names}" for section, names in SECTIONS.items())))
        sys.exit(0)
    parser, known = build_parser(words[0]), " ".join(SECTIONS.values()).split()
    if not (words[0] in known or words[0].startswith("-")):
        import difflib

        hint = "".join(f" Did you mean {name}?" for name in difflib.get_close_matches(words[0].lower(), known, 1))
        parser.exit(2, f"There is no command {words[0]!r}.{hint} `scrubjay --help` lists them.\n")
    return parser.parse_args(words)


def build_parser(only: str | None = None) -> argparse.ArgumentParser:
    """Building every command's flags would take longer than a search, so `only` names the one that is wanted."""
    parser = argparse.ArgumentParser(prog="scrubjay")
    parser.add_argument("--version", action="version", version=f"scrubjay {__version__}")
    _add_shared(parser, top=True)
    group = parser.add_subparsers(dest="subcommand", metavar="COMMAND", required=True)
    table = dict(_commands())
    for name, (description, add_arguments) in table.items():
        if only == name or only not in table:
            command = group.add_parser(name, help=description.partition(". ")[0], description=description)
            add_arguments(command)
            _add_shared(command, top=False)
    return parser


def _add_shared(parser: argparse.ArgumentParser, top: bool) -> None:
    unset = None if top else argparse.SUPPRESS
    parser.add_argument("--json", action="store_true", default=unset, help="Print the HTTP body.")
    parser.add_argument("--space", default=unset, help="The space to use. Default: $SCRUBJAY_SPACE, or default.")
    parser.add_argument("--home", default=unset, metavar="DIR", help="Default: $SCRUBJAY_HOME, or ~/.scrubjay.")


def _commands() -> Iterator[tuple[str, tuple[str, Callable[[argparse.ArgumentParser], None]]]]:
    grouped = {name for _, members in _GROUPS.values() for name in members.values()}
    table = {"remember": _PRESETS["remember"]}
    table |= {
        name.replace("_", "-"): (name, {}, entry["description"])
        for name, entry in catalogue().items()
        if name not in grouped
    }
    for command, (name, preset, description) in (table | _PRESETS).items():
        yield command, (description, partial(_add_operation, name=name, preset=preset))
    for command, (description, members) in _GROUPS.items():
        yield command, (description, partial(_add_group, members=members))
    yield (
        "ingest",
        ("Add conversations or runs from JSON or JSON Lines files. Doing it again is harmless.", _add_ingest),
    )
    yield from ((name, (about, partial(_add_for_hosts, name=name))) for name, about in _FOR_HOSTS.items())
    yield "hook", ("Answer one event of a host, read from stdin. `install` has the hosts call this.", _add_hook)
    yield "serve", ("Run the daemon in the foreground. Other commands start one by themselves.", _add_serve)
    yield "open", ("Open the web app in your browser, signed in.", _add_open)
    yield "stop", ("Stop the daemon.", lambda parser: parser.set_defaults(run=commands.stop))
    yield "restore", ("Bring a damaged or missing state.db back from its automatic backup.", _add_restore)
    yield "mcp", ("Serve MCP over stdio.", _add_mcp)
    yield "completion", ("Print a completion script for your shell.", _add_completion)


def _add_operation(
    parser: argparse.ArgumentParser, name: str, preset: dict[str, str], omit: tuple[str, ...] = ()
) -> None:
    operation = catalogue()[name]
    fields = operation["schema"]["properties"]
    hidden, positional = ("space", "highlight", "fallback_project", *preset, *omit), operation["positional"]
    only_reads = operation["permission"] == "read" or name == "export"
    if preset.get("action") == "forget":
        # A claim may also be named by its subject and key, so this command has the flags of memory-write.
        own = catalogue()["forget"]["schema"]["properties"]
        fields = fields | {"claim_id": own["target"], "all_conversations": own["all_conversations"]}
        positional = ["claim_id"]
    for field in sorted(fields, key=lambda field: field in _LAST_FLAGS):
        schema, required = fields[field], field in operation["schema"].get("required", ())
        if field in hidden or (field == "new_project" and only_reads):
            continue
        if field == "project" and only_reads and name not in INJECTING:
            _add_project_flags(parser, schema)
        elif field == "new_project":
            about = "Start a project under exactly this name."
            parser.add_argument("--new-project", dest="field.new_project", action="store_const", const=True, help=about)
        elif field == "scope" and "properties" in schema:
            for inner, inner_schema in schema["properties"].items():
                _add_flag(
                    parser,
                    f"scope_{inner}" if inner in fields else inner,
                    f"field.scope.{inner}",
                    inner_schema,
                    required=False,
                )
        elif field == "episodes":
            parser.add_argument(f"field.{field}", metavar="EPISODE", nargs="*", help=_help(schema))
        elif field in positional and field != "pages":
            options = {
                "choices": schema.get("enum"),
                "help": _help(schema),
                "type": _TYPES.get(schema.get("type"), str),
            }
            metavar = "TARGET" if field == "claim_id" and preset else field.upper()
            parser.add_argument(f"field.{field}", metavar=metavar, nargs=None if required else "?", **options)
        else:
            _add_flag(parser, field, f"field.{field}", schema, required)
    if operation["file"]:
        about = "The zip to write." if name == "export" else "An archive, another system's folder, or mem0's JSON."
        parser.add_argument("file", metavar="FILE", help=about)
    parser.set_defaults(run=commands.operate, operation=name, preset=preset)


def _add_project_flags(parser: argparse.ArgumentParser, schema: dict[str, Any]) -> None:
    either, about = parser.add_mutually_exclusive_group(), "Cover every project that the token may read."
    either.add_argument("--project", dest="field.project", metavar="PROJECT", help=_help(schema))
    either.add_argument("--all-projects", dest="field.project", action="store_const", const=ALL_PROJECTS, help=about)


def _help(schema: dict[str, Any]) -> str:
    choices = f" One of {', '.join(schema['enum'])}." if "enum" in schema else ""
    default = f" Default: {schema['default']}." if "default" in schema and schema.get("type") != "boolean" else ""
    return f"{schema.get('description', '')}{choices}{default}".replace("%", "%%")


def _add_flag(parser: argparse.ArgumentParser, field: str, dest: str, schema: dict[str, Any], required: bool) -> None:
    options: dict[str, Any] = {"dest": dest, "help": _help(schema), "required": required, "default": None}
    if schema.get("type") == "boolean":
        options["action"] = argparse.BooleanOptionalAction if schema.get("default") else "store_true"
    else:
        item = schema.get("items", schema)
        options |= {"metavar": "DIR" if field in ("pages", "cwd") else field.upper(), "choices": item.get("enum")}
        options |= {"action": "append" if "items" in schema else "store", "type": _TYPES.get(item.get("type"), str)}
    if field == "rerank":
        options |= {"nargs": "?", "const": "true"}
    short = ["--project"] if field == "projects" and parser.prog.endswith("auth new") else _SHORT_FLAGS.get(field, ())
    parser.add_argument(*short, f"--{field.replace('_', '-')}", **options)


def _add_restore(parser: argparse.ArgumentParser) -> None:
    about = "If there is no backup, go on without the history, the settings and the record of what was forgotten."
    parser.add_argument("--start-empty", action="store_true", help=about)
    parser.set_defaults(run=commands.restore)


def _add_ingest(parser: argparse.ArgumentParser) -> None:
    files = parser.add_argument("files", metavar="FILE", nargs="+", help="A file of steps, or - for standard input.")
    files.complete = {"bash": "_shtab_compgen_files", "zsh": "_files"}  # type: ignore[attr-defined]
    parser.add_argument("--episode", help="The episode's name. Default: the one in the file, or the file's stem.")
    parser.add_argument("--append", action="store_true", help="Put steps that have no number after the episode's last.")
    parser.add_argument(
        "--adapter", choices=["auto", "openclaw", "chat", "swe-agent"], help="For another runtime's log."
    )
    _add_operation(parser, "ingest", {}, omit=("episode", "steps"))
    parser.set_defaults(run=commands.ingest)


def _add_group(parser: argparse.ArgumentParser, members: dict[str, str]) -> None:
    group = parser.add_subparsers(metavar="COMMAND", required=True)
    for verb, name in members.items():
        description = catalogue()[name]["description"]
        command = group.add_parser(verb, help=description, description=description)
        _add_operation(command, name, {})
        _add_shared(command, top=False)


def _add_for_hosts(parser: argparse.ArgumentParser, name: str) -> None:
    def run(arguments: argparse.Namespace) -> int:
        from scrubjay.cli import hosts

        return int(getattr(hosts, "pause" if name == "resume" else name)(arguments))

    parser.set_defaults(run=run, paused=name == "pause", skip=[])
    if name in ("pause", "resume"):
        parser.add_argument("--project", nargs="?", const=".", help="Its folder or name. Alone: this one.")
        return
    parser.add_argument("hosts", metavar="HOST", nargs="*", help=f"Any of {', '.join(HOSTS)}.")
    if name in ("install", "uninstall"):
        parser.add_argument("--dry-run", action="store_true", help="Show what would change, and change nothing.")
    if name == "backfill":
        parser.add_argument("--days", type=float, help="Only conversations that went on within so many days.")
        parser.add_argument("--again", action="store_true", help="Read everything once more. No step is added twice.")
        parser.add_argument("--missed", action="store_true", help=argparse.SUPPRESS)
    if name == "install":
        for part, what in (_SKIPS | dict.fromkeys(HOSTS, "this host")).items():
            parser.add_argument(
                f"--skip-{part}", dest="skip", action="append_const", const=part, help=f"Leave out {what}."
            )
        parser.add_argument(
            "--allow-access",
            action="store_true",
            help="Let the host's file tools read every page, whatever its labels.",
        )
        parser.add_argument(
            "--owner", action="append", metavar="PLATFORM:ID", help="Who you are on one of Hermes' chat platforms."
        )
        parser.add_argument("--replace-native-memory", action="store_true", help="Switch off the host's own memory.")
        parser.add_argument("--url", help="A daemon elsewhere. Default: $SCRUBJAY_URL, or the one given last time.")
        parser.add_argument("--token", help="The hosts' token. Default with --url: $SCRUBJAY_TOKEN.")
        parser.add_argument("--ca-file", metavar="FILE", help="The authority that signed that daemon's certificate.")
        parser.add_argument("--defaults", action="store_true", help="Forget what was skipped or replaced last time.")
        parser.add_argument("--local", action="store_true", help="Go back to this home's own daemon.")


def _add_hook(parser: argparse.ArgumentParser) -> None:
    def run(arguments: argparse.Namespace) -> None:
        from scrubjay.hosts.hook import run

        run(sys.argv[1:])

    parser.add_argument("host", choices=list(HOSTS))
    parser.set_defaults(run=run)


def _add_mcp(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--compact", action="store_true", help="Serve only search, open, timeline, remember and forget, in plain text."
    )
    parser.add_argument(
        "--host", choices=list(HOSTS), help="Use the daemon and the token that `install` gave this host."
    )
    parser.add_argument("--project", help="What calls are about by default. Default: the working folder's project.")
    parser.add_argument("--agent", default="agent", help="Its name, in the journal and on its private notes.")
    parser.set_defaults(run=commands.mcp)


def _add_open(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--no-browser", action="store_true", help="Only print the link, which works once.")
    parser.set_defaults(run=commands.open_app)


def _add_serve(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", help="Default: 127.0.0.1.")
    parser.add_argument("--port", type=int, help="Default: 8766. 0 picks a free one.")
    parser.add_argument("--tls-cert", metavar="FILE", help="A certificate chain in PEM.")
    parser.add_argument("--tls-key", metavar="FILE", help="Its key.")
    parser.add_argument("--behind-proxy", action="store_true", default=None, help="A proxy in front terminates TLS.")
    parser.add_argument("--grpc-port", type=int, help="Serve gRPC too.")
    parser.add_argument("--profile", choices=["desktop", "server", "lite"], help="Default: desktop.")
    parser.add_argument("--on-demand", action="store_true", help=argparse.SUPPRESS)
    parser.set_defaults(run=commands.serve)


def _add_completion(parser: argparse.ArgumentParser) -> None:
    def run(arguments: argparse.Namespace) -> int:
        import shtab

        print(shtab.complete(build_parser(), arguments.shell))
        return 0

    parser.add_argument("shell", choices=["bash", "zsh", "fish", "tcsh", "powershell"])
    parser.set_defaults(run=run)
