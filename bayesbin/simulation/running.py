"""Run a plan's batches here, on joblib's workers or on a Dask cluster."""

import pickle
import signal
import warnings
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import pandas as pd

from bayesbin._numerics.blocks import progress
from bayesbin.errors import BayesbinError, whole_number
from bayesbin.simulation.folder import Folder
from bayesbin.simulation.plan import Batch, Plan, quietly


@dataclass(frozen=True)
class Workers:
    n_jobs: int
    client: Any

    def __post_init__(self) -> None:
        if not whole_number("n_jobs", self.n_jobs, -1024, 1024):
            raise BayesbinError("n_jobs cannot be 0. Give the number of workers, or -1 for all.")
        if self.client is not None and not hasattr(self.client, "scheduler_info"):
            raise BayesbinError(
                f"client takes a dask.distributed.Client, not {type(self.client).__name__}. "
                "Install Dask with: pip install 'bayesbin[dask]'"
            )


@dataclass(frozen=True, eq=False)
class _Parcel:
    """Packs the plan once, and lets each worker unpack it once and keep what it works out."""

    plan: Plan

    @cached_property
    def _packed(self) -> bytes:
        import cloudpickle

        return cloudpickle.dumps(self.plan)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpacked, (self._packed,)


@lru_cache(maxsize=1)
def _unpacked(packed: bytes) -> _Parcel:
    return _Parcel(pickle.loads(packed))


def _work(parcel: _Parcel, batch: Batch, to_save: bool) -> tuple[Batch, pd.DataFrame, str]:
    return batch, parcel.plan.run(batch), parcel.plan.data_digest(batch) if to_save else ""


def _leave_interrupts_to_the_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def run_plan(plan: Plan, workers: Workers, folder: Folder | None) -> pd.DataFrame:
    """Every replicate's results, in order."""
    from joblib import Parallel, delayed, parallel_config

    batches, done = plan.batches(), {}
    # Threads that each restore the warning filters can leave them changed, so do it here too.
    with quietly(), progress("Simulating", len(batches)) as advance:
        # On an interrupt, joblib would warn that the remaining tasks were cancelled.
        warnings.filterwarnings("ignore", r"\d+ tasks ", UserWarning)
        if folder is not None:
            folder.claim(plan.identity())
            for batch in batches:
                if (table := folder.load(plan, batch)) is not None:
                    done[batch] = table
                    advance(1)
        # The models that the copy keeps go when the run ends.
        parcel, client = _Parcel(replace(plan)), workers.client
        tasks = [delayed(_work)(parcel, b, folder is not None) for b in batches if b not in done]
        with nullcontext() if client is None else parallel_config("dask", client=client):
            parallel = Parallel(
                workers.n_jobs if client is None else -1,
                return_as="generator_unordered",
                batch_size=1,
                initializer=_leave_interrupts_to_the_parent,
            )
            try:
                # Closing the generator early is what makes joblib end its workers.
                with closing(parallel(tasks)) as results:
                    for batch, table, data_digest in results:
                        if folder is not None:
                            folder.save(batch, table, data_digest)
                        done[batch] = table
                        advance(1)
            except pickle.PicklingError as error:
                raise BayesbinError(
                    "The scenario cannot be sent to workers. Keep open files, connections and "
                    "locks out of its function, or use n_jobs=1."
                ) from error
    order = sorted(batches, key=lambda batch: (plan.sizes.index(batch.n), batch.start))
    return pd.concat([done[batch] for batch in order], ignore_index=True)
