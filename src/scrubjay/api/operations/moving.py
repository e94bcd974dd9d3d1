"""Operations that move memory."""

from scrubjay.api.projects import aliases
from scrubjay.api.registry import Call, operation
from scrubjay.domain.transfer import (
    ExportRequest,
    ImportRequest,
    ImportResponse,
    Manifest,
    ReplayRequest,
    ReplayResponse,
)
from scrubjay.recall import replay as replaying
from scrubjay.recall.unasked import folder_rules


@operation("own", file="answer")
def export(call: Call, request: ExportRequest) -> Manifest:
    """Write a space, a project or an episode as one zip."""
    from scrubjay.transfer import exporting

    assert call.file
    shown = {} if request.episode or not request.private else aliases(call.space)
    shown = {alias: project for alias, project in shown.items() if not call.view.excludes(project)}
    known = {alias: project for alias, project in shown.items() if request.project in (None, project)}
    settings: dict[str, object] = {"aliases": known, "redacted": call.settings.redact}
    is_whole = request.private and not request.episode and request.project is None
    if is_whole and (rules := folder_rules(call.space.store.ledger)):
        settings["folders"] = rules
    return exporting.export(call.space, call.view, request, call.file, settings)


@operation("own", file="body")
def import_(call: Call, request: ImportRequest) -> ImportResponse:
    """Bring in an archive or another system's memory, all or nothing. Doing it again changes nothing."""
    from scrubjay.transfer.importing import import_file

    assert call.file
    report = import_file(call.space, call.view, request, call.file, call.settings.redact)
    if not request.dry_run:
        call.learner.notice(call.space)
    return report


@operation("read")
def replay(call: Call, request: ReplayRequest) -> ReplayResponse:
    """List an episode's steps with the changes that they caused."""
    return replaying.replay(call.space, call.view, request)
