"""A page is a Markdown file. This is what we understand of one."""

import re
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, NamedTuple, get_args

from pydantic import AliasChoices, Field

from scrubjay.domain.messages import PathName, ReadRequest, Response, message, optional
from scrubjay.domain.view import Labels

PAGE_SUFFIXES = (".md", ".markdown")
# The status of a page that stays on disk and is left out of recall.
FORGOTTEN = "forgotten"
# As Syncthing, and as Dropbox, Nextcloud and Obsidian Sync name them.
_CONFLICT_COPY = re.compile(r"(?i)(?:\.sync-conflict-[^/.]*| ?\([^/()]*conflicted copy[^/()]*\))(?=[^/]*$)")

MemoryType = Literal["episodic", "working", "entity", "semantic", "competence", "plan_graph"]
MEMORY_TYPES: tuple[MemoryType, ...] = get_args(MemoryType)
# Pages of any other type are semantic.
MEMORY_TYPE_OF_PAGE: dict[str, MemoryType] = {
    "working": "working",
    **dict.fromkeys(("entity", "person", "project", "concept", "organization", "tool", "place"), "entity"),
    **dict.fromkeys(("skill", "procedure", "workflow"), "competence"),
    "plan": "plan_graph",
}


def is_page_path(path: str) -> bool:
    return path.lower().endswith(PAGE_SUFFIXES)


def original_of(path: str) -> str:
    """Return the path of the page of which a sync tool made this copy after a conflict, or else the path itself."""
    return _CONFLICT_COPY.sub("", path)


def stem_of(path: str) -> str:
    name = path.rpartition("/")[2]
    return name.rpartition(".")[0] if is_page_path(name) else name


@dataclass(frozen=True, slots=True)
class Header:
    """What is known of a page or an episode as a whole."""

    title: str
    labels: Labels = field(default_factory=Labels)
    type: str = ""
    status: str = ""
    aliases: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    canonical: bool = False
    pinned: bool = False
    # Made of quotations from other memory.
    generated: bool = False
    # The pages that such a page cites.
    quotes: tuple[str, ...] = ()
    description: str = ""
    date: float | None = None
    # The date states no zone, so its day is as written wherever it is read.
    zoneless: bool = False
    stale_warning: str | None = None
    # Where a passage cannot tell by itself that it is no content: how many lines the frontmatter takes up, and the
    # first and last line of each HTML comment that is long enough to be cut into several passages.
    frontmatter_lines: int = 0
    long_comments: tuple[tuple[int, int], ...] = ()
    # What lint has to say.
    problem: str | None = None
    agent: str | None = None
    channel: str | None = None


class Link(NamedTuple):
    target: str
    anchor: str
    line: int
    wiki: bool
    predicate: str | None = None
    step: int | None = None


@message
class GetRequest(ReadRequest):
    path: PathName = Field(description="A hit's path, a claim's id or a block's citation.")
    _: KW_ONLY
    from_line: int = Field(
        default=1, ge=1, le=2**31, validation_alias=AliasChoices("from_line", "from"), description="The first line."
    )
    lines: int | None = Field(default=None, ge=1, le=2**31, description="How many lines. Default: all.")
    max_chars: int = Field(
        default=0,
        ge=0,
        le=2**31,
        description="Give a readable part of at most this size, and an episode as dialogue. 0 gives all, as stored.",
    )


class GetResponse(Response):
    path: str
    from_line: int = Field(validation_alias="from", serialization_alias="from")
    content: str
    hash: str = Field(description="Of the whole file, as sha256:<hex>. Empty if max_chars made this a part of a page.")
    lines_returned: int
    total_lines: int
    next: str | None = optional("With max_chars: the path to get for what follows.")
    note: str | None = optional("With max_chars: says that this is a part.")
    frontmatter: dict[str, Any] | None = optional("With debug.")


@message
class LinkRequest(ReadRequest):
    op: Literal["neighbors", "backlinks", "lint"] = Field(description="lint finds broken links and files.")
    path: PathName | None = Field(default=None, description="The page. Optional for lint.")
    _: KW_ONLY
    direction: Literal["out", "in", "both"] = Field(default="out", description="For neighbors.")
    depth: int = Field(default=1, ge=1, le=5, description="Hops to follow.")
    max_edges: int = Field(default=40, ge=1, le=500, description="The most to return.")
    exclude_prefixes: list[str] = Field(default_factory=list, description="Leave out paths that start so.")


class Edge(Response):
    from_path: str = Field(validation_alias="from", serialization_alias="from")
    to: str
    anchor: str = Field(description="The link's text.")
    line: int
    predicate: str | None = optional("The type of a relation; `mentions` from a step that names the page.")
    step: int | None = optional("For a mention.")
    created: str | None = Field(default=None, description="The linking page's date.")
    reason: str | None = optional("Why lint lists it.")
    spellings: list[str] | None = optional("With debug: how the page writes its target.")


class Problem(Response):
    path: str
    reason: str


class LinkResponse(Response):
    op: str
    path: str | None
    edges: list[Edge] | None = optional("For neighbors and backlinks.")
    broken: list[Edge] | None = optional("For lint.")
    self_links: list[Edge] | None = optional("For lint.")
    problems: list[Problem] | None = optional("For lint: files that could not be read in full.")
    count: int
    total_count: int
    truncated: bool
