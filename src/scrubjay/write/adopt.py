"""Makes an existing folder of Markdown a space's pages."""

import shutil
from pathlib import Path

from scrubjay.disk import make_folders
from scrubjay.domain.errors import Conflict, Invalid
from scrubjay.domain.page import is_page_path
from scrubjay.index.space import Space
from scrubjay.store.files import Folder
from scrubjay.store.folder import FolderStore
from scrubjay.store.ignoring import IgnoringFolder


def adopt(space: Space, home: Path, folder: str, move_pages: bool) -> None:
    store, home = space.store, home.resolve()
    if not isinstance(store, FolderStore):
        raise Invalid("invalid_pages_folder", "This space is in a database. Bring a folder in with `scrubjay import`.")
    if "\0" not in folder and Path(folder).resolve() == store.own_pages:
        make_folders(store.own_pages)
    if "\0" in folder or not Path(folder).is_absolute() or not Path(folder).is_dir():
        raise Invalid("invalid_pages_folder", f"{folder!r} is not the full path of a folder.")
    vault = Folder(Path(folder).resolve(), is_page_path)
    if vault.root != store.own_pages and (vault.root.is_relative_to(home) or vault.relative(str(home)) is not None):
        raise Invalid(
            "invalid_pages_folder",
            f"{vault.root} overlaps the home {home}, so spaces would see each other's pages. Choose another folder.",
        )
    with space.lock:
        own = sorted(store.pages.scan()[0]) if store.pages.root == store.own_pages != vault.root else []
        if own and not move_pages:
            raise Conflict(
                "space_has_pages",
                f"This space already has pages in {store.own_pages}. Add --move-pages to move them into the folder,"
                " or keep the two apart with --space NAME.",
            )
        if taken := [path for path in own if vault.stamp(path)]:
            raise Conflict("space_has_pages", f"Both folders have {taken[0]}. Rename one of the two first.")
        if hidden := list(filter(IgnoringFolder(vault.root, store.ledger).ignored_by, own)):
            problem = f"The folder's ignore files would leave out {hidden[0]}. Move that page, or change them, first."
            raise Conflict("space_has_pages", problem)
        for path in own:
            make_folders(vault.locate(path).parent)
            shutil.move(store.pages.locate(path), vault.locate(path))
        store.use_pages(vault.root)
