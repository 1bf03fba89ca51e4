import socket
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count, islice
from operator import mul
from threading import Thread

import pytest

import uptdnet
from uptdnet.parallel import spread


def test_without_a_cluster_tasks_run_here_in_order_and_only_when_asked_for():
    tasks = count()
    assert list(islice(spread(mul, 3, tasks), 4)) == [0, 3, 6, 9]
    assert next(tasks) == 4


def test_without_ray_the_message_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(uptdnet.UptdnetError, match=r'pip install ".\[ray\]"'), uptdnet.cluster("auto"):
        pass


def test_rays_own_variable_cannot_start_a_cluster(monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "local")
    monkeypatch.setattr("ray.init", lambda *_, **__: pytest.fail("it called Ray"))
    with pytest.raises(uptdnet.UptdnetError, match="RAY_ADDRESS"), uptdnet.cluster("auto"):
        pass


@pytest.mark.parametrize(
    "address", ["", "localhost", "127.0.0.1:", ":1", "127.0.0.1:port", "127.0.0.1:70000", "ray://127.0.0.1:1", "[::1"]
)
def test_a_malformed_address_is_refused_before_anything_is_contacted(address, monkeypatch):
    monkeypatch.setattr(socket, "create_connection", lambda *_: pytest.fail("it tried to connect"))
    with pytest.raises(uptdnet.UptdnetError, match="local, auto or HOST:PORT"), uptdnet.cluster(address):
        pass


def test_an_address_that_does_not_answer_gets_one_message(run, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
    done = run("recommend", tmp_path / "model.uptd", "--city", "Lisbon", "--cluster", address)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith(f"Error: No cluster answers at {address}")
    assert len(done.stderr.splitlines()) == 1


def test_a_port_of_something_else_is_told_from_a_cluster():
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        Thread(target=server.handle_request, daemon=True).start()
        address = f"127.0.0.1:{server.server_port}"
        with pytest.raises(uptdnet.UptdnetError, match="not Ray's head"), uptdnet.cluster(address):
            pass


def test_the_commands_with_independent_work_take_a_cluster():
    from typer.main import get_command

    from uptdnet.cli import app

    commands = get_command(app).commands
    takers = {name for name, command in commands.items() if any(each.name == "cluster" for each in command.params)}
    assert takers == {"fit", "evaluate", "plan", "recommend", "reproduce", "tune"}
