"""NumPy's own threads."""

import functools

from threadpoolctl import ThreadpoolController


@functools.cache
def thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
