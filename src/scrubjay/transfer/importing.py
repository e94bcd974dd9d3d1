"""Plans an import against what is here, and stages it. Nothing that was purged or forgotten here comes back."""

import json
import os
import shutil
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from scrubjay.domain.change import Change, Edit, Event
from scrubjay.domain.claim import Claim, gist, new_id, parse_claim
from scrubjay.domain.episode import is_episode_path, step_text
from scrubjay.domain.errors import Conflict, Invalid, ScrubjayError
from scrubjay.domain.moments import seconds
from scrubjay.domain.page import Problem
from scrubjay.domain.sentences import GAP
from scrubjay.domain.text import content_hash
from scrubjay.domain.transfer import ImportRequest, ImportResponse, Manifest, SourceKind
from scrubjay.domain.view import Labels, View
from scrubjay.domain.zones import clock
from scrubjay.index.space import Space
from scrubjay.recall.unasked import FolderRule, folder_rules
from scrubjay.store.episodes import blank_line, dump, is_redacted_twin, parse_step, step_digest
from scrubjay.store.jobs import job_id
from scrubjay.store.journal import rows_of
from scrubjay.store.ledger import ALIASES, INJECTED_FOLDERS
from scrubjay.store.standing import SALTS
from scrubjay.store.store import Staged
from scrubjay.transfer import archive, importers
from scrubjay.transfer.incoming import File, Incoming
from scrubjay.transfer.pages import claims_in, labels_of, redacted, redacted_step, with_claims, without_claims
from scrubjay.transfer.reshaping import bootstrap, header_of, rename_episode, unpacked

_KINDS = ("pages", "claims", "episodes", "steps", "changes")
_NAME_BYTES = 255
_IS_BLANK = b'"info":{"purged":true}}\n'


def import_file(space: Space, view: View, request: ImportRequest, file: Path, redacting: bool) -> ImportResponse:
    with ExitStack() as stack:
        manifest: Manifest | None = None
        packed = None if importers.is_json(file) else stack.enter_context(archive.opened(file))
        source: SourceKind = request.source or importers.detect(packed)
        if source == "scrubjay" and packed:
            if request.project:
                raise Invalid(
                    "invalid_request", "project: an archive keeps its own projects. `scrubjay alias` joins two."
                )
            checked = archive.Archive(packed)
            manifest, incoming = checked.manifest, unpacked(checked)
            incoming.remapping += [f"The space {manifest.space} becomes {space.name}."] * (manifest.space != space.name)
        else:
            incoming = importers.read(source, packed or file, request.project or None, redacting)
        if request.mode == "bootstrap":
            incoming = bootstrap(incoming, request.episode, space.store.standing)
        elif request.episode:
            rename_episode(incoming, request.episode, space.store.standing)
        work = _Import(space, view, incoming, redacting, is_foreign=manifest is None)
        work.run(request)
    return ImportResponse(
        dry_run=request.dry_run,
        source=source,
        mode=request.mode,
        manifest=manifest,
        counts=work.counts,
        unchanged=work.unchanged,
        conflicts=work.conflicts,
        redactions=incoming.redactions,
        remapping=incoming.remapping,
        left_out=incoming.left_out,
        loss_risk=bool(work.conflicts or incoming.left_out or incoming.redactions),
        pass_id=work.pass_id if work.own_changes and not request.dry_run else None,
    )


class _Import:
    def __init__(self, space: Space, view: View, incoming: Incoming, redacting: bool, is_foreign: bool) -> None:
        self._space, self._store, self._view, self._incoming = space, space.store, view, incoming
        self._settings = next((row for kind, row in incoming.rows() if kind == "settings"), {})
        # An archive's pages are the owner's own bytes, whose secrets the index leaves out.
        self._redacts_pages, self._redacts_steps = (
            redacting and is_foreign,
            redacting and not self._settings.get("redacted"),
        )
        self.counts, self.unchanged, self.pass_id = Counter(dict.fromkeys(_KINDS, 0)), 0, new_id("imp_")
        self.conflicts: list[Problem] = []
        self.own_changes: list[dict[str, Any]] = []
        self._staged, self._listed = Staged(self._store.staging_folder()), list[tuple[int, str, int]]()
        # Pages whose history in the archive no longer fits their bytes.
        self._altered: set[str] = set()
        self._excluded: set[str] = set()
        self._their_changes: defaultdict[str, dict[str, str | None]] = defaultdict(dict)
        for change in incoming.changes():
            for edit in change["edits"]:
                self._their_changes[edit["path"]][change["id"]] = edit["before"]
        self._has_journal, self._purged_steps, self._affected = bool(self._settings), 0, set[str]()

    def run(self, request: ImportRequest) -> None:
        space, folder = self._space, self._staged.folder
        self._store.rescan()
        space.catch_up()
        with space.exclusively(), self._store.editing_pages():
            if not space.catch_up():
                raise Conflict("space_not_ready", space.failure or "")
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(0o700)
            try:
                self._stage()
                if self.conflicts and not (request.dry_run or request.keep_existing):
                    first, more = self.conflicts[0], "--dry-run lists all, and --keep-existing imports the rest"
                    raise Conflict("import_conflict", f"Nothing was imported. {first.path}: {first.reason} {more}.")
                if not request.dry_run:
                    self._store.restore(self._staged)
                    # Their tombstones may be for steps that are indexed here.
                    self._store.ledger.record({p: stamp for p in self._affected if (stamp := self._store.stamp(p))})
            finally:
                if not self._store.is_restoring():
                    shutil.rmtree(folder, ignore_errors=True)
        space.catch_up()

    def _stage(self) -> None:
        paths = {file.path for file in self._incoming.files}
        for file in self._incoming.files:
            parts = file.path.split("/")
            if not is_episode_path(file.path):
                self._store.check_path(file.path)
            if len(parts[-1].encode()) > _NAME_BYTES or any("/".join(parts[:n]) in paths for n in range(1, len(parts))):
                raise archive.damaged(f"{file.path[:200]!r} cannot be a file's path")
            if self._view.excluded and self._view.excludes(_labels_of(file).project):
                self._excluded.add(file.path)
                self._incoming.leave_out(file.path, "Its project is excluded here.")
            elif problem := self._episode(file) if is_episode_path(file.path) else self._page(file):
                self.conflicts.append(Problem(path=file.path, reason=problem))
        self.conflicts += self._removals(paths)
        for name, rows in (("files", self._listed), ("rows", self._rows())):
            with (self._staged.folder / name).open("wb") as stream:
                stream.writelines(map(archive.spelt, rows))

    def _removals(self, paths: set[str]) -> list[Problem]:
        """An import erases nothing, so what was erased there since the last one is for the owner to settle."""
        known, found = self._store.records.change_ids(), {}
        have_met = not set(self._settings.get("salts", ())).isdisjoint(self._store.standing.salts)
        for change in (change for change in self._incoming.changes() if have_met and change["id"] not in known):
            if change["op"] == "purge":
                found[change["id"]] = f"Something was purged there at {clock(change['at'])}. Purge any copy here too."
            for path in (edit["path"] for edit in change["edits"] if edit["after"] is None):
                if path not in paths and self._store.stamp(path):
                    found[path] = "It was removed there."
        return [Problem(path=path, reason=reason) for path, reason in found.items()]

    def _put(self, file: File, lines: Iterable[bytes]) -> None:
        number = len(self._listed)
        with open(self._staged.file(number), "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as stream:
            stream.writelines(lines)
        self._listed.append((number, file.path, file.modified))

    def _page(self, file: File) -> str | None:
        """Returns the conflict, if there is one."""
        path, index, standing = file.path, self._space.index, self._store.standing
        try:
            ours, theirs = self._store.read(path), b"".join(file.lines())
        except ScrubjayError as error:
            return error.message
        labels, data = labels_of(path, theirs), theirs
        if self._redacts_pages:
            data, removed = redacted(path, data)
            self._incoming.redactions += removed
        is_purged = standing.text_fate(content_hash(data), labels) == "purged"
        if data != ours and (is_purged or (ours is None and not file.partial and standing.was_purged(path, labels))):
            self._altered.add(path)
            self._incoming.leave_out(path, "It, or a page with its path, was purged here.")
            return None

        def is_buried(claim: Claim) -> bool:
            return bool(standing.text_fate(claim.text, labels)) and not index.catalog.with_claim_id(claim.id)

        if standing.has_fates and data != ours and (cleaned := without_claims(path, data, is_buried)) != data:
            self._incoming.leave_out(path, "Some of its claims were forgotten or purged here.")
            data = cleaned
        if data != theirs or file.partial:
            self._altered.add(path)
        if data == ours or (not file.partial and self._is_newer_here(path, content_hash(theirs), ours)):
            self.unchanged += 1
            return None
        claims = claims_in(path, data)
        new = [claim for claim in claims if not index.catalog.with_claim_id(claim.id)]
        edit = Edit(path, ours, labels)
        if file.partial and ours is not None:
            known = {(gist(claim.text), claim.key, claim.status) for claim in claims_in(path, ours)}
            new = [claim for claim in new if (gist(claim.text), claim.key, claim.status) not in known]
            if new and labels_of(path, ours) != labels:
                return "A page with other labels has this path."
            data = with_claims(edit, *_beside(new, claims_in(path, ours)))
        elif ours is not None and not self._is_newer_there(path, content_hash(ours)):
            return "It differs from the page that is here."
        elif ours is None and self._store.is_in_the_way(path):
            return "A folder or a file here is in its way."
        elif ours is None and (source := self._would_be_ignored_by(path)):
            return f"{source} would leave it out."
        elif file.partial:
            data = without_claims(path, data, lambda claim: claim not in new)
        elif ours is None and len(new) < len(claims):
            return "Some of its claims are on another page here."
        if file.partial and not new:
            self.unchanged += 1
            return None
        self._put(file._replace(modified=time.time_ns()) if edit.splices else file, [data])
        self.counts.update(pages=1, claims=len(new))
        if not self._has_journal:
            self._journal(edit, data, new)
        return None

    def _would_be_ignored_by(self, path: str) -> str | None:
        """A page whose creation is in the journal is one of ours, which no ignore file hides."""
        is_ours = not self._has_journal or None in self._their_changes[path].values()
        return None if is_ours or not self._store.ignoring else self._store.ignoring.ignored_by(path)

    def _is_newer_here(self, path: str, theirs: str, ours: bytes | None) -> bool:
        edits = self._store.records.edits_of(path)
        went_on = any(edit.before == theirs and edit.change_id not in self._their_changes[path] for edit in edits)
        has_all = self._their_changes[path].keys() <= {edit.change_id for edit in edits}
        # Another system's page that is gone was an import that was undone, and may come again.
        was_removed = self._has_journal and any(edit.after is None for edit in edits)
        return went_on and has_all and (ours is not None or was_removed)

    def _is_newer_there(self, path: str, ours: str) -> bool:
        known, theirs = {edit.change_id for edit in self._store.records.edits_of(path)}, self._their_changes[path]
        return known <= theirs.keys() and any(before == ours and name not in known for name, before in theirs.items())

    def _journal(self, edit: Edit, data: bytes, claims: list[Claim]) -> None:
        if edit.before is None:
            edit.splice(0, 0, [line.decode(errors="replace") for line in data.splitlines(keepends=True)])
        events = [Event(claim.id, edit.path, "imported", {}) for claim in claims]
        self.own_changes.append(
            rows_of(Change("import", self._view.name, {"session_id": self.pass_id}, [edit], events))
        )

    def _episode(self, file: File) -> str | None:
        header, episodes = header_of(file), self._store.episodes
        if file.path.split("/")[1].startswith(".") or "\\" in file.path or "\0" in file.path:
            raise archive.damaged(f"{file.path[:200]!r} cannot be a file's path")
        if (here := episodes.header(file.path)) and here.labels != header.labels:
            return "An episode with other labels has this name."
        theirs = self._cleaned(file, header.labels)
        for place, (ours, line) in enumerate(zip(episodes.raw_lines(file.path), theirs, strict=False)):
            if place and not (ours.endswith(_IS_BLANK) or line.endswith(_IS_BLANK) or _same_step(ours, line)):
                return f"Line {place + 1} differs from the episode that is here."
        added = Counter[bool]()

        def counted() -> Iterator[bytes]:
            for line in theirs:
                added[line.endswith(_IS_BLANK)] += 1
                yield line

        kept = (line + b"\n" * (line[-1:] != b"\n") for line in episodes.raw_lines(file.path))
        self._put(file, chain(kept, counted()))
        if not added or (self._purged_steps and added[False] == (not here)):
            self._listed.pop()
            self.unchanged += 1
        else:
            self.counts.update(episodes=1, steps=added.total() - (not here))
        if self._purged_steps:
            self._incoming.leave_out(file.path, f"{self._purged_steps} of its steps were purged here.")
        return None

    def _cleaned(self, file: File, labels: Labels) -> Iterator[bytes]:
        standing, self._purged_steps = self._store.standing, 0
        for place, line in enumerate(file.lines()):
            if place and self._redacts_steps:
                line, removed = redacted_step(line)
                self._incoming.redactions += removed
            step = parse_step(line) if place and standing.has_fates else None
            if step and standing.step_fate(file.path, step, labels) == "purged":
                line, self._purged_steps = blank_line(step["step"]), self._purged_steps + 1
            elif step and (left := standing.masked(file.path, step, labels, only_purged=True)) != step:
                is_gone = standing.step_fate(file.path, left, labels) == "purged"
                line = blank_line(step["step"]) if is_gone else dump(left) + b"\n"
            yield line

    def _rows(self) -> Iterator[tuple[str, dict[str, Any]]]:
        store, refused = self._store, {conflict.path for conflict in self.conflicts} | self._excluded
        for change in self._incoming.changes() if self._view.excluded else ():
            refused |= {edit["path"] for edit in change["edits"] if self._view.excludes(edit["labels"].get("project"))}
        known, episodes = store.records.change_ids(), dict[str, list[str]]()
        for change in chain(self._incoming.changes(), self.own_changes):
            episodes[change["id"]] = [
                *change["effects"].get("episodes", ()),
                *(path for name in change["effects"].get("undoes", ()) for path in episodes.get(name, ())),
            ]
            if change["id"] not in known:
                paths = {part["path"] for part in (*change["edits"], *change["events"])}
                if paths and paths <= refused and not change["tombstones"]:
                    # It comes with its page, if that is imported later.
                    continue
                self.counts["changes"] += 1
                self._affected.update(episodes[change["id"]])
                for name in ("edits", "events"):
                    change[name] = [part for part in change[name] if part["path"] not in refused]
                for edit in change["edits"] if self._has_journal else ():
                    if edit["path"] in self._altered or self._holds_purged(edit):
                        edit["splices"], change["provenance"] = [], {}
            yield "change", change
        self._affected -= {path for _, path, _ in self._listed}
        refused_jobs = {
            job_id("extract", header_of(f).name)
            for f in self._incoming.files
            if f.path in refused and is_episode_path(f.path)
        }
        for kind, row in self._incoming.rows():
            if kind == "proposal":
                said, labels = str(row["body"]["request"].get("content", "")), Labels(**row["body"]["footing"][1])
                if (
                    row["body"]["footing"][0] not in self._altered
                    and not self._view.excludes(labels.project)
                    and store.standing.text_fate(said, labels) != "purged"
                ):
                    yield kind, row
            elif kind != "settings" and row.get("job", row.get("id")) not in refused_jobs:
                yield kind, row
        salts = [salt for salt in self._settings.get("salts", ()) if salt not in store.standing.salts]
        aliases = self._settings.get("aliases", {}) | (ours := json.loads(store.ledger.settings.get(ALIASES, "{}")))
        if salts:
            yield "setting", {"name": SALTS, "value": " ".join([*store.standing.salts[1:], *salts])}
        if aliases != ours:
            yield "setting", {"name": ALIASES, "value": json.dumps(aliases)}
        if rules := self._new_folder_rules():
            yield "setting", {"name": INJECTED_FOLDERS, "value": json.dumps(sorted(folder_rules(store.ledger) + rules))}

    def _new_folder_rules(self) -> tuple[FolderRule, ...]:
        """Return those that the space lacks. An archive does not opt in pages that were here before it."""
        ours = {rule.place for rule in folder_rules(self._store.ledger)}
        theirs = [rule for row in self._settings.get("folders", ()) if (rule := FolderRule(*row)).place not in ours]
        pages = [source.path for source in self._space.index.sources if source.episode is None] if theirs else []
        return tuple(rule for rule in theirs if not (rule.inject and any(map(rule.covers, pages))))

    def _holds_purged(self, edit: dict[str, Any]) -> bool:
        lines = (
            (line for _, old, new, *_ in edit["splices"] for line in (*old, *new))
            if self._store.standing.has_fates
            else ()
        )
        claims = filter(None, (parse_claim(line.rstrip()) for line in lines))
        standing, labels = self._store.standing, Labels(**edit["labels"])
        is_gone = standing.was_purged(edit["path"], labels) and not self._store.stamp(edit["path"])
        return is_gone or any(standing.text_fate(claim.text, labels) == "purged" for claim in claims)


def _labels_of(file: File) -> Labels:
    return header_of(file).labels if is_episode_path(file.path) else labels_of(file.path, b"".join(file.lines()))


def _same_step(ours: bytes, theirs: bytes) -> bool:
    """The same turn, captured on two machines, differs in when it arrived."""
    if ours == theirs:
        return True
    one, other = parse_step(ours), parse_step(theirs)
    if not (one and other and one["step"] == other["step"]):
        return False
    has_gaps = GAP.encode() in ours or GAP.encode() in theirs
    # Of a step that was forgotten as a whole, an export may have nothing but the mark.
    is_gone = any(step_text(step) == GAP for step in (one, other))
    return step_digest(one) == step_digest(other) or is_gone or (has_gaps and is_redacted_twin(one, other))


def _beside(new: list[Claim], here: list[Claim]) -> tuple[list[Claim], list[Claim]]:
    """A key has one current value. A later one closes the page's own, and any other is for a person to settle."""
    held = {claim.key: claim for claim in here if claim.key and claim.is_current}
    added, closed = [], []
    for claim in new:
        if claim.is_current and (rival := held.get(claim.key)):
            if claim.since and rival.since and seconds(claim.since) > seconds(rival.since) and claim.by == rival.by:
                closed.append(replace(rival, status="superseded", until=claim.since))
            else:
                claim = replace(claim, status="contested")
        added.append(claim)
    return added, closed
