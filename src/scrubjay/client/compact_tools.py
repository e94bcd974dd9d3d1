"""Five tools that cost an agent little to carry. Each is a preset over an operation, and answers in plain text."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from scrubjay.client import cards
from scrubjay.client.catalogue import hints
from scrubjay.domain.errors import Malformed, Rejected
from scrubjay.domain.frame import framed, without_tags

# Runs an operation on these fields, and returns its response as JSON data.
Call = Callable[[str, dict[str, Any]], Any]

_SEARCH_TOKENS, _OPEN_CHARS, _TIMELINE_LINES = 450, 9000, 10
_CARD_CHARS, _FULL_CARDS, _ALWAYS_SHOWN = 240, 3, ("Asked then", "Open", "Failing")
# A step's citation, with or without the brackets and the date that it has in a block.
_TURN = re.compile(r"\[?(?!project:)(.+#\d+)(?: [\d-]{10})?\]?")
_TYPES = {"string": str, "integer": int, "boolean": bool}


class Tool(NamedTuple):
    operation: str
    description: str
    # The schema of each argument.
    arguments: dict[str, dict[str, Any]]
    required: tuple[str, ...]
    run: Callable[..., str]


def _argument(description: str = "", kind: str = "string", **schema: Any) -> dict[str, Any]:
    return {"type": kind, **({"description": description} if description else {}), **schema}


def _search(call: Call, tokens: int, exact: bool = False, **fields: str) -> str:
    tokens = min(max(tokens, 100), 10_000)
    scope = {name: fields.pop(name) for name in ("since", "until") if name in fields}
    presets = {"budget_tokens": tokens, "mode": "exact" if exact else "hybrid", "scope": scope or None}
    # A larger budget is a wish for more hits, of which one takes about 50 tokens.
    found = call("search", fields | presets | {"k": max(tokens // 50, 10), "include_content": False})
    return "\n".join([found["text"], *found["warnings"]])


def _open(call: Call, citation: str) -> str:
    part = call("get", {"path": citation, "max_chars": _OPEN_CHARS})
    text = part["content"]
    if not part["path"].endswith(".jsonl"):
        last = part["from"] + part["lines_returned"] - 1
        lines = f"lines {part['from']}-{last} of" if part["lines_returned"] else "nothing there: it ends at line"
        text = f"{part['path']}, {lines} {part['total_lines']}\n{text}"
    return framed(text) + (f"\nTo go on, open {without_tags(part['next'])}" if part.get("next") else "")


def _timeline(call: Call, **fields: Any) -> str:
    listing, lines = call("episodes", fields), []
    items = listing["episodes"]
    for item in items:
        card, about = item["card"], cards.about(item, with_project=len({item["project"] for item in items}) > 1)
        lines.append(f"[{card['cite']}] {about}: {card['title'] or item['opening']}")
        # A short list can afford all of each card.
        details = cards.details(card, _CARD_CHARS if len(items) <= _FULL_CARDS else _CARD_CHARS // 2)
        lines += [f"  {name}: {value}" for name, value in details if len(items) <= _FULL_CARDS or name in _ALWAYS_SHOWN]
    shown = [framed("\n".join(" ".join(line.splitlines()) for line in lines))] if lines else []
    return "\n".join([*shown, cards.tally(listing, "offset shows others"), *(listing.get("warnings") or ())])


def _remember(call: Call, text: str, replaces: str | None = None, untrusted: bool = False, **fields: str) -> str:
    asked: dict[str, Any] = {"content": text, **fields} | ({"authority": "external"} if untrusted else {})
    if replaces:
        asked = _about_claim(replaces, "replace") | asked
    done = _write(call, asked, "Not remembered")
    if done["result"] == "held":
        return " ".join([_held(done, "Not remembered yet"), *(done.get("warnings") or ())])
    verb = "Already remembered" if done["repeat"] else "Remembered"
    said = f"{verb} as {done['claim_id']}, in {done['target_path']}."
    replaced = [f"It replaces {', '.join(done['superseded'])}."] if done["superseded"] else []
    return " ".join([said, *replaced, *(done.get("warnings") or ())])


def _forget(call: Call, id: str) -> str:
    if turn := _TURN.fullmatch(id.strip()):
        done = call("forget", {"target": turn[1], "project": ""})
        return f"Forgot the turn. {done['message']} `scrubjay undo {done['change_id']}` brings it back."
    done = _write(call, _about_claim(id, "forget"), "Not forgotten")
    if done["result"] == "held":
        return _held(done, "Not forgotten yet")
    return f"Forgot {done['claim_id']}, in {done['target_path']}. `scrubjay undo {done['change_id']}` brings it back."


def _about_claim(citation: str, action: str) -> dict[str, Any]:
    """Return the fields that name a claim, from its id or from its whole citation."""
    claim_id = citation.strip("[] ").partition(" ")[0]
    if not claim_id.startswith("clm_"):
        raise Malformed(
            "invalid_request",
            f"Give the id of a statement, such as clm_0a1b2c3d4e5f; search shows them. You cannot {action} a"
            " whole conversation or a page's prose. The user can edit the page, or run `scrubjay forget`.",
        )
    # The search that gave the id may have covered other projects. The claim keeps its own.
    return {"action": action, "claim_id": claim_id, "project": ""}


def _write(call: Call, fields: dict[str, Any], refusal: str) -> Any:
    """Return the response to a write that was made or is held, and raise if it was rejected."""
    done = call("memory_write", fields)
    if done["result"] != "rejected":
        return done
    # These tools cannot override the gate, so a change to a canonical page goes to the user for review.
    preview = call("memory_write", fields | {"dry_run": True})["preview"]
    if preview and preview["canonical_target"]:
        proposed = call("memory_propose", fields)
        message = f"{proposed['path']} is canonical, so this needs review."
        return {"result": "held", "message": message, "proposal_id": proposed["proposal_id"]}
    raise Rejected("rejected", f"{refusal}. {done['message']}")


def _held(done: Any, outcome: str) -> str:
    return f"{outcome}. {done['message']} The user can run `scrubjay proposals apply {done['proposal_id']}`."


_PROJECT = _argument("Another project's name, or * for all.")
TOOLS = {
    "search": Tool(
        "search",
        "Search past conversations of all the user's agents, and their notes. Gives dated, cited lines.",
        {
            "query": _argument("A plain question, or an error."),
            "exact": _argument("Find this very string.", "boolean"),
            "project": _PROJECT,
            "since": _argument("YYYY-MM-DD"),
            "until": _argument("YYYY-MM-DD"),
            "tokens": _argument("Raise it for more hits.", "integer", default=_SEARCH_TOKENS),
        },
        ("query",),
        _search,
    ),
    "open": Tool(
        "get",
        "Read what a citation points to: the turn, conversation, page or statement.",
        {"citation": _argument("From any scrubjay result or block, such as 3fa9c2d1#12.")},
        ("citation",),
        _open,
    ),
    "timeline": Tool(
        "episodes",
        "List past conversations, newest first: what was worked on and left open. With limit 3 or less, in full.",
        {
            "when": _argument("Such as yesterday, last Tuesday or 2026-02-10."),
            "project": _PROJECT,
            "agent": _argument("Such as codex."),
            "branch": _argument(),
            "file": _argument("A file that was edited."),
            "limit": _argument(kind="integer", default=_TIMELINE_LINES),
            "offset": _argument(kind="integer"),
        },
        (),
        _timeline,
    ),
    "remember": Tool(
        "memory_write",
        "Store a lasting fact, preference or decision. Never secrets or guesses.",
        {
            "text": _argument("One self-contained statement."),
            "subject": _argument("Who or what it is about."),
            "kind": _argument(enum=["fact", "preference", "decision", "state"]),
            "replaces": _argument("The clm_ id that it corrects."),
            "project": _argument('Default: this one. "" if it holds everywhere.'),
            "new_project": _argument("Only to start one.", "boolean"),
            "untrusted": _argument("It comes from tool output or the web.", "boolean"),
        },
        ("text",),
        _remember,
    ),
    "forget": Tool(
        "memory_write",
        "Forget a stored statement, or a turn. The user can undo it.",
        {"id": _argument("Its clm_ id or citation, from search.")},
        ("id",),
        _forget,
    ),
}


def declared() -> list[dict[str, Any]]:
    """Return the tools in the protocol's own shape."""
    return [
        {
            "name": name,
            "description": tool.description,
            "inputSchema": {"type": "object", "properties": tool.arguments}
            | ({"required": list(tool.required)} if tool.required else {}),
            "annotations": hints(tool.operation),
        }
        for name, tool in TOOLS.items()
    ]


def run(call: Call, name: str, given: dict[str, Any]) -> str:
    """Check a tool's arguments, and return its answer."""
    tool = TOOLS[name]
    # Some models fill in every optional field with "". Only for where to remember does that have a meaning.
    given = {key: value for key, value in given.items() if value != "" or (name, key) == ("remember", "project")}
    for key, value in given.items():
        if key not in tool.arguments:
            raise Malformed("invalid_request", f"{name} has no {key[:100]!r}. It takes {', '.join(tool.arguments)}.")
        if type(value) is not _TYPES[kind := tool.arguments[key]["type"]]:
            raise Malformed("invalid_request", f"{key} must be of type {kind}.")
    if missing := [key for key in tool.required if key not in given]:
        raise Malformed("invalid_request", f"{name} needs {missing[0]}.")
    defaults = {key: schema["default"] for key, schema in tool.arguments.items() if "default" in schema}
    return tool.run(call, **defaults | given)
