"""The choice of a device and cuDNN's settings, with simulated cards."""

import threading
import warnings

import pytest
import torch
from samples import series

import foreloom as fl
from foreloom.models.neural import fitted as neural
from foreloom.runtime import devices

CUDNN = torch.backends.cudnn


@pytest.fixture
def cards(monkeypatch):
    """A function that installs some cards, of which PyTorch has code for only those that are named."""
    ones = torch.ones

    def install(count, usable=()):
        def on_card(*shape, device="cpu", **options):
            if str(device).startswith("cuda") and device not in usable:
                warnings.warn("Found GPU0 which is of cuda capability 6.1.", stacklevel=1)
                raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore.")
            return ones(*shape, **options)

        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: count)
        monkeypatch.setattr(torch, "ones", on_card)

    devices._automatic_device.cache_clear()
    yield install
    devices._automatic_device.cache_clear()


def test_auto_trains_on_the_cpu_and_says_so_once_if_no_card_can_run(cards):
    cards(2)
    with pytest.warns(fl.ForeloomWarning, match="no kernel image.*so the CPU is used") as caught:
        model = fl.fit(series(), horizon=2, model="dlinear", set={"max_steps": 2})
    assert len(caught) == 1
    assert model.forecaster.model.device.type == "cpu"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("usable", "chosen"), [(["cuda", "cuda:1"], "cuda"), (["cuda:2"], "cuda:2")])
def test_auto_takes_the_first_card_that_runs(cards, usable, chosen):
    cards(3, usable)
    assert devices.find_device("auto") == torch.device(chosen)


@pytest.mark.parametrize(("name", "cause"), [("cuda:0", "no kernel image"), ("meta", "")])
def test_a_named_device_that_cannot_run_is_an_error(cards, name, cause):
    if cause:
        cards(1)
    with pytest.raises(fl.SettingError, match=f"'{name}' is not available here .*{cause}.*device='cpu'"):
        devices.find_device(name)


def flags():
    if hasattr(CUDNN, "conv"):
        return CUDNN.deterministic, CUDNN.benchmark, "tf32" in (CUDNN.conv.fp32_precision, CUDNN.rnn.fp32_precision)
    return CUDNN.deterministic, CUDNN.benchmark, CUDNN.allow_tf32


def test_cudnn_is_exact_until_the_last_thread_has_finished(monkeypatch):
    monkeypatch.setattr(CUDNN, "benchmark", True)
    entered, released = threading.Event(), threading.Event()

    def work():
        with devices.exact_cudnn(torch.device("cuda")):
            entered.set()
            released.wait(20)

    other = threading.Thread(target=work)
    with devices.exact_cudnn(torch.device("cuda")):
        other.start()
        entered.wait(20)
    during = flags()
    released.set()
    other.join()
    assert (during, flags(), CUDNN.allow_tf32) == ((True, False, False), (False, True, True), True)


def test_every_recurrent_layer_runs_with_flat_weights_and_exact_cudnn(monkeypatch):
    flattened, seen, forward = [], [], torch.nn.LSTM.forward

    def watched(layer, *arguments):
        seen.append((layer, layer in flattened, flags()))
        return forward(layer, *arguments)

    monkeypatch.setattr(torch.nn.LSTM, "flatten_parameters", lambda layer: flattened.append(layer))
    monkeypatch.setattr(torch.nn.LSTM, "forward", watched)
    monkeypatch.setattr(neural, "exact_cudnn", lambda device: devices.exact_cudnn(torch.device("cuda")))
    fl.forecast(series(), horizon=2, model="lstm", set={"max_steps": 4, "refresh": 1, "layers": 1})
    assert len({layer for layer, *_ in seen}) == 2  # The first, and the copy that learns from the newest rows.
    assert {tuple(state) for _, *state in seen} == {(True, (True, False, False))}
    assert flags() == (False, False, True)
