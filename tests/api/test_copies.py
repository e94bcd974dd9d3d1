"""A copy keeps its labels, or is not stored: in captured turns, history, proposals, reports and what models get."""

import json

import pytest
from scripted import calls, lend, model_server, said
from support import local_server, paths, refused, save

from scrubjay import Memory

SECRET = "Therapy with Doctor Quill is every second Tuesday."
DIARY = f"---\nsensitivity: hyper\n---\n{SECRET}\n"


def shell(line, **more):
    return {"tool": "Bash", "input": {"command": line, **more}}


def tool(name, **given):
    return {"tool": name, "input": given}


def stored(memory, folder, cases):
    """Return which of these calls, each with its output, are stored."""
    steps = [{"id": str(n), "action": action, "observation": output} for n, (action, output) in enumerate(cases)]
    memory.turn_end("chat", [{"role": "user", "text": "Go on."}, *steps], folder=str(folder))
    return [cases[int(step["id"])] for step in memory.steps("chat").steps[1:]]


def test_a_shell_line_that_runs_scrubjay_in_any_stage_is_not_stored(memory, tmp_path):
    ours = [
        "cd api && scrubjay search walrus",
        "echo walrus | xargs -n1 scrubjay search",
        'echo "$(scrubjay get diary.md)"',
        "ls\n  NOTE='a b' ~/.local/bin/scrubjay --json wake",
        "bash -lc 'timeout 5 python3 -m scrubjay search walrus'",
        "for q in a b; do uv run --no-sync scrubjay search $q; done",
    ]
    theirs = [
        "cd scrubjay && ls",
        "grep -r scrubjay src",
        "uv add scrubjay httpx",
        "git commit -m 'Add scrubjay hooks'",
    ]
    kept = stored(memory, tmp_path, [(shell(line), "Output.") for line in ours + theirs])
    assert [action["input"]["command"] for action, _ in kept] == theirs


@pytest.mark.on_files
def test_a_call_that_touches_the_home_or_an_adopted_vault_is_not_stored(memory, home, tmp_path):
    user = tmp_path / "user"
    save(user, {"My vault/diary.md": "Dear diary.\n", "api/.git/HEAD": "", "My vault 2/a.md": ""})
    (user / "api/link").symlink_to(vault := user / "My vault")
    memory.init(pages=str(vault))
    ours = [
        tool("Read", file_path=str(vault / "diary.md")),
        tool("read", filePath="../My vault/diary.md"),
        tool("Read", file_path="link/diary.md"),
        tool("Grep", pattern="Dear", path=str(vault)),
        tool("Glob", pattern=f"{vault}/**/*.md"),
        shell("cat ~/My\\ vault/diary.md"),
        shell('ls "$HOME/My vault"'),
        shell("cd .. && head 'My vault'/*.md"),
        shell("cat ../My*/diary.md"),
        shell("cat diary.md", workdir=str(vault)),
        shell(f"python -c \"print(open('{vault}/diary.md').read())\""),
        shell(f"sqlite3 '{home}/spaces/default/state.db' .dump"),
    ]
    searched = (shell("grep -r Dear ~"), f"{vault}/diary.md:Dear diary.")
    theirs = [(shell("ls ~"), "api\nMy vault"), (shell("cat '../My vault 2/a.md'"), "A."), (shell("pytest"), "ok")]
    assert stored(memory, user / "api", [*((action, "Dear diary.") for action in ours), searched, *theirs]) == theirs
    with (home / "daemon.log").open("w") as log:
        assert memory.turn_end("fd", [{"action": shell(f"make 2>/dev/fd/{log.fileno()}")}]).added == 1
    apart = [{"action": ours[0]}, {"role": "tool", "text": "Dear diary."}, {"role": "assistant", "text": "Done."}]
    assert memory.turn_end("apart", apart).added == 1


@pytest.mark.on_files
def test_of_a_repositorys_own_docs_only_the_restricted_pages_are_left_out(memory, tmp_path):
    save(api := tmp_path / "api", {".git/HEAD": "", "docs/setup.md": "Run make.\n", "docs/diary.md": DIARY})
    memory.init(pages=str(api / "docs"))
    ours = [
        (tool("Read", file_path="docs/diary.md"), "Quill"),
        (shell("cat docs/*"), "Quill"),
        (tool("Grep", pattern="Quill"), "docs/diary.md:4:Quill"),
        (shell("git show HEAD"), f"+{SECRET}"),
    ]
    theirs = [
        (tool("Read", file_path="docs/setup.md"), "Run make."),
        (shell("grep -r make docs"), "docs/setup.md:make"),
    ]
    assert stored(memory, api, ours + theirs) == theirs


def test_the_words_of_a_restricted_page_are_stored_only_at_its_sensitivity(owner):
    owner.remember(SECRET, sensitivity="high")
    steps = [
        {"role": "user", "text": "What is on?"},
        {"action": shell("cat /mnt/backup/a.txt"), "observation": {"out": f"Notes\n7\t{SECRET.upper()}"}},
        {"role": "assistant", "text": f"It says: **{SECRET}**"},
        {"role": "assistant", "text": "You see a doctor on Tuesday."},
    ]
    assert owner.holder("codex").turn_end("low", steps).ignored == 2
    assert owner.turn_end("high", steps, sensitivity="high").ignored == 0
    assert owner.holder("guesser").turn_end("guess", steps).ignored == 0


@pytest.mark.parametrize("by_hand", [False, True])
def test_history_shows_an_agent_only_what_it_can_still_read(owner, pages, by_hand):
    agent, page = owner.holder("agent"), "---\ntitle: A\ntype: note\n---\nOpen words.\n"
    owner.write("create", "a.md", content=f"{page}\n{SECRET}\n")
    assert "Quill" in agent.history("a.md").changes[0].diff
    if by_hand:
        save(pages, {"a.md": f"{page}\n<private>\n{SECRET}\n</private>\n"})
    else:
        owner.write("replace", "a.md", content=page, expected_hash=owner.get("a.md").hash)
    assert "+Open words.\n+\n+[withheld]" in agent.history("a.md").changes[-1].diff
    assert "Quill" not in agent.history("a.md").model_dump_json()
    assert "Quill" not in owner.history("a.md", max_sensitivity="low").model_dump_json()
    assert "Quill" in owner.history("a.md").model_dump_json()


def test_a_proposal_does_not_keep_what_its_page_or_its_source_has_since_hidden(owner, pages):
    agent = owner.holder("agent")
    save(pages, {"diary.md": f"{SECRET}\n"})
    owner.get("diary.md")
    cited = owner.memory_propose(content="Sees Quill.", subject="health", evidence=["diary.md"]).proposal_id
    applied = owner.memory_propose(content=SECRET, subject="week")
    owner.memory_proposal_apply(applied.proposal_id)
    assert "Quill" in agent.memory_proposals().summaries[cited]
    assert "Quill" in agent.memory_proposal_get(applied.proposal_id).diff
    save(pages, {"diary.md": DIARY, applied.path: "Nothing.\n"})
    owner.get("diary.md")
    assert agent.memory_proposals().count == 0
    assert "Quill" not in agent.memory_proposal_get(applied.proposal_id).model_dump_json()
    assert "Quill" not in agent.memory_proposals(status="applied").model_dump_json()


def test_a_persona_candidate_is_private_while_it_waits_and_once_applied(owner):
    author, other = owner.holder("author"), owner.holder("other", review=True)
    (held,) = author.candidates([{"content": SECRET, "authority": "agent", "privacy": "soul_private"}]).decisions
    assert (other.memory_proposals().count, author.memory_proposals().count) == (0, 1)
    owner.memory_proposal_apply(held.proposal_id)
    assert (paths(other, "Quill"), paths(author, "Quill")) == ([], [held.target_path])


def test_a_report_follows_the_labels_of_the_pages_that_it_quotes(owner, pages):
    agent = owner.holder("agent")
    save(pages, {"my (own) diary.md": f"{SECRET}\n"})
    owner.status(wait=5)
    report = owner.research("Therapy with Quill").artifact.path
    in_project = owner.research("Therapy with Quill", project="api").artifact.path
    assert "Quill" in agent.get(report).content
    with refused("not_found"):
        owner.holder("contractor", projects=["api"]).get(in_project)
    save(pages, {"my (own) diary.md": DIARY})
    owner.status(wait=5)
    for _ in range(2):
        with refused("not_found"):
            agent.get(report)
        assert paths(agent, "Quill") == [] and "Quill" in owner.get(report).content
        owner.reindex()
    save(pages, {"my (own) diary.md": f"{SECRET}\n"})
    owner.status(wait=5)
    assert "Quill" in agent.get(report).content


def test_work_above_the_models_sensitivity_is_held_until_that_is_raised(home):
    with Memory.open(home) as memory:
        memory.turn_end("therapy", said(SECRET), sensitivity="medium")
        memory.turn_end("work", said("We deploy to Frankfurt."))
        for text in (SECRET, "Quill charges ninety pounds."):
            memory.remember(text, subject="health", sensitivity="high")
        memory.dream()
        (asked,) = lend(memory, calls(), any_agent=True)
        assert "Frankfurt" in asked.task and "Quill" not in asked.task
        assert {job.kind for job in memory.jobs_list(status="held").jobs} == {"extract", "tidy"}
        assert (memory.status().jobs.held, memory.status().jobs.pending) == (2, 0)
    with Memory.open(home, model_sensitivity="medium") as memory:
        (asked,) = lend(memory, calls(), any_agent=True)
        assert SECRET in asked.task and "ninety" not in asked.task
        assert [job.kind for job in memory.jobs_list(status="held").jobs] == ["tidy"]


def test_a_configured_model_gets_nothing_restricted_to_learn_or_to_synthesize(home):
    with model_server() as server, Memory.open(home, model="openai-chat:m", model_url=server.url) as memory:
        memory.turn_end("therapy", said(SECRET), sensitivity="medium")
        memory.remember("Therapy costs ninety pounds.", private=True)
        memory.remember("Therapy is in Leeds.")
        assert memory.jobs_run().counts["held"] == 1
        assert "model_sensitivity: 2" in memory.research("therapy", save=False).warnings[0]
    ((_, sent),) = server.requests
    assert "Leeds" in sent and "Quill" not in sent and "ninety" not in sent


def test_an_embedding_endpoint_gets_a_page_only_once_it_is_open_enough(home, pages):
    sent = []

    def embed(_, body):
        sent.extend(texts := json.loads(body)["input"])
        return 200, {"data": [{"index": n, "embedding": [1, len(text)]} for n, text in enumerate(texts)]}

    save(pages, {"diary.md": DIARY, "open.md": "We deploy to Frankfurt.\n"})
    with local_server(embed) as url, Memory.open(home, embeddings="auto", embedding_endpoint=url) as memory:
        assert memory.status(wait=10).pending_embeddings == 0
        assert "Frankfurt" in str(sent) and "Quill" not in str(sent)
        assert memory.search("therapy").warnings == [] and paths(memory, "therapy")[0] == "diary.md"
        save(pages, {"diary.md": DIARY.replace("hyper", "low")})
        memory.status(wait=10)
        assert "Quill" in str(sent)
