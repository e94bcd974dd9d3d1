"""Changes, proposals and their history, as a person reads them."""

import json
from collections.abc import Iterator

from scrubjay.cli.render.wording import Body, count
from scrubjay.cli.terminal import ADDED, BOLD, DIM, PATH, REMOVED, WARNING, excerpt, plain, style
from scrubjay.domain.zones import clock, day

_REACHES = {
    "project": "It is for the project {project}. For every project, use --everywhere.",
    "everywhere": "It is for every project.",
    "personal": "It is personal: agents in a project are not given it unasked.",
    "search": "It is found by search, and goes into no prompt.",
}


def show_ingest(body: Body) -> Iterator[str]:
    purged = f", {body['purged']:,} left out as purged" if body["purged"] else ""
    known = f", {body['duplicates']:,} already there" if body["duplicates"] else ""
    yield f"{style(body['episode'], PATH)}: {count(body['added'], 'step')} added{known}{purged}"


def _diff(text: str) -> Iterator[str]:
    for line in text.split("\n")[:-1]:
        yield style(line, DIM if line[:3] in ("---", "+++", "@@ ") else ADDED if line[:1] == "+" else REMOVED)


def show_changed(body: Body) -> Iterator[str]:
    ids = " ".join(filter(None, (body["claim_id"], body["change_id"])))
    yield f"{plain(body['message'])} {style(ids, DIM)}".rstrip()
    if "reach" in body:
        yield plain(_REACHES[body["reach"]].format(**body))
    if body["preview"]:
        yield from _diff(body["preview"]["diff"])


def show_written(body: Body) -> Iterator[str]:
    yield f"{plain(body['path'])}: {body['action'].replace('_', ' ')} {style(body['change_id'] or '', DIM)}".rstrip()
    yield from _diff(body["diff"] or "")


def purge_preview(body: Body) -> Iterator[str]:
    yield "This would erase text in:"
    yield from (f"  {style(path, PATH)}" for path in body["paths"])
    if body["steps"]:
        yield f"{count(body['steps'], 'step')} would go as a whole."
    for heading, taken in (("Claims:", body["claims"]), ("Sentences in conversations:", body["copies"])):
        yield from [heading] if taken else []
        yield from (f"  {style(item['citation'], DIM)} {plain(' '.join(item['text'].split())[:200])}" for item in taken)
    yield from _not_purged(body)


def _not_purged(body: Body) -> Iterator[str]:
    if body["also_in"]:
        others = [path for path in body["also_in"] if not path.startswith("episodes/")]
        if talks := len(body["also_in"]) - len(others):
            others.append(count(talks, "other conversation"))
        yield style(f"The same words stay in {', '.join(others)}.", WARNING)
    yield f"A purge cannot reach {'; '.join(body['out_of_reach'])}."


def show_purged(body: Body) -> Iterator[str]:
    if body["dry_run"]:
        yield from purge_preview(body)
        yield f"It cannot be undone. Use --yes, or add: --no-dry-run --reason WHY --expected-hash {body['hash']}"
    else:
        paths = body["paths"]
        yield plain(f"Erased text in {', '.join(paths) if len(paths) <= 10 else count(len(paths), 'file')}.")
        yield from _not_purged(body)


def show_history(body: Body) -> Iterator[str]:
    if not body["changes"]:
        yield "No changes by scrubjay."
    for change in body["changes"]:
        said = ", ".join(f"{name} {value}" for name, value in change["provenance"].items())
        events = ", ".join(" ".join(event) for event in change["events"]) or change["op"]
        what = plain(f"{clock(change['at'])} {change['actor']}: {events}{' (undone)' * change['undone']}")
        yield f"{style(change['change_id'], PATH)} {what} {style(said, DIM)}".rstrip()
        yield from _diff(change["diff"] if "target" in body else "")


def show_why(body: Body) -> Iterator[str]:
    yield style(body["text"], BOLD)
    yield plain("{path}: {status} {kind}, by {authority}, salience {salience}".format(**body))
    for item in body["evidence"]:
        about = " · ".join(filter(None, (item["agent"], item["role"], day(item["at"] or ""))))
        words = excerpt(item["quote"] or item["text"] or "", [])
        yield f"  {style(item['reference'], PATH)} {style(about, DIM)} {words}".rstrip()
    yield from show_history(body)


def show_proposal(body: Body) -> Iterator[str]:
    body = body.get("proposal", body)
    risks = ", ".join(name.replace("_", " ") for name, present in body["risk"].items() if present)
    state = plain("{status}, from {agent}".format(**body))
    yield f"{style(body['proposal_id'], PATH)} {state}  {style(risks, WARNING)}".rstrip()
    yield from map(plain, filter(None, (body["reason"], body["held_because"])))
    yield from _diff(body["diff"])


def show_proposals(body: Body) -> Iterator[str]:
    lines = [f"{style(name, PATH)}  {excerpt(summary, [])}" for name, summary in body["summaries"].items()]
    yield from lines or [f"No {body['status']} proposals."]


def show_candidates(body: Body) -> Iterator[str]:
    for item in body["decisions"]:
        yield plain("{candidate_id}: {decision}. {reason}".format(**item))


def show_replay(body: Body) -> Iterator[str]:
    for item in body["steps"]:
        step = item["step"]
        done = step.get("action") or step.get("observation")
        said = step.get("text") or (json.dumps(done, ensure_ascii=False) if done else "(nothing is kept of it)")
        yield (
            f"{style(str(step['step']), PATH)} {style(step.get('speaker') or step.get('role') or '', DIM)}"
            f" {excerpt(said, [])}"
        )
        yield from (f"    {line}" for line in (show_history(item | {"target": ""}) if item["changes"] else ()))
    yield from show_history({"changes": body["other_changes"], "target": ""}) if body["other_changes"] else ()
