"""A request's filters and tastes, from its names and ids to slots, with a note on each that matches nothing."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from uptdnet.arrays import Bools, Ints
from uptdnet.data.geo import distance_km
from uptdnet.data.kinds import KINDS, SUBKINDS, interpret
from uptdnet.data.vocabulary import UNKNOWN
from uptdnet.errors import UptdnetError, nearest_names
from uptdnet.index.index import Index
from uptdnet.index.places import KIND_NAMES, SUBKIND_NAMES
from uptdnet.ranking.candidates import Rule, Wishes
from uptdnet.ranking.tilts import Interest, towards_interests, towards_places
from uptdnet.recommender.asked import Asked
from uptdnet.recommender.gazetteer import loosely

_MOST_NOTES = 3  # for one field


def _column_values(index: Index, title: str) -> tuple[dict[str, list[int]], set[str]]:
    """A column's numbers by value in any case, and the values that a note may tell of."""
    (values, numbers), found = index.log.places.columns[title], defaultdict(list)
    for number, value in enumerate(values.ids):
        found[value.casefold()].append(number)
    return dict(found), set(map(str.casefold, values.keep_used(numbers[index.public])[0].ids))


class _Reader:
    def __init__(self, asked: Asked) -> None:
        gazetteer = asked.gazetteer
        self.asked, self.query, self.gazetteer = asked, asked.query, gazetteer
        self.places, self.index = gazetteer.places, gazetteer.index.places

    def note(self, notes: Iterable[str]) -> None:
        self.asked.notes += islice(notes, _MOST_NOTES)

    def by_slot(self, known: Bools, extras: Iterable[bool]) -> Bools:
        return np.append(known, np.fromiter(extras, bool)) if self.asked.extras else known

    def no_category(self, name: str) -> str:
        nearest = nearest_names(name, self.gazetteer.public_categories.vocabulary.ids, 3)
        hint = f"The nearest names: {nearest}." if nearest else "Its log had no categories."
        return f"The model knows no category {name[:100]!r}. {hint}"

    def having(self, names: list[str]) -> Bools:
        wanted, loose = np.zeros(len(self.places.categories) + 1, bool), set(map(loosely, names))
        wanted[[number for name in names for number in self.gazetteer.categories.matches(name)]] = True
        extras = (loosely(each.category or "") in loose for each in self.asked.extras)
        return self.by_slot(self.index.with_category(wanted, self.query.span), extras)

    def of_categories(self, names: list[str]) -> Bools:
        self.note(self.no_category(name) for name in names if not self.gazetteer.public_categories.matches(name))
        return self.having(names)

    def of_kinds(self, kinds: list[str]) -> Bools:
        wanted = np.array([*(kind in kinds for kind in KINDS), False])
        extras = (interpret(each.category or "").kind in kinds for each in self.asked.extras)
        return self.by_slot(wanted[self.index.kind[self.query.span]], extras)

    def in_column(self, title: str, values: list[str]) -> Bools:
        titles = [each for each in self.places.columns if each == title or loosely(each) == loosely(title)]
        if not titles:
            nearest = nearest_names(title, self.places.columns, 3)
            hint = f"The nearest names: {nearest}." if nearest else "Columns come from fit's --places."
            raise UptdnetError(f"The table of places has no column {title[:100]!r}. {hint}", "where")
        title = title if title in titles else titles[0]
        numbers, told = self.gazetteer.index.derived(_column_values, title)
        self.note(
            f"No place has {value[:100]!r} as its {title}. Nearest: {nearest_names(value, sorted(told)[:2_000], 3)}."
            for value in values
            if value.casefold() not in told
        )
        wanted = [number for value in values for number in numbers.get(value.casefold(), ())]
        known = np.isin(self.places.columns[title].numbers[self.query.span], wanted)
        return self.by_slot(known, (False for _ in self.asked.extras))

    def numbers(self, ids: list[str], field: str) -> Ints:
        """The places among the ids that this user may know of."""
        places = self.gazetteer.known_places(ids, self.asked.stored)
        sent = {each.poi for each in self.asked.unknown} if field != "like" else ()
        if lacking := [
            poi for poi, place in zip(ids, places.tolist(), strict=True) if place == UNKNOWN and poi not in sent
        ]:
            listed = ", ".join(map(repr, lacking[: _MOST_NOTES if field == "exclude" else None]))
            nearest = self.gazetteer.nearest_ids(lacking[0])
            self.note(
                [f"Unknown places in {field}: {listed}." + f" The ids nearest the first: {nearest}." * bool(nearest)]
            )
        return places

    def among(self, ids: list[str], places: Ints) -> Bools:
        span, sent = self.query.span, set(ids) if self.asked.extras else ()
        known = np.zeros(span.stop - span.start, bool)
        known[places[(places >= span.start) & (places < span.stop)] - span.start] = True
        return self.by_slot(known, (each.poi in sent for each in self.asked.extras))

    def interests(self, names: list[str]) -> Iterator[Interest]:
        known = self.query.size - len(self.asked.extras)
        for name in names:
            if (kind := KIND_NAMES.number(name.strip().lower())) != UNKNOWN:
                yield Interest(self.index.kind[self.query.span] == kind, UNKNOWN, name)
                continue
            subkind, exact = SUBKIND_NAMES.number(interpret(name).subkind), self.having([name])[:known]
            if not self.gazetteer.public_categories.matches(name) and len(self.asked.notes) < 3 * _MOST_NOTES:
                taken = f" It was taken as {SUBKIND_NAMES[subkind]}." * (subkind != UNKNOWN)
                self.note([self.no_category(name) + taken])
            yield Interest(exact, subkind, name)


def read_wishes(asked: Asked) -> Wishes:
    request, query, reader = asked.request, asked.query, _Reader(asked)
    meanings = [interpret(each.category or "") for each in asked.extras]
    worths = [SUBKINDS[each.subkind].worth if each.subkind else 0 for each in meanings]
    wishes = Wishes(new_only=request.new_only, worth_of_extras=worths)

    def keep(passes: Bools, failure: str, *, named: bool = False) -> None:
        wishes.filters.append(Rule(passes, failure))
        if named:
            wishes.named = passes

    if asked.extras:
        known = np.ones(query.size - len(asked.extras), bool)
        keep(reader.by_slot(known, (each.lat is not None for each in asked.extras)), "without a position")
        if query.mode == "suggest":  # One person's word is all that there is on these, so only a plain venue is public.
            keep(reader.by_slot(known, (each.sure and each.kind != "home" for each in meanings)), "private")
    if request.radius_km is not None and query.near:
        keep(distance_km(*query.near, *query.positions()) <= request.radius_km, "beyond radius_km")
    if request.kinds:
        keep(reader.of_kinds(request.kinds), "of other kinds", named=True)
    if request.categories:
        keep(reader.of_categories(request.categories), "of other categories", named=True)
    if request.exclude_categories:
        keep(~reader.of_categories(request.exclude_categories), "in exclude_categories")
    for title, values in request.where.items():
        keep(reader.in_column(title, values), f"without the {title[:100]} asked for")
    if request.exclude:
        keep(~reader.among(request.exclude, reader.numbers(request.exclude, "exclude")), "in exclude")
    if request.candidates is not None:
        chosen = reader.among(request.candidates, reader.numbers(request.candidates, "candidates"))
        keep(chosen, "outside candidates", named=True)
    if request.like:
        liked = reader.numbers(request.like, "like")
        keep(~reader.among(request.like, liked), "in like")
        towards_places(query, liked[liked != UNKNOWN], wishes)
    if request.interests:
        towards_interests(query, list(reader.interests(request.interests)), wishes)
    return wishes
