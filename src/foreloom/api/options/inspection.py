"""The options of the verbs that look at a table and fit no model: `inspect`, `components` and the audit of code."""

from typing import Annotated, Any

from pydantic import Field

from foreloom.api.options.base import Option
from foreloom.api.options.report import ReportOptions
from foreloom.api.options.shared import ProgressOption, SeedOption
from foreloom.api.options.table import TableOptions
from foreloom.api.options.values import Horizon, OutputPath
from foreloom.core.file_kinds import FIGURE
from foreloom.core.settings import Names
from foreloom.tables.write.table_kinds import COMPONENTS, SERIES


class _TableReportOptions(ReportOptions, TableOptions):
    """The options of a verb that reports on a table, and takes from a fit's config only how that table is read."""

    @classmethod
    def _for_other_verbs(cls) -> set[str]:
        from foreloom.api.options.task import Options  # It imports the models, which these verbs do not otherwise need.

        return {*super()._for_other_verbs(), *Options.model_fields}


class InspectOptions(_TableReportOptions):
    """The options of `inspect`."""

    horizon: Annotated[Horizon | None, Option("The horizon of the suggested command. Default: one season.", "N")] = None
    out: Annotated[
        OutputPath | None, Option("Write each series' span, gaps and outliers here.", "FILE", writes=SERIES)
    ] = None
    figure: Annotated[
        OutputPath | None,
        Option("Draw the series, its distribution and autocorrelation: .png, .svg or .pdf.", "FILE", writes=FIGURE),
    ] = None


class DecomposeOptions(ProgressOption, SeedOption, _TableReportOptions):
    """The options of `components`, which the command line calls `decompose`."""

    method: Annotated[str, Option("ceemdan, eemd, emd or vmd.", "NAME")] = "ceemdan"
    causal: Annotated[
        int | None,
        Field(ge=4, le=65_536),
        Option("Decompose afresh the window that ends at each step, seeing nothing later.", "WINDOW"),
    ] = None
    set: Annotated[
        dict[str, Any], Option("A setting of the method, such as `set=trials=20` or `set=modes=5`.", "NAME=VALUE")
    ] = Field(default_factory=dict)
    workers: Annotated[int | None, Field(ge=1), Option("How many threads. Default: one for each core.", "N")] = None
    out: Annotated[OutputPath | None, Option("Write the components here.", "FILE", writes=COMPONENTS)] = None
    figure: Annotated[
        OutputPath | None, Option("Draw the first series' components here: .png, .svg or .pdf.", "FILE", writes=FIGURE)
    ] = None


class FeatureAuditOptions(SeedOption):
    """The options of an `audit` of feature code."""

    time: Annotated[str | None, Option("The column that orders the rows, and that is never changed.")] = None
    id: Annotated[Names, Option("The columns that tell series apart, and that are never changed.")] = ()
