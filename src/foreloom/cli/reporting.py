"""The options that ask for a report, and diagnoses on the terminal."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from foreloom.cli.options import option
from foreloom.cli.terminal import tell

if TYPE_CHECKING:
    from foreloom.report.diagnosis import Diagnosis

REPORT = {
    "report": option(Path, "R.html", "Write the answer and its evidence here, as one page that opens offline."),
    "figures": option(Path, "DIR", "Save each of the report's figures in this folder."),
    "figure_format": option(str, "KIND", "For --figures: png (default), svg or pdf."),
}


def tell_diagnoses(diagnoses: "Sequence[Diagnosis] | None") -> None:
    for each in diagnoses or ():
        tell(f"Diagnosis: {each.heading}. {each.finding}", f"  Remedy: {each.remedy}")
