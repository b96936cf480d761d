"""The options that write a report and its figures."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import model_validator

from foreloom.api.options.base import Keywords, Option
from foreloom.api.options.values import OutputPath
from foreloom.core.errors import SettingError
from foreloom.core.file_kinds import FOLDER, REPORT

if TYPE_CHECKING:
    from foreloom.report.page import Report


class FigureOptions(Keywords):
    """Where a result's figures are saved, and in which format."""

    figures: Annotated[OutputPath | None, Option("Save every figure in this folder.", "DIR", writes=FOLDER)] = None
    figure_format: Annotated[
        Literal["png", "svg", "pdf"], Option("The format of `figures`: png, svg or pdf.", "KIND", reported=False)
    ] = "png"

    @model_validator(mode="after")
    def _format_needs_a_folder(self) -> Self:
        if "figure_format" in self.model_fields_set and self.figures is None:
            raise SettingError("no-figures", "`figure_format` is for the files of `figures`; add `figures=DIR`.")
        return self


class ReportOptions(FigureOptions):
    """Where a result's report is written."""

    report: Annotated[
        OutputPath | None,
        Option("Write the answer and its evidence here, as one page that opens offline.", "R.html", writes=REPORT),
    ] = None

    def write_report(self, make: Callable[[], "Report"]) -> None:
        """Make the report, and write it and its figures, if either was asked for."""
        if self.report or self.figures:
            report = make()
            if self.report:
                report.save(self.report)
            if self.figures:
                report.save_figures(self.figures, self.figure_format)
