"""Times the wake and the timeline over HTTP, at 5,000 conversations that are copies of the real histories' own."""

from itertools import cycle, islice

from benchmarks.harness import daemon, milliseconds, report_times
from benchmarks.histories import history_names, project_of, unpack
from benchmarks.wakes import transcripts_of
from scrubjay.hosts.transcripts import of_records

CONVERSATIONS, CALLS = 5000, 60
# Each round of copies lies this much before the last.
ROUND_SECONDS = 60 * 86_400


def conversations(options):
    found = []
    for history in history_names(options):
        unpack(options, history, folder := options.work / "timeline-histories" / history)
        found += [
            of_records("claude-code", [record for _, record in timed]) for timed in transcripts_of(folder).values()
        ]
    return list(filter(None, found))


def fill(server, options, project):
    """Store them all in one project, which is the hardest case."""
    real = conversations(options)
    for number, steps in enumerate(islice(cycle(real), CONVERSATIONS)):
        shifted = [step | {"at": step["at"] - number // len(real) * ROUND_SECONDS} for step in steps]
        server.post("ingest", episode=f"claude-code-{number}", steps=shifted, agent="claude-code", project=project)


def run(options):
    (home := options.work / "timeline").mkdir(exist_ok=True)
    # Neither uses vectors.
    (home / "config.toml").write_text('embeddings = "off"\n', encoding="utf-8")
    project = project_of("all")
    with daemon(home) as server:
        if server.settle()["session_files"] < CONVERSATIONS:
            fill(server, options, project)
        print(f"{CONVERSATIONS:,} conversations, with {server.settle()['steps']:,} steps")
        calls = {
            "wake": ("wake", {"branch": "main", "session_id": "new"}),
            "wake on a branch with no past": ("wake", {"branch": "unknown", "session_id": "new"}),
            "timeline, 20 cards": ("episodes", {"limit": 20}),
            "timeline, 100 cards": ("episodes", {}),
            "timeline of a day": ("episodes", {"when": "2026-02-10"}),
            "timeline of a branch, 20 cards": ("episodes", {"branch": "main", "limit": 20}),
            "timeline of a file, 20 cards": ("episodes", {"file": "README.md", "limit": 20}),
        }

        def time_of(route, **fields):
            return milliseconds(lambda _: server.post(route, project=project, **fields), [0])[0]

        for name, (route, fields) in calls.items():
            report_times(name, [time_of(route, **fields) for _ in range(CALLS)])
        times = []
        for number in range(CALLS):
            server.post("ingest", episode="live", steps=[{"text": f"Step {number}."}], project=project)
            times.append(time_of("wake", branch="main", session_id=f"new-{number}"))
        report_times("wake of a new conversation, after a write", times)
