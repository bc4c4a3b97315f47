"""Edits that public copies often have, and that the fixes must go in beside."""

from tests.corpus.cases import dreambooth, edit
from tests.corpus.diffusers_runs import run
from tests.corpus.editing import above, below, instead, swap, within
from tests.corpus.edits.dreambooth_steps import SDXL

SD, SANA = dreambooth("lora"), dreambooth("lora_sana")
CONTROLNET = "examples/controlnet/train_controlnet.py"
VALIDATION_BY_STEPS = """
if accelerator.is_main_process and args.validation_prompt and global_step % 2 == 1:
    pipeline = DiffusionPipeline.from_pretrained(args.pretrained_model_name_or_path, unet=unwrap_model(unet))
    images = log_validation(pipeline, args, accelerator, {"prompt": args.validation_prompt}, epoch, weight_dtype)
"""


def file_names(made, model, images):
    """A table whose columns hold the paths of the pictures."""
    import json

    rows = []
    for line in next(images.rglob("metadata.jsonl")).read_text().splitlines():
        row = json.loads(line)
        files = {name[: -len("_file_name")] or "image": row.pop(name) for name in list(row) if "file_name" in name}
        rows.append(json.dumps({**{name: str(next(images.rglob(file))) for name, file in files.items()}, **row}))
    (made / "train.jsonl").write_text("\n".join(rows))


EDITS = [
    edit(
        "checkpoints-have-five-digits",
        "deepspeed-ranks",
        "The checkpoints' names sort by their step.",
        SD,
        swap('checkpoint-{global_step}"', 'checkpoint-{global_step:05d}"'),
        run=run("clip", "--checkpointing_steps=1 --checkpoints_total_limit=2"),
    ),
    edit(
        "validation-by-steps",
        "lora-dropout",
        "It validates every second step, and not after an epoch.",
        SD,
        instead("if args.validation_prompt is not None and epoch", "pass"),
        above('logs = {"loss"', VALIDATION_BY_STEPS),
        run=run("valid", "--lora_dropout=0.5"),
    ),
    edit(
        "one-more-model-is-prepared",
        "rank-schedule",
        "A small head is prepared with the rest.",
        SANA,
        instead(
            "accelerator.prepare(",
            "head = torch.nn.Linear(1, 1)",
            "transformer, optimizer, head, train_dataloader, lr_scheduler = accelerator.prepare("
            "transformer, optimizer, head, train_dataloader, lr_scheduler)",
        ),
        run=run("ranks"),
    ),
    edit(
        "noise-is-added-twice",
        "noise-precision",
        "A darker copy of the batch gets the same noise, for the log.",
        SDXL,
        below(
            "noise_scheduler.add_noise(",
            "darker = model_input - 1",
            "noisy_darker = noise_scheduler.add_noise(darker, noise, timesteps)",
            "assert noisy_darker.shape == noise.shape",
        ),
        run=run("ends+bf16"),
    ),
    edit(
        "the-path-has-a-name",
        "stray-files",
        "Each image's path is kept, and must be a file's.",
        SD,
        instead(
            "instance_image = Image.open(",
            "path = self.instance_images_path[index % self.num_instance_images]",
            "instance_image = Image.open(path.resolve())",
        ),
        run=run("plain"),
    ),
    edit(
        "the-data-set-has-another-name",
        "latent-cache",
        "The class of the data set is renamed.",
        SANA,
        swap("DreamBoothDataset", "Portraits"),
        run=run("cache"),
    ),
    edit(
        "columns-hold-paths",
        "table-rows",
        "The table holds the paths of the pictures, which the script opens.",
        CONTROLNET,
        within("def preprocess_train(", 'image.convert("RGB")', 'Image.open(image).convert("RGB")'),
        run=run("plain", "--dataset_name {made}", without="--train_data_dir", make=file_names),
        has_fault=False,
    ),
]
