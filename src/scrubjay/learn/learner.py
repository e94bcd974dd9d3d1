"""Runs jobs: on the configured model in the background, or step by step for a caller who lends its own."""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

from scrubjay.domain.claim import new_id
from scrubjay.domain.errors import Conflict, ScrubjayError
from scrubjay.domain.job import Completion, ReplyRequest
from scrubjay.domain.redaction import redact
from scrubjay.domain.view import OWNER, Labels, View
from scrubjay.domain.zones import in_zone
from scrubjay.index.space import Space
from scrubjay.learn.digests import digest
from scrubjay.learn.dream import dream
from scrubjay.learn.extract import extract
from scrubjay.learn.loop import Ask, ModelError, Reply, Stuck, Talk
from scrubjay.learn.model import ConfiguredModel
from scrubjay.learn.skills import evolve
from scrubjay.learn.tidy import tidy
from scrubjay.learn.work import ACTOR, Done, Work, view_for
from scrubjay.store.database import DATABASE_UNAVAILABLE
from scrubjay.store.exclusions import with_exclusions
from scrubjay.store.jobs import LEASE_SECONDS as HELD_SECONDS
from scrubjay.store.stores import Stores

log = logging.getLogger(__name__)
T = TypeVar("T")

# A lender that takes longer than this over one completion is taken to be gone.
LEASE_SECONDS = 300
_TICK_SECONDS, _ASK_SECONDS = 1, 2
_CLOSE_SECONDS = 2
# Before each stage a job waits for a lull in requests, but no longer than this.
_YIELD_SECONDS = 0.25
_DAY = 86_400
# A lender's count is believed up to this much beyond the request, or one wrong figure would use up everyone's day.
_MOST_LENT_TOKENS = 16_000


def _dream(work: Work) -> Talk[Done]:
    yield from ()
    dream(work.space)
    return lambda: None


_KINDS: dict[str, Callable[[Work], Talk[Done]]] = {
    "extract": extract,
    "skill": evolve,
    "tidy": tidy,
    "digest": digest,
    "dream": _dream,
}


class _OverTheCap(Exception):
    pass


class _Outdated(Exception):
    """Something was forgotten that the run may have read."""


@dataclass
class _Run:
    work: Work
    talk: Talk[Done]
    # Keeps the space open.
    resources: ExitStack
    lender: View | None
    holder: str
    forgets: set[str]
    ask: Ask | None = None
    expires: float = 0
    replies: list[Any] = field(default_factory=list)


def _holds_lease(run: _Run) -> bool:
    return run.work.space.store.jobs.renew(run.work.job.id, run.holder)


def _latest_forgets(space: Space) -> set[str]:
    """Without those of jobs, which would otherwise stop themselves."""
    with space.lock:
        space.store.ledger.sync()
        return {change_id for actor, change_id in space.store.standing.last_buried.items() if actor != ACTOR}


def _check_forgets(run: _Run) -> None:
    if _latest_forgets(run.work.space) != run.forgets:
        raise _Outdated


class Learner:
    def __init__(
        self,
        stores: Stores,
        use: Callable[[str], AbstractContextManager[Space]],
        model: ConfiguredModel | None,
        daily_tokens: int,
        learns_skills: bool,
        model_view: View,
    ) -> None:
        """`model_view` is what any model may be sent, whether it is configured or lent."""
        self.model_view = model_view
        self.model, self.daily_tokens, self.learns_skills = model, daily_tokens, learns_skills
        self._use = use
        self._lent: dict[str, _Run] = {}
        # When each space should next be looked at.
        self._due: dict[str, float] = {}
        self._stores, self._running = stores, dict[str, _Run]()
        self._wake, self._closed = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._keep_working, name="scrubjay-learn", daemon=True)
        self._thread.start()
        threading.Thread(target=self._keep_leases, name="scrubjay-leases", daemon=True).start()

    def _keep_leases(self) -> None:
        while not self._closed.wait(HELD_SECONDS / 4):
            for run in self._running.copy().values():
                with suppress(ScrubjayError):
                    _holds_lease(run)

    def notice(self, space: Space, needs_model: bool = True) -> None:
        if self.model or not needs_model:
            self._due[space.name] = 0
            self._wake.set()

    def use_model(self, model: ConfiguredModel | None) -> None:
        """Go on with this model, and take up the jobs that waited for one."""
        self.model = model
        with suppress(ScrubjayError):
            self._due |= dict.fromkeys(self._stores.with_jobs(any_kind=bool(model)), 0.0)
        self._wake.set()

    def _keep_working(self) -> None:
        ask_at = -math.inf
        while not self._closed.is_set():
            self._wake.clear()
            # In a database, other daemons queue jobs too, and may die with one.
            if time.monotonic() > ask_at:
                ask_at = time.monotonic() + (_ASK_SECONDS if self._stores.database else math.inf)
                with suppress(ScrubjayError):
                    self._due |= dict.fromkeys(self._stores.with_jobs(any_kind=bool(self.model)), 0.0)
            for name in [name for name, run in self._lent.copy().items() if run.expires < time.time()]:
                if run := self._lent.pop(name, None):
                    with suppress(ScrubjayError):
                        self._end(run, ModelError("The lender did not reply in time."))
            for name in [name for name, when in self._due.copy().items() if when <= time.time()]:
                del self._due[name]
                try:
                    with self._use(name) as space:
                        if self._work_once(space):
                            self._due[name] = 0
                        elif (due := self.next_due(space)[0]) is not None:
                            self._due.setdefault(name, max(due, time.time() + _TICK_SECONDS))
                except Exception as error:
                    if not self._closed.is_set() and getattr(error, "code", None) != DATABASE_UNAVAILABLE:
                        log.exception("Jobs in the space %s could not be run", name)
            if not any(when <= time.time() for when in self._due.copy().values()):
                self._wake.wait(_TICK_SECONDS)

    def next_due(self, space: Space) -> tuple[float | None, bool]:
        """Of the jobs that need no lender."""
        return space.store.jobs.next_due(self.model_view, kind=None if self.model else "dream")

    def _work_once(self, space: Space) -> bool:
        """Run one job to its end. Returns whether one was due."""
        with space.lock:
            run = self._claim(space, None, kind=None if self.model else "dream")
        reply: Reply | ModelError | None = None
        while run and self._await_turn(space) and (ask := self._advance(run, reply)) and self._await_turn(space):
            reply = self._complete(ask, run.replies)
        return run is not None

    def _complete(self, ask: Ask, replies: list[Any]) -> Reply | ModelError:
        """A failure is returned too, as it is charged like a reply."""
        if not (model := self.model):
            return ModelError("The model has been taken out of the settings.")
        try:
            return model.complete(ask, replies)
        except ModelError as error:
            return error

    def _await_turn(self, space: Space) -> bool:
        space.embedding.await_lull(_YIELD_SECONDS)
        return not self._closed.is_set()

    def _claim(self, space: Space, lender: View | None, **columns: str | None) -> _Run | None:
        holder, forgets = new_id("run_"), _latest_forgets(space)
        if not (job := space.store.jobs.claim(holder, (lender or OWNER).allows, self.model_view, **columns)):
            return None
        labels, resources = Labels(**job.labels), ExitStack()
        resources.enter_context(self._use(space.name))
        work = Work(space, view_for(space, labels, lender is None or lender.personal), job, labels, self.learns_skills)
        self._running[holder] = run = _Run(work, _KINDS[job.kind](work), resources, lender, holder, forgets)
        resources.callback(self._running.pop, holder)
        return run

    def _charge(self, space: Space, ask: Ask, reply: Reply | ModelError) -> None:
        with space.lock:
            space.store.jobs.spend(ask.tokens if reply.tokens is None else reply.tokens)

    def _check_cap(self, space: Space, ask: Ask) -> None:
        with space.lock:
            if space.store.jobs.spend() + ask.tokens > self.daily_tokens:
                raise _OverTheCap

    def _advance(self, run: _Run, reply: Reply | ModelError | None) -> Ask | None:
        """Give a job its reply. Returns what it asks next, or None once it has ended, well or not."""
        space = run.work.space
        try:
            if run.ask and reply:
                self._charge(space, run.ask, reply)
            if isinstance(reply, ModelError):
                raise reply
            if not _holds_lease(run):
                raise ModelError("A purge ended it, or another daemon has taken it over.")
            if with_exclusions(OWNER, space.store.ledger).excludes(run.work.labels.project):
                raise ModelError("Its project was excluded.", retryable=False)
            _check_forgets(run)
            with in_zone(run.work.job.detail.get("zone")):
                run.ask = run.talk.send(reply) if reply else next(run.talk)
            _check_forgets(run)
            self._check_cap(space, run.ask)
        except StopIteration as finished:
            self._end(run, finished.value)
        except (ModelError, _OverTheCap, _Outdated, ScrubjayError, OSError) as error:
            self._end(run, error)
        except Exception as error:
            log.exception("A %s job failed", run.work.job.kind)
            self._end(run, ModelError(f"It failed with {type(error).__name__}; the daemon's log has the details."))
        else:
            return run.ask
        return None

    def _end(self, run: _Run, result: Done | Exception) -> None:
        space, job, taken = run.work.space, run.work.job, run.work.taken
        with run.resources, space.lock, space.store.ledger.transaction():
            run.talk.close()
            jobs = space.store.jobs
            if not _holds_lease(run):
                return
            if isinstance(result, _Outdated):
                # It starts again at once, and this counts as no attempt.
                jobs.set(job.id, leased_until=0)
            elif isinstance(result, _OverTheCap):
                reason = f"The daily cap of {self.daily_tokens:,} tokens is reached."
                jobs.set(job.id, leased_until=0, last_error=reason, not_before=(time.time() // _DAY + 1) * _DAY)
            elif isinstance(result, Stuck) and taken:
                jobs.mark(job.id, taken, "set aside")
                jobs.finish(job.id, f"Steps {taken[0]} to {taken[-1]} are set aside. {result}")
            elif isinstance(result, Exception):
                retryable, pause = (result.retryable, result.pause) if isinstance(result, ModelError) else (True, 0)
                jobs.fail(job, str(result), retryable, pause)
            else:
                jobs.mark(job.id, taken, "done")
                result()
                jobs.finish(job.id)

    def take(self, space: Space, lender: View, agent: str | None, any_agent: bool) -> Completion | None:
        """The next completion for this lender. By default it gets only work on its own conversations."""
        if any_agent:
            lender.require("review", "Taking other agents' work")
        own = agent if lender.is_owner else lender.name
        while True:
            with space.lock:
                run = self._claim(space, lender, kind="lent", **({} if any_agent else {"agent": own}))
            if run is None or (completion := self._lend(run, None)):
                return completion if run else None

    def _lend(self, run: _Run, reply: Reply | ModelError | None) -> Completion | None:
        if not (ask := self._advance(run, reply)):
            return None
        name, run.expires = new_id("cmp_"), time.time() + LEASE_SECONDS
        self._lent[name] = run
        return Completion(id=name, messages=ask.messages, tools=ask.tools)

    def reply(self, space: Space, lender: View, request: ReplyRequest) -> Completion | None:
        run = self._lent.get(request.id)
        if not run or run.lender != lender or run.work.space is not space or not self._lent.pop(request.id, None):
            raise Conflict("completion_expired", "That completion is not waiting any more. Take the next one.")
        assert run.ask
        tokens = min(request.tokens, run.ask.tokens + _MOST_LENT_TOKENS) if request.tokens else None
        reply: Reply | ModelError = Reply(request.tool_calls or [], request.text or "", tokens)
        if request.error is not None:
            problem = f"The lent model failed: {redact(request.error)[:200]}"
            reply = ModelError(problem, request.retryable, tokens=tokens or 0)
        return self._lend(run, reply) or self.take(space, lender, request.agent, request.any_agent)

    def talk_now(self, space: Space, talk: Talk[T]) -> T:
        """Hold a conversation on the configured model while a caller waits."""
        replies: list[Any] = []
        try:
            ask = next(talk)
            while True:
                self._check_cap(space, ask)
                reply = self._complete(ask, replies)
                self._charge(space, ask, reply)
                if isinstance(reply, ModelError):
                    raise reply
                ask = talk.send(reply)
        except StopIteration as finished:
            result: T = finished.value
            return result
        except _OverTheCap:
            raise ModelError("The daily cap on tokens is reached.") from None

    def close(self) -> None:
        """A job that is cut off runs again at the next start."""
        self._closed.set()
        self._wake.set()
        self._thread.join(_CLOSE_SECONDS)
        with suppress(KeyError):
            while True:
                self._lent.popitem()[1].resources.close()
