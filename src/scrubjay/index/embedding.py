"""The one embedding model of a process. It loads in the background, and queries go before stored text."""

import logging
import math
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from scrubjay.domain.status import ModelState
from scrubjay.domain.view import View
from scrubjay.index.embedders import LOCAL_THREADS, Embedder, EmbedFunction, Progress
from scrubjay.index.keywords import Match
from scrubjay.index.rows import Related, Scores
from scrubjay.index.vectors import Model
from scrubjay.system import release_memory

log = logging.getLogger(__name__)

_PROBE = "Scrub jays remember what they cached, where, when, and who watched. 0123456789"
_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 2, 120
# Requests come in bursts, so stored text waits this long after one.
_YIELD_SECONDS = 0.01
# However busy queries keep us, each thread still embeds this often.
_LONGEST_YIELD_SECONDS = 0.1


class Embedding:
    def __init__(
        self,
        provider: str,
        name: str | None,
        load: Callable[[Progress], Embedder] | None,
        required: bool,
        view: View | None = None,
    ):
        """`view` is what may be sent to it, if it runs outside this process."""
        self.view = view
        self.provider, self.name, self.required = provider, name, required
        self.state: ModelState = "loading" if load else "off"
        self.problem: str | None = None
        self.download: tuple[int, int] | None = None
        self.model: Model | None = None
        self.embedder: Embedder | None = None
        # Set once the first attempt to load has ended, well or not.
        self.settled = threading.Event()
        self._load = load
        self._closed = threading.Event()
        self._busy_until = 0.0
        self._pool = ThreadPoolExecutor(LOCAL_THREADS, "scrubjay-embed")
        self._queries = ThreadPoolExecutor(thread_name_prefix="scrubjay-query")
        self._failed = threading.Event()
        self._loader = threading.Thread(target=self._keep_loaded, name="scrubjay-model", daemon=True)
        if load:
            self._loader.start()
        else:
            self.settled.set()

    def _keep_loaded(self) -> None:
        pause = _FIRST_RETRY_SECONDS
        while self._load and not self._closed.is_set():
            try:
                embedder = self.embedder or self._load(self._on_download)
                probe = self._run(embedder.embed_query, [_PROBE])[0]
            except Exception as error:
                self._fail(error)
                self.settled.set()
                self._closed.wait(pause)
                pause = min(pause * 2, _LAST_RETRY_SECONDS)
                continue
            self._failed.clear()
            release_memory()
            self.embedder, self.name, self.model = embedder, embedder.name, Model(embedder.name, probe)
            self.state, self.problem, self.download, pause = "ready", None, None, _FIRST_RETRY_SECONDS
            self.settled.set()
            if not self._closed.is_set():
                self._failed.wait()
                self._closed.wait(pause)

    def _on_download(self, done: int, total: int) -> None:
        # A retry that has received nothing yet is still an outage.
        if done or self.state != "unavailable":
            self.state, self.download = "downloading", (done, total)

    def _fail(self, error: Exception) -> None:
        problem = f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
        if problem != self.problem:
            log.warning("The embedding model is unavailable: %s", problem)
        self.state, self.problem, self.download = "unavailable", problem, None
        self._failed.set()

    def _run(self, function: EmbedFunction, texts: list[str]) -> Scores:
        vectors = np.asarray(function(texts), np.float32)
        if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.size or not np.isfinite(vectors).all():
            raise ValueError("the embedder must return one vector of finite numbers for each text")
        if self.model and vectors.shape[1] != len(self.model.probe):
            raise ValueError(f"the embedder's vectors went from {len(self.model.probe)} to {vectors.shape[1]} numbers")
        return vectors

    def make_way(self) -> None:
        """Hold back background work for a moment, because someone is waiting for an answer."""
        self._busy_until = time.monotonic() + _YIELD_SECONDS

    def await_lull(self, longest: float) -> None:
        deadline = time.monotonic() + longest
        while (pause := min(self._busy_until, deadline) - time.monotonic()) > 0:
            time.sleep(pause)

    def query(self, text: str) -> Scores | None:
        if self.state != "ready" or not self.embedder:
            return None
        try:
            vector: Scores = self._run(self.embedder.embed_query, [text])[0]
        except BlockingIOError:
            return None
        except Exception as error:
            self._fail(error)
            return None
        return vector

    def query_within(self, text: str, seconds: float) -> Scores | None:
        """A local model answers in milliseconds. Any other is given up on after so long."""
        if seconds == math.inf or self.provider == "onnx":
            return self.query(text)
        try:
            return self._queries.submit(self.query, text).result(max(seconds, 0))
        except TimeoutError:
            return None

    def token_closeness(self, query: str, texts: Mapping[int, str]) -> dict[int, float] | None:
        """Return, for each text, the mean over the query's tokens of the cosine with the nearest token of the text.

        Returns None if the model gives no vectors for tokens.
        """
        if not (embed := self.embedder and self.embedder.embed_tokens):
            return None

        def tokens(text: str) -> Scores:
            self.make_way()
            # The first and the last only mark the text's ends.
            vectors = embed(text)[1:-1]
            return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-9), np.float32)

        asked = tokens(query)
        found = zip(texts, self._pool.map(tokens, texts.values()), strict=True)
        return {name: float((asked @ own.T).max(axis=1).mean()) for name, own in found if len(own) and len(asked)}

    def coverage(self, text: str) -> float:
        """The share of this text that the model can read."""
        if text.isascii() or not (self.embedder and self.embedder.latin_only):
            return 1.0
        # A CJK character says as much as several letters.
        weights = [1 if letter < "\u2e80" else 3 for letter in text if letter.isalpha()]
        return sum(letter < "\u0250" for letter in text if letter.isalpha()) / max(sum(weights), 1)

    def related(self, match: Match) -> Related | None:
        lexicon = self.embedder.lexicon if self.embedder and not match.stop_words else None
        return lexicon.related(match.asked) if lexicon else None

    @property
    def round_size(self) -> int:
        """How many stored texts to hand over at once."""
        return max(self.embedder.batch_size, 8 * self.embedder.threads) if self.embedder else 0

    def stored(self, texts: list[str]) -> list[Scores | None]:
        """None stands for a text that failed. One bad text does not fail the others."""
        assert self.embedder
        size, threads = self.embedder.batch_size, self.embedder.threads
        batches = [texts[start : start + size] for start in range(0, len(texts), size)]
        results = self._pool.map(self._batch, batches) if threads > 1 else map(self._batch, batches)
        return [vector for batch in results for vector in batch]

    def _batch(self, texts: list[str]) -> list[Scores | None]:
        assert self.embedder
        self.await_lull(_LONGEST_YIELD_SECONDS)
        if self.state != "ready" or self._closed.is_set():
            return [None] * len(texts)
        try:
            return list(self._run(self.embedder.embed, texts))
        except Exception as error:
            # If the probe fails too, the fault is not in these texts.
            if self.query(_PROBE) is not None:
                if len(texts) > 1:
                    return self._batch(texts[: len(texts) // 2]) + self._batch(texts[len(texts) // 2 :])
                log.warning("A passage could not be embedded: %s", type(error).__name__)
            return [None] * len(texts)

    def close(self) -> None:
        self._closed.set()
        self._failed.set()
        # The other pool may still be given a last round, and its threads end when it is dropped.
        self._queries.shutdown(wait=False, cancel_futures=True)
        # Native code that is still loading when the interpreter ends takes the process down.
        if self.state == "loading":
            self.settled.wait(_FIRST_RETRY_SECONDS)
