"""Numbers as people write them: 1,234.50, 1.234,50 €, ($12), 7%, 1 000."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cplcore.arrays import Floats, Mask
from cplcore.tables.cells import GAP, Cells, Samples, count_of, matches
from cplcore.tables.findings import Findings, Question

_SPACES = r" \x{a0}\x{2009}\x{202f}"
_MINUS = r"\-−–"
_CODES = "USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|CNY|SEK|NOK|DKK|PLN"
_SIDE = r"(?i:[DC]R\.?)"  # debit or credit
CURRENCY = rf"(?:[A-Z]{{0,2}}\p{{Sc}}|{_CODES}|kr\.?|zł|Kč|R[sS]\.?)"
# Without a space, letters after digits are more often a label, as in seat 12A.
_UNIT = rf"[{_SPACES}][\pL°][\pL/²³]{{0,5}}|[kmµ]?g|[kcmµ]?m|m?l|ms|min|°[CF]?|kWh?|Hz"
_OTHER = {".": ",", ",": "."}
# Fewer of a column's marked cells than this may be slips of the finger, and settle nothing.
_LEAST_EVIDENCE = 0.02


def _grouping(mark: str) -> str:
    """The characters that may separate thousands, when `mark` is the decimal mark."""
    return f"{_OTHER[mark]}'’{_SPACES}"


def _pattern(mark: str) -> str:
    group, space = f"[{_grouping(mark)}]", f"[{_SPACES}]*"
    thousands = rf"[1-9]\d{{0,2}}(?:{group}\d{{3}})+"
    lakhs = r"[1-9]\d?(?:,\d\d)+,\d{3}|" if mark == "." else ""
    digits = rf"(?:(?:{thousands}|{lakhs}\d+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    before, after = f"(?:{CURRENCY}{space})?", f"(?:{space}(?:%|{CURRENCY}))?"
    signed = f"[+{_MINUS}]?{space}{before}{digits}"
    accounting = rf"\({space}{before}{digits}{after}{space}\)|{digits}-"
    sided = f"{before}{digits}{after}{space}{_SIDE}|{_SIDE} {space}{before}{digits}{after}"
    return f"{before}(?:{signed}|{accounting}){after}|{sided}"


_NUMBER = {mark: _pattern(mark) for mark in _OTHER}
_ACCOUNTING_ZERO = f"{CURRENCY}[{_SPACES}]*-|-[{_SPACES}]*{CURRENCY}"
NUMBER = "|".join([*_NUMBER.values(), _ACCOUNTING_ZERO])
"""A number with either decimal mark."""


def unit_of(cells: Cells) -> str | None:
    """The one unit that stands after every number of a column, as in 12 kg and 3.5 kg."""
    cells = cells.filter(~matches(cells, GAP))
    # The second pattern takes milliseconds to compile, which the first spares a column of words.
    patterns = (r".*[-\d].*", f"(?:{NUMBER})(?:{_UNIT})")
    if not len(cells) or not all(matches(cells, pattern).all() for pattern in patterns):
        return None
    units = pc.extract_regex(cells, f"(?P<unit>{_UNIT})$").field("unit").unique()
    return units[0].as_py() if len(units) == 1 and not matches(units, f".{_SIDE}")[0] else None


def without_unit(cells: Cells, unit: str) -> Cells:
    return pc.if_else(
        pc.ends_with(cells, unit), pc.utf8_slice_codeunits(cells, 0, -len(unit)), cells
    )


def on_side(cells: Cells, side: str) -> Mask:
    """Which numbers are marked "DR" for a debit, or "CR" for a credit, as `side` says."""
    if not count_of("Rr", cells):  # the pattern takes milliseconds to compile
        return np.zeros(len(cells), bool)
    return matches(cells, rf"(?i){side}\.? .*\d.*|.*\d.*{side}\.?")


def negative_side(cells: Cells) -> str | None:
    """Whether "DR" or "CR" stands for a minus in a column; None if neither is in it.

    Beside plain amounts, the one that is written does. With both, DR does, as on a bank statement.
    """
    debits, credits = on_side(cells, "DR"), on_side(cells, "CR")
    if debits.any() == credits.any():
        return "DR" if debits.any() else None
    plain = matches(cells.filter(~(debits | credits)), ".*[1-9].*").any()
    return "DR" if debits.any() == plain else "CR"


def bare_number(mark: str) -> str:
    return rf"-?(?:\d+[{mark}]?\d*|[{mark}]\d+)(?:[eE][-+]?\d+)?"


def parse_numbers(cells: Cells, mark: str) -> Floats:
    """The cells' values, correctly rounded; NaN where a cell is not a finite number."""
    values = np.full(len(cells), np.nan)
    bare = matches(cells, bare_number(mark))
    values[bare] = _cast(cells.filter(bare), mark)
    others = np.flatnonzero(~bare)
    dressed = others[matches(cells.take(others), _NUMBER[mark])]
    values[dressed] = _undressed(cells.take(dressed), mark)
    values[others[matches(cells.take(others), _ACCOUNTING_ZERO)]] = 0
    values[np.isinf(values)] = np.nan
    return values


def parse_bare(cells: Cells, mark: str) -> Floats | None:
    """The same, many times faster, if every filled cell is a bare number; else None."""
    if mark == "," and pc.any(pc.match_substring(cells, ".")).as_py():
        return None
    try:
        values = _cast(cells, mark)
    except pa.ArrowInvalid:
        return None
    return None if np.isinf(values).any() else values


def _cast(cells: Cells, mark: str) -> Floats:
    pointed = cells if mark == "." else pc.replace_substring(cells, mark, ".")
    return pointed.cast(pa.float64()).to_numpy(zero_copy_only=False, writable=True)


def _undressed(cells: Cells, mark: str) -> Floats:
    """The values of numbers that have signs, brackets, thousands marks or units on them."""
    bare = pc.replace_substring_regex(cells, rf"{CURRENCY}|{_SIDE}|[{_grouping(mark)}()%]", "")
    bare = pc.utf8_trim(bare, "+-−–")
    percent = pc.match_substring(cells, "%")
    # Shifting the exponent keeps 12.3% the very same number as 0.123, which dividing would not.
    shifted = pc.and_not(percent, pc.match_substring(bare, "e", ignore_case=True))
    values = _cast(pc.if_else(shifted, pc.replace_substring_regex(bare, "$", "e-2"), bare), mark)
    values[np.asarray(pc.and_not(percent, shifted))] /= 100
    return np.where(matches(cells, rf"\D*[({_MINUS}].*|.*\d-\D*"), -values, values)


@dataclass(frozen=True)
class DecimalMarks:
    of_file: str | None
    """None if the file leaves it open, or has no number with a mark."""
    of_column: list[str]


def decimal_marks(
    samples: Samples, numeric: Mask, chosen: str | None, separator: str | None, findings: Findings
) -> DecimalMarks:
    """Which mark is the decimal one, from the cells that can be read in only one way.

    It is decided once for the file. A column departs from that only if most of its marked
    numbers cannot be read so, as happens when it was pasted in from another source.
    """
    reads = {mark: matches(samples.cells, _NUMBER[mark]) for mark in _OTHER}
    marked = matches(samples.cells, r".*\d[.,]\d.*|(\D*[^\pL\d])?[.,]\d.*|.*\d[.,]")
    marked &= numeric[samples.column] & (reads["."] | reads[","])
    total = samples.count(marked)
    only = {mark: samples.count(marked & ~reads[_OTHER[mark]]) for mark in _OTHER}
    favours = {
        mark: (only[mark] > only[_OTHER[mark]]) & (only[mark] >= _LEAST_EVIDENCE * total)
        for mark in _OTHER
    }
    attested = [mark for mark in _OTHER if favours[mark].any()]
    open_columns = (total > 0) & ~favours["."] & ~favours[","]
    mark = chosen or (attested[0] if len(attested) == 1 else None)
    if mark is None and open_columns.any():
        unclear = marked & open_columns[samples.column]
        whole = reads["."] & ~marked & open_columns[samples.column]
        example = samples.cells.filter(unclear)[0].as_py()
        mark = None if attested else _customary(example, separator, bool(whole.any()), findings)
        if mark is None:
            findings.questions.append(_question(example))
    if mark is None:
        return DecimalMarks(None, ["," if comma else "." for comma in favours[","]])
    departs = only[_OTHER[mark]] > total / 2
    return DecimalMarks(mark, [_OTHER[mark] if other else mark for other in departs])


def _customary(example: str, separator: str | None, mixed: bool, findings: Findings) -> str | None:
    """The mark that custom settles when every marked number is like 1.234 or 1,234, if any.

    `mixed` says that such columns hold unmarked whole numbers too, as one of thousands would.
    """
    if separator == "," and "." in example:
        return "."
    if separator == "," or ("." in example and separator != ";" and not mixed):
        findings.remarks.append(
            f"{example} was read as {_readings(example)['.']}. If it means "
            f"{_readings(example)[',']}, choose the comma as the decimal mark."
        )
        return "."
    return None


def _readings(example: str) -> dict[str, str]:
    values = {mark: parse_numbers(pa.array([example]), mark)[0] for mark in _OTHER}
    return {mark: f"{value:.12g}" for mark, value in values.items()}


def _question(example: str) -> Question:
    readings = _readings(example)
    return Question(
        "decimal",
        f"The file does not show whether {example} means {readings['.']} or {readings[',']}.",
        readings,
    )
