import pytest
import torch

from mlagents_transfer.accelerate import large_products
from mlagents_transfer.accelerate.large_products import at_full_speed

MM = torch.ops.aten.mm.out


def test_a_large_product_keeps_32_bits_on_this_processor():
    left, right = torch.randn(2, 256, 256, generator=torch.Generator().manual_seed(0))
    product = torch.empty(256, 256)
    at_full_speed(lambda: MM(left, right, out=product), MM, [left, right])()
    # With 16 bits, the error would be about 0.1.
    assert (product - left.double() @ right.double()).abs().max() < 1e-3


@pytest.mark.parametrize(("side", "precision"), [(16, "highest"), (256, "medium")])
def test_only_a_large_product_changes_the_precision_and_only_while_it_runs(monkeypatch, side, precision):
    monkeypatch.setattr(large_products, "gains_by_onednn", lambda: True)
    seen = []
    at_full_speed(lambda: seen.append(torch.get_float32_matmul_precision()), MM, [torch.empty(side, side)] * 2)()
    assert (seen, torch.get_float32_matmul_precision()) == ([precision], "highest")
