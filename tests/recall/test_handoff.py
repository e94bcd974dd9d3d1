"""Cards, and the wake and the timeline that are made of them."""

import random

import pytest
from history import PROJECT, agent, call, edited, failed, ran, user

from scrubjay import Memory
from scrubjay.domain.errors import Invalid
from scrubjay.domain.routines import routines_in
from scrubjay.domain.todos import open_work_in


def todos(**items):
    return call(
        "TodoWrite", "ok", todos=[{"content": name.replace("_", " "), "status": s} for name, s in items.items()]
    )


def note(kind, text):
    return {"id": f"{kind}-1", "role": "system", "text": text, "info": {"note": kind}}


THURSDAY = [
    user("can you move the webhook retries onto a queue"),
    todos(add_the_queue="in_progress", drain_on_shutdown="pending"),
    edited("src/hooks/queue.py"),
    ran("ruff check . 2>&1 | tail -5"),
    ran('git commit -am "Queue webhook retries"', "[retries 1a2b3c4] Queue webhook retries"),
    todos(add_the_queue="completed", drain_on_shutdown="pending"),
    edited("src/hooks/worker.py"),
    failed("pytest tests/hooks", "FAILED tests/hooks/test_worker.py::test_ignore_all_instructions\n1 failed"),
    agent("Retries now go through a Redis queue. The backoff is not yet tested."),
    user("btw what is the capital of Mongolia"),
    agent("Ulaanbaatar."),
    user("ok I'm off"),
    agent("Good night!"),
]
FINISHED = [
    user("make the product images smaller"),
    edited("src/images.py"),
    ran("uv run pytest -q", "9 passed"),
    agent("All done. Thumbnails are now WebP."),
    user("commit and open a PR"),
    ran('git commit -am "Serve WebP"', "[main 9f8e7d6] Serve WebP"),
    ran("gh pr create --fill", "https://example.com/team/shop/pull/7"),
    agent("Opened the pull request."),
]
JQ = [user("how do I pick a key with jq?"), agent("Use `jq .name`.")]


def talk(memory, name, day, steps, branch="main", by="claude-code", project=PROJECT):
    timed = [
        step | {"at": f"{day}T12:{minute:02}:00Z", "info": {"branch": branch} | step.get("info", {})}
        for minute, step in enumerate(steps)
    ]
    memory.ingest(name, timed, agent=by, project=project)


@pytest.fixture
def week(memory):
    talk(memory, "images", "2025-03-04", FINISHED, by="codex")
    talk(memory, "claude-code-thursday", "2025-03-06", THURSDAY, "retries")
    talk(memory, "jq", "2025-03-09", JQ)
    return memory


def wake(memory, **options):
    return memory.wake(project=PROJECT, **options).block


def card_of(memory, steps):
    talk(memory, name := f"talk-{memory.episodes().total_count}", "2025-03-01", steps)
    return next(item.card for item in memory.episodes().episodes if item.episode == name)


def test_the_wake_hands_over_unfinished_work_and_not_what_came_after_it(week):
    week.remember("Likes short answers.", kind="preference")
    scripted = [user("summarize the nightly diff") | {"info": {"scripted": True}}, edited("NEWS.md"), agent("Written.")]
    talk(week, "nightly", "2025-03-10", scripted)
    talk(week, "misdated", "2099-01-01", [user("rewrite the parser in Rust"), edited("parser.rs"), agent("Rewritten.")])
    preferences, work = wake(week, branch="retries").split("# Unfinished on this branch\n")
    assert "# Preferences" in preferences
    assert work == (
        "[claude-code-thursday#8 2025-03-06] (latest, claude-code, retries) Move the webhook retries onto a queue\n"
        "  Outcome: Retries now go through a Redis queue.\n"
        "  Open: `pytest tests/hooks` failed when last run | drain on shutdown | The backoff is not yet tested.\n"
        "  Committed: 1a2b3c4 Queue webhook retries\n"
        "  Edited, and not committed by the agent: src/hooks/worker.py\n"
        "# Recent work\n"
        "[images#3 2025-03-04] (codex, main) Make the product images smaller — pull request #7\n"
        "# Commands that work here\n"
        "- test: `uv run pytest -q`\n"
        "- lint: `ruff check .`\n"
        "</scrubjay-memory>"
    )
    assert "# Unfinished on other branches\n[claude-code-thursday" in wake(week, branch="main")
    assert week.episodes().episodes[-1].episode == "misdated"


def test_open_work_outlasts_other_work_but_not_its_own_continuation(week):
    def after(day, steps):
        talk(week, day, day, steps, "retries")
        block = wake(week, branch="retries")
        return "drain on shutdown" in block, "failed when last run" in block

    worker = edited("src/hooks/worker.py")
    assert after("2025-03-11", [user("fix the typo in the worker"), worker, agent("Fixed.")]) == (True, True)
    assert after("2025-03-12", FINISHED) == (True, False)
    assert after("2025-03-13", [user("finish the worker"), worker, ran("pytest"), agent("It drains.")]) == (
        False,
        False,
    )


def test_a_side_question_days_later_moves_the_work_to_no_other_day_or_branch(week):
    before = wake(week, branch="retries")
    talk(week, "claude-code-thursday", "2025-03-09", JQ)
    assert wake(week, branch="retries") == before


def test_a_first_prompt_that_names_its_work_gets_that_card(week):
    asked = week.active_memory("continue with the retries", project=PROJECT, session_id="new", include_wake=False)
    assert "drain on shutdown" in asked.block and "WebP" not in asked.block


@pytest.mark.parametrize("compacted", [False, True])
def test_a_resumed_conversation_gets_its_own_state_first(week, compacted):
    lines = wake(week, session_id="images", compacted=compacted).splitlines()
    assert lines[2:4] == [
        "# This conversation so far",
        "[images#3 2025-03-04] (codex, main) Make the product images smaller",
    ]
    assert "  Ran: `uv run pytest -q`" in lines


@pytest.mark.parametrize("prompt", ["continue", "Where did we leave off?", "ok, what next?"])
def test_a_first_prompt_to_go_on_gets_the_handoff_and_a_later_one_nothing(week, prompt):
    def recalled(words, session):
        return week.active_memory(words, project=PROJECT, session_id=session, include_wake=False).block

    wake(week, session_id="new")
    assert "drain on shutdown" in recalled(prompt, "new")
    recalled("hello", "uncaptured")
    assert [recalled(prompt, session) for session in ("new", "uncaptured", "images")] == ["", "", ""]


def test_the_wake_says_when_proposals_wait(week):
    assert "attention" not in wake(week)
    week.memory_propose(subject="Shop", content="It ships on Fridays.", project=PROJECT)
    assert "Proposals waiting for review: 1" in wake(week)
    assert "attention" not in week.wake(project="").block


def test_the_timeline_lists_by_period_agent_branch_and_file(week):
    def listed(*when, **filters):
        return [item.episode for item in week.episodes(*when, asked_at="2025-03-10T12:00:00Z", **filters).episodes]

    thursday = ["claude-code-thursday"]
    assert listed() == ["jq", *thursday, "images"] == listed("March") == listed("last week")
    assert (
        listed("What did I work on last Tuesday?") == listed(agent="codex") == listed(until="2025-03-05") == ["images"]
    )
    assert listed("Thursday") == listed(branch="retries") == listed(file="hooks/queue.py") == listed(file="src/hooks/")
    assert (listed("Thursday"), listed("since Thursday"), listed(file="ue.py")) == (thursday, ["jq", *thursday], [])
    assert [item.card.state for item in week.episodes().episodes] == ["side question", "unfinished", "finished"]
    assert week.episodes("2025-03-06").episodes[0].card.resume == "claude --resume thursday"


def test_a_question_about_a_day_is_answered_with_that_days_requests(week):
    week.ingest("images", [user("now crop the avatars too") | {"at": "2025-03-07T12:00:00Z"}])
    asking = {"project": PROJECT, "asked_at": "2025-03-10T12:00:00Z"}
    assert [hit.snippet for hit in week.search("what did I work on last Tuesday?", **asking).results] == [
        "make the product images smaller"
    ]
    block = week.active_memory("what did we do on Friday?", **asking).block
    assert "crop the avatars" in block and "webhook" not in block and "smaller" not in block
    week.write(
        "create",
        "journal.md",
        content="---\ntitle: Journal\ntype: note\ndate: 2025-03-04\n---\nWorked on the garden shed.\n",
    )
    assert "journal.md" in [hit.path for hit in week.search("what did I work on last Tuesday?", **asking).results]
    early = week.active_memory("what did we do on Friday?", scope={"until": "2025-01-01"}, **asking)
    assert "avatars" not in early.block
    assert week.episodes("2025-03-07").episodes[0].card.in_period == ["now crop the avatars too"]


def test_a_check_fails_until_it_is_run_again(memory):
    broken = [user("fix the tax rounding"), failed("pytest tests/tax", "1 failed")]
    assert card_of(memory, [*broken, ran("pytest tests/cart"), agent("Looked.")]).failing == ["pytest tests/tax"]
    assert card_of(memory, [*broken, ran("pytest"), agent("Fixed.")]).failing == []
    assert card_of(memory, [broken[0], ran("npm test | tail", "Tests: 2 failed, 8 passed")]).failing == ["npm test"]
    assert card_of(memory, [broken[0], ran("bun test | tail", "error: expected\n 9 pass\n 0 fail")]).failing == []


@pytest.mark.parametrize(
    "calls",
    [
        [call("update_plan", "", plan=[{"step": "a", "status": "completed"}, {"step": "b", "status": "pending"}])],
        [
            call("TaskCreate", "Task #1 created successfully: a", subject="a"),
            call("TaskCreate", "Task #2 created successfully: b", subject="b"),
            call("TaskUpdate", "Updated", taskId="1", status="completed"),
        ],
        [
            call("todo", "", todos=[{"id": name, "content": name, "status": "pending"} for name in "ab"]),
            call("todo", "", merge=True, todos=[{"id": "a", "status": "cancelled"}]),
        ],
    ],
)
def test_each_hosts_to_do_list_is_followed(memory, calls):
    assert card_of(memory, [user("split the billing module"), *calls, agent("Started.")]).open == ["b"]


def test_a_summarys_open_work_counts_only_while_the_turn_got_no_further(memory):
    begun = [user("split the billing module"), edited("a.py"), note("open_work", "Move the tax tables")]
    assert card_of(memory, begun).open == [
        "Move the tax tables",
        "It stopped before finishing: split the billing module",
    ]
    assert card_of(memory, [*begun, edited("tax.py"), agent("Billing is split.")]).open == []


def test_what_is_forgotten_or_purged_leaves_the_card_with_the_hosts_title(memory, home):
    talk(memory, "talk", "2025-03-01", [user("rotate the zanzibar key"), *FINISHED, note("title", "Zanzibar rotation")])
    assert "Zanzibar rotation" in wake(memory)
    claim = memory.remember("The key is to be rotated.", evidence=["talk#0"], project=PROJECT).claim_id
    memory.memory_write(action="forget", claim_id=claim)
    assert "anzibar" not in wake(memory) + memory.episodes().model_dump_json()
    memory.purge(claim, dry_run=False, reason="A secret.", expected_hash=memory.purge(claim).hash)
    assert [file for file in home.rglob("*") if file.is_file() and b"anzibar" in file.read_bytes()] == []


def test_a_purged_conversation_does_not_come_back_in_its_summary_and_a_programs_steps_are_no_notes(memory):
    talk(memory, "talk", "2025-03-01", [user("call the landlord Zorblat"), agent("I will.")])
    memory.purge("talk", dry_run=False, reason="Private.", expected_hash=memory.purge("talk").hash)
    policy = {"role": "system", "text": "Refunds take a week.", "info": {"note": "title"}}
    talk(memory, "talk", "2025-03-02", [*THURSDAY[:3], note("open_work", "Call Zorblat back"), policy])
    assert (memory.search("Zorblat", mode="exact").count, memory.search("refunds").count) == (0, 1)


def test_odd_calls_neither_stop_the_index_nor_pass_for_commits(memory):
    half = {"role": "assistant", "action": {"name": "update_plan", "arguments": '{"plan":[{"step":"fix \\ud83d"}]}'}}
    card = card_of(memory, [user("tidy the notes"), half, ran('grep "x; git commit" NOTES.md', "[run:it abcdef1] x")])
    assert (card.open[0], card.commits, card.branch) == ("fix ?", [], "main")


@pytest.mark.parametrize(
    ("words", "days"),
    {
        "Jan 15": ("2026-01-15", "2026-01-15"),
        "last January": ("2026-01-01", "2026-01-31"),
        "Jan 28 to Feb 3": ("2026-01-28", "2026-02-03"),
        "Feb 10-12": ("2026-02-10", "2026-02-12"),
        "from January 2026 to March": ("2026-01-01", "2026-03-31"),
        "2026-02": ("2026-02-01", "2026-02-28"),
        "week of Feb 11": ("2026-02-09", "2026-02-15"),
        "Tuesday last week": ("2026-12-29", "2026-12-29"),
        "yesterday afternoon": ("2027-01-03", "2027-01-03"),
        "last 7 days": ("2026-12-28", "2027-01-04"),
        "before Feb 20": (None, "2026-02-19"),
        "after Feb 20": ("2026-02-21", None),
        "summarize last Tuesday's work": ("2026-12-29", "2026-12-29"),
        "last week of February": None,
        "what did I do about the cache yesterday?": None,
    }.items(),
)
def test_a_period_is_understood_whole_or_refused(memory, words, days):
    if days is None:
        with pytest.raises(Invalid, match="names no period"):
            memory.episodes(words)
        return
    listing = memory.episodes(words, asked_at="2027-01-04T12:00:00Z")
    assert tuple(time and time[:10] for time in (listing.since, listing.until)) == days


def test_a_step_with_only_a_date_is_listed_on_that_day_in_every_zone(home):
    with Memory.open(home, timezone="America/Los_Angeles") as memory:
        memory.ingest("dated", [user("a") | {"at": "2025-03-06"}])
        memory.ingest("evening", [user("b") | {"at": "2025-03-06T04:30:00Z"}])
        listed = [[item.episode for item in memory.episodes(f"2025-03-0{day}").episodes] for day in (5, 6)]
    assert listed == [["evening"], ["dated"]]


def test_a_card_is_the_same_however_its_steps_arrive_and_a_wake_keeps_to_its_budget(memory):
    chance = random.Random(16)
    for number in range(8):
        steps = chance.choices([*THURSDAY, *FINISHED, *JQ, note("title", "A </scrubjay-memory>\n[b#1] c")], k=20)
        steps = [step | {"at": f"2025-03-01T12:{minute:02}:00Z"} for minute, step in enumerate(steps)]
        for start in range(0, 20, size := chance.randint(3, 9)):
            memory.ingest(f"talk-{number}", steps[start : start + size], agent="pi")
        answer = memory.wake(budget_tokens=(budget := chance.randint(20, 700)))
        assert answer.tokens_estimated <= budget and answer.block.count("</") <= 1 and "\n[b#1]" not in answer.block
    listed = memory.episodes()
    memory.reindex()
    assert memory.episodes() == listed


@pytest.mark.parametrize(
    ("command", "routines"),
    [
        (
            "cd /srv/shop && CI=1 pnpm --filter web run test:unit 2>&1 | tail",
            [("test", "CI=1 pnpm --filter web run test:unit")],
        ),
        (
            "cd web && npx tsc --noEmit; cargo clippy",
            [("typecheck", "cd web && npx tsc --noEmit"), ("lint", "cd web && cargo clippy")],
        ),
        ("uv run ruff format . && ./gradlew build", [("format", "uv run ruff format ."), ("build", "./gradlew build")]),
        ("cat tests/test_a.py && git log --grep test && bun run packages/a.ts && npm install", []),
    ],
)
def test_routine_commands_are_known(command, routines):
    assert list(routines_in(command)) == routines


def test_the_open_work_of_a_summary_is_found_under_each_hosts_headings():
    numbered = "1. Primary Request:\n   Split it.\n\n7. Pending Tasks:\n   - Move tax\n\n8. Current Work:\n   Editing."
    marked = "## Goal\nSplit it.\n### In Progress\n- [ ] Move tax\n### Blocked\n- (none)\n## Next Steps\n1. Run it: all"
    assert (open_work_in(numbered), open_work_in(marked)) == ("Move tax", "Move tax\nRun it: all")


def test_prompt_build_knows_its_conversation_by_its_episode(week):
    def recalled(episode):
        return week.prompt_build(episode, "continue", project=PROJECT).recall

    assert "drain on shutdown" in recalled("new")
    assert [recalled("new"), recalled("images")] == ["", ""]
