"""Runs one peer in its own environment: python peer_worker.py NAME JOB.json. Prints its hits and times as JSON."""

import json
import os
import sys
import time
import urllib.request
from pathlib import Path

URL = os.environ["EMBEDDINGS_URL"]


def mempalace(folder, texts):
    from mempalace.palace import get_collection
    from mempalace.searcher import search_memories

    collection = get_collection(str(folder))
    for start in range(0, len(texts), 500):
        batch = texts[start : start + 500]
        # The same model's vectors, made without padding, only to shorten the set-up.
        with urllib.request.urlopen(f"{URL}/embeddings", json.dumps({"input": batch}).encode()) as answer:
            vectors = [item["embedding"] for item in json.load(answer)["data"]]
        places = range(start, start + len(batch))
        labels = [{"wing": "chat", "room": "general", "source_file": str(place)} for place in places]
        collection.upsert(ids=[f"d{place}" for place in places], documents=batch, metadatas=labels, embeddings=vectors)
    return lambda query: [
        int(hit["source_file"]) for hit in search_memories(query, str(folder), n_results=10)["results"]
    ]


def mem0(folder, texts):
    from mem0 import Memory

    model = {"api_key": "none", "openai_base_url": URL}
    memory = Memory.from_config(
        {
            "llm": {"provider": "openai", "config": model},
            "embedder": {"provider": "openai", "config": model},
            "vector_store": {"provider": "qdrant", "config": {"path": str(folder), "embedding_model_dims": 384}},
            "history_db_path": ":memory:",
        }
    )
    for place, text in enumerate(texts):
        memory.add(text, user_id="u", metadata={"place": place}, infer=False)
    return lambda query: [
        hit["metadata"]["place"] for hit in memory.search(query, top_k=10, filters={"user_id": "u"})["results"]
    ]


if __name__ == "__main__":
    results = []
    for number, (texts, queries) in enumerate(json.loads(Path(sys.argv[2]).read_bytes())):
        search = {"mempalace": mempalace, "mem0ai": mem0}[sys.argv[1]](Path.home() / f"store{number}", texts)
        search(queries[0])
        results.append([])
        for query in queries:
            started = time.perf_counter()
            results[-1].append((search(query), (time.perf_counter() - started) * 1000))
    print(json.dumps(results))
