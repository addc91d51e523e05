"""Colours that readers with red-green colour blindness can tell apart."""

import colorsys
from collections.abc import Sequence

from sclabel._results.colors import UNKNOWN_COLOR
from sclabel._results.keys import UNKNOWN

# Okabe and Ito's colours, then some of Paul Tol's muted ones.
_BASE = "0072b2 e69f00 009e73 cc79a7 56b4e9 d55e00 332288 882255 ddcc77 117733 aa4499 999933"
_LIGHTNESS = (0, 0.2, -0.12, 0.32, 0.1, -0.2)
"""What each further round through the colours adds."""


def distinct_colors(names: Sequence[str]) -> dict[str, str]:
    """Return a colour for each name, the most distinct first, and grey for Unknown."""
    return {name: _color(at) for at, name in enumerate(names)} | {UNKNOWN: UNKNOWN_COLOR}


def _color(position: int) -> str:
    base = _BASE.split()
    turn, at = divmod(position, len(base))
    hue, lightness, saturation = colorsys.rgb_to_hls(*(byte / 255 for byte in bytes.fromhex(base[at])))
    lightness = min(max(lightness + _LIGHTNESS[turn % len(_LIGHTNESS)], 0.12), 0.85)
    rgb = colorsys.hls_to_rgb((hue + 0.045 * turn) % 1, lightness, saturation * (0.75 if turn else 1))
    return "#" + bytes(round(255 * channel) for channel in rgb).hex()
