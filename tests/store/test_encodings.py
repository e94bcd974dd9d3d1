import json
import zipfile

import pytest
from support import save, snippets

from scrubjay.client.step_files import read_episodes

KEY = "sk-" + "a1B2c3D4" * 5
NOTE = "---\r\ntitle: Ada\r\n---\r\nAda has a walrus in 北京 🎉.\r\n"
ENCODINGS = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


def marked(text, encoding):
    return f"\ufeff{text}".encode(encoding)


def test_a_page_with_a_byte_order_mark_is_read_and_keeps_its_encoding(memory, pages):
    save(pages, {f"{encoding}.md": marked(NOTE.replace("Ada", encoding), encoding) for encoding in ENCODINGS})
    assert memory.status(wait=5).files_with_problems == 0
    assert len(snippets(memory, "北京")) == len(ENCODINGS)
    for encoding in ENCODINGS:
        file, note = pages / f"{encoding}.md", NOTE.replace("Ada", encoding)
        assert memory.get(f"{encoding}.md", from_line=4).content == f"{encoding} has a walrus in 北京 🎉.\r\n"
        written = memory.remember("Drinks 茶.", subject=encoding)
        assert file.read_bytes().decode(encoding).startswith(f"\ufeff{note}\r\n- Drinks 茶. <!--")
        memory.undo(written.change_id)
        assert file.read_bytes() == marked(note, encoding)


def test_a_public_export_of_a_utf16_page_has_no_secret_and_nothing_forgotten(memory, pages, tmp_path):
    save(pages, {"ada.md": marked(f"{NOTE}Her key is {KEY}\r\n", "utf-16-be")})
    memory.status(wait=5)
    memory.memory_write(action="forget", claim_id=memory.remember("Smokes.", subject="Ada").claim_id)
    memory.export(tmp_path / "public.zip", private=False)
    with zipfile.ZipFile(tmp_path / "public.zip") as packed:
        text = packed.read("pages/ada.md").decode("utf-16")
    assert "北京" in text and KEY not in text and "Smokes" not in text


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-32-be"])
def test_files_of_steps_and_imported_notes_may_have_a_byte_order_mark(memory, tmp_path, encoding):
    files = {"run.json": json.dumps([{"text": "北京"}], ensure_ascii=False), "in/MEMORY.md": f"Tea.\n§\nA walrus {KEY}"}
    save(tmp_path, {name: marked(text, encoding) for name, text in files.items()})
    assert read_episodes(str(tmp_path / "run.json"), None)[0]["steps"] == [{"text": "北京"}]
    assert memory.import_(tmp_path / "in").source == "hermes"
    assert snippets(memory, "walrus") == ["A walrus [REDACTED]"]
