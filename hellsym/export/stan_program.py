"""The blocks of a Stan program."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sympy import Add, Basic, Expr, Piecewise, Symbol, oo

from hellsym.export import stan_words as words
from hellsym.export.names import Identifiers
from hellsym.export.program import bounded_region
from hellsym.export.stan_code import Code
from hellsym.export.stan_tables import StanTables
from hellsym.export.stan_words import block, nested, row_vector
from hellsym.expressions.calculus import symbols_in
from hellsym.likelihood import Bound, Likelihood, LogTerm, Observations
from hellsym.likelihood.interpolant import NEAREST, POLE, Interpolant
from hellsym.likelihood.solving import Crossing


class StanProgram:
    """The program that reads rows of the given terms, and notes the kinds of row that it lacks."""

    def __init__(
        self, likelihood: Likelihood, terms: Sequence[LogTerm], notes: Sequence[str] = ()
    ) -> None:
        self.likelihood, self.model, self.terms = likelihood, likelihood.model, terms
        self.names = Identifiers(words.RESERVED)
        self.code = Code(self.names)
        self.tables = StanTables(likelihood.terms, self.names)
        symbols = (*self.model.params, *self.model.known)
        # Names that are legal as they stand come first, so that no other takes their place.
        ranked = sorted(symbols, key=lambda s: self.names.copy().new(s.name) != s.name)
        self.declared = {symbol: self.names.new(symbol.name) for symbol in ranked}
        self.scope: dict[Basic, str] = dict(self.declared.items())
        self.optional = [term for term in terms if self._may_be_empty(term)]
        self.region = bounded_region(likelihood, terms, self.optional)
        self.prepared: list[str] = []
        """The lines of the block of transformed data."""
        self.text = self._text(notes)

    def data(self, observed: Observations) -> dict[str, Any]:
        """What the program reads."""
        found = self.tables.values(observed)
        for length, columns in self.code.tables.items():
            found[length] = len(next(iter(columns.values())))
            found |= {name: column.tolist() for name, column in columns.items()}
        return found

    def _may_be_empty(self, term: LogTerm) -> bool:
        if term.kind == "exact":
            return term.block.model.intensity or bool(self.tables.others(term, self.terms))
        return term.kind != "exposure"

    def _text(self, notes: Sequence[str]) -> str:
        data = [*self.tables.declarations(self.terms), *self._constants()]
        self._prepare_rows()
        target = [*self._prior(), *(line for term in self.terms for line in self._term(term))]
        for check in self.region.checks:
            # A check on two kinds of row says that two bounds leave room, which Stan sees itself.
            implied = not check.strict and check._replace(strict=True) in self.region.checks
            if len(check.terms) < 2 and not implied:
                test = f"{self._extreme(check, -1)} {'>' if check.strict else '>='} 0"
                message = f"The data are impossible under the model: it needs {test}."
                self._reject(" && ".join([*self._tests_for_rows(check), f"!({test})"]), message)
        parameters = [*map(self._parameter, self.region.bounds)]
        for length, columns in self.code.tables.items():
            data += [f"int<lower=0> {length};  // rows of a sum over the design"]
            data += [f"vector[{length}] {name};" for name in columns]
        blocks = {
            "functions": [*self.code.functions.values()],
            "data": data,
            "transformed data": self.prepared,
            "parameters": parameters,
            "model": target,
        }
        header = [
            "Written by hellsym; hellsym.stan_data builds the data. The prior is a density in the",
            "parameters as declared: Stan adds the Jacobian of their bounds itself.",
            *(f"{n} stands for {s.name!a}." for s, n in self.declared.items() if n != s.name),
            *notes,
        ]
        texts = (block(title, lines) for title, lines in blocks.items() if lines)
        return "\n".join([*(f"// {line}" for line in header), *map(words.wrapped, texts), ""])

    def _constants(self) -> Iterator[str]:
        """The declarations of the known constants that have no value."""
        domain = self.model.domain
        for symbol, (lo, hi) in self.model.known.items():
            name = self.declared[symbol]
            if symbol in domain.integers:
                self.scope[symbol] = self._variable("real", f"{name}_real", name)
            yield f"{'int' if symbol in domain.integers else 'real'} {name};"
            for sign, end in ((">", lo), ("<", hi)):
                if end not in (oo, -oo):
                    closed = "=" * ((symbol, end) in domain.closed)
                    test = f"{name} {sign}{closed} {self.code(end, self.scope)}"
                    self._reject(f"!({test})", f"The model needs {test}.")

    def _prepare_rows(self) -> None:
        for exact in self.tables.totals:
            table, model = self.tables.tables[exact], exact.block.model
            if self.tables.others(exact, self.terms):
                count = self.tables.remainder(exact, self.terms)
                self.prepared.append(f"int {table.length} = {count};")
            for name in (table.columns[x] for x in exact.values if x in model.discrete_variables):
                self._reject(f"max({name} - floor({name})) > 0", f"{name} must be whole numbers.")

    def _variable(self, kind: str, wish: str, value: str) -> str:
        name = self.names.new(wish)
        self.prepared.append(f"{kind} {name} = {value};")
        return name

    def _reject(self, test: str, message: str) -> None:
        self.prepared.append(block(f"if ({test})", [f'reject("{message}");']))

    def _increment(self, formula: Expr, comment: str) -> list[str]:
        """The lines that add a formula in the parameters to the target."""
        lines, _, scope = self.code.variables(formula, self.scope, self.names)
        return [*lines, f"target += {self.code(formula, scope)};  // {comment}"]

    def _prior(self) -> Iterator[str]:
        formula, interpolants = self.likelihood.log_prior
        formula = Add(*filter(symbols_in, Add.make_args(formula)))
        if formula != 0:
            yield from self._increment(formula, "the prior")
        for table in interpolants:
            note = (
                f"the prior's factor in {self.scope[table.symbol]}, to a relative {table.error:g}"
            )
            yield f"target += {self._tabulated(table)};  // {note}"

    def _tabulated(self, table: Interpolant) -> str:
        self.code.functions["tabulated"] = words.TABULATED.format(nearest=NEAREST, pole=POLE)
        name = self.scope[table.symbol]
        panels = np.column_stack([table.anchors, table.centres, table.widths, table.coefficients])
        rows = ",\n".join(map(row_vector, panels))
        edges = self._variable(
            f"vector[{len(table.edges)}]", f"{name}_edges", f"\n{row_vector(table.edges)}'"
        )
        matrix = self._variable(
            f"matrix[{len(panels)}, {panels.shape[1]}]", f"{name}_panels", f"[\n{rows}]"
        )
        return f"tabulated({name}, {edges}, {matrix})"

    def _term(self, term: LogTerm) -> list[str]:
        """What the rows of one term add to the target."""
        if term.kind == "exposure":
            return self._increment(term.log, "no other events")
        table, length = self.tables.tables[term], self.tables.length(term, self.terms)
        parts = Add.make_args(term.log)
        fixed = Add(*(part for part in parts if symbols_in(part).isdisjoint(term.columns)))
        varying = Add(*(part for part in parts if not symbols_in(part).isdisjoint(term.columns)))
        count = f"sum({table.weights})" if table.weights else length
        lines = [f"target += {count} * {self.code.factor(fixed, self.scope)};"] * (fixed != 0)
        if varying != 0:
            n = self.names.copy().new("n")
            scope = self.scope | {z: f"{name}[{n}]" for z, name in table.columns.items()}
            before, inside, own = self.code.variables(varying, scope, self.names, term.columns)
            weighted = f"{table.weights}[{n}] * {self.code.factor(varying, own)}"
            value = weighted if table.weights else self.code(varying, own)
            lines += [*before, block(f"for ({n} in 1:{length})", [*inside, f"target += {value};"])]
        guarded = term in self.optional and (fixed != 0 or len(lines) > 1)
        return [block(f"if ({length} > 0)", lines)] if guarded else lines

    def _tests_for_rows(self, bound: Bound) -> list[str]:
        """The tests that a bound has rows to apply to."""
        return [
            f"{self.tables.length(t, self.terms)} > 0" for t in bound.terms if t in self.optional
        ]

    def _extreme(self, bound: Bound, side: int) -> str:
        """The greatest (1) or least (−1) value of a bound's formula over its rows."""
        local = self.names.copy()
        loops = {
            loop: local.new(i) for loop, i in zip(self.region.loops(bound), "ij", strict=False)
        }
        scope, arguments, lengths = dict(self.scope), {}, {}
        for symbol in sorted(bound.formula.free_symbols, key=str):
            if symbol not in self.region.readings:
                arguments[scope[symbol]] = "real"
                continue
            term, column, how = self.region.readings[symbol]
            name = self.tables.tables[term].columns[column]
            arguments[name] = "data vector"
            if (term, how) in loops:
                scope[symbol], lengths[loops[term, how]] = f"{name}[{loops[term, how]}]", name
            else:
                scope[symbol] = f"{how}({name})"
        value = self.code(bound.formula, scope)
        if not loops:
            return value
        best = local.new("best")
        line = f"{best} = {'fmax' if side > 0 else 'fmin'}({best}, {value});"
        for index, column in lengths.items():
            line = block(f"for ({index} in 1:size({column}))", [line])
        body = [f"real {best} = {self.code(-side * oo, scope)};", line, f"return {best};"]
        signature = ", ".join(f"{kind} {argument}" for argument, kind in arguments.items())
        wish = "hs_greatest" if side > 0 else "hs_least"
        name = self.code.define((bound.formula, side), wish, lambda: (signature, body))
        return f"{name}({', '.join(arguments)})"

    def _parameter(self, symbol: Symbol) -> str:
        limits = [
            f"{word}={self._limit(bounds, side, f'{self.scope[symbol]}_{word}')}"
            for word, side, bounds in zip(
                ("lower", "upper"), (1, -1), self.region.bounds[symbol], strict=True
            )
            if bounds
        ]
        kind = f"real<{', '.join(limits)}>" if limits else "real"
        return f"{kind} {self.scope[symbol]};"

    def _limit(self, bounds: Sequence[Bound], side: int, wish: str) -> str:
        """The tightest of some bounds. What the data alone decide is found once, under a name."""
        tighter, void = "fmax" if side > 0 else "fmin", self.code(-side * oo, {})
        once = [b for b in bounds if self._is_fixed(b.formula)]
        once = once if any(map(self._is_costly, once)) else []
        values = []
        if once:
            always = [self._extreme(b, side) for b in once if not self._tests_for_rows(b)]
            values.append(name := self._variable("real", wish, nested(tighter, always or [void])))
            self.prepared += [
                f"if ({' && '.join(tests)}) {name} = {tighter}({name}, {self._extreme(b, side)});"
                for b in once
                if (tests := self._tests_for_rows(b))
            ]
        for bound in (b for b in bounds if b not in once):
            value, tests = self._extreme(bound, side), self._tests_for_rows(bound)
            values.append(f"({' && '.join(tests)} ? {value} : {void})" if tests else value)
        return nested(tighter, values)

    def _is_fixed(self, formula: Expr) -> bool:
        return formula.free_symbols.isdisjoint(self.model.params)  # type: ignore[no-any-return]

    def _is_costly(self, bound: Bound) -> bool:
        return bool(
            self._tests_for_rows(bound)
            or self.region.loops(bound)
            or bound.formula.has(Crossing, Piecewise)
        )
