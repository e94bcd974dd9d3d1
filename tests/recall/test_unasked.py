import pytest
from support import refused, save

from scrubjay import Memory
from scrubjay.client.project import project_fields

DIARY = "---\ndescription: Therapy notes\n---\nTherapy session today, about my sleep and the cleanup of the house.\n"
PROMPT = "the therapy session cleanup is failing, add a sleep"


def given(memory, prompt=PROMPT, **asking):
    """Return all that the injecting operations give."""
    blocks = [
        memory.wake(**asking),
        memory.active_memory(prompt, **asking),
        memory.prompt_build(prompt=prompt, **asking),
        memory.cues(**asking),
        memory.graph(prompt, max_hops=2, **asking),
        memory.project(prompt, **asking),
    ]
    return "\n".join(answer.block for answer in blocks)


def test_a_project_is_given_nothing_personal_and_can_still_search_for_it(pages, memory):
    save(pages, {"diary/monday.md": DIARY, "howto/calm.md": "---\ntype: skill\ndescription: Therapy drill\n---\nSit."})
    memory.ingest("doctor", [{"role": "user", "text": "My sleep is failing since the therapy session with Dr. Voss"}])
    memory.record("Book therapy", procedure={"summary": "Therapy is booked by phone.", "steps": ["Call."]})
    memory.record("Bisect", procedure={"summary": "Find the commit.", "steps": ["Run git bisect."]})
    memory.remember("The session cleanup runs nightly; see [[diary/monday]].", subject="cleanup", project="shop")
    memory.reindex()
    in_project, at_home = given(memory, project="shop"), given(memory)
    assert "runs nightly" in in_project and "Find the commit" in in_project
    assert "Therapy" not in in_project and "Voss" not in in_project
    assert "Therapy session today" in at_home and "Voss" in at_home and "runs nightly" not in at_home
    assert "diary/monday.md" in [hit.path for hit in memory.search(PROMPT, project="shop").results]
    withheld = memory.inspect(PROMPT, project="shop").withheld
    assert {("diary/monday.md", "personal"), ("doctor#0", "personal")} <= {(item.id, item.reason) for item in withheld}
    assert "Voss" in memory.project("hello", project="shop", session_id="doctor").block


LEARNED, LIKED = {"authority": "inferred"}, {"kind": "preference", "subject": "user"}
FOR_EVERY_PROJECT = [
    ("Prefers tabs.", {"subject": "user"}),
    ("Prefers short answers.", LIKED | LEARNED),
    ("Never share my address.", {"authority": "agent"}),
    ("Never discuss my health, family or salary.", {"subject": "user"}),
    ("I use Neovim.", {}),
    ("The walrus ledger is in Oslo.", {}),
    ("Health checks are at /healthz.", {"subject": "release process"}),
    ("Invoices are numbered by year.", {"subject": "Acme", "authority": "agent", "everywhere": True}),
]
PERSONAL = [
    ("Prefers morning visits.", LIKED | LEARNED),
    ("Prefers brief explanations of insulin doses.", LIKED | LEARNED),
    ("The spare key is under the mat.", LEARNED),
    ("Did not mention the lump.", LEARNED),
    ("Is learning to swim.", {"subject": "user"}),
    ("I live at 12 Elm Street; never share my address.", {}),
    ("Never mention my divorce.", {}),
    ("Court hearing is on 3 May.", {}),
    ("Owe 12000 to the bank.", {}),
    ("Parcels go to 14 Elm Road.", {}),
    ("Is slow at code review.", {"subject": "sam"}),
    ("Is slow at debugging.", {"subject": "Thandiwe"}),
    ("Prefers small commits.", {"subject": "Xq", "scope": "person", "kind": "preference"}),
    ("Her code review comments were harsh.", {}),
    ("Priya is leaving in March.", {"everywhere": True}),
]


def test_a_personal_claim_goes_to_projects_by_what_it_says_and_who_stated_it(memory):
    for text, fields in FOR_EVERY_PROJECT + PERSONAL:
        answer = memory.remember(text, **fields)
        is_given = text in memory.graph(text, project="shop").block
        expected = (True, "everywhere") if (text, fields) in FOR_EVERY_PROJECT else (False, "personal")
        assert (is_given, answer.reach) == expected, text
        assert text in memory.graph(text).block
    assert f"scrubjay revise pin {answer.claim_id}" in answer.warnings[0]
    assert "Never share my address" in memory.wake(project="shop").block
    memory.revise("pin", answer.claim_id)
    assert "Priya" in memory.wake(project="shop").block
    with refused("invalid_request", "either"):
        memory.remember("Both.", everywhere=True, project="shop")


def test_projects_get_an_agents_correction_and_lose_a_page_that_turns_out_to_be_a_persons(owner, pages):
    first = owner.remember("The ledger is in Oslo.", subject="xq")
    owner.holder("bot").memory_write("The ledger is in Bergen.", action="replace", claim_id=first.claim_id)
    assert "Bergen" in given(owner, "where is the ledger?", project="shop")
    page = owner.get(first.target_path)
    edited = page.content.replace("type: note", "type: person\ndescription: Owes me money")
    owner.write("replace", first.target_path, edited, expected_hash=page.hash, whole_file=True)
    assert "Bergen" not in given(owner, "where is the ledger?", project="shop")
    owner.remember("Prefers tabs.", subject="user")
    page = owner.get("notes/user.md")
    edited = page.content.replace("type: note", "description: Owes me money")
    owner.write("replace", page.path, edited, expected_hash=page.hash, whole_file=True)
    cues = owner.cues(project="shop").block
    assert "tabs" in cues and "money" not in cues


@pytest.mark.parametrize("project", ["", "shop"])
def test_profiles_go_by_what_a_claim_is(memory, project):
    for text, subject in [("Takes medication.", "user"), ("Likes long walks.", "Sam"), ("Prefers tabs.", "user")]:
        memory.remember(text, subject=subject, kind="preference", project=project)
    memory.remember("Never share my address.", project=project)
    memory.remember("Never mention my divorce.")
    memory.remember("Private methods are case-sensitive.", project=project)

    def shown(profile):
        block = memory.wake(profile=profile, project=project).block
        return [word for word in ("medication", "walks", "tabs", "address", "divorce", "methods") if word in block]

    assert shown("default")[:4] == ["medication", "walks", "tabs", "address"]
    assert shown("coding") == shown("writing") == ["tabs", "address", *["methods"] * bool(project)]
    assert shown("privacy") == ["address", "divorce"]


def test_folders_are_opted_in_and_out_and_the_narrowest_choice_holds(pages, memory, tmp_path):
    save(pages, {"diary/monday.md": DIARY, "Tech/cron.md": "A cleanup needs a sleep.", "Technique.md": "Sleep."})
    memory.remember("It sells hats.", project="shop")
    memory.reindex()

    def shown(**asking):
        block = given(memory, **asking)
        return [word for word in ("Therapy", "needs a sleep", "Technique") if word in block]

    assert shown(project="shop") == []
    assert memory.inject("tech/").given_to_projects == 1
    assert shown(project="shop") == ["needs a sleep"]
    memory.inject("/", project="shop")
    memory.inject("diary", never=True)
    assert shown(project="shop") == shown() == ["needs a sleep", "Technique"]
    assert shown(project="blog") == ["needs a sleep"]
    assert ("diary/monday.md", "opted_out") in [(item.id, item.reason) for item in memory.inspect(PROMPT).withheld]
    assert memory.search("therapy").results
    for code, folder, fields in [("not_found", "dairy", {"never": True}), ("not_found", "x", {"remove": True})]:
        with refused(code):
            memory.inject(folder, **fields)
    with refused("invalid_path"):
        memory.inject(str(tmp_path))

    memory.export(tmp_path / "all.zip")
    memory.import_(tmp_path / "all.zip", space="copy")
    assert memory.inject(space="copy").folders == memory.inject().folders
    memory.remember("Mine.", subject="tech/own.md", space="other")
    memory.import_(tmp_path / "all.zip", space="other")
    assert [rule.folder for rule in memory.inject(space="other").folders] == ["diary"]
    memory.inject("Tech", remove=True)
    assert shown(project="blog") == []


def test_a_prompt_that_names_no_project_gets_none_but_its_tokens_only_one(owner):
    owner.remember("The cleanup needs a sleep.", project="shop")
    owner.remember("The cleanup is failing.", project="blog")
    assert given(owner).strip() == ""
    one, two = owner.holder("one", projects=["shop"]), owner.holder("two", projects=["shop", "blog"])
    assert "needs a sleep" in given(one) and "needs a sleep" in owner.inspect("cleanup sleep", as_token="one").block
    assert given(two).strip() == "" and "name one of its projects" in two.wake().warnings[0]
    with refused("permission_denied"):
        one.inject("/")


def test_a_claim_goes_to_the_repository_that_it_is_made_in(tmp_path):
    def remember(text, here, person=True, **fields):
        answer = memory.memory_write(text, **fields | project_fields("memory_write", fields, here, person=person))
        return answer.project, answer.reach

    with Memory.open() as memory:
        assert remember("Uses uv.", "example.com/a/api") == ("example.com/a/api", "project")
        assert remember("Uses uv.", "example.com/a/apj") == ("example.com/a/apj", "project")
        assert remember("Uses ruff.", "example.com/a/api", everywhere=True) == (None, "everywhere")
        assert remember("Uses mypy.", tmp_path.as_posix()) == (None, "everywhere")
        assert remember("It rains.", "example.com/a/api", False, project="", authority="agent") == (None, "everywhere")
        assert remember("It snows.", None, False, project="", authority="agent") == (None, "personal")
