"""Compressed files, archives, folders, and Parquet as Spark writes it."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile

import polars as pl
import pyarrow.parquet as pq
import pytest

from uptdnet import UptdnetError, read_checkins
from uptdnet.data.reading import unpack

CSV = b"user,poi,time,lat,lon\na,p,2024-07-01T12:00:00Z,35.68,139.76\nb,q,2024-07-02T03:00:00Z,35.69,139.77\n"
FRAME = pl.read_csv(CSV, try_parse_dates=True)
PARTS = {f"in/{n}.csv": FRAME[n].write_csv().encode() for n in range(2)}


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, each in files.items():
            archive.writestr(name, each)
    return content.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w") as archive:
        for name, each in files.items():
            entry = tarfile.TarInfo(f"./{name}")
            entry.size = len(each)
            archive.addfile(entry, io.BytesIO(each))
    return content.getvalue()


def parquet(frame, **options):
    pq.write_table(frame.to_arrow(), content := io.BytesIO(), **options)
    return content.getvalue()


PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": unpack.zstd.compress,
    "zip": lambda content: zipped({"a.csv": content}),
    "tar.xz": lambda content: lzma.compress(tarred({"a.csv": content})),
    "zip of gz": lambda content: zipped({"a.csv.gz": gzip.compress(content)}),
}


@pytest.mark.parametrize("kind", PACKERS)
def test_every_packing(kind, read, rows, monkeypatch):
    pack = PACKERS[kind]
    assert rows(read(pack(CSV))) == rows(read(pack(parquet(FRAME)))) == rows(read(CSV))
    with pytest.raises(UptdnetError, match=r"Cannot unpack.*cut off"):
        read(pack(CSV)[:-30])
    monkeypatch.setattr(unpack, "_ALWAYS_ALLOWED", 100_000)
    with pytest.raises(UptdnetError, match="unpacks to more than"):
        read(pack(bytes(2_000_000)))


def test_the_limit_is_on_all_that_an_archive_holds(read, monkeypatch):
    monkeypatch.setattr(unpack, "_ALWAYS_ALLOWED", 1_000_000)
    with pytest.raises(UptdnetError, match="unpacks to more than"):
        read(zipped({f"{n}.csv": b"\n" * 500_000 for n in range(3)}))
    with pytest.raises(UptdnetError, match="packed over 4 times"):
        read(gzip.compress(gzip.compress(gzip.compress(gzip.compress(gzip.compress(CSV))))))


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_other_files_in_an_archive_are_skipped_with_a_warning(pack, read, rows, caplog):
    hidden = {"__MACOSX/in/._0.csv": b"\0\5\26\7", "in/.old.csv": CSV.replace(b"a,p", b"c,p")}
    assert rows(read(pack(PARTS | hidden))) == rows(read(CSV))
    assert not caplog.text
    assert rows(read(pack(PARTS | {"README": b"Our export", "logo.png": bytes(range(256))}))) == rows(read(CSV))
    assert "were skipped: 2, as log.csv/README, log.csv/logo.png" in caplog.text
    with pytest.raises(UptdnetError, match=r"Cannot read log\.csv/cut\.parquet"):
        read(pack(PARTS | {"cut.parquet": parquet(FRAME)[:-9]}))


def test_one_archive_may_hold_the_log_and_its_places(write):
    log = FRAME.with_columns(email=pl.lit("ann@example.org")).write_csv()
    path = write(zipped({"visits.csv": log, "places.csv": "id,name\np,Zoo\n"}))
    places = read_checkins(path, places=path).places
    assert (places.name, places.listed.tolist(), places.columns) == (["Zoo", None], [True, False], {})


def test_a_folder_of_sparks_parts(tmp_path, write, rows):
    folder = tmp_path / "out [1]"
    for number, user in enumerate("ab"):
        (part := folder / f"user={user}").mkdir(parents=True)
        naive = FRAME[number].drop("user").with_columns(pl.col("time").dt.replace_time_zone(None))
        (part / "part-0.parquet").write_bytes(parquet(naive, use_deprecated_int96_timestamps=True, store_schema=False))
        (part / ".part-0.parquet.crc").write_bytes(b"crc\0")
    (folder / "_SUCCESS").touch()
    assert rows(read_checkins(folder)) == rows(read_checkins(FRAME))
    with pytest.raises(UptdnetError, match="among the files being read"):
        read_checkins(folder, rejected=folder / "rejected.csv")
    (folder / "_delta_log").mkdir()
    (folder / "_delta_log" / "0.json").touch()
    with pytest.raises(UptdnetError, match="deleted rows"):
        read_checkins(folder)


def test_other_times_with_no_zone_stay_local(read, rows):
    naive = FRAME.with_columns(pl.col("time").dt.replace_time_zone(None).dt.cast_time_unit("ns"))
    assert rows(read(parquet(naive, store_schema=False)))[0][2] == "2024-07-01T03:00:00Z"
