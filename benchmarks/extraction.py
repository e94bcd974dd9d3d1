"""Scores what the configured model keeps, supersedes and ignores. Run it as `python -m benchmarks.extraction`."""

import re
import sys
import tomllib
from collections import defaultdict
from itertools import cycle
from pathlib import Path

from benchmarks.harness import report
from scrubjay import Memory
from scrubjay.api.settings import load_settings
from scrubjay.client.home import home_folder

CASES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
_CLAIM = re.compile(r"id=(clm_\w+)")


def _steps(texts):
    for text, role in zip(texts, cycle(("user", "assistant"))):
        output = text.removeprefix("tool: ")
        yield {"at": "2024-03-11T10:00:00Z"} | (
            {"role": role, "text": text} if output == text else {"observation": output}
        )


def _current_claims(memory, space):
    pages = Path(memory.status(space=space).pages_folder).rglob("*.md")
    ids = {name for page in pages for name in _CLAIM.findall(page.read_text(encoding="utf-8"))}
    return {claim.text for name in ids if (claim := memory.why(name, space=space)).status == "active"}


def _checks(case, current):
    """Each check's kind, and whether it held."""
    stored, wanted = case.get("stored", []), case.get("keep", [])
    new = current - set(stored)
    for pattern in wanted:
        yield "facts kept", any(re.search(pattern, text, re.IGNORECASE) for text in new)
    for text in stored:
        ends = text in case.get("supersede", [])
        yield "stale claims ended" if ends else "true claims left alone", ends != (text in current)
    if "ignore" in case or not wanted:
        yield "junk ignored", not any(re.search(case.get("ignore", ""), text, re.IGNORECASE) for text in new)


def evaluate(memory):
    results = defaultdict(list)
    for name, case in CASES.items():
        for text in case.get("stored", []):
            memory.remember(text, subject="user", authority="inferred", at="2024-01-01", space=name)
        memory.turn_end("chat", list(_steps(case["steps"])), space=name)
        for _ in range(4):
            (job,) = memory.jobs_run(space=name).jobs
            if job.status == "done":
                break
        else:
            sys.exit(f"{name} could not be run. {job.last_error}")
        current = _current_claims(memory, name)
        for kind, held in _checks(case, current):
            results[kind].append(held)
            if not held:
                print(f"  {name}: missed '{kind}' with {sorted(current)}", flush=True)
    return {kind: (sum(held), len(held)) for kind, held in results.items()}


if __name__ == "__main__":
    settings = load_settings(home_folder(None), {})
    if not settings.model:
        sys.exit("Configure a model first, such as with SCRUBJAY_MODEL and SCRUBJAY_MODEL_KEY.")
    with Memory.in_memory(**{name: value for name, value in settings if name.startswith("model")}) as scratch:
        for label, (passed, total) in evaluate(scratch).items():
            report(label, f"{passed} of {total}")
