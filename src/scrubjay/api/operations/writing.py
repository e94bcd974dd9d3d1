"""Operations that write."""

from dataclasses import replace

from scrubjay.api.registry import Call, operation
from scrubjay.api.scoping import view_of_target
from scrubjay.domain.episode import IngestRequest, IngestResponse
from scrubjay.domain.records import RecordRequest
from scrubjay.domain.review import (
    Proposal,
    ProposalRequest,
    ProposalsRequest,
    ProposalsResponse,
    ProposeRequest,
    ProposeResponse,
    VerdictRequest,
    VerdictResponse,
)
from scrubjay.domain.writes import (
    CandidatesRequest,
    CandidatesResponse,
    ChangeResponse,
    ForgetRequest,
    MemoryWriteRequest,
    MemoryWriteResponse,
    PurgeRequest,
    PurgeResponse,
    ReviseRequest,
    UndoRequest,
    WriteRequest,
    WriteResponse,
)
from scrubjay.recall.read import copies_of
from scrubjay.recall.unasked import reach_of
from scrubjay.write import claims, paths, proposals, steps
from scrubjay.write import purge as purging
from scrubjay.write.candidates import consider
from scrubjay.write.forgetting import plan_forget
from scrubjay.write.records import plan_record
from scrubjay.write.revisions import plan_revision
from scrubjay.write.submit import submit
from scrubjay.write.undo import plan_undo


@operation("write", tool=True)
def memory_write(call: Call, request: MemoryWriteRequest) -> MemoryWriteResponse:
    """Remember one lasting statement about a subject. Use it when the user asks you to remember something, a decision
    is made or a project's state changes. Correct or drop a claim with replace or forget."""
    answer = claims.memory_write(call.space, call.view, request)
    if answer.claim_id and request.action != "forget":
        with call.space.lock:
            for page, row in copies_of(call.space, call.view, answer.claim_id)[:1]:
                answer.project, answer.reach = page.header.labels.project, reach_of(call.space, page, row)
    if request.everywhere and answer.reach == "personal":
        answer.warnings.append(
            "It is about a person or private life, so projects find it only by searching. The user can give it to"
            f" them all with `scrubjay revise pin {answer.claim_id}`."
        )
    return answer


@operation("write", tool=True, route="memory-proposals")
def memory_propose(call: Call, request: ProposeRequest) -> ProposeResponse:
    """Like memory_write, but it waits for review. Use it when unsure, or for a canonical page."""
    return proposals.propose(call.space, call.view, request)


@operation("read", tool=True, route="memory-proposals/list", also=["GET memory-proposals"])
def memory_proposals(call: Call, request: ProposalsRequest) -> ProposalsResponse:
    """List proposals."""
    return proposals.list_proposals(call.space, call.view, request)


@operation("read", tool=True, route="memory-proposals/get", also=["GET memory-proposals/{proposal_id}"])
def memory_proposal_get(call: Call, request: ProposalRequest) -> Proposal:
    """Show a proposal, with its diff and risks."""
    return proposals.get_proposal(call.space, call.view, request)


@operation("review", tool=True, route="memory-proposals/apply", also=["POST memory-proposals/{proposal_id}/apply"])
def memory_proposal_apply(call: Call, request: VerdictRequest) -> VerdictResponse:
    """Apply a proposal, unless its target has changed. Needs the review permission."""
    return proposals.apply_proposal(call.space, call.view, request)


@operation("write", tool=True, route="memory-proposals/reject", also=["POST memory-proposals/{proposal_id}/reject"])
def memory_proposal_reject(call: Call, request: VerdictRequest) -> VerdictResponse:
    """Reject a proposal. Another's needs the review permission."""
    return proposals.reject_proposal(call.space, call.view, request)


@operation("write", tool=True)
def write(call: Call, request: WriteRequest) -> WriteResponse:
    """Write Markdown to an exact path. Prefer memory_write, and get a page before you replace it."""
    return paths.write(call.space, call.view, request, call.settings.redact)


@operation("write")
def forget(call: Call, request: ForgetRequest) -> ChangeResponse:
    """Hide a claim, a page, a turn, a conversation or a project, with its copies. undo brings it back."""
    view = view_of_target(call.space, call.view, request.target)
    return submit(call.space, view, request, plan_forget).response()


@operation("write", tool=True)
def purge(call: Call, request: PurgeRequest) -> PurgeResponse:
    """Erase a target and its copies for good. Prefer forget. Preview first, then give a reason and its hash."""
    call.space.store.require_pages()
    return purging.purge(call.space, view_of_target(call.space, call.view, request.target), request)


@operation("write")
def revise(call: Call, request: ReviseRequest) -> ChangeResponse:
    """Supersede, fork, merge, retract, contest, reinforce, penalize or pin a claim."""
    return submit(call.space, call.view, request, plan_revision).response()


@operation("write")
def record(call: Call, request: RecordRequest) -> ChangeResponse:
    """Write working state, an entity, a procedure, a plan graph or a relation from its fields."""
    return submit(call.space, call.view, request, plan_record).response()


@operation("write")
def candidates(call: Call, request: CandidatesRequest) -> CandidatesResponse:
    """Have the gate accept, hold or reject each of a batch of claims."""
    return consider(call.space, call.view, request)


@operation("write")
def undo(call: Call, request: UndoRequest) -> ChangeResponse:
    """Restore what a change replaced, unless later edits overlap it."""
    return submit(call.space, call.view, replace(request, allow_canonical=True), plan_undo).response()


@operation("write")
def ingest(call: Call, request: IngestRequest) -> IngestResponse:
    """Append steps to an episode. Sending a step again changes nothing."""
    return steps.ingest(call.space, call.view, request)
