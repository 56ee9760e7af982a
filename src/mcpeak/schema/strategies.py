"""The value generator as a Hypothesis strategy. The only module that imports Hypothesis."""

from __future__ import annotations

from hypothesis import strategies as st

from mcpeak.schema.inputs import Inputs
from mcpeak.values import Json


def from_schema(schema: Json) -> st.SearchStrategy[Json]:
    """Valid, harmless values. Raises SchemaError where there are none."""
    inputs = Inputs(schema)

    @st.composite
    def values(draw: st.DrawFn) -> Json:
        return inputs.drawn(lambda lo, hi: draw(st.integers(lo, hi)))

    return values()
