"""Time uptdnet through the library, the command and HTTP. The figures are printed and saved as they come."""

import argparse
import os
import shlex
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import results
from benchmarks.inputs import Bench
from benchmarks.isolation import figures_of
from benchmarks.parts import PARTS
from uptdnet.models.registry import DEFAULT_MODEL


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help=f"in the order given; by default {', '.join(PARTS)}")
    add("--data", type=Path, default=os.environ.get("UPTDNET_TEST_DATA"), help="the real logs' folder")
    add("--cache", type=Path, default=Path(".benchmarks"), help="keeps generated logs and the peer's environment")
    add("--json", type=Path, help="write the figures here")
    add("--markdown", type=Path, help="write them here as tables")
    add("--model", default=DEFAULT_MODEL, help="the model to time")
    add("--peer-epochs", type=int, help="20, or 1 with --smoke")
    add("--limit", type=float, default=1800, metavar="SECONDS", help="give up on a part after this long")
    add("--smoke", action="store_true", help="toy synthetic logs throughout, to see that the parts work")
    options = parser.parse_args()
    if unknown := set(options.parts) - PARTS.keys():
        parser.error(f"there is no part {min(unknown)!r}; the parts are {', '.join(PARTS)}")
    return options


def main() -> int:
    options = _options()
    options.cache.mkdir(parents=True, exist_ok=True)
    line = shlex.join(["python", "-m", "benchmarks", *sys.argv[1:]])
    found = {"command": line, "machine": results.machine(), "smoke": options.smoke, "parts": {}}
    results.write(found, options.json, options.markdown)
    with tempfile.TemporaryDirectory(dir=options.cache) as work:
        epochs = options.peer_epochs or (1 if options.smoke else 20)
        bench = Bench(options.data, options.cache.resolve(), Path(work).resolve(), options.model, epochs, options.smoke)
        for name in options.parts or PARTS:
            print(f"\n{name}", flush=True)
            began = time.monotonic()
            part = found["parts"][name] = {"figures": [], "error": None}
            try:
                for figure in figures_of(PARTS[name], bench, options.limit):
                    print("  {:<56} {:>16}  {:<22} {}".format(*results.cells(figure)), flush=True)
                    part["figures"].append(figure._asdict())
                    results.write(found, options.json, options.markdown)
            except RuntimeError as error:
                part["error"] = str(error)
            part["seconds"] = time.monotonic() - began
            print(f"  {'FAILED: ' + part['error'] if part['error'] else 'Done'} ({part['seconds']:.0f} s)", flush=True)
            results.write(found, options.json, options.markdown)
    return any(part["error"] for part in found["parts"].values())


if __name__ == "__main__":
    sys.exit(main())
