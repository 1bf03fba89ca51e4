"""Clients and workers that stop half-way."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import pytest

GATED = Path(__file__).with_name("gated_server.py")
PATIENCE = 20  # less than any of the server's own limits, which would otherwise end these waits too
HEAD = b"POST /v1/recommend HTTP/1.1\r\nHost: localhost\r\n"
HEALTH = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
LARGE = json.dumps({"requests": [{"city": "Lisbon", "k": 100}] * 1000}).encode()
BATCH = b"POST /v1/recommend/batch HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%b" % (len(LARGE), LARGE)
BODIES = {
    "no body": HEAD + b"Content-Length: 99\r\n\r\n",
    "no chunk": HEAD + b"Transfer-Encoding: chunked\r\n\r\n",
    "half a body": HEAD + b"Content-Length: 99\r\n\r\n{",
}
OTHERS = {
    "nothing": b"",
    "half a head": HEAD,
    "half a second head": HEALTH + HEAD,
    "a refused body": HEAD + b"Origin: null\r\nContent-Length: 99999\r\n\r\n",
    "an unread response": BATCH,
}


@contextmanager
def stalled(server, starts):
    with ExitStack() as stack:
        clients = {name: stack.enter_context(socket.socket()) for name in starts}
        for name, client in clients.items():
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            client.settimeout(PATIENCE)
            client.connect(server.address)
            client.sendall(starts[name])
        yield clients


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


@pytest.fixture(scope="module")
def impatient(running, model_file):
    with running(GATED, model_file, BODY_SECONDS="1.5") as server:
        yield server
        assert server.log == ""


def holds(server, client):
    ports = {each.raddr.port for each in psutil.Process(server.process.pid).net_connections() if each.raddr}
    return client.getsockname()[1] in ports


def test_a_body_that_does_not_come_gets_408(impatient):
    with stalled(impatient, BODIES) as clients:
        assert {name: each.recv(12) for name, each in clients.items()} == dict.fromkeys(BODIES, b"HTTP/1.1 408")
    wait_for(lambda: impatient.metric("uptdnet_requests_total", status="408") == len(BODIES))


def test_a_silent_client_is_dropped(impatient):
    with stalled(impatient, BODIES | OTHERS) as clients:
        clients["an unread response"].recv(1)
        wait_for(lambda: not any(holds(impatient, each) for each in clients.values()))


@pytest.mark.parametrize(
    ("start", "drop"), [(HEAD + b"Cookie: ", b"a"), (HEALTH, b"\r\n"), (OTHERS["a refused body"], b" ")]
)
def test_a_trickle_does_not_keep_a_connection_open(impatient, start, drop):
    with stalled(impatient, {"trickle": start}) as clients, pytest.raises(ConnectionError):
        wait_for(lambda: clients["trickle"].sendall(drop))


def test_neither_a_busy_connection_nor_a_slow_answer_is_cut_short(running, own_file):
    body = json.dumps({"city": "Lisbon", "near": {"lat": 1, "lon": 1}, "k": 1000}).encode()
    starts = {"slow": HEAD + b"Content-Length: %d\r\n\r\n%b" % (len(body), body), "busy": b"", "silent": b""}
    with running(GATED, own_file, BODY_SECONDS="1") as server:
        own_file.with_name("gate").touch()
        with stalled(server, starts) as clients:
            for _ in range(20):
                clients["busy"].sendall(HEALTH)
                assert clients["busy"].recv(4096)
                time.sleep(0.2)
            assert clients["silent"].recv(1) == b""
            own_file.with_name("gate").unlink()
            assert clients["slow"].recv(12) == b"HTTP/1.1 200"


@pytest.mark.parametrize("workers", [1, 2])
def test_shutdown_waits_for_a_client_that_is_sending_and_for_no_other(start, workers):
    server, body = start(f"--workers={workers}"), b'{"city": "Lisbon"}'
    sending = {"sending": HEAD + b"Content-Length: %d\r\n\r\n" % len(body)}
    with stalled(server, BODIES | OTHERS | sending) as clients:
        clients["an unread response"].recv(1)
        server.process.terminate()
        for byte in body:
            time.sleep(0.25)
            clients["sending"].sendall(bytes([byte]))
        assert clients["sending"].recv(12) == b"HTTP/1.1 200"
        assert (server.process.wait(PATIENCE), server.log) == (0, "")


def workers_of(process):
    found = set()
    for child in psutil.Process(process.pid).children():
        with suppress(psutil.Error):
            found |= {child} if "spawn_main" in str(child.cmdline()) else set()
    return found


@pytest.mark.parametrize("gate", ["import-gate", "gate"])
def test_a_worker_that_dies_while_starting_is_replaced_and_holds_up_no_signal(running, own_file, gate):
    waiting = own_file.with_name("waiting")
    with running(GATED, own_file, WORKERS="2") as server:
        own_file.with_name(gate).touch()
        victim, survivor = workers_of(server.process)
        try:
            for _ in range(2):
                victim.kill()
                victim.wait(PATIENCE)
                waiting.unlink(missing_ok=True)
                wait_for(waiting.exists)
                time.sleep(1)  # The supervisor is now waiting for this worker's answer.
                (victim,) = workers_of(server.process) - {survivor}
            assert server.recommend(city="Lisbon").status_code == 200
            server.process.terminate()
            assert (server.process.wait(PATIENCE), server.log) == (0, "")
            assert [victim.is_running(), survivor.is_running()] == [False, False]
        finally:
            own_file.with_name(gate).unlink()


@contextmanager
def starting(model_file, workers):
    """A server that has not got past its gate."""
    gate = model_file.with_name("gate" if workers == 1 else "import-gate")
    gate.touch()
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": os.environ | {"WORKERS": str(workers)}}
    with subprocess.Popen([sys.executable, GATED, model_file], text=True, **options) as process:
        try:
            wait_for(model_file.with_name("waiting").exists)
            yield process
        finally:
            gate.unlink(missing_ok=True)
            process.terminate()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("workers", [1, 2])
def test_a_signal_ends_a_start_quietly(own_file, workers, stop):
    with starting(own_file, workers) as process:
        process.send_signal(stop)
        assert (*process.communicate(timeout=PATIENCE), process.returncode) == ("", "", 0)


@pytest.mark.parametrize("which", [min, max])
def test_a_worker_that_dies_in_the_first_start_ends_it_with_a_message(own_file, which):
    with starting(own_file, 2) as process:
        which(workers_of(process), key=lambda worker: worker.pid).kill()
        output, errors = process.communicate(timeout=PATIENCE)
    assert (output, process.returncode) == ("", 1)
    assert "A worker could not start" in errors
