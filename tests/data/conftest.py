import pytest

import uptdnet


@pytest.fixture
def write(tmp_path):
    """Save text or bytes, and give the path."""

    def write(content, name="log.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read(write):
    return lambda content, **options: uptdnet.read_checkins(write(content), **options)


@pytest.fixture(scope="session")
def rows():
    """A log as plain rows: user, place, time, offset, latitude, longitude, city and category."""
    from uptdnet.data.clock import to_iso

    def rows(log):
        places = log.places
        return [
            (
                log.users[user],
                places.ids[place],
                to_iso(time),
                int(offset),
                float(places.lat[place]),
                float(places.lon[place]),
                places.cities[places.city[place]],
                places.categories[places.category[place]] if places.category[place] >= 0 else None,
            )
            for user, place, time, offset in zip(log.user, log.place, log.time, log.offset, strict=True)
        ]

    return rows
