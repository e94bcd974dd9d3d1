"""How a step is cited in a prompt, where a host's long id would cost more than the words that it cites."""

import re

import numpy as np

from scrubjay.domain.episode import episode_path
from scrubjay.domain.view import View
from scrubjay.index.index import Index
from scrubjay.index.sources import Source

# A name up to this long is cited as it is.
_PLAIN_CHARS = 24
# 32 bits of the hash of its path. Among 10,000 episodes, a citation has one chance in 400,000 of fitting another too.
_SHORT = re.compile(r"[0-9a-f]{8}")
_HIDDEN_BITS = 32


def short_name(index: Index, source: Source) -> str:
    name = source.episode or ""
    return name if len(name) <= _PLAIN_CHARS else f"{int(index.sources['number'][source.id]) >> _HIDDEN_BITS:08x}"


def cited_path(index: Index, view: View, name: str) -> str:
    """Return the path of the episode that has this name, or this short name and is the only one in view that does."""
    if (path := episode_path(name)) in index.sources.by_path or not _SHORT.fullmatch(name):
        return path
    numbers = np.flatnonzero(index.sources["number"] >> np.uint64(_HIDDEN_BITS) == int(name, 16))
    sources = filter(None, map(index.sources.by_id.get, numbers.tolist()))
    found = [source.path for source in sources if source.episode and view.allows(source.header.labels)]
    return found[0] if len(found) == 1 else path
