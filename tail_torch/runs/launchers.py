"""With Hydra's launchers one killed process ends the whole sweep. Here it fails only its job."""

from collections.abc import Callable
from functools import partial, wraps
from queue import SimpleQueue
from typing import Any

from hydra.core.utils import JobReturn, JobStatus
from hydra.errors import CompactHydraException

from tail_torch.runs.console import say


def isolate_jobs(launcher: str) -> None:
    """`launcher` is the `_target_` of the one that is about to start."""
    if "joblib" in launcher:
        import joblib

        joblib.register_parallel_backend("loky", _separate_workers())  # Hydra knows no other name.
    elif "submitit" in launcher:
        import submitit

        # Hydra asks each job in turn, and would leave the rest unwatched at the first error.
        submitit.Job.results = _tolerant(submitit.Job.results)  # type: ignore[assignment]


def _separate_workers() -> type:
    """A joblib backend with a pool for each worker, since a pool dies with any of its workers."""
    from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor
    from joblib.parallel import ThreadingBackend

    class SeparateWorkers(ThreadingBackend):
        def configure(self, *arguments: Any, **keywords: Any) -> int:
            workers = super().configure(*arguments, **keywords)
            self._new_pool = partial(ProcessPoolExecutor, 1, env=self._prepare_worker_env(workers))
            self._pools = [self._new_pool() for _ in range(workers)]
            self._idle: SimpleQueue[int] = SimpleQueue()
            for place in range(workers):
                self._idle.put(place)
            return workers

        def submit(self, func: Any, callback: Any = None) -> Any:
            return super().submit(partial(self._run, func), callback)

        def terminate(self) -> None:
            for pool in self._pools:
                pool.shutdown(kill_workers=True)
            super().terminate()

        def _run(self, batch: Any) -> list[JobReturn]:
            place = self._idle.get()
            try:
                return self._pools[place].submit(batch).result()
            except BrokenProcessPool:
                self._pools[place] = self._new_pool()
                jobs = [arguments[1] for _, arguments, _ in batch.items]
                return [_lost(f"`{' '.join(job)}` was killed, perhaps for memory") for job in jobs]
            finally:
                self._idle.put(place)

    return SeparateWorkers


def _tolerant(results: Callable[[Any], list[Any]]) -> Callable[[Any], list[Any]]:
    from submitit.core.utils import UncompletedJobError

    @wraps(results)
    def results_or_failure(job: Any) -> list[Any]:
        try:
            return results(job)
        except UncompletedJobError:
            return [
                _lost(f"job {job.job_id} ended without a result; its log is {job.paths.stderr}")
            ]

    return results_or_failure


def _lost(reason: str) -> JobReturn:
    say(f"{reason}. The other jobs go on.")
    error = CompactHydraException(f"Error: {reason}. The same command tries it again.")
    return JobReturn([], status=JobStatus.FAILED, _return_value=error)
