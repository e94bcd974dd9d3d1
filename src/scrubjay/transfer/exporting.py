"""Writes an archive of one moment. Others wait only while pages and the ledger are copied, as episodes only grow."""

import hashlib
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from scrubjay import __version__
from scrubjay.domain.change import Splice
from scrubjay.domain.claim import Claim
from scrubjay.domain.errors import Conflict, Invalid, ScrubjayError
from scrubjay.domain.moments import stored_now
from scrubjay.domain.page import FORGOTTEN
from scrubjay.domain.sentences import GAP
from scrubjay.domain.transfer import SCHEMA_ID, ExportRequest, Manifest
from scrubjay.domain.view import Labels, View
from scrubjay.index.buried_lines import BuriedLines
from scrubjay.index.masked_pages import masked_page
from scrubjay.index.sources import Source
from scrubjay.index.space import Space
from scrubjay.recall.episodes import step_rows, visible_episode
from scrubjay.store.episodes import blank_line, parse_step
from scrubjay.store.jobs import job_id
from scrubjay.store.ledger import PURGES
from scrubjay.transfer import archive
from scrubjay.transfer.archive import Listed, fingerprint, member, spelt
from scrubjay.transfer.pages import claims_in, labels_of, only_claims, redacted, redacted_step, without_claims

_ANY_AGENT = View("", frozenset(["read"]), None)
_KINDS = ("pages", "claims", "episodes", "steps", "changes", "proposals")
_CHUNK_BYTES = 1 << 16


def export(space: Space, view: View, request: ExportRequest, file: Path, settings: dict[str, Any]) -> Manifest:
    space.store.rescan()
    with space.readers.joined(), zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as packed:
        return _Export(space, view, request, packed).run(settings)


def _is_retracted(claim: Claim) -> bool:
    return claim.status == "retracted"


class _Export:
    def __init__(self, space: Space, view: View, request: ExportRequest, packed: zipfile.ZipFile) -> None:
        self._space, self._view, self._request, self._zip = space, view, request, packed
        self._files: list[Listed] = []
        self._counts, self._levels = Counter(dict.fromkeys(_KINDS, 0)), Counter[str]()
        self._withheld = self._redactions = 0
        self._partial_claims: set[str] = set()

    def run(self, settings: dict[str, Any]) -> Manifest:
        space, store, request = self._space, self._space.store, self._request
        space.catch_up()
        with space.writing():
            if not space.catch_up() or store.pages_missing:
                raise Conflict("space_not_ready", space.failure or store.pages_missing or "")
            purges, sources = store.ledger.settings.get(PURGES), self._sources()
            episodes = [(source, self._steps(source)) for source in sources if source.episode is not None]
            for source in sources:
                if source.episode is None:
                    self._add_page(source)
            pages = {file["path"] for file in self._files}
            events, _ = self._write(
                archive.JOURNAL, map(spelt, self._changes(pages, {source.path for source, _ in episodes}))
            )
            rows = [spelt(["settings", settings | {"salts": store.standing.salts}])]
            rows += map(spelt, self._rows({source.episode for source, _ in episodes}) if request.private else ())
        for source, forgotten in episodes:
            self._add(source, self._lines(source, forgotten), forgotten=forgotten if request.private else [])
        store.ledger.sync()
        if store.ledger.settings.get(PURGES) != purges:
            raise Conflict("purged_meanwhile", "Something was purged during the export. Export again.")
        self._write(archive.FILES, map(spelt, self._files))
        self._write(archive.LEDGER, rows)
        manifest = Manifest(
            schema_id=SCHEMA_ID,
            version=__version__,
            created_at=stored_now(),
            space=space.name,
            project=request.project,
            episode=request.episode,
            private=request.private,
            counts=self._counts,
            sensitivities=self._levels,
            withheld=self._withheld,
            redactions=self._redactions,
            state_fingerprint=archive.state_fingerprint(self._files),
            event_fingerprint=f"sha256:{events}",
            ledger_hash=fingerprint(chain(map(spelt, self._files), rows)),
        )
        self._zip.writestr(archive.MANIFEST, manifest.model_dump_json(indent=1))
        return manifest

    def _in_scope(self, labels: Labels) -> bool:
        if self._view.excludes(labels.project):
            return False
        project = self._request.project
        return project is None or (labels.project in (self._view.projects or ()) if project else not labels.project)

    def _shows(self, labels: Labels) -> bool:
        return self._in_scope(labels) and (self._request.private or _ANY_AGENT.allows(labels))

    def _sources(self) -> list[Source]:
        index, request = self._space.index, self._request
        sources = [source for source in index.sources if self._in_scope(source.header.labels)]
        if request.episode:
            self._partial_claims = {event.target for event in self._space.store.records.citing(request.episode)}
            rows = [row for claim in self._partial_claims for row in index.catalog.with_claim_id(claim)]
            numbers = {
                visible_episode(self._space, self._view, request.episode).id,
                *index.rows["source"][rows].tolist(),
            }
            sources = [source for source in sources if source.id in numbers]
        shown = [
            s for s in sources if self._shows(s.header.labels) and (request.private or s.header.status != FORGOTTEN)
        ]
        self._withheld += len(sources) - len(shown) + (0 if request.episode else len(self._space.store.skipped))
        return sorted(shown, key=lambda source: source.path)

    def _write(self, name: str, lines: Iterable[bytes]) -> tuple[str, int]:
        digest, size, waiting = hashlib.sha256(), 0, bytearray()
        with self._zip.open(name, "w", force_zip64=not name.startswith("pages/")) as stream:
            for line in chain(lines, [b""]):
                waiting += line
                if len(waiting) > _CHUNK_BYTES or not line:
                    digest.update(waiting)
                    size += stream.write(waiting)
                    waiting.clear()
        return digest.hexdigest(), size

    def _add(self, source: Source, lines: Iterable[bytes], forgotten: list[int], partial: bool = False) -> None:
        digest, size = self._write(member(source.path), lines)
        modified = int((self._space.store.ledger.documents[source.path].stamp or "0").partition(":")[0])
        listed = Listed(
            path=source.path, sha256=digest, size=size, modified=max(modified, 0), partial=partial, forgotten=forgotten
        )
        self._files.append(listed)
        self._levels[source.header.labels.stated_sensitivity] += 1

    def _add_page(self, source: Source) -> None:
        try:
            data = self._space.store.read(source.path)
        except (ScrubjayError, OSError):
            # It is too large or cannot be read, as lint says.
            self._withheld += 1
            return
        store, private = self._space.store, self._request.private
        if data and (store.standing.last_purge or not private):
            with suppress(Invalid):
                data = masked_page(store, source.path, data, only_restored=True, only_purged=private)
        if data and not private:
            data, removed = redacted(source.path, data)
            self._redactions += removed
            self._withheld += sum(map(_is_retracted, claims_in(source.path, data)))
            data = without_claims(source.path, data, _is_retracted)
        if data and self._request.episode:
            data = only_claims(source.path, data, lambda claim: claim.id in self._partial_claims)
        # An editor may have changed its labels since it was indexed.
        if data is not None and (self._request.private or self._shows(labels_of(source.path, data))):
            self._add(source, [data], [], partial=bool(self._request.episode))
            # To parse each whole page would take most of an export's time.
            is_whole, rows = self._request.private and not self._request.episode, self._space.index.rows
            claims = rows["claim"][rows.members(source.id)].nonzero()[0] if is_whole else claims_in(source.path, data)
            self._counts.update(pages=1, claims=len(claims))
        elif data is not None:
            self._withheld += 1

    def _steps(self, source: Source) -> list[int]:
        """Counts them, and returns those that were forgotten."""
        rows, members = self._space.index.rows, step_rows(self._space, source)
        forgotten: list[int] = rows["step"][members[rows["until"][members] == -np.inf]].tolist()
        self._counts.update(episodes=1, steps=len(members))
        self._withheld += 0 if self._request.private else len(forgotten)
        return forgotten

    def _lines(self, source: Source, forgotten: list[int]) -> Iterator[bytes]:
        """Adds to `forgotten` the steps that keep a forgotten sentence."""
        request, episodes, whole = self._request, self._space.store.episodes, set(forgotten)
        blanked = set() if request.private else whole
        for stored in islice(episodes.raw_lines(source.path), source.cursor.line or 1):
            line = episodes.shown_line(source.path, stored)
            if line != stored and (cut := parse_step(stored)) and cut["step"] not in whole:
                forgotten += [cut["step"]] * request.private
                self._withheld += not request.private
            # A private archive has the tombstones, which hide what was forgotten after an import.
            if request.private and line != stored and not self._has_purged_text(source, stored):
                line = stored
            if not self._request.private:
                line, removed = redacted_step(line)
                self._redactions += removed
            step = parse_step(line) if blanked else None
            yield blank_line(step["step"]) if step and step["step"] in blanked else line + b"\n" * (line[-1:] != b"\n")

    def _has_purged_text(self, source: Source, line: bytes) -> bool:
        standing, labels, step = self._space.store.standing, source.header.labels, parse_step(line) or {}
        is_purged = standing.step_fate(source.path, step, labels) == "purged"
        return is_purged or standing.masked(source.path, step, labels, only_purged=True) != step

    def _without_purged_lines(self, edit: dict[str, Any]) -> dict[str, Any]:
        """A write to a page that has come back may have recorded some of its purged lines."""
        store = self._space.store
        if not (store.standing.last_purge and (buried := BuriedLines(store, edit["path"], Labels(**edit["labels"])))):
            return edit

        def masked(lines: list[str]) -> list[str]:
            return [f"{GAP}\n" if buried.fate(line) == "purged" else line for line in lines]

        splices = (Splice(*splice) for splice in edit["splices"])
        return edit | {"splices": [list(s._replace(old=masked(s.old), new=masked(s.new))) for s in splices]}

    def _changes(self, pages: set[str], episodes: set[str]) -> Iterator[dict[str, Any]]:
        request, sources = self._request, self._space.index.sources.by_path
        for change in self._space.store.records.whole():
            paths = {part["path"] for part in (*change["edits"], *change["events"])}
            hides = change["state"] == "done" and episodes.intersection(change["effects"].get("episodes", ()))
            if self._is_kept_out(change, paths):
                # Its tombstones hold no text, and keep what was forgotten from coming back.
                change |= {"edits": [], "events": [], "provenance": {}, "effects": {}}
                wanted = bool(change["tombstones"]) and request.private and not (request.project or request.episode)
            elif request.episode:
                change["events"] = [
                    event
                    for event in change["events"]
                    if event["target"] in self._partial_claims and event["path"] in pages
                ]
                # Without its diffs, which have other claims. It can then not be undone.
                change["edits"] = [
                    edit | {"splices": [], "before": None} for edit in change["edits"] if edit["path"] in pages
                ]
                change["effects"] = {}
                wanted = bool(change["events"])
            else:
                # Of a page that is gone, only the labels that it had are known.
                shown = all(self._shows(Labels(**edit["labels"])) for edit in change["edits"])
                wanted = shown and all(
                    path in pages or (path not in sources and bool(change["edits"])) for path in paths
                )
                wanted = (request.private and request.project is None) or (wanted and bool(paths))
            if wanted and not request.private:
                wanted = paths <= pages
                change["provenance"] = {
                    k: v for k, v in change["provenance"].items() if k in ("agent", "origin_surface")
                }
                change["edits"] = [edit | {"splices": [], "before": None} for edit in change["edits"]]
                change["tombstones"], change["effects"] = [], {}
            if hides and request.private and not wanted:
                # It is about something that stays behind, but its tombstones are needed.
                change, wanted = change | {"edits": [], "events": [], "provenance": {}, "effects": {}}, True
            if wanted:
                self._counts["changes"] += 1
                yield change | {"edits": list(map(self._without_purged_lines, change["edits"]))}

    def _is_kept_out(self, change: dict[str, Any], paths: set[str]) -> bool:
        """Return whether a change is about an excluded project, or a page that an ignore file leaves out."""
        sources = self._space.index.sources.by_path
        projects = [edit["labels"].get("project") for edit in change["edits"]]
        projects += [sources[path].header.labels.project for path in paths if path in sources]
        gone = (path for path in paths if path not in sources)
        return any(map(self._view.excludes, projects)) or any(map(self._space.store.is_left_out, gone))

    def _rows(self, episodes: set[str | None]) -> Iterator[tuple[str, dict[str, Any]]]:
        records = self._space.store.records
        for row in () if self._request.episode else records.all_of("proposal"):
            if self._shows(Labels(**row["body"]["footing"][1])):
                self._counts["proposals"] += 1
                yield "proposal", row
        # So that what waits is still learned, and what was learned is not learned again.
        names = {job_id("extract", episode or "") for episode in episodes}
        yield from (("job", row) for row in records.all_of("job") if row["id"] in names)
        for name in sorted(names):
            for state, steps in records.job_steps(name).items():
                yield "job_steps", {"job": name, "state": state, "steps": steps}
