"""A home, owned by this process. Every surface ends here: validate, authorise, narrow the view, run the handler."""

import copy
import errno
import shutil
import sqlite3
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from scrubjay.api.keeping_out import prepare_for_write
from scrubjay.api.live_settings import LiveSettings
from scrubjay.api.operations import OPERATIONS
from scrubjay.api.rates import Rates
from scrubjay.api.registry import Call, Operation
from scrubjay.api.scoping import scope
from scrubjay.api.settings import Settings, configured_model, start_embedding
from scrubjay.api.spaces import DEFAULT_SPACE, Spaces
from scrubjay.api.tokens import Tokens
from scrubjay.client.home import HomeLock
from scrubjay.domain import limits
from scrubjay.domain.blocks import BlockRequest
from scrubjay.domain.errors import Forbidden, Invalid, Unavailable
from scrubjay.domain.messages import Request, Response
from scrubjay.domain.redaction import notice, redact_value
from scrubjay.domain.transfer import ImportRequest
from scrubjay.domain.view import View, model_view
from scrubjay.domain.writes import WriteRequest
from scrubjay.domain.zones import in_zone
from scrubjay.index.embedders import EmbedFunction
from scrubjay.index.space import Space
from scrubjay.learn.learner import Learner
from scrubjay.recall.injections import logged
from scrubjay.store.exclusions import with_exclusions
from scrubjay.store.stores import Stores

Q = TypeVar("Q", bound=Request)

_SCRATCH = "tmp"
# Fields that say where, and would point elsewhere if they were redacted.
_ADDRESSES = ("space", "pages", "cwd", "folder", "places", "expected_hash")
# Any other operation needs something that is already there.
_CREATE_SPACES = (
    "init",
    "ingest",
    "turn_end",
    "capture",
    "memory_write",
    "memory_propose",
    "write",
    "record",
    "candidates",
    "auth_new",
    "import",
)


class Home:
    def __init__(self, lock: HomeLock, embedder: EmbedFunction | None = None, **overrides: Any) -> None:
        """Takes over a lock that is held, and releases it when closed."""
        self.folder: Path = lock.folder
        self._lock = lock
        self.before_wake: Callable[[], None] = lambda: None
        try:
            self.config = LiveSettings(self.folder, overrides)
            url, owner = (
                secret and secret.get_secret_value()
                for secret in (self.settings.database_url, self.settings.owner_token)
            )
            self.stores = Stores(self.folder, url or None)
            self.tokens = Tokens(self.folder, self.stores.database, owner or None)
        except BaseException:
            lock.release()
            raise
        shutil.rmtree(self.folder / _SCRATCH, ignore_errors=True)
        self._rates = Rates()
        self.embedding = start_embedding(self.settings, embedder)
        self.spaces = Spaces(self.stores, self.embedding, self.settings.idle_seconds)
        model, cap = configured_model(self.settings), self.settings.daily_tokens
        sent = model_view(self.settings.model_sensitivity)
        self.learner = Learner(self.stores, self.spaces.use, model, cap, self.settings.learn_skills, sent)
        self.config.on_applied = self._apply_settings

    @property
    def settings(self) -> Settings:
        return self.config.current

    def _apply_settings(self, settings: Settings) -> None:
        self.learner.daily_tokens, self.learner.learns_skills = settings.daily_tokens, settings.learn_skills
        self.learner.use_model(configured_model(settings))

    def call(
        self,
        name: str,
        view: View,
        body: bytes | Mapping[str, Any] | Request,
        from_url: Mapping[str, Any] | None = None,
        file: Path | None = None,
        zone: str | None = None,
    ) -> Response:
        """Run an operation. `zone` is the caller's time zone, if it gave one."""
        operation = OPERATIONS[name]
        view.require(operation.permission, name)
        self.config.refresh()
        self._rates.spend(view, view.rate_limit or self.settings.rate_limit)
        with in_zone(zone := zone or self.settings.timezone):
            request = body if isinstance(body, Request) else operation.parse(body, from_url)
        if name == "wake":
            self.before_wake()
        try:
            with in_zone(zone):
                return self._run(operation, view, request, file)
        except OSError as error:
            if error.errno == errno.ENAMETOOLONG:
                raise Invalid("invalid_path", "That name is too long for a file.") from error
            place = f" ({error.filename})" if error.filename and view.is_owner else ""
            raise Unavailable("storage_error", f"The disk refused: {error.strerror or error}{place}.") from error
        except sqlite3.Error as error:
            raise Unavailable(
                "storage_error", f"The index cannot be read ({error}). Run `scrubjay reindex`."
            ) from error

    def _run(self, operation: Operation, view: View, request: Request, file: Path | None) -> Response:
        name = request.space or view.space or DEFAULT_SPACE
        if view.space not in (None, name):
            raise Forbidden("space_not_allowed", f"This token is for the space {view.space!r} only.")
        if operation.name != "status":
            self.embedding.make_way()
        writes = operation.permission != "read"
        redacted = _redacted_fields(request, view) if writes and self.settings.redact else {}
        request = _changed(request, **redacted)
        told = [notice(redacted)] if redacted else []

        def run_in(space: Space, request: Request) -> Response:
            if writes:
                prepare_for_write(space, self.spaces, self.stores)
            # What is stored of an excluded project is hidden from all, but the owner must be able to erase it.
            caller = (
                view
                if view.is_owner and operation.name in ("purge", "forget", "undo")
                else with_exclusions(view, space.store.ledger)
            )
            within, resolved, resolver = scope(space, caller, operation, request)
            call = Call(
                self.folder,
                self.settings,
                self.tokens,
                self.learner,
                self.stores,
                self.spaces,
                space,
                caller,
                within,
                file,
            )
            # A write checks the index under the lock, and status may wait for minutes.
            with nullcontext() if writes or operation.name == "status" else space.readers.joined():
                handle = partial(operation.handler, call, request := _changed(request, **resolved))
                response = (
                    logged(space, within, operation.name, request, handle)
                    if isinstance(request, BlockRequest)
                    else handle()
                )
            said = told + resolver.warnings()
            if self.config.notice and view.is_owner and operation.name == "status":
                said.append(self.config.notice)
            if said and hasattr(response, "warnings"):
                return response.model_copy(update={"warnings": response.warnings + said})
            return response

        if isinstance(request, ImportRequest) and not self.spaces.exists(name):
            # Neither a dry run nor a refusal leaves a new space behind.
            with self.spaces.scratch(name, self.scratch_folder()) as space:
                report = run_in(space, _changed(request, dry_run=True))
            if request.dry_run:
                return report
        with self.spaces.use(name, create=view.is_owner and operation.name in _CREATE_SPACES) as space:
            return run_in(space, request)

    def scratch_folder(self) -> Path:
        """In the home, which is private and has the room. A start empties it."""
        (folder := self.folder / _SCRATCH).mkdir(0o700, exist_ok=True)
        return folder

    def most_bytes(self, view: View) -> int:
        """In one request of this caller's."""
        return limits.REQUEST_BYTES if view.is_owner else view.max_request_bytes or self.settings.max_request_bytes

    def close(self) -> None:
        self.learner.close()
        self.embedding.close()
        self.spaces.close()
        self.stores.close()
        self._lock.release()


def _changed(request: Q, **fields: Any) -> Q:
    """Without validating again what has been validated."""
    request = copy.copy(request)
    vars(request).update(fields)
    return request


def _redacted_fields(request: Request, view: View) -> dict[str, Any]:
    """Return the fields that redaction changes, as it leaves them."""
    # The owner's text has the secrets that the page already has, so it is redacted where the page is at hand.
    replaces = view.is_owner and isinstance(request, WriteRequest) and request.kind == "replace"
    kept = (*_ADDRESSES, "content") if replaces else _ADDRESSES
    fields = {name: value for name, value in vars(request).items() if value and name not in kept}
    return {name: safe for name, value in fields.items() if (safe := redact_value(value, name)) != value}
