"""A table of results, and its forms for papers and spreadsheets. Users' text stays text in each."""

import html
import re
from collections.abc import Callable, Sequence
from typing import Any

import msgspec
import pyarrow as pa
from upath import UPath

from lgfr.data.output import as_csv, new_path
from lgfr.errors import LgfrError
from lgfr.presentation import cell
from lgfr.workspace import write_atomically

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}"}


class Table(msgspec.Struct):
    """A cell is text, a number, an interval as two numbers, or None."""

    title: str
    columns: list[str]
    rows: list[list[Any]]
    note: str = ""

    def texts(self, escape: Callable[[str], str]) -> list[list[str]]:
        """The header and the rows."""
        return [[escape(cell(value)) for value in row] for row in (self.columns, *self.rows)]

    def numeric(self) -> list[bool]:
        columns = zip(*self.rows, strict=True) if self.rows else self.columns
        return [not any(isinstance(value, str) for value in column) for column in columns]


def as_markdown(table: Table) -> str:
    def escape(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>|&]", r"\\\g<0>", text)

    header, *rows = table.texts(escape)
    rule = ["---:" if numeric else "---" for numeric in table.numeric()]
    lines = "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))
    return f"### {escape(table.title)}\n\n{lines}\n\n{escape(table.note)}".rstrip() + "\n"


def as_latex(table: Table) -> str:
    """It needs the package booktabs."""

    def escape(text: str) -> str:
        return re.sub(r"[\\~^<>|\[&%$#_{}]", lambda m: _LATEX.get(m[0], "\\" + m[0]), text)

    header, *rows = (" & ".join(row) + r" \\" for row in table.texts(escape))
    alignment = "".join("r" if numeric else "l" for numeric in table.numeric())
    caption = escape(f"{table.title}. {table.note}".strip())
    lines = [r"\begin{table}", r"\centering", rf"\caption{{{caption}}}"]
    lines += [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", header, r"\midrule", *rows]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""])


def as_html(table: Table) -> str:
    kinds = [" class=number" if numeric else "" for numeric in table.numeric()]

    def line(tag: str, row: list[str]) -> str:
        cells = (f"<{tag}{kind}>{text}</{tag}>" for kind, text in zip(kinds, row, strict=True))
        return f"<tr>{''.join(cells)}</tr>"

    header, *rows = table.texts(html.escape)
    lines = "\n".join([line("th", header), *(line("td", row) for row in rows)])
    title, note = html.escape(table.title), html.escape(table.note)
    return f"<h3>{title}</h3>\n<table class=figures>{lines}</table>\n<p class=note>{note}</p>"


def _csv(tables: Sequence[Table]) -> bytes:
    """One sheet, with each row's table in the first column and each interval's ends apart."""
    records = []
    for table in tables:
        for row in table.rows:
            records.append(record := {"Table": table.title})
            for name, value in zip(table.columns, row, strict=True):
                if isinstance(value, list):
                    record |= {f"{name} low": value[0], f"{name} high": value[1]}
                elif value is not None:
                    record[name] = value
    names = dict.fromkeys(name for record in records for name in record)
    columns = {name: [record.get(name) for record in records] for name in names}
    return as_csv(pa.table(columns), with_header=True)


FORMATS: dict[str, Callable[[Sequence[Table]], bytes]] = {
    ".md": lambda tables: "\n".join(map(as_markdown, tables)).encode(),
    ".tex": lambda tables: "\n".join(map(as_latex, tables)).encode(),
    ".csv": _csv,
}


def destination(given: str) -> UPath | None:
    """Checked before any training, so that a wrong name costs none."""
    path = new_path(given) if given else None
    if path and path.suffix.lower() not in FORMATS:
        raise LgfrError(f"lgfr does not write tables as {path.name}. Use {', '.join(FORMATS)}.")
    return path


def export(tables: Sequence[Table], path: UPath) -> None:
    write_atomically(path, FORMATS[path.suffix.lower()](tables))
