"""Summaries of the host's own skills. Their folders are only read, and nothing in them is run."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from scrubjay.domain import limits
from scrubjay.domain.errors import Invalid
from scrubjay.domain.moments import day
from scrubjay.domain.redaction import redact
from scrubjay.index.frontmatter import read_frontmatter
from scrubjay.index.pages import page_text
from scrubjay.index.terms import query_terms
from scrubjay.recall.contexts.pack import Item

_SHOWN, _SUMMARY_CHARS = 5, 300


def host_skills(folders: Sequence[str], query: str, warnings: list[str]) -> list[Item]:
    """Those that share words with the query, best first."""
    wanted = set(query_terms(query).content)
    scored = [(len(wanted & terms), item) for item, terms in _scan(folders, warnings)]
    return [item for shared, item in sorted(scored, key=lambda pair: -pair[0])[:_SHOWN] if shared]


def _scan(folders: Sequence[str], warnings: list[str]) -> Iterator[tuple[Item, frozenset[int]]]:
    for folder in (Path(name).expanduser() for name in folders):
        for file in sorted([*folder.glob("*/SKILL.md"), *folder.glob("*/*/SKILL.md")]):
            try:
                status = file.stat()
                if status.st_size <= limits.PAGE_BYTES:
                    yield _summary(file, status.st_mtime)
            except (OSError, Invalid):
                warnings.append(f"The skill {file.parent.name} cannot be read as UTF-8.")


@lru_cache(maxsize=1024)
def _summary(file: Path, modified: float) -> tuple[Item, frozenset[int]]:
    frontmatter = read_frontmatter(page_text(file.name, file.read_bytes()))
    name = frontmatter.text("name") or file.parent.name
    about = " ".join(redact(frontmatter.text("description")).split())[:_SUMMARY_CHARS]
    item = Item(f"skill:{name}", str(file), str(file), day(modified), about, f"{name}:")
    return item, frozenset(query_terms(f"{name} {about}").content)
