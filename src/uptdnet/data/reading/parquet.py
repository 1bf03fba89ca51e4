"""Parquet files. DuckDB reads what Polars cannot: how a column is stored, and newer types such as GEOMETRY."""

import glob
import re
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import unquote

import duckdb
import polars as pl

from uptdnet.data.reading.frames import open_frame
from uptdnet.data.reading.table import Table
from uptdnet.data.reading.unpack import File

_LEAST_BYTES_A_ROW = 32
_OFFLINE = {"autoinstall_known_extensions": False, "autoload_known_extensions": False, "threads": 1}


def open_parquet(file: File) -> Table:
    with duckdb.connect(config=dict(_OFFLINE)) as database, ExitStack() as cleanup:
        if isinstance(path := file.content, bytes):  # DuckDB takes only paths.
            (path := Path(cleanup.enter_context(TemporaryDirectory()), "file")).write_bytes(file.read())

        def read(query: str) -> pl.DataFrame:
            return pl.DataFrame(database.sql(query, params=[glob.escape(str(path.resolve()))]))

        try:
            columns = read("SELECT name, type, logical_type FROM parquet_schema(?)")
            rows = read("SELECT num_rows FROM parquet_file_metadata(?)").item()
            size = read("SELECT total_uncompressed_size FROM parquet_metadata(?)").to_series().sum()
            file.allowance.spend(max(int(size), rows * _LEAST_BYTES_A_ROW))
            if columns["logical_type"].str.contains("^(Geo|Variant)").any():
                frame = read("FROM read_parquet(?, hive_partitioning = false)").lazy()
            else:
                frame = pl.scan_parquet(file.content, glob=False, hive_partitioning=False)
        except duckdb.Error as error:
            raise pl.exceptions.ComputeError(str(error)) from error
    # Spark and Hive leave out the columns that their folders' names tell, as in city=Rome/part-0.parquet.
    told = {unquote(title): unquote(value) for title, value in re.findall("([^/=]+)=([^/]*)/", file.name)}
    frame = frame.with_columns(
        pl.lit(value.replace("__HIVE_DEFAULT_PARTITION__", "")).alias(title)
        for title, value in told.items()
        if title not in columns["name"]
    )
    return open_frame(frame, file.name, in_utc=columns.filter(type="INT96")["name"].to_list(), is_large=True)
