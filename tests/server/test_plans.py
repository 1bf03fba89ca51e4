"""`/v1/plan`."""

import uptdnet


def test_the_server_gives_the_librarys_plan_or_names_the_wish(server, model_file):
    request = {"city": "Lisbon", "user": "u1", "time": "2025-06-07T10:00", "until": "2025-06-07T18:00"}
    assert server.post("/v1/plan", json=request).json() == uptdnet.load(model_file).plan(request).to_dict()
    refused = server.post("/v1/plan", json=request | {"start": "private-home"})
    assert (refused.status_code, refused.json()["field"]) == (422, "start")
