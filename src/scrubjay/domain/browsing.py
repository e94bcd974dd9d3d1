"""Looking over memory: its pages, and what was learned lately."""

from dataclasses import KW_ONLY

from pydantic import Field

from scrubjay.domain.messages import ReadRequest, Response, Warned, message


@message
class PagesRequest(ReadRequest):
    _: KW_ONLY
    folder: str = Field(default="", max_length=4096, description="Only those in this folder, at any depth.")
    offset: int = Field(default=0, ge=0, description="How many to skip.")
    limit: int = Field(default=100, ge=1, le=100_000, description="How many to list, newest first.")


class PageSummary(Response):
    path: str
    title: str
    type: str
    description: str
    project: str | None
    sensitivity: str
    date: str


class PagesResponse(Warned):
    pages: list[PageSummary]
    total_count: int
    folders: dict[str, int] = Field(description="Those directly inside, with how many pages each has.")


@message
class ActivityRequest(ReadRequest):
    _: KW_ONLY
    days: int = Field(default=30, ge=1, le=366, description="How many to count, up to today.")
    limit: int = Field(default=20, ge=1, le=200, description="How many things learned.")


class Learned(Response):
    at: str
    agent: str
    event: str
    path: str
    claim_id: str | None
    text: str = Field(description="The claim as it is now, or the page's title.")


class Day(Response):
    day: str
    steps: int
    claims: int


class ActivityResponse(Response):
    learned: list[Learned] = Field(description="Newest first.")
    days: list[Day]
