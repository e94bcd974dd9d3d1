"""The MEMORY.md folders of Claude Code, OpenClaw and Hermes, and any other folder of Markdown."""

import posixpath
import re

from scrubjay.domain.claim import Claim
from scrubjay.domain.text import portable_stem
from scrubjay.index.frontmatter import read_frontmatter
from scrubjay.transfer.importers.foreign import Foreign, any_frontmatter, moment
from scrubjay.transfer.incoming import claim_id
from scrubjay.transfer.pages import new_page

_ENTRY_END = re.compile(r"(?m)^\s*§\s*$")


def read(foreign: Foreign) -> None:
    source = foreign.source
    folder = "" if source == "markdown" else f"imported/{source}/"
    folder += f"{portable_stem(foreign.project)}/" if folder and foreign.project else ""
    names = [name for name in foreign.names() if not any(part.startswith(".") for part in name.split("/"))]
    if source in ("openclaw", "hermes"):
        # The other files of their workspaces are instructions and skills.
        ours = r"(?i)(?:memories/)?(?:memory|user)\.md|memory/.*"
        names = [name for name in names if re.fullmatch(ours, name)]
    for name, data in foreign.files(names if source == "markdown" else ()):
        foreign.page(name, name, data)
    for name, text in foreign.texts(() if source == "markdown" else names):
        if source == "hermes":
            _entries(foreign, name, f"{folder}{posixpath.basename(name)}", text)
        else:
            _note(foreign, name, f"{folder}{name}", text)
    foreign.incoming.remapping += [f"Its pages go under {folder}."] * bool(folder)


def _note(foreign: Foreign, name: str, path: str, text: str) -> None:
    values, body = any_frontmatter(text)
    data = new_page(path, values, body) if read_frontmatter(text).problem and values else text.encode()
    day = moment(match[0]) if (match := re.search(r"\d{4}-\d\d-\d\d", name)) else ""
    more = {"title": values.get("name"), "date": day[:10]}
    foreign.page(name, path, data, {key: value for key, value in more.items() if value and key not in values})


def _entries(foreign: Foreign, name: str, path: str, text: str) -> None:
    is_about_the_user = posixpath.basename(name).lower() == "user.md"
    entries = dict.fromkeys(filter(None, map(str.strip, _ENTRY_END.split(text))))
    kind = "preference" if is_about_the_user else "fact"
    claims = [Claim(entry, claim_id(path, entry), kind, by="agent") for entry in entries]
    title = "The user, as Hermes knew them" if is_about_the_user else "Hermes' notes"
    foreign.page(name, path, new_page(path, {"title": title, "type": "note"}, claims=claims), partial=True)
