import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

import uptdnet

expect.set_options(timeout=30_000)
PHONE = {"width": 360, "height": 740}


@pytest.fixture
def visit(browser):
    """Open a page that can reach the server and nothing else, and fail on any script error or breach of its policy."""
    context, faults = browser.new_context(viewport={"width": 1400, "height": 900}, timezone_id="Asia/Tokyo"), []

    def visit(server, path="/"):
        page = context.new_page()
        page.outside, page.sent = [], []

        def intercept(route):
            page.outside.append(route.request.url)
            route.fulfill(status=200, content_type="image/svg+xml", body='<svg xmlns="http://www.w3.org/2000/svg"/>')

        page.route(lambda url: not url.startswith(server.url), intercept)
        page.on("request", lambda sent: sent.url.endswith("/v1/recommend") and page.sent.append(sent.post_data_json))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.goto(server.url + path)
        return page

    yield visit
    context.close()
    assert faults == []


def settled(page):
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")
    return page


def listed(page):
    return settled(page).locator("#suggestions bdi").all_text_contents()


def expected(page, model):
    return [place.name for place in model.recommend(settled(page).sent[-1])]


def choose(page, city, traveller):
    settled(page).select_option("#city", label=city)
    settled(page).select_option("#traveller", label=traveller)
    return settled(page)


def test_a_known_traveller_has_a_trail_a_taste_and_numbered_places(visit, server, model):
    page = settled(visit(server))
    assert page.sent[-1]["user"] in model.log.users.ids
    assert listed(page) == expected(page, model)
    assert page.locator("#map .pin").all_text_contents() == [str(number) for number in range(1, 11)]
    trail = server.post("/v1/trail", json=page.sent[-1]).json()
    assert page.locator("#trail bdi").all_text_contents() == [stop["name"] for stop in trail["stops"][-5:]]
    assert page.locator("#taste tbody th").all_text_contents() == [taste["label"] for taste in trail["taste"]]
    expect(page.locator("#taste-home")).to_contain_text(trail["home"])
    assert trail["home"] != trail["city"]


def test_a_new_visitor_goes_by_list_pin_and_backdrop(visit, server, model):
    page = choose(visit(server), "Madrid", "A new visitor")
    expect(page.locator("#basis")).to_contain_text("the crowd alone")
    walked = [listed(page)[2]]
    page.locator("#suggestions button").nth(2).click()
    walked.append(listed(page)[4])
    page.locator("#map .pin", has_text="5").click()
    assert settled(page).locator("#trail bdi").all_text_contents() == walked

    dot = page.evaluate("""() => {
      const colour = [0xa9, 0xa9, 0x9f, 255].join();
      for (const tile of document.querySelectorAll("#map canvas")) {
        const box = tile.getBoundingClientRect(), scale = box.width / tile.width;
        const { data } = tile.getContext("2d").getImageData(0, 0, tile.width, tile.height);
        for (let at = 0; at < data.length / 4; at++) {
          if (data[4 * at] !== 0xa9 || data.slice(4 * at, 4 * at + 4).join() !== colour) continue;
          const spot = [box.x + (at % tile.width) * scale, box.y + (at / tile.width) * scale];
          if (document.elementFromPoint(...spot)?.id === "map") return spot;
        }
      }
    }""")
    page.mouse.move(*dot)
    name = page.locator(".leaflet-tooltip").filter(has_not_text=walked[-1]).text_content()
    page.mouse.click(*dot)
    assert settled(page).locator("#trail bdi").all_text_contents() == [*walked, name]
    assert listed(page) == expected(page, model)

    page.get_by_role("button", name="Undo").click()
    assert settled(page).locator("#trail bdi").all_text_contents() == walked


def test_hour_categories_and_new_places_reach_the_request(visit, server, model):
    page = choose(visit(server), "Madrid", "A new visitor")
    page.locator("#suggestions button").first.click()
    settled(page).get_by_label("Hour").fill("8")
    page.get_by_label("Only new places").check()
    chip = page.locator(".chip").first
    chip.click()
    added = page.locator("#more").select_option(index=1)
    sent = settled(page).sent[-1]
    assert (sent["new_only"], sent["categories"]) == (True, [chip.text_content(), *added])
    assert sent["time"].endswith("T06:00:00.000Z")  # 08:00 in Madrid's summer, whatever the browser's zone
    assert sent["time"] > sent["history"][0]["time"]
    assert listed(page) == expected(page, model)


def test_a_typed_id_shows_its_own_private_places_or_the_slip(visit, server):
    page = choose(visit(server), "Lisbon", "Type an id…")
    for user, where, words in (("u0", "#trail", "private table"), ("u-1", "#basis", "no stored history")):
        page.get_by_label("User id").fill(user)
        page.keyboard.press("Enter")
        expect(settled(page).locator(where)).to_contain_text(words)
    expect(page.locator("main")).not_to_contain_text("private")


def test_names_stay_text(visit, server, markup):
    page = choose(visit(server), f"City {markup}", f"{markup}, local")
    page.locator("#map .pin").hover()
    expect(page.locator(".leaflet-tooltip")).to_have_text(markup)
    page.get_by_label("Find a place").fill("onerror")
    for where in ("#suggestions", "#trail", "#taste", "#chips", "#found"):
        expect(page.locator(where)).to_contain_text(markup)
    assert page.locator("img[src=x]").count() == 0
    assert page.evaluate("window.injected") is None


def test_on_a_phone_and_by_keyboard_alone(visit, server):
    page = visit(server)
    page.set_viewport_size(PHONE)
    first = listed(page)[0]
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    expect(page.locator("#map")).to_be_in_viewport(ratio=1)

    def tab_to(selector):
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"Tab never reaches {selector}")

    tab_to("#suggestions button")
    page.keyboard.press("Enter")
    assert settled(page).locator("#trail bdi").last.text_content() == first
    expect(page.locator("#next-title")).to_be_focused()
    tab_to("#search")
    page.keyboard.type("museum")
    expect(page.locator("#found button").first).to_contain_text("Museum")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(settled(page).locator("#trail bdi").last).to_contain_text("Museum")
    tab_to(".leaflet-marker-icon")
    page.keyboard.press("Enter")
    assert len(settled(page).sent[-1]["history"]) == 3


def test_nothing_leaves_the_server_until_streets_are_asked_for(visit, server):
    page = settled(visit(server))
    assert page.outside == []
    page.get_by_label("Streets").check()
    expect(page.locator("img.leaflet-tile-loaded").first).to_be_attached()
    assert {url.split("/")[2] for url in page.outside} == {"tile.openstreetmap.org"}
    assert "default-src 'self'" in server.get("/").headers["content-security-policy"]


def test_the_map_and_the_docs_ask_for_the_token(visit, locked, token):
    def give(page, text):
        page.get_by_role("textbox", name="Token").fill(text)
        page.keyboard.press("Enter")

    page = visit(locked)
    give(page, "wrong")
    expect(page.get_by_role("dialog")).to_contain_text("refused")
    give(page, token)
    assert len(listed(page)) == 10

    docs = visit(locked, "/docs")
    give(docs, token)
    docs.locator(".opblock-summary-control").first.click()
    with docs.expect_response("**/v1/recommend") as answered:
        docs.get_by_role("button", name="Execute").click()
    assert len(answered.value.json()["recommendations"]) == 5
    assert docs.outside == []


def test_the_demo_serves_the_default_model_as_python_and_the_command_answer(visit, running, run, tmp_path):
    with running("-m", "uptdnet", "demo", "--serve", "--port=0", TMPDIR=str(tmp_path)) as demo:
        (path,) = Path(tmp_path).glob("*/demo.uptd")
        page = settled(visit(demo))
        page.locator("#suggestions button").first.click()
        request = settled(page).sent[-1]
        answer = uptdnet.load(path).recommend(request)
        assert demo.recommend(**request).json() == answer.to_dict()
        assert json.loads(run("recommend", path, "--requests=-", input=json.dumps(request)).stdout) == answer.to_dict()
        assert listed(page) == [place.name for place in answer]
        expect(page.locator("#suggestions .reasons").first).to_have_text("".join(answer[0].reasons))
    assert (demo.process.returncode, path.exists()) == (0, False)
