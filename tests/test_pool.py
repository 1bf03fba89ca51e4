"""What is particular to `cluster("local")`. What it shares with Ray is in test_cluster.py."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from itertools import count, islice
from operator import mul

import psutil
import pytest

import uptdnet
from uptdnet.distributed import pool
from uptdnet.parallel import spread

SCRIPT = """
import sys
sys.modules["ray"] = None
import numpy as np
import uptdnet

class Mine(uptdnet.Model):
    def learn(self, log, options):
        print("learning")
        return {"popularity": np.log1p(log.visitors)}

    def score(self, query):
        return query.with_extras(self.state["popularity"][query.span], 0)

print("started")
log = uptdnet.read_checkins(uptdnet.synthetic_checkins(users=60, places=120, cities=2, checkins=3600))
with uptdnet.cluster("local"):
    models = uptdnet.evaluate(log, [Mine, "popular"])["models"]
print(models["mine"]["mrr"] == models["popular"]["mrr"])
"""
BUSY = """
import pathlib, sys, time
from uptdnet.cli.cluster import on_cluster
from uptdnet.parallel import spread

def work(mark, _):
    mark.touch()
    time.sleep(600)

try:
    on_cluster(lambda: list(spread(work, pathlib.Path(sys.argv[1]), range(4))))(cluster="local")
except KeyboardInterrupt:
    pass
"""


def pid(*_):
    return os.getpid()


@pytest.fixture
def cores(monkeypatch):
    return lambda number: monkeypatch.setattr(pool, "cpu_count", lambda: number)


def test_a_script_needs_no_ray_and_no_guard_and_may_define_its_model(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    done = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("started\nTrue\n", "")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_worker_and_no_data_outlive_the_caller(tmp_path, stop):
    (scratch := tmp_path / "scratch").mkdir()
    options = {"env": os.environ | {"TMPDIR": str(scratch)}, "stderr": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen([sys.executable, "-c", BUSY, tmp_path / "busy"], **options) as caller:
        while not (tmp_path / "busy").exists():
            assert caller.poll() is None
            time.sleep(0.05)
        started = psutil.Process(caller.pid).children(recursive=True)
        assert not [each for process in started for each in process.net_connections()]
        assert [each.stat().st_mode & 0o777 for each in scratch.glob("*.folder")] == [0o700]
        caller.send_signal(stop)
        errors = caller.communicate(timeout=60)[1]  # The pipe ends when the last worker does.
    assert not [each for each in scratch.iterdir() if each.is_dir() or each.stat().st_size]
    assert stop == signal.SIGKILL or (errors, list(scratch.iterdir())) == (b"", [])


def test_results_must_be_taken_inside_the_block():
    environment = dict(os.environ)
    with uptdnet.cluster("local"):
        unfinished = spread(mul, 2, range(9))
        assert next(unfinished) == 0
    with pytest.raises(uptdnet.UptdnetError, match="cluster is closed"):
        next(unfinished)
    assert dict(os.environ) == environment
    assert set(spread(pid, None, range(2))) == {os.getpid()}


def test_workers_may_be_killed_at_any_moment_while_large_values_travel(cores, monkeypatch):
    cores(2)
    monkeypatch.setattr(pool, "RETRIES", 100)
    tasks = [bytes([number]) * 4_000_000 for number in range(24)]
    with uptdnet.cluster("local"):
        for number, (worker, result) in enumerate(spread(lambda _, task: (os.getpid(), task), None, tasks)):
            assert result == tasks[number]
            with suppress(ProcessLookupError):
                os.kill(worker, signal.SIGKILL)


def test_a_stream_begins_here_and_moves_to_the_workers(cores):
    cores(3)
    with uptdnet.cluster("local"):
        results = spread(lambda _, task: time.sleep(0.01) or (task, os.getpid()), None, count())
        for expected, (task, where) in enumerate(results):
            assert task == expected
            if where != os.getpid():
                break
        assert task > 0
        assert [each for each, _ in islice(results, 20)] == list(range(task + 1, task + 21))


def test_on_one_core_a_stream_stays_here(cores):
    cores(1)
    with uptdnet.cluster("local"):
        assert set(spread(pid, None, iter(range(99)))) == {os.getpid()}


def test_a_worker_has_one_thread(monkeypatch):
    def threads(*_):
        import numpy  # noqa: F401
        from threadpoolctl import threadpool_info

        return {each["num_threads"] for each in threadpool_info()}

    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    with uptdnet.cluster("local"):
        assert list(spread(threads, None, range(2))) == [{1}, {1}]


def test_gpus_are_dealt_out(cores, monkeypatch):
    cores(8)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(uptdnet.UptdnetError, match="no GPU"), uptdnet.cluster("local", gpus=1):
        pass
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    assert [each["CUDA_VISIBLE_DEVICES"] for each in pool._environments(0.5)] == ["3", "5", "3", "5"]
