import re
import subprocess
import sys
from pathlib import Path

import pytest

from scripts.generate import generated_files
from scrubjay.api.settings import Settings

ROOT = Path(__file__).parents[1]


def run_example(name):
    result = subprocess.run([sys.executable, ROOT / "examples" / name], capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


def test_generated_files_are_current():
    for file, text in generated_files():
        assert file.read_text(encoding="utf-8") == text, "run python -m scripts.generate"


def test_every_setting_is_documented():
    documented = set(re.findall(r"`(\w+)`", (ROOT / "docs/configuration.md").read_text(encoding="utf-8")))
    assert set(Settings.model_fields) <= documented


@pytest.mark.on_files
def test_the_readmes_first_command_finds_its_answer(cli, with_model):
    cli("init", "--pages", "docs", "--space", "manual", cwd=ROOT)
    best = cli.json("search", "what if the power fails?", "--space", "manual")["results"][0]
    assert best["title"] == "Files > Crashes and power failures"


def test_the_sdk_example():
    assert run_example("sdk.py") == [
        "notes/release-process.md:6-6  Deploys go out on Tuesdays.",
        "episodes/planning.jsonl:2-2  Let's move the staging database to Postgres 17.",
    ]


def test_the_trajectory_example():
    assert run_example("trajectory.py") == ["go to desk 1 [1, 2]"]


def test_the_host_checks_example():
    assert run_example("host_checks.py") == ["Please call me Qingchuan. ['written']", "We release on Tuesdays. []"]
