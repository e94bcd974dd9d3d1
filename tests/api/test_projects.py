import pytest
from support import refused, save, snippets

from scrubjay.client.project import project_fields

SHOP, API = "github.com/x/shop-api", "github.com/y/api"
TYPED = {"new_project": False}


@pytest.fixture
def memory(owner):
    owner.remember("Walrus shop.", project=SHOP)
    owner.ingest("chat", [{"text": "Walrus api.", "at": "2020-01-02T03:04:05Z"}], project=API)
    return owner


@pytest.fixture
def checkout(tmp_path):
    save(tmp_path, {"store/.git/config": '[remote "origin"]\nurl = git@github.com:x/shop-api', "store/src/a.py": ""})
    return tmp_path / "store"


def names(memory, **fields):
    return sorted(project.name for project in memory.projects(**fields).projects)


def test_projects_are_listed_with_their_names_counts_and_last_activity(memory):
    memory.alias(API, "/gone/service")
    memory.remember("Other.", project="github.com/z/api")
    memory.remember("Forgotten.", project=SHOP)
    memory.remember(action="forget", claim_id=memory.search("forgotten").results[0].claim_id)
    shop, _, api = memory.projects().projects
    assert (shop.short_name, shop.episodes, shop.pages, shop.claims) == ("shop-api", 0, 1, 1)
    assert (api.short_name, api.aliases, api.folders) == ("y/api", ["/gone/service"], ["/gone/service"])
    assert (api.episodes, api.last_at[:10]) == (1, "2020-01-02")
    assert [project.short_name for project in memory.projects(project="service").projects] == ["y/api"]


def test_a_project_out_of_view_is_neither_listed_nor_suggested_nor_mistaken_for_another(memory):
    memory.remember("Secret.", project="github.com/x/merger", sensitivity="high")
    memory.remember("Secret.", project="api", sensitivity="high", new_project=True)
    agent, limited = memory.holder("agent"), memory.holder("limited", projects=[SHOP, "empty"])
    assert (names(agent), names(limited)) == ([SHOP, API], ["empty", SHOP])
    for reader, code in ((agent, "project_not_found"), (limited, "project_not_allowed")):
        with refused(code, SHOP):
            reader.search("secret", project="merger", **TYPED)
    assert snippets(agent, "walrus", project="api") == []
    assert snippets(limited, "walrus", project="*") == snippets(limited, "walrus", project="shop-api") != []


def test_a_project_is_found_by_its_short_name_or_its_folder(memory, checkout, monkeypatch):
    memory.alias(SHOP, "/gone/shop")
    monkeypatch.chdir(checkout / "src")
    for name in (SHOP, "Shop-API", "x/shop-api", "shop", "/gone/shop", ".", "..", checkout):
        assert names(memory, project=name) == names(memory, project=name, **TYPED) == [SHOP]
    for name in (checkout / "src", checkout / "deleted", "/gone/shop/", "/gone/shop/src"):
        assert names(memory, project=name, **TYPED) == [SHOP]
    assert memory.auth_new("ci", projects=[".", "api"]).projects == [SHOP, API]
    assert memory.graph("walrus", projects=["shop-api"]).nodes[0].text == "Walrus shop."
    assert memory.export(checkout / "shop.zip", project="shop-api").project == SHOP


def test_an_ambiguous_or_mistyped_name_is_refused_with_the_candidates(memory):
    memory.remember("Other.", project="github.com/z/api")
    for caller in ({}, TYPED):
        with refused("project_ambiguous", f"{API}, github.com/z/api"):
            memory.remember("Lost.", project="api", **caller)
        with refused("project_not_found", f"Did you mean {SHOP}"):
            memory.remember("Lost.", project="shop-apj", **caller)
    for name in ("shop", "billing", "github.com/x/shop-apj", "/gone/typo"):
        with refused("project_not_found", "--new-project"):
            memory.remember("Lost.", project=name, **TYPED)
    with refused("project_not_found"):
        memory.remember("Lost.", cwd="/gone/typo", **TYPED)
    assert snippets(memory, "lost") == []
    for name, caller in (("api", {"new_project": True}), ("github.com/x/billing", TYPED)):
        assert memory.remember("New.", project=name, **caller).warnings == [f"This started the project {name!r}."]


def test_a_program_starts_projects_by_naming_them_and_its_tenants_stay_apart(memory, checkout):
    assert memory.wake(project="user-1").warnings == ["The project 'user-1' has no memory yet."]
    tenants = ["acme/user-1", "user-1", "user-2", "User-2", "shop-api-2", "/srv/api", (checkout / "src").as_posix()]
    for number, tenant in enumerate(tenants):
        (warning,) = memory.ingest(f"chat-{number}", [{"text": "Hello."}], project=tenant).warnings
        assert warning.startswith(f"This started the project {tenant!r}.")
    assert names(memory) == sorted([*tenants, SHOP, API])
    assert memory.remember("More.", project="user-1").warnings == []
    assert memory.remember("More.", project="shop-api").warnings == [f"'shop-api' was taken for the project {SHOP!r}."]


def test_a_project_that_is_purged_is_unknown_again(memory):
    preview = memory.purge("episodes/chat.jsonl")
    memory.purge("episodes/chat.jsonl", dry_run=False, reason="Asked.", expected_hash=preview.hash)
    assert names(memory) == [SHOP]


def test_all_projects_is_for_reads_and_never_for_injection_or_writes(memory):
    assert sorted(hit.project for hit in memory.search("walrus", project="*").results) == [SHOP, API]
    for name in ("wake", "active_memory", "known_fix", "prompt_build", "cues", "graph", "project", "remember"):
        with refused("one_project_needed"):
            getattr(memory, name)(*["x"] * (name != "wake"), project="*")
    with refused("one_project_needed"):
        memory.auth_new("ci", projects=["*"])


def test_either_name_of_an_alias_may_be_new_or_short_but_no_typo(memory):
    assert memory.alias("shop-api", "/gone/shop", **TYPED).aliases == {"/gone/shop": SHOP}
    assert memory.alias(SHOP, "shop", remove=True, **TYPED).aliases == {}
    for pair in (("shop-apj", API), ("one", "two")):
        with refused("project_not_found"):
            memory.alias(*pair, **TYPED)
    assert memory.alias("github.com/y/renamed", "api", **TYPED).aliases == {API: "github.com/y/renamed"}
    # A program's new name is taken as it is, and joins no other project.
    assert memory.alias(SHOP, "renamed").aliases["renamed"] == SHOP


def test_where_an_agent_is_decides_what_it_searches_and_what_is_injected(memory, checkout, tmp_path):
    save(tmp_path, {"fresh/.git/config": "", "downloads/a.txt": "", "notes/a.txt": ""})
    memory.remember("Walrus notes.", cwd=tmp_path / "notes")

    def found(here):
        return len(snippets(memory, "walrus", **project_fields("search", {}, here)))

    folders = [(tmp_path / name).as_posix() for name in ("downloads", "notes", "fresh")]
    assert [found(here) for here in (None, SHOP, *folders)] == [3, 1, 3, 1, 0]
    assert "Walrus" not in memory.wake(**project_fields("wake", {}, None)).block
    typed = {"project": str(checkout / "src")}
    assert names(memory, **typed | project_fields("projects", typed, None)) == [SHOP]


def test_spaces_are_listed_by_their_names_as_far_as_the_token_reaches(owner):
    for space in ("work", "Équipe A/B"):
        owner.remember("Walrus.", space=space)
    assert owner.spaces().spaces == ["default", "work", "Équipe A/B"]
    assert owner.holder("ci", space="work").spaces().spaces == ["work"]


@pytest.mark.on_files
def test_a_space_whose_name_is_not_on_record_is_pointed_out(owner, home):
    owner.remember("Walrus.", space="Work")
    next(home.glob("spaces/work*/name")).unlink()
    listed = owner.spaces()
    assert (listed.spaces, len(listed.warnings)) == (["default"], 1)


def test_the_command_line_searches_the_project_that_it_is_run_in(cli, checkout):
    cli("remember", "Walrus shop.", "--project", ".", cwd=checkout / "src")
    cli("remember", "Walrus zoo.", "--project", "zoo", "--new-project")
    assert f"Did you mean {SHOP}?" in cli.fails("remember", "Lost.", "--project", "api")
    assert "zoo" not in cli("search", "walrus", cwd=checkout)
    everywhere = cli("search", "walrus", "--all-projects", cwd=checkout)
    assert (everywhere, SHOP in everywhere) == (cli("search", "walrus"), True)
    assert "Walrus zoo." in cli("get", "notes/remembered@zoo.md", cwd=checkout)
    assert f"shop-api  {SHOP}  " in cli("projects")
