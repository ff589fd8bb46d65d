"""The GPT-2 program gives the tokens that `transformers` does."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

import tilebound as tb

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
huggingface_hub = pytest.importorskip("huggingface_hub")

PROGRAM = Path(tb.__file__).parent / "bin" / "example_gpt2"
MODEL = "distilbert/distilgpt2"
PROMPT = list(range(3, 210, 3))


def run(*words):
    return subprocess.run([PROGRAM, *map(str, words)], capture_output=True, text=True)


def tokens_of(*words):
    result = run(*words, "--numbers")
    assert result.returncode == 0, result.stderr
    return [int(word) for word in result.stdout.split()]


def continued(model, prompt, count):
    ids = torch.tensor([prompt])
    mask = torch.ones_like(ids)
    return model.generate(ids, attention_mask=mask, max_new_tokens=count)[0].tolist()


@pytest.fixture(scope="module")
def distilgpt2():
    try:
        for name in ["config.json", "model.safetensors", "tokenizer.json"]:
            path = huggingface_hub.hf_hub_download(MODEL, name)
    except OSError as error:
        pytest.skip(f"{MODEL} cannot be downloaded: {error}")
    return Path(path).parent


def small_model(**settings):
    """Random and ragged. Large weights keep the likeliest token well ahead, and varied."""
    torch.manual_seed(1)
    sizes = {"vocab_size": 211, "n_positions": 150, "n_embd": 72, "n_head": 3, "n_layer": 2}
    ends = {"bos_token_id": None, "eos_token_id": None}
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes | ends | settings))
    for weight in model.parameters():
        weight.data += 0.3 * torch.randn_like(weight)
    return model.eval()


@pytest.fixture
def folder(tmp_path):
    small_model().save_pretrained(tmp_path)
    return tmp_path


def test_distilgpt2_gives_the_same_32_tokens(distilgpt2):
    text = "The best way to learn how a compiler works is"
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    model = transformers.AutoModelForCausalLM.from_pretrained(MODEL).eval()
    prompt = tokenizer.encode(text)
    want = continued(model, prompt, 32)
    assert len(want) == len(prompt) + 32
    assert tokens_of(distilgpt2, text, "--device", "cpu") == want
    assert run(distilgpt2, text, "--device", "cpu").stdout == tokenizer.decode(want) + "\n"


def test_text_is_split_as_transformers_splits_it(distilgpt2):
    text = "It's 2,026 °C  in Zürich…\r\n\t東京 🙂 we'll  <|endoftext|> aaaaaaa ½\u00a0x  "
    want = transformers.AutoTokenizer.from_pretrained(MODEL).encode(text)
    assert tokens_of(distilgpt2, text, "-n", 1, "--device", "cpu")[:-1] == want


@pytest.mark.parametrize("name", ["cpu", "debug", "sim:cuda", "sim:hip", "cuda:0"])
def test_each_device_gives_the_same_tokens(name, folder):
    if name not in [device.name for device in tb.devices()]:
        pytest.skip(f"there is no {name}")
    want = continued(small_model(), PROMPT, 6)
    assert len(set(want[-6:])) > 1
    assert tokens_of(folder, "--device", name, "-n", 6, "--tokens", *PROMPT) == want


def test_an_untied_head_and_a_history_of_several_tiles(tmp_path):
    model = small_model(tie_word_embeddings=False, n_inner=100)
    model.save_pretrained(tmp_path)
    assert tokens_of(tmp_path, "-n", 149, "--tokens", 5) == continued(model, [5], 149)


def test_generation_stops_at_the_end_token(tmp_path):
    end = continued(small_model(), PROMPT, 3)[-1]
    model = small_model(eos_token_id=end)
    model.save_pretrained(tmp_path)
    got = tokens_of(tmp_path, "--tokens", *PROMPT)
    assert got == continued(model, PROMPT, 32) and len(got) <= len(PROMPT) + 3


def cut_weights(folder, size):
    path = folder / "model.safetensors"
    path.write_bytes(path.read_bytes()[:size])


def configure(folder, **settings):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "config.json: No such file"),
        (lambda folder: cut_weights(folder, 100), "not a safetensors file"),
        (lambda folder: cut_weights(folder, -1), "the file ends before"),
        (lambda folder: configure(folder, n_embd=75), "config.json makes it [211,75]"),
        (lambda folder: configure(folder, n_layer=3), "no tensor `h.2.ln_1.weight`"),
        (lambda folder: configure(folder, activation_function="relu"), "activation_function"),
        (lambda folder: configure(folder, n_positions=32), "do not fit the model's 32"),
    ],
)
def test_a_damaged_model_is_refused(folder, damage, message):
    damage(folder)
    result = run(folder, "--numbers", "--tokens", 1)
    assert result.returncode == 1 and message in result.stderr


def test_a_token_past_the_vocabulary_is_a_fault(folder):
    result = run(folder, "--numbers", "--tokens", 1, 211)
    assert result.returncode == 1 and "error[fault]" in result.stderr and "211" in result.stderr
