"""The middle of a derivation: each contribution to d², and why the leading ones win."""

from collections.abc import Iterator, Sequence

from sympy import Expr, S, count_ops

from hellsym.model import AnyModel
from hellsym.render import Block, Display, Line, Section
from hellsym.results.preamble import LONG, MANY, abridged, extents_line, math
from hellsym.results.records import BreakPoint, Contribution, Kind, LocalForm, Regime, Spread

_RULES: dict[Kind, tuple[Block, ...]] = {
    Kind.JUMP: (
        Line("A jump of $√p$ from $A₋$ to $A₊$ that moves by $Δ$ adds $(A₋ − A₊)²·|Δ|$ to $d²$."),
    ),
    Kind.POWER: (
        Line("A power $A₋·u^h$ on the left and $A₊·u^h$ on the right that moves by $Δ$ adds"),
        Display("K(1 + 2h)·(A₋² + A₊² − 2·A₋·A₊·cos(πh))·|Δ|^(1+2h)"),
        Line("to $d²$ if $|h| < ½$, where $K(α) = Γ((α + 1)/2)²/(Γ(α + 1)·sin(πα/2))$."),
    ),
    Kind.LOG_PEAK: (
        Line("A peak $A·log(1/u)^n$ on both sides that moves by $Δ$ adds"),
        Display("π²·A²·n²·|Δ|·log(1/|Δ|)^(2n−2)"),
    ),
    Kind.BOUNDARY: (
        Line("The exponent $½$ is the boundary at which the Fisher information just diverges."),
        Line("A root $A₋·√u$ on the left and $A₊·√u$ on the right that moves by $Δ$ adds"),
        Display("(A₋² + A₊²)·Δ²·log(1/|Δ|)/4"),
    ),
}
_LOG_RULES = {
    Kind.JUMP: Line("A factor $log(1/u)^n$ multiplies this by $log(1/|Δ|)^(2n)$."),
    Kind.BOUNDARY: Line("A factor $log(1/u)^n$ multiplies this by $log(1/|Δ|)^(2n)/(2n + 1)$."),
}
_LOG_RULES[Kind.POWER] = _LOG_RULES[Kind.JUMP]


class Narrator:
    """Tells the regimes of one derivation. Each rule is stated where it is first used."""

    def __init__(self, model: AnyModel) -> None:
        self.x = model.observations[0].variables[0]
        self._stated: set[int] = set()

    def sections(self, regime: Regime) -> Iterator[Section]:
        """A section for each contribution, or a table of many, and one for their comparison."""
        terms = regime.contributions
        points = [term for term in terms if term.point is not None]
        others = [term for term in terms if term.point is None]
        if len(points) > MANY:
            yield self._many_points(points)
        else:
            yield from (self.break_point(term, regime) for term in points)
        if len(others) > MANY:
            rows = abridged(["source", "term"], others, lambda t: [self._source(t), _cell(t)])
            yield Section(
                Line("Smooth parts and atoms"),
                [*self._not_yet_stated(_SMOOTH, _ATOM), rows, _ALL_TERMS],
            )
        else:
            yield from map(self._regular, others)
        yield self._comparison(regime)

    def break_point(self, term: Contribution, regime: Regime | None = None) -> Section:
        """The local form at a break point, and its term; at unit speed if it has no speed."""
        assert term.point is not None
        point, x = term.point, term.point.variable
        still = "stands still to first order, and " * (term.delay > 1)
        move = (
            Line(" {}moves by $Δ = {}$", still, _move(term)) if term.speed is not None else " moves"
        )
        blocks: list[Block] = [
            Line("It{}. At a distance $u$ from it,", move),
            Display("{},  {} < {}", _local(point.left, point.level), x, point.place),
            Display("{},  {} > {}", _local(point.right, point.level), x, point.place),
        ]
        if term.speed is None and term.weight is not None:
            unit = _monomial(term.weight, "|Δ|", term.alpha, term.log_power)
            blocks += [*self._rules(term, point), Line("A move by $Δ$ adds"), Display("{}", unit)]
        elif term.coefficient is None:
            blocks.append(_negligible(term, point, regime))
        elif term.over is not None:
            unit = _monomial(term.weight, "|Δ|", term.alpha / term.delay, term.log_power)
            blocks += [*self._rules(term, point), Line("That is"), Display("{}", unit)]
            blocks += [Line("{}, its term is", _summed(term.over)), Display("{}", _term(term))]
        else:
            blocks += self._rules(term, point)
            blocks += [Line("Its term is"), Display("{}", _term(term))]
            if term.outside is not None and term.outside not in (0, term.coefficient):
                overlap = (
                    "Of the coefficient, ${}$ is the mass outside the overlap of the supports."
                )
                blocks.append(Line(overlap, term.outside))
        name = "Face" if term.over and term.over.extents else "Break point"
        return Section(Line(name + " ${} = {}$", x, point.place), blocks)

    def _many_points(self, terms: Sequence[Contribution]) -> Section:
        def row(term: Contribution) -> list[Line]:
            assert term.point is not None
            sides = (math(_form(s, term.point.level)) for s in (term.point.left, term.point.right))
            move = Line("") if term.speed is None else math(_move(term))
            return [math(term.point.place), move, *sides, _cell(term)]

        rules = [rule for term in terms if term.point for rule in self._rules(term, term.point)]
        return Section(
            Line("{} break points", len(terms)),
            [
                Line("Each moves by $Δ$. The table gives $√p$ at a distance $u$ from it."),
                *rules,
                *[_TOTALS] * any(term.over for term in terms),
                abridged(["place", "$Δ$", "left", "right", "term"], terms, row),
                *[_ALL_TERMS] * (len(terms) > 2 * MANY),
            ],
        )

    def _rules(self, term: Contribution, point: BreakPoint) -> list[Block]:
        if term.weight is None:
            return []
        rules = [*_RULES.get(term.kind, ())]
        sides = [side for side in (point.left, point.right) if side.amplitude != 0]
        if point.level != 0:
            rules.append(_LEVEL)
        if len({(side.exponent, side.logs) for side in sides}) > 1:
            rules.append(_UNEQUAL)
        if point.left == point.right and term.kind in (Kind.JUMP, Kind.LOG_PEAK):
            rules.append(_HIDDEN)
        if term.kind in _LOG_RULES and any(side.logs != 0 for side in sides):
            rules.append(_LOG_RULES[term.kind])
        return self._not_yet_stated(*rules)

    def _not_yet_stated(self, *rules: Block) -> list[Block]:
        """Those of the rules that are new. From now on they count as stated."""
        new = [rule for rule in rules if id(rule) not in self._stated]
        self._stated.update(map(id, new))
        return new

    def _regular(self, term: Contribution) -> Section:
        if term.kind is Kind.ATOM:
            heading, blocks = (
                Line("Atom at ${} = {}$", self.x, term.place),
                self._not_yet_stated(_ATOM),
            )
        else:
            heading, blocks = Line("Smooth part"), self._not_yet_stated(_SMOOTH)
        if term.coefficient is None:
            return Section(heading, [*blocks, Line("Here it does not reach the leading order.")])
        if term.integral is not None and count_ops(term.integral) <= LONG:
            blocks += [Line("The Fisher information is"), Display("I = {}", term.integral)]
        opening = Line("{}, its", _summed(term.over)) if term.over else "Its"
        return Section(heading, [*blocks, Line("{} term is", opening), Display("{}", _term(term))])

    def _comparison(self, regime: Regime) -> Section:
        winners = [term for term in regime.contributions if term.leading]
        order = _monomial(S.One, "|ε|", regime.alpha, regime.log_power)
        if len(winners) > MANY:
            reason = Line("{} terms have the order ${}$, and they add.", len(winners), order)
        else:
            sources = Line.joined(" and ", map(self._source, winners))
            ending = ", which add" * (len(winners) > 1)
            reason = Line("The order ${}$ comes from {}{}.", order, sources, ending)
        if len(winners) < len(regime.contributions):
            reason = Line("{} Every other term vanishes faster as $ε → 0$.", reason)
        total = _monomial(regime.j, "|ε|", regime.alpha, regime.log_power)
        if len(winners) > MANY:
            total = Line("j·{}", order)
        return Section(Line("Leading term"), [reason, Display("d² ~ {}", total)])

    def _source(self, term: Contribution) -> Line:
        if term.place is None:
            return Line("the smooth part")
        what = "face" if term.over and term.over.extents else "break point"
        what = "atom" if term.kind is Kind.ATOM else what
        return Line("the {} at ${}$", what, term.place)


_SMOOTH = Line("Where $p$ is smooth in $ε$ it adds $I·ε²/4$, if $I = ∫ (∂_ε log p)²·p$ is finite.")
_ATOM = Line("An atom of mass $w$ that stays in place adds $w′²·ε²/(4w)$.")
_LEVEL = Line("As $√p$ is continuous there, its value is subtracted first.")
_UNEQUAL = Line("The side that vanishes faster counts as 0.")
_HIDDEN = Line("The two sides agree in their leading forms; a jump in a lower term counts too.")
_TOTALS = Line("Each term is summed over its rows, or integrated over its face.")
_ALL_TERMS = Line("The result keeps every term among its contributions.")


def _summed(over: Spread) -> Line:
    ways = []
    if over.extents:
        verb = "summed" if all(extent.discrete for extent in over.extents) else "integrated"
        ways.append(Line(verb + " over {}", extents_line(over.extents)))
    if over.rows is not None:
        which = Line("") if over.rows is S.true else Line(" with ${}$", over.rows)
        ways.append(Line("summed over the rows{}", which))
    return Line("Once {}", Line.joined(", and ", ways))


def _negligible(term: Contribution, point: BreakPoint, regime: Regime | None) -> Line:
    # A plain power with an exponent of ½ or less would have beaten ε².
    loses_to_square = regime and (regime.alpha, regime.log_power, term.delay) == (2, 0, 1)
    if all(
        (side.exponent - S.Half).is_positive or (loses_to_square and side.logs == 0)
        for side in (point.left, point.right)
    ):
        return Line("With exponents above $½$ it adds no term of its own.")
    return Line("Its term is of a smaller order than the leading one, and is not needed.")


def _monomial(coefficient: Expr, base: str, exponent: Expr, logs: Expr) -> Line:
    """coefficient · base^exponent · log(1/base)^logs, without the factors that are 1."""
    factors = [
        Line(name) if power == 1 else Line(name + "^{}", power)
        for name, power in ((base, exponent), (f"log(1/{base})", logs))
        if power != 0
    ]
    if not factors or coefficient == 0:
        return Line("{}", coefficient)
    powers = Line.joined("·", factors)
    if coefficient in (1, -1):
        return Line("−{}" if coefficient == -1 else "{}", powers)
    return Line("{}·{}", coefficient, powers)


def _term(term: Contribution) -> Line:
    return _monomial(term.coefficient, "|ε|", term.alpha, term.log_power)


def _cell(term: Contribution) -> Line:
    return Line("smaller order") if term.coefficient is None else math(_term(term))


def _move(term: Contribution) -> Line:
    return _monomial(term.speed, "ε", S(term.delay), S.Zero)


def _form(side: LocalForm, level: Expr) -> Line:
    if side.amplitude == 0:
        return Line("{}", level)
    if side.exponent is S.Infinity:
        return Line("O(u^∞)") if level == 0 else Line("{} + O(u^∞)", level)
    if level == 0:
        return _monomial(side.amplitude, "u", side.exponent, side.logs)
    negative = side.amplitude.could_extract_minus_sign()
    rise = _monomial(-side.amplitude if negative else side.amplitude, "u", side.exponent, side.logs)
    return Line("{} − {}" if negative else "{} + {}", level, rise)


def _local(side: LocalForm, level: Expr) -> Line:
    return Line("√p = {}" if side.amplitude == 0 else "√p ≈ {}", _form(side, level))
