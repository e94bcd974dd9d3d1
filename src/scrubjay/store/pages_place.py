"""Tells a space's pages folder from whatever else may be at its path, without leaving a marker in it."""

from contextlib import suppress

from scrubjay.domain.episode import is_episode_path
from scrubjay.domain.errors import Unavailable
from scrubjay.store.files import Folder, size_in
from scrubjay.store.ledger import Ledger
from scrubjay.system import folder_identity

# The setting that has the folder's drive and its number on that drive.
_IDENTITY = "pages_identity"
# About so many of the known pages are looked for in a folder that is new to us.
_SAMPLE = 100


class PagesPlace:
    def __init__(self, ledger: Ledger, pages: Folder) -> None:
        self._ledger, self._pages = ledger, pages

    def known_pages(self) -> list[tuple[str, str]]:
        """Return the path and the stamp of each page that the folder had when it was last seen."""
        documents = list(self._ledger.documents.values())
        return [(item.path, item.stamp) for item in documents if item.stamp and not is_episode_path(item.path)]

    def problem(self, is_adopted: bool) -> str | None:
        """Say why the folder cannot be used. Pages that are gone from the very same folder were really deleted."""
        root, recorded = self._pages.root, self._ledger.settings.get(_IDENTITY)
        if (identity := folder_identity(root)) is None:
            return (
                f"The pages folder {root} is missing. Mount its drive or put it back. If it has moved or is gone for"
                " good, run `scrubjay init --pages DIR` with the folder to use."
            )
        if identity == recorded or self._has_our_pages(strictly=is_adopted and recorded is not None):
            return None
        return (
            f"The pages folder {root} is not the one that was there before. Mount its drive or put it back. To go on"
            f' with what it has now, run `scrubjay init --pages "{root}"`.'
        )

    def _has_our_pages(self, strictly: bool) -> bool:
        """A copy has them, and so has a drive that came back under another number."""
        known = self.known_pages()
        sample = [(stamp, self._pages.stamp(path)) for path, stamp in known[:: len(known) // _SAMPLE + 1]]
        if not strictly:
            return not sample or any(found for _, found in sample)
        # Another vault may use the same names.
        return 2 * sum(size_in(found) == size_in(stamp) for stamp, found in sample if found) > len(sample)

    def accept(self) -> None:
        """Take the folder that is there now for the space's own."""
        identity = folder_identity(self._pages.root)
        if identity and identity != self._ledger.settings.get(_IDENTITY):
            self._ledger.set(_IDENTITY, identity)

    def accept_if_possible(self) -> None:
        """On a full disk, the folder goes on being recognised by its pages."""
        with suppress(Unavailable):
            self.accept()
