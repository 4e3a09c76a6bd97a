"""`LanguageModel` and `fusewright generate`, on small decoders in their exporters' folders."""

import io
import json
import re

import numpy as np
import onnx
import pytest

import fusewright
from fusewright.cli.main import main
from fusewright.language.chat import Text
from fusewright.language.folder import Folder
from fusewright.language.sampling import Sampler
from support.decoders import VOCABULARY, ByHand, decoder, write_folder
from support.graphs import Net

PROMPT = np.random.default_rng(0).integers(0, VOCABULARY, 300).tolist()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("model"), decoder())


@pytest.fixture(scope="module")
def model(folder):
    return fusewright.LanguageModel(folder, threads=2)


def test_greedy_tokens_are_onnxruntimes_and_only_the_last_logits_are_computed(model):
    expected = ByHand(decoder()).greedy(PROMPT, 12)
    assert len(set(expected)) > 3
    assert list(model.generate(PROMPT, max_tokens=12)) == expected
    assert model.model.outputs[0].shape == (1, 1, VOCABULARY)
    products = [x.choice for x in model.model.report.passes["form-products"].matches]
    assert f"1 rows, 64 deep, {VOCABULARY} columns" in products


@pytest.mark.parametrize("is_causal", [True, False])
def test_a_merged_decoder_whose_cached_branch_may_lack_the_causal_mask(is_causal, tmp_path):
    source = decoder("spelled", layers=2, is_merged=True, is_causal=is_causal)
    write_folder(tmp_path, source, "onnx/decoder_model_merged.onnx")
    expected = ByHand(decoder("spelled", layers=2)).greedy(PROMPT[:9], 6)
    found = fusewright.LanguageModel(tmp_path, backend="interpreter").generate(PROMPT[:9], 6)
    assert list(found) == expected


def test_a_cache_of_the_hub_with_the_data_in_another_folder_of_blobs(tmp_path):
    (snapshot := tmp_path / "snapshots" / "main").mkdir(parents=True)
    onnx.save(decoder(), snapshot / "net.onnx", save_as_external_data=True, location="net.data")
    for name, blob in (("net.onnx", "blobs/aa/1"), ("net.data", "blobs/bb/2")):
        (tmp_path / blob).parent.mkdir(parents=True)
        (snapshot / name).symlink_to((snapshot / name).rename(tmp_path / blob))
    (snapshot / "genai_config.json").write_text('{"model": {"decoder": {"filename": "net.onnx"}}}')
    found = fusewright.LanguageModel(snapshot).generate(PROMPT[:4], 3)
    assert list(found) == ByHand(decoder()).greedy(PROMPT[:4], 3)
    (snapshot / "net.data").unlink()
    (snapshot / "net.data").symlink_to((tmp_path / "blobs/bb/2").rename(tmp_path / "elsewhere"))
    with pytest.raises(fusewright.Error, match="outside the model's folder"):
        fusewright.LanguageModel(snapshot)


def test_it_stops_at_an_end_token_and_at_the_end_of_the_context(model, tmp_path):
    tokens = list(model.generate(PROMPT[:20], 12))
    write_folder(tmp_path, decoder(), max_position_embeddings=30)
    ends = json.dumps({"eos_token_id": [tokens[5]]}, indent=1).replace("\n", "\r\n")
    (tmp_path / "generation_config.json").write_text(ends, "utf-8-sig")
    short = fusewright.LanguageModel(tmp_path)
    assert list(short.generate(PROMPT[:20])) == tokens[: tokens.index(tokens[5])]
    assert list(short.generate(PROMPT[:20], stop=())) == tokens[:11]
    assert list(short.generate(PROMPT[:20], 0)) == []
    with pytest.raises(fusewright.Error, match="has 31 tokens, and the model's context holds 30"):
        short.generate(PROMPT[:31])


def test_a_seed_repeats_its_draws(model):
    def drawn(**settings):
        return list(model.generate(PROMPT[:5], 20, **settings))

    assert (
        drawn(temperature=9, seed=1) == drawn(temperature=9, seed=1) != drawn(temperature=9, seed=2)
    )
    assert drawn(temperature=9, top_k=1) == drawn(temperature=9, top_p=1e-9) == drawn()


@pytest.mark.parametrize(
    ("temperature", "top_k", "top_p", "weights"),
    [(1, None, None, [1, 4, 2, 3]), (0.5, 3, None, [0, 16, 4, 9]), (1, None, 0.6, [0, 4, 0, 3])],
)
def test_tokens_are_drawn_by_their_probabilities(temperature, top_k, top_p, weights):
    sampler = Sampler(temperature, top_k, top_p, seed=0)
    counts = np.bincount([sampler(np.log([1, 4, 2, 3])) for _ in range(4000)], minlength=4)
    np.testing.assert_allclose(counts / 4000, np.divide(weights, sum(weights)), rtol=0.15)


@pytest.mark.parametrize(
    ("prompt", "settings", "message"),
    [
        ([], {}, "no tokens"),
        ("hello", {}, "token ids"),
        ([-1], {}, "token ids"),
        ([VOCABULARY], {}, f"largest id is {VOCABULARY}. Its vocabulary .*gather0"),
        (np.array(3), {}, "token ids"),
        ([1], {"max_tokens": -1}, "max_tokens"),
        ([1], {"temperature": -1}, "temperature"),
        ([1], {"top_p": 0}, "top_p"),
    ],
)
def test_mistakes_are_named(model, prompt, settings, message):
    with pytest.raises(fusewright.Error, match=message):
        list(model.generate(prompt, **settings))


def test_a_folder_that_is_no_language_models(tmp_path):
    for source, message in ((tmp_path / "none", "no folder"), (tmp_path, "has no model.onnx")):
        with pytest.raises(fusewright.Error, match=message):
            fusewright.LanguageModel(source)
    (tmp_path / "config.json").write_text("{")
    with pytest.raises(fusewright.Error, match=r"config\.json .* not valid JSON"):
        fusewright.LanguageModel(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_settings_as_people_save_and_type_them(tmp_path, encoding):
    path, text = tmp_path / "config.json", '{"n_ctx": 700.0,\r\n"eos_token_id": [2, null, 3.0]}\r\n'
    path.write_bytes(text.encode(encoding))
    assert (Folder(tmp_path).context_length, Folder(tmp_path).end_tokens) == (700, (2, 3))
    for wrong, message in [
        (text.replace("700.0", '"700"'), 'n_ctx .* not "700"'),
        (text.replace("3.0", "true"), "eos_token_id .* not true"),
        ("", r"config\.json .* it is empty"),
    ]:
        path.write_bytes(wrong.encode(encoding) if wrong else b"")
        with pytest.raises(fusewright.Error, match=message):
            fusewright.LanguageModel(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_tokenizer_and_a_template_as_windows_saves_them(tmp_path, encoding):
    write_folder(tmp_path, decoder())
    template = "{{ bos_token }}\n{% for m in messages %}\n{{ m.content }}\n{% endfor %}\n"
    (tmp_path / "chat_template.jinja").write_text(template)
    for path in (*tmp_path.glob("*.json"), tmp_path / "chat_template.jinja"):
        path.write_text(path.read_text(), encoding, newline="\r\n")
    text = Text(Folder(tmp_path))
    prompt = text.prompt([{"role": "user", "content": "w7 w8"}])
    assert (prompt, text.encode(prompt, True)) == ("w1\nw7 w8\n", [1, 7, 8])


def words(text):
    return [int(word[1:]) for word in text.split()]


def test_the_command_applies_the_template_and_gives_its_pace(folder, model, capsys):
    for flags, prompt in (
        ([], [1, 7, 8, 1]),
        (["--raw"], [7, 8]),
        (["--system=w5"], [1, 5, 1, 7, 8, 1]),
    ):
        assert (
            main(["generate", str(folder), "--prompt", "w7 w8", "--max-tokens", "5", *flags]) == 0
        )
        out, err = capsys.readouterr()
        assert words(out) == list(model.generate(prompt, 5))
        assert re.search(r"generated: 5 tokens, [\d.]+ tokens/s\n$", err)


def test_the_command_saves_the_schedule_that_it_tunes(folder, model, tmp_path, capsys):
    flags = ["--raw", "--prompt=w7 w8", "--max-tokens=3", "--tune-seconds=0.1"]
    assert main(["generate", str(folder), *flags, f"--save-schedule={tmp_path / 'kept'}"]) == 0
    assert words(capsys.readouterr().out) == list(model.generate([7, 8], 3))
    assert (tmp_path / "kept").exists()


def test_a_chat_keeps_its_cache(tmp_path, model, capsys, monkeypatch):
    template = "{% for m in messages %} w1{{ ' ' * (m.role == 'user') + m.content }}{% endfor %} w1"
    write_folder(tmp_path, decoder(), template=template)
    monkeypatch.setattr(
        "sys.stdin", io.TextIOWrapper(io.BytesIO(b"\xef\xbb\xbfw7 w8\r\n\r\nw9\r\n"))
    )
    assert main(["generate", str(tmp_path), "--max-tokens", "4"]) == 0
    out, err = capsys.readouterr()
    first, second = map(words, out.splitlines())
    assert second == list(model.generate([1, 7, 8, 1, *first, 1, 9, 1], 4))
    assert re.findall(r"prompt: (\d+)", err) == ["4", "4"]


@pytest.mark.parametrize(
    ("template", "message"),
    [("{{ ''.__class__.__mro__ }}", "unsafe"), ("{{ raise_exception('no users') }}", "no users")],
)
def test_a_template_that_fails(template, message, tmp_path, capsys):
    write_folder(tmp_path, decoder(), template=template)
    assert main(["generate", str(tmp_path), "--prompt", "w2"]) == 1
    assert message in capsys.readouterr().err


def test_the_tags_that_mark_a_reply_for_training_change_no_text(tmp_path):
    template = "a {%- generation %}{{ messages[0].content }}{% endgeneration -%} b generation"
    text = Text(Folder(write_folder(tmp_path, decoder(), template=template)))
    assert text.prompt([{"role": "user", "content": "X"}]) == "aXb generation"


@pytest.mark.parametrize(
    ("prompt", "reply", "expected"),
    [("a€", "éb".encode(), "éb"), ("a", "€éb".encode(), "€éb"), ("€", b"b\xff", "b\ufffd")],
)
def test_characters_of_several_tokens_come_out_whole(prompt, reply, expected, tmp_path):
    vocabulary = {chr(n) if n < 128 else f"<0x{n:02X}>": n for n in range(256)}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "decoder": {"type": "Sequence", "decoders": [{"type": "ByteFallback"}, {"type": "Fuse"}]},
        "model": {"type": "WordLevel", "unk_token": "?", "vocab": vocabulary},
    }
    (tmp_path / "tokenizer.json").write_text(json.dumps(tokenizer))
    assert "".join(Text(Folder(tmp_path)).decoded(iter(reply), [*prompt.encode()])) == expected


def test_logits_without_a_batch_and_settings_under_text_config(tmp_path):
    net = Net()
    ids = net.input(np.array([[1]]), ["batch", "sequence"], name="input_ids")
    successors = np.roll(np.eye(VOCABULARY, dtype=np.float32), 1, axis=1)
    source = net.model(net.Reshape(net.Gather(successors, ids), np.array([-1, VOCABULARY])))
    inner = {"max_position_embeddings": 20, "eos_token_id": 6}
    write_folder(tmp_path, source, max_position_embeddings=None, text_config=inner)
    model = fusewright.LanguageModel(tmp_path, backend="interpreter")
    assert model.context_length == 20
    assert list(model.generate([9, 8, 3])) == [4, 5]
