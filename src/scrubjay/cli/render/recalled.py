"""What was found or recalled, as a person reads it."""

import sys
from collections.abc import Iterator

from scrubjay.cli.render.wording import Body, count, counted
from scrubjay.cli.terminal import BOLD, DIM, PATH, WARNING, excerpt, plain, style
from scrubjay.client import cards
from scrubjay.domain.zones import clock, day

_CARD_CHARS = 200


_WITHHELD = {
    "labels": "of another project, or above this caller's sensitivity",
    "private": "an agent's private note",
    "external": "from tool output or the web",
    "tentative": "tentative, archived or a report",
    "opted_out": "its folder is kept out; see `scrubjay inject`",
    "personal": "personal, and this is a project; pin it, or use `scrubjay inject`",
    "profile": "the profile leaves it out",
}


def show_search(body: Body) -> Iterator[str]:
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


def show_link(body: Body) -> Iterator[str]:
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


def show_block(body: Body) -> Iterator[str]:
    if body["block"]:
        yield plain(body["block"])
    if body.get("saved_to"):
        print(f"Saved to {plain(body['saved_to'])}.", file=sys.stderr)


def show_injected(body: Body) -> Iterator[str]:
    """Put the newest last, where a terminal leaves it in view."""
    if not body["injections"]:
        yield "Nothing was injected."
    for place, item in enumerate(reversed(body["injections"])):
        about = [item["agent"], item["project"], item["session_id"], count(item["tokens"], "token")]
        yield from [""] * bool(place)
        yield f"{style(clock(item['at']) + ' ' + item['kind'], BOLD)}  {style(' · '.join(filter(None, about)), DIM)}"
        yield plain(item["block"]) if item["block"] else style("Its text is gone, as its sources have changed.", DIM)


def show_inspection(body: Body) -> Iterator[str]:
    yield from show_block(body)
    yield "{block_chars} of {budget_chars} characters, as {caller}".format(**body["audit"])
    for section in body["audit"]["sections"]:
        yield "  {name}: {} of {candidate_count}, {chars} characters".format(len(section["selected_ids"]), **section)
    for item in body.get("withheld", ()):
        yield style(f"Withheld: {item['id']} ({item['reason']}): {_WITHHELD[item['reason']]}", WARNING)
    yield from (f"Next: {action}" for action in body.get("next_actions", ()))


def show_research(body: Body) -> Iterator[str]:
    yield plain(body["research"]["artifact"]["body"])
    if body["artifact"]:
        yield style(f"\nSaved to {body['artifact']['path']}.", DIM)


def show_evidence(body: Body) -> Iterator[str]:
    if body["answer"] is not None:
        yield style(body["answer"], BOLD)
    yield from (style(link, DIM) for link in body["evidence_chain"])
    yield from map(plain, filter(None, [body["compressed_text"] and f"In {body['episode']}:", body["compressed_text"]]))


def show_episodes(body: Body) -> Iterator[str]:
    for item in body["episodes"]:
        card = item["card"] or {"title": "", "cite": item["episode"]}
        yield style(card["title"] or item["opening"], BOLD)
        yield f"  {style(card['cite'], PATH)} {style(cards.about(item, with_project=True), DIM)}"
        for name, value in cards.details(card, _CARD_CHARS) if item["card"] else ():
            yield f"  {style(f'{name}:', DIM)} {plain(value)}"
        yield f"  {style('Episode:', DIM)} {plain(item['episode'])}, {count(item['steps'], 'step')}"
        yield ""
    yield style(cards.tally(body, "--limit and --offset show others"), DIM)


def show_pages(body: Body) -> Iterator[str]:
    for page in body["pages"]:
        yield f"{style(page['path'], PATH)}  {plain(page['title'])}  {style(page['project'] or '', DIM)}".rstrip()


def show_activity(body: Body) -> Iterator[str]:
    for item in body["learned"]:
        yield (
            f"{style(day(item['at']) + ' ' + item['agent'], DIM)} {excerpt(item['text'], [])}"
            f" {style(item['path'], PATH)}"
        )
    totals = {kind: sum(counts[kind] for counts in body["days"]) for kind in ("steps", "claims")}
    yield f"In {count(len(body['days']), 'day')}: {counted(totals)}."
