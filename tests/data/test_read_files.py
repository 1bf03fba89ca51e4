"""The same check-ins, saved in every way that people save them, give the same log."""

import gzip
import io
import json
import unicodedata
import uuid
from datetime import date, datetime, time, timedelta, timezone
from unittest import mock

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from uptdnet import UptdnetError, read_checkins
from uptdnet.data.reading import unpack

CLEAN = """\
user,poi,time,lat,lon,city,category
007,p1,2024-03-15T12:30:00Z,-23.55,-46.63,São Paulo,Café
7,p2,2024-03-16T18:00:00Z,38.72,-9.14,Lisbon,Bar
NA,p1,2024-07-17T09:05:00Z,-23.55,-46.63,São Paulo,Café
"""
EXPECTED = [
    ("007", "p1", "2024-03-15T12:30:00Z", -180, -23.55, -46.63, "São Paulo", "Café"),
    ("7", "p2", "2024-03-16T18:00:00Z", 0, 38.72, -9.14, "Lisbon", "Bar"),
    ("NA", "p1", "2024-07-17T09:05:00Z", -180, -23.55, -46.63, "São Paulo", "Café"),
]
LINES = CLEAN.splitlines()
HEADER = LINES[0] + "\n"
FRAME = pl.read_csv(CLEAN.encode(), schema_overrides={"user": pl.String}, try_parse_dates=True)
TEXT_FRAME = pl.read_csv(CLEAN.encode(), infer_schema=False)
RECORDS = TEXT_FRAME.to_dicts()


def saved(method, **options):
    file = io.BytesIO()
    method(file, **options)
    return file.getvalue()


def workbook(**sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for number, row in rows.items() if isinstance(rows, dict) else enumerate(rows):
                sheet.write_row(number, 1, row)
    return file.getvalue()


SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons with decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "windows-1252": CLEAN.encode("cp1252"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "title": "Check-ins, March\nExported by: Ann\n\n" + CLEAN,
    "excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n\n") + ",,,,,,\n  \n",
    "padded cells": CLEAN.replace(",", " , "),
    "quoted": TEXT_FRAME.write_csv(quote_style="always"),
    "quoted and padded": TEXT_FRAME.write_csv(quote_style="always").replace(",", " , "),
    "trailing separators": "\n".join([LINES[0], *(line + ",," for line in LINES[1:])]),
    "typographic minus": CLEAN.replace(",-", ",\N{MINUS SIGN}"),
    "hemispheres": CLEAN.replace("-23.55", "23.55° S").replace("-46.63", "46.63 W").replace("38.72", "38.72N"),
    "other names": CLEAN.replace(LINES[0], "User ID,venueId,TIMESTAMP,Latitude (deg),lng,City ,venue_category"),
    "reversed columns": "\n".join(",".join(line.split(",")[::-1]) for line in LINES),
    "city spellings": CLEAN + "NA,p1,2024-07-17T09:05:00Z,-23.55,-46.63, SÃO PAULO ,Café\n".replace("09:05", "09:06"),
    "gzip": gzip.compress(CLEAN.encode()),
    "parquet": saved(FRAME.write_parquet),
    "json lines": FRAME.write_ndjson(),
    "json array": json.dumps(TEXT_FRAME.to_dicts(), indent=2),
    "json under a key": json.dumps({"user_id": "admin", "count": 3, "links": [{"id": 1}], "items": RECORDS}),
    "json under several keys": json.dumps({"response": {"checkins": {"items": RECORDS}}}, indent=1),
    "json with a record a line": '{"items": [\n' + ",\n".join(map(json.dumps, RECORDS)) + "\n]}",
    "json pages": "\n".join(json.dumps({"next": None, "results": page}) for page in (RECORDS[:2], RECORDS[2:], [])),
    "json pages in an array": json.dumps([{"data": [{"attributes": each}]} for each in RECORDS]),
    "json by user": json.dumps([{"user": each["user"], "visits": [dict([*each.items()][1:])]} for each in RECORDS]),
    "xlsx": saved(TEXT_FRAME.write_excel),
    "xlsx in sheets": workbook(
        about=[["An export"]],
        spring=[["March"], [], *(line.split(",") for line in LINES[:3])],
        summer=[LINES[0].split(","), LINES[3].split(",")],
    ),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_form_gives_the_same_log(form, read, rows):
    log = read(SAVED[form])
    assert rows(log) == EXPECTED
    assert log.dropped.keys() <= {"repeat within ten minutes"}


@pytest.mark.parametrize(
    "table",
    [
        FRAME,
        FRAME.lazy(),
        FRAME.to_arrow(),
        FRAME.cast({"user": pl.Categorical, "lat": pl.Decimal(9, 2)}),
        FRAME.select("user", "poi", "time", "category", location=pl.struct("lat", "lon", "city")),
        FRAME.to_pandas(),
        FRAME.to_pandas().astype(object),
        FRAME.to_pandas().astype("category").set_index("user"),
        FRAME.to_pandas().assign(time=lambda each: each.time.dt.tz_convert(timezone(timedelta(hours=5.5)))),
        [FRAME[:1], FRAME[1:].to_pandas()],
    ],
)
def test_every_table_gives_the_same_log(table, rows):
    assert rows(read_checkins(table)) == EXPECTED


def test_several_files_of_different_kinds(write, rows):
    files = [write(FRAME[2:].write_ndjson(), "b.json"), write("\n".join(LINES[:3]), "a [1].csv")]
    assert rows(read_checkins(files)) == EXPECTED


def test_a_log_comes_back_as_it_is(log):
    assert read_checkins(log) is log


IDS = ["007", "7", "7.0", "0", "NA", "null", "1e3", "12345678901234567890", "12345678901234567891", "a, b", "\ufffd"]


@pytest.mark.parametrize("method", ["write_csv", "write_ndjson", "write_parquet", "write_excel"])
def test_ids_stay_distinct_and_unchanged(method, read):
    log = read(saved(getattr(TEXT_FRAME[[0] * len(IDS)].with_columns(user=pl.Series(IDS), poi=pl.Series(IDS)), method)))
    assert log.users.ids == log.places.ids.ids == sorted(IDS)


def test_numeric_ids_become_their_digits(read):
    floats = FRAME.with_columns(user=pl.Series([7.0, 12.0, 1234567890123.0]), poi=pl.Series([1, 2, 1]))
    naive = floats.with_columns(pl.col("time").dt.replace_time_zone(None))
    for content in (floats.write_csv(), floats.write_ndjson(), saved(floats.write_parquet), saved(naive.write_excel)):
        log = read(content)
        assert (log.users.ids, log.places.ids.ids) == (["12", "1234567890123", "7"], ["2", "1"])
    long = [json.dumps(TEXT_FRAME.row(0, named=True) | {"user": 12345678901234567890 + n}) for n in range(2)]
    assert read("\n".join(long)).users.ids == ["12345678901234567890", "12345678901234567891"]
    mixed = FRAME.to_pandas().assign(user=pd.Series([7.0, "007", uuid.UUID(int=1)]))
    assert read_checkins(mixed).users.ids == [str(uuid.UUID(int=1)), "007", "7"]


def test_ids_that_a_float_has_rounded_are_not_used(read):
    header, cells = LINES[0].split(","), LINES[1].split(",")[1:]
    for content in (
        HEADER + "1.23457E+19," + ",".join(cells),
        saved(FRAME.with_columns(user=1.2345678901234567e19).write_parquet),
        workbook(sheet=[header, [12345678901234567890, *cells]]),
    ):
        with pytest.raises(UptdnetError, match=r"id rounded.*Export the ids again as text"):
            read(content)


def test_a_workbook_with_date_and_time_cells(read, rows):
    header = ["user", "poi", "Date", "Time", "lat", "lon"]
    apart = workbook(sheet=[header, [7, 1, date(2024, 7, 1), time(18, 30, 1), 38.72, -9.14]])
    together = workbook(sheet=[header[:3] + header[4:], [7, 1, datetime(2024, 7, 1, 18, 30, 1), 38.72, -9.14]])
    for content in (apart, together):
        assert rows(read(content)) == [("7", "1", "2024-07-01T17:30:01Z", 60, 38.72, -9.14, "Lisbon", None)]


@pytest.mark.parametrize("block", [30, 1 << 20])
def test_quotes_and_ragged_lines_cost_only_themselves(block, read, monkeypatch, tmp_path):
    monkeypatch.setattr(unpack, "BLOCK", block)
    start = ",2024-03-15T12:30:00Z,38.72,-9.14,Lisbon,"
    lines = [
        f'a,p1{start}"Two\nlines, and a ""quote"""',
        f'a,p2{start}12" pizza',
        f'a,p3{start}"Never closed',
        f"a,p4{start}Bar,one too many",
        f'a,p5{start}"Bar"',
        f"a,p6{start[:-1]}",
        "a,p7,2024-03-15T12:30:00Z,38.72,-9",
    ]
    log = read(HEADER + "\n".join(lines), max_rejected=0.5, rejected=tmp_path / "rejected.csv")
    assert log.places.ids.ids == ["p1", "p2", "p3", "p5", "p6"]
    assert log.places.categories.ids == ['12" pizza', "Bar", "Never closed", 'Two lines, and a "quote"']
    assert pl.read_csv(tmp_path / "rejected.csv")["line", "reason"].rows() == [(n, "malformed line") for n in (6, 9)]


@given(
    cells=st.lists(st.text('ab,"\n ', max_size=5), min_size=1, max_size=8),
    block=st.sampled_from([20, 1 << 20]),
    quoting=st.sampled_from(["always", "necessary"]),
)
@settings(max_examples=25)
def test_a_rejected_row_keeps_its_line_after_any_cells(cells, block, quoting, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "lines.csv"
    text = TEXT_FRAME[[0] * len(cells)].with_columns(note=pl.Series(cells), user=pl.int_range(len(cells)))
    text = text.write_csv(quote_style=quoting)
    path.write_text(text + "u,p,never\n")
    with mock.patch.object(unpack, "BLOCK", block):
        log = read_checkins(path, max_rejected=1)
    assert len(log.users) == len(cells)
    assert f"first at line {len(text.splitlines()) + 1} " in log.notes[0]


def test_a_quoted_cell_may_run_on_into_the_next_block(read, monkeypatch):
    monkeypatch.setattr(unpack, "BLOCK", 5000)
    rows = (f'u{n},p{n},2024-03-15T12:30:00Z,38.72,-9.14,Lisbon,"A\nb,c\nd"\n' for n in range(700))
    log = read(HEADER + "".join(rows))
    assert (len(log), log.dropped, log.places.categories.ids) == (700, {}, ["A b", "c d"])


def test_a_dumps_null_is_no_id(read):
    nulls = "".join(LINES[2].replace(id, null, 1) + "\n" for id in ("7", "p2") for null in ("\\N", "NULL"))
    log = read(CLEAN + nulls, max_rejected=0.6)
    assert (len(log), log.dropped) == (3, {"no user id": 2, "no place id": 2})


def test_json_lines_with_nesting_and_a_bad_line(read, rows):
    venue = {"id": "v", "location": {"lat": 38.72, "lng": -9.14}, "categories": [{"name": "Bar"}]}
    record = json.dumps({"user": {"id": 7}, "venue": venue, "createdAt": 1710505800, "rating": float("nan")})
    log = read(f"// export\n{record}\n\n{record[:50]}\n", max_rejected=0.9)
    assert rows(log) == [("7", "v", "2024-03-15T12:30:00Z", 0, 38.72, -9.14, "Lisbon", "Bar")]
    assert log.dropped == {"malformed line": 2}


def test_the_one_accent_of_a_long_file_is_read_right(read, monkeypatch):
    monkeypatch.setattr(unpack, "BLOCK", 100_000)
    text = HEADER + (LINES[2] + "\n") * 8000 + LINES[1]
    for encoding in ("utf-8", "cp1252"):
        assert read(text.encode(encoding)).places.cities.ids == ["Lisbon", "São Paulo"]


def test_another_code_page_is_noted_and_can_be_named(read):
    content = (HEADER + LINES[2].replace("Bar", "Бар")).encode("cp1251")
    assert any("--encoding" in note for note in read(content).notes)
    assert read(content, encoding="cp1251").places.categories.ids == ["Бар"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        (HEADER, {}, "no check-ins"),
        (bytes(range(256)) * 9, {}, "is not CSV"),
        (gzip.compress(CLEAN.encode())[:-9], {}, "Cannot unpack.*cut off"),
        (SAVED["parquet"][:-9], {}, "Export it again"),
        (SAVED["xlsx"][:-99], {}, "Cannot unpack.*cut off"),
        (workbook(sheet={0: ["user"], 1_000_000: [None] * 16_000 + ["stray"]}), {}, "stray cells"),
        ('[{"user": 1},]', {}, "not valid JSON"),
        ('{"a":' * 50_000, {}, "not valid JSON"),
        (CLEAN.replace("user,", "member_no,"), {}, "no column for user.*member_no.*--column user=NAME"),
        (CLEAN.replace("lat,lon", "a,b"), {}, "--places FILE"),
        ('{"count": 2, "items": [{"who": 1}, {"who": 2}]}', {}, "Its columns are: who"),
        ("a,b\nc,d", {}, "user=NAME.*--places FILE"),
        (json.dumps({"kept": RECORDS, "erased": RECORDS}), {}, "like lists under kept and erased"),
        (CLEAN.replace("city", "user"), {}, "two columns named 'user'"),
        (CLEAN, {"columns": {"user": "usr"}}, "no column 'usr'. The nearest names are: user"),
        (CLEAN, {"columns": {"category": "categry"}}, "no column 'categry'. The nearest names are: category"),
        (CLEAN, {"columns": {"person": "user"}}, "no field 'person'"),
        (CLEAN, {"format": "sanp"}, "one of: .*snap"),
        (CLEAN, {"timezone": "Europe/Lisboa"}, "nearest are: Europe/Lisbon"),
        (CLEAN, {"encoding": "klingon"}, "no text encoding"),
        (SAVED["windows-1252"], {"encoding": "utf-8"}, "--encoding"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_refusals_name_the_cause(content, options, message, read):
    with pytest.raises(UptdnetError, match=message):
        read(content, **options)


def test_what_is_not_a_log_is_refused(tmp_path, read):
    for source, message in ((tmp_path, "is empty"), (tmp_path / "gone.csv", "No such file"), (5, "Give a path")):
        with pytest.raises(UptdnetError, match=message):
            read_checkins(source)
    with pytest.raises(UptdnetError, match="unpacks to more than"):
        read(gzip.compress(bytes(1 << 20)) * 5000)
