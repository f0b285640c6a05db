"""A whole Stan program."""

import textwrap
from collections.abc import Iterable, Iterator
from itertools import chain

from sympy import Add, Expr, Piecewise, Symbol, oo

from hellsym.budget import DEFAULT_TIMEOUT, budget
from hellsym.export.names import Names
from hellsym.export.program import Program, program_of
from hellsym.export.stan_code import RESERVED, Code, nested
from hellsym.inference.inputs import Prior
from hellsym.likelihood.bounds import Need
from hellsym.likelihood.groups import Group, Statistic
from hellsym.likelihood.inversion import Crossing
from hellsym.model import AnyModel


def to_stan(
    model: AnyModel, prior: Prior = None, *, timeout: float | None = DEFAULT_TIMEOUT
) -> str:
    """A Stan program for the posterior, with the bounds that the data put on the parameters.

    Its data are ``N``, the observations ``y``, and any known constant that has no value. ``prior``
    is an expression, the name of a kind, or ``None`` for the Hellinger prior.

    >>> print(hs.to_stan(hs.catalog["example-3"].model))
    // ...
    parameters {
      real<lower=sqrt(max(y)), upper=min(y)> theta;
    }
    ...
    """
    with budget(timeout):
        return _Writer(program_of(model, prior)).text()


class _Writer:
    def __init__(self, program: Program) -> None:
        self.program, self.model = program, program.model
        self.names = Names([*RESERVED, "N", "y"])
        self.code = Code(self.names)
        symbols = (*self.model.params, *self.model.known)
        # Names that are legal as they stand come first, so that no other takes their place.
        ranked = sorted(symbols, key=lambda s: Names(self.names.taken).new(s.name) != s.name)
        self.declared = {symbol: self.names.new(symbol.name) for symbol in ranked}
        self.scope = dict(self.declared)
        """How to write each symbol; a statistic of a group of several factors is a vector."""
        self.i, self.j, self.n = map(self.names.new, "ijn")
        self.size = len(self.model.factors)
        self.prepared: list[str] = []
        """The lines of the block of transformed data."""
        self.values = "y"
        self.counts = all(factor.discrete and not factor.atoms for factor in self.model.factors)
        self.positions: dict[Group, str] = {}

    def text(self) -> str:
        data = [*self._data()]
        self._statistics()
        for need in self.program.allowed.checks:
            self._check(need)
        blocks = {
            "data": data,
            "transformed data": self.prepared,
            "parameters": [*map(self._parameter, self.program.allowed.bounds)],
            "model": [*self._target()],
        }
        blocks = {"functions": [*self.code.functions.values()], **blocks}
        written = (_block(title, lines) for title, lines in blocks.items() if lines)
        return "\n".join([*self._header(), *written, ""])

    def _header(self) -> Iterator[str]:
        yield "// Written by hellsym. The prior is a density in the parameters as declared:"
        yield "// Stan adds the Jacobian of their bounds itself."
        if self.size > 1:
            yield f"// y holds a datum for each of the {self.size} factors in turn, and may repeat."
        for symbol, name in self.declared.items():
            if name != symbol.name:
                yield f"// {name} stands for {symbol.name!a}."

    def _data(self) -> Iterator[str]:
        yield f"int<lower={self.size}> N;"
        yield "array[N] int y;" if self.counts else "vector[N] y;"
        if self.size > 1:
            self._reject(f"N % {self.size} != 0", f"N must be a multiple of {self.size}.")
            shape = f"{self.size}, N %/% {self.size}"
            self.values = self._variable(
                f"matrix[{shape}]", "y_table", f"to_matrix(to_vector(y), {shape})"
            )
        elif self.counts:
            self.values = self._variable("vector[N]", "y_real", "to_vector(y)")
        for symbol, (lo, hi) in self.model.known.items():
            name = self.declared[symbol]
            if symbol in self.model.domain.integers:
                self.scope[symbol] = self._variable("real", f"{name}_real", name)
            yield f"{'int' if symbol in self.model.domain.integers else 'real'} {name};"
            for sign, end in ((">", lo), ("<", hi)):
                if end not in (oo, -oo):
                    test = f"{name} {sign} {self.code(end, self.scope)}"
                    self._reject(f"!({test})", f"The model needs {test}.")

    def _variable(self, kind: str, wish: str, value: str | None) -> str:
        name = self.names.new(wish)
        self.prepared.append(f"{kind} {name};" if value is None else f"{kind} {name} = {value};")
        return name

    def _reject(self, test: str, message: str) -> None:
        self.prepared.append(_block(f"if ({test})", [f'reject("{message}");']))

    def _statistics(self) -> None:
        """Declare the covariates, and those statistics of the data that something uses."""
        allowed = self.program.allowed
        for group in self.program.likelihoods:
            self.positions[group] = str(group.factors[0] + 1)
            if len(group.factors) == self.size:
                self.positions[group] = self.i
            elif len(group.factors) > 1:
                listed = _listed("{", (k + 1 for k in group.factors), "}")
                name = self._variable(f"array[{len(group.factors)}] int", "factors", listed)
                self.positions[group] = f"{name}[{self.i}]"
            for z, values in group.covariates.items():
                self.scope[z] = self._variable(
                    f"vector[{len(values)}]", "z", _listed("[", values, "]'")
                )
            if group.discrete and not group.atoms and not self.counts:
                row = f"{self.values}[{self.positions[group]}]"
                message = 'reject("The data of a discrete factor must be whole numbers.");'
                test = [_block(f"if (max({row} - floor({row})) > 0)", [message])]
                self.prepared += _each(self.i, group, test)
        formulas = [need.margin for need in allowed.checks]
        formulas += [e for sides in allowed.bounds.values() for e in chain(*sides)]
        used = set().union(*(e.free_symbols for e in formulas))
        written = {
            allowed.statistics[z][0]: self.scope[z] for g in self.positions for z in g.covariates
        }
        for symbol, (statistic, _) in allowed.statistics.items():
            if symbol in used:
                if statistic not in written:
                    written[statistic] = self._statistic(statistic)
                self.scope[symbol] = written[statistic]

    def _statistic(self, statistic: Statistic) -> str:
        group, kind, place = statistic
        scope = self._in_loop(group)
        row = self.values if self.size == 1 else f"{self.values}[{self.positions[group]}]'"
        places = [self.code(e, scope) for e in (group.atoms if place is None else [place])]
        rest = self.code.off_atoms(row, places) if places else row
        value = {"count": f"size({rest})", "atom": f"size({row}) - size({rest})"}.get(
            kind, f"{kind}({rest})"
        )
        if self.size == 1 and not places:
            return value
        if len(group.factors) == 1:
            return self._variable("real", f"y_{kind}", value)
        name = self._variable(f"vector[{len(group.factors)}]", f"y_{kind}", None)
        self.prepared.append(_loop(self.i, len(group.factors), [f"{name}[{self.i}] = {value};"]))
        return name

    def _in_loop(self, group: Group) -> dict[Symbol, str]:
        """The scope inside a loop over the factors of a group."""
        return self.scope | {z: f"{self.scope[z]}[{self.i}]" for z in group.covariates}

    def _extreme(self, e: Expr, side: int) -> str:
        """The greatest (1) or least (−1) value of a formula over the factors."""
        loops = dict(zip(self.program.loops(e), (self.i, self.j), strict=False))
        if not loops:
            return self.code(e, self.scope)
        scope, arguments = dict(self.scope), {}
        for symbol in sorted(e.free_symbols, key=lambda symbol: self.scope[symbol]):
            statistic, copy = self.program.allowed.statistics.get(symbol, (None, 0))
            index = loops.get((statistic.group, copy)) if statistic else None
            arguments[self.scope[symbol]] = "vector" if index else "real"
            scope[symbol] += f"[{index}]" if index else ""
        name, best = (
            self.names.new("greatest" if side > 0 else "least"),
            Names(self.names.taken).new("best"),
        )
        line = f"{best} = {'fmax' if side > 0 else 'fmin'}({best}, {self.code(e, scope)});"
        for (group, _), index in reversed(loops.items()):
            line = _loop(index, len(group.factors), [line])
        signature = ", ".join(f"{kind} {argument}" for argument, kind in arguments.items())
        start = f"real {best} = {self.code(-side * oo, scope)};"
        self.code.functions[name] = _block(
            f"real {name}({signature})", [start, line, f"return {best};"]
        )
        return f"{name}({', '.join(arguments)})"

    def _check(self, need: Need) -> None:
        test = f"{self._extreme(need.margin, -1)} {'>' if need.strict else '>='} 0"
        self._reject(f"!({test})", f"The data are impossible under the model: it needs {test}.")

    def _parameter(self, symbol: Symbol) -> str:
        limits = []
        bounds = self.program.allowed.bounds[symbol]
        for word, side, ends in (("lower", 1, bounds.lower), ("upper", -1, bounds.upper)):
            if not ends:
                continue
            value = nested("fmax" if side > 0 else "fmin", [self._extreme(e, side) for e in ends])
            costly = any(e.has(Crossing, Piecewise) or self.program.loops(e) for e in ends)
            if costly and not any(e.free_symbols & {*self.model.params} for e in ends):
                value = self._variable("real", f"{self.scope[symbol]}_{word}", value)
            limits.append(f"{word}={value}")
        kind = f"real<{', '.join(limits)}>" if limits else "real"
        return f"{kind} {self.scope[symbol]};"

    def _target(self) -> Iterator[str]:
        yield f"target += {self.code(self.program.log_prior, self.scope)};  // the prior"
        repeats = "N" if self.size == 1 else f"cols({self.values})"
        for group, likelihood in self.program.likelihoods.items():
            scope = self._in_loop(group)
            datum = self.n if self.size == 1 else f"{self.positions[group]}, {self.n}"
            scope[group.x] = f"{self.values}[{datum}]"
            terms = Add.make_args(likelihood)
            fixed = Add(*(term for term in terms if group.x not in term.free_symbols))
            varying = Add(*(term for term in terms if group.x in term.free_symbols))
            lines = [f"target += {repeats} * ({self.code(fixed, scope)});"] * (fixed != 0)
            if varying != 0:
                lines.append(_loop(self.n, repeats, [f"target += {self.code(varying, scope)};"]))
            yield from _each(self.i, group, lines)


def _block(title: str, lines: list[str]) -> str:
    return "\n".join([f"{title} {{", *(textwrap.indent(line, "  ") for line in lines), "}"])


def _loop(index: str, count: object, lines: list[str]) -> str:
    return _block(f"for ({index} in 1:{count})", lines)


def _each(index: str, group: Group, lines: list[str]) -> list[str]:
    return [_loop(index, len(group.factors), lines)] if len(group.factors) > 1 else lines


def _listed(opening: str, numbers: Iterable[float], closing: str) -> str:
    lines = textwrap.wrap(", ".join(map(repr, numbers)), 80, break_on_hyphens=False)
    return opening + "\n  ".join(lines) + closing
