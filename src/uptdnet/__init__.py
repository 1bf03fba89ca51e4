"""Tells a visitor in an unfamiliar city where to go next, learned from a log of check-ins."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from uptdnet.data.log import Log as Log
    from uptdnet.data.read import read_checkins as read_checkins
    from uptdnet.data.synthetic import synthetic_checkins as synthetic_checkins
    from uptdnet.errors import UptdnetError as UptdnetError
    from uptdnet.evaluation.compare import compare as compare
    from uptdnet.evaluation.evaluate import evaluate as evaluate
    from uptdnet.evaluation.tune import tune as tune
    from uptdnet.models.base import FitOptions as FitOptions
    from uptdnet.models.base import Model as Model
    from uptdnet.models.base import Settings as Settings
    from uptdnet.models.query import Query as Query
    from uptdnet.parallel import cluster as cluster
    from uptdnet.planner.request import Plan as Plan
    from uptdnet.planner.request import PlanRequest as PlanRequest
    from uptdnet.recommender.loading import load as load
    from uptdnet.recommender.recommender import Recommender as Recommender
    from uptdnet.recommender.recommender import fit as fit
    from uptdnet.recommender.request import Request as Request
    from uptdnet.recommender.request import Response as Response

__version__ = "0.2.0"

# Imported on first use, so that `uptdnet --help` loads none of the numerical libraries.
_MODULES = {
    "FitOptions": "models.base",
    "Log": "data.log",
    "Model": "models.base",
    "Plan": "planner.request",
    "PlanRequest": "planner.request",
    "Query": "models.query",
    "Recommender": "recommender.recommender",
    "Request": "recommender.request",
    "Response": "recommender.request",
    "Settings": "models.base",
    "UptdnetError": "errors",
    "cluster": "parallel",
    "compare": "evaluation.compare",
    "evaluate": "evaluation.evaluate",
    "fit": "recommender.recommender",
    "load": "recommender.loading",
    "read_checkins": "data.read",
    "synthetic_checkins": "data.synthetic",
    "tune": "evaluation.tune",
}
__all__ = [*_MODULES, "reproduce"]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'uptdnet' has no attribute {name!r}")
    return getattr(import_module(f"uptdnet.{_MODULES[name]}"), name)


def reproduce(*arguments: Any, **options: Any) -> Any:
    """Rerun the paper's study: see `uptdnet.report.reproduce.reproduce`. It needs the extra `paper`."""
    from uptdnet.report.reproduce import reproduce as run

    return run(*arguments, **options)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
