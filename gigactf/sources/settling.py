"""What holds for every format, once its reader is open: the user's options, and what the header leaves to us."""

from __future__ import annotations

from gigactf.sources.base import Series
from gigactf.sources.masked import ValuesByBand
from gigactf.sources.options import Options
from gigactf.sources.reader import Reader
from gigactf.sources.series import choose_series
from gigactf.sources.turned import upright


def settle(reader: Reader, options: Options) -> Reader:
    header = reader.header
    if not header.series and options.series is not None:
        choose_series([Series("", header.levels[0].shape)], options.series)  # refuses any but the only one
    if header.palette is not None and len(header.roles) - header.roles.count("alpha") > 1:
        # A colour table on one of several channels is for display.
        header.palette = None
        header.roles = tuple("band 1" if role == "palette index" else role for role in header.roles)
        header.rules |= {"channels, not palette"}
    if options.nodata is not None:
        header.nodata = None if isinstance(options.nodata, str) else options.nodata
        header.band_nodata = header.nodata_colour = ()
    if header.band_nodata or header.nodata_colour:
        reader = ValuesByBand(reader)
    return upright(reader)
