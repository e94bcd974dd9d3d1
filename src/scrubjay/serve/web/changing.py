"""The pages and forms that change memory or its settings."""

import difflib
from typing import Any
from urllib.parse import quote, urlencode

from pydantic import SecretStr
from starlette.responses import FileResponse

from scrubjay.domain.claim import MARK
from scrubjay.domain.errors import Invalid, ScrubjayError
from scrubjay.domain.page import is_page_path, stem_of
from scrubjay.domain.redaction import redact
from scrubjay.domain.text import content_hash
from scrubjay.domain.zones import day, in_zone
from scrubjay.hosts import HOSTS
from scrubjay.hosts.installed import last_call, recorded
from scrubjay.index.frontmatter import read_frontmatter
from scrubjay.serve.scratch import scratch_file
from scrubjay.serve.web.markup import wiki_url
from scrubjay.serve.web.visit import Page, Visit, route
from scrubjay.write.rewrite import redactions

_FROM_THE_WEB = {"origin_surface": "web", "allow_canonical": True}


def _after(url: str, answer: Any) -> str:
    """Go on to this address, which then offers to undo the change."""
    if answer.proposal_id:
        return "/app/proposals"
    if getattr(answer, "result", None) == "rejected":
        raise Invalid("rejected", answer.message)
    return f"{url}{'&' if '?' in url else '?'}{urlencode({'done': answer.change_id})}" if answer.change_id else url


@route("GET", "/app/edit")
def editor(visit: Visit) -> Page:
    found = visit.call("get", path=visit["path"]) if visit["path"] else None
    return Page("edit", {name: getattr(found, name, "") for name in ("path", "content", "hash")})


@route("POST", "/app/edit")
def save(visit: Visit) -> Page | str:
    path, content, known = visit["path"], visit["content"], visit["hash"]
    fields: dict[str, Any] = {"kind": "replace", "expected_hash": known}
    if not known:
        path = path.strip() + ".md" * (not is_page_path(path.strip()))
        given = read_frontmatter(content).values
        head = {"title": stem_of(path), "type": "note"}
        fields = {"kind": "create", "frontmatter": {key: value for key, value in head.items() if key not in given}}
    fields["whole_file"] = visit.view.is_owner
    # What was typed is never lost.
    values = {"path": path, "content": content, "hash": known}
    try:
        diff = _redactions(visit, path if known else None, content)
        if diff and visit["accepted"] != (accepted := content_hash(diff.encode())):
            problem = "Nothing was saved. Secrets and <private> text are not stored, so saving again would do this:"
            return Page("edit", values | {"problem": problem, "diff": diff, "accepted": accepted}, 409)
        return _after(wiki_url(path), visit.call("write", target=path, content=content, **fields, **_FROM_THE_WEB))
    except ScrubjayError as error:
        values["problem"] = error.message
        if known and error.status == 404:
            values["problem"] = "This page was deleted while you were editing it."
            # Anyone else's claims would come back as prose, the forgotten ones too.
            if visit.view.is_owner or not MARK.search(content):
                values |= {"hash": "", "problem": f"{values['problem']} Saving makes it anew."}
        elif error.code == "hash_mismatch":
            theirs = visit.call("get", path=path)
            lines = difflib.unified_diff(theirs.content.splitlines(), content.splitlines(), "", "", n=0, lineterm="")
            problem = (
                "This page changed while you were editing it. Nothing was saved. Saving again would do this to it:"
            )
            values |= {"hash": theirs.hash, "problem": problem, "diff": "\n".join(list(lines)[2:])}
        return Page("edit", values, error.status)


def _redactions(visit: Visit, path: str | None, content: str) -> str:
    """As a diff. Lines that the page already has stay as they are."""
    if not visit.home.settings.redact or redact(content) == content:
        return ""
    seen = visit.call("get", path=path).content if path else ""
    return "\n".join(f"-{typed}\n+{kept}" for typed, kept in redactions(seen, content))


@route("POST", "/app/remember")
def remember(visit: Visit) -> str:
    return _after(
        "/app", visit.call("memory_write", content=visit["content"], subject=visit.maybe("subject"), **_FROM_THE_WEB)
    )


@route("POST", "/app/claims/{id}")
def revise(visit: Visit) -> str:
    fields = {"action": "forget"} if visit["action"] == "forget" else {"action": "replace", "content": visit["content"]}
    answer = visit.call("memory_write", claim_id=visit["id"], **fields, **_FROM_THE_WEB)
    return _after(wiki_url(answer.target_path or ""), answer)


@route("POST", "/app/undo")
def undo(visit: Visit) -> str:
    answer = visit.call("undo", change_id=visit["change"], origin_surface="web")
    return _after(f"/app/history?path={quote(answer.target_path)}", answer)


@route("POST", "/app/proposals")
def decide(visit: Visit) -> str:
    if (verdict := visit["verdict"]) not in ("apply", "reject"):
        raise Invalid("invalid_request", "Choose Apply or Reject.")
    answer = visit.call(f"memory_proposal_{verdict}", proposal_id=visit["id"], origin_surface="web")
    return f"/app/proposals?done={answer.change_id}" if answer.change_id else "/app/proposals"


@route("POST", "/app/jobs")
def retry_jobs(visit: Visit) -> str:
    visit.call("jobs_retry")
    return "/app"


@route("GET", "/app/settings")
def settings(visit: Visit) -> Page:
    folder, values = visit.home.folder, {"capabilities": visit.call("capabilities")}
    if "tokens" in visit.view.permissions:
        values["tokens"] = visit.call("auth_list", space=visit.space).tokens
    if visit.view.is_owner:
        values["settings"] = {name: _shown(value) for name, value in visit.home.settings}
        values["hosts"] = {host: (recorded(folder, host), last_call(folder, host)) for host in HOSTS}
        values["paused"] = visit.call("status").paused
    return Page("settings", values | {"config": folder / "config.toml"})


def _shown(value: object) -> str:
    # An address may have a password in it.
    if isinstance(value, SecretStr) or (isinstance(value, str) and "://" in value and ("@" in value or "?" in value)):
        return "(set)"
    return ", ".join(map(str, value)) if isinstance(value, list | dict) else "" if value is None else str(value)


@route("POST", "/app/tokens")
def tokens(visit: Visit) -> Page | str:
    if visit["action"] == "revoke":
        visit.call("auth_revoke", name=visit["name"], space=visit.space)
        return "/app/settings"
    rights = {"read_only": bool(visit["read_only"]), "max_sensitivity": visit.maybe("sensitivity")}
    issued = visit.call("auth_new", name=visit["name"].strip(), projects=visit["project"].split(), **rights)
    return Page("settings", settings(visit).values | {"issued": issued})


@route("POST", "/app/pause")
def pause(visit: Visit) -> str:
    visit.call("pause" if visit["paused"] else "resume")
    return "/app/settings"


@route("POST", "/app/export")
def export(visit: Visit) -> FileResponse:
    with scratch_file(visit.home) as (file, tidy):
        manifest = visit.call("export", file=file, private=bool(visit["private"]))
    with in_zone(visit.zone):
        today = day(manifest.created_at)
    return FileResponse(file, filename=f"scrubjay-{today}.zip", background=tidy)
