import librosa
import numpy as np
import pytest
import torch
import zarr

from sns_models.config import load_run_config
from sns_models.networks.cold import Cold
from sns_models.networks.layers import attention, dropout
from sns_models.waveforms.task import WaveformTask


@pytest.fixture(scope="module")
def facts(toy):
    return WaveformTask(toy, load_run_config("cold")).facts


def test_the_spectrogram_is_librosas(facts):
    current = torch.randn(2, 20_000) * 5 + 1
    found = Cold(load_run_config("cold").network, facts).spectrogram(current)
    standard = (current.numpy() - facts.mean) / facts.std
    expected = np.abs(librosa.stft(standard, n_fft=400, hop_length=80, pad_mode="reflect")) / 20
    assert found.shape == (2, 251, 201)
    assert np.allclose(found.transpose(1, 2), expected, atol=1e-4)


@torch.no_grad()
def test_cold_equals_the_papers_equations_in_torchs_own_layers(facts):
    torch.manual_seed(0)
    cold = Cold(load_run_config("cold").network, facts).eval()
    assert not cold.log_alpha.any()
    alpha = torch.empty(3).uniform_(0.5, 2)
    cold.log_alpha.copy_(alpha.log())
    heads = torch.nn.MultiheadAttention(256, 8, batch_first=True)
    heads.in_proj_weight, heads.in_proj_bias = cold.attend.weight, cold.attend.bias
    heads.out_proj = cold.project
    current = torch.randn(2, 4000) * 5

    standard, window = (current - facts.mean) / facts.std, torch.hann_window(400)
    x = torch.stft(standard, 400, 80, window=window, return_complex=True).abs() / 20
    x = cold.embed(x.transpose(1, 2))
    for block in cold.blocks:
        x = block.norm(x + block.second(block.first(x).relu())).relu()
    x = cold.norm(x + heads(x, x, x)[0])
    expected = 1 / (1 + alpha * torch.exp(-cold.predict(x.mean(1))))
    assert torch.allclose(cold(current).sigmoid(), expected, atol=1e-5)

    # A layer has weights and biases, and a norm has a scale and a shift. Attention has four layers.
    layer, norm = 256 * 256 + 256, 2 * 256
    embedding, prediction = 201 * 256 + 256, 256 * 3 + 3 + len(alpha)
    parameters = embedding + 14 * (2 * layer + norm) + 4 * layer + norm + prediction
    assert sum(p.numel() for p in cold.parameters()) == parameters


@pytest.mark.parametrize(
    ("model", "shape", "decay", "noise"),
    [("cold", (256, 14, 201), 0.028, 0), ("cold-large", (400, 15, 241), 0.064, 0.5)],
)
def test_the_published_hyperparameters(facts, model, shape, decay, noise):
    config = load_run_config(model)
    network, training = Cold(config.network, facts), config.training
    assert (network.embed.out_features, len(network.blocks), network.embed.in_features) == shape
    assert (training.learning_rate, training.batch_size, training.weight_decay) == (3e-4, 64, decay)
    assert (config.network.heads, config.network.dropout, config.augment.noise) == (8, 0.2, noise)


def test_our_attention_in_bfloat16_is_torchs_to_its_rounding():
    heads = torch.randn(3, 2, 4, 50, 8, generator=torch.Generator().manual_seed(0)).bfloat16()
    expected = torch.nn.functional.scaled_dot_product_attention(*heads.float())
    torch.testing.assert_close(attention(*heads).float(), expected, atol=0.03, rtol=0)
    assert torch.equal(attention(*heads.float()), expected)


def test_our_dropout_drops_its_share_keeps_the_mean_and_follows_the_seed():
    values = torch.ones(1001, 333, requires_grad=True)
    torch.manual_seed(0)
    first, second = dropout(values, 0.2), dropout(values, 0.2)
    assert set(first.unique().tolist()) == {0, 1.25}
    assert first.mean().item() == pytest.approx(1, abs=0.004)
    assert ((first == 0) & (second == 0)).float().mean().item() == pytest.approx(0.04, abs=0.002)
    first.sum().backward()
    assert torch.equal(values.grad, first)
    torch.manual_seed(0)
    assert torch.equal(dropout(values, 0.2), first)


def test_the_scaling_is_that_of_the_training_split(facts, toy):
    current = zarr.open_array(toy / "train/current")[:]
    assert (facts.mean, facts.std) == pytest.approx((current.mean(), current.std()), abs=1e-3)
