"""python -m benchmarks.pipelines [NAME ...]. A run of all writes its tables into the docs."""

import functools
import statistics
import sys
from pathlib import Path

import numpy as np

import tilewright
from benchmarks import publishing
from benchmarks.pipelines import gcc_peer, halide_peer, programs
from benchmarks.publishing import duration, verdict
from tests.support.examples import EXAMPLES, example
from tilewright.bench.timing import in_turns, python_timer

SECONDS = 2.0
SIDE, STEPS = 192, 8
# Short strips overlap memory with arithmetic, but compute more of a wide window again.
STRIPS = {"blur": (64, 128), "unsharp": (64, 128), "harris": (160, programs.WIDTH)}
LEVEL, AHEAD = 1.0, 1.1
STRATEGIES = Path(__file__).with_name("strategies")


def timed(calls):
    return in_turns({name: python_timer(call) for name, call in calls.items()}, SECONDS)


def speed(samples, ours, theirs):
    return samples[theirs].over(samples[ours]).value


def require_close(found, wanted, who):
    """Each side is held to the same outside result, so that all do the same work."""
    np.testing.assert_allclose(found, wanted, rtol=1e-3, atol=1e-5, err_msg=who)


def pipeline(name):
    """Our speed by hand and under `auto`, over that of Halide's best of the same kind."""
    image = np.random.default_rng(0).uniform(0.5, 1, programs.PIPELINES[name].shape).astype("f4")
    wanted, exported = programs.PIPELINES[name]().forward(image), programs.exported(name)

    def built(strategy, **params):
        call = functools.partial(
            tilewright.compile(exported, strategy, params, verify=False), image
        )
        require_close(call(), wanted, f"{strategy} {params}")
        return call

    by_hand = {f"strips of {n}": built(STRATEGIES / f"{name}.yaml", strip=n) for n in STRIPS[name]}
    ours = {"hand": by_hand, "auto": {"auto": built("auto")}}
    result = np.empty_like(wanted)
    peers = halide_peer.variants(name, image, result)
    for label, call in (peers["hand"] | peers["auto"]).items():
        result[...] = 0
        call()
        require_close(result, wanted, label)
    samples = timed(ours["hand"] | ours["auto"] | peers["hand"] | peers["auto"])
    cells, speeds = [name], {}
    for kind, variants in peers.items():
        own, best = (min(it, key=lambda n: samples[n].median_s) for it in (ours[kind], variants))
        speeds[kind] = speed(samples, own, best)
        theirs = f"{duration(samples[best].median_s)} ({best})"
        cells += [duration(samples[own].median_s), theirs, f"{speeds[kind]:.2f}"]
    return cells, speeds


def pipelines(names):
    rows, speeds = zip(*map(pipeline, names), strict=True)
    heads = ["Pipeline", "By hand", "Halide by hand", "Speed", "`auto`", "Autoscheduler", "Speed"]
    least = min(it["hand"] for it in speeds)
    mean = statistics.geometric_mean(it["auto"] for it in speeds)
    summary = (
        f"The lowest speed by hand is {least:.2f} (target {verdict(least, LEVEL)}). "
        f"The geometric mean of `auto` is {mean:.2f} (target {verdict(mean, AHEAD)})."
    )
    return f"{publishing.table(heads, rows)}\n\n{summary}", least >= LEVEL and mean >= AHEAD


def stencil():
    program = example("pipelines/heat", N=SIDE, INNER=SIDE - 2, STEPS=STEPS)
    start = np.random.default_rng(0).random((SIDE,) * 3, "f4")
    gcc, wanted = gcc_peer.heat(start, STEPS)
    gcc()
    ways = {
        "One step in each pass": STRATEGIES / "heat_in_place.yaml",
        "Tiled in time": EXAMPLES / "pipelines/heat.yaml",
        "`auto`": "auto",
    }
    calls = {}
    for label, way in ways.items():
        calls[label] = functools.partial(tilewright.compile(program, way, verify=False), start)
        require_close(calls[label](), wanted, label)
    samples = timed(calls | {"gcc": gcc})
    speeds = {label: speed(samples, label, "gcc") for label in calls}
    rows = [
        [label, duration(samples[label].median_s), f"{it:.2f}", verdict(it, LEVEL)]
        for label, it in speeds.items()
    ]
    rows.append([f"`gcc {' '.join(gcc_peer.FLAGS)}`", duration(samples["gcc"].median_s), "1", ""])
    heads = [f"{SIDE}³, {STEPS} steps", "Time", "Speed", "At least"]
    return publishing.table(heads, rows), min(speeds.values()) >= LEVEL


def main():
    names = sys.argv[1:] or [*programs.PIPELINES, "stencil"]
    images = [name for name in names if name != "stencil"]
    parts = ([pipelines(images)] if images else []) + ([stencil()] if "stencil" in names else [])
    text = "\n\n".join([publishing.cpu(), *(text for text, _ in parts)])
    print(text)
    if not sys.argv[1:]:
        publishing.publish("pipelines", text)
    return 0 if all(is_met for _, is_met in parts) else 1


if __name__ == "__main__":
    sys.exit(main())
