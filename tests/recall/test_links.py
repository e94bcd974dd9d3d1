import pytest
from support import refused, save

VAULT = {
    "hub.md": "[[people/Ada|her]] [[Countess]] [[plan#Goals]] [[hub]] [[Nowhere]] ![[photo.png]] [l](logs/one.md)",
    "people/ada.md": "---\naliases: [Countess]\n---\n[up](../hub.md) [[plan]] [gone](gone.md)",
    "people/plan.md": "| a |\n|---|\n| [[Node.js\\|node]] |",
    "plan.md": "`[[in code]]`",
    "Node.js.md": "",
    "logs/one.md": "[[hub]]",
}


@pytest.fixture
def vault(memory, pages):
    save(pages, VAULT)
    memory.status(wait=5)
    return memory


def ends(answer):
    return [(edge.from_path, edge.to) for edge in answer.edges]


def test_links_resolve_by_path_name_and_alias_and_prefer_the_page_beside(vault):
    assert [to for _, to in ends(vault.link("neighbors", "hub"))] == ["people/ada.md", "plan.md", "logs/one.md"]
    assert [to for _, to in ends(vault.link("neighbors", "people/ada.md"))] == ["hub.md", "people/plan.md"]
    assert ends(vault.link("backlinks", "Node.js.md")) == [("people/plan.md", "Node.js.md")]


def test_a_walk_is_bounded_and_says_so(vault):
    assert ("people/plan.md", "Node.js.md") in ends(vault.link("neighbors", "hub.md", depth=3))
    capped = vault.link("neighbors", "hub.md", direction="both", max_edges=2)
    assert (capped.count, capped.total_count, capped.truncated) == (2, 5, True)
    assert ends(vault.link("backlinks", "hub.md", exclude_prefixes=["logs/"])) == [("people/ada.md", "hub.md")]
    with refused("invalid_request", "needs a page"):
        vault.link("backlinks")


def test_lint_lists_what_is_broken_until_the_page_exists(vault, pages):
    found = vault.link("lint")
    assert [(edge.from_path, edge.to) for edge in found.broken] == [("hub.md", "Nowhere"), ("people/ada.md", "gone.md")]
    assert [edge.from_path for edge in found.self_links] == ["hub.md"]
    save(pages, {"deep/nowhere.md": ""})
    assert [edge.to for edge in vault.link("lint").broken] == ["gone.md"]
