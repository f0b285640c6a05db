"""Taking a shape out of an integral, where the density sees it only in v = (a + bx)ᵏ.

That is so for Weibull's law and for the extreme-value laws. Most products of scores are then free
of the shape too, so all the regimes of the shape share their integrals.
"""

from contextlib import suppress

from sympy import Add, Expr, Function, Mul, Pow, S, Symbol, default_sort_key, log, oo, sift

from hellsym.expressions.arithmetic import add, divide, log_of, multiply, power, rebuilt
from hellsym.expressions.calculus import constant_and_rest, is_pointwise, symbols_in
from hellsym.numerics.quadrature.shapes import slope, value_at
from hellsym.symbolic.integrals.standardise import collected_sums
from hellsym.symbolic.integrals.substitutions import power_of_end
from hellsym.symbolic.integrals.terms import Frame, Stuck, flat, image_of_end
from hellsym.symbolic.integrals.units import Integrands
from hellsym.symbolic.signs.domain import Unsettled
from hellsym.symbolic.signs.polynomials import compact


def without_shape(given: Integrands) -> Integrands:
    """The same integrals in a power of a linear formula, if the density then has a symbol fewer.

    >>> from sympy import exp
    >>> from sympy.abc import k, x
    >>> from hellsym.symbolic.integrals.checks import Limits
    >>> from hellsym.symbolic.signs.domain import Domain
    >>> limits = Limits(x, S(0), oo, Domain({k: (0, oo)}), False)
    >>> without_shape(Integrands(k * x**(k - 1) * exp(-x**k), [log(x)], limits))[:2]
    (exp(-x), [log(x)/k])
    """
    x = given.limits.x
    inner = {each for part in given.density.atoms(Add, Function) for each in part.atoms(Pow)}
    for line, k in (each.args for each in sorted(inner, key=default_sort_key)):
        if symbols_in(k) and x not in symbols_in(k) and slope(line, x):
            with suppress(Stuck, Unsettled):
                return _in_power(given, line, k)
    return given


def _in_power(given: Integrands, line: Expr, k: Expr) -> Integrands:
    density, functions, limits = given
    x, domain = limits.x, limits.domain
    a, b = value_at(line, x, S.Zero), slope(line, x)

    def changed(e: Expr) -> Expr:
        if x not in symbols_in(e):
            return e
        if e.is_Pow and e.base == line:
            return power(x, flat(divide(changed(e.exp), k)))
        if isinstance(e, log) and e.args[0] == line:
            return divide(log_of(x), k)
        if (rate := slope(e, x)) is not None:
            level = compact(value_at(e, x, S.Zero) - rate * a / b)
            return add(level, multiply(compact(rate / b), power(x, 1 / k)))
        if not is_pointwise(e):
            raise Stuck
        return rebuilt(e, [*map(changed, e.args)])

    factors = Mul.make_args(changed(density))
    powers, others = sift(factors, lambda factor: factor.as_base_exp()[0] == x, binary=True)
    degree = flat(add(1 / k - 1, *(factor.as_base_exp()[1] for factor in powers)))
    weight = multiply(power(x, degree), *others)
    side, turn = domain.sign(b), domain.sign(k)
    if not (side and turn and _inside(weight, x) < _inside(density, x)):
        raise Stuck
    least, most = (image_of_end(z, a, b, side) for z in (limits.lo, limits.hi)[::side])
    if least is -oo or not domain.nonnegative(least):
        raise Stuck
    lo, hi = (power_of_end(z, k, limits.frame()) for z in (least, most)[::turn])
    if not (symbols_in(lo) | symbols_in(hi)) <= _inside(weight, x):
        raise Stuck  # the shape has only moved to the limits
    frame = Frame(x, lo, hi, domain)
    functions = [collected_sums(changed(f), frame) for f in functions]
    return Integrands(
        multiply(side * turn / (b * k), weight), functions, limits._replace(lo=lo, hi=hi)
    )


def _inside(density: Expr, x: Symbol) -> frozenset[Symbol]:
    """The symbols that are not in a constant factor alone."""
    return symbols_in(constant_and_rest(density, x)[1])
