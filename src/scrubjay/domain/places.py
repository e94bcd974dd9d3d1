"""Listing where memory is: its projects and its spaces."""

from pydantic import Field

from scrubjay.domain.messages import ReadRequest, Request, Response, Warned, message


@message
class ProjectsRequest(ReadRequest):
    pass


class ProjectSummary(Response):
    name: str
    short_name: str = Field(description="The fewest last parts of a name that mean this project alone.")
    aliases: list[str]
    folders: list[str] = Field(description="Those of its names that are folders.")
    episodes: int
    pages: int
    claims: int = Field(description="Those that hold now.")
    last_at: str | None = Field(description="The date of its newest episode or page.")


class ProjectsResponse(Warned):
    projects: list[ProjectSummary] = Field(description="The most recently active first.")


@message
class SpacesRequest(Request):
    pass


class SpacesResponse(Warned):
    spaces: list[str]
