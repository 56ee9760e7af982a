"""The numbers that a schema permits."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import count

from mcpeak.values import Json, JsonObject

Number = int | float
_INSIDE = Fraction(1, 1000)


def is_number(value: Json) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))


class Range:
    """`low` and `high` are the least and greatest values to send, or None where there is no end."""

    def __init__(self, parts: Iterable[JsonObject], *, integer: bool) -> None:
        self.integer = integer
        self._step = Fraction(1) if integer else None
        lows: list[tuple[Fraction, bool]] = []
        highs: list[tuple[Fraction, bool]] = []
        for part in parts:
            lows.extend(_bounds(part, "minimum", "exclusiveMinimum", 1))
            highs.extend(_bounds(part, "maximum", "exclusiveMaximum", -1))
            if is_number(part.get("multipleOf")) and part["multipleOf"] > 0:
                self._step = _common_multiple(self._step, _exact(part["multipleOf"]))
        # An upper bound is kept negated, so that one piece of logic serves both ends.
        self._lower, self._upper = max(lows, default=None), max(highs, default=None)
        self._span = -self._upper[0] - self._lower[0] if self._lower and self._upper else None
        self.low = self._inside(self._lower, 1, _INSIDE)
        self.high = self._inside(self._upper, -1, _INSIDE)
        self.step: Number = 1 if self._step is None else _number(self._step)
        self.continuous = self._step is None

    @property
    def empty(self) -> bool:
        if self._span == 0 and self._lower and self._upper and (self._lower[1] or self._upper[1]):
            return True
        return self.low is not None and self.high is not None and self.low > self.high

    def plain(self) -> Number:
        ends = (
            self._inside(self._lower, 1, Fraction(1)),
            self._inside(self._upper, -1, Fraction(1)),
        )
        # Generators write the limits of a machine integer for a field that has none of its own.
        own = [end for end in ends if end is not None and abs(end) < 2**31 - 1]
        return own[0] if own else self.nearest(0)

    def nearest(self, value: Number) -> Number:
        if self._step is not None and not (self.step == 1 and type(value) is int):
            value = _number(round(_exact(value) / self._step) * self._step)
        if self.low is not None and value < self.low:
            return self.low
        return self.high if self.high is not None and value > self.high else value

    def walk(self) -> Iterator[Number]:
        """Distinct values, outward from the plain one."""
        start = _exact(self.plain())
        step = self._step or (self._span / 128 if self._span and self._span < 16 else Fraction(1))
        yield _number(start)
        for distance in count(1):
            pair = [_number(start + sign * distance * step) for sign in (1, -1)]
            inside = [value for value in pair if self.nearest(value) == value]
            if not inside:
                return
            yield from inside

    def past(self, sign: int) -> Number | None:
        """The value one step below the range (-1) or above it (1)."""
        bound, end = (self._upper, self.high) if sign > 0 else (self._lower, self.low)
        if bound is None or end is None:
            return None
        if self._step is None and bound[1]:
            return _number(-sign * bound[0])
        return _number(_exact(end) + sign * (self._step or 1))

    def _inside(
        self, bound: tuple[Fraction, bool] | None, sign: int, gap: Fraction
    ) -> Number | None:
        if bound is None:
            return None
        edge, exclusive = bound
        if self._step is not None:
            steps = edge // self._step + 1 if exclusive else math.ceil(edge / self._step)
            return _number(sign * steps * self._step)
        if exclusive:
            overshoots = self._span is not None and 0 < self._span <= gap * (1 if gap == 1 else 2)
            edge += self._span / 2 if overshoots and self._span else gap
        return _number(sign * edge)


def _bounds(
    part: JsonObject, closed: str, open_: str, sign: int
) -> Iterator[tuple[Fraction, bool]]:
    if is_number(part.get(closed)):
        yield sign * _exact(part[closed]), part.get(open_) is True
    if is_number(part.get(open_)):
        yield sign * _exact(part[open_]), True


def _common_multiple(left: Fraction | None, right: Fraction) -> Fraction:
    if left is None:
        return right
    numerator = math.lcm(left.numerator, right.numerator)
    return Fraction(numerator, math.gcd(left.denominator, right.denominator))


def _exact(value: Number) -> Fraction:
    """The decimal that the author wrote, so that 0.1 is one tenth."""
    return Fraction(value) if type(value) is int else Fraction(repr(value))


def _number(value: Fraction) -> Number:
    return round(value) if value.denominator == 1 or abs(value) > 2**53 else float(value)
