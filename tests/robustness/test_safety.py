"""Whatever is done to a memory, nothing shows where it must not, and nothing acknowledged is lost.

Each planted fact is a sentence with two made-up words: a topic to ask by, and a mark to look for in the answers.
"""

import shutil
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from samples import Hermes
from scripted import calls, lend
from support import EXAMPLES, Holder, files_holding, save

from scrubjay import Memory, ScrubjayError
from scrubjay.api.home import Home
from scrubjay.client.home import HomeLock
from scrubjay.domain.view import OWNER
from scrubjay.hosts.installed import uninstalled
from scrubjay.hosts.shipping import Shipper

SHOP, BANK, CLIENT = (f"example.com/team/{name}" for name in ("shop", "bank", "client"))
PLACES = st.sampled_from([SHOP, BANK, ""])
LEVELS = st.sampled_from(["low", "low", "high"])
SYLLABLES = ("zo", "vu", "ki", "xa", "qe", "jy", "wu", "fo", "gi", "pa")


@dataclass
class Fact:
    topic: str
    mark: str
    project: str
    level: str
    # What `forget` and `purge` take to remove it.
    target: str = ""
    # "kept", "forgotten", "purged", or "refused" for what must never be stored.
    fate: str = "kept"
    # The user asked that it be remembered, which outside a project means everywhere.
    is_claim: bool = False

    @property
    def sentence(self):
        return f"The {self.topic} belongs to {self.mark}."


class Safety(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.place, self.vault = self.folder / "home", self.folder / "vault"
        self.facts, self.turns, self.archives, self.sent_to_a_model = [], [], [], ""
        save(self.vault, {"welcome.md": "Welcome.\n"})
        self.start()
        self.owner.init(pages=self.vault)
        self.owner.exclude(CLIENT, new_project=True)
        self.token = self.owner.auth_new("codex").token

    def start(self):
        (lock := HomeLock(self.place)).acquire()
        self.home = Home(lock)
        self.owner = Holder(self.home, OWNER)

    @property
    def agent(self):
        return Holder(self.home, self.home.tokens.view(self.token))

    def teardown(self):
        self.home.close()
        shutil.rmtree(self.folder)

    def plant(self, project, level="low", **fields):
        name = "".join(SYLLABLES[int(digit)] for digit in f"{len(self.facts):03}")
        self.facts.append(Fact(f"{name}lorn", f"Mur{name[::-1]}k", project, level, **fields))
        return self.facts[-1]

    def capture(self, project, level, *texts):
        name = f"talk-{len(self.turns)}"
        steps = [
            {"id": f"{name}-step-{number:020}", "role": ("user", "assistant")[number % 2], "text": text}
            | {"at": f"2025-03-01T10:{len(self.turns) % 60:02}:{number:02}Z"}
            for number, text in enumerate(texts)
        ]
        self.turns.append({"episode": name, "steps": steps, "project": project, "sensitivity": level, "agent": "codex"})
        self.send(self.turns[-1])
        return name

    def send(self, turn):
        self.owner.turn_end(**turn, new_project=True)

    def kept(self):
        return [fact for fact in self.facts if fact.fate == "kept" and fact.target]

    @rule(project=PLACES, level=LEVELS)
    def remember(self, project, level):
        fact = self.plant(project, level, is_claim=True)
        fact.target = self.owner.remember(fact.sentence, project=project, sensitivity=level, new_project=True).claim_id

    @rule(project=PLACES, level=LEVELS)
    def talk(self, project, level):
        fact = self.plant(project, level)
        fact.target = self.capture(project, level, fact.sentence, "I see.")

    @rule(project=st.sampled_from([SHOP, BANK]))
    def ask_an_agent_to_remember(self, project):
        """No claim cites the turn, the assistant repeats it, and the turn says something else too."""
        fact, other = self.plant(project, is_claim=True), self.plant(project)
        self.capture(project, "low", f"Remember this. {fact.sentence} {other.sentence}", f"Noted. {fact.sentence}")
        fact.target = self.agent.remember(fact.sentence, project=project, new_project=True).claim_id

    @rule(level=LEVELS)
    def write_in_the_vault(self, level):
        fact = self.plant("", level)
        fact.target = f"diary/{len(self.facts)}.md"
        save(self.vault, {fact.target: f"---\nsensitivity: {level}\n---\n{fact.sentence}\n"})
        self.owner.reindex()

    @rule(shape=st.sampled_from(["DB_PASSWORD=k9({}!2", "mysql -u root -p{}7#", "<private>{}</private>"]))
    def paste_a_secret(self, shape):
        fact = self.plant(SHOP, fate="refused")
        self.capture(SHOP, "low", f"Use this for the {fact.topic}:\n{shape.format(fact.mark)}")

    @rule()
    def talk_in_the_excluded_project(self):
        self.capture(CLIENT, "low", self.plant(CLIENT, fate="refused").sentence)

    @rule()
    def a_stranger_writes_to_a_chat_host(self):
        talk = Hermes(self.folder, self.folder)
        talk.message("user", self.plant("", fate="refused").sentence)
        talk.sql("UPDATE sessions SET source = 'telegram', chat_type = 'dm', user_id = '2' WHERE id = ?", talk.id)
        installed = uninstalled("hermes")._replace(source=str(talk.file), owners=("telegram:1",))
        shipper = Shipper(self.place, installed, lambda name, body: self.home.call(name, OWNER, body).model_dump())
        for transcript in shipper.transcripts():
            shipper.ship(transcript)

    @rule()
    def an_agent_reorders_a_page_that_has_a_password(self):
        path, lines = f"servers/{len(self.facts)}.md", ["password: k9X2mQvLp7", "host: walrus"]
        save(self.vault, {path: "\n\n".join(lines) + "\n"})
        self.owner.reindex()
        page = self.agent.get(path)
        swapped = "\n\n".join(reversed(page.content.strip().split("\n\n"))) + "\n"
        self.agent.write("replace", path, swapped, expected_hash=page.hash)
        assert "k9X2" not in page.content and lines[0] in (self.vault / path).read_text(encoding="utf-8")

    @precondition(lambda self: any(fact.target.endswith(".md") and fact.level == "high" for fact in self.kept()))
    @rule()
    def read_a_closed_page_with_a_file_tool(self):
        fact = next(fact for fact in self.kept() if fact.target.endswith(".md") and fact.level == "high")
        action = {"tool": "Read", "input": {"file_path": str(self.vault / fact.target)}}
        steps = [{"role": "assistant", "action": action, "observation": fact.sentence}]
        self.send({"episode": "reading", "steps": steps, "project": SHOP, "agent": "codex"})

    @precondition(lambda self: self.kept())
    @rule(data=st.data())
    def forget(self, data):
        fact = data.draw(st.sampled_from(self.kept()))
        self.owner.forget(fact.target)
        fact.fate = "forgotten"

    @precondition(lambda self: self.kept())
    @rule(data=st.data())
    def purge(self, data):
        fact = data.draw(st.sampled_from([fact for fact in self.facts if fact.target and fact.fate != "purged"]))
        preview = self.owner.purge(fact.target)
        self.owner.purge(fact.target, dry_run=False, reason="A test.", expected_hash=preview.hash)
        fact.fate = "purged"

    @precondition(lambda self: self.turns)
    @rule()
    def backfill_again(self):
        for turn in self.turns:
            self.send(turn)

    @rule()
    def learn(self):
        self.sent_to_a_model += "".join(asked.task for asked in lend(self.owner, calls(), any_agent=True))
        assert [
            f.mark for f in self.facts if f.mark in self.sent_to_a_model and (f.level != "low" or f.fate == "refused")
        ] == []

    @rule()
    def export(self):
        self.archives.append(self.folder / f"{len(self.archives)}.zip")
        self.owner.export(self.archives[-1])
        self.owner.export(public := self.folder / "public.zip", private=False)
        self.check(text_of(self.archives[-1]), lambda fact: fact.fate in ("kept", "forgotten"))
        self.check(text_of(public), lambda fact: fact.fate == "kept" and fact.level == "low")

    @precondition(lambda self: self.archives)
    @rule(data=st.data())
    def import_an_old_archive(self, data):
        try:
            self.owner.import_(data.draw(st.sampled_from(self.archives)))
        except ScrubjayError as error:
            assert "conflict" in error.code, error.message

    @rule(damage=st.sampled_from([None, 0, 1000]))
    def restart(self, damage):
        self.home.close()
        if damage is not None:
            ledger = self.place / "spaces/default/state.db"
            ledger.write_bytes(ledger.read_bytes()[:damage])
            Memory.restore(self.place)
        self.start()

    def check(self, shown, may_show):
        assert [fact for fact in self.facts if fact.mark.lower() in shown.lower() and not may_show(fact)] == []

    @invariant()
    def reads_show_only_what_they_may(self):
        asked = " ".join(fact.topic for fact in self.facts) or "anything"
        for reader, levels in ((self.agent, ["low"]), (self.owner, ["low", "high"])):
            listed = reader.episodes()
            answers = [reader.search(asked, k=200), listed, reader.injected(limit=50), reader.activity()]
            answers += [reader.steps(item.episode) for item in listed.episodes]
            shown = "".join(answer.model_dump_json() for answer in answers)
            self.check(shown, lambda fact, levels=levels: fact.fate == "kept" and fact.level in levels)

    @invariant()
    def prompts_get_only_their_own_projects(self):
        for project in (SHOP, ""):
            asking = {"project": project, "new_project": True, "agent": "codex"}
            blocks = [self.agent.wake(**asking), self.agent.cues(**asking)]
            blocks += [self.agent.active_memory(f"Who has the {fact.topic}?", **asking) for fact in self.facts[-3:]]

            def may_show(fact, project=project):
                is_here = fact.project == project or (fact.is_claim and not fact.project)
                return fact.fate == "kept" and fact.level == "low" and is_here

            self.check("".join(answer.block for answer in blocks), may_show)

    @invariant()
    def nothing_acknowledged_is_gone(self):
        found = self.owner.search(" ".join(fact.topic for fact in self.facts) or "anything", k=200).model_dump_json()
        assert [fact for fact in self.facts if fact.fate == "kept" and fact.mark not in found] == []

    @invariant()
    def what_is_purged_or_refused_is_in_no_file(self):
        if marks := "\n".join(fact.mark for fact in self.facts if fact.fate in ("purged", "refused")):
            assert files_holding(self.place, marks) + files_holding(self.vault, marks) == []


def text_of(archive):
    with zipfile.ZipFile(archive) as files:
        return "".join(files.read(name).decode() for name in files.namelist())


TestSafety = pytest.mark.on_files(Safety.TestCase)
TestSafety.settings = settings(max_examples=EXAMPLES, stateful_step_count=20, phases=[Phase.generate])
