import json
import time
import zipfile

import pytest
from samples import ClaudeCode
from support import files_holding, refused, save, snippets

from scrubjay.hosts.installed import uninstalled
from scrubjay.hosts.shipping import Shipper

SECRET = "example.com/acme/secret"
REMOTE = '[remote "origin"]\nurl = git@example.com:acme/secret.git\n'


@pytest.fixture
def user(tmp_path):
    return tmp_path / "user"


def said(text, role="user", **more):
    return {"role": role, "text": text, **more}


def texts(memory, episode, **more):
    return [step["text"] for step in memory.steps(episode, **more).steps]


def ship(memory, home, talk, again=False):
    """Capture a transcript as a hook in `home` does, which need not be the daemon's own."""
    shipper = Shipper(home, uninstalled(talk.host), lambda name, fields: getattr(memory, name)(**fields).model_dump())
    return sum(shipper.ship(transcript, again=again) for transcript in shipper.named(str(talk.file), None))


def test_an_excluded_project_is_found_nowhere_until_that_is_undone(owner, tmp_path):
    agent = owner.holder("agent")
    agent.turn_end("talk", [said("The walrus zymurgy ships on Friday.")], project=SECRET)
    written = owner.remember("Walrus zymurgy is the codename.", subject="Plan", project=SECRET)
    owner.memory_propose("More zymurgy.", subject="Plan", project=SECRET)
    owner.alias(SECRET, "/gone/secret-fix")
    owner.remember("A walrus.", project="open")
    assert "zymurgy" in agent.active_memory("walrus zymurgy", project=SECRET).block
    (hidden,) = owner.exclude("secret", new_project=False).hidden
    assert (hidden.project, hidden.episodes, hidden.pages) == (SECRET, 1, 1)

    owner.export(tmp_path / "all.zip")
    with zipfile.ZipFile(tmp_path / "all.zip") as packed:
        shown = [packed.read(name) for name in packed.namelist()] + [owner.dream(), owner.learn()]
    for caller in (owner, agent):
        shown += [caller.search("walrus", project=name).results for name in ("*", SECRET, "/gone/secret-fix")]
        shown += [caller.episodes(), caller.projects(), caller.injected(), caller.memory_proposals(), caller.activity()]
        shown += [caller.pages(), caller.jobs_list(), caller.wake(project=SECRET).block]
        for target in (written.claim_id, written.target_path, "episodes/talk.jsonl"):
            with refused("not_found"):
                caller.get(target)
    assert "A walrus." in str(shown) and "zymurgy" not in str(shown) and "secret" not in str(shown)
    assert agent.completion_take().completion is None
    assert owner.purge("episodes/talk.jsonl").action == "would_purge"

    assert owner.exclude("secret", remove=True).excluded == []
    assert len(snippets(agent, "zymurgy")) == 2
    with refused("not_excluded"):
        owner.exclude("secret", remove=True)


def test_nothing_of_an_excluded_project_is_stored_in_any_space(owner, home, tmp_path):
    agent = owner.holder("agent")
    owner.turn_end("begun", [said("Hello.")], project=SECRET)
    owner.remember("Elsewhere.", space="old")
    with refused("project_not_found"):
        owner.exclude("secert", new_project=False)
    owner.exclude("git@example.com:acme/secret.git")
    record = {
        "type": "message",
        "timestamp": "2026-01-01T00:00:00Z",
        "message": {"role": "user", "content": "Zymurgy."},
    }
    answers = [
        agent.turn_end("new", [said("Zymurgy.")], project=SECRET),
        agent.turn_end("begun", [said("Zymurgy.")]),
        agent.capture("pi", "one", [record], project=SECRET),
        *(owner.turn_end("new", [said("Zymurgy.")], project=SECRET, space=space) for space in ("old", "new")),
    ]
    assert [(answer.added, answer.withheld) for answer in answers] == [(0, 1)] * 5
    for project in (SECRET, "secret"):
        with refused("project_excluded"):
            agent.remember("Zymurgy.", project=project)
        with refused("project_excluded"):
            owner.ingest("run", [said("Zymurgy.")], project=project)
    with refused("labels_not_allowed"):
        owner.write(
            "create", "a.md", "Zymurgy.", frontmatter={"title": "A", "type": "note", "scrubjay_project": SECRET}
        )
    assert files_holding(home, "zymurgy") == []


def test_an_import_leaves_an_excluded_project_out(memory, tmp_path):
    memory.turn_end("talk", [said("Zymurgy.")], project=SECRET)
    memory.remember("Zymurgy.", project=SECRET)
    memory.memory_propose("More zymurgy.", project=SECRET)
    memory.remember("A walrus.")
    memory.export(tmp_path / "all.zip")
    memory.init(space="copy")
    memory.exclude(SECRET, space="copy")
    assert len(memory.import_(tmp_path / "all.zip", space="copy").left_out) == 2
    memory.exclude(SECRET, remove=True)
    assert snippets(memory, "walrus zymurgy", space="copy") == ["A walrus."]
    assert memory.memory_proposals(space="copy").proposals == memory.jobs_list(space="copy").jobs == []
    assert memory.export(tmp_path / "copy.zip", space="copy").counts["changes"] == 1


def test_a_job_that_is_under_way_stops_once_its_project_is_excluded(owner):
    owner.turn_end("talk", [said("We always deploy the walrus on Fridays, remember that.")], project=SECRET)
    completion = owner.completion_take().completion
    owner.exclude(SECRET)
    with refused("completion_expired"):
        owner.completion_reply(completion.id, text="Nothing.")


def test_an_excluded_folder_stays_out_in_worktrees_and_with_a_new_remote(memory, home, user):
    save(
        user,
        {
            "secret/.git/config": "",
            "secret/vendor/.git/config": "",
            "clients/a/.git/config": REMOTE.replace("secret", "a"),
        },
    )
    save(user, {"fix/.git": "gitdir: ../secret/.git/worktrees/fix", "secret/.git/worktrees/fix/commondir": "../.."})
    memory.exclude(str(user / "secret"))
    memory.exclude(str(user / "clients"))
    save(user, {"secret/.git/config": REMOTE})
    for folder in ("secret", "secret/vendor", "fix", "clients/notes", "clients/a"):
        assert ship(memory, home, ClaudeCode(user, user / folder).turn("Zymurgy.")) == 0
    for project in (SECRET, "example.com/acme/a"):
        with refused("project_excluded"):
            memory.remember("Zymurgy.", project=project)
    assert ship(memory, home, ClaudeCode(user, user / "secretary").turn("A walrus.")) == 2
    assert files_holding(home, "zymurgy") == []


def test_a_pause_holds_for_callers_of_turn_end_in_every_space(owner, home):
    agent, first = owner.holder("agent"), said("One.", id="1")
    agent.turn_end("talk", [first])
    assert owner.pause().paused == owner.status().paused == ["*"]
    private = [said("Zymurgy.", id="2")]
    assert agent.turn_end("talk", private).withheld == owner.turn_end("talk", private, space="new").withheld == 1
    assert owner.resume().paused == []
    agent.turn_end("talk", [said("About that zymurgy.", "assistant", id="3")])
    title = said("Zymurgy", "system", id="title-1", info={"note": "title"})
    agent.turn_end("talk", [first, *private, said("Two.", id="4"), title])
    assert texts(owner, "talk") == ["One.", "Two."]
    assert files_holding(home, "zymurgy") == []


def test_a_pause_holds_for_a_host_on_another_machine_and_its_backfill(memory, user, tmp_path):
    save(user, {"secret/.git/config": REMOTE})
    laptop, talk = tmp_path / "laptop", ClaudeCode(user, user / "secret").turn("One.")
    ship(memory, laptop, talk)
    memory.alias(SECRET, "old-name")
    memory.pause("old-name")
    time.sleep(0.002)
    assert ship(memory, laptop, talk.turn("Zymurgy.")) == 0
    assert memory.turn_end("other", [said("Elsewhere.")], project="open").added == 1
    memory.resume("old-name")
    time.sleep(0.002)
    ship(memory, laptop, talk.turn("Two."), again=True)
    assert texts(memory, f"claude-code-{talk.id}") == ["One.", "Noted.", "Two.", "Noted."]


def test_the_daemon_takes_over_pauses_that_were_noted_without_it(memory, home):
    save(home, {"hosts/pauses.json": json.dumps([{"where": "*", "folder": None, "start": 1000, "end": 2000}])})
    assert memory.turn_end("talk", [said("Zymurgy.", at=1500), said("One.", at=2500)]).withheld == 1
    (home / "hosts/pauses.json").unlink()
    assert memory.turn_end("again", [said("Zymurgy.", at=1500)]).withheld == 1
