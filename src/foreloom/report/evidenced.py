"""The diagnoses and figures that results with evidence share."""

from abc import abstractmethod
from typing import TYPE_CHECKING

from foreloom.core.errors import SettingError, suggest
from foreloom.report import sections
from foreloom.report.charts import errors as error_charts
from foreloom.report.charts import models as model_charts
from foreloom.report.charts.series import predictions_chart
from foreloom.report.diagnosis import Diagnosis, diagnose
from foreloom.report.evidence import Evidence
from foreloom.report.page import Summarised
from foreloom.report.timeline import Which

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Evidenced(Summarised):
    """A result that rests on forecasts of rows that its models had not seen. Each plot is a matplotlib figure."""

    @property
    @abstractmethod
    def _evidence(self) -> Evidence | str:
        """The held-out forecasts, or else the sentence that says why there are none."""

    @property
    def _required(self) -> Evidence:
        if isinstance(self._evidence, str):
            raise SettingError(self._evidence)
        return self._evidence

    @property
    def diagnoses(self) -> list[Diagnosis] | None:
        """The faults that were found, each with its `kind`, `model`, `finding` and `remedy`, or None if unchecked."""
        return None if isinstance(self._evidence, str) else diagnose(self._evidence)

    def plot_predictions(self, series: Which | list[Which] | None = None) -> "Figure":
        """Draw each model against the observations: for these series, or else the largest and the worst."""
        return predictions_chart(self._required, series).figure()

    def plot_leaderboard(self) -> "Figure":
        """Draw each model's gain over seasonal naive, with its 95% interval."""
        return model_charts.leaderboard_chart(self._required).figure()

    def plot_error_by_step(self) -> "Figure":
        """Draw each model's mean absolute error at each step ahead."""
        return error_charts.step_chart(self._required).figure()

    def plot_error_by_series(self) -> "Figure":
        """Draw the errors of the series that were forecast worst."""
        return error_charts.series_chart(self._required).figure()

    def plot_error_over_time(self) -> "Figure":
        """Draw each model's mean absolute error against the time of the forecast."""
        return error_charts.time_chart(self._required).figure()

    def plot_coverage(self) -> "Figure":
        """Draw how often the intervals and the quantiles held, beside how often they should."""
        return error_charts.coverage_chart(self._required).figure()

    def plot_residuals(self, model: str | None = None) -> "Figure":
        """Draw the residuals of the model with this label, or else of the best."""
        evidence = self._required
        if model is not None and model not in evidence.labels:
            raise SettingError(
                "unknown-label",
                "There is no model {label!r} in this result; {hint}",
                label=model,
                hint=suggest(model, evidence.labels),
            )
        return error_charts.residuals_chart(evidence, model or evidence.lead).figure()

    def plot_members(self) -> "Figure":
        """Draw the gain and weight of each of `auto`'s members."""
        if not (leaderboard_rows := sections.leaderboard_rows(self._required)):
            raise SettingError("no-members", "Only an ensemble has members to draw; fit the model auto.")
        return model_charts.members_chart(leaderboard_rows, self._required.baselines[0]).figure()

    def plot_training(self) -> "Figure":
        """Draw each network's training and validation loss."""
        if not (histories := sections.histories(self._required)):
            raise SettingError(
                "no-network", "Only a network has training curves, and there is none here; fit one such as tft."
            )
        return model_charts.training_chart(histories).figure()
