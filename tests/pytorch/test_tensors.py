"""PyTorch tensors, with the real PyTorch. `nox -s torch` runs these."""

import numpy as np
import pytest

import xpcv
from tests.shared.contracts import load
from tests.shared.support import assert_same, photo
from xpcv.backend import tensors
from xpcv.backend.arrays import arrays_in, map_arrays

torch = pytest.importorskip("torch")
DEVICES = ["cpu", *["cuda"] * (torch.cuda.is_available() and "cupy" in xpcv.backend.available())]
pytestmark = pytest.mark.parametrize("device", DEVICES)


def as_tensors(value, device):
    return map_arrays(
        lambda array: torch.tensor(array.copy(), device=device) if array.dtype.kind in "biuf" else array,
        value,
    )


@pytest.mark.parametrize("entry", load().values(), ids=lambda entry: entry.name)
def test_tensors_in_give_tensors_out(entry, device):
    result = entry(*as_tensors(entry.inputs(), device))
    numbers = [array for array in arrays_in(result) if getattr(array.dtype, "kind", "f") in "biuf"]
    assert all(isinstance(array, torch.Tensor) and array.device.type == device for array in numbers)
    assert_same(xpcv.backend.to_numpy(result), entry(*entry.inputs()), **entry.tolerances)


def test_nothing_is_copied(device):
    tensor = torch.rand(3, 20, 30, device=device)[:, ::2]
    assert tensors.call_on_views(lambda array: array, (tensor,), {}, [tensor]).data_ptr() == tensor.data_ptr()


def test_results_go_back_in(device):
    image = as_tensors(photo(), device).permute(2, 0, 1)
    lines = xpcv.hough.lines(xpcv.edges.canny(image, channel_axis=0), count=4)
    picture = xpcv.draw.lines(image, lines[lines.votes > 0][:2], channel_axis=0)
    assert_same(
        picture.cpu().numpy(), xpcv.draw.lines(photo(), xpcv.hough.lines(xpcv.edges.canny(photo()), count=2))
    )
    assert xpcv.filters.gaussian(image, 1, dtype=torch.float32, channel_axis=0).dtype == torch.float32


def test_a_gradient_is_refused_where_it_would_be_lost(device):
    with pytest.raises(ValueError, match="detach"):
        xpcv.filters.median(torch.rand(9, 9, device=device, requires_grad=True), 3)


class Edges(torch.utils.data.Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        return xpcv.edges.canny(torch.tensor(np.rot90(photo(step=1), index).copy()))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_loader_workers_agree_with_the_parent(device):
    expected = torch.stack([Edges()[index] for index in range(4)])
    loader = torch.utils.data.DataLoader(Edges(), num_workers=2, multiprocessing_context="fork", timeout=120)
    assert torch.equal(torch.cat(list(loader)), expected)
