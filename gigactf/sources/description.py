"""What `gigactf info` shows."""

from __future__ import annotations

from typing import Any

from gigactf.sources.base import Source
from gigactf.sources.units import format_length


def describe(source: Source) -> dict[str, Any]:
    """Plain JSON values. The pixel size is in metres."""
    info, geo = source.info, source.info.geo
    crs = None
    if geo and geo.crs:
        from gigactf.sources.ground import crs_name

        crs = crs_name(geo.crs)
    return {
        "name": source.name,
        "format": info.format,
        "width": source.shape[1],
        "height": source.shape[0],
        "dtype": info.dtype.name,
        "bands": list(info.bands),
        "levels": [
            {
                "width": shape[1],
                "height": shape[0],
                "downsample": scale[1],
                "tile_width": tile[1],
                "tile_height": tile[0],
            }
            for shape, scale, tile in info.levels
        ],
        "pixel_size": info.pixel_size,
        "crs": crs,
        "transform": list(geo.transform) if geo and geo.transform else None,
        "control_points": len(geo.gcps) if geo else 0,
        "nodata": info.nodata,
        "striped": info.striped,
        "details": dict(info.details),
    }


def describe_in_words(source: Source) -> str:
    facts = describe(source)
    rows = {
        "format": facts["format"] + (", in strips" if facts["striped"] else ""),
        "size": "{width:,} x {height:,} pixels".format(**facts),
        "bands": f"{len(facts['bands'])} of {facts['dtype']}: {', '.join(facts['bands'])}",
        "pixel size": format_length(facts["pixel_size"]) if facts["pixel_size"] else "unknown",
        "CRS": facts["crs"] or "none",
        **({"control points": facts["control_points"]} if facts["control_points"] else {}),
        "no-data": facts["nodata"] or "none",
        **facts["details"],
    }
    for number, level in enumerate(facts["levels"]):
        rows[f"level {number}"] = "{width:,} x {height:,}, {downsample:.5g}x".format(**level)
    width = max(map(len, rows))
    return "\n".join([source.name, *(f"  {label:{width}}  {value}" for label, value in rows.items())])
