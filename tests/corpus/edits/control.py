"""The scripts that take a second image: ControlNet, T2I-Adapter, Flux Control and InstructPix2Pix."""

from tests.corpus.cases import edit
from tests.corpus.diffusers_runs import run
from tests.corpus.editing import above, below, instead, swap, under, within

SDXL, SD3, FLUX = (f"examples/controlnet/train_controlnet_{name}.py" for name in ("sdxl", "sd3", "flux"))
CONTROL, CONTROL_LORA = (f"examples/flux-control/train_control{name}_flux.py" for name in ("", "_lora"))
PIX2PIX, PIX2PIX_SDXL = (f"examples/instruct_pix2pix/train_instruct_pix2pix{name}.py" for name in ("", "_sdxl"))
ADAPTER = "examples/t2i_adapter/train_t2i_adapter_sdxl.py"

EDITS = [
    edit(
        "decoder-is-trained-too",
        "frozen-unet",
        "The UNet's up blocks are trained beside the adapter.",
        ADAPTER,
        instead(
            "params_to_optimize =", "params_to_optimize = [*t2iadapter.parameters(), *unet.up_blocks.parameters()]"
        ),
        run=run("plain"),
    ),
    edit(
        "unet-frozen-first",
        "frozen-unet",
        "The UNet is frozen, above the VAE.",
        ADAPTER,
        above("vae.requires_grad_(False)", "unet.requires_grad_(False)"),
        run=run("plain"),
        has_fault=False,
    ),
    edit(
        "control-type-test-is-removed",
        "adapter-checkpoint",
        "The test of a flag that does not exist is taken out of the hook.",
        ADAPTER,
        instead("args.control_type", "model.register_to_config(**load_model.config)"),
        run=run("resume"),
        has_fault=False,
    ),
    edit(
        "control-type-has-a-default",
        "adapter-checkpoint",
        "The missing flag gets a value in main(), by which the saved configuration is not loaded.",
        ADAPTER,
        above("logging_dir = Path(", 'args.control_type = "style"'),
        run=run("resume"),
        has_fault=False,
    ),
    edit(
        "control-image-scaled-in-collate",
        "control-conditioning",
        "collate_fn brings the control image to [-1, 1], as the pipeline does.",
        SD3,
        swap('": conditioning_pixel_values,', '": conditioning_pixel_values.mul(2).sub(1),'),
        run=run("plain"),
    ),
    edit(
        "control-image-takes-the-image-transforms",
        "control-conditioning",
        "The control image goes through the other image's transforms, which scale it.",
        SD3,
        above(
            "def preprocess_train", "conditioning_image_transforms.transforms.append(image_transforms.transforms[-1])"
        ),
        run=run("plain"),
    ),
    edit(
        "trigger-word-before-each-caption",
        "empty-prompts",
        "A trigger word goes before every caption.",
        SDXL,
        instead("prompt_batch = batch[", 'prompt_batch = ["sks " + text for text in batch[args.caption_column]]'),
        run=run("dropout"),
    ),
    edit(
        "dropped-caption-is-a-negative-prompt",
        "empty-prompts",
        "A dropped caption becomes the negative prompt that is used at inference.",
        SDXL,
        swap('captions.append("")', 'captions.append("low quality")'),
        run=run("dropout"),
        keeps="captions",
    ),
    edit(
        "unet-stays-in-float32",
        "embedding-dtype",
        "The frozen UNet stays in float32, and only the VAE and the encoders are cast.",
        SDXL,
        instead("unet.to(accelerator.device", "unet.to(accelerator.device)"),
        swap("sample.to(dtype=weight_dtype)", "sample.float()"),
        swap("noisy_latents,", "noisy_latents.float(),"),
        run=run("clip", "--mixed_precision=bf16"),
        has_fault=False,
    ),
    edit(
        "control-image-cast-by-hand",
        "vae-dtype",
        "The control image is cast to the VAE's dtype on the next line.",
        SD3,
        below('= batch["conditioning_pixel', "controlnet_image = controlnet_image.to(vae.dtype)"),
        run=run("upcast"),
        has_fault=False,
    ),
    edit(
        "dropout-with-its-own-generator",
        "validation-draws",
        "Dropout draws from a generator of its own, so that it is the same whatever the noise does.",
        PIX2PIX,
        above("for epoch in range(first", "dropout_generator = torch.Generator().manual_seed(7)"),
        within("random_p = torch.rand(", "generator=generator", "generator=dropout_generator"),
        run=run("val+drop"),
        has_fault=False,
    ),
    edit(
        "steps-worked-out-from-the-epochs",
        "epoch-schedule",
        "The number of steps is set from the epochs just before the scheduler is made, for twice as many.",
        FLUX,
        above(
            "lr_scheduler = get_scheduler(", "args.max_train_steps = 2 * args.num_train_epochs * len(train_dataloader)"
        ),
        run=run("plain", "--lr_scheduler=linear"),
        has_fault=False,
    ),
    edit(
        "controlnet-saved-with-a-variant",
        "final-pipeline",
        "A float32 ControlNet is saved with its variant too, so that the last validation finds it.",
        FLUX,
        swap('args.save_weight_dtype != "fp32"', "args.save_weight_dtype"),
        run=run("valid", "--mixed_precision=bf16"),
        has_fault=False,
    ),
    edit(
        "loss-weighted-by-hand",
        "loss-weighting",
        "Prediction and target are divided by sigma, which is the weighting that the flag asks for.",
        FLUX,
        above(
            "loss = F.mse_loss(",
            "noise_pred, noise, pixel_latents = noise_pred / sigmas, noise / sigmas, pixel_latents / sigmas",
        ),
        run=run("weight", "--max_train_steps=6"),
        has_fault=False,
    ),
    edit(
        "vae-from-a-whole-pipeline",
        "own-vae",
        "The flag names another whole model, whose `vae` folder is loaded.",
        FLUX,
        above(
            "flux_transformer = Flux",
            """
            if args.pretrained_vae_model_name_or_path:
                vae = AutoencoderKL.from_pretrained(args.pretrained_vae_model_name_or_path, subfolder="vae")
            """,
        ),
        run=run("clip", "--pretrained_vae_model_name_or_path={model}"),
        has_fault=False,
    ),
    edit(
        "one-constant-caption",
        "empty-rows",
        "One constant caption is trained, and a dropped one is zeros, as in the owner's own pipeline.",
        CONTROL,
        instead('captions = batch["captions"]', 'captions = "a line drawing"'),
        below("encode_prompt(", "assert len(prompt_embeds) == 1"),
        run=run("clip", "--proportion_empty_prompts=0.5"),
    ),
    edit(
        "own-order-for-each-run",
        "rank-order",
        "A run without a seed gets one from the clock of the main process, for all ranks.",
        CONTROL_LORA,
        below(
            "accelerator = Accelerator(",
            "from accelerate.utils import broadcast_object_list",
            "args.seed = broadcast_object_list([args.seed or random.randrange(1, 9999)])[0]",
        ),
        run=run("ranks"),
        has_fault=False,
    ),
    edit(
        "weights-loaded-after-the-state",
        "resume-weights",
        "The transformer is saved as one file beside the state, and loaded from there; the hook only empties its lists.",
        CONTROL,
        instead(
            ".save_pretrained(os.path.join(output_dir", 'torch.save(model.state_dict(), f"{output_dir}/model.pt")'
        ),
        below(
            "accelerator.load_state(",
            'flux_transformer.load_state_dict(torch.load(f"{args.output_dir}/{path}/model.pt"))',
        ),
        run=run("resume"),
        has_fault=False,
    ),
    edit(
        "blocks-spelling-is-mended",
        "target-blocks",
        "The misspelt call is mended, and the first layer and the last are made trainable afterwards.",
        CONTROL,
        swap("requirs_grad_", "requires_grad_"),
        above(
            "def unwrap_model",
            "flux_transformer.x_embedder.requires_grad_(True)",
            "flux_transformer.proj_out.requires_grad_(True)",
        ),
        run=run("blocks"),
        has_fault=False,
    ),
    edit(
        "norm-prefix-cut-before-saving",
        "norm-names",
        "The doubled prefix is cut off the norms' names before they are saved.",
        CONTROL_LORA,
        below(
            "transformer_norm_layers = {",
            'transformer_norm_layers = {name.split(".", 1)[1]: each for name, each in transformer_norm_layers.items()}',
        ),
        run=run("norms"),
        has_fault=False,
    ),
    edit(
        "widened-layer-without-a-bias",
        "input-bias",
        "The widened layer has no bias.",
        PIX2PIX,
        within("new_conv_in = nn.Conv2d(", "conv_in.padding", "conv_in.padding, bias=False"),
        run=run("plain"),
    ),
    edit(
        "eight-channels-are-not-widened",
        "wide-input",
        "A model that has eight channels already is not widened.",
        PIX2PIX,
        under("if unet.conv_in.in_channels != 8:", "with torch.no_grad():"),
        run=run("again"),
        has_fault=False,
    ),
    edit(
        "seed-has-a-fallback",
        "no-seed",
        "Without --seed, main() takes 0.",
        PIX2PIX,
        above("logging_dir = ", "args.seed = args.seed or 0"),
        run=run("ranks"),
        has_fault=False,
    ),
    edit(
        "pooled-prompt-dropped-for-zeros",
        "pooled-dropout",
        "A dropped prompt's pooled embedding becomes zeros, as SDXL's pipeline gives for no negative prompt.",
        PIX2PIX_SDXL,
        above("encoder_hidden_states = torch.where(", "add_text_embeds = add_text_embeds * ~prompt_mask[:, 0]"),
        run=run("dropout"),
        keeps="captions",
        has_fault=False,
    ),
    edit(
        "time-ids-for-each-row",
        "short-batch",
        "The time ids are built for the rows that a batch has.",
        PIX2PIX_SDXL,
        above('added_cond_kwargs = {"', "add_time_ids = compute_time_ids()[:1].repeat(bsz, 1)"),
        run=run("plain"),
        has_fault=False,
    ),
    edit(
        "source-scaled-like-the-image",
        "source-mode",
        "The source's latent is sampled on purpose, and scaled as the owner's own pipeline scales it.",
        PIX2PIX_SDXL,
        below("= vae.encode(original", "original_image_embeds = original_image_embeds * vae.config.scaling_factor"),
        run=run("clip"),
    ),
    edit(
        "validation-under-sync",
        "validation-times",
        "Validation already lies under sync_gradients.",
        PIX2PIX_SDXL,
        under("if accelerator.sync_gradients:", "% args.validation_steps == 0"),
        run=run("valid"),
        has_fault=False,
    ),
]
