"""Place ids that stand for several places, as when each city's file counts its places from 1."""

import re
from collections.abc import Sequence
from itertools import count

import polars as pl

from uptdnet.data.geo import distance_km
from uptdnet.data.metros import metro_names
from uptdnet.data.positions import disputed
from uptdnet.data.reading.rows import USABLE, Origin
from uptdnet.errors import UptdnetError

_ANOTHER_VENUE_KM, _ANOTHER_TOWN_KM = 1, 25  # A log's positions may be those of the phones, so it gets the second.
_MOST_BAD_FIXES = 0.1  # of a file's rows


def _fixes(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.select("source", "poi", "lat", "lon", "fault").filter(USABLE).drop("fault").drop_nulls()


def _compared(fixes: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    """The `source` and `poi` of the fixes of known places, with the `km` to where those are known to be."""
    both = fixes.join(known.select("poi", north="lat", east="lon"), on="poi")
    km = distance_km(*(both[each].to_numpy() for each in ("lat", "lon", "north", "east")))
    return both.select("source", "poi", km=km)


def _restart(rows: pl.DataFrame, km: float) -> bool:
    """Whether most of the ids that some file shares with earlier ones stand for other places there."""
    if rows["source"].min() == rows["source"].max() or not disputed(rows, ["lat", "lon"]).any():
        return False
    spots = _fixes(rows).group_by("source", "poi").agg(pl.col("lat", "lon").quantile(0.5)).sort("source")
    is_first = pl.col("poi").is_first_distinct()
    far = _compared(spots.filter(~is_first), spots.filter(is_first)).group_by("source").agg(far=pl.col("km") > km)
    return bool(((far["far"].list.sum() > 1) & (far["far"].list.mean() > 0.5)).any())


def _areas(spots: pl.DataFrame) -> dict[int, str]:
    """Each file's metro area. Files that agree on their places share one, and files that clash never do."""
    known: dict[str, pl.DataFrame] = {}
    areas = {}
    for (source,), own in spots.sort("source").group_by("source", maintain_order=True):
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


def _some(ids: pl.Series) -> str:
    return ", ".join(repr(each[:40]) for each in ids.unique().cast(pl.String).sort().head(3))


def part_restarted_ids(
    rows: pl.DataFrame, listing: pl.DataFrame, origins: Sequence[Origin], notes: list[str]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Where place ids start afresh in each city's file, put the file's metro area before them."""
    by_layout = any(origin.layout.ids_restart for origin in origins)
    if not (by_layout or _restart(rows, _ANOTHER_TOWN_KM) or _restart(listing, _ANOTHER_VENUE_KM)):
        return rows, listing
    spots = pl.concat([_fixes(rows), _fixes(listing)]).group_by("source", "poi").agg(pl.col("lat", "lon").quantile(0.5))
    located = _areas(spots)
    if len(set(located.values())) < 2:
        return rows, listing
    # A model file's ids are in use, and stay as they are.
    areas, models = {}, {source for source, origin in enumerate(origins) if origin.is_model}
    for source in sorted({*rows["source"].unique(), *listing["source"].unique()} - models):
        if not (area := located.get(source) or _area_by_name(origins[source], located, origins)):
            files = {area: origins[source].table.name for source, area in located.items()}
            raise UptdnetError(
                f"Place ids such as {_some(spots['poi'].filter(disputed(spots, ['lat', 'lon'])))} stand for different "
                f"places in {' and '.join(f'{file} ({area})' for area, file in list(files.items())[:3])}, and nothing "
                f"tells which {origins[source].table.name} means. Name each city's files alike, as in visits-rome.csv "
                "and places-rome.csv, or give every place an id of its own."
            )
        areas[source] = area
    pairs = ", ".join(f"{area}/ in {origins[source].table.name}" for source, area in list(areas.items())[:20])
    notes.append(f"Place ids restart in each city's file, so each has its city before it: {pairs}.")
    before = pl.col("source").replace_strict({source: f"{area}/" for source, area in areas.items()}, default="")
    poi = before + pl.col("poi").cast(pl.String)
    return rows.with_columns(poi=poi.cast(rows["poi"].dtype)), listing.with_columns(poi=poi.cast(rows["poi"].dtype))


def check_far_apart(
    frames: list[pl.DataFrame], table: pl.DataFrame, origins: Sequence[Origin], insisted: bool
) -> list[str]:
    """A doubt, if rows put their place far from where it was taken to be. Refuses more than bad fixes explain."""
    fixes = pl.concat(_fixes(frame) for frame in frames)
    far = _compared(fixes.filter(disputed(fixes, ["lat", "lon"])), table).filter(pl.col("km") > _ANOTHER_TOWN_KM)
    found = far.group_by("source").agg("poi").sort("source")
    if not len(found):
        return []
    ids, names = found["poi"].explode(), ", ".join(origins[source].table.name for source in found["source"][:3])
    doubt = (
        f"{ids.n_unique():,} place ids, such as {_some(ids)}, stand at positions over {_ANOTHER_TOWN_KM} km apart: "
        f"rows of {names} put them far from where other rows or tables do."
    )
    sizes = found.join(fixes["source"].value_counts(), on="source", maintain_order="left")["count"]
    many = (found["poi"].list.len() > _MOST_BAD_FIXES * sizes) & (found["poi"].list.n_unique() > 1)
    if many.any() and not insisted:
        option = next(f"{f}={each.column(f)}" for each in origins for f in ("lat", "geometry") if f in each.fields)
        raise UptdnetError(
            f"{doubt} If ids restart in each city, give each city's rows as a file of its own, or every place an id of "
            f"its own. If each id is one place, say so with --column '{option}'."
        )
    return [f"{doubt} Each took its position in the table of places, or else the one that most of its rows agree on."]
