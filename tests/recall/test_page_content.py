import pytest
from support import paths, save

SUMMARY = "Ship the walrus service to staging."
DORY_PAGE = """---
title: Walrus Keeper
type: person
aliases: [Tusker]
pinned: true
source_kind: canonical
temperature: warm
---

# Walrus Keeper

## Summary

## Current Facts

Feeds the herd at dawn. <!-- ask about this -->

## Open Questions

---
<!-- TIMELINE: append-only below this line -->

## Timeline
"""
BLOCKS = {
    "wake": lambda memory, query: memory.wake().block,
    "active-memory": lambda memory, query: memory.active_memory(query).block,
    "graph": lambda memory, query: memory.graph(query).block,
    "project": lambda memory, query: memory.project(query).block,
    "prompt-build": lambda memory, query: memory.prompt_build(query).block,
    "research": lambda memory, query: memory.research(query, save=False).research.artifact.body,
}


def texts(block):
    """The items of a block without section titles, each without its citation."""
    return [item.partition("] ")[2] for item in block.removesuffix("\n</scrubjay-memory>").split("\n[")[1:]]


def woken(memory, pages, page):
    save(pages, {"core/user.md": page})
    memory.status(wait=5)
    return texts(memory.wake().block)


def skill(memory, tmp_path):
    procedure = {"summary": SUMMARY, "steps": ["Run make ship."]}
    memory.revise("pin", memory.record("walrus deploy", procedure=procedure).target_path)
    return "walrus deploy", SUMMARY


def entity(memory, tmp_path):
    fields = {"type": "person", "summary": "Keeps the walrus.", "aliases": ["Tusker"]}
    memory.revise("pin", memory.record("Ada", entity=fields).target_path)
    return "Tusker", "Keeps the walrus."


def dory_page(memory, tmp_path):
    save(tmp_path / "dory", {"people/keeper.md": DORY_PAGE, ".dory/auth-tokens.json": "{}"})
    assert memory.import_(tmp_path / "dory").source == "dory"
    return "walrus keeper", "Feeds the herd at dawn."


@pytest.mark.parametrize("block", BLOCKS)
@pytest.mark.parametrize("make", [skill, entity, dory_page])
def test_every_block_gives_a_page_by_its_content(memory, tmp_path, make, block):
    query, content = make(memory, tmp_path)
    text = BLOCKS[block](memory, query)
    assert content in text
    markup = ("!--", "---", "title:", "description:", "source_kind", "## Summary", "## Open", "## Timeline")
    assert [mark for mark in markup if mark in text] == []


def test_a_match_on_the_description_gives_it_as_plain_words(memory, pages):
    save(pages, {"a.md": "---\nname: ship\ndescription: >\n  Use for walrus releases.\n---\nRun make ship.\n"})
    memory.status(wait=5)
    assert texts(memory.active_memory("walrus releases").block) == ["Use for walrus releases."]


def test_a_match_on_other_frontmatter_gives_the_content_and_cites_its_line(memory, pages):
    filler = "".join(f"field{number}: some words that fill the frontmatter\n" for number in range(40))
    save(pages, {"a.md": f"---\n{filler}habitat: walrus colony\n---\nFeeds at dawn.\n"})
    memory.status(wait=5)
    block = memory.active_memory("walrus colony").block
    assert (texts(block), "[a.md:44 " in block) == (["Feeds at dawn."], True)
    assert paths(memory, "habitat: walrus", mode="exact") == ["a.md"]


def test_a_match_on_an_empty_heading_gives_only_a_claim_that_may_be_injected(memory, pages):
    claims = [
        "- Is gone. <!-- sj id=clm_a status=retracted -->",
        "- Was young. <!-- sj id=clm_b status=superseded until=2020-01-01 -->",
        "- Says the web. <!-- sj id=clm_c by=external -->",
        "- Feeds at dawn. <!-- sj id=clm_d -->",
    ]
    save(pages, {"a.md": "\n".join(["---", "aliases: [Tusker]", "---", "## Summary", "## Facts", *claims])})
    memory.status(wait=5)
    assert texts(memory.active_memory("Tusker").block) == ["Feeds at dawn."]


@pytest.mark.parametrize(
    ("page", "items"),
    [
        ("---\ntitle: User\n---\n# User\n\n## Likes\n\n-\n\nDislikes\n---\n<!-- fill in -->\n", []),
        (
            "---\ntitle: Ada\naliases: [Countess]\nhome_town: London\n---\n",
            ["Ada: also called Countess; home town is London."],
        ),
        ("Café <!-- é --> au lait.\n\n<!--\nlater\n-->\n\nTea.", ["Café au lait.\n\nTea."]),
        ("<!-- note --> Tea.", ["Tea."]),
        ("Write `<!-- more -->` there.", ["Write `<!-- more -->` there."]),
        ("```\nx <!-- more -->\n```", ["```\nx <!-- more -->\n```"]),
        ("---\nTea, not coffee.\n", ["---\nTea, not coffee."]),
        ("Tea.\n\n<!--\n" + "A draft that is set aside.\n\n" * 100 + "-->\nCake.", ["Tea.", "Cake."]),
    ],
    ids=["form", "card", "comments", "comment first", "code span", "code block", "rule", "long comment"],
)
def test_markup_is_left_out_and_content_is_kept(memory, pages, page, items):
    assert woken(memory, pages, page) == items
