"""The builds that the user can choose from, in the user's language."""

from __future__ import annotations

from ..resources import tr
from .builds import FITTING, FROM_INDEX, NO_LEARNING, torch_build
from .systems import CPU, System


def choices(system: System) -> dict[str, str]:
    """Return the titles of what can be set up on a `system`, by choice: one for each different build."""
    fitting = torch_build(system, FITTING)
    titles = {FITTING: tr("With learning")}
    if fitting != CPU:
        titles = {FITTING: tr("With learning, on the GPU"), CPU: tr("With learning, on the CPU")}
    if system.index_build not in (fitting, CPU):
        titles[FROM_INDEX] = tr("With learning, if PyTorch's site is blocked")
    return {**titles, NO_LEARNING: tr("Without learning, for now")}
