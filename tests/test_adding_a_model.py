"""The code of docs/adding-a-model.md, run as a researcher's own script."""

import re
import runpy
import shutil
import subprocess
import sys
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


def test_the_contributing_pages_feature_needs_one_file_and_earlier_weights_still_work(tmp_path):
    (example,) = re.findall(r"```python\n(.*?)```", (PAGE.parents[1] / "CONTRIBUTING.md").read_text("utf-8"), re.DOTALL)
    package = shutil.copytree(Path(uptdnet.__file__).parent, tmp_path / "uptdnet")
    file = package / "models" / "plus" / "features" / "place.py"
    file.write_text(file.read_text("utf-8").replace("class PlaceTables", f"{example}\n\nclass PlaceTables"), "utf-8")
    earlier = uptdnet.fit(uptdnet.synthetic_checkins(20, 40, 2, 400))
    earlier.save(tmp_path / "earlier.uptd")
    script = """
import uptdnet
earlier = uptdnet.load("earlier.uptd")
print(earlier.recommend(city="Madrid", time="2025-01-01T12:00").to_json().decode())
print("weekend_people" in uptdnet.fit(earlier.log).model.inputs.candidate.units)
"""
    answer, has_it = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).splitlines()
    assert (answer, has_it) == (earlier.recommend(city="Madrid", time="2025-01-01T12:00").to_json().decode(), "True")
