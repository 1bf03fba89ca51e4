"""The log inside a model file, as one source among others."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import polars as pl

from uptdnet.data.build import table_of
from uptdnet.data.log import Log
from uptdnet.data.reading.categories import BEFORE_ITEM
from uptdnet.data.reading.frames import open_frame
from uptdnet.data.reading.layouts import Wanted
from uptdnet.data.reading.rows import FAULTS, RowReader
from uptdnet.data.reading.sources import path_of
from uptdnet.data.stored import is_model_file, log_from, read_file


def is_model(source: Any) -> bool:
    with suppress(OSError):  # Reading it as a log will say what is wrong.
        # A look into a pipe would use up its start.
        return isinstance(source, str | os.PathLike) and path_of(source).is_file() and is_model_file(path_of(source))
    return False


def stored_log(source: str | os.PathLike[str]) -> Log:
    return log_from(read_file(path_of(source))[1])


def read_stored(
    source: str | os.PathLike[str], reader: RowReader, chosen: Mapping[str, str], stored: list[pl.DataFrame]
) -> Iterator[pl.DataFrame]:
    """Its check-ins, as `reader` gives those of other files. Its places are added to `stored`."""
    log, left_out = stored_log(source), {each: "" for each, column in chosen.items() if not column}
    places = table_of(log.places).rename({"id": "poi"})
    places = places.with_columns(category=BEFORE_ITEM + pl.col("categories").list.join(BEFORE_ITEM))
    places = places.with_columns(pl.lit(None, places[each].dtype).alias(each) for each in left_out if each in places)
    places = places.with_columns(pl.col(each).cast(reader.types[each]) for each in ("poi", "city", "category", "name"))
    stored.append(places.with_columns(source=pl.lit(len(reader.origins), pl.UInt32), fault=pl.lit(None, FAULTS)))
    rows = pl.LazyFrame(
        {
            "user": pl.Series(log.users.ids, dtype=reader.types["user"]).gather(log.user),
            "poi": places["poi"].gather(log.place),
            "time": pl.Series(log.time).cast(pl.Datetime("us", "UTC")),
            "offset": log.offset,
        }
    )
    yield from reader.batches([open_frame(rows, path_of(source).name)], Wanted(False, (), left_out, None))
    reader.origins[-1] = replace(reader.origins[-1], is_model=True)
