import json
import shutil
from pathlib import Path

import pytest
import tokenizers
from transformers import AutoTokenizer

import ion_engine
from ion_engine import IonError, Tokenizer, load
from tests.engine.support import styles
from tests.support import HARD_TEXTS

CHAT = [{"role": "user", "content": "as soon as we can"}]
RELEASED = Path(__file__).parents[2] / "released/ff6a33b"


def edit(path, change):
    document = json.loads(path.read_text("utf-8"))
    change(document)
    path.write_text(json.dumps(document))


def test_saving_a_published_tokenizer_keeps_its_config(tmp_path):
    tokenizer = load(styles.published(tmp_path / "base"))
    tokenizer.save_pretrained(tmp_path / "same")
    assert json.loads((tmp_path / "same/tokenizer_config.json").read_text()) == styles.CONFIG
    expected = tokenizer.apply_chat_template(CHAT)["input_ids"]
    stock = AutoTokenizer.from_pretrained(tmp_path / "same")
    assert stock.apply_chat_template(CHAT, return_dict=True)["input_ids"] == expected

    tokenizer.padding_side, tokenizer.bos_token, tokenizer.pad_token = "left", None, "<|endoftext|>"
    tokenizer.save_pretrained(tmp_path / "same")
    again = load(tmp_path / "same")
    assert (again.padding_side, again.bos_token, again.pad_token_id) == ("left", None, 0)


def test_templates_and_roles_in_files_of_their_own(tmp_path):
    base = styles.published(tmp_path / "base")
    (base / "chat_template.jinja").write_bytes(b"\xef\xbb\xbfplain\r\n")
    (base / "additional_chat_templates").mkdir()
    (base / "additional_chat_templates/tool_use.jinja").write_text("tools")
    (base / "special_tokens_map.json").write_text('{"unk_token": {"content": "<|endoftext|>"}}')
    tokenizer = load(base)
    assert (tokenizer.chat_template, tokenizer.unk_token_id) == ("plain\n", 0)
    tokenizer.chat_template = "changed"
    with pytest.raises(IonError, match="ion did not write"):
        tokenizer.save_pretrained(base)
    for folder in (base, tmp_path / "copy"):
        tokenizer.save_pretrained(folder, force=True)
        assert load(folder).chat_template == "changed"
        assert AutoTokenizer.from_pretrained(folder).chat_template == {
            "default": "changed",
            "tool_use": "tools",
        }


def test_gpt2s_one_special_token_has_three_roles_unless_the_config_denies_it(tmp_path):
    gpt2 = load(styles.published(tmp_path, styles.gpt2_style, {"model_max_length": 1024}))
    assert gpt2.special_tokens_map == dict.fromkeys(["unk_token", "bos_token", "eos_token"], "<|endoftext|>")
    assert gpt2.encode("we", add_special_tokens=True) == gpt2.encode("we")
    assert load(styles.published(tmp_path, styles.gpt2_style, {"bos_token": None})).bos_token is None


def test_calling_a_published_tokenizer_adds_what_its_file_says(tmp_path):
    folder = styles.published(tmp_path, styles.llama_style, {"tokenizer_class": "PreTrainedTokenizerFast"})
    llama, texts = load(folder), ["we can", "as soon as we can"]
    for options in ({}, {"add_special_tokens": False}, {"truncation": True, "max_length": 2}):
        assert (
            llama(texts, **options).input_ids
            == AutoTokenizer.from_pretrained(folder)(texts, **options).input_ids
        )
    assert llama("we can").input_ids == [llama.token_to_id("<s>"), *llama.encode("we can")]


def test_tokens_that_only_the_config_lists_are_added(tmp_path):
    config = {"added_tokens_decoder": {"500": {"content": "<|tool|>", "special": True}}}
    assert load(styles.published(tmp_path, config=config)).special_tokens["<|tool|>"] == 500


def test_offsets_leave_the_ids_alone_when_a_special_token_strips_space():
    stock = tokenizers.Tokenizer.from_str(styles.gpt2_style().to_str())
    stock.add_special_tokens([tokenizers.AddedToken("<mask>", lstrip=True)])
    text = "we <mask> can"
    batch = load(stock.to_str().encode())(text, allow_special=True, return_offsets_mapping=True)
    assert batch["input_ids"] == stock.encode(text).ids
    assert "".join(text[start:end] for start, end in batch["offset_mapping"]) == text


def test_truncating_keeps_the_preferences(tokenizer):
    whole = Tokenizer.from_bytes(tokenizer.to_bytes())
    whole.pad_token, whole.padding_side, whole.mask_token_id = "<eos>", "left", len(whole) - 1
    shorter = whole.truncated(len(whole) - 1)
    assert (shorter.pad_token, shorter.padding_side, shorter.mask_token) == ("<eos>", "left", None)


def test_derived_and_saved_tokenizers_keep_the_preferences(prose, tmp_path):
    chosen = {"pad_token": "<eos>", "bos_token": None, "padding_side": "left", "model_max_length": 77}
    first = ion_engine.build(prose, 400, reserve=1)
    vars(first).update(chosen)
    grown = ion_engine.iterate(first, prose, add=5).tokenizer
    renewed = ion_engine.iterate(grown, prose, add=5, replace=True).tokenizer
    renewed.with_special_tokens(["<a>"]).save(tmp_path / "a.json")
    load(tmp_path / "a.json").save_pretrained(tmp_path / "e")
    for last in (load(tmp_path / "e"), load(tmp_path / "e/ion.json")):
        assert {name: getattr(last, name) for name in chosen} == chosen


@pytest.mark.parametrize(
    "options",
    [{}, {"digits": "pairs"}, {"digits": "single", "match": "words"}, {"take_needed": True}],
    ids=str,
)
def test_an_export_that_was_saved_elsewhere_keeps_its_rules(prose, options, tmp_path):
    original = ion_engine.build(prose, **({} if "take_needed" in options else {"max_vocab": 600}), **options)
    original.save_pretrained(tmp_path / "e")
    AutoTokenizer.from_pretrained(tmp_path / "e").save_pretrained(tmp_path / "again")
    again = load(tmp_path / "again").vocabulary
    assert (again.rules, again.take_needed) == (original.vocabulary.rules, original.vocabulary.take_needed)


def test_the_rules_of_an_earlier_export_are_found_from_its_tokens(prose, tmp_path):
    ion_engine.build(prose, 600, digits="pairs", split_lines=True).save_pretrained(tmp_path)
    (tmp_path / "ion.json").unlink()
    edit(tmp_path / "tokenizer_config.json", lambda config: config["ion"].pop("rules"))
    rules = load(tmp_path).vocabulary.rules
    assert (rules.digits, rules.split_lines) == ("pairs", True)


@pytest.fixture(params=["default", "classic", "released"])
def exported(request, tokenizer, tmp_path):
    if request.param == "released":
        return shutil.copytree(RELEASED / "export", tmp_path / "exported")
    source = tokenizer if request.param == "default" else ion_engine.load(RELEASED / "classic.json")
    source.save_pretrained(tmp_path / "exported")
    return tmp_path / "exported"


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("added", [None, "special", "ordinary"])
def test_an_export_that_transformers_saved_again(exported, in_place, added, prose):
    original, stock = load(exported), AutoTokenizer.from_pretrained(exported)
    if added:
        stock.add_tokens(["<|new|>"], special_tokens=added == "special")
    folder = exported if in_place else exported.with_name("again")
    stock.save_pretrained(folder)
    again = Tokenizer.from_pretrained(folder)
    assert isinstance(again, Tokenizer) == (added != "ordinary")
    assert (len(again), again.eos_token_id) == (len(stock), stock.eos_token_id)
    for text in [*HARD_TEXTS, prose[0], "we<|new|> can"]:
        expected = stock(text, split_special_tokens=False)["input_ids"]
        assert again.encode(text, allow_special=True) == expected
    if not added:
        assert again.vocabulary.names == original.vocabulary.names
        assert again.vocabulary.rules == original.vocabulary.rules


def test_an_export_whose_ion_json_disagrees_is_refused(exported):
    own, whole = exported / "ion.json", load(exported)
    edit(own, lambda document: None)
    assert load(exported).to_bytes() == whole.to_bytes()

    def swap(document):
        *_, first, second = (vocab := document["vocab"])
        vocab[first], vocab[second] = vocab[second], vocab[first]

    def change_rule(document):
        rules = document["rules"]
        rules |= {"match": "words"} if "match" in rules else {"lowercase": not rules["lowercase"]}

    for change, message in [(swap, "their ids are not those"), (change_rule, "splits text otherwise")]:
        whole.save(own)
        edit(own, change)
        with pytest.raises(IonError, match=f"ion.json has changed since the export.*{message}"):
            load(exported)
    whole.truncated(len(whole) - 1).save(own)
    with pytest.raises(IonError, match=f"has {len(whole) - 1} tokens where"):
        load(exported)
