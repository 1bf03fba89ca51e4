"""A benchmark's own columns stay with their rows."""

import numpy as np
import polars as pl

from uptdnet import read_checkins
from uptdnet.data.build import texts_of


def test_marks_follow_their_rows_through_cleaning_and_selection(tmp_path):
    (tmp_path / "log.csv").write_text(
        "user,poi,time,lat,lon,Split,trajID\n"
        "bo,a,2024-03-02 09:00,38.7,-9.1,test,3\n"
        "ann,b,2024-03-01 12:05,38.71,-9.1,val,2\n"  # a repeat of the last line
        "ann,a,never,38.7,-9.1,test,9\n"
        "ann,a,2024-03-01 09:00,38.7,-9.1,train,\n"
        "ann,b,2024-03-01 12:00,38.71,-9.1,train,2\n"
    )
    log = read_checkins(tmp_path / "log.csv", max_rejected=0.5)
    assert {name: texts_of(each).to_list() for name, each in log.marks.items()} == {
        "split": ["train", "val", "test"],
        "trip": [None, "2", "3"],
    }
    assert texts_of(log.select(np.array([True, False, True])).marks["trip"]).to_list() == [None, "3"]


def test_a_mark_may_have_another_name_or_be_left_out(travellers):
    table = travellers.head(20).with_columns(part=pl.lit("train"), scored=1)
    assert read_checkins(table, columns={"split": "part", "scored": ""}).marks.keys() == {"split"}
