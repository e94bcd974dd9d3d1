"""An archive as it is asked for: whole, under another episode's name, or cut down to a bootstrap."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from scrubjay.domain.episode import Episode, episode_path, is_episode_path, is_tool_output
from scrubjay.domain.errors import Invalid
from scrubjay.domain.page import FORGOTTEN
from scrubjay.domain.text import content_hash
from scrubjay.domain.view import Labels
from scrubjay.index.pages import parse_page
from scrubjay.store.episodes import blank_line, dump, header_line, parse_header, parse_step
from scrubjay.store.standing import Standing
from scrubjay.transfer.archive import Archive, member
from scrubjay.transfer.incoming import File, Incoming
from scrubjay.transfer.pages import claims_in, new_page, only_claims, with_each_claim
from scrubjay.write.draft import label_keys
from scrubjay.write.last_words import RECENT_PAGE, heading_line, step_line

_RECENT_EPISODES, _RECENT_STEPS = 5, 4


def unpacked(archive: Archive) -> Incoming:
    files = [
        File(
            file["path"],
            partial(archive.lines, member(file["path"])),
            file["modified"],
            file["partial"],
            file["forgotten"],
        )
        for file in archive.files
    ]
    incoming = Incoming(files, archive.changes, archive.rows, redactions=archive.manifest.redactions)
    if withheld := archive.manifest.withheld:
        incoming.leave_out("", f"{withheld} pages, claims, episodes or steps were left out when it was exported.")
    return incoming


def header_of(file: File) -> Episode:
    return parse_header(file.path, next(iter(file.lines()), b""))


def rename_episode(incoming: Incoming, name: str, standing: Standing) -> None:
    if len(episodes := [file for file in incoming.files if is_episode_path(file.path)]) != 1:
        raise Invalid("invalid_request", f"episode: only one episode can be renamed, and this has {len(episodes)}.")
    (file,), changes, rows = episodes, incoming.changes, incoming.rows
    if (old := header_of(file)).name == name:
        return
    if old.labels.sealed:
        raise Invalid("invalid_archive", f"The first line of {file.path} is not an episode's header.")

    def rename(reference: str) -> str:
        episode, _, step = reference.rpartition("#")
        return f"{name}#{step}" if episode == old.name else reference

    def lines() -> Iterator[bytes]:
        # Tombstones are for the old name.
        yield header_line(replace(old, name=name))
        for line, step, is_gone in _steps(file, old, standing):
            yield blank_line(step["step"]) if step and is_gone else line

    def cited(path: str, data: bytes) -> bytes:
        return with_each_claim(path, data, lambda claim: replace(claim, src=tuple(map(rename, claim.src))))

    def page(file: File) -> File:
        return file._replace(lines=lambda: [cited(file.path, b"".join(file.lines()))])

    def change(row: dict[str, Any]) -> dict[str, Any]:
        for detail in (event["detail"] for event in row["events"] if "evidence" in event["detail"]):
            detail["evidence"] = [[rename(reference), span] for reference, span in detail["evidence"]]
        for edit in row["edits"]:
            for texts in (texts for splice in edit["splices"] for texts in splice[1:3]):
                texts[:] = [cited(edit["path"], text.encode()).decode() for text in texts]
        return row | {
            "provenance": {k: name if (k, v) == ("session_id", old.name) else v for k, v in row["provenance"].items()}
        }

    renamed = File(episode_path(name), lines, file.modified)
    incoming.files = [renamed if other is file else page(other) for other in incoming.files]
    incoming.changes = lambda: map(change, changes())
    incoming.rows = lambda: (row for row in rows() if not row[0].startswith("job"))
    incoming.remapping.append(f"The episode {old.name} becomes {name}.")


def bootstrap(incoming: Incoming, episode: str | None, standing: Standing) -> Incoming:
    """The summary is a page for each set of labels. Given a name for it, it is an episode instead."""
    cut = Incoming(remapping=incoming.remapping, left_out=incoming.left_out, redactions=incoming.redactions)
    episodes = sorted((file for file in incoming.files if is_episode_path(file.path)), key=lambda file: -file.modified)
    for file in (file for file in incoming.files if not is_episode_path(file.path)):
        data = b"".join(file.lines())
        is_current = claims_in(file.path, data) and parse_page(file.path, data).header.status != FORGOTTEN
        if is_current and (kept := only_claims(file.path, data, lambda claim: claim.is_current)):
            cut.add(file.path, kept, file.modified / 1e9, partial=True)
        else:
            cut.leave_out(file.path, "It has no current claim.")
    summaries: defaultdict[Labels, list[str]] = defaultdict(list)
    for file in episodes[:_RECENT_EPISODES]:
        if not (header := header_of(file)).labels.sealed:
            summaries[header.labels].append(_last_words(file, header, standing))
    for place, (labels, parts) in enumerate(summaries.items()):
        text = "\n\n".join(parts)
        if episode:
            name = f"{episode}-{place + 1}" if place else episode
            step = dump({"step": 0, "role": "assistant", "text": text})
            cut.add(episode_path(name), header_line(Episode(name, labels)) + step + b"\n")
        else:
            path = f"{RECENT_PAGE}{content_hash(f'{labels}{text}'.encode())[-8:]}.md"
            cut.add(
                path, new_page(path, {"title": "Recent work", "type": "working", **label_keys(labels)}, f"{text}\n")
            )
    cut.leave_out("", f"A bootstrap leaves out prose, past claims, history and the steps of {len(episodes)} episodes.")
    return cut


def _steps(file: File, header: Episode, standing: Standing) -> Iterator[tuple[bytes, dict[str, Any] | None, bool]]:
    """Each line with its step, and whether that was forgotten or purged, there or here."""
    forgotten = set(file.forgotten)
    for line in islice(file.lines(), 1, None):
        step = parse_step(line)
        left = step and standing.masked(file.path, step, header.labels)
        # Without its tombstones, which sentence of a listed step was forgotten is not known.
        is_listed = step and step["step"] in forgotten and left == step
        is_gone = bool(is_listed or (step and standing.step_fate(file.path, step, header.labels)))
        yield line if left == step else dump(left) + b"\n", left, is_gone


def _last_words(file: File, header: Episode, standing: Standing) -> str:
    steps = (step for _, step, is_gone in _steps(file, header, standing) if step and not is_gone)
    said = (step for step in steps if step.get("text") and not is_tool_output(step))
    return "\n".join([heading_line(header.name), *map(step_line, deque(said, _RECENT_STEPS))])
