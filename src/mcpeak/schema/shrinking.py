"""Reduces a failing input until no single step makes it smaller and still failing.

A candidate that fails may cost a restart of the server, and one that passes costs a call. So the
smallest candidates come first: few of them fail, and the first that does is close to the end.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable, Iterator
from itertools import islice

from mcpeak.schema.editing import leaves, replaced, without
from mcpeak.schema.harmless import PLAIN, framed
from mcpeak.schema.ranges import is_number
from mcpeak.schema.shapes import Node, Shape, Space
from mcpeak.values import Json, JsonPath, encode

_ROUND = (20, 32, 50, 64, 128, 200, 255, 500, 512, 1024, 4096, 2**16, 2**20, 2**31 - 1, 2**32)
# Where programs draw their lines, and one past each.
_LIMITS = sorted(
    {*range(13)}
    | {line + past for line in (*_ROUND, *(10**n for n in range(2, 10)), 2**53) for past in (0, 1)}
)
_VAST = (1e18, 1e21, 1e50, 1e100, 1e155, 1e200, 1e300)
_GRID = 8


async def shrink(
    schema: Json,
    value: Json,
    still_fails: Callable[[Json], Awaitable[bool]],
    *,
    valid: bool = True,
    budget: int = 300,
    failures: int = 300,
) -> Json:
    """Candidates stay harmless, and either valid or invalid in no new way, as `valid` says.

    `budget` counts the calls of `still_fails`, and `failures` those of them that say yes.
    """
    space = Space(schema)
    faults = set() if valid else _faults(space, value)
    formats_hold = valid and space.root.accepts(value)

    def admits(candidate: Json) -> bool:
        if space.validator.is_valid(candidate):
            return valid and (not formats_hold or space.root.accepts(candidate))
        return not valid and _faults(space, candidate) <= faults

    tried = {hash(encode(value))}
    for _ in range(failures):
        for candidate in _candidates(space.root, value):
            if (key := hash(encode(candidate))) in tried or not admits(candidate):
                continue
            if len(tried) > budget:
                return value
            tried.add(key)
            if await still_fails(candidate):
                value = candidate
                break
        else:
            break
    return value


def _faults(space: Space, value: Json) -> set[Hashable]:
    return {
        (each.keyword, *(step for step in each.path if isinstance(step, str)))
        for each in space.validator.violations(value)
    }


def _candidates(root: Node, value: Json) -> Iterator[Json]:
    least = _least(root, value)
    yield least
    if isinstance(value, dict):
        # Most faults need one field, or two.
        yield from ({**least, name: held} for name, held in islice(value.items(), 30))
    twins: dict[Hashable, list[JsonPath]] = defaultdict(list)
    for path, leaf in islice(leaves(value), 50):
        if isinstance(leaf, str) or is_number(leaf):
            twins[leaf].append(path)
    for leaf, paths in twins.items():
        nodes = [_node_at(root, value, path) for path in paths] if len(paths) > 1 else []
        if nodes and not any(shape.guarded for node in nodes for shape in node.shapes):
            for smaller in islice(_smaller(nodes[0], leaf), 20):
                together = value
                for path in paths:
                    together = replaced(together, path, smaller)
                yield together
    yield from _smaller(root, value)


def _inner(node: Node, holder: Json, step: str | int) -> Node:
    shape = node.shape_of(holder)
    if isinstance(step, int):
        return shape.item(step) if shape else node
    return shape.field(step) if shape else node.space.node([], step, node.kind)


def _node_at(node: Node, value: Json, path: JsonPath) -> Node:
    for step in path:
        node, value = _inner(node, value, step), value[step]
    return node


def _least(node: Node, value: Json) -> Json:
    """The end of all shrinking, in one step."""
    shape = node.shape_of(value)
    if shape is None or node.must_send:
        return value
    if shape.enum is None and isinstance(value, dict):
        kept = [name for name in value if name in shape.needed]
        return {name: _least(shape.field(name), value[name]) for name in kept}
    if shape.enum is None and isinstance(value, list):
        items = value[: shape.min_size]
        return items if shape.unique else [_least(shape.item(n), v) for n, v in enumerate(items)]
    return next(filter(node.accepts, islice(_smaller(node, value), 4)), value)


def _smaller(node: Node, value: Json) -> Iterator[Json]:
    shape = node.shape_of(value)
    if isinstance(value, dict):
        if shape or not node.must_send:
            yield from _smaller_objects(node, shape, value)
    elif isinstance(value, list):
        yield from (cut for cut in _cuts(value) if cut or not node.must_send)
        if len(value) > 2:
            yield [_least(_inner(node, value, at), item) for at, item in enumerate(value)]
        for at, item in enumerate(value[:20]):
            for smaller in _smaller(_inner(node, value, at), item):
                yield replaced(value, (at,), smaller)
    elif shape and shape.enum is not None and value in shape.options:
        yield from shape.options[: min(3, shape.options.index(value))]
    elif isinstance(value, str):
        yield from _smaller_strings(node, shape, value)
    elif value is True:
        yield False
    elif is_number(value):
        yield from (each for each in _lesser(shape, value) if not shape or shape.permits(each))


def _smaller_objects(node: Node, shape: Shape | None, fields: Json) -> Iterator[Json]:
    kept = shape.always if shape else ()
    # A tree gives way to one of its own branches, the deepest first.
    branches = [*islice(_branches(fields, set(fields)), 100)]
    yield from (each for each in reversed(branches) if not shape or shape.permits(each))
    yield from (without(fields, name) for name in fields if name not in kept)
    for name, held in fields.items():
        for smaller in _smaller(_inner(node, fields, name), held):
            yield {**fields, name: smaller}


def _branches(value: Json, names: set[str]) -> Iterator[Json]:
    for held in value.values() if isinstance(value, dict) else value[:5]:
        if isinstance(held, dict) and held and names.issuperset(held):
            yield held
        if isinstance(held, dict | list):
            yield from _branches(held, names)


def _smaller_strings(node: Node, shape: Shape | None, text: str) -> Iterator[str]:
    if shape and shape.guarded:
        # Cutting into a host or the start of a path could turn it into a real one.
        plain, frame = PLAIN[shape.kind][0], framed(shape.kind, "")
        if shape.enum is None and len(text) >= len(plain):
            yield plain
        if text.startswith(frame):
            cuts = (frame + cut for cut in _cuts(text.removeprefix(frame)) if cut)
            yield from filter(shape.permits, cuts)
    elif not any(each.guarded for each in node.shapes):
        least = shape.min_size if shape else 0
        words = [word for word in ("a" * least, "a") if (len(word), word) < (len(text), text)]
        yield from (each for each in words if not shape or shape.permits(each))
        yield from (cut for cut in _cuts(text) if not shape or shape.permits(cut))
        if 1 < len(text) <= 100 and text.strip("a"):
            yield "a" * len(text)


def _cuts(items: Json) -> Iterator[Json]:
    """Shorter strings or lists: nothing, one part, a start, then all but a part."""
    size = len(items)
    if not size:
        return
    yield items[:0]
    for width in range(1, min(size, 3)):
        yield from (items[at : at + width] for at in (*range(min(size - width, 16)), size - width))
    yield from (items[:length] for length in _below(size))
    yield from (items[-length:] for length in _below(size) if length)
    if size <= 32:
        yield from (items[:at] + items[at + 1 :] for at in range(size))


def _below(top: int) -> Iterator[int]:
    """Numbers under `top`: the likely limits, then ever finer grids that close in on it."""
    yield from (limit for limit in _LIMITS if limit < top)
    step = _GRID ** (top.bit_length() // 3)
    while step:
        last = (top - 1) // step * step
        yield from range(max(0, last - step * (_GRID - 1)), top, step)
        step //= _GRID


def _lesser(shape: Shape | None, number: float) -> Iterator[float]:
    sign, size = (1 if number > 0 else -1), abs(number)
    nearest = shape.range.nearest(0) if shape and not shape.range.empty else 0
    if abs(nearest) < size:
        yield nearest
    if number <= -1:
        yield 1
    whole = int(size)
    if whole != size:
        yield from (each for each in (sign * whole, sign * 0.5) if abs(each) < size)
    elif size > 2**64:
        vast = [each if type(number) is float else int(each) for each in _VAST if each < size]
        yield from (sign * each for each in (*_LIMITS, *vast))
    elif size:
        yield from (sign * each for each in _below(whole))
