"""The map's controls, answer and address agree, whatever the browser or the server does."""

import shutil
from pathlib import Path

from playwright.sync_api import expect

DEFAULT_MODEL = Path(__file__).parents[1] / "recommender/formats/2-uptdnet-plus.uptd"


def shown(page):
    answer = page.listed, page.trail, page.texts("#clock")
    return *answer, page.input_value("#city"), page.input_value("#traveller"), page.url


def test_a_reload_and_back_give_the_same_walk(visit, server):
    page = visit(server, "/#city=Madrid").pick("Traveller", "u2")
    steps = [shown(page)]
    for row in (3, 5):
        page.go(row)
        steps.append(shown(page))
    page.reload()
    assert shown(page) == steps[-1]

    page.select_option("#city", "Lisbon")
    for hour in ("14", "15", "16"):  # A drag is one step.
        page.settled().get_by_label("Hour").fill(hour)
    page.settled().go_back()
    for step in reversed(steps):
        page.settled().go_back()
        assert shown(page) == step


def test_an_address_that_makes_no_sense_gives_the_defaults(visit, server):
    page = visit(server, "/#city=Atlantis&time=2025-02-31T10:00&near=91,0,1&mode=x&walk=x&hours=99&view=%")
    expect(page.settled().locator("#basis")).to_contain_text("no city “Atlantis”")
    assert shown(page) == shown(visit(server))

    page.goto(server.url + "/#city=madrid&kinds=nonsense")
    expect(page.locator("#refusal")).to_contain_text("no such kind")
    page.get_by_role("button", name="Remove: Only nonsense").click()
    assert (len(page.listed), page.sent["city"]) == (10, "Madrid")


def test_a_late_answer_does_not_replace_a_newer_one(visit, server):
    page, held = visit(server, "/#city=Madrid").settled(), []
    page.route("**/v1/backdrop*", lambda route: held.append(route))
    with page.expect_request("**/v1/backdrop*"):
        page.select_option("#city", "Lisbon")
    page.locator("#suggestions button").first.click()  # a row of the old city
    page.select_option("#city", "Madrid")
    newer = shown(page)
    with page.expect_event("requestfinished", lambda request: request.url.endswith("/recommend")):
        held[0].continue_()
    assert (page.sent["city"], page.trail, shown(page)) == ("Lisbon", [], newer)


def test_an_outage_changes_nothing_and_the_page_follows_a_new_model(visit, start, own_file, model_file):
    server = start()
    page = visit(server, "/#city=Madrid", phone=True)
    page.go(0)
    before = shown(page)
    server.process.terminate()
    server.process.wait()

    for row in (1, 1, 2):
        page.go(row)
    page.select_option("#city", "Lisbon")
    page.pick("Traveller", "u1")
    assert shown(page) == before
    expect(page.locator("#stale")).to_be_visible()
    expect(page.locator("#problem")).to_contain_text("The server does not answer")
    expect(page.locator("#problem")).to_be_in_viewport(ratio=1)

    start(f"--port={server.address[1]}")
    page.get_by_role("button", name="Retry").click()
    assert shown(page) == before
    expect(page.locator("#stale, #problem").filter(visible=True)).to_have_count(0)
    page.get_by_label("Hour").fill("20")
    assert (page.sent["city"], page.sent["user"], len(page.sent["history"])) == ("Madrid", None, 1)

    for path, name, has_scores in ((DEFAULT_MODEL, "uptdnet-plus", True), (model_file, "habit", False)):
        shutil.copy(path, own_file)
        expect(page.locator("#model")).to_contain_text(name)
        assert len(page.texts(".score")) == len(page.listed) * has_scores
        assert page.listed
