"""Notes the weights of SDXL's textual inversion. It runs in a forked process."""

from accelerate import Accelerator
from torch.optim.optimizer import register_optimizer_step_post_hook
from transformers import CLIPTextModelWithProjection

from diffmend_plugins.audit.forked import train
from diffmend_plugins.harness.generating import generate_little
from diffmend_plugins.harness.spying import after
from diffmend_plugins.tracer.recorder import digest


def second_encoder(script, flags, scratch, has_autocast):
    """The names of its weights in float32, and a digest of its new token after each step."""
    encoders, tokens = [], []
    after(CLIPTextModelWithProjection, "__init__", lambda _, encoder, *__: encoders.append(encoder))
    register_optimizer_step_post_hook(lambda *_: tokens.append(digest(encoders[0].get_input_embeddings().weight[-1])))
    if not has_autocast:  # as the script has it on a Mac
        after(Accelerator, "__init__", lambda _, accelerator: setattr(accelerator, "native_amp", False))
    generate_little()
    train(script, flags, scratch)
    return [name for name, weight in encoders[0].named_parameters() if weight.element_size() == 4], tokens
