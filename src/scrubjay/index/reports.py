"""A report quotes pages. While one of them is more restricted than the report, the report is for the owner alone."""

import re
from dataclasses import replace
from html import unescape

from scrubjay.domain.page import Header
from scrubjay.domain.view import SENSITIVITIES
from scrubjay.index.sources import Source, Sources

# The start of a citation, as in `(people/ada.md:7, 2027-01-04)`. The parenthesis may also be part of the path.
_CITED = re.compile(r"(?<= )(?=\((.{1,500}?\.(?i:md|markdown)):\d+, )")


def with_quoted_labels(header: Header, data: bytes, sources: Sources) -> Header:
    """Return a report's header with the paths that it cites, and sealed if their pages are now more restricted."""
    cited = set(_CITED.findall(unescape(data.decode(errors="replace"))))
    header = replace(header, quotes=tuple(sorted(cited)))
    own = header.labels
    quoted = [sources.by_path[path].header.labels for path in cited if path in sources.by_path]
    level = max([own.level, *(labels.level for labels in quoted)])
    # A private report is already for its author alone, who could read all of it.
    is_wider = not own.private_to and any(
        labels.sealed or labels.private_to or labels.project not in (None, own.project) for labels in quoted
    )
    if level == own.level and not is_wider:
        return header
    problem = "It quotes a page that is now more restricted than it is, so it is for the owner alone."
    return replace(header, labels=replace(own, sensitivity=SENSITIVITIES[level], sealed=True), problem=problem)


def reports_quoting(page: Source, sources: Sources) -> list[Source]:
    # Reports are not made from other reports.
    if page.header.generated:
        return []
    reports = sources.select("reports", lambda source: bool(source.header.quotes)).nonzero()[0].tolist()
    return [report for report in map(sources.by_id.__getitem__, reports) if page.path in report.header.quotes]
