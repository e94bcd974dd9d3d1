"""Operations of a host's lifecycle, and of the jobs that learn from it."""

import time
from dataclasses import replace
from functools import partial
from typing import cast

from scrubjay.api.projects import aliases
from scrubjay.api.registry import REGISTRY, Call, operation, operations_for
from scrubjay.domain.blocks import ActiveMemoryRequest, CuesRequest
from scrubjay.domain.errors import Conflict, NotFound
from scrubjay.domain.job import (
    CapabilitiesRequest,
    CapabilitiesResponse,
    CaptureRequest,
    CompactRequest,
    CompactResponse,
    DreamRequest,
    DreamResponse,
    IdleRequest,
    IdleResponse,
    JobsRequest,
    JobsResponse,
    LearnRequest,
    PromptBuildRequest,
    PromptBuildResponse,
    ReplyRequest,
    RetryRequest,
    RunRequest,
    SessionEndRequest,
    SkillOutcomeRequest,
    SkillsRequest,
    SkillsResponse,
    TakeRequest,
    TakeResponse,
    TurnEndRequest,
    TurnEndResponse,
)
from scrubjay.domain.writes import ChangeRequest, ChangeResponse
from scrubjay.hosts.transcripts import episode_name, of_records
from scrubjay.learn import capture as capturing
from scrubjay.learn import dream as dreaming
from scrubjay.learn.model import REJECTS_TOOLS
from scrubjay.recall.contexts.active import active_memory
from scrubjay.recall.contexts.index_cues import cues
from scrubjay.recall.contexts.items import Asking
from scrubjay.recall.contexts.skills import general_skills, routes_block, skill_routes
from scrubjay.recall.episodes import newest_episodes, step_rows, visible_episode
from scrubjay.recall.jobs import list_jobs
from scrubjay.recall.readiness import await_index
from scrubjay.write.skills import plan_outcome
from scrubjay.write.submit import submit

_NO_MODEL = "No model is configured, so this work waits for one or for a lender."
_HELD = "Held jobs are about text that no model may see. They run once the setting model_sensitivity is raised to it."
_POLL_SECONDS = 0.02


@operation("read")
def prompt_build(call: Call, request: PromptBuildRequest) -> PromptBuildResponse:
    """Get what a host adds to a prompt: stable rules, and this turn's cues, skill routes and recall."""
    request = replace(request, session_id=request.episode or request.session_id)
    asking = Asking.of(call.space, call.view, request, call.settings.profiles)
    listing = cues(asking, CuesRequest(query=request.prompt, max_lines=request.max_lines, max_bytes=request.max_bytes))
    recall = active_memory(
        asking,
        ActiveMemoryRequest(
            prompt=request.prompt,
            session_id=request.session_id,
            budget_tokens=request.budget_tokens,
            include_wake=False,
            compacted=request.compacted,
        ),
    )
    with call.space.lock:
        routes = skill_routes(call.space, call.view, request.prompt, asking.unasked) if asking.profile.recall else []
    routed = routes_block(call.space, routes)
    block = "\n".join(filter(None, (listing.block, routed.block, recall.block)))
    return PromptBuildResponse(
        rules=listing.rules,
        block=block,
        cues=listing.block,
        recall=recall.block,
        skills=routes,
        sources=list(dict.fromkeys([*listing.sources, *routed.sources, *recall.sources])),
        warnings=recall.warnings,
    )


@operation("write")
def turn_end(call: Call, request: TurnEndRequest) -> TurnEndResponse:
    """Store a turn's steps, and queue learning from them."""
    answer = capturing.turn_end(call.space, call.view, request, call.home, aliases(call.space))
    call.learner.notice(call.space)
    return answer


@operation("write")
def capture(call: Call, request: CaptureRequest) -> TurnEndResponse:
    """End a turn that is given as a host's own records."""
    host, sensitivity = request.host, request.sensitivity
    turn: dict[str, object] = {"steps": of_records(host, request.records), "agent": host, "channel": host}
    turn |= {"project": request.project, "sensitivity": sensitivity}

    def end(moved_to: str | None) -> TurnEndResponse:
        episode = episode_name(host, request.session, sensitivity, moved_to)
        return turn_end(call, cast(TurnEndRequest, REGISTRY["turn_end"].parse(turn | {"episode": episode})))

    try:
        return end(None)
    except Conflict:
        return end(request.project or "")


@operation("write", also=["POST agent-end"])
def session_end(call: Call, request: SessionEndRequest) -> IdleResponse:
    """Note that a conversation or an agent has ended, and dream if that is due."""
    with call.space.writing():
        dreaming.note_ended(call.space, request.episode)
    return idle(call, IdleRequest())


@operation("write")
def idle(call: Call, request: IdleRequest) -> IdleResponse:
    """Dream in the background, if 24 hours or 5 conversations have passed."""
    if request.force:
        call.view.require("review", "Forcing a dream")
    with call.space.writing():
        queued, reason = dreaming.queue_dream(call.space, request.force)
    call.learner.notice(call.space, needs_model=not queued)
    return IdleResponse(dream_queued=queued, reason=reason)


@operation("own")
def dream(call: Call, request: DreamRequest) -> DreamResponse:
    """Tidy memory now and report on its health. The parts that need a model are queued."""
    report = dreaming.dream(call.space)
    call.learner.notice(call.space)
    return report


@operation("own")
def learn(call: Call, request: LearnRequest) -> JobsResponse:
    """Queue learning from imported episodes. This sends them to a model."""
    space = call.space
    await_index(space)
    with space.lock:
        sources = [visible_episode(space, call.view, name) for name in request.episodes]
        sources = sources or [space.index.sources.by_id[number] for number in newest_episodes(space, call.view)[::-1]]
        with space.store.ledger.transaction():
            for source in (source for source in sources if not source.header.labels.sealed):
                name = space.store.jobs.put(
                    space.name,
                    "extract",
                    source.episode or "",
                    source.header.labels,
                    source.header.agent,
                    "It was asked for.",
                )
                space.store.jobs.enrol(name, space.index.rows["step"][step_rows(space, source)].tolist())
    call.learner.notice(space)
    return jobs_list(call, JobsRequest())


@operation("read", route="jobs", also=["GET jobs"])
def jobs_list(call: Call, request: JobsRequest) -> JobsResponse:
    """List jobs, with their scope, reason and last error."""
    answer = list_jobs(call.space, call.view, call.learner.model_view, request.status, request.limit)
    answer.warnings = [_NO_MODEL] * bool(answer.counts["pending"] and not call.learner.model)
    answer.warnings += [_HELD] * bool(answer.counts["held"])
    return answer


@operation("own", route="jobs/retry")
def jobs_retry(call: Call, request: RetryRequest) -> JobsResponse:
    """Put failed jobs back in the queue."""
    with call.space.lock:
        if request.job_id and not call.space.store.jobs.get(request.job_id):
            raise NotFound("job_not_found", f"There is no job {request.job_id!r}. `scrubjay jobs list` shows them.")
        call.space.store.jobs.retry(request.job_id)
    call.learner.notice(call.space, needs_model=False)
    return jobs_list(call, JobsRequest())


@operation("own", route="jobs/run")
def jobs_run(call: Call, request: RunRequest) -> JobsResponse:
    """Run the waiting jobs now, whatever their backoff, and return when none is left to run."""
    space, deadline = call.space, time.monotonic() + request.wait
    space.store.jobs.hasten()
    call.learner.notice(space, needs_model=False)
    while time.monotonic() < deadline:
        due, is_running = call.learner.next_due(space)
        if not is_running and (due is None or due > time.time()):
            break
        time.sleep(_POLL_SECONDS)
    return jobs_list(call, JobsRequest())


@operation("write", route="completions/take")
def completion_take(call: Call, request: TakeRequest) -> TakeResponse:
    """Take a completion to run on your own model."""
    return TakeResponse(completion=call.learner.take(call.space, call.view, request.agent, request.any_agent))


@operation("write", route="completions/reply")
def completion_reply(call: Call, request: ReplyRequest) -> TakeResponse:
    """Post your model's reply to a completion, and take the next."""
    return TakeResponse(completion=call.learner.reply(call.space, call.view, request))


@operation("read")
def skills(call: Call, request: SkillsRequest) -> SkillsResponse:
    """Read the learned skills that belong to no project."""
    return SkillsResponse(skills=general_skills(call.space, call.view))


@operation("write")
def skill_outcome(call: Call, request: SkillOutcomeRequest) -> ChangeResponse:
    """Record whether following a skill worked."""
    return submit(call.space, call.view, ChangeRequest(), partial(plan_outcome, request)).response()


@operation("read", also=["GET capabilities"])
def capabilities(call: Call, request: CapabilitiesRequest) -> CapabilitiesResponse:
    """Say whether this caller gets recall only, the memory loop or the skill loop, and why."""
    ended = call.space.store.jobs.listed(call.view.allows, ("retrying", "failed", "done"))
    model, last_error = call.learner.model, next((job.last_error or "" for job in ended if job.kind != "dream"), "")
    no_learning = {
        "This token cannot write.": "write" not in call.view.permissions,
        "No model is configured, and the caller lends none.": not (model or request.lends_model),
        REJECTS_TOOLS: last_error.startswith(REJECTS_TOOLS) and not request.lends_model,
    }
    no_skills = {
        "learn_skills is off.": not call.learner.learns_skills,
        "The caller sends no tool calls.": not request.captures_tools,
    }
    reasons = [reason for reason, holds in (no_learning | no_skills).items() if holds]
    return CapabilitiesResponse(
        level="recall-only" if any(no_learning.values()) else "memory loop" if reasons else "skill loop",
        reasons=reasons or [f"It learns on {model.name if model else 'the lent model'}."],
        model=model.name if model else None,
        profile=call.settings.profile,
        store=call.space.store.ledger.database.kind,
        search_modes=["bm25", "exact", "recall", *["hybrid", "vector"] * (call.space.embedding.state != "off")],
        surfaces=call.settings.surfaces,
        operations=operations_for(call.view),
    )


@operation("own")
def compact(call: Call, request: CompactRequest) -> CompactResponse:
    """Drop old diffs, finished jobs and applied proposals from the ledger. No memory or evidence is deleted."""
    with call.space.lock:
        call.space.store.injections.erase_changed()
        changes, jobs, proposals = call.space.store.records.compact(time.time() - request.older_than_days * 86_400)
    return CompactResponse(changes=changes, jobs=jobs, proposals=proposals)
