"""The SDK. Its methods are the same in process and over HTTP, and in `Memory` and `AsyncMemory`."""

import asyncio
import inspect
import os
import tempfile
import time
import weakref
from collections.abc import Callable, Coroutine, Iterable, Mapping
from contextlib import ExitStack
from functools import cache, wraps
from pathlib import Path
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, overload

from pydantic import TypeAdapter, ValidationError
from pydantic.dataclasses import rebuild_dataclass
from pydantic_core import PydanticSerializationError, to_json

from scrubjay.client import daemon, packing, step_files
from scrubjay.client.adapters import adapt
from scrubjay.client.catalogue import catalogue
from scrubjay.client.connection import Connection
from scrubjay.client.home import HomeLock, home_folder, home_in_use
from scrubjay.client.project import with_project
from scrubjay.domain import (
    access,
    blocks,
    browsing,
    bundles,
    job,
    keeping_out,
    places,
    review,
    timeline,
    transfer,
    writes,
)
from scrubjay.domain.context import SearchRequest, SearchResponse
from scrubjay.domain.episode import IngestRequest, IngestResponse
from scrubjay.domain.errors import Conflict, Malformed, Unavailable
from scrubjay.domain.injections import InjectedRequest, InjectedResponse, InjectRequest, InjectResponse
from scrubjay.domain.machine_zone import machine_zone
from scrubjay.domain.messages import Request, Response, malformed
from scrubjay.domain.page import GetRequest, GetResponse, LinkRequest, LinkResponse
from scrubjay.domain.records import RecordRequest
from scrubjay.domain.status import InitRequest, ReindexRequest, Restored, StatusRequest, StatusResponse
from scrubjay.domain.view import OWNER
from scrubjay.domain.zones import in_zone

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R", bound=Response)
Folder = str | os.PathLike[str]
Embed = Callable[[list[str]], Any]
Backend = Callable[[str, Request, type[Response], Path | None], Response]

# Another program that has the home open may be about to close it.
_OPEN_SECONDS = 60
_STEPS_PER_READ = 1000
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


class _Method(Generic[P, R]):
    """An operation as a method, whose parameters are its request's fields."""

    def __init__(self, request: Callable[P, Request], response: type[R], operation: str = "") -> None:
        self._request: Any = request
        self._response, self.operation = response, operation

    def __set_name__(self, owner: type, name: str) -> None:
        self.operation = self.operation or name

    @overload
    def __get__(self, memory: None, owner: type) -> Self: ...
    @overload
    def __get__(self, memory: "Memory", owner: type) -> Callable[P, R]: ...
    @overload
    def __get__(self, memory: "AsyncMemory", owner: type) -> Callable[P, Coroutine[Any, Any, R]]: ...
    def __get__(self, memory: "_Operations | None", owner: type) -> Any:
        if memory is None:
            return self
        declared = catalogue()[self.operation]

        def call(*positional: Any, **fields: Any) -> Response:
            if len(positional) > len(declared["positional"]):
                raise TypeError(f"{self.operation}() takes only {declared['positional']} without a name")
            file = fields.pop("file") if declared["file"] else None
            fields = {"space": memory.space, **dict(zip(declared["positional"], positional, strict=False)), **fields}
            if fields.get("pages"):
                fields["pages"] = Path(fields["pages"]).expanduser().absolute()
            fields = {name: os.fspath(v) if isinstance(v, os.PathLike) else v for name, v in fields.items()}
            try:
                with in_zone(memory._zone):
                    request = _adapter(self._request).validate_python(with_project(fields))
            except ValidationError as error:
                raise malformed(error) from None
            if not memory._finalizer.alive:
                raise Unavailable("closed", "This memory is closed.")
            return memory._backend(self.operation, request, self._response, file)

        async def call_async(*positional: Any, **fields: Any) -> Response:
            return await asyncio.to_thread(call, *positional, **fields)

        method = call_async if isinstance(memory, AsyncMemory) else call
        method.__name__, method.__doc__ = self.operation, declared["description"]
        method.__dict__["__signature__"] = _signature(self._request)
        return method


@cache
def _signature(request: Any) -> inspect.Signature:
    rebuild_dataclass(request)
    return inspect.signature(request)


class _Operations:
    search = _Method(SearchRequest, SearchResponse)
    get = _Method(GetRequest, GetResponse)
    link = _Method(LinkRequest, LinkResponse)
    evidence = _Method(bundles.EvidenceRequest, bundles.EvidenceResponse)
    episodes = _Method(timeline.EpisodesRequest, timeline.EpisodesResponse)
    steps = _Method(bundles.StepsRequest, bundles.StepsResponse)
    wake = _Method(blocks.WakeRequest, blocks.BlockResponse)
    active_memory = _Method(blocks.ActiveMemoryCall, blocks.ActiveMemoryResponse)
    known_fix = _Method(blocks.KnownFixRequest, blocks.BlockResponse)
    cues = _Method(blocks.CuesRequest, blocks.CuesResponse)
    graph = _Method(blocks.GraphRequest, blocks.GraphResponse)
    project = _Method(blocks.ProjectionRequest, blocks.ProjectionResponse)
    inspect = _Method(blocks.InspectRequest, blocks.InspectResponse)
    research = _Method(blocks.ResearchRequest, blocks.ResearchResponse)
    memory_write = _Method(writes.MemoryWriteRequest, writes.MemoryWriteResponse)
    remember = _Method(writes.MemoryWriteRequest, writes.MemoryWriteResponse, "memory_write")
    memory_propose = _Method(review.ProposeRequest, review.ProposeResponse)
    memory_proposals = _Method(review.ProposalsRequest, review.ProposalsResponse)
    memory_proposal_get = _Method(review.ProposalRequest, review.Proposal)
    memory_proposal_apply = _Method(review.VerdictRequest, review.VerdictResponse)
    memory_proposal_reject = _Method(review.VerdictRequest, review.VerdictResponse)
    write = _Method(writes.WriteRequest, writes.WriteResponse)
    forget = _Method(writes.ForgetRequest, writes.ChangeResponse)
    purge = _Method(writes.PurgeRequest, writes.PurgeResponse)
    revise = _Method(writes.ReviseRequest, writes.ChangeResponse)
    record = _Method(RecordRequest, writes.ChangeResponse)
    candidates = _Method(writes.CandidatesRequest, writes.CandidatesResponse)
    undo = _Method(writes.UndoRequest, writes.ChangeResponse)
    history = _Method(review.HistoryRequest, review.HistoryResponse)
    why = _Method(review.WhyRequest, review.WhyResponse)
    auth_new = _Method(access.NewTokenRequest, access.NewTokenResponse)
    auth_list = _Method(access.TokensRequest, access.TokensResponse)
    auth_revoke = _Method(access.RevokeRequest, access.TokensResponse)
    alias = _Method(access.AliasRequest, access.AliasResponse)
    exclude = _Method(keeping_out.ExcludeRequest, keeping_out.ExcludeResponse)
    pause = _Method(keeping_out.PauseRequest, keeping_out.PauseResponse)
    resume = _Method(keeping_out.PauseRequest, keeping_out.PauseResponse)
    prompt_build = _Method(job.PromptBuildRequest, job.PromptBuildResponse)
    turn_end = _Method(job.TurnEndRequest, job.TurnEndResponse)
    capture = _Method(job.CaptureRequest, job.TurnEndResponse)
    skills = _Method(job.SkillsRequest, job.SkillsResponse)
    session_end = _Method(job.SessionEndRequest, job.IdleResponse)
    idle = _Method(job.IdleRequest, job.IdleResponse)
    dream = _Method(job.DreamRequest, job.DreamResponse)
    learn = _Method(job.LearnRequest, job.JobsResponse)
    jobs_list = _Method(job.JobsRequest, job.JobsResponse)
    jobs_retry = _Method(job.RetryRequest, job.JobsResponse)
    jobs_run = _Method(job.RunRequest, job.JobsResponse)
    completion_take = _Method(job.TakeRequest, job.TakeResponse)
    completion_reply = _Method(job.ReplyRequest, job.TakeResponse)
    capabilities = _Method(job.CapabilitiesRequest, job.CapabilitiesResponse)
    compact = _Method(job.CompactRequest, job.CompactResponse)
    skill_outcome = _Method(job.SkillOutcomeRequest, writes.ChangeResponse)
    pages = _Method(browsing.PagesRequest, browsing.PagesResponse)
    projects = _Method(places.ProjectsRequest, places.ProjectsResponse)
    spaces = _Method(places.SpacesRequest, places.SpacesResponse)
    activity = _Method(browsing.ActivityRequest, browsing.ActivityResponse)
    replay = _Method(transfer.ReplayRequest, transfer.ReplayResponse)
    _export: Any = _Method(transfer.ExportRequest, transfer.Manifest, "export")
    _import: Any = _Method(transfer.ImportRequest, transfer.ImportResponse, "import")
    ingest = _Method(IngestRequest, IngestResponse)
    status = _Method(StatusRequest, StatusResponse)
    inject = _Method(InjectRequest, InjectResponse)
    injected = _Method(InjectedRequest, InjectedResponse)
    reindex = _Method(ReindexRequest, StatusResponse)
    init = _Method(InitRequest, StatusResponse)

    def __init__(self, backend: Backend, resources: ExitStack, space: str | None, zone: str | None = None) -> None:
        self.space = space
        self._backend = backend
        # The `timezone` that it was opened with, in place of this machine's.
        self._zone = zone
        self._finalizer = weakref.finalize(self, resources.close)

    @classmethod
    def open(
        cls, home: Folder | None = None, *, space: str | None = None, embedder: Embed | None = None, **settings: Any
    ) -> Self:
        """Own a home in this process or, if a daemon owns it, attach to that. `settings` override config.toml."""
        folder = home_folder(home)
        lock, deadline = HomeLock(folder), time.monotonic() + _OPEN_SECONDS
        while not lock.acquire(0.05):
            if found := daemon.find(folder):
                found[0].wire.close()
                if embedder or settings:
                    raise Conflict(
                        "daemon_running",
                        f"A daemon owns {folder}, so this embedder and these settings would be ignored. Leave them out,"
                        " or run `scrubjay stop`.",
                    )
                return cls._over(Connection(lambda: daemon.ensure(folder)), space)
            if time.monotonic() > deadline:
                raise home_in_use(folder)
        return cls._own(lock, ExitStack(), space, embedder, settings)

    @classmethod
    def in_memory(cls, *, space: str | None = None, embedder: Embed | None = None, **settings: Any) -> Self:
        """A memory that lasts until it is closed. It works in a private temporary folder."""
        resources = ExitStack()
        lock = HomeLock(Path(resources.enter_context(tempfile.TemporaryDirectory(prefix="scrubjay-"))))
        lock.acquire()
        return cls._own(lock, resources, space, embedder, {"database_url": None} | settings)

    @classmethod
    def connect(
        cls, url: str | None = None, token: str | None = None, *, space: str | None = None, home: Folder | None = None
    ) -> Self:
        """Use the daemon at `url`, or else the home's own, which is started if need be."""
        return cls._over(daemon.connect(home_folder(home), url, token), space)

    @staticmethod
    def restore(home: Folder | None = None, *, start_empty: bool = False, **settings: Any) -> list[Restored]:
        """Stop the home's daemon, and bring each damaged ledger back from its backup.

        With `start_empty`, one that has no backup begins anew, without its record of what was forgotten.
        """
        from scrubjay.api.restoring import restore

        return restore(home_folder(home), start_empty, settings)

    @classmethod
    def _own(
        cls, lock: HomeLock, resources: ExitStack, space: str | None, embedder: Embed | None, settings: dict[str, Any]
    ) -> Self:
        from scrubjay.api.home import Home

        with resources:
            home = Home(lock, embedder, **settings)
            resources.callback(home.close)
            zone = settings.get("timezone")

            def backend(name: str, request: Request, _: type[Response], file: Path | None) -> Response:
                return home.call(name, OWNER, request, file=file, zone=zone or machine_zone())

            return cls(backend, resources.pop_all(), space, zone)

    @classmethod
    def _over(cls, connection: Connection, space: str | None) -> Self:
        def backend(name: str, request: Request, response: type[Response], file: Path | None) -> Response:
            try:
                body = _adapter(type(request)).dump_json(request, exclude_defaults=True, warnings=False)
            except PydanticSerializationError as error:
                raise Malformed("invalid_request", f"The request is not JSON: {error}") from None
            answer = connection.send(name, body, file)
            # An export's answer is its file.
            return response.model_validate_json(answer) if answer else Response()

        resources = ExitStack()
        resources.callback(connection.close)
        return cls(backend, resources, space)


class Memory(_Operations):
    """Get one from `open`, `in_memory` or `connect`. It is safe for threads."""

    def ingest_trajectory(
        self,
        /,
        steps: Iterable[Mapping[str, Any]],
        adapter: str = "auto",
        episode_id: str = "trajectory",
        append: bool = False,
        **labels: Any,
    ) -> IngestResponse:
        """Add a run's log. Without `append` it is the whole run so far, and adding it again changes nothing."""
        episode = {"episode": episode_id, "steps": adapt(steps, adapter), **labels}
        if not append:
            step_files.number(episode, 0)
        return self._ingest_in_parts(episode)

    def _ingest_in_parts(self, episode: dict[str, Any]) -> IngestResponse:
        answers = [self.ingest(**part) for part, _ in step_files.parts(episode)]
        return answers[-1].model_copy(
            update={
                count: sum(getattr(answer, count) for answer in answers) for count in ("added", "duplicates", "purged")
            }
        )

    def query(
        self,
        /,
        question: str | Mapping[str, Any],
        mode: bundles.BundleMode = "s3mem",
        top_k: int = 24,
        token_budget: int = 768,
        **fields: Any,
    ) -> bundles.EvidenceResponse:
        """`evidence`, where the question may also be a mapping with `question` and `metadata`."""
        if not isinstance(question, str):
            question, fields = question.get("question", ""), {"metadata": question.get("metadata"), **fields}
        fields.setdefault("episode", fields.pop("episode_id", None))
        return self.evidence(str(question), mode=mode, top_k=top_k, token_budget=token_budget, **fields)

    def export(self, /, file: Folder, **fields: Any) -> transfer.Manifest:
        """Write a space, a `project` or an `episode` as one zip. `private=False` leaves private material out."""
        manifest = packing.save_export(Path(file).expanduser(), lambda partial: self._export(file=partial, **fields))
        return transfer.Manifest.model_validate(manifest)

    def import_(self, /, file: Folder, **fields: Any) -> transfer.ImportResponse:
        """Bring in an archive, or another system's folder or JSON, all or nothing. `dry_run=True` only reports."""
        place = Path(file).expanduser()
        with packing.packed(place) as packed:
            report: transfer.ImportResponse = self._import(file=packed, **packing.with_its_project(place, fields))
        return report

    def save_jsonl(self, path: Folder) -> None:
        """Write every episode to one file: a line of its labels, then a line for each step."""
        partial = Path(f"{os.fspath(path)}.partial")
        with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as stream:
            for episode in reversed(self.episodes(limit=100_000, cards=False).episodes):
                stream.write(
                    episode.model_dump_json(exclude={"path", "steps", "last_at", "opening"}, exclude_none=True).encode()
                    + b"\n"
                )
                for offset in range(0, episode.steps, _STEPS_PER_READ):
                    steps = self.steps(episode.episode, offset=offset, limit=_STEPS_PER_READ).steps
                    stream.writelines(to_json(step) + b"\n" for step in steps)
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)

    def load_jsonl(self, path: Folder) -> None:
        """Add the episodes of a file that `save_jsonl` wrote, or of any that `scrubjay ingest` reads."""
        for episode in step_files.read_episodes(os.fspath(path), None) if os.path.getsize(path) else ():
            step_files.number(episode, 0)
            self._ingest_in_parts(episode)

    def close(self) -> None:
        self._finalizer()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _awaited(
    method: Callable[Concatenate[Memory, P], T],
) -> Callable[Concatenate["AsyncMemory", P], Coroutine[Any, Any, T]]:
    @wraps(method)
    async def call(self: "AsyncMemory", /, *positional: P.args, **fields: P.kwargs) -> T:
        blocking = Memory.__new__(Memory)
        vars(blocking).update(vars(self))
        return await asyncio.to_thread(method, blocking, *positional, **fields)

    return call


class AsyncMemory(_Operations):
    """`Memory` with methods to await."""

    ingest_trajectory = _awaited(Memory.ingest_trajectory)
    query = _awaited(Memory.query)
    export = _awaited(Memory.export)
    import_ = _awaited(Memory.import_)
    save_jsonl = _awaited(Memory.save_jsonl)
    load_jsonl = _awaited(Memory.load_jsonl)

    async def close(self) -> None:
        await asyncio.to_thread(self._finalizer)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
