import itertools
import re

import pytest
from support import save, snippets

from scrubjay import Memory

QUESTION = "Does Ada live in Paris?"
PARIS, BERLIN, HOBBY = "Lives in Paris near the Seine.", "Moved to Berlin.", "Paints the Seine."
THEN, MOVE = "2024-01-10", "2024-06-01"
TURN = {"role": "user", "text": "Ada lives in Paris near the Seine", "at": THEN}


@pytest.fixture(autouse=True)
def turn(memory):
    memory.ingest("chat", [TURN])


def paris(memory, **fields):
    return memory.remember(PARIS, subject="Ada", at=THEN, evidence=["chat#0"], **fields).claim_id


def recalled(memory, **options):
    lines = memory.active_memory(QUESTION, **options).block.splitlines()[2:-1]
    return [line.partition("] ")[2] for line in lines]


def warning(memory, **options):
    (hit,) = [hit for hit in memory.search(QUESTION, **options).results if hit.episode]
    return re.sub(r"clm_\w+", "ID", hit.stale_warning)


def assert_berlin_took_over(memory, **options):
    assert warning(memory, **options) == f"Superseded since {MOVE} by ID: {BERLIN}"
    lines = recalled(memory, **options)
    assert BERLIN in lines
    assert "Paris" not in "".join(lines)


def by_key(memory, old, at=MOVE):
    return memory.remember(BERLIN, subject="Ada", key="home", at=at)


def by_id(memory, old, at=MOVE):
    return memory.remember(BERLIN, action="replace", claim_id=old, at=at)


def by_another(memory, old, at=MOVE):
    new = memory.remember(BERLIN, subject="Ada", key="city", at=at)
    memory.revise("supersede", old, others=[new.claim_id])
    return new


def by_merge(memory, old, at=MOVE):
    other = memory.remember("Is packing.", subject="Ada", at=THEN).claim_id
    return memory.revise("merge", other, others=[old], content=BERLIN, at=at)


WAYS = pytest.mark.parametrize(
    ("replace", "key"), [(by_key, "home"), (by_id, None), (by_another, "home"), (by_merge, None)]
)


@WAYS
def test_a_claim_of_the_same_date_is_not_taken_for_the_successor(memory, tmp_path, replace, key):
    replace(memory, paris(memory, key=key))
    memory.remember(HOBBY, subject="Ada", key="hobby", at=MOVE)
    assert_berlin_took_over(memory)
    memory.export(tmp_path / "all.zip")
    memory.import_(tmp_path / "all.zip", space="copy")
    assert_berlin_took_over(memory, space="copy")


@WAYS
@pytest.mark.on_files
def test_the_page_alone_says_which_claim_took_over(memory, pages, replace, key):
    with Memory.in_memory() as elsewhere:
        elsewhere.ingest("chat", [TURN])
        replace(elsewhere, paris(elsewhere, key=key))
        elsewhere.remember(HOBBY, subject="Ada", key="hobby", at=MOVE)
        save(pages, {"ada.md": elsewhere.get("notes/ada.md").content})
    memory.status(wait=5)
    assert_berlin_took_over(memory)


@WAYS
def test_only_the_successor_waits_for_a_day_in_the_future(memory, replace, key):
    replace(memory, paris(memory, key=key), at="2999-01-01")
    memory.remember(HOBBY, subject="Ada", key="hobby", at="2999-01-01")
    assert set(snippets(memory, "Seine Berlin", corpus="durable")) == {PARIS, HOBBY}
    assert set(snippets(memory, "Seine Berlin", corpus="durable", as_of="2999-02-01")) == {BERLIN, HOBBY}


@WAYS
def test_the_old_turn_stays_out_when_the_successor_is_forgotten(memory, replace, key):
    new = replace(memory, paris(memory, key=key))
    forgotten = memory.memory_write(action="forget", claim_id=new.claim_id)
    assert recalled(memory) == []
    assert "Berlin" not in memory.search(QUESTION).model_dump_json()
    memory.undo(forgotten.change_id)
    assert_berlin_took_over(memory)


def test_the_old_turn_stays_out_when_the_successor_is_purged(memory):
    new = by_key(memory, paris(memory, key="home"))
    memory.purge(new.claim_id, dry_run=False, reason="Wrong.", expected_hash=memory.purge(new.claim_id).hash)
    assert recalled(memory) == snippets(memory, "Paris Seine") == []


@pytest.mark.parametrize("key", ["home", None])
def test_a_forgotten_claim_in_between_is_passed_over(memory, key):
    rome = memory.remember("Went to Rome.", action="replace", claim_id=paris(memory, key=key), at="2024-03-01")
    by_id(memory, rome.claim_id)
    memory.memory_write(action="forget", claim_id=rome.claim_id)
    assert_berlin_took_over(memory)


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_claims_lead_to_their_successor_in_any_order_of_arrival(memory, order):
    homes = [(PARIS, THEN), ("Went to Rome.", "2024-03-01"), (BERLIN, MOVE)]
    for place in order:
        content, at = homes[place]
        memory.remember(content, subject="Ada", key="home", at=at)
        memory.remember(f"Painted the Seine on {at}.", subject="Ada", at=at)
    assert_berlin_took_over(memory)
    assert warning(memory, as_of="2024-04-01") == "Superseded since 2024-03-01 by ID: Went to Rome."


def test_an_undone_succession_leaves_no_record(memory):
    old, hobby = paris(memory), memory.remember(HOBBY, subject="Ada", at=MOVE).claim_id
    memory.undo(memory.revise("supersede", old, others=[hobby]).change_id)
    assert PARIS in recalled(memory)
    by_another(memory, old)
    assert_berlin_took_over(memory)


@pytest.mark.parametrize("replace", [by_another, by_merge])
def test_the_journal_names_a_successor_that_the_page_does_not(memory, pages, replace):
    replace(memory, paris(memory))
    memory.remember(HOBBY, subject="Ada", at=MOVE)
    text, removed = re.subn(r" rel=superseded_by:\w+", "", memory.get("notes/ada.md").content)
    save(pages, {"notes/ada.md": text})
    assert removed and "superseded_by" not in memory.get("notes/ada.md").content
    assert_berlin_took_over(memory)


def test_a_claim_with_no_recorded_successor_gets_none(memory, pages):
    lines = [
        f"- {HOBBY} <!-- sj id=clm_b since={MOVE} -->",
        f"- {PARIS} <!-- sj id=clm_a status=superseded since={THEN} until={MOVE} src=chat#0 -->",
    ]
    save(pages, {"ada.md": "\n".join(lines)})
    memory.status(wait=5)
    assert warning(memory) == "Superseded: what this says no longer holds."


def test_a_merge_into_a_restricted_page_is_followed_only_by_those_who_may_read_it(memory):
    memory.revise("merge", paris(memory, key="home"), content=BERLIN, at=MOVE, sensitivity="high")
    assert warning(memory, max_sensitivity="high") == f"Superseded since {MOVE} by ID: {BERLIN}"
    assert warning(memory, max_sensitivity="low") == "Superseded: what this says no longer holds."


def test_dropping_a_future_claim_ends_only_its_own_predecessor(memory):
    planned = by_id(memory, paris(memory), at="2999-01-01").claim_id
    job = memory.remember("Works at Acme.", subject="Ada", at=THEN).claim_id
    memory.remember("Retires.", action="replace", claim_id=job, at="2999-01-01")
    rome = memory.remember("Went to Rome.", subject="Ada", at=MOVE).claim_id
    memory.revise("supersede", planned, others=[rome])
    assert memory.why(job).until == "2999-01-01T00:00:00Z"
    assert warning(memory) == f"Superseded since {MOVE} by ID: Went to Rome."
