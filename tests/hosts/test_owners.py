"""On chat hosts, only the owner's own conversations are read."""

from samples import Hermes, OpenClaw

from scrubjay.hosts import part
from scrubjay.hosts.installed import uninstalled
from scrubjay.hosts.steps import Steps


def texts(installed):
    found = []
    for transcript in part(installed.host, "reader").transcripts(installed, 0):
        transcript.read(steps := Steps())
        found += [step["text"] for step in steps.finished(True)[0]]
    return sorted(found)


def test_openclaws_transcript_gives_only_the_owners_turns(user):
    shared, direct = OpenClaw(user, user), OpenClaw(user, user)
    direct.sql("INSERT INTO session_windows VALUES (?, 'agent:main:telegram:direct:2')", direct.id)
    turns = [
        (shared, "owner", {"senderId": "1", "senderIsOwner": True}),
        (shared, "stranger", {"senderId": "2", "senderIsOwner": False}),
        (shared, "local", {}),
        (shared, "unknown", {"senderId": "3"}),
        (direct, "unnamed", {}),
    ]
    for talk, who, sender in turns:
        talk.entry(role="user", content=f"From {who}", __openclaw=sender)
        talk.message("assistant", f"To {who}")
    assert texts(uninstalled("openclaw")) == ["From local", "From owner", "To local", "To owner"]


def test_hermes_gives_only_local_conversations_until_the_owner_is_named(user):
    sessions = {
        "terminal": ("cli", None, None, None),
        "owner": ("telegram", "dm", "1", None),
        "owner, compacted": ("telegram", None, None, "owner"),
        "stranger": ("telegram", "dm", "2", None),
        "stranger, compacted": ("telegram", None, None, "stranger"),
        "group": ("telegram", "group", "1", None),
        "same id": ("sms", "dm", "1", None),
        "api": ("api_server", None, None, None),
    }
    ids = {}
    for name, (*about, parent) in sessions.items():
        (talk := Hermes(user, user)).message("user", name)
        ids[name], update = talk.id, "UPDATE sessions SET source=?, chat_type=?, user_id=?, parent_session_id=?"
        talk.sql(f"{update} WHERE id=?", *about, ids.get(parent), talk.id)
    assert texts(uninstalled("hermes")) == ["terminal"]
    named = uninstalled("hermes")._replace(owners=("telegram:1", "api_server:*"))
    assert texts(named) == ["api", "owner", "owner, compacted", "terminal"]
