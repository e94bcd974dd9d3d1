"""The JSON of mem0's `get_all`. Each memory becomes a claim on a page of its user, its agent or its run."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from scrubjay.domain import limits
from scrubjay.domain.claim import Claim
from scrubjay.domain.errors import Invalid
from scrubjay.domain.text import portable_stem
from scrubjay.transfer.importers.foreign import Foreign, loads, moment
from scrubjay.transfer.incoming import claim_id
from scrubjay.transfer.pages import new_page

_OWNERS = {"user_id": ("people", "person"), "agent_id": ("agents", "entity"), "run_id": ("runs", "note")}
# `hash` and `score` are mem0's own workings.
_CARRIED = ("id", "memory", "created_at", "updated_at", "categories", "hash", "score")
# get_all gives no sign that it has stopped short. Its option is `top_k` in mem0 2, and `limit` in mem0 1.
_DEFAULT_LIMITS = {20: "top_k", 100: "limit"}


def _load(foreign: Foreign, file: Path) -> tuple[list[Any], list[Any]]:
    try:
        found = loads(file.read_bytes())
    except (ValueError, RecursionError) as error:
        raise Invalid("invalid_json", f"The file is not JSON: {error}.") from None
    found = {"results": found} if isinstance(found, list) else found
    memories, relations = found.get("results", found.get("memories")), found.get("relations") or []
    if not (isinstance(memories, list) and isinstance(relations, list)):
        raise Invalid("invalid_json", "This is not what mem0's get_all returns: it has no list of `results`.")
    if found.get("next") or found.get("previous"):
        foreign.leave_out(["next" if found.get("next") else "previous"], "This is one page of several. Import each.")
    elif isinstance(total := found.get("count"), int) and total > len(memories):
        foreign.leave_out(["count"], f"mem0 has {total} memories, and this file only {len(memories)}.")
    elif total is None and (option := _DEFAULT_LIMITS.get(len(memories))):
        foreign.leave_out(
            ["results"],
            f"There are exactly {len(memories)}, which is where get_all stops by default, so mem0 probably has more."
            f" Call it with {option}=1_000_000, and import again.",
        )
    return memories, relations


def read(foreign: Foreign) -> None:
    assert isinstance(foreign.given, Path)
    memories, relations = _load(foreign, foreign.given)
    for relation in relations:
        parts = (
            [relation.get(name) for name in ("source", "relationship", "target", "destination")]
            if isinstance(relation, dict)
            else []
        )
        memories.append({"memory": " ".join(foreign.safe(part).replace("_", " ") for part in parts if part)})
    pages: defaultdict[tuple[str, str], dict[str, Claim]] = defaultdict(dict)
    lost = Counter[str]()
    for place, memory in enumerate(memories):
        text = memory.get("memory") if isinstance(memory, dict) else None
        if not isinstance(text, str) or not 0 < len(text.strip()) <= limits.CLAIM_CHARS:
            foreign.leave_out([f"results[{place}]"], "It has no `memory`, or one that is too long for a claim.")
            continue
        text, owner = text.strip(), next((name for name in _OWNERS if memory.get(name)), "")
        lost.update(name for name, value in memory.items() if value and name not in (*_CARRIED, owner))
        since = moment(memory.get("updated_at")) or moment(memory.get("created_at"))
        lost.update(name for name in ("created_at", "updated_at") if memory.get(name) and not moment(memory[name]))
        categories = memory.get("categories") or []
        terms = tuple(map(str, categories if isinstance(categories, list) else [categories]))
        # mem0 rewrites a memory in place, so a later dump may have other words for this key.
        key = claim_id(memory["id"]).replace("clm_", "mem0-") if memory.get("id") else ""
        name = claim_id("mem0", memory.get("id"), text, memory.get(owner), since)
        claim = Claim(text, name, key=key, by="inferred", since=since, terms=terms)
        pages[owner, foreign.safe(memory.get(owner, "mem0"))[:100]][claim.id] = claim
    for (owner, name), claims in pages.items():
        folder, kind = _OWNERS.get(owner, ("notes", "note"))
        path = f"{folder}/{portable_stem(name)}{f'@{portable_stem(foreign.project)}' if foreign.project else ''}.md"
        foreign.page("", path, new_page(path, {"title": name, "type": kind}, claims=[*claims.values()]), partial=True)
        foreign.incoming.remapping.append(f"The memories of {f'{owner} {name}' if owner else 'no one'} go to {path}.")
    for name, count in lost.items():
        foreign.leave_out([name], f"This field of {count} memories has no place here.")
