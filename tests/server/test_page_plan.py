"""A day's plan on the map."""

from playwright.sync_api import expect

SATURDAY = "/#city=Madrid&time=2025-07-05T10:00"


def press(page, words, row):
    page.settled().locator("#plan .place").nth(row).get_by_role("button", name=words).click()


def test_the_timeline_and_route_are_the_plan_and_its_stops_can_be_kept_or_swapped(visit, server, model):
    page = visit(server, SATURDAY)
    start = page.go(0)
    page.get_by_label("Day plan").check()
    page.settled().get_by_label("Stops").select_option("4")
    page.settled().select_option("#travel", "bike")
    assert {"until": "2025-07-05T19:00", "stops": 4, "travel": "bike"}.items() <= page.sent.items()
    plan = model.plan(page.sent)
    names = [stop.name for stop in plan]
    assert (page.listed, page.texts(".terminus bdi")) == (names, [start])
    assert page.texts(".place time") == [time[11:16] for stop in plan for time in (stop.arrive, stop.leave)]
    assert page.texts("#map .pin") == ["1", "2", "3", "4"]
    expect(page.locator("#map .route")).to_be_visible()

    press(page, "Keep", 3)
    assert set(page.listed) == set(names)
    press(page, "Swap", page.listed.index(names[1]))
    swapped = page.listed
    assert (len(swapped), set(names) - set(swapped)) == (4, {names[1]})
    expect(page.locator("#plan :focus")).to_have_text("Swap")
    page.reload()
    assert page.listed == swapped
    page.get_by_role("button", name="Another plan").click()
    assert set(page.listed) & {*names, *swapped} == {names[3]}
    expect(page.locator("#plan").get_by_role("button", pressed=True)).to_have_accessible_name(f"Keep {names[3]}")


def test_a_wish_that_cannot_be_met_is_named_and_can_be_taken_back(visit, server):
    page = visit(server, SATURDAY + "&view=plan&kinds=food", phone=True)
    before = page.listed
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
    name = page.pick("Find a place", "museum").locator(".card bdi").text_content()
    page.keyboard.press("Enter")  # Add to the plan
    expect(page.settled().locator("#refusal")).to_contain_text(f"“{name}” is of other kinds")
    assert page.listed == []
    page.get_by_role("button", name="Undo that").click()
    expect(page.locator("#plan .place bdi")).to_have_text(before)

    page.pick("Find a place", "museum").get_by_role("button", name="End here").click()
    assert page.texts(".terminus bdi") == [name]
