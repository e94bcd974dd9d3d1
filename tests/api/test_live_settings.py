from support import save

from scrubjay import Memory


def test_an_edit_of_the_settings_is_applied_or_else_named(home):
    def notices():
        return " ".join(memory.status().warnings)

    with Memory.open() as memory:
        save(home, {"config.toml": "daily_tokens = 7"})
        assert memory.status().daily_tokens == 7 and not notices()
        save(home, {"config.toml": "daily_tokens = 80\nhost = '::1'"})
        assert memory.status().daily_tokens == 7 and "host needs a restart" in notices()
        save(home, {"config.toml": "daily_tokens = "})
        assert memory.status().daily_tokens == 7 and "not valid TOML" in notices()
        (home / "config.toml").unlink()
        assert memory.status().daily_tokens == 500_000 and not notices()
