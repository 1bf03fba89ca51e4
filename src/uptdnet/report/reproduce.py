"""The whole study in one call: run what is missing, then write the report and its tables."""

import json
import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from uptdnet.data.log import Log
from uptdnet.data.read import read_checkins
from uptdnet.errors import UptdnetError
from uptdnet.evaluation.evaluate import Evaluation
from uptdnet.evaluation.protocols import make_benchmark
from uptdnet.files import check_writable, write_atomically
from uptdnet.models.neural.devices import check_device
from uptdnet.parallel import spread
from uptdnet.progress import step
from uptdnet.report import tables
from uptdnet.report.case import Case, choose_case
from uptdnet.report.claims import claims
from uptdnet.report.glossary import body_texts, head_terms, terms_in
from uptdnet.report.latex import to_latex
from uptdnet.report.lineup import Models, line_up
from uptdnet.report.page import render
from uptdnet.report.roles import RoleMap, role_maps, role_table
from uptdnet.report.sheet import Sheet, to_csv
from uptdnet.report.store import Store
from uptdnet.report.study import Study, busiest_pair, home_names, run_study

logger = logging.getLogger(__name__)

REPORT = "report.html"
_SEEDS = 3
_TOO_BIG_FOR_A_PAGE = ("settings", "all")


def _choose_cities(log: Log, cities: Sequence[str] | None) -> tuple[Sequence[str] | None, str]:
    """The cities to keep, and a note if they were not the caller's choice."""
    count = len(log.places.cities)
    if cities or count <= 2 or not (pair := busiest_pair(log)):
        return None if cities == "all" else cities, ""
    return pair, f"Of the log's {count:,} cities, the study keeps the pair with most travel: {' and '.join(pair)}."


def _check_device(device: str, _: None) -> None:
    """A task of its own, since on a cluster it is the workers that have the device."""
    check_device(device)


def _sheets(study: Study, homes: list[str | None], maps: list[RoleMap], case: Case | None) -> dict[str, Sheet | None]:
    return {
        "claims": claims(study),
        "statistics": tables.statistics(study, homes),
        "overall": tables.overall(study),
        **{f"direction-{number}": sheet for number, sheet in enumerate(tables.directions(study), 1)},
        "slices": tables.slices(study),
        "ablations": tables.ablations(study),
        "leak": tables.leaks(study),
        "roles": role_table(maps),
        "case-trail": case.trail_table() if case else None,
        "case-categories": case.category_table() if case else None,
        "case-top-five": case.top_five(study.uptdnet, study.benchmark.index) if case and study.uptdnet else None,
        "training": tables.training(study),
        "models": tables.models(study),
        "settings": tables.settings(study),
        "all": tables.everything(study),
    }


def _write_tables(folder: Path, study: Study, sheets: Mapping[str, Sheet | None]) -> None:
    """A table that this study lacks is removed, or an earlier study's would pass for its own."""
    for name, sheet in sheets.items():
        as_csv, as_latex = folder / f"{name}.csv", folder / f"{name}.tex"
        as_csv.unlink(missing_ok=True)
        as_latex.unlink(missing_ok=True)
        if sheet and sheet.rows:
            write_atomically(as_csv, to_csv(sheet, study.conditions).encode())
            if name not in _TOO_BIG_FOR_A_PAGE:
                shown = sheet.for_reading()
                terms = head_terms(shown) | terms_in(body_texts(shown))
                write_atomically(as_latex, to_latex(shown, study.conditions, name, terms).encode())


def reproduce(
    log: Any,
    output: str | os.PathLike[str],
    models: Models | None = None,
    protocol: str = "paper",
    *,
    without: Sequence[str] = (),
    settings: Mapping[str, Any] | None = None,
    cities: Sequence[str] | None = None,
    seeds: int | None = None,
    user: str | None = None,
    quick: bool = False,
    device: str = "cpu",
) -> Evaluation:
    """Run the paper's study on a log, and write `report.html` and its tables into the folder `output`.

    `models` are names, `Model` subclasses or instances; `all`, `counting`, `baselines`, `ablations` and `leaks` stand
    for several. Runs that the folder already holds are not made again. The result is that of `evaluate`, and its
    `failures` says what went wrong with any model that is missing from it, and `case_user` whose the case study is.
    """
    chosen = line_up(models, without, settings, quick)
    seeds = (1 if quick else _SEEDS) if seeds is None else seeds
    if not (isinstance(seeds, int) and seeds >= 1):
        raise UptdnetError("A study needs at least one seed.")
    log = read_checkins(log)
    cities, note = _choose_cities(log, cities)
    if note:
        logger.info("%s Choose others with --cities A,B, or --cities all.", note)
    benchmark = make_benchmark(log, protocol, cities=cities)
    homes = home_names(log, benchmark)
    case = choose_case(log, benchmark, homes, None if user is None else str(user))
    next(spread(_check_device, device, [None]))
    folder = Path(output)
    try:
        for inner in ("runs", "tables"):
            (folder / inner).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UptdnetError(f"Cannot write into {folder}: {error.strerror}. Give a folder's name.") from error
    check_writable(folder / REPORT)

    store = Store(folder / "runs", benchmark, device)
    study = run_study(benchmark, chosen, store, seeds=seeds, quick=quick, device=device)
    step("Writing the report")
    maps = role_maps(study, case)
    sheets = _sheets(study, homes, maps, case)
    _write_tables(folder / "tables", study, sheets)
    figures = study.figures | {"cities": benchmark.log.places.cities.ids, "seeds": seeds, "quick": quick}
    write_atomically(folder / "tables" / "all.json", json.dumps(figures, indent=1).encode())
    write_atomically(folder / REPORT, render(study, sheets, maps, case, note).encode())
    return Evaluation(figures | {"failures": study.failures, "case_user": case and case.user})
