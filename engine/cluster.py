"""A Dask cluster as an executor, so that windows run there as they do in threads."""

from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import Any

from .errors import InputError

WAIT_SECONDS = 20


class Cluster(Executor):
    """Workers open the inputs themselves, so they must see them under the same paths."""

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError as error:
            raise InputError(
                "--scheduler needs Dask, which is not installed.",
                'In the EvenGround folder, run: pip install -c constraints.txt ".[cluster]"',
            ) from error
        try:
            self._client = Client(address, timeout=WAIT_SECONDS, set_as_default=False)
            self._client.wait_for_workers(1, WAIT_SECONDS)
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler with a worker answers at {address}.",
                "Check the address, and that `dask scheduler` and `dask worker` are running.",
            ) from error
        self._executor = self._client.get_executor(pure=False)
        self._work: tuple[Callable[..., Any], Any] | None = None

    @property
    def ahead(self) -> int:
        return 3 * max(1, sum(self._client.nthreads().values()))

    def ask(self, question: Callable[..., Any], *arguments: Any) -> set[Any]:
        """The different answers that the workers give."""
        return set(self._client.run(question, *arguments).values())

    def submit(self, work: Callable[..., Any], /, *job: Any, **_: Any) -> Future[Any]:
        """`work` is sent once, as a task: unlike scattered data, that outlives a worker."""
        import cloudpickle

        if self._work is None or self._work[0] is not work:
            sent = self._client.submit(_Shipped, cloudpickle.dumps(work), pure=False)
            self._work = work, sent
        return self._executor.submit(_Shipped.run, self._work[1], *job)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._client.close()


class _Shipped:
    """Work that travels between workers as bytes, and is unpacked once in each."""

    def __init__(self, packed: bytes) -> None:
        self._packed = packed
        self._work: Callable[..., Any] | None = None

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return _Shipped, (self._packed,)

    def run(self, *job: Any) -> Any:
        import cloudpickle

        self._work = self._work or cloudpickle.loads(self._packed)
        return self._work(*job)
