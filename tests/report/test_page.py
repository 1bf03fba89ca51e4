"""The report in a real browser: on a desk, on a phone and on paper."""

import re

import pytest

DESK, PHONE = (1280, 800), (390, 800)
A4 = tuple(round((mm - 2 * 15) / 25.4 * 96) for mm in (210, 297))  # within the page's margins

# The text that is not shown, or that sticks out of its cell or of the page.
CUT = """width => {
  const cut = [], texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const node = texts.currentNode, range = new Range(), parent = node.parentElement;
    if (!node.data.trim() || parent.closest(".more")) continue;
    range.selectNode(node);
    const box = range.getBoundingClientRect(), frame = parent.closest("th, td, svg, main").getBoundingClientRect();
    if (!parent.checkVisibility() || box.left < frame.left - 1 || box.right > Math.min(frame.right, width) + 1)
      cut.push(node.data);
  }
  return cut;
}"""
# Swipes a table to its end, and tells whether it moved, whether it says that it can, and which row names are lost.
SWIPE = """frame => {
  frame.scrollLeft = 1e6;
  const inView = part => {
    part.scrollIntoView({block: "center", inline: "nearest"});
    frame.scrollLeft = 1e6;
    const box = part.getBoundingClientRect();
    return [box.left + 2, box.right - 2].every(x => part.contains(document.elementFromPoint(x, box.top + 5)));
  };
  const names = [...frame.querySelectorAll("th[scope=row] .text, th[scope=rowgroup] span")];
  const hint = frame.querySelector(".more");
  return {
    moved: frame.scrollLeft > 1,
    hinted: hint.offsetHeight > 0 && inView(hint.firstChild),
    named: [...frame.querySelectorAll("tbody tr")].every(row => row.querySelector("th")),
    lost: names.filter(name => !inView(name)).map(name => name.textContent),
    covered: [...frame.querySelectorAll("thead .name")].reduce((sum, name) => sum + name.offsetWidth, 0),
  };
}"""


@pytest.fixture
def visit(browser, folder):
    page = browser.new_page()
    page.requested, page.messages = [], []
    page.on("request", lambda request: page.requested.append(request.url))
    page.on("console", lambda message: page.messages.append(message.text))

    def visit(size, media="screen"):
        page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
        page.emulate_media(media=media)
        page.goto((folder / "report.html").as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") == size[0]
        return page

    yield visit
    page.close()


def test_the_page_loads_nothing_and_names_stay_text(visit, folder, table, markup):
    page = visit(DESK)
    assert page.requested == [page.url] and page.messages == []
    assert page.locator("script, img, link").count() == 0
    for place in ("h1", "title", "#case p b", "#roles .title", "#table-case-trail tbody", ".bars tbody th"):
        assert markup in page.locator(place).first.text_content(), place
    assert page.locator("section").count() == page.locator("nav a").count() == 8
    vectors = sum(int(row["Vectors"]) for row in table(folder, "roles"))
    assert page.locator("#roles .drawing path").count() == vectors > 60


def test_on_a_desk_all_is_in_view(visit):
    page = visit(DESK)
    assert page.evaluate(CUT, DESK[0]) == []
    assert not any(
        each["moved"] or each["hinted"] for each in (f.evaluate(SWIPE) for f in page.locator(".scroll").all())
    )


def test_on_a4_every_table_is_whole_and_every_drawing_has_its_legend(visit):
    page = visit(A4, "print")
    assert page.evaluate(CUT, A4[0]) == []
    assert page.locator("#table-settings table").is_visible()
    sizes = page.locator("main :is(th, td, small, dd)").evaluate_all(
        "all => all.map(e => getComputedStyle(e).fontSize)"
    )
    assert min(float(size.removesuffix("px")) for size in sizes) * 72 / 96 >= 7
    drawings = page.locator("figure:has(.drawing)").all()
    assert len(drawings) == 2
    for figure in drawings:
        assert figure.evaluate("e => getComputedStyle(e).breakInside") == "avoid"
        assert figure.locator(".legend").is_visible()
        for part in figure.locator(".drawing, .legend").all():
            box = part.bounding_box()
            assert box["y"] + box["height"] - figure.bounding_box()["y"] < A4[1]


def test_on_a_phone_row_names_stay_in_view_and_a_wide_table_says_that_it_scrolls(visit):
    page = visit(PHONE)
    assert page.evaluate(CUT, 10_000) == []
    swiped = {frame.get_attribute("aria-label"): frame.evaluate(SWIPE) for frame in page.locator(".scroll").all()}
    assert swiped["All visitors"]["moved"] and not swiped["Settings"]["moved"]
    for title, each in swiped.items():
        assert each["hinted"] == each["moved"] and each["named"] and each["lost"] == [], title
        assert each["covered"] < 0.55 * PHONE[0], title


def test_the_trail_has_a_key_to_each_kind_of_mark(visit):
    figure = visit(DESK).locator("#table-case-trail")
    kinds = "all => [...new Set(all.flatMap(e => [...e.classList]))].sort()"
    drawn = figure.locator(".drawing [class]:not(.scale)").evaluate_all(kinds)
    assert (
        figure.locator(".legend svg [class]").evaluate_all(kinds)
        == drawn
        == ["answer", "dots", "mark", "next", "trail"]
    )
    assert set(figure.locator(".mark text").all_text_contents()) == set(
        figure.locator("td:first-child").all_inner_texts()
    )


def test_each_term_is_explained_where_it_first_appears(visit, folder, table):
    blocks = visit(DESK).locator("main figure, #findings > :is(ul, dl)")
    read = "all => all.map(e => [e.innerText, [...e.querySelectorAll('dt')].map(term => term.innerText)])"
    (listed, _), (notes, terms), *figures = blocks.evaluate_all(read)
    blocks = [(listed + notes, terms), *figures]
    uses = {"MRR": "MRR", "Rec@k": "Rec@", "NDCG@10": "NDCG", "Backbone": "backbone", "Drawn": "Drawn"}
    uses |= {"Ablation": "[Aa]blation", "[LEAK]": "LEAK", "95% interval": r"\d to [^ ]?\d", "Coverage": "Coverage"}
    uses |= {part: rf"uptdnet:\S*\b{part}\b" for part in ("ST", "SD", "LT", "US", "C", "H")}
    labels = (row["Model"] for row in table(folder, "models") if row["Group"] != "Ablations")
    uses |= {label: rf"(?<![\w:-]){re.escape(label)}(?![\w:-])" for label in labels}
    for term, use in uses.items():
        first = next(number for number, (text, _) in enumerate(blocks) if re.search(use, text))
        assert [number for number, (_, terms) in enumerate(blocks) if term in terms] == [first], term


def test_bold_figures_are_explained_in_their_own_caption(visit):
    read = "all => all.map(e => [!!e.querySelector('.best'), e.querySelector('figcaption').innerText.includes('bold')])"
    assert set(map(tuple, visit(DESK).locator("figure").evaluate_all(read))) == {(True, True), (False, False)}
