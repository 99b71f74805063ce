"""A table of means and deviations as CSV, Markdown and LaTeX. Names stay text in each."""

import csv
import io
import re
import statistics
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from wherewhat.evaluation.code_files import as_text_cell

_GREEK = (
    "αalpha βbeta γgamma δdelta εvarepsilon ζzeta ηeta θtheta ιiota κkappa λlambda μmu νnu ξxi "
    "πpi ρrho ςvarsigma σsigma τtau υupsilon φvarphi χchi ψpsi ωomega ΓGamma ΔDelta ΘTheta "
    "ΛLambda ΞXi ΠPi ΣSigma ΥUpsilon ΦPhi ΨPsi ΩOmega"
)
_MATH = f"{_GREEK} ±pm ×times ≤leq ≥geq ≠neq ≈approx ∞infty"
_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{word[0]: f"$\\{word[1:]}$" for word in _MATH.split()},
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True)),
    "−": "$-$",
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "–": "--",
    # After \\, a row that starts with either would be read as its option.
    "[": "{[}",
    "*": "{*}",
}
# LaTeX knows these, but its default font encoding lacks them.
_NEED_T1 = "ÐðÞþĐđŊŋĄąĘęĮįŲųǪǫ˛«»‹›„‚"
# pdfLaTeX stops at a letter that no loaded package defines. This prints its number instead.
_LETTER_MACRO = (
    r"\providecommand{\unicodeletter}[2]{\ifdefined\Umathchar#1\else"
    r"\ifcsname u8:\detokenize{#1}\endcsname#1\else[U+#2]\fi\fi}"
)


@dataclass(frozen=True)
class Table:
    scores: Sequence[str]
    rows: Sequence[tuple[str, int, Mapping[str, Sequence[float]]]]
    """A title, the number of models, and each score's values."""
    protocol: Sequence[str]

    def cells(self) -> list[list[str]]:
        """The header, and then the rows."""
        body = [
            [title, str(count), *(mean_text(found[s]) if s in found else "–" for s in self.scores)]
            for title, count, found in self.rows
        ]
        return [["model", "models", *self.scores], *body]

    def csv(self) -> str:
        """Numbers in full, a column for each mean and deviation, and the protocol in the last."""
        rows = []
        for title, count, values in self.rows:
            row: dict[str, Any] = {"model": title, "models": count}
            for score in self.scores:
                found = values.get(score, ())
                row[score] = statistics.fmean(found) if found else None
                row[f"{score}_deviation"] = statistics.stdev(found) if found[1:] else None
            rows.append(row | {"protocol": " ".join(self.protocol)})
        return csv_text(rows[0], rows)

    def markdown(self) -> str:
        """A pipe table, with the protocol under it."""
        header, *rows = (list(map(_markdown, row)) for row in self.cells())
        rule = ["---", *["---:"] * (len(header) - 1)]
        lines = [f"| {' | '.join(row)} |" for row in (header, rule, *rows)]
        return "\n".join([*lines, "", *map(_markdown, self.protocol), ""])

    def latex(self) -> str:
        """A table with the protocol as its caption. It needs the package booktabs."""
        header, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in self.cells())
        lines = [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{_latex(' '.join(self.protocol))}}}",
            rf"\begin{{tabular}}{{l{'r' * (len(self.scores) + 1)}}}",
            *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
            r"\end{tabular}",
            r"\end{table}",
        ]
        if any(r"\unicodeletter" in line for line in lines):
            lines.insert(0, _LETTER_MACRO)
        return "\n".join([*lines, ""])


FORMATS = {".csv": Table.csv, ".md": Table.markdown, ".tex": Table.latex}


def score_text(value: float) -> str:
    return f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 99.95 else f"{value:#.3g}"


def mean_text(values: Sequence[float]) -> str:
    """The mean, and the sample standard deviation to as many places."""
    if len(values) == 1:
        return score_text(values[0])
    mean = score_text(statistics.fmean(values))
    places = ".1e" if "e" in mean else f",.{len(mean.partition('.')[2])}f"
    return f"{mean} ± {statistics.stdev(values):{places}}"


def csv_text(columns: Iterable[str], rows: Iterable[Mapping[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(columns))
    writer.writerow({title: as_text_cell(title) for title in writer.fieldnames})
    for row in rows:
        writer.writerow({k: as_text_cell(v) if isinstance(v, str) else v for k, v in row.items()})
    # Without the mark, spreadsheets read anything beyond ASCII in a local code page.
    return text.getvalue() if text.getvalue().isascii() else "\ufeff" + text.getvalue()


def _markdown(text: str) -> str:
    # An underscore inside a word is no emphasis.
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<!\w)_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def _latex(text: str) -> str:
    return "".join(map(_latex_letter, unicodedata.normalize("NFC", " ".join(text.split()))))


def _latex_letter(letter: str) -> str:
    if letter in _LATEX:
        return _LATEX[letter]
    if letter in _NEED_T1:
        return rf"{{\ifdefined\Umathchar\else\fontencoding{{T1}}\selectfont\fi {letter}}}"
    if not letter.isprintable():
        return f"{{[}}U+{ord(letter):04X}]"
    if ord(letter) < 256:
        return letter
    return rf"\unicodeletter{{{letter}}}{{{ord(letter):04X}}}"
