"""Looking after a space."""

from dataclasses import KW_ONLY
from typing import Literal

from pydantic import Field

from scrubjay.domain.injections import InjectionTotals
from scrubjay.domain.messages import PathName, ReadRequest, Request, Response, message, optional
from scrubjay.domain.page import MemoryType, Problem

ModelState = Literal["off", "loading", "downloading", "ready", "unavailable"]


@message
class StatusRequest(ReadRequest):
    _: KW_ONLY
    wait: float = Field(default=0, ge=0, le=600, description="Seconds to wait for indexing and embedding to finish.")


class JobCounts(Response):
    pending: int = 0
    retrying: int = 0
    failed: int = 0
    done: int = 0
    held: int = Field(default=0, description="Their text is above `model_sensitivity`.")


class LeftOut(Response):
    by: str = Field(description="The ignore file.")
    pages: int
    places: list[str] = Field(description="The first few of the files and top folders that they are in.")


class StatusResponse(Response):
    api_version: str = "v1"
    version: str
    space: str
    pages_folder: str | None = optional("For the owner.")
    corpus_files: int = Field(description="Pages.")
    session_files: int = Field(description="Episodes.")
    claims: int
    steps: int
    records: dict[MemoryType, int] = Field(description="Claims, steps and pages, by memory type.")
    files_indexed: int
    chunks_indexed: int = Field(description="Passages.")
    vectors_indexed: int
    pending_files: int
    pending_embeddings: int
    files_with_problems: int = Field(description="lint names them.")
    left_out: list[LeftOut] | None = optional("For the owner: the pages that ignore files leave out.")
    problems: list[Problem] | None = optional("For the owner: the first few of the files with problems.")
    index_healthy: bool
    index_stale: bool = Field(description="True while anything waits to be indexed.")
    last_reindex_at: str | None
    embedding_provider: str
    embedding_model: str | None
    embedding_state: ModelState
    download: tuple[int, int] | None = optional("Bytes so far and in all, while the model downloads.")
    jobs: JobCounts
    tokens_today: int | None = optional("For the owner: spent on language models since midnight UTC.")
    daily_tokens: int | None = optional("The cap on that.")
    paused: list[str] | None = optional('For the owner: where capture is paused, with "*" for everywhere.')
    personal_pages: int | None = optional("For the owner: the pages that belong to no project.")
    personal_pages_injected: int | None = optional("Those of them that a project's agents are given unasked.")
    injected: InjectionTotals | None = optional("What went into agents' prompts in the last 7 days.")
    warnings: list[str]


@message
class ReindexRequest(Request):
    pass


@message
class InitRequest(Request):
    pages: PathName | None = Field(default=None, description="A folder of Markdown to use in place.")
    _: KW_ONLY
    move_pages: bool = Field(default=False, description="Move the pages that this space already has into it.")


class Restored(Response):
    """A ledger that was damaged."""

    file: str
    saved_at: str | None = Field(description="When its backup was made, or null if it has begun anew.")
