"""Formulas in the Stan language.

Stan divides integers as integers. Here every variable is real, and the only quotients of two
literals are fractions, which are written with a decimal point.
"""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from sympy import Add, And, Basic, Expr, Mul, Not, Or, Rational, S, Symbol, Xor, log, oo
from sympy.logic.boolalg import ITE

from hellsym.export import stan_words as words
from hellsym.export.names import Identifiers
from hellsym.export.program import as_recorded, cases_of, missing
from hellsym.export.stan_words import block, nested
from hellsym.expressions.calculus import size, symbols_in
from hellsym.functions import RECORDS
from hellsym.functions.routes import in_other_functions, is_finite_sum, name_on
from hellsym.likelihood.solving import Crossing
from hellsym.numerics.arrays.steps import constant_value
from hellsym.numerics.determinants import Determinant
from hellsym.numerics.rows import RowSum

Scope = Mapping[Basic, str]
"""How to write each symbol, and each part that has a variable of its own."""

_CONDITION, _SUM, _PRODUCT, _ATOM = range(4)
"""How tightly a text binds. An operand that binds too loosely gets brackets."""
_SHORT = 2  # leaves: a part that is no longer is written out each time
_LONG_CONSTANT, _LONG_FRACTION = 5, 1000  # leaves, and |p| + q, from which a decimal reads better
_INTEGER_LIMIT = 2**31  # Stan's integers have 32 bits
_LEAST_FLOAT = 1e-307


class Code:
    """Writes formulas, and collects the functions and the data that they need."""

    def __init__(self, names: Identifiers) -> None:
        self.names = names
        self.functions: dict[str, str] = {}
        self.tables: dict[str, dict[str, Any]] = {}
        """For each sum over the rows of a design, its columns under the name of their length."""
        self._called: dict[object, str] = {}

    def __call__(self, e: Basic, scope: Scope) -> str:
        """The formula as one expression."""
        return self._write(e, scope)[0]

    def factor(self, e: Basic, scope: Scope) -> str:
        """The formula as a factor of a product."""
        return self._operand(e, scope, _ATOM)

    def variables(
        self, e: Basic, scope: Scope, names: Identifiers, moving: Collection[Symbol] = ()
    ) -> tuple[list[str], list[str], Scope]:
        """Variables for the parts that are needed twice, or in each pass of a loop.

        Returns those that go before the loop, those that hold ``moving`` symbols, and the scope.
        """
        uses: Counter[Basic] = Counter()
        _count(e, uses)
        named = dict(scope)
        lines: tuple[list[str], list[str]] = [], []

        def visit(part: Basic, in_loop: bool) -> None:
            if part in named or not symbols_in(part):
                return
            moves = not symbols_in(part).isdisjoint(moving)
            for inner in _always_computed(part):
                visit(inner, moves)
            costly = size(part) > _SHORT or part.is_Function
            if isinstance(part, Expr) and costly and (uses[part] > 1 or (in_loop and not moves)):
                text = self(part, named)
                named[part] = names.numbered("t")
                lines[moves].append(f"real {named[part]} = {text};")

        visit(e, bool(moving))
        return lines[0], lines[1], named

    def define(self, key: object, wish: str, write: Callable[[], tuple[str, list[str]]]) -> str:
        """The name of a function, whose arguments and body are written at the first call."""
        if key not in self._called:
            arguments, body = write()
            name = self._called[key] = self.names.new(wish)
            self.functions[name] = block(f"real {name}({arguments})", body)
        return self._called[key]

    def _operand(self, e: Basic, scope: Scope, least: int) -> str:
        text, strength = self._write(e, scope)
        return text if strength >= least else f"({text})"

    def _write(self, e: Basic, scope: Scope) -> tuple[str, int]:
        if e in scope:
            return scope[e], _ATOM
        if not symbols_in(e) and not _is_short_constant(e):
            return _constant(e)
        if isinstance(e, Add):
            terms = sorted(e.as_ordered_terms(), key=lambda e: bool(e.as_coeff_Mul()[0] < 0))
            first, *rest = (self._operand(term, scope, _SUM) for term in terms)
            signed = (f"- {text[1:]}" if text[0] == "-" else f"+ {text}" for text in rest)
            return " ".join([first, *signed]), _SUM
        if e.is_Mul or _is_divisor(e):
            return self._product(e, scope), _PRODUCT
        if e.is_Pow:
            if e.exp in (S.Half, 2):
                return f"{'square' if e.exp == 2 else 'sqrt'}({self(e.base, scope)})", _ATOM
            return f"pow({self(e.base, scope)}, {self(e.exp, scope)})", _ATOM
        if cases := cases_of(e):
            return self._choice(cases, scope), _ATOM
        if isinstance(e, Expr):
            return self._call(as_recorded(e), scope), _ATOM
        return self._truth(e, scope)

    def _truth(self, e: Basic, scope: Scope) -> tuple[str, int]:
        if isinstance(e, ITE | Xor):
            return self._write(e.to_nnf(simplify=False), scope)
        parts = [self(part, scope) for part in e.args]
        if isinstance(e, And | Or):
            return f"({(' && ' if isinstance(e, And) else ' || ').join(parts)})", _ATOM
        if isinstance(e, Not):
            return f"!({parts[0]})", _ATOM
        if e.rel_op not in ("==", "!=") or e.rhs == 0:
            return f" {e.rel_op} ".join(parts), _CONDITION
        self.functions["is_at"] = words.IS_AT
        return f"{'!' * (e.rel_op == '!=')}is_at({', '.join(parts)})", _ATOM

    def _product(self, e: Basic, scope: Scope) -> str:
        factors = list(Mul.make_args(e))
        number = factors.pop(0) if factors[0].is_Rational else S.One
        above = [S(abs(number.p))] * (abs(number.p) != 1)
        below = [S(number.q)] * (number.q != 1)
        for factor in factors:
            if _is_divisor(factor) and factor not in scope:
                below.append(factor.base**-factor.exp)
            else:
                above.append(factor)
        top, bottom = (
            " * ".join(self._operand(factor, scope, _ATOM) for factor in side)
            for side in (above, below)
        )
        divisor = f" / ({bottom})" if len(below) > 1 else f" / {bottom}" * len(below)
        return ("-" if number.p < 0 else "") + (top or "1") + divisor

    def _choice(self, cases: list[tuple[Expr, Basic]], scope: Scope) -> str:
        text = "not_a_number()"
        for value, condition in reversed(cases):
            chosen = self(value, scope)
            chosen += ".0" * chosen.lstrip("-").isdigit()
            text = (
                chosen if condition is S.true else f"{self(condition, scope)} ? {chosen} : {text}"
            )
        return f"({text})"

    def _call(self, e: Basic, scope: Scope) -> str:
        if isinstance(e, Determinant):
            rows = (", ".join(self(entry, scope) for entry in row) for row in e.matrix.tolist())
            return f"determinant([[{'], ['.join(rows)}]])"
        if isinstance(e, Crossing | RowSum) or is_finite_sum(e):
            return self._loop(e, scope)
        if name := name_on("stan", e):
            arguments = [self(argument, scope) for argument in e.args]
            if "{" in name:
                return str(name).format(*arguments)
            if name in ("fmax", "fmin"):
                return nested(name, arguments)
            return f"{name}({', '.join(arguments)})"
        if type(e) not in RECORDS or not (formula := in_other_functions(e)):
            raise missing(e, "Stan")
        body, symbols, values = formula

        def write() -> tuple[str, list[str]]:
            local, inner = self._arguments(symbols)
            return _declared(inner), self._function_body(body, inner, local)

        name = self.define(body, f"hs_{type(e).__name__}", write)
        return f"{name}({', '.join(self(value, scope) for value in values)})"

    def _arguments(self, symbols: Collection[Symbol]) -> tuple[Identifiers, dict[Basic, str]]:
        local = Identifiers(words.RESERVED)
        return local, {symbol: local.new(symbol.name) for symbol in symbols}

    def _function_body(self, e: Expr, scope: Scope, names: Identifiers) -> list[str]:
        """The statements of a function's body. Each case has its own variables."""
        lines, _, scope = self.variables(e, scope, names)
        if not (cases := cases_of(e)):
            return [*lines, f"return {self(e, scope)};"]
        for value, condition in cases:
            body = self._function_body(value, scope, names)
            if condition is S.true:
                return [*lines, *body]
            lines.append(block(f"if ({self(condition, scope)})", body))
        return [*lines, "return not_a_number();"]

    def _loop(self, e: Expr, scope: Scope) -> str:
        """A call of a function of its own, for a node that needs a loop."""
        symbols = sorted(e.free_symbols, key=lambda symbol: (symbol.name, scope[symbol]))
        values = [scope[symbol] for symbol in symbols]
        local, inner = self._arguments(symbols)
        declared = [_declared(inner)] * bool(inner)
        if isinstance(e, Crossing):
            g, s, start, end = e.args
            inner[s], lo, hi = map(local.new, ("middle", "below", "above"))
            g, start, end = (self(part, inner) for part in (g, start, end))
            body = [words.BISECTION.format(s=inner[s], lo=lo, hi=hi, g=g, start=start, end=end)]
        elif isinstance(e, RowSum):
            i, weights = local.new("i"), local.new("weight")
            columns = {z: local.new(z.name) for z in e.columns}
            declared += [f"data vector {name}" for name in (weights, *columns.values())]
            values += self._table(e)
            inner |= {z: f"{name}[{i}]" for z, name in columns.items()}
            title = f"for ({i} in 1:size({weights}))"
            body = self._total(e.summand, inner, local, columns, title, [], f"{weights}[{i}] * ")
        else:
            (k, first, last), i = e.limits[0], local.new("i")
            inner[k] = local.new(k.name)
            title, start = f"for ({i} in {first}:{last})", [f"real {inner[k]} = {i};"]
            body = self._total(e.function, inner, local, [k], title, start, "")
        wish = "crossing" if isinstance(e, Crossing) else "total"
        name = self.define(e, f"hs_{wish}", lambda: (", ".join(declared), body))
        return f"{name}({', '.join(values)})"

    def _total(
        self,
        term: Expr,
        scope: Scope,
        names: Identifiers,
        moving: Collection[Symbol],
        loop: str,
        first: list[str],
        weight: str,
    ) -> list[str]:
        total = names.new("total")
        before, inside, scope = self.variables(term, scope, names, moving)
        step = f"{total} += {weight}{self._operand(term, scope, _ATOM if weight else _SUM)};"
        return [
            *before,
            f"real {total} = 0;",
            block(loop, [*first, *inside, step]),
            f"return {total};",
        ]

    def _table(self, e: RowSum) -> list[str]:
        """The names of the weights and the columns of a sum. Equal tables are declared once."""
        columns = [("weight", e.counts), *((z.name, column) for z, column in e.columns.items())]
        key = tuple((name, column.tobytes()) for name, column in columns)
        if key not in self._called:
            stem = f"sum{len(self.tables) + 1}"
            length = self._called[key] = self.names.new(f"N_{stem}")
            self.tables[length] = {self.names.new(f"{n}_{stem}"): c for n, c in columns}
        return list(self.tables[self._called[key]])


def _declared(arguments: Scope) -> str:
    return ", ".join(f"real {name}" for name in arguments.values())


def _has_parts(e: Basic) -> bool:
    """Whether the arguments of a node are written in place, and not inside a function."""
    return not (isinstance(e, Crossing | RowSum) or hasattr(e, "limits"))


def _count(e: Basic, uses: Counter[Basic]) -> None:
    uses[e] += 1
    if uses[e] == 1 and _has_parts(e):
        for part in (p for case in cases_of(e) for p in case) if cases_of(e) else e.args:
            _count(part, uses)


def _always_computed(e: Basic) -> Iterator[Basic]:
    if cases := cases_of(e):
        yield cases[0][1]
    elif _is_divisor(e):
        yield e.base
    elif _has_parts(e) and (isinstance(e, Expr) or e.is_Relational):
        yield from (part.base if _is_divisor(part) else part for part in e.args)


def _is_divisor(e: Basic) -> bool:
    return bool(e.is_Pow and e.exp.is_Number and e.exp < 0)


def _is_short_constant(e: Basic) -> bool:
    """Whether a constant reads better as it is than as a decimal, as log(2) does."""
    plain = e.is_Add or e.is_Mul or e.is_Pow or isinstance(e, log)
    return bool(
        plain
        and size(e) < _LONG_CONSTANT
        and all(abs(n.p) + n.q < _LONG_FRACTION for n in e.atoms(Rational))
        and e.is_real
    )


def _constant(e: Basic) -> tuple[str, int]:
    named = {S.Pi: "pi()", oo: "positive_infinity()", -oo: "negative_infinity()"}
    if e in named or e is S.NaN:
        return named.get(e, "not_a_number()"), _ATOM
    if not isinstance(e, Expr):
        return str(int(constant_value(e))), _ATOM
    value = float(constant_value(e))
    if not (_LEAST_FLOAT < abs(value) < math.inf or e.evalf().is_zero):
        raise missing(e, "Stan")
    if e.is_Rational and max(abs(e.p), e.q) < _INTEGER_LIMIT and 10**9 % e.q:  # no short decimal
        return f"{e.p}.0 / {e.q}", _PRODUCT
    text = str(e) if e.is_Integer and abs(e) < _INTEGER_LIMIT else repr(value)
    return text, _PRODUCT if value < 0 else _ATOM
