"""The layer norms and the softmax of a real model, on its own weights and activations."""

import numpy as np
import pytest

import tilebound as tb

MODEL = "distilbert/distilgpt2"
TEXT = "The tile hangs over the edge of the matrix, and nothing is stored there."


@pytest.fixture(scope="module")
def forward_pass():
    """Each layer norm's (x, weight, bias, eps, output), then the logits and their softmax."""
    torch = pytest.importorskip("torch")
    transformers = pytest.importorskip("transformers")
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
        model = transformers.AutoModelForCausalLM.from_pretrained(MODEL).eval()
    except OSError as error:
        pytest.skip(f"{MODEL} cannot be downloaded: {error}")

    norms = []

    def record(layer, inputs, output):
        # Weights that are mapped from the model's file lie at odd addresses, so they are copied.
        x, w, b, y = (
            t.detach().numpy().copy() for t in (inputs[0][0], layer.weight, layer.bias, output[0])
        )
        norms.append((x, w, b, layer.eps, y))

    for layer in model.modules():
        if isinstance(layer, torch.nn.LayerNorm):
            layer.register_forward_hook(record)
    with torch.no_grad():
        logits = model(**tokenizer(TEXT, return_tensors="pt")).logits[0]
    return norms, logits.numpy(), logits.double().softmax(-1).numpy()


def test_layer_norms_match_pytorch(device, forward_pass):
    norms, _, _ = forward_pass
    assert len(norms) == 13
    for x, w, b, eps, want in norms:
        out = np.empty_like(x)
        device.run(tb.kernels.layernorm, x, w, b, out, eps=eps)
        np.testing.assert_allclose(out, want, rtol=1e-5, atol=1e-5)


def test_softmax_over_the_vocabulary_matches_pytorch(device, forward_pass):
    _, logits, want = forward_pass
    assert logits.shape[1] == 50257
    out = np.empty_like(logits)
    device.run(tb.kernels.softmax, logits, out)
    np.testing.assert_allclose(out, want, rtol=2e-5)
