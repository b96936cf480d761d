"""The options `report` and `figures`."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import field_validator

from foreloom.core.errors import FileError, SettingError
from foreloom.core.settings import Settings
from foreloom.tables.writing import check_outputs, refuse_replacing

if TYPE_CHECKING:
    from foreloom.report.page import Report


class ReportOptions(Settings):
    report: Path | None = None
    figures: Path | None = None
    figure_format: Literal["png", "svg", "pdf"] = "png"

    @field_validator("report", "figures")
    @classmethod
    def _expanded(cls, path: Path | None) -> Path | None:
        return path and path.expanduser()

    def check_report(self, data: Any) -> None:
        """Refuse a report or a folder of figures that could not be written, before the work that fills them."""
        report, folder = self.report, self.figures
        if report is not None and report.suffix.lower() not in (".html", ".htm"):
            raise FileError(f"Cannot write --report {str(report)!r}, because it is a web page; end it in .html.")
        if "figure_format" in self.model_fields_set and folder is None:
            raise SettingError("--figure-format is for the files of --figures; add --figures DIR.")
        own = {"report": report, "figures": folder}
        refuse_replacing(own, [data])
        for name, path in self:
            if isinstance(path, Path) and name not in own:
                refuse_replacing({name.replace("_", "-"): path} | own, [])
        if folder is None or not folder.exists():
            check_outputs(own, [])
        elif folder.is_dir() and os.access(folder, os.W_OK | os.X_OK):
            check_outputs({"report": report}, [])
        else:
            reason = "read-only" if folder.is_dir() else "not a folder"
            raise FileError(f"Cannot write --figures {str(folder)!r}, because it is {reason}; choose another path.")

    def write_report(self, make: Callable[[], "Report"]) -> None:
        if self.report or self.figures:
            made = make()
            if self.report:
                made.save(self.report)
            if self.figures:
                made.save_figures(self.figures, self.figure_format)
