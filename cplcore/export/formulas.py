"""Spreadsheet formulas that check each row as `Checker` does, to paste beside the table."""

from xlsxwriter.utility import xl_col_to_name

from cplcore.errors import InputError
from cplcore.export.plan import NO_FIT, Likeliest, Plan, Step
from cplcore.review.checking import Checker
from cplcore.review.review import Review
from cplcore.rules.expressions import Column, Comparison, Condition
from cplcore.rules.spreadsheet import FormulaPrinter, as_number, blank_on_error, literal

_MOST_COLUMNS = 16_384  # of a sheet in Excel
_LINE = "\0line"  # stands for the row's number in the sheet


def as_formulas(review: Review, view: int | None = None) -> str:
    """A line of headings and a line of formulas, parted by tabs, to paste at `paste_at`.

    They cover every finding, or that of `view`. First come the row's group and whether it is a
    misfit, then each equation's expected value and whether it holds, and last the working cells.
    """
    plan = Plan(Checker.of(review.analysis, view), _own_lines(review))
    steps, (positions, first_free), rows = _arranged(plan), _layout(review), _rows(review)
    kinds = review.analysis.source.kinds
    printer = FormulaPrinter(positions, kinds, rows, first_free + len(steps), plan.scope)
    cells = {step.name: printer.cell(place) for place, step in enumerate(steps, first_free)}
    printer.named = {_LINE: "ROW()"} | {
        step.name: f"(1*{cells[step.name]})" if step.is_truth else as_number(cells[step.name])
        for step in steps
    }
    formulas = [*(_formula(step, printer, cells) for step in steps), *printer.working]
    if first_free + len(formulas) > _MOST_COLUMNS:
        raise InputError("The formulas need more columns than a sheet has. Use the SQL instead.")
    headings = [*(step.title for step in steps), *["Working cell"] * len(printer.working)]
    # A heading starts with a word of ours and stays in one cell, so it cannot be a formula.
    lines = [[" ".join(heading.replace('"', "”").split()) for heading in headings], formulas]
    return "".join("\t".join(line) + "\n" for line in lines[rows[0] == 1 :])


def paste_at(review: Review) -> str:
    """The first free cell to the right of the table, just above its first row, as in G1."""
    return f"{xl_col_to_name(_layout(review)[1])}{max(_rows(review)[0] - 1, 1)}"


def _arranged(plan: Plan) -> list[Step]:
    steps, terms = {step.name: step for step in plan.steps()}, plan.terms
    shown = [steps.pop(name) for name in dict.fromkeys(plan.results.values())]
    for rule in plan.checker.rules:
        title = f"{plan.title(rule)}: expected {rule.left}"
        expected = rule.equation.computed.substituted(terms)
        shown += [Step(plan.name("expected", rule.id), title, expected)]
        shown += [steps.pop(plan.name("holds", rule.id))]
    return [*shown, *steps.values()]


def _formula(step: Step, printer: FormulaPrinter, cells: dict[str, str]) -> str:
    if isinstance(step.value, Likeliest):
        names = step.value.columns
        scores, groups = (
            f"{cells[names[0]]}:{cells[names[-1]]}",
            ",".join(map(str, step.value.scores)),
        )
        best = f"INDEX({{{groups}}},1,MATCH(MAX({scores}),{scores},0))"
        return f"=IF(MAX({scores})>{literal(NO_FIT / 2)},{best},-1)"
    return blank_on_error(printer.number(step.value) + "=1" * step.is_truth)


def _layout(review: Review) -> tuple[dict[str, int], int]:
    """Each column's place in the sheet, and the first free one."""
    reading, source = review.reading, review.analysis.source
    if reading.format == "saved" and source.used.sheet and not source.positions:
        raise InputError(
            "This analysis does not say where its table stands in the sheet, so formulas might be "
            f"pasted over it. Upload the analysis without its table, and then {source.name}."
        )
    return reading.positions, reading.first_free_column


def _rows(review: Review) -> range:
    used = review.reading.used
    first = used.first_line or 2
    return range(first, (used.last_line or first + len(review.reading.table) - 1) + 1)


def _own_lines(review: Review) -> Condition | None:
    """That a line is a row of the table, if subtotals or blank lines stand among those."""
    rows, table = _rows(review), review.reading.table
    if len(rows) == len(table) or not (others := set(rows).difference(table.index)):
        return None
    return Comparison(Column(_LINE), "!=", tuple(map(str, sorted(others))))
