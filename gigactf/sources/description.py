"""What `gigactf info` shows."""

from __future__ import annotations

from typing import Any

from gigactf.sources.base import Source
from gigactf.sources.units import format_length

AREA = "{width:,} x {height:,} pixels, from x={x:,}, y={y:,}"


def describe(source: Source) -> dict[str, Any]:
    """Plain JSON values. The pixel size is in metres."""
    info, geo, area = source.info, source.info.geo, source.info.scanned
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
        "band_names": list(info.band_names),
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
        "series": [{"name": name, "width": shape[1], "height": shape[0]} for name, shape in info.series],
        "chosen_series": info.chosen_series,
        "scanned_area": area and {"x": area.x0, "y": area.y0, "width": area.shape[1], "height": area.shape[0]},
        "notes": list(info.notes),
    }


def describe_in_words(source: Source) -> str:
    facts = describe(source)
    rows = {
        "format": facts["format"] + (", in strips" if facts["striped"] else ""),
        "size": "{width:,} x {height:,} pixels".format(**facts),
        **({"scanned area": AREA.format(**facts["scanned_area"])} if facts["scanned_area"] else {}),
        "bands": f"{len(facts['bands'])} of {facts['dtype']}: {', '.join(facts['bands'])}",
        **({"band names": ", ".join(facts["band_names"])} if facts["band_names"] not in ([], facts["bands"]) else {}),
        "pixel size": format_length(facts["pixel_size"]) if facts["pixel_size"] else "unknown",
        "CRS": facts["crs"] or "none",
        **({"control points": facts["control_points"]} if facts["control_points"] else {}),
        "no-data": facts["nodata"] or "none",
        **facts["details"],
    }
    for number, level in enumerate(facts["levels"]):
        rows[f"level {number}"] = "{width:,} x {height:,}, {downsample:.5g}x".format(**level)
    for number, series in enumerate(source.info.series):
        rows[f"series {number}"] = f"{series} (read)" if number == facts["chosen_series"] else str(series)
    width, lines = max(map(len, rows)), [*rows.items(), *(("note", note) for note in facts["notes"])]
    return "\n".join([source.name, *(f"  {label:{width}}  {value}" for label, value in lines)])
