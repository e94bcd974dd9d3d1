"""What a developer's prompt is after: a cause, a command, how things stand, help with an error, or a task done."""

import re

import numpy as np

from scrubjay.domain.logs import error_lines
from scrubjay.index.keywords import Match
from scrubjay.index.rows import Scores
from scrubjay.index.terms import query_terms

_INTENTS = {
    "why": re.compile(
        r"\b(?:why|cause[ds]?|reason|how come|what (?:was|broke|made|triggered|happened|explain)|rationale|on purpose"
        r"|motivat|what fixed|how did we (?:fix|solve))"
    ),
    "how": re.compile(
        r"\b(?:how (?:do|did|can|to|would)|command|what do i run|incantation|one-?liner|invocation)\b"
        r"|^(?:run|start|launch|build|serve|check|show|list|give)\b"
    ),
    "state": re.compile(
        r"\b(?:still|ever|end(?:ed)? up|land(?:ed)?|where (?:are|is|did|do)|status|now|these days|currently|yet"
        r"|did (?:we|that|the|it)|final|in the end)\b"
    ),
    "error": re.compile(
        r"\n.{0,200}(?:error|fail|fatal|panic|exception)|(?:error|fail|fatal|panic|exception|warning)\w{0,20}[:\]]"
        r"|(?:error|fail|fatal).{0,200}\n"
    ),
    "question": re.compile(r"[?？]|^(?:what|why|how|where|when|which|did|do|does|is|are|was|remind)\b"),
}
# Words with which people frame a question about the past. Being rare in answers, they would pass for its topic.
_FRAMING = np.array(
    query_terms(
        """remind remember recall back ever end thing cause reason come came happen point used way still really actually
        kind sort stuff something anything like get got go going went make made want need know think thought feel seems
        look talked discuss decide figure find found turn last time ago earlier previously originally eventually finally
        currently now days yet already deal story land exactly exact right okay ok please let give tell say said sure
        maybe bit lot one even though instead rather see saw keep kept problem issue wrong quick somewhere someone
        anyone else new whole pretty hey"""
    ).content,
    np.uint32,
)
_FRAMING_WEIGHT = 0.25


def intents_of(query: str) -> list[str]:
    """Return the intents that a query shows. One that asks nothing is a task."""
    text = query.lower()
    found = [name for name, pattern in _INTENTS.items() if pattern.search(text)]
    if "error" not in found and error_lines(query):
        found.append("error")
    return found if set(found) - {"state"} else [*found, "task"]


def topic_weights(match: Match) -> Scores:
    """Return how much each of a query's terms says about its topic."""
    return np.where(np.isin(match.asked, _FRAMING), match.weights * np.float32(_FRAMING_WEIGHT), match.weights)
