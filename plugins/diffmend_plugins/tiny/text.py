"""Tiny text encoders, with tokenizers that spell out every character."""

from __future__ import annotations

import json
import string
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer, models, pre_tokenizers, processors
from transformers import (
    CLIPTextConfig,
    CLIPTextModel,
    CLIPTextModelWithProjection,
    CLIPTokenizer,
    Qwen2Tokenizer,
    T5Config,
    T5EncoderModel,
    T5TokenizerFast,
)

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


def save_t5(folder: Path, suffix: str = "", *, width: int = 32) -> None:
    """Writes `tokenizer<suffix>` and `text_encoder<suffix>`."""
    words = ["<pad>", "</s>", "<unk>", "\u2581", *_CHARACTERS]
    core = Tokenizer(models.Unigram([(word, -1.0) for word in words], unk_id=2))
    core.pre_tokenizer = pre_tokenizers.Metaspace()
    core.post_processor = processors.TemplateProcessing(single="$A </s>", special_tokens=[("</s>", 1)])
    tokenizer = folder / f"tokenizer{suffix}"
    tokenizer.mkdir(parents=True)
    core.save(str(tokenizer / "tokenizer.json"))
    T5TokenizerFast.from_pretrained(tokenizer, extra_ids=0, model_max_length=512).save_pretrained(tokenizer)
    config = T5Config(vocab_size=len(words), d_model=width, d_kv=8, d_ff=2 * width, num_layers=1, num_heads=2)
    T5EncoderModel(config).save_pretrained(folder / f"text_encoder{suffix}")


def chat_tokenizer() -> Any:
    """For any language model: a token for each byte."""
    vocabulary = {byte: index for index, byte in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}
    tokenizer = Qwen2Tokenizer(vocab=vocabulary, merges=[], chat_template=_CHAT, model_max_length=512)
    tokenizer.add_tokens(["<|im_start|>", "<|im_end|>", "[IMG]", "[IMG_BREAK]", "[IMG_END]"], special_tokens=True)
    return tokenizer


def language_model(layers: int = 2) -> dict[str, Any]:
    """The settings that every decoder's configuration has, for `chat_tokenizer`."""
    sizes = {"hidden_size": 16, "intermediate_size": 16, "head_dim": 8, "num_hidden_layers": layers}
    return {"vocab_size": len(chat_tokenizer()), "num_attention_heads": 2, "num_key_value_heads": 1, **sizes}
