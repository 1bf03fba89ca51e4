"""Accounts that are no single traveller: bots, test accounts, and ids that stand for everyone who is signed out."""

import numpy as np

from uptdnet.arrays import Bools
from uptdnet.data.log import Log

_ALWAYS_PLAUSIBLE = 3_000  # check-ins
_TIMES_A_BUSY_USER = 10


def outlier_accounts(log: Log) -> Bools:
    """For each user, whether they have many times the check-ins of a busy one. Their own histories still serve them."""
    rows = np.diff(log.user_starts)
    active = rows[rows > 0]
    busy = np.quantile(active, 0.95, method="lower") if len(active) else 0
    return np.asarray(rows > max(_ALWAYS_PLAUSIBLE, _TIMES_A_BUSY_USER * busy))
