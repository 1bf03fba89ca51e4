"""The store, on SQLite and on PostgreSQL."""

import shutil
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

import uptdnet
from uptdnet import UptdnetError
from uptdnet.data.stored import fingerprint
from uptdnet.live.store import FORMAT, Store

ASK = {"city": "Madrid", "time": "2025-04-01T12:00:00Z", "mode": "checkin", "k": 1000}
ANN = {"user": "ann@example.org", "poi": "cafe", "time": "2025-03-01T12:00:00Z", "lat": 40.42, "lon": -3.7}
FORMATS = Path(__file__).with_name("formats")


@pytest.fixture(scope="module")
def model_file(log, tmp_path_factory):
    uptdnet.fit(log, "habit").save(path := tmp_path_factory.mktemp("model") / "model.uptd")
    return path


def connect(store):
    return closing(psycopg.connect(store, autocommit=True) if "://" in store else sqlite3.connect(store))


def rows_in(store, table):
    with connect(store) as connection:
        return connection.execute(f"SELECT * FROM uptdnet_{table}").fetchall()


def test_what_one_writes_another_reads_and_a_repeat_adds_nothing(model_file, store):
    one, other = (uptdnet.load(model_file, store=store) for _ in range(2))
    text = "Robert'); DROP TABLE uptdnet_checkins; -- 100% ? %s"
    for _ in range(2):
        one.observe([ANN | {"category": "Café", "name": text}])
        one.update_places([{"poi": "p61", "closed": True}, {"poi": "cafe", text: text}])
    assert other.refresh().recommend(ASK, user=ANN["user"]) == one.recommend(ASK, user=ANN["user"])
    assert [each.name for each in other.recommend(ASK, where={text: text})] == [text]
    assert not other.recommend(ASK, candidates=["p61"]).recommendations
    assert len(rows_in(store, "checkins")) == 1


def test_a_refit_takes_in_the_store_and_a_rollback_loses_nothing(model_file, store, log, tmp_path):
    uptdnet.load(model_file, store=store).observe([ANN])
    uptdnet.fit(uptdnet.read_checkins(log, store=store), "habit").save(newer := tmp_path / "newer.uptd")
    assert uptdnet.load(newer).recommend(ASK, user=ANN["user"]).checkins == 1
    # The older model knows neither this user nor the place.
    uptdnet.load(newer, store=store).observe([{"user": "bo", "poi": "cafe", "time": "2025-03-02T12:00:00Z"}])
    logs = [uptdnet.load(each, store=store).log for each in (model_file, newer)]
    assert (len(logs[0]), fingerprint(logs[0])) == (len(log) + 2, fingerprint(logs[1]))


def test_a_model_fitted_with_one_store_skips_nothing_of_another(model_file, make_store, log, tmp_path):
    first, second = make_store(), make_store()
    uptdnet.load(model_file, store=second).observe([ANN | {"user": "bo"}])
    uptdnet.load(model_file, store=first).observe([ANN])
    uptdnet.fit(uptdnet.read_checkins(log, store=first), "habit").save(tmp_path / "newer.uptd")
    assert len(uptdnet.load(tmp_path / "newer.uptd", store=second).log) == len(log) + 2


def test_forgetting_outlasts_a_restart_a_late_write_and_a_refit_from_an_old_export(
    model_file, store, travellers, run, tmp_path
):
    model, unaware = (uptdnet.load(model_file, store=store) for _ in range(2))
    model.observe([ANN, ANN | {"user": "u0"}])
    for user in "u0", ANN["user"]:
        model.forget(user)
    unaware.observe([ANN])
    assert rows_in(store, "checkins") == []
    assert "u0" not in str(rows_in(store, "forgotten"))
    travellers.write_csv(tmp_path / "export.csv")
    done = run("fit", tmp_path / "export.csv", "--model=habit", "--store", store, "--output", tmp_path / "new.uptd")
    assert done.returncode == 0, done.stderr
    never = uptdnet.read_checkins(travellers.filter(travellers["user"] != "u0"))
    for each in unaware, uptdnet.load(model_file, store=store), uptdnet.load(tmp_path / "new.uptd"):
        assert fingerprint(each.log) == fingerprint(never)
    assert "no stored history" in run("recommend", model_file, "--city=Madrid", "--user=u0", "--store", store).stderr


def test_deletions_explain_a_far_smaller_log(model_file, make_store, travellers, run, tmp_path):
    store, output = make_store(), shutil.copy(model_file, tmp_path)
    travellers.filter(travellers["user"].is_in([f"u{n}" for n in range(10)])).write_csv(tmp_path / "export.csv")
    refit = "fit", tmp_path / "export.csv", "--model=habit", "--store", store, "--output", output
    assert "--force" in run(*refit).stderr
    model = uptdnet.load(model_file, store=store)
    for number in range(10, 60):
        model.forget(f"u{number}")
    assert run(*refit).returncode == 0


def test_the_files_are_private_and_keep_no_trace_of_a_forgotten_id(model_file, make_store):
    model = uptdnet.load(model_file, store=(store := make_store()))
    model.observe([ANN, ANN | {"user": "bo@example.org"}])
    model.forget(ANN["user"])
    files = list(Path(store).parent.iterdir())
    assert [stat.S_IMODE(each.stat().st_mode) for each in files] == [0o600] * 3
    content = b"".join(each.read_bytes() for each in files)
    assert (b"ann@" in content, b"bo@" in content) == (False, True)


def test_replicas_may_start_together_on_an_empty_database(postgres, tmp_path):
    for address in postgres.new_database(), tmp_path / "live.db":
        with ThreadPoolExecutor(4) as pool:
            stores = list(pool.map(lambda each: Store(each, create=True), [address] * 4))
        assert len({each.id for each in stores}) == 1


def test_a_newer_format_is_refused(model_file, store):
    with connect(store) as connection:
        connection.execute("UPDATE uptdnet_store SET format = format + 1")
        connection.commit()
    with pytest.raises(UptdnetError, match="newer than this uptdnet"):
        uptdnet.load(model_file, store=store)


def test_what_is_no_store_is_refused_and_left_alone(model_file, postgres, tmp_path):
    with connect(str(tmp_path / "app.db")) as connection:
        connection.execute("CREATE TABLE visits (id)")
    shutil.copy(model_file, tmp_path / "model.uptd")
    before = {each: (each.read_bytes(), each.stat().st_mtime_ns) for each in tmp_path.iterdir()}
    for name, words in ("app.db", "not a store"), ("model.uptd", "not a database"), ("no/live.db", "Cannot open"):
        with pytest.raises(UptdnetError, match=words):
            Store(tmp_path / name, create=True)
    for address in tmp_path / "misspelt.db", postgres.new_database():
        with pytest.raises(UptdnetError, match="There is no store"):
            uptdnet.load(model_file, store=address)
    assert before == {each: (each.read_bytes(), each.stat().st_mtime_ns) for each in tmp_path.iterdir()}


def test_no_message_shows_a_password(model_file, postgres, run):
    for password in "wrong-one", "wrong@one", "wrong/one", "wrong%one":
        done = run("serve", model_file, "--port=0", "--store", postgres.address().replace(postgres.password, password))
        assert (done.returncode, done.stderr.count("\n")) == (1, 1)
        assert "wrong" not in done.stderr


def test_a_store_of_each_format_opens_whole(model_file, tmp_path):
    for number in range(1, FORMAT + 1):
        with connect(store := str(tmp_path / f"{number}.db")) as connection:
            connection.executescript((FORMATS / f"{number}.sql").read_text())
        model = uptdnet.load(model_file, store=store)
        (cafe,) = model.recommend(ASK, user="ann", where={"price": 2})
        assert (cafe.name, cafe.categories, cafe.new) == ("La Nueva", ["Café", "Bar"], False)
        assert not model.recommend(ASK, user="u0").known_user
        assert not model.recommend(ASK, candidates=["p61"]).recommendations
