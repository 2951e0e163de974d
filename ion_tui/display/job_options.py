"""The options of each job. The commands' flags and the app's forms are both made from these tables.

Help that names another option does so by its flag, which the app replaces with that option's label.
Every command imports this module, so it may import nothing that is slow to load.
"""

from typing import Any, get_args, get_type_hints

from ion_engine.building import settings
from ion_engine.building.settings import CLASSIC, SHORTEST, Settings
from ion_engine.models.trials.budget import DEFAULT_FLOPS, DEFAULT_SEEDS, scientific
from ion_engine.models.tuning.budget import parse_seconds
from ion_tui.display.kinds import (
    COUNT,
    FIELDS,
    FILE,
    FLAG,
    FLOPS,
    FOLDER,
    INTEGER,
    NAME,
    NUMBER,
    PATH,
    SEPARATOR,
    SHARE,
    SIZE,
    SIZES,
    SOURCES,
    TEXT,
    TEXT_SIZE,
    TOKENIZERS,
    TOKENS,
    Kind,
    choice,
    number,
    path,
)
from ion_tui.display.options import Option, section, table

DEFAULT_TOKENIZER = "tokenizer.json"

# Options that several jobs share.

TOKENIZER = Option(
    "tokenizer", "Tokenizer", "The tokenizer to use.", FILE, default=DEFAULT_TOKENIZER, flags="-t --tokenizer"
)
OUTPUT = Option("output", "Write to", "The file to write.", FILE, flags="-o --output")
FORCE = Option("force", "Replace", "Replace output files even if they are not ion's, or were edited since.")
JSON = Option("as_json", "JSON", "Print JSON instead of tables.", flags="--json")
MIX = Option(
    "mix",
    "Mix",
    "In place of SOURCE: a TOML file of sources and their weights. See `ion help sources`.",
    FILE,
    example="mix.toml",
)
CORPUS = Option("sources", "Corpus", "Text to measure on. Repeatable.", SOURCES, flags="-c --corpus")
TEST = Option("test", "Test on", "Text to measure on.", SOURCES, "held out of SOURCE")
DEVICE = Option(
    "device", "Device", "Where the models run, such as cpu or cuda:1.", NAME, "the GPU if there is one"
)
CLUSTER = Option(
    "cluster",
    "Cluster",
    "Run on a Dask cluster: its scheduler's address, or `local` to start one on this machine. "
    "Needs the `cluster` extra.",
    Kind("ADDRESS"),
)
THREADS = Option("threads", "Threads", "Cores to use.", number("N", "a whole number above 0", int, 1), "all")
ADD = Option("add", "New tokens", "How many tokens to add.", COUNT, 2000)
WIDTH = Option("width", "Width", "The model's hidden size.", COUNT, 768)
DEPTH = Option("depth", "Depth", "The model's number of layers.", COUNT, 12)

READING = table(
    *section(
        "Reading the sources",
        Option(
            "text_field",
            "Text field",
            "The field or column that holds a record's text, such as body or data.body. Several are joined.",
            FIELDS,
            "`text`, or else the record's chat messages",
            example="text",
        ),
        Option("encoding", "Encoding", "The encoding of the files.", NAME, "UTF-8"),
        Option(
            "document_separator",
            "Separator",
            "Start a new document wherever a text file has this text. Write a line break as \\n.",
            SEPARATOR,
            example="such as \\n\\n",
        ),
        Option(
            "hf_config",
            "Config",
            "Which configuration of a data set to read, downloaded or not.",
            NAME,
            example="default",
        ),
        Option(
            "hf_split",
            "Split",
            "Which split of a data set, or of a folder of records, to read.",
            NAME,
            "train",
        ),
        Option(
            "hf_text_field",
            "Text field",
            "The data set's column that holds the text.",
            FIELDS,
            "--text-field",
            example="text",
        ),
        Option(
            "ignore_key",
            "Ignore keys",
            "Read chat records and their messages without this key. You can give several.",
            FIELDS,
            example="none",
        ),
        Option(
            "max_samples", "Max samples", "Read only this many records, or lines of plain text.", COUNT, "all"
        ),
        Option("max_sentences", "Max sentences", "Read only this many sentences.", COUNT, "all"),
    )
)

_TYPES = get_type_hints(Settings)


def _setting(name: str, label: str, help: str, kind: Kind = FLAG, implied: Any = None, **more: Any) -> Option:
    """A field of `Settings`, which states its default, its choices and its limits."""
    if name in settings.RANGES:
        help += " From {:,} to {:,}.".format(*settings.RANGES[name])
    choices = [each for each in get_args(_TYPES[name]) if isinstance(each, str)]
    return Option(
        name, label, help, choice(*choices) if choices else kind, implied or getattr(Settings, name), **more
    )


MAX_VOCAB = _setting(
    "max_vocab", "Vocabulary size", "The largest size of the vocabulary, special tokens included.", COUNT
)
EXCLUDE = _setting(
    "exclude",
    "Exclude",
    "A file of strings, one on each line, that no token may contain, such as people's names.",
    FILE,
    example="a file of strings",
)
MAX_MEMORY = _setting(
    "max_memory",
    "Memory",
    "If the corpus needs more memory than this, build from a sample taken from all over it.",
    SIZE,
)
_MEMORY = "Memory and cores"
_THRESHOLDS = ", ".join(f"{value:g} for {name}" for name, value in settings.DEFAULT_THRESHOLDS.items())

# For the jobs that choose the vocabulary's size themselves.
_UNSIZED_BUILD = [
    *section(
        "What the vocabulary holds",
        _setting(
            "special_tokens",
            "Special tokens",
            "Markers that each get an id of their own. You can give several.",
            TOKENS,
            flags="--special",
            example="<user> <bot>",
        ),
        _setting(
            "reserve",
            "Reserved ids",
            "How many ids to keep for special tokens, to be named later with `ion name`. nanochat needs 9.",
            COUNT,
        ),
        _setting(
            "chat",
            "Chat format",
            "Store a chat template: the built-in chatml, or a Jinja file. Its markers, such as "
            "<|im_start|>, become special tokens.",
            path("chatml|FILE"),
            example="chatml, or a file",
        ),
        EXCLUDE,
        _setting(
            "shortest",
            "Shortest",
            "The fewest tokens: phrases cross lines and sentences, and count as much as words. A model then "
            "goes wrong where a prompt ends, unless you send it ids or use TextModel.",
        ),
    ),
    *READING.values(),
    *section(
        "Where tokens may start and end",
        _setting(
            "match",
            "Match",
            "bytes: a phrase may end inside a word, as in `of the` + `ory`, which is how llama.cpp matches. "
            "words: it may not. auto: bytes, but words with --take-needed or --selection classic.",
        ),
        _setting(
            "digits",
            "Digits",
            "How 12345 is split. grouped: into any tokens that are learnt. pairs: 12 34 5. single: 1 2 "
            "3 4 5.",
        ),
        _setting(
            "split_lines",
            "Split lines",
            "Keep each token within one line, so that a prompt may end with a line break.",
            flags="--split-lines/--no-split-lines",
        ),
        _setting(
            "split_sentences",
            "Split sentences",
            "End each token at the end of a sentence, after a colon and before a number, so that a prompt "
            "may end there.",
            flags="--split-sentences/--no-split-sentences",
        ),
    ),
    *section(
        "Choosing phrases",
        _setting(
            "effort",
            "Effort",
            "How many times to choose the tokens, each time improving on the last. 1 builds sooner, but a "
            "text then takes up to 1% more tokens.",
            INTEGER,
            settings.DEFAULT_EFFORT,
        ),
        _setting(
            "phrase_weight",
            "Phrase weight",
            "How much a phrase's savings count against a word's, above 0 and up to 1. A higher weight gives "
            "more phrases and shorter sequences, but models learnt better with a lower one.",
            NUMBER,
            settings.DEFAULT_PHRASE_WEIGHT,
        ),
        _setting(
            "min_phrase_freq", "Min. frequency", "How often a phrase must occur to be considered.", COUNT
        ),
        _setting(
            "phrase_threshold",
            "Min. NPMI",
            "How strongly a phrase's words must go together: -1 allows any phrase, and 1 only words that "
            "are never seen apart.",
            NUMBER,
            _THRESHOLDS,
            example="default",
        ),
        _setting(
            "max_phrase_layers",
            "Phrase layers",
            "Each layer lets a phrase hold twice as many words, numbers and marks: 4 allow 16, and 0 allow "
            "no phrases.",
            INTEGER,
        ),
    ),
    *section(_MEMORY, MAX_MEMORY),
    *section(
        "Simpler methods, and the older file format",
        Option(
            "classic",
            "Classic",
            "A baseline to compare with. Short for --lowercase --whitespace drop --fallback characters "
            "--discovery gensim --selection classic.",
        ),
        _setting(
            "implicit_space",
            "Implicit space",
            "Write format 1.0, in which a word is the same token with or without a space before it. "
            "JavaScript, tiktoken and llama.cpp cannot run it.",
        ),
        _setting(
            "lowercase",
            "Lower case",
            "Turn text into lower case. Decoding cannot undo it.",
            flags="--lowercase/--no-lowercase",
        ),
        _setting(
            "whitespace",
            "White space",
            "drop turns all white space into single spaces. Decoding cannot undo it.",
        ),
        _setting(
            "fallback",
            "Fallback",
            "How to encode a word that has no token: in pieces such as `walk` + `ing`, or letter by letter.",
        ),
        _setting(
            "discovery",
            "Phrase finder",
            "Find phrases by counting every run of words, or with the gensim library.",
        ),
        _setting(
            "selection",
            "Selection",
            "savings: measure how many tokens each candidate saves on the corpus. "
            "classic: estimate that from its frequency and length.",
        ),
    ),
]
BUILD = table(
    MAX_VOCAB,
    _setting(
        "take_needed",
        "Take needed",
        "In place of --max-vocab: give every word and every phrase that is found a token.",
        flags="-tn --take-needed",
        example="no limit: every word and phrase that is found",
    ),
    *_UNSIZED_BUILD,
)
SETTINGS = [name for name in BUILD if name not in READING]

TOKENIZE = table(
    MIX,
    OUTPUT.but(implied=DEFAULT_TOKENIZER),
    THREADS,
    *BUILD.values(),
    *section(_MEMORY, CLUSTER),
)
APP = table(
    Option("no_ui", "No app", "Build, measure and print a report instead of opening the app."),
    OUTPUT.but(help="Where to save. Without it, --no-ui writes no file."),
    TOKENIZER.but(help="Open this instead of building.", default=None),
    THREADS,
    *BUILD.values(),
)
NAMING = table(TOKENIZER, OUTPUT.but(implied="the -t file"))
ITERATE = table(
    MIX,
    *NAMING.values(),
    ADD.but(implied="a tenth of the vocabulary"),
    MAX_VOCAB.but(help="In place of --add: add tokens until the vocabulary has this many.", implied=None),
    Option(
        "replace",
        "Replace",
        "Keep the vocabulary's size: new tokens take the ids of those that the new text uses least. "
        "The changed ids are listed beside the output, as in new.changes.json.",
        example="keep the size as it is",
    ),
    Option(
        "remove",
        "Remove",
        "Take out every token that holds this text, and give its id to a new token. Repeatable.",
        TOKENS._replace(metavar="TEXT"),
    ),
    EXCLUDE,
    MAX_MEMORY,
    THREADS,
    *READING.values(),
)
EXTEND = table(
    MIX,
    OUTPUT.but(help="The folder for the new tokenizer and model.", kind=FOLDER, default="extended"),
    FORCE,
    THREADS,
    *section(
        "The phrases",
        ADD,
        Option(
            "write_only",
            "Replies only",
            "The model can generate the new tokens, but prompts are encoded as before. Otherwise prompts "
            "get shorter too, but that harms the model more and does not run in llama.cpp.",
            implied="write-only with --tune or --untuned, else read-phrases",
            flags="--write-only/--read-phrases",
        ),
        Option(
            "keep_digits",
            "Keep digits",
            "Split numbers as the base does, which protects its arithmetic. Otherwise new tokens may "
            "join digits.",
            implied="keep, but for digits that the base is sure of",
            flags="--keep-digits/--merge-digits",
        ),
        EXCLUDE,
    ),
    *section(
        "The model",
        Option(
            "tune",
            "Tune for",
            "Write the model too, and tune it for this time or this many tokens: 20m, 1h30m, 2M-tokens.",
            Kind("BUDGET"),
            example="optional: e.g. 20m",
        ),
        Option("untuned", "Untuned", "Write the model without tuning, if you will tune it yourself."),
        Option(
            "prompts",
            "Prompts only",
            "The corpus holds only prompts, one in each record or each line of a text file. "
            "The base answers them, and its answers are the text to learn from.",
        ),
        Option(
            "weights",
            "What to tune",
            "What to tune. rows: only the new tokens' input and output embeddings. lora: LoRA adapters too. "
            "all: every weight.",
            choice("rows", "lora", "all"),
            "lora for conversations, else rows",
        ),
        Option("all_weights", "All weights", "Short for --weights all."),
        Option(
            "adapt",
            "Train on text too",
            "Also train on the corpus's own text, not only to imitate the base. The model gets better at "
            "such text, and worse at other text.",
        ),
        Option(
            "keep_tied",
            "Keep tied",
            "If the base has one matrix for its input and output embeddings, do not separate them. "
            "The model is smaller, but worse.",
        ),
        Option(
            "resume",
            "Tune more",
            "Go on tuning the finished model in the output folder. An interrupted run resumes without this.",
        ),
        DEVICE,
    ),
    *section(
        "The report",
        Option(
            "check",
            "Check",
            "Change nothing: report on the extended model that is already in a folder.",
            FOLDER,
        ),
        Option(
            "other",
            "Other text",
            "Text unlike the corpus, to see whether the model got worse elsewhere.",
            path("SOURCE"),
            "Python's reference manual",
        ),
    ),
    *READING.values(),
)

LAYOUTS = ("bin", "llm.c", "megatron")
LAYOUT = Option(
    "layout",
    "Layout",
    "bin is for nanoGPT, llm.c for llm.c and modded-nanogpt, and megatron for Megatron.",
    choice(*LAYOUTS),
    "bin",
    flags="--format",
)
ENCODE = table(
    MIX,
    TOKENIZER,
    OUTPUT.but(help="A file, or for shards a directory.", kind=PATH, implied="stdout"),
    LAYOUT.but(
        help="ids: a line of numbers for each document. tokens: each token's text, in brackets. both: "
        "an id and "
        f"its token on each line. The rest are binary shards for training: {LAYOUT.help}",
        kind=choice("ids", "tokens", "both", *LAYOUTS),
        default="ids",
    ),
    Option(
        "allow_special",
        "Allow special",
        "Encode `<eos>` in the text as the end token, and likewise every special token. "
        "By default it is five ordinary characters.",
    ),
    Option(
        "as_text",
        "As text",
        "Encode only what a conversation's messages say, with no roles, chat template or loss mask.",
    ),
    THREADS,
    *section(
        "For shards",
        Option(
            "document_marks",
            "Document marks",
            "Put <eos> after each document (end), <bos> before it (start), or both.",
            choice("end", "start", "both"),
            "both if the tokenizer adds a start token to prompts, else end",
        ),
        Option(
            "validation",
            "Validation",
            "Set this share of the corpus, such as 0.01, aside for validation in val.bin.",
            SHARE,
            flags="--val-split",
            example="none, or e.g. 1%",
        ),
        Option(
            "validation_by",
            "Taken from",
            "What to set aside. passage: documents from all over the corpus, with their copies, and passages "
            "of very long ones. document: whole ones only. tail: the corpus's end, even if training has "
            "copies of it.",
            choice("passage", "document", "tail"),
            "passage",
            flags="--val-by",
        ),
        Option(
            "validation_seed", "Seed", "Another seed picks other documents.", INTEGER, 0, flags="--val-seed"
        ),
        Option("shard_size", "Shard size", "The most tokens in one file, such as 100M.", COUNT, "no limit"),
        Option("shuffle", "Shuffle", "Put whole documents in a random order, over all shards."),
        Option("seed", "Shuffle seed", "Another seed gives another order.", INTEGER, 0),
        FORCE,
        CLUSTER,
    ),
    *READING.values(),
)
DECODE = table(
    TOKENIZER,
    OUTPUT.but(help="Where to write the text.", implied="stdout"),
    Option(
        "format",
        "Format",
        "Plain text, where each document starts on a new line, or a JSON record for each document.",
        choice("text", "jsonl"),
        "jsonl if -o ends in .jsonl, else text",
    ),
    Option("encoding", "Encoding", "The encoding of a file of ids.", NAME, "UTF-8"),
)
EXPORT = table(
    TOKENIZER,
    OUTPUT.but(help="The folder to write, or the GGUF file.", kind=PATH),
    Option(
        "to",
        "Program",
        "The program to write for. gguf is for llama.cpp. tokenizers is a variant of transformers that "
        "runs much faster in version 1.0 of the tokenizers library, but not in JavaScript.",
        choice("transformers", "tokenizers", "tiktoken", "gguf", "nanochat"),
        default="transformers",
    ),
    Option(
        "allow_special",
        "Allow special",
        "Whether transformers encodes `<eos>` in a text as the end token. Trainers such as TRL need that, "
        "since they end each example by appending that text.",
        implied=True,
        flags="--allow-special/--no-allow-special",
        example="text such as <eos> becomes that token",
    ),
    Option(
        "end_of_turn",
        "End of turn",
        "The special token at which a chat model stops.",
        Kind("TOKEN"),
        "the one that the chat template writes after a reply",
    ),
    FORCE,
    CORPUS.but(help="Check the export on this text too."),
    THREADS,
    *section(
        "For llama.cpp, with --to gguf",
        Option(
            "model",
            "Model folder",
            "A Llama model that transformers saved, to put in the GGUF file.",
            FOLDER,
            example="none: the vocabulary alone",
        ),
        Option(
            "inexact",
            "Inexact",
            "Write the file even if llama.cpp would encode text differently from ion. "
            "Then encode your prompts with ion, and send llama.cpp the ids.",
            example="my program sends ids, not text",
        ),
    ),
    *READING.values(),
)

_TOP = Option("top", "Rows", "Rows in each list.", COUNT, default=15)
STATS = table(
    TOKENIZER,
    CORPUS,
    MIX.but(help="In place of -c: a TOML file of sources and their weights."),
    Option("token", "Token", "Show only this token, in detail. '#12' is the token with id 12.", TEXT),
    _TOP,
    JSON,
    THREADS,
    *READING.values(),
)
COMPARE = table(
    CORPUS,
    MIX.but(help="In place of -c: a TOML file of sources, which are also measured one by one."),
    Option("text", "Text", "Show how each tokenizer splits this text.", TEXT),
    _TOP.but(
        help="For each tokenizer, list the N passages of the corpus where it beats the others by most.",
        default=None,
        implied=3,
    ),
    JSON,
    THREADS,
    *READING.values(),
)
_AGAINST = Option(
    "against",
    "Against",
    "The tokenizers to compare with, separated by commas. A kind such as bpe or superbpe is trained at "
    "ion's size, and bpe:8192 at that size. A file or a Hub name is used as it is.",
    TOKENIZERS,
    default=["bpe"],
)
BENCHMARK = table(
    MIX,
    Option(
        "vocab_size",
        "Sizes",
        "The vocabulary size of every tokenizer. Give several to compare at each.",
        SIZES,
        Settings.max_vocab,
        example="8k 16k 32k",
    ),
    _AGAINST.but(
        help="The kinds of tokenizer to train, or ready-made ones as files or Hub names. Percentages "
        "are counted from the first."
    ),
    TEST.but(implied="a tenth of SOURCE, held out"),
    OUTPUT.but(help="Also save the results, as .json or .csv."),
    JSON,
    THREADS,
    *BUILD.values(),
    MAX_VOCAB.but(help="Another way to give one --vocab-size.", implied=None),
)
TRIAL = table(
    MIX,
    TOKENIZER.but(
        help="The ion tokenizer to test. It needs --test, with text that it was not built from.",
        implied="build one that suits the model",
        default=None,
    ),
    _AGAINST,
    Option(
        "flops",
        "FLOPs",
        "The compute for training each model.",
        FLOPS,
        f"{scientific(DEFAULT_FLOPS)}, or less for a small corpus",
        example=scientific(DEFAULT_FLOPS),
    ),
    Option(
        "time",
        "Time",
        "In place of --flops: about how long the whole trial may take, such as 10m.",
        Kind("TIME", parse_seconds, "number"),
        example="such as 10m",
    ),
    Option(
        "seeds",
        "Seeds",
        "How many models to train with each tokenizer, to tell a real difference from chance.",
        COUNT,
        DEFAULT_SEEDS,
    ),
    TEST,
    OUTPUT.but(
        label="Keep models in",
        help="Save one trained model for each tokenizer here.",
        kind=FOLDER,
        example="optional folder",
    ),
    FORCE,
    JSON,
    THREADS,
    MAX_VOCAB.but(
        help="The size of the tokenizers that the trial builds.",
        implied="about 64 times the model's hidden size",
        example="automatic",
    ),
    *section(
        "The models",
        WIDTH.but(implied="chosen from --flops"),
        DEPTH.but(implied="chosen from the width"),
        Option("rate", "Learning rate", "Multiply all learning rates by this.", NUMBER),
        Option(
            "plain",
            "Plain embeddings",
            "Train each token's embedding on its own, as a stock trainer does. By default embeddings are "
            "composed: each is a sum that includes vectors for the token's words and letters.",
        ),
        Option(
            "half_run",
            "Half run",
            "Train the best other tokenizer's model once more at half the budget, to tell how much training "
            "the difference is worth.",
            implied=True,
            flags="--half-run/--no-half-run",
        ),
        DEVICE,
    ),
    *_UNSIZED_BUILD,
)
ADVISE = table(
    MIX,
    Option(
        "parameters",
        "Model size",
        "The model's parameter count, such as 100M. Or give --width and --depth.",
        COUNT,
        example="e.g. 1B",
    ),
    WIDTH,
    DEPTH,
    Option("context", "Context", "How many tokens the model reads at once.", COUNT, 1024),
    Option(
        "training_text",
        "Training text",
        "How much text like the corpus the model will train on, such as 20GB.",
        TEXT_SIZE,
        "the corpus, once",
        example="e.g. 9GB",
    ),
    Option("tied", "Tied embeddings", "The model's input and output embeddings are one matrix."),
    JSON,
    THREADS,
    MAX_VOCAB.but(help="A size to try besides the usual ones, which go from 1,024 to 131,072.", implied=None),
    *_UNSIZED_BUILD,
)
# The command adds a flag for each of the engine's presets and rules.
CLEAN = table(
    OUTPUT.but(
        help="The file or directory to write, or - for stdout.",
        kind=PATH,
        implied="INPUT's name with _cleaned",
    ),
    Option("in_place", "In place", "Replace the input."),
    FORCE,
    THREADS.but(implied="all, up to 16", flags="--workers --threads"),
)

# How an engine's message names each option. Where jobs differ, the later table decides.
NAMED = CLEAN | TRIAL | ADVISE | BENCHMARK | ITERATE | EXTEND | ENCODE | EXPORT | TOKENIZE


def changed_options(chosen: Settings) -> dict[str, Any]:
    """The fewest options of `BUILD` that give these settings."""
    classic = all(getattr(chosen, name) == value for name, value in CLASSIC.items())
    presets = {"classic": classic, "shortest": chosen.shortest}
    base = Settings.of(**presets)
    options: dict[str, Any] = {name: True for name in presets if presets[name]}
    for name in SETTINGS:
        is_idle = (name == "max_vocab" and chosen.take_needed) or (name in SHORTEST and chosen.format_1)
        if name not in presets and not is_idle and getattr(chosen, name) != getattr(base, name):
            options[name] = getattr(chosen, name)
    return options


def command_line(options: dict[str, Any], rows: dict[str, Option] = BUILD) -> list[str]:
    """The flags that give `options` to the job whose table is `rows`."""
    return [word for name, value in options.items() for word in rows[name].words(value)]
