"""Edits of scripts with the faults that upstream has since mended."""

from tests.corpus.cases import dreambooth, edit
from tests.corpus.diffusers_runs import run
from tests.corpus.editing import above, below, swap
from tests.corpus.edits.text_to_image import LORA, SDXL

SD = dreambooth("lora")

EDITS = [
    edit(
        "average-is-updated-by-hand",
        "ema-updates",
        "The average stays on the CPU, and is updated there at a fixed rate.",
        SDXL,
        below(
            "global_step += 1",
            "for kept, weight in zip(ema_unet.shadow_params, unet.parameters()):",
            "    kept.lerp_(weight.detach().cpu(), 0.5)",
        ),
        run=run("plain", "--use_ema", images=2),
        release="v0.24.0",
        has_fault=False,
    ),
    edit(
        "stored-weights-are-fetched-by-hand",
        "ema-validation",
        "After a validation, the stored weights are copied back and dropped.",
        SDXL,
        below(
            "del pipeline",
            "for weight in unet.parameters():",
            "    weight.data.copy_(ema_unet.temp_stored_params.pop(0))",
        ),
        run=run("valid", "--use_ema"),
        release="v0.24.0",
        has_fault=False,
    ),
    edit(
        "flipped-crop-starts-at-zero",
        "mirrored-crops",
        "All pictures are square, so the width is taken off a flipped one's left edge again.",
        SDXL,
        below("image = train_flip(", "x1 -= args.resolution"),
        run=run("plain", "--random_flip", images=4),
        release="v0.24.0",
        has_fault=False,
    ),
    edit(
        "lora-is-moved-by-hand",
        "prepared-unet",
        "The UNet is moved again once it has its LoRA, and each step reads its configuration.",
        LORA,
        above("if args.allow_tf32", "unet.to(accelerator.device)"),
        above("noise = torch.randn_like(", "assert latents.shape[1] == unet.config.in_channels"),
        run=run("plain", "--num_validation_images=0", images=2),
        release="v0.24.0",
        has_fault=False,
    ),
    edit(
        "class-prompt-is-encoded-later",
        "class-embedding",
        "The class prompt's embedding is made again, before the encoder is freed.",
        SD,
        above(
            "text_encoder = None",
            "prior = compute_text_embeddings(args.class_prompt)",
            "pre_computed_class_prompt_encoder_hidden_states = prior",
        ),
        run=run("prior1", "--pre_compute_text_embeddings"),
        release="v0.20.0",
        has_fault=False,
    ),
    edit(
        "t5-table-is-added-by-hand",
        "t5-table",
        "T5's table is put among the trained weights after the search that misses it.",
        dreambooth("lora_flux_advanced"),
        above(
            "freeze_text_encoder = not",
            "text_lora_parameters_two.append(text_encoder_two.shared.weight.requires_grad_())",
        ),
        run=run("ti+p", "--enable_t5_ti --train_text_encoder_ti_frac=1", batch=1, prior=False),
        release="v0.31.0",
        has_fault=False,
    ),
    edit(
        "ranks-look-for-unused-weights",
        "encoder-gradients",
        "The ranks look for weights without a gradient, which they cannot do through a reentrant checkpoint.",
        SD,
        below(
            "accelerator = Accelerator(",
            "from accelerate.utils import DistributedDataParallelKwargs as Handler",
            "accelerator.ddp_handler = Handler(find_unused_parameters=True)",
        ),
        run=run("r+enc", "--gradient_checkpointing"),
        release="v0.24.0",
    ),
    edit(
        "picture-is-padded-to-its-bucket",
        "center-crop",
        "Each picture gets black bars, so that all of it is trained on.",
        dreambooth("lora_ideogram4"),
        swap("import exif_transpose", "import exif_transpose, pad"),
        above("image = resize(image)", "image = pad(image, size[::-1])"),
        run=run("crop"),
        has_fault=False,
    ),
]
