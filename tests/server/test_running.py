import os
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx
import psutil
import pytest

import uptdnet

CLOSE = {"Connection": "close"}
HELD = {"city": "Lisbon", "near": {"lat": 1, "lon": 1}}


@pytest.fixture(scope="module")
def other_model(table):
    return uptdnet.fit(table, "habit", decay_days=1)


def decay(server):
    return server.get("/v1/model", headers=CLOSE).json()["settings"]["decay_days"]


def swaps(server, outcome):
    return server.metric("uptdnet_model_swaps_total", outcome=outcome)


@pytest.fixture
def gated(running, own_file):
    with running(Path(__file__).with_name("gated_server.py"), own_file) as server:
        yield server


@contextmanager
def held(server, folder, action):
    """Start `action` on a thread, and keep the gated model waiting in it until the block ends."""
    (folder / "waiting").unlink(missing_ok=True)
    (folder / "gate").touch()
    with ThreadPoolExecutor() as threads:
        try:
            future = threads.submit(action)
            server.wait_for((folder / "waiting").exists)
            yield future
        finally:
            (folder / "gate").unlink()


def test_swaps_drop_no_request_and_broken_files_leave_the_model_serving(start, own_file, model, other_model):
    server, whole = start(), own_file.read_bytes()
    request = {"city": "Lisbon", "user": "u0", "time": "2025-01-01T12:00Z"}
    old, new = (each.recommend(request).to_json() for each in (model, other_model))
    assert old != new

    def change_the_file():
        other_model.save(own_file)
        server.wait_for(lambda: decay(server) == 1)
        breakages = [
            (lambda: own_file.write_bytes(whole[: len(whole) // 2]), "cut off"),
            (lambda: own_file.write_bytes(whole[:-4] + b"\1\2\3\4"), "damaged"),
            (own_file.unlink, "no model file"),
        ]
        for breakage, words in breakages:
            breakage()
            server.wait_for(lambda words=words: words in server.log)
            assert server.recommend(**request).content == new
        own_file.write_bytes(whole)
        server.wait_for(lambda: swaps(server, "done") == 2)

    with ThreadPoolExecutor() as threads:
        changes, answers = threads.submit(change_the_file), set()
        while not changes.done():
            answers.add(server.recommend(**request).content)
        changes.result()
    assert answers == {old, new}
    assert server.recommend(**request).content == old
    assert swaps(server, "failed") == server.log.count("Still serving the previous model") >= 3


def test_neither_heavy_requests_nor_loading_stall_the_others(gated, own_file, other_model, tmp_path):
    history = [{"poi": "p1", "time": "2024-01-01"}] * 1000
    for path, body in (
        ("/v1/recommend", HELD | {"history": history}),
        ("/v1/recommend", HELD | {"k": 1000}),
        ("/v1/recommend/batch", {"requests": [HELD]}),
    ):
        with held(gated, tmp_path, lambda path=path, body=body: gated.post(path, json=body)) as heavy:
            assert gated.recommend(city="Lisbon").status_code == 200
            assert gated.recommend(city="Lisbon", k=1000).status_code == 200
            assert not heavy.done()
        assert heavy.result().status_code == 200

    with held(gated, tmp_path, lambda: other_model.save(own_file)):
        assert gated.recommend(city="Lisbon").status_code == 200
        assert decay(gated) == 60
    gated.wait_for(lambda: decay(gated) == 1)


def test_a_failure_is_logged_without_its_message(gated):
    request = {"city": "Lisbon", "user": "u17", "near": {"lat": 2, "lon": 2}}
    for reply in (gated.recommend(**request), gated.post("/v1/recommend/batch", json={"requests": [request]})):
        assert (reply.status_code, reply.json()["field"]) == (500, None)
    gated.wait_for(lambda: gated.log.count("failed with KeyError") == 2)
    assert "u17" not in gated.log
    assert gated.recommend(city="Lisbon").status_code == 200


def is_closed(server):
    with socket.socket() as probe:
        return probe.connect_ex(server.address) != 0


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_lets_requests_finish_and_exits_quietly(gated, tmp_path, stop):
    with held(gated, tmp_path, lambda: gated.recommend(**HELD, k=1000)) as unfinished:
        gated.process.send_signal(stop)
        gated.wait_for(lambda: is_closed(gated))
    assert unfinished.result().status_code == 200
    assert (gated.process.wait(60), gated.log) == (0, "")


def workers_of(server):
    return [child for child in psutil.Process(server.process.pid).children() if "spawn_main" in str(child.cmdline())]


def test_workers_share_the_load_the_metrics_and_each_swap(start, own_file, other_model, tmp_path, run):
    (scratch := tmp_path / "scratch").mkdir()
    server = start("--workers=2", TMPDIR=str(scratch))
    for _ in range(40):
        assert server.post("/v1/recommend", json={"city": "Lisbon"}, headers=CLOSE).status_code == 200
    server.wait_for(lambda: server.metric("uptdnet_requests_total", route="/v1/recommend") == 40)
    if sys.platform == "linux":
        assert len({server.get("/v1/model", headers=CLOSE).json()["loaded"] for _ in range(40)}) == 2
    assert "Cannot listen" in run("serve", own_file, "--workers=2", "--port", server.address[1]).stderr

    other_model.save(own_file)
    server.wait_for(lambda: swaps(server, "done") == 2)
    assert {decay(server) for _ in range(20)} == {1}

    workers = workers_of(server)
    server.process.terminate()
    assert server.process.wait(60) == 0
    assert [worker.is_running() for worker in workers] == [False, False]
    assert list(scratch.iterdir()) == []
    assert "Traceback" not in server.log


def test_a_lost_worker_and_a_broken_file_do_not_stop_the_rest(start, own_file, tmp_path):
    server = start("--workers=2", TMPDIR=str(tmp_path))
    own_file.write_bytes(b"broken")
    workers_of(server)[0].kill()
    server.wait_for(lambda: "This worker cannot start" in server.log)
    for _ in range(10):
        assert httpx.post(f"{server.url}/v1/recommend", json={"city": "Lisbon"}, trust_env=False).status_code == 200
    server.process.kill()
    server.wait_for(lambda: is_closed(server))


def test_the_next_server_removes_the_folder_of_a_killed_one(start, tmp_path):
    killed = start("--workers=2", TMPDIR=str(tmp_path))
    (left,) = tmp_path.glob(".uptdnet-*.folder")
    killed.process.kill()
    killed.wait_for(lambda: is_closed(killed))
    start("--workers=2", TMPDIR=str(tmp_path))
    assert not left.exists()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--host=0.0.0.0"], "Set UPTDNET_TOKEN"),
        (["--port={busy}"], "Address already in use. Choose another --port"),
        (["--port=0"], "no model file"),
        (["--port=0", "--workers=2"], "no model file"),
    ],
)
def test_a_start_that_cannot_work_gives_one_message(run, server, tmp_path, options, words):
    options = [option.format(busy=server.address[1]) for option in options]
    done = run("serve", tmp_path / "missing.uptd", *options, env=os.environ | {"UPTDNET_TOKEN": " "})
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert words in done.stderr
