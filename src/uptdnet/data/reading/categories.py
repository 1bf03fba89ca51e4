"""The categories in one cell."""

import re

NO_VALUE = ["", "-", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "\\N", "[]"]
BEFORE_ITEM = "\x1f"  # in the text that stands for a list
_QUOTED = r"""u?("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
_LIST = re.compile(r"""\[.*\]|\{.*\}|\(["'].*\)""", re.DOTALL)
_NAMED = re.compile(rf"""["'](?:name|title)["']:\s*{_QUOTED}""")  # as in [{'url': '/45', 'name': 'Airport'}]
_ITEM = re.compile(rf"{_QUOTED}(\s*:)?|([^\s,\[\]{{}}()][^,\[\]{{}}]*)")
_ESCAPE = re.compile(r"\\(?:(x[0-9a-f]{2}|u[0-9a-fA-F]{4})|(.))")
_SEPARATOR = re.compile(r"&#?\w+;|([;|])")  # The semicolon of &amp; parts nothing.
_COMMA = re.compile(
    r"\([^()]*\)|\d,\d"
    r"|(?:^|(?<=,))(?:[^,]+,){1,2} (?:and|or|&) "  # Café, Coffee, and Tea House
    # Yelp's and Foursquare's names that nothing tells from a list.
    r"|(?i:Beer, Wine &|Books, Mags, Music|Used, Vintage &|Heating, Ventilating)"
    r"|^[A-Z][^,]*, (?=[a-z]\w* \w)"  # Negozi di skateboard, snowboard ecc.
    r"|(,)"
)


def _unquoted(quoted: str) -> str:
    text = _ESCAPE.sub(lambda found: found[2] or chr(int(found[1][1:], 16)), quoted[1:-1])
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # JSON writes an emoji in two halves.


def _cut(cell: str, pattern: re.Pattern[str]) -> list[str]:
    """Cut where the pattern's group matches. Its other branches step over what must stay whole."""
    return pattern.sub(lambda found: BEFORE_ITEM if found[1] else found[0], cell).split(BEFORE_ITEM)


def split_categories(cell: str) -> list[str]:
    """From a JSON, Python or PostgreSQL list, or parted by semicolons or bars, or else by commas."""
    if cell.startswith(BEFORE_ITEM):
        names = cell.split(BEFORE_ITEM)
    elif _LIST.fullmatch(cell):
        names = [_unquoted(quoted) for quoted in _NAMED.findall(cell)] or [
            _unquoted(quoted) if quoted else bare for quoted, is_key, bare in _ITEM.findall(cell) if not is_key
        ]
    elif len(names := _cut(cell, _SEPARATOR)) == 1:
        names = _cut(cell, _COMMA)
    return [name for name in map(str.strip, names) if name not in NO_VALUE]
