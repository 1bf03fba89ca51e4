"""Loads the word lists under words/, and finds their terms in a name. docs/kinds.md gives their format."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from uptdnet.data.kinds.subkinds import SUBKINDS

_ACCENTS = re.compile("[\u0300-\u036f]")
_LETTERS = {"\u0131": "i", "ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe"}  # These have no accent to strip.
_PLURAL = re.compile(r"s\b(?<=[a-z][a-z][a-rt-z]s)")
_PLURAL_OF_Y = re.compile(r"ie\b")
# Chinese, Japanese, Korean and Thai may have no spaces, so there each character is a word.
_WORD = re.compile("[a-z\u00f8-\u06ff]+|[^\\W\\d_]|[\u0e00-\u0e7f]")
_MOST_WORDS, _MOST_LETTERS = 14, 24  # In a term, and in a compound's part. They keep the search linear.
_SHORTEST_STEM, _SHORTEST_PART, _SHORTEST_SURE = 4, 5, 6  # Shorter terms turn up inside other words by chance.


class Term(NamedTuple):
    subkind: str  # Or "filler" or "preposition".
    topic: bool  # It says what a place is about, like "pizza", and yields to a word for a place, like "school".
    sure: bool


class Lexicon(NamedTuple):
    head_last: dict[str, Term]  # Languages that say "wine shop".
    head_first: dict[str, Term]  # Languages that say "shop of wine".
    terms: dict[str, Term]
    endings: dict[str, list[str]]


class Match(NamedTuple):
    key: str  # Empty for an unknown word.
    sure: bool = True
    topic: bool = False


def fold(text: str) -> str:
    """Lower case, without accents or English plurals. Terms and categories are folded alike, and never shown."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text))).casefold()
        for letter, plain in _LETTERS.items():
            text = text.replace(letter, plain)
    return _PLURAL_OF_Y.sub("y", _PLURAL.sub("", text.lower()))


def words(folded: str) -> list[str]:
    return [word for word in _WORD.findall(folded) if word != "and"]  # As "&" is dropped.


def entries(path: Path) -> Iterator[tuple[str, list[str]]]:
    """Each entry's title and terms. Terms lose their spaces, so that "ice cream" and "icecream" are one."""
    text = fold(path.read_text(encoding="utf-8")).replace("\n ", "")
    for sign in " -'&":
        text = text.replace(sign, "")
    for line in text.splitlines():
        if line and line[0] != "#":
            title, _, terms = line.partition(":")
            yield title, terms.split(",")


@cache
def lexicon() -> Lexicon:
    folder = Path(__file__).with_name("words")
    titles = {
        fold(name).replace(" ", "") + mark: Term(name, "~" in mark, "?" not in mark)
        for name in (*SUBKINDS, "filler", "preposition")
        for mark in ("", "~", "?", "~?")
    }
    last: dict[str, Term] = {}
    first: dict[str, Term] = {}
    for terms, order in (last, "head_last"), (first, "head_first"):
        for path in sorted((folder / order).glob("*.txt")):
            for title, keys in entries(path):
                terms.update(dict.fromkeys(keys, titles[title]))
    return Lexicon(last, first, first | last, dict(entries(folder / "endings.txt")))


def matches(name: list[str]) -> list[Match]:
    """The longest terms that make up a name, in its order."""
    terms, found, end = lexicon().terms, [], len(name)
    while end:
        key, longest, start = "", "", end - 1
        for at in range(end - 1, max(end - _MOST_WORDS, 0) - 1, -1):
            key = name[at] + key
            if key in terms:
                longest, start = key, at
        found += [Match(longest)] if longest else _parts(name[start])
        end = start
    return found[::-1]


def _parts(word: str) -> list[Match]:
    """An unlisted word as an inflected term, or as a compound's head and then its modifier."""
    terms, endings = lexicon().terms, lexicon().endings
    stems = [word[:-n] + each for n in (1, 2, 3, 4) for each in endings.get(word[-n:], ())]
    for stem in stems:
        if len(stem) >= _SHORTEST_STEM and stem in terms:
            return [Match(stem, len(stem) >= _SHORTEST_SURE or word[-1] == "e")]  # "Churches" folds to "churche".
    for form in word, *stems:
        for at in range(max(2, len(form) - _MOST_LETTERS), len(form) - 1):
            tail = form[at:]
            if (key := "*" + tail) in terms or (len(key := tail) >= _SHORTEST_PART and at > 2 and key in terms):
                return [Match(key, len(tail) >= _SHORTEST_SURE), _start(form[:at], max(3, at - 2))]
    return [_start(word, _SHORTEST_SURE)._replace(sure=False)]


def _start(word: str, shortest: int) -> Match:
    """The longest term that a word starts with, as a topic."""
    terms = lexicon().terms
    for end in range(min(len(word), _MOST_LETTERS), 2, -1):
        if (key := word[:end] + "*") in terms or (len(key := word[:end]) >= shortest and key in terms):
            return Match(key, topic=True)
    return Match("")
