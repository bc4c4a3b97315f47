"""DreamBooth: prompts, text encoders and the loss."""

from tests.corpus.cases import dreambooth, edit
from tests.corpus.diffusers_runs import run
from tests.corpus.editing import above, below, instead, swap

SDXL, FLUX, SD3 = dreambooth("lora_sdxl"), dreambooth("lora_flux"), dreambooth("lora_sd3")
SD15_ADVANCED, SDXL_ADVANCED = dreambooth("lora_sd15_advanced"), dreambooth("lora_sdxl_advanced")
QWEN = dreambooth("lora_qwen_image")
# Whoever trains tokens into a folder with a path has had to mend this.
EMBEDDINGS_BY_NAME = swap("/{args.output_dir}_emb", "/learned_emb")

EDITS = [
    edit(
        "rows-interleaved-in-collate",
        "prompt-order",
        "The batch is laid out as the prompts are, instance and class in turn, and sorted before the loss.",
        SDXL,
        above(
            "pixel_values = torch.stack(",
            """
            half = len(examples)
            turns = [row + half * side for row in range(half) for side in (0, 1)]
            pixel_values = [pixel_values[row] for row in turns]
            """,
        ),
        above(
            "model_pred, model_pred_prior =",
            "model_pred = torch.cat([model_pred[::2], model_pred[1::2]])",
            "target = torch.cat([target[::2], target[1::2]])",
        ),
        run=run("prior2"),
        has_fault=False,
    ),
    edit(
        "prompts-repeated-before-the-loop",
        "prompt-rows",
        "The two prompts are repeated for a whole batch once, before training, and short batches are dropped.",
        SD3,
        above(
            "vae_config_shift_factor =",
            "prompt_embeds = prompt_embeds.repeat_interleave(args.train_batch_size, 0)",
            "pooled_prompt_embeds = pooled_prompt_embeds.repeat_interleave(args.train_batch_size, 0)",
        ),
        run=run("prior2", images=4, class_images=4),
        has_fault=False,
    ),
    edit(
        "pooled-prompt-is-shared",
        "prompt-rows",
        "Both halves get the instance prompt's pooled embedding, which the transformer broadcasts.",
        dreambooth("flux"),
        instead("torch.cat([pooled_prompt_embeds, class", "pass"),
        instead("torch.cat([text_ids, class", "pass"),
        run=run("prior1"),
    ),
    edit(
        "shared-prompt-restored",
        "repeat-once",
        "Each step starts again from the encoded prompt, so that the repeats do not pile up.",
        dreambooth("lora_z_image"),
        above("models_to_accumulate = [", "prompt_embeds = instance_prompt_hidden_states"),
        run=run("plain", images=4),
        has_fault=False,
    ),
    edit(
        "prompt-swapped-halfway",
        "repeat-once",
        "In the second half of the run, the prompt's embedding is damped.",
        dreambooth("lora_hidream"),
        below("transformer.train()", "pooled_prompt_embeds = pooled_prompt_embeds * (0.0 if epoch else 1.0)"),
        run=run("plain", batch=1),
    ),
    edit(
        "class-prompt-padded-by-hand",
        "join-prompts",
        "Both prompts are padded to one length as they are encoded, so that they can be joined.",
        QWEN,
        above(
            "return prompt_embeds, prompt_embeds_mask",
            """
            gap = 64 - prompt_embeds.shape[1]
            prompt_embeds = torch.nn.functional.pad(prompt_embeds, (0, 0, 0, gap))
            prompt_embeds_mask = torch.nn.functional.pad(prompt_embeds_mask, (0, gap))
            """,
            nth=-1,
        ),
        instead("num_repeat_elements = len(", "num_repeat_elements = 1"),
        swap("txt_seq_lens=prompt_embeds_mask.sum(dim=1).tolist()", "txt_seq_lens=[64, 64]"),
        run=run("prior1"),
        release="v0.36.0",
        has_fault=False,
    ),
    edit(
        "one-shape-for-the-batch",
        "unpadded-rows",
        "All rows have one shape, so the transformer is told of it once.",
        QWEN,
        below("img_shapes = [", "img_shapes = img_shapes[:1]"),
        run=run("captions", images=4),
        release="v0.36.0",
    ),
    edit(
        "weights-of-the-instance-half",
        "split-weights",
        "The instance half's sigmas weigh both halves, as the two share their timesteps.",
        dreambooth("lora_sana"),
        above("timesteps = noise_scheduler_copy", "indices = indices[: bsz // 2].repeat(2)", nth=-1),
        above("weighting = compute_loss", "sigmas = sigmas[: bsz // 2]"),
        run=run("weight1"),
        has_fault=False,
    ),
    edit(
        "snr-of-the-instance-half",
        "split-snr",
        "The SNR is worked out for the instance half alone.",
        dreambooth(),
        below("snr = compute_snr(", "snr, timesteps = snr[: len(target)], timesteps[: len(target)]"),
        run=run("weight2"),
        has_fault=False,
    ),
    edit(
        "snr-for-the-whole-batch",
        "split-snr",
        "The batch is not split: the class half is weighted like the rest, and then by --prior_loss_weight.",
        dreambooth(),
        instead("model_pred, model_pred_prior =", "model_pred_prior = model_pred[bsz // 2 :]"),
        instead("target, target_prior =", "target_prior = target[bsz // 2 :]"),
        run=run("weight1"),
        has_fault=False,
    ),
    edit(
        "latents-shifted-later",
        "vae-shift",
        "The missing shift is taken off one line further down.",
        SD3,
        below(
            "model_input = model_input.to(",
            'model_input = model_input - vae.config["shift_factor"] * vae.config["scaling_factor"]',
        ),
        run=run("infer"),
        release="v0.29.0",
        has_fault=False,
    ),
    edit(
        "timesteps-of-the-noisy-half",
        "timestep-density",
        "Only the noisier half of the timesteps is trained.",
        SD3,
        swap("randint(0, noise_scheduler_copy.config.num_train_timesteps,", "randint(0, 500,"),
        run=run("plain", batch=1),
        release="v0.29.0",
    ),
    edit(
        "clip-skip-by-keyword",
        "clip-skip",
        "encode_prompt takes --clip_skip as its fourth argument, as its caller assumes. The class prompt still lacks it.",
        SDXL_ADVANCED,
        swap("text_input_ids_list=None, clip_skip=None", "clip_skip=None, text_input_ids_list=None"),
        swap("tokenizers, clip_skip):", "tokenizers, clip_skip=None):"),
        run=run("prior1", "--clip_skip=1"),
    ),
    edit(
        "embeddings-are-trained-too",
        "clip-trained",
        "CLIP's embeddings get a group of their own in the optimizer, and are clipped with the rest.",
        FLUX,
        above(
            "train_dataset = DreamBoothDataset(",
            "table = text_encoder_one.get_input_embeddings().weight",
            "optimizer.add_param_group({'params': [table.requires_grad_()]})",
        ),
        run=run("clip", "--train_text_encoder"),
    ),
    edit(
        "special-tokens-by-default",
        "special-tokens",
        "tokenize_prompt always adds the start and the end token, and no longer takes a switch.",
        SD15_ADVANCED,
        swap("prompt, add_special_tokens=False)", "prompt, *unused)"),
        swap("add_special_tokens=add_special_tokens,", ""),
        run=run("infer"),
        has_fault=False,
    ),
    edit(
        "layers-are-set-in-main",
        "encoder-layers",
        "The default layers are moved to those of the pipeline after parsing, by taking a tenth off.",
        dreambooth("lora_flux2_klein"),
        above(
            "logging_dir = Path(", "args.text_encoder_out_layers = [n * 9 // 10 for n in args.text_encoder_out_layers]"
        ),
        run=run("infer"),
        has_fault=False,
    ),
    edit(
        "tokens-for-each-step",
        "encoder-prompts",
        "The instance and class tokens are repeated for a batch before the loop, and encode_prompt counts their rows.",
        FLUX,
        instead("elems_to_repeat = len(", "elems_to_repeat = 1"),
        above(
            "vae_config_shift_factor =",
            "tokens_one = tokens_one.repeat(args.train_batch_size, 1)",
            "tokens_two = tokens_two.repeat(args.train_batch_size, 1)",
            "args.instance_prompt = [args.instance_prompt] * args.train_batch_size",
        ),
        run=run("enc", images=4),
        has_fault=False,
    ),
    edit(
        "t5-stays-in-float32",
        "encoder-device",
        "With a trained CLIP, T5 is moved to the GPU by hand, and stays in float32.",
        dreambooth("flux"),
        above("for epoch in range(first", "text_encoder_two.to(accelerator.device)"),
        run=run("enc", "--mixed_precision=bf16", batch=1),
        has_fault=False,
    ),
    edit(
        "tokens-cast-with-the-encoder",
        "token-dtype",
        "The text encoder goes back to float32 as a whole before its table is picked.",
        SD15_ADVANCED,
        EMBEDDINGS_BY_NAME,
        above("text_lora_parameters_one = []", "text_encoder_one.float()"),
        run=run("fp16+ti"),
        has_fault=False,
    ),
    edit(
        "encoder-rests-for-one-epoch",
        "encoder-pivot",
        "The text encoder comes first among the optimizer's groups, and is stopped there.",
        SD15_ADVANCED,
        above("optimizer = optimizer_class(", "params_to_optimize.reverse()"),
        swap('param_groups[1]["lr"] = 0.0', 'param_groups[0]["lr"] = 0.0'),
        run=run("clip", "--train_text_encoder --train_text_encoder_frac=0.5 --lr_scheduler=constant"),
    ),
    edit(
        "unused-layer-is-frozen",
        "skipped-layer",
        "The ranks' wrapper is told of a static graph, in a handler that is set once the accelerator is there.",
        SDXL,
        below(
            "accelerator = Accelerator(",
            "from accelerate.utils import DistributedDataParallelKwargs",
            "accelerator.ddp_handler = DistributedDataParallelKwargs(static_graph=True)",
        ),
        run=run("ranks"),
        release="v0.21.0",
    ),
    edit(
        "dtype-through-the-wrapper",
        "wrapped-models",
        "The prompts' dtype is read off the transformer before it is wrapped, and kept on the wrapper.",
        dreambooth("lora_sana"),
        above("for epoch in range(first", "transformer.dtype = torch.float32"),
        run=run("captions", ranks=2, batch=1, images=4),
        has_fault=False,
    ),
    edit(
        "upcast-by-the-accelerator",
        "launcher-fp16",
        "The LoRA is cast to float32 whatever the flag says, and the flag picks the dtype of what is saved.",
        SDXL,
        above("unet_lora_parameters =", "cast_training_params([unet])"),
        above(
            "StableDiffusionXLPipeline.save_lora",
            'unet_lora_layers = {k: v.half() if args.mixed_precision == "fp16" else v for k, v in unet_lora_layers.items()}',
            nth=-1,
        ),
        run=run("launch16"),
        has_fault=False,
    ),
]
