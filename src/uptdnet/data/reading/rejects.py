"""Accounting for the rows that cannot be used."""

import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from uptdnet.data.reading import cells
from uptdnet.data.reading.rows import Fault, Origin
from uptdnet.errors import UptdnetError
from uptdnet.files import check_writable, write_atomically

_HEADING = b"file,line,reason"
_SHOWN_FIELDS = {
    Fault.ROUNDED_ID: ("user", "poi"),
    Fault.TIME: ("date", "time"),
    Fault.FUTURE: ("date", "time"),
    Fault.UNREADABLE_POSITION: ("lat", "lon", "geometry"),
    Fault.IMPOSSIBLE_POSITION: ("lat", "lon", "geometry"),
    Fault.NO_POSITION: ("poi",),
}
_CURES = {
    Fault.BROKEN: "Quote the cells that hold the separator; in JSON Lines, write one whole object a line.",
    Fault.ROUNDED_ID: "Export the ids again as text.",
    Fault.TIME: "Write times from 1971 to 2099 as 2024-01-31T18:30:00Z or as Unix time, or name their column with "
    "--column time=NAME.",
    Fault.FUTURE: "Correct the times that lie long after today and after all the other rows.",
    Fault.UNREADABLE_POSITION: "Write coordinates as decimal degrees, such as -77.0365.",
    Fault.IMPOSSIBLE_POSITION: "Write coordinates as decimal degrees (EPSG:4326), such as -77.0365.",
    Fault.NO_POSITION: "Give these places' coordinates with --places FILE, under the same ids.",
}


def _as_written(faulty: pl.DataFrame, origins: Sequence[Origin]) -> Iterator[pl.DataFrame]:
    """The faulty rows with their cells. Reading them again is cheaper than keeping every row's text."""
    for (source,), rows in faulty.sort("source", "line").group_by("source", maintain_order=True):
        origin = origins[source]
        reasons = rows.select(file=pl.lit(origin.table.name), line="line", reason=pl.col("fault").cast(pl.String))
        for batch in origin.table.batches(origin.fields):
            batch = batch.cast({"line": pl.UInt32}).join(reasons, on="line", maintain_order="left")
            yield batch.select("file", "line", "reason", *(cells.text(batch[each]) for each in origin.fields))


def check_destination(path: Path) -> None:
    """The list may take the place of an earlier one, but never of a log named by a slip: `--rejected *.csv`."""
    check_writable(path)
    if path.exists():
        with path.open("rb") as file:
            if file.read(len(_HEADING)) not in (_HEADING, b""):
                raise UptdnetError(
                    f"--rejected would overwrite {path}, which is not a list of rejected rows. Give another file name."
                )


def _write(faulty: pl.DataFrame, origins: Sequence[Origin], path: str | os.PathLike[str]) -> None:
    heading = pl.DataFrame(schema={"file": pl.String, "line": pl.UInt32, "reason": pl.String})
    rows, text = pl.concat([heading, *_as_written(faulty, origins)], how="diagonal"), pl.col(pl.String)
    # A spreadsheet would run a cell that starts like a formula.
    formula = text.str.contains(r"^[-+=@]") & ~text.str.contains(r"^[-+][\d.,]+$")
    rows = rows.with_columns(pl.when(formula).then(text.str.replace("^", "'")).otherwise(text))
    write_atomically(path, rows.write_csv().encode())


def _tally(faulty: pl.DataFrame) -> pl.DataFrame:
    """The first row with each fault and the `count` of such rows, commonest first."""
    firsts = faulty.sort("source", "line").group_by("fault").agg(pl.col("source", "line").first(), count=pl.len())
    return firsts.sort("count", "fault", descending=[True, False])


def _describe(counts: pl.DataFrame, origins: Sequence[Origin]) -> str:
    return "; ".join(
        f"{fault}: {count:,}, first at {origins[source].table.unit} {line} of {origins[source].table.name}"
        for fault, source, line, count in counts.iter_rows()
    )


def _stop_if_too_many(counts: pl.DataFrame, total: int, origins: Sequence[Origin], share: float) -> None:
    """Many bad rows mean a misread file. Rows outside the regions are left out on request, and do not count."""
    unusable = counts.filter(pl.col("fault") != Fault.OUTSIDE.value)
    count, none_left = int(unusable["count"].sum()), counts["count"].sum() == total
    if count <= math.ceil(share * total) and not none_left:
        return
    if count <= total / 2 and none_left:
        raise UptdnetError("No check-in lies within the regions. GeoJSON gives longitude first, then latitude.")
    worst = Fault(unusable["fault"][0])
    first = next(batch for batch in _as_written(unusable.head(1), origins) if len(batch)).row(0, named=True)
    shown = " and ".join(
        f"{each} {(first[each] or '')[:60]!r}" for each in _SHOWN_FIELDS.get(worst, ()) if each in first
    )
    raise UptdnetError(
        f"{count:,} of {total:,} rows cannot be used ({_describe(unusable, origins)}). "
        + (f"That first one has {shown}. " if shown else "")
        + _CURES.get(worst, "Check the columns, or name them with --column FIELD=NAME.")
        + " --rejected FILE lists the rows"
        + ("." if none_left else f", and --max-rejected {math.ceil(100 * count / total) / 100} goes on without them.")
    )


def account(
    rows: pl.DataFrame,
    places: pl.DataFrame,
    origins: Sequence[Origin],
    path: str | os.PathLike[str] | None,
    share: float,
    doubts: list[str],
) -> dict[str, int]:
    """Count the faulty check-ins by reason, write all faulty rows to `path`, and stop if they are too many."""
    faulty, faulty_places = (each.select("source", "line", "fault").drop_nulls() for each in (rows, places))
    # Other events are neither faulty nor a share of the check-ins, however many they are.
    events = int((faulty["fault"] == Fault.NO_VISIT.value).sum())
    faulty = faulty.filter(pl.col("fault") != Fault.NO_VISIT.value)
    if path:
        _write(pl.concat([faulty, faulty_places]), origins, path)
    counts, place_counts = _tally(faulty), _tally(faulty_places)
    # A table of places may well list more than the check-ins need, so only what is misread there can stop reading.
    if len(misread := place_counts.filter(~pl.col("fault").is_in([Fault.NO_POSITION.value, Fault.OUTSIDE.value]))):
        _stop_if_too_many(misread, len(places), origins, share)
    gaps = pl.Series([origin.layout.gaps for origin in origins], dtype=pl.String).gather(faulty["source"])
    # Gaps that a data set has by design count only where nothing else is left.
    judged = faulty if len(faulty) == len(rows) - events else faulty.filter(faulty["fault"].cast(pl.String) != gaps)
    _stop_if_too_many(_tally(judged), len(rows) - events - len(faulty) + len(judged), origins, share)
    for what, found in (("Rows", counts), ("Rows of places", place_counts)):
        if len(found):
            doubts.append(f"{what} left out: {_describe(found, origins)}.")
    return ({Fault.NO_VISIT.value: events} if events else {}) | dict(counts["fault", "count"].rows())
