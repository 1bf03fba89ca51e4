"""Place ids that stand for several places, as when each city's file counts its places from 1."""

import re
from collections.abc import Iterator, Sequence
from itertools import count, islice

import numpy as np
import polars as pl

from uptdnet.data.geo import distance_km
from uptdnet.data.metros import metro_names
from uptdnet.data.positions import disputed, median
from uptdnet.data.reading.checkins import Checkins, usable_counts
from uptdnet.data.reading.rows import Origin
from uptdnet.errors import UptdnetError

_ANOTHER_VENUE_KM, ANOTHER_TOWN_KM = 1, 25  # A log's positions may be those of the phones, so it gets the second.
_MOST_BAD_FIXES = 0.1  # of a file's rows


def _fixes(*tables: Checkins) -> Iterator[pl.DataFrame]:
    """Each file's positions, with the `count` of usable rows that give each."""
    for table in tables:
        for file in table.files():
            detail = np.flatnonzero(counts := usable_counts(file, "detail", len(table.details)))
            fixes = table.details[detail].select(
                pl.lit(file["source"][0]).alias("source"), "poi", pl.Series("count", counts[detail]), "lat", "lon"
            )
            if len(fixes := fixes.drop_nulls()):
                yield fixes


def _spots(*tables: Checkins) -> Iterator[pl.DataFrame]:
    """Where each file has each of its places."""
    for fixes in _fixes(*tables):
        differ = disputed(fixes, ["lat", "lon"])
        middles = fixes.filter(differ).group_by("source", "poi").agg(median("lat"), median("lon"))
        yield pl.concat([middles, fixes.filter(~differ).drop("count").unique("poi")])


def _compared(fixes: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    """The fixes of known places, with the `km` to where those are known to be."""
    both = fixes.join(known.select("poi", north="lat", east="lon"), on="poi")
    return both.with_columns(km=distance_km(*(both[each].to_numpy() for each in ("lat", "lon", "north", "east"))))


def _restart(table: Checkins, km: float) -> bool:
    """Whether most of the ids that some file shares with earlier ones stand for other places there."""
    if len([*islice(table.files(), 2)]) < 2 or not disputed(table.details.drop_nulls("poi"), ["lat", "lon"]).any():
        return False
    known = None
    for own in _spots(table):
        known = own if known is None else pl.concat([known, own]).unique("poi", keep="first")
        shared = _compared(own, known.filter(pl.col("source") != own["source"][0]))
        if (shared["km"] > km).sum() > max(1, len(shared) / 2):
            return True
    return False


def _areas(spots: list[pl.DataFrame]) -> dict[int, str]:
    """Each file's metro area. Files that agree on their places share one, and files that clash never do."""
    known: dict[str, pl.DataFrame] = {}
    areas = {}
    for source, own in ((own["source"][0], own) for own in spots):
        near = {area: _compared(own, places)["km"] < _ANOTHER_VENUE_KM for area, places in known.items()}
        agree = {area: 2 * each.sum() >= len(each) for area, each in near.items() if len(each)}
        metro = metro_names(*own.select(pl.col("lat", "lon").quantile(0.5)).to_numpy().T)[0]
        names = (metro if number == 1 else f"{metro} {number}" for number in count(1))
        area = areas[source] = next(filter(agree.get, agree), None) or next(each for each in names if each not in agree)
        known[area] = pl.concat([known.get(area, own), own]).unique("poi", keep="first")
    return areas


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", text).casefold()))


def _area_by_name(origin: Origin, areas: dict[int, str], origins: Sequence[Origin]) -> str | None:
    """The one area that has a word of this file's path to itself: `traj-Edin.csv` goes with `poi-Edin.csv`."""
    shared = {area: set[str]() for area in areas.values()}
    for source, area in areas.items():
        shared[area] |= _words(origins[source].path) & _words(origin.path)
    best = max(shared, key=lambda area: len(shared[area]))
    return best if all(words < shared[best] for area, words in shared.items() if area != best) else None


def some_ids(ids: pl.Series) -> str:
    return ", ".join(repr(each[:40]) for each in ids.unique().cast(pl.String).sort().head(3))


def part_restarted_ids(
    rows: Checkins, listing: pl.DataFrame, origins: Sequence[Origin], notes: list[str]
) -> tuple[Checkins, pl.DataFrame]:
    """Where place ids start afresh in each city's file, put the file's metro area before them."""
    by_layout, places = any(origin.layout.ids_restart for origin in origins), Checkins.of_places(listing)
    if not (by_layout or _restart(rows, ANOTHER_TOWN_KM) or _restart(places, _ANOTHER_VENUE_KM)):
        return rows, listing
    located = _areas(spots := list(_spots(rows, places)))
    if len(set(located.values())) < 2:
        return rows, listing
    # A model file's ids are in use, and stay as they are.
    areas, models = {}, {source for source, origin in enumerate(origins) if origin.is_model}
    for source in sorted({file["source"][0] for each in (rows, places) for file in each.files()} - models):
        if not (area := located.get(source) or _area_by_name(origins[source], located, origins)):
            ids = (every := pl.concat(spots))["poi"].filter(disputed(every, ["lat", "lon"]))
            files = {area: origins[source].table.name for source, area in located.items()}
            raise UptdnetError(
                f"Place ids such as {some_ids(ids)} stand for different places in "
                f"{' and '.join(f'{file} ({area})' for area, file in list(files.items())[:3])}, and nothing "
                f"tells which {origins[source].table.name} means. Name each city's files alike, as in visits-rome.csv "
                "and places-rome.csv, or give every place an id of its own."
            )
        areas[source] = area
    pairs = ", ".join(f"{area}/ in {origins[source].table.name}" for source, area in list(areas.items())[:20])
    notes.append(f"Place ids restart in each city's file, so each has its city before it: {pairs}.")
    before = pl.col("source").replace_strict({source: f"{area}/" for source, area in areas.items()}, default="")
    poi = (before + pl.col("poi").cast(pl.String)).cast(listing["poi"].dtype)
    renamed = Checkins.of(rows.in_full(part).with_columns(poi=poi) for part in rows.drained())
    return renamed, listing.with_columns(poi=poi)


def check_far_apart(
    tables: list[Checkins], places: pl.DataFrame, origins: Sequence[Origin], insisted: bool
) -> list[str]:
    """A doubt, if rows put their place far from where it was taken to be. Refuses more than bad fixes explain."""
    said = pl.concat(each.details.select("poi", "lat", "lon") for each in tables).drop_nulls()
    is_far = pl.col("km") > ANOTHER_TOWN_KM
    if not len(doubtful := _compared(said.filter(disputed(said, ["lat", "lon"])), places).filter(is_far)):
        return []
    places, found, many = places.join(doubtful, on="poi", how="semi"), {}, False
    for fixes in _fixes(*tables):
        if len(far := _compared(fixes, places).filter(is_far)):
            found[far["source"][0]] = far["poi"].unique()
            many |= far["count"].sum() > _MOST_BAD_FIXES * float(fixes["count"].sum()) and far["poi"].n_unique() > 1
    if not found:
        return []
    ids, names = pl.concat(found.values()), ", ".join(origins[source].table.name for source in sorted(found)[:3])
    doubt = (
        f"{ids.n_unique():,} place ids, such as {some_ids(ids)}, stand at positions over {ANOTHER_TOWN_KM} km apart: "
        f"rows of {names} put them far from where other rows or tables do."
    )
    if many and not insisted:
        option = next(f"{f}={each.column(f)}" for each in origins for f in ("lat", "geometry") if f in each.fields)
        raise UptdnetError(
            f"{doubt} If ids restart in each city, give each city's rows as a file of its own, or every place an id of "
            f"its own. If each id is one place, say so with --column '{option}'."
        )
    return [f"{doubt} Each took its position in the table of places, or else the one that most of its rows agree on."]
