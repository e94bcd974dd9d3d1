"""A conversation's card: what it was for, how far it got, and what it left open. It is derived from the steps."""

from dataclasses import dataclass, field

from scrubjay.domain.routines import Purpose
from scrubjay.domain.timeline import CardState
from scrubjay.index.gists import cut, headline
from scrubjay.index.steering import is_a_chore

_TITLE_CHARS = 90
# With no edit, plan or commit, it takes so many tool calls or requests to be more than a side question.
_WORK_CALLS, _WORK_REQUESTS = 5, 3


@dataclass(slots=True)
class Exchange:
    """A request, and the reply that ended the work on it. Each has its step's number."""

    request: str = ""
    request_step: int = -1
    outcome: str = ""
    outcome_step: int = -1
    is_complete: bool = True


@dataclass(slots=True)
class Commit:
    # Empty if git's output did not say.
    hash: str
    subject: str


@dataclass(slots=True)
class Card:
    # The host's or the user's own, and else the first plan's.
    named: str = ""
    planned: str = ""
    # The first request that says what it wants, and the very first.
    goal: str = ""
    goal_step: int = -1
    opening: str = ""
    # In seconds, or 0 if the steps are misdated. The work ends before any goodbye or side question.
    started: float = 0
    worked_until: float = 0
    ended: float = 0
    # The one that the work was last on.
    branch: str = ""
    requests: int = 0
    calls: int = 0
    is_scripted: bool = False
    has_plan: bool = False
    # The last substantial exchange, and a question about the same work that came after it.
    last: Exchange = field(default_factory=Exchange)
    follow_up: Exchange = field(default_factory=Exchange)
    todos: dict[str, str] = field(default_factory=dict)
    # What the last reports, or the user on leaving, said remains to be done.
    left: list[str] = field(default_factory=list)
    # What the agent last asked, and got no answer to.
    question: str = ""
    # The request that it was still working on as it ended.
    cut_off: str = ""
    # The checks that failed when they were last run.
    failing: dict[str, Purpose] = field(default_factory=dict)
    routines: dict[str, Purpose] = field(default_factory=dict)
    # The latest come last in these.
    branches: list[str] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    commits: list[Commit] = field(default_factory=list)
    pull_requests: list[str] = field(default_factory=list)
    # The files that it edited after its last commit.
    uncommitted: list[str] = field(default_factory=list)

    @property
    def title(self) -> str:
        if title := self.named or self.planned:
            return cut(title, _TITLE_CHARS)
        subject = next((commit.subject for commit in self.commits if not is_a_chore(commit.subject)), "")
        # The first commit names the work better than a request that rambles, or that could be made of any work.
        if subject and (len(self.goal) > _TITLE_CHARS or is_a_chore(self.goal)):
            return cut(subject, _TITLE_CHARS)
        return cut(headline(self.goal or self.opening), _TITLE_CHARS)

    @property
    def open_items(self) -> list[str]:
        """Return what is left to do, the surest first."""
        ending = f"It stopped before finishing: {self.cut_off}" if self.cut_off else ""
        question = f"The agent asked: {self.question}" if self.question else ""
        return list(filter(None, [*self.todos.values(), *self.left, ending, question]))

    @property
    def state(self) -> CardState:
        if not self.is_substantial:
            return "scripted" if self.is_scripted else "side question"
        return "unfinished" if self.is_unfinished else "finished"

    @property
    def is_unfinished(self) -> bool:
        return bool(self.todos or self.left or self.failing or self.cut_off or self.question)

    @property
    def is_substantial(self) -> bool:
        """It is a piece of work, and no side question or scripted run."""
        did_work = self.files or self.commits or self.todos or self.has_plan or self.failing or self.left
        return not self.is_scripted and bool(did_work or self.calls >= _WORK_CALLS or self.requests >= _WORK_REQUESTS)
