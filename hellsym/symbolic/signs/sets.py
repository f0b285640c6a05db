"""Sets of signs, and their arithmetic. A set is a union of three bits."""

from collections.abc import Iterable

NEGATIVE, ZERO, POSITIVE = 1, 2, 4
ANY = NEGATIVE | ZERO | POSITIVE
SINGLE = {NEGATIVE: -1, ZERO: 0, POSITIVE: 1}
"""The sets that settle a sign."""

TRUE_FOR = {
    "<": NEGATIVE,
    "<=": NEGATIVE | ZERO,
    ">": POSITIVE,
    ">=": POSITIVE | ZERO,
    "==": ZERO,
    "!=": NEGATIVE | POSITIVE,
}
"""The signs of lhs − rhs for which a relation holds."""


def of_number(value: float) -> int:
    """The sign of a number; nan may have any."""
    return POSITIVE if value > 0 else NEGATIVE if value < 0 else ZERO if value == 0 else ANY


def opposite(signs: int) -> int:
    """The signs of −z."""
    return signs & ZERO | (NEGATIVE if signs & POSITIVE else 0) | (signs & NEGATIVE) * POSITIVE


def of_product(factors: Iterable[int]) -> int:
    """The signs of a product."""
    total = POSITIVE
    for signs in factors:
        if signs == ZERO:
            return ZERO
        total = (
            (total if signs & POSITIVE else 0)
            | (opposite(total) if signs & NEGATIVE else 0)
            | signs & ZERO
        )
    return total


def of_sum(terms: Iterable[int]) -> int:
    """The signs of a sum."""
    seen, zero = 0, ZERO
    for signs in terms:
        seen |= signs & ~ZERO
        zero &= signs
        if seen == NEGATIVE | POSITIVE:
            return ANY
    return seen | zero


def of_power(signs: int, exponent: int) -> int:
    """The signs of a whole power; those of |z| are those of z²."""
    return signs if exponent % 2 else signs & ZERO | (POSITIVE if signs != ZERO else 0)


def of_extreme(options: list[int], side: int) -> int:
    """The signs of a maximum (side 1) or a minimum (side −1)."""
    if side < 0:
        return opposite(of_extreme([*map(opposite, options)], 1))
    return (
        POSITIVE * any(signs & POSITIVE for signs in options)
        | ZERO * (POSITIVE not in options and any(signs & ZERO for signs in options))
        | NEGATIVE * all(signs & NEGATIVE for signs in options)
    )
