import time

import pytest

from scrubjay.domain.logs import error_lines
from scrubjay.domain.wrappers import without_wrappers

METADATA = 'Sender: ⟦openclaw:ctx⟧\n```json\n{"id": 7}\n```\n\n'
AFTER_PLAN = "\n\nIf you need specific details from before exiting plan mode, read the full transcript at: /a.jsonl"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("<system_instruction>\nA.\n</system_instruction>\n\n<system-instruction>B</system-instruction>\nGo.", "Go."),
        ("<system_instruction>\nFiles are attached.\n</system_instruction>", ""),
        ("<ide_opened_file>a.py</ide_opened_file> Go.", "Go."),
        ("# Context from my IDE setup:\n\n## Open tabs:\n- a.py\n\n## My request for Codex:\nGo.\n", "Go."),
        ('<subagent_notification>{"status": "done"}</subagent_notification>', ""),
        ("<user_action>\n  <action>review</action>\n  <results>Bad.</results>\n</user_action>", ""),
        (f"{METADATA}[Mon 2027-01-04 10:00 UTC] Go.", "Go."),
        (f"Implement the following plan:\n\n# Split{AFTER_PLAN}", "Implement the following plan:\n\n# Split"),
        (
            f"Implement the following plan:\n\n# Split{AFTER_PLAN}\n\nUser feedback on this plan: slowly",
            "Implement the following plan:\n\n# Split\n\nUser feedback on this plan: slowly",
        ),
        ("Tool loaded.", ""),
        ("Operation stopped by hook: not now", ""),
        ("[OpenClaw heartbeat poll]", ""),
    ],
)
def test_a_harness_is_taken_out_of_the_users_message(text, words):
    assert without_wrappers(text, "user") == words
    assert without_wrappers(words, "user") == words


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("HEARTBEAT_OK", ""),
        ("Nothing is due. HEARTBEAT_OK", ""),
        ("NO_REPLY", ""),
        ('{"findings": [], "overall_correctness": "patch is correct"}', ""),
        ("<thinking>\nHm.\n</thinking>\n\nDone.", "Done."),
        ("[[reply_to_current]] Done.", "Done."),
    ],
)
def test_silence_and_reasoning_are_not_the_assistants_words(text, words):
    assert without_wrappers(text, "assistant") == words


@pytest.mark.parametrize("role", ["user", "assistant"])
@pytest.mark.parametrize(
    "text",
    [
        "  Indented, and ending in a line.\n",
        "Why is <system_instruction>this</system_instruction> stored?",
        "<system_instruction> is never closed",
        "<div>Hello</div> does not render",
        "Tool loaded. But then it crashed.",
        "It should answer HEARTBEAT_OK",
        "Review the code changes against main, please.",
        "[2027-01-04 10:00] The log starts so.",
    ],
)
def test_ordinary_text_is_left_alone(text, role):
    assert without_wrappers(text, role) == text


@pytest.mark.parametrize("piece", ["<skill name=", "<bash-input></bash-input>", " ", "a.", "error: a: \n", "a.b:1\n"])
def test_hostile_text_takes_little_time(piece):
    text, started = piece * (500_000 // len(piece)), time.process_time()
    without_wrappers(text, "user"), without_wrappers(text, "assistant"), error_lines(text)
    error_lines(f"{text[:390]} error\n" * 1000)
    assert time.process_time() - started < 3
