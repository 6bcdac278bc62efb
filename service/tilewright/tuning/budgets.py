"""Divides the time of a model's search among its kernels."""

# A search that is shorter than this tries next to nothing.
SHORTEST_SEARCH_S = 3.0


def divide(shares: dict[str, float], seconds: float, workers: int = 1) -> dict[str, float]:
    """Each kernel's seconds, in the order in which to start them, so that all workers end at once.

    The kernels with the smallest shares are left out, but every worker gets one.
    """
    loads: list[dict[str, float]] = [{} for _ in range(workers)]
    for name in sorted(shares, key=shares.__getitem__, reverse=True):
        least = min(loads, key=lambda load: sum(load.values()))
        own_s = seconds * shares[name] / (shares[name] + sum(least.values()))
        if least and own_s < SHORTEST_SEARCH_S:
            break
        least[name] = shares[name]
    starts, budgets = {}, {}
    for load in loads:
        busy_s = 0.0
        for name, share in load.items():
            starts[name], budgets[name] = busy_s, max(seconds * share / sum(load.values()), 0.001)
            busy_s += budgets[name]
    return {name: budgets[name] for name in sorted(starts, key=starts.__getitem__)}
