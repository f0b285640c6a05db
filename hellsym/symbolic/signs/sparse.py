"""Polynomials with whole coefficients, as ``{exponents: coefficient}``.

SymPy's sparse rings compile code when they are made, which takes longer than all that a small
formula asks of them. Only the hard factorisations are left to SymPy.
"""

from math import gcd, isqrt, prod
from operator import add, sub
from typing import Any

from sympy import ZZ
from sympy.polys.densebasic import dmp_from_dict, dmp_to_dict
from sympy.polys.euclidtools import dmp_gcd
from sympy.polys.factortools import dmp_factor_list

Sparse = dict[tuple[int, ...], int]

_HARDEST = 2000  # terms × degree × variables, beyond which factoring costs more than it reveals
_STEEPEST = 12  # beyond this degree in two variables, as in xⁿ − yⁿ, factoring soon takes seconds


def total(first: Sparse, second: Sparse) -> Sparse:
    """The sum."""
    result = dict(first)
    for powers, c in second.items():
        result[powers] = result.get(powers, 0) + c
        if not result[powers]:
            del result[powers]
    return result


def product(first: Sparse, second: Sparse) -> Sparse:
    """The product."""
    result: Sparse = {}
    for ours, c in first.items():
        for theirs, d in second.items():
            powers = tuple(map(add, ours, theirs))
            result[powers] = result.get(powers, 0) + c * d
    return {powers: c for powers, c in result.items() if c}


def quotient(dividend: Sparse, divisor: Sparse) -> Sparse | None:
    """The quotient, if the division is exact."""
    result, lead = {}, max(divisor)
    while dividend:
        top = max(dividend)
        powers, (c, rest) = tuple(map(sub, top, lead)), divmod(dividend[top], divisor[lead])
        if rest or min(powers, default=0) < 0:
            return None
        result[powers] = c
        dividend = total(dividend, product({powers: -c}, divisor))
    return result


def irreducibles(polynomial: Sparse) -> tuple[int, list[tuple[Sparse, int]]]:
    """A whole number, and the factors with their multiplicities.

    >>> irreducibles({(3,): 2, (1,): -2})
    (2, [({(1,): 1}, 1), ({(1,): 1, (0,): -1}, 1), ({(1,): 1, (0,): 1}, 1)])
    """
    lowest = tuple(map(min, zip(*polynomial, strict=True)))
    found = [({_unit(k, len(lowest)): 1}, n) for k, n in enumerate(lowest) if n]
    polynomial = {tuple(map(sub, powers, lowest)): c for powers, c in polynomial.items()}
    if len(polynomial) == 1:
        return sum(polynomial.values()), found
    degrees = [*map(max, zip(*polynomial, strict=True))]
    effort = len(polynomial) * max(degrees) * sum(map(bool, degrees))
    if effort > _HARDEST or sum(n > _STEEPEST for n in degrees) > 1:
        return 1, [*found, (polynomial, 1)]
    rootless = (k for k, n in enumerate(degrees) if n == 2 and not _may_split(polynomial, k))
    if (k := degrees.index(1) if 1 in degrees else next(rootless, None)) is not None:
        content, rest = _without_content(polynomial, k)
    elif sum(degrees) == 2:
        content, rest = _of_a_quadratic(polynomial, degrees.index(2), len(degrees))
    else:
        used = _variables(polynomial)
        number, factors = dmp_factor_list(_dense(polynomial, used), len(used) - 1, ZZ)
        content, rest = int(number), [(_from_dense(f, used, len(degrees)), n) for f, n in factors]
    return content, found + rest


def _may_split(quadratic: Sparse, k: int) -> bool:
    """Whether its discriminant in one variable is a square, at some values of the others."""
    terms = [0, 0, 0]
    for powers, number in quadratic.items():
        terms[powers[k]] += number * prod(
            (7 * i * i + 11) ** n for i, n in enumerate(powers) if i != k
        )
    c, b, a = terms
    return isqrt(max(b * b - 4 * a * c, 0)) ** 2 == b * b - 4 * a * c


def _without_content(polynomial: Sparse, k: int) -> tuple[int, list[tuple[Sparse, int]]]:
    """What does not split in one variable is irreducible, but for a factor of its coefficients."""
    shared = _common_factor(_coefficients(polynomial, _variables(polynomial) - {k}))
    if shared is None:
        return 1, [(polynomial, 1)]
    content, rest = irreducibles(shared)
    return content, [*rest, (quotient(polynomial, shared) or {}, 1)]


def _common_factor(polynomials: list[Sparse]) -> Sparse | None:
    """The greatest common divisor, unless it is a monomial.

    It holds only the variables that all share. So it divides each coefficient of the others, and
    those are far shorter than the polynomials.
    """
    used = frozenset.intersection(*map(_variables, polynomials))
    parts = [part for each in polynomials for part in _coefficients(each, used)]
    if min(map(len, parts)) == 1:
        return None
    if len(parts) > len(polynomials):
        return _common_factor(parts)
    common, *others = sorted(parts, key=len)
    for part in others:
        if len(common) > 1 and not quotient(part, common):
            dense = dmp_gcd(_dense(common, used), _dense(part, used), len(used) - 1, ZZ)
            common = _from_dense(dense, used, len(next(iter(part))))
    return common if len(common) > 1 else None


def _variables(polynomial: Sparse) -> frozenset[int]:
    return frozenset(k for k, powers in enumerate(zip(*polynomial, strict=True)) if any(powers))


def _coefficients(polynomial: Sparse, kept: frozenset[int]) -> list[Sparse]:
    """The polynomials in the ``kept`` variables that multiply each monomial in the others."""
    found: dict[tuple[int, ...], Sparse] = {}
    for powers, c in polynomial.items():
        inner = tuple(n * (k in kept) for k, n in enumerate(powers))
        found.setdefault(tuple(map(sub, powers, inner)), {})[inner] = c
    return list(found.values())


def _of_a_quadratic(polynomial: Sparse, k: int, size: int) -> tuple[int, list[tuple[Sparse, int]]]:
    """In one variable, with a discriminant that is a square."""
    a, b, c = (polynomial.get(_unit(k, size, n), 0) for n in (2, 1, 0))
    root, lines = isqrt(b * b - 4 * a * c), []
    for constant in (b - root, b + root):
        common = gcd(2 * a, constant)
        lines.append({_unit(k, size): 2 * a // common, _unit(k, size, 0): constant // common})
    return a // (lines[0][_unit(k, size)] * lines[1][_unit(k, size)]), [(f, 1) for f in lines]


def _unit(k: int, size: int, power: int = 1) -> tuple[int, ...]:
    return tuple(power * (position == k) for position in range(size))


def _dense(polynomial: Sparse, used: frozenset[int]) -> Any:
    """SymPy's nested lists, with a level for each variable that is used: every level costs."""
    terms = {tuple(p[k] for k in sorted(used)): ZZ(c) for p, c in polynomial.items()}
    return dmp_from_dict(terms, len(used) - 1, ZZ)


def _from_dense(dense: Any, used: frozenset[int], size: int) -> Sparse:
    found = {}
    for powers, c in dmp_to_dict(dense, len(used) - 1).items():
        given = dict(zip(sorted(used), powers, strict=True))
        found[tuple(given.get(k, 0) for k in range(size))] = int(c)
    return found
