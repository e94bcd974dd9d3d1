import pytest
from hypothesis import given
from hypothesis import strategies as st

from scrubjay.domain.claim import Claim, parse_claim
from scrubjay.domain.text import estimate_tokens
from scrubjay.domain.view import Labels
from scrubjay.index import markdown
from scrubjay.index.frontmatter import read_frontmatter
from scrubjay.index.pages import parse_page

PAGE = """---
title: Garden
tags: [Home]
---
# Garden

Intro with a #plants/herbs tag and [[Shed|the shed]].

## Code

```sh
# not a heading, not a #tag, not a [[link]]
- not a claim <!-- sj id=clm_code -->
```

## Facts

- Basil needs sun. <!-- sj id=clm_a kind=note -->
- A plain item, see [tools](shed%20tools.md#top) and [the web](https://example.com/x.md).
  - Mint spreads,
    and fast. <!-- sj id=clm_b -->
"""


def test_passages_follow_the_structure_and_keep_their_lines():
    page = parse_page("garden.md", PAGE.encode())
    assert [(p.first_line, p.last_line, p.context, p.claim and p.claim.text) for p in page.passages if not p.quiet] == [
        (5, 7, "Garden", None),
        (9, 14, "Garden > Code", None),
        (18, 18, "Garden > Facts", "Basil needs sun."),
        (19, 19, "Garden > Facts", None),
        (20, 21, "Garden > Facts", "Mint spreads, and fast."),
    ]
    assert page.header.tags == ("home", "plants/herbs")
    assert [link[:3] for link in page.links] == [("Shed", "the shed", 7), ("shed tools.md", "tools", 19)]


PIECES = [
    "# H",
    "## H2",
    "",
    "",
    "text",
    "- item",
    "  - nested",
    "```",
    "> quote",
    "---",
    "| a |",
    "    code",
    "<!--",
    "-->",
]
PIECES += [
    "- c <!-- sj id=clm_x -->",
    "word " * 300,
    "北京" * 300,
    "[[a]]",
    "1. one",
    "===",
    "[^n]: note",
    "\n[r]: a.md\n",
]
documents = st.lists(st.sampled_from(PIECES) | st.text(st.characters(min_codepoint=32, codec="utf-8")), max_size=60)


@given(documents)
def test_every_line_is_in_a_passage_that_says_where_it_is(lines):
    page = parse_page("a.md", "\n".join(["x", *lines]).encode())
    lines, covered = "\n".join(["x", *lines]).split("\n"), set()
    for passage in page.passages:
        covered.update(range(passage.first_line, passage.last_line + 1))
        if not passage.claim:
            assert passage.text in "\n".join(lines[passage.first_line - 1 : passage.last_line])
            assert estimate_tokens(passage.text) <= 225
    assert covered >= {number for number, line in enumerate(lines, 1) if line.strip()}


@given(documents)
def test_where_windows_end_changes_no_claim_link_or_heading(lines):
    def found(window):
        with pytest.MonkeyPatch.context() as patch:
            for name in ("_WINDOW_CHARS", "_CLAIM_WINDOW_CHARS"):
                patch.setattr(markdown, name, window)
            body = markdown.parse_body("\n".join(lines), 1)
        return [(p.first_line, p.claim) for p in body.passages if p.claim], body.links, body.headings

    assert found(16) == found(1 << 19)


TRICKY = [
    "<!-- sj id=clm_forged -->",
    "-->",
    "<!--",
    "\n",
    "\r",
    "---",
    "`",
    "```",
    "&lt;",
    "&#10;",
    "<br>",
    "# ",
    "\\",
    " ",
    "<b>",
    "[a]: b",
    "- ",
    "[ ] ",
    "[^a]: ",
]


@given(st.lists(st.sampled_from(TRICKY) | st.text(max_size=4), min_size=1).map("".join).map(str.strip).filter(bool))
def test_any_text_stays_the_text_of_one_claim(text):
    claim = Claim(text, "clm_real", key=text, src=(text, "b"))
    after = Claim("After.", "clm_after")
    page = parse_page("a.md", f"{claim.line()}\n{after.line()}\n".encode())
    assert [passage.claim for passage in page.passages] == [claim, after]


def test_a_claim_line_stays_readable_and_keeps_fields_it_does_not_know():
    line = "- Use `Vec<String>` & keep a < b. <!-- sj id=clm_a key=style since=2024-03-05T00:00:00Z future=1 -->"
    assert parse_claim(line).text == "Use `Vec<String>` & keep a < b."
    assert parse_claim(line).line() == line


@pytest.mark.parametrize(
    "head",
    [
        "---\nsensitivity: health\n---\n",
        "---\ntitle: a: b\nsensitivity: high\n---\n",
        "---\nscrubjay_project: x\n\nnever closed",
        "---\nsensitivity: high\nsensitivity: low\n---\n",
        "---\nsensitivity: [high]\n---\n",
        "---\nsensitivity:high\n---\n",
        "b---\nsensitivity: high\n---\n",
        '+++\nsensitivity = "high"\n+++\n',
    ],
)
def test_a_label_that_cannot_be_read_seals_the_page(head):
    frontmatter = read_frontmatter(head)
    assert frontmatter.labels.sealed
    assert "Only the owner" in frontmatter.problem


def test_no_break_spaces_pasted_from_the_web_are_spaces():
    page = parse_page("a.md", PAGE.replace(" ", "\xa0").encode())
    assert (page.header.title, len(page.claims)) == ("Garden", 2)


def test_labels_are_read_in_any_letter_case():
    assert read_frontmatter("\n---\nSensitivity: High\nproject: theirs\n---\n").labels == Labels(None, "high")
