"""Operations that pack memory for a prompt."""

from dataclasses import replace

from scrubjay.api.projects import aliases, asked_from, narrowed
from scrubjay.api.registry import Call, operation
from scrubjay.domain.blocks import (
    ActiveMemoryCall,
    ActiveMemoryResponse,
    BlockRequest,
    BlockResponse,
    CuesRequest,
    CuesResponse,
    GraphRequest,
    GraphResponse,
    InspectRequest,
    InspectResponse,
    KnownFixRequest,
    ProjectionRequest,
    ProjectionResponse,
    ResearchRequest,
    ResearchResponse,
    WakeRequest,
)
from scrubjay.domain.context import Scope
from scrubjay.hosts.caps import budget_for
from scrubjay.learn.digests import cited_lines
from scrubjay.learn.loop import ModelError, as_data
from scrubjay.recall.contexts import active, fixes, index_cues, projection
from scrubjay.recall.contexts import graph as walking
from scrubjay.recall.contexts import wake as waking
from scrubjay.recall.contexts.items import Asking
from scrubjay.recall.contexts.pack import Item
from scrubjay.recall.jobs import job_counts
from scrubjay.write import research as researching
from scrubjay.write.proposals import count_pending


def _asking(call: Call, request: BlockRequest, scope: Scope | None = None) -> Asking:
    return Asking.of(call.space, call.view, request, call.settings.profiles, scope)


def _notice(call: Call) -> str:
    """Return a line on what waits for the user. Work that merely waits for a model is the usual state of things."""
    notes, jobs = [], job_counts(call.space, call.view, call.learner.model_view)
    if waiting := count_pending(call.space, call.view):
        notes.append(f"Proposals waiting for review: {waiting} (`scrubjay proposals list`).")
    if jobs["failed"] or jobs["retrying"]:
        notes.append("Learning is stalled (`scrubjay jobs list`).")
    return " ".join(notes)


@operation("read", tool=True)
def wake(call: Call, request: WakeRequest) -> BlockResponse:
    """Load standing context and where work last stopped. Use it once at the start, and after compaction."""
    return waking.wake(_asking(call, request), request, _notice(call))


@operation("read", tool=True)
def active_memory(call: Call, request: ActiveMemoryCall) -> ActiveMemoryResponse:
    """Recall what bears on a prompt, as a small block. It is empty if nothing does."""
    if request.budget_tokens is None:
        request = replace(request, budget_tokens=budget_for(request.agent, call.settings.hook_tokens))
    return active.active_memory(_asking(call, request, request.scope), request)


@operation("read")
def known_fix(call: Call, request: KnownFixRequest) -> BlockResponse:
    """Recall how a failed command's error was diagnosed and fixed before. The block is empty if it never was."""
    return fixes.known_fix(_asking(call, request), request)


@operation("read")
def cues(call: Call, request: CuesRequest) -> CuesResponse:
    """List memory's pages as a MEMORY.md index: all of them, or those that bear on a prompt."""
    return index_cues.cues(_asking(call, request), request)


@operation("read")
def graph(call: Call, request: GraphRequest) -> GraphResponse:
    """Recall the best matches with their neighbours and relations."""
    if request.projects:
        views = [narrowed(call.view, aliases(call.space), project, None) for project in request.projects]
        projects = frozenset(project for view in views for project in view.projects or ())
        call = replace(call, view=replace(call.view, projects=projects))
    return walking.graph(_asking(call, request), request)


@operation("read")
def project(call: Call, request: ProjectionRequest) -> ProjectionResponse:
    """Build a system prompt's memory block within a number of characters, with an audit."""
    return projection.project(_asking(call, request), request, call.settings.skill_folders)


@operation("read")
def inspect(call: Call, request: InspectRequest) -> InspectResponse:
    """Show a projection with the space's health and, to the owner, what was withheld."""
    view = call.view
    if request.as_token:
        view.require("own", "Inspecting as another token")
        theirs = call.tokens.view_named(request.as_token, call.space.name)
        if request.project is None:
            request = replace(request, project=asked_from(theirs))
        view = narrowed(theirs, aliases(call.space), request.project, request.max_sensitivity)
    asking = Asking.of(call.space, view, request, call.settings.profiles)
    return projection.inspect(asking, request, call.settings.skill_folders, call.view, call.learner.model_view)


@operation("write", tool=True)
def research(call: Call, request: ResearchRequest) -> ResearchResponse:
    """Gather a cited report on a question from several searches and links, and save it as a page."""

    def synthesize(items: list[Item], warnings: list[str]) -> list[str]:
        if not (call.learner.model and request.synthesize):
            return []
        with call.space.lock:
            sources, allows = call.space.index.sources.by_path, call.learner.model_view.allows
            sent = [item for item in items if item.path in sources and allows(sources[item.path].header.labels)]
        if held := len(items) - len(sent):
            warnings.append(f"Sources held back from the synthesis, as private or above model_sensitivity: {held}.")
        if not sent:
            return []
        talk = cited_lines("synthesis", f"Question: {as_data([request.question])}", sent)
        try:
            return [line for _, line in call.learner.talk_now(call.space, talk)]
        except ModelError as error:
            warnings.append(f"There is no synthesis. {error}")
            return []

    return researching.research(call.space, call.view, request, synthesize)
