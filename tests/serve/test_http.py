import http.client as plain_http

import jsonschema
import pytest

from scrubjay.api.operations import OPERATIONS
from scrubjay.domain import limits
from scrubjay.serve.guard import host_is_allowed, origin_is_allowed


def error(response):
    detail = response.json()["detail"]
    assert set(detail) == {"code", "message", "type"}
    return response.status_code, detail["code"]


def test_every_route_but_health_needs_a_token_and_a_known_host_and_origin(http):
    routes = [operation.route for operation in OPERATIONS.values()] + ["/mcp", "/metrics", "/v1/tools", "/v1/stop"]
    for route in routes:
        for token in ("", "Bearer wrong", "Bearer sja_zz_1", f"Basic {http.token}"):
            assert error(http.post(route, headers={"Authorization": token})) == (401, "unauthenticated")
        assert error(http.post(route, headers={"Host": "rebound.example"})) == (403, "host_not_allowed")
        assert error(http.post(route, headers={"Origin": "http://site.example"})) == (403, "origin_not_allowed")
    assert http.get("/healthz", headers={"Authorization": ""}).json()["status"] == "ok"


@pytest.mark.parametrize(
    ("host", "allowed"),
    [
        ("127.0.0.1:1", True),
        ("LOCALHOST", True),
        ("[::1]:2", True),
        ("memory.lan", True),
        ("localhost.example", False),
        ("", False),
        ("a@localhost", False),
        ("[", False),
    ],
)
def test_which_hosts_are_allowed(host, allowed):
    assert host_is_allowed(host, {"memory.lan"}) == allowed


def test_only_the_daemons_own_origin_is_allowed():
    origins = [None, "http://localhost:1", "http://localhost:2", "null"]
    assert [origin_is_allowed(origin, "localhost:1") for origin in origins] == [True, True, False, False]


def test_bad_requests_get_one_shape_of_error(http):
    step = {"episode": "chat", "steps": [{"step": 0, "text": "one"}]}
    assert http.post("/v1/ingest", json=step).json()["added"] == 1
    assert error(http.post("/v1/ingest", json=step | {"steps": [{"step": 0, "text": "two"}]})) == (409, "step_conflict")
    for body in (b"{", b"\xff", b"[" * 100_000, b'{"query": "\\ud800"}'):
        assert error(http.post("/v1/search", content=body)) == (422, "invalid_json")
    for body in ([], {}, {"query": " "}, {"query": "a", "mode": []}, {"query": "a" * (limits.QUERY_CHARS + 1)}):
        assert error(http.post("/v1/search", json=body)) == (422, "invalid_request")
    assert error(http.get("/v1/get", params={"path": "../owner.token"})) == (400, "invalid_path")
    assert error(http.get("/v1/get", params={"path": "episodes/../../../owner.token"})) == (400, "invalid_path")
    assert error(http.get("/v1/get", params={"path": "x" * 300})) == (404, "not_found")
    assert error(http.get("/v1/status", params={"space": "nope"})) == (404, "space_not_found")
    assert error(http.get("/v1/nothing")) == (404, "no_such_route")
    assert error(http.get("/v1/search")) == (405, "method_not_allowed")


def test_a_request_past_the_limit_is_refused_before_it_is_read(http):
    connection = plain_http.HTTPConnection(http.url.removeprefix("http://"))
    headers = {"Authorization": f"Bearer {http.token}", "Content-Length": str(limits.REQUEST_BYTES + 1)}
    connection.request("POST", "/v1/ingest", b"", headers)
    assert connection.getresponse().status == 413
    connection.close()


def test_answers_match_the_openapi_description_and_are_counted(http):
    described = http.get("/openapi.json").json()
    assert set(described["paths"]) >= {operation.route for operation in OPERATIONS.values()}
    for route, body in {
        "/v1/memory-write": {"action": "add", "kind": "fact", "subject": "Zoo", "content": "A [[walrus]]."},
        "/v1/search": {"query": "walrus", "mode": "keyword", "debug": True, "rerank": "auto"},
        "/v1/get": {"path": "notes/zoo.md", "from": 2},
        "/v1/link": {"op": "lint"},
        "/v1/status": {},
    }.items():
        schema = described["paths"][route]["post"]["responses"]["200"]["content"]["application/json"]["schema"]
        jsonschema.validate(http.post(route, json=body).raise_for_status().json(), schema | described)
    read = http.get("/v1/get", params={"path": "notes/zoo.md", "from": 2, "lines": 1}).json()
    assert (read["from"], read["content"]) == (2, "title: Zoo\n")
    assert 'scrubjay_request_seconds_count{operation="get",status="200"} 2.0' in http.get("/metrics").text


def test_proposals_also_answer_at_routes_with_their_id(http):
    http.post("/v1/memory-proposals", json={"action": "write", "subject": "Zoo", "content": "A.", "proposal_id": "p"})
    assert http.get("/v1/memory-proposals").json()["proposals"] == ["p"]
    assert http.get("/v1/memory-proposals/p").json()["status"] == "pending"
    change = http.post("/v1/memory-proposals/p/apply").json()["change_id"]
    assert error(http.post("/v1/memory-proposals/q/reject")) == (404, "proposal_not_found")
    assert http.post("/v1/undo", json={"change_id": change}).json()["result"] == "undone"
