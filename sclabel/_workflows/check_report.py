"""What the input check found, for a terminal and for Jupyter."""

import html
import textwrap
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

_TYPES_SHOWN = 40


@dataclass(repr=False, eq=False)
class Report:
    """What :func:`sclabel.pp.check` returns."""

    facts: dict[str, Any]
    """The matrix, scale, identifiers and overlap, as far as the check got."""
    types: pd.DataFrame | None = None
    """For each type, how many of its markers the data has and, from a reference, its number of cells."""
    notes: list[str] = field(default_factory=list)
    """What a run would say or warn of."""
    problem: str | None = None
    """Why a run would be refused."""

    @property
    def ok(self) -> bool:
        """Whether a run would go ahead."""
        return self.problem is None

    def __repr__(self) -> str:
        width = max(map(len, self.facts))
        parts = [textwrap.fill(self._headline(), 100)]
        parts.append("\n".join(f"  {name:<{width}}  {value}" for name, value in self._texts().items()))
        if self.types is not None:
            parts.append(textwrap.indent(self._worst_first(self.types).to_string(max_rows=_TYPES_SHOWN), "  "))
        parts += [textwrap.fill(note, 100, initial_indent="- ", subsequent_indent="  ") for note in self.notes]
        return "\n\n".join(parts)

    def _repr_html_(self) -> str:
        tables = pd.Series(self._texts()).to_frame().to_html(header=False)
        if self.types is not None:
            tables += self._worst_first(self.types).to_html(max_rows=_TYPES_SHOWN)
        notes = "".join(f"<li>{html.escape(note)}</li>" for note in self.notes)
        body = f"<p><b>{html.escape(self._headline())}</b></p>{tables}<ul>{notes}</ul>"
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'  # Dollar signs in names are not mathematics.

    def _headline(self) -> str:
        return "Ready to label." if self.ok else f"Would be refused: {self.problem}"

    def _texts(self) -> dict[str, str]:
        return {name: f"{value:,}" if type(value) is int else str(value) for name, value in self.facts.items()}

    @staticmethod
    def _worst_first(types: pd.DataFrame) -> pd.DataFrame:
        return types.sort_values("markers found", kind="stable")
