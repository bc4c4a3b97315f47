"""Pyramid-Flow's trainer: its flags, its updates, resuming, and several ranks."""

import torch

from tests.corpus.cases import edit
from tests.corpus.editing import above, below, instead, swap, within
from tests.corpus.pyramid_runs import Run
from tests.upstream.pyramid_flow.workspace import ENTRY, Workspace

LOOP, UTILS, EXCHANGE = (f"trainer_misc/{name}.py" for name in ("fsdp_trainer", "utils", "communicate"))
PIPELINE = "pyramid_dit/pyramid_dit_for_video_gen_pipeline.py"
FLUX, MMDIT = (f"pyramid_dit/{name}_modules/modeling_pyramid_{name}.py" for name in ("flux", "mmdit"))
# The stock trainer gets through a dropped caption only with its text encoder.
ENCODER = "--load_text_encoder"
PARALLEL = f"{ENCODER} --use_sequence_parallel --sp_group_size 2"
# Whoever trains with sequence parallelism, or resumes with today's torch, has had to mend these.
SIXTH_GRADIENT = (EXCHANGE, within("return (", "grad_output,", "grad_output, None,"))
TRUSTS_CHECKPOINTS = (
    ENTRY,
    above(
        "opts = get_args()",
        "safe_load = torch.load",
        "torch.load = lambda *given, **options: safe_load(*given, **{**options, 'weights_only': False})",
    ),
)


def save_average(workspace):
    torch.save({"module": {}}, workspace.folder / "average.pt")


EDITS = [
    edit(
        "own-help-flag",
        "help",
        "The parser gets a --help of its own.",
        ENTRY,
        above("'--task'", "parser.add_argument('--help', action='store_true')"),
        run=Run(ENCODER),
        has_fault=False,
    ),
    edit(
        "h-stands-for-height",
        "help",
        "-h is the short form of a new flag for the height.",
        ENTRY,
        above("'--task'", "parser.add_argument('-h', '--height', type=int)"),
        run=Run(ENCODER),
    ),
    edit(
        "causal-mask-is-a-flag",
        "flash-attention",
        "The causal mask is off unless its flag is given, and flash attention is used without it.",
        ENTRY,
        within("'--use_temporal_causal'", "default=True", "default=False"),
        run=Run(f"{ENCODER} --use_flash_attn"),
        has_fault=False,
    ),
    edit(
        "flags-from-a-function",
        "ignored-flags",
        "The run starts at --start_epoch, which is read through vars().",
        ENTRY,
        below("first_epoch = initial", "first_epoch = max(first_epoch, vars(args)['start_epoch'])"),
        run=Run(f"{ENCODER} --start_epoch 1"),
        has_fault=False,
    ),
    edit(
        "average-loaded-in-the-loop",
        "load-ema",
        "The training loop loads --load_ema_model itself, from a file with a wrapper around the weights.",
        ENTRY,
        (
            LOOP,
            below(
                "runner.dit.train()",
                """
                if args.load_ema_model and epoch == 0:
                    model_ema.load_state_dict(torch.load(args.load_ema_model)["module"], strict=False)
                """,
            ),
        ),
        run=Run(f"{ENCODER} --ema_update --load_ema_model {{folder}}/average.pt", prepare=save_average),
        has_fault=False,
    ),
    edit(
        "linear-schedule-is-added",
        "schedule-help",
        "The linear schedule that the help offers is added.",
        ENTRY,
        instead("Not Implemented for scheduler", "lr_schedule_values = np.linspace(args.lr, 0, args.max_train_steps)"),
        run=Run(f"{ENCODER} --lr_scheduler linear"),
        has_fault=False,
    ),
    edit(
        "warm-up-always-from-a-tenth",
        "warm-up-rate",
        "The constant schedule loses its parameter, and always warms up from a tenth of the rate.",
        ENTRY,
        (UTILS, within("def constant_scheduler", "start_warmup_value=1e-6, ", "")),
        (UTILS, within("def constant_scheduler", "(start_warmup_value,", "(base_value / 10,")),
        run=Run(f"{ENCODER} --warmup_steps 2"),
    ),
    edit(
        "cosine-pads-its-warm-up",
        "warm-up",
        "Without warm-up epochs, the cosine schedule holds the full rate for --warmup_steps.",
        UTILS,
        above(
            "iters = np.arange(",
            """
            if warmup_epochs == 0:
                warmup_schedule = np.concatenate((warmup_schedule, [base_value] * warmup_iters))
            """,
        ),
        run=Run(f"{ENCODER} --lr_scheduler cosine --warmup_epochs 0"),
        has_fault=False,
    ),
    edit(
        "zero-means-the-default-limit",
        "no-clipping",
        "A --clip_grad of 0 is to mean the usual limit of 1.",
        LOOP,
        below("runner.dit.train()", "clip_grad = clip_grad or 1.0"),
        run=Run(f"{ENCODER} --clip_grad 0"),
        has_fault=False,
    ),
    edit(
        "spikes-judged-for-each-batch",
        "loss-spikes",
        "The limit is held against each micro-batch's own loss.",
        LOOP,
        instead("train_loss += avg_loss", "train_loss = avg_loss.item()"),
        run=Run(f"{ENCODER} --gradient_accumulation_steps 2"),
    ),
    edit(
        "positions-drawn-at-random",
        "all-positions",
        "Each step draws its temporal position at random, so one rank reaches them all; the group sizes the turns.",
        ENTRY,
        (PIPELINE, instead("cur_highres_unit = max(", "cur_highres_unit = random.randint(1, max_units_in_training)")),
        run=Run(f"{ENCODER} --video_sync_group 2"),
        has_fault=False,
    ),
    edit(
        "group-is-set-for-the-model-alone",
        "all-positions",
        "The model always gets a group of 1, and the flag only scales the rate.",
        ENTRY,
        swap("video_sync_group=args.video_sync_group", "video_sync_group=1"),
        above("optimizer = create_optimizer(", "args.lr = args.lr * args.video_sync_group"),
        run=Run(f"{ENCODER} --video_sync_group 2"),
        has_fault=False,
    ),
    edit(
        "own-fast-forward",
        "data-position",
        "A resumed run draws and drops the batches that it has trained on.",
        ENTRY,
        TRUSTS_CHECKPOINTS,
        above(
            "start_time = time.time()",
            """
            for _ in range(first_epoch * args.iters_per_epoch):
                next(train_dataloader)
            """,
        ),
        run=Run(ENCODER, resumes=True),
        has_fault=False,
    ),
    edit(
        "loader-is-wrapped",
        "data-position",
        "The video loader's factory returns a generator, which counts the batches.",
        ENTRY,
        (
            "dataset/dataloaders.py",
            instead("return dataloader_iterator", "return (batch for batch in dataloader_iterator)"),
        ),
        run=Run(ENCODER),
    ),
    edit(
        "checkpoints-with-a-suffix",
        "find-checkpoint",
        "A checkpoint's name ends with its epoch, which the stock search reads past.",
        ENTRY,
        TRUSTS_CHECKPOINTS,
        swap('checkpoint-{global_step}"', 'checkpoint-{global_step}-e{epoch}"'),
        run=Run(ENCODER, resumes=True),
    ),
    edit(
        "schedule-with-a-rate-for-each-group",
        "float-lr",
        "The schedule holds a row of rates for each step, and the loop picks its group's.",
        LOOP,
        below("runner.dit.train()", "lr_schedule_values = lr_schedule_values[:, None] * [1.0, 0.5]"),
        swap("[start_steps] *", "[start_steps][i] *"),
        run=Run(ENCODER),
    ),
    edit(
        "checkpoints-are-trusted",
        "numpy-checkpoints",
        "torch's safe loader is turned off, so that a checkpoint loads.",
        ENTRY,
        TRUSTS_CHECKPOINTS,
        run=Run(ENCODER, resumes=True),
        has_fault=False,
    ),
    edit(
        "sixth-gradient-is-there",
        "all-to-all",
        "The backward pass answers for its sixth argument.",
        EXCHANGE,
        SIXTH_GRADIENT,
        run=Run(PARALLEL, ranks=2),
        has_fault=False,
    ),
    edit(
        "positions-of-the-group",
        "own-positions",
        "The ranks of a group count as one when positions are dealt out, so the broadcast changes nothing.",
        PIPELINE,
        SIXTH_GRADIENT,
        instead("cur_rank = get_rank()", "cur_rank = get_rank() // 2"),
        run=Run(PARALLEL, ranks=2),
        has_fault=False,
    ),
    edit(
        "flux-patches-get-an-offset",
        "pad-flux",
        "The transformer's patches are embedded with a learned offset, and clips of two lengths are trained.",
        FLUX,
        SIXTH_GRADIENT,
        below("self.x_embedder(video_tokens)", "video_tokens = video_tokens + 0.1 * self.x_embedder.bias"),
        run=Run(PARALLEL, ranks=2, prepare=Workspace.mix_lengths),
    ),
    edit(
        "mmdit-counts-its-tokens",
        "pad-mmdit",
        "The transformer checks that a sequence has no more tokens than its clips give.",
        MMDIT,
        SIXTH_GRADIENT,
        above(
            "if self.use_flash_attn:",
            "assert all(length <= 2 * count for length, count in zip(hidden_length, trainable_token_list))",
        ),
        run=Run(PARALLEL, ranks=2, model="pyramid_mmdit", prepare=Workspace.mix_lengths),
    ),
    edit(
        "long-clips-first",
        "same-clips",
        "Of the lengths that are ready, only the longest is offered, so all ranks pick alike.",
        "dataset/bucket_loader.py",
        above("len(available_size) == 0", "available_size = available_size[-1:]", nth=-1),
        run=Run(f"{ENCODER} --sync_video_input --video_sync_group 2", ranks=2, prepare=Workspace.mix_lengths),
        has_fault=False,
    ),
    edit(
        "average-at-every-step",
        "moving-average",
        "The loop updates the average at every step.",
        ENTRY,
        (LOOP, swap("start_steps % 100 == 0", "start_steps % 1 == 0")),
        run=Run(f"{ENCODER} --ema_update"),
        has_fault=False,
    ),
    edit(
        "decay-is-raised-in-main",
        "average-dtype",
        "main() gives the loop the decay of 100 steps.",
        ENTRY,
        swap("ema_decay=args.ema_decay", "ema_decay=args.ema_decay ** 100"),
        run=Run(f"{ENCODER} --ema_update"),
    ),
]
