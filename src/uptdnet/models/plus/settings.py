"""The settings of `uptdnet-plus`."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from uptdnet.models.base import Settings
from uptdnet.models.plus.features.declare import Group


def _listed(value: Any) -> Any:
    return [each.strip() for each in value.split(",") if each.strip()] if isinstance(value, str) else value


class PlusSettings(Settings):
    examples: int = Field(150_000, ge=1, description="The most check-ins to train on. Each takes 3 kB.")
    epochs: int = Field(8, ge=1, description="The most passes over the examples.")
    steps: int = Field(1000, ge=1, description="The most training steps.")
    width: int = Field(64, ge=2, le=1024, description="Of the network's first hidden layer.")
    learning_rate: float = Field(0.006, gt=0, le=0.05, description="At its peak.")
    weight_decay: float = Field(2, ge=0, le=10, description="For 50,000 examples. Fewer get more, and more get less.")
    shortlist: int = Field(
        96,
        ge=1,
        description="How many candidates the network ranks in suggest. The other modes take four times as many.",
    )
    without: Annotated[tuple[Group, ...], BeforeValidator(_listed)] = Field(
        (), description="Groups of features to switch off, with commas between."
    )
