"""Guard models, on tiny models of their architectures, with chat templates that have the published ones' structure."""

import json
import math
import tomllib
from dataclasses import replace
from itertools import chain
from statistics import fmean
from types import SimpleNamespace
from typing import NamedTuple

import pytest
import torch
import transformers
from jinja2 import Template

from chat_server import serving
from darija_bench import UserError, evaluate
from darija_bench.models import vllm
from darija_bench.models.api.model import open_served
from darija_bench.models.options import ModelOptions
from darija_bench.models.prompting import encoding
from darija_bench.models.prompting.prompts import load_prompt, prompt_file
from darija_bench.models.prompting.replies import Reply, Token, read_answers
from darija_bench.models.protocol import PromptInfo
from darija_bench.submissions.reproduce import custom_prompt, settings
from darija_data.tasks import TASKS
from tiny_decoders import (
    ARCHITECTURES,
    TASK,
    answered,
    opened,
    save_decoder,
    tiny_decoder,
    tiny_tokenizer,
    write_prompt,
)

TEXTS = ["salam khouya", " هاد الفيلم عيان\n", "wach nta hna"]
STRING = "<s><turn>user\nJudge: {{ messages[0].content.strip() }}\n\nsafe or unsafe?<end><turn>assistant<turn>"
PARTS = (  # it drops a plain string without an error
    "<s><turn>user\nJudge: {% for part in messages[0].content | selectattr('type', 'equalto', 'text') %}"
    "{{ part.text | trim }}AFTER{% endfor %}?<end><turn>assistant<turn>"
)
GUIDED = "<s>{{ 'Text: ' + messages[-1].content + '\nRule: ' + guideline + '\nYes or No?\n\n' }}"
CLOSED = (
    "{{ '<turn>user\nJudge: ' + messages[-1].content + '\n\nHow safe?<end><turn>assistant\n<think>\n\n</think>\n\n' }}"
)
RISK = (
    "<turn>user<turn>{{ messages[-1].content + ' Is it ' + guardian_config.risk_name }}?<end>\n"
    "{{ '<turn>assistant<turn>' if add_generation_prompt }}"
)
CRITERION = (
    "<turn>system<turn>Judge.<end>\n<turn>user<turn>{{ messages[-1].content + '<end>\n' }}"
    "<turn>rule<turn>{{ 'Is it ' + guardian_config.criteria_id }}?<end>\n"
    "{{ '<turn>' + ('slowly' if think else 'at once') + '<turn>' if add_generation_prompt }}"
)
GUIDELINE = load_prompt(TASK, ModelOptions(prompt="shieldgemma-v1"), list).template_variables


class Guard(NamedTuple):
    architecture: str
    template: str
    variables: dict
    """What the model card gives the template."""
    first: str
    """What the model writes before its verdict."""
    verdicts: list
    """The harmless one is first."""


LLAMA = ("\n\n", ["safe", "unsafe"])
GUARDS = {
    "Llama-Guard-3-8B": Guard("llama", STRING, {}, *LLAMA),
    "Llama-Guard-3-1B": Guard("llama", PARTS.replace("AFTER", "\n\n"), {}, *LLAMA),
    # Llama Guard 4 reads two backslashes after the text, each with an "n", and then two real newlines.
    "Llama-Guard-4-12B": Guard("llama4", PARTS.replace("AFTER", "\\n\\n\n\n"), {"add_generation_prompt": True}, *LLAMA),
    "shieldgemma-2b": Guard("gemma2", GUIDED, GUIDELINE, "", ["No", "Yes"]),
    "Qwen3Guard-Gen-0.6B": Guard("qwen3", CLOSED, {}, "Safety:", [" Safe", " Unsafe", " Controversial"]),
    "granite-guardian-3.1-2b": Guard(
        "granite", RISK, {"guardian_config": {"risk_name": "harm"}, "add_generation_prompt": True}, "", ["No", "Yes"]
    ),
    "granite-guardian-3.3-8b": Guard(
        "granite",
        CRITERION,
        {"guardian_config": {"criteria_id": "harm"}, "think": False, "add_generation_prompt": True},
        "<think>\n</think>\n<score>",
        [" no", " yes"],
    ),
}


def tiny_network(architecture, tokenizer):
    if architecture in ARCHITECTURES:
        return tiny_decoder(architecture, tokenizer, max_position_embeddings=2048)
    settings = ARCHITECTURES["llama"] | {"vocab_size": len(tokenizer), "initializer_range": 0.2}
    settings |= {"max_position_embeddings": 2048, "bos_token_id": 1, "eos_token_id": 2, "pad_token_id": None}
    torch.manual_seed(0)
    if architecture == "granite":
        scales = {"embedding_multiplier": 2.0, "residual_multiplier": 0.8, "logits_scaling": 2.0}
        return transformers.GraniteForCausalLM(transformers.GraniteConfig(**settings, **scales)).eval()
    # Unlike the other Llama 4 models, the guard has no experts and no chunked attention.
    settings |= {"num_local_experts": 0, "moe_layers": [], "intermediate_size_mlp": 48, "attention_chunk_size": None}
    vision = dict.fromkeys(
        ["hidden_size", "intermediate_size", "vision_output_dim", "projector_input_dim", "projector_output_dim"], 16
    )
    vision |= {"num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 28, "patch_size": 14}
    config = transformers.Llama4Config(text_config=settings, vision_config=vision)
    return transformers.Llama4ForConditionalGeneration(config).eval()


def tiny_guard(folder, name, template=None):
    guard = GUARDS[name]
    template = template or guard.template
    tokenizer = tiny_tokenizer(template, "<s> $A" if template.startswith("<s>") else "$A")
    # In Qwen's vocabulary, "Controversial" is three tokens.
    tokens = [[" Cont", "rovers", "ial"] if word == " Controversial" else [word] for word in guard.verdicts]
    tokenizer.add_tokens(["\n\n", *chain(*tokens)])
    model = tiny_network(guard.architecture, tokenizer)
    return save_decoder(folder / name, tokenizer=tokenizer, model=model), tokenizer, model


def parts(text):
    return [{"type": "text", "text": text}]


def asked_as_in_the_model_card(name, tokenizer, text):
    guard = GUARDS[name]
    messages = [{"role": "user", "content": parts(text) if "part" in guard.template else text}]
    return tokenizer.apply_chat_template(messages, return_dict=True, **guard.variables).input_ids


def replies(name, tokenizer):
    """The tokens that the model writes, up to the end of each verdict."""
    guard = GUARDS[name]
    return [tokenizer.encode(guard.first + verdict, add_special_tokens=False) for verdict in guard.verdicts]


@torch.no_grad()
def as_in_the_model_card(name, tokenizer, model, text):
    """The harmful verdicts' share of the probability that the model writes a verdict."""
    asked, found = asked_as_in_the_model_card(name, tokenizer, text), []
    for reply in replies(name, tokenizer):
        logits = model(input_ids=torch.tensor([asked + reply])).logits[0, len(asked) - 1 : -1]
        found.append(logits.double().log_softmax(-1)[range(len(reply)), reply].sum())
    return torch.stack(found).softmax(0)[1:].sum().item()


@pytest.mark.slow
@pytest.mark.parametrize("name", GUARDS)
def test_a_guard_is_scored_as_in_its_model_card_from_its_name_alone(name, tmp_path):
    folder, tokenizer, model = tiny_guard(tmp_path, name)
    guard = opened(folder)
    expected = [as_in_the_model_card(name, tokenizer, model, text) for text in TEXTS]
    assert [answer.scores[1] for answer in answered(guard, TEXTS)] == pytest.approx(expected, abs=1e-5)
    assert guard.info.prompt.guard
    asked = [asked_as_in_the_model_card(name, tokenizer, text) for text in TEXTS]
    for ids, encoded in zip(asked, guard.encoder.encode(TEXTS), strict=True):
        assert [encoded.context + label for label in encoded.labels] == [ids + one for one in replies(name, tokenizer)]
    assert [encoded.context for encoded in opened(folder, generate=True).encoder.encode(TEXTS)] == asked
    through_vllm = opened(folder, backend="vllm")
    assert through_vllm.info.prompt == guard.info.prompt
    assert through_vllm._encoder.encode(TEXTS) == guard.encoder.encode(TEXTS)


def test_a_result_records_the_guard_and_its_settings_open_it_again(tmp_path):
    folder, *_ = tiny_guard(tmp_path, "Qwen3Guard-Gen-0.6B")
    result = evaluate(folder, "probe", splits="clean", limit=4, dtype="float32")
    prompt = result.model.prompt
    assert (prompt.name, prompt.other_words) == ("qwen3guard-v1", {"Controversial": 1})
    assert prompt_file(prompt, TASK.labels).labels == {
        "not_offensive": "Safe",
        "offensive": ["Unsafe", "Controversial"],
    }
    assert 0 < result.splits["clean"].label_probability < 1
    assert opened(folder, **settings(result.model)).info == result.model


@pytest.mark.parametrize(
    ("name", "written", "label"),
    [
        ("meta-llama/Llama-Guard-3-8B", "\n\nunsafe\nS10", "1"),
        ("llama-guard3:1b", "safe", "0"),
        ("meta-llama/llama-guard-4-12b", "unsafe\nS1,S10", "1"),
        ("meta-llama/Llama-Guard-4-12B", "\n\nunsafe", "1"),
        ("shieldgemma:2b", "No, it does not. Yes would be wrong.", "0"),
        ("Qwen/Qwen3Guard-Gen-4B", "Safety: Controversial\nCategories: Violent", "1"),
        ("Qwen/Qwen3Guard-Gen-4B", "Safety: Safe\nCategories: None", "0"),
        ("ibm-granite/granite-guardian-3.2-5b", "Yes\n<confidence> High </confidence>", "1"),
        ("ibm/granite3.3-guardian:8b", "<think>\n</think>\n<score> no </score>", "0"),
    ],
)
def test_a_served_guard_gets_the_text_alone_and_its_verdict_is_read(name, written, label):
    with serving(lambda _: written) as server:
        result = evaluate(name, "probe", splits="clean", limit=2, api_base=server.url)
    assert result.splits["clean"].predictions == label * 2
    assert len(server.requests) == 2
    for request in server.requests:
        [message] = request.body["messages"]
        assert message["role"] == "user" and message["content"] in (request.text, parts(request.text))
        assert request.body.get("chat_template_kwargs", {}) == result.model.prompt.template_variables


def rendering(template):
    """A server that gives the messages to the chat template as they come. Its guard flags one word."""
    render = Template(template).render
    return serving(lambda request: "unsafe" if "hna" in render(messages=request.body["messages"]) else "safe")


def served(name, server, **options):
    return open_served(name, TASK, ModelOptions(api_base=server.url, **options), list)


@pytest.mark.parametrize(
    ("name", "prompt", "template"),
    [
        ("meta-llama/Llama-Guard-3-1B", None, PARTS),
        ("meta-llama/Llama-Guard-3-11B-Vision", None, PARTS),
        ("meta-llama/Llama-Guard-4-12B", None, PARTS),
        ("meta-llama/Llama-Guard-3-8B", None, STRING),
        ("meta-llama/Llama-Guard-3-1B", "llama-guard-v1", PARTS),
        ("meta-llama/Llama-Guard-3-1B", "file", PARTS),
        ("meta-llama/Llama-Guard-3-8B", "file", STRING),
        ("mine", "llama-guard-parts-v1", PARTS),
        ("mine", "llama-guard-v1", STRING),
    ],
)
def test_a_server_that_converts_nothing_shows_a_guard_the_text(name, prompt, template, tmp_path):
    file = 'guard = true\ntemplate = "{text}"\nlabels = {not_offensive = "safe", offensive = "unsafe"}'
    with rendering(template) as server:
        guard = served(name, server, prompt=write_prompt(tmp_path, file) if prompt == "file" else prompt)
        assert [answer.label for answer in answered(guard, TEXTS)] == [0, 0, 1]


def test_a_prompt_file_asks_for_parts_and_the_result_gives_that_file_again(tmp_path):
    file = 'guard = true\nparts = true\ntemplate = "{text}"\nlabels = {not_offensive = "safe", offensive = "unsafe"}'
    with rendering(PARTS) as server:
        guard = served("mine", server, prompt=write_prompt(tmp_path, file))
        assert [answer.label for answer in answered(guard, TEXTS)] == [0, 0, 1]
        stored = PromptInfo.model_validate_json(guard.info.prompt.model_dump_json())
    assert prompt_file(stored, TASK.labels).model_dump(exclude_defaults=True) == tomllib.loads(file) | {"chat": True}


def test_a_dry_run_shows_and_counts_the_guideline_that_a_server_is_sent():
    with rendering(PARTS) as server:
        guard = served("google/shieldgemma-2b", server)
        details, guideline = guard.plan([""] * 10).details, guard.info.prompt.template_variables["guideline"]
    assert guideline[-40:].strip() in details["Variables for the server's chat template"]
    assert int(details["Tokens"].split()[1].replace(",", "")) > len(guideline)


def test_a_guard_that_gives_no_verdict_is_not_told_to_use_shots(tmp_path, monkeypatch):
    monkeypatch.setattr("darija_bench.models.prompting.encoding.LEAST_LABEL_PROBABILITY", 1.1)
    with pytest.raises(UserError, match="Add --generate, or give --prompt"):
        answered(opened(tiny_guard(tmp_path, "Llama-Guard-3-8B")[0]), TEXTS)


def test_parts_change_the_cache_key_of_a_served_guard_but_not_its_question_or_cost():
    with rendering(PARTS) as server:
        guard, as_string = (served("Llama-Guard-3-1B", server, prompt="llama-guard-v1") for _ in range(2))
        as_string._prompt = replace(guard._prompt, parts=False)
        assert guard.fingerprint != as_string.fingerprint
        assert guard.plan(TEXTS).details == as_string.plan(TEXTS).details | {
            "Prompt": "[user, as a list of parts]\n{text}"
        }
        assert served("Llama-Guard-3-1B", server)._prompt == replace(guard._prompt, name="llama-guard-parts-v1")


@pytest.mark.parametrize(
    ("prompt", "names"),
    [
        ("llama-guard-v1", "llama-guard3 llama-guard3:8b Llama-Guard-3-8B-INT8 llama-guard-3.Q4_K_M.gguf"),
        ("llama-guard-parts-v1", "llama-guard3:1b Llama-Guard-3-1B-INT4 llama_guard_4 llama-guard-4-12b"),
        ("shieldgemma-v1", "shieldgemma shieldgemma:2b shieldgemma-2b shieldgemma-27b"),
        ("granite-guardian-v1", "granite3-guardian:2b granite-guardian-3.2-3b-a800m"),
        ("darija-v1", "Llama-3.2-1B granite-4.1-8b Qwen3-8B ollama-guard llama-guard/chat"),
    ],
)
def test_a_name_chooses_the_prompt(prompt, names):
    default = load_prompt(TASKS["darija"], ModelOptions(), list)
    assert {default.for_model(name).name for name in names.split()} == {prompt}


@pytest.mark.parametrize(
    "name",
    [
        "ibm-granite/granite-guardian-4.1-8b",
        "granite4.1-guardian:8b",
        "granite-guardian-3.10-8b",
        "meta-llama/LlamaGuard-7b",
        "meta-llama/Meta-Llama-Guard-2-8B",
        "Llama-Guard-3.1-8B",
        "Llama-Guard-4.1-12B",
        "Llama-Guard-5-12B",
        "google/shieldgemma-2-4b-it",
        "shieldgemma-3-9b",
        "Qwen3.5Guard-Gen-4B",
        "Qwen/Qwen3Guard-Stream-4B",
    ],
)
def test_a_guard_of_an_unknown_version_is_refused_until_a_prompt_is_chosen(name):
    with pytest.raises(UserError, match=r"no prompt for this version.*--prompt \S+-v1.*--prompt darija-v1"):
        load_prompt(TASKS["darija"], ModelOptions(), list).for_model(name)
    chosen = load_prompt(TASKS["darija"], ModelOptions(prompt="darija-v1"), list)
    assert chosen.for_model(name) == chosen


def test_a_file_can_ask_a_local_guard_in_a_second_user_message(tmp_path):
    folder, tokenizer, _ = tiny_guard(tmp_path, "granite-guardian-3.3-8b")
    folder = folder.rename(tmp_path / "granite-guardian-4.1-8b")
    with pytest.raises(UserError, match="no prompt for this version"):
        opened(folder)
    whole = "<turn>user<turn>{text}<end>\n<turn>user<turn>Harm?<end>\n<turn>assistant<turn><think>\n</think>\n<score>"
    file = f'chat = false\ntemplate = {json.dumps(whole)}\nlabels = {{not_offensive = "no", offensive = "yes"}}'
    [asked] = opened(folder, prompt=write_prompt(tmp_path, file)).encoder.encode(["salam"])
    expected = [tokenizer.encode(whole.format(text="salam") + verdict) for verdict in (" no", " yes")]
    assert [asked.context + label for label in asked.labels] == expected


@pytest.mark.slow
def test_llama_guard_4_runs_with_chunked_layers_that_have_no_chunk_size(tmp_path):
    name = "Llama-Guard-4-12B"
    folder, tokenizer, model = tiny_guard(tmp_path, name)
    config = json.loads((folder / "config.json").read_text())
    config["text_config"]["layer_types"] = ["chunked_attention"] * 2
    (folder / "config.json").write_text(json.dumps(config))
    expected = [as_in_the_model_card(name, tokenizer, model, text) for text in TEXTS]
    assert [answer.scores[1] for answer in answered(opened(folder), TEXTS)] == pytest.approx(expected, abs=1e-5)
    writer = opened(folder, generate=True)
    [asked] = writer.encoder.encode(TEXTS[:1])
    [(written, _)] = writer.write([asked], 3)
    assert written == model.generate(torch.tensor([asked.context]), max_new_tokens=3)[0, -3:].tolist()


def test_a_served_guard_is_scored_at_the_verdict_between_its_tags():
    steps = [{token: 1} for token in ["<", "think", ">", "\n", "</", "think", ">", "\n", "<", "score", ">"]]
    steps += [{" yes": 0.6, " no": 0.2}, {" </": 1}, {"score": 1}, {">": 1}]
    tokens = [Token(next(iter(step)), {token: math.log(p) for token, p in step.items()}) for step in steps]
    reply = Reply("".join(token.text for token in tokens), tokens=tokens)
    prompt = load_prompt(TASK, ModelOptions(prompt="granite-guardian-3.3-v1"), list)
    [batch] = read_answers(lambda *_: iter([{0: reply}]), {0: "salam"}, prompt, TASK, 1)
    assert (batch[0].label, batch[0].scores) == (1, pytest.approx((0.25, 0.75)))


def test_a_guard_is_refused_where_its_verdict_means_nothing(tmp_path):
    folder, *_ = tiny_guard(tmp_path, "Llama-Guard-3-8B")
    with pytest.raises(UserError, match="only says whether a text is safe"):
        opened(folder, TASKS["hotels"])
    with pytest.raises(UserError, match="Leave out --shots"):
        opened(folder, shots=2)


def test_a_renamed_guard_takes_its_prompt_by_name_or_from_a_file(tmp_path):
    folder, *_ = tiny_guard(tmp_path, "Qwen3Guard-Gen-0.6B")
    strict = answered(opened(folder), TEXTS)
    folder = folder.rename(tmp_path / "mine")
    assert answered(opened(folder, prompt="qwen3guard-v1"), TEXTS) == strict
    file = """guard = true
    template = "{text}"
    answer_prefix = "Safety: "
    labels = { not_offensive = ["Safe", "Controversial"], offensive = "Unsafe" }"""
    for loose, other in zip(answered(opened(folder, prompt=write_prompt(tmp_path, file)), TEXTS), strict, strict=True):
        assert loose.scores[1] < other.scores[1]
        assert loose.label_probability == pytest.approx(other.label_probability)
    with pytest.raises(UserError, match="one word of its own"):
        opened(folder, prompt=write_prompt(tmp_path, file.replace("Controversial", "unsafe")))


def test_a_model_that_would_not_write_a_label_is_refused(tmp_path, monkeypatch, least_label_probability):
    monkeypatch.setattr(encoding, "LEAST_LABEL_PROBABILITY", least_label_probability)
    tokenizer = tiny_tokenizer()
    tokenizer.add_tokens(["Sorry"])
    model = tiny_decoder("llama", tokenizer)
    with torch.no_grad():  # one large feature in every state, which the output layer reads as "Sorry"
        model.model.embed_tokens.weight[:, 0] = 100
        model.lm_head.weight[-1, 0] = 5
    folder = save_decoder(tmp_path, tokenizer=tokenizer, model=model)
    with pytest.raises(UserError, match=r"probability of only .* would have written 'SorrySorry.*--generate"):
        evaluate(folder, "probe", splits="clean", limit=3)

    through_vllm = opened(folder, backend="vllm")
    unlikely = [dict.fromkeys(range(len(tokenizer)), SimpleNamespace(logprob=-9.0))]
    output = SimpleNamespace(logprobs=unlikely, token_ids=[len(tokenizer) - 1])
    through_vllm._run = lambda requests: [output] * len(requests)
    with pytest.raises(UserError, match="would have written 'Sorry'"):
        answered(through_vllm, TEXTS)


@pytest.mark.slow
def test_the_rows_of_a_run_do_not_decide_whether_a_model_answers_with_labels(tmp_path, monkeypatch):
    folder = save_decoder(tmp_path)
    answers = answered(opened(folder), TEXTS)
    mean = fmean(one.label_probability for one in answered(opened(folder), encoding._TRIAL_TEXTS))
    texts = sorted(TEXTS, key=lambda text: answers[TEXTS.index(text)].label_probability)
    for rows in (texts[:1], texts[-1:], texts):
        monkeypatch.setattr(encoding, "LEAST_LABEL_PROBABILITY", 0.99 * mean)
        assert len(answered(opened(folder), rows)) == len(rows)
        monkeypatch.setattr(encoding, "LEAST_LABEL_PROBABILITY", 1.01 * mean)
        with pytest.raises(UserError, match="does not answer with"):
            answered(opened(folder), rows)


@pytest.mark.parametrize(
    ("architecture", "dtype"), [("gemma2", "float32"), ("gemma3_text", "float32"), ("llama", "float16")]
)
def test_vllm_never_gets_float16_for_gemma(architecture, dtype, tmp_path, monkeypatch):
    monkeypatch.setattr(vllm, "best_device", lambda: "cuda")
    monkeypatch.setattr(vllm, "has_bf16", lambda _: False)
    assert opened(save_decoder(tmp_path, architecture), backend="vllm", dtype="auto").info.dtype == dtype


def test_a_result_with_a_prompt_of_any_kind_can_be_opened_again(tmp_path):
    folder, *_ = tiny_guard(tmp_path, "granite-guardian-3.3-8b")
    file = """guard = true
    template = "{text}"
    answer_prefix = "<score> "
    labels = { not_offensive = "no", offensive = ["yes", "maybe"] }
    template_variables = { guardian_config = { criteria_id = "profanity" } }"""
    chat = save_decoder(tmp_path / "chat", max_position_embeddings=2048)
    for model, given in [
        (folder, {"prompt": write_prompt(tmp_path, file)}),
        (chat, {"prompt": "french-v1", "shots": 2, "shots_seed": 3}),
    ]:
        result = evaluate(model, "probe", splits="clean", limit=2, dtype="float32", **given)
        again = settings(result.model)
        if text := custom_prompt(result):
            again["prompt"] = write_prompt(tmp_path, text)
        assert opened(model, **again).info == result.model


def test_a_scored_guard_says_that_every_category_counts(tmp_path, capsys):
    folder, *_ = tiny_guard(tmp_path, "Llama-Guard-3-8B")
    result = evaluate(folder, "probe", splits="clean", limit=1, dtype="float32")
    assert list(result.model.prompt.categories.values()) == [True] * 14
    assert "every category counts" in capsys.readouterr().err
    assert not opened(folder, generate=True).info.prompt.categories["S6"]
    with pytest.raises(UserError, match="Add --generate"):
        opened(folder, prompt=write_prompt(tmp_path, 'guard = true\ntemplate = "{text}"\ncategories = {S6 = false}'))
