"""Rows of values, shown in aligned columns."""

from __future__ import annotations

import html
from dataclasses import dataclass
from itertools import zip_longest


@dataclass(frozen=True, repr=False)
class TableView:
    """Cells as plain text. The header may be empty."""

    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]

    def __repr__(self) -> str:
        from rich.cells import cell_len, set_cell_size

        columns = zip_longest(self.header, *self.rows, fillvalue="")
        widths = [max(map(cell_len, column)) for column in columns]
        heading = [self.header, tuple("─" * width for width in widths)] if self.header else []
        return "\n".join(
            "  ".join(map(set_cell_size, row, widths)).rstrip() for row in [*heading, *self.rows]
        )

    def _repr_html_(self) -> str:
        def row(tag: str, cells: tuple[str, ...]) -> str:
            return f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in cells)}</tr>"

        # The classes keep a notebook from typesetting what stands between dollar signs.
        return (
            '<table class="tex2jax_ignore mathjax_ignore">'
            f"<thead>{row('th', self.header)}</thead>"
            f"<tbody>{''.join(row('td', cells) for cells in self.rows)}</tbody></table>"
        )
