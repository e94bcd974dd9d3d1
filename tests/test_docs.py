import re
import shlex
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
def test_the_readmes_commands_work(cli):
    (Path.home() / "notes").mkdir()
    block = (ROOT / "README.md").read_text(encoding="utf-8").split("```sh\n")[2].partition("```")[0]
    printed = [""]
    for line in block.splitlines():
        claim = "".join(re.findall(r"clm_\w+", printed[-1])[:1])
        printed.append(cli(*shlex.split(line.replace("CLAIM_ID", claim), comments=True)[1:]))
    assert "Mondays" in printed[4] and "Tuesdays" not in printed[4]
    assert "retracted" in (Path.home() / "notes/notes/release-process.md").read_text(encoding="utf-8")


def test_links_in_the_manual_lead_somewhere():
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")):
        for path, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / (path or page.name)
            assert target.exists(), (page.name, path)
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8")) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings], (
                page.name,
                anchor,
            )


def test_the_sdk_example():
    assert run_example("sdk.py") == [
        "notes/release-process.md:6-6  Deploys go out on Tuesdays.",
        "episodes/planning.jsonl:2-2  Let's move the staging database to Postgres 17.",
    ]


def test_the_trajectory_example():
    assert run_example("trajectory.py") == ["go to desk 1 [1, 2]"]


def test_the_host_checks_example():
    assert run_example("host_checks.py") == ["Please call me Qingchuan. ['written']", "We release on Tuesdays. []"]
