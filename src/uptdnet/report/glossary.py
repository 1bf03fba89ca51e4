"""What the report's terms and models' names mean. A table gets the meanings of just those that it uses."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from uptdnet.models.base import Model
from uptdnet.models.registry import DEFAULT_MODEL
from uptdnet.report.lineup import PAPERS_MODEL, group_of
from uptdnet.report.sheet import Sheet

_INTERVAL = "95% interval"
# A term, the pattern of its uses, and its meaning.
_TERMS = [
    (
        "MRR",
        "MRR",
        "Mean reciprocal rank: the mean of 1 ÷ the answer's rank. It is 1 if the answer always comes first.",
    ),
    ("Rec@k", "Rec@", "Recall: the share of queries whose answer is among the first k places."),
    ("NDCG@10", "NDCG@", "The mean of 1 ÷ log2(1 + the answer's rank), where a rank past 10 counts 0."),
    ("MRR against", "MRR against", "The row's MRR minus that of the model named, on the same queries."),
    (
        _INTERVAL,
        _INTERVAL,
        "The range after a figure, from a bootstrap over users. A difference whose range holds 0 may be chance.",
    ),
    ("Counting", "[Cc]ounting", "Models that count visits or measure distances, and train no network."),
    ("Baseline", "baseline", "One of the earlier models that the paper compares UPTDNet with."),
    ("Backbone", "backbone", "Flashback-R, the recurrent network that UPTDNet adds its parts to."),
    (
        "Refined intervals",
        "refined intervals",
        "Flashback-R's change to Flashback: time gaps count from the request, not from the last check-in.",
    ),
    (
        "Ablation",
        f"[Aa]blation|{PAPERS_MODEL}:[A-Z]",
        "The backbone, trained on visitors alone, with just those of UPTDNet's parts that its name lists.",
    ),
    ("Short-term preference", "[Ss]hort-term", "What a network reads from the user's latest check-ins."),
    ("Long-term preference", "[Ll]ong-term", "A vector that a network learns for each user."),
    ("ST", r"[:-]ST\b|hort-term transfer", "Short-term transfer: visitors and locals share one recurrent network."),
    (
        "SD",
        r"[:-]SD\b|hort-term drift",
        "Short-term drift: a second recurrent network, which also learns whether it follows a visitor or a local.",
    ),
    ("LT", r"[:-]LT\b", "Long-term transfer: a visitor's vector in the city is a linear map of their vector at home."),
    ("US", r"[:-]US\b", "User similarity: users who visit the same categories get similar vectors."),
    ("C", r"[A-Z]-C\b", "Locals' check-ins in the city train too."),
    ("H", r"[A-Z]-H\b", "Visitors' check-ins in their home city train too."),
    (
        "[LEAK]",
        r"\[LEAK\]",
        "The model is told something of the answer, as the paper's method is if it is read literally. "
        "No deployed model could reach its figures.",
    ),
]


def describe(label: str, model: Model) -> str:
    """A line on what a model is."""
    summary = (type(model).__doc__ or f"The class {type(model).__name__}.").strip().partition("\n")[0]
    variant = label.partition(":")[2]
    if model.leak:
        return f"{summary} It is given {model.leak}."
    if model.name == label == DEFAULT_MODEL:
        return f"{summary} It is this program's own model, not the paper's."
    if variant == "visitors":
        return f"{summary} Trained on visitors alone."
    preset = ", ".join(f"{key}={value}" for key, value in model.variants.get(variant, {}).items())
    return f"{summary} With {preset}." if preset else summary


def setting_meanings(models: Iterable[Model]) -> dict[str, str]:
    """Where a setting means several things, the rarer ones name their model."""
    uses: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for model in models:
        for key, field in type(model.settings).model_fields.items():
            uses[key] += [(model.name, field.description.replace("`", ""))] if field.description else []
    meanings = {}
    for key in filter(uses.get, uses):
        meanings[key] = usual = Counter(meaning for _, meaning in uses[key]).most_common(1)[0][0]
        meanings |= {f"{key} in {name}": meaning for name, meaning in uses[key] if meaning != usual}
    return meanings


def terms_in(texts: Iterable[str]) -> dict[str, str]:
    """The terms that the texts use, and those that their meanings use."""
    text = "\n".join(texts)
    text += "\n".join(["", *(meaning for _, pattern, meaning in _TERMS if re.search(pattern, text))])
    return {term: meaning for term, pattern, meaning in _TERMS if re.search(pattern, text)}


def head_terms(sheet: Sheet) -> dict[str, str]:
    """What a table's caption and columns need explained."""
    intervals = _INTERVAL * any(each.bounds for each in sheet.figures())
    return terms_in([sheet.title, sheet.caption, *sheet.columns, intervals]) | dict(sheet.meanings)


def body_texts(sheet: Sheet) -> list[str]:
    """The report's own words in a table's rows. In a table without models, the cells are the log's."""
    cells = [cell for row in sheet.rows for cell in row.cells if isinstance(cell, str) and "Model" in sheet.columns]
    return [*(row.group for row in sheet.rows), *cells]


class Glossary:
    """Explains each term and model once, as a page comes to it."""

    def __init__(self, models: Mapping[str, Model]) -> None:
        # An ablation's name is explained letter by letter.
        self.models = {
            label + " [LEAK]" * bool(model.leak): describe(label, model)
            for label, model in models.items()
            if not (model.name == PAPERS_MODEL and group_of(label, model) == "ablations")
        }
        self._given: set[tuple[str, str]] = set()

    def new(self, meanings: Mapping[str, str]) -> dict[str, str]:
        """Those that have not been given yet."""
        found = {term: meaning for term, meaning in meanings.items() if (term, meaning) not in self._given}
        self._given.update(found.items())
        return found

    def used_in(self, texts: list[str]) -> dict[str, str]:
        """The terms and models that the texts use."""
        text = "\n".join(texts)
        named = {
            label: meaning
            for label, meaning in sorted(self.models.items())
            if re.search(rf"(?<![\w:-]){re.escape(label)}(?![\w:-])", text)
        }
        return terms_in([text, *named.values()]) | named
