"""Work over draws times rows, in blocks that fit the cache, on every core, with a progress bar.

Blocks depend on the job's size alone and are combined in order, so the number of threads never
changes a result.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from threading import Lock

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from bayesbin._numerics.design_matrix import DesignMatrix

BLOCK_CELLS = 2**16
BLOCK_ROWS = 2**14  # for one set of coefficients
_WORTH_THREADS = 2**21
_PATIENCE_SECONDS = 2.0
_bar_is_taken = ContextVar("bar_is_taken", default=False)


def slices(length: int, size: int) -> list[slice]:
    size = max(size, 1)
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def thread_count() -> int:
    """The cores that this process may use, capped by OMP_NUM_THREADS, which joblib also sets."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    cap = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores or 1, int(cap) if cap.isdigit() else 8))


@cache
def _thread_pools() -> ThreadpoolController:
    # Freeing one large array tells glibc to reuse block-sized memory instead of remapping it.
    np.empty(32 * BLOCK_CELLS)
    return ThreadpoolController()


class _OneBlasThread:
    """The limit is the whole process's, so the last thread to leave lifts it."""

    def __init__(self) -> None:
        self._lock, self._users, self._limit = Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
            self._users += 1

    def __exit__(self, *raised: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.close()


_one_blas_thread = _OneBlasThread()


@contextmanager
def numerical_work() -> Iterator[None]:
    """One BLAS thread, as blocks bring their own, and no noise about infinite log densities."""
    with _one_blas_thread, np.errstate(all="ignore"):
        yield


@contextmanager
def without_progress() -> Iterator[None]:
    """Silence the bars of inner steps."""
    token = _bar_is_taken.set(True)
    try:
        yield
    finally:
        _bar_is_taken.reset(token)


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[int], object]]:
    """Yield a function that advances a bar. The bar appears only once the work has proved long."""
    if _bar_is_taken.get():
        yield lambda steps: None
        return
    from tqdm import tqdm

    layout = "{l_bar}{bar}| {elapsed}<{remaining}"
    bar = tqdm(total=total, desc=label, delay=_PATIENCE_SECONDS, leave=False, bar_format=layout)
    with bar, without_progress():
        yield bar.update


def tracked[T](items: Iterable[T], label: str, total: int) -> list[T]:
    """Gather `items`, which do their work as they are drawn, under a progress bar."""
    gathered = []
    with progress(label, total) as advance:
        for item in items:
            gathered.append(item)
            advance(1)
    return gathered


def each[T, R](
    work: Callable[[T], R], tasks: Sequence[T], *, cells: int, label: str
) -> Iterator[R]:
    """`work` on each task, in order. `cells` is the size of the whole job."""
    if cells < _WORTH_THREADS:
        yield from map(work, tasks)
        return

    def quietly(task: T) -> R:
        with np.errstate(all="ignore"):
            return work(task)

    pool = ThreadPoolExecutor(thread_count())
    try:
        with progress(label, len(tasks)) as advance:
            for result in pool.map(quietly, tasks):
                advance(1)
                yield result
    finally:
        pool.shutdown(cancel_futures=True)


def over_blocks(
    statistic: Callable[[NDArray, slice, slice], NDArray],
    combine: np.ufunc,
    rows: DesignMatrix,
    coef: NDArray,
) -> NDArray:
    """For each draw, `combine` a `statistic` of each block of linear predictors (draws by rows)."""
    if len(coef) * len(rows) <= BLOCK_CELLS:
        return statistic(rows.eta(coef), slice(None), slice(None)).astype(float, copy=False)
    width = max(1024, BLOCK_CELLS // len(coef))
    blocks = [(block, rows[block]) for block in slices(len(rows), width)]

    def for_draws(draws: slice) -> NDArray:
        parts = [statistic(some.eta(coef[draws]), draws, block) for block, some in blocks]
        return combine.reduce(parts, dtype=float)

    tasks = slices(len(coef), BLOCK_CELLS // len(blocks[0][1]))
    done = each(for_draws, tasks, cells=len(coef) * len(rows), label="Sampling")
    return np.concatenate([np.empty(0), *done])
