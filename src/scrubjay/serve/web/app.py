"""Routes a browser's requests: signs it in, checks each form's CSRF token, and renders under a strict CSP."""

import hmac
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import parse_qsl, unquote

import jinja2
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Mount, Route, Router
from starlette.staticfiles import StaticFiles
from starlette.types import Receive, Scope, Send

from scrubjay import __version__
from scrubjay.api.home import Home
from scrubjay.domain.episode import field_text
from scrubjay.domain.errors import Forbidden, Invalid, NotFound, ScrubjayError, Unauthenticated
from scrubjay.domain.machine_zone import ZONE_HEADER
from scrubjay.domain.zones import clock, day, in_zone, zone_named
from scrubjay.serve.guard import is_loopback, limited
from scrubjay.serve.reporting import Metrics
from scrubjay.serve.web import changing, markup, reading  # noqa: F401
from scrubjay.serve.web.sessions import SESSION_SECONDS, Session, Sessions
from scrubjay.serve.web.visit import ROUTES, Handler, Page, Visit

_HERE = Path(__file__).parent
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self';"
    " connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_LOGIN_BYTES, _RESCUED_BYTES = 4096, 1 << 20
# Other servers on this machine get a cookie too, whatever their port, but only on these paths.
_COOKIE_PATHS = ("/app", "/wiki")


class WebApp:
    def __init__(self, home: Home, metrics: Metrics) -> None:
        self._home, self._metrics, self._sessions = home, metrics, Sessions(home)
        loader = jinja2.FileSystemLoader(_HERE / "templates")
        self._templates = jinja2.Environment(
            loader=loader, autoescape=True, auto_reload=False, trim_blocks=True, lstrip_blocks=True
        )
        helpers = ("wiki_url", "step_url", "highlighted", "diff_lines", "name_of", "call_text")
        self._templates.globals |= {name: getattr(markup, name) for name in helpers}
        self._templates.globals |= {"version": __version__, "page_size": reading.PAGE_SIZE}
        self._templates.filters |= {"text": field_text, "day": day, "clock": clock}
        self._router = Router(
            [
                Route("/", lambda request: RedirectResponse("/app")),
                Mount("/app/static", StaticFiles(directory=_HERE / "static")),
                Route("/app/login", self._login, methods=["GET", "POST"]),
                Route("/app/logout", self._endpoint(self._logout), methods=["POST"]),
                Route("/app/space", self._endpoint(self._switch_space), methods=["POST"]),
                *(Route(path, self._endpoint(handler), methods=[method]) for method, path, handler in ROUTES),
            ]
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self._router(scope, receive, send)
        except HTTPException:
            await self._failure(NotFound("not_found", "There is no such page."), None)(scope, receive, send)
        except ScrubjayError as error:
            await self._failure(error, None)(scope, receive, send)

    def _render(self, page: Page, visit: Visit | None, path: str = "") -> Response:
        with in_zone(visit.zone if visit else None):
            text = self._templates.get_template(f"{page.template}.html").render(visit=visit, here=path, **page.values)
        return HTMLResponse(text, page.status, _HEADERS)

    def _failure(self, error: ScrubjayError, visit: Visit | None, typed: str = "") -> Response:
        return self._render(Page("error", {"error": error, "typed": typed}, error.status), visit)

    async def _form(self, request: Request, limit: int) -> dict[str, str]:
        body = await Request(request.scope, limited(request, request.receive, limit)).body()
        try:
            fields = parse_qsl(body.decode(errors="replace"), keep_blank_values=True, max_num_fields=100)
            return {name: value.replace("\r\n", "\n") for name, value in fields}
        except ValueError:
            raise Invalid("invalid_request", "That form has too many fields.") from None

    def _endpoint(self, handler: Handler) -> Callable[[Request], Awaitable[Response]]:
        def answer(request: Request, visit: Visit) -> Response:
            try:
                with self._metrics.request("web", f"web {handler.__name__}", visit.view):
                    sent = visit["csrf"].encode()
                    if request.method == "POST" and not hmac.compare_digest(sent, visit.session.csrf.encode()):
                        raise Forbidden("csrf_failed", "That form is not from this session. Reload the page.")
                    result = handler(visit)
            except ScrubjayError as error:
                return self._failure(error, visit, visit["content"] * (request.method == "POST"))
            if isinstance(result, Session):
                return self._signed_in(request, result)
            if isinstance(result, Page):
                return self._render(result, visit, request.url.path)
            if isinstance(result, str) and visit.was_redacted:
                result += f"{'&' if '?' in result else '?'}redacted=1"
            return RedirectResponse(result, 303) if isinstance(result, str) else result

        async def endpoint(request: Request) -> Response:
            found = await run_in_threadpool(self._sessions.find, request.cookies.get(self._sessions.cookie, ""))
            posted = request.method == "POST"
            if not found:
                if posted and (typed := (await self._form(request, _RESCUED_BYTES)).get("content")):
                    return self._failure(
                        Unauthenticated("signed_out", "You are signed out. Nothing was saved."), None, typed
                    )
                return RedirectResponse("/app/login", 303)
            session, view = found
            fields = await self._form(request, self._home.most_bytes(view)) if posted else dict(request.query_params)
            visit = Visit(self._home, view, session, fields | request.path_params, self._zone(request))
            return await run_in_threadpool(answer, request, visit)

        return endpoint

    def _zone(self, request: Request) -> str | None:
        """A cookie that names no zone is passed over, as it would otherwise spoil every page."""
        with suppress(Invalid):
            zone_named(name := unquote(request.cookies.get(ZONE_HEADER, "")))
            return name
        return self._home.settings.timezone

    async def _login(self, request: Request) -> Response:
        page = Page("login", {"has_password": bool(self._home.settings.web_password)})
        try:
            if request.method == "POST":
                secret = (await self._form(request, _LOGIN_BYTES)).get("secret", "")
                session = await run_in_threadpool(self._sessions.by_secret, secret, self._address(request))
            elif request.method == "GET" and (code := request.query_params.get("code")):
                session = await run_in_threadpool(self._sessions.by_link, code, request.query_params.get("space"))
            else:
                return self._render(page, None)
        except ScrubjayError as error:
            return self._render(Page("login", page.values | {"problem": error.message}, error.status), None)
        return self._signed_in(request, session)

    def _address(self, request: Request) -> str:
        """The last hop is the one that our own proxy added."""
        forwarded = ",".join(request.headers.getlist("x-forwarded-for")) if self._home.settings.behind_proxy else ""
        return forwarded.rpartition(",")[2].strip() or (request.client.host if request.client else "")

    def _signed_in(self, request: Request, session: Session) -> Response:
        response, cookie = RedirectResponse("/app", 303, _HEADERS), self._sessions.sealed(session)
        secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
        secure = secure or (self._home.settings.behind_proxy and not is_loopback(request.url.hostname or ""))
        for path in _COOKIE_PATHS:
            response.set_cookie(self._sessions.cookie, cookie, SESSION_SECONDS, path=path, secure=secure, httponly=True)
        return response

    def _logout(self, visit: Visit) -> str:
        self._sessions.end(visit.session)
        return "/app/login"

    def _switch_space(self, visit: Visit) -> Session:
        return visit.session._replace(space=visit.call("status", space=visit.maybe("space") or "default").space)
