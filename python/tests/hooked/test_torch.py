"""A script sees a device that is apart from the host."""

import numpy as np
import torch


def test_a_tensor_knows_where_it_is():
    host = torch.ones(2)
    device = host.cuda() + 1
    assert (host.is_cuda, (host * 2).device.type, device.is_cuda, device.device.type) == (False, "cpu", True, "cuda")
    assert torch.zeros(1, device=device.device).is_cuda and not device.cpu().is_cuda


def test_moving_copies_and_staying_does_not():
    array = np.zeros(2, np.float32)
    device = torch.from_numpy(array).to("cuda")
    snapshot = device.cpu()
    device += 1
    assert (array.tolist(), snapshot.tolist()) == ([0, 0], [0, 0])
    assert device.to("cuda") is device and device.cuda() is device


def test_a_model_trains_on_the_device():
    model = torch.nn.Linear(2, 1).to("cuda")
    optimiser = torch.optim.SGD(model.parameters(), lr=1)
    before = model.bias.cpu()
    model(torch.ones(1, 2, device="cuda")).sum().backward()
    optimiser.step()
    assert model.weight.is_cuda
    torch.testing.assert_close(model.bias.cpu(), before - 1)


def test_the_default_device():
    with torch.device("cuda"):
        assert torch.ones(1).is_cuda
    assert not torch.ones(1).is_cuda


def test_seeds_and_generators():
    def drawn():
        generator = torch.Generator(device="cuda").manual_seed(1)
        torch.cuda.manual_seed(2)
        return torch.rand(2, device="cuda", generator=generator).tolist(), torch.rand(2, device="cuda").tolist()

    assert drawn() == drawn()


def test_autocast_applies_to_the_device():
    x = torch.ones(2, 2, device="cuda")
    with torch.autocast("cuda"):
        assert (x @ x).dtype == torch.float16


def test_a_narrow_log_softmax_is_rounded_once():
    x = torch.randn(8, 1000, device="cuda", dtype=torch.bfloat16)
    assert torch.equal(x.log_softmax(1), x.float().log_softmax(1).bfloat16())
