"""Our own parsers on made-up input. Raise EXAMPLES to search for longer. Archives are fuzzed in transfer/."""

import copy
import json
import random
from contextlib import suppress
from datetime import UTC
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import ClaudeCode, Codex, Pi
from support import EXAMPLES

from scrubjay.domain.claim import parse_claim
from scrubjay.domain.moments import format_moment, parse_moment
from scrubjay.hosts.installed import uninstalled
from scrubjay.hosts.shipping import Shipper

pytestmark = pytest.mark.on_files
CASES = 25 * EXAMPLES
ODD = [None, True, 0, -1, 1e400, 10**30, "", "\0", "\ud83d", "x" * 3000, [], [[]], [None], {}, {"type": "text"}]


def joined(*pieces, most=12):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=3), max_size=most).map("".join)


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from places(item)


@pytest.mark.parametrize("kind", [ClaudeCode, Codex, Pi])
def test_a_mangled_record_costs_a_transcript_only_itself(kind, memory, tmp_path):
    talk = kind(tmp_path, tmp_path).turn("A walrus.", tool="Bash")
    records, chance = list(map(json.loads, talk.file.read_bytes().splitlines())), random.Random(0)
    talk.message("user", "The last word.")
    last = list(map(json.loads, talk.file.read_bytes().splitlines()))[len(records) :]

    def send(episode, _, fields):
        # As the client encodes it.
        sent = json.loads(json.dumps(fields, ensure_ascii=False).encode(errors="replace"))
        return vars(memory.turn_end(**sent | {"episode": episode}))

    for number in range(CASES):
        mangled = copy.deepcopy(records)
        for holder, key in chance.sample(list(places(mangled[1:])), 2):
            holder[key] = copy.deepcopy(chance.choice(ODD))
        talk.file.write_text("".join(f"{json.dumps(record)}\n" for record in mangled + last), encoding="utf-8")
        shipper = Shipper(tmp_path, uninstalled(talk.host), partial(send, f"talk{number}"))
        shipper.ship(*shipper.named(str(talk.file), None), ended=True, again=True)
        # A record that has lost its parent reads as a rewind, whose marker then comes last.
        steps = [step for step in memory.steps(f"talk{number}").steps if "abandoned" not in step.get("info", {})]
        assert steps[-1]["text"] == "The last word.", mangled


@given(joined("- ", "<!-- sj ", " -->", "id=clm_1", "since=", "2024-13-01", "src=", "%ff", ",", "&#99999;", "\n", " "))
@settings(max_examples=CASES)
def test_a_claim_as_anyone_may_type_it_reads_the_same_once_it_is_written_again(typed):
    if claim := parse_claim(f"- Words <!-- sj id=clm_0 {typed} -->"):
        assert parse_claim(claim.line()) == claim


@given(joined("2024", "0001", "9999", "-", "/", "02", "31", "T", " ", ":", "Z", "+23:59", "March", "th") | st.floats())
@settings(max_examples=CASES)
def test_a_time_is_refused_or_survives_being_written(spelling):
    with suppress(ValueError):
        moment = parse_moment(spelling)
        assert parse_moment(format_moment(moment)).astimezone(UTC) == moment.astimezone(UTC)


WORDS = """what where how many times did the agent do have at step steps 0 2 99 -1 1e9 9999999999999999999999 first last
second third 0th before after between and from to until next previous take took drop go visit mug 1 kitchen inventory
reward action observation total longest never no not ago later "mug" ` pytest edit file test failed passed ?"""


def test_any_question_gets_a_bundle_of_real_steps_within_its_budget(memory):
    actions = ["go to kitchen", "take mug 1", "go to hall", "drop mug 1", 'bash: {"command": "pytest"}']
    steps = [{"action": action, "observation": "1 failed", "info": {"location": action[6:]}} for action in actions]
    memory.ingest("run", steps)
    chance = random.Random(0)
    for _ in range(EXAMPLES * 5):
        question = " ".join(chance.choices(WORDS.split(), k=chance.randrange(1, 12)))
        bundle = memory.evidence(question, episode="run", token_budget=60)
        assert bundle.tokens_estimated <= 60 and set(bundle.selected_steps) <= set(range(5)), question
