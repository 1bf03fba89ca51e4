"""UPTDNet's user vectors by role, laid out by t-SNE (the paper's Figure 3)."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from uptdnet.arrays import Array, Bools, Floats
from uptdnet.data.vocabulary import UNKNOWN
from uptdnet.models.neural.uptdnet import ROLES
from uptdnet.report.case import Case
from uptdnet.report.sheet import Figure, Row, Sheet
from uptdnet.report.study import Study

_DIRECTIONS = 2
_NEIGHBOURS = 5
_MOST_POINTS = 1_500  # More would only hide each other.
_PERPLEXITY = 30


class RoleMap(NamedTuple):
    title: str
    points: Floats  # (vector, 2)
    role: Array  # of each vector, one of `ROLES`
    alike: Floats  # the share of each vector's nearest neighbours that have its role, before the projection
    singled_out: Bools  # the vectors of the case study's user


def role_maps(study: Study, case: Case | None) -> list[RoleMap]:
    model, index, maps = study.uptdnet, study.benchmark.index, []
    if model is None:
        return []
    from sklearn.manifold import TSNE

    for part in list(study.directions)[:_DIRECTIONS]:
        city = index.log.places.cities.number(part.removeprefix("to "))
        if city == UNKNOWN or not model.state["epochs"][city]:
            continue
        found = model.user_vectors(index, city)
        if len(found.user) <= _NEIGHBOURS:
            continue
        singled_out = found.user == index.log.users.number(case.user if case else None)
        kept = np.sort(np.argsort(np.random.default_rng(0).random(len(singled_out)) - singled_out)[:_MOST_POINTS])
        vectors, role = found.vectors[kept], np.array(found.role)[kept]
        neighbours = KDTree(vectors).query(vectors, _NEIGHBOURS + 1)[1][:, 1:]
        layout = TSNE(perplexity=min(_PERPLEXITY, (len(kept) - 1) / 3), init="random", random_state=0)
        alike = (role[neighbours] == role[:, None]).mean(axis=1)
        title = f"The network for {index.log.places.cities[city]}"
        maps.append(RoleMap(title, layout.fit_transform(vectors), role, alike, singled_out[kept]))
    return maps


def role_table(maps: list[RoleMap]) -> Sheet:
    rows = []
    for each in maps:
        for role in ROLES:
            if count := int((held := each.role == role).sum()):
                shares = float(each.alike[held].mean()), (count - 1) / (len(held) - 1)
                rows.append(Row([role, count, *(Figure(share, spelling=".2f") for share in shares)], each.title))
    caption = "Measured on the vectors themselves, since t-SNE can draw clusters where there are none."
    meanings = {
        "Same role": f"The share of a vector's {_NEIGHBOURS} nearest neighbours that have its role.",
        "By chance": "That share if the roles were shuffled.",
    }
    return Sheet("How the roles cluster", caption, ["Role", "Vectors", *meanings], rows, meanings, names=("Role",))
