import json
import shutil
import threading

import pytest
from huggingface_hub import hf_hub_download
from support import eventually, local_server, refused, snippets, words_embedder

from scrubjay import Memory
from scrubjay.index import embedding
from scrubjay.index.embedders import DEFAULT_MODEL

ANIMALS = ["walrus", "quokka", "tapir", "badger", "heron", "newt"]


def finds_by_meaning(memory):
    for text in ("My dog is a beagle.", "The invoice is due on Friday.", "We deploy with Kubernetes."):
        memory.remember(text)
    assert memory.status(wait=120).pending_embeddings == 0
    found = memory.search("what kind of pet do I have?")
    return (found.results[0].snippet, found.degraded) == ("My dog is a beagle.", [])


def test_the_default_model_finds_by_meaning_and_does_not_ruin_other_scripts(with_model):
    with Memory.open() as memory:
        assert finds_by_meaning(memory)
        memory.ingest("chat", [{"text": text} for text in ("今天天气很好", "我们用北京的服务器", "他喜欢吃饺子")])
        memory.status(wait=30)
        assert snippets(memory, "服务器在哪里")[0] == "我们用北京的服务器"


def test_a_local_onnx_folder_can_replace_it(with_model, tmp_path):
    (tmp_path / "model").mkdir()
    for name, local in (("onnx/model_quantized.onnx", "model.onnx"), ("tokenizer.json", "tokenizer.json")):
        shutil.copy(hf_hub_download(DEFAULT_MODEL, name), tmp_path / "model" / local)
    with Memory.open(embedding_model=str(tmp_path / "model")) as memory:
        assert finds_by_meaning(memory)


def test_without_a_network_search_works_by_keyword_and_says_so(with_model, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(tmp_path / "empty cache"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    cli("remember", "A walrus.")
    eventually(lambda: cli.json("status")["embedding_state"] == "unavailable")
    result = cli.run("search", "walrus")
    assert "A walrus." in result.stdout
    assert "degraded to keywords only" in result.stderr


def test_an_embedder_that_fails_on_one_of_six_loses_none():
    model = words_embedder(32)

    def embed(texts):
        if any("tapir sighting" in text for text in texts):
            raise RuntimeError("not this one")
        return model(texts)

    with Memory.open(embedder=embed) as memory:
        memory.ingest("zoo", [{"text": f"{animal} sighting"} for animal in ANIMALS])
        eventually(lambda: memory.status().vectors_indexed == 5)
        assert [snippets(memory, animal)[0] for animal in ANIMALS] == [f"{animal} sighting" for animal in ANIMALS]
        assert memory.search("tapir").degraded == ["embeddings_pending"]
        assert memory.status().pending_embeddings == 1


def test_swapping_embedders_never_mixes_vectors():
    with Memory.open() as memory:
        memory.ingest("zoo", [{"text": animal} for animal in ANIMALS])
    for size, salt in ((8, "a"), (16, "a"), (16, "b")):
        model, go = words_embedder(size, salt), threading.Event()

        def embed(texts, model=model, go=go):
            assert len(texts) == 1 or go.wait(10)
            return model(texts)

        with Memory.open(embedder=embed) as memory:
            assert snippets(memory, "heron")[0] == "heron"
            assert memory.status().pending_embeddings == 6
            go.set()
            assert memory.status(wait=10).pending_embeddings == 0
            best = memory.search("heron", mode="vector").results[0]
            assert (model([best.snippet]), best.confidence) == (model(["heron"]), "high")


@pytest.fixture
def endpoint():
    state = {"status": 200, "requests": []}

    def answer(request, body):
        sent = json.loads(body)
        state["requests"].append((request.path, request.headers["Authorization"], sent["model"], len(sent["input"])))
        data = [{"index": n, "embedding": vector} for n, vector in enumerate(words_embedder(64)(sent["input"]))]
        return state["status"], {"data": data[::-1]}

    with local_server(answer) as url:
        yield state | {"url": f"{url}/v1", "state": state}


def test_an_endpoint_gets_its_key_model_and_batch_size(endpoint, with_model, monkeypatch):
    for name, value in {"ENDPOINT": endpoint["url"], "API_KEY": "k", "MODEL": "m", "BATCH_SIZE": "2"}.items():
        monkeypatch.setenv(f"SCRUBJAY_EMBEDDING_{name}", value)
    with Memory.open() as memory:
        memory.ingest("zoo", [{"text": animal} for animal in ANIMALS])
        memory.status(wait=10)
        assert [snippets(memory, animal, mode="vector")[0] for animal in ANIMALS] == ANIMALS
    assert set(endpoint["requests"]) == {("/v1/embeddings", "Bearer k", "m", size) for size in (1, 2)}


@pytest.mark.parametrize("mode", ["auto", "required"])
def test_an_outage_degrades_or_fails_as_asked_and_then_heals(endpoint, mode, monkeypatch):
    monkeypatch.setattr(embedding, "_FIRST_RETRY_SECONDS", 0.05)
    monkeypatch.setenv("OPENAI_API_KEY", "never picked up")
    with Memory.open(embeddings=mode, embedding_endpoint=endpoint["url"]) as memory:
        memory.search("anything")
        endpoint["state"]["status"] = 500
        memory.remember("A walrus.")
        if mode == "auto":
            found = memory.search("walrus")
            assert (found.count, found.degraded) == (1, ["model_unavailable"])
        else:
            with refused("embedding_provider_error", "500"):
                memory.search("walrus")
        endpoint["state"]["status"] = 200
        eventually(lambda: (status := memory.status()).vectors_indexed == 1 and status.embedding_state == "ready")
        assert memory.search("walrus").degraded == []
    assert {authorization for _, authorization, _, _ in endpoint["requests"]} == {None}
