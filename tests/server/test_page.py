"""Using the map and /docs, in a real browser."""

import json
import threading
from pathlib import Path
from urllib.parse import urlencode

import pytest
from fastapi import FastAPI
from playwright.sync_api import expect

import uptdnet
from uptdnet.server.guard import Guard
from uptdnet.server.pages import add_pages

MADRID = "/#city=Madrid"


def expected(page, model):
    return [place.name for place in model.recommend(page.sent)]


def free_dot(page):
    """The middle of a place's dot, with no mark on or near it."""
    return page.settled().evaluate("""() => {
      const free = (x, y) => [-25, 0, 25].every((d) => document.elementFromPoint(x + d, y + d)?.id === "map");
      for (const tile of document.querySelectorAll("#map canvas")) {
        const box = tile.getBoundingClientRect(), scale = box.width / tile.width;
        const { data } = tile.getContext("2d").getImageData(0, 0, tile.width, tile.height);
        for (let at = 0; at < data.length / 4; at++) {
          const spot = [box.x + (at % tile.width) * scale, box.y + (at / tile.width) * scale];
          if (data[4 * at + 3] > 200 && data[4 * at + 2] < 180 && free(...spot)) return spot;
        }
      }
    }""")


def test_it_opens_on_a_new_visitor_and_a_known_one_has_a_trail_and_a_taste(visit, server, model):
    page = visit(server)
    assert (page.sent["user"], page.trail) == (None, [])
    expect(page.locator("#basis")).to_contain_text("the crowd alone")

    page.get_by_role("combobox", name="Traveller").click()
    page.get_by_role("option").filter(has_text="from").first.click()
    assert page.sent["user"] in model.log.users.ids
    assert page.listed == expected(page, model)
    assert page.texts("#map .pin") == [str(number) for number in range(1, 11)]
    trail = server.post("/v1/trail", json=page.sent).json()
    assert page.trail == [stop["name"] for stop in trail["stops"][-5:]]
    assert page.texts("#taste tbody th") == [taste["label"] for taste in trail["taste"]]
    expect(page.locator("#taste-home")).to_contain_text(trail["home"])

    user = page.sent["user"]
    page.select_option("#city", trail["home"])
    assert (page.sent["city"], page.sent["user"]) == (trail["home"], user)
    page.pick("Traveller", "u-1")
    expect(page.locator("#basis")).to_contain_text("no stored history")
    assert page.pick("Traveller", "").sent["user"] is None


def test_a_visitor_goes_by_list_pin_and_dot_and_a_double_click_makes_no_second_stop(visit, server, model):
    page = visit(server, MADRID)
    walked = []
    for target in (page.locator("#suggestions button").nth(2), page.locator("#map .pin").nth(2)):
        walked.append(page.listed[2])
        box = target.bounding_box()  # `hover` would scroll the map from under a pin that is still growing.
        page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        for click in (1, 2):  # The answer to the first has come before the second.
            page.mouse.down(click_count=click)
            page.mouse.up(click_count=click)
            assert page.trail == walked
    walked.append(page.listed[0])
    page.locator("#suggestions button").first.dblclick()
    assert page.trail == walked

    dot = free_dot(page)
    page.mouse.move(*dot)
    page.mouse.click(*dot)
    name = page.locator(".card bdi").text_content()
    page.get_by_role("button", name="Go here").click()
    assert page.trail == [*walked, name]
    assert page.listed == expected(page, model)
    page.get_by_role("button", name="Undo last stop").click()
    assert page.trail == walked

    scale = page.locator(".leaflet-control-scale-line")
    before = scale.text_content()
    page.mouse.dblclick(*free_dot(page))
    expect(scale).not_to_have_text(before)
    assert (page.trail, page.locator(".card").count()) == (walked, 0)


def test_each_control_reaches_the_request_and_outlasts_a_reload(visit, server, model):
    page = visit(server, MADRID + "&time=2025-03-30T01:00")
    page.go(0)
    assert page.sent["time"] == "2025-03-30T03:00"  # That night, Madrid's clocks skip 02:00.
    expect(page.locator("#trail time")).to_have_text("30 Mar 01:00")  # whatever the browser's zone
    page.get_by_label("Day", exact=True).fill("2025-07-05")
    page.settled().get_by_label("Hour").fill("19")
    page.settled().get_by_label("Predict").check()
    page.get_by_role("button", name="Filters").click()
    page.settled().get_by_role("button", name="Food", exact=True).click()
    page.settled().get_by_label("Only new places").check()
    page.pick("Interests", "pizz").get_by_label("Distance").select_option("5")
    near = page.sent["near"]
    page.locator("#map .near").drag_to(page.locator("#map"), target_position={"x": 330, "y": 420})
    assert page.sent["near"] != near

    categories, before = page.get_by_role("combobox", name="Categories"), page.sent
    for _ in range(3):
        categories.press("ArrowDown")
    category = page.locator("#category-options [aria-selected]").text_content()
    assert page.sent == before
    categories.press("Enter")
    wishes = {"time": "2025-07-05T19:00", "mode": "predict", "kinds": ["food"], "new_only": True, "radius_km": 5}
    wishes |= {"interests": ["Pizzeria"], "categories": [category]}
    assert wishes.items() <= page.sent.items()
    page.get_by_role("button", name=f"Remove: Only {category}").click()
    assert page.listed == expected(page, model) != []

    sent, chips = page.sent, page.texts("#chosen button")
    page.reload()
    assert (page.sent, page.texts("#chosen button")) == (sent, chips)


def test_the_search_box(visit, server, table):
    page = visit(server, MADRID).settled()
    search, options = page.get_by_label("Find a place"), page.locator("#search-options li")
    places = table.filter(city="Madrid").unique("poi")
    search.fill("p6")  # a part of ten ids
    expect(page.locator("#tools .options")).to_have_text("Nothing matches.")
    search.fill(places["poi"][0])
    expect(options.locator("bdi")).to_have_text([places["name"][0]])
    search.fill("CAFÉ")
    assert set(options.locator("bdi").all_text_contents()) == set(places.filter(category="Cafe")["name"])

    search.fill("e")
    total = places["name"].str.contains("e").sum()
    expect(page.locator("#tools .options p")).to_have_text(f"{total} found")
    assert options.count() < total
    options.last.scroll_into_view_if_needed()
    expect(options).to_have_count(total)
    search.press("Escape")
    expect(options).to_have_count(0)
    for key in ("ArrowDown", "ArrowDown", "ArrowDown", "ArrowUp"):
        search.press(key)
    second = options.locator("bdi").nth(1).text_content()
    search.press("Enter")
    assert page.trail == [second]

    search.fill("bar")
    page.select_option("#city", "Lisbon")
    expect(options).to_have_count(0)
    assert (page.sent["city"], page.sent["history"]) == ("Lisbon", [])


def test_only_its_own_traveller_shows_a_private_place(visit, server):
    page = visit(server, "/#city=Lisbon&user=u0")
    assert "private table" in page.trail
    page.pick("Traveller", "u6").get_by_label("Find a place").fill("privat")
    expect(page.locator("main")).not_to_contain_text("private")


def test_names_stay_text(visit, server, markup):
    page = visit(server, "/#" + urlencode({"city": f"City {markup}", "user": markup, "interests": markup}))
    page.settled().locator("#map .pin").hover()
    expect(page.locator(".leaflet-tooltip")).to_have_text(markup)
    page.locator("#map .stop.last").click()
    page.get_by_label("Find a place").fill("onerror")
    for where in ("#suggestions", "#trail", "#taste", "#chosen", "#search-options", ".card"):
        expect(page.locator(where)).to_contain_text(markup)
    assert page.locator("img[src=x]").count() == 0
    assert page.evaluate("window.injected") is None


def test_on_a_phone_each_new_stop_is_in_view(visit, server):
    page = visit(server, MADRID, phone=True).settled()
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
    for row in (9, 7):
        name = page.go(row)
        assert page.trail[-1] == name
        for new in ("#map .stop.last", "#trail li:last-child", "#suggestions li:first-child"):
            expect(page.locator(new)).to_be_in_viewport(ratio=1)
        page.locator("#trail li").last.hover(trial=True)  # The map does not cover it.
        expect(page.locator(".leaflet-control-scale-line")).to_contain_text("00 m")


def test_by_keyboard_alone(visit, server):
    page = visit(server, MADRID)
    first = page.listed[0]
    page.tab_to("#suggestions button")
    page.keyboard.press("Enter")
    assert page.trail == [first]
    expect(page.locator("#title")).to_be_focused()
    page.tab_to("#search")
    page.keyboard.type("museum\n")
    assert page.trail[-1].startswith("Museum")
    page.tab_to("#undo")
    page.keyboard.press("Enter")
    assert page.trail == [first]


def test_no_log_learns_a_traveller_or_a_stop_and_only_streets_leave_the_server(visit, server, tiles):
    page = visit(server, MADRID).pick("Traveller", "u13")
    page.go(0)
    page.mouse.move(*free_dot(page))
    page.pick("Find a place", "museum").reload()
    assert (page.sent["user"], len(page.sent["history"])) == ("u13", 2)
    assert all(request.url.startswith((server.url, "data:")) for request in page.requests)

    threading.Thread(target=tiles.serve_forever, daemon=True).start()
    try:
        page.get_by_label("Streets").check()
        expect(page.locator("img.leaflet-tile-loaded").first).to_be_visible()
        expect(page.locator("#map")).to_contain_text("OpenStreetMap contributors")
        tiles.status = 503
        page.get_by_role("button", name="Zoom in").click()
        expect(page.locator("#streets-note")).to_have_text("could not be loaded")
        assert {headers["Referer"] for _, headers in tiles.asked} == {server.url + "/"}
        page.reload()
        expect(page.settled().get_by_label("Streets")).not_to_be_checked()
    finally:
        tiles.shutdown()

    ours = [request for request in page.requests if request.url.startswith(server.url)]
    queries = {request.url.partition("#")[0].partition("?")[2] for request in ours}
    assert queries == {"", "city=Madrid", "city=Madrid&limit=1000"}
    logged = "".join(request.url.partition("#")[0] + request.headers.get("referer", "") for request in ours)
    assert not any(secret in logged for secret in ("u13", *(stop["poi"] for stop in page.sent["history"])))


def test_the_tile_server_is_one_named_host(locked, monkeypatch):
    policy = locked.get("/").headers["content-security-policy"]
    assert policy.startswith("default-src 'self';")
    assert policy.endswith("img-src 'self' data: https://tile.openstreetmap.org")
    monkeypatch.setenv("UPTDNET_TILES", "http://127.0.0.1/tiles.png")
    with pytest.raises(uptdnet.UptdnetError, match="UPTDNET_TILES"):
        add_pages(FastAPI(), Guard(loopback=True, token=None))


def test_the_map_and_the_docs_ask_for_the_token_and_sign_out_together(visit, locked, token):
    def give(page, text):
        page.get_by_role("textbox", name="Token").fill(text)
        page.keyboard.press("Enter")

    page = visit(locked)
    give(page, "wrong")
    expect(page.get_by_role("dialog")).to_contain_text("refused")
    give(page, token)
    assert len(page.listed) == 10

    docs = visit(locked, "/docs")
    give(docs, token)
    docs.locator(".opblock-summary-control").first.click()
    with docs.expect_response("**/v1/recommend") as answered:
        docs.get_by_role("button", name="Execute").click()
    assert len(answered.value.json()["recommendations"]) == 5
    assert all(request.url.startswith((locked.url, "data:", "blob:")) for request in docs.requests)

    docs.get_by_role("button", name="Authorize", exact=True).click()
    docs.get_by_text("Logout").click()
    docs.reload()
    for each in (docs, page):
        expect(each.get_by_role("dialog")).to_contain_text("needs its UPTDNET_TOKEN")
    assert page.locator("#suggestions li").count() == 0


def test_the_docs_describe_each_field_of_an_answer_and_the_refusals(locked):
    spec = locked.get("/openapi.json").json()
    for name in ("Response", "Recommendation"):
        assert all(field.get("description") for field in spec["components"]["schemas"][name]["properties"].values())
    described = spec["paths"]["/v1/recommend"]["post"]["responses"]
    refusals = [locked.recommend(near={"lat": 91, "lon": 0}), locked.get("/v1/model", headers={"Authorization": ""})]
    for refusal in refusals:
        assert described[str(refusal.status_code)]["content"]["application/json"]["example"] == refusal.json()


def test_the_demo_serves_the_default_model_as_python_and_the_command_answer(visit, running, run, tmp_path):
    with running("-m", "uptdnet", "demo", "--serve", "--port=0", TMPDIR=str(tmp_path)) as demo:
        (path,) = Path(tmp_path).glob("*/demo.uptd")
        page = visit(demo)
        page.go(0)
        request = page.sent
        answer = uptdnet.load(path).recommend(request)
        assert demo.recommend(**request).json() == answer.to_dict()
        assert json.loads(run("recommend", path, "--requests=-", input=json.dumps(request)).stdout) == answer.to_dict()
        assert page.listed == [place.name for place in answer]
        assert page.texts("#suggestions .reasons")[0].lower() == " · ".join(answer[0].reasons).lower()
    assert (demo.process.returncode, path.exists()) == (0, False)
