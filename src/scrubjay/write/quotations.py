"""Takes out of reports and digests the lines that quote something, which each end in its citation."""

from html import unescape

from scrubjay.domain.encoding import decode
from scrubjay.write.plan import Plan


def claim_cite(claim_id: str) -> str:
    return f", {claim_id}, "


def step_cite(episode: str | None, step: int) -> str:
    return f"({episode}#{step}, "


def drop_quotations(plan: Plan, cites: list[str], but_for: list[str]) -> list[str]:
    """Returns the pages that had any."""
    reports = [source for source in plan.space.index.sources if source.header.generated and source.path not in but_for]
    changed = []
    for source in (source for source in reports if plan.view.allows(source.header.labels)):
        text = unescape(decode(source.path, plan.space.store.read(source.path) or b"", "replace"))
        if any(cite in text for cite in cites):
            edit = plan.edit(source.path, source.header.labels)
            for at, line in reversed(list(enumerate(edit.lines))):
                if any(cite in unescape(line.decode()) for cite in cites):
                    edit.splice(at, at + 1, [])
            changed.append(source.path)
    return changed
