"""The paper's claims, each put to the study's paired differences."""

from uptdnet.models.registry import DEFAULT_MODEL
from uptdnet.report.lineup import PAPERS_MODEL
from uptdnet.report.sheet import Cell, Row, Sheet
from uptdnet.report.study import Study
from uptdnet.report.tables import gap, marked, strongest

HELD, FAILED, OPEN = "held", "did not hold", "undecided"
PAPERS = "The paper's claims"

# A claim, the model that it says wins, and the labels or groups that it says lose. `:X` is an ablation.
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


def _labels(study: Study, names: str) -> list[str]:
    wanted = [PAPERS_MODEL + name if name.startswith(":") else name for name in names.split()]
    return [label for label in study.results if label in wanted or study.group(label) in wanted]


def claims(study: Study) -> Sheet:
    rows = []
    for group, listed in _CLAIMS.items():
        for claim, winner, losers in listed:
            if not ((labels := _labels(study, winner)) and (rivals := _labels(study, losers))):
                continue
            label, rival = labels[0], strongest(study, rivals)
            differences = study.figures["models"][label]["differences"]
            lows, highs = zip(*(differences[each]["interval"] for each in rivals), strict=True)
            verdict = HELD if min(lows) > 0 else FAILED if min(highs) < 0 else OPEN
            against = marked(study, rival) + f" (best of {len(rivals)})" * (len(rivals) > 1)
            cells: list[Cell] = [claim, verdict, marked(study, label), against, gap(study, label, rival)]
            rows.append(Row(cells, group, leak=bool(study.models[label].leak)))
    caption = (
        "A claim held if the 95% interval of the MRR difference lies above zero against every rival that was run, and "
        "did not hold if it lies below zero against one. Otherwise this log cannot decide it. The "
        "intervals allow neither for the spread between seeds nor for the number of claims."
    )
    return Sheet("Which claims hold", caption, ["Claim", "Verdict", "Model", "Against", "MRR difference"], rows)
