"""Serves a `habit` file with a model that the tests can hold up: it waits while a file named `gate` exists.

A worker also waits in its imports while `import-gate` exists. WORKERS and BODY_SECONDS configure the server.
"""

import os
import sys
import time
from pathlib import Path

from uptdnet.cli.serve import announce
from uptdnet.models.habit import Habit
from uptdnet.server import limits
from uptdnet.server.run import serve

MODEL = Path(sys.argv[1])


def wait_at_gate(name="gate"):
    while MODEL.with_name(name).exists():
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
            raise KeyError(query.index.log.users[query.user] * 3)
        return super().score(query)


if "BODY_SECONDS" in os.environ:
    limits.MAX_BODY_SECONDS = float(os.environ["BODY_SECONDS"])
    limits.MAX_IDLE_SECONDS = 2 * limits.MAX_BODY_SECONDS

if __name__ == "__main__":
    serve(MODEL, port=0, workers=int(os.environ.get("WORKERS", 1)), model=Gated, ready=announce)
else:
    wait_at_gate("import-gate")
