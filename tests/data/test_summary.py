import json

from uptdnet.index.summary import summarise


def test_who_travels_where(read):
    visits = ["a,l1", "a,l2", "a,l1", "a,m1", "b,l1", "b,l1", "c,m1", "c,m2", "c,l2"]
    places = {"l": "38.72,-9.14", "m": "40.42,-3.7"}
    lines = [f"{visit},2024-01-01T1{hour}:00:00Z,{places[visit[2]]}" for hour, visit in enumerate(visits)]
    summary = json.loads(json.dumps(summarise(read("\n".join(["user,poi,time,lat,lon", *lines, lines[0]])))))
    assert [tuple(flow.values()) for flow in summary.pop("flows")] == [
        ("Lisbon", "Lisbon", 2, 2, 5),
        ("Madrid", "Madrid", 1, 2, 2),
        ("Lisbon", "Madrid", 1, 1, 1),
        ("Madrid", "Lisbon", 1, 1, 1),
    ]
    assert summary.pop("notes")
    assert summary == {
        "checkins": 9,
        "users": 3,
        "pois": 4,
        "categories": 0,
        "visitor_checkins": 2,
        "first": "2024-01-01T10:00:00Z",
        "last": "2024-01-01T18:00:00Z",
        "cities": {"Lisbon": 6, "Madrid": 3},
        "private_pois": 4,
        "kinds": {"unknown": 4},
        "category_kinds": [],
        "outlier_accounts": [],
        "dropped": {"exact repeat": 1},
    }
