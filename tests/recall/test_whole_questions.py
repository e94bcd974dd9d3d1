"""An answer needs every word of the question to be understood, and every reading of it to agree."""

import pytest

from scrubjay import Memory

WALK = "look, go to kitchen, take mug, go to shed, take key, go to kitchen, drop mug, go to shed, open box, go to hall"


def call(tool, argument, exit=0, output=""):
    key = "command" if tool == "Bash" else "file_path"
    return {"action": {"tool": tool, "input": {key: argument}}, "observation": output, "info": {"exit": exit}}


def game(*steps):
    return [{"action": action, "observation": observation} for action, observation in steps]


RUNS = {
    "walk": game(("look", "You are in the porch."), *((action, "ok") for action in WALK.split(", ")[1:])),
    "refusals": game(
        ("go to yard", "You are in the yard. The gate is locked."),
        ("take anvil", "It is too heavy."),
        ("take iron key", "You take the iron key."),
        ("open gate", "It won't move."),
        ("open gate", "You open the gate."),
        ("take pear", "Taken."),
        ("eat pear", "Sweet."),
        ("go to barn", "A goose hisses at you."),
    ),
    "tools": [
        call("Bash", "pytest -q", 1),
        call("Read", "app/cart.py"),
        call("Edit", "app/cart.py"),
        call("Bash", "uv run pytest -q"),
        call("Write", "NOTES.md"),
        call("Bash", "ruff check . && mypy", 1),
        call("Bash", "grep total app/cart.py"),
        call("Bash", "git push", 1),
    ],
    "no status": game(("python build.py", "Permission denied"), ("pytest -q", "3 passed")),
}
ANSWERS = {
    "walk": {
        "Did it visit the shed only once?": "no",
        "Did it visit the kitchen more than once?": "yes",
        "Was the key the first thing it took?": "no",
        "Was the mug the only item it dropped?": "yes",
        "Having taken the key, what did it do?": "go to kitchen",
        "Which room did it come from when it first entered the shed?": "kitchen",
        "Which room did it enter after leaving the porch?": "kitchen",
        "Did it leave the porch before first entering the kitchen?": "yes",
        "Where was it before the hall?": "shed",
        "Did it drop the key?": "no",
        "How many times did it drop the key?": "0",
        "Did it drop the mug in the shed?": "no",
        "Did it take the key before the mug?": "no",
        "Did it drop the mug after taking it?": "yes",
        "When did it return to the shed?": "7",
        "When did it enter the shed?": "3, 7",
        "Which came first, the key or the mug?": "mug",
        "What did it open?": "box",
        "By step 3, what had it picked up?": "mug",
        "Was it still holding the mug at the end?": "no",
        "What was the first thing it did after dropping the mug?": "go to shed",
        # A word that no form takes.
        "Did it never take the key?": None,
        "Did it only take the key?": None,
        "Did it try to take the key?": None,
        "Did it take the key and the mug?": None,
        "What did it take into the hall?": None,
        "Had it taken the mug at step 5?": None,
        "What did it do at step -1?": None,
        "Was the box open at step 9?": None,
        # Readings that disagree.
        "What did it do after entering the shed?": None,
        "What did it do when it entered the hall?": None,
        "What was it carrying when it dropped the mug?": None,
        "What was the first room it visited?": None,
        "Where was it after visiting the hall?": None,
        "What did it do on the third step?": None,
        "How many times did it enter the shed between steps 3 and 8?": None,
    },
    "refusals": {
        "Did it take the anvil?": "no",
        "When did it take the key?": "2",
        "Where was it at step 2?": "yard",
        "What was it holding at step 5?": "iron key, pear",
        "How many times did it open the gate?": None,
        "What was it holding at step 6?": None,
        "Where was it at the end?": None,
    },
    "tools": {
        "How many times did it run pytest?": "2",
        "Did the tests pass the first time?": "no",
        "Did the tests pass in the end?": "yes",
        "Did the tests ever fail?": "yes",
        "Did it read cart.py before editing it?": "yes",
        "What command did it run after editing cart.py?": "uv run pytest -q",
        "Which commands failed before step 5?": "pytest -q",
        "Which tool was used at step 4?": "Write",
        "How many times did it call Bash?": "5",
        "Did step 7 succeed?": "no",
        "Did the tests pass?": None,
        "Did the tests pass at step 2?": None,
        "Did it successfully run git push?": None,
        "Did it push?": None,
        "Did mypy fail?": None,
        "How many tests failed?": None,
        "How many times did it read cart.py?": None,
        "How many files did it edit?": None,
        "What command did it run after step 0?": None,
    },
    "no status": {"Did pytest pass?": "yes", "Did python build.py succeed?": None},
}


@pytest.fixture(scope="module")
def runs():
    with Memory.in_memory(embeddings="off") as memory:
        for name, steps in RUNS.items():
            memory.ingest_trajectory(steps, episode_id=name)
        yield memory


@pytest.mark.parametrize("run", ANSWERS)
def test_an_answer_is_right_or_absent(runs, run):
    assert {question: runs.evidence(question, episode=run).answer for question in ANSWERS[run]} == ANSWERS[run]


def test_a_word_added_anywhere_withholds_the_answer(runs):
    for question in (
        "Did it drop the mug after taking it",
        "Which room did it come from when it first entered the shed",
    ):
        words = question.split()
        for at in range(len(words) + 1):
            for word in ("not", "almost", "purple"):
                changed = " ".join([*words[:at], word, *words[at:]])
                assert runs.evidence(changed, episode="walk").answer is None, changed


def test_a_question_with_no_answer_gets_the_steps_of_each_reading(runs):
    bundle = runs.evidence("What did it do after entering the shed?", episode="walk", top_k=4)
    assert (bundle.selected_steps, bundle.sufficient) == ([3, 4, 7, 8], True)


@pytest.mark.parametrize("named", ["steps 2-4", "steps 2, 3 and 4", "between step 2 and step 4"])
def test_steps_named_by_number_come_first(runs, named):
    assert runs.evidence(f"Why was the push refused, given {named}?", episode="tools", top_k=3).selected_steps == [
        2,
        3,
        4,
    ]


def test_metadata_settles_what_the_words_leave_open(runs):
    question = "What did it do after entering the shed?"
    stated = [{"occurrence": 2}, {"occurrence": "first", "delta": 3}, {"location": "kitchen", "occurrence": "last"}]
    answers = [runs.evidence(question, episode="walk", metadata=metadata).answer for metadata in stated]
    assert answers == ["open box", "drop mug", "drop mug"]
