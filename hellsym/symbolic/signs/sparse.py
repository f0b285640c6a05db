"""Polynomials with whole coefficients, as ``{exponents: coefficient}``.

SymPy's sparse rings compile code when they are made, which takes longer than all that a small
formula asks of them. Only the hard factorisations are left to SymPy.
"""

from math import gcd, isqrt, prod
from operator import add, sub

from sympy import ZZ
from sympy.polys.densebasic import dmp_from_dict, dmp_to_dict
from sympy.polys.euclidtools import dmp_gcd
from sympy.polys.factortools import dmp_factor_list

Sparse = dict[tuple[int, ...], int]

_HARDEST = 2000  # terms × degree × variables, beyond which factoring costs more than it reveals
_LARGE = 10**12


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
    if len(polynomial) * max(degrees) * sum(map(bool, degrees)) > _HARDEST:
        return 1, [*found, (polynomial, 1)]
    if 1 in degrees:
        content, rest = _of_a_line(polynomial, degrees.index(1))
    elif sum(degrees) == 2:
        content, rest = _of_a_quadratic(polynomial, degrees.index(2), len(degrees))
    else:
        depth = len(degrees) - 1
        number, factors = dmp_factor_list(_dense(polynomial), depth, ZZ)
        content, rest = int(number), [(_from_dense(f, depth), n) for f, n in factors]
    return content, found + rest


def _of_a_line(polynomial: Sparse, k: int) -> tuple[int, list[tuple[Sparse, int]]]:
    """A·g + B is irreducible once gcd(A, B) is removed."""
    slope, intercept = (
        {(*p[:k], 0, *p[k + 1 :]): c for p, c in polynomial.items() if p[k] == n} for n in (1, 0)
    )
    if min(len(slope), len(intercept)) == 1 or _seem_coprime(slope, intercept):
        return 1, [(polynomial, 1)]
    depth = len(next(iter(polynomial))) - 1
    shared = _from_dense(dmp_gcd(_dense(slope), _dense(intercept), depth, ZZ), depth)
    content, rest = irreducibles(shared)
    return content, [*rest, (quotient(polynomial, shared) or {}, 1)]


def _seem_coprime(first: Sparse, second: Sparse) -> bool:
    """A common factor would divide both values at a point, and be large at a large point."""
    point = [isqrt((4 * k + 2) * _LARGE**2) for k in range(len(next(iter(first))))]
    values = (sum(c * prod(map(pow, point, p)) for p, c in f.items()) for f in (first, second))
    return gcd(*values) < _LARGE // 1000


def _of_a_quadratic(polynomial: Sparse, k: int, size: int) -> tuple[int, list[tuple[Sparse, int]]]:
    """In one variable."""
    a, b, c = (polynomial.get(_unit(k, size, n), 0) for n in (2, 1, 0))
    root = isqrt(max(b * b - 4 * a * c, 0))
    if root * root != b * b - 4 * a * c:
        return 1, [(polynomial, 1)]
    lines = []
    for constant in (b - root, b + root):
        common = gcd(2 * a, constant)
        lines.append({_unit(k, size): 2 * a // common, _unit(k, size, 0): constant // common})
    return a // (lines[0][_unit(k, size)] * lines[1][_unit(k, size)]), [(f, 1) for f in lines]


def _unit(k: int, size: int, power: int = 1) -> tuple[int, ...]:
    return tuple(power * (position == k) for position in range(size))


def _dense(polynomial: Sparse) -> list[object]:
    depth = len(next(iter(polynomial))) - 1
    return dmp_from_dict({p: ZZ(c) for p, c in polynomial.items()}, depth, ZZ)  # type: ignore[no-any-return]


def _from_dense(dense: list[object], depth: int) -> Sparse:
    return {powers: int(c) for powers, c in dmp_to_dict(dense, depth).items()}
