"""Real clusters: the local pool, and two Ray nodes with a core each, wholly on loopback."""

import json
import logging
import os
import secrets
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import suppress
from contextvars import Context
from functools import partial
from itertools import count, islice
from operator import mul, truediv
from uuid import uuid4

import cloudpickle
import numpy as np
import psutil
import pytest
import ray
from ray._private import ray_constants
from ray._private.node import Node
from ray.cluster_utils import Cluster
from threadpoolctl import threadpool_limits

import uptdnet
from uptdnet.distributed import pool, workers
from uptdnet.models.registry import DEFAULT_MODEL, make_model
from uptdnet.parallel import spread

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # Workers cannot import this file.


@pytest.fixture(scope="module")
def nodes():
    """Ray is kept on loopback, from contacting anyone, and away from the user's own token and folder."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_TMPDIR", folder)
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv(ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR, "0")
        patch.setattr(ray_constants, "ENABLE_RAY_CLUSTER", False)
        # Even with the dashboard and usage statistics off, this process would query clouds' metadata addresses.
        patch.setattr(Node, "start_api_server", lambda *_, **__: None)
        nodes = Cluster()
        nodes.earlier = set(psutil.Process().children(recursive=True))  # such as other tests' servers
        try:
            nodes.add_node(include_dashboard=False, _system_config={"health_check_period_ms": 500})
            nodes.add_node()
            yield nodes
        finally:
            nodes.shutdown()


def test_a_batch_from_the_command_line_prints_the_same_bytes(nodes, run, log, tmp_path):
    uptdnet.fit(log, "habit").save(tmp_path / "model.uptd")
    lines = [json.dumps({"user": f"u{n % 70}", "city": "Lisbon", "time": "2025-01-01", "k": n % 9}) for n in range(900)]
    arguments = "recommend", tmp_path / "model.uptd", "--requests", "-"
    alone, shared = (run(*arguments, *more, input="\n".join(lines)) for more in ([], ["--cluster", nodes.address]))
    assert len(alone.stdout.splitlines()) == 900
    assert (shared.returncode, shared.stdout) == (alone.returncode, alone.stdout)
    assert "Joining the cluster" in shared.stderr


def test_a_wrong_token_gets_a_message(nodes, run, tmp_path):
    environment = os.environ | {"RAY_AUTH_TOKEN": "not the one"}
    done = run("recommend", tmp_path / "model.uptd", "--cluster", nodes.address, env=environment)
    assert (done.returncode, done.stdout) == (1, "")
    assert "RAY_AUTH_TOKEN" in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr


def test_asking_for_gpus_that_are_not_there_does_not_wait_for_ever(nodes):
    with pytest.raises(uptdnet.UptdnetError, match="no GPU"), uptdnet.cluster(nodes.address, gpus=1):
        pass


def test_rays_news_of_a_dead_worker_stays_out_of_a_commands_results(nodes, tmp_path):
    script = """
import os, pathlib, sys, time
from uptdnet.cli.cluster import on_cluster
from uptdnet.cli.output import command_output, show
from uptdnet.parallel import spread

def die_once(mark, task):
    if task and not mark.exists():
        mark.touch()
        os._exit(1)
    time.sleep(2)
    return task

with command_output():
    on_cluster(lambda: show(str([*spread(die_once, pathlib.Path("mark").absolute(), [0, 1])])))(cluster=sys.argv[1])
"""
    done = subprocess.run([sys.executable, "-c", script, nodes.address], capture_output=True, text=True, cwd=tmp_path)
    assert done.stdout == "[0, 1]\n"
    assert "worker died" in done.stderr


def node():
    return ray.get_runtime_context().get_node_id()


def meet(folder, _):
    """Hold this core until a task has reached the other node too."""
    (folder / node()).touch()
    deadline = time.monotonic() + 60
    while len(list(folder.iterdir())) < 2 and time.monotonic() < deadline:
        time.sleep(0.02)
    return node()


def die_once(mark, function, shared, task):
    result = function(shared, task)
    with suppress(FileExistsError):
        mark.touch(exist_ok=False)
        os.kill(os.getpid(), signal.SIGKILL)
    return result


class Stamped:
    """Gets a new stamp each time it is unpickled."""

    def __reduce__(self):
        return uuid4, ()


def untimed(figures):
    if not isinstance(figures, dict):
        return figures
    return {key: untimed(value) for key, value in figures.items() if not key.endswith("seconds")}


def fitting(log, folder):
    uptdnet.fit(log, "uptdnet", epochs=1).save(folder / "model.uptd")
    return (folder / "model.uptd").read_bytes()


def fitting_in_partitions(log, folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("uptdnet.models.plus.partitions._WHOLE_LOG", 0)
        patch.setattr("uptdnet.models.plus.partitions._ROWS", 1)
        uptdnet.fit(log, steps=20).save(folder / "model.uptd")
    return (folder / "model.uptd").read_bytes()


def evaluating(log, folder):
    return untimed(uptdnet.evaluate(log, [make_model(DEFAULT_MODEL, steps=20), make_model("uptdnet", epochs=1)]))


def recommending(log, folder):
    model = Context().run(uptdnet.fit, log, steps=20)
    requests = [{"user": f"u{n % 70}", "city": "Madrid", "time": "2025-01-01", "k": n % 9} for n in range(600)]
    return [each.to_dict() for each in model.recommend_many(requests)]


def reproducing(log, folder):
    return untimed(
        uptdnet.reproduce(log, folder / uuid4().hex, ["habit", "flashback"], seeds=2, settings={"epochs": 1})
    )


def tuning(log, folder):
    return uptdnet.tune(log, "habit", trials=6)


class AnyCluster:
    """What holds for every kind of cluster."""

    def test_results_keep_their_order_when_later_tasks_end_first(self):
        waits = [0.3, 0, 0.1, 0, 0]
        assert list(spread(lambda _, task: time.sleep(waits[task]) or task, None, range(5))) == [0, 1, 2, 3, 4]

    def test_an_endless_stream_is_read_only_a_little_ahead(self):
        tasks = count()
        assert list(islice(spread(mul, 3, tasks), 30)) == list(range(0, 90, 3))
        assert next(tasks) < 50

    def test_a_stream_that_breaks_still_gives_the_results_before_the_break(self):
        results = spread(mul, 2, map(int, ["1", "2", "three", "4"]))
        assert [next(results), next(results)] == [2, 4]
        with pytest.raises(ValueError, match="three"):
            next(results)

    def test_the_shared_value_is_rebuilt_once_a_worker_and_never_outlives_its_tasks(self):
        first, second = (set(spread(lambda stamp, _: (os.getpid(), stamp), Stamped(), range(20))) for _ in range(2))
        assert len(first) == len(dict(first))
        assert not first & second

    def test_arrays_stay_writable_both_ways(self):
        large = np.zeros(100_000)
        for flags, array in spread(lambda a, b: ((a.flags.writeable, b.flags.writeable), a + b), large, [large] * 2):
            assert (*flags, array.flags.writeable) == (True, True, True)

    def test_a_workers_own_spread_runs_in_place(self):
        def nested(*_):
            return set(spread(lambda *_: os.getpid(), None, range(3))) == {os.getpid()}

        assert list(spread(nested, None, range(3))) == [True] * 3

    def test_a_lone_task_spreads_its_own_work(self):
        (inner,) = spread(lambda *_: set(spread(lambda *_: os.getpid(), 0, "ab")) | {os.getpid()}, 0, [0])
        assert os.getpid() in inner and len(inner) > 1

    def test_errors_come_back_as_themselves(self):
        def refuse(_, task):
            raise uptdnet.UptdnetError(f"No {task}.", "city")

        with pytest.raises(uptdnet.UptdnetError) as caught:
            list(spread(refuse, None, ["Atlantis", "Utopia"]))
        assert type(caught.value) is uptdnet.UptdnetError
        assert caught.value.to_dict() == {"error": "No Atlantis.", "field": "city"}
        with pytest.raises(ZeroDivisionError, match="On a worker"):
            list(spread(truediv, 1, [1, 0]))

    def test_a_task_that_always_kills_its_worker_ends_in_a_message(self):
        results = spread(lambda _, task: time.sleep(1) if task else os.kill(os.getpid(), signal.SIGKILL), None, [1, 0])
        assert next(results) is None
        with pytest.raises(uptdnet.UptdnetError, match="could not finish a task"):
            next(results)

    def test_warnings_reach_the_user(self, travellers, caplog):
        with caplog.at_level(logging.WARNING, "uptdnet"):
            uptdnet.evaluate(travellers.drop("category"), ["popular", make_model("uptdnet", epochs=1)])
        assert caplog.text.count("similarity loss is off") == 1
        with pytest.warns(RuntimeWarning, match="mind this"):
            list(spread(warnings.warn, "mind this", [RuntimeWarning] * 2))

    @pytest.mark.parametrize("job", [fitting, fitting_in_partitions, evaluating, recommending, reproducing, tuning])
    def test_the_same_results_as_one_process_though_a_worker_is_killed(self, job, log, tmp_path, monkeypatch):
        with threadpool_limits(2):  # Workers have one thread.
            alone = Context().run(job, log, tmp_path)  # An empty context knows of no cluster.
        mark, unharmed = tmp_path / "killed", workers.Workers._sharing
        monkeypatch.setattr(
            workers.Workers,
            "_sharing",
            lambda self, work, shared: unharmed(self, partial(die_once, mark, work), shared),
        )
        assert job(log, tmp_path) == alone
        assert mark.exists()


class TestOnTwoNodes(AnyCluster):
    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def joined(cls, nodes):
        with uptdnet.cluster(nodes.address):
            yield

    def test_these_nodes_keep_to_loopback(self, nodes):
        assert list(spread(mul, 2, range(2))) == [0, 2]
        ends = set()
        for process in {psutil.Process(), *psutil.Process().children(recursive=True)} - nodes.earlier:
            with suppress(psutil.NoSuchProcess):
                assert not [word for word in process.cmdline() if word.endswith("dashboard.py")]
                ends |= {end.ip for each in process.net_connections() for end in (each.laddr, each.raddr) if end}
        assert {each.removeprefix("::ffff:") for each in ends} == {"127.0.0.1"}

    def test_both_nodes_work(self, tmp_path):
        assert len(set(spread(meet, tmp_path, range(4)))) == 2

    def test_code_that_a_worker_lacks_is_named(self, tmp_path, monkeypatch):
        (tmp_path / "only_here.py").write_text("def first(shared, task):\n    return shared\n")
        monkeypatch.syspath_prepend(tmp_path)
        with pytest.raises(uptdnet.UptdnetError, match=r"only_here.*every node"):
            list(spread(__import__("only_here").first, None, range(2)))

    def test_a_worker_with_another_version_is_refused(self, monkeypatch):
        monkeypatch.setattr("uptdnet.distributed.workers.__version__", "0.0.1")
        with pytest.raises(uptdnet.UptdnetError, match=r"Install 0\.0\.1"):
            list(spread(mul, 1, range(2)))

    def test_an_open_connection_is_shared_and_left_open(self, nodes):
        with pytest.raises(uptdnet.UptdnetError, match="address auto"), uptdnet.cluster(nodes.address):
            pass
        with uptdnet.cluster("auto"):
            assert list(spread(mul, 2, range(2))) == [0, 2]
        assert list(spread(mul, 3, range(2))) == [0, 3]

    def test_a_whole_node_may_be_lost(self, nodes, tmp_path):
        def task_of(folder, task):
            meet(folder, task)
            time.sleep(0.1)
            return task

        results = spread(task_of, tmp_path, range(20))
        assert next(results) == 0
        nodes.remove_node(*nodes.worker_nodes, allow_graceful=False)
        assert list(results) == list(range(1, 20))


class TestOnThisMachine(AnyCluster):
    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def joined(cls):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(pool, "cpu_count", lambda: 2)
            patch.setattr(pool.Pool, "spread", workers.Workers.spread)  # Streams too go straight to the workers.
            with uptdnet.cluster("local"):
                yield
