"""The settings that all networks share. The defaults are those of the UPTDNet paper, where it gives them."""

from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from uptdnet.models.base import Settings

# Named, so that a model can change a default and keep its limits and description.
Size: TypeAlias = Annotated[int, Field(ge=1, le=1024, description="The width of embeddings and hidden states.")]
Window: TypeAlias = Annotated[
    int, Field(ge=1, le=200, description="How many of the user's latest check-ins in the city a prediction reads.")
]
Width: TypeAlias = Annotated[int, Field(ge=0, le=4096)]  # of one part of a network; 0 leaves it to `size`
LearningRate: TypeAlias = Annotated[float, Field(gt=0, le=1, description="The learning rate at the start.")]
WeightDecay: TypeAlias = Annotated[float, Field(ge=0, le=1, description="The L2 penalty on all weights.")]
Dropout: TypeAlias = Annotated[float, Field(ge=0, lt=1, description="The share of units dropped in training.")]
Targets: TypeAlias = Annotated[int, Field(ge=1, le=16, description="How many of the next places a window learns.")]
TargetTime: TypeAlias = Annotated[bool, Field(description="Whether the time of the request is an input.")]


class NeuralSettings(Settings):
    trains_on: Literal["visitors", "everyone"] = Field(
        "everyone", description="Whose check-ins in a city train its network: visitors', or locals' too."
    )
    size: Size = 10
    spread: float = Field(0.3, gt=0, le=10, description="The standard deviation of new embeddings.")
    window: Window = 20
    epochs: int = Field(20, ge=1, le=10_000, description="The most passes over the data.")
    patience: int = Field(
        8, ge=0, description="Stop after this many epochs with no gain on validation. 0 runs all, with no validation."
    )
    batch_size: int = Field(512, ge=1, le=8192, description="The most check-ins a step. Small cities take fewer.")
    optimiser: Literal["adam", "adagrad", "sgd"] = Field("adam", description="What takes the steps.")
    learning_rate: LearningRate = 0.01
    decay: float = Field(0.2, gt=0, le=1, description="What the learning rate is multiplied by, every `decay_epochs`.")
    decay_epochs: int = Field(10, ge=1, description="The epochs between two cuts of the learning rate.")
    plateau: bool = Field(False, description="Only epochs with no gain on validation count towards `decay_epochs`.")
    weight_decay: WeightDecay = 0.0
    gradient_norm: float = Field(0, ge=0, description="A longer gradient is cut to this length. 0 cuts none.")
