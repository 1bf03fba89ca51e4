"""Fit the weights by which `uptdnet.index.worth` tells an outing from an errand where a place has no known kind.

They are fitted on the training rows of Washington-Baltimore, and labelled by the product's own kinds. New York is kept
out, so that it can test them.
"""

import argparse
import os
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

import uptdnet
from benchmarks.inputs import REAL
from uptdnet.evaluation.protocols import make_benchmark
from uptdnet.index.worth import behaviour, worth

if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.behaviour", description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("UPTDNET_TEST_DATA", "."), help="holds data/")
    index = make_benchmark(uptdnet.read_checkins(parser.parse_args().data / "data" / REAL["washington"])).index
    cities = [index.city(number) for number in range(len(index.log.places.cities))]
    features = np.hstack([list(behaviour(city).values()) for city in cities]).T
    label = np.concatenate([worth(index, city.layout.number) for city in cities])
    people = np.concatenate([city.people for city in cities])
    plain = np.isin(label, (0, 1)) & (people >= 2)
    fitted = LogisticRegression().fit(features[plain], label[plain], 2_000 * people[plain] / people[plain].sum())
    print(f"intercept: {fitted.intercept_[0]:.1f}")
    for name, weight in zip(behaviour(cities[0]), fitted.coef_[0], strict=True):
        print(f"{name}: {weight:.1f}")
