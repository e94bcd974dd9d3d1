"""The quality floor: a made-up chat, with questions that are model-labelled."""

from statistics import mean

import pytest
from support import snippets

from scrubjay import Memory

CHATS = {
    "2024-02-05": [
        "Hi Bo! Big news: we adopted a greyhound yesterday.",
        "Lovely! What did you name her?",
        "Biscuit. She sleeps all day.",
        "I could never have a dog, Al. My landlord forbids animals.",
        "That is a shame. How is work?",
        "I left the bakery and now repair bicycles.",
    ],
    "2024-04-18": [
        "I ran my first half marathon last weekend!",
        "Well done, Al! I prefer swimming, it is kinder to my knees.",
        "Where do you usually go?",
        "The lido by the station, before breakfast.",
        "I have started Portuguese lessons for a trip to Lisbon.",
        "I am learning the cello, badly.",
    ],
    "2024-09-02": [
        "We went to the coast and I got terribly sunburnt.",
        "Ouch. I spent the week painting my kitchen green.",
        "Have you read anything good?",
        "A biography of a lighthouse keeper. I could not put it down.",
        "My doctor says I must give up coffee because of migraines.",
        "My sister had twins, so I am an uncle now.",
    ],
}
QUESTIONS = {
    "What pet does Al have?": ("2024-02-05", 0),
    "What is the name of Al's greyhound?": ("2024-02-05", 2),
    "Why does Bo not own a dog?": ("2024-02-05", 3),
    "What is Bo's job?": ("2024-02-05", 5),
    "When did Al run a race?": ("2024-04-18", 0),
    "Where does Bo swim?": ("2024-04-18", 3),
    "Which language is Al studying?": ("2024-04-18", 4),
    "Which instrument does Bo play?": ("2024-04-18", 5),
    "What happened to Al in September 2024?": ("2024-09-02", 0),
    "What book did Bo enjoy?": ("2024-09-02", 3),
    "What health problem does Al have?": ("2024-09-02", 4),
    "What did Al do on 4 February 2024?": ("2024-02-05", 0),
}


@pytest.fixture
def chat(with_model):
    with Memory.open() as memory:
        for day, texts in CHATS.items():
            memory.ingest(
                day, [{"text": text, "speaker": ("Al", "Bo")[n % 2], "at": day} for n, text in enumerate(texts)]
            )
        assert memory.status(wait=120).pending_embeddings == 0
        yield memory


def test_recall_stays_above_its_floor(chat):
    def recall(**options):
        found = {question: chat.search(question, **options).results for question in QUESTIONS}
        return mean(
            QUESTIONS[question] in [(hit.episode, hit.step) for hit in hits] for question, hits in found.items()
        )

    assert recall(k=2) >= 0.9
    assert recall(k=1) >= 0.7


def test_debug_says_what_each_signal_gave(chat):
    hit = chat.search("When did Al get a pet, last week?", asked_at="2024-02-10", debug=True).results[0]
    assert hit.snippet.endswith("greyhound yesterday.")
    assert all(
        hit.signals[name] > 0 for name in ("words", "meaning", "speaker", "told_then", "about_then", "tells_when")
    )
    assert hit.score == pytest.approx(sum(hit.signals.values()), abs=0.01)


def test_unrelated_prompts_get_an_empty_block_and_small_talk_hides_no_question(chat):
    for prompt in (
        "thanks",
        "run the tests",
        "Which step of the SQL migration failed, and what was the stack trace?",
        "",
    ):
        assert (chat.active_memory(prompt).kind, chat.active_memory(prompt).block) == ("none", "")
    chatty = (
        "Morning! The bus was late again and my inbox is a disaster. " * 3
        + "Which instrument does Bo play? No rush at all."
    )
    assert "cello" in chat.active_memory(chatty, budget_tokens=80).block


def test_dates_resolve_against_asked_at_and_against_a_steps_own_time(memory):
    for name, text, at in (
        ("a", "Saw the dentist.", "2023-03-01"),
        ("b", "Saw the dentist.", "2023-05-02"),
        ("c", "Saw the dentist two months ago.", "2023-09-10"),
    ):
        memory.ingest(name, [{"text": text, "at": at}])
    asked = [("dentist last week", "2023-03-08"), ("dentist last week", "2023-05-09"), ("dentist in July 2023", None)]
    assert [memory.search(query, asked_at=at).results[0].episode for query, at in asked] == ["a", "b", "c"]
    assert memory.search("dentist last week", asked_at="2020-01-01").count == 3


@pytest.mark.parametrize("evidence", [[], ["old#0"]])
def test_a_current_claim_outranks_the_turn_that_it_supersedes(memory, evidence):
    memory.ingest(
        "old",
        [
            {"role": "user", "text": "I work at Acme these days", "at": "2024-01-10"},
            {"text": "Work on the fence is done", "at": "2024-01-10"},
        ],
    )
    memory.remember("Works at Acme.", subject="Me", key="employer", at="2024-01-10", evidence=evidence)
    memory.remember("Joined Globex.", subject="Me", key="employer", at="2024-06-01")
    first, *rest = memory.search("where do I work these days? Acme?", asked_at="2024-01-11").results
    assert first.snippet == "Joined Globex."
    assert {hit.step: (hit.stale_warning or "")[:27] for hit in rest} == {0: "Superseded since 2024-06-01", 1: ""}
    assert "Acme" not in memory.active_memory("Do I work at Acme?").block
    assert "Works at Acme." in snippets(memory, "work", as_of="2024-02-01")


def test_what_is_said_in_every_conversation_does_not_crowd_out_the_answer(memory):
    for number in range(4):
        memory.ingest(f"chat{number}", [{"role": "user", "text": "Which billing queue?"}] * 100)
    memory.remember(answer := "The billing queue runs on NATS, since Redis lost jobs on failover.")
    found = [hit.snippet for hit in memory.search("billing queue").results]
    assert answer in found[:3] and len(found) == 10


def test_repeats_come_latest_first_and_before_weak_matches(with_model, memory):
    for month in range(1, 7):
        memory.ingest(f"chat{month}", [{"role": "user", "text": "I went to the gym.", "at": f"2024-0{month}-01"}])
    memory.ingest("other", [{"role": "user", "text": f"Lunch number {n} was soup."} for n in range(10)])
    memory.status(wait=60)
    assert [hit.episode for hit in memory.search("gym").results[:6]] == [f"chat{month}" for month in range(6, 0, -1)]


def test_repeats_from_the_time_that_was_asked_about_come_before_later_ones(memory):
    for month in (3, 4):
        for day in range(10, 15):
            step = {"role": "user", "text": "Roll back the deploy", "at": f"2025-0{month}-{day}"}
            memory.ingest(f"{month}-{day}", [step])
    memory.ingest("other", [{"role": "assistant", "text": "We roll a deploy back.", "at": "2024-01-01"}])
    months = [hit.episode[0] for hit in memory.search("roll back the deploy in March 2025", k=11).results]
    assert "".join(months).replace("o", "") == "3333344444"


@pytest.mark.parametrize(
    ("query", "asks_the_assistant"),
    [
        ("do you need a kayak?", False),
        ("can you speed up the kayak?", False),
        ("what kayak did Claude recommend?", True),
        ("the kayak that you suggested", True),
    ],
)
def test_only_a_question_about_what_the_assistant_said_lifts_its_turns(memory, query, asks_the_assistant):
    memory.ingest("chat", [{"role": "assistant", "text": "Take the red kayak."}])
    assert (memory.search(query, debug=True).results[0].signals["role"] > 0) == asks_the_assistant


def test_rerank_adds_what_the_tokens_say_or_warns_that_it_cannot(chat):
    plain, again = (chat.search("Which instrument does Bo play?", rerank=on, debug=True) for on in ("auto", True))
    assert (again.warnings, "tokens" in plain.results[0].signals) == ([], False)
    best = again.results[0]
    assert ("cello" in best.snippet, best.signals["tokens"]) == (True, max(h.signals["tokens"] for h in again.results))
    assert best.score == pytest.approx(sum(best.signals.values()), abs=0.01)
    assert best.score > plain.results[0].score
    assert "local embedding model" in chat.search("cello", mode="bm25", rerank=True).warnings[0]
