"""`uptdnet fit`."""

from pathlib import Path
from typing import Annotated

import typer

from uptdnet.cli.options import Device, Seed, SettingPairs, Store, settings_from
from uptdnet.cli.output import show
from uptdnet.cli.reading import ReadLog, reads_log


@reads_log
def fit(
    read: ReadLog,
    output: Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")],
    model: Annotated[str, typer.Option(help="A name that `uptdnet models` lists.")] = "uptdnet-plus",
    seed: Seed = 0,
    settings: SettingPairs = None,
    device: Device = "cpu",
    store: Store = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace the model file although the log is far smaller or older than its.")
    ] = False,
) -> None:
    """Learn from a log, and write a model file."""
    from uptdnet.data.replacement import check_replacement, extent_of, replaced_log
    from uptdnet.data.stored import check_destination
    from uptdnet.live.merging import with_store
    from uptdnet.models.registry import make_model
    from uptdnet.recommender import recommender

    unfitted = make_model(model, **settings_from(settings))
    check_destination(output)
    old = None if force else replaced_log(output)
    # The store counts on both sides, so that its deletions explain a loss.
    extent = extent_of(with_store(old, store) if store else old) if old else None
    del old  # Reading needs the memory.
    log = read()
    if extent:
        check_replacement(extent, extent_of(log), output)
    fitted = recommender.fit(log, unfitted, seed=seed, device=device)
    fitted.save(output)
    show(
        "Wrote {output}: {model} on {checkins:,} check-ins by {users:,} users at {pois:,} places in {cities:,} "
        "cities.".format(output=output, **fitted.info())
    )
    if private := int((~fitted.index.public).sum()):
        show(
            f"{private:,} of the places are private, and known only to those who have been there. "
            "A table of places, or --all-public, declares venues."
        )
