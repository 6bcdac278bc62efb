"""The same pipelines in Halide, under schedules by hand and under its autoschedulers."""

from pathlib import Path

import halide as hl

from benchmarks.pipelines.programs import GAUSSIAN, HEIGHT, WIDTH, weighted

AUTOSCHEDULERS = ("Adams2019", "Mullapudi2016")
x, y, c, inner = (hl.Var(name) for name in ("x", "y", "c", "inner"))


def stage(name, value, *indices):
    function = hl.Func(name)
    function[(x, y, *indices)] = value
    return function


def gray_of(image):
    weights = map(hl.f32, (0.299, 0.587, 0.114))
    return stage("gray", weighted(weights, [image[x, y, channel] for channel in range(3)]))


def blur(image):
    """Each returns its output, and the stages that a schedule by hand keeps rows of."""
    rows = stage("rows", (image[x, y] + image[x + 1, y] + image[x + 2, y]) / 3)
    return stage("out", (rows[x, y] + rows[x, y + 1] + rows[x, y + 2]) / 3), [rows]


def unsharp(image):
    gray, weights = gray_of(image), [hl.f32(weight) for weight in GAUSSIAN]
    columns = stage("columns", weighted(weights, [gray[x, y + n] for n in range(7)]))
    blurred = weighted(weights, [columns[x + n, y] for n in range(7)])
    centre = gray[x + 3, y + 3]
    ratio = stage("ratio", (2 * centre - blurred) / centre)
    return stage("out", ratio[x, y] * image[x + 3, y + 3, c], c), [gray, columns, ratio]


def harris(image):
    def neighbours(plane):
        return {(j, i): plane[x + i, y + j] for j in range(3) for i in range(3)}

    def box_sum(name, value):
        first, *others = neighbours(stage(name, value)).values()
        return sum(others, first)

    gray, scale = gray_of(image), hl.f32(1 / 12)
    g = neighbours(gray)
    dx = stage("dx", (g[0, 2] - g[0, 0] + 2 * (g[1, 2] - g[1, 0]) + g[2, 2] - g[2, 0]) * scale)
    dy = stage("dy", (g[2, 0] - g[0, 0] + 2 * (g[2, 1] - g[0, 1]) + g[2, 2] - g[0, 2]) * scale)
    xx = box_sum("xx", dx[x, y] * dx[x, y])
    yy = box_sum("yy", dy[x, y] * dy[x, y])
    xy = box_sum("xy", dx[x, y] * dy[x, y])
    trace = xx + yy
    return stage("out", xx * yy - xy * xy - hl.f32(0.04) * trace * trace), [gray, dx, dy]


PIPELINES = {"blur": blur, "unsharp": unsharp, "harris": harris}


def by_hand(output, kept, lanes, rows):
    """Strips of rows, within which each stage slides; the two gradients share their loops."""
    if output.dimensions() == 3:
        output.reorder(x, c, y)
    output.split(y, y, inner, rows).vectorize(x, lanes)
    for function in kept:
        function.store_at(output, y).compute_at(output, inner).vectorize(x, lanes)
    named = {function.name().partition("$")[0]: function for function in kept}
    if "dx" in named:
        named["dx"].compute_with(named["dy"], x)


def variants(name, array, result):
    """Calls that write `result`, by kind (`hand` or `auto`) and by the name of the variant."""
    target = hl.get_jit_target_from_environment().with_feature(hl.TargetFeature.NoAsserts)
    lanes = target.natural_vector_size(hl.Float(32))
    buffers = hl.Buffer(array), hl.Buffer(result)

    def built(schedule):
        image = hl.ImageParam(hl.Float(32), array.ndim, "image")
        output, kept = PIPELINES[name](image)
        image.set_estimates([hl.Range(0, size) for size in reversed(array.shape)])
        for index, size in zip((x, y, c), (WIDTH, HEIGHT, 3)[: result.ndim], strict=False):
            output.set_estimate(index, 0, size).bound(index, 0, size)
        pipeline = hl.Pipeline(output)
        schedule(pipeline, output, kept)
        call = pipeline.compile_to_callable([image], target)
        return lambda: call(*buffers)

    def automatic(scheduler):
        [plugin] = Path(hl.install_dir()).glob(f"lib*/libautoschedule_{scheduler.lower()}.so")
        hl.load_plugin(str(plugin))
        options = hl.AutoschedulerParams(scheduler, {"parallelism": "1"})
        return built(lambda pipeline, *_: pipeline.apply_autoscheduler(target, options))

    def manual(width, rows):
        return built(lambda _, output, kept: by_hand(output, kept, width, rows))

    tried = [(lanes, 32), (2 * lanes, 32), (lanes, HEIGHT), (2 * lanes, HEIGHT)]
    return {
        "hand": {f"{width} lanes, {rows} rows": manual(width, rows) for width, rows in tried},
        "auto": {scheduler: automatic(scheduler) for scheduler in AUTOSCHEDULERS},
    }
