"""`uptdnet demo`."""

from uptdnet.cli.options import Seed
from uptdnet.cli.output import show


def demo(seed: Seed = 0) -> None:
    """Generate travellers, compare models on them, and recommend. Needs no data."""
    import uptdnet
    from uptdnet.data.clock import MINUTE, to_datetime

    log = uptdnet.read_checkins(uptdnet.synthetic_checkins(seed=seed))
    places = log.places
    show(
        f"Synthetic data: {len(log):,} check-ins by {len(log.users):,} made-up travellers at {len(places):,} places "
        f"in {', '.join(places.cities.ids)}.\n"
    )
    show(str(uptdnet.evaluate(log)))

    model = uptdnet.fit(log, seed=seed)
    row = log.away.nonzero()[0][-1]
    user, city = log.users[log.user[row]], places.cities[log.city[row]]
    time = to_datetime(log.time[row] + 90 * MINUTE)
    show(f"\nNew places for {user}, who lives in {places.cities[log.homes[log.user[row]]]}:")
    show(str(model.recommend(user=user, city=city, time=time, k=5, new_only=True)))
    show("\nAnd for a visitor whom the model has never seen:")
    show(str(model.recommend(city=city, time=time, k=5)))
    show("\nNext, on your own log: uptdnet inspect LOG, then uptdnet fit LOG --output model.uptd")
