"""The fixed parts of a Stan program: reserved names, numbers, blocks and our own functions."""

import re
import textwrap
from collections.abc import Iterable

from hellsym.functions import RECORDS
from hellsym.likelihood.tables import PRINTED_PRECISION

_WIDTH = 100

RESERVED = (
    *"""array auto break cholesky_factor_corr cholesky_factor_cov column_stochastic_matrix complex
    complex_matrix complex_row_vector complex_vector continue corr_matrix cov_matrix data else
    export extern false fatal_error for functions fvar generated get_lp if in increment_log_prob int
    jacobian lower matrix model multiplier offset ordered parameters positive_ordered print profile
    quantities real reject repeat return row_stochastic_matrix row_vector simplex static struct
    sum_to_zero_matrix sum_to_zero_vector target then transformed true tuple typedef unit_vector
    until upper var vector void while
    cols determinant pi is_inf max min negative_infinity not_a_number positive_infinity pow
    size sum sqrt square is_at tabulated
    EOF INFINITY NAN NULL STAN_MAJOR STAN_MINOR STAN_PATCH errno linux unix""".split(),
    *(word for record in RECORDS.values() for word in re.findall(r"[a-z]\w*", record.stan or "")),
)
"""Keywords, the functions that our programs call, and macros of C++."""

IS_AT = f"""\
int is_at(real value, real place) {{
  return abs(value - place) <= {PRINTED_PRECISION:g} * abs(place);
}}"""

TABULATED = """\
// On panel k, between edges k - 1 and k, a polynomial in (log|theta - anchor| - centre) / width.
// A row of panels has the anchor, the centre, the width, and the coefficients from the constant up.
real tabulated(real theta, data vector edges, data matrix panels) {{
  int k = 1;
  while (k <= size(edges) && theta >= edges[k]) k += 1;
  if (theta == panels[k, 1] && panels[k, 5] < {pole}) return negative_infinity();  // on a pole
  real t = (log(fmax(abs(theta - panels[k, 1]), {nearest})) - panels[k, 2]) / panels[k, 3];
  real total = 0;
  for (n in 0:(cols(panels) - 4)) total = total * t + panels[k, cols(panels) - n];
  return total;
}}"""

BISECTION = """\
// Where a rising function passes 0, by bisection.
real {lo} = {start};
real {hi} = {end};
while (1) {{
  real {s} = is_inf({lo}) ? (is_inf({hi}) ? 0 : {hi} - 1 - abs({hi}))
    : (is_inf({hi}) ? {lo} + 1 + abs({lo}) : {lo} / 2 + {hi} / 2);
  if (!({lo} < {s} && {s} < {hi})) break;
  if ({g} > 0) {hi} = {s};
  else {lo} = {s};
}}
return is_inf({lo}) ? {lo} : {hi};"""


def block(title: str, lines: Iterable[str]) -> str:
    """Lines in braces."""
    return "\n".join([f"{title} {{", *(textwrap.indent(line, "  ") for line in lines), "}"])


def wrapped(text: str) -> str:
    """Code with its long lines broken, apart from those with a comment or a message."""

    def broken(line: str) -> str:
        if "//" in line or '"' in line or len(line) <= _WIDTH:
            return line
        indent = " " * (len(line) - len(line.lstrip()) + 4)
        return textwrap.fill(
            line, _WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
        )

    return "\n".join(map(broken, text.splitlines()))


def nested(name: str, arguments: list[str]) -> str:
    """A function of two arguments, applied to any number."""
    first, *rest = arguments
    return f"{name}({first}, {nested(name, rest)})" if rest else first


def row_vector(numbers: Iterable[float]) -> str:
    """Floats, to the last bit."""
    return f"[{', '.join(repr(float(number)) for number in numbers)}]"
