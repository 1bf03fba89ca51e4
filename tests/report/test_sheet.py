import csv
import io
import re

from hypothesis import example, given
from hypothesis import strategies as st

from uptdnet.report.sheet import Figure, Row, Sheet, to_csv, to_latex

TEXTS = st.text(st.sampled_from("=+-@\t\r\n ,;\"'\\{}$&#^_%~[]*aé\x00"), max_size=12)


def everywhere(text):
    return Sheet(text, text, ["Name" + text, "Count"], [Row([text, 3], text)])


def test_figures_keep_their_intervals_and_signs():
    rows = [Row(["a", Figure(-0.25, [-0.5, 0.125], "+.3f", best=True)]), Row(["b", None])]
    sheet = Sheet("Title", "Caption.", ["Model", "Gap"], rows)
    assert to_csv(sheet, "1 seed").splitlines() == [
        "Model,Gap,Gap low,Gap high,Study",
        "a,-0.25,-0.5,0.125,1 seed",
        "b,,,,1 seed",
    ]
    assert r"a & $\mathbf{-0.250}$ {\scriptsize $[-0.500, +0.125]$} \\" in to_latex(sheet, "1 seed", "gap")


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
        latex = to_latex(everywhere(f"{text}."), text, "name")
        latex = re.sub(r"\\text(backslash|asciitilde|asciicircum)\{\}|\\[&%$#_{}]|\{[][*]\}", "", latex)
        return re.findall(r"[][*\\&%$#_{}^~\n]", latex)

    assert structure(text) == structure("plain")
