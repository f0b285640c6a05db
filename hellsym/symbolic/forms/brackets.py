"""Bracketing a sum so that it is short.

Three moves are repeated: take out what all terms share; bracket the terms that share the factor
that saves most; and complete a square. So −6Γ²ψ² − 12γΓ²ψ − 6γ²Γ² − π²Γ² becomes
−Γ²(6(ψ + γ)² + π²).
"""

from collections.abc import Iterator, Sequence
from itertools import combinations
from math import gcd, lcm
from typing import NamedTuple

from sympy import Add, Expr, Mul, Rational, S, exp, log

from hellsym.expressions.calculus import is_rational, size
from hellsym.symbolic.forms.summands import (
    Summands,
    factored_if_shorter,
    flattened,
    product_of,
    sum_of,
    summands,
)
from hellsym.symbolic.signs.polynomials import factorise

_FEWEST_TERMS = 4  # of a polynomial in which a square can save anything
_MOST_SQUARES = 12  # tried for one sum; each trial brackets the rest anew


class _Product(NamedTuple):
    """A number times powers. An exponential is a power of exp(z), where z has no content."""

    number: Rational
    powers: dict[Expr, Rational]

    def over(self, other: "_Product") -> "_Product":
        powers = {**self.powers}
        for base, k in other.powers.items():
            powers[base] = powers.get(base, S.Zero) - k
        return _Product(self.number / other.number, {b: k for b, k in powers.items() if k})

    def times(self, *factors: Expr) -> Expr:
        """As a formula. An exponential goes into a power of a sum, if it vanishes there."""
        z = Add(*(flattened(b.exp * k) for b, k in self.powers.items() if isinstance(b, exp)))
        parts = [b**k for b, k in self.powers.items() if not isinstance(b, exp)]
        options = [[*parts, exp(factored_if_shorter(z))]]
        for index, part in enumerate(parts if z != 0 else ()):
            if part.is_Pow and part.base.is_Add and part.exp.is_Integer and part.base.has(exp):
                inside = product_of(summands(part.base, False), summands(exp(z / part.exp), False))
                base = Add(*(product.times() for product in _products(inside)))
                options.append([*parts[:index], base**part.exp, *parts[index + 1 :]])
        return Mul(self.number, *min(options, key=lambda each: sum(map(size, each))), *factors)


def bracketed(terms: Summands) -> Expr:
    """The sum, bracketed.

    >>> from sympy import gamma
    >>> from sympy.abc import a, b
    >>> bracketed(summands(gamma(a) * (log(b) ** 2 + 2 * a * log(b) + a**2 + 1), True))
    ((a + log(b))**2 + 1)*gamma(a)
    """
    return _Bracketing().sum(_products(terms))


def square_completed(polynomial: Expr) -> Expr:
    """A short polynomial with a square in one of its symbols completed, if that is shorter."""
    if not _FEWEST_TERMS <= len(polynomial.args) <= _MOST_SQUARES:
        return polynomial
    products = [p for term in polynomial.args for p in _products(summands(term, False))]
    return min([polynomial, *_Bracketing().squares(products, in_symbols=True)], key=size)


def _products(terms: Summands) -> list[_Product]:
    found = []
    for (functions, z), coefficient in terms.items():
        number, factors = factorise(coefficient)
        powers = {base: S(k) for base, k in factors.items()}
        for factor in Mul.make_args(functions) if functions is not S.One else ():
            base, k = factor.args if factor.is_Pow and factor.exp.is_Rational else (factor, S.One)
            powers[base] = powers.get(base, S.Zero) + k
        if z != 0:
            k, unit = z.primitive()
            k, unit = (-k, -unit) if unit.could_extract_minus_sign() else (k, unit)
            powers[exp(unit, evaluate=False)] = k
        if number:
            found.append(_Product(number, {base: k for base, k in powers.items() if k}))
    return found


def _summands(products: Sequence[_Product]) -> Summands:
    return sum_of(summands(product.times(), False) for product in products)


class _Bracketing:
    def __init__(self) -> None:
        self._squares_left = _MOST_SQUARES

    def sum(self, products: Sequence[_Product]) -> Expr:
        products = _logs_joined(products)
        if len(products) < 2:
            return Add(*(product.times() for product in products))
        common = _shared(products)
        rest = [product.over(common) for product in products]
        return common.times(min([self._grouped(rest), *self.squares(rest)], key=size))

    def _grouped(self, products: Sequence[_Product]) -> Expr:
        holders: dict[tuple[Expr, bool], list[int]] = {}
        for index, product in enumerate(products):
            for base, k in product.powers.items():
                holders.setdefault((base, bool(k > 0)), []).append(index)
        groups = [group for group in holders.values() if len(group) > 1]

        def saving(group: list[int]) -> int:
            shared = _shared([products[index] for index in group]).powers
            return (len(group) - 1) * sum(size(base) + (k != 1) for base, k in shared.items())

        if not groups or saving(best := max(groups, key=saving)) < 2:
            return Add(*(product.times() for product in products))
        others = [product for index, product in enumerate(products) if index not in best]
        return self.sum([products[index] for index in best]) + self.sum(others)

    def squares(self, products: Sequence[_Product], in_symbols: bool = False) -> Iterator[Expr]:
        """a·g² + b·g + c as a·(g + b/2a)² + c − b²/4a, for each function g in which it is so."""
        for lead, g in ((p, base) for p in products for base, k in p.powers.items() if k == 2):
            by_degree: dict[Rational, list[_Product]] = {}
            for product in products:
                by_degree.setdefault(product.powers.get(g, S.Zero), []).append(product)
            quadratic = by_degree.keys() == {0, 1, 2} and len(by_degree[2]) == 1
            suits = g.is_Symbol if in_symbols else not (is_rational(g) or isinstance(g, exp))
            if not (suits and quadratic and self._squares_left):
                continue
            self._squares_left -= 1
            a = lead.over(_Product(S.One, {g: S(2)}))
            twice = lead.over(_Product(S.Half, {g: S.One}))
            shift = [product.over(twice) for product in by_degree[1]]
            square = product_of(_summands(shift), _summands(shift))
            rest = sum_of(
                [_summands(by_degree[0]), product_of(summands(-a.times(), False), square)]
            )
            yield a.times((g + self.sum(shift)) ** 2) + self.sum(_products(rest))


def _shared(products: Sequence[_Product]) -> _Product:
    """The greatest factor that every one of the products shows."""
    powers = {}
    for base in products[0].powers:
        exponents = [product.powers.get(base, S.Zero) for product in products]
        if all(k > 0 for k in exponents) or all(k < 0 for k in exponents):
            powers[base] = min(exponents, key=abs)
    numbers = [product.number for product in products]
    content = Rational(gcd(*(n.p for n in numbers)), lcm(*(n.q for n in numbers)))
    return _Product(-content if all(n < 0 for n in numbers) else content, powers)


def _logs_joined(products: Sequence[_Product]) -> Sequence[_Product]:
    """c·log(u) − c·log(v) is c·log(u/v)."""
    with_logs = [
        (product, base, product.over(_Product(S.One, {base: S.One})))
        for product in products
        for base, k in product.powers.items()
        if isinstance(base, log) and k == 1
    ]
    for (first, u, c), (second, v, d) in combinations(with_logs, 2):
        if c.powers == d.powers and c.number == -d.number and not any(b.has(log) for b in c.powers):
            ratio = (u.args[0] / v.args[0]) ** (1 if c.number > 0 else -1)
            if isinstance(both := log(ratio), log):
                rest = [p for p in products if p is not first and p is not second]
                return _logs_joined([*rest, _Product(abs(c.number), {**c.powers, both: S.One})])
    return products
