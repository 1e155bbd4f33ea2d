"""How the report, the tables and the viewer put a result's figures."""

from typing import Any

UNFAMILIAR = 0.1  # the share of an image from which it is flagged


def model_name(summary: dict[str, Any]) -> str:
    """A prefix keeps a spreadsheet from reading it as a number."""
    return f"m{summary['model']['fingerprint'][:8]}"


def format_area(square_metres: float | None) -> str:
    if square_metres is None:
        return ""
    unit, factor = ("mm²", 1e6) if square_metres < 0.01 else ("m²", 1) if square_metres < 1e4 else ("ha", 1e-4)
    value = square_metres * factor
    return "0" if not value else f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def format_share(fraction: float | None) -> str:
    if fraction is None:
        return ""
    return "<0.1%" if 0 < fraction < 0.0005 else f"{fraction:.1%}"
