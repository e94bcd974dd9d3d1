"""A Dory corpus. Its pages keep their paths, its claims go onto their pages, and its session logs become episodes."""

import re
import sqlite3
import tempfile
from collections import defaultdict
from collections.abc import Container
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from scrubjay.domain.change import Edit
from scrubjay.domain.claim import BULLET, Claim, gist
from scrubjay.domain.errors import Conflict
from scrubjay.domain.view import SENSITIVITIES, Labels
from scrubjay.transfer.importers.foreign import Foreign, any_frontmatter, moment
from scrubjay.transfer.incoming import claim_id
from scrubjay.transfer.pages import new_page, with_claims

# In Dory these only lower the rank. Here they limit who may read.
_LEVELS = {"none": "low", "personal": "medium", "contact": "medium", "credentials": "hyper"}
_FOLDERS = {"person": "people/{}.md", "project": "projects/{}/state.md", "core": "core/{}.md"}
_EVIDENCE = "sources/semantic/"
_TOMBSTONE = ".tombstone.md"
# Folders whose files repeat what was said about any subject.
_RETELLINGS = ("logs/", "digests/", "inbox/", "references/")
_STATUSES = {"active": "active", "replaced": "superseded"}
_SPEAKER = re.compile(r"(?im)^(?:#+ *|\*\*|\[)?(user|human|assistant|system|tool)(?:\*\*:|:\*\*|\]:?|:| *$) *")


@dataclass
class _Claims:
    by_page: defaultdict[str, list[Claim]] = field(default_factory=lambda: defaultdict(list))
    # The statements that were forgotten, by their pages, and the files that were their evidence.
    forgotten: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    forgotten_evidence: set[str] = field(default_factory=set)


def read(foreign: Foreign) -> None:
    claims, levels, buried = _claims(foreign), dict[str, str](), set[str]()
    forgotten = set().union(*claims.forgotten.values())
    kept = [claim for page in claims.by_page.values() for claim in page]
    statements, cited = {claim.text for claim in kept}, {source for claim in kept for source in claim.src}
    gists = set(map(gist, forgotten))
    foreign.leave_out(foreign.names("wiki/"), "It is generated from the other pages.")
    foreign.leave_out(foreign.names(suffix=_TOMBSTONE), "It is what Dory kept of something forgotten.")
    foreign.leave_out(foreign.names("inbox/proposed/", suffix=".json"), "It is a proposal. Apply it in Dory first.")
    for name, text in foreign.texts(foreign.names("logs/sessions/")):
        _session(foreign, name, _without(foreign, name, text, forgotten, statements))
    # Evidence comes last, as it takes the label of the page that it is about.
    names = sorted(
        (name for name in foreign.names() if not name.startswith(".")), key=lambda n: n.startswith(_EVIDENCE)
    )
    for name, text in foreign.texts(names):
        values, body = any_frontmatter(text)
        level = levels[name] = _level(foreign, name, values)
        # Dory leaves a forgotten page's text in place, and only points to the tombstone.
        if str(values.get("superseded_by")).endswith(_TOMBSTONE):
            buried.add(name)
            foreign.leave_out([name], "It was forgotten. Only its claims that still hold are carried over.")
            continue
        if name.startswith(_EVIDENCE):
            about = (str(values.get("canonical_target")), _page_of(values.get("entity_id"), levels))
            is_gone = name in claims.forgotten_evidence or gist(body) in gists or not buried.isdisjoint(about)
            if values.get("action") == "forget" or (is_gone and name not in cited):
                foreign.leave_out([name], "It is the evidence for something forgotten.")
                continue
            level = max(level, *(levels.get(path, level) for path in about), key=SENSITIVITIES.index)
        # On another subject's page, the same words are another fact.
        gone = forgotten if name.startswith(_RETELLINGS) else claims.forgotten[name]
        text = _without(foreign, name, text, gone, statements)
        labels = {"sensitivity": level} if level != values.get("sensitivity", "low") else {}
        foreign.page(name, name, _marked(foreign, name, text, claims.by_page.pop(name, [])), labels)
    for path, left in claims.by_page.items():
        head = {"title": Path(path.removesuffix("/state.md")).stem}
        head |= {"sensitivity": levels[path]} if levels.get(path, "low") != "low" else {}
        foreign.page("", path, new_page(path, {**head}, claims=left), partial=True)


def _without(foreign: Foreign, name: str, text: str, forgotten: set[str], kept: set[str]) -> str:
    """Take forgotten statements out of a text, such as a page's timeline, except where they are part of a kept one."""
    if not (forgotten := {statement for statement in forgotten if statement in text}):
        return text
    longer = {statement for statement in kept if any(part in statement for part in forgotten)}
    either = "|".join(map(re.escape, sorted(forgotten | longer, key=len, reverse=True)))
    # Only Latin letters and digits tell where a word goes on: other scripts may have no spaces.
    pattern = f"(?<![A-Za-z0-9])(?:{either})(?![A-Za-z0-9])"
    cleaned = re.sub(pattern, lambda found: found[0] if found[0] in longer else "[forgotten]", text)
    if cleaned != text:
        foreign.incoming.leave_out(name, "Statements in it that were forgotten are taken out.")
    return cleaned


def _level(foreign: Foreign, name: str, values: dict[str, Any]) -> str:
    theirs, visibility = (
        str(values.get(key) or "").partition("#")[0].strip().lower() for key in ("sensitivity", "visibility")
    )
    ours = theirs if theirs in SENSITIVITIES else _LEVELS.get(theirs or "none", "high")
    if ours in ("public", "low") and visibility == "private":
        theirs, ours = "private", "medium"
    if ours not in (theirs, "low"):
        foreign.incoming.remapping.append(f"{name} was {theirs}, and is {ours}: agents need a token for that.")
    return ours


def _page_of(entity: object, paths: Container[str]) -> str:
    family, _, slug = str(entity).partition(":")
    canonical = f"{family}s/canonical/{slug}.md"
    return canonical if canonical in paths else _FOLDERS.get(family, f"{family}s/{{}}.md").format(slug or family)


def _claims(foreign: Foreign) -> _Claims:
    found, paths = _Claims(), set(foreign.names())
    names, retired = foreign.names(".dory/claim-store.db", suffix=(".db", "-wal")), 0
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            Path(folder, "claims.db" + "-wal" * name.endswith("-wal")).write_bytes(foreign.take(name) or b"")
        try:
            with closing(sqlite3.connect(Path(folder, "claims.db"))) as database:
                database.row_factory = sqlite3.Row
                rows = [dict(row) for row in database.execute("SELECT * FROM claims")] if names else []
        except sqlite3.Error as error:
            foreign.leave_out(names[:1], f"Its claims cannot be read ({error}). The pages have the current ones.")
            rows = []
    # To forget is to retire an entity's claims of one kind. The values that those had replaced go with them.
    retirements = [row for row in rows if row.get("status") == "retired"]
    for row in rows:
        status, path = _STATUSES.get(str(row.get("status"))), _page_of(row.get("entity_id"), paths)
        statement = str(row.get("statement") or "").strip()
        if not (status and statement) or (status != "active" and any(_led_to(row, end) for end in retirements)):
            retired += 1
            found.forgotten[path].update(filter(None, [statement]))
            found.forgotten_evidence.add(str(row.get("evidence_path")))
            continue
        times = {"since": moment(row.get("valid_from")), "until": moment(row.get("valid_to"))}
        about = {
            "kind": str(row.get("kind") or "fact"),
            "confidence": str(row.get("confidence") or ""),
            "status": status,
        }
        src = (str(row["evidence_path"]),) if row.get("evidence_path") else ()
        name = claim_id("dory", row.get("claim_id"), row["statement"])
        found.by_page[path].append(Claim(statement, name, by="agent", src=src, **about, **times))  # type: ignore[arg-type]
    if retired:
        foreign.leave_out(names[:1], f"{retired} of its claims were forgotten or found wrong.")
    return found


def _led_to(replaced: dict[str, Any], retired: dict[str, Any]) -> bool:
    """Return whether a claim is an earlier value of a retired one."""
    is_alike = all(replaced.get(name) == retired.get(name) for name in ("entity_id", "kind"))
    return is_alike and "" < moment(replaced.get("valid_to")) <= moment(retired.get("valid_to"))


def _marked(foreign: Foreign, path: str, text: str, claims: list[Claim]) -> bytes:
    """A current claim takes over the list item that says it. The others are added."""
    current, lines = {gist(claim.text): claim for claim in claims if claim.is_current}, text.split("\n")
    for place, line in enumerate(lines):
        if (bullet := BULLET.match(line)) and (claim := current.pop(gist(line[bullet.end() :]), None)):
            lines[place] = f"{line.rstrip()} {claim.mark()}"
            claims.remove(claim)
    data = "\n".join(lines).encode()
    with suppress(Conflict):
        return with_claims(Edit(path, data, Labels()), claims)
    foreign.leave_out([path], f"It has no place for {len(claims)} of its claims.")
    return data


def _session(foreign: Foreign, name: str, text: str) -> None:
    values, body = any_frontmatter(text)
    day = re.search(r"\d{4}-\d\d-\d\d", name)
    at = moment(values.get("updated") or values.get("created")) or moment(day and day[0])
    # Text that names no speaker may be anyone's, so it does not count as the user's.
    said, is_code = [["assistant", ""]], False
    for line in body.splitlines(keepends=True):
        if not is_code and (speaker := _SPEAKER.match(line)):
            said.append([speaker[1], line := line[speaker.end() :]])
        else:
            said[-1][1] += line
        is_code ^= line.lstrip().startswith(("```", "~~~"))
    steps = [{"role": role.lower(), "text": words.strip(), "at": at} for role, words in said if words.strip()]
    parts = name.removesuffix(".md").split("/")[2:]
    foreign.episode(
        name, "-".join(["dory", *parts]), steps, str(values.get("agent") or parts[0]), _level(foreign, name, values)
    )
