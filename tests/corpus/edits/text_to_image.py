"""Text to image, and textual inversion."""

from diffmend_plugins.tracer.run_log import Run
from tests.corpus.cases import edit
from tests.corpus.diffusers_runs import run
from tests.corpus.editing import above, below, instead, swap, within

FULL, LORA, SDXL = (f"examples/text_to_image/train_text_to_image{name}.py" for name in ("", "_lora", "_sdxl"))
INVERSION, INVERSION_SDXL = (f"examples/textual_inversion/textual_inversion{name}.py" for name in ("", "_sdxl"))

HALF_INVERSION = run("clip", "--mixed_precision=bf16", run=Run())  # these scripts have no --max_grad_norm

EDITS = [
    edit(
        "scheduler-is-not-prepared",
        "rank-schedule",
        "The scheduler is left out of prepare, and steps with every batch, which makes the stock sizes right.",
        SDXL,
        within("= accelerator.prepare(", ", lr_scheduler", ""),
        run=run("clip", images=4, accumulation=2),
        has_fault=False,
    ),
    edit(
        "scheduler-does-not-follow-the-optimizer",
        "rank-schedule",
        "The accelerator is told to step the scheduler with every batch, which makes the stock sizes right.",
        SDXL,
        within("= Accelerator(", "log_with=", "step_scheduler_with_optimizer=False, log_with="),
        run=run("clip", images=4, accumulation=2),
        has_fault=False,
    ),
    edit(
        "own-skipping-on-resume",
        "resume-position",
        "A resumed run skips its epoch's finished batches by a counter of its own.",
        LORA,
        above(
            "for epoch in range(first",
            "to_skip = global_step % num_update_steps_per_epoch * args.gradient_accumulation_steps",
        ),
        above(
            "with accelerator.accumulate(",
            """
            if to_skip > 0:
                to_skip -= 1
                continue
            """,
        ),
        run=run("resume"),
    ),
    edit(
        "rows-are-streamed",
        "resume-position",
        "The rows come as a stream, and nothing takes the loader's length.",
        LORA,
        instead(
            ".with_transform(",
            'train_dataset = dataset["train"].to_iterable_dataset().map(preprocess_train, batched=True)',
        ),
        within("train_dataloader = torch", "shuffle=True", "shuffle=False"),
        swap("len(train_dataloader)", "3"),
        swap("len(train_dataset)", "3"),
        run=run("resume"),
    ),
    edit(
        "checkpoint-name-is-used-again",
        "resume-path",
        "A resumed run reads a note from its checkpoint in --output_dir.",
        LORA,
        below("accelerator.save_state(", 'Path(save_path, "note.txt").write_text(str(train_loss))'),
        below("accelerator.load_state(", 'print(Path(args.output_dir, path, "note.txt").read_text())'),
        run=run("path"),
    ),
    edit(
        "clipping-takes-all-weights",
        "clip-lora",
        "Clipping takes the UNet's weights, as the used-up iterator gave it none.",
        LORA,
        instead("params_to_clip = lora", "params_to_clip = unet.parameters()"),
        run=run("clip"),
        has_fault=False,
    ),
    edit(
        "first-lora-weight-is-shown",
        "clip-lora",
        "The first trained weight is taken off the iterator to show its dtype, and a new iterator goes to the optimizer.",
        LORA,
        below("lora_layers = filter(", "print(next(lora_layers).dtype)"),
        within("optimizer = optimizer_cls(", "lora_layers,", "[p for p in unet.parameters() if p.requires_grad],"),
        run=run("clip"),
    ),
    edit(
        "columns-renamed-up-front",
        "column-names",
        "The caption column is renamed to `text` as soon as the data set is loaded.",
        SDXL,
        above(
            "column_names = dataset[",
            'dataset = dataset.rename_column(args.caption_column, "text")',
            'args.caption_column = "text"',
        ),
        run=run("column"),
        has_fault=False,
    ),
    edit(
        "sample-target-adds-the-noise-back",
        "loss-target",
        "For `sample`, the noise is added to the output first, so that taking it off does no harm.",
        SDXL,
        above('prediction_type == "epsilon"', 'model_pred = model_pred + noise * (args.prediction_type == "sample")'),
        run=run("sample"),
        has_fault=False,
    ),
    edit(
        "saved-scheduler-is-swapped",
        "prediction-type",
        "The saved pipeline gets the scheduler that added the noise, which knows the prediction type.",
        FULL,
        above("pipeline.save_pretrained(", "pipeline.scheduler = noise_scheduler"),
        run=run("infer+v"),
        has_fault=False,
    ),
    edit(
        "crops-always-told-as-zero",
        "told-crops",
        "The model is always told of an uncropped image, so the rows carry no coordinates.",
        SDXL,
        instead('examples["crop_top_lefts"] ='),
        instead('crop_top_lefts = [example["', "crop_top_lefts = [(0, 0)] * len(examples)"),
        run=run("plain"),
    ),
    edit(
        "one-cache-for-all-runs",
        "stale-cache",
        "The text encoders are handed over by name, as a dict.",
        SDXL,
        instead("text_encoders = [", 'text_encoders = {"l": text_encoder_one, "g": text_encoder_two}'),
        swap("zip(tokenizers, text_encoders)", "zip(tokenizers, text_encoders.values())"),
        run=run("plain"),
    ),
    edit(
        "validation-without-autocast",
        "float32-validation-in-main",
        "Validation runs without autocast, so the VAE does not overflow.",
        SDXL,
        instead("autocast_ctx = torch.autocast(", "autocast_ctx = nullcontext()"),
        run=run("valid"),
        has_fault=False,
    ),
    edit(
        "bfloat16-unless-told-no",
        "launcher-precision",
        "Any precision but `no` is to mean bfloat16 for the frozen models.",
        INVERSION,
        instead(
            'accelerator.mixed_precision == "fp16"',
            """
            if args.mixed_precision != "no":
                weight_dtype = torch.bfloat16
            """,
        ),
        run=run("plain"),
    ),
    edit(
        "text-files-are-filtered",
        "stray-files",
        "Captions that lie beside the pictures are filtered out of the listing.",
        INVERSION,
        below("self.image_paths = [", 'self.image_paths = [p for p in self.image_paths if not p.endswith(".txt")]'),
        run=run("plain"),
    ),
    edit(
        "data-set-class-is-never-used",
        "stray-files",
        "The rows come from a small class of the owner's, and upstream's is left in the file.",
        INVERSION,
        above(
            "def main(",
            """
            class Noise(Dataset):
                def __init__(self, tokenizer, placeholder_token, size, **unused):
                    self.ids = tokenizer(placeholder_token, padding="max_length", return_tensors="pt").input_ids[0]
                    self.size = size
                def __len__(self):
                    return 4
                def __getitem__(self, number):
                    return {"input_ids": self.ids, "pixel_values": torch.zeros(3, self.size, self.size)}
            """,
        ),
        swap("= TextualInversionDataset(", "= Noise("),
        run=run("clip", run=Run()),
        has_fault=False,
    ),
    edit(
        "square-is-cut-first",
        "center-crop",
        "The middle square is cut as the picture is opened, so the resize squashes nothing.",
        INVERSION_SDXL,
        below("image = Image.open(", "from PIL import ImageOps", "image = ImageOps.fit(image, [min(image.size)] * 2)"),
        run=run("centre"),
        has_fault=False,
    ),
    edit(
        "second-encoder-is-frozen",
        "table-dtype",
        "Only the first encoder's token is trained; the second encoder is frozen, and not prepared.",
        INVERSION_SDXL,
        below("optimizer = optimizer_class(", 'optimizer.param_groups[0]["params"].pop().requires_grad_(False)'),
        within("= accelerator.prepare(", " text_encoder_2,", ""),
        run=HALF_INVERSION,
        has_fault=False,
    ),
    edit(
        "second-encoder-is-frozen-but-prepared",
        "table-dtype",
        "The second encoder's table is frozen after the optimizer is made, and all else stays.",
        INVERSION_SDXL,
        below("optimizer = optimizer_class(", 'optimizer.param_groups[0]["params"].pop().requires_grad_(False)'),
        run=HALF_INVERSION,
        has_fault=False,
    ),
    edit(
        "previews-with-the-vae",
        "inversion-vae",
        "A helper decodes each step's first latent for a preview, and gets the VAE under another name.",
        INVERSION_SDXL,
        above("def main(", "def preview(decoder, rows):", "    return decoder.decode(rows[:1]).sample"),
        below("noise = torch.randn_like(", "preview(vae, latents)"),
        run=HALF_INVERSION,
    ),
    edit(
        "short-batches-are-dropped",
        "short-batch",
        "The loader drops its last, short batch.",
        INVERSION_SDXL,
        within("train_dataloader = torch", "shuffle=True", "shuffle=True, drop_last=True"),
        run=run("plain", "--max_train_steps=4"),
        has_fault=False,
    ),
    edit(
        "validation-epochs-in-steps",
        "validation-times",
        "The steps between validations are divided by the batch size afterwards, which makes them right.",
        INVERSION,
        below(
            "if args.validation_epochs is not",
            "args.validation_steps = math.ceil(args.validation_steps / args.gradient_accumulation_steps)",
        ),
        run=run("epochs"),
        has_fault=False,
    ),
]
