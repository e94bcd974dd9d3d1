import json
import subprocess

import pytest
from support import files_holding, paths, refused, save, snippets

from scrubjay import Memory, ScrubjayError
from scrubjay.api.operations import OPERATIONS
from scrubjay.api.registry import operation

HIDDEN = {"project": {"project": "b"}, "personal": {}, "sensitivity": {"project": "a", "sensitivity": "high"}}


def method(memory, name):
    return memory.import_ if name == "import" else getattr(memory, name)


def probes(secret):
    """For each operation, requests that reach for what `secret` names."""
    path, claim, change, proposal = secret["path"], secret["claim"], secret["change"], secret["proposal"]
    step = {"episode": "secret", "step": 0}
    return {
        "search": [{"query": "walrus", "mode": mode, "debug": True} for mode in ("hybrid", "exact")]
        + [{"query": "walrus zymurgy"}],
        "get": [{"path": target} for target in (path, claim, "episodes/secret.jsonl")],
        "link": [
            {"op": "lint"},
            {"op": "backlinks", "path": path},
            {"op": "neighbors", "path": "open.md", "direction": "both", "depth": 3},
        ],
        "status": [{}],
        "injected": [{"agent": "wide"}],
        "inject": [{}],
        "prompt_build": [{"prompt": "walrus zymurgy"}],
        "turn_end": [{"episode": "mine", "steps": [], "project": "b"}],
        "capture": [{"host": "pi", "session": "mine", "records": [], "project": "b"}],
        "skills": [{}],
        "session_end": [{"episode": "secret"}],
        "idle": [{}],
        "dream": [{}],
        "learn": [{}],
        "jobs_list": [{}],
        "jobs_retry": [{}],
        "jobs_run": [{}],
        "completion_take": [{"any_agent": True}],
        "completion_reply": [{"id": "none"}],
        "skill_outcome": [{"name": "Vault"}],
        "capabilities": [{}],
        "compact": [{}],
        "evidence": [{"question": "What happened at step 0?"}, {"question": "walrus", "episode": "secret"}],
        "episodes": [{}],
        "steps": [{"episode": "secret"}],
        "wake": [{}, {"project": "a"}, {"session_id": "secret", "compacted": True}],
        "active_memory": [{"prompt": "walrus zymurgy"}],
        "known_fix": [{"output": "walrus zymurgy"}],
        "cues": [{}, {"query": "walrus", "min_records": 1}],
        "graph": [
            {"query": "walrus", "max_hops": 3},
            {"query": "walrus", "projects": ["a", "b"], "relevant_only": True},
        ],
        "project": [{"query": "walrus zymurgy", "session_id": "secret"}],
        "inspect": [{"query": "walrus zymurgy"}, {"query": "walrus", "as_token": "wide"}],
        "research": [{"question": "walrus zymurgy", "save": False}],
        "history": [{"target": path}, {"target": claim}],
        "why": [{"claim_id": claim}],
        "memory_write": [
            {"content": "x", "subject": "Hush", "dry_run": True},
            {"content": "x", "subject": "Vault", "action": "replace"},
            {"action": "forget", "claim_id": claim},
            {"content": "x", "evidence": [step]},
        ],
        "memory_propose": [{"action": "forget", "claim_id": claim}],
        "memory_proposals": [{}],
        "memory_proposal_get": [{"proposal_id": proposal}],
        "memory_proposal_apply": [{"proposal_id": proposal}],
        "memory_proposal_reject": [{"proposal_id": proposal}],
        "write": [{"kind": "append", "target": path, "content": "x"}],
        "forget": [{"target": target} for target in (path, claim, "secret", "secret#0")],
        "purge": [{"target": target} for target in (path, claim, "episodes/secret.jsonl", "secret#0")],
        "revise": [{"action": "pin", "target": target} for target in (path, claim)],
        "record": [{"subject": "x", "entity": {}, "evidence": [step]}],
        "candidates": [{"candidates": [{"content": "x", "authority": "user", "evidence": [step]}]}],
        "undo": [{"change_id": change}],
        "ingest": [{"episode": "mine", "steps": [], "project": "b"}],
        "auth_new": [{"name": "limited.wider"}],
        "auth_list": [{}],
        "auth_revoke": [{"name": "wide"}],
        "alias": [{"project": "b", "alias": "a"}],
        "exclude": [{}, {"project": "a"}],
        "pause": [{}],
        "resume": [{}],
        "replay": [{"episode": "secret"}],
        "activity": [{}],
        "pages": [{}],
        "projects": [{}, {"project": "*"}, {"project": "b"}],
        "spaces": [{}],
        "export": [{"file": "all.zip"}],
        "import": [{"file": __file__}],
        "init": [{}],
        "reindex": [{}],
    }


@pytest.mark.parametrize("labels", HIDDEN.values(), ids=HIDDEN)
def test_to_a_limited_token_every_operation_answers_as_if_hidden_memory_did_not_exist(owner, labels):
    limited = owner.holder("limited", projects=["a"], review=True, allow=["purge", "relabel", "tokens"])
    limited.write("create", "open.md", "A walrus. [[Hush]]", frontmatter={"title": "Open", "type": "note"})

    # These probes add to the totals of what was injected.
    varying = {"took_ms": True, "preview": {"diff"}, "injected": True}

    def answers(secret):
        found = {}
        for name, requests in probes(secret).items():
            for number, fields in enumerate(requests):
                try:
                    answer = method(limited, name)(**fields).model_dump(exclude=varying)
                except ScrubjayError as error:
                    answer = error.body()
                found[name, number] = json.dumps(answer).replace(secret["claim"], "").replace(secret["change"], "")
        return found

    names = {"path": "vault.md", "claim": "clm_none", "change": "chg_none", "proposal": "secret"}
    assert set(probes(names)) == set(OPERATIONS)
    without = answers(names)
    owner.auth_new("wide")
    owner.turn_end("secret", [{"text": "Open walrus zymurgy"}], **labels)
    head = {"title": "Vault", "type": "note", "aliases": ["Hush"]}
    owner.write("create", "vault.md", "Walrus zymurgy [[open]] [[gone]]", frontmatter=head, **labels)
    written = owner.remember("Walrus zymurgy.", subject="Vault", **labels)
    owner.memory_propose("More zymurgy.", subject="Vault", proposal_id="secret", **labels)
    assert "zymurgy" in owner.active_memory("walrus zymurgy", agent="wide", project=labels.get("project")).block
    assert answers(names | {"claim": written.claim_id, "change": written.change_id}) == without


def test_a_read_only_token_is_refused_every_other_operation(owner):
    reader = owner.holder("reader", read_only=True)
    for name, requests in probes(dict.fromkeys(("path", "claim", "change", "proposal"), "x")).items():
        if OPERATIONS[name].permission != "read":
            with refused("permission_denied"):
                method(reader, name)(**requests[0])


def test_an_operation_cannot_be_declared_without_a_permission():
    with pytest.raises(TypeError):
        operation()


def test_a_request_narrows_its_view_and_never_widens_it(owner):
    for project in ("a", "b", ""):
        owner.remember(f"Walrus {project or 'personal'}.", project=project)
    owner.remember("Walrus high.", sensitivity="high")
    owner.remember("Elsewhere.", space="other")
    both = owner.holder("both", projects=["a", "b"])

    def seen(memory, **options):
        return sorted(text.split()[1].rstrip(".") for text in snippets(memory, "walrus", **options))

    assert seen(owner) == ["a", "b", "high", "personal"]
    assert seen(owner, project="a", max_sensitivity="low") == ["a", "personal"]
    assert (seen(both, max_sensitivity="hyper"), seen(both, project="b"), seen(both, project="")) == (
        ["a", "b"],
        ["b"],
        [],
    )
    assert seen(owner.holder("with", projects=["a"], personal=True)) == ["a", "personal"]
    for code, options in (("project_not_allowed", {"project": "c"}), ("space_not_allowed", {"space": "other"})):
        with refused(code):
            both.search("walrus", **options)
    with refused("labels_not_allowed", "name a project"):
        both.remember("Personal.")


def test_a_page_relabelled_by_hand_takes_its_history_with_it(owner, pages):
    agent = owner.holder("codex", max_sensitivity="hyper")
    written = agent.remember("Walrus.", subject="Zoo")
    page = pages / written.target_path
    page.write_bytes(page.read_bytes().replace(b"type:", b"sensitivity: health\ntype:"))
    for read in (agent.get, agent.history):
        with refused("not_found"):
            read(written.target_path)
    assert (paths(agent, "walrus"), paths(owner, "walrus")) == ([], [written.target_path])
    assert "Only the owner" in owner.link("lint").problems[0].reason
    assert agent.remember("More.", subject="Zoo").target_path == "notes/zoo-2.md"


def test_derived_memory_inherits_the_labels_of_its_sources(owner):
    owner.ingest("chat", [{"text": "walrus"}], project="a", sensitivity="high")
    owner.remember("Walrus claim.", evidence=["chat#0"], sensitivity="public")
    owner.record("Walrus skill", procedure={"summary": "walrus", "steps": []}, evidence=["chat#0"])
    assert len(paths(owner, "walrus", project="a")) == 3
    assert paths(owner, "walrus", max_sensitivity="medium") == paths(owner, "walrus", project="b") == []


def test_namesake_repositories_share_nothing_and_an_alias_keeps_a_project_whole(owner, tmp_path):
    for name in ("a/api/src", "b/api"):
        (tmp_path / name).mkdir(parents=True)
    for name in ("a/api", "b/api"):
        subprocess.run(["git", "init", "-q", tmp_path / name], check=True)
    owner.remember("Walrus on port 80.", subject="api", key="port", cwd=tmp_path / "a/api/src")
    assert [len(paths(owner, "walrus", cwd=tmp_path / name)) for name in ("a/api", "b/api")] == [1, 0]
    subprocess.run(["git", "-C", tmp_path / "a/api", "remote", "add", "origin", "git@example.com:a/api"], check=True)
    owner.alias(owner.search("walrus").results[0].project, "example.com/a/api")
    agent = owner.holder("codex", projects=["example.com/a/api"])
    agent.remember("Walrus on port 81.", subject="api", key="port")
    assert snippets(agent, "walrus", cwd=tmp_path / "a/api") == ["Walrus on port 81."]


def test_tokens_are_issued_listed_and_revoked_from_the_command_line(cli, home):
    cli("remember", "Walrus.", "--project", "a", "--new-project")
    (token,) = cli("auth", "new", "ci", "--project", "a", "--project", "b", "--new-project", "--read-only").splitlines()
    assert "ci  default: a, b; up to low; read" in cli("auth", "list")
    cli("stop")
    assert files_holding(home, token) == []
    assert "Walrus." in cli("search", "walrus", SCRUBJAY_TOKEN=token)
    assert "write permission" in cli.fails("remember", "x", SCRUBJAY_TOKEN=token)
    cli("auth", "revoke", "ci")
    assert "valid token" in cli.fails("search", "walrus", SCRUBJAY_TOKEN=token)


@pytest.mark.on_files
def test_a_secret_in_any_field_reaches_no_file_and_no_model(home, pages):
    secret, embedded = "sk-" + "Zx81" * 9, []
    with Memory.open(embedder=lambda texts: embedded.extend(texts) or [[1, len(text)] for text in texts]) as memory:
        step = dict.fromkeys(("id", "speaker", "text"), secret) | {
            "action": {secret: [secret]},
            "info": {"a": secret},
        }
        memory.ingest(secret, [step, {"text": "a <private>Zx81</private> b"}], agent=secret)
        assert memory.ingest(secret, [step]).duplicates == 1
        memory.remember(
            f"Key {secret}", subject=secret, key=secret, reason=secret, evidence=[secret], session_id=secret
        )
        memory.memory_propose(f"Also {secret}", source_paths=[secret])
        memory.write("create", "a.md", secret, frontmatter={"title": secret, "type": "note", "password": "Zx81"})
        memory.record("w", working={"state": "done", "next_actions": [secret]})
        save(pages, {"typed.md": f"---\ntitle: {secret}\n---\n{secret}\n\n<private>\n\nZx81\n</private>\n\nWalrus"})
        memory.status(wait=10)
        memory.search(secret)
        assert memory.search("walrus", mode="bm25").results[0].lines.endswith("-11")
        assert files_holding(home, "Zx81") == [str(pages / "typed.md")]
    assert "Zx81" not in "".join(embedded) + str(list(home.rglob("*")))


def test_every_way_of_citing_a_source_inherits_its_sensitivity(owner):
    path = owner.ingest("chat", [{"text": "walrus"}], sensitivity="high").path
    claim = owner.remember("Walrus.", subject="med", sensitivity="high").claim_id
    for reference in (claim, "notes/med@high", "./notes/med@high.md#Part", path, f"{path}#0"):
        assert owner.remember(f"From {reference}.", evidence=[reference]).target_path == "notes/remembered@high.md"


def test_forgetting_reaches_no_further_than_the_token(owner):
    step = {"text": "The staging database is rebuilt every night at three"}
    owner.ingest("theirs", [step], project="b")
    limited = owner.holder("codex", projects=["a"])
    for name in ("mine", "mine again"):
        limited.ingest(name, [step])
    limited.memory_write(action="forget", claim_id=limited.remember("Nightly.", evidence=["mine#0"]).claim_id)
    assert paths(owner, "staging") == ["episodes/theirs.jsonl"]
    owner.reindex()
    assert paths(owner, "staging") == ["episodes/theirs.jsonl"]


def test_revoking_a_token_revokes_those_it_issued(owner):
    owner.holder("a", allow=["tokens"]).holder("a.b", allow=["tokens"]).auth_new("a.b.c")
    assert owner.auth_revoke("a").tokens == []
