"""Gathers all that goes when something is forgotten or purged, and leaves the tombstones for it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from html import unescape
from typing import Any

import numpy as np

from scrubjay.domain.claim import SUPERSEDED_BY, SUPERSEDES, Claim, gist
from scrubjay.domain.episode import is_hosts_note, plain_role
from scrubjay.domain.moments import seconds
from scrubjay.domain.page import original_of, stem_of
from scrubjay.domain.sentences import texts_in
from scrubjay.domain.text import name_key
from scrubjay.domain.view import SENSITIVITIES, Labels, View
from scrubjay.domain.writes import DEFAULT_SUBJECT
from scrubjay.index.catalog import Stored
from scrubjay.index.masked_pages import telling_lines
from scrubjay.index.pages import parse_page
from scrubjay.index.sources import Source
from scrubjay.recall.evidence import look_up, references
from scrubjay.recall.statements import Statement, sentences_saying, statements_of
from scrubjay.write.last_words import drop_last_words, heading_line, step_line
from scrubjay.write.plan import Plan
from scrubjay.write.quotations import claim_cite, drop_quotations, step_cite
from scrubjay.write.sayings import Episode, Saying, Sought, is_comparable, is_near, reach_of

Step = dict[str, Any]
# What is said in more conversations than this is a commonplace, such as "All tests pass".
_FEW_CONVERSATIONS = 5


@dataclass(frozen=True)
class Placed:
    """A claim, and the page that it is or was on."""

    claim: Claim
    path: str
    labels: Labels
    title: str

    @staticmethod
    def on(source: Source, claim: Claim) -> "Placed":
        return Placed(claim, source.path, source.header.labels, source.header.title)


class Copies:
    """Add the target's claims and steps, then call `search` and `bury`.

    What is added first sets the reach: a project's memory takes copies only in that project.
    """

    def __init__(self, plan: Plan, all_conversations: bool = False) -> None:
        self._all_conversations = all_conversations
        plan.view = plan.view.narrowed_from or plan.view
        self._plan, self._space, self._view = plan, plan.space, plan.view
        self.claims: dict[tuple[str, str], Placed] = {}
        # By an episode's path and a step's number: the stored steps that go, and those that lose these clauses.
        self.whole: defaultdict[str, dict[int, Step]] = defaultdict(dict)
        self.cut: defaultdict[str, dict[int, tuple[Step, set[str]]]] = defaultdict(dict)
        # Pages and episodes that say it too, and are left alone.
        self.also_in: set[str] = set()
        self._sought: list[Sought] = []
        self._commonplaces: list[Statement] = []
        self._has_target = False
        self._projects: frozenset[str] | None = None

    def _aim_at(self, labels: Labels) -> None:
        if not self._has_target:
            self._has_target, self._projects = True, reach_of(self._space.store, labels)

    def _reaches(self, labels: Labels) -> bool:
        return self._projects is None or labels.project in self._projects

    @property
    def reach(self) -> View:
        """The part of the caller's view in which the same words are a copy."""
        if self._projects is None:
            return self._view
        allowed = self._projects if self._view.projects is None else self._projects & self._view.projects
        return replace(self._view, projects=allowed, personal=False)

    @cached_property
    def _passages(self) -> dict[str, list[Stored]]:
        """Those of each page in reach."""
        index, found = self._space.index, defaultdict(list)
        ids = np.flatnonzero((index.rows["step"] < 0) & (index.rows["flags"] != 0)).tolist()
        for source, stored in zip(index.rows["source"][ids].tolist(), index.catalog.stored(ids), strict=True):
            found[source].append(stored)
        sources = index.sources.by_id
        return {sources[n].path: stored for n, stored in found.items() if self._view.allows(sources[n].header.labels)}

    def _source(self, path: str) -> Source:
        return self._space.index.sources.by_path[path]

    def claims_on(self, path: str) -> list[Placed]:
        page = parse_page(path, self._space.store.read(path) or b"")
        return [Placed.on(self._source(path), passage.claim) for passage in page.claims if passage.claim]

    def add_claim(self, placed: Placed, only_its_project: bool = False) -> None:
        """With the other lines that have its id."""
        claim, index = placed.claim, self._space.index
        if (placed.path, claim.id) in self.claims:
            return
        self._aim_at(placed.labels)
        self.claims[placed.path, claim.id] = placed
        cited: dict[str, dict[int, tuple[int, int] | None]] = {}
        for reference, span in references(self._space, claim).items():
            if (item := look_up(self._space, self._view, reference)).source and item.step:
                cited.setdefault(item.source.path, {})[item.step["step"]] = span
        projects: frozenset[str | None] | None = self._projects or reach_of(self._space.store, placed.labels)
        if not is_comparable(claim.text):
            projects = frozenset()
        elif projects is None and only_its_project:
            projects = frozenset([None])
        written = next((e.at for e in self._space.store.records.events_of(claim.id) if e.event == "written"), "")
        for statement in statements_of(claim.text, placed.title):
            self._sought.append(Sought(statement, claim.since, cited, projects, written))
        paths = {index.sources.by_id[index.rows["source"][row]].path for row in index.catalog.with_claim_id(claim.id)}
        for path in sorted(paths - {placed.path}):
            for copy in self.claims_on(path) if self._view.allows(self._source(path).header.labels) else ():
                if copy.claim.id == claim.id:
                    self.add_claim(copy, only_its_project)

    def add_with_earlier_values(self, placed: Placed) -> None:
        """A value that was itself superseded goes alone, as what came before it still has a successor."""
        self.add_claim(placed)
        later = [] if placed.claim.until else [placed]
        for successor in later:
            for earlier in self._predecessors(successor):
                if not self._reaches(earlier.labels):
                    self.also_in.add(earlier.path)
                elif (earlier.path, earlier.claim.id) not in self.claims:
                    self.add_claim(earlier)
                    later.append(earlier)

    def _predecessors(self, later: Placed) -> Iterator[Placed]:
        claim = later.claim
        named = {relation.partition(":")[2] for relation in claim.rel if relation.startswith(f"{SUPERSEDES}:")}
        # A merge may have come from other pages.
        paths = [
            path
            for path, passages in self._passages.items()
            if path == later.path or any(p.superseded_by == claim.id or p.claim_id in named for p in passages)
        ]
        for other in (other for path in paths for other in self.claims_on(path) if other.claim.until):
            has_key = other.path == later.path and claim.key and name_key(other.claim.key) == name_key(claim.key)
            if has_key and claim.since and other.claim.since and seconds(other.claim.since) > seconds(claim.since):
                continue
            if has_key or other.claim.id in named or other.claim.related(SUPERSEDED_BY) == claim.id:
                yield other

    def add_page(self, source: Source, data: bytes) -> None:
        """Leave the tombstones by which another version of a page is known. Its claims are added apart."""
        self._aim_at(source.header.labels)
        plan, path = self._plan, original_of(source.path)
        if path == source.path:
            standing, labels = self._space.store.standing, source.header.labels
            plan.change.tombstones += standing.line_digests(path, telling_lines(data), labels, self._view.is_owner)
            plan.change.episodes += [copy.path for copy in self.conflict_copies(source)]

    def conflict_copies(self, source: Source) -> list[Source]:
        stem = source.path.rpartition(".")[0]
        return [
            other
            for other in self._space.index.sources
            if other.path.startswith(stem) and original_of(other.path) == source.path != other.path
            if self._view.allows(other.header.labels)
        ]

    def add_steps(self, steps: dict[str, list[Step]]) -> None:
        """With the same steps under other names, and the claims that rest on nothing else."""
        for path, chosen in steps.items():
            self._aim_at(self._source(path).header.labels)
            self.whole[path] |= {step["step"]: step for step in chosen}
        self._add_twins()
        for placed in list(self._resting_on_steps()):
            if self._reaches(placed.labels):
                self.add_claim(placed, only_its_project=True)
            else:
                self.also_in.add(placed.path)

    def _step_digests(self, path: str, step: Step) -> list[str]:
        return self._space.store.standing.step_digests(
            path, step, self._source(path).header.labels, self._view.is_owner
        )

    def _gap_digests(self, path: str, step: Step) -> list[str]:
        labels = self._source(path).header.labels
        return self._space.store.standing.clause_digests(path, step, (), labels, self._view.is_owner)

    def _add_twins(self) -> None:
        """Add the steps that the same tombstones will fit, as they were also stored under other names."""
        whole = {d for path, steps in self.whole.items() for s in steps.values() for d in self._step_digests(path, s)}
        cut = {
            digest: clauses
            for path, cuts in self.cut.items()
            for step, clauses in cuts.values()
            for digest in self._gap_digests(path, step)
        }
        cited = {
            digest
            for sought in self._sought
            for path, numbers in sought.cited.items()
            for step in (self.whole.get(path, {}).get(n) or self.cut.get(path, {}).get(n, [None])[0] for n in numbers)
            for digest in (self._gap_digests(path, step)[:-1] if step else ())
        }
        for path, step in list(self._alike()):
            # Beyond the project, the same words are the same step only if they are cited or have the same time.
            is_reached = self._reaches(self._source(path).header.labels) or cited.intersection(
                self._gap_digests(path, step)
            )
            # The last digest is that of the episode's titles.
            if whole.intersection(self._step_digests(path, step)[:-1]):
                if is_reached or step.get("at"):
                    self.whole[path][step["step"]] = step
                else:
                    self.also_in.add(path)
                continue
            fitting = next((cut[digest] for digest in self._gap_digests(path, step)[:-1] if digest in cut), set())
            if is_reached and (clauses := {one for one in fitting if any(one in text for text in texts_in(step))}):
                self.cut[path].setdefault(step["step"], (step, set()))[1].update(clauses)

    def _alike(self) -> Iterator[tuple[str, Step]]:
        """Yield the other steps in reach that may have the text of one that goes."""
        index, rows = self._space.index, self._space.index.rows
        own = np.zeros(rows.size, np.bool_)
        for path in {*self.whole, *self.cut}:
            members, numbers = rows.members(self._source(path).id), [*self.whole.get(path, ()), *self.cut.get(path, ())]
            own[members[np.isin(rows["step"][members], numbers)]] = True
        # A forgotten step has no hash, so it may be the twin of any.
        hashes = rows["step_hash"]
        alike = np.isin(hashes, hashes[own]) | (hashes == 0)
        alike &= ~own & (rows["step"] >= 0) & (rows["flags"] != 0)
        for number in np.unique(rows["source"][alike]).tolist():
            source = index.sources.by_id[number]
            if not self._view.allows(source.header.labels):
                continue
            offsets = np.unique(rows["offset"][alike & (rows["source"] == number)]).tolist()
            steps = self._space.store.episodes.stored_steps_at(source.path, offsets)
            yield from ((source.path, step) for step in steps if step)

    def _resting_on_steps(self) -> Iterator[Placed]:
        """Yield the claims that cite only steps which go; and those that cite none, but were dictated in one."""
        going = {f"{self._source(path).episode}#{number}" for path, steps in self.whole.items() for number in steps}
        asked = [s for steps in self.whole.values() for s in steps.values() if plain_role(s.get("role")) == "user"]
        for path, passages in self._passages.items():
            for placed in self.claims_on(path) if any(stored.claim_id for stored in passages) else ():
                claim = placed.claim
                if claim.src:
                    if going.issuperset(claim.src) and self._rests_only_on(claim, going):
                        yield placed
                elif is_comparable(claim.text) and (
                    near := [step.get("text") or "" for step in asked if is_near(step, claim.since)]
                ):
                    statements = statements_of(claim.text, placed.title)
                    if all(sentences_saying(statement, near) for statement in statements):
                        yield placed

    def _rests_only_on(self, claim: Claim, going: set[str]) -> bool:
        told = [e for e in self._space.store.records.events_of(claim.id) if e.event in ("written", "repeated")]
        is_vouched_for = any(event.state == "done" and not event.detail.get("evidence") for event in told)
        return not is_vouched_for and going.issuperset(references(self._space, claim))

    def search(self) -> None:
        """Find the claims' statements on the other pages and in the episodes that are in reach."""
        known = sum(map(len, self.whole.values()))
        self._search_pages()
        self._search_episodes()
        if self.cut or sum(map(len, self.whole.values())) > known:
            self._add_twins()

    def _search_pages(self) -> None:
        known = [(placed, statements_of(placed.claim.text, placed.title)) for placed in self.claims.values()]
        for path, passages in self._passages.items() if known else ():
            source, lowered = self._source(path), "\n".join(stored.text for stored in passages).lower()
            for placed, statements in known:
                if not all(statement.may_be_in(lowered) for statement in statements) or source.header.generated:
                    continue
                for stored in passages:
                    if (path, stored.claim_id) in self.claims or not _says(statements, stored.text):
                        continue
                    copies = [other for other in self.claims_on(path) if other.claim.id == stored.claim_id]
                    if copies and self._reaches(source.header.labels) and _is_the_same(placed, copies[0]):
                        self.add_claim(copies[0])
                    else:
                        self.also_in.add(path)

    def _search_episodes(self) -> None:
        taken: defaultdict[str, list[Saying]] = defaultdict(list)
        # For each statement, the episodes that say it, each with whether it may have come from there.
        said: defaultdict[Sought, list[tuple[str, list[Saying], bool]]] = defaultdict(list)
        for source in self._space.index.sources if self._sought else ():
            path, labels = source.path, source.header.labels
            if source.episode is None or not self._view.allows(labels):
                continue
            if len(self.whole.get(path, ())) >= source.cursor.line - 1:
                continue
            episode = Episode(path, self._space.store.read(path) or b"")
            for sought, found in episode.sayings_of_each([one for one in self._sought if one.reaches(labels)]).items():
                if found:
                    said[sought].append((path, found, episode.is_origin_of(sought)))
            for sought in (one for one in self._sought if not one.reaches(labels)):
                taken[path] += episode.cited_sayings(sought)
                if path not in self.also_in and episode.says_uncited(sought):
                    self.also_in.add(path)
        for sought, places in said.items():
            if is_common := len(places) > _FEW_CONVERSATIONS and not self._all_conversations:
                self._commonplaces.append(sought.statement)
            for path, found, is_origin in places:
                if is_origin or not is_common:
                    taken[path] += found
                else:
                    self.also_in.add(path)
        for path, found in taken.items():
            self._take(path, found)

    def _take(self, path: str, found: list[Saying]) -> None:
        unplaced = dict[int, Step]()
        for step, clauses in found:
            if clauses:
                self.cut[path].setdefault(step["step"], (step, set()))[1].update(clauses)
            else:
                unplaced[step["step"]] = step
        for number, step in unplaced.items():
            if number not in self.cut.get(path, ()):
                self.whole[path][number] = step
        for number in self.whole.get(path, ()) if path in self.cut else ():
            self.cut[path].pop(number, None)

    def bury(self, but_for_ids_on: Collection[str] = ()) -> None:
        """Leave the tombstones. A page that is forgotten as a whole can come back, so its claims' ids get none."""
        standing, change = self._space.store.standing, self._plan.change
        for placed in self.claims.values():
            for scope in self._scopes(placed.labels):
                by_id, *by_text = standing.claim_digests(placed.claim, *scope)
                by_text = by_text if is_comparable(placed.claim.text) else []
                change.tombstones += by_text if placed.path in but_for_ids_on else [by_id, *by_text]
        for path, steps in self.whole.items():
            scopes = self._scopes(self._source(path).header.labels)
            for step in steps.values():
                if step.get("at"):
                    change.tombstones += self._step_digests(path, step)
                else:
                    change.tombstones += [one for scope in scopes for one in standing.step_digests(path, step, *scope)]
        for path, cuts in self.cut.items():
            for scope in self._scopes(self._source(path).header.labels):
                for step, clauses in cuts.values():
                    change.tombstones += standing.clause_digests(path, step, clauses, *scope)
        change.episodes += [path for path in (*self.whole, *self.cut) if path not in change.episodes]

    def _scopes(self, labels: Labels) -> list[tuple[Labels, bool]]:
        """Return the labels for which a text gets tombstones, each with whether those hold everywhere."""
        if self._projects is None or not self._view.is_owner:
            return [(labels, self._view.is_owner)]
        projects = self._projects if self._reaches(labels) else [labels.project]
        alike = (Labels(project, level) for project in projects for level in SENSITIVITIES)
        return [(one, False) for one in {labels, *alike}]

    def drop_quotations(
        self, but_for: list[str], pages: Iterable[str] = (), episodes: Collection[str] = ()
    ) -> list[str]:
        """Take out the lines of reports and digests that cite or say any of it. Returns the pages that had some."""
        cites = [claim_cite(claim_id) for _, claim_id in self.claims] + [f"({path}:" for path in pages]
        cites += [f"({self._source(path).episode}#" for path in episodes]
        for path in {*self.whole, *self.cut}.difference(episodes):
            numbers = [*self.whole.get(path, ()), *self.cut.get(path, ())]
            cites += [step_cite(self._source(path).episode, number) for number in numbers]

        def quotes(line: str, labels: Labels) -> bool:
            line = unescape(line)
            return any(cite in line for cite in cites) or (self._reaches(labels) and bool(self.sentences_in([line])))

        but_for = [*but_for, *self._plan.drafts]
        changed = drop_quotations(self._plan, quotes, but_for)
        changed += drop_last_words(self._plan, self.last_words(episodes), [*but_for, *changed])
        self.also_in.difference_update(changed)
        return changed

    def last_words(self, episodes: Collection[str]) -> dict[str, set[str] | None]:
        """Return the lines that a bootstrap would have for the steps that lose text, or None for a whole episode."""
        going: dict[str, set[str] | None] = {}
        for path in {*self.whole, *self.cut}:
            steps = [*self.whole.get(path, {}).values(), *(step for step, _ in self.cut.get(path, {}).values())]
            lines = None if path in episodes else {step_line(step) for step in steps if step.get("text")}
            going[heading_line(self._source(path).episode or "")] = lines
        return going

    def sentences_in(self, texts: list[str]) -> list[str]:
        """Return the sentences of these texts that say any of the claims."""
        found = (sentence for sought in self._sought for sentence in sentences_saying(sought.statement, texts))
        return list(filter(self.shows_a_copy, found))

    def shows_a_copy(self, text: str) -> bool:
        """Return whether a record that has this text has it from the target, and not by chance."""
        return is_comparable(text) and not any(sentences_saying(one, [text]) for one in self._commonplaces)

    def clauses(self) -> Iterator[tuple[str, str]]:
        """Yield each clause that goes, with the citation of its step."""
        for path, cuts in sorted(self.cut.items()):
            for number, (step, clauses) in sorted(cuts.items()):
                if not is_hosts_note(step):
                    yield from ((f"{self._source(path).episode}#{number}", clause) for clause in sorted(clauses))


def _says(statements: list[Statement], text: str) -> bool:
    return all(sentences_saying(statement, [text]) for statement in statements)


def _is_the_same(one: Placed, other: Placed) -> bool:
    """Return whether a claim that says another says no more than that, and of the same subject."""
    ours, theirs = one.claim.text, other.claim.text
    if not (is_comparable(ours) and is_comparable(theirs)):
        return False
    if not (gist(ours) == gist(theirs) or _says(statements_of(theirs, ""), ours)):
        return False
    # With keys, they are values of different attributes or of different times.
    if one.path == other.path and one.claim.key and other.claim.key:
        return False
    subjects = {name_key(placed.title) for placed in (one, other) if _leaves_its_subject_out(placed)}
    return len(subjects) < 2 or stem_of(original_of(other.path)) == stem_of(one.path)


def _leaves_its_subject_out(placed: Placed) -> bool:
    """As "Works at Acme" does on a person's page."""
    return placed.title != DEFAULT_SUBJECT and placed.title.casefold() not in placed.claim.text.casefold()
