import re
import shutil

import httpx2
import pytest
from playwright.sync_api import expect, sync_playwright
from scripted import said
from support import save

from scrubjay import Memory

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
HOSTILE = (
    '<script>document.title="ran"</script><img src=x onerror="document.title=\'ran\'"> [a](javascript:alert(1))'
    "\n\n[e](javascript:alert(1)) ![b](http://127.0.0.1:9/b.png)"
    ' <form action=/app/undo><button>c</button></form> <a href="/app/login?code=1">d</a>'
)


@pytest.fixture
def served(http):
    with Memory.connect() as memory:
        memory.ingest("chat/1", said("Hello.", "Hi.", f"We use NATS for billing. {HOSTILE}"), agent="codex")
        memory.remember("Billing uses NATS.", subject="Billing", evidence=["chat/1#2"], agent="codex")
        yield memory


@pytest.fixture
def tab(cli, served):
    if not CHROMIUM:
        pytest.skip("Chromium is not installed; .ci/run installs it.")
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=["--disable-background-networking"])
        link, problems = cli("open", "--no-browser").strip(), []
        tab = browser.new_page(base_url=link.partition("/app")[0])
        tab.on("pageerror", lambda error: problems.append(str(error)))
        tab.on("console", lambda message: "Content Security" in message.text and problems.append(message.text))
        tab.on(
            "request", lambda request: request.url.startswith(link.partition("/app")[0]) or problems.append(request.url)
        )
        tab.goto(link)
        yield tab
        browser.close()
    assert problems == []


def test_a_person_finds_traces_corrects_and_reviews(tab, served):
    expect(tab.locator(".rows").first).to_contain_text("Billing uses NATS. codex")
    tab.keyboard.press("/")
    tab.get_by_role("searchbox").press_sequentially("billing nats")
    expect(tab.locator("#results mark").first).to_be_visible()
    tab.get_by_text("Why here?").first.click()
    expect(tab.get_by_text("keywords", exact=True).first).to_be_visible()
    tab.goto("/wiki/notes/billing.md")
    tab.get_by_role("link", name="source").click()
    expect(tab.locator(":target")).to_contain_text("We use NATS for billing. <script>")
    tab.get_by_role("link", name="claim written").click()
    tab.get_by_label("Correct it").fill("Billing uses Kafka.")
    tab.get_by_role("button", name="Save correction").click()
    expect(tab.locator(".prose")).to_contain_text("Billing uses NATS. (superseded)")
    tab.get_by_role("button", name="Undo").first.click()
    assert "Kafka" not in served.get("notes/billing.md").content
    served.memory_propose("Refunds need approval.", subject="Billing")
    tab.goto("/app/proposals")
    expect(tab.locator(".diff .added")).to_contain_text("Refunds need approval.")
    tab.get_by_role("button", name="Apply").click()
    expect(tab.get_by_text("Nothing to review")).to_be_visible()
    tab.goto("/app/preview?prompt=refunds+approval")
    assert served.active_memory("refunds approval", include_wake=False).block in tab.locator("pre").all_inner_texts()
    tab.set_viewport_size({"width": 360, "height": 700})
    for path in (
        "/app",
        "/wiki",
        "/wiki/notes/billing.md",
        "/app/episodes",
        "/app/episode?name=chat/1",
        "/app/settings",
    ):
        assert tab.goto(path).ok and tab.evaluate("document.documentElement.scrollWidth") <= 360, path


def test_the_wiki_links_sanitises_and_notices_a_conflict(tab, served, pages):
    save(pages, {"a b.md": f"See [[Billing|the bills]].\r\n\r\n{HOSTILE}\r\n".replace("\n\n[e]", "\r\n\r\n[e]")})
    saved = (pages / "a b.md").read_bytes()
    served.status(wait=5)
    tab.goto("/wiki/a%20b.md")
    assert tab.title() == "a b · scrubjay"
    assert not re.search('<script|<img|<form|="javascript|="/app/login', tab.locator(".prose").inner_html())
    tab.get_by_role("link", name="the bills").click()
    expect(tab.locator("aside .plain")).to_contain_text("a b")
    expect(tab.locator("svg.graph a")).to_have_count(1)
    (before,) = served.search("NATS", corpus="durable").results
    tab.get_by_role("link", name="Edit").click()
    editor = tab.get_by_label("Markdown")
    editor.fill(editor.input_value().replace("uses NATS", "runs on NATS"))
    served.remember("Meanwhile.", subject="Billing")
    editor.press("Control+Enter")
    expect(tab.locator(".diff .removed").last).to_contain_text("Meanwhile.")
    assert "Meanwhile" in served.get("notes/billing.md").content
    tab.get_by_role("button", name="Save").click()
    assert served.why(before.claim_id).text == "Billing runs on NATS."
    tab.goto("/app/edit?path=a b.md")
    tab.get_by_label("Markdown").fill("More.\n" + tab.get_by_label("Markdown").input_value())
    tab.get_by_role("button", name="Save").click()
    assert (pages / "a b.md").read_bytes() == b"More.\r\n" + saved


@pytest.fixture
def browser(http):
    with httpx2.Client(base_url=http.url, trust_env=False, follow_redirects=True) as client:
        yield client


def csrf(browser):
    return re.search(r'name="csrf" value="([^"]+)"', browser.get("/app/settings").text)[1]


def test_the_web_app_says_that_it_redacted(browser, cli, served):
    browser.get(cli("open", "--no-browser").strip())
    told = [
        "takes their place" in browser.post("/app/remember", data={"csrf": csrf(browser), "content": content}).text
        for content in ("DB_PASSWORD=otter-9911", "Otters swim.")
    ]
    assert told == [True, False]


def test_a_link_works_once_and_forms_need_their_token(browser, cli, served):
    assert browser.get("/wiki/notes/billing.md").url.path == "/app/login"
    link = cli("open", "--no-browser").strip()
    assert browser.get(link[:-1]).status_code == 401
    home = browser.get(link)
    assert "Billing uses NATS." in home.text and "default-src 'none'" in home.headers["content-security-policy"]
    assert browser.get(link).status_code == 401
    assert browser.get("/v1/status").status_code == 401
    form = {"content": "Forged."}
    assert browser.post("/app/remember", data=form).status_code == 403
    form["csrf"] = csrf(browser)
    assert browser.post("/app/remember", data=form, headers={"Origin": "http://example.com"}).status_code == 403
    assert served.status().claims == 1
    assert "sjt_" in browser.post("/app/tokens", data={"csrf": form["csrf"], "name": "a"}).text
    assert browser.post("/app/export", data=form).content.startswith(b"PK")
    cookies = httpx2.Cookies(browser.cookies)
    browser.post("/app/logout", data=form)
    browser.cookies = cookies
    assert browser.get("/app").url.path == "/app/login"


def test_a_token_signs_in_to_its_own_view_until_it_is_revoked(browser, served):
    hidden = served.remember("A walrus.", subject="Vault", sensitivity="high")
    browser.post("/app/login", data={"secret": served.auth_new("reader", read_only=True).token})
    for path in ("/app", "/wiki", "/app/search?q=vault", "/app/preview?prompt=vault", "/app/settings"):
        page = browser.get(path)
        assert page.status_code == 200 and not re.search("alrus|vault@|Remember<|New page|Tokens|Hosts", page.text), (
            path
        )
    for path in (
        f"/wiki/{hidden.target_path}",
        f"/app/claims/{hidden.claim_id}",
        f"/app/history?path={hidden.target_path}",
    ):
        assert browser.get(path).status_code == 404
    assert browser.post("/app/pause", data={"csrf": csrf(browser), "paused": "yes"}).status_code == 403
    served.auth_revoke("reader")
    assert browser.get("/app").url.path == "/app/login"


def test_a_password_works_only_if_it_is_configured_and_guesses_are_limited(monkeypatch, request):
    monkeypatch.setenv("SCRUBJAY_WEB_PASSWORD", "correct horse")
    browser = request.getfixturevalue("browser")
    assert "Nothing here yet" in browser.post("/app/login", data={"secret": "correct horse"}).text
    assert "correct horse" not in browser.get("/app/settings").text
    guesses = ["", *"1234567", "correct horse"]
    assert [browser.post("/app/login", data={"secret": guess}).status_code for guess in guesses] == [401] * 8 + [429]


def test_the_editor_loses_nothing_that_was_typed(tab, served):
    typed = "Never put a <script> tag in Vec<String>.\n\nNote <private> to hide.\n\nLast words."
    tab.goto("/app/edit?path=notes/billing.md")
    tab.get_by_label("Markdown").fill(typed)
    tab.get_by_role("button", name="Save").click()
    expect(tab.get_by_role("alert")).to_contain_text("Nothing was saved")
    tab.get_by_label("Markdown").fill(typed := typed.replace("<private>", "a label"))
    tab.keyboard.press("Control+Enter")
    expect(tab.locator(".prose p")).to_have_text(typed.split("\n\n"))
    assert served.get("notes/billing.md").content == f"{typed}\n"
    tab.goto("/app/edit?path=notes/billing.md")
    tab.context.clear_cookies()
    tab.get_by_role("button", name="Save").click()
    expect(tab.get_by_label("What you typed")).to_have_value(f"{typed}\n")


def test_a_key_meant_for_the_editor_decides_no_proposal(tab, served):
    served.memory_propose("Billing uses Kafka.", subject="Billing")
    tab.goto("/app/proposals")
    tab.get_by_role("button", name="Apply").press("Control+Enter")
    tab.goto("/app/proposals")
    assert served.memory_proposals(status="rejected").count == 0


def test_lines_that_are_put_in_a_private_block_are_shown_to_go_and_do(tab, served):
    served.write("create", "pay.md", "Hello.\n\nI earn 100k.\n\nBye.", frontmatter={"title": "Pay", "type": "note"})
    tab.goto("/app/edit?path=pay.md")
    typed = served.get("pay.md").content.replace("I earn 100k.", "<private>\nI earn 100k.\n</private>")
    tab.get_by_label("Markdown").fill(typed)
    tab.get_by_role("button", name="Save").click()
    expect(tab.locator(".diff")).to_contain_text("I earn 100k.")
    tab.get_by_role("button", name="Save").click()
    expect(tab.locator(".prose p")).to_have_text(["Hello.", "[REDACTED]", "Bye."])
    assert served.search("earn").count == 0


@pytest.mark.on_files
def test_a_page_that_was_deleted_under_the_editor_comes_back_with_its_claims(tab, served, pages):
    served.revise("retract", served.remember("Has okapi fever.", subject="Ada").claim_id)
    path = served.remember("Keeps an okapi.", subject="Ada").target_path
    before = (pages / path).read_text()
    tab.goto(f"/app/edit?path={path}")
    (pages / path).unlink()
    served.reindex()
    tab.get_by_role("button", name="Save").click()
    expect(tab.get_by_role("alert")).to_contain_text("Saving makes it anew")
    tab.get_by_role("button", name="Save").click()
    expect(tab.locator(".prose")).to_contain_text("Keeps an okapi.")
    assert (pages / path).read_text() == before
    assert [hit.snippet for hit in served.search("okapi").results] == ["Keeps an okapi."]


def test_links_lead_to_headings_and_footnotes(tab, served):
    body = (
        "[Down](#the-main-part), [[p#The *main* part|again]], and a note.[^main]\n\n## The *main*"
        " part\n\n[^main]: Noted."
    )
    served.write("create", "p.md", body, frontmatter={"title": "P", "type": "note"})
    for link, target in (("Down", "The main part"), ("again", "The main part"), ("1", "Noted.")):
        tab.goto("/wiki/p.md")
        tab.locator(".prose p").get_by_role("link", name=link).click()
        expect(tab.locator(":target")).to_contain_text(target)
