"""Dates are shown and resolved in the caller's zone, and dates that are only dates are the same in all."""

import json
import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from scripted import calls, lend, said
from support import refused, save, snippets

from scrubjay import Memory
from scrubjay.domain.machine_zone import ZONE_HEADER, machine_zone
from scrubjay.domain.zones import zone_named

LOS_ANGELES = "America/Los_Angeles"
# 20:30 on 10 November in Los Angeles.
EVENING = {"role": "user", "at": "2025-11-11T04:30:00Z", "text": "The walrus deploy failed."}


@pytest.mark.parametrize(("zone", "day"), [(LOS_ANGELES, 10), ("Asia/Tokyo", 11), ("Pacific Standard Time", 10)])
def test_a_step_is_labelled_filtered_and_counted_on_the_users_day(home, zone, day):
    with Memory.open(home, timezone=zone) as memory:
        memory.ingest("chat", [EVENING])
        assert f"[chat#0 2025-11-{day}]" in memory.active_memory("why did the walrus deploy fail?").block
        assert f"on 2025-11-{day};" in memory.search("walrus").results[0].stale_warning
        for other in (9, 10, 11, 12):
            scope = dict.fromkeys(("since", "until"), f"2025-11-{other}")
            assert bool(snippets(memory, "walrus", scope=scope)) == (other == day)
            assert bool(snippets(memory, "walrus", as_of=f"2025-11-{other}")) == (other >= day)
        counted = memory.activity(days=5, asked_at="2025-11-12").days
        assert [each.day for each in counted if each.steps] == [f"2025-11-{day}"]
        assert memory.steps("chat").steps[0]["at"] == EVENING["at"]
        assert snippets(memory, "walrus", scope={"since": "0001-01-01", "until": "9999-12-31"})


@pytest.mark.parametrize("zone", ["Pacific/Pago_Pago", "Pacific/Kiritimati"])
def test_a_date_and_a_pages_time_without_a_zone_keep_their_day(home, pages, zone):
    written = {"date": "2024-03-15", "early": "2024-03-15 00:30", "late": "2024-03-15T23:30"}
    save(pages, {f"{name}.md": f"---\ndate: {date}\n---\nA walrus, {name}." for name, date in written.items()})
    with Memory.open(home, timezone=zone) as memory:
        memory.remember("The walrus lives in Oslo.", subject="zoo", key="city", at="2024-03-15")
        memory.ingest("chat", [{"at": "March 15, 2024", "text": "We saw a walrus."}])
        assert re.findall(r" ([\d-]+)\]", memory.graph("walrus", max_hops=0).block) == ["2024-03-15"] * 5
        for day, count in ((14, 0), (15, 5), (16, 0)):
            assert len(snippets(memory, "walrus", scope=dict.fromkeys(("since", "until"), f"2024-03-{day}"))) == count
        assert len(snippets(memory, "walrus", scope={"since": "2024-03-15T00:00:00Z"})) == 5
        counted = memory.activity(days=3, asked_at="2024-03-16").days
        assert [(each.steps, each.claims) for each in counted] == [(0, 0), (1, 1), (0, 0)]
        memory.remember("The walrus lives in Bergen.", subject="zoo", key="city", at="2024-06-01")
        for as_of, city in (("2024-05-31", "Oslo"), ("2024-06-01", "Bergen")):
            assert snippets(memory, "lives", as_of=as_of) == [f"The walrus lives in {city}."]


def test_times_without_a_zone_are_stored_in_utc_and_asked_in_the_users_zone(home):
    with Memory.open(home, timezone=LOS_ANGELES) as memory:
        memory.ingest("chat", [{"at": "2025-11-11 04:30", "text": "A walrus."}, {"text": "An otter."}])
        first, second = memory.steps("chat").steps
        assert (first["at"], second["recorded"][-1]) == ("2025-11-11T04:30:00Z", "Z")
        assert snippets(memory, "walrus", scope={"since": "2025-11-10 20:00", "until": "2025-11-10 21:00"})


def test_days_follow_daylight_saving_and_an_afternoon_at_midnight_utc_is_no_date(home):
    times = ("2025-11-02T00:10:00-07:00", "2025-11-02T16:00:00-08:00", "2025-11-02T23:50:00-08:00")
    with Memory.open(home, timezone=LOS_ANGELES) as memory:
        memory.ingest("chat", [{"at": at, "text": f"A walrus at {at}."} for at in times])
        assert [each.steps for each in memory.activity(days=3, asked_at="2025-11-03").days] == [0, 3, 0]
        assert len(snippets(memory, "walrus", scope={"since": "2025-11-02", "until": "2025-11-02"})) == 3
        assert len(snippets(memory, "walrus", scope=dict.fromkeys(("since", "until"), "2025-11-03T00:00:00Z"))) == 1


def test_yesterday_is_the_users_in_a_query_and_in_a_stored_step(home):
    def signal(memory, name, query, **options):
        return memory.search(query, debug=True, **options).results[0].signals.get(name, 0)

    with Memory.open(home, timezone=LOS_ANGELES) as memory:
        memory.ingest("chat", [EVENING | {"text": "Yesterday the walrus escaped."}])
        on_the_day = signal(memory, "told_then", "walrus on 2025-11-10")
        assert signal(memory, "told_then", "walrus yesterday", asked_at="2025-11-12T04:00:00Z") == on_the_day
        assert signal(memory, "told_then", "walrus today", asked_at="2025-11-11T20:00:00Z") < on_the_day
        assert signal(memory, "told_then", "walrus today", asked_at="2025-11-11T23:00:00+09:00") == on_the_day
        about = [signal(memory, "about_then", f"walrus on 2025-11-{day}") > 0 for day in (8, 9, 10)]
        assert about == [False, True, False]
    with Memory.open(home, timezone="Asia/Tokyo") as memory:
        about = [signal(memory, "about_then", f"walrus on 2025-11-{day}") > 0 for day in (9, 10, 11)]
        assert about == [False, True, False]


def test_a_job_reads_dates_in_the_zone_of_the_call_that_queued_it(home):
    with Memory.open(home, timezone=LOS_ANGELES) as memory:
        memory.turn_end("chat", [EVENING | {"text": "I moved to Oslo yesterday."}])
    with Memory.open(home, timezone="Asia/Tokyo") as memory:
        completion = memory.completion_take(any_agent=True).completion
        assert "Monday 2025-11-10 20:30" in str(completion.messages)
        claim = {"statement": "Lives in Oslo.", "subject": "me", "step": 0, "quote": "I moved to Oslo yesterday"}
        memory.completion_reply(completion.id, tool_calls=[{"name": "remember", "arguments": claim}])
        assert memory.search("Oslo", corpus="durable").results[0].at == "2025-11-09T00:00:00Z"


def test_a_digest_is_of_the_users_day(home, pages):
    evening = (datetime.now(ZoneInfo(LOS_ANGELES)) - timedelta(3)).replace(hour=20)
    with Memory.open(home, timezone=LOS_ANGELES) as memory:
        memory.turn_end("chat", said("We chose steel for the walrus pen.", at=evening.astimezone(UTC).isoformat()))
        memory.dream()
        lines = {"lines": [{"text": "Steel it is.", "sources": [1]}]}
        lend(memory, calls(("write_lines", lines), when="write_lines"))
    assert "Steel it is." in (pages / f"digests/daily/{evening:%Y-%m-%d}.md").read_text()


def test_each_client_of_one_daemon_has_its_own_zone_and_the_setting_serves_the_rest(home, cli, request, monkeypatch):
    monkeypatch.setenv("SCRUBJAY_TIMEZONE", "Pacific/Honolulu")
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    http = request.getfixturevalue("http")
    http.post("/v1/ingest", json={"episode": "chat", "steps": [EVENING]})
    asked = {"prompt": "why did the walrus deploy fail?"}

    assert "2025-11-10]" in http.post("/v1/active-memory", json=asked).text
    assert "2025-11-11]" in http.post("/v1/active-memory", json=asked, headers={ZONE_HEADER: "+01:00"}).text
    assert http.post("/v1/wake", headers={ZONE_HEADER: "Mars/Gale"}).json()["detail"]["code"] == "invalid_timezone"
    assert "· 2025-11-10" in cli("search", "walrus", "--until", "2025-11-10", TZ=LOS_ANGELES)
    event = json.dumps(asked | {"hook_event_name": "UserPromptSubmit"})
    assert "2025-11-11]" in cli("hook", "codex", stdin=event, TZ="JST-9")

    http.post("/app/login", data={"secret": http.token})
    assert "2025-11-10 18:30" in http.get("/app/episodes").text
    http.cookies.set(ZONE_HEADER, "-08%3A00%5BAmerica%2FLos_Angeles%5D")
    assert "2025-11-10 20:30" in http.get("/app/episodes").text
    assert "A conversation on 2025-11-10" in http.get("/app/search?q=walrus&until=2025-11-10").text


@pytest.mark.parametrize(
    "variable", [LOS_ANGELES, f":{LOS_ANGELES}", f"/var/db/timezone/zoneinfo/{LOS_ANGELES}", "link"]
)
def test_the_machines_zone_is_named_so_that_both_seasons_are_right(variable, monkeypatch, tmp_path):
    (tmp_path / "localtime").symlink_to(f"../usr/share/zoneinfo/{LOS_ANGELES}")
    monkeypatch.setenv("TZ", str(tmp_path / "localtime") if variable == "link" else variable)
    zone = zone_named(machine_zone())
    assert [datetime(2025, month, 1, tzinfo=zone).strftime("%z") for month in (1, 7)] == ["-0800", "-0700"]


@pytest.mark.parametrize("name", ["Mars/Gale", "America", "../zone", "+25:00", "No Such Time"])
def test_a_setting_that_names_no_zone_is_refused(home, name):
    with refused("invalid_config", "is no time zone"):
        Memory.open(home, timezone=name)
