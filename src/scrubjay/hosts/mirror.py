"""Keeps copies of the general learned skills in a host's own skill folder. Skills that are not ours are left alone."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

_NAME = re.compile(r"[a-z0-9]+(?:-[a-z0-9]+)*")
# Claude Code and Hermes run what follows an exclamation mark as they load a skill.
_RUNS = re.compile(r"!(?=`)|(?<=```)!")
_MARK = re.compile(r"\n<!-- A copy from scrubjay\. Once edited, it is left alone\. (\w+) -->\n$")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _copy(skill: Mapping[str, str]) -> str:
    """Only the name and the description, as other frontmatter can grant tools or add hooks."""
    head = f"---\nname: {skill['name']}\ndescription: {json.dumps(skill['description'], ensure_ascii=False)}\n---\n"
    text = _RUNS.sub(" ! ", f"{head}\n{skill['body']}\n")
    return f"{text}\n<!-- A copy from scrubjay. Once edited, it is left alone. {_digest(text)} -->\n"


def _our_copy(file: Path) -> str | None:
    with suppress(OSError, ValueError):
        text = file.read_text(encoding="utf-8")
        if (mark := _MARK.search(text)) and mark[1] == _digest(text[: mark.start()]):
            return text
    return None


def mirror(record: Path, folder: Path, skills: Iterable[Mapping[str, str]]) -> None:
    """`record` lists the copies, so that the user's other skills need not be read."""
    wanted = {skill["name"]: _copy(skill) for skill in skills if _NAME.fullmatch(skill["name"])}
    known = record.read_text(encoding="utf-8").split() if record.exists() else []
    if set(wanted) - set(known):
        record.write_text("\n".join({*known, *wanted}), encoding="utf-8")
    for name in {*known, *wanted}:
        file = folder / name / "SKILL.md"
        if (current := _our_copy(file)) == wanted.get(name) or (current is None and file.parent.exists()):
            continue
        if name in wanted:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(wanted[name], encoding="utf-8", newline="\n")
        else:
            file.unlink()
            with suppress(OSError):
                file.parent.rmdir()
    if known and not wanted:
        record.unlink(missing_ok=True)
