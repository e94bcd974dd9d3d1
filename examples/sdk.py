from scrubjay import Memory

with Memory.in_memory() as memory:
    memory.remember("Deploys go out on Tuesdays.", subject="Release process")
    memory.ingest(
        "planning",
        [
            {"role": "user", "text": "Let's move the staging database to Postgres 17.", "at": "2025-03-04T09:00:00Z"},
            {"role": "assistant", "text": "Done. The migration took four minutes.", "at": "2025-03-04T09:05:00Z"},
        ],
    )
    for question in ("when do we deploy?", "which database does staging use?"):
        best = memory.search(question, k=1).results[0]
        print(f"{best.path}:{best.lines}  {best.snippet}")
