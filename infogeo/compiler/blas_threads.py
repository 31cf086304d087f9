"""One thread for linear algebra: on cache-sized products, more threads only spin and wait."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)
_limited = ContextVar("limited", default=False)  # setting the limit again would cost 10 µs


@contextmanager
def one_thread() -> Iterator[None]:
    if _limited.get():
        yield
        return
    token = _limited.set(True)
    try:
        with _controller().limit(limits=1, user_api="blas"):
            yield
    finally:
        _limited.reset(token)
