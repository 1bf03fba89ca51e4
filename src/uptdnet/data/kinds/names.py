"""Reads one name, such as "Sushi Bar" or "Magasin de vélos", by its head word and that word's modifiers."""

from uptdnet.data.kinds.lexicon import Term, lexicon, matches, words
from uptdnet.data.kinds.subkinds import SUBKINDS, UNKNOWN, Meaning

_UNLISTED = Term("", topic=True, sure=False)
_PERSONAL = Term("filler", topic=False, sure=False)
_PREPOSITION = Term("preposition", topic=False, sure=True)


def _kept(names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(", "), "")


# Broad heads, and what a modifier's subkind, or else its kind, makes of them. A kept modifier gives its own subkind.
_NARROWED = {
    "shop": _kept("shopping, errands, spa, pizzeria, burger restaurant, diner, cafe, bakery, dessert shop")
    | _kept("fast food, snack bar, deli, adult venue")
    | {"food": "grocery", "drink": "liquor store", "outdoors": "sports shop", "gym": "sports shop"}
    | {"garden": "hardware store", "farm": "grocery", "transit": "car service", "home": "furniture shop"}
    | {"culture": "hobby shop", "museum": "gift shop", "music venue": "record shop", "games venue": "hobby shop"}
    | {"doctor": "pharmacy", "office": "errands", "factory": "hardware store"},
    "market": _kept("grocery, hardware store, electronics shop"),
    "restaurant": _kept("pizzeria, burger restaurant, diner, fast food"),
    "bar": _kept("food, hairdresser"),
    "park": _kept("games venue, theme park, zoo, dog park, ski area, work"),
    "garden": _kept("pub, cafe"),
    "sports ground": _kept("games venue, golf course, ski area"),
    "station": _kept("errands, fuel station, bus stop, work, ski area"),
    "office": _kept("errands"),
    "school": _kept("college"),
    "event venue": _kept("food, drink, culture, entertainment, outdoors, gym"),
    "home": _kept("food, drink, sights, culture, entertainment, shopping, errands, lodging, office, factory"),
    **{kind: _kept(kind) for kind in ("food", "drink", "sights", "outdoors", "lodging", "transit", "errands")},
}
# Nobody makes an outing to eat, play or read inside these: "Airport Lounge", "College Tennis Court".
_HOSTS = ("airport", "college", "school", "office", "hospital")
_HOSTED = {"food", "drink", "outdoors", "library", "bookshop", "event venue"}


def read_name(folded: str) -> Meaning:
    terms, leads = _head_to_tail(words(folded))
    known = [term for term in terms if term.subkind in SUBKINDS]
    if not known:
        return UNKNOWN
    head = min(known, key=lambda term: (term.subkind == "other" and term.topic, term.topic))
    known.remove(head)
    subkind, kind = head.subkind, _kind(head)
    plain = head.sure or any(term.sure and term.subkind == subkind for term in known)  # "Field", "Soccer Field".
    # An unlisted word in the head's place may be the true head: "Pizza Oven".
    sure = plain and (leads or _UNLISTED not in terms[: terms.index(head)]) and _PERSONAL not in terms
    # An "Apartment Agent" is a venue, an "Apartment Gym" may not be, and an "Apartment Tower" is a residence.
    if any(_kind(term) == "home" for term in known) and subkind != "errands" and kind != "shopping":
        if kind in ("home", "other") or not head.sure or subkind == "park":
            return Meaning("residence", sure)
        sure = False
    rules = _NARROWED.get(subkind, {})
    for term in known:
        if term.subkind in _HOSTS and (kind in _HOSTED or head.subkind in _HOSTED):
            return Meaning(term.subkind, sure)
        narrowed = rules.get(term.subkind, rules.get(_kind(term)))
        if narrowed is not None and subkind == head.subkind:
            subkind = narrowed or term.subkind
            # A "Noodle House" is plainly a restaurant, but an "Art House" could be someone's home.
            sure = sure and term.sure and (kind != "home" or _kind(term) == "food")
    return Meaning(subkind, sure and subkind not in ("other", "road"))


def _kind(term: Term) -> str:
    return SUBKINDS[term.subkind].kind


def _head_to_tail(name: list[str]) -> tuple[list[Term], bool]:
    """A name's terms with the likeliest head first, and whether it opens with a word that may lead a name."""
    last, first, either, _ = lexicon()
    if alone := either.get("=" + "".join(name)):
        return [alone], False
    found = matches(name)
    keys = [each.key for each in found if each.key and each.sure and not each.topic]
    foreign = (key not in last or first.get(key) == _PREPOSITION for key in keys)
    head_first = bool(keys) and keys[0] in first and any(foreign)
    terms = []
    for key, sure, topic in found:
        term = (head_first and first.get(key)) or either.get(key, _UNLISTED)
        terms.append(term if sure and not topic else Term(term.subkind, term.topic or topic, term.sure and sure))
    # What follows a preposition only modifies: "Museum of Parks".
    end = next((at for at, term in enumerate(terms) if at and term == _PREPOSITION), len(terms))
    ordered = terms[:end] if head_first else terms[:end][::-1]
    ordered += [term._replace(topic=True) for term in terms[end:]]
    opens = bool(found) and found[0].key in first and not terms[0].topic and terms[0].subkind in SUBKINDS
    return ordered, opens or (head_first and not terms[end - 1].topic)
