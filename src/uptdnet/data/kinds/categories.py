"""Takes a category apart into names: it may be an id, a tag, a path or a list."""

import re
from functools import cache, lru_cache
from pathlib import Path

from uptdnet.data.kinds.lexicon import fold, lexicon, words
from uptdnet.data.kinds.names import read_name
from uptdnet.data.kinds.subkinds import KINDS, UNKNOWN, Meaning

_ID = re.compile(r"\b[0-9a-fA-F]{24}\b")
_CAMEL_CASE = re.compile("(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_ITEMS = re.compile("[,;|\n、]")
_LEVELS = re.compile(r"[>:=»→]|\.(?<=[a-z]{3}\.)(?=[a-z]{3})")
_ALTERNATIVES = re.compile(r"[/()\[\]・]| - | or (?=\w+$)")
# OpenStreetMap keys that are the head of their value: `shop=wine` is a wine shop, and `office=tourism` an office.
_HEADS = {"shop": "shop", "office": "office", "craft": "service", "historic": "historic site", "highway": "road"}
_HEADS |= {"railway": "transit", "aeroway": "airport", "healthcare": "clinic", "cuisine": "restaurant"}


@lru_cache(maxsize=16_384)
def interpret(category: str) -> Meaning:
    """The subkind of place that a category names."""
    text = fold(_CAMEL_CASE.sub(" ", _named(category)).replace("_", " "))
    return _best([_read_path(item) for item in _ITEMS.split(text)])


@lru_cache(2**14)
def label(category: str) -> str:
    """A category in words that a traveller can read."""
    levels = [level.strip() for level in _LEVELS.split(_named(category))]
    return next((level.replace("_", " ") for level in reversed(levels) if level not in ("", "yes")), category)


def _named(category: str) -> str:
    return _ID.sub(lambda found: _foursquare().get(found[0].lower(), found[0]), category)


@cache
def _foursquare() -> dict[str, str]:
    lines = Path(__file__).with_name("foursquare.txt").read_text(encoding="utf-8").splitlines()
    return {line[:24]: line[25:] for line in lines if not line.startswith("#")}


def _read_path(path: str) -> Meaning:
    """The last level decides, and those above it speak when it is unclear."""
    levels = _LEVELS.split(path)
    if len(levels) == 2 and "=" in path:
        key, value = ("".join(words(level)) for level in levels)
        if term := lexicon().terms.get(f"{key}={value}"):
            return Meaning(term.subkind, term.sure)
        if key in _HEADS:
            return read_name(f"{levels[1]} {_HEADS[key]}")
    meaning = UNKNOWN
    for below in map(_read_level, levels):
        within_home = meaning.kind == "home" and below.kind not in ("shopping", "errands")  # But "Home > Decor".
        if below.kind in ("home", "other") or below.sure or not meaning.sure or below.kind == meaning.kind:
            meaning = meaning if within_home or below.subkind is None else below
        elif below.subkind and not within_home:
            meaning = below if below.subkind == "road" else meaning._replace(sure=False)
    return meaning


def _read_level(level: str) -> Meaning:
    names = _ALTERNATIVES.split(level)
    if len(names) == 1 or "".join(words(level)) in lexicon().terms:
        return read_name(level)
    return _best([read_name(name) for name in names])


def _best(meanings: list[Meaning]) -> Meaning:
    """A residence if there is one, and otherwise the first of the surest and most specific."""
    return min(meanings, key=lambda each: (each.kind != "home", not each.sure, not each.subkind, each.subkind in KINDS))
