"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any, TypeAlias

import typer

from uptdnet.errors import UptdnetError

AsJson: TypeAlias = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Cities: TypeAlias = Annotated[
    str | None, typer.Option(metavar="A,B", help="Keep to these cities, and to the users who live in them.")
]
Device: TypeAlias = Annotated[str, typer.Option(help="Where the paper's networks train: cpu or cuda.")]
ModelFile: TypeAlias = Annotated[Path, typer.Argument(metavar="MODEL", help="A file from `uptdnet fit`.")]
Protocol: TypeAlias = Annotated[
    str, typer.Option(help="temporal, as a deployment meets it; paper, the UPTDNet paper's; or sessions, the field's.")
]
Seed: TypeAlias = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
Seeds: TypeAlias = Annotated[int, typer.Option(min=1, help="Average this many fits of each model.")]
Store: TypeAlias = Annotated[
    str | None, typer.Option(metavar="FILE|ADDRESS", help="Live data: an SQLite file, or postgresql://…")
]
SettingPairs: TypeAlias = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A setting that `uptdnet models` lists.")
]


def split_pair(pair: str, usage: str) -> tuple[str, str]:
    key, equals, value = pair.partition("=")
    if not equals:
        raise UptdnetError(f"{usage}, not {pair!r}.")
    return key.strip(), value.strip()


def settings_from(pairs: list[str] | None) -> dict[str, Any]:
    """Values stay text, which each model's settings convert."""
    split = (split_pair(pair, "--set takes KEY=VALUE") for pair in pairs or ())
    return {key.replace("-", "_"): value for key, value in split}
