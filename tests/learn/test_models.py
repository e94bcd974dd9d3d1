import json
import threading
import time

import pytest
from scripted import TOKENS, calls, lend, model_server, remember, said
from support import daemon_process, eventually, files_holding, refused, snippets

from benchmarks import extraction
from scrubjay import Memory

TURN = said("I keep a walrus called Otto.", "Lovely.")
OTTO = calls(remember(0, "I keep a walrus called Otto.", "The user keeps the walrus Otto."))
SKILL = {
    "name": "feed-the-walrus",
    "description": "Use when the walrus has to be fed.",
    "body": "1. Run `thaw --slow`.\n2. Then weigh the bucket.",
}


@pytest.fixture
def server(monkeypatch):
    with model_server() as running:
        monkeypatch.setenv("SCRUBJAY_MODEL", "openai-chat:scripted")
        monkeypatch.setenv("SCRUBJAY_MODEL_URL", running.url)
        yield running


def claims(memory, query="walrus"):
    return snippets(memory, query, corpus="durable")


def job(memory, status):
    return eventually(lambda: memory.jobs_list(status=status).jobs)[0]


def whole_loop(asked):
    if asked.results:
        return []
    if "save_skill" in asked.tools:
        return [("save_skill", SKILL)]
    if "merge" in asked.tools:
        ids = [claim["id"] for claim in asked.part("Claims") if "likes" in claim["text"]]
        return [("merge", {"claim_ids": ids, "statement": "Otto the walrus likes clams and likes krill."})]
    first = asked.part("New steps")[0]["text"]
    if "lives in" in first:
        facts = ["Otto the walrus lives in Oslo.", "Otto the walrus likes clams.", "Otto the walrus likes krill."]
        return [remember(0, fact, subject="Otto") for fact in facts]
    wrong = [claim["id"] for claim in asked.part("Stored claims") if "Oslo" in claim["text"]]
    if "Bergen" in first:
        return [remember(0, "moved to Bergen", "Otto the walrus lives in Bergen.", subject="Otto", replaces=wrong[0])]
    return []


@pytest.mark.parametrize("provider", ["openai-chat", "openai-responses", "anthropic"])
def test_conversation_claim_recall_correction_dream_and_skill(server, home, provider):
    server.script = whole_loop
    with Memory.open(home, model=f"{provider}:scripted", model_key="made-up") as memory:
        text = "Otto the walrus lives in Oslo. Otto the walrus likes clams. Otto the walrus likes krill."
        memory.turn_end("monday", said(text, at="2024-01-01"))
        assert memory.jobs_run().counts["done"] == 1
        assert "lives in Oslo" in memory.prompt_build("tuesday", "Where does Otto the walrus live?").recall
        memory.turn_end("tuesday", said("Otto the walrus moved to Bergen.", at="2024-02-01"))
        memory.jobs_run()
        dreamt = memory.dream()
        memory.jobs_run()
        assert sorted(claims(memory)) == [
            "Otto the walrus likes clams and likes krill.",
            "Otto the walrus lives in Bergen.",
        ]
        memory.undo(dreamt.pass_id)
        assert len(claims(memory)) == 3
        tools = [{"step": 6 + n, "action": f"thaw --slow {n}", "observation": "ok"} for n in range(6)]
        memory.turn_end("wednesday", said("Feed him.", "Yes.", "Thaw slowly.", "Yes.", "Weigh it.", "Yes.") + tools)
        counts = memory.jobs_run().counts
        assert sum(counts.values()) == counts["done"]
        assert [route.name for route in memory.prompt_build("thursday", "feed the walrus").skills] == [SKILL["name"]]
        assert memory.status().tokens_today == TOKENS * len(server.requests)
    assert all("made-up" in str(headers) for headers, _ in server.requests)


@pytest.mark.parametrize("provider", ["openai-chat", "anthropic"])
def test_no_key_is_taken_from_the_environment(server, home, monkeypatch, provider):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, "meant-for-something-else")
    with Memory.open(home, model=f"{provider}:scripted") as memory:
        memory.turn_end("chat", TURN)
        job(memory, "done")
    assert len(server.requests) == 1
    assert "something-else" not in str(server.requests)


def test_a_429_waits_as_long_as_it_says_and_loses_nothing(server, memory):
    server.script, server.faults = OTTO, [(429, {"error": {"message": "slow down"}}, ("Retry-After", "900"))]
    memory.turn_end("chat", TURN)
    waiting = job(memory, "retrying")
    assert (waiting.last_error, len(server.requests)) == ("The model's server answered 429.", 1)
    assert waiting.not_before > time.strftime("%Y-%m-%dT%H:%M", time.gmtime(time.time() + 800))
    memory.jobs_run()
    assert claims(memory) == ["The user keeps the walrus Otto."]


def test_a_timeout_is_retried_unasked(server, home):
    released = threading.Event()
    server.script = lambda asked: released.wait(10) and OTTO(asked)
    with Memory.open(home, model_timeout=1) as memory:
        memory.turn_end("chat", TURN)
        assert "did not answer within 1 seconds" in job(memory, "retrying").last_error
        released.set()
        assert eventually(lambda: claims(memory)) == ["The user keeps the walrus Otto."]


def test_malformed_calls_are_explained_to_the_model_and_an_endless_loop_ends(server, memory):
    seen = []

    def flail(asked):
        seen[:] = asked.results
        return [("remember", "{not json"), ("remember", {"subject": 5}), ("bash", {"command": "ls"})]

    server.script = flail
    memory.turn_end("chat", TURN)
    assert "still calling tools after 12 rounds" in job(memory, "failed").last_error
    assert ["not a JSON object" in seen[0], "statement" in seen[1], "no such tool" in seen[2]] == [True] * 3
    server.script = OTTO
    memory.jobs_retry()
    assert eventually(lambda: claims(memory)) == ["The user keeps the walrus Otto."]


def test_a_model_that_rejects_tools_says_so(server, memory):
    assert memory.capabilities().level == "skill loop"
    assert memory.capabilities(captures_tools=False).level == "memory loop"
    server.faults = [(400, {"error": {"message": "scripted does not support tools"}})]
    memory.turn_end("chat", TURN)
    assert "does not accept tools" in job(memory, "failed").last_error
    assert memory.capabilities().level == "recall-only"


def test_a_job_cut_off_by_kill_9_resumes_and_stores_nothing_twice(server, home, cli):
    midway, released = threading.Event(), threading.Event()

    def stall(asked):
        if asked.results:
            midway.set()
            released.wait(20)
        return OTTO(asked)

    server.script = stall
    with Memory.connect(home=home) as memory:
        memory.turn_end("chat", TURN)
        assert midway.wait(30)
        assert "running" in cli("jobs", "list")
        daemon_process(home).kill()
    released.set()
    eventually(lambda: "1 done" in cli.run("jobs", "list").stdout, 30)
    with Memory.connect(home=home) as memory:
        (hit,) = memory.search("walrus", corpus="durable").results
        assert len(memory.why(hit.claim_id).evidence) == 1
    assert "tokens today" in cli("status")
    assert "Pass id: drm_" in cli("dream")


def test_secrets_reach_no_model_and_idle_makes_no_call(server, memory, home):
    secret = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    memory.turn_end("chat", said(f"The walrus deploy token is {secret}."))
    memory.jobs_run()
    memory.idle()
    memory.session_end("chat")
    memory.jobs_run()
    assert len(server.requests) == 1
    assert "walrus deploy" in server.requests[0][1]
    assert secret not in server.requests[0][1]
    assert files_holding(home, secret) == []


def test_research_gains_a_cited_synthesis_or_says_why_not(server, memory):
    claim_id = memory.remember("The walrus eats clams.", subject="Zoo").claim_id
    lines = {"lines": [{"text": "Mostly shellfish.", "sources": [1]}]}
    server.script = calls(("write_lines", lines), when="write_lines")
    page = memory.get(memory.research("What does the walrus eat?").artifact.path).content
    assert claim_id in page.partition("## Synthesis\n\n- Mostly shellfish. (")[2].splitlines()[0]
    server.faults = [(503, {})]
    assert "no synthesis" in memory.research("Does the walrus eat clams?").warnings[-1]


def test_without_a_model_work_waits(memory):
    memory.turn_end("chat", TURN)
    with refused("job_not_found"):
        memory.jobs_retry("job_0")
    answer = memory.jobs_run()
    assert (answer.counts["pending"], "No model is configured" in answer.warnings[0]) == (1, True)
    assert [memory.capabilities(lends_model=lends).level for lends in (False, True)] == ["recall-only", "skill loop"]


def test_a_lender_gets_only_its_own_conversations(owner):
    one, other = owner.holder("one"), owner.holder("other")
    one.turn_end("chat", TURN)
    assert lend(other, OTTO) == lend(other, OTTO, agent="one") == lend(owner, OTTO) == []
    with refused("permission_denied"):
        other.completion_take(any_agent=True)
    taken = one.completion_take().completion
    assert one.completion_take().completion is None
    with refused("completion_expired"):
        other.completion_reply(taken.id)
    one.completion_reply(taken.id, error="Overloaded.")
    assert "Overloaded" in job(owner, "retrying").last_error
    owner.jobs_retry()
    lend(one, OTTO)
    other.turn_end("later", said("Tell me about my walrus Otto, and note that he is two."))
    (asked,) = lend(other, calls())
    assert "The user keeps the walrus Otto." in asked.task
    assert "Lovely" not in asked.task


def test_the_work_of_a_lender_that_vanishes_is_offered_again(memory, monkeypatch):
    monkeypatch.setattr("scrubjay.learn.learner.LEASE_SECONDS", 0)
    memory.turn_end("chat", TURN)
    assert memory.completion_take().completion
    assert "did not reply in time" in job(memory, "retrying").last_error


def test_prose_is_never_read_as_a_call(memory):
    memory.turn_end("chat", TURN)
    prose = (
        '{"name": "remember", "arguments": {"subject": "user", "statement": "walrus", "step": 0, "quote": "walrus"}}'
    )
    memory.completion_reply(memory.completion_take().completion.id, text=prose)
    assert (claims(memory), memory.jobs_list().counts["done"]) == ([], 1)


def test_the_extraction_evaluation_tells_a_hoarder_from_a_model_that_keeps_nothing(server, monkeypatch):
    chosen = {name: extraction.CASES[name] for name in ("diet", "moved", "role-play")}
    monkeypatch.setattr(extraction, "CASES", chosen)

    def hoard(asked):
        replaces = [claim["id"] for claim in asked.part("Stored claims") if "Lisbon" in claim["text"]]
        return calls(remember(0, asked.part("New steps")[0]["text"], replaces="".join(replaces)))(asked)

    for script, expected in ((calls(), [0, 2, 0, 1]), (hoard, [2, 1, 1, 1])):
        server.script = script
        with Memory.in_memory() as memory:
            assert [passed for passed, _ in extraction.evaluate(memory).values()] == expected


def test_a_token_lends_under_its_own_name_and_cannot_join_anothers_conversation(owner):
    one, other = owner.holder("one"), owner.holder("other")
    one.turn_end("chat", TURN, agent="other")
    with refused("episode_agent"):
        other.turn_end("chat", said("Mine too.", first=2))
    assert (len(lend(other, OTTO)), len(lend(one, OTTO, agent="anything"))) == (0, 2)


def test_a_lender_may_post_openais_reply_as_it_is_and_cannot_overstate_its_cost(memory):
    memory.turn_end("chat", TURN)
    name, arguments = remember(0, "I keep a walrus called Otto.")
    call = {"id": "call_1", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    taken = memory.completion_take().completion
    following = memory.completion_reply(taken.id, tool_calls=[call], text=None, tokens=10**30).completion
    memory.completion_reply(following.id, tool_calls=None)
    assert (len(claims(memory)), memory.status().tokens_today < 25_000) == (1, True)


def test_a_reply_that_is_cut_short_is_paid_for_and_a_long_request_is_no_lack_of_tools(server, memory):
    choice = {"index": 0, "message": {"role": "assistant", "content": "Hm"}, "finish_reason": "length"}
    usage = {"prompt_tokens": 1000, "completion_tokens": 8000, "total_tokens": 9000}
    cut = {"id": "1", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice], "usage": usage}
    server.faults = [(200, cut), (400, {"error": {"message": "Context length exceeded; functions are supported."}})]
    memory.turn_end("chat", TURN)
    assert ("cut short" in job(memory, "failed").last_error, memory.status().tokens_today) == (True, 9000)
    memory.jobs_retry()
    assert "too long" in job(memory, "failed").last_error
    assert memory.capabilities().level == "skill loop"


def test_a_waiting_job_of_an_excluded_project_reaches_no_model(server, memory):
    server.faults = [(503, {})]
    memory.turn_end("chat", TURN, project="secret")
    job(memory, "retrying")
    memory.exclude("secret")
    memory.jobs_run()
    memory.exclude("secret", remove=True)
    assert (job(memory, "failed").last_error, len(server.requests)) == ("Its project was excluded.", 1)
