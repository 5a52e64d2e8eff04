"""A table of text as a paper prints it, in LaTeX or in HTML that a word processor keeps."""

import re
import unicodedata
from collections.abc import Sequence
from html import escape
from textwrap import wrap

import pandas as pd

INDENT = "\u2003"  # an em space, which HTML and Markdown do not collapse

_LATEX = {sign: f"\\{sign}" for sign in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "`": r"\textasciigrave{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': "''",
    # At the start of a row, these would be read as options of the line break before it.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "≠": r"$\neq$",
    "≈": r"$\approx$",
    "\N{MINUS SIGN}": "$-$",
}
_LATEX |= {
    unicodedata.lookup(f"GREEK SMALL LETTER {name.replace('lambda', 'lamda')}"): f"$\\{name}$"
    for name in ["alpha", "beta", "gamma", "delta", "epsilon", "kappa", "lambda", "mu", "tau"]
}
_LETTERS_ACROSS = 80  # of small type on a portrait page
_RULE = "1pt solid"


def depth(cell: object) -> int:
    """How far a row's label is indented."""
    return len(text := str(cell)) - len(text.lstrip(INDENT))


def latex_text(text: object) -> str:
    plain = "".join(sign for sign in " ".join(str(text).split()) if sign.isprintable())
    escaped = "".join(_LATEX.get(sign, sign) for sign in plain)
    return r"\quad " * depth(text) + escaped.replace("--", "-{}-").replace("--", "-{}-")


def latex_table(title: str, table: pd.DataFrame, notes: Sequence[str]) -> str:
    """With the booktabs package. In a wide table, brackets go on a line of their own."""
    rows = table.to_numpy(str)
    is_wide = sum(max(map(len, column)) + 2 for column in rows.T) > _LETTERS_ACROSS
    narrowest = (
        max(len(part) for cell in column for part in cell.split(" (")) for column in rows.T
    )
    must_shrink = sum(width + 3 for width in narrowest) > 1.3 * _LETTERS_ACROSS

    def figure(cell: str) -> str:
        first, bracket, rest = latex_text(cell).replace("-", "$-$").partition(" (")
        is_split = is_wide and " to " in rest
        return _stacked([first, f"({rest}"], "t") if is_split else first + bracket + rest

    def heading(name: str) -> str:
        lines = [line for part in _parts(name) for line in wrap(part, 13, break_long_words=False)]
        return _stacked([*map(latex_text, lines)], "b")

    lines = [[latex_text(table.columns[0]), *map(heading, table.columns[1:])]]
    lines += [[latex_text(label), *map(figure, cells)] for label, *cells in rows]
    head, *body = (" & ".join(line) + r" \\" for line in lines)
    return "\n".join(
        [
            rf"% Needs \usepackage{{booktabs{',graphicx' * must_shrink}}}",
            r"\begin{table}[htbp]",
            r"\centering\small\setlength{\tabcolsep}{4pt}",
            rf"\caption{{{latex_text(title)}}}\smallskip",
            # A table that is a little too wide for the text is still centred.
            r"\resizebox{\linewidth}{!}{%" if must_shrink else r"\makebox[\linewidth]{%",
            rf"\begin{{tabular}}{{@{{}}l{'c' * (table.shape[1] - 1)}@{{}}}}",
            *(r"\toprule", head, r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}}",
            r"\par\smallskip\raggedright\footnotesize",
            *(rf"{latex_text(note)}\par" for note in notes),
            "\\end{table}\n",
        ]
    )


def _parts(heading: str) -> list[str]:
    """A closing bracket, such as "(95% CI)", apart from what goes before it."""
    return re.split(r" (?=\([^()]*\)$)", str(heading))


def _stacked(lines: list[str], anchor: str) -> str:
    if len(lines) < 2:
        return "".join(lines)
    return rf"\begin{{tabular}}[{anchor}]{{@{{}}c@{{}}}}" + r"\\".join(lines) + r"\end{tabular}"


def html_table(title: str, table: pd.DataFrame, notes: Sequence[str]) -> str:
    """Each cell carries its own style, since pasting leaves a style sheet behind."""

    def row(cells: Sequence[str], tag: str, rules: str) -> str:
        sides = ["left"] + ["center;white-space:nowrap" if tag == "td" else "center"] * len(
            cells[1:]
        )
        made = (
            f'<{tag} style="padding:2pt 6pt;text-align:{side};{rules}">{cell}</{tag}>'
            for cell, side in zip(cells, sides, strict=True)
        )
        return f"<tr>{''.join(made)}</tr>\n"

    headings = [" <br/>".join(map(escape, _parts(name))) for name in table]
    head = row(headings, "th", f"border-top:{_RULE};border-bottom:{_RULE}")
    styles = [""] * (len(table) - 1) + [f"border-bottom:{_RULE}"]
    body = "".join(
        row([*map(escape, cells)], "td", style)
        for cells, style in zip(table.to_numpy(str).tolist(), styles, strict=True)
    )
    below = "".join(f'<p style="font-size:smaller;margin:3pt 0">{escape(n)}</p>\n' for n in notes)
    return (
        f"<p><strong>{escape(title)}</strong></p>\n"
        f'<table style="border-collapse:collapse">\n<thead>\n{head}</thead>\n'
        f"<tbody>\n{body}</tbody>\n</table>\n{below}"
    )


def html_page(title: str, body: str) -> str:
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        f"<title>{escape(title)}</title>\n</head>\n<body>\n{body}</body>\n</html>\n"
    )
