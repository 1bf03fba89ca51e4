import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright
from prometheus_client.parser import text_string_to_metric_families

import uptdnet
from uptdnet.server.served import warm_up

expect.set_options(timeout=30_000)
PATIENCE = 120
DESKTOP, PHONE = {"width": 1300, "height": 700}, {"width": 360, "height": 740}
MARKUP = '<img src=x onerror="window.injected=1">&amp;'
CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class Server:
    """A real server in its own process, with a client that holds its token."""

    def __init__(self, process, log_file, token):
        self.process, self._log_file = process, log_file
        line = next((line for line in process.stdout if line.startswith("Serving at")), None)
        assert line, self.log
        self.url = re.search(r"http://\S+", line)[0].replace("0.0.0.0", "127.0.0.1")
        self.address = httpx.URL(self.url).host, httpx.URL(self.url).port
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.client = httpx.Client(base_url=self.url, headers=headers, timeout=PATIENCE, trust_env=False)
        self.get, self.post = self.client.get, self.client.post

    @property
    def log(self):
        return self._log_file.read_text()

    def recommend(self, **request):
        return self.post("/v1/recommend", json=request)

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.get("/metrics").text)
        samples = [sample for family in families for sample in family.samples if sample.name == name]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def wait_for(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, self.log
            time.sleep(0.05)


@pytest.fixture(scope="session")
def running(tmp_path_factory):
    @contextmanager
    def running(*arguments, token="", **variables):
        log_file = tmp_path_factory.mktemp("server") / "stderr"
        with log_file.open("w") as stderr:
            process = subprocess.Popen(
                [sys.executable, *map(str, arguments)],
                stdout=subprocess.PIPE,
                stderr=stderr,
                text=True,
                env=os.environ | {"UPTDNET_TOKEN": token} | variables,
            )
        with process:
            try:
                server = Server(process, log_file, token)
                with server.client:
                    yield server
            finally:
                process.terminate()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(30)
                process.kill()

    return running


@pytest.fixture(scope="session")
def table(travellers):
    """The synthetic travellers, with private places and with markup in every kind of name."""
    lisbon = travellers.filter(city="Lisbon").row(0, named=True)
    home = {"poi": "private-home", "category": "Home (private)", "name": "private flat", "lat": 38.71}
    haunt = {"poi": "private-haunt", "category": "private club", "name": "private table", "lat": 38.72}
    retreat = home | {"poi": "private-retreat", "city": "Privateville", "lat": 41.0}
    marked = {
        "poi": f"../{MARKUP}",
        "city": f"City {MARKUP}",
        "category": f"Kind {MARKUP}",
        "name": MARKUP,
        "lat": 45.0,
    }
    visits = [("u0", home), ("u2", home), *[("u0", haunt)] * 3, ("u4", retreat), (MARKUP, marked)]
    visits += ("u1", marked), ("u3", marked)
    rows = [
        lisbon | place | {"user": user, "time": datetime(2025, 6, 1, tzinfo=UTC) + timedelta(hours=number)}
        for number, (user, place) in enumerate(visits)
    ]
    table = pl.concat([travellers, pl.DataFrame(rows, schema=travellers.schema)])
    return table.with_columns(kind=pl.when(name=MARKUP).then(pl.lit("sights")))


@pytest.fixture(scope="session")
def markup():
    return MARKUP


@pytest.fixture(scope="session")
def model(table):
    return uptdnet.fit(table, "habit")


@pytest.fixture(scope="session")
def model_file(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.uptd"
    model.save(path)
    warm_up(model)  # so that no server has to say that it is compiling
    return path


class _Tile(BaseHTTPRequestHandler):
    timeout = 1  # A browser opens connections that it never uses.

    def do_GET(self):
        self.server.asked.append((self.path, self.headers))
        self.send_response(self.server.status)
        self.send_header("Content-Type", "image/svg+xml")
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        if self.server.status == 200:
            self.wfile.write(b'<svg xmlns="http://www.w3.org/2000/svg" width="256" height="256"/>')

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="session")
def tiles():
    """A tile server on loopback. It answers once a test runs its `serve_forever`."""
    with HTTPServer(("127.0.0.1", 0), _Tile) as tiles:
        tiles.url, tiles.asked, tiles.status = f"http://127.0.0.1:{tiles.server_port}", [], 200
        yield tiles


@pytest.fixture(scope="session")
def server(running, model_file, tiles):
    streets = tiles.url + "/{z}/{x}/{y}.svg"
    with running("-m", "uptdnet", "serve", model_file, "--port=0", UPTDNET_TILES=streets) as server:
        yield server
        assert server.log == ""


@pytest.fixture(scope="session")
def token():
    return "correct-horse-battery-staple"


@pytest.fixture(scope="session")
def locked(running, model_file, token):
    """A server on every address, which therefore has a token."""
    with running("-m", "uptdnet", "serve", model_file, "--port=0", "--host=0.0.0.0", token=token) as server:
        yield server


@pytest.fixture
def own_file(model_file, tmp_path):
    return Path(shutil.copy(model_file, tmp_path))


@pytest.fixture
def start(running, own_file):
    """Start a server for one test, on `own_file`."""
    with ExitStack() as stack:
        yield lambda *options, **variables: stack.enter_context(
            running("-m", "uptdnet", "serve", own_file, "--port=0", *options, **variables)
        )


@pytest.fixture(scope="module")  # While it runs, Playwright has this thread's event loop.
def browser():
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if chromium is None:
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
        context = launched.new_context(timezone_id="Asia/Tokyo")
        context.new_page()  # It keeps the window open, since a new one costs more than most tests.
        yield context


class Page:
    """A browser's page, with the requests that it has made and the usual steps on the map."""

    def __init__(self, page):
        self._page, self.requests = page, []
        page.on("request", lambda request: self.requests.append(request))

    def __getattr__(self, name):
        return getattr(self._page, name)

    def settled(self):
        expect(self.locator("main")).to_have_attribute("aria-busy", "false")
        return self

    def texts(self, selector):
        return self.settled().locator(selector).all_text_contents()

    @property
    def sent(self):
        """The latest request for suggestions or a plan."""
        self.settled()
        return next(each for each in self.requests[::-1] if each.url.endswith(("/recommend", "/plan"))).post_data_json

    @property
    def listed(self):
        return self.texts("#results .place bdi")

    @property
    def trail(self):
        return self.texts("#trail bdi")

    def go(self, row):
        """Click a suggestion, and give its name."""
        name = self.listed[row]
        self.locator("#suggestions button").nth(row).click()
        self.settled()
        return name

    def pick(self, label, text):
        box = self.settled().get_by_role("combobox", name=label)
        box.fill(text)
        box.press("Enter")
        return self.settled()

    def tab_to(self, selector):
        for _ in range(60):
            self.keyboard.press("Tab")
            if self.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"Tab never reaches {selector}")


@pytest.fixture
def visit(browser):
    """Open a tab, and fail on any script error or breach of its policy."""
    faults = []

    def visit(server, path="/", phone=False):
        page = Page(browser.new_page())
        page.set_viewport_size(PHONE if phone else DESKTOP)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.goto(server.url + path)
        return page

    yield visit
    for page in browser.pages[1:]:
        page.close()
    assert faults == []
