"""The local form of √p at a break point, and the term of d² that it gives.

Near c, let √p − level ≈ a·(c − x)^h·Lⁿ on the left and b·(x − c)^h·Lⁿ on the right, where L is
log(1/|x − c|). When c moves by ε, the change of variable x = c + εs gives

    d² ≈ ε^(1+2h) L^(2n) ∫ (f(s − 1) − f(s))² ds,    f(s) = a·(−s)₊^h + b·s₊^h,

and for |h| < ½ the integral is K(α)(a² + b² − 2ab cos πh), with α = 1 + 2h. At h = ½ it diverges
like a logarithm, and above ½ the break point adds nothing to the Fisher term (Ibragimov and
Has'minskii 1981). A new kind of singularity is one more branch of ``term``.
"""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from sympy import Expr, S, cos, gamma, oo, pi, sin

from hellsym.errors import Unsupported
from hellsym.expressions.arithmetic import (
    add,
    divide,
    gamma_call,
    multiplied_out,
    multiply,
    power,
    subtract,
)
from hellsym.results.records import BreakPoint, Contribution, Kind, LocalForm
from hellsym.symbolic.asymptotics.expansion import End
from hellsym.symbolic.asymptotics.scales import (
    ONE,
    Scale,
    Series,
    Term,
    TooShallow,
    U,
    compare,
    settled,
)
from hellsym.symbolic.forms.tidy import raised, tidy
from hellsym.symbolic.signs.domain import Domain

_FLAT = LocalForm(S.Zero, oo, S.Zero)


class Side(NamedTuple):
    """The density on one side of a break point."""

    end: End
    density: Expr


@lru_cache(maxsize=256)
def power_constant(alpha: Expr) -> Expr:
    """K(α) = ∫ ((s + 1)₊^h − s₊^h)² ds, with α = 1 + 2h.

    >>> power_constant(S(1))
    1
    """
    above, below = (gamma_call(gamma, divide(add(alpha, 1), k)) for k in (2, 1))
    return divide(power(above, 2), multiply(below, sin(multiplied_out(S.Half, pi, alpha))))


def term(
    place: Expr, gradient: tuple[Expr, ...], sides: tuple[Side | None, Side | None], domain: Domain
) -> Contribution:
    """What a break point contributes at unit speed. A side outside the support is ``None``."""
    level, leads = _leading_terms(sides, domain)
    left, right = (_form(lead, level, place, domain) for lead in leads)
    x = next(side.end.x for side in sides if side)
    root = level if level is S.Zero else raised(level, S.Half, domain)
    point = BreakPoint(place, gradient, left, right, root, x)
    nothing = Contribution(Kind.NEGLIGIBLE, oo, S.Zero, None, place=place, point=point)
    rough = [f if _is_rough(f, domain) else _FLAT for f in (left, right)]
    if rough == [_FLAT, _FLAT]:
        ours, theirs = left.exponent, right.exponent
        lower = ours is oo or (theirs is not oo and domain.sign(ours - theirs) == 1)
        return replace(nothing, alpha=1 + 2 * (theirs if lower else ours))
    a, b = rough
    if _FLAT not in rough and (order := compare(_scale(a), _scale(b), domain)):
        a, b = (a, _FLAT) if order > 0 else (_FLAT, b)  # the side that vanishes faster counts as 0
    h, n = _scale(b if a is _FLAT else a)[:2]
    alpha, squares = add(1, multiply(2, h)), add(power(a.amplitude, 2), power(b.amplitude, 2))

    def found(kind: Kind, log_power: Expr, weight: Expr) -> Contribution:
        outside = divide(squares, alpha) if None in sides and kind is not Kind.BOUNDARY else None
        order = {Kind.POWER: alpha, Kind.BOUNDARY: S(2)}.get(kind, S.One)
        return replace(
            nothing, kind=kind, alpha=order, log_power=log_power, weight=weight, outside=outside
        )

    if domain.sign(alpha) == 0:
        raise Unsupported(
            f"At {place} the density is as steep as 1/|x − c|, so d² falls more slowly than any "
            "power of ε: α = 0, and there is no Hellinger prior."
        )
    if domain.sign(h - S.Half) == 0:
        if (sign := domain.decide(2 * n + 1)) == 0:
            raise _beyond(place, "a factor log(log(1/ε))")
        if sign < 0:
            return replace(nothing, alpha=S(2), log_power=2 * n + 1)
        return found(Kind.BOUNDARY, 2 * n + 1, squares / (4 * (2 * n + 1)))
    two_sided = a is not _FLAT and b is not _FLAT
    if (domain.decide(h) if two_sided else domain.sign(h)) != 0:
        mixed = 2 * a.amplitude * b.amplitude * cos(multiplied_out(pi, h)) if two_sided else 0
        return found(Kind.POWER, 2 * n, multiply(power_constant(alpha), subtract(squares, mixed)))
    if not domain.is_zero(step := subtract(a.amplitude, b.amplitude)):
        return found(Kind.JUMP, 2 * n, power(step, 2))
    # Both sides are a·Lⁿ. The peak gives L^(2n−2); a jump may hide in the terms below a·Lⁿ.
    assert sides[0] is not None and sides[1] is not None
    height, logs = (a.amplitude, n) if level == 0 else (point.level, S.Zero)
    floor = Scale(logs=n - 1 + logs)
    gap = _gap(sides[0], sides[1], floor, domain)
    jump = S.Zero if gap is None else (gap.coefficient / (2 * height)) ** 2
    if gap is not None and compare(gap.scale, floor, domain) > 0:
        return found(Kind.JUMP, 2 * (gap.scale.logs - logs), jump)
    return found(Kind.LOG_PEAK, 2 * n - 2, (pi * a.amplitude * n) ** 2 + jump)


def _is_rough(form: LocalForm, domain: Domain) -> bool:
    """Whether its exponent may be ½ or less, so that it may give a term."""
    return form.exponent is not oo and domain.sign(form.exponent - S.Half) != 1


def _leading_terms(
    sides: tuple[Side | None, Side | None], domain: Domain
) -> tuple[Expr, list[Term | None]]:
    """The value of p if it is continuous and not zero, and the leading terms of p minus that."""
    leads = [side.end.leading(side.density) if side else None for side in sides]
    left, right = leads
    if left is None or right is None:
        return S.Zero, leads
    if settled(left.scale, right.scale, domain) not in (0, None):
        return S.Zero, leads
    if any(compare(lead.scale, ONE, domain) for lead in (left, right)):
        return S.Zero, leads
    if not domain.is_zero(subtract(left.coefficient, right.coefficient)):
        return S.Zero, leads
    return left.coefficient, [
        side.end.leading(subtract(side.density, lead.coefficient)) if side else None
        for side, lead in zip(sides, (left, right), strict=True)
    ]


def _form(lead: Term | None, level: Expr, place: Expr, domain: Domain) -> LocalForm:
    """From the leading term of p − level to that of √p − √level."""
    if lead is None:
        return _FLAT
    coefficient, scale = lead
    if scale.growth:
        if compare(Scale(growth=scale.growth), U, domain) > 0:
            raise _beyond(place, "a factor that is neither a power nor a logarithm")
        return LocalForm(S.One, oo, S.Zero)
    if scale.loglogs != 0:
        raise _beyond(place, "a factor log(log(1/ε))")
    if level == 0:
        return LocalForm(raised(coefficient, S.Half, domain), scale.power / 2, scale.logs / 2)
    amplitude = tidy(multiply(S.Half, coefficient, raised(level, -S.Half, domain)), domain)
    return LocalForm(amplitude, scale.power, scale.logs)


def _scale(form: LocalForm) -> Scale:
    return Scale(form.exponent, form.logs)


def _gap(left: Side, right: Side, floor: Scale, domain: Domain) -> Term | None:
    """The leading term of p(c − u) − p(c + u), unless it is smaller than ``floor``."""

    def find(depth: int) -> Term | None:
        mirrored = right.end.series(right.density, depth).scaled(S.NegativeOne)
        gap = Series.sum([left.end.series(left.density, depth), mirrored], domain)
        if any(settled(error, floor, domain) != -1 for error in gap.errors):
            raise TooShallow
        large = {s: c for s, c in gap.terms.items() if compare(s, floor, domain) >= 0}
        return Series(large).leading(domain)

    return left.end.deepen(left.density, find)


def _beyond(place: Expr, what: str) -> Unsupported:
    return Unsupported(
        f"At {place} the distance has {what}, so it is not of the form j·|ε|^α·log(1/|ε|)^m. "
        "The engine has no rule for it."
    )
