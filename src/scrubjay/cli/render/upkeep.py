"""The state of a space, its settings and its transfers, as a person reads them."""

import shlex
from collections.abc import Iterator

from scrubjay.cli.render.wording import Body, count, counted
from scrubjay.cli.terminal import BOLD, DIM, PATH, WARNING, plain, style
from scrubjay.domain.zones import day


def places(paused: list[str]) -> str:
    return " and ".join("everywhere" if place == "*" else f"in {place}" for place in paused)


def show_status(body: Body) -> Iterator[str]:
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
        rows["Unasked"] = what_agents_see(body["personal_pages_injected"], body["personal_pages"])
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


def show_excluded(body: Body) -> Iterator[str]:
    for item in body["excluded"]:
        yield f"{style(plain(item['project']), PATH)} is excluded."
        yield from (plain(f"  also {name}") for name in item["also"])
    for item in body["hidden"]:
        stored = f"{count(item['episodes'], 'episode')} and {count(item['pages'], 'page')}"
        words = [f"project:{item['project']}", *["--space", item["space"]] * (item["space"] != "default")]
        yield plain(f"{stored} are hidden, but still stored. To erase them: scrubjay purge {shlex.join(words)}")
    if not body["excluded"]:
        yield "No project is excluded."


def show_inject(body: Body) -> Iterator[str]:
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


def show_tokens(body: Body) -> Iterator[str]:
    for grant in body["tokens"]:
        reach = ", ".join((grant["projects"] or ["all projects"]) + ["personal"] * grant["personal"])
        rights = f"{grant['space']}: {reach}; up to {grant['max_sensitivity']}; {', '.join(grant['permissions'])}"
        yield f"{style(grant['name'], PATH)}  {plain(rights)}"
    if not body["tokens"]:
        yield "No tokens."


def show_projects(body: Body) -> Iterator[str]:
    width = max((len(item["short_name"]) for item in body["projects"]), default=0)
    for item in body["projects"]:
        held = counted({kind: item[kind] for kind in ("episodes", "pages", "claims")})
        about = " · ".join(filter(None, (day(item["last_at"] or ""), held)))
        name = "" if item["name"] == item["short_name"] else f"{plain(item['name'])}  "
        yield f"{style(item['short_name'].ljust(width), PATH)}  {name}{style(about, DIM)}"
        yield from (style(f"{'':<{width}}  also {alias}", DIM) for alias in item["aliases"])
    if not body["projects"]:
        yield "No projects."


def show_jobs(body: Body) -> Iterator[str]:
    for job in body["jobs"]:
        state = "running" if job["running"] else job["status"]
        what = plain("{kind} {scope}. {reason}".format(**job))
        yield f"{style(job['id'], PATH)} {state:<8} {what} {style(job['last_error'] or '', WARNING)}".rstrip()
    yield ", ".join(f"{number} {state}" for state, number in body["counts"].items())


def show_exported(body: Body) -> Iterator[str]:
    yield f"Exported {counted(body['counts'])}{', with private material' if body['private'] else ''}."
    if body["withheld"] or body["redactions"]:
        yield (
            f"Left out: {body['withheld']:,} pages, claims, episodes or steps, and"
            f" {count(body['redactions'], 'secret')}."
        )
    yield style("State {state_fingerprint}\nEvents {event_fingerprint}".format(**body), DIM)


def show_imported(body: Body) -> Iterator[str]:
    verb, known = "This would import" if body["dry_run"] else "Imported", f" {body['unchanged']:,} already here."
    yield f"{verb} {counted(body['counts'])} from {body['source']}.{known * bool(body['unchanged'])}"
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
