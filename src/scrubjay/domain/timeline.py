"""Listing conversations, each with its card."""

from dataclasses import KW_ONLY
from typing import Literal

from pydantic import Field

from scrubjay.domain.messages import Name, PathName, ReadRequest, Response, Warned, message
from scrubjay.domain.moments import EndMoment, Moment
from scrubjay.domain.view import Sensitivity

CardState = Literal["finished", "unfinished", "side question", "scripted"]


@message
class EpisodesRequest(ReadRequest):
    when: Name | None = Field(default=None, description="A period: yesterday, last Tuesday, March, 2024-03-15.")
    _: KW_ONLY
    since: Moment | None = Field(default=None, description="From this time on.")
    until: EndMoment | None = Field(default=None, description="Up to and including this time.")
    agent: Name | None = Field(default=None, description="Only this agent's.")
    branch: Name | None = Field(default=None, description="Only those on this git branch.")
    file: PathName | None = Field(default=None, description="Only those that edited this file, or in this folder.")
    offset: int = Field(default=0, ge=0, description="How many to skip.")
    limit: int = Field(default=100, ge=1, le=100_000, description="How many to list, newest first.")
    cards: bool = Field(default=True, description="Say false for a bare list.")


class CardCommit(Response):
    hash: str = Field(description="Empty if git did not print it.")
    subject: str


class EpisodeCard(Response):
    cite: str = Field(description="What `get` takes to open the last outcome.")
    title: str
    goal: str
    state: CardState
    branch: str | None
    started_at: str | None = Field(description="In the user's time zone. Null if the steps are misdated.")
    ended_at: str | None
    last_request: str = Field(description="The last substantial one.")
    outcome: str = Field(description="How the work on it ended.")
    open: list[str] = Field(description="To-dos, what was said to remain, and a question that got no answer.")
    failing: list[str] = Field(description="The tests and checks that failed when they were last run.")
    files: list[str] = Field(description="Those edited, the latest first.")
    commits: list[CardCommit]
    pull_requests: list[str]
    resume: str | None = Field(description="The command that goes on with it in its host, in its folder.")
    in_period: list[str] = Field(description="What was asked within the period, if it also went on outside it.")


class EpisodeSummary(Response):
    episode: str
    path: str
    project: str | None
    sensitivity: Sensitivity
    agent: str | None
    channel: str | None
    steps: int
    last_at: str
    opening: str = Field(description="How it begins.")
    card: EpisodeCard | None


class EpisodesResponse(Warned):
    episodes: list[EpisodeSummary]
    total_count: int
    since: str | None = Field(description="The period, as it was understood.")
    until: str | None
