"""The three sources of vectors: an ONNX model, an OpenAI-compatible endpoint and the caller's own function."""

import hashlib
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from scrubjay.index.lexicon import Lexicon, load_lexicon

EmbedFunction = Callable[[list[str]], Any]
Progress = Callable[[int, int], None]

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
DEFAULT_ENDPOINT_MODEL = "text-embedding-3-small"
LOCAL_THREADS = min(4, os.cpu_count() or 1)
_MODEL_FILES = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_MODEL_TOKENS = 256
# A search waits this long for an endpoint before it goes on by keyword.
_QUERY_SECONDS = 5
# And this long for its turn at a function that is busy with stored text.
_TURN_SECONDS = 1
# A slow local server needs this long for a full batch.
_BATCH_SECONDS = 60


@dataclass(frozen=True)
class Embedder:
    name: str
    embed: EmbedFunction
    embed_query: EmbedFunction
    batch_size: int
    threads: int = 1
    # Such a model ruins the ranking of other scripts, so its weight must follow the text.
    latin_only: bool = False
    lexicon: Lexicon | None = None
    # Gives a vector for each token of a text, where the model has those.
    embed_tokens: Callable[[str], Any] | None = None


def from_function(function: EmbedFunction, batch_size: int) -> Embedder:
    # The caller's function need not be safe for threads.
    lock = threading.Lock()

    def embed(texts: list[str], timeout: float = -1) -> Any:
        if not lock.acquire(timeout=timeout):
            raise BlockingIOError
        try:
            return function(texts)
        finally:
            lock.release()

    name = getattr(function, "__qualname__", type(function).__qualname__)
    return Embedder(f"{function.__module__}.{name}", embed, lambda texts: embed(texts, _TURN_SECONDS), batch_size)


def from_endpoint(base_url: str, key: str | None, model: str, batch_size: int) -> Embedder:
    import httpx2

    url = f"{base_url.rstrip('/').removesuffix('/embeddings')}/embeddings"
    # No connection outlives its request, so there is nothing to close.
    client = httpx2.Client(
        headers={"Authorization": f"Bearer {key}"} if key else {}, limits=httpx2.Limits(max_keepalive_connections=0)
    )

    def request(texts: list[str], timeout: float) -> list[list[float]]:
        response = client.post(url, json={"model": model, "input": texts}, timeout=timeout)
        if not response.is_success:
            # The body may quote the key or the text.
            raise OSError(f"the endpoint answered {response.status_code} {response.reason_phrase}")
        return [item["embedding"] for item in sorted(response.json()["data"], key=lambda item: item.get("index", 0))]

    return Embedder(
        model, lambda texts: request(texts, _BATCH_SECONDS), lambda texts: request(texts, _QUERY_SECONDS), batch_size
    )


def from_onnx(model: str, on_download: Progress) -> Embedder:
    """`model` is a folder, a file in one, or a name on Hugging Face."""
    place = Path(model).expanduser()
    if place.is_absolute() or model.startswith("."):
        return _load_onnx(model, *_local_files(place))
    return _load_onnx(model, *_hub_files(model, on_download))


def _local_files(place: Path) -> tuple[str, str]:
    weights = next((file for file in (place, *(place / name for name in _MODEL_FILES)) if file.is_file()), None)
    folders: Sequence[Path] = weights.parents[:2] if weights else ()
    tokenizer = next((file for folder in folders if (file := folder / "tokenizer.json").is_file()), None)
    if not tokenizer:
        raise FileNotFoundError(f"{place} needs a tokenizer.json and one of {', '.join(_MODEL_FILES)}")
    return str(weights), str(tokenizer)


def _hub_files(model: str, on_download: Progress) -> tuple[str, str]:
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache
    from huggingface_hub.errors import RemoteEntryNotFoundError

    cached = {name: try_to_load_from_cache(model, name) for name in (*_MODEL_FILES, "tokenizer.json")}
    weights = next((file for name in _MODEL_FILES if isinstance(file := cached[name], str)), None)
    if weights and isinstance(tokenizer := cached["tokenizer.json"], str):
        return weights, tokenizer

    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[type-arg]
        """Draws on a terminal, if there is one, and reports to clients through status."""

        def __init__(self, **options: Any) -> None:
            options.pop("name", None)
            self.done = options.get("initial", 0)
            options["disable"] = not (sys.stderr and sys.stderr.isatty())
            super().__init__(**options)

        def update(self, n: float | None = 1) -> None:
            self.done += int(n or 0)
            on_download(self.done, int(self.total or 0))
            super().update(n or 0)

    on_download(0, 0)
    # This fails at once without a network, where a download would retry for half a minute.
    get_hf_file_metadata(hf_hub_url(model, "tokenizer.json"), token=False)
    tokenizer = hf_hub_download(model, "tokenizer.json", token=False, tqdm_class=Bar)
    for name in _MODEL_FILES:
        try:
            return hf_hub_download(model, name, token=False, tqdm_class=Bar), tokenizer
        except RemoteEntryNotFoundError:
            continue
    raise FileNotFoundError(f"{model} has none of {', '.join(_MODEL_FILES)}")


@lru_cache(maxsize=1)
def _load_onnx(name: str, weights: str, tokenizer_file: str) -> Embedder:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime
    import tokenizers

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # Threads across texts gain more than threads within one, and can stop for a query sooner.
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
    inputs = [node.name for node in session.get_inputs()]
    outputs = [node.name for node in session.get_outputs()]
    output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
    by_token = [node.name for node in session.get_outputs() if len(node.shape) == 3]
    tokenizer = tokenizers.Tokenizer.from_file(tokenizer_file).compile()
    truncation = tokenizers.Truncation(_MODEL_TOKENS)

    def encode(text: str) -> list[int]:
        return tokenizer.encode(text[: 16 * _MODEL_TOKENS], padding=None, truncation=truncation).ids

    def infer(encoded: list[list[int]], wanted: str) -> Any:
        ids = np.array(encoded, np.int64)
        feeds = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return session.run([wanted], {name: feeds[name] for name in inputs})[0]

    def embed_tokens(text: str) -> Any:
        return infer([encode(text)], by_token[0])[0]

    def run(encoded: list[list[int]]) -> Any:
        vectors = infer(encoded, output)
        return vectors if vectors.ndim == 2 else vectors.mean(axis=1)

    def embed(texts: list[str]) -> Any:
        # One at a time: a quantised model scales by the batch, so a text's vector would depend on its neighbours.
        return [run([encode(text)])[0] for text in texts]

    def words() -> Iterator[str]:
        """English words that are one token, the most common first."""
        vocabulary, size = tokenizer.get_vocab(), len(encode("the"))
        for token in sorted(vocabulary, key=vocabulary.__getitem__):
            if (
                (word := token.lstrip("▁Ġ")).isascii()
                and word.isalpha()
                and word.islower()
                and len(word) > 2
                and len(encode(word)) == size
            ):
                yield word

    from huggingface_hub.constants import HF_ASSETS_CACHE

    with open(weights, "rb") as stream:
        digest = hashlib.file_digest(stream, "sha256").hexdigest()[:16]
    file = Path(HF_ASSETS_CACHE, "scrubjay", f"lexicon-1-{digest}.npy")
    lexicon = load_lexicon(file, words, lambda batch: run(list(map(encode, batch))))
    everyday_chinese = "我们这个问题"
    pieces = tokenizer.encode(everyday_chinese, padding=None, add_special_tokens=False)
    latin_only = tokenizer.decode(pieces).replace(" ", "") != everyday_chinese
    return Embedder(
        name,
        embed,
        embed,
        batch_size=1,
        threads=LOCAL_THREADS,
        latin_only=latin_only,
        lexicon=lexicon,
        embed_tokens=embed_tokens if by_token else None,
    )
