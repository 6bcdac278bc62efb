import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from tests.support.importing import assert_matches_source, random, refusal
from tilewright import frontends, runtime
from tilewright.frontends import files


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def exported(module, x, **options):
    module = module if isinstance(module, nn.Module) else Function(module)
    return torch.export.export(module, (torch.tensor(x),), **options)


def network():
    torch.manual_seed(0)
    layers = nn.Conv2d(3, 20, 3), nn.BatchNorm2d(20), nn.ReLU(), nn.Flatten(), nn.Linear(80, 4)
    layers[1].running_mean.normal_()
    layers[1].running_var.uniform_(0.5, 2)
    return nn.Sequential(*layers).eval()


def test_a_saved_network_keeps_its_names_and_computes_what_it_did(tmp_path):
    module, x = network(), random(2, 3, 4, 4)
    torch.export.save(exported(module, x), tmp_path / "model.pt2")
    program = frontends.load((tmp_path / "model.pt2").rename(tmp_path / "blob"))
    assert {"0.weight", "1.running_mean", "4.weight"} <= program.weights.keys()
    assert (program.input_names, program.output_names) == (("input",), ("output",))
    assert "0/convolution" in program.sources.values()
    assert "cf.assert" not in program.texts[0]
    expected = module(torch.tensor(x)).detach().numpy()
    kernel = runtime.build(program.module, weights=program.weights)
    np.testing.assert_allclose(kernel(x), expected, atol=1e-5)
    np.testing.assert_array_equal(program.source_check([x])[0], expected)


def test_tied_weights_are_one_and_later_training_changes_nothing():
    module = nn.Sequential(nn.Linear(8, 8), nn.Linear(8, 8))
    module[1].weight = module[0].weight
    program = frontends.load(exported(module, random(2, 8)))
    assert_matches_source(program, random(2, 8))
    (weight,) = program.weights.values()
    module[0].weight.data.zero_()
    assert weight.any()


def test_small_parameters_are_not_remembered_with_the_graph():
    for seed in range(2):
        torch.manual_seed(seed)
        assert_matches_source(frontends.load(exported(nn.Linear(2, 2), random(3, 2))), random(3, 2))


FUNCTIONS = {
    "attention": lambda x: functional.scaled_dot_product_attention(x, x, x, is_causal=True),
    "scan": lambda x: (x.cumsum(2), (x > 0).cumsum(-1)),
    "split": lambda x: x.chunk(2, -1)[1] * torch.tensor([1.0, 2.0]),
    "write": lambda x: x.clone().index_put_((torch.tensor([0]),), torch.tensor(2.0)).add_(1),
    "one over zero": lambda x: x.relu().reciprocal(),
    "a rule of PyTorch's": lambda x: torch.sinc(x),
    "places that count back, or go round": lambda x: (
        x.roll((-7, 2), (2, 3)),
        functional.pad(x, (1, -1, -1, 1), mode="reflect"),
        x.index_put((torch.tensor([-1]),), torch.tensor(3.0)),
    ),
    "a scale that keeps a size": lambda x: (
        functional.interpolate(x[0], scale_factor=1.2, mode="linear"),
        functional.interpolate(x, scale_factor=(2.0, 1.2), mode="bilinear"),
        functional.interpolate(x, scale_factor=(1.2, 2.0), mode="bilinear", antialias=True),
        functional.interpolate(x, scale_factor=(1.3, 2.2)),
    ),
    "a correction past the count": lambda x: (
        x.var(-1, correction=5).clamp(max=9),
        x.std((1, 2), correction=2.5),
        *torch.var_mean(x, 2, correction=2, keepdim=True),
    ),
    "any": lambda x: (x > 1).any(-1),
    "bf16": lambda x: x.bfloat16() * torch.arange(24).bfloat16().view(2, 3, 4),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_an_op_computes_what_pytorch_does(name):
    x = random(1, 2, 3, 4)
    assert_matches_source(frontends.load(exported(FUNCTIONS[name], x)), x)


def written(x, place, values):
    x = x.clone()
    x[place] = values
    return x


def test_rarer_forms_compute_what_pytorch_does():
    def forms(x):
        holed = x.log()
        places = (x[..., :1] > 0).long()
        return (
            written(x, x > 0, 7.0),
            x.scatter(-1, places, x * 2),
            holed.isfinite(),
            holed.argmax(-1),
            (x > 0).amax(-1),
            (x * 9).long() >> 1,
            x.sign() // 0.1,
            x * (torch.tensor([1, 2, 3, 4]) < 1.5) + torch.tensor(-7) % 3,
            (x * 99).int().byte().sort().values,
            x.norm(torch.inf, -1),
            torch.logaddexp(x * 200, x),
            torch.baddbmm(holed[..., :1], x, x.mT, beta=0),
            x.diag_embed(-1),
            x.mT.as_strided((2, 2), (1, 2)),
            functional.conv_transpose1d(x, x[0, :, None], stride=2, padding=1, groups=3),
            functional.interpolate(x[None], (2, 3), mode="bilinear", antialias=True),
        )

    x = random(2, 3, 4)
    assert_matches_source(frontends.load(exported(forms, x)), x)


def orders_with_ties(x):
    whole = x.round()
    return (
        *whole.sort(stable=True, descending=True),
        *x.kthvalue(2, 1, keepdim=True),
        *x.median(-1),
        x.log().median(-1).values,
        whole.median(),
        torch.searchsorted(whole.sort().values, whole),
        torch.searchsorted(torch.tensor([-1.0, 0.0, 0.0, 1.0]), whole, right=True),
        *whole.cummax(-1),
        *whole.cummin(1),
        (x * 200).logcumsumexp(-1),
    )


def placing(x):
    rows = torch.tensor([[0, 2, 2], [1, 1, 0]])
    return (
        x.masked_scatter(x[0] > 0, x * 2),
        x.repeat_interleave(torch.tensor([2, 0, 1]), 1, output_size=3),
        functional.embedding_bag(rows, x[0]),
        functional.embedding_bag(rows, x[0], mode="sum", per_sample_weights=x[..., 0]),
        torch.cat([x.long(), x[:, :0], x], 1),
        x.select_scatter(x[:, 0] * 2, 1, -1),
    )


def formulas(x):
    return (
        torch.div((x * 9).long(), -4, rounding_mode="trunc"),
        torch.div(x * 9, x.exp(), rounding_mode="floor"),
        2 ** (x * 3).long().abs(),
        torch.hypot(x * 1e30, x.flip(0) * 1e30),
        functional.threshold(x.log(), -1.0, 7.0),
        functional.bilinear(x[0, :2, :3], x[1, :2], x, x[:, 0, 0]),
        torch.cdist(x[0], x[1], 3),
        functional.avg_pool2d(x, 2, padding=1, count_include_pad=False),
        functional.interpolate(x[None], (2, 3), mode="bicubic", antialias=True),
    )


@pytest.mark.parametrize("forms", [orders_with_ties, placing, formulas])
def test_ops_that_the_passes_lack_compute_what_pytorch_does(forms):
    x = random(2, 3, 4)
    assert_matches_source(frontends.load(exported(forms, x)), x)


def test_values_far_from_one_give_what_pytorch_does():
    def forms(x):
        return (
            torch.logaddexp2(x, x.flip(0)),
            functional.binary_cross_entropy_with_logits(x, x.sigmoid() / 2, reduction="none"),
            x.log().scatter_reduce(0, torch.arange(5), x.log(), "amax", include_self=False),
            x.log() ** 0.5,
        )

    x = np.float32([-1e4, -200, 0, 200, 1e4])
    assert_matches_source(frontends.load(exported(forms, x)), x)


def test_means_of_halves_do_not_overflow():
    def forms(x):
        large = x * 20 + 200
        return (
            large.mean(),
            *torch.var_mean(large, -1),
            functional.layer_norm(large, (400,)),
            functional.group_norm(large, 1),
            functional.avg_pool2d(large, 20),
            functional.adaptive_avg_pool2d(large, (2, 2)),
            functional.mse_loss(x, -x),
            (-x.abs() / 0) ** 0.5,
        )

    x = random(1, 170, 400, dtype=np.float16)
    assert_matches_source(frontends.load(exported(forms, x)), x, tolerance=2e-3)


def test_nearest_pixels_follow_the_kernel_that_pytorch_picks():
    def forms(x):
        layouts = x, x.contiguous(memory_format=torch.channels_last)
        return tuple(functional.interpolate(it, scale_factor=(1.1, 2.005)) for it in layouts)

    sizes = [dict.fromkeys((2, 3), torch.export.Dim.DYNAMIC)]
    program = frontends.load(exported(forms, random(1, 4, 3, 80), dynamic_shapes=sizes))
    for height, width in (3, 80), (3, 4), (11, 4):
        assert_matches_source(program, random(1, 4, height, width))


def test_the_variance_of_nothing_is_nan():
    x = random(3, 4)
    assert_matches_source(frontends.load(exported(lambda x: x[:, :0].var(1), x)), x)


def test_places_of_maxima_are_right_without_gradients_too():
    pool = torch.no_grad()(lambda x: functional.max_pool2d(x, 2, return_indices=True))
    x = np.float32([[[[1, np.nan], [2, 3]]]])
    assert_matches_source(frontends.load(exported(pool, x)), x)


def test_windows_and_remainders_follow_a_dynamic_size():
    def forms(x):
        return functional.adaptive_avg_pool1d(x, 3), x * (-x.shape[1] % 4)

    program = exported(forms, random(2, 8), dynamic_shapes=[{1: torch.export.Dim.DYNAMIC}])
    assert_matches_source(frontends.load(program), random(2, 7))


def test_a_selection_by_a_mask_is_refused():
    assert "at `index`: how much a mask selects" in refusal(exported(lambda x: x[x > 0], random(4)))


def test_a_form_that_the_passes_lack_is_named_by_its_arguments():
    message = refusal(exported(lambda x: x**x, np.arange(4)))
    assert "not supported with the arguments int64[4], int64[4]" in message


def test_a_split_is_a_slice():
    program = frontends.load(exported(lambda x: x.split(2, -1)[1].exp(), random(3, 6)))
    assert "tensor.extract_slice" in program.texts[0]
    assert "xi64" not in program.texts[0]


def test_a_dynamic_size_stays_dynamic():
    shapes = [{0: torch.export.Dim("batch")}]
    program = frontends.load(exported(network(), random(2, 3, 4, 4), dynamic_shapes=shapes))
    assert_matches_source(program, random(5, 3, 4, 4))


def test_a_layer_on_two_dynamic_sizes():
    shapes = [dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC)]
    program = frontends.load(
        exported(
            nn.Sequential(nn.LayerNorm(20), nn.Linear(20, 3)),
            random(2, 3, 20),
            dynamic_shapes=shapes,
        )
    )
    assert_matches_source(program, random(4, 5, 20))


def test_each_op_that_cannot_be_lowered_is_named_with_its_module():
    module = nn.Sequential(Function(torch.special.i1e), Function(torch.special.i0e))
    message = refusal(exported(module, random(4)))
    assert "aten.special_i1e.default at `0/special_i1e`" in message
    assert "aten.special_i0e.default at `1/special_i0e`" in message


def test_a_model_in_training_is_refused():
    message = refusal(exported(network().train(), random(2, 3, 4, 4)))
    assert "changes `1.running_mean`" in message
    assert "`eval()`" in message


def test_a_server_unpickles_nothing_and_a_damaged_file_is_refused(tmp_path, monkeypatch):
    torch.export.save(exported(torch.exp, random(4)), path := tmp_path / "model.pt2")
    path.write_bytes(path.read_bytes()[:500])
    assert "cut short" in refusal(path)
    monkeypatch.setattr(files, "are_the_callers_own", False)
    assert "a server loads none\nconvert it" in refusal(path)


def test_a_module_that_was_not_exported_is_no_program():
    assert "what `torch.export.export` returns" in refusal(nn.ReLU())


def test_parameters_bind_dynamic_sizes():
    batch = torch.export.Dim("batch", max=40)
    module = Function(lambda x: (x.flatten() * x.shape[0]).view(x.shape[0], 2, 3).sum(1))
    program = exported(module, random(3, 6), dynamic_shapes=[{0: batch}])
    bound = frontends.load(program, params={"batch": 5})
    assert bound.used_params == {"batch", "x_0"}
    assert "?" not in bound.texts[0] and not bound.remarks
    unbound = frontends.load(program)
    assert "`-p x_0=N`" in unbound.remarks[0]
    assert_matches_source(unbound, random(7, 6))
    assert_matches_source(bound, random(5, 6))
    assert "exported for 0 to 40" in refusal(program, params={"x_0": 41})
    assert "ties the two sizes" in refusal(program, params={"batch": 4, "x_0": 5})


def test_a_saved_model_is_read_again_without_pytorch(tmp_path, monkeypatch):
    module = nn.Sequential(nn.Linear(7, 9), nn.Linear(9, 5))
    module[1].weight = nn.Parameter(torch.randn(9, 5).T)
    torch.export.save(exported(module, random(2, 7)), path := tmp_path / "model.pt2")
    first = frontends.load(path)
    with monkeypatch.context() as patch:
        patch.setattr(torch.export, "load", None)
        again = frontends.load(path)
    assert again.digest == first.digest
    assert_matches_source(again, random(2, 7))


def test_bytes_have_no_sign_and_a_sort_puts_nan_last():
    pixels = (random(3, 9) * 90).astype(np.int32).astype(np.uint8)
    assert_matches_source(
        frontends.load(
            exported(lambda x: (x / 255, x > 100, x // 3 - 50, (x / 1.5).byte()), pixels)
        ),
        pixels,
    )
    x = random(2, 9)
    x[0, 2] = np.nan
    assert_matches_source(frontends.load(exported(lambda x: x.sort(), x)), x)


@pytest.mark.parametrize("is_dynamic", [False, True])
def test_the_place_of_a_maximum_is_pytorchs_also_for_nan_and_minus_infinity(is_dynamic):
    def pools(x):
        return (
            *functional.max_pool2d(x, 3, 2, 1, ceil_mode=True, return_indices=True),
            functional.max_pool1d(x, 2, 1, 1, dilation=2, return_indices=True)[1],
            functional.adaptive_max_pool2d(x, 2, return_indices=True)[1],
        )

    values = np.float32([-np.inf, 1, 2, np.nan])
    x = np.random.default_rng(0).choice(values, (3, 6, 7), p=[0.6, 0.15, 0.15, 0.1])
    shapes = [{2: torch.export.Dim.DYNAMIC}] if is_dynamic else None
    program = frontends.load(exported(pools, x, dynamic_shapes=shapes))
    kernel = runtime.build(program.module, weights=program.weights)
    for found, wanted in zip(kernel(x), pools(torch.tensor(x)), strict=True):
        np.testing.assert_array_equal(found, wanted)


def test_a_pool_whose_places_nothing_uses_stays_a_pool():
    def pool(x):
        return functional.max_pool2d(x, 2, return_indices=True)[0]

    assert "linalg.pooling" in frontends.load(exported(pool, random(1, 2, 4, 4))).texts[0]
