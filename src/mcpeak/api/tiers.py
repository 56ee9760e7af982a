"""What each tier of `check` means. An option that the user has set stands."""

from __future__ import annotations

from msgspec import Struct
from msgspec.structs import replace

from mcpeak.options.check import CheckOptions
from mcpeak.options.eval import EvalOptions
from mcpeak.options.fuzz import FuzzOptions
from mcpeak.options.settings import Settings, Severity
from mcpeak.probing.policy import hint
from mcpeak.report.text import names
from mcpeak.values import JsonObject


class Tier(Struct, frozen=True, kw_only=True):
    """The layers that `warn` have no finding above `low`. `examples` of None is fuzz's default."""

    examples: int | None
    warn: tuple[str, ...]
    frames: bool = False
    revisions: tuple[str, ...] = ()
    min_accuracy: float | None = None


TIERS = {
    1: Tier(examples=10, warn=("conform", "lint")),
    2: Tier(examples=None, warn=("eval",)),
    3: Tier(examples=500, warn=(), frames=True, revisions=("all",), min_accuracy=0.8),
}


def settings_at_tier(settings: Settings) -> Settings:
    tier = TIERS[settings.of(CheckOptions).tier]
    fuzz, evals = settings.of(FuzzOptions), settings.of(EvalOptions)
    if evals.min_accuracy is None and evals.baseline is None:
        evals = replace(evals, min_accuracy=tier.min_accuracy)
    fuzz = replace(
        fuzz, examples=fuzz.examples or tier.examples, frames=fuzz.frames and tier.frames
    )
    revisions = settings.spec_version or tier.revisions
    return replace(settings, spec_version=revisions).including(fuzz, evals)


def ceilings_of(settings: Settings) -> dict[str, Severity]:
    return dict.fromkeys(TIERS[settings.of(CheckOptions).tier].warn, "low")


def tier_advice(tools: list[JsonObject], settings: Settings) -> list[str]:
    kinds = {
        "may have side effects": [t["name"] for t in tools if not hint(t, "readOnlyHint")],
        "may bring in outside content": [t["name"] for t in tools if hint(t, "openWorldHint")],
    }
    reasons = [f"{names(found, 3)} {kind}" for kind, found in kinds.items() if found]
    if not reasons or settings.of(CheckOptions).tier == 3:
        return []
    return [f"This server belongs in tier 3 (--tier 3): {'; '.join(reasons)}."]
