"""The default model's features. Training, evaluation and serving all get them from `describe`."""

import numpy as np

from uptdnet.arrays import Ints
from uptdnet.models.plus.batch import Batch
from uptdnet.models.plus.features import crowd, distance, habit, lately, place, taste
from uptdnet.models.plus.features.declare import CANDIDATE_FEATURES, QUERY_FEATURES, Features


def describe(batch: Batch, slots: Ints) -> Features:
    """`slots` is int32, with shape (query, candidate)."""
    tables = batch.source.derived(place.place_tables, batch.city)
    found = Features(
        slots,
        category=tables.category.take(slots, mode="clip"),
        x=tables.x.take(slots, mode="clip"),
        y=tables.y.take(slots, mode="clip"),
        values=np.zeros((len(CANDIDATE_FEATURES), *slots.shape), np.float32),
        context=np.zeros((len(QUERY_FEATURES), len(slots)), np.float32),
    )
    for module in habit, distance, taste, crowd, lately, place:
        module.describe(batch, found)
    return found
