"""Models by name. A model's module is imported only when the model is used."""

import ast
from importlib import import_module, resources
from typing import Any, TypeAlias

from uptdnet.errors import UptdnetError, nearest_names
from uptdnet.models.base import Model

DEFAULT_MODEL = "uptdnet-plus"

ModelLike: TypeAlias = str | type[Model] | Model

_CLASSES = {
    "uptdnet-plus": "plus.model:UptdnetPlus",
    "uptdnet": "neural.uptdnet:Uptdnet",
    "popular": "popular:Popular",
    "habit": "habit:Habit",
    "markov": "markov:Markov",
    "nearest": "nearest:Nearest",
    "prme": "neural.prme:Prme",
    "rnn": "neural.rnn:Rnn",
    "time-lstm": "neural.time_lstm:TimeLstm",
    "caser": "neural.caser:Caser",
    "attrec": "neural.attrec:AttRec",
    "deepmove": "neural.deepmove:DeepMove",
    "lstpm": "neural.lstpm:Lstpm",
    "getnext": "neural.getnext:GetNext",
    "plspl": "neural.plspl:Plspl",
    "flashback": "neural.flashback:Flashback",
    "flashback-r": "neural.flashback:FlashbackR",
}


def model_names() -> list[str]:
    """The name of every model that comes with the package, without variants."""
    return list(_CLASSES)


def model_summary(name: str) -> str:
    """The first line of a model's docstring. It is read from the source, which a plain install may fail to import."""
    module, _, attribute = _CLASSES[name].partition(":")
    source = resources.files("uptdnet.models").joinpath(f"{module.replace('.', '/')}.py").read_bytes()
    found = next(node for node in ast.parse(source).body if isinstance(node, ast.ClassDef) and node.name == attribute)
    return (ast.get_docstring(found) or "").partition("\n")[0]


def model_class(name: str) -> type[Model]:
    if name not in _CLASSES:
        raise UptdnetError(
            f"There is no model {name!r}. The nearest names: {nearest_names(name, _CLASSES, 3)}. "
            "`uptdnet models` lists them all."
        )
    module, _, attribute = _CLASSES[name].partition(":")
    found: type[Model] = getattr(import_module(f"uptdnet.models.{module}"), attribute)
    return found


def make_model(model: ModelLike, /, **settings: Any) -> Model:
    """A new, unfitted model from a name (`uptdnet`), a variant (`uptdnet:ST-C`), a class, or an instance to copy."""
    if isinstance(model, Model):
        return type(model)(**model.settings.model_dump() | settings)
    if isinstance(model, type) and issubclass(model, Model):
        return model(**settings)
    if not isinstance(model, str):
        raise UptdnetError(f"A model is a name, a subclass of uptdnet.Model or an instance of one, not {model!r}.")
    name, _, variant = model.partition(":")
    named = model_class(name.lower())
    if not variant:
        return named(**settings)
    presets = {each.lower(): preset for each, preset in named.variants.items()}
    if variant.lower() not in presets:
        known = ", ".join(named.variants) or "none"
        raise UptdnetError(f"Model {name} has no variant {variant!r}. Its variants: {known}.")
    return named(**presets[variant.lower()] | settings)
