"""An integrand as a sum of terms, each a coefficient times a product of powers of *bases*.

A base is the variable u, an irreducible sum such as 1 + u², the logarithm of a base, exp(m) for a
monomial m, or a function that we leave alone. Exponents and coefficients are free of u, so
exp(2u − c·u²) is exp(u)² · exp(u²)^(−c). Equal factors have one spelling, and cancel on sight.

A `Frame` holds the variable, its range, and the substitutions that led to it. It expands the
caller's formulas straight into the newest variable; they are never rebuilt as SymPy expressions.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import combinations

from sympy import Dummy, Expr, Function, Pow, S, Symbol, exp, log

from hellsym.expressions.arithmetic import add, exponential, multiplied_out, multiply, power
from hellsym.expressions.calculus import parts_of, symbols_in
from hellsym.expressions.private import raw_call
from hellsym.functions import DEFINITIONS
from hellsym.symbolic.signs.domain import Domain
from hellsym.symbolic.signs.polynomials import compact, factorise
from hellsym.symbolic.signs.powers import logarithm, powers, product

Monomial = frozenset[tuple[Expr, Expr]]
Summand = tuple[Monomial, Expr]
Terms = dict[Monomial, Expr]

ONE: Monomial = frozenset()
HIGHEST_POWER = 24  # a higher power of a sum is not multiplied out


class Stuck(Exception):
    """This route leads to no closed form."""


def is_natural(k: Expr) -> bool:
    """Whether ``k`` is one of 0, 1, 2, ..."""
    return bool(k.is_Integer and k.p >= 0)


@lru_cache(maxsize=8192)
def flat(e: Expr) -> Expr:
    """An exponent as a sum, so that whole numbers stand apart: (k + 1)/k is 1 + 1/k."""
    if e.is_Add:
        e = add(*map(flat, e.args))
    elif e.is_Mul and any(part.is_Add for part in e.args):
        e = multiplied_out(*map(flat, e.args))
    if e.is_Add and any(part.base.is_Add for part in parts_of(e, Pow)):
        number, factors = factorise(e)
        if not any(base.is_Add for base in factors):
            return compact(e) if factors else number
    return e


def image_of_end(end: Expr, a: Expr | int, b: Expr | int = 1, sign: int = 1) -> Expr:
    """a + b·end, for a limit that may be infinite and a b of the given sign."""
    return sign * end if end.is_infinite else compact(a + b * end)


def times(a: Monomial, b: Iterable[tuple[Expr, Expr]]) -> Monomial:
    """The product of two monomials."""
    factors = dict(a)
    for base, k in b:
        factors[base] = flat(add(factors[base], k)) if base in factors else k
    return frozenset(item for item in factors.items() if item[1] is not S.Zero)


def collected(terms: Iterable[Summand]) -> Terms:
    """The sum of some terms."""
    groups: dict[Monomial, list[Expr]] = {}
    for monomial, c in terms:
        groups.setdefault(monomial, []).append(c)
    sums = {m: cs[0] if len(cs) == 1 else compact(add(*cs)) for m, cs in groups.items()}
    return {m: c for m, c in sums.items() if c is not S.Zero}


def multiplied(a: Terms, b: Terms) -> Terms:
    """The product of two sums."""
    return collected((times(m, n), multiply(c, d)) for m, c in a.items() for n, d in b.items())


def as_formula(terms: Terms) -> Expr:
    """Terms as a SymPy expression."""

    def raised(base: Expr, k: Expr) -> Expr:
        return exponential(multiply(k, base.exp)) if isinstance(base, exp) else power(base, k)

    return add(*(multiply(c, *(raised(*factor) for factor in m)) for m, c in terms.items()))


def single(base: Expr, k: Expr = S.One) -> Monomial:
    """One power, as a monomial."""
    return frozenset([(base, k)] if k is not S.Zero else [])


def ordered(monomial: Monomial) -> list[tuple[Expr, Expr]]:
    """The factors, in an order that does not depend on hashing."""
    return (
        sorted(monomial, key=lambda factor: factor[0].sort_key())
        if len(monomial) > 1
        else [*monomial]
    )


@lru_cache(maxsize=64)
def _variable(depth: int) -> Symbol:
    return Dummy(f"u{depth}")


class Frame:
    """A variable ``u`` on (lo, hi), and the earlier variables as functions of later ones."""

    def __init__(
        self,
        u: Symbol,
        lo: Expr,
        hi: Expr,
        constants: Domain,
        earlier: Mapping[Symbol, Expr] | None = None,
        depth: int = 0,
    ) -> None:
        self.u, self.lo, self.hi, self.constants = u, lo, hi, constants
        self.domain = constants.extended(u, lo, hi)
        self.earlier, self.depth = dict(earlier or {}), depth
        self._variables = {u, *self.earlier}
        self._terms: dict[Expr, Terms] = {u: {single(u): S.One}}
        self._factored: dict[Expr, Summand] = {}

    @property
    def v(self) -> Symbol:
        """The variable of the next frame."""
        return _variable(self.depth)

    def changed(self, u_of_v: Expr, lo: Expr, hi: Expr) -> Frame:
        """The frame of v on (lo, hi)."""
        earlier = {**self.earlier, self.u: u_of_v}
        return Frame(self.v, lo, hi, self.constants, earlier, self.depth + 1)

    def varies(self, e: Expr) -> bool:
        return not self._variables.isdisjoint(symbols_in(e))

    def simplified(self, constant: Expr) -> Expr:
        """A constant as a product of powers of positive bases."""
        return constant if constant.is_Atom else product(powers(constant, self.constants))

    def power(self, constant: Expr, k: Expr = S.Half) -> Expr:
        """A constant to the power k, by default its root. SymPy is slow to raise a power."""
        factors = powers(constant, self.constants) if constant is not S.Zero else {constant: S.One}
        if all(base is S.Exp1 or self.constants.nonnegative(base) for base in factors):
            return product({base: flat(multiply(j, k)) for base, j in factors.items()})
        return self.simplified(constant**k)

    def terms(self, e: Expr) -> Terms:
        """``e`` multiplied out."""
        if e not in self._terms:
            self._terms[e] = self._expanded(e)
        return self._terms[e]

    def _expanded(self, e: Expr) -> Terms:
        if not self.varies(e):
            return {} if e is S.Zero else {ONE: e}
        if e.is_Symbol:
            return self.terms(self.earlier[e])
        if e.is_Add:
            return collected(term for part in e.args for term in self.terms(part).items())
        if e.is_Mul:
            fixed = multiply(*(part for part in e.args if not self.varies(part)))
            total = {ONE: fixed}
            for part in filter(self.varies, e.args):
                total = multiplied(total, self.terms(part))
            return total
        if e.is_Pow and is_natural(e.exp) and e.exp.p <= HIGHEST_POWER:
            return multiplied(self.terms(e.base), self.terms(power(e.base, e.exp - 1)))
        if e.is_Pow or isinstance(e, exp):
            return dict([self.factored(e)])
        if isinstance(e, log):
            return self.logarithm(e.args[0])
        if type(e) in DEFINITIONS:
            return self.terms(DEFINITIONS[type(e)](*e.args))
        if not isinstance(e, Function) or not all(isinstance(part, Expr) for part in e.args):
            raise Stuck
        rebuilt = e.func(*(as_formula(self.opened(self.terms(part))) for part in e.args))
        if rebuilt.func is e.func and self.varies(rebuilt):
            return {single(rebuilt): S.One}
        return self.terms(rebuilt)

    def opened(self, terms: Terms) -> Terms:
        """The terms, with the whole powers of sums that are left in them multiplied out."""

        def pieces(monomial: Monomial, c: Expr) -> Iterable[Summand]:
            for base, k in monomial:
                if base.is_Add and is_natural(k) and k.p <= HIGHEST_POWER:
                    rest = {monomial - single(base, k): c}
                    return self.opened(multiplied(rest, self.terms(base**k))).items()
            return [(monomial, c)]

        return collected(term for item in terms.items() for term in pieces(*item))

    def factored(self, e: Expr) -> Summand:
        """``e`` as one term, its sums factored and not multiplied out."""
        if e not in self._factored:
            self._factored[e] = self._as_term(e)
        return self._factored[e]

    def _as_term(self, e: Expr) -> Summand:
        if not self.varies(e):
            return ONE, e
        if e.is_Mul:
            return self._rejoined(*_product(map(self.factored, e.args)))
        if isinstance(e, exp):
            return self._exponential(self.terms(e.exp))
        if e.is_Pow and self.varies(e.exp):
            return self._exponential(multiplied(self.terms(e.exp), self.logarithm(e.base)))
        if e.is_Pow:
            return self._raised(self.factored(e.base), e.exp)
        if e in self.earlier:
            return self.factored(self.earlier[e])
        terms = self.terms(e)
        if len(terms) == 1:
            return next(iter(terms.items()))
        return self._from_powers(as_formula(terms))

    def _rejoined(self, monomial: Monomial, c: Expr) -> Summand:
        """(1 − √u)^k (1 + √u)^k is (1 − u)^k."""
        sums = [(base, k) for base, k in monomial if base.is_Add and not k.is_Integer]
        for (a, j), (b, k) in combinations(sums, 2):
            if j == k and self.polynomial(a) is None:
                both = as_formula(multiplied(self.terms(a), self.terms(b)))
                if len(self.polynomial(both) or ()) == 2:
                    return _product([(monomial - {(a, k), (b, k)}, c), self.factored(both**k)])
        return monomial, c

    def _from_powers(self, e: Expr) -> Summand:
        def part(base: Expr, k: Expr) -> Summand:
            if self.varies(base) and not self.varies(k) and (base.is_Add or base.is_Mul):
                return single(base, flat(k)), S.One
            if self.varies(base) and not self.varies(k) and len(self.terms(base)) == 1:
                monomial, c = self.factored(base)
                return frozenset((b, flat(multiply(j, k))) for b, j in monomial), self.power(c, k)
            return self.factored(power(base, k))

        return _product(part(base, k) for base, k in powers(e, self.domain).items())

    def _is_positive(self, monomial: Monomial) -> bool:
        return all(
            isinstance(base, exp) or not k.is_Integer or self.domain.nonnegative(base)
            for base, k in monomial
        )

    def _raised(self, term: Summand, k: Expr) -> Summand:
        monomial, c = term
        if k.is_Integer:
            return frozenset((base, flat(multiply(j, k))) for base, j in monomial), power(c, k)
        if not self._is_positive(monomial):
            return self._from_powers(Pow(as_formula({monomial: c}), k))
        return frozenset((base, flat(multiply(j, k))) for base, j in monomial), self.power(c, k)

    def _exponential(self, exponent: Terms) -> Summand:
        parts: list[Summand] = []
        for monomial, c in self.opened(exponent).items():
            inner = as_formula({monomial: S.One})
            if not monomial:
                parts.append((ONE, self.simplified(exponential(flat(c)))))
            elif isinstance(inner, log):
                parts.append((single(inner.args[0], flat(c)), S.One))
            else:
                parts.append((single(raw_call(exp, inner), flat(c)), S.One))
        return _product(parts)

    def logarithm(self, e: Expr) -> Terms:
        """The logarithm of a positive formula."""
        monomial, c = self.factored(e)
        if not self._is_positive(monomial):
            monomial, c = self._from_powers(as_formula({monomial: c}))
            if len(monomial) > 1 and not self._is_positive(monomial):
                raise Stuck
        parts = [(ONE, logarithm(c, self.constants))]
        for base, k in monomial:
            if isinstance(base, exp):
                parts += [(m, multiply(k, d)) for m, d in self.terms(base.exp).items()]
            else:
                parts.append((single(raw_call(log, base)), k))
        return collected(parts)

    def polynomial(self, e: Expr) -> list[Expr] | None:
        """The coefficients of ``e`` in u, lowest first, if it is a polynomial."""
        if not (e.is_Add or e.is_Mul or e == self.u):
            return None
        degrees = {}
        for monomial, c in self.terms(e).items():
            k = dict(monomial).get(self.u, S.Zero)
            if monomial != single(self.u, k) or not is_natural(k):
                return None
            degrees[k.p] = c
        return [degrees.get(k, S.Zero) for k in range(max(degrees, default=0) + 1)]


def _product(terms: Iterable[Summand]) -> Summand:
    monomial, coefficients = ONE, []
    for factors, c in terms:
        monomial = times(monomial, factors)
        coefficients.append(c)
    return monomial, multiply(*coefficients)
