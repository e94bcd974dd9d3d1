"""Ten checks for a program that embeds scrubjay, from opening a store to replaying it after a migration."""

import tempfile
from pathlib import Path

from scrubjay import Memory

scratch = tempfile.TemporaryDirectory()
folder = Path(scratch.name)

# 1. Open the store. Leave database_url out for folders, or give it a postgresql:// address.
with Memory.open(folder / "home", database_url=f"sqlite:///{folder}/memory.db", space="main") as memory:
    # 2. It is the runtime too. The first write makes the space.
    memory.ingest("chat-1", [{"step": 0, "role": "user", "text": "Please call me Qingchuan."}], agent="main")

    # 3. Ask what this store, profile and token allow, and offer only that.
    able = memory.capabilities()
    assert (able.store, able.level) == ("sqlite", "recall-only")

    # 4. Submit a candidate, and read the gate's report.
    name = {"content": "Prefers to be called Qingchuan.", "kind": "preference", "subject": "user"}
    report = memory.candidates([name | {"authority": "user_asserted", "evidence": ["chat-1#0"]}])
    assert report.accepted_count == 1

    # 5. End a turn with no model at hand. Its learning is deferred.
    turn = memory.turn_end("chat-1", [{"step": 1, "role": "user", "text": "We release on Tuesdays."}], agent="main")
    assert turn.job_id

    # 6. The queue shows it, and so does an inspection.
    assert [(job.id, job.status) for job in memory.jobs_list().jobs] == [(turn.job_id, "pending")]
    assert memory.inspect("releases").status.jobs.pending == 1

    # 7. Another chat is given the claim, and the audit says so.
    projection = memory.project("What does the user prefer to be called?", session_id="chat-2")
    assert any(report.decisions[0].claim_id in section.selected_ids for section in projection.audit.sections)

    # 8. Compaction deletes no accepted memory.
    memory.compact(older_than_days=0)
    assert memory.status().claims == 1

    # 9. Migrate: export, read the dry run, and only then import.
    manifest = memory.export(folder / "main.zip")
    preview = memory.import_(folder / "main.zip", space="copy", dry_run=True)
    assert preview.manifest == manifest and not preview.loss_risk
    memory.import_(folder / "main.zip", space="copy")
    assert memory.export(folder / "copy.zip", space="copy").state_fingerprint == manifest.state_fingerprint

    # 10. Inspect the copy, and replay its steps with the changes that they caused.
    assert "Qingchuan" in memory.inspect("What is the user called?", space="copy").block
    for replayed in memory.replay("chat-1", space="copy").steps:
        print(replayed.step["text"], [event for change in replayed.changes for event, _ in change.events])

scratch.cleanup()
