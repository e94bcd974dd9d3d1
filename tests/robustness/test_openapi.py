"""Requests made up from our own OpenAPI description, valid and not. Raise EXAMPLES to search for longer."""

import schemathesis
from hypothesis import Phase, given, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance
from support import EXAMPLES

# init would adopt whatever folder is named, and the others wait for as long as they are asked to.
LEFT_OUT = {"init": "pages", "status": "wait", "jobs_run": "wait"}


def test_no_request_fails_the_daemon_and_each_answer_is_as_described(http, home):
    http.post("/v1/ingest", json={"episode": "0", "steps": [{"text": "A walrus.", "action": "look"}]})
    http.post("/v1/memory-write", json={"content": "A walrus.", "subject": "0"})
    schema, answered = schemathesis.openapi.from_dict(http.get("/openapi.json").json()), set()

    def check(case):
        name = case.operation.definition.raw["operationId"]
        for fields in (case.body, case.query):
            # A made-up space would end nearly every request at the first check.
            for field in ("space", LEFT_OUT.get(name.removesuffix("_2"))) if isinstance(fields, dict) else ():
                fields.pop(field, None)
        response = case.call(http.url, headers={"Authorization": f"Bearer {http.token}"})
        case.validate_response(response, checks=[not_a_server_error, response_schema_conformance])
        answered.update([name] * (response.status_code == 200))

    for found in schema.get_all_operations():
        for mode in schemathesis.GenerationMode:
            cases = found.ok().as_strategy(generation_mode=mode)
            settings(max_examples=EXAMPLES, phases=[Phase.generate])(given(cases)(lambda case: check(case)))()
    assert len(answered) > 30
    assert "Traceback" not in (home / "daemon.log").read_text(encoding="utf-8")
