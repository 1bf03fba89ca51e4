"""From features to the network's inputs. Weights name their features, so the order in the code does not matter."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from uptdnet.arrays import Floats
from uptdnet.models.plus.features.declare import CANDIDATE_FEATURES, QUERY_FEATURES, Feature


class Scaling:
    """Picks the features that `units` names, and takes the logarithm of those that have a unit."""

    def __init__(self, declared: list[Feature], units: dict[str, float | None]) -> None:
        row_of = {each.name: row for row, each in enumerate(declared)}
        self.units, self.rows = units, np.array([row_of[name] for name in units], np.intp)
        self.features = [declared[row] for row in self.rows]
        self._logs = sum(unit is not None for unit in units.values())  # They come first.
        self._per_unit = np.array([1 / unit for unit in units.values() if unit], np.float32)[:, None]

    def __call__(self, values: Floats) -> Floats:
        """From shape (feature, ...) to (..., input)."""
        picked = values.reshape(len(values), -1).take(self.rows, axis=0)
        logs = picked[: self._logs]
        logs *= self._per_unit
        logs += 1
        np.log(logs, out=logs)
        return np.ascontiguousarray(picked.T).reshape(*values.shape[1:], len(picked))


class Inputs(NamedTuple):
    candidate: Scaling
    query: Scaling

    @classmethod
    def named(cls, units: list[dict[str, float | None]]) -> "Inputs":
        return cls(*map(Scaling, (CANDIDATE_FEATURES, QUERY_FEATURES), units))

    @classmethod
    def without(cls, groups: Collection[str]) -> "Inputs":
        ordered = (sorted(each, key=lambda one: one.unit is None) for each in (CANDIDATE_FEATURES, QUERY_FEATURES))
        return cls.named([{one.name: one.unit for one in each if one.group not in (*groups, None)} for each in ordered])
