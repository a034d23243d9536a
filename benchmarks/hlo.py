"""Count the kernels that a compiled GPU program launches, and the bytes they move, from its HLO text."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

FREE = {"parameter", "constant", "tuple", "get-tuple-element", "bitcast", "opt-barrier"}
INSTRUCTION = re.compile(r"\s+(?:ROOT )?%(\S+) = (\(.*?\)|\S+) ([a-z-]+)\((.*?)\)(.*)")


class Instruction(NamedTuple):
    name: str
    size: int
    op: str
    operands: list[str]
    rest: str


class Kernel(NamedTuple):
    name: str
    launches: float
    moved: int  # bytes read and written by one launch


def _size(shape: str) -> int:
    arrays = re.findall(r"(?:pred|[a-z]+(\d+))\[([\d,]*)\]", shape)
    return sum(int(bits or 8) // 8 * math.prod(int(n) for n in dims.split(",") if n) for bits, dims in arrays)


def _parse(text: str) -> dict[str, dict[str, Instruction]]:
    computations: dict[str, dict[str, Instruction]] = {}
    for line in text.splitlines():
        if header := re.match(r"(ENTRY )?%(\S+) .*\{$", line):
            current = computations["ENTRY" if header[1] else header[2]] = {}
        elif found := INSTRUCTION.match(line):
            name, shape, op, operands, rest = found.groups()
            current[name] = Instruction(name, _size(shape), op, re.findall(r"%([^\s,]+)", operands), rest)
    return computations


def _touched(body: dict[str, Instruction], name: str) -> int:
    """Bytes read of a fusion's array: only the part taken, if it is just sliced or updated in place."""
    total = 0
    for user in body.values():
        if name not in user.operands:
            continue
        first = user.operands[0] == name
        if user.op == "bitcast":
            total += _touched(body, user.name)
        elif first and user.op in ("gather", "dynamic-slice", "slice"):
            total += user.size
        elif not (first and user.op in ("scatter", "dynamic-update-slice")):
            return body[name].size
    return min(total, body[name].size)


def _fusion_bytes(fusion: Instruction, body: dict[str, Instruction]) -> int:
    read = sum(_touched(body, i.name) for i in body.values() if i.op == "parameter")
    root = list(body.values())[-1]
    while root.op == "bitcast":
        root = body[root.operands[0]]
    update = {"dynamic-update-slice": 1, "scatter": -1}.get(root.op)
    return read + (body[root.operands[update]].size if update else fusion.size)


def kernels(text: str, passes: float = 1) -> Iterator[Kernel]:
    """A loop of unknown length counts as `passes` passes, and a conditional as all its branches."""
    computations = _parse(text)

    def walk(name: str, times: float) -> Iterator[Kernel]:
        here = computations[name]
        for i in here.values():
            called = re.findall(
                r"%([^\s,}]+)", i.rest.split(", metadata")[0].split("control-predecessors")[0]
            )
            if i.op in ("while", "call", "conditional"):
                trips = re.search(r'known_trip_count":\{"n":"(\d+)', i.rest)
                for inner in called[-1:] if i.op == "while" else called:
                    yield from walk(
                        inner, times * (int(trips[1]) if trips else passes if i.op == "while" else 1)
                    )
            elif i.op == "fusion":
                yield Kernel(i.name, times, _fusion_bytes(i, computations[called[0]]))
            elif i.op not in FREE and not i.op.endswith("-done"):
                yield Kernel(i.name, times, i.size + sum(here[operand].size for operand in i.operands))

    return walk("ENTRY", 1)
