import random
import threading

import pytest
from support import eventually, paths, save, snippets, words_embedder

from scrubjay import Memory
from scrubjay.index import describing, keywords
from scrubjay.index.index import Index


def test_one_claim_more_on_a_page_of_5000_tokenizes_and_embeds_only_that_claim(pages, monkeypatch):
    embedded, tokenized, model, text_terms = [], [], words_embedder(8), describing.text_terms
    claims = "".join(f"- Claim number {number}. <!-- sj id=clm_{number} -->\n" for number in range(5000))
    save(pages, {"big.md": claims})
    with Memory.open(embedder=lambda texts: embedded.extend(texts) or model(texts)) as memory:
        assert memory.status(wait=60).vectors_indexed == 5000
        embedded.clear()
        monkeypatch.setattr(describing, "text_terms", lambda text: tokenized.append(text) or text_terms(text))
        memory.remember("A walrus.", subject="big")
        save(pages, {"big.md": b"Typed on top.\n\n" + (pages / "big.md").read_bytes()})
        memory.status(wait=60)
        assert sorted(embedded) == ["big: A walrus.", "big: Typed on top."]
        assert len(tokenized) == 2
        assert memory.search("walrus", mode="bm25").results[0].lines == "5003-5003"


@pytest.mark.on_files
def test_renaming_and_reindexing_embed_nothing_again(pages):
    embedded, model = [], words_embedder(8)
    save(pages, {f"{number}.md": f"# Note {number}\n\nText {number}." for number in range(50)})
    with Memory.open(embedder=lambda texts: embedded.extend(texts) or model(texts)) as memory:
        memory.status(wait=10)
        embedded.clear()
        (pages / "7.md").rename(pages / "seven.md")
        memory.status(wait=10)
        memory.reindex()
        assert (memory.status(wait=10).vectors_indexed, embedded) == (50, [])


@pytest.mark.long
def test_1000_rewrites_of_a_note_do_not_grow_the_index(home, pages, monkeypatch):
    monkeypatch.setattr(keywords, "_TAIL_SECONDS", 0)

    def size_after(rewrites):
        with Memory.open(embedder=words_embedder(64)) as memory:
            for number in range(rewrites):
                save(pages, {"note.md": f"Version {rewrites}x{number} of the note. " * 20})
                memory.get("note.md")
            assert memory.status(wait=10).chunks_indexed == 1
        return sum(file.stat().st_size for file in home.glob("spaces/default/index/**/*") if file.is_file())

    assert size_after(20) + 20_000 > size_after(1000)


def test_a_passage_scores_the_same_before_and_after_it_is_committed(home, memory):
    def scores():
        return [(hit.step, hit.score) for hit in memory.search("walrus tusk", debug=True).results]

    memory.ingest("chat", [{"text": "walrus " * (number % 3) + f"tusk {number}"} for number in range(8)])
    before = scores()
    eventually(lambda: list(home.glob("spaces/default/index/keywords/*.term")))
    assert scores() == before


def test_after_random_edits_and_restarts_search_agrees_with_the_files(pages, monkeypatch):
    monkeypatch.setattr(keywords, "_TAIL_PASSAGES", 4)
    chance, files, words = random.Random(7), {}, [f"word{number}x" for number in range(12)]
    for _ in range(6):
        with Memory.open(embedder=words_embedder(16)) as memory:
            for _ in range(25):
                name = f"{chance.randrange(6)}.md"
                if name in files and chance.random() < 0.25:
                    (pages / name).unlink()
                    del files[name]
                else:
                    files[name] = "".join(
                        f"## Part\n\n{word}\n\n" for word in chance.sample(words, chance.randrange(5))
                    )
                    save(pages, {name: files[name]})
                memory.status(wait=10)
                word = chance.choice(words)
                expected = sorted(name for name, text in files.items() if word in text)
                assert sorted(paths(memory, word, mode="bm25")) == expected
                assert snippets(memory, word, mode="exact") == [f"## Part\n\n{word}"] * len(expected)


def test_a_reindex_between_a_searchs_wait_and_its_ranking_hides_nothing(memory, monkeypatch):
    memory.remember("The walrus eats clams.")
    emptied, reindexing = threading.Event(), threading.Thread(target=memory.reindex)
    monkeypatch.setattr(
        Index, "advance", lambda index, path, real=Index.advance: not emptied.is_set() and real(index, path)
    )
    monkeypatch.setattr(Index, "close", lambda index, real=Index.close: (real(index), emptied.set()))

    def meanwhile(*_):
        reindexing.start()
        emptied.wait(0.3)

    monkeypatch.setattr("scrubjay.recall.search.query_vector", meanwhile)
    assert memory.search("walrus").count == 1
    reindexing.join()
