import json
import shutil
import ssl
import subprocess
import sys
from pathlib import Path

import grpc
import httpx2
import psutil
import pytest
import trustme
from databases import GRPCURL
from google.protobuf import json_format, message_factory
from support import refused, serving

from scrubjay import Memory
from scrubjay.serve import rpc

ROOT = Path(__file__).parents[2]
SERVICE = rpc.descriptors().FindServiceByName("scrubjay.v1.Memory")
MICROPYTHON = shutil.which("micropython") or shutil.which("micropython", path=ROOT / ".cache/programs/bin")


@pytest.fixture
def secured(home, tmp_path, monkeypatch):
    """A daemon with the server profile, TLS and gRPC."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(ca := tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem := tmp_path / "server.pem")
    flags = ["--tls-cert", pem, "--tls-key", pem, "--grpc-port", 0, "--profile", "server"]
    with serving(home, *flags, SCRUBJAY_GRPC_MAX_RESPONSE_BYTES="8000") as daemon:
        daemon.ca, daemon.token = ca, (home / "owner.token").read_text(encoding="utf-8").strip()
        with grpc.secure_channel(daemon.record["grpc"], grpc.ssl_channel_credentials(ca.read_bytes())) as channel:

            def call(name, token=daemon.token, timeout=20, **fields):
                method = SERVICE.methods_by_name[name]
                request, answer = map(message_factory.GetMessageClass, (method.input_type, method.output_type))
                stub = channel.unary_unary(f"/{SERVICE.full_name}/{name}", request.SerializeToString, answer.FromString)
                try:
                    return stub(
                        json_format.ParseDict(fields, request()), timeout, [("authorization", f"Bearer {token}")]
                    )
                except grpc.RpcError as error:
                    return error.code().name

            daemon.call = call
            yield daemon


def test_plain_text_stays_on_loopback(cli):
    assert "tls_cert" in cli.fails("serve", "--host", "0.0.0.0")
    assert "PEM" in cli.fails("serve", "--tls-cert", __file__, "--tls-key", __file__)


def test_tls_limits_readiness_logs_and_shutdown(secured, home, cli, monkeypatch):
    url = secured.record["url"]
    with Memory.connect(url, secured.token) as memory, refused("daemon_unreachable", "CERTIFICATE"):
        memory.status()
    monkeypatch.setenv("SCRUBJAY_CA_FILE", str(secured.ca))
    token = cli("auth", "new", "small", "--rate-limit", 0.5, "--max-request-bytes", 2000, "--read-only").strip()
    with Memory.connect(url, secured.token) as memory:
        memory.remember("A walrus.")
        assert (memory.capabilities().profile, memory.capabilities().surfaces) == (
            "server",
            ["http", "web", "mcp", "grpc"],
        )
    verify, headers = ssl.create_default_context(cafile=secured.ca), {"Authorization": f"Bearer {token}"}
    with httpx2.Client(base_url=url, verify=verify, headers=headers, trust_env=False) as client:
        assert client.get("/readyz", headers={"Authorization": "", "Host": "pod-7"}).json() == {"status": "ready"}
        assert (
            "memory_write" not in client.get("/v1/tools").text
            and "memory-write" not in client.get("/openapi.json").json()["paths"]
        )
        assert client.post("/v1/search", content=iter([b" " * 3000])).status_code == 413
        answers = [client.post("/v1/search", json={"query": "walrus"}) for _ in range(3)]
        assert (answers[0].status_code, answers[-1].status_code, answers[-1].headers["retry-after"]) == (200, 429, "1")
    secured.terminate()
    assert secured.wait() == 0
    log = (home / "daemon.log").read_text(encoding="utf-8")
    assert "alrus" not in log
    assert {"operation": "search", "status": 429, "token": "small"}.items() <= json.loads(log.splitlines()[-1]).items()


def test_grpc_has_the_same_operations(secured, cli):
    call = secured.call
    assert (
        call("Capture", episode="chat", steps=[{"step": 0, "text": "Ada uses NATS."}, {"action": {"tool": "ls"}}]).added
        == 2
    )
    first = call("Remember", content="Uses NATS.", subject="Ada", evidence=["chat#0"]).claim_id
    graph = call("RetrieveGraph", query="NATS")
    assert first in graph.root_ids and "derived_from" in [edge.predicate for edge in graph.edges]
    assert first in call("Get", path=first).content and call("Search", query="NATS", k=1).results[0].snippet
    second = call("Supersede", target=first, content="Uses Kafka.").claim_id
    fork = call("Fork", target=second, content="Uses Redis in tests.").claim_id
    for name, fields in {"Reinforce": {}, "Penalize": {"amount": 0.1}, "Contest": {"others": [fork]}}.items():
        assert call(name, target=second, **fields).result == "revised"
    merged = call("Merge", target=second, others=[fork], content="Uses Kafka, and Redis in tests.")
    assert call("Retract", target=merged.claim_id).result == "revised"
    assert (call("GetMetrics").claims, call("GetMetrics").records["episodic"]) == (0, 2)
    call("Remember", content="long " * 3000, subject="long")
    reader = cli("auth", "new", "reader", "--read-only").strip()
    assert [
        call("GetMetrics", token="wrong"),
        call("Retract", token=reader, target=first),
        call("Get", path="none.md"),
        call("RetrieveGraph", query="a", min_salience=2),
        call("Get", path="notes/long.md"),
        call("Remember", timeout=-1, content="Too late."),
    ] == [
        "UNAUTHENTICATED",
        "PERMISSION_DENIED",
        "NOT_FOUND",
        "INVALID_ARGUMENT",
        "RESOURCE_EXHAUSTED",
        "DEADLINE_EXCEEDED",
    ]
    assert call("GetMetrics").claims == 1


@pytest.mark.skipif(not GRPCURL, reason="grpcurl is not installed; .ci/run installs it.")
def test_grpcurl_finds_the_service_by_reflection(secured):
    def grpcurl(*words, data="{}"):
        command = [GRPCURL, "-cacert", secured.ca, "-H", f"authorization: Bearer {secured.token}", "-d", data]
        return subprocess.run(
            [*command, secured.record["grpc"], *words], capture_output=True, text=True, check=True
        ).stdout

    assert "scrubjay.v1.Memory.RetrieveGraph" in grpcurl("list", "scrubjay.v1.Memory")
    grpcurl("scrubjay.v1.Memory/Capture", data='{"episode": "e", "steps": [{"text": "A walrus.", "info": {"a": 1}}]}')
    assert json.loads(grpcurl("scrubjay.v1.Memory/RetrieveGraph", data='{"query": "walrus"}'))["rootIds"] == ["e#0"]


def test_the_compiled_proto_is_current(tmp_path):
    folder, out = Path(rpc.__file__).parent, tmp_path / "memory.desc"
    flags = [f"-I{folder}", "--include_imports", f"--descriptor_set_out={out}", "memory.proto"]
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *flags], check=True)
    assert out.read_bytes() == (folder / "memory.desc").read_bytes(), "see CONTRIBUTING.md"


@pytest.mark.on_files
def test_the_lite_profile_loads_no_model_and_offers_only_what_it_has(home, cli, monkeypatch):
    monkeypatch.delenv("SCRUBJAY_EMBEDDINGS")
    assert "no room" in cli.fails("serve", "--profile", "lite", SCRUBJAY_EMBEDDINGS="auto")
    with serving(home, "--profile", "lite") as daemon, Memory.connect() as memory:
        memory.ingest("chat", [{"text": f"Walrus number {n}."} for n in range(2000)])
        assert memory.search("walrus 7").results[0].step == 7
        able = memory.capabilities()
        assert (able.search_modes, able.surfaces) == (["bm25", "exact", "recall"], ["http", "web"])
        process = psutil.Process(daemon.pid)
        assert not [area for area in process.memory_maps() if "onnx" in area.path]


@pytest.mark.skipif(not MICROPYTHON, reason="MicroPython is not installed; .ci/run installs it.")
def test_the_micropython_example(http, cli):
    token = cli("auth", "new", "greenhouse").strip()
    command = [MICROPYTHON, ROOT / "examples/micropython_client.py", http.url, token]
    assert "The greenhouse is at 21 °C." in subprocess.run(command, capture_output=True, text=True, check=True).stdout
