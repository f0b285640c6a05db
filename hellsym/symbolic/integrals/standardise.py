"""An integral with no closed form, in the variable that leaves the fewest symbols inside it.

A parameter that comes out is then a visible factor of the answer. A few shifts, scalings and
substitutions are tried, best first. The integrand keeps the form density × function.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

from sympy import Add, Dummy, Expr, Mul, S

from hellsym.expressions.calculus import size, substitute, symbols_in, symbols_in_any
from hellsym.numerics.unevaluated import Integral, Sum
from hellsym.symbolic.forms.tidy import tidy
from hellsym.symbolic.integrals.checks import Limits
from hellsym.symbolic.integrals.search import frame_and_jacobian, origins
from hellsym.symbolic.integrals.substitutions import (
    Change,
    Shape,
    exponential,
    logarithmic,
    power,
    rationalise,
    scaled,
    shifted,
)
from hellsym.symbolic.integrals.terms import (
    ONE,
    Frame,
    Monomial,
    Stuck,
    Terms,
    as_formula,
    is_natural,
    single,
)
from hellsym.symbolic.signs.domain import Unsettled
from hellsym.symbolic.signs.polynomials import compact, factorise
from hellsym.symbolic.signs.powers import powers, product

_MOST_FRAMES = 12


def _with_density(density: Expr, f: Expr, limits: Limits, mass: Expr | None) -> Expr:
    """The integral or the sum as it stands. It carries the density, to guide the quadrature."""
    x = limits.x
    if x in symbols_in(limits.lo) | symbols_in(limits.hi):
        x = Dummy(x.name)
        density, f = (substitute(e, {limits.x: x}) for e in (density, f))
    constant, rest = (density * f).as_independent(x, as_Add=False)
    kind = Sum if limits.discrete else Integral
    weight = density if x in symbols_in(density) else None
    return tidy(constant, limits.domain) * kind(
        rest, (x, limits.lo, limits.hi), density=weight, mass=mass
    )


def standardised(
    density: Expr, functions: Sequence[Expr], limits: Limits, mass: Expr | None
) -> dict[Expr, Expr]:
    """An unevaluated integral or sum for each function, with as few symbols inside as it allows."""
    frame = limits.frame()
    found = {f: _with_density(density, collected_sums(f, frame), limits, mass) for f in functions}
    with suppress(Stuck, Unsettled):
        if limits.discrete or _cost(density, frame)[:2] == (0, 0):
            return found
        weight, best = min(islice(_frames(density, frame), _MOST_FRAMES), key=lambda s: _cost(*s))
        for f in functions if _cost(weight, best)[:2] < _cost(density, frame)[:2] else ():
            parts = as_formula(dict([best.factored(weight)])), collected_sums(f, best)
            new_density, new_f = (substitute(part, {best.u: limits.x}) for part in parts)
            new_limits = limits._replace(lo=best.lo, hi=best.hi)
            changed = _with_density(new_density, new_f, new_limits, mass)
            no_worse = _symbols_in_integrals(changed) <= _symbols_in_integrals(found[f])
            if no_worse and limits.confirms(changed, density * f, far=slice(0)):
                found[f] = changed
    return found


def _symbols_in_integrals(value: Expr) -> int:
    return len(symbols_in_any(value.atoms(Integral)))


def collected_sums(f: Expr, frame: Frame) -> Expr:
    """A product of sums in the frame's variable, each with its like terms added up."""
    factors = []
    for factor in Mul.make_args(f):
        base, k = factor.as_base_exp()
        if base.is_Add and not is_natural(k) and not frame.depth:
            factors.append(factor)  # as it is spelt, it may cancel with the density
            continue
        base, k = (base, k) if is_natural(k) else (factor, S.One)
        monomial, c = frame.factored(base) if frame.depth else (single(base), S.One)
        forms = [(c, as_formula({monomial: S.One}))]
        with suppress(Stuck, Unsettled):
            terms = frame.terms(base)
            common = _common_factor(list(terms.values()))
            forms.append((common, _by_denominators(terms, common)))
        constant, rest = min(forms, key=lambda form: (len(symbols_in(form[1])), size(form[1])))
        factors += [constant**k, rest**k]
    return Mul(*factors)


def _by_denominators(terms: Terms, unit: Expr) -> Expr:
    """The sum in a unit, with one fraction for each denominator, so that a 0/0 keeps its digits."""
    numerators: dict[Monomial, Terms] = {}
    for monomial, c in terms.items():
        below = frozenset((base, k) for base, k in monomial if base.is_Add and k.is_negative)
        numerators.setdefault(below, {})[monomial - below] = compact(c / unit)
    return as_formula({below: as_formula(above) for below, above in numerators.items()})


def _common_factor(coefficients: Sequence[Expr]) -> Expr:
    """The powers that all the coefficients share."""
    first, *others = [factorise(c)[1] for c in coefficients] or [{}]
    exponents = {base: [k, *(other.get(base, 0) for other in others)] for base, k in first.items()}
    return product({base: min(ks, key=abs) for base, ks in exponents.items()})


def _symbols_inside(integrand: Expr, frame: Frame) -> int:
    inside = [*chain(*frame.factored(integrand)[0]), frame.lo, frame.hi]
    return len(symbols_in_any(inside) - {frame.u})


def _cost(density: Expr, frame: Frame) -> tuple[int, int, int]:
    """What to minimise: the symbols inside, then the roots in sums, then the length.

    A sum with a root, such as x + √(1 + x²), loses its digits in a tail.
    """
    shape = as_formula({frame.factored(density)[0]: S.One})
    factors = (f for part in shape.atoms(Add) for term in part.args for f in Mul.make_args(term))
    roots = {
        f for f in factors if f.is_Pow and f.base.is_Add and f.exp is S.Half and frame.varies(f)
    }
    return _symbols_inside(density, frame), len(roots), size(shape)


def _frames(density: Expr, frame: Frame) -> Iterator[tuple[Expr, Frame]]:
    """Each frame with the density in it; only a change that adds no symbol is followed up."""
    yield density, frame
    queue = [(density, frame)]
    while queue:
        queue.remove(best := min(queue, key=lambda state: _cost(*state)))
        weight, outer = best
        for (branch,) in dict.fromkeys(_changes(weight, outer)):
            with suppress(Stuck):
                inner, jacobian = frame_and_jacobian(outer, branch)
                if _symbols_inside(weight * jacobian, inner) <= _symbols_inside(weight, outer):
                    queue.append((weight * jacobian, inner))
                    yield queue[-1]


def _changes(density: Expr, frame: Frame) -> Iterator[Change]:
    monomial = frame.factored(density)[0]
    shape = Shape(frame, [monomial])
    visible = as_formula({monomial: S.One}) if frame.depth else density
    shifts = [origin for origin in origins(visible, frame.u) if symbols_in(origin)]
    yield from (shifted(frame, origin) for origin in shifts)
    for site in (*shape.exponents, *shape.arguments, *map(frame.terms, shape.sums)):
        level = site.get(ONE, S.One) if site not in shape.arguments else S.One
        for term, c in site.items():
            k = dict(term).get(frame.u) if len(term) == 1 else None
            if k is not None and (unit := _symbolic_part(c / level, frame)) != 1:
                yield scaled(frame, frame.power(unit, 1 / k))
    for rule in (power, logarithmic, exponential, rationalise):
        yield from rule(shape)


def _symbolic_part(c: Expr, frame: Frame) -> Expr:
    """The factors of a constant that hold symbols and are positive."""
    factors = powers(c, frame.constants).items()
    symbolic = ((base, k) for base, k in factors if symbols_in(base) or symbols_in(k))
    return product({base: k for base, k in symbolic if frame.constants.sign(base) == 1})
