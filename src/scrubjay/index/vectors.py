"""One model's vectors for a space's passages.

Each is kept with the hash of the text that it came from. So a vector is valid exactly when the hashes agree, and no
crash or reuse of an id can pair a passage with another text's vector.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import numkong
import numpy as np
from numpy.typing import NDArray

from scrubjay.domain.text import portable_stem
from scrubjay.index.rows import Ids, Mask, Rows, Scores, grown

# One model gives a fixed text nearly the same vector on any hardware. Two models never do.
SAME_MODEL = 0.98
_RETRY_SECONDS = 15
_SAMPLE_STRIDE = 32
# So many stay in the processor's cache.
_GATHERED_AT_ONCE = 1024


class Model(NamedTuple):
    name: str
    # Its vector for a fixed text, which tells apart two models that go by one name.
    probe: Scores


def _slot_type(size: int) -> np.dtype[np.void]:
    return np.dtype([("code", "i1", size), ("scale", "<f4"), ("spare", "<u4"), ("hash", "<u8")])


def among(hashes: NDArray[np.uint64], wanted: NDArray[np.uint64]) -> Mask:
    """np.isin sorts both sides, which takes 100 ms for a million. A table on the low bits rules out most at once."""
    table, wanted = np.zeros(1 << 16, np.bool_), np.sort(wanted)
    table[wanted.astype(np.uint16)] = True
    found = table.take(hashes.astype(np.uint16))
    maybe = hashes[found]
    found[found] = wanted.take(np.searchsorted(wanted, maybe), mode="clip") == maybe
    return found


def erase_orphans(file: Path, wanted: NDArray[np.uint64]) -> None:
    """Wipe the vectors of text that is gone, since a vector gives much of its text away."""
    slot = _slot_type(int(file.suffixes[-2][1:]))
    if count := file.stat().st_size // slot.itemsize:
        hashes = np.memmap(file, slot, "r", shape=(count,))["hash"]
        with file.open("r+b") as stream:
            for place in np.flatnonzero((hashes > 1) & ~among(hashes, wanted)).tolist():
                stream.seek(place * slot.itemsize)
                stream.write(bytes(slot.itemsize))


def _quantize(vectors: Scores) -> tuple[NDArray[np.int8], Scores]:
    """Codes, and the scale that makes each a unit vector."""
    peaks = np.abs(vectors).max(axis=1, keepdims=True).clip(min=1e-30)
    codes = np.rint(vectors / peaks * 127)
    return codes.astype(np.int8), (1 / np.linalg.norm(codes, axis=1).clip(min=1)).astype(np.float32)


def top(scores: Scores, allowed: Mask, count: int) -> Ids:
    """The best of a sample bound the best of all from below, which spares sorting most of a large space."""
    sample = scores[::_SAMPLE_STRIDE][allowed[::_SAMPLE_STRIDE]]
    if len(sample) > count:
        ids = np.flatnonzero(scores >= np.partition(sample, -count)[-count])
        ids = ids[allowed[ids]]
    else:
        ids = np.flatnonzero(allowed)
    return ids[np.argpartition(scores[ids], -count)[-count:]] if len(ids) > count else ids


class Closeness(NamedTuple):
    """How near the passages are to one query."""

    # Which have a vector at all.
    valid: Mask
    of: Callable[[Ids], Scores]
    # So many of the nearest among these.
    nearest: Callable[[Mask, int], Ids]


class Vectors(ABC):
    def __init__(self, rows: Rows, hashes: NDArray[np.uint64]) -> None:
        self._rows, self._hashes = rows, hashes
        self._fresh: list[int] = np.flatnonzero(self.pending()).tolist()
        self._queue: list[int] = []
        self._failed: list[int] = []
        self._retry_at = 0.0
        self._valid: tuple[int, Mask] = -1, np.zeros(0, np.bool_)

    @abstractmethod
    def _reuse(self, ids: Ids) -> Mask:
        """Give these passages the vectors that their texts already have. Returns which had one."""

    @abstractmethod
    def _keep(self, ids: Ids, hashes: NDArray[np.uint64], vectors: Scores) -> None: ...

    @abstractmethod
    def closeness(self, query: Scores) -> Closeness: ...

    def turn(self) -> AbstractContextManager[bool]:
        """Whether this process may embed now."""
        return nullcontext(True)

    def close(self) -> None:  # noqa: B027
        pass

    def _hashes_now(self) -> NDArray[np.uint64]:
        self._hashes = grown(self._hashes, self._rows.size)
        return self._hashes[: self._rows.size]

    def _mark(self, ids: Ids, hashes: NDArray[np.uint64]) -> None:
        self._hashes[ids] = hashes
        if self._valid[0] == self._rows.version:
            self._valid[1][ids] = True

    def _valid_now(self) -> Mask:
        if self._valid[0] != self._rows.version:
            wanted = self._rows["text_hash"]
            self._valid = self._rows.version, (self._hashes_now() == wanted) & (wanted != 0)
        return self._valid[1]

    @property
    def has_work(self) -> bool:
        return bool(self._fresh or self._queue or (self._failed and time.monotonic() >= self._retry_at))

    def pending(self) -> Mask:
        wanted = self._rows["text_hash"]
        missing: Mask = (wanted != 0) & (self._hashes_now() != wanted)
        return missing

    def touch(self, ids: list[int]) -> None:
        self._fresh += ids

    def next_batch(self, count: int) -> Ids:
        """Passages to embed, newest first. Text that was embedded before, wherever it stood, is not among them."""
        if self._failed and time.monotonic() >= self._retry_at:
            self._queue[:0], self._failed = self._failed, []
        if self._fresh:
            fresh = self._still_pending(self._fresh)
            known = self._reuse(fresh)
            self._queue += fresh[~known].tolist()
            self._fresh = []
        while self._queue and count:
            batch, self._queue[-count:] = self._still_pending(self._queue[-count:]), []
            if len(batch):
                return batch
        return np.zeros(0, np.intp)

    def _still_pending(self, rows: list[int]) -> Ids:
        ids = np.array(list(dict.fromkeys(rows)), np.intp)
        wanted = self._rows["text_hash"][ids]
        return ids[np.flatnonzero((wanted != 0) & (self._hashes_now()[ids] != wanted))]

    def retry_later(self, ids: list[int]) -> None:
        self._failed += ids
        self._retry_at = time.monotonic() + _RETRY_SECONDS

    def put(self, ids: Ids, hashes: NDArray[np.uint64], vectors: Scores) -> None:
        # A passage may have changed, or been purged, while its text was with the model.
        current = self._rows["text_hash"][ids] == hashes
        self._keep(ids[current], hashes[current], vectors[current])


class FileVectors(Vectors):
    """As int8, each in the slot of its passage's id, in a file that is mapped into memory and scanned exactly."""

    def __init__(self, folder: Path, model: Model, rows: Rows) -> None:
        folder.mkdir(exist_ok=True)
        self._slot = _slot_type(len(model.probe))
        self.file = folder / f"{portable_stem(model.name)}.{len(model.probe)}.i8"
        self.file.touch()
        # Slot 0 of the file holds the probe.
        probe, saved = self._slots(model.probe[None], np.ones(1, np.uint64)), np.fromfile(self.file, self._slot, 1)
        if not (len(saved) and _alike(saved[0], probe[0])):
            self.file.write_bytes(probe.tobytes())
        self._stream = self.file.open("r+b", buffering=0)
        self._map()
        self._scales = np.array(self._mapped["scale"])
        super().__init__(rows, np.array(self._mapped["hash"]))

    def _map(self) -> None:
        slots = self.file.stat().st_size // self._slot.itemsize
        self._mapped: NDArray[np.void] = np.asarray(np.memmap(self.file, self._slot, "r", shape=(slots,)))[1:]

    def _slots(self, vectors: Scores, hashes: NDArray[np.uint64]) -> NDArray[np.void]:
        slots = np.zeros(len(vectors), self._slot)
        slots["code"], slots["scale"] = _quantize(vectors)
        slots["hash"] = hashes
        return slots

    def _reuse(self, ids: Ids) -> Mask:
        wanted = self._rows["text_hash"][ids]
        donors = np.flatnonzero(among(self._hashes, wanted))
        slot_of = dict(zip(self._hashes[donors].tolist(), donors.tolist(), strict=True))
        known = among(wanted, self._hashes[donors])
        self._write(ids[known], self._mapped[[slot_of[text] for text in wanted[known].tolist()]])
        return known

    def _keep(self, ids: Ids, hashes: NDArray[np.uint64], vectors: Scores) -> None:
        self._write(ids, self._slots(vectors, hashes))

    def _write(self, ids: Ids, slots: NDArray[np.void]) -> None:
        # Plain writes, because a full disk ends a process that writes through a map.
        if len(ids) and ids.max() >= len(self._mapped):
            self._stream.seek((int(ids.max()) * 9 // 8 + 16) * self._slot.itemsize - 1)
            self._stream.write(b"\0")
            self._map()
        for row, slot in zip(ids.tolist(), slots, strict=True):
            self._stream.seek((row + 1) * self._slot.itemsize)
            self._stream.write(slot.tobytes())
        self._scales = grown(self._scales, self._rows.size)
        self._scales[ids] = slots["scale"]
        self._mark(ids, slots["hash"])

    def closeness(self, query: Scores) -> Closeness:
        self._scales = grown(self._scales, self._rows.size)
        size, (code, scale) = min(self._rows.size, len(self._mapped)), _quantize(query[None])
        scanned: list[Scores] = []

        def cosines(places: Ids | slice, out: Scores) -> Scores:
            if len(out):
                numkong.cdist(code, self._mapped["code"][places], metric="dot", out=out[None])
            out *= self._scales[places]
            out *= scale[0]
            return out

        def of(ids: Ids) -> Scores:
            if scanned:
                return scanned[0][ids]
            found, stored = np.zeros(len(ids), np.float32), np.flatnonzero(ids < size)
            for part in np.array_split(stored, len(stored) // _GATHERED_AT_ONCE + 1):
                found[part] = cosines(ids[part], np.zeros(len(part), np.float32))
            return found

        def nearest(chosen: Mask, count: int) -> Ids:
            # To gather a vector costs about four times as much as to scan it in place.
            if not scanned and np.count_nonzero(chosen) * 4 < size:
                ids = np.flatnonzero(chosen)
                return ids[top(of(ids), np.ones(len(ids), np.bool_), count)]
            if not scanned:
                scanned.append(np.zeros(self._rows.size, np.float32))
                cosines(slice(size), scanned[0][:size])
            return top(scanned[0], chosen, count)

        return Closeness(self._valid_now(), of, nearest)

    def close(self) -> None:
        self._stream.close()
        del self._mapped


def _alike(first: Any, second: Any) -> bool:
    cosine = first["code"].astype(np.float32) @ second["code"] * first["scale"] * second["scale"]
    return bool(cosine > SAME_MODEL or np.array_equal(first["code"], second["code"]))
