"""The options `report` and `figures`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import model_validator

from foreloom.api.options.base import Keywords, OutputPath
from foreloom.core.errors import SettingError
from foreloom.core.file_kinds import REPORT

if TYPE_CHECKING:
    from foreloom.report.page import Report


class FigureOptions(Keywords):
    figures: OutputPath | None = None
    figure_format: Literal["png", "svg", "pdf"] = "png"

    @model_validator(mode="after")
    def _with_a_folder(self) -> Self:
        if "figure_format" in self.model_fields_set and self.figures is None:
            raise SettingError("--figure-format is for the files of --figures; add --figures DIR.")
        return self


class ReportOptions(FigureOptions):
    report: Annotated[OutputPath | None, REPORT] = None

    def write_report(self, make: Callable[[], "Report"]) -> None:
        if self.report or self.figures:
            made = make()
            if self.report:
                made.save(self.report)
            if self.figures:
                made.save_figures(self.figures, self.figure_format)
