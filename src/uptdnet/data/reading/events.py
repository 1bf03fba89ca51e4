"""Telling visits from the views, saves and cancellations that an app keeps in the same table."""

import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import polars as pl

from uptdnet.data.reading.categories import NO_VALUE
from uptdnet.data.reading.declared import FLAGS
from uptdnet.data.reading.layouts import EVENT, plain
from uptdnet.data.reading.rows import FAULTS, Fault, Origin
from uptdnet.errors import UptdnetError, nearest_names

_EVENT_TITLE = re.compile(
    "(event|action|activity|interaction|behaviou?r|record|checkin|visit|booking|reservation|order)"
    "(type|kind|name|status|state)?|type|kind|status|state|verb"
)
_FLAG_TITLE = re.compile(
    "(checkin|visit|booking|reservation|order)?(is|was|date)?"
    "(cancell?ed|deleted|removed|voided|refunded|noshow)(at|on|date|time|flag)?(utc)?"
)
_MAY_BE_THE_PLACES = ("type", "kind")  # There a `view` may be a viewpoint.
_VISITING = re.compile(
    "check(ed)?ins?|visit(s|ed)?|arriv(al|ed?)|attend(ed)?|seated|completed?|confirmed|done|ok|active"
)
_BROWSING = re.compile(
    "(page|screen)?view(s|ed)?|(un)?(save|like|share|favou?rite)[ds]?|(click|bookmark|wishlist|follow)(s|ed)?"
    "|search(ed)?|impressions?|tap(ped)?|browsed?"
)
_UNDOING = re.compile(
    "cancel(l?ed|lation)?|(delete|remove|decline|expire)d?|(reject|refund|fail|void)(ed)?|noshow|check(ed)?out"
)
_FILLING = re.compile("place|venue|poi|item|page|screen|details?|add(ed)?|to|by|user|guest|booking|reservation|late")
_FLAG_WORDS = {
    "true": [word for word, value in FLAGS.items() if value],
    "false": [*(word for word, value in FLAGS.items() if not value), "", "nat", "0000-00-00", "0000-00-00 00:00:00"],
}
_MOST_JUDGED, _MOST_SHOWN = 1_000, 8  # values of a column


def _spellings(value: str) -> list[str]:
    """The cells that a value of `--visits` stands for, in lower case."""
    return [""] if value in NO_VALUE else _FLAG_WORDS.get(value.lower(), [value.lower()])


def _words(value: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", value[:100]).lower()
    return re.sub(r"\b(check|checked|no|wish) (in|out|show|list)", r"\1\2", spaced).split()


def _says(value: str, *patterns: re.Pattern[str]) -> bool:
    return any(pattern.fullmatch(word) for word in _words(value) for pattern in patterns)


def _likely_visits(title: str, counts: Mapping[str, int]) -> list[str] | None:
    """The values that seem to be visits, or None unless some others plainly are not."""
    if _FLAG_TITLE.fullmatch(title):
        return ["false"] if any(value.lower() not in _FLAG_WORDS["false"] for value in counts) else None
    others = [value for value in counts if _says(value, _BROWSING, _UNDOING)]
    visits = [value for value in counts if value not in others and _says(value, _VISITING)]
    mostly_known = 2 * sum(counts[value] for value in others + visits) > sum(counts.values())
    unmistakable = any(
        all(_says(word, _VISITING, _BROWSING, _UNDOING, _FILLING) for word in _words(value))
        and (title not in _MAY_BE_THE_PLACES or _says(value, _UNDOING))
        for value in others
    )
    if others and (mostly_known or unmistakable):
        return visits or [value for value in counts if value not in others]
    return None


def _bare(title: str) -> str:
    return plain(title.rpartition(".")[2])  # as in the nested `event.type`


def _counts(rows: pl.LazyFrame, title: str) -> dict[str, int]:
    """The commonest values."""
    counts = rows.group_by(value=EVENT + title).len().drop_nulls().sort("len", "value", descending=[True, False])
    return dict(counts.head(_MOST_JUDGED).collect().rows())


def _listed(counts: Mapping[str, int]) -> str:
    shown = [f"{value[:40] or '(empty)'}: {count:,}" for value, count in list(counts.items())[:_MOST_SHOWN]]
    return ", ".join(shown) + " and more" * (len(counts) > _MOST_SHOWN)


def _refuse_mixed(title: str, counts: Mapping[str, int]) -> None:
    if (likely := _likely_visits(_bare(title), counts)) is not None:
        option = shlex.quote(f"{title}={','.join(likely[:_MOST_SHOWN]) if likely else 'VALUE'}")
        raise UptdnetError(
            f"Not every row looks like a visit: the column {title} holds {_listed(counts)}. Say which values are "
            f"visits, as in --visits {option}, or add --all-visits if they all are."
        )


class Events:
    """`visits` gives, for some columns, the values that mark a visit. Unless `all_visits`, the others are checked."""

    def __init__(self, visits: Mapping[str, Any] | None, all_visits: bool) -> None:
        if not isinstance(visits, Mapping | None):
            raise UptdnetError("visits= takes columns with their values, as in {'event': ['checkin']}.")
        self.all_visits, self.visits = all_visits, {}
        for name, given in (visits or {}).items():
            values = given if isinstance(given, list | tuple | set | frozenset) else [given]
            self.visits[str(name)] = [str(each).strip() for each in values]

    def columns(self, header: Sequence[str]) -> dict[str, int]:
        """The positions of the columns to read. The second `status` of a join goes by `status (2)`."""
        titles = [title.strip() for title in header]
        found = {}
        for position, title in enumerate(titles):
            if not self.all_visits and (_EVENT_TITLE.fullmatch(_bare(title)) or _FLAG_TITLE.fullmatch(_bare(title))):
                earlier = titles[:position].count(title)
                found[f"{title} ({earlier + 1})" if earlier else title] = position
        for name in self.visits.keys() - found.keys():
            if alike := [at for at, title in enumerate(titles) if plain(title) == plain(name)]:
                position = titles.index(name) if name in titles else alike[0]
                found = {title: at for title, at in found.items() if at != position or title in self.visits}
                found[name] = position
        return {EVENT + title: position for title, position in found.items()}

    def _is_visit(self, rows: pl.DataFrame, name: str, origins: Sequence[Origin]) -> pl.Expr:
        """A table without the column holds only visits."""
        if EVENT + name not in rows:
            titles = [title for origin in origins for title in origin.table.header[:200]]
            raise UptdnetError(
                f"--visits: there is no column {name!r}. The nearest are: {nearest_names(name, titles)}."
            )
        cells = rows.lazy().select(EVENT + name).unique().collect().to_series()
        lower = cells.cast(pl.String).str.to_lowercase()
        for value in self.visits[name]:
            if not lower.is_in(_spellings(value)).any():
                nearest = nearest_names(value, (each[:40] or "(empty)" for each in _counts(rows.lazy(), name)))
                raise UptdnetError(f"--visits: no row has {value!r} as its {name}. The nearest are: {nearest}.")
        visits = cells.filter(lower.is_in([each for value in self.visits[name] for each in _spellings(value)]))
        return pl.col(EVENT + name).is_in(visits.implode()).fill_null(True)

    def marker(self, rows: pl.DataFrame, origins: Sequence[Origin]) -> Callable[[pl.DataFrame], pl.DataFrame]:
        """What gives those rows that are no visits their fault, whatever else is wrong, and drops the columns."""
        keys, whole = [key for key in rows.columns if key.startswith(EVENT)], pl.col("fault").ne_missing(Fault.BROKEN)
        visit = pl.all_horizontal(whole, *(self._is_visit(rows, name, origins) for name in self.visits))
        if self.visits and rows.lazy().select(whole.any() & ~visit.any()).collect().item():
            raise UptdnetError("No row has a visit's value in every column that --visits names. Name fewer columns.")
        for title in (key.removeprefix(EVENT) for key in keys):
            if title not in self.visits:
                _refuse_mixed(title, _counts(rows.lazy().filter(visit), title))
        fault = pl.when(whole & ~visit).then(pl.lit(Fault.NO_VISIT.value, FAULTS)).otherwise("fault")
        return lambda part: part.with_columns(fault=fault).drop(keys)
