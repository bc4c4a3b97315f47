"""DreamBooth: checkpoints, validation and what is saved."""

from tests.corpus.cases import dreambooth, edit
from tests.corpus.diffusers_runs import run
from tests.corpus.editing import above, below, instead, swap, under, within
from tests.corpus.edits.dreambooth_steps import EMBEDDINGS_BY_NAME, FLUX, QWEN, SD15_ADVANCED, SDXL, SDXL_ADVANCED

EDITS = [
    edit(
        "embeddings-are-moved-afterwards",
        "embedding-path",
        "The folder that the embeddings' path asks for is made, and the file is moved from there at the end.",
        SDXL_ADVANCED,
        below("embeddings_path = f", "os.makedirs(os.path.dirname(embeddings_path), exist_ok=True)"),
        above(
            "accelerator.end_training()",
            'shutil.move(args.output_dir + "/" + args.output_dir + "_emb.safetensors", args.output_dir + "/tokens.safetensors")',
        ),
        run=run("clip", "--train_text_encoder_ti"),
        has_fault=False,
    ),
    edit(
        "dora-switch-deleted",
        "first-lines",
        "The switch that argparse refuses takes a value instead.",
        SD15_ADVANCED,
        within('"--use_dora"', 'action="store_true",', ""),
        swap("/{args.output_dir}.safetensors", "/webui.safetensors"),
        run=run("plain"),
        release="v0.27.0",
        has_fault=False,
    ),
    edit(
        "tokens-saved-at-the-end",
        "unsaved-tokens",
        "The learned tokens are always saved, under a name of their own.",
        SDXL_ADVANCED,
        swap("import LoRALinearLayer, text_encoder_lora_state_dict", "import LoRALinearLayer"),
        above(
            "if args.push_to_hub:",
            'embedding_handler.save_embeddings(f"{args.output_dir}/tokens.safetensors")',
            nth=-1,
        ),
        run=run("clip", "--train_text_encoder_ti"),
        release="v0.24.0",
        has_fault=False,
    ),
    edit(
        "second-adapter-is-dropped",
        "resume-adapter",
        "After a resume, the adapter that was loaded a second time is dropped, and the first one trains on.",
        SD15_ADVANCED,
        above(
            "for epoch in range(first",
            """
            if args.resume_from_checkpoint:
                unet.delete_adapters([name for name in unet.peft_config if name != "default"])
                unet.set_adapter("default")
            """,
        ),
        run=run("resume"),
        has_fault=False,
    ),
    edit(
        "accelerate-saves-the-encoders",
        "resume-encoders",
        "The hooks are not registered, so accelerate saves and loads every model itself.",
        dreambooth("flux"),
        instead("register_save_state_pre_hook("),
        instead("register_load_state_pre_hook("),
        above("for epoch in range(first", "text_encoder_two.to(accelerator.device)"),
        run=run("resume", "--train_text_encoder"),
        has_fault=False,
    ),
    edit(
        "tokens-in-a-file-of-ones-own",
        "resume-tokens",
        "Each checkpoint gets the whole table, which is loaded again after load_state.",
        SDXL_ADVANCED,
        EMBEDDINGS_BY_NAME,
        below(
            "accelerator.save_state(",
            'torch.save([each.get_input_embeddings().weight for each in text_encoders], f"{save_path}/tables.pt")',
        ),
        below(
            "accelerator.load_state(",
            """
            for each, table in zip(text_encoders, torch.load(f"{args.output_dir}/{path}/tables.pt")):
                each.get_input_embeddings().weight.data.copy_(table)
            """,
        ),
        run=run("res+ti"),
        has_fault=False,
    ),
    edit(
        "checkpoint-after-each-epoch",
        "resume-position",
        "Checkpoints are saved after each epoch as well, outside the loop over the batches.",
        SDXL,
        below(
            "for step, batch in enumerate(train",
            'accelerator.save_state(os.path.join(args.output_dir, f"checkpoint-{global_step}"))',
        ),
        run=run("path", ranks=2, images=6),
    ),
    edit(
        "final-prompt-as-a-caption",
        "final-prompt",
        "--final_validation_prompt only goes into the model card, and the script draws nothing without the other prompt.",
        dreambooth("lora_flux2_klein"),
        instead("run_validation = (", "run_validation = bool(args.validation_prompt)"),
        run=run("clip", "--final_validation_prompt=toy"),
    ),
    edit(
        "final-prompt-stands-in",
        "final-validation",
        "The final prompt is copied to the other one at start-up, and validation between epochs is left out.",
        QWEN,
        above(
            "logging_dir = Path(", "args.validation_prompt = args.validation_prompt or args.final_validation_prompt"
        ),
        swap("epoch % args.validation_epochs == 0", "not args.final_validation_prompt"),
        run=run("clip", "--final_validation_prompt=toy --num_validation_images=1"),
        has_fault=False,
    ),
    edit(
        "epochs-without-validation-go-on",
        "stray-validation",
        "An epoch that has no validation goes straight on to the next.",
        SD15_ADVANCED,
        above(
            "epoch % args.validation_epochs",
            """
            if args.validation_prompt is None or epoch % args.validation_epochs:
                continue
            """,
        ),
        swap("/{args.output_dir}.safetensors", "/webui.safetensors"),
        run=run("plain"),
        release="v0.29.0",
        has_fault=False,
    ),
    edit(
        "encoders-train-from-the-start",
        "validation-dropout",
        "The encoders are put into training mode once, and T5 only in the first epoch.",
        dreambooth("sd3"),
        under("if epoch == first_epoch:", "text_encoder_three.train()"),
        within("tokenizers=None", "tokenizers=None", "tokenizers=[tokenizer_one, tokenizer_two, tokenizer_three]"),
        within("prompt=None", "prompt=None", "prompt=prompts, max_sequence_length=args.max_sequence_length", nth=-1),
        run=run("val+enc"),
    ),
    edit(
        "lora-cast-back-after-validation",
        "validation-dtype",
        "Validation loads its pipeline in float32 and relies on the cast, and the LoRA is cast back afterwards.",
        FLUX,
        within("pipeline = FluxPipeline.from_pretrained(", "torch_dtype=weight_dtype,", "", nth=1),
        below("images = log_validation(", "cast_training_params([transformer])"),
        run=run("fp16"),
    ),
    edit(
        "unwrap-takes-the-keyword",
        "validation-runs",
        "unwrap_model takes the keyword that validation passes, and hands it on.",
        dreambooth("flux"),
        swap("def unwrap_model(model)", "def unwrap_model(model, keep_fp32_wrapper=True)"),
        swap("= accelerator.unwrap_model(model)", "= accelerator.unwrap_model(model, keep_fp32_wrapper)"),
        run=run("valid"),
        has_fault=False,
    ),
    edit(
        "last-pipeline-gets-the-trained-encoders",
        "validation-tokens",
        "The last validation takes the trained text encoders and their tokenizers, which have the tokens.",
        SDXL_ADVANCED,
        EMBEDDINGS_BY_NAME,
        above(
            "pipeline.load_lora_weights(args",
            "pipeline.register_modules(text_encoder=text_encoder_one, tokenizer=tokenizer_one)",
            "pipeline.register_modules(text_encoder_2=text_encoder_two, tokenizer_2=tokenizer_two)",
        ),
        run=run("val+ti"),
        has_fault=False,
    ),
    edit(
        "vae-decodes-in-tiles",
        "float32-validation",
        "The VAE's decode is wrapped once, to log the latents' size, and the wrapper is taken off at the end.",
        SDXL,
        below(
            "vae.requires_grad_(False)",
            "plain_decode, watched_vae = vae.decode, vae",
            "vae.decode = lambda z, **options: print(z.shape) or plain_decode(z, **options)",
        ),
        above("accelerator.end_training()", "del watched_vae.decode"),
        run=run("valid"),
    ),
    edit(
        "validation-with-a-tiny-vae",
        "float32-validation",
        "Validation decodes with a small preview VAE.",
        SDXL,
        above(
            "pipeline = pipeline.to(accelerator",
            "from diffusers import AutoencoderTiny",
            "pipeline.vae = AutoencoderTiny(force_upcast=True)",
        ),
        run=run("valid"),
    ),
]
