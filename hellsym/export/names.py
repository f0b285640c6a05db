"""Identifiers for users' symbols and for our own variables, all different and all legal."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import count

from hellsym.render.characters import GREEK


class Identifiers:
    """Hands out names, none of them reserved and none twice.

    >>> names = Identifiers(["real"])
    >>> [names.new(wish) for wish in ("θ₁", "theta1", "real", "2 x'; //")]
    ['theta1', 'theta1_', 'real_', 'v_2_x']
    """

    def __init__(self, reserved: Iterable[str]) -> None:
        self.taken = set(reserved)

    def copy(self) -> "Identifiers":
        """For an inner scope: what it hands out stays free here."""
        return Identifiers(self.taken)

    def numbered(self, stem: str) -> str:
        """The first of stem1, stem2, … that is free."""
        return self.new(next(name for k in count(1) if (name := f"{stem}{k}") not in self.taken))

    def new(self, wish: str) -> str:
        """The nearest name that is free."""
        letters = "".join(GREEK.get(char, char) for char in unicodedata.normalize("NFKD", wish))
        stem = re.sub(r"[^A-Za-z0-9]+", "_", letters.encode("ascii", "ignore").decode()).strip("_")
        stem = stem if stem[:1].isalpha() else f"v_{stem}".rstrip("_")
        # Stan gives some endings a meaning.
        name, tries = stem + "_" * bool(re.search(r"_(lu?p[dm]f|lp|rng|l?c?cdf)$", stem)), 1
        while name in self.taken:
            name, tries = f"{stem}_{tries if tries > 1 else ''}", tries + 1
        self.taken.add(name)
        return name
