import math
from pathlib import Path

import numpy as np
import pytest
import torch
from training import baseline

from wherewhat.nets.build import seeded_weights
from wherewhat.nets.code_layers import AdaIN, SoftmaxMasks, SpatialConstriction


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_sc_matches_the_authors_code(layout):
    with np.load(Path(__file__).parents[1] / "reference/sc_layer.npz") as file:
        reference = {name: torch.from_numpy(file[name]) for name in file}
    width, count, rectangles, _, size = reference["gate_weight"].shape
    layer = SpatialConstriction(width, count, rectangles, size)
    layer.load_state_dict(
        {
            "gates.weight": reference["gate_weight"].flatten(1).T * math.sqrt(width),
            "style_weight": reference["style_weight"],
            "style_bias": reference["style_bias"],
        }
    )
    x = reference["x"].contiguous(memory_format=layout).requires_grad_()
    y = layer(x, reference["codes"])
    y.backward(reference["grad_y"])
    for name, value in {"masks": layer.masks(x), "y": y, "grad_x": x.grad}.items():
        torch.testing.assert_close(value, reference[name], rtol=0, atol=1e-5)


@pytest.mark.parametrize("count", [1, 2, 5])
@pytest.mark.parametrize("kind", ["sc", "softmax", "adain"])
def test_closed_form_equals_the_loop(kind, count):
    with seeded_weights(count):
        layer = {
            "sc": SpatialConstriction(7, count, 3, 8),
            "softmax": SoftmaxMasks(7, count),
            "adain": AdaIN(7, count),
        }[kind].double()
        layer.style_bias.data.normal_()
        x = torch.randn(3, 7, 8, 8, dtype=torch.float64, requires_grad=True)
        codes, upstream = torch.randn(3, count).double(), torch.randn_like(x)
    oracle = baseline.adain if kind == "adain" else baseline.masked_layer
    results = [layer(x, codes), oracle(layer, x, codes)]
    torch.testing.assert_close(*results)
    inputs = [x, *layer.parameters()]
    torch.testing.assert_close(*(torch.autograd.grad(y, inputs, upstream) for y in results))


@pytest.mark.parametrize("count", [1, 3])
def test_a_code_changes_nothing_where_its_mask_is_zero(count):
    with seeded_weights(0):
        layer, x = SpatialConstriction(4, count, 1, 8), torch.rand(2, 4, 8, 8) + 1
    # Sharp gates: code i gets rows i to i + 3 and columns 2 to 5.
    gates = torch.zeros(count, 4, 8, 4)
    for i in range(count):
        for gate, position in enumerate((i, i + 4, 2, 6)):
            gates[i, gate, position] = 1000
    layer.gates.weight.data = gates.view(-1, 4)
    codes = torch.zeros(2, count)
    for i in range(count):
        inside = torch.zeros(8, 8, dtype=torch.bool)
        inside[i : i + 4, 2:6] = True
        assert torch.equal(layer.masks(x)[0, i], inside.float())
        change = layer(x, codes.index_fill(1, torch.tensor(i), 2.0)) - layer(x, codes)
        assert not change[..., ~inside].any()
        assert change[..., inside].any()
