"""An exact answer is right or absent."""

import pytest
from support import refused

RUN = [
    ("look", "hall", ""),
    ("go to kitchen", "kitchen", ""),
    ("take mug 1", "kitchen", "mug 1"),
    ("go to shed", "shed", "mug 1"),
    ("take key 2", "shed", "mug 1,key 2"),
    ("drop mug 1", "shed", "key 2"),
    ("go to kitchen", "kitchen", "key 2"),
    ("take apple 1", "kitchen", "key 2,apple 1"),
    ("go to shed", "shed", "key 2,apple 1"),
    ("take mug 1", "shed", "key 2,apple 1,mug 1"),
    ("go to hall", "hall", "key 2,apple 1,mug 1"),
    ("drop key 2", "hall", "apple 1,mug 1"),
]
ANSWERS = {
    "How many times did it wash mug 1?": None,
    "When did it eat apple 1?": None,
    "What colour was mug 1?": None,
    "What did it pick up after mug 1?": None,
    "What did it pick up in the shed?": "key 2, mug 1",
    "How many steps did it carry key 2 for?": None,
    "Where is mug 1 now?": None,
    "How many apple 1 did it have at step 9?": None,
    "What was the last item it picked up?": "mug 1",
    "Where did it go after taking key 2?": "kitchen",
    "How many steps after taking key 2 did it take mug 1?": "5",
    "How many items was it carrying at step 9?": "3",
    "What did it do at the second to last step?": "go to hall",
}


def ingest(memory, run, stride=1):
    steps = [
        {"step": n * stride, "action": action, "observation": "ok", "info": {"location": place, "inventory": held}}
        for n, (action, place, held) in enumerate(run)
    ]
    memory.ingest_trajectory(steps, episode_id="run")


def test_plain_questions(memory):
    ingest(memory, RUN)
    assert {question: memory.query(question).answer for question in ANSWERS} == ANSWERS
    assert {2, 9} <= set(memory.query("What did it do at step 2 and step 9?").selected_steps[:12]) != set(range(2, 10))
    assert memory.query("When did it take key 2?", token_budget=1).answer is None
    assert memory.query("When did it take mug 1?", metadata={"occurrence": "-1"}).answer == "9"
    with refused("invalid_request", "occurrence"):
        memory.query("When did it take mug 1?", metadata={"occurrence": "banana"})


def test_steps_may_be_numbered_sparsely(memory):
    ingest(memory, RUN, stride=10)
    assert memory.query("What did it do right after taking key 2?").answer == "drop mug 1"


def test_a_long_list_says_that_it_is_cut(memory):
    ingest(memory, [(f"go to cell {n}", f"cell {n}", "") for n in range(120)])
    assert memory.query("Which places did it visit?").answer.endswith("cell 49, and 70 more")


@pytest.mark.parametrize(
    ("command", "runs"),
    [
        *((line, "2") for line in ("python -m pytest -q", "CI=1 uv run pytest", "./tests/runtests.py", "npm test")),
        *((line, "1") for line in ("pip install pytest", "git add tests/test_a.py", "grep -r pytest setup.cfg")),
    ],
)
def test_only_a_test_program_is_a_test_run(memory, command, runs):
    memory.ingest("run", [{"action": line, "observation": "ok"} for line in ("pytest", command)])
    assert memory.evidence("How many times did it run the tests?", episode="run").answer == runs
