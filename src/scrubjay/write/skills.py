"""Plans a learned skill: its page, the skills that it absorbs and the claims that it shrinks, as one Change."""

from dataclasses import replace

from scrubjay.domain.errors import Rejected
from scrubjay.domain.job import SkillOutcomeRequest
from scrubjay.domain.page import FORGOTTEN
from scrubjay.domain.records import SkillRequest
from scrubjay.domain.view import View
from scrubjay.domain.writes import ChangeRequest
from scrubjay.index.sources import Source
from scrubjay.index.space import Space
from scrubjay.write.claims import new_claim, supersede
from scrubjay.write.draft import parsed, set_frontmatter
from scrubjay.write.grounds import derived_labels, establish, require_room
from scrubjay.write.plan import Plan, open_claim
from scrubjay.write.records import write_our_part
from scrubjay.write.subjects import route

_SUCCESS_GAIN, _FAILURE_LOSS = 0.25, -0.5


def _skill(space: Space, view: View, name: str) -> Source:
    named = [s for s in space.index.sources.named(name) if s.header.type == "skill" and s.header.status != FORGOTTEN]
    if not (visible := [source for source in named if view.allows(source.header.labels)]):
        raise Rejected("skill_not_found", f"There is no skill {name!r}.")
    return max(visible, key=lambda source: source.header.labels.project is not None)


def plan_skill(space: Space, view: View, request: SkillRequest) -> Plan:
    plan = Plan.begin(space, view, "skill", request)
    grounds = establish(plan, request)
    absorbed = [_skill(space, view, name) for name in dict.fromkeys(request.merges) if name != request.name]
    labels = derived_labels(plan, request, [*grounds.labels, *(source.header.labels for source in absorbed)])
    if any(source.header.labels != labels for source in absorbed):
        raise Rejected("labels_differ", "Only skills of one project and sensitivity can be merged.")
    edit = plan.open_route(route(space, view, request.name, "skill", labels, "skill"))
    edits = [edit, *(plan.edit(source.path, labels) for source in absorbed)]
    plan.alters_handwork = any(
        page.before is not None and not parsed(page).frontmatter.flag("learned") for page in edits
    )
    set_frontmatter(edit, {"name": request.name, "description": request.description, "learned": True})
    write_our_part(edit, [*request.body.replace("<!--", "&lt;!--").splitlines(), ""])
    for old in edits[1:]:
        set_frontmatter(old, {"status": FORGOTTEN, "superseded_by": edit.path})
    for claim_id in dict.fromkeys(request.covers):
        draft, claim = open_claim(plan, claim_id)
        require_room(plan, replace(request, project=None), draft.edit.labels, [labels])
        pointer = new_claim(
            plan, f"For this, follow the skill [[{edit.path.removesuffix('.md')}|{request.name}]].", grounds
        )
        supersede(
            plan,
            draft,
            [claim],
            replace(pointer, kind=claim.kind, key=claim.key, since=plan.change.at, src=()),
            replace(grounds, cited=[]),
        )
        plan.alters_handwork |= claim.by == "user"
    plan.claim = None
    return plan.finish()


def plan_outcome(outcome: SkillOutcomeRequest, space: Space, view: View, request: ChangeRequest) -> Plan:
    plan, skill = Plan.begin(space, view, "skill_outcome", request), _skill(space, view, outcome.name)
    plan.path, plan.result = skill.path, "revised"
    event, amount = ("reinforced", _SUCCESS_GAIN) if outcome.success else ("penalized", _FAILURE_LOSS)
    plan.note(skill.path, skill.path, event, salience=amount)
    return plan
