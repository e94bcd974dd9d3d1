import pytest
from samples import ClaudeCode, Codex, Pi

from scrubjay import Memory

QUESTION = "Where does the walrus eat clams?"


def fill(memory, filler="It likes the cold water there."):
    for pier in range(40):
        memory.remember(f"The walrus eats clams at pier {pier}. {f'{filler} ' * 15}", subject=f"Pier {pier}")


def test_a_null_budget_is_the_setting_and_the_default_is_not():
    with Memory.in_memory(hook_tokens=1000) as memory:
        fill(memory)
        assert 250 < memory.active_memory(QUESTION).tokens_estimated <= 400
        assert 850 < memory.active_memory(QUESTION, budget_tokens=None).tokens_estimated <= 1000


@pytest.mark.parametrize("filler", ["It likes the cold water there.", "Он любит холодную воду."])
def test_the_prompt_hook_uses_the_setting_up_to_the_hosts_cap(user, repository, home, hook, monkeypatch, filler):
    monkeypatch.setenv("SCRUBJAY_HOOK_TOKENS", "100000")
    with Memory.connect(home=home) as memory:
        fill(memory, filler)
        memory.inject("/")
    claude, codex, pi = (
        hook(host(user, repository), "UserPromptSubmit", prompt=QUESTION) for host in (ClaudeCode, Codex, Pi)
    )
    assert 9000 < len(claude) < 10_000 < len(pi)
    assert 9000 < len(codex.encode()) < 10_000
    assert codex.endswith(".\n</scrubjay-memory>")
