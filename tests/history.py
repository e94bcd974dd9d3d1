"""A made-up history of one project's coding conversations."""

PROJECT = "example.com/team/shop"
TRACEBACK = """Traceback (most recent call last):
  File "/srv/shop/src/billing/invoice.py", line 88, in total
    return sum(line.amount for line in lines) + shipping
TypeError: unsupported operand type(s) for +: 'decimal.Decimal' and 'float'"""


def user(text):
    return {"role": "user", "text": text}


def agent(text):
    return {"role": "assistant", "text": text}


def call(tool, output, info=None, **arguments):
    step = {"role": "assistant", "action": {"tool": tool, "input": arguments}, "observation": output}
    return step | ({"info": info} if info else {})


def ran(command, output="ok", description=""):
    return call("Bash", output, {"exit": 0}, command=command, description=description)


def failed(command, output):
    return call("Bash", f"Exit code 1\n{output}", {"exit": 1, "failed": True}, command=command)


def edited(path):
    return call("Edit", "The file has been updated.", file_path=f"/srv/shop/{path}", old_string="a", new_string="b")


def committed(message):
    return [user("commit"), ran(f'git commit -am "{message}"'), agent("Committed."), user("yes"), ran("git push")]


CONVERSATIONS = {
    "2025-03-03": [
        user("where should we keep login sessions?"),
        agent("We use Redis for sessions. It expires keys by itself, and the cluster is already there for the cache."),
        user("ok"),
        edited("src/auth/store.py"),
        agent("Sessions are now stored in Redis, with a TTL of 14 days."),
        *committed("Keep sessions in Redis"),
    ],
    "2025-03-05": [
        user("the invoice tests are red, have a look"),
        failed("pytest tests/billing", TRACEBACK),
        agent("Let me look at the invoice code."),
        call("Read", "def total(lines, shipping):\n    return zanzibar_rounding(lines)", file_path="invoice.py"),
        agent(
            "The cause is that the carrier's JSON is parsed with floats, so shipping is not a Decimal like the rest."
        ),
        edited("src/billing/carrier.py"),
        ran("pytest tests/billing", "41 passed"),
        agent("Fixed by passing `parse_float=Decimal` to `json.loads` in the carrier client. All tests pass."),
        *committed("Parse carrier prices exactly"),
    ],
    "2025-03-07": [
        user("deploy this to staging"),
        failed("./deploy.sh staging", "error: missing --region"),
        ran("./deploy.sh staging --region eu-west-1 --wait 2>&1 | tail -5", "Deployed", "Deploy to staging"),
        agent("Deployed."),
        user("thanks"),
    ],
    "2025-03-10": [
        user("the nightly export job hangs about once a week"),
        agent("This is probably the S3 upload timing out, as it has no timeout. I'll add one."),
        edited("src/export/upload.py"),
        user("it hung again last night"),
        agent("Let me check what the database was doing at the time."),
        ran("psql -c 'select * from pg_locks'", "relation orders AccessExclusiveLock"),
        agent(
            "Found it. The root cause is a lock: the weekly VACUUM FULL holds the orders table, so the export waits for"
            " it.\n\nThe fix is to run a plain VACUUM instead, which does not block readers."
        ),
        edited("ops/cron/vacuum.sh"),
        *committed("Vacuum without an exclusive lock"),
    ],
    "2025-03-12": [
        user("add a discount column to orders"),
        edited("migrations/0004_orders.sql"),
        user("no, never edit a merged migration. always add a new one"),
        agent("You're right. I reverted that and added 0012_discount.sql."),
        edited("migrations/0012_discount.sql"),
        *committed("Add discounts"),
    ],
    "2025-03-15": [
        user("people got logged out after the failover, sort it out"),
        agent(
            "Redis lost every session in the failover, because replication is asynchronous and persistence is off."
            " I recommend dropping Redis for sessions and keeping them in Postgres instead."
        ),
        user("yes"),
        edited("src/auth/store.py"),
        agent("Sessions are now stored in Postgres, in the `user_sessions` table. Redis is no longer used for them."),
        *committed("Move sessions to Postgres"),
    ],
    "2025-03-18": [
        user("users with two tabs open get signed out at random"),
        agent("Both tabs refresh the token at once, and the second refresh revokes the first because tokens rotate."),
        edited("src/auth/session.py"),
        ran("pytest tests/auth", "18 passed"),
        agent("I added a grace period of 30 seconds for the old token, so that parallel refreshes both succeed."),
        *committed("Tolerate parallel refreshes"),
    ],
    "2025-03-20": [
        user("make the product images smaller"),
        agent("Now let me look at how thumbnails are made."),
        edited("src/catalog/images.py"),
        agent("Thumbnails are now WebP rather than AVIF, because older iPads cannot decode AVIF."),
        user("continue"),
        ran("make thumbnails JOBS=4", "done", "Regenerate all thumbnails"),
        agent("All done."),
        *committed("Serve WebP thumbnails"),
    ],
}


def episode_of(day):
    return f"claude-code-{day}-0000-4000-8000-000000000000"


def load(memory):
    for day, steps in CONVERSATIONS.items():
        timed = [step | {"at": f"{day}T10:{minute:02}:00Z"} for minute, step in enumerate(steps)]
        memory.ingest(episode_of(day), timed, agent="claude-code", project=PROJECT)
    assert memory.status(wait=120).pending_embeddings == 0
