import re

import pytest
from support import paths, save, snapshot, snippets

from scrubjay.domain.text import is_portable


def test_a_subject_resolves_by_slug_title_or_alias_in_any_case(memory, pages):
    save(pages, {"people/ada.md": "---\ntitle: Ada Lovelace\naliases: [The Countess]\n---\n"})
    memory.status(wait=5)
    for subject, how in [
        ("ADA", "slug"),
        ("ada lovelace", "title"),
        ("the-countess", "alias"),
        ("people/ada", "path"),
        ("person:ada", "slug"),
    ]:
        written = memory.remember(f"Known as {subject}.", subject=subject)
        assert (written.target_path, written.matched_by, written.subject_ref) == (
            "people/ada.md",
            how,
            "person:ada-lovelace",
        )
        assert memory.get(written.claim_id).content.startswith(f"- Known as {subject}. <!-- sj id={written.claim_id}")


def test_an_ambiguous_subject_gets_the_candidates_and_writes_nothing(memory, pages):
    save(pages, {"people/mercury.md": "", "concepts/mercury.md": ""})
    memory.status(wait=5)
    answer = memory.remember("Is shiny.", subject="Mercury")
    assert (answer.result, [found.path for found in answer.candidates]) == (
        "rejected",
        ["concepts/mercury.md", "people/mercury.md"],
    )
    assert memory.remember("Is shiny.", subject="Mercury", scope="concept").target_path == "concepts/mercury.md"


def test_any_subject_gets_a_portable_page_of_its_own(memory, pages):
    subjects = [
        "CON",
        "a:b?",
        "a:b",
        "C",
        "C++",
        "C#",
        "..",
        "北京",
        "Đà Nẵng 🎉",
        "x" * 400,
        "a/b",
        "a\nsensitivity: high\n---",
        "yes",
        "-",
    ]
    written = [memory.remember("One.", subject=subject).target_path for subject in subjects]
    assert [memory.remember("Two.", subject=subject).target_path for subject in subjects] == written
    assert sorted(snapshot(pages)) == sorted(set(written))
    assert len(set(written)) == len(subjects)
    assert all(is_portable(part) for path in written for part in path.split("/"))
    assert memory.link("lint").count == 0


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            b"\xef\xbb\xbf---\r\n# mine\r\ntitle:  X\r\n---\r\nProse",
            b"\xef\xbb\xbf---\r\n# mine\r\ntitle:  X\r\n---\r\nProse\r\n\r\nCLAIM\r\n",
        ),
        (b"Now\n\n## Timeline\n- then\n", b"Now\n\nCLAIM\n\n## Timeline\n- then\n"),
        (b"- a <!-- sj id=clm_a -->\n  - mine\nEnd\n", b"- a <!-- sj id=clm_a -->\n  - mine\nCLAIM\n\nEnd\n"),
        (b"Intro\n\n```\nnever closed\n", b"Intro\n\nCLAIM\n\n```\nnever closed\n"),
        (b"---\ntitle: a: b\n---\n", b"---\ntitle: a: b\n---\n\nCLAIM\n"),
        (b"", b"CLAIM\n"),
    ],
)
def test_a_claim_is_added_and_every_other_byte_stays(memory, pages, before, after):
    save(pages, {"page.md": before})
    memory.status(wait=5)
    memory.remember("Walrus.", subject="page")
    assert re.sub(rb"- Walrus\. <!--.*-->", b"CLAIM", (pages / "page.md").read_bytes()) == after
    assert snippets(memory, "walrus") == ["Walrus."]


@pytest.mark.on_files
def test_a_page_keeps_its_mode(memory, pages):
    save(pages, {"page.md": "Prose."})
    (pages / "page.md").chmod(0o640)
    memory.status(wait=5)
    assert memory.remember("Walrus.", subject="page").target_path == "page.md"
    assert (pages / "page.md").stat().st_mode & 0o777 == 0o640


def test_a_claim_with_other_labels_goes_on_a_sibling_page(memory):
    memory.remember("Walrus in general.", subject="Zoo")
    first = memory.remember("Walrus at work.", subject="Zoo", project="work").target_path
    memory.remember("Walrus secret.", subject="zoo", sensitivity="high")
    assert memory.remember("Again.", subject="ZOO", project="work").target_path == first == "notes/zoo@work.md"
    assert paths(memory, "walrus", project="other", max_sensitivity="low") == ["notes/zoo.md"]
    assert sorted(paths(memory, "walrus")) == ["notes/zoo.md", "notes/zoo@high.md", "notes/zoo@work.md"]


def test_a_dry_run_and_an_unconfirmed_canonical_write_change_nothing(memory, pages):
    assert memory.remember("Text.", subject="New", dry_run=True).result == "preview"
    assert memory.remember("Text.", subject="user", scope="core").result == "rejected"
    assert snapshot(pages) == {}
    assert memory.remember("Text.", subject="user", scope="core", allow_canonical=True).target_path == "core/user.md"
