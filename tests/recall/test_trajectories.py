import asyncio
import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import refused, snippets

from scrubjay import AsyncMemory, Memory
from scrubjay.client.adapters import adapt

MENU = (
    "The available actions are: go to hall, go to kitchen, go to shed, go to garden, take anything, drop"
    " anything, look, help"
)
GAME = [
    ("look", "hall", ""),
    ("go to kitchen", "kitchen", ""),
    ("open fridge 1", "kitchen", ""),
    ("take mug 1", "kitchen", "mug 1"),
    ("go to garden", "garden", "mug 1"),
    ("take key 2", "garden", "mug 1,key 2"),
    ("go to shed", "shed", "mug 1,key 2"),
    ("drop mug 1", "shed", "key 2"),
    ("go to garden", "garden", "key 2"),
    ("look", "garden", "key 2"),
    ("look", "garden", "key 2"),
    ("go to shed", "shed", "key 2"),
    ("take mug 1", "shed", "key 2,mug 1"),
    ("go to garden", "garden", "key 2,mug 1"),
]
STEPS = [
    {
        "step": number,
        "action": action,
        "observation": f"Result {number}.\n{MENU}",
        "reward": int(number == 12),
        "info": {
            "location": place,
            "inventory": list(filter(None, held.split(","))),
            "objects": ["fridge 1"] * (number == 1),
        },
    }
    for number, (action, place, held) in enumerate(GAME)
]
CODING = [
    ("str_replace_editor: " + json.dumps({"command": "view", "path": "/repo/app/models.py"}), "class User"),
    ('execute_bash: {"command": "cd /repo && pytest -q"}', "FAILED test_user\n1 failed"),
    ({"tool": "Edit", "input": {"file_path": "/repo/app/models.py"}}, "Edited."),
    ("cat app/views.py", "def index"),
    ('execute_bash: {"command": "pytest -q"}', "Traceback (most recent call last):"),
    ("sed -i s/a/b/ app/views.py", ""),
    ('execute_bash: {"command": "pytest -q"}', "3 passed"),
    ("git status", "clean"),
]


@pytest.fixture(scope="module")
def runs():
    with Memory.in_memory(embeddings="off") as memory:
        memory.ingest_trajectory(STEPS, adapter="openclaw", episode_id="game")
        memory.ingest_trajectory(
            [{"action": step["action"], "observation": "Done."} for step in STEPS], episode_id="bare"
        )
        memory.ingest_trajectory(
            [{"thought": "Next.", "action": a, "observation": o} for a, o in CODING], episode_id="code"
        )
        yield memory


@pytest.mark.parametrize(
    ("question", "answer", "steps"),
    [
        ("What did the agent do at step 4?", "go to garden", [4]),
        ("Where was it on the 7th step?", "shed", [6, 7]),
        ("What was the reward at step 12?", "1", [12]),
        ("What was it carrying after step 5?", "mug 1, key 2", [5]),
        ("Did it have key 2 at step 3?", "no", [3]),
        ("What happened two steps before step 5?", "take mug 1", [3, 5]),
        ("At which step did it pick up Key2?", "5", [5]),
        ("When did it drop the mug?", "7", [7]),
        ("What did it do right after getting mug 1 for the last time?", "go to garden", [12, 13]),
        ("Three moves prior to its second visit to the shed, what was the action?", "go to garden", [8, 11]),
        ("Where was it one step after its second-to-last arrival at the garden?", "garden", [8, 9]),
        ("What did it do after opening fridge 1?", "take mug 1", [2, 3]),
        ("What were the next two actions after it left the hall?", "open fridge 1; take mug 1", [1, 2, 3]),
        ("How many times did it enter the garden?", "3", [4, 8, 13]),
        ("How many times did it enter the garden between steps 5 and 10?", "1", [8]),
        ("How often did it look?", "3", [0, 9, 10]),
        ("How many distinct locations did it visit?", "4", [0, 1, 4, 6]),
        ("Which place did it visit most often?", "garden", [4, 8, 13]),
        ("Which was obtained first, key 2 or mug 1?", "mug 1", [3, 5]),
        ("Did it reach the shed before picking up key 2?", "no", [5, 6, 11]),
        ("How many steps passed between taking key 2 and dropping mug 1?", "2", [5, 7]),
        ("How long did it stay in the garden on its second visit?", "3", [8, 11]),
        ("What is the shortest route from the hall to the shed?", "hall -> kitchen -> garden -> shed", [1, 4, 6]),
        ("What was the last action?", "go to garden", [13]),
    ],
)
def test_a_question_resolves_to_its_steps_and_its_answer(runs, question, answer, steps):
    bundle = runs.evidence(question, episode="game")
    assert (bundle.answer, bundle.selected_steps, bundle.sufficient) == (answer, steps, True)
    assert all(f"[step {number}] {GAME[number][0]} => Result {number}." in bundle.compressed_text for number in steps)
    assert "available actions" not in bundle.compressed_text


@pytest.mark.parametrize(
    "question",
    [
        "What did it do after obtaining the banana?",
        "What did it do one step after obtaining mug 7?",
        "When did it pick up fridge 1?",
        "What did it do after its fifth visit to the shed?",
        "Which was obtained first, mug 1 or lamp 3?",
        "How many times did it visit the attic?",
        "What was in the inventory at step 99?",
        "What did it do five steps after taking mug 1 for the last time?",
        "What is the route from the shed to the hall?",
    ],
)
def test_a_false_premise_is_called_insufficient(runs, question):
    bundle = runs.evidence(question, episode="game")
    assert (bundle.answer, bundle.sufficient) == (None, False)
    assert "insufficient" in bundle.evidence_chain[-1]
    assert "insufficient" in bundle.compressed_text


@pytest.mark.parametrize(
    ("question", "answer", "steps"),
    [
        ("At which step was models.py edited?", "2", [2]),
        ("What did it do right after reading app/views.py?", CODING[4][0], [3, 4]),
        ("How many times did the tests fail?", "2", [1, 4]),
        ("When did the tests first pass?", "6", [6]),
        ("How many times did it run pytest?", "3", [1, 4, 6]),
        ("Which files did it edit?", "/repo/app/models.py, app/views.py", [2, 5]),
    ],
)
def test_a_coding_agents_steps_are_events_too(runs, question, answer, steps):
    bundle = runs.evidence(question, episode="code")
    assert (bundle.answer, bundle.selected_steps) == (answer, steps)


def test_a_log_without_state_is_read_from_its_actions(runs):
    assert runs.evidence("What was it holding at step 7?", episode="bare").answer == "key 2"
    assert runs.evidence("How many times did it arrive at the shed?", episode="bare").answer == "2"


def test_metadata_overrides_the_words(runs):
    metadata = {"answer_type": "action_before_gain_item", "item": "mug 1", "occurrence": "last", "delta": 2}
    bundle = runs.query({"question": "And what about that one?", "metadata": metadata}, episode="game")
    assert (bundle.answer, bundle.selected_steps, bundle.support_objects) == (
        "look",
        [10, 12],
        ["key 2", "mug 1", "reward"],
    )
    assert "step 12: gained mug 1" in bundle.support_relations
    assert all(part in bundle.prompt for part in ("And what about", bundle.compressed_text, bundle.evidence_chain[0]))


def test_a_condition_that_is_not_understood_gets_steps_but_no_answer(runs):
    bundle = runs.evidence("How many times did it enter the garden while holding nothing?", episode="game")
    assert bundle.answer is None
    assert {4, 8, 13} <= set(bundle.selected_steps)


@pytest.mark.parametrize("mode", ["s3mem", "graph_no_reader", "vanilla_rag"])
def test_every_mode_finds_the_episode_and_falls_back_on_search(runs, mode):
    bundle = runs.query("Why was there a traceback from the most recent call?", mode=mode, top_k=2)
    assert (bundle.episode, 4 in bundle.selected_steps, bundle.answer) == ("code", True, None)


def test_episodes_that_disagree_give_no_answer(memory):
    for name, steps in (("short", STEPS[:9]), ("long", STEPS)):
        memory.ingest_trajectory(steps, episode_id=name)
    bundle = memory.query("How many times did it visit the shed?")
    assert (bundle.answer, "Name the episode" in bundle.warnings[0]) == (None, True)


PARTS = ["what", "how many", "times", "steps", "step", "after", "before", "first", "last", "two", "3", "99", "mug 1"]
PARTS += ["key", "shed", "garden", "or", "and", "took", "went to", "from", "to", "between", "most", "look", "which"]
PARTS += ["route", "tests", "models.py"]


@given(
    st.lists(st.sampled_from(PARTS) | st.text(max_size=3), min_size=1).map(" ".join).filter(str.strip),
    st.integers(1, 6),
    st.integers(1, 300),
)
def test_any_question_keeps_to_top_k_and_the_budget(runs, question, top_k, budget):
    for episode in ("game", "code"):
        bundle = runs.evidence(question, episode=episode, top_k=top_k, token_budget=budget)
        assert len(bundle.selected_steps) <= top_k
        assert bundle.tokens_estimated <= budget
        assert all(f"[step {number}]" in bundle.compressed_text for number in bundle.selected_steps)


def test_appending_online_and_out_of_order_keeps_answers_current(memory):
    for step in STEPS[:4] + STEPS[8:]:
        memory.ingest_trajectory([step], adapter="openclaw", episode_id="live", append=True)
        visits = memory.query("How many times did it visit the garden?").answer
    assert visits == "2"
    memory.ingest_trajectory(STEPS[4:8], episode_id="live", append=True)
    assert memory.query("How many times did it visit the garden?").answer == "3"
    memory.memory_write(action="forget", claim_id=memory.remember("Opened it.", evidence=["live#2"]).claim_id)
    assert "fridge" not in memory.query("What happened at step 2?").prompt


def test_what_every_step_repeats_is_found_only_by_exact_search(runs):
    assert len(snippets(runs, "available", k=50)) == 2
    assert len(snippets(runs, "available actions", k=50, mode="exact")) == len(STEPS)


def test_a_saved_memory_loads_in_another_process_with_its_labels(tmp_path):
    async def save():
        async with AsyncMemory.in_memory() as memory:
            await memory.ingest_trajectory(STEPS, episode_id="game", sensitivity="high")
            await memory.save_jsonl(tmp_path / "memory.jsonl")

    asyncio.run(save())
    script = (
        "import sys, scrubjay; m = scrubjay.Memory.in_memory(); m.load_jsonl(sys.argv[1]); m.load_jsonl(sys.argv[1]);"
    )
    script += "print(m.query('Where was it at step 6?').answer, m.status().steps, m.episodes().episodes[0].sensitivity)"
    result = subprocess.run([sys.executable, "-c", script, tmp_path / "memory.jsonl"], capture_output=True, text=True)
    assert result.stdout == "shed 14 high\n", result.stderr


def test_a_tool_call_and_its_result_are_one_step_in_either_chat_format():
    call = {"id": "a", "function": {"name": "bash", "arguments": '{"command": "ls"}'}}
    openai = [
        {"role": "assistant", "content": "Looking.", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "a", "content": "x.py"},
    ]
    anthropic = [
        {
            "role": "assistant",
            "content": [
                {"type": "text", "text": "Looking."},
                {"type": "tool_use", "id": "a", "name": "bash", "input": {"command": "ls"}},
            ],
        },
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "a", "content": [{"type": "text", "text": "x.py"}]}],
        },
    ]
    expected = [
        {"role": "assistant", "text": "Looking."},
        {"role": "assistant", "action": 'bash: {"command": "ls"}', "observation": "x.py"},
    ]
    assert adapt(openai, "auto") == adapt(anthropic, "chat") == expected


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ({"step": 17, "action": "x", "info": {"inventory": 5}}, "info.inventory of step 17"),
        ({"step": 17, "info": "x"}, "Step 17: info"),
        ("x", "Step 1"),
    ],
)
def test_a_malformed_step_is_refused_with_its_number_and_field(memory, step, cause):
    with refused("invalid_request", cause):
        memory.ingest_trajectory([STEPS[0], step], adapter="openclaw")
    assert memory.status().steps == 0
