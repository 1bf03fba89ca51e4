import csv
import io
import re

from hypothesis import example, given
from hypothesis import strategies as st

from uptdnet.report.latex import to_latex
from uptdnet.report.sheet import Figure, Row, Sheet, to_csv

TEXTS = st.text(st.sampled_from("=+-@\t\r\n ,;\"'\\{}$&#^_%~[]*aé\x00"), max_size=12)


def everywhere(text):
    return Sheet(text, text, ["Name" + text, "Count"], [Row([text, 3], text)])


def test_figures_keep_their_intervals_and_signs():
    rows = [Row(["a", Figure(-0.25, [-0.5, 0.125], "+.3f", best=True)]), Row(["b", None])]
    sheet = Sheet("Title", "Caption.", ["Model", "Gap"], rows)
    about = "1 seed,Title. Caption. Low and high are the ends of a 95% interval."
    assert to_csv(sheet, "1 seed").splitlines() == [
        "Model,Gap,Gap low,Gap high,Study,Table",
        f"a,-0.25,-0.5,0.125,{about}",
        f"b,,,,{about}",
    ]
    assert r"$\mathbf{-0.250}$ \mbox{$[-0.500, +0.125]$}" in to_latex(sheet, "1 seed", "gap", {})


def test_an_interval_that_ends_at_zero_does_not_read_as_above_it():
    assert Figure(0.01, [0.0, 0.02], "+.3f").bounds == ["0.000", "+0.020"]


@given(st.lists(st.tuples(st.integers(1, 200), st.sampled_from("ab")), min_size=1, max_size=30))
@example([(1, "a")] * 70)
def test_latex_keeps_every_row_within_the_line_and_the_page(sizes):
    rows = [Row([f"#{n}#", "x" * length, Figure(0.5, [0.4, 0.6])], group) for n, (length, group) in enumerate(sizes)]
    latex = to_latex(Sheet("Title", "Caption.", ["Model", "Text", "MRR"], rows), "1 seed", "name", {"MRR": "A note."})
    assert re.findall(r"\\#(\d+)\\#", latex) == [str(n) for n in range(len(rows))]
    floats = latex.split(r"\begin{table*}")[1:]
    assert ["A note." in each for each in floats] == [False] * (len(floats) - 1) + [True]
    for each in floats:
        assert each.count(r"\tabularnewline") <= 550 / 9.5  # the lines of a page
        (columns,) = re.findall(r"begin\{tabular}(.*)", each)
        assert sum(map(float, re.findall(r"[\d.]+", columns))) + 10 / 345 <= 1
        assert re.findall(r"resizebox|scriptsize|tiny|fontsize\{\d+", each) == ["fontsize{8"]


@given(TEXTS)
@example('=HYPERLINK("x")')
@example("a;=1+1")
@example(" \t@SUM(1)")
def test_no_text_becomes_a_formula(text):
    for delimiter in ",;":
        rows = list(csv.reader(io.StringIO(to_csv(everywhere(text), text)), delimiter=delimiter))
        assert len(rows) == 2
        assert not any(cell.strip().startswith(tuple("=+-@")) for row in rows for cell in row)


@given(TEXTS)
@example(r"\input{x} 100% & $5 ^^5c")
def test_no_text_becomes_latex(text):
    def structure(text):
        latex = to_latex(everywhere(f"{text}."), text, "name", {text: text}).replace(r"\allowbreak{}", "")
        latex = re.sub(r"\\text(backslash|asciitilde|asciicircum)\{\}|\\[&%$#_{}]|\{[][*]\}", "", latex)
        return re.findall(r"[][*\\&%$#_{}^~\n]", latex)

    assert structure(text) == structure("plain")
