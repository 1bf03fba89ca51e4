"""`observe`, `update_places` and `forget`, without a store."""

import pickle
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import uptdnet
from uptdnet import UptdnetError
from uptdnet.data.stored import fingerprint
from uptdnet.live import records
from uptdnet.live.changes import NothingAccepted

LATER = datetime(2025, 3, 1, 12, tzinfo=UTC)
ASK = {"city": "Madrid", "time": "2025-04-01T12:00:00Z", "mode": "checkin", "k": 1000}
CAFE = {"poi": "cafe", "lat": 40.42, "lon": -3.7, "category": "Café", "name": "La Nueva"}
NEW_PLACES = {
    "cafe": CAFE,
    "flat": {"poi": "flat", "lat": 40.43, "lon": -3.71, "category": "Home (private)"},
    "spot": {"poi": "spot", "lat": 38.73, "lon": -9.15, "city": "Lisbon"},
    "louvre": {"poi": "louvre", "lat": 48.86, "lon": 2.34, "category": "Art Museum; Monument"},
}


@pytest.fixture(scope="module")
def small(travellers):
    """Twelve users, and someone who has been everywhere."""
    everywhere = travellers.unique("poi", keep="first", maintain_order=True).with_columns(user=pl.lit("guide"))
    return pl.concat([travellers.filter(pl.col("user").is_in([f"u{number}" for number in range(12)])), everywhere])


@pytest.fixture(scope="module")
def weights(log):
    return uptdnet.fit(log, epochs=2).model


@pytest.fixture
def model(weights, log):
    return uptdnet.Recommender(weights, log)


def visit(user, place, minutes=0):
    place = {"poi": place} if isinstance(place, str) else place
    return place | {"user": user, "time": (LATER + timedelta(minutes=minutes)).isoformat()}


def listed(model, **fields):
    return [each.poi for each in model.recommend(ASK | fields)]


users = st.sampled_from(["u0", "u1", "u2", "ann", "bo"])
places = st.sampled_from([*NEW_PLACES.values(), "p0", "p61", "p62"])
writes = st.lists(
    st.tuples(st.just("observe"), st.lists(st.tuples(users, places, st.integers(0, 6)), min_size=1, max_size=6))
    | st.tuples(st.just("close"), st.tuples(st.sampled_from(["p0", "p61"]), st.booleans()))
    | st.tuples(st.just("list"), st.sampled_from(["cafe", "spot"]))
    | st.tuples(st.just("forget"), users)
    | st.tuples(st.just("ask"), st.none()),
    max_size=8,
)


@settings(max_examples=25)
@given(writes=writes, stored=st.booleans())
@example([("observe", [("ann", CAFE, 2), ("ann", CAFE, 0)]), ("ask", None), ("observe", [("ann", CAFE, 1)])], True)
@example([("observe", [("u0", CAFE, 0)]), ("ask", None), ("observe", [("bo", CAFE, 0)]), ("forget", "u0")], False)
def test_after_any_writes_answers_are_those_of_an_index_built_from_scratch(
    weights, small, make_store, tmp_path_factory, writes, stored
):
    options = {"columns": {"city": "city", "name": "name"}, "max_rejected": 1}
    model = uptdnet.Recommender(weights, uptdnet.read_checkins(small, **options))
    if stored:
        model.save(path := tmp_path_factory.mktemp("model") / "model.uptd")
        model = uptdnet.load(path, store=(store := make_store()))
    rows, table, closed, gone = [], {}, {}, set()
    for action, what in writes:
        if action == "observe":
            if fresh := [visit(user, place, 8 * step) for user, place, step in what if user not in gone]:
                rows += fresh
                model.observe(fresh, crowd=len(rows) % 2)
        elif action == "close":
            closed[what[0]] = what[1]
            model.update_places([{"poi": what[0], "closed": what[1]}])
        elif action == "list":
            table[what] = NEW_PLACES[what]
            model.update_places([NEW_PLACES[what]])
        elif action == "forget":
            gone.add(what)
            model.forget(what)
        else:
            model.recommend(ASK)

    whole = pl.concat(
        [small.with_columns(pl.col("time").dt.to_string("iso")), pl.DataFrame(rows)], how="diagonal_relaxed"
    )
    whole = whole.filter(~pl.col("user").is_in(gone)).with_columns(
        closed=pl.col("poi").replace_strict(closed, default=None, return_dtype=pl.Boolean)
    )
    scratch = uptdnet.read_checkins(whole, places=[pl.DataFrame([each]) for each in table.values()], **options)
    for live in [model.refresh(), *([uptdnet.load(path, store=store)] if stored else [])]:
        assert fingerprint(live.log) == fingerprint(scratch)
        for request in ASK | {"user": "u0"}, ASK | {"user": "ann", "mode": "suggest", "k": 10}:
            expected = uptdnet.Recommender(weights, scratch).recommend(request)
            assert live.recommend(request).recommendations == expected.recommendations


@pytest.mark.parametrize("place", ["p61", CAFE])
def test_a_check_in_counts_for_its_user_before_the_index_is_rebuilt(model, place):
    log, checkin = model.log, visit("ann", place)
    model.observe([checkin], crowd=False)
    answer = model.recommend(ASK, user="ann")
    assert model.log is log
    assert (answer.known_user, answer.checkins, answer.basis, answer.notes) == (True, 1, "stored history", [])
    sent = model.recommend(ASK, history=[{key: value for key, value in checkin.items() if key != "user"}])
    assert answer.recommendations == sent.recommendations
    assert "cafe" not in listed(model, user="u1")


@pytest.mark.parametrize("crowd", [False, True])
def test_a_check_in_from_a_clock_that_is_a_little_ahead_counts(model, crowd):
    model.observe([{"user": "ann", "poi": "p61", "time": datetime.now(UTC) + timedelta(minutes=2)}], crowd=crowd)
    assert "p61" not in listed(model, user="ann", time=None, new_only=True)


def test_a_new_place_is_told_of_by_the_privacy_rule(model):
    bare, flat = {"poi": "bare", "lat": 40.4, "lon": -3.7}, NEW_PLACES["flat"]
    for count, user in enumerate(["ann", "bo", "cy"], 1):
        model.observe([visit(user, each, 60 * step) for step, each in enumerate([CAFE, bare, flat])])
        assert {"cafe", "bare", "flat"} & set(listed(model)) == ({"cafe", "bare"} if count == 3 else {"cafe"})
    assert "flat" in listed(model, user="bo")
    model.update_places([{"poi": "flat", "name": "Renamed", "category": "Bar"}])
    assert "flat" not in listed(model)


@pytest.mark.parametrize("sign", [{"private": True}, {"category": "Home (private)"}])
def test_a_check_in_can_hide_a_place_at_once_but_not_show_one(model, sign):
    model.observe(
        [visit("ann", "p61") | sign, visit("ann", {"poi": "x", "lat": 40.4, "lon": -3.7, "private": False})],
        crowd=False,
    )
    assert not {"p61", "x"} & set(listed(model))


def test_only_a_position_declares_a_place_a_venue(model):
    model.observe([visit("ann", {"poi": "x", "lat": 40.4, "lon": -3.7})])
    model.update_places([{"poi": "x", "closed": False}])
    assert "x" not in listed(model)
    model.update_places([{"poi": "x", "lat": 40.4, "lon": -3.7}])
    assert "x" in listed(model)


def test_a_new_city_counts_at_once_and_a_known_one_keeps_its_spelling(model):
    model.observe([visit("ann", NEW_PLACES["louvre"]), visit("ann", CAFE | {"city": "MADRID"}, 99)], crowd=False)
    assert model.cities == ["Lisbon", "Madrid", "Paris"]
    assert listed(model, city="Paris") == ["louvre"]


def test_a_new_place_lies_where_most_of_its_rows_agree(model):
    model.observe([visit("ann", CAFE | {"lat": 38.7, "lon": -9.1})])
    assert "cafe" in listed(model, city="Lisbon")
    model.observe([visit(user, CAFE) for user in ("bo", "cy")])
    assert "cafe" in listed(model)


@pytest.mark.parametrize("as_given", [list, pl.DataFrame])
def test_one_id_at_two_far_apart_positions_gets_a_note_that_tells_no_position(model, as_given):
    flat, in_lisbon = NEW_PLACES["flat"], {"lat": 38.7, "lon": -9.1}
    assert not model.observe(as_given([visit("ann", flat), visit("bo", flat | {"lat": 40.6})])).notes
    notes = [
        model.observe(as_given([visit("cy", {"poi": poi, "lat": 1.5, "lon": 2.5})])).notes for poi in ("p61", "flat")
    ]
    assert "'p61', stand at positions over 25 km apart" in notes[0][0]
    assert notes[1] == [notes[0][0].replace("p61", "flat")]  # the same for a private place, wherever it is
    assert "'cafe'" in model.observe(as_given([visit("ann", CAFE), visit("bo", CAFE | in_lisbon)])).notes[-1]
    probe = visit("eve", flat | in_lisbon) | {"time": "2090-01-01T00:00:00Z"}
    receipt = model.observe(as_given([probe, visit("eve", CAFE, 30)]))
    assert (receipt.accepted, [note for note in receipt.notes if "flat" in note]) == (1, [])
    assert not model.update_places(as_given([CAFE | in_lisbon])).notes
    assert "'cafe'" in model.update_places(as_given([CAFE, CAFE | in_lisbon])).notes[0]


def test_a_change_to_a_place_keeps_its_other_columns(model):
    model.update_places([CAFE | {"price": 2, "opening_hours": "08:00-12:00"}])
    model.update_places(pl.DataFrame({"venue_id": ["cafe"], "opening_hours": ["12:00-20:00"]}))
    (found,) = model.recommend(ASK, mode="suggest", where={"price": 2})
    assert (found.name, found.kind, found.reasons[-1]) == ("La Nueva", "food", "open until 20:00")
    model.update_places([{"poi": "cafe", "closed": "yes"}])
    assert "cafe" not in listed(model)


@pytest.mark.parametrize(
    ("bad", "field", "words"),
    [
        ({"user": None}, "user", "no user id"),
        ({"user": True}, "user", "text or a number"),
        ({"user": "x" * 251}, "user", "250 characters"),
        ({"user": "a\0b"}, "user", "not text"),
        ({"user": "\ud800"}, "user", "not text"),
        ({"user": "1.23457E+15"}, None, "rounded"),
        ({"poi": " "}, "poi", "no place id"),
        ({"poi": "unheard-of"}, "poi", "give its lat and lon"),
        ({"poi": ["p1"]}, "poi", "text or a number"),
        ({"time": None}, "time", "unreadable time"),
        ({"time": {}}, "time", "unreadable time"),
        ({"time": "01/02/2024"}, "time", "more than one order"),
        ({"time": "1950-01-01"}, "time", "unreadable time"),
        ({"time": "2098-01-01"}, "time", "future"),
        ({"lat": 91, "lon": 0}, "lat", "impossible"),
        ({"lat": 0, "lon": 0}, "lat", "0,0"),
        ({"lat": "north", "lon": 1}, "lat", "unreadable"),
        ({"lat": 40}, "lon", "both"),
        ({"private": "perhaps"}, "private", "true or false"),
        ({"kind": "fod"}, "kind", "food"),
        ({"event": "view"}, "event", "no such field"),
    ],
)
def test_a_bad_row_is_named_and_costs_no_other(model, bad, field, words):
    receipt = model.observe([visit("ann", "p61"), visit("ann", "p62", 60) | bad, visit(" ann ", "p63", 120), 7])
    assert (receipt.accepted, [each.row for each in receipt.rejected]) == (2, [1, 3])
    assert receipt.rejected[0].field == ".".join(filter(None, ["checkins.1", field]))
    assert words in receipt.rejected[0].error
    assert model.recommend(ASK, user="ann").checkins == 2
    with pytest.raises(UptdnetError, match=words):
        model.observe([visit("ann", "p62", 60) | bad])


texts = st.text(st.sampled_from("a7.0-Eé+ \N{NO-BREAK SPACE}\N{ZERO WIDTH SPACE}\t;"), max_size=5)
labels = texts | st.sampled_from(["NA", "Bar", None])
degrees = st.sampled_from([0, 0.0, -90, 38.5, 91, 181, None])


@settings(max_examples=100)
@given(
    st.fixed_dictionaries(
        {
            "user": texts | st.integers(-5, 2**70),
            "poi": st.just("p1"),
            "time": st.sampled_from(["2025-03-01 12:00", "2025-03-01T12:00:00.5+05:30", 1740830400, "1 March 2025"]),
        },
        optional={"lat": degrees, "lon": degrees, "name": labels, "category": labels},
    )
)
def test_the_shortcut_for_clean_rows_agrees_with_the_logs_reader(row):
    def read(row):
        found = records.read_records([row], False, [])[0]
        return {key: value for key, value in found.items() if value is not None} if type(found) is dict else str(found)

    assert read(row) == read(row | {"offset": None})  # That field rules the shortcut out.


def test_a_misspelt_closure_is_not_taken_for_a_column(model):
    with pytest.raises(UptdnetError, match="slip for closed"):
        model.update_places([{"poi": "p61", "close": True}])


values = st.sampled_from(
    [None, True, "", "*", "^a$", "home", "Bar", "Oslo", "no", 0, 12.5, -89.9, 1e300, [], ["Bar", ""], {}]
)
fields = st.sampled_from(
    [
        "lat",
        "lon",
        "city",
        "category",
        "name",
        "private",
        "kind",
        "offset",
        "closed",
        "opening_hours",
        "id",
        "*",
        "",
        "line",
    ]
)
odd_rows = st.tuples(st.sampled_from([{"poi": "p61"}, {"poi": "x"}, CAFE]), st.dictionaries(fields, values, max_size=2))


@settings(max_examples=60)
@given(st.lists(st.tuples(st.booleans(), st.lists(odd_rows, min_size=1, max_size=4)), min_size=1, max_size=3))
def test_no_row_that_is_accepted_breaks_the_index(weights, log, writes):
    model = uptdnet.Recommender(weights, log)
    for of_places, rows in writes:
        with suppress(NothingAccepted):
            if of_places:
                model.update_places([place | odd for place, odd in rows])
            else:
                model.observe([visit("ann", place) | odd for place, odd in rows])
    assert all(model.recommend(ASK, city=city, user="ann", mode="suggest").city == city for city in model.cities)


def test_times_without_a_zone_are_local_to_the_place_and_rows_may_come_in_any_order(model):
    model.observe([{"user": 7, "poi": "cafe", "time": "2025-03-01 13:00"}, visit("7", CAFE)])
    assert model.recommend(ASK, user="7").checkins == 1


def test_a_table_is_read_as_a_log_is(model, caplog):
    table = pl.DataFrame({"userId": [7, 8], "venueId": ["new", "p61"], "timestamp": ["2025-03-01 13:00", "soon"]})
    receipt = model.observe(
        table.with_columns(latitude=40.4, longitude=-3.7, name=pl.lit("Ann Smith"), category=pl.lit("Bar"))
    )
    assert (receipt.accepted, receipt.rejected[0].field) == (1, "checkins.1.time")
    assert [each.name for each in model.recommend(ASK, candidates=["new"])] == [None]
    assert "may be the member's" in caplog.text


def test_a_forgotten_user_is_as_one_who_never_came_and_may_start_afresh(model, tmp_path):
    model.observe([visit("u0", NEW_PLACES["flat"])], crowd=False)
    model.forget("u0")
    assert model.recommend(ASK, user="u0") == model.recommend(ASK, user="nobody")
    with pytest.raises(UptdnetError, match="forgotten"):
        model.observe([visit("u0", "p61")])
    model.save(tmp_path / "model.uptd")
    assert not any(each in (tmp_path / "model.uptd").read_bytes() for each in (b'"u0"', b'"flat"'))
    model.observe([{"user": "u0", "poi": "p61", "time": datetime.now(UTC)}])
    assert model.recommend(ASK, user="u0", time=None).checkins == 1


@pytest.mark.parametrize("user", ["7.0", "x" * 300])
def test_any_id_that_a_log_can_hold_can_be_forgotten(weights, town, user):
    model = uptdnet.Recommender(weights, uptdnet.read_checkins(town({"a": ("Bar", f"7 {user}")})))
    model.forget(user)
    assert model.log.users.ids == ["7"]


def test_everyone_can_be_forgotten_and_the_log_begun_again(weights, town):
    model = uptdnet.Recommender(weights, uptdnet.read_checkins(town({"a": ("Bar", "ann")})))
    model.forget("ann")
    assert (model.info()["checkins"], model.cities) == (0, [])
    with pytest.raises(UptdnetError, match="no place"):
        model.recommend(near={"lat": 30.27, "lon": -97.74})
    model.update_places([CAFE])
    assert listed(model) == ["cafe"]
    model.observe([visit("bo", "cafe")])
    assert model.recommend(ASK, user="bo").checkins == 1


def test_a_copy_for_another_process_has_what_was_observed(model):
    model.observe([visit("ann", CAFE)], crowd=False)
    assert pickle.loads(pickle.dumps(model)).recommend(ASK, user="ann") == model.recommend(ASK, user="ann")


def test_weights_that_belong_to_one_log_take_no_live_data(log):
    class Mine(uptdnet.Model):
        def learn(self, log, options):
            return {"visitors": log.visitors}

        def score(self, query):
            return query.with_extras(self.state["visitors"][query.span], 0)

    with pytest.raises(UptdnetError, match="cannot take live data"):
        uptdnet.fit(log, Mine).forget("u0")
