"""Results as a person reads them."""

import json
import shlex
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from scrubjay.cli.terminal import ADDED, BOLD, DIM, PATH, REMOVED, WARNING, excerpt, plain, style
from scrubjay.client import cards
from scrubjay.domain.errors import ScrubjayError
from scrubjay.domain.zones import clock, day

Body = dict[str, Any]
_CARD_CHARS = 200
_REACHES = {
    "project": "It is for the project {project}. For every project, use --everywhere.",
    "everywhere": "It is for every project.",
    "personal": "It is personal: agents in a project are not given it unasked.",
    "search": "It is found by search, and goes into no prompt.",
}
_WITHHELD = {
    "labels": "of another project, or above this caller's sensitivity",
    "private": "an agent's private note",
    "external": "from tool output or the web",
    "tentative": "tentative, archived or a report",
    "opted_out": "its folder is kept out; see `scrubjay inject`",
    "personal": "personal, and this is a project; pin it, or use `scrubjay inject`",
    "profile": "the profile leaves it out",
}


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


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


def _search(body: Body) -> Iterator[str]:
    if "text" in body:
        yield plain(body["text"])
        return
    if not body["results"]:
        yield "Nothing found."
    for place, hit in enumerate(body["results"], 1):
        first, _, last = hit["lines"].partition("-")
        where = f"{hit['path']}:{first if first == last else hit['lines']}"
        about = [hit.get("title"), hit.get("speaker") or hit.get("role"), day(hit.get("at", "")), hit.get("claim_id")]
        about.append(hit.get("project"))
        if "step" in hit:
            about.insert(0, f"step {hit['step']}")
        if place > 1:
            yield ""
        yield f"{place:>2}. {style(where, PATH)}  {style(' · '.join(filter(None, about)), DIM)}"
        yield f"    {excerpt(hit['snippet'], hit.get('highlights', []))}"
        # A step's date is already on show.
        if hit["stale_warning"] and not hit["stale_warning"].startswith("From a conversation"):
            yield f"    {style(hit['stale_warning'], WARNING)}"
        if "signals" in hit:
            parts = ", ".join(f"{name} {value:.2f}" for name, value in hit["signals"].items())
            yield style(f"    score {hit['score']:.2f}: {parts}", DIM)


def _link(body: Body) -> Iterator[str]:
    for edge in body.get("edges", []) + body.get("broken", []) + body.get("self_links", []):
        origin = style(f"{edge['from']}:{edge['line']}", PATH)
        arrow = plain(f"{edge.get('predicate', '')}-> {edge['to']}")
        yield f"{origin} {arrow}  {style(edge.get('reason', ''), WARNING)}".rstrip()
    for problem in body.get("problems", ()):
        yield f"{style(problem['path'], PATH)}  {style(problem['reason'], WARNING)}"
    if not body["count"]:
        yield "No problems." if body["op"] == "lint" else "No links."
    if body["truncated"]:
        yield style(f"Showing {body['count']} of {body['total_count']}. Raise --max-edges for more.", DIM)


def places(paused: list[str]) -> str:
    return " and ".join("everywhere" if place == "*" else f"in {place}" for place in paused)


def _status(body: Body) -> Iterator[str]:
    model = (
        body["embedding_state"]
        if not body["embedding_model"]
        else "{embedding_model}, {embedding_state}".format(**body)
    )
    if body["pending_embeddings"]:
        model += f"; {count(body['pending_embeddings'], 'passage')} to go in the background"
    index = f"{count(body['pending_files'], 'file')} to go" if body["index_stale"] else "up to date"
    folder = f" in {body['pages_folder']}" if "pages_folder" in body else ""
    rows = {
        "Space": body["space"],
        "Pages": f"{body['corpus_files']:,}{folder}, with {count(body['claims'], 'claim')}",
        "Episodes": f"{body['session_files']:,}, with {count(body['steps'], 'step')}",
        "Index": f"{count(body['chunks_indexed'], 'passage')}, {index}",
        "Embeddings": model,
    }
    if any(body["jobs"].values()):
        rows["Jobs"] = ", ".join(f"{number} {state}" for state, number in body["jobs"].items() if number)
    if body.get("tokens_today") and body.get("daily_tokens"):
        rows["Spent"] = "{tokens_today:,} of {daily_tokens:,} tokens today".format(**body)
    if (week := body.get("injected")) and any(week.values()):
        empty = f"; {week['empty_prompts']:,} of {count(week['prompts'], 'prompt')} got nothing" * bool(week["prompts"])
        rows["Injected"] = f"{count(week['tokens'], 'token')} in {count(week['blocks'], 'block')} over 7 days{empty}"
    if body.get("personal_pages"):
        rows["Agents"] = what_agents_see(body["personal_pages_injected"], body["personal_pages"])
    if body.get("paused"):
        rows["Capture"] = f"paused {places(body['paused'])}"
    for label, value in (*rows.items(), *_not_taken(body)):
        yield f"{style(f'{label:<11}', BOLD)} {plain(value)}"


def _not_taken(body: Body) -> Iterator[tuple[str, str]]:
    for item in body.get("left_out", ()):
        yield "Left out", f"{count(item['pages'], 'page')} by {item['by']}, such as {', '.join(item['places'])}"
    if body["files_with_problems"]:
        yield "Problems", f"{count(body['files_with_problems'], 'file')} not read in full; `scrubjay lint` lists all"
    for problem in body.get("problems", ()):
        yield "", problem["reason"] if problem["path"] in problem["reason"] else "{path}: {reason}".format(**problem)


def _excluded(body: Body) -> Iterator[str]:
    for item in body["excluded"]:
        yield f"{style(plain(item['project']), PATH)} is excluded."
        yield from (plain(f"  also {name}") for name in item["also"])
    for item in body["hidden"]:
        stored = f"{count(item['episodes'], 'episode')} and {count(item['pages'], 'page')}"
        words = [f"project:{item['project']}", *["--space", item["space"]] * (item["space"] != "default")]
        yield plain(f"{stored} are hidden, but still stored. To erase them: scrubjay purge {shlex.join(words)}")
    if not body["excluded"]:
        yield "No project is excluded."


def _ingest(body: Body) -> Iterator[str]:
    purged = f", {body['purged']:,} left out as purged" if body["purged"] else ""
    known = f", {body['duplicates']:,} already there" if body["duplicates"] else ""
    yield f"{style(body['episode'], PATH)}: {count(body['added'], 'step')} added{known}{purged}"


def _diff(text: str) -> Iterator[str]:
    for line in text.split("\n")[:-1]:
        yield style(line, DIM if line[:3] in ("---", "+++", "@@ ") else ADDED if line[:1] == "+" else REMOVED)


def _changed(body: Body) -> Iterator[str]:
    ids = " ".join(filter(None, (body["claim_id"], body["change_id"])))
    yield f"{plain(body['message'])} {style(ids, DIM)}".rstrip()
    if "reach" in body:
        yield plain(_REACHES[body["reach"]].format(**body))
    if body["preview"]:
        yield from _diff(body["preview"]["diff"])


def _inject(body: Body) -> Iterator[str]:
    for rule in body["folders"]:
        where = plain(rule["project"] or ("every project" if rule["inject"] else "any prompt"))
        what = f"{'given to' if rule['inject'] else 'never in'} {where}"
        yield f"{style(rule['folder'], PATH)}  {count(rule['pages'], 'page')}, {what}"
    yield what_agents_see(body["given_to_projects"], body["personal_pages"])


def what_agents_see(given: int, pages: int) -> str:
    return (
        f"Agents in a project are given {given:,} of your {count(pages, 'personal page')} unasked, and can search"
        " for the rest. `scrubjay inject FOLDER` gives them more."
    )


def _written(body: Body) -> Iterator[str]:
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


def _purged(body: Body) -> Iterator[str]:
    if body["dry_run"]:
        yield from purge_preview(body)
        yield f"It cannot be undone. Use --yes, or add: --no-dry-run --reason WHY --expected-hash {body['hash']}"
    else:
        paths = body["paths"]
        yield plain(f"Erased text in {', '.join(paths) if len(paths) <= 10 else count(len(paths), 'file')}.")
        yield from _not_purged(body)


def _history(body: Body) -> Iterator[str]:
    if not body["changes"]:
        yield "No changes by scrubjay."
    for change in body["changes"]:
        said = ", ".join(f"{name} {value}" for name, value in change["provenance"].items())
        events = ", ".join(" ".join(event) for event in change["events"]) or change["op"]
        what = plain(f"{clock(change['at'])} {change['actor']}: {events}{' (undone)' * change['undone']}")
        yield f"{style(change['change_id'], PATH)} {what} {style(said, DIM)}".rstrip()
        yield from _diff(change["diff"] if "target" in body else "")


def _why(body: Body) -> Iterator[str]:
    yield style(body["text"], BOLD)
    yield plain("{path}: {status} {kind}, by {authority}, salience {salience}".format(**body))
    for item in body["evidence"]:
        about = " · ".join(filter(None, (item["agent"], item["role"], day(item["at"] or ""))))
        words = excerpt(item["quote"] or item["text"] or "", [])
        yield f"  {style(item['reference'], PATH)} {style(about, DIM)} {words}".rstrip()
    yield from _history(body)


def _proposal(body: Body) -> Iterator[str]:
    body = body.get("proposal", body)
    risks = ", ".join(name.replace("_", " ") for name, present in body["risk"].items() if present)
    state = plain("{status}, from {agent}".format(**body))
    yield f"{style(body['proposal_id'], PATH)} {state}  {style(risks, WARNING)}".rstrip()
    yield from map(plain, filter(None, (body["reason"], body["held_because"])))
    yield from _diff(body["diff"])


def _proposals(body: Body) -> Iterator[str]:
    lines = [f"{style(name, PATH)}  {excerpt(summary, [])}" for name, summary in body["summaries"].items()]
    yield from lines or [f"No {body['status']} proposals."]


def _tokens(body: Body) -> Iterator[str]:
    for grant in body["tokens"]:
        reach = ", ".join((grant["projects"] or ["all projects"]) + ["personal"] * grant["personal"])
        rights = f"{grant['space']}: {reach}; up to {grant['max_sensitivity']}; {', '.join(grant['permissions'])}"
        yield f"{style(grant['name'], PATH)}  {plain(rights)}"
    if not body["tokens"]:
        yield "No tokens."


def _candidates(body: Body) -> Iterator[str]:
    for item in body["decisions"]:
        yield plain("{candidate_id}: {decision}. {reason}".format(**item))


def _block(body: Body) -> Iterator[str]:
    if body["block"]:
        yield plain(body["block"])
    if body.get("saved_to"):
        print(f"Saved to {plain(body['saved_to'])}.", file=sys.stderr)


def _injected(body: Body) -> Iterator[str]:
    """Put the newest last, where a terminal leaves it in view."""
    if not body["injections"]:
        yield "Nothing was injected."
    for place, item in enumerate(reversed(body["injections"])):
        about = [item["agent"], item["project"], item["session_id"], count(item["tokens"], "token")]
        yield from [""] * bool(place)
        yield f"{style(clock(item['at']) + ' ' + item['kind'], BOLD)}  {style(' · '.join(filter(None, about)), DIM)}"
        yield plain(item["block"]) if item["block"] else style("Its text is gone, as its sources have changed.", DIM)


def _inspection(body: Body) -> Iterator[str]:
    yield from _block(body)
    yield "{block_chars} of {budget_chars} characters, as {caller}".format(**body["audit"])
    for section in body["audit"]["sections"]:
        yield "  {name}: {} of {candidate_count}, {chars} characters".format(len(section["selected_ids"]), **section)
    for item in body.get("withheld", ()):
        yield style(f"Withheld: {item['id']} ({item['reason']}): {_WITHHELD[item['reason']]}", WARNING)
    yield from (f"Next: {action}" for action in body.get("next_actions", ()))


def _research(body: Body) -> Iterator[str]:
    yield plain(body["research"]["artifact"]["body"])
    if body["artifact"]:
        yield style(f"\nSaved to {body['artifact']['path']}.", DIM)


def _evidence(body: Body) -> Iterator[str]:
    if body["answer"] is not None:
        yield style(body["answer"], BOLD)
    yield from (style(link, DIM) for link in body["evidence_chain"])
    yield from map(plain, filter(None, [body["compressed_text"] and f"In {body['episode']}:", body["compressed_text"]]))


def _episodes(body: Body) -> Iterator[str]:
    for item in body["episodes"]:
        card = item["card"] or {"title": "", "cite": item["episode"]}
        yield style(card["title"] or item["opening"], BOLD)
        yield f"  {style(card['cite'], PATH)} {style(cards.about(item, with_project=True), DIM)}"
        for name, value in cards.details(card, _CARD_CHARS) if item["card"] else ():
            yield f"  {style(f'{name}:', DIM)} {plain(value)}"
        yield f"  {style('Episode:', DIM)} {plain(item['episode'])}, {count(item['steps'], 'step')}"
        yield ""
    yield style(cards.tally(body, "--limit and --offset show others"), DIM)


def _pages(body: Body) -> Iterator[str]:
    for page in body["pages"]:
        yield f"{style(page['path'], PATH)}  {plain(page['title'])}  {style(page['project'] or '', DIM)}".rstrip()


def _projects(body: Body) -> Iterator[str]:
    width = max((len(item["short_name"]) for item in body["projects"]), default=0)
    for item in body["projects"]:
        held = _counts({kind: item[kind] for kind in ("episodes", "pages", "claims")})
        about = " · ".join(filter(None, (day(item["last_at"] or ""), held)))
        name = "" if item["name"] == item["short_name"] else f"{plain(item['name'])}  "
        yield f"{style(item['short_name'].ljust(width), PATH)}  {name}{style(about, DIM)}"
        yield from (style(f"{'':<{width}}  also {alias}", DIM) for alias in item["aliases"])
    if not body["projects"]:
        yield "No projects."


def _jobs(body: Body) -> Iterator[str]:
    for job in body["jobs"]:
        state = "running" if job["running"] else job["status"]
        what = plain("{kind} {scope}. {reason}".format(**job))
        yield f"{style(job['id'], PATH)} {state:<8} {what} {style(job['last_error'] or '', WARNING)}".rstrip()
    yield ", ".join(f"{number} {state}" for state, number in body["counts"].items())


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(count(number, kind.removesuffix("s")) for kind, number in counts.items() if number) or "nothing"


def _exported(body: Body) -> Iterator[str]:
    yield f"Exported {_counts(body['counts'])}{', with private material' if body['private'] else ''}."
    if body["withheld"] or body["redactions"]:
        yield (
            f"Left out: {body['withheld']:,} pages, claims, episodes or steps, and"
            f" {count(body['redactions'], 'secret')}."
        )
    yield style("State {state_fingerprint}\nEvents {event_fingerprint}".format(**body), DIM)


def _imported(body: Body) -> Iterator[str]:
    verb, known = "This would import" if body["dry_run"] else "Imported", f" {body['unchanged']:,} already here."
    yield f"{verb} {_counts(body['counts'])} from {body['source']}.{known * bool(body['unchanged'])}"
    yield from map(plain, body["remapping"])
    for label, problems in (("Conflict", body["conflicts"]), ("Left out", body["left_out"])):
        yield from (
            style(" ".join(filter(None, (f"{label}:", item["path"], item["reason"]))), WARNING) for item in problems
        )
    if body["redactions"]:
        yield style(f"Redacted: {count(body['redactions'], 'secret')}.", WARNING)
    yield "Not all of the source is carried over." if body["loss_risk"] else "Nothing is lost."
    if body["pass_id"]:
        yield style(f"To take its pages back: scrubjay undo {body['pass_id']}", DIM)


def _replay(body: Body) -> Iterator[str]:
    for item in body["steps"]:
        step = item["step"]
        done = step.get("action") or step.get("observation")
        said = step.get("text") or (json.dumps(done, ensure_ascii=False) if done else "(nothing is kept of it)")
        yield (
            f"{style(str(step['step']), PATH)} {style(step.get('speaker') or step.get('role') or '', DIM)}"
            f" {excerpt(said, [])}"
        )
        yield from (f"    {line}" for line in (_history(item | {"target": ""}) if item["changes"] else ()))
    yield from _history({"changes": body["other_changes"], "target": ""}) if body["other_changes"] else ()


def _activity(body: Body) -> Iterator[str]:
    for item in body["learned"]:
        yield (
            f"{style(day(item['at']) + ' ' + item['agent'], DIM)} {excerpt(item['text'], [])}"
            f" {style(item['path'], PATH)}"
        )
    totals = {kind: sum(counts[kind] for counts in body["days"]) for kind in ("steps", "claims")}
    yield f"In {count(len(body['days']), 'day')}: {_counts(totals)}."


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
    "search": _search,
    "link": _link,
    **dict.fromkeys(("jobs_list", "jobs_run", "jobs_retry", "learn"), _jobs),
    "evidence": _evidence,
    "episodes": _episodes,
    "steps": lambda body: (plain(json.dumps(step, ensure_ascii=False)) for step in body["steps"]),
    "inspect": _inspection,
    "inject": _inject,
    "injected": _injected,
    "research": _research,
    **dict.fromkeys(("wake", "active_memory", "known_fix", "cues", "graph", "project", "prompt_build"), _block),
    "ingest": _ingest,
    "exclude": _excluded,
    "export": _exported,
    "import": _imported,
    "replay": _replay,
    "activity": _activity,
    "pages": _pages,
    "projects": _projects,
    "spaces": lambda body: map(plain, body["spaces"]),
    "write": _written,
    "purge": _purged,
    "history": _history,
    "why": _why,
    "candidates": _candidates,
    "memory_proposals": _proposals,
    "auth_new": lambda body: [body["token"]],
    "alias": lambda body: [plain(f"{name} is {project}") for name, project in body["aliases"].items()],
    **dict.fromkeys(("auth_list", "auth_revoke"), _tokens),
    **dict.fromkeys(("memory_propose", "memory_proposal_get"), _proposal),
    **dict.fromkeys(
        ("memory_proposal_apply", "memory_proposal_reject"),
        lambda body: [f"{body['proposal_id']} is {body['status']}."],
    ),
    **dict.fromkeys(("memory_write", "forget", "revise", "record", "undo", "skill_outcome"), _changed),
    **dict.fromkeys(("status", "init", "reindex"), _status),
}
