"""`uptdnet demo`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from uptdnet.cli.options import Seed
from uptdnet.cli.output import show
from uptdnet.cli.serve import Port, announce
from uptdnet.files import temporary_folder

if TYPE_CHECKING:
    from uptdnet.recommender.recommender import Recommender


def _open_map(model: "Recommender", port: int) -> None:
    from uptdnet.server.run import serve

    def ready(url: str) -> None:
        announce(url)
        if sys.stdout.isatty():
            typer.launch(url)

    with temporary_folder() as folder:
        path = folder / "demo.uptd"
        model.save(path)
        serve(path, port=port, ready=ready)


def demo(
    seed: Seed = 0,
    serve: Annotated[bool, typer.Option("--serve", help="Skip the comparison, and open the map.")] = False,
    port: Port = 8000,
) -> None:
    """Generate travellers, compare models on them, and recommend. Needs no data."""
    import uptdnet
    from uptdnet.data.clock import MINUTE, to_datetime

    log = uptdnet.read_checkins(uptdnet.synthetic_checkins(seed=seed))
    places = log.places
    show(
        f"Synthetic data: {len(log):,} check-ins by {len(log.users):,} made-up travellers at {len(places):,} places "
        f"in {', '.join(places.cities.ids)}.\n"
    )
    if serve:
        _open_map(uptdnet.fit(log, seed=seed), port)
        return
    show(str(uptdnet.evaluate(log)))

    model = uptdnet.fit(log, seed=seed)
    row = log.away.nonzero()[0][-1]
    user, city = log.users[log.user[row]], places.cities[log.city[row]]
    time = to_datetime(log.time[row] + 90 * MINUTE)
    show(f"\nNew places for {user}, who lives in {places.cities[log.homes[log.user[row]]]}:")
    show(str(model.recommend(user=user, city=city, time=time, k=5, new_only=True)))
    show("\nAnd for a visitor whom the model has never seen:")
    show(str(model.recommend(city=city, time=time, k=5)))
    show("\nAnd a Saturday out for the first of them:")
    show(str(model.plan(user=user, city=city, time="2025-06-07 10:00", until="2025-06-07 20:00")))
    show("\nSee it on a map: uptdnet demo --serve")
    show("Next, on your own log: uptdnet inspect LOG, then uptdnet fit LOG --output model.uptd")
