"""Gets a space ready to answer, and says what is short of full strength."""

import math
import time
from dataclasses import dataclass, field

from scrubjay.domain.context import Degradation
from scrubjay.domain.errors import Unavailable
from scrubjay.domain.redaction import redact
from scrubjay.index.rows import Scores
from scrubjay.index.space import Space

# A read waits this long for a large backlog, then answers from what there is.
_INDEX_SECONDS = 20
# A model that is on disk loads within this time.
_MODEL_SECONDS = 5
# After a cold start, the write that came just before is embedded within this time.
_FIRST_VECTORS_SECONDS = 0.3


@dataclass
class Shortfalls:
    degraded: list[Degradation] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # By the monotonic clock. No wait goes past it.
    deadline: float = math.inf

    def seconds_left(self, at_most: float = math.inf) -> float:
        return min(self.deadline - time.monotonic(), at_most)

    def add(self, code: Degradation, warning: str) -> None:
        self.degraded.append(code)
        self.warnings.append(warning)


def await_index(space: Space, shortfalls: Shortfalls | None = None) -> None:
    """With nowhere to report it, an index that lags is an error."""
    if not space.catch_up((shortfalls or Shortfalls()).seconds_left(_INDEX_SECONDS)):
        with space.lock:
            problem = space.failure or f"{len(space.index.backlog)} files are still being indexed."
        if shortfalls is None:
            raise Unavailable("index_building", f"{problem} Try again shortly.")
        shortfalls.add("index_building", f"Search is degraded. {problem}")
    if shortfalls and (missing := space.store.pages_missing):
        shortfalls.add("pages_missing", missing)


def query_vector(space: Space, query: str, shortfalls: Shortfalls) -> Scores | None:
    embedding = space.embedding
    if embedding.state == "off":
        return None
    if embedding.state != "ready" or space.index.vectors is None:
        deadline = time.monotonic() + shortfalls.seconds_left(_MODEL_SECONDS)
        while embedding.state == "loading" and time.monotonic() < deadline:
            embedding.settled.wait(0.01)
        deadline = time.monotonic() + shortfalls.seconds_left(_FIRST_VECTORS_SECONDS)
        while embedding.state == "ready" and space.pending_embeddings().any() and time.monotonic() < deadline:
            time.sleep(0.005)
    if (vector := embedding.query_within(redact(query), shortfalls.seconds_left())) is not None:
        return vector
    state = "busy" if embedding.state == "ready" else embedding.state
    code: Degradation = "model_loading" if state in ("loading", "downloading") else "model_unavailable"
    cause = f"is unavailable ({embedding.problem})" if embedding.problem else f"is still {state}"
    if embedding.required:
        raise Unavailable("embedding_provider_error", f"Embeddings are required, and the model {cause}.")
    shortfalls.add(code, f"Search is degraded to keywords only: the embedding model {cause}.")
    return None
