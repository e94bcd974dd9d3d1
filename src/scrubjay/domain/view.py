"""Who is asking, and the one rule that says what they may see."""

from dataclasses import dataclass, field, replace
from typing import Literal, get_args

from scrubjay.domain.errors import Forbidden
from scrubjay.domain.project_names import is_folder_name

Sensitivity = Literal["public", "low", "medium", "high", "hyper"]
SENSITIVITIES: tuple[Sensitivity, ...] = get_args(Sensitivity)
Permission = Literal["read", "write", "review", "relabel", "purge", "tokens", "own"]


@dataclass(frozen=True, slots=True)
class Labels:
    """What decides access to a page or an episode."""

    project: str | None = None
    sensitivity: Sensitivity = "low"
    private_to: str | None = None
    # A label is there but cannot be understood, so only the owner may look.
    sealed: bool = False

    @property
    def level(self) -> int:
        return SENSITIVITIES.index(self.sensitivity)

    @property
    def stated_sensitivity(self) -> Sensitivity:
        """Where only a level can be given, a sealed one is the highest."""
        return "hyper" if self.sealed else self.sensitivity


@dataclass(frozen=True, slots=True)
class View:
    """A caller's rights. None stands for every space, or every project."""

    name: str
    permissions: frozenset[Permission]
    space: str | None
    projects: frozenset[str] | None = None
    personal: bool = True
    ceiling: Sensitivity = "low"
    # Set while a reviewer applies this caller's proposal, and so vouches for its sources.
    reviewed: bool = False
    # In place of the daemon's own limits.
    rate_limit: float | None = None
    max_request_bytes: int | None = None
    # The token whose rate it shares, if another issued it.
    counts_against: str | None = None
    # The names and folders of the projects that the space keeps out, from the owner too.
    excluded: frozenset[str] = frozenset()
    # The token's own view, if a request has narrowed it. What is forgotten is looked for in all of that.
    narrowed_from: "View | None" = field(default=None, compare=False, repr=False)

    @property
    def is_owner(self) -> bool:
        return "own" in self.permissions

    def excludes(self, project: str | None) -> bool:
        """Whether this is an excluded project, or a folder inside one."""
        if not (project and self.excluded):
            return False
        folders = (name for name in self.excluded if project.startswith(f"{name}/"))
        return project in self.excluded or any(map(is_folder_name, folders))

    @property
    def sees_everything(self) -> bool:
        """Whether it is the owner's, at every sensitivity."""
        return self.is_owner and self.ceiling == SENSITIVITIES[-1]

    def allows(self, labels: Labels) -> bool:
        if self.excluded and self.excludes(labels.project):
            return False
        if not self.is_owner and (labels.sealed or labels.private_to not in (None, self.name)):
            return False
        if labels.level > SENSITIVITIES.index(self.ceiling):
            return False
        if labels.project is None:
            return self.personal
        return self.projects is None or labels.project in self.projects

    def narrowed(self, project: str | None, ceiling: Sensitivity | None = None) -> "View":
        """This view, within one project or none (plus personal memory, if it had that), and under a lower ceiling."""
        view = self
        if project == "":
            view = replace(view, projects=frozenset())
        elif project:
            if self.projects is not None and project not in self.projects:
                raise Forbidden("project_not_allowed", f"This token has no access to the project {project!r}.")
            view = replace(view, projects=frozenset([project]))
        if ceiling:
            view = replace(view, ceiling=min(ceiling, self.ceiling, key=SENSITIVITIES.index))
        return view

    def covers(self, other: "View") -> bool:
        """Whether this view has every right of the other."""
        return (
            other.permissions <= self.permissions
            and self.space in (None, other.space)
            and (self.projects is None or (other.projects is not None and other.projects <= self.projects))
            and other.personal <= self.personal
            and SENSITIVITIES.index(other.ceiling) <= SENSITIVITIES.index(self.ceiling)
        )

    def require(self, permission: Permission, act: str) -> None:
        if permission not in self.permissions:
            needs = "the owner's token" if permission == "own" else f"a token with the {permission} permission"
            raise Forbidden("permission_denied", f"{act} needs {needs}.")

    def labels_for_write(
        self, project: str | None, sensitivity: Sensitivity | None, private_to: str | None = None
    ) -> Labels:
        """The labels of a new write. Nobody writes where they could not read."""
        labels = Labels(project or None, sensitivity or min("low", self.ceiling, key=SENSITIVITIES.index), private_to)
        if not self.allows(labels):
            where = f"the project {project!r}" if project else "personal memory (name a project)"
            raise Forbidden(
                "labels_not_allowed", f"This token cannot write to {where} at {labels.sensitivity} sensitivity."
            )
        return labels


def project_excluded(project: str) -> Forbidden:
    return Forbidden(
        "project_excluded",
        f"The project {project!r} is excluded, so nothing of it is stored. Its owner can undo that with"
        " `scrubjay exclude --remove`.",
    )


OWNER = View("owner", frozenset(get_args(Permission)), space=None, ceiling="hyper")


def model_view(ceiling: Sensitivity) -> View:
    """What may be sent to a language model or an embedding endpoint. Nothing private or sealed ever is."""
    # No token can have this name, so no private note is its own.
    return View("a model", frozenset(), space=None, ceiling=ceiling)
