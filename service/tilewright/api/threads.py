"""The threads on which requests wait for the database.

Their calls are short and mostly Python, so more than a few at once would only keep the GIL from the
event loop. A call that turns out to be slow is waiting, and so gives up its place to the next.
"""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import anyio.to_thread

from tilewright.jobs.queue.database import MOST_CONNECTIONS

_QUICK_CALLS = 2
_SLOW_S = 0.1
# The rest of the connections are left to health checks, uploads and the worker.
_MOST_CALLS = MOST_CONNECTIONS * 3 // 4


async def keep_places_free() -> None:
    """Runs until it is cancelled."""
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(MOST_CONNECTIONS))
    limiter = anyio.to_thread.current_default_thread_limiter()
    earlier: set[object] = set()
    while True:
        calling = set(limiter.statistics().borrowers)
        limiter.total_tokens = min(_QUICK_CALLS + len(calling & earlier), _MOST_CALLS)
        earlier = set(limiter.statistics().borrowers)
        await asyncio.sleep(_SLOW_S)
