"""RecTools' SASRec, run in its own environment: `python sasrec.py FOLDER EPOCHS SECONDS`.

It reads `task.npz` in FOLDER, and writes `found.npz`. It gets every advantage: whole numbers as ids, all histories cut
and built into data sets before the clock starts, and the faster of one thread and all for each way of asking.
"""

import statistics
import sys
import time
import warnings
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from pytorch_lightning import seed_everything
from rectools import Columns
from rectools.dataset import Dataset
from rectools.models import SASRecModel

LENGTH = 50


def dataset(sessions):
    lengths = [len(each) for each in sessions]
    columns = {
        Columns.User: np.repeat(np.arange(len(sessions)), lengths),
        Columns.Item: np.concatenate(sessions),
        Columns.Weight: 1.0,
        Columns.Datetime: pd.to_datetime(np.arange(sum(lengths)), unit="s"),
    }
    return Dataset.construct(pd.DataFrame(columns))


def fit(sequences, epochs):
    """Long histories are cut into pieces that overlap by one row, so that every row after a user's first trains."""
    pieces = [each[max(0, end - LENGTH - 1) : end] for each in sequences for end in range(len(each), 1, -LENGTH)]
    model = SASRecModel(
        n_factors=64,
        n_blocks=2,
        n_heads=2,
        session_max_len=LENGTH,
        batch_size=32,
        lr=0.003,
        loss="sampled_softmax",
        n_negatives=128,
        epochs=epochs,
        recommend_torch_device="cpu",
    )
    return model.fit(dataset(pieces))


def fastest(calls, seconds, least):
    """The median seconds of a call, with the better number of threads."""
    medians, threads = [], torch.get_num_threads()
    for count in {1, threads}:
        torch.set_num_threads(count)
        times, remaining = [], cycle(calls)
        while len(times) < least or sum(times) < seconds:
            call, began = next(remaining), time.perf_counter()
            call()
            times.append(time.perf_counter() - began)
        medians.append(statistics.median(times))
    torch.set_num_threads(threads)
    return min(medians)


@torch.no_grad()
def ask(model, task, seconds):
    ids, network = model.data_preparator.item_id_map, model.torch_model.eval()
    known = np.array(model.data_preparator.get_known_item_ids(), int)
    place_vectors = network.item_model.get_all_embeddings()
    histories = np.split(task["histories"], task["history_starts"][1:])
    histories = [each[np.isin(each, known, kind="table")][-LENGTH:] for each in histories]
    answerable = np.array([len(each) > 0 for each in histories])
    in_city = {city: known[task["place_city"][known] == city] for city in np.unique(task["query_city"])}
    padded = torch.zeros(len(histories), LENGTH, dtype=torch.long)
    for row in np.flatnonzero(answerable):
        padded[row, -len(histories[row]) :] = torch.as_tensor(ids.convert_to_internal(histories[row]))

    def encode(sessions):
        return network.encode_sessions({"x": sessions}, place_vectors)[:, -1]

    def call_for(rows, city):
        users, sessions = np.arange(len(rows)), dataset([histories[row] for row in rows])
        return lambda: model.recommend(users, sessions, 10, False, in_city[city])

    city, singles = int(task["city"]), task["singles"][answerable[task["singles"]]]
    one = [call_for([row], city) for row in singles]
    city_vectors = place_vectors[ids.convert_to_internal(in_city[city])]
    bare = [lambda row=row: (encode(padded[row, None]) @ city_vectors.T).topk(10) for row in singles]
    np.testing.assert_allclose(one[0]()[Columns.Score], bare[0]().values[0], atol=1e-3)  # The vectors are its answers.
    rows_of = {city: np.flatnonzero(answerable & (task["query_city"] == city)) for city in in_city}
    batches = [call_for(rows, city) for city, rows in rows_of.items() if len(rows) and len(in_city[city])]
    return {
        "one_seconds": fastest(one, seconds, 3),
        "bare_seconds": fastest(bare, seconds, 3),
        "batch_seconds": fastest([lambda: [each() for each in batches]], 0, 1),
        "answerable": answerable,
        "query_vectors": torch.cat([encode(each) for each in padded.split(256)]).numpy(),
        "places": known,
        "place_vectors": place_vectors[ids.convert_to_internal(known)].numpy(),
    }


def main(folder, epochs, seconds):
    warnings.simplefilter("ignore")
    seed_everything(0, verbose=False)
    task = dict(np.load(folder / "task.npz"))
    sequences = np.split(task["train"], task["train_starts"][1:])
    fit(sequences[:5], 1)  # Imports and first calls are no part of the time.
    began = time.perf_counter()
    model = fit(sequences, epochs)
    fit_seconds = time.perf_counter() - began
    np.savez(folder / "found.npz", fit_seconds=fit_seconds, **ask(model, task, seconds))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3]))
