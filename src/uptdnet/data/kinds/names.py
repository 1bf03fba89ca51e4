"""Reads one name, such as "Sushi Bar" or "Magasin de vélos", by its head word and that word's modifiers."""

from uptdnet.data.kinds.lexicon import Term, lexicon, matches, words
from uptdnet.data.kinds.subkinds import SUBKINDS, UNKNOWN, Meaning

_UNLISTED = Term("", topic=True, sure=False)
_SAME = ""
# Broad heads, and what a modifier's subkind, or else its kind, makes of them. Other modifiers leave them as they are.
_NARROWED: dict[str, dict[str, str]] = {
    "shop": dict.fromkeys(("food", "shopping", "errands"), _SAME)
    | {"restaurant": "grocery", "drink": "liquor store", "outdoors": "sports shop", "gym": "sports shop"}
    | {"garden": "hardware store", "farm": "grocery", "transit": "car service", "home": "furniture shop"}
    | {"culture": "hobby shop", "museum": "gift shop", "music venue": "record shop", "games venue": "hobby shop"}
    | {"doctor": "pharmacy", "hairdresser": "shop", "office": "errands", "factory": "hardware store"},
    "market": {"grocery": _SAME, "restaurant": "grocery", "hardware store": _SAME, "electronics shop": _SAME},
    "restaurant": dict.fromkeys(("pizzeria", "burger restaurant", "diner", "fast food"), _SAME),
    "bar": {"food": _SAME, "hairdresser": _SAME},
    "station": {"errands": _SAME, "fuel station": _SAME, "bus stop": _SAME, "work": _SAME, "ski area": _SAME},
    "office": {"errands": _SAME},
    "school": {"college": _SAME},
    "event venue": dict.fromkeys(("food", "drink", "culture", "entertainment", "outdoors", "gym"), _SAME),
    "home": dict.fromkeys(("food", "drink", "sights", "culture", "entertainment", "shopping", "errands"), _SAME)
    | dict.fromkeys(("lodging", "office", "factory"), _SAME),
    **{kind: {kind: _SAME} for kind in ("food", "drink", "sights", "outdoors", "lodging", "transit", "errands")},
}
# Nobody makes an outing to eat or play inside these: "Airport Lounge", "College Tennis Court".
_HOSTS = ("airport", "college", "school", "office", "hospital")


def read_name(folded: str) -> Meaning:
    terms, leads = _head_to_tail(words(folded))
    known = [term for term in terms if term.subkind in SUBKINDS]
    if not known:
        return UNKNOWN
    head = min(known, key=lambda term: (term.subkind == "other" and term.topic, term.topic))
    modifiers = [term for term in known if term is not head]
    # An unlisted word in the head's place may be the true head: "Pizza Oven", "Beach Xanadu".
    sure = head.sure and (leads or _UNLISTED not in terms[: terms.index(head)])
    subkind, kind = head.subkind, _kind(head)
    rules = _NARROWED.get(subkind, {})
    for term in modifiers:
        if term.subkind in _HOSTS and kind in ("food", "drink", "outdoors"):
            return Meaning(term.subkind, sure)
        narrowed = rules.get(term.subkind, rules.get(_kind(term)))
        if narrowed is not None and subkind == head.subkind:
            subkind = narrowed or term.subkind
            sure = term.sure and (_kind(term) == "food" if kind == "home" else sure or not head.sure)
    # "Apartment Pool" and "My Office" are no venues, though "Apartment Agent" is one.
    personal = any(term == Term("filler", False, False) for term in terms)
    domestic = kind not in ("home", "shopping", "errands") and any(_kind(term) == "home" for term in modifiers)
    return Meaning(subkind, sure and not personal and not domestic and subkind not in ("other", "road"))


def _kind(term: Term) -> str:
    return SUBKINDS[term.subkind].kind


def _head_to_tail(name: list[str]) -> tuple[list[Term], bool]:
    """A name's terms with the likeliest head first, and whether it opens with a word that may lead a name."""
    last, first, either, _ = lexicon()
    if alone := either.get("=" + "".join(name)):
        return [alone], False
    found = matches(name)
    keys = [each.key for each in found if each.key and each.sure and not each.topic]
    head_first = bool(keys) and keys[0] in first and any(key not in last for key in keys)
    terms = []
    for key, sure, topic in found:
        term = (head_first and first.get(key)) or either.get(key, _UNLISTED)
        terms.append(term if sure and not topic else Term(term.subkind, term.topic or topic, term.sure and sure))
    # What follows a preposition only modifies: "Museum of Parks".
    end = next((at for at, term in enumerate(terms) if at and term.subkind == "preposition"), len(terms))
    ordered = terms[:end] if head_first else terms[:end][::-1]
    ordered += [term._replace(topic=True) for term in terms[end:]]
    opens = bool(found) and found[0].key in first and not terms[0].topic and terms[0].subkind in SUBKINDS
    return ordered, opens or (head_first and not terms[end - 1].topic)
