"""What a host's own records and the user's checkout add to a handoff."""

import time

import pytest
from samples import ClaudeCode, Opencode, Pi
from support import save


def test_a_hosts_title_summary_and_pull_request_reach_the_card_once(user, repository, served, cli):
    talk = ClaudeCode(user, repository)
    talk.line({"type": "summary", "summary": "Another conversation's", "leafUuid": "elsewhere"})
    talk.turn("Split the billing module.")
    talk.line({"type": "custom-title", "customTitle": "Billing split"})
    talk.line({"type": "ai-title", "aiTitle": "A module is split"})
    talk.line({"type": "pr-link", "prUrl": "https://example.com/a/api/pull/7"})
    talk.message("user", "Now the tax tables.")
    talk.record("user", "Summary:\n1. Intent:\n   Private.\n7. Pending Tasks:\n   - Move VAT", isCompactSummary=True)
    Opencode(user, repository).turn("Look at caching.").sql("UPDATE session SET title = 'Cache design'")
    Pi(user, repository).turn("Look at logs.").line({"type": "session_info", "name": "Log format"})
    cli("backfill")
    cards = {item.agent: item.card for item in served.episodes().episodes}
    assert [cards[host].title for host in ("claude-code", "opencode", "pi")] == [
        "Billing split",
        "Cache design",
        "Log format",
    ]
    card = cards["claude-code"]
    assert (card.open[0], card.pull_requests) == ("Move VAT", ["https://example.com/a/api/pull/7"])
    assert card.resume == f"claude --resume {talk.id}"
    assert (
        served.search("Another conversation", mode="exact").count == served.search("Private", mode="exact").count == 0
    )
    talk.line({"type": "custom-title", "customTitle": "Billing split"})
    assert "0 new steps" in cli("backfill", "claude-code")
    assert f"Resume: claude --resume {talk.id}" in cli("episodes", "today")


def test_the_hook_knows_the_branch_and_says_which_files_have_changed(user, repository, served, cli, hook):
    save(repository, {".git/HEAD": "ref: refs/heads/retries\n", "queue.py": ""})
    talk = ClaudeCode(user, repository, at=time.time() - 7200)
    talk.record("user", "Queue the webhook retries.", gitBranch="retries")
    for name in ("queue.py", "gone.py"):
        talk.result(talk.call("Edit", {"file_path": str(repository / name)}), "Updated.")
    cli("backfill")
    block = hook(later := Pi(user, repository), "SessionStart")
    assert "# Unfinished on this branch" in block
    assert block.endswith("\n# Files changed since then\n- gone.py (gone), queue.py\n</scrubjay-memory>")
    hook(later.turn("Where is the queue drained?"), "Stop")
    assert [item.agent for item in served.episodes(branch="retries").episodes] == ["pi", "claude-code"]


@pytest.mark.parametrize("is_paused", [False, True])
def test_a_title_is_not_kept_once_the_conversation_has_been_in_another_project(
    user, repository, served, cli, is_paused
):
    save(user, {"secret/.git/HEAD": ""})
    if is_paused:
        cli("pause", "--project", user / "secret")
    talk = ClaudeCode(user, repository).turn("Look at the logs.")
    talk.cwd = str(user / "secret")
    talk.turn("Draft the layoff letters.").cwd = str(repository)
    talk.turn("Back to the logs.").line({"type": "ai-title", "aiTitle": "Initech layoffs"})
    cli("backfill")
    assert [served.search(words, mode="exact").count for words in ("Initech", "Back to the logs")] == [0, 1]
