"""Forgetting and purging take a statement wherever it stands, and nothing else."""

import json
import zipfile

import pytest
from support import files_holding, refused, save, snippets

from scrubjay import Memory
from scrubjay.recall.statements import Statement

LANDLORD = "The user's landlord is Mr. Okafor."
TOLD = ["My sister is a pilot. Remember that my landlord is Mr. Okafor.", "Noted: you rent from Okafor. Anything else?"]
LATER = ["Who do I call about the sink?", "Okafor is your landlord, and the plumber is on Elm Street."]
LEFT = [
    "My sister is a pilot. [forgotten]",
    "[forgotten] Anything else?",
    "Who do I call about the sink?",
    "[forgotten], and the plumber is on Elm Street.",
]


def talk(*texts):
    return [{"step": n, "role": ("user", "assistant")[n % 2], "text": text} for n, text in enumerate(texts)]


def texts(memory, *episodes):
    return [step.get("text") for episode in episodes for step in memory.steps(episode).steps]


def purge(memory, target):
    return memory.purge(target, dry_run=False, yes=True)


def told(memory):
    memory.ingest("first", talk(*TOLD), project="a")
    memory.ingest("later", talk(*LATER))
    return memory.remember(LANDLORD)


def all_that_is_read(memory, page, folder):
    memory.export(file := folder / "open.zip", private=False)
    with zipfile.ZipFile(file) as archive:
        exported = [archive.read(name).decode() for name in archive.namelist()]
    answers = [
        *(memory.search("Who is my landlord?", mode=mode) for mode in ("hybrid", "bm25")),
        memory.search("okafor", mode="exact").results,
        *(memory.get(name) for name in (page, "episodes/first.jsonl", "first#0", "later#1")),
        memory.active_memory("Who is my landlord?"),
        memory.wake(project="a"),
        memory.episodes(),
    ]
    return f"{answers} {exported}"


@pytest.mark.parametrize(
    ("claim", "sentence", "says"),
    [
        (LANDLORD, "Got it, I'll remember that Mr. Okafor is your landlord.", True),
        (LANDLORD, "My landlord is late with the repair.", False),
        (LANDLORD, "Bob's landlord is Mr. Okafor.", False),
        ("Deploys go out on Tuesdays", "As you said, a deploy goes out every Tuesday.", True),
        ("Deploys go out on Tuesdays", "The newsletter goes out on Tuesdays.", False),
        ("The staging port is 8443", "The production port is 8443.", False),
        ("The budget is 40000", "Your budget is $40,000.", True),
        ("The budget is 40000", "The budget is 45000.", False),
        ("Tests are run with mise", "Once mise has run the tests, lint the new files and push.", False),
        ("The agentId is in the tool result", "Validate agentId and toolUseId.", False),
        ("The landlord is Hugo Okafor", "Okafor is your landlord.", True),
        ("The cache timeout is 30 seconds", "The cache timeout isn't 30 seconds.", False),
        ("The cache timeout is 30 seconds", "It's not true that the cache timeout is 30 seconds.", False),
        ("The cache timeout is 30 seconds", "Change the cache timeout from 30 seconds to 90.", False),
        ("The cache timeout is 30 seconds", "No, the cache timeout is 30 seconds, not 90.", True),
        (LANDLORD, "Don't forget my landlord is Mr. Okafor.", True),
        (LANDLORD, "My landlord is Mr. Okafor, but the address is wrong.", True),
        ("Deploys do not run on Fridays", "Deploys don't run on Fridays.", True),
        ("Does not eat shellfish or peanuts", "I eat shellfish or peanuts.", False),
        ("Likes Python", "It looks like Python crashed.", False),
        ("Lives in Paris", "Ada lives in Paris.", True),
        ("Lives in Paris", "Bob lives in Paris.", False),
        ("用户的房东是张伟", "记住我的房东是张伟。", True),
    ],
)
def test_a_sentence_says_a_statement_only_with_all_that_matters_in_it(claim, sentence, says):
    assert Statement(claim, "Ada").is_said_by(sentence) == says


def test_a_forgotten_statement_leaves_every_turn_and_undo_brings_it_back(owner, tmp_path):
    claim = told(owner)
    forgotten = owner.holder("codex").forget(claim.claim_id, project="b")
    assert forgotten.message == "Forgotten in notes/remembered.md. It covers 3 sentences."
    owner.reindex()
    assert owner.ingest("first", talk(*TOLD), project="a").duplicates == 2
    owner.ingest("copy", talk(*TOLD))
    assert texts(owner, "first", "later", "copy") == LEFT + LEFT[:2]
    assert "Okafor" not in all_that_is_read(owner, claim.target_path, tmp_path)
    assert "Okafor" not in f"{owner.holder('pi').history(claim.target_path)} {owner.holder('web').why(claim.claim_id)}"
    assert LEFT[0] in snippets(owner, "sister pilot")
    owner.export(file := tmp_path / "a.zip", project="a")
    with Memory.in_memory() as moved:
        moved.import_(file)
        assert texts(moved, "first") == LEFT[:2]
    owner.undo(forgotten.change_id)
    assert texts(owner, "first", "later", "copy") == TOLD + LATER + TOLD
    assert TOLD[0] in snippets(owner, "Okafor")


def test_a_purge_shows_every_copy_and_leaves_the_rest_of_each_turn(owner, home):
    claim, twin = told(owner), owner.remember("Mr. Okafor is the landlord", subject="Home")
    pilot = owner.remember("The user's sister is a pilot.", evidence=["first#0"])
    hidden = owner.forget(pilot.claim_id)
    preview = owner.purge(claim.claim_id)
    assert [item.citation for item in preview.claims] == [claim.claim_id, twin.claim_id]
    assert [item.citation for item in preview.copies] == ["first#0", "first#1", "later#1"]
    assert "transcripts" in purge(owner, claim.claim_id).out_of_reach[0]
    assert texts(owner, "first")[0] == "[forgotten] [forgotten]"
    owner.undo(hidden.change_id)
    assert (owner.ingest("first", talk(*TOLD), project="a").added, owner.ingest("copy", talk(*TOLD)).added) == (0, 2)
    assert texts(owner, "first", "later", "copy") == LEFT + LEFT[:2]
    assert files_holding(home, "Okafor") == []


def test_a_junk_claim_takes_only_its_own_sentence(memory, home):
    for name in ("chat", "fork"):
        memory.ingest(name, talk("Ugh, I could sleep for a week. My passport ends in May."))
    junk = memory.remember("Is tired.", evidence=[{"episode": "chat", "step": 0, "quote": "sleep for a week"}])
    memory.forget(junk.claim_id)
    assert set(snippets(memory, "passport")) == {"[forgotten] My passport ends in May."}
    purge(memory, junk.claim_id)
    assert files_holding(home, "sleep for") == []


@pytest.mark.parametrize(
    ("claim", "said"), [("用户的房东是张伟", "记住我的房东是张伟。"), ("Сосед — Иван", "ИВАН — СОСЕД.")]
)
def test_other_scripts_are_forgotten_too(memory, claim, said):
    memory.ingest("chat", talk(said))
    memory.forget(memory.remember(claim).claim_id)
    assert texts(memory, "chat") == ["[forgotten]"]


def test_earlier_values_go_with_a_claim(memory):
    steps = talk("The roof budget is 40000.", "Noted, $40,000 for the roof.", "Sorry, make that 45000.", "Done.")
    memory.ingest("chat", steps)
    memory.remember("The roof budget is 40000.", key="budget")
    memory.forget(memory.remember("The roof budget is 45000.", key="budget").claim_id)
    assert texts(memory, "chat") == ["[forgotten]"] * 3 + ["Done."]
    assert "000" not in " ".join(snippets(memory, "roof budget"))


@pytest.mark.parametrize("question", ["Which port does the staging server use?", "Is anything behind the nginx proxy?"])
def test_a_repeat_of_a_corrected_value_is_flagged_and_not_injected(memory, question):
    old = memory.remember("The staging server listens on port 8443.", at="2025-01-01")
    said = talk("The staging server listens on port 8443.", "Got it: port 8443, behind the nginx proxy.")
    memory.ingest("chat", [step | {"at": "2025-01-01T10:00:00Z"} for step in said])
    memory.remember("Staging now listens on 9443, not 8443.", action="replace", claim_id=old.claim_id)
    assert "port 8443" not in memory.active_memory(question).block
    hits = [hit for hit in memory.search(question).results if hit.episode]
    assert hits
    assert all("9443" in hit.stale_warning for hit in hits)


def test_the_turn_that_asks_to_forget_is_captured_without_the_statement(memory):
    forgotten = memory.forget(memory.remember(LANDLORD).claim_id)
    said = talk("Forget that my landlord is Mr. Okafor.", "I no longer know of Okafor. Anything else?")
    memory.turn_end("chat", said)
    assert texts(memory, "chat") == ["[forgotten]", "[forgotten] Anything else?"]
    memory.undo(forgotten.change_id)
    assert texts(memory, "chat") == [step["text"] for step in said]


@pytest.mark.parametrize("how", ["forget", "purge"])
def test_what_a_sync_tool_brings_back_stays_hidden(memory, pages, how):
    claim = memory.remember("Owns a walrus.", subject="Ada")
    memory.write("create", "plan.md", "We will sell the narwhal.", frontmatter={"title": "Plan", "type": "note"})
    older = {path: memory.get(path).content for path in (claim.target_path, "plan.md")}
    for target in (claim.claim_id, "plan.md"):
        memory.forget(target) if how == "forget" else purge(memory, target)
    copy = "notes/ada.sync-conflict-20250101-101010-ABCDEFG.md"
    save(pages, older | {copy: older[claim.target_path], "plan (conflicted copy 2025-01-01).md": older["plan.md"]})
    memory.reindex()
    assert snippets(memory, "walrus narwhal") == []
    assert not any(word in memory.get(path).content for path in (*older, copy) for word in ("walrus", "narwhal"))
    assert json.dumps(memory.link(op="lint").model_dump()).count("forgotten or purged") == 4
    assert not memory.remember("Owns a walrus.", subject="ada").repeat
    assert snippets(memory, "walrus") == ["Owns a walrus."]


def test_a_page_that_is_written_back_keeps_its_forgotten_claim(memory):
    claim = memory.remember("Owns a walrus.", subject="Ada")
    forgotten, page = memory.forget(claim.claim_id), memory.get(claim.target_path)
    memory.write("replace", page.path, f"{page.content}\nMore.\n", expected_hash=page.hash)
    memory.undo(forgotten.change_id)
    assert snippets(memory, "walrus") == ["Owns a walrus."]


@pytest.mark.parametrize(("target", "left"), [("{}#1", ["Zebras graze.", "Yes."]), ("{}", []), ("project:api", [])])
def test_a_turn_a_conversation_and_a_project_go_in_one_call(owner, home, target, left):
    name, project = "a-conversation-with-a-long-name-1", "example.com/a/api"
    owner.ingest(
        name, talk("The walrus is called Bartholomew.", "A fine walrus.", "Zebras graze.", "Yes."), project=project
    )
    owner.ingest("other", talk("Otters float."), project="example.com/a/web")
    owner.remember("Has a walrus.", evidence=[f"{name}#0"])
    owner.remember("Likes animals.", evidence=[f"{name}#0", "other#0"], project="")
    owner.remember("The walrus is called Bartholomew.", project=project)
    target = target.format(next(item.card.cite for item in owner.episodes(project=project).episodes).partition("#")[0])
    forgotten = owner.forget(target)
    assert (snippets(owner, "walrus"), texts(owner, name)) == ([], left)
    assert len(owner.episodes().episodes) == 1 + bool(left)
    owner.undo(forgotten.change_id)
    assert len(snippets(owner, "walrus")) == 4
    with refused("permission_denied"):
        purge(owner.holder("codex"), target)
    purge(owner, target)
    assert files_holding(home, "walrus") == []
    assert sorted(snippets(owner, "otters animals")) == ["Likes animals.", "Otters float."]


def test_an_agent_forgets_only_within_its_rights(owner):
    claim, agent = told(owner), owner.holder("codex", projects=["b"], personal=True)
    agent.forget(claim.claim_id)
    assert texts(owner, "first", "later") == TOLD + LEFT[2:]
    with refused("not_found"):
        agent.forget("first#0")
    with refused("permission_denied"):
        owner.holder("pi").forget("project:a")


TABS = "The user prefers tabs over spaces in Makefiles and Go."


@pytest.mark.parametrize("how", ["forget", "purge"])
@pytest.mark.parametrize("what", ["claim", "page", "project"])
def test_a_projects_memory_reaches_only_that_project(owner, how, what):
    claims = {name: owner.remember(TABS, project=name) for name in ("a", "b", "")}
    for name in claims:
        owner.ingest(f"in-{name or 'none'}", talk(TABS), project=name)
    target = {"claim": claims["a"].claim_id, "page": claims["a"].target_path, "project": "project:a"}[what]
    left = {claims["b"].target_path, claims[""].target_path, "episodes/in-b.jsonl", "episodes/in-none.jsonl"}
    assert set(owner.purge(target).also_in) == left
    owner.forget(target) if how == "forget" else purge(owner, target)
    assert {hit.path for hit in owner.search("tabs").results} <= left
    assert texts(owner, "in-b", "in-none") == [TABS, TABS]
    assert [owner.undo(claims[name].change_id).result for name in ("b", "")] == ["undone"] * 2
    offered = [{"content": TABS, "authority": "inferred"}]
    assert [owner.candidates(offered, project=name).rejected_count for name in "ab"] == [1, 0]


def test_a_projects_claim_takes_the_steps_that_it_cites_elsewhere(owner):
    for name in ("chat", "fork"):
        owner.ingest(name, talk(TOLD[0], "Fine.", LATER[1]))
    answer = purge(owner, owner.remember(LANDLORD, evidence=["chat#0"], project="a").claim_id)
    assert texts(owner, "chat", "fork") == [LEFT[0], "Fine.", LATER[1]] * 2
    assert "episodes/chat.jsonl" in answer.also_in


def test_a_commonplace_goes_only_where_it_came_from(memory):
    old = [f"old-{day}" for day in range(1, 7)]
    for name in old:
        memory.ingest(name, [step | {"at": f"2020-01-0{name[-1]}T10:00:00Z"} for step in talk("All tests pass.")])
    memory.ingest("today", talk("Good. All tests pass."))
    claim = memory.remember("All tests pass.", evidence=["old-1#0"])
    assert memory.forget(claim.claim_id).message.endswith("The same words stay in 5 other conversations.")
    assert texts(memory, "today", *old) == ["Good. [forgotten]", "[forgotten]"] + ["All tests pass."] * 5
    report = memory.write("create", "ci.md", "All tests pass.", frontmatter={"title": "CI", "type": "note"})
    purge(memory, claim.claim_id)
    assert memory.undo(report.change_id).result == "undone"
    again = memory.remember("All tests pass.").claim_id
    assert len(memory.purge(again, all_conversations=True).copies) == 5
    memory.forget(again, all_conversations=True)
    assert snippets(memory, "tests pass") == []


def test_a_correction_stays(memory):
    said = ["The cache timeout is 30 seconds.", "The cache timeout is not 30 seconds, it is 90."]
    memory.ingest("chat", talk(*said))
    memory.forget(memory.remember(said[0]).claim_id)
    assert texts(memory, "chat") == ["[forgotten]", said[1]]


@pytest.mark.parametrize("other", ["the boiler is due in May.", "rent is due in May."])
def test_one_of_two_facts_in_a_sentence_goes_alone(memory, other):
    memory.ingest("chat", talk(f"Remember that my landlord is Mr. Okafor and {other}"))
    forgotten = memory.forget(memory.remember(LANDLORD).claim_id)
    assert texts(memory, "chat") == [f"[forgotten] and {other}"]
    purge(memory, memory.remember(other).claim_id)
    assert texts(memory, "chat") == ["[forgotten] and [forgotten]"]
    memory.undo(forgotten.change_id)
    assert texts(memory, "chat") == ["Remember that my landlord is Mr. Okafor and [forgotten]"]


@pytest.mark.parametrize("target", ["chat", "chat#0"])
@pytest.mark.parametrize("forget_first", [True, False])
def test_a_bootstraps_last_words_go_with_their_conversation(memory, home, tmp_path, target, forget_first):
    memory.ingest("chat", talk("The walrus is ill.", "Poor walrus."))
    memory.ingest("other", talk("Otters float."))
    memory.export(file := tmp_path / "all.zip")
    memory.import_(file, mode="bootstrap")
    (page,) = (hit.path for hit in memory.search("walrus").results if not hit.episode)
    if forget_first:
        memory.forget(target)
        assert snippets(memory, "walrus") == []
    purge(memory, target)
    assert files_holding(home, "walrus") == []
    assert "Otters float." in memory.get(page).content


@pytest.mark.parametrize(("place", "nowhere"), [(":4", ":1"), (":5", ":6"), ("#2", "#4")])
def test_a_hits_address_names_its_turn(memory, place, nowhere):
    memory.ingest("chat", talk("Zebras graze.", "Yes.", "The walrus is ill.", "Poor thing."))
    with refused("not_found"):
        memory.forget(f"episodes/chat.jsonl{nowhere}")
    memory.forget(f"episodes/chat.jsonl{place}")
    assert texts(memory, "chat") == ["Zebras graze.", "Yes."]
    assert purge(memory, f"episodes/chat.jsonl{place}").steps == 2
