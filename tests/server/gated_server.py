"""Serves a `habit` file with a model that the tests can hold up: it waits while a file named `gate` exists."""

import sys
import time
from pathlib import Path

from uptdnet.cli.serve import announce
from uptdnet.models.habit import Habit
from uptdnet.server.run import serve

MODEL = Path(sys.argv[1])


def wait_at_gate():
    while MODEL.with_name("gate").exists():
        MODEL.with_name("waiting").touch()
        time.sleep(0.01)


class Gated(Habit):
    name = "habit"

    def prepare(self):
        wait_at_gate()
        super().prepare()

    def score(self, query):
        if query.near == (1, 1):
            wait_at_gate()
        if query.near == (2, 2):
            raise KeyError(self.log.users[query.user] * 3)
        return super().score(query)


if __name__ == "__main__":
    serve(MODEL, port=0, model=Gated, ready=announce)
