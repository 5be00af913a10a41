"""Figures as files and as data URLs."""

import base64
import io
from pathlib import Path

from matplotlib.figure import Figure

from sarl_bench.files import write_atomically


def _render(figure: Figure, kind: str) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format=kind, dpi=130)
    return content.getvalue()


def save(figure: Figure, path: Path) -> None:
    """As SVG or PDF if the name says so, else as PNG."""
    kind = path.suffix.lower()[1:]
    write_atomically(path, _render(figure, kind if kind in ("svg", "pdf") else "png"))


def data_url(figure: Figure) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(_render(figure, "svg")).decode()
