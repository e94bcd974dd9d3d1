"""Sets exclusions and pauses. Each space's ledger has its own copy, so that a request need open no other space."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from scrubjay.api.projects import aliases
from scrubjay.api.registry import Call
from scrubjay.api.resolver import Resolver
from scrubjay.api.spaces import DEFAULT_SPACE, Spaces
from scrubjay.client.project import ALL_PROJECTS, git_folder, main_folder, project_of, remote_name
from scrubjay.domain.errors import Invalid, NotFound
from scrubjay.domain.keeping_out import (
    ExcludeRequest,
    ExcludeResponse,
    Exclusion,
    Hidden,
    PauseRequest,
    PauseResponse,
)
from scrubjay.domain.project_names import ProjectNames, is_folder_name, is_full_name
from scrubjay.domain.view import OWNER
from scrubjay.hosts.pauses import EVERYWHERE, Pauses
from scrubjay.index.space import Space
from scrubjay.learn.paused import held_pauses, hold_pauses
from scrubjay.recall.readiness import await_index
from scrubjay.store.exclusions import exclusions, with_exclusions
from scrubjay.store.ledger import EXCLUSIONS, PAUSES
from scrubjay.store.stores import Stores


def prepare_for_write(space: Space, spaces: Spaces, stores: Stores) -> None:
    """Give a new space what the default one keeps out, and follow an excluded folder that has gained a remote."""
    ledger = space.store.ledger
    if not ledger.sequence and space.name != DEFAULT_SPACE and stores.exists(DEFAULT_SPACE):
        with spaces.use(DEFAULT_SPACE) as default:
            inherited = {name: default.store.ledger.settings.get(name) for name in (EXCLUSIONS, PAUSES)}
        with space.writing():
            for name, value in inherited.items():
                if value and name not in ledger.settings:
                    ledger.set(name, value)
    for project, others in exclusions(ledger).items():
        folders = map(Path, filter(is_folder_name, (project, *others)))
        names = {project_of(folder) or project for folder in folders if git_folder(folder)}
        if not names <= {project, *others}:
            _add(space, project, names)


def _add(space: Space, project: str, names: set[str]) -> None:
    with space.writing():
        known = exclusions(space.store.ledger)
        project = next((name for name, others in known.items() if project in others), project)
        known[project] = sorted({*known.get(project, ()), *names} - {project})
        space.store.ledger.set(EXCLUSIONS, json.dumps(known))
        space.store.save_cues(None)


def _remove(space: Space, name: str) -> bool:
    """Returns whether the name was that of an excluded project."""
    with space.writing():
        known, joined = exclusions(space.store.ledger), aliases(space)
        names = {each: project for project, others in known.items() for each in (project, *others)}
        found = {names[each] for each in names if joined.get(each, each) == joined.get(name, name)}
        if not found and len(found := set(ProjectNames(names).ending_in(name))) > 1:
            raise Invalid("project_ambiguous", f"{name!r} fits {' and '.join(sorted(found))}. Give more of its name.")
        if found:
            space.store.ledger.set(EXCLUSIONS, json.dumps({key: known[key] for key in known if key not in found}))
    return bool(found)


def _each_space(call: Call, only: str | None, warnings: list[str]) -> Iterator[Space]:
    """The default space comes first, so that one that is created meanwhile inherits the change."""
    with call.spaces.use(only or DEFAULT_SPACE) as space:
        yield space
    names, unnamed = ([], []) if only else call.stores.names()
    warnings += [f"The space in {folder} is not covered until it has been used by its name." for folder in unnamed]
    for name in sorted(set(names) - {DEFAULT_SPACE}):
        with call.spaces.use(name) as space:
            prepare_for_write(space, call.spaces, call.stores)
            yield space


def _meant(space: Space, name: str, folder: str | None, new_project: bool | None) -> tuple[str, Path | None]:
    """Return the project and its folder. A remote or a folder needs no memory yet, but a typo must protect nothing."""
    if name == ALL_PROJECTS:
        raise Invalid("one_project_needed", "Name one project. `scrubjay pause` stops all capture.")
    if is_folder_name(name) and not (folder or new_project):
        if not (project := project_of(Path(name))):
            raise Invalid("no_project", f"{name} is no project's folder.")
        return project, main_folder(Path(name))
    remote = remote_name(f"https://{name}" if is_full_name(name) else name)
    if remote and is_full_name(remote) and not new_project:
        await_index(space)
        name = name if name in space.index.sources.labels_by_project else remote
    else:
        name = Resolver(space, OWNER, new_project, writes=False).resolve(name)
    return name, Path(folder) if folder else None


def _names_in(folder: Path) -> set[str]:
    """Return the folder, and the projects of the checkouts one or two levels down."""
    inner = [git.parent for pattern in ("*/.git", "*/*/.git") for git in folder.glob(pattern)]
    return {folder.as_posix(), *filter(None, map(project_of, inner))}


def exclude(call: Call, request: ExcludeRequest) -> ExcludeResponse:
    name, folder = request.project, None
    if request.remove and not name:
        raise Invalid("no_project", "Name the project to remove. `scrubjay exclude` lists them.")
    try:
        if name:
            name, folder = _meant(call.space, name, request.folder, request.new_project)
    except NotFound as error:
        if not request.remove:
            advice = "For one that has no memory yet, give its folder, its remote, or --new-project."
            raise NotFound(error.code, f"{error.message.partition(' `scrubjay projects`')[0]} {advice}") from None
    names, was_excluded = _names_in(folder) if folder else set(), False
    answer, listed = ExcludeResponse(excluded=[], hidden=[]), dict[str, list[str]]()
    for space in _each_space(call, request.space, answer.warnings):
        if name and request.remove:
            was_excluded |= _remove(space, name)
        elif name:
            _add(space, name, names)
        listed |= exclusions(space.store.ledger)
        answer.hidden += _hidden(space)
    if request.remove and not was_excluded:
        raise NotFound("not_excluded", f"{name!r} is not excluded. `scrubjay exclude` lists what is.")
    answer.excluded = [Exclusion(project=project, also=others) for project, others in sorted(listed.items())]
    return answer


def _hidden(space: Space) -> list[Hidden]:
    view, joined, counts = with_exclusions(OWNER, space.store.ledger), aliases(space), Counter[tuple[str, bool]]()
    if view.excluded:
        await_index(space)
        with space.lock:
            for source in space.index.sources:
                if (project := source.header.labels.project) and view.excludes(project):
                    counts[joined.get(project, project), source.episode is None] += 1
    return [
        Hidden(space=space.name, project=project, episodes=counts[project, False], pages=counts[project, True])
        for project in sorted({project for project, _ in counts})
    ]


def set_pause(call: Call, request: PauseRequest, paused: bool) -> PauseResponse:
    where, folder = EVERYWHERE, None
    if request.project not in (None, EVERYWHERE):
        where, folder = _meant(call.space, request.project or "", request.folder, request.new_project)
    (noted := Pauses.of_home(call.home)).set(where, folder, paused)
    noted.save(call.home)
    answer = PauseResponse(paused=[])
    for space in _each_space(call, None, answer.warnings):
        with space.writing():
            (pauses := held_pauses(space, call.home)).set(where, folder, paused)
            hold_pauses(space, pauses)
        answer.paused = list(dict.fromkeys([*answer.paused, *pauses.current]))
    return answer
