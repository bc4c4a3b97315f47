"""What `real_weights.py` does in a forked process."""

import json
import shutil

from transformers import T5EncoderModel, T5TokenizerFast

from diffmend_plugins.audit.forked import train
from diffmend_plugins.harness.cpu import multiply_in_float32
from diffmend_plugins.harness.generating import generate_little
from diffmend_plugins.harness.spying import after
from tests.upstream.diffusers_examples import sdxl_forked


def validate(script, flags, model):
    multiply_in_float32(["conv2d", "linear", "scaled_dot_product_attention"])
    images, _ = sdxl_forked.validate(script, flags, model)
    return images


def put_in_tokenizer(model, released):
    """The tiny T5 gets a table of the released size."""
    shutil.rmtree(model / "tokenizer_2")
    T5TokenizerFast.from_pretrained(released).save_pretrained(model / "tokenizer_2")
    encoder = T5EncoderModel.from_pretrained(model / "text_encoder_2")
    encoder.config.vocab_size = json.loads((released / "config.json").read_text())["vocab_size"]
    T5EncoderModel(encoder.config).save_pretrained(model / "text_encoder_2")


def last_input_of_t5(script, flags, scratch):
    """The vectors that T5 looked up for the last prompt of the run."""
    seen = []
    after(T5EncoderModel, "forward", lambda _, t5, ids: seen.append(t5.get_input_embeddings()(ids).detach().cpu()))
    generate_little()
    train(script, flags, scratch)
    return seen[-1]
