"""The viewer, in a notebook or as a file."""

from __future__ import annotations

import html
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Page:
    """The page of `clarmor view`. A notebook shows it in a frame of its own."""

    #: The whole page, which needs no network.
    html: str = field(repr=False)
    #: Of the frame, in pixels.
    height: int = 640

    def _repr_html_(self) -> str:
        style = f"width: 100%; height: {int(self.height)}px; border: 0"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'
