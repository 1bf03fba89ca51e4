"""A table of requests gets the lists that each would get alone."""

import polars as pl
import pytest

import uptdnet
from uptdnet import UptdnetError

TIME = "2025-03-01T12:00:00"
SENT = [{"poi": "mine", "time": "2025-03-01T11:00:00", "lat": 38.72, "lon": -9.14}]
REQUESTS = [
    {"user": "u1", "city": "Madrid", "k": 3},
    {"user": "u2", "city": "Atlantis"},
    {"user": None, "city": "Lisbon", "kinds": ["food"]},
    {"user": "u3", "city": "Lisbon", "categories": ["none such"]},
    {"user": "u4", "city": "Lisbon", "mode": "predict", "k": 500, "history": SENT},
]


@pytest.fixture(scope="module")
def model(log):
    return uptdnet.fit(log, "habit")


@pytest.mark.parametrize("kind", [lambda each: each, pl.DataFrame.to_pandas, pl.DataFrame.to_arrow])
def test_each_row_gets_its_own_list_or_error(model, kind):
    found = model.recommend_table(kind(pl.DataFrame(REQUESTS).with_columns(pl.col("k").fill_null(10))), time=TIME)
    assert found.columns == ["request", "user", "city", "rank", "place", "score", "error"]
    expected = []
    for number, answer in enumerate(model.recommend_many(each | {"time": TIME} for each in REQUESTS)):
        if isinstance(answer, UptdnetError):
            expected.append((number, None, None, None, str(answer)))
        else:
            expected += [(number, rank, each.poi, each.score, None) for rank, each in enumerate(answer, 1)]
    assert found.drop("user", "city").rows() == expected and "mine" in found["place"]


def test_a_table_may_name_its_requests_and_give_positions(model):
    requests = pl.DataFrame({"request": ["b", "a"], "lat": [38.72, 40.42], "lon": [-9.14, -3.7]})
    found = model.recommend_table(requests, time=TIME, k=1)
    alone = [model.recommend(near={"lat": lat, "lon": lon}, time=TIME, k=1)[0].poi for _, lat, lon in requests.rows()]
    assert found["request", "place"].rows() == list(zip("ba", alone, strict=True))
    assert model.recommend_table(requests.clear()).is_empty()
    with pytest.raises(UptdnetError, match=r"no field 'users'\. The nearest: user"):
        model.recommend_table(requests.with_columns(users=1))


def test_one_command_gives_every_user_a_list(model, log, run, tmp_path):
    model.save(path := tmp_path / "model.uptd")
    done = run("recommend", path, "--every-user", "-k2", f"--time={TIME}", "--output", tmp_path / "mail.parquet")
    found = pl.read_parquet(tmp_path / "mail.parquet")
    assert done.returncode == 0 and found["user"].unique(maintain_order=True).to_list() == log.users.ids
    city = log.places.cities[log.city[log.span(0)][-1]]
    assert found["place"][:2].to_list() == [
        e.poi for e in model.recommend(user=log.users[0], city=city, time=TIME, k=2)
    ]

    pl.DataFrame(REQUESTS[:2]).write_parquet(requests := tmp_path / "requests.parquet")
    done = run("recommend", path, "--requests", requests, "--output", tmp_path / "mail.parquet")
    assert done.returncode == 1 and "Atlantis" in done.stderr and len(pl.read_parquet(tmp_path / "mail.parquet")) == 4
    assert "would overwrite" in run("recommend", path, "--requests", requests, "--output", requests).stderr
