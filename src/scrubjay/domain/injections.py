"""Asking what was injected into agents' prompts, and choosing the folders that may be."""

from dataclasses import KW_ONLY

from pydantic import Field

from scrubjay.domain.messages import Name, NewProject, PathName, ReadRequest, Request, Response, Warned, message

# How many blocks the log of a space keeps.
BLOCKS_KEPT = 500


@message
class InjectedRequest(ReadRequest):
    _: KW_ONLY
    agent: Name | None = Field(default=None, description="Only this agent's.")
    session_id: Name | None = Field(default=None, description="Only those of the conversation with this episode.")
    limit: int = Field(default=5, ge=1, le=BLOCKS_KEPT, description="How many blocks.")


class Injection(Response):
    at: str
    kind: str = Field(description="The operation that gave it, such as wake.")
    agent: str
    project: str | None
    session_id: str | None
    tokens: int
    block: str | None = Field(description="Null if it was erased, or may hold what the caller cannot read now.")
    sources: list[str]


class InjectionTotals(Response):
    blocks: int = 0
    tokens: int = 0
    prompts: int = Field(default=0, description="Those for which recall was asked.")
    empty_prompts: int = Field(default=0, description="Those of them that got nothing.")


class InjectedResponse(Response):
    injections: list[Injection] = Field(description="Newest first.")
    warnings: list[str]


@message
class InjectRequest(Request):
    folder: PathName | None = Field(default=None, description="A folder or a page; / is all. Without it, only list.")
    _: KW_ONLY
    never: bool = Field(default=False, description="Keep it out of every prompt instead. Search still finds it.")
    remove: bool = Field(default=False, description="Go back to the default for it.")
    project: Name | None = Field(default=None, description="Only for this project. Default: all.")
    new_project: NewProject = None


class InjectedFolder(Response):
    folder: str
    project: str | None = Field(description="Null for all.")
    inject: bool = Field(description="False if it is kept out.")
    pages: int


class InjectResponse(Warned):
    folders: list[InjectedFolder]
    personal_pages: int
    given_to_projects: int = Field(description="Those of them whose text may go into every project's prompts.")
