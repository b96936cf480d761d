"""The options `report` and `figures`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from pydantic import field_validator, model_validator

from foreloom.api.keywords import Keywords, OutputPath
from foreloom.core.errors import FileError, SettingError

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
    report: OutputPath | None = None

    @field_validator("report")
    @classmethod
    def _a_web_page(cls, path: Path | None) -> Path | None:
        if path is not None and path.suffix.lower() not in (".html", ".htm"):
            raise FileError(f"Cannot write --report {str(path)!r}, because it is a web page; end it in .html.")
        return path

    def write_report(self, make: Callable[[], "Report"]) -> None:
        if self.report or self.figures:
            made = make()
            if self.report:
                made.save(self.report)
            if self.figures:
                made.save_figures(self.figures, self.figure_format)
