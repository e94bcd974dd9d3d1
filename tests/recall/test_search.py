import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import eventually, paths, refused, save, snippets, words_embedder

from scrubjay import Memory

TEXTS = [
    "我们用北京的服务器",
    "来週は東京に行きます",
    "서울에서 만나요",
    "Edit my-app.config.ts first",
    "Edit my other app config first",
    "Upgraded to 1.0.21 today",
    "Upgraded to 21.0.1 today",
    "The engine is in C++",
    "The driver is in C",
    "So what's this?",
    "Do NOT touch",
    "Call getUserName twice",
    "Đà Nẵng 🎉",
    "हिन्दी भाषा",
    "猫が好き",
    "\x1b[31mFAILED\x1b[0m twice",
]


@pytest.mark.parametrize(
    ("query", "place"),
    [
        ("北京", 0),
        ("東京", 1),
        ("서울", 2),
        ("my-app.config.ts", 3),
        ("1.0.21", 5),
        ("C++", 7),
        ("what's \"this?", 9),
        ("NOT", 10),
        ("user name", 11),
        ("getusername", 11),
        ("da nang", 12),
        ("भाषा", 13),
        ("猫", 14),
        ("failed", 15),
        ("🎉", 12),
        ("ｅｎｇｉｎｅｓ", 7),
    ],
)
def test_keywords_work_in_any_script_and_with_any_punctuation(memory, query, place):
    for number, text in enumerate(TEXTS):
        memory.ingest(f"chat{number}", [{"text": text}])
    assert snippets(memory, query)[0] == TEXTS[place]


def test_a_query_is_never_syntax():
    with Memory.in_memory(embedder=words_embedder(8)) as memory:
        memory.ingest("chat", [{"text": text} for text in TEXTS])

        @given(st.text(min_size=1).filter(str.strip) | st.text("*?[]\\%_\"':^()- aA", min_size=1).filter(str.strip))
        def check(query):
            assert memory.search(query, highlight=True).count <= 10
            for hit in memory.search(query, mode="exact").results:
                assert query.strip().lower().replace("\0", " ") in f"{hit.snippet}\n{hit.path}".lower()

        check()


NOTES = {
    "people/ada.md": "---\ntype: Person\ntags: [team/core, math]\nupdated: 2024-01-10\n---\nwalrus",
    "projects/api/state.md": "---\ntype: project\nstatus: active\ntags: team\ndate: 2024-03-01\n---\nwalrus",
    "inbox/idea.md": "---\ncreated: 2023-05-05\n---\nwalrus #math",
    "old.md": "---\nstatus: superseded\nsuperseded_by: people/ada.md\ndate: 2020-01-01\n---\nwalrus",
}
CHAT = "episodes/chat.jsonl"


@pytest.fixture
def notes(pages):
    save(pages, NOTES)
    with Memory.open(embedder=words_embedder(16)) as memory:
        memory.ingest("chat", [{"text": "walrus", "at": "2024-01-10T18:00:00Z", "speaker": "Ada"}], agent="codex")
        memory.status(wait=10)
        yield memory


@pytest.mark.parametrize("mode", ["hybrid", "bm25", "vector", "exact"])
def test_filters_hold_in_every_mode(notes, mode):
    for options, expected in [
        ({"scope": {"path_glob": "projects/**"}}, ["projects/api/state.md"]),
        ({"scope": {"path_glob": "**/old.md"}}, ["old.md"]),
        ({"scope": {"type": ["person", "project"]}}, ["people/ada.md", "projects/api/state.md"]),
        ({"scope": {"status": "active"}}, ["projects/api/state.md"]),
        ({"scope": {"tags": ["#Math"]}}, ["inbox/idea.md", "people/ada.md"]),
        ({"scope": {"tags": ["team", "math"]}}, ["people/ada.md"]),
        ({"scope": {"since": "2024-01-10", "until": "2024-01-10"}}, [CHAT, "people/ada.md"]),
        ({"corpus": "sessions"}, [CHAT]),
        ({"corpus": "sessions", "scope": {"agent": "pi"}}, []),
        ({"corpus": "durable"}, sorted(NOTES)),
    ]:
        assert sorted(paths(notes, "walrus", mode=mode, **options)) == expected, options


def test_hits_say_what_they_are_and_show_scores_only_with_debug(notes):
    hits = {hit.path: hit for hit in notes.search("walrus", asked_at="2024-01-11").results}
    assert {path: (hit.evidence_class, hit.stale_warning) for path, hit in hits.items()} == {
        "people/ada.md": ("canonical", None),
        "projects/api/state.md": ("canonical", None),
        "inbox/idea.md": ("inbox", None),
        "old.md": ("archive", "This page is superseded by people/ada.md."),
        CHAT: ("session", None),
    }
    assert "2024-01-10" in notes.search("walrus", mode="recall").results[0].stale_warning
    assert (hits["old.md"].lines, hits["old.md"].confidence) == ("6-6", "high")
    assert not {"score", "score_normalized", "frontmatter", "signals"} & set(hits["old.md"].model_dump())
    (hit,) = notes.search("walrus", debug=True, scope={"type": "person"}).results
    assert hit.score == pytest.approx(sum(hit.signals.values()), abs=0.01)
    assert hit.frontmatter["tags"] == ["team/core", "math"]


def test_a_misspelt_filter_is_refused(notes):
    with refused("invalid_request", "scope.tag: unknown field"):
        notes.search("walrus", scope={"tag": ["math"]})


@pytest.mark.parametrize("committed", [False, True])
def test_1000_better_matches_outside_the_filter_do_not_hide_the_one_inside(home, memory, committed):
    memory.ingest("mine", [{"text": "a long remark that only once mentions the walrus"}], project="a")
    memory.ingest("theirs", [{"text": f"walrus walrus {number}"} for number in range(1000)], project="b")
    if committed:
        eventually(lambda: list(home.glob("spaces/default/index/keywords/*.term")))
    assert paths(memory, "walrus", project="a") == ["episodes/mine.jsonl"]


def test_exact_search_covers_path_frontmatter_and_text_in_any_case(memory, pages):
    save(pages, {"Ärger/plan.md": "---\nticket: OPS-17\n---\nÜber 100% [done]_ok"})
    memory.status(wait=5)
    for query in ("ärger/PL", "ops-17", "üBER 100% [done]_"):
        assert paths(memory, query, mode="exact") == ["Ärger/plan.md"]
    assert paths(memory, "100%_", mode="exact") == []


def test_titles_aliases_and_empty_notes_are_found(memory, pages):
    save(pages, {"Heron.md": "", "a.md": "---\ntitle: Walrus\naliases: [Odobenus]\n---\nBig."})
    memory.status(wait=5)
    assert paths(memory, "heron") == ["Heron.md"]
    assert snippets(memory, "walrus") == snippets(memory, "odobenus") == ["Big."]


def test_highlights_and_short_snippets_point_at_the_match(memory):
    memory.ingest("chat", [{"text": "Filler. " * 60 + "We were deploying 在北京的 servers."}])
    (hit,) = memory.search("deploy 北京", highlight=True, include_content=False).results
    assert [hit.snippet[start:end] for start, end in hit.highlights] == ["deploying", "北京"]
    assert len(hit.snippet) <= 162
