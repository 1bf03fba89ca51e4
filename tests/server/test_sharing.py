"""Several workers with a large model share one index."""

from pathlib import Path

import psutil

import uptdnet

SCRIPT = """
import sys
from uptdnet.cli.serve import announce
from uptdnet.server import run, sharing

sharing.LEAST_ROWS = 0
if __name__ == "__main__":
    run.serve(sys.argv[1], port=0, workers=2, ready=announce)
"""
REQUEST = {"city": "Lisbon", "user": "u1", "time": "2025-06-07T10:00", "interests": ["food"]}


def mapped(server):
    """For each worker that has mapped any, the indexes."""
    found = ({each.path for each in child.memory_maps()} for child in psutil.Process(server.process.pid).children())
    return [paths for each in found if (paths := [Path(path) for path in each if ".index" in path])]


def test_workers_map_one_private_file_answer_alike_and_let_go_of_it(running, table, tmp_path):
    (script := tmp_path / "sharing.py").write_text(SCRIPT)
    models, path = [uptdnet.fit(table, steps=10), uptdnet.fit(table, "markov")], tmp_path / "model.uptd"
    models[0].save(path)
    with running(script, path) as server:
        for number, model in enumerate(models):
            if number:
                model.save(path)
            server.wait_for(lambda: [each[0].stem for each in mapped(server)] == [model.id] * 2)  # noqa: B023
            server.wait_for(lambda: server.metric("uptdnet_model_swaps_total", outcome="done") == 2 * number)  # noqa: B023
            assert server.recommend(**REQUEST).json() == model.recommend(REQUEST).to_dict()
            assert server.post("/v1/plan", json=REQUEST | {"stops": 3}).json() == model.plan(REQUEST, stops=3).to_dict()
        [file], _ = mapped(server)
        assert list(file.parent.glob("*.index")) == [file] and file.parent.stat().st_mode & 0o077 == 0
    assert not file.parent.exists()
