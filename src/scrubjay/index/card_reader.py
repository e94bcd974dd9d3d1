"""Builds a conversation's card one step at a time, so that an append costs no more than its own steps."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from scrubjay.domain.coding import command_line, failed, is_shell, tool_call
from scrubjay.domain.episode import field_text, is_hosts_note, plain_role
from scrubjay.domain.routines import (
    commit_made,
    pull_request_in,
    pull_request_opened,
    routines_in,
    still_failing,
    tally_fails,
)
from scrubjay.domain.todos import updated_todos
from scrubjay.domain.tool_words import plan_of, was_refused
from scrubjay.domain.wrappers import without_wrappers
from scrubjay.index.cards import Card, Commit, Exchange
from scrubjay.index.gists import GIST_CHARS, cut, read_reply, read_request
from scrubjay.index.passages import Passage
from scrubjay.index.rows import Kind
from scrubjay.index.steering import is_a_chore, is_goodbye, is_steering, subject_terms
from scrubjay.index.turns import PURPOSE, change_message

_MOST_FILES, _MOST_COMMITS, _MOST_COMMANDS, _MOST_ROUTINES, _MOST_LEFT = 200, 30, 10, 40, 4
_OPENING_CHARS, _SUBJECT_CHARS, _LEFT_CHARS, _REPLY_CHARS = 140, 120, 220, 10_000
# A turn with so many tool calls is work, even if it edits nothing.
_WORKING_CALLS = 4
# An agent that has done so many turns of other work without touching its to-do list has dropped that list.
_TODOS_LAST_TURNS = 2
# An agent's own notes and scratch files.
_NOT_THE_PROJECTS = re.compile(r"/\.claude/(?:plans|projects)/|^(?:/private)?/tmp/(?:claude[^/]*/.*|[^/]*)$|^/dev/")
_HIDES_STATUS = re.compile(r"[|;\n]")


@dataclass(slots=True)
class Turn:
    """What the turn that is being read has had so far."""

    request: str = ""
    # "subject", "steering" or "goodbye".
    asks: str = "steering"
    reply: str = ""
    reply_step: int = -1
    calls: int = 0
    # The open work of a compaction summary, which holds if the turn gets no further.
    pending: list[str] = field(default_factory=list)
    # It edited a file or made a plan; it made a commit or a pull request.
    changed: bool = False
    recorded: bool = False
    # Its last step is a reply.
    is_answered: bool = False


@dataclass(slots=True)
class CardReader:
    # All that is known but for how the current turn ends.
    so_far: Card = field(default_factory=Card)
    turn: Turn = field(default_factory=Turn)
    # The latest request with a subject of its own. "Yes" and "go on" continue it.
    asked: Exchange = field(default_factory=Exchange)
    # The last side question. One question about the work follows it up, and a second is what it has moved on to.
    aside: str = ""
    has_talked: bool = False
    turns_since_todos: int = 0
    is_named_by_user: bool = False
    # A step was forgotten or purged, and the host's title or summary may repeat it.
    has_gaps: bool = False

    def skip(self, step: Mapping[str, Any]) -> None:
        """Pass over a step that was forgotten or purged."""
        self.has_gaps, self.so_far.named = True, ""
        if plain_role(step.get("role")) == "user":
            self._end_turn()
            self.turn, self.asked = Turn(is_answered=True), Exchange()

    def skip_abandoned(self) -> None:
        """Pass over a step that a rewind left behind. A host names a conversation after its first request."""
        self.has_gaps |= not self.so_far.opening

    def take(self, step: Mapping[str, Any], passages: Sequence[Passage], at: float) -> None:
        card, role, info = self.so_far, plain_role(step.get("role")), step.get("info") or {}
        text = without_wrappers(step.get("text") or "", role).strip()
        if role == "user" and text:
            card.is_scripted = bool(info.get("scripted"))
            self._take_request(text, step["step"])
        if isinstance(info.get("branch"), str):
            self._check_out(info["branch"])
        if role == "system":
            if is_hosts_note(step):
                self._take_note(text, info["note"])
            return
        if at:
            card.started, card.ended = min(card.started or at, at), max(card.ended, at)
        if step.get("action"):
            self._take_call(step, passages)
        if role == "assistant" and text:
            turn, half = self.turn, _REPLY_CHARS // 2
            turn.reply = text if len(text) <= _REPLY_CHARS else f"{text[:half]}\n\n{text[-half:]}"
            turn.reply_step, turn.is_answered = step["step"], not step.get("action")

    def card(self) -> Card:
        """Return the card as it stands if the conversation ends here."""
        ended = replace(self, so_far=replace(self.so_far))
        ended._end_turn()
        return ended.so_far

    def _check_out(self, branch: str) -> None:
        if branch and [branch] != self.so_far.branches[-1:]:
            self.so_far.branches = _with_latest(self.so_far.branches, branch, _MOST_COMMITS)

    def _take_note(self, text: str, note: str) -> None:
        """Take what the host itself says of the conversation."""
        card = self.so_far
        if note == "pull_request" and (address := pull_request_in(text)):
            card.pull_requests = _with_latest(card.pull_requests, address, _MOST_COMMITS)
        elif self.has_gaps:
            return
        elif note == "name" or (note == "title" and not self.is_named_by_user):
            card.named, self.is_named_by_user = cut(text, _SUBJECT_CHARS), note == "name"
        elif note == "open_work":
            self.turn.pending = [cut(line, _LEFT_CHARS) for line in text.split("\n")[:_MOST_LEFT]]

    def _take_request(self, text: str, number: int) -> None:
        self._end_turn()
        card = self.so_far
        asks = "goodbye" if is_goodbye(text) else "steering" if is_steering(text) else "subject"
        title, gist = read_request(text)
        self.turn = Turn(title or gist, asks)
        if not card.opening:
            card.opening, card.goal_step = cut(text, _OPENING_CHARS), number
            self.asked = Exchange(gist, number)
        if asks == "subject":
            self.asked = Exchange(cut(f"{title}: {gist}", GIST_CHARS) if title else gist, number)
            card.requests += 1
            if not card.goal:
                card.goal, card.goal_step, card.planned = gist, number, title

    def _take_call(self, step: Mapping[str, Any], passages: Sequence[Passage]) -> None:
        card, turn = self.so_far, self.turn
        tool, arguments = tool_call(step["action"])
        output = field_text(step.get("observation"))
        card.calls, turn.calls, turn.is_answered = card.calls + 1, turn.calls + 1, False
        if plan := plan_of(step):
            title, gist = read_request(plan)
            card.has_plan = turn.changed = True
            card.planned = card.planned or title
            turn.reply, turn.reply_step = f"Proposed a plan: {title}. {gist}", step["step"]
        if was_refused(step):
            return
        if (todos := updated_todos(card.todos, tool, arguments, output)) is not None:
            card.todos, self.turns_since_todos = todos, -1
        for passage in passages:
            if passage.kind == Kind.EDIT and not _NOT_THE_PROJECTS.search(passage.text):
                card.files = _with_latest(card.files, passage.text, _MOST_FILES)
                card.uncommitted, turn.changed = _with_latest(card.uncommitted, passage.text, _MOST_FILES), True
            elif passage.kind == Kind.COMMAND:
                card.commands = _with_latest(card.commands, passage.text.partition(PURPOSE)[0], _MOST_COMMANDS)
        if tool and is_shell(tool) and (command := command_line(arguments)):
            self._take_command(command, output, _went_wrong(step, command, output, passages))

    def _take_command(self, command: str, output: str, went_wrong: bool) -> None:
        card = self.so_far
        routines = list(routines_in(command))
        if went_wrong and routines:
            # Which stage of a chain failed is not known, so the chain is named.
            purposes = [routine.purpose for routine in routines]
            purpose = "test" if "test" in purposes else purposes[-1]
            others = list(still_failing(card.failing, purpose, command).items())[-_MOST_COMMANDS:]
            card.failing = dict(others) | {" && ".join(routine.command for routine in routines): purpose}
        for purpose, stage in () if went_wrong else routines:
            card.failing = still_failing(card.failing, purpose, stage)
            if len(card.routines) < _MOST_ROUTINES:
                card.routines[stage] = purpose
        if made := commit_made(command, output, went_wrong):
            message = (change_message(command) or "").strip()
            commits = card.commits[:-1] if "--amend" in command else card.commits
            card.commits = [*commits, Commit(made[1], cut(message.partition("\n")[0], _SUBJECT_CHARS))][-_MOST_COMMITS:]
            self._check_out(made[0])
            card.uncommitted, self.turn.recorded = [], True
            # Tests may be committed failing. A build or a linter that failed was got past in some other way.
            card.failing = {check: purpose for check, purpose in card.failing.items() if purpose == "test"}
        if address := pull_request_opened(command, output):
            card.pull_requests, self.turn.recorded = _with_latest(card.pull_requests, address, _MOST_COMMITS), True

    def _is_aside(self) -> bool:
        """Return whether the turn is a question, amid real work, that has nothing to do with it or with the last."""
        card = self.so_far
        about = subject_terms(f"{card.goal} {card.last.request} {card.last.outcome} {self.aside}")
        return bool(card.calls) and not (self.turn.calls or about & subject_terms(self.turn.request))

    def _end_turn(self) -> None:
        """Say what the turn means for the card. It replaces the card's values, and changes none in place."""
        card, turn = self.so_far, self.turn
        if not (turn.request or turn.reply or turn.calls):
            return
        card.branch = card.branch or "".join(card.branches[-1:])
        reply = read_reply(turn.reply)
        is_cut_off = not turn.is_answered or reply.goes_on
        exchange = replace(self.asked, outcome=reply.gist, outcome_step=turn.reply_step, is_complete=not is_cut_off)
        if reply.clears_checks and not is_cut_off:
            card.failing = {}
        if turn.asks == "goodbye" and not turn.changed:
            card.left = (read_reply(turn.request).left + reply.left or card.left)[:_MOST_LEFT]
            return
        wraps_up = turn.recorded and card.last.outcome and is_a_chore(turn.request)
        is_work = (turn.changed or turn.calls >= _WORKING_CALLS) and not wraps_up
        is_talk = turn.asks == "subject" and not (is_work or wraps_up)
        if is_talk and self._is_aside():
            self.aside = turn.request
            return
        if is_work or (is_talk and (self.has_talked or not card.last.outcome)):
            card.last, card.follow_up, card.left = exchange, Exchange(), []
        elif is_talk:
            card.follow_up = exchange
        card.worked_until, card.branch = card.ended, "".join(card.branches[-1:])
        self.has_talked = is_talk or (self.has_talked and not is_work)
        card.left = reply.left or (turn.pending if is_cut_off or not turn.calls else []) or card.left
        card.question = "" if is_cut_off else reply.question
        is_missed = is_cut_off and (turn.calls or turn.asks == "subject")
        card.cut_off = cut(turn.request or self.asked.request, _SUBJECT_CHARS) if is_missed else ""
        self.turns_since_todos += turn.changed or self.turns_since_todos < 0
        if self.turns_since_todos >= _TODOS_LAST_TURNS:
            card.todos = {}


def _went_wrong(step: Mapping[str, Any], command: str, output: str, passages: Sequence[Passage]) -> bool:
    """A pipe hides the exit status, and tests that pass may well print errors."""
    status = (step.get("info") or {}).get("exit")
    if status or (status == 0 and not _HIDES_STATUS.search(command)):
        return failed(step)
    if (tally := tally_fails(output)) is not None:
        return tally
    return failed(step) or (
        _HIDES_STATUS.search(command) is not None and any(passage.kind == Kind.ERROR for passage in passages)
    )


def _with_latest(items: list[str], item: str, most: int) -> list[str]:
    return [*(other for other in items if other != item), item][-most:]
