"""The interface that every model implements."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias, get_type_hints

from pydantic import BaseModel, ConfigDict, ValidationError

from uptdnet.arrays import Array, Floats, Ints
from uptdnet.data.log import Log
from uptdnet.data.splits import Split, by_time
from uptdnet.errors import UptdnetError, invalid
from uptdnet.models.query import Query

State: TypeAlias = dict[str, Array]
MOST_REASONS = 3


class Settings(BaseModel):
    """A model's settings. A subclass adds fields, each with a default and a description."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    seed: int = 0
    split: Split = by_time  # cuts validation rows from the training log, for choices such as the stopping epoch
    device: str = "cpu"

    def __post_init__(self) -> None:
        if not (isinstance(self.seed, Integral) and 0 <= self.seed < 2**32):
            raise UptdnetError(f"A seed is a whole number from 0 to {2**32 - 1}, not {self.seed!r}.")


class Scored(NamedTuple):
    """Some queries' scores, and a way to get the reasons for a list of slots of each."""

    scores: list[Floats]
    explain: Callable[[Sequence[Ints]], list[list[list[str]]]]


class Model(ABC):
    """Scores a city's places for a query. It sees numbers only: ids, filters and files are others' business.

    It holds its settings and weights, and no check-ins: those come with each query, as `query.index`.
    A subclass writes `learn` and `score`. If it has settings, it annotates `settings` with their class.
    """

    name: ClassVar[str]
    logits: ClassVar[bool] = False  # whether a softmax turns the scores into probabilities
    live: ClassVar[bool] = False  # whether its weights work on any log, so that check-ins and places may be added
    search_space: ClassVar[dict[str, Sequence[Any]]] = {}  # for `tune`: the values to try, by setting
    variants: ClassVar[dict[str, dict[str, Any]]] = {}  # named sets of settings, asked for as `name:variant`
    settings: Settings
    state: State

    def __init__(self, /, **settings: Any) -> None:
        found = self.settings_class()
        if unknown := settings.keys() - found.model_fields.keys():
            known = ", ".join(found.model_fields) or "none"
            raise UptdnetError(f"Model {self.name} has no setting {min(unknown)!r}. Its settings: {known}.")
        try:
            self.settings = found(**settings)
        except ValidationError as error:
            raise invalid(error, f"setting of {self.name}") from None

    def __init_subclass__(cls) -> None:
        if "name" not in vars(cls):
            cls.name = cls.__name__.lower()

    @classmethod
    def settings_class(cls) -> type[Settings]:
        owner = next(each for each in cls.__mro__ if "settings" in getattr(each, "__annotations__", {}))
        found: type[Settings] = get_type_hints(owner)["settings"]
        return found

    @abstractmethod
    def learn(self, log: Log, options: FitOptions) -> State:
        """Return all that is learned from the log, as named arrays. They go into the model file beside the log."""

    def prepare(self) -> None:  # noqa: B027
        """Build what scoring needs from `self.state`. Called after fitting and after loading."""

    @abstractmethod
    def score(self, query: Query) -> Floats:
        """Return `query.size` finite scores. Higher is better."""

    def score_batch(self, queries: Sequence[Query]) -> list[Floats]:
        """The same as `score` for each query. Override it where a batch is faster."""
        return [self.score(query) for query in queries]

    def explain(self, query: Query, slots: Sequence[int]) -> list[list[str]]:
        """Up to three short reasons for each of these slots of a query."""
        return [[] for _ in slots]

    def scored(self, queries: Sequence[Query]) -> Scored:
        """What requests are answered from. Override it where scoring and explaining share their work."""

        def explain(lists: Sequence[Ints]) -> list[list[list[str]]]:
            explained = (self.explain(query, slots.tolist()) for query, slots in zip(queries, lists, strict=True))
            return [[list(reasons) for reasons in each] for each in explained]

        return Scored(self.score_batch(queries), explain)

    def fits_code(self, state: State) -> bool:
        """Whether stored weights can be used. If not, the model is fitted again from the file's check-ins."""
        return True

    @property
    def leak(self) -> str | None:
        """What this model sees of the answer, if anything. Such a model is for evaluation alone: see `Query`."""
        return None

    def fit(self, log: Log, options: FitOptions | None = None) -> Self:
        return self.restore(self.learn(log, options or FitOptions()))

    def restore(self, state: State) -> Self:
        self.state = state
        self.prepare()
        return self


def check_takes_live_data(model: Model) -> None:
    if not model.live:
        raise UptdnetError(
            f"The weights of {model.name} belong to the log that it was fitted on, so it cannot take live data. "
            "Use uptdnet-plus, or fit again."
        )
