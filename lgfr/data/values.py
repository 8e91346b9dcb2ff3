"""Ids, ratings and times, from the many ways in which files write them."""

import re
import warnings
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser as date_parser

from lgfr.errors import LgfrError

TIME = pa.timestamp("us", "UTC")
USUAL_SCALES = ((1.0, 5.0), (0.0, 5.0), (1.0, 10.0), (0.0, 10.0), (0.0, 100.0))
Scale = tuple[float, float]

_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?$"
_NUMERIC_DATE = re.compile(r"\s*(\d{1,2})([/.-])(\d{1,2})\2(\d{4}|\d{2})\b")
_SERIAL_1970, _SERIAL_2100 = 25_569, 73_051  # spreadsheets count days from the end of 1899
_YEAR_2100 = 4_102_444_800e6
_NO_VALUE = pa.array(["", "null", "none", "nan", "nat", "na", "n/a", "-", "\\n"])


def as_text(column: pa.Array) -> pa.Array:
    if pa.types.is_floating(column.type):  # a table with gaps turns the id 7 into 7.0
        whole = [int(v) if v.is_integer() else v for v in column.fill_null(np.nan).to_pylist()]
        return pa.array([None if v != v else str(v) for v in whole], pa.string())
    if pa.types.is_nested(column.type):
        raise LgfrError(f"A column of {column.type} cannot be read as text. Check --columns.")
    return column.cast(pa.string())


def parse_ids(column: pa.Array) -> pa.Array:
    """Ids as text, so that 7 and "7" are one id and "007" another. A blank id is null."""
    ids = pc.utf8_trim_whitespace(as_text(column))
    return pc.if_else(pc.equal(ids, ""), None, ids)


def parse_numbers(column: pa.Array) -> np.ndarray:
    """Floats, with NaN for whatever is not a number. A decimal comma is read as a point."""
    if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
        text = pc.utf8_normalize(as_text(column), "NFKC")  # full-width digits become plain ones
        text = pc.replace_substring(pc.utf8_trim_whitespace(text), ",", ".")
        column = pc.if_else(pc.match_substring_regex(text, _NUMBER), text, None)
    return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def is_blank(texts: pa.Array) -> np.ndarray:
    """Null, empty, or one of the words with which files say so."""
    lowered = pc.utf8_lower(pc.utf8_trim_whitespace(texts)).fill_null("")
    return pc.is_in(lowered, _NO_VALUE).to_numpy(zero_copy_only=False)


def on_scale(ratings: np.ndarray, scale: Scale) -> np.ndarray:
    return (ratings >= scale[0]) & (ratings <= scale[1])


def parse_scale(text: str) -> Scale:
    match = re.fullmatch(r"\s*(-?\d+\.?\d*)\s*(?:-|\.\.|to)\s*(-?\d+\.?\d*)\s*", text)
    if not match or float(match[1]) >= float(match[2]):
        raise LgfrError(f"--rating-scale cannot be '{text}'. Write LOW-HIGH, such as 1-10.")
    return float(match[1]), float(match[2])


def format_scale(scale: Scale) -> str:
    return f"{scale[0]:g}-{scale[1]:g}"


def parse_times(column: pa.Array, date_order: str) -> tuple[pa.Array, int, list[str]]:
    """Times in UTC, how many given ones became null, and those that are no times at all."""
    unreadable: list[str] = []
    if pa.types.is_temporal(column.type):
        times = column.cast(pa.timestamp("us"), safe=False).cast(pa.int64())
        micros = times.to_numpy(zero_copy_only=False).astype(float)
    else:
        counts = parse_numbers(column)
        micros = (
            (counts - _SERIAL_1970) * 86_400e6
            if date_order == "serial"
            else _count_to_micros(counts)
        )
        if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
            text = pc.utf8_trim_whitespace(as_text(column)).fill_null("")
            rows = np.flatnonzero(np.isnan(micros) & ~is_blank(text))
            dates = text.take(rows).to_numpy(zero_copy_only=False)
            micros[rows] = _dates_to_micros(dates, date_order)
            unreadable = dates[np.isnan(micros[rows])].tolist()
    possible = (micros > 0) & (micros < _YEAR_2100)
    nulled = int((~possible & ~np.isnan(micros)).sum()) + len(unreadable)
    times = pa.array(np.where(possible, micros, 0).round().astype(np.int64), mask=~possible)
    return times.cast(TIME), nulled, unreadable


def detect_date_order(column: pa.Array) -> str:
    """'dmy' or 'mdy' if some date in the sample, such as 25/01/2024, shows which.

    'serial' if all its times are a spreadsheet's day numbers; else 'auto'.
    """
    if not pa.types.is_temporal(column.type):
        counts = parse_numbers(column)[~is_blank(as_text(column))]
        if len(counts) and on_scale(counts, (_SERIAL_1970, _SERIAL_2100)).all():
            return "serial"
    if not pa.types.is_string(column.type):
        return "auto"
    orders = set()
    for match in filter(None, map(_NUMERIC_DATE.match, pc.unique(column).drop_null().to_pylist())):
        if int(match[1]) > 12 or match[2] == ".":
            orders.add("dmy")
        elif int(match[3]) > 12:
            orders.add("mdy")
    return orders.pop() if len(orders) == 1 else "auto"


def _count_to_micros(counts: np.ndarray) -> np.ndarray:
    """Seconds, milli-, micro- or nanoseconds since 1970, told apart by size; or 20240131."""
    units = np.select([counts < 1e11, counts < 1e14, counts < 1e17], [1e6, 1e3, 1], 1e-3)
    micros = counts * units
    for row in np.flatnonzero((counts > 19_700_000) & (counts < 21_000_000)):
        micros[row] = np.nan_to_num(_written_date(f"{counts[row]:.0f}", "auto"), nan=-1)
    return micros


def _dates_to_micros(dates: np.ndarray, date_order: str) -> np.ndarray:
    iso = pd.to_datetime(dates, format="ISO8601", utc=True, errors="coerce")
    micros = np.where(iso.isna(), np.nan, iso.as_unit("us").asi8)
    for row in np.flatnonzero(iso.isna()):
        micros[row] = _written_date(dates[row][:100], date_order)
    return micros


@lru_cache(maxsize=1 << 16)
def _written_date(text: str, date_order: str) -> float:
    numeric = _NUMERIC_DATE.match(text)
    if numeric and date_order not in ("dmy", "mdy"):
        first, second = int(numeric[1]), int(numeric[3])
        if first != second and max(first, second) <= 12:
            raise LgfrError(
                f"The date '{text}' could have its day or its month first. "
                "Say which with --date-order dmy or --date-order mdy."
            )
    try:
        # The default year marks a text without one as unreadable; a zone's name is not guessed.
        with warnings.catch_warnings(action="ignore"):
            parsed = date_parser.parse(
                text,
                default=datetime(4, 1, 1),
                dayfirst=bool(numeric) and date_order == "dmy",
                tzinfos=lambda _name, offset: offset or 0,
            )
        return (
            np.nan
            if parsed.year == 4
            else parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp() * 1e6
        )
    except ValueError, ArithmeticError:
        return np.nan
