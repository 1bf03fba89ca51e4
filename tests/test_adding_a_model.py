"""The code of docs/adding-a-model.md, run as a researcher's own script."""

import re
import runpy
from pathlib import Path

import uptdnet

PAGE = Path(__file__).parents[1] / "docs" / "adding-a-model.md"


def test_the_pages_example_works(tmp_path, monkeypatch):
    script = tmp_path / "example.py"
    script.write_text("\n".join(re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)))
    monkeypatch.chdir(tmp_path)
    made = runpy.run_path(str(script), run_name="example")

    log, taste = made["log"], made["Taste"]
    tasteless = uptdnet.evaluate(log, [taste(weight=0)])["models"]["taste"]
    assert tasteless["mrr"] == made["figures"]["models"]["popular"]["mrr"]
    history = [{"poi": "x", "time": "2025-01-01T09:00:00Z", "city": "Lisbon", "category": "Gym"}]
    (first,) = uptdnet.fit(log, taste, weight=100).recommend(city="Madrid", mode="checkin", history=history, k=1)
    assert first.category == "Gym"
    assert made["with_gru"]["models"]["gru"]["differences"]["popular"]["mrr"] > 0
    assert "\ntaste," in (tmp_path / "study" / "tables" / "overall.csv").read_text(encoding="utf-8")
    assert made["model"].info()["settings"] == made["best"]["settings"]
    assert len({each.poi for each in made["places"]}) == 5
