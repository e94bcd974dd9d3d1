"""Takes out of reports and digests the lines that quote something, which each end in its citation."""

from collections.abc import Callable

from scrubjay.domain.encoding import decode
from scrubjay.domain.view import Labels
from scrubjay.write.plan import Plan


def claim_cite(claim_id: str) -> str:
    return f", {claim_id}, "


def step_cite(episode: str | None, step: int) -> str:
    return f"({episode}#{step}, "


def drop_quotations(plan: Plan, quotes: Callable[[str, Labels], bool], but_for: list[str]) -> list[str]:
    """Take out each line that passes the test. Returns the pages that had any."""
    reports = [source for source in plan.space.index.sources if source.header.generated and source.path not in but_for]
    changed = []
    for source in (source for source in reports if plan.view.allows(source.header.labels)):
        if quotes(decode(source.path, plan.space.store.read(source.path) or b"", "replace"), source.header.labels):
            edit = plan.edit(source.path, source.header.labels)
            for at, line in reversed(list(enumerate(edit.lines))):
                if at >= source.header.frontmatter_lines and quotes(line.decode(), source.header.labels):
                    edit.splice(at, at + 1, [])
            changed.append(source.path)
    return changed
