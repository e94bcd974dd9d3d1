"""What a job has to work with."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from scrubjay.domain.episode import episode_path, field_text, plain_role
from scrubjay.domain.moments import day, parse_moment
from scrubjay.domain.tool_words import users_words
from scrubjay.domain.view import Labels, View
from scrubjay.domain.wrappers import without_wrappers
from scrubjay.domain.zones import as_spoken
from scrubjay.index.rows import CLAIM
from scrubjay.index.sources import Source
from scrubjay.index.space import Space
from scrubjay.learn.loop import clipped
from scrubjay.recall.episodes import step_rows, steps_of
from scrubjay.recall.read import read_page
from scrubjay.recall.readiness import Shortfalls
from scrubjay.recall.search import retrieve
from scrubjay.recall.selection import Filter, Wanted
from scrubjay.store.exclusions import with_exclusions

ACTOR = "scrubjay"
_RELATED = 8
_TEXT_CHARS, _ACTION_CHARS, _OUTPUT_CHARS = 8000, 400, 600


def view_for(space: Space, labels: Labels, personal: bool = True) -> View:
    """A job sees no more than what it is about, and personal memory."""
    projects = frozenset([labels.project] if labels.project else [])
    view = View(ACTOR, frozenset(["read", "write"]), space.name, projects, personal, labels.sensitivity)
    return with_exclusions(view, space.store.ledger)


@dataclass(frozen=True)
class Work:
    space: Space
    view: View
    job: Any
    labels: Labels
    learns_skills: bool
    # The steps of this run, which are marked as done when it succeeds.
    taken: list[int] = field(default_factory=list)

    @property
    def written_as(self) -> dict[str, Any]:
        """The fields of a request that put it under this job's labels and in its name."""
        session = self.job.detail.get("pass_id") or self.job.scope[:500]
        return {
            "project": self.labels.project,
            "agent": self.job.agent,
            "session_id": session,
            "origin_surface": self.job.kind,
        }

    def source(self, path: str) -> Source | None:
        """Unless its labels are no longer the job's."""
        source = self.space.index.sources.by_path.get(path)
        return source if source and source.header.labels == self.labels else None

    def episode(self) -> Source | None:
        self.space.catch_up(path=episode_path(self.job.scope))
        return self.source(episode_path(self.job.scope))

    def read(self, numbers: list[int]) -> list[dict[str, Any]]:
        """Those of these steps that are still there. The caller holds the space's lock."""
        source = self.episode()
        steps = steps_of(self.space, source, step_rows(self.space, source, numbers)) if source else []
        return [
            step | {"text": without_wrappers(step["text"], role_of(step))} if step.get("text") else step
            for step in steps
        ]


# Called under the space's lock when a job has succeeded.
Done = Callable[[], None]


def role_of(step: Mapping[str, Any]) -> str:
    return "tool" if step.get("observation") or step.get("action") else plain_role(step.get("role"))


def for_the_model(step: dict[str, Any]) -> dict[str, Any]:
    when = step.get("at") or step.get("recorded")
    shown = {
        "step": step["step"],
        "role": role_of(step),
        "speaker": step.get("speaker"),
        "at": when and as_spoken(parse_moment(when)).strftime("%A %Y-%m-%d %H:%M"),
        "text": clipped(step.get("text") or "", _OUTPUT_CHARS if role_of(step) == "tool" else _TEXT_CHARS),
        "action": clipped(field_text(step.get("action")), _ACTION_CHARS),
        "output": clipped(field_text(step.get("observation")), _OUTPUT_CHARS),
        "user_said": [
            {"asked": clipped(question, _ACTION_CHARS), "words": clipped(words, _TEXT_CHARS)}
            for question, words in users_words(step)
        ],
    }
    return {name: value for name, value in shown.items() if value or name == "step"}


def related_claims(work: Work, query: str) -> list[dict[str, str]]:
    """Claims only: other conversations' own words never go to a model."""
    space, found = work.space, []
    with retrieve(space, Wanted(work.view, Filter("durable", injectable=True)), query, Shortfalls()) as result:
        index, ranking = space.index, result.ranking
        rows = ranking.ids[index.rows["flags"][ranking.ids] & CLAIM > 0][:_RELATED]
        for row, stored in zip(rows, index.catalog.stored(rows.tolist()), strict=True):
            source = index.sources.by_id[index.rows["source"][row]]
            passage = read_page(space, source.path).find(stored.claim_id or "")
            found.append(
                {
                    "id": stored.claim_id or "",
                    "subject": source.header.title,
                    "key": passage.claim.key if passage and passage.claim else "",
                    "since": day(stored.at or ""),
                    "text": stored.text[:500],
                }
            )
    return found
