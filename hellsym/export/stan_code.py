"""Formulas in the Stan language.

Stan divides integers as integers. Here every variable is real, and the only quotients of two
literals are fractions, which are written with a decimal point.
"""

from collections.abc import Mapping

from sympy import Add, And, Basic, Mul, Not, Or, Piecewise, S, Symbol, oo

from hellsym.export.names import Names
from hellsym.likelihood.inversion import Crossing
from hellsym.likelihood.vocabulary import WORDS, missing

RESERVED = (
    *"""array auto break cholesky_factor_corr cholesky_factor_cov column_stochastic_matrix complex
    complex_matrix complex_row_vector complex_vector continue corr_matrix cov_matrix data else
    export extern false fatal_error for functions fvar generated get_lp if in increment_log_prob int
    jacobian lower matrix model multiplier offset ordered parameters positive_ordered print profile
    quantities real reject repeat return row_stochastic_matrix row_vector simplex static struct
    sum_to_zero_matrix sum_to_zero_vector target then transformed true tuple typedef unit_vector
    until upper var vector void while
    cols digamma head pi is_inf max min negative_infinity not_a_number positive_infinity pow
    size sqrt square to_matrix to_vector is_at off_atoms
    EOF INFINITY NAN NULL STAN_MAJOR STAN_MINOR STAN_PATCH errno linux unix""".split(),
    *(word.stan for word in WORDS.values() if word.stan),
)
"""Keywords, the functions that our programs call, and macros of C++."""

_CONDITION, _SUM, _PRODUCT, _ATOM = range(4)

_IS_AT = """\
int is_at(real value, real place) {
  return abs(value - place) <= 1e-14 * abs(place);
}"""
_OFF_ATOMS = """\
// The data that lie on none of the places.
vector off_atoms(vector values, vector places) {
  vector[size(values)] kept;
  int n = 0;
  for (value in values) {
    int hits = 0;
    for (place in places) {
      hits += is_at(value, place);
    }
    if (hits == 0) {
      n += 1;
      kept[n] = value;
    }
  }
  return head(kept, n);
}"""
_BISECTION = """\
// Where a rising function passes 0, by bisection.
real {name}({arguments}) {{
  real {lo} = {start};
  real {hi} = {end};
  while (1) {{
    real {s} = is_inf({lo}) ? (is_inf({hi}) ? 0 : {hi} - 1 - abs({hi}))
      : (is_inf({hi}) ? {lo} + 1 + abs({lo}) : {lo} / 2 + {hi} / 2);
    if (!({lo} < {s} && {s} < {hi})) break;
    if ({g} > 0) {hi} = {s};
    else {lo} = {s};
  }}
  return is_inf({lo}) ? {lo} : {hi};
}}"""


class Code:
    """Writes formulas, and collects the functions that they need."""

    def __init__(self, names: Names) -> None:
        self.names = names
        self.functions: dict[object, str] = {}
        self._called: dict[Basic, str] = {}

    def __call__(self, e: Basic, scope: Mapping[Symbol, str]) -> str:
        """The formula, with each symbol written as the scope says."""
        return self._write(e, scope)[0]

    def off_atoms(self, values: str, places: list[str]) -> str:
        """The data that lie on none of the places."""
        self.functions |= {"is_at": _IS_AT, "off_atoms": _OFF_ATOMS}
        return f"off_atoms({values}, [{', '.join(places)}]')"

    def _operand(self, e: Basic, scope: Mapping[Symbol, str], least: int) -> str:
        text, strength = self._write(e, scope)
        return text if strength >= least else f"({text})"

    def _write(self, e: Basic, scope: Mapping[Symbol, str]) -> tuple[str, int]:
        if e.is_Atom:
            return (scope[e], _ATOM) if e.is_Symbol else _constant(e)
        if isinstance(e, Add):
            terms = sorted(e.as_ordered_terms(), key=lambda e: bool(e.as_coeff_Mul()[0] < 0))
            first, *rest = (self._operand(term, scope, _SUM) for term in terms)
            signed = (f"- {text[1:]}" if text[0] == "-" else f"+ {text}" for text in rest)
            return " ".join([first, *signed]), _SUM
        if e.is_Mul or (e.is_Pow and e.exp.is_Number and e.exp < 0):
            return self._product(e, scope), _PRODUCT
        if e.is_Pow:
            if e.exp in (S.Half, 2):
                return f"{'square' if e.exp == 2 else 'sqrt'}({self(e.base, scope)})", _ATOM
            return f"pow({self(e.base, scope)}, {self(e.exp, scope)})", _ATOM
        if isinstance(e, Piecewise):
            return self._choice(e, scope), _ATOM
        if isinstance(e, And | Or):
            joint = " && " if isinstance(e, And) else " || "
            return f"({joint.join(self(part, scope) for part in e.args)})", _ATOM
        if isinstance(e, Not):
            return f"!({self(e.args[0], scope)})", _ATOM
        if e.is_Relational:
            left, right = (self(side, scope) for side in e.args)
            if e.rel_op not in ("==", "!="):
                return f"{left} {e.rel_op} {right}", _CONDITION
            self.functions["is_at"] = _IS_AT
            return f"{'!' * (e.rel_op == '!=')}is_at({left}, {right})", _ATOM
        return self._crossing(e, scope) if isinstance(e, Crossing) else self._call(e, scope), _ATOM

    def _product(self, e: Basic, scope: Mapping[Symbol, str]) -> str:
        number, rest = e.as_coeff_Mul(rational=True)
        above = [S(abs(number.p))] * (abs(number.p) != 1)
        below = [S(number.q)] * (number.q != 1)
        for factor in Mul.make_args(rest):
            if factor.is_Pow and factor.exp.is_Number and factor.exp < 0:
                below.append(factor.base**-factor.exp)
            else:
                above.append(factor)
        top, bottom = (
            " * ".join(self._operand(factor, scope, _ATOM) for factor in side)
            for side in (above, below)
        )
        divisor = f" / ({bottom})" if len(below) > 1 else f" / {bottom}" * len(below)
        return ("-" if number.p < 0 else "") + (top or "1") + divisor

    def _choice(self, e: Piecewise, scope: Mapping[Symbol, str]) -> str:
        text = "0.0"
        for value, condition in reversed(e.args):
            written = self(value, scope)
            written += ".0" * written.lstrip("-").isdigit()
            text = (
                written if condition is S.true else f"{self(condition, scope)} ? {written} : {text}"
            )
        return f"({text})"

    def _call(self, e: Basic, scope: Mapping[Symbol, str]) -> str:
        kind = type(e).__name__
        name = WORDS[kind].stan if kind in WORDS else None
        if kind == "polygamma":
            name = {S.Zero: "digamma", S.One: "trigamma"}.get(e.args[0])
        if name is None or (kind.startswith("bessel") and not e.args[0].is_Integer):
            raise missing(e, "Stan")
        arguments = [self(argument, scope) for argument in e.args[kind == "polygamma" :]]
        return (
            nested(name, arguments) if kind in ("Max", "Min") else f"{name}({', '.join(arguments)})"
        )

    def _crossing(self, e: Crossing, scope: Mapping[Symbol, str]) -> str:
        g, s, start, end = e.args
        symbols = sorted(e.free_symbols, key=lambda symbol: scope[symbol])
        if e not in self._called:
            name = self._called[e] = self.names.new("crossing")
            local = Names(self.names.taken)
            inner = {symbol: local.new(scope[symbol]) for symbol in symbols}
            arguments = ", ".join(f"real {text}" for text in inner.values())
            inner[s], lo, hi = map(local.new, ("middle", "below", "above"))
            g, start, end = (self(part, inner) for part in (g, start, end))
            self.functions[e] = _BISECTION.format(
                name=name, arguments=arguments, s=inner[s], lo=lo, hi=hi, g=g, start=start, end=end
            )
        return f"{self._called[e]}({', '.join(scope[symbol] for symbol in symbols)})"


def nested(name: str, arguments: list[str]) -> str:
    """A function of two arguments, applied to any number."""
    first, *rest = arguments
    return f"{name}({first}, {nested(name, rest)})" if rest else first


def _constant(e: Basic) -> tuple[str, int]:
    named = {S.Pi: "pi()", oo: "positive_infinity()", -oo: "negative_infinity()"}
    if e in named:
        return named[e], _ATOM
    if e.is_Boolean:
        return str(int(bool(e))), _ATOM
    if not e.is_real or not 1e-307 < abs(float(e) if e else 1) < 1e308:
        raise missing(e, "Stan")
    if e.is_Rational and max(abs(e.p), e.q) < 2**31 and 10**9 % e.q:
        return f"{e.p}.0 / {e.q}", _PRODUCT
    text = str(e) if e.is_Integer and abs(e) < 2**31 else repr(float(e))
    return text, _PRODUCT if e < 0 else _ATOM
