"""Operations that look after a space and its access."""

from scrubjay.api import folders, keeping_out
from scrubjay.api.projects import change_alias, list_projects
from scrubjay.api.registry import Call, operation
from scrubjay.api.spaces import DEFAULT_SPACE
from scrubjay.domain.access import (
    AliasRequest,
    AliasResponse,
    NewTokenRequest,
    NewTokenResponse,
    RevokeRequest,
    TokensRequest,
    TokensResponse,
)
from scrubjay.domain.errors import Invalid
from scrubjay.domain.injections import InjectedRequest, InjectedResponse, InjectRequest, InjectResponse
from scrubjay.domain.keeping_out import ExcludeRequest, ExcludeResponse, PauseRequest, PauseResponse
from scrubjay.domain.places import ProjectsRequest, ProjectsResponse, SpacesRequest, SpacesResponse
from scrubjay.domain.status import InitRequest, ReindexRequest, StatusRequest, StatusResponse
from scrubjay.learn.paused import held_pauses
from scrubjay.recall import injections
from scrubjay.recall import status as reporting
from scrubjay.write import adopt


@operation("read", tool=True, also=["GET status"])
def status(call: Call, request: StatusRequest) -> StatusResponse:
    """Show what memory holds, and whether its index is healthy and up to date."""
    answer = reporting.status(call.space, call.view, call.learner.model_view, request.wait)
    answer.daily_tokens = call.learner.daily_tokens
    answer.injected = injections.weeks_totals(call.space, call.view, request.project)
    answer.warnings += filter(None, [call.space.store.injections.problem])
    try:
        answer.paused = held_pauses(call.space, call.home).current if call.view.is_owner else None
    except Invalid as error:
        answer.warnings.append(error.message)
    return answer


@operation("read")
def injected(call: Call, request: InjectedRequest) -> InjectedResponse:
    """Show the last blocks that went into agents' prompts: when, where and at what cost."""
    return injections.injected(call.space, call.view, request)


@operation("own")
def inject(call: Call, request: InjectRequest) -> InjectResponse:
    """Let a folder of your pages into projects' prompts, or keep it out of all prompts."""
    return folders.inject(call.space, request)


@operation("own")
def reindex(call: Call, request: ReindexRequest) -> StatusResponse:
    """Rebuild the index from the files. Embedding follows in the background."""
    call.space.rebuild()
    call.space.catch_up()
    return reporting.status(call.space, call.view, call.learner.model_view)


@operation("own")
def init(call: Call, request: InitRequest) -> StatusResponse:
    """Set up a space, or adopt a folder of Markdown as its pages. The folder's files are not changed."""
    if request.pages:
        adopt.adopt(call.space, call.home, request.pages, request.move_pages)
    call.space.catch_up()
    return reporting.status(call.space, call.view, call.learner.model_view)


@operation("tokens", route="auth/new")
def auth_new(call: Call, request: NewTokenRequest) -> NewTokenResponse:
    """Issue a token for one space."""
    return call.tokens.issue(call.view, call.space.name, request)


@operation("tokens", route="auth/list")
def auth_list(call: Call, request: TokensRequest) -> TokensResponse:
    """List the issued tokens."""
    return TokensResponse(tokens=call.tokens.issued(call.view, request.space))


@operation("tokens", route="auth/revoke")
def auth_revoke(call: Call, request: RevokeRequest) -> TokensResponse:
    """Revoke a token at once, and list those that are left."""
    call.tokens.revoke(call.view, request.space, request.name)
    return TokensResponse(tokens=call.tokens.issued(call.view, request.space))


@operation("own")
def alias(call: Call, request: AliasRequest) -> AliasResponse:
    """Keep a project whole after it has moved or gained a remote."""
    return AliasResponse(aliases=change_alias(call.space, request))


@operation("own")
def exclude(call: Call, request: ExcludeRequest) -> ExcludeResponse:
    """Keep a project out for good: it is neither captured nor found. It covers every space, unless one is named."""
    return keeping_out.exclude(call, request)


@operation("own")
def pause(call: Call, request: PauseRequest) -> PauseResponse:
    """Stop capturing conversations in every space, everywhere or in one project. Recall goes on."""
    return keeping_out.set_pause(call, request, paused=True)


@operation("own")
def resume(call: Call, request: PauseRequest) -> PauseResponse:
    """Capture conversations again. What was said in the pause stays out."""
    return keeping_out.set_pause(call, request, paused=False)


@operation("read", also=["GET projects"])
def projects(call: Call, request: ProjectsRequest) -> ProjectsResponse:
    """List the projects that this token may read."""
    return list_projects(call.space, call.view, call.caller)


@operation("read", also=["GET spaces"])
def spaces(call: Call, request: SpacesRequest) -> SpacesResponse:
    """List the spaces that this token may use."""
    if call.view.space:
        return SpacesResponse(spaces=[call.view.space])
    names, unnamed = call.stores.names()
    warnings = [f"The space in {folder} is listed once it has been used by its name." for folder in unnamed]
    return SpacesResponse(spaces=sorted({DEFAULT_SPACE, *names}), warnings=warnings)
