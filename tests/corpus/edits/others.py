"""Custom Diffusion, unconditional generation and Kandinsky."""

from tests.corpus.cases import edit
from tests.corpus.diffusers_runs import run
from tests.corpus.editing import above, below, instead, within

CUSTOM = "examples/custom_diffusion/train_custom_diffusion.py"
UNCONDITIONAL = "examples/unconditional_image_generation/train_unconditional.py"
DECODER, PRIOR, LORA = (
    f"examples/kandinsky2_2/text_to_image/train_text_to_image_{name}.py"
    for name in ("decoder", "prior", "lora_decoder")
)
OWN_LORA = (
    instead("lora_attn_procs = {}", "from peft import LoraConfig"),
    instead("for name in unet.attn_processors"),
    instead("unet.set_attn_processor(", 'unet.add_adapter(LoraConfig(r=args.rank, target_modules=["to_q"]))'),
    instead(
        "lora_layers = Attn", "lora_layers = torch.nn.ParameterList(p for p in unet.parameters() if p.requires_grad)"
    ),
    instead("unet.save_attn_procs(", "unet.save_lora_adapter(args.output_dir)"),
    instead("pipeline.unet.load_attn_procs("),
)
NO_PICTURES = "--num_validation_images=0"

EDITS = [
    edit(
        "own-all-reduce",
        "shared-keys",
        "The gradients of keys and values are averaged by hand.",
        CUSTOM,
        below(
            "accelerator.backward(loss)",
            "for each in custom_diffusion_layers.parameters():",
            "    torch.distributed.all_reduce(each.grad.div_(accelerator.num_processes))",
        ),
        run=run("ranks"),
        has_fault=False,
    ),
    edit(
        "encoder-alone-accumulates",
        "accumulate-once",
        "Only the text encoder is named for the accumulation.",
        CUSTOM,
        within("with accelerator.accumulate(", "accelerator.accumulate(unet), ", ""),
        run=run("seed", accumulation=2),
        has_fault=False,
    ),
    edit(
        "token-is-required",
        "no-modifier",
        "A run without a token is refused at the start.",
        CUSTOM,
        above("logging_dir = ", 'assert args.modifier_token, "name a token"'),
        run=run("plain"),
        has_fault=False,
    ),
    edit(
        "encoder-cast-back",
        "encoder-cast",
        "The text encoder is put back into float32 after the casts.",
        CUSTOM,
        below("vae.to(accelerator.device", "text_encoder.float()"),
        run=run("ends+bf16"),
        has_fault=False,
    ),
    edit(
        "prediction-in-float32",
        "mixed-layers",
        "The UNet's own output is cast to float32 at once.",
        CUSTOM,
        below("model_pred = unet(", "model_pred = model_pred.float()"),
        run=run("launch16"),
        has_fault=False,
    ),
    edit(
        "layers-copied-over",
        "last-attention",
        "The last pipeline takes the trained UNet itself.",
        CUSTOM,
        instead("pipeline.unet.load_attn_procs(", "pipeline.unet = unet"),
        run=run("valid"),
        has_fault=False,
    ),
    edit(
        "always-private",
        "private-repo",
        "Every repository is private.",
        UNCONDITIONAL,
        within("repo_id = create_repo(", "exist_ok=True", "exist_ok=True, private=True"),
        run=run("hub", "--hub_private_repo"),
        has_fault=False,
    ),
    edit(
        "own-peft-lora",
        "peft-lora",
        "The LoRA is peft's already, on the queries alone.",
        LORA,
        *OWN_LORA,
        run=run("plain", NO_PICTURES),
        has_fault=False,
    ),
    edit(
        "no-last-pictures",
        "last-pictures",
        "No pictures are drawn at the end.",
        LORA,
        *OWN_LORA,
        instead("for _ in range(args.num_validation_images)", nth=-1),
        run=run("plain"),
        has_fault=False,
    ),
    edit(
        "always-checkpointing",
        "lora-checkpointing",
        "The UNet checkpoints its blocks in every run.",
        LORA,
        *OWN_LORA,
        below("unet.requires_grad_(False)", "unet.enable_gradient_checkpointing()"),
        run=run("plain", f"{NO_PICTURES} --gradient_checkpointing"),
        has_fault=False,
    ),
    edit(
        "unused-weights-found",
        "prior-statistics",
        "DDP is told to look for weights without a gradient.",
        PRIOR,
        below(
            "accelerator = Accelerator(",
            "accelerator.ddp_handler = accelerate.DistributedDataParallelKwargs(find_unused_parameters=True)",
        ),
        run=run("ranks"),
        has_fault=False,
    ),
    edit(
        "unet-saved-first",
        "named-prior",
        "The UNet is saved on its own, before any pipeline is loaded.",
        DECODER,
        below("unet = accelerator.unwrap_model(unet)", 'unet.save_pretrained(os.path.join(args.output_dir, "alone"))'),
        run=run("seed"),
        has_fault=False,
    ),
]
