"""mempalace and mem0 side by side with scrubjay, each in its own environment, on MiniLM, with telemetry off."""

import json
import os
import shutil
import subprocess
import tempfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import mean

import numpy as np
from huggingface_hub import hf_hub_download

from benchmarks.harness import cases, daemon, milliseconds, report, report_times
from benchmarks.quality import load_chats, recall
from benchmarks.speed import corpus, fill
from scrubjay.index.embedders import DEFAULT_MODEL, from_onnx

REQUIREMENTS = {"mempalace": ["mempalace==3.11.0", "tokenizers<1"], "mem0ai": ["mem0ai==2.2.1", "fastembed"]}
CHROMA_FILES = ("config.json", "special_tokens_map.json", "tokenizer_config.json", "tokenizer.json", "vocab.txt")
STEPS, QUERIES = 6000, 100


def run(options):
    steps, questions = corpus(options.data, STEPS)
    questions, chats = questions[:QUERIES], cases(options.data, "locomo")
    turns = [
        [(episode["episode"], step) for episode in case["episodes"] for step in episode["steps"]] for case in chats
    ]
    speed_job = ([_text(step) for step in steps], questions)
    chat_jobs = [
        ([_text(step) for _, step in chat], [q["question"] for q in case["questions"]])
        for chat, case in zip(turns, chats, strict=True)
    ]
    print(f"LoCoMo recall@10, and search at {STEPS:,} steps. Peers run in process; scrubjay runs over HTTP.")
    for name in REQUIREMENTS:
        timed, *answers = _run_peer(options, name, "model.onnx", [speed_job, *chat_jobs])
        found = [
            recall(question, [{"episode": chat[place][0], "step": chat[place][1]["step"]} for place in places])
            for case, chat, results in zip(chats, turns, answers, strict=True)
            for question, (places, _) in zip(case["questions"], results, strict=True)
        ]
        report(f"{name}, recall@10", f"{mean(found):.3f}")
        report_times(f"{name}, fp32 model", [took for _, took in timed])
        (timed,) = _run_peer(options, name, "model_quantized.onnx", [speed_job])
        report_times(f"{name}, our int8 embedder", [took for _, took in timed])
    with tempfile.TemporaryDirectory() as home, daemon(Path(home)) as server:
        found = [
            recall(question, server.post("search", space=case["id"], query=question["question"])["results"])
            for case in load_chats(server, options.data, "locomo")
            for question in case["questions"]
        ]
        report("scrubjay, recall@10", f"{mean(found):.3f}")
        fill(server, steps)
        report_times("scrubjay", milliseconds(lambda query: server.post("search", query=query), questions))


def _text(step):
    return f"{step['speaker']}: {step['text']}"


def _run_peer(options, name, model_file, jobs):
    python = options.work / f"env-{name}" / "bin" / "python"
    if not python.exists():
        subprocess.run(["uv", "venv", "-q", python.parents[1]], check=True)
        subprocess.run(["uv", "pip", "install", "-q", "-p", python, *REQUIREMENTS[name]], check=True)
    with tempfile.TemporaryDirectory() as home:
        # mempalace looks for its model here, and would otherwise fetch the same one.
        model = Path(home, ".cache/chroma/onnx_models/all-MiniLM-L6-v2/onnx")
        model.mkdir(parents=True)
        for source, target in {
            f"onnx/{model_file}": "model.onnx",
            **dict(zip(CHROMA_FILES, CHROMA_FILES, strict=True)),
        }.items():
            shutil.copy(hf_hub_download(DEFAULT_MODEL, source), model / target)
        Path(home, "job.json").write_text(json.dumps(jobs), encoding="utf-8")
        with _embedding_server(from_onnx(str(model), lambda *_: None)) as url:
            variables = {
                "HOME": home,
                "EMBEDDINGS_URL": url,
                "MEM0_TELEMETRY": "False",
                "ANONYMIZED_TELEMETRY": "False",
            }
            variables |= {"HF_HUB_OFFLINE": "1", "ORT_DISABLE_TELEMETRY": "1", "PATH": os.environ["PATH"]}
            if model_file != "model.onnx":
                variables |= {
                    f"MEMPALACE_EMBEDDING_{key}": value
                    for key, value in (("MODEL", "openai-compat"), ("API_URL", url), ("API_MODEL", "minilm"))
                }
            command = [python, "-P", Path(__file__).with_name("peer_worker.py"), name, Path(home, "job.json")]
            return json.loads(
                subprocess.run(command, env=variables, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1]
            )


@contextmanager
def _embedding_server(embedder):
    class Handler(BaseHTTPRequestHandler):
        disable_nagle_algorithm = True

        def do_POST(self):
            vectors = np.array(
                embedder.embed(json.loads(self.rfile.read(int(self.headers["content-length"])))["input"])
            )
            vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
            body = json.dumps({"data": [{"index": n, "embedding": v} for n, v in enumerate(vectors.tolist())]}).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()
