"""Factoring of formulas that are rational in their *generators*.

A generator is whatever arithmetic does not take apart: a symbol, ``log(t)``, ``exp(t)``,
``t**b``, ``sqrt(t)``. Generators are treated as independent, so every factorisation is valid,
though one that needs an identity between them is missed. Two kinds are seen: exp(t) is a power of
exp(t/2), and 10ᵗ is the product of 2ᵗ and 5ᵗ.

Products stay factored throughout. Only a sum is multiplied out, after its common factors have
been removed, and as a ``sparse`` polynomial, which is far quicker than ``sympy.factor``.
"""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from math import comb, gcd, lcm, prod

from sympy import Add, Dummy, Expr, Matrix, Mul, Rational, S, Symbol, exp

from hellsym.expressions.arithmetic import (
    add,
    base_and_exponent,
    divide,
    multiply,
    negate,
    power,
    prime_factors,
    rebuilt,
)
from hellsym.expressions.calculus import symbols_in
from hellsym.symbolic.signs import sparse
from hellsym.symbolic.signs.sparse import Sparse

Factors = Mapping[Expr, int]

_MOST_GENERATORS = 14  # beyond these, multiplying out costs more than it can reveal
_HIGHEST_DEGREE = 24
HIGHEST_EXPONENT = 40
_FINEST_ROOT = 10**4  # a generator is no higher power of a common root, or division is slow
_MOST_CONSTANT_TERMS = 20  # a power of a sum such as log 2 + log 3 − 1 cancels if multiplied out


@lru_cache(maxsize=8192)
def factorise(expr: Expr) -> tuple[Rational, Factors]:
    """A rational number, and integer powers of generators and irreducible polynomials.

    >>> from sympy.abc import t
    >>> factorise(2*t - 2/t)
    (2, {t: -1, t - 1: 1, t + 1: 1})
    """
    if expr.is_Rational:
        return expr, {}
    if expr.is_Add:
        return _factorise_sum(expr)
    if expr.is_Mul:
        return _multiply((factorise(arg), 1) for arg in expr.args)
    if expr.is_Pow or isinstance(expr, exp):
        base, exponent = base_and_exponent(expr)
        return _multiply(_power(base, term) for term in Add.make_args(exponent))
    return S.One, {expr: 1}


@lru_cache(maxsize=8192)
def compact(e: Expr) -> Expr:
    """A formula in factored form, so that a zero is seen."""
    number, factors = factorise(e)
    return multiply(number, *(power(base, k) for base, k in factors.items()))


def _power(base: Expr, exponent: Expr) -> tuple[tuple[Rational, Factors], int]:
    if exponent.is_Integer and base is not S.Exp1:
        return factorise(base), exponent.p
    multiple, rest = exponent.as_coeff_Mul(rational=True)
    if abs(multiple.p) > HIGHEST_EXPONENT:
        side = 1 if multiple.p > 0 else -1
        return (S.One, {base ** (side * exponent): 1}), side
    generator = power(base, multiply(rest, Rational(1, multiple.q)))
    if generator.is_Mul or generator.is_Rational:
        return factorise(generator), multiple.p
    if rest is S.One and base is not S.Exp1:  # a root: whole powers go to the base
        whole, part = divmod(multiple.p, multiple.q)
        return _multiply([(factorise(base), whole), ((S.One, {generator: 1}), part)]), 1
    return (S.One, {generator: 1}), multiple.p


def _multiply(parts: Iterable[tuple[tuple[Rational, Factors], int]]) -> tuple[Rational, Factors]:
    number, total = S.One, dict[Expr, int]()
    for (coefficient, factors), n in parts:
        if coefficient is not S.One:
            number = multiply(number, power(coefficient, n))
        for base, k in factors.items():
            total[base] = total.get(base, 0) + k * n
    return number, {base: k for base, k in total.items() if k} if number else {}


def is_affine(total: Add) -> bool:
    """Whether a sum is a number plus rational multiples of symbols."""
    return all(term.is_Rational or term.as_coeff_Mul()[1].is_Symbol for term in total.args)


def _factorise_sum(expr: Expr) -> tuple[Rational, Factors]:
    if is_affine(expr):
        return _primitive(expr)
    terms = [term for term in map(factorise, expr.args) if term[0]]
    bases = dict.fromkeys(base for _, factors in terms for base in factors)
    common = {base: min(factors.get(base, 0) for _, factors in terms) for base in bases}
    rests = [{b: k for b in bases if (k := f.get(b, 0) - common[b])} for _, f in terms]
    generators = list(dict.fromkeys(g for rest in rests for b in rest for g in _generators(b)))
    if not all(number.is_Rational for number, _ in terms):
        return S.One, {expr: 1}
    if related := _related_bases([*common, *generators]):
        return _factorise_in_primes(expr, related)
    roots = _common_roots(generators)
    generators = list(dict.fromkeys(root for root, _ in roots.values()))
    degrees = (sum(k for base, k in rest.items() if base.is_Add) for rest in rests)
    lengths = (prod(comb(len(b.args) + k - 1, k) for b, k in r.items() if b.is_Add) for r in rests)
    if (
        len(generators) > _MOST_GENERATORS
        or max(degrees, default=0) > _HIGHEST_DEGREE
        or (not symbols_in(expr) and max(lengths, default=0) > _MOST_CONSTANT_TERMS)
        or any(g.is_Add for g in generators)  # a sum that was itself left alone
    ):
        return _left_as_a_sum(expr, common)
    places = {g: (generators.index(root), k) for g, (root, k) in roots.items()}
    denominator, constant = lcm(*(number.q for number, _ in terms)), (0,) * len(generators)
    total: Sparse = {}
    for (number, _), rest in zip(terms, rests, strict=True):
        term = {constant: number.p * denominator // number.q}
        for base, k in rest.items():
            factor = _sparse(base, places, len(generators))
            for _ in range(k):
                term = sparse.product(term, factor)
        total = sparse.total(total, term)
    if not total:
        return S.Zero, {}
    for base in common:  # what cancels a denominator is found by division, not by factoring
        if common[base] < 0 and base.is_Add and places.keys() >= {*_generators(base)}:
            divisor = _sparse(base, places, len(generators))
            while common[base] < 0 and (quotient := sparse.quotient(total, divisor)):
                total, common[base] = quotient, common[base] + 1
    whole = _has_accidental_factors(total, generators)
    content, irreducibles = (1, [(total, 1)]) if whole else sparse.irreducibles(total)
    parts = [((Rational(content, denominator), common), 1)]
    return _multiply(parts + [(_factor_from_sparse(f, generators), k) for f, k in irreducibles])


def _has_accidental_factors(total: Sparse, generators: list[Expr]) -> bool:
    """Whether it is like 1 − exp(20x/27) or 1 + x^(5/8), or of a huge degree in an exponential.

    Its factors then depend on the digits of a constant, and are longer than it is.
    """
    spans = {g: max(ks) - min(ks) for g, *ks in zip(generators, *total, strict=True)}
    if any(span > HIGHEST_EXPONENT and not g.is_Symbol for g, span in spans.items()):
        return True
    if len(total) != 2:
        return False
    steps = {g: span for g, span in spans.items() if span}
    rooted = prod(total.values()) > 0 and any(g.is_Pow and g.exp.is_Rational for g in steps)
    return gcd(*steps.values()) > 2 and (rooted or any(isinstance(g, exp) for g in steps))


def _common_roots(generators: list[Expr]) -> dict[Expr, tuple[Expr, int]]:
    """Each generator as a power of a root that its family shares: exp(t) is exp(t/2)²."""
    families: dict[tuple[Expr, Expr], dict[Expr, Rational]] = {}
    for g in generators:
        base, exponent = base_and_exponent(g)
        multiple, rest = exponent.as_coeff_Mul(rational=True)
        family, multiple = ((g, S.One), S.One) if rest is S.One else ((base, rest), multiple)
        families.setdefault(family, {})[g] = multiple
    roots: dict[Expr, tuple[Expr, int]] = {}
    for (base, rest), members in families.items():
        common = lcm(*(multiple.q for multiple in members.values()))
        degrees = {g: multiple.p * common // multiple.q for g, multiple in members.items()}
        joined = len(members) > 1 and all(0 < n <= _FINEST_ROOT for n in degrees.values())
        roots |= {g: (base ** (rest / common), n) if joined else (g, 1) for g, n in degrees.items()}
    return roots


def _related_bases(generators: list[Expr]) -> dict[Rational, Mapping[Expr, Expr]]:
    """The primes of each number b in a generator bᵗ, if one is a product of powers of the others.

    Unrelated numbers stay whole, so that a polynomial in 10ᵗ is seen to have one variable.
    """
    bases = {g.base for g in generators if _is_number_to_a_formula(g)}
    if len(bases) < 2:
        return {}
    found = {base: prime_factors(base) for base in bases}
    primes = {p for counts in found.values() for p in counts}
    table = Matrix([[counts.get(p, 0) for p in primes] for counts in found.values()])
    return found if table.rank() < len(bases) else {}


def _is_number_to_a_formula(e: Expr) -> bool:
    return bool(e.is_Pow and e.base.is_Rational and e.base.p > 0 and not e.exp.is_Rational)


def _factorise_in_primes(
    expr: Expr, related: Mapping[Rational, Mapping[Expr, Expr]]
) -> tuple[Rational, Factors]:
    """A symbol stands for each prime meanwhile, since SymPy would join 2ᵗ·5ᵗ into 10ᵗ."""

    def named(e: Expr) -> Expr:
        if _is_number_to_a_formula(e) and e.base in related:
            number, rest = e.exp.as_coeff_Add(rational=True)
            parts = (power(_name(p), multiply(k, rest)) for p, k in related[e.base].items())
            return multiply(power(e.base, number), *parts)
        is_arithmetic = e.is_Add or e.is_Mul or (e.is_Pow and e.exp.is_Integer)
        return rebuilt(e, [*map(named, e.args)]) if is_arithmetic else e

    if (in_names := named(expr)) == expr:
        return S.One, {expr: 1}
    number, factors = factorise(in_names)
    primes = {_name(p): p for counts in related.values() for p in counts}
    restored = ((base.xreplace(primes), k) for base, k in factors.items())
    parts = [(_primitive(base) if base.is_Add else factorise(base), k) for base, k in restored]
    return _multiply([((number, {}), 1), *parts])


@lru_cache(maxsize=256)
def _name(prime: Expr) -> Symbol:
    return Dummy(f"p{prime}")


def _left_as_a_sum(expr: Expr, common: Factors) -> tuple[Rational, Factors]:
    """Take out only what every term shows."""
    shown = (dict(f.as_base_exp() for f in Mul.make_args(term)) for term in expr.args)
    shared = frozenset(common.items()).intersection(*(factors.items() for factors in shown))
    if not shared:
        content, rest = expr.primitive()
        return content, {rest: 1}
    factor = multiply(*(power(base, k) for base, k in shared))
    rest = add(*(divide(term, factor) for term in expr.args))
    return _multiply([((S.One, dict(sorted(shared, key=str))), 1), (factorise(rest), 1)])


def _primitive(polynomial: Expr) -> tuple[Rational, Factors]:
    """One spelling for a polynomial and all its rational multiples."""
    content, polynomial = polynomial.primitive()
    terms = [term.as_coeff_Mul(rational=True) for term in polynomial.args if not term.is_Rational]
    if len({c.p < 0 for c, _ in terms}) > 1:  # only then does the order of the terms matter
        terms.sort(key=lambda term: term[1].sort_key())
    if terms[0][0].p < 0:
        content, polynomial = -content, negate(polynomial)
    return content, {polynomial: 1}


def _factor_from_sparse(element: Sparse, generators: list[Expr]) -> tuple[Rational, Factors]:
    terms = [
        multiply(c, *(power(g, k) for g, k in zip(generators, powers, strict=True) if k))
        for powers, c in element.items()
    ]
    expr = add(*terms)
    opened = any(f.is_Add for t in terms for f in Mul.make_args(t))  # as √(t + 1)² is
    intact = expr.is_Add and len(expr.args) == len(terms) and not opened
    return _primitive(expr) if intact else factorise(expr)


def _generators(polynomial: Expr) -> list[Expr]:
    """The generators of a multiplied-out polynomial."""
    if not (polynomial.is_Add and _is_expanded(polynomial)):
        return [polynomial]
    return [g for term in polynomial.args for g in factorise(term)[1]]


def _is_expanded(polynomial: Expr) -> bool:
    terms = map(factorise, polynomial.args)
    return all(c.is_Integer and all(k > 0 for k in factors.values()) for c, factors in terms)


def _sparse(polynomial: Expr, places: Mapping[Expr, tuple[int, int]], size: int) -> Sparse:
    """``places`` gives each generator as a power of the variable at some position."""
    terms = [(S.One, {polynomial: 1})] if polynomial in places else map(factorise, polynomial.args)
    total: Sparse = {}
    for number, factors in terms:
        powers = [0] * size
        for generator, k in factors.items():
            powers[places[generator][0]] += k * places[generator][1]
        total = sparse.total(total, {tuple(powers): number.p})
    return total


def generators_with(polynomial: Expr, symbol: Symbol) -> list[Expr]:
    """The generators of a sum in which ``symbol`` occurs."""
    factors = (g for term in Add.make_args(polynomial) for g in factorise(term)[1])
    return [g for g in dict.fromkeys(factors) if symbol in symbols_in(g)]


def coefficients(polynomial: Expr, generator: Expr) -> list[Expr] | None:
    """The coefficients of a sum in one generator, lowest first; ``None`` if it is no polynomial.

    >>> from sympy.abc import t, x
    >>> coefficients(t*x**2 + x**2 - 3, x)
    [-3, 0, t + 1]
    """
    terms: dict[int, list[Expr]] = {}
    for term in Add.make_args(polynomial):
        number, factors = factorise(term)
        degree = factors.get(generator, 0)
        if not 0 <= degree <= HIGHEST_EXPONENT:
            return None
        if degree:
            term = multiply(number, *(power(g, k) for g, k in factors.items() if g != generator))
        terms.setdefault(degree, []).append(term)
    return [add(*terms.get(k, ())) for k in range(max(terms) + 1)]
