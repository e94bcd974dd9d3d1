"""Results as a person reads them."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator

from scrubjay.cli.render import changes, recalled, upkeep
from scrubjay.cli.render.changes import purge_preview
from scrubjay.cli.render.upkeep import places
from scrubjay.cli.render.wording import Body, count
from scrubjay.cli.terminal import BOLD, plain, style
from scrubjay.domain.errors import ScrubjayError

__all__ = ["count", "error", "places", "purge_preview", "show"]


def error(problem: ScrubjayError, as_json: bool) -> None:
    if as_json:
        print(json.dumps(problem.body(), ensure_ascii=False))
    print(f"error: {plain(problem.message)}", file=sys.stderr)


def show(operation: str, body: Body) -> None:
    if operation == "get":
        # Piped, it is the file's own text.
        sys.stdout.write(plain(body["content"]) if sys.stdout.isatty() else body["content"])
        if "next" in body:
            print(f"To go on, get {plain(body['next'])}", file=sys.stderr)
    elif body.get("result") == "rejected":
        print(f"error: {plain(body['message'])}", file=sys.stderr)
        for found in body["candidates"]:
            print(plain(f"  {found['claim_id'] or found['path']}  {found['text'] or found['title']}"), file=sys.stderr)
    else:
        sys.stdout.writelines(f"{line}\n" for line in _RENDERERS.get(operation, _fields)(body))
    for warning in body.get("warnings", ()):
        print(f"warning: {plain(warning)}", file=sys.stderr)


def _fields(body: Body) -> Iterator[str]:
    for name, value in body.items():
        shown = (
            ", ".join(map(str, value))
            if isinstance(value, list)
            else json.dumps(value)
            if isinstance(value, dict)
            else value
        )
        if name != "warnings" and shown not in ("", None):
            yield f"{style(name.replace('_', ' ').capitalize() + ':', BOLD)} {plain(str(shown))}"


_RENDERERS: dict[str, Callable[[Body], Iterable[str]]] = {
    "search": recalled.show_search,
    "link": recalled.show_link,
    **dict.fromkeys(("jobs_list", "jobs_run", "jobs_retry", "learn"), upkeep.show_jobs),
    "evidence": recalled.show_evidence,
    "episodes": recalled.show_episodes,
    "steps": lambda body: (plain(json.dumps(step, ensure_ascii=False)) for step in body["steps"]),
    "inspect": recalled.show_inspection,
    "inject": upkeep.show_inject,
    "injected": recalled.show_injected,
    "research": recalled.show_research,
    **dict.fromkeys(
        ("wake", "active_memory", "known_fix", "cues", "graph", "project", "prompt_build"), recalled.show_block
    ),
    "ingest": changes.show_ingest,
    "exclude": upkeep.show_excluded,
    "export": upkeep.show_exported,
    "import": upkeep.show_imported,
    "replay": changes.show_replay,
    "activity": recalled.show_activity,
    "pages": recalled.show_pages,
    "projects": upkeep.show_projects,
    "spaces": lambda body: map(plain, body["spaces"]),
    "write": changes.show_written,
    "purge": changes.show_purged,
    "history": changes.show_history,
    "why": changes.show_why,
    "candidates": changes.show_candidates,
    "memory_proposals": changes.show_proposals,
    "auth_new": lambda body: [body["token"]],
    "alias": lambda body: [plain(f"{name} is {project}") for name, project in body["aliases"].items()],
    **dict.fromkeys(("auth_list", "auth_revoke"), upkeep.show_tokens),
    **dict.fromkeys(("memory_propose", "memory_proposal_get"), changes.show_proposal),
    **dict.fromkeys(
        ("memory_proposal_apply", "memory_proposal_reject"),
        lambda body: [f"{body['proposal_id']} is {body['status']}."],
    ),
    **dict.fromkeys(("memory_write", "forget", "revise", "record", "undo", "skill_outcome"), changes.show_changed),
    **dict.fromkeys(("status", "init", "reindex"), upkeep.show_status),
}
