"""Fits a turn's steps to what their episode and the tombstones already hold, which a host cannot see."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from scrubjay.domain.text import content_hash
from scrubjay.domain.view import Labels
from scrubjay.store.store import Store

Step = Mapping[str, Any]
# The id of a Codex step that has none of its own: its time, a name, and a call's id. The name was once its place.
_TIMED_ID = re.compile(r"(\d{4}-\d\d-\d\dT[\d:.]+Z):(?:(\d+)|call|said-\w+)(:.+)?")


def reconciled(store: Store, path: str, labels: Labels, steps: Sequence[Step]) -> list[Any]:
    """Return the steps as they are to be stored. The caller holds the space's lock."""
    steps = [_in_buried_form(store, path, labels, step) for step in steps]
    if not any(is_rewind(step) or _TIMED_ID.fullmatch(step.get("id") or "") for step in steps):
        return steps
    store.refresh([path])
    stored = store.episodes.stored_steps(path)
    placed = _named_for_their_place(stored)
    fitted: list[Step] = []
    for step in steps:
        if is_rewind(step):
            fitted += _marker(step, [*stored, *fitted], placed)
        else:
            twins = [twin for twin in placed.get(_moment(step.get("id")), ()) if twin.get("role") == step.get("role")]
            fitted.append({**step, "id": twins[0]["id"]} if twins else step)
    return fitted


def _in_buried_form(store: Store, path: str, labels: Labels, step: Step) -> Step:
    """Return the step without `info.plain`, or its plain form if that has a tombstone, so that the tombstone holds.

    The plain form has its wrappers, only the two ends of long text, and at most `failed` as its info.
    """
    if "info" not in step or not (store.standing.has_fates or "plain" in step["info"]):
        return step
    info = dict(step["info"])
    plain, bare = info.pop("plain", None), {name: value for name, value in step.items() if name != "info"}
    if store.standing.has_fates:
        fields = plain if isinstance(plain, dict) else {}
        form = bare | {name: fields[name] for name in ("text", "action", "observation") if name in fields}
        for candidate in (form, form | {"info": {"failed": True}}):
            if store.standing.step_fate(path, candidate | {"id": None}, labels):
                return candidate
    if not isinstance(plain, dict):
        return step
    return bare | {"info": info} if info else bare


def _moment(name: Any) -> tuple[str, str] | None:
    timed = _TIMED_ID.fullmatch(name) if isinstance(name, str) else None
    return timed and (timed[1], timed[3] or "")


def _named_for_their_place(stored: Sequence[Step]) -> dict[Any, list[Step]]:
    placed = defaultdict(list)
    for step in stored:
        if (timed := _TIMED_ID.fullmatch(step.get("id") or "")) and timed[2]:
            placed[_moment(step["id"])].append(step)
    return placed


def is_rewind(step: Step) -> bool:
    info = step.get("info") or {}
    names = info.get("abandoned", info.get("kept"))
    return step.get("role") == "system" and isinstance(names, list) and all(isinstance(name, str) for name in names)


def _marker(sent: Step, stored: Sequence[Step], placed: Mapping[Any, list[Step]]) -> list[Step]:
    """Return a marker with the ids of this episode's abandoned steps, unless the latest one has just those."""
    markers = [step for step in stored if is_rewind(step)]
    ids = [step["id"] for step in stored if step.get("id") and not is_rewind(step)]
    if "abandoned" in sent["info"]:
        named = set(sent["info"]["abandoned"])
        for twins in [placed.get(_moment(name), []) for name in named]:
            # Different messages of one instant cannot be told apart, and to hide a wrong one is worse.
            if len({step.get("text") for step in twins}) == 1:
                named.update(step["id"] for step in twins)
    else:
        named = set(ids) - set(sent["info"]["kept"])
    abandoned = [name for name in ids if name in named]
    if set(abandoned) == set(ids).intersection(markers[-1]["info"].get("abandoned", ()) if markers else ()):
        return []
    name = f"rewind-{len(markers) + 1}-{content_hash(' '.join(abandoned).encode())[-12:]}"
    return [{**sent, "id": name, "info": {"abandoned": abandoned}}]
