import pytest
from playwright.sync_api import expect
from tiny_bundle import DARK, RED, YELLOW, photo

DROP = """([name, bytes]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
    document.querySelector("#drop").dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
}"""


@pytest.fixture(scope="module")
def page(browser):
    return browser.new_page()


def choose(page, files):
    page.set_input_files("#files", [{"name": n, "mimeType": "image/png", "buffer": b} for n, b in files.items()])


def test_photos_show_their_tags_and_nothing_comes_from_elsewhere(page, server):
    requested = []
    page.on("request", lambda request: requested.append(request.url.removeprefix("blob:")))
    page.goto(server.url)
    expect(page.locator("#status")).to_contain_text("3 tags")
    choose(page, {"sun.png": photo(YELLOW), "bad.png": b"junk", "night.png": photo(DARK)})
    cards = page.locator("article")
    expect(cards.nth(0).locator(".tag")).to_have_text(["red", "green"])
    expect(cards.nth(1).locator(".error")).to_contain_text("not a JPEG")
    expect(cards.nth(2)).to_contain_text("No tag reached")
    assert all(url.startswith(server.url) for url in requested)


def test_a_dropped_file_and_its_tags_stay_text(page, server):
    page.goto(server.url)
    page.select_option("#model", "odd")
    page.evaluate(DROP, ["<b>bold</b>.png", list(photo(RED))])
    expect(page.locator("h2")).to_have_text("<b>bold</b>.png")
    expect(page.locator(".tag")).to_contain_text("<img src=x")
    assert page.locator("article b, .tag img").count() == 0


def test_the_page_asks_for_the_api_key(page, locked_server):
    page.goto(locked_server.url)
    page.fill("#key", "sesame")
    page.press("#key", "Enter")
    expect(page.locator("#status")).to_contain_text("colours@")
    choose(page, {"rose.png": photo(RED)})
    expect(page.locator(".tag")).to_have_text(["red"])
