"""A request for each operation that should take milliseconds at any size. What one needs is made first, untimed."""

import itertools

# These read or write the whole space, or need a model, and are timed apart.
# A pause would keep the other requests' turns out.
APART = {"pause", "resume", "dream", "export", "import", "reindex", "init", "compact", "learn", "completion_reply"}


def page_path(number):
    return f"area{number % 50}/topic{number}.md"


def requests(server, questions, texts):
    """By operation, a function that makes new fields each time."""
    number, asking = itertools.count().__next__, itertools.cycle(questions).__next__
    page, episode = lambda: number() * 7 % 500, lambda: f"chat-{number() * 7 % 200}"

    def said():
        return f"{texts[(n := number()) % len(texts)]} {n}"

    def claim():
        return {"content": said(), "subject": f"Topic {page()}"}

    def proposal():
        return {"proposal_id": server.post("memory-proposals", **claim())["proposal_id"]}

    def turn():
        return {"episode": "live", "steps": [{"role": "user", "text": said()}]}

    def record():
        message = {"role": "user", "content": said()}
        return {"type": "user", "uuid": f"u{number()}", "timestamp": "2026-01-01T00:00:00Z", "message": message}

    def token():
        return {"name": server.post("auth/new", name=f"token{number()}")["name"]}

    def skill():
        server.post("record", subject="deploy", procedure={"summary": "To deploy.", "steps": ["Run make."]})
        return {"name": "deploy", "success": True}

    made = {name: lambda: {"query": asking()} for name in ("search", "cues", "graph", "project", "inspect")}
    made |= {name: lambda: {"episode": episode()} for name in ("steps", "replay", "session_end")}
    made |= {f"memory_proposal_{verb}": proposal for verb in ("get", "apply", "reject")}
    made |= dict.fromkeys(("wake", "episodes", "pages", "activity", "memory_proposals", "status", "skills"), dict)
    made |= dict.fromkeys(("idle", "jobs_list", "jobs_retry", "jobs_run", "capabilities", "auth_list", "inject"), dict)
    return made | {
        "get": lambda: {"path": page_path(page())},
        "link": lambda: {"op": "backlinks", "path": page_path(page())},
        "history": lambda: {"target": page_path(page())},
        "why": lambda: {"claim_id": f"clm_{page()}"},
        "evidence": lambda: {"question": asking(), "episode": episode()},
        "active_memory": lambda: {"prompt": asking()},
        "prompt_build": lambda: {"episode": "live", "prompt": asking()},
        "research": lambda: {"question": asking()},
        "memory_write": claim,
        "memory_propose": claim,
        "write": lambda: {"kind": "append", "target": page_path(page()), "content": said()},
        "purge": lambda: {"target": f"clm_{page()}"},
        "revise": lambda: {"action": "reinforce", "target": f"clm_{page()}"},
        "record": lambda: {"subject": f"task {page()}", "working": {"state": "executing", "summary": said()}},
        "candidates": lambda: {"candidates": [claim() | {"authority": "user"}]},
        "undo": lambda: {"change_id": server.post("memory-write", **claim())["change_id"]},
        "ingest": turn,
        "turn_end": turn,
        "capture": lambda: {"host": "claude-code", "session": "live", "records": [record()]},
        "skill_outcome": skill,
        "auth_new": lambda: {"name": f"token{number()}"},
        "auth_revoke": token,
        "alias": lambda: {"project": "example.com/api", "alias": f"example.com/api{number()}"},
        "completion_take": dict,
        "known_fix": lambda: {"output": f"Error: {asking()}"},
        "forget": lambda: {"target": server.post("memory-write", **claim())["claim_id"]},
        **dict.fromkeys(("projects", "spaces", "injected", "exclude"), dict),
    }
