"""What someone who reads nothing else should know. Models' labels stand in backticks."""

from collections import Counter
from collections.abc import Iterator

from uptdnet.report import claims
from uptdnet.report.lineup import PAPERS_MODEL
from uptdnet.report.sheet import Figure, Sheet
from uptdnet.report.study import Study
from uptdnet.report.tables import COMPARED, figures_of, gap, marked, strongest


def _worded(figure: Figure) -> str:
    return f"{figure} ({' to '.join(figure.bounds)})".replace("-", "\N{MINUS SIGN}")


def _best(study: Study, labels: list[str], part: str | None = None) -> str:
    """Whose figure is bold in that column of MRR."""
    figures = figures_of(study, strongest(study, labels, part), part)
    best = [f"`{label}`" for label in labels if figures_of(study, label, part)["mrr"] == figures["mrr"]]
    if len(best) > 1:
        return f"{', '.join(best[:-1])} and {best[-1]} share the highest MRR, {figures['mrr']:.3f}"
    mrr = _worded(Figure(figures["mrr"], figures["intervals"]["mrr"]))
    return f"{best[0]} has the highest MRR, {mrr}" if len(labels) > 1 else f"{best[0]} has an MRR of {mrr}"


def _accuracy(study: Study, labels: list[str]) -> Iterator[str]:
    best = strongest(study, labels)
    lead = gap(study, best, second := strongest(study, [each for each in labels if each != best] or labels))
    ahead = f" Its lead over `{second}` is {_worded(lead)}." if lead and lead.value else ""
    aside = "" if strongest(study, [best, *study.results]) == best else "Leaving out any ablation or leak, "
    yield f"{aside}{_best(study, labels)}.{ahead}"
    if study.figures["new"]:
        yield (
            f"In {study.figures['new'] / study.figures['queries']:.0%} of queries the {study.person} goes somewhere "
            f"new. On these new places, {_best(study, labels, 'new')}. At discovery, where the {study.person}'s own "
            f"places are taken off the list, {_best(study, labels, 'discovery')}."
        )


def _tally(verdicts: Sheet) -> str:
    rows = [row.cells for row in verdicts.rows if row.group == claims.PAPERS]
    tally = Counter(cells[1] for cells in rows)
    counts = (f"{tally[verdict]} {verdict}" for verdict in (claims.HELD, claims.FAILED, claims.OPEN, claims.UNTESTED))
    partly = sum(cells[1] == claims.HELD and str(cells[3]).endswith(claims.SOME_RIVALS) for cells in rows)
    lacking = f" Of those that held, {partly} met only some of the rivals." if partly else ""
    return f"The paper's {len(rows)} claims: {', '.join(counts)}.{lacking}"


def findings(study: Study, verdicts: Sheet) -> Iterator[str]:
    if compared := study.labels(*COMPARED) or study.labels("ablations"):
        yield from _accuracy(study, compared)
    if study.labels(PAPERS_MODEL):
        for group, words in (("baselines", "baseline"), ("counting", "counting model")):
            if (rivals := study.labels(group)) and (lead := gap(study, PAPERS_MODEL, best := strongest(study, rivals))):
                which = "best" if len(rivals) > 1 else "only"
                yield f"Against `{best}`, the {which} {words} here, UPTDNet's MRR differs by {_worded(lead)}."
    for label in study.labels("leaks"):
        if lead := gap(study, label, study.models[label].name):
            yield f"`{marked(study, label)}` sees {study.models[label].leak}, which changes its MRR by {_worded(lead)}."
    yield _tally(verdicts)
