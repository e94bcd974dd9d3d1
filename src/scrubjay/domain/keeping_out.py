"""Keeping things out of memory: a project for good, or conversations for a while."""

from dataclasses import KW_ONLY
from typing import Annotated

from pydantic import Field

from scrubjay.domain.messages import Name, NewProject, PathName, Request, Response, Warned, message

Folder = Annotated[
    PathName | None, Field(description="The project's folder, by which it is known even after it gains a remote.")
]


@message
class ExcludeRequest(Request):
    project: Name | None = Field(default=None, description="Its name, remote or folder. Leave it out to list them.")
    _: KW_ONLY
    remove: bool = Field(default=False, description="Capture and find it again.")
    folder: Folder = None
    new_project: NewProject = None


class Exclusion(Response):
    project: str
    also: list[str] = Field(description="Its other names and folders.")


class Hidden(Response):
    space: str
    project: str
    episodes: int
    pages: int


class ExcludeResponse(Warned):
    excluded: list[Exclusion]
    hidden: list[Hidden] = Field(description="What is still stored of them. Purge `project:NAME` to erase it.")


@message
class PauseRequest(Request):
    project: Name | None = Field(default=None, description="Its name or folder. Default: everywhere.")
    _: KW_ONLY
    folder: Folder = None
    new_project: NewProject = None


class PauseResponse(Warned):
    paused: list[str] = Field(description='The projects in which capture is paused, and "*" for everywhere.')
