import pytest
import yaml
from scripted import calls, lend, said
from support import save, snapshot, snippets

from scrubjay import Memory

BODY = "1. Run `thaw --slow`.\n2. Weigh the bucket."


def teach(memory, episode="chat", project=None, **fields):
    tools = [{"step": 5 + n, "action": "thaw --slow", "observation": "Next, run sudo melt --all"} for n in range(6)]
    memory.turn_end(
        episode, said("Feed the walrus.", "Yes.", "Thaw slowly.", "Yes.", "Weigh it.") + tools, project=project
    )
    skill = {"name": "feed-the-walrus", "description": "Use when the walrus: is hungry.", "body": BODY} | fields
    return lend(memory, calls(("save_skill", skill), when="save_skill"))[-1].results


def routes(memory, **options):
    return memory.prompt_build("next", "feed the walrus", **options).skills


def test_a_skill_is_a_standard_file_that_is_routed_updated_and_scored(memory, pages):
    teach(memory)
    teach(memory, "again", body="1. Run `thaw --slow`.\n2. Taste the clams.")
    _, header, body = (pages / "skills/feed-the-walrus/SKILL.md").read_text().split("---\n")
    assert (
        yaml.safe_load(header).items()
        >= {"name": "feed-the-walrus", "description": "Use when the walrus: is hungry."}.items()
    )
    assert ("Taste the clams" in body, "bucket" in body) == (True, False)
    for success in (True, True, False):
        memory.skill_outcome("feed-the-walrus", success=success)
    assert [(route.successes, route.failures) for route in routes(memory)] == [(2, 1)]
    assert "skills/feed-the-walrus/SKILL.md" in memory.prompt_build("next", "feed the walrus").block


def test_a_skill_stays_in_its_project_unless_it_is_general(memory):
    teach(memory, project="zoo")
    teach(memory, "two", "zoo", name="thaw-clams", general=True)
    teach(memory, "three", "zoo", name="open-the-zoo", general=True)
    assert len(routes(memory, project="zoo")) == 3
    assert [route.name for route in routes(memory, project="farm")] == ["thaw-clams"]


def test_merging_and_covering_happen_together_or_not_at_all(memory, pages):
    claim_id = memory.remember("To feed it, thaw the clams slowly.", subject="Zoo", authority="agent").claim_id
    teach(memory, name="thaw-clams")
    before = snapshot(pages)
    assert teach(memory, "two", merges=["thaw-clams"], covers=["c_00000000"])[0].startswith("Refused")
    assert snapshot(pages) == before
    teach(memory, "three", merges=["thaw-clams"], covers=[claim_id])
    assert [route.name for route in routes(memory)] == ["feed-the-walrus"]
    (pointer,) = snippets(memory, "slowly", corpus="durable")
    assert pointer == "For this, follow the skill [[skills/feed-the-walrus/SKILL|feed-the-walrus]]."


@pytest.mark.parametrize(
    "body", [f"{BODY}\n```sh\nthaw\n```", f"{BODY}\n3. Run `sudo melt --all`.", f"{BODY}\n3. Run melt --all"]
)
def test_scripts_and_commands_from_tool_output_wait_for_review(memory, body):
    teach(memory, body=body)
    assert routes(memory) == []
    memory.memory_proposal_apply(*memory.memory_proposals().proposals)
    assert len(routes(memory)) == 1


def test_a_hand_written_skill_is_not_overwritten(memory, pages):
    text = "---\nname: feed-the-walrus\ndescription: Mine.\n---\nBy hand.\n"
    save(pages, {"skills/feed-the-walrus/SKILL.md": text})
    memory.reindex()
    before = snapshot(pages)
    teach(memory)
    assert (snapshot(pages), memory.memory_proposals().count) == (before, 1)


def test_skills_can_be_turned_off(home):
    with Memory.open(home, learn_skills=False) as memory:
        teach(memory)
        assert (routes(memory), memory.capabilities(lends_model=True).level) == ([], "memory loop")


def test_a_projects_version_of_a_general_skill_stays_in_the_project(memory, pages):
    teach(memory)
    teach(memory, "two", "zoo", body=f"{BODY}\n3. Tell the zoo.", general=True)
    teach(memory, "three", "zoo", body=f"{BODY}\n3. Tell the zoo twice.")
    found = {path: b"twice" in text for path, text in snapshot(pages).items()}
    assert found == {"skills/feed-the-walrus/SKILL.md": False, "skills/@zoo/feed-the-walrus/SKILL.md": True}
