"""The paper's claims, each put to the study's paired differences."""

from uptdnet.models.base import Model
from uptdnet.models.registry import DEFAULT_MODEL, make_model
from uptdnet.report.lineup import PAPERS_MODEL, line_up
from uptdnet.report.sheet import Cell, Row, Sheet
from uptdnet.report.study import Study
from uptdnet.report.tables import figures_of, gap, marked, strongest

HELD, FAILED, OPEN, UNTESTED = "held", "did not hold", "undecided", "not tested"
SOME_RIVALS = "rivals run)"  # how a cell ends if the study lacks some of them
PAPERS = "The paper's claims"

# A claim, the model that it says wins, and the labels or groups that it says lose. `:X` is an ablation.
_GROUPS = ("baselines", "ablations", "counting")
_CLAIMS = {
    PAPERS: [
        ("UPTDNet beats every baseline", PAPERS_MODEL, "baselines"),
        ("UPTDNet beats its backbone", PAPERS_MODEL, "flashback-r"),
        ("The refined intervals improve Flashback", "flashback-r", "flashback"),
        ("The whole model beats every ablation", PAPERS_MODEL, "ablations"),
        ("Short-term preference helps more than long-term", ":ST-SD-C", ":LT-US-H"),
        ("Short-term drift helps more than transfer", ":SD-C", ":ST-C"),
        ("User similarity helps more than long-term transfer", ":US-H", ":LT-H"),
        ("Short-term transfer and drift are best together", ":ST-SD-C", ":ST-C :SD-C"),
        ("Long-term transfer and similarity are best together", ":LT-US-H", ":LT-H :US-H"),
        ("Check-ins at home help short-term preference", ":ST-SD-C-H", ":ST-SD-C"),
        ("Locals' check-ins help long-term preference", ":LT-US-H-C", ":LT-US-H"),
    ],
    "The same, with the paper read literally": [
        ("UPTDNet beats every baseline", ":leak", "baselines"),
        ("The refined intervals improve Flashback", "flashback-r:leak", "flashback"),
    ],
    "Beyond the paper": [
        ("UPTDNet beats counting", PAPERS_MODEL, "counting"),
        (f"{DEFAULT_MODEL} beats UPTDNet", DEFAULT_MODEL, PAPERS_MODEL),
        (f"{DEFAULT_MODEL} beats counting and every baseline", DEFAULT_MODEL, "counting baselines"),
    ],
}
# The models whose claim is about user similarity, which is off in a log without categories.
_NEED_CATEGORIES = (":US-H", ":LT-US-H")


def _spelled_out(names: str) -> list[str]:
    return [PAPERS_MODEL + name if name.startswith(":") else name for name in names.split()]


def named_models() -> dict[str, Model]:
    """The models that the table names even if they were not run."""
    names = (name for listed in _CLAIMS.values() for _, *sides in listed for name in _spelled_out(" ".join(sides)))
    return {name: make_model(name) for name in dict.fromkeys(names) if name not in _GROUPS}


def _labels(study: Study, names: str) -> list[str]:
    wanted = _spelled_out(names)
    return [label for label in study.results if label in wanted or study.group(label) in wanted]


def _verdict(study: Study, label: str, rival: str) -> str:
    low, high = figures_of(study, label)["differences"][rival]["interval"]
    return HELD if low > 0 else FAILED if high < 0 else OPEN


def _side(study: Study, names: str) -> str:
    """One side of a claim that was not tested."""
    text = ", ".join(name + " [LEAK]" * name.endswith(":leak") for name in _spelled_out(names))
    if _labels(study, names):
        return text
    return f"{text} ({'failed' if study.failures.keys() & _spelled_out(names) else 'not run'})"


def _outcome(study: Study, winner: str, losers: str) -> list[Cell]:
    labels, rivals = _labels(study, winner), _labels(study, losers)
    if not (labels and rivals):
        return [UNTESTED, _side(study, winner), _side(study, losers), None]
    if winner in _NEED_CATEGORIES and not len(study.benchmark.log.places.categories):
        return [UNTESTED, f"{_side(study, winner)} (the log has no categories)", _side(study, losers), None]
    label = labels[0]
    verdicts = {rival: _verdict(study, label, rival) for rival in rivals}
    verdict = min(verdicts.values(), key=(FAILED, OPEN, HELD).index)
    rival = strongest(study, [each for each in rivals if verdicts[each] == verdict])
    run = {each.removesuffix(":authors") for each in rivals}
    total = len(rivals) + len(line_up(_spelled_out(losers), without="authors").keys() - run)
    count = (
        f" ({len(rivals)} of {total} {SOME_RIVALS}" if len(rivals) < total else f" (of {total} rivals)" * (total > 1)
    )
    return [verdict, marked(study, label), marked(study, rival) + count, gap(study, label, rival)]


def claims(study: Study) -> Sheet:
    rows = [
        Row(
            [claim, *(outcome := _outcome(study, winner, losers))],
            group,
            winner.endswith(":leak") and bool(outcome[-1]),
        )
        for group, listed in _CLAIMS.items()
        for claim, winner, losers in listed
    ]
    columns = ["Claim", "Verdict", "Model", "Against", "MRR difference"]
    if all(row.cells[1] == UNTESTED for row in rows):
        return Sheet("Which claims hold", "This study can test none of them.", columns, rows, names=("Claim",))
    seeds = "the spread between seeds" if study.seeds > 1 else "the luck of a single seed"
    caption = (
        "A claim held if the 95% interval of the MRR difference lies above zero against every rival that was run, and "
        "did not hold if it lies below zero against one. Otherwise it is undecided. The intervals allow neither for "
        f"{seeds} nor for the number of claims."
    )
    meanings = {
        "Against": "The rival that decides: of those that give this verdict by themselves, the one with the best MRR.",
        "MRR difference": "The model's MRR minus that rival's, on the same queries.",
    }
    return Sheet("Which claims hold", caption, columns, rows, meanings, names=("Claim",))
