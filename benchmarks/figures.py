"""What a row yields: lines of the main table, and summaries of its own."""

from dataclasses import dataclass

HEADER = "| Work | Ours | Beside | Ratio | Target | Result |\n|-|-|-|-|-|-|"


@dataclass(frozen=True)
class Figure:
    """A line. Its target bounds `ours / theirs`, or `ours` where there is no other figure."""

    work: str
    ours: float
    unit: str
    beside: str = ""
    theirs: float | None = None
    at_most: float | None = None
    at_least: float | None = None

    @property
    def value(self) -> float:
        return self.ours if self.theirs is None else self.ours / self.theirs

    @property
    def met(self) -> bool:
        low_enough = self.at_most is None or self.value <= self.at_most
        return low_enough and (self.at_least is None or self.value >= self.at_least)

    def __str__(self) -> str:
        alone = self.theirs is None
        bounds = [("≥", self.at_least), ("≤", self.at_most)]
        unit = f" {self.unit}" if alone else ""
        target = ", ".join(f"{sign} {bound:g}{unit}" for sign, bound in bounds if bound is not None)
        cells = [
            self.work,
            self._amount(self.ours),
            "" if self.theirs is None else f"{self.beside}: {self._amount(self.theirs)}",
            "" if alone else f"{self.value:.2f}",
            target,
            target and ("met" if self.met else "**missed**"),
        ]
        return _line(cells)

    def _amount(self, number: float) -> str:
        return f"{number:,.0f} {self.unit}" if number >= 100 else f"{number:.3g} {self.unit}"


@dataclass(frozen=True)
class Grid:
    """A table that is printed after the main one."""

    columns: list[str]
    rows: list[list[str]]

    def __str__(self) -> str:
        rule = "|-" * len(self.columns) + "|"
        return "\n".join([_line(self.columns), rule, *map(_line, self.rows)])


def _line(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"
