"""The report as one HTML page that needs nothing else."""

from collections.abc import Mapping
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from uptdnet import __version__
from uptdnet.data.stored import fingerprint
from uptdnet.models.neural.uptdnet import ROLES
from uptdnet.report import charts, claims, glossary
from uptdnet.report.case import ANSWER, Case
from uptdnet.report.findings import findings
from uptdnet.report.roles import RoleMap
from uptdnet.report.sheet import Figure, Sheet, counted
from uptdnet.report.study import Study
from uptdnet.text import printable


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
    environment.globals |= {"charts": charts, "claims": claims, "glossary": glossary, "counted": counted, "zip": zip}
    environment.globals |= {"ROLES": ROLES, "ANSWER": ANSWER}
    environment.globals["explained"] = glossary.Glossary(claims.named_models() | study.models)
    filled = {name: sheet for name, sheet in sheets.items() if sheet and sheet.rows}
    return environment.get_template("report.html").render(
        study=study,
        figures=study.figures,
        findings=list(findings(study, filled["claims"])),
        sheets={name: sheet.for_reading() for name, sheet in filled.items()},
        setting_meanings=glossary.setting_meanings(study.models[label] for label in study.results),
        maps=maps,
        case=case,
        note=note,
        fingerprint=fingerprint(study.benchmark.log)[:16],
        version=__version__,
    )
