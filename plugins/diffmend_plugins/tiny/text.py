"""Tiny text encoders, with tokenizers that spell out every character."""

from __future__ import annotations

import json
import string
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any, Iterable, Mapping, Sequence

import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors
from transformers import (
    CLIPTextConfig,
    CLIPTextModel,
    CLIPTextModelWithProjection,
    CLIPTokenizer,
    Qwen2TokenizerFast,
    T5Config,
    T5EncoderModel,
    T5TokenizerFast,
)

HAS_SLOW_TOKENIZERS = transformers.__version__ < "5"  # a class of their own, which reads other files
_CHARACTERS = string.ascii_letters + string.digits + string.punctuation
# It leaves a system message out, which would fill the tiny sequence.
_CHAT = (
    "{% for message in messages if message.role == 'user' %}<|im_start|>"
    "{{ message.content if message.content is string else message.content[0].text }}<|im_end|>{% endfor %}"
)


def save_clip(
    folder: Path, suffix: str = "", *, width: int = 16, layers: int = 2, projected: bool = False, positions: int = 77
) -> None:
    """Writes `tokenizer<suffix>` and `text_encoder<suffix>`."""
    words = [*_CHARACTERS, *(character + "</w>" for character in _CHARACTERS), "<|startoftext|>", "<|endoftext|>"]
    tokenizer = folder / f"tokenizer{suffix}"
    tokenizer.mkdir(parents=True)
    (tokenizer / "vocab.json").write_text(json.dumps({word: index for index, word in enumerate(words)}))
    (tokenizer / "merges.txt").write_text("#version: 0.2\n")
    CLIPTokenizer.from_pretrained(tokenizer, model_max_length=77).save_pretrained(tokenizer)
    config = CLIPTextConfig(
        vocab_size=len(words),
        hidden_size=width,
        intermediate_size=min(2 * width, 32),
        projection_dim=width,
        num_hidden_layers=layers,
        num_attention_heads=2,
        max_position_embeddings=positions,
        bos_token_id=len(words) - 2,
        eos_token_id=len(words) - 1,
        pad_token_id=len(words) - 1,
    )
    model = CLIPTextModelWithProjection if projected else CLIPTextModel
    model(config).save_pretrained(folder / f"text_encoder{suffix}")


def save_t5(folder: Path, suffix: str = "", *, width: int = 32, slow: bool = False) -> None:
    """Writes `tokenizer<suffix>` and `text_encoder<suffix>`."""
    words = ["<pad>", "</s>", "<unk>", "\u2581", *_CHARACTERS]
    core = Tokenizer(models.Unigram([(word, -1.0) for word in words], unk_id=2))
    core.pre_tokenizer, core.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    core.post_processor = processors.TemplateProcessing(single="$A </s>", special_tokens=[("</s>", 1)])
    tokenizer = folder / f"tokenizer{suffix}"
    tokenizer.mkdir(parents=True)
    core.save(str(tokenizer / "tokenizer.json"))
    T5TokenizerFast.from_pretrained(tokenizer, extra_ids=0, model_max_length=512).save_pretrained(tokenizer)
    if slow and HAS_SLOW_TOKENIZERS:
        model = import_module("sentencepiece.sentencepiece_model_pb2").ModelProto()
        for word in words:
            kind = {"<pad>": "CONTROL", "</s>": "CONTROL", "<unk>": "UNKNOWN"}.get(word, "NORMAL")
            model.pieces.add(piece=word, score=-1, type=kind)
        (tokenizer / "spiece.model").write_bytes(model.SerializeToString())
    config = T5Config(vocab_size=len(words), d_model=width, d_kv=8, d_ff=min(2 * width, 80), num_layers=1, num_heads=2)
    T5EncoderModel(config).save_pretrained(folder / f"text_encoder{suffix}")


def qwen_tokenizer(
    vocabulary: Mapping[str, int], merges: Iterable[Sequence[str]], kind: Any = Qwen2TokenizerFast, **settings: Any
) -> Any:
    """By way of its files, which every release of transformers reads."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "vocab.json").write_text(json.dumps(vocabulary))
        Path(folder, "merges.txt").write_text("\n".join(["#version: 0.2", *map(" ".join, merges), ""]), "utf-8")
        return kind.from_pretrained(folder, **settings)


def chat_tokenizer() -> Any:
    """For any language model: a token for each byte."""
    vocabulary = {byte: index for index, byte in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}
    tokenizer = qwen_tokenizer(vocabulary, [], chat_template=_CHAT, model_max_length=512)
    tokenizer.add_tokens(["<|im_start|>", "<|im_end|>", "[IMG]", "[IMG_BREAK]", "[IMG_END]"], special_tokens=True)
    return tokenizer


def language_model(layers: int = 2) -> dict[str, Any]:
    """The settings that every decoder's configuration has, for `chat_tokenizer`."""
    sizes = {"hidden_size": 16, "intermediate_size": 16, "head_dim": 8, "num_hidden_layers": layers}
    return {"vocab_size": len(chat_tokenizer()), "num_attention_heads": 2, "num_key_value_heads": 1, **sizes}
