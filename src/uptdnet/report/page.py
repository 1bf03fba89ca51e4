"""The report as one HTML page that needs nothing else."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from uptdnet import __version__
from uptdnet.data.stored import fingerprint
from uptdnet.models.neural.uptdnet import ROLES
from uptdnet.report import charts, claims
from uptdnet.report.case import ANSWER, Case
from uptdnet.report.lineup import GROUPS, PAPERS_MODEL, QUICK
from uptdnet.report.roles import RoleMap
from uptdnet.report.sheet import Figure, Sheet
from uptdnet.report.study import Study
from uptdnet.report.tables import figures_of, gap, marked, strongest
from uptdnet.text import printable


def _worded(figure: Figure) -> str:
    return f"{figure} ({' to '.join(figure.bounds)})"


def _findings(study: Study, verdicts: Sheet | None) -> Iterator[str]:
    """What someone who reads nothing else should know. Models' labels stand in backticks."""
    if honest := study.labels(*GROUPS.keys() - {"leaks"}):
        best = strongest(study, honest)
        figures = figures_of(study, best)
        lead = gap(study, best, second := strongest(study, [each for each in honest if each != best] or honest))
        yield f"`{best}` has the highest MRR, {_worded(Figure(figures['mrr'], figures['intervals']['mrr']))}." + (
            f" Its lead over `{second}` is {_worded(lead)}." if lead else ""
        )
        if study.figures["new"]:
            best = strongest(study, honest, "discovery")
            yield (
                f"In {study.figures['new'] / study.figures['queries']:.0%} of queries the visitor goes somewhere new. "
                f"At ranking new places `{best}` does best, with an MRR of "
                f"{figures_of(study, best, 'discovery')['mrr']:.3f}."
            )
    if study.labels(PAPERS_MODEL):
        for group, words in (("baselines", "the paper's baselines"), ("counting", "the models that only count")):
            if (rivals := study.labels(group)) and (lead := gap(study, PAPERS_MODEL, best := strongest(study, rivals))):
                yield f"Against `{best}`, the best here of {words}, UPTDNet's MRR differs by {_worded(lead)}."
    for label in study.labels("leaks"):
        if lead := gap(study, label, study.models[label].name):
            yield f"`{marked(study, label)}` sees {study.models[label].leak}, and gains {_worded(lead)} by it."
    if tally := Counter(row.cells[1] for row in (verdicts.rows if verdicts else ()) if row.group == claims.PAPERS):
        yield (
            f"Of the paper's claims that were tested, {tally[claims.HELD]} held, {tally[claims.FAILED]} did not hold, "
            f"and this log cannot decide {tally[claims.OPEN]}."
        )


def _as_text(value: Any) -> Any:
    """Markup, which is a subclass of str, is the templates' own."""
    return printable(value) if type(value) is str else value


def render(study: Study, sheets: Mapping[str, Sheet | None], maps: list[RoleMap], case: Case | None, note: str) -> str:
    environment = Environment(
        loader=PackageLoader("uptdnet.report"),
        autoescape=True,
        finalize=_as_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["figure"] = lambda cell: isinstance(cell, Figure)
    environment.globals |= {"charts": charts, "claims": claims, "zip": zip, "ROLES": ROLES, "ANSWER": ANSWER}
    return environment.get_template("report.html").render(
        study=study,
        figures=study.figures,
        cities=study.benchmark.log.places.cities.ids,
        findings=list(_findings(study, sheets["claims"])),
        sheets={name: sheet for name, sheet in sheets.items() if sheet and sheet.rows},
        maps=maps,
        case=case,
        note=note,
        quick_epochs=QUICK["epochs"],
        fingerprint=fingerprint(study.benchmark.log)[:16],
        version=__version__,
    )
