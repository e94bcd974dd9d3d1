"""Opts folders of pages in or out of agents' prompts."""

import json
import os
from pathlib import Path

from scrubjay.domain.errors import Invalid, Malformed, NotFound
from scrubjay.domain.injections import InjectedFolder, InjectRequest, InjectResponse
from scrubjay.index.space import Space
from scrubjay.recall.readiness import await_index
from scrubjay.recall.unasked import ALL_PAGES, FolderRule, folder_rules, personal_pages_given
from scrubjay.store.ledger import INJECTED_FOLDERS


def inject(space: Space, request: InjectRequest) -> InjectResponse:
    if request.never and request.remove:
        raise Malformed("invalid_request", "Give either never or remove.")
    if request.folder is None and (request.never or request.remove):
        raise Malformed("invalid_request", "folder: name the folder.")
    await_index(space)
    if request.folder is not None:
        with space.writing():
            rule = FolderRule(_within_pages(space, request.folder), request.project or "", not request.never)
            _change(space, rule, request.remove)
    with space.lock:
        folders = [
            InjectedFolder(
                folder=rule.folder, project=rule.project or None, inject=rule.inject, pages=_count(space, rule)
            )
            for rule in folder_rules(space.store.ledger)
        ]
        given, total = personal_pages_given(space)
    return InjectResponse(folders=folders, personal_pages=total, given_to_projects=given)


def _change(space: Space, rule: FolderRule, remove: bool) -> None:
    rules = folder_rules(space.store.ledger)
    others = [other for other in rules if other.place != rule.place]
    if remove and len(others) == len(rules):
        raise NotFound("not_found", f"Nothing is set for {rule.folder!r} there. `scrubjay inject` lists what is.")
    # A misspelt folder would leave the real one as it was, with no sign of that.
    if not (remove or rule.folder == ALL_PAGES or _count(space, rule)):
        raise NotFound("not_found", f"There are no pages in {rule.folder!r}. Give its path within the pages folder.")
    space.store.ledger.set(INJECTED_FOLDERS, json.dumps(sorted(others if remove else [*others, rule])))


def _count(space: Space, rule: FolderRule) -> int:
    return sum(source.episode is None and rule.covers(source.path) for source in space.index.sources)


def _within_pages(space: Space, folder: str) -> str:
    """Return a folder as pages' paths spell it. It may be given by its whole path on this machine."""
    root = space.store.pages_folder
    if root and os.path.isabs(folder) and (place := Path(folder).resolve()).is_relative_to(root.resolve()):
        return "/".join(place.relative_to(root.resolve()).parts) or ALL_PAGES
    if folder != ALL_PAGES and (os.path.isabs(folder) or not folder.strip("./ ")):
        raise Invalid("invalid_path", f"{folder!r} is not within the pages folder. For all pages, give {ALL_PAGES}.")
    return folder.rstrip("/") or ALL_PAGES
