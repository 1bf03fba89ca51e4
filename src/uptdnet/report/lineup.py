"""Which models a study compares, and with which settings."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from uptdnet.errors import UptdnetError
from uptdnet.evaluation.evaluate import labelled
from uptdnet.models.base import Model
from uptdnet.models.registry import DEFAULT_MODEL, ModelLike, make_model, model_class, model_names

Models: TypeAlias = Sequence[ModelLike] | Mapping[str, ModelLike]

PAPERS_MODEL = "uptdnet"
BACKBONE = "flashback-r:visitors"  # where the ablations start from: with locals' check-ins too, it is ST-C
# In the order of the tables.
GROUPS = {
    "counting": "Counting",
    "baselines": "The paper's baselines",
    "ablations": "Ablations",
    PAPERS_MODEL: "The paper's model",
    DEFAULT_MODEL: "The default model",
    "yours": "Other models",
    "leaks": "Given the answer's coordinates",
}
# These stand for several models wherever one is named.
_SHORTHANDS = ("all", "counting", "baselines", "ablations", "leaks", "authors")
# The baselines whose authors' settings beat their defaults on the validation rows of the paper's own benchmark.
_BETTER_AS_PUBLISHED = ("prme", "time-lstm", "attrec", "deepmove", "lstpm", "plspl")
QUICK = {"epochs": 10, "patience": 0}  # ceilings; with no patience a network trains once, without a validation pass


def is_packaged(model_class: type) -> bool:
    return model_class.__module__.startswith("uptdnet.")


def group_of(label: str, model: Model) -> str:
    if model.leak:
        return "leaks"
    if label in (PAPERS_MODEL, DEFAULT_MODEL):
        return label
    if not is_packaged(type(model)) or model.name == DEFAULT_MODEL:
        return "yours"
    if model.name == PAPERS_MODEL or label == BACKBONE:
        return "ablations" if _preset(label, model) else "yours"
    return "baselines" if hasattr(model.settings, "epochs") else "counting"


def _preset(label: str, model: Model) -> dict[str, Any]:
    """The settings that make a model the variant that its label names."""
    return model.variants.get(label.partition(":")[2], {})


def _whole_study() -> Iterator[str]:
    """Every model of the registry, the ablations, and every variant that leaks."""
    yield BACKBONE
    for name in model_names():
        yield name
        labels = (f"{name}:{variant}" for variant in model_class(name).variants)
        yield from (label for label in labels if name == PAPERS_MODEL or make_model(label).leak)


def _expand(name: str, as_published: Collection[str] = ()) -> list[str]:
    """The labels that a name or a shorthand stands for, spelled as the registry spells them.

    In a shorthand, the models in `as_published` have their authors' settings.
    """
    if name == "authors":
        return [f"{each}:authors" for each in model_names() if "authors" in model_class(each).variants]
    if name in _SHORTHANDS:
        labels = (label for label in _whole_study() if name in ("all", group_of(label, make_model(label))))
        return [f"{label}:authors" if label in as_published else label for label in labels]
    model, variant = make_model(name), name.partition(":")[2].lower()
    return [next((f"{model.name}:{each}" for each in model.variants if each.lower() == variant), model.name)]


def _with_settings(models: dict[str, Model], settings: Mapping[str, Any]) -> dict[str, Model]:
    """`KEY` reaches every model that has it, and `MODEL.KEY` one model and its variants. A variant stays what it is."""
    for address in sorted(settings, key=lambda each: (each.count("."), each.count(":"))):
        whose, _, key = address.rpartition(".")
        takers = [
            label
            for label, model in models.items()
            if key in type(model.settings).model_fields
            and key not in _preset(label, model)
            and _plain(whose) in ("", _plain(label), _plain(model.name))
        ]
        if not takers:
            raise UptdnetError(f"None of these models takes the setting {address!r}. `uptdnet models` lists theirs.")
        models = models | {label: make_model(models[label], **{key: settings[address]}) for label in takers}
    return models


def _plain(name: str) -> str:
    return name.lower().replace("_", "-")


def _hurried(model: Model) -> Model:
    own = model.settings.model_dump()
    return make_model(model, **{key: min(own[key], most) for key, most in QUICK.items() if key in own})


def line_up(
    models: Models | None = None,
    without: Sequence[str] = (),
    settings: Mapping[str, Any] | None = None,
    quick: bool = False,
) -> dict[str, Model]:
    """Unfitted models by label, in the order of the tables. A model that is left out takes its variants with it.

    A baseline has the settings that validation chose. Its authors' are slow, so its defaults stand in for them in a
    quick study, and where they are left out.
    """
    left_out = {label for name in ([without] if isinstance(without, str) else without) for label in _expand(name)}
    if not isinstance(models, Mapping):
        given = [models] if isinstance(models, str | type | Model) else models or ["all"]
        as_published = [name for name in _BETTER_AS_PUBLISHED if not (quick or f"{name}:authors" in left_out)]
        models = [each for one in given for each in (_expand(one, as_published) if isinstance(one, str) else [one])]
    chosen = {label: model for label, model in labelled(models).items() if not {label, model.name} & left_out}
    if not chosen:
        raise UptdnetError("No model is left to study. Name one with --model, or leave fewer out.")
    chosen = _with_settings(chosen, settings or {})
    order = sorted(chosen, key=lambda label: list(GROUPS).index(group_of(label, chosen[label])))
    return {label: _hurried(chosen[label]) if quick else chosen[label] for label in order}
