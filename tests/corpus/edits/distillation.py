"""Consistency distillation, from a table or from shards."""

from tests.corpus.cases import edit
from tests.corpus.diffusers_runs import run
from tests.corpus.editing import above, below, instead, within

SD, LORA_SD, SDXL, TABLE = (
    f"examples/consistency_distillation/train_lcm_distill_{name}.py"
    for name in ("sd_wds", "lora_sd_wds", "sdxl_wds", "lora_sdxl")
)
WORKER = "--dataloader_num_workers=1"
READS_ON = within("files = tar_file_expander(", "handler=handler", "handler=handler, eof_value=None")

EDITS = [
    edit(
        "no-end-marks",
        "shard-end",
        "webdataset is asked for no marks at the end of a shard.",
        SD,
        READS_ON,
        run=run("plain", WORKER),
        has_fault=False,
    ),
    edit(
        "one-worker-at-least",
        "shard-defaults",
        "The data set takes one worker where none is asked for.",
        SD,
        READS_ON,
        above("num_worker_batches = ", "num_workers = num_workers or 1"),
        run=run("plain"),
        has_fault=False,
    ),
    edit(
        "own-flip",
        "shard-flags",
        "The loop flips whole batches on request.",
        SD,
        READS_ON,
        below("image, text = batch", "if args.random_flip and step % 2:", "    image = image.flip(-1)"),
        run=run("seed", f"{WORKER} --random_flip"),
        has_fault=False,
    ),
    edit(
        "sizes-turned-later",
        "shard-sizes",
        "Width and height change places where the time ids are made.",
        SDXL,
        READS_ON,
        below("original_sizes = torch.tensor(", "original_sizes = original_sizes.flip(-1)"),
        run=run("crop", WORKER),
        has_fault=False,
    ),
    edit(
        "epochs-to-spare",
        "shard-steps",
        "The run has an epoch to spare, and leaves its loop at the last step.",
        SD,
        READS_ON,
        below("args.num_train_epochs = math.ceil(", "args.num_train_epochs += 1"),
        above("for step, batch in", "if global_step == args.max_train_steps:", "    break"),
        run=run("seed", WORKER),
        has_fault=False,
    ),
    edit(
        "rate-scaled-first",
        "scale-lr",
        "The rate is scaled by the batch at the start.",
        SD,
        READS_ON,
        above("logging_dir = ", "if args.scale_lr:", "    args.learning_rate *= args.train_batch_size"),
        run=run("scale", WORKER),
        has_fault=False,
    ),
    edit(
        "prefix-cut-off",
        "lora-keys",
        "The prefix of peft's wrapper is cut off before the LoRA is saved.",
        LORA_SD,
        READS_ON,
        below(
            "lora_state_dict = get_peft_model_state_dict(unet,",
            'lora_state_dict = {name[len("base_model.model.") :]: each for name, each in lora_state_dict.items()}',
        ),
        run=run("lora_rank", f"{WORKER} --lora_alpha=2"),
        has_fault=False,
    ),
    edit(
        "step-in-the-frozen-dtype",
        "wrapped-dtype",
        "The teacher's step is cast to the dtype of the frozen weights.",
        TABLE,
        instead("x_prev = solver", "x_prev = solver.ddim_step(pred_x0, pred_noise, index).to(weight_dtype)"),
        run=run("ranks"),
        has_fault=False,
    ),
]
