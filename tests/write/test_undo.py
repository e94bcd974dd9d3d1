import tempfile
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from support import EXAMPLES, refused, save, snapshot, snippets

from scrubjay import Memory, ScrubjayError
from scrubjay.index.pages import parse_page


def test_undoing_in_reverse_restores_every_byte_and_undoing_an_undo_redoes(memory, pages):
    save(pages, {"ada.md": b"\xef\xbb\xbfProse\r\nwith no end"})
    memory.status(wait=5)
    states, changes = [], []
    for write in (
        lambda: memory.remember("Acme.", subject="ada", key="job"),
        lambda: memory.remember("Globex.", subject="ada", key="job"),
        lambda: memory.record("ada", relation={"predicate": "knows", "object": "Bo"}),
        lambda: memory.write("replace", "ada.md", "All new.", expected_hash=memory.get("ada.md").hash),
    ):
        states.append(snapshot(pages))
        changes.append(write().change_id)
    final, undos = snapshot(pages), []
    for change, state in zip(reversed(changes), reversed(states), strict=True):
        undos.append(memory.undo(change).change_id)
        assert snapshot(pages) == state
    with refused("already_undone"):
        memory.undo(changes[0])
    for undo in reversed(undos):
        memory.undo(undo)
    assert snapshot(pages) == final
    assert not any(change.undone for change in memory.history("ada.md").changes if change.op != "undo")


def test_undo_goes_around_later_edits_and_refuses_where_they_overlap(memory, pages):
    first = memory.remember("Walrus.", subject="Zoo")
    old = memory.remember("Port 80.", subject="Zoo", key="port")
    new = memory.remember("Port 81.", subject="Zoo", key="port")
    edited = memory.remember("Quokka.", subject="Zoo")
    page = pages / "notes/zoo.md"
    page.write_bytes(page.read_bytes().replace(b"Quokka.", b"Quokka, by hand.") + b"\nMy prose.\n")
    for change in (old, edited):
        with refused("undo_conflict"):
            memory.undo(change.change_id)
    memory.undo(first.change_id)
    memory.undo(new.change_id)
    assert sorted(snippets(memory, "walrus port quokka prose"))[-2:] == ["Port 80.", "Quokka, by hand."]
    assert b"Walrus" not in page.read_bytes()
    assert page.read_bytes().startswith(b"---\ntitle: Zoo")
    assert page.read_bytes().endswith(b"\nMy prose.\n")


def test_an_agent_undoes_only_its_own_changes(owner):
    agent = owner.holder("codex")
    with refused("permission_denied"):
        agent.undo(owner.remember("Mine.").change_id)
    assert agent.undo(agent.remember("Its.").change_id).result == "undone"


SUBJECTS, KEYS, DAYS = ("ada", "bo"), ("job", "home"), range(1, 29)
ODD = ["", " -->", "\n---\n# x", " <!-- sj id=clm_x -->", " `a`"]


class Pages(RuleBasedStateMachine):
    """The model is the list of the writes that are in force."""

    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.pages = Path(self.folder.name) / "spaces/default/pages"
        self.prose = {subject: [f"# {subject}\r\n".encode()] for subject in SUBJECTS}
        save(self.pages, {f"{subject}.md": lines[0] for subject, lines in self.prose.items()})
        self.memory = Memory.open(self.folder.name, database_url=None)
        self.writes, self.forgets, self.count = {}, {}, 0

    def teardown(self):
        self.memory.close()
        self.folder.cleanup()

    @rule(
        subject=st.sampled_from(SUBJECTS),
        key=st.sampled_from((None, *KEYS)),
        day=st.sampled_from(DAYS),
        odd=st.sampled_from(ODD),
    )
    def write(self, subject, key, day, odd):
        self.count += 1
        text = f"Claim {self.count}{odd}"
        answer = self.memory.remember(text, subject=subject, key=key, at=f"2024-01-{day:02}")
        self.writes[answer.change_id] = (subject, key, (day, self.count), text, answer.claim_id)

    def forgettable(self):
        return [write for write in self.writes.values() if not write[1] and write[4] not in self.forgets.values()]

    @precondition(forgettable)
    @rule(data=st.data())
    def forget(self, data):
        claim = data.draw(st.sampled_from(self.forgettable()))[4]
        self.forgets[self.memory.memory_write(action="forget", claim_id=claim).change_id] = claim

    @precondition(lambda self: self.writes)
    @rule(data=st.data())
    def undo(self, data):
        change, before = data.draw(st.sampled_from([*self.writes, *self.forgets])), snapshot(self.pages)
        try:
            self.memory.undo(change)
        except ScrubjayError as error:
            assert (error.code, snapshot(self.pages)) == ("undo_conflict", before)
            assert change in self.writes, "nothing here overlaps a forget"
            assert self.writes[change][1] or self.writes[change][4] in self.forgets.values()
        else:
            self.writes.pop(change, None) or self.forgets.pop(change)

    @rule(
        subject=st.sampled_from(SUBJECTS),
        on_top=st.booleans(),
        line=st.sampled_from(["Prose  ", "## Part", "* mine", "> é"]),
    )
    def edit_by_hand(self, subject, on_top, line):
        self.count += 1
        page, typed = self.pages / f"{subject}.md", f"{line} {self.count}\r\n".encode()
        self.prose[subject].insert(0 if on_top else len(self.prose[subject]), typed)
        page.write_bytes(typed + b"\r\n" + page.read_bytes() if on_top else page.read_bytes() + b"\r\n" + typed)
        self.memory.status(wait=5)

    @rule()
    def restart(self):
        self.memory.close()
        self.memory = Memory.open(self.folder.name)

    def expected(self, day):
        latest = {}
        for subject, key, when, text, claim in sorted(self.writes.values(), key=lambda write: write[2]):
            if when[0] <= day and claim not in self.forgets.values():
                latest[subject, key or claim] = text
        return sorted(latest.values())

    @invariant()
    def pages_and_search_agree_with_the_model(self):
        current = []
        for subject in SUBJECTS:
            data = (self.pages / f"{subject}.md").read_bytes()
            current += [passage.text for passage in parse_page("a.md", data).claims if passage.claim.is_current]
            ours = (b"<!-- sj", b"## History")
            assert [
                line for line in data.splitlines(True) if line.strip() and not any(mark in line for mark in ours)
            ] == self.prose[subject]
        assert sorted(current) == self.expected(31)
        for day in (7, 14, 31):
            assert sorted(snippets(self.memory, "claim", k=200, as_of=f"2024-01-{day:02}")) == self.expected(day)


TestPages = pytest.mark.on_files(Pages.TestCase)
# Shrinking a failure would take minutes, as each step goes to disk.
TestPages.settings = settings(max_examples=2 * EXAMPLES, stateful_step_count=30, phases=[Phase.generate])
