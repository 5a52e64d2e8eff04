"""The work on one batch of trials with interim looks."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesbin._numerics.blocks import without_progress
from bayesbin.effects.uncertainty import COLUMNS
from bayesbin.simulation.accrual import Accrual
from bayesbin.simulation.plan import Batch, Plan, quietly
from bayesbin.simulation.rule import Rule
from bayesbin.simulation.truth import Drawn, Truth


@dataclass(frozen=True, eq=False)
class SequentialPlan(Plan):
    """Of one method. Its size is the last look's, and its rules are success and any futility."""

    looks: tuple[int, ...] = field(kw_only=True)
    stops_for_success: bool = field(kw_only=True)  # not while a threshold is being sought

    @property
    def futility(self) -> Rule | None:
        return self.rules[1] if len(self.rules) > 1 else None

    @cached_property
    def _accrual(self) -> Accrual:
        return Accrual(self.scenario, self.looks)

    def _realise(self, n: int, replicate: int) -> tuple[pd.DataFrame | Drawn, Truth]:
        seen, truth = self._accrual.trial(*self._streams(self.looks[-1], replicate))
        return seen(n), truth

    def identity(self) -> dict[str, Any]:
        own = {"looks": list(self.looks), "stopping for success": self.stops_for_success}
        return super().identity() | own

    def run(self, batch: Batch) -> pd.DataFrame:
        """One row for each look that a trial reaches."""
        success, futility, rows = self.rules[0], self.futility, []
        with quietly(), without_progress():
            running = {
                replicate: self._accrual.trial(*self._streams(batch.n, replicate))
                for replicate in range(batch.start, batch.stop)
            }
            for n in self.looks:
                drawn = {replicate: seen(n) for replicate, (seen, _) in running.items()}
                (found,) = self._findings(n, drawn).values()
                for replicate, findings in found.items():
                    main, truth = findings[success.quantity], running[replicate][1]
                    doubt = findings[futility.quantity].probability(1) if futility else np.nan
                    rows.append((replicate, n, truth[success.quantity], *main.row, doubt))
                    wins = self.stops_for_success and main.probability(0) >= success.probability
                    if wins or (futility and doubt >= futility.probability):
                        del running[replicate]
        judged = "probability", "sampler", "failure", "futility_probability"
        table = pd.DataFrame(rows, columns=["replicate", "n", "truth", *COLUMNS, *judged])
        return table.sort_values(["replicate", "n"], ignore_index=True)
