"""Many Stan programs compiled as one, since each compilation takes twenty seconds.

The text of each program goes behind a switch. Its parameters become entries of one vector, and
their declared bounds become a test, outside which the target is −∞.
"""

import json
import os
import re
import subprocess
import zlib

import numpy as np
from exported import CMDSTAN

MOST_PARAMETERS = 8


def compiled(path):
    """The executable of a program, by CmdStan's own makefile, without optimisation."""
    compilers = dict(("CXX", str(c)) for c in CMDSTAN.parent.glob("*-conda-*-c++"))  # noqa: C402
    command = ["make", "O=0", str(path.with_suffix(""))]
    run = subprocess.run(command, cwd=CMDSTAN, env=os.environ | compilers, capture_output=True)
    assert run.returncode == 0, run.stderr.decode()[-3000:]
    return path.with_suffix("")


def block(program, title):
    found = re.search(rf"^{title} {{\n(.*?)^}}", program, re.M | re.S)
    return found[1] if found else ""


def renamed(text, names):
    return re.sub(r"\b[A-Za-z]\w*", lambda word: names.get(word[0], word[0]), text)


class Switch:
    def __init__(self, programs, folder):
        self.folder, self.order, self.parameters = folder, list(programs), {}
        self.functions, self.data = {}, {}
        branches = "".join(self._branch(key, text) for key, text in programs.items())
        data = "".join(
            f"int size_{name}; vector[size_{name}] d_{name};\n"
            if kind == "vector"
            else f"{kind} d_{name};\n"
            for name, kind in self.data.items()
        )
        path = folder / "switch.stan"
        path.write_text(
            f"functions {{\n{''.join(self.functions.values())}}}\n"
            f"data {{\nint which;\n{data}}}\n"
            f"parameters {{\nvector[{MOST_PARAMETERS}] point;\n}}\nmodel {{\n{branches}}}\n"
        )
        self.executable = compiled(path)

    def _branch(self, key, program):
        program = re.sub(r"//.*|(?<=[( ])data (?=vector|matrix)", "", program)
        names = {}
        pattern = r"^  \w+ (\w+)\(.*?^  }\n"
        for found in re.finditer(pattern, block(program, "functions"), re.M | re.S):
            text = renamed(found[0], names | {found[1]: "NAME"})
            name = names[found[1]] = f"f{zlib.crc32(text.encode())}"
            self.functions[name] = text.replace("NAME", name)
        for kind, name in re.findall(r"(int|real|vector)\b[^;]*?(\w+);", block(program, "data")):
            assert self.data.setdefault(name, kind) == kind
            names[name] = f"d_{name}"
        declared = re.findall(r"real(?:<(.*?)>)?\s+(\w+);", block(program, "parameters"), re.S)
        self.parameters[key] = [name for _, name in declared]
        body = block(program, "model")
        for k, (bounds, name) in reversed(list(enumerate(declared, 1))):
            test = re.sub(r",\s+upper=", " && upper=", bounds) or "1"
            test = test.replace("lower=", f"{name} >= ").replace("upper=", f"{name} <= ")
            body = f"real {name} = point[{k}];\nif ({test}) {{\n{body}}}"
            body += " else target += negative_infinity();\n"
        body = renamed(block(program, "transformed data") + body, names | {"target": "lp"})
        # A function is compiled twice, and the model block a dozen times.
        k, data = (
            self.order.index(key),
            [name for name in self.data if names.get(name) == f"d_{name}"],
        )
        arguments = "".join(f", {self.data[name]} d_{name}" for name in data)
        self.functions[k] = (
            f"real program{k}(vector point{arguments}) {{\nreal lp = 0;\n{body}return lp;\n}}\n"
        )
        values = "".join(f", d_{name}" for name in data)
        return f"if (which == {k}) target += program{k}(point{values});\n"

    def log_prob(self, key, data, points):
        """For points that map names to values: the targets, and their gradients by name."""
        given = {"which": self.order.index(key)}
        for name, kind in self.data.items():
            given[f"d_{name}"] = data.get(name, [] if kind == "vector" else 0)
            given |= {f"size_{name}": len(given[f"d_{name}"])} if kind == "vector" else {}
        names = self.parameters[key]
        rows = [[p[n] for n in names] + [0] * (MOST_PARAMETERS - len(names)) for p in points]
        files = [self.folder / name for name in ("data.json", "points.json", "out.csv")]
        files[0].write_text(json.dumps(given))
        files[1].write_text(json.dumps({"params_r": rows}))
        command = [self.executable, "log_prob", f"unconstrained_params={files[1]}"]
        command += ["data", f"file={files[0]}", "output", f"file={files[2]}", "sig_figs=17"]
        run = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert run.returncode == 0, run.stderr
        lines = [line for line in files[2].read_text().splitlines() if line[0] != "#"]
        table = np.array([[*map(float, line.split(","))] for line in lines[1:]])
        return table[:, 0], dict(zip(names, table.T[1:], strict=False))
