"""What a place's category means, in any vocabulary. See docs/kinds.md."""

from uptdnet.data.kinds.categories import interpret, label
from uptdnet.data.kinds.subkinds import KINDS, SUBKINDS, Meaning, Subkind

__all__ = ["KINDS", "SUBKINDS", "Meaning", "Subkind", "interpret", "label"]
