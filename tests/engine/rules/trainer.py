"""A sound trainer, and what the rules say of it once it is edited."""

from diffmend.patchfile import Run, answer, read_condition
from diffmend.rules import RULES, hits_in
from diffmend.syntax.source import Source

SOUND = """\
import torch


def parse_args():
    parser.add_argument("--seed", type=int, default=None)
    parser.add_argument("--max_train_steps", type=int, default=None)
    parser.add_argument("--gradient_accumulation_steps", type=int, default=1)
    parser.add_argument("--lr_scheduler", default="cosine")
    return parser.parse_args()


def validate(model, dtype, args):
    pipeline = Pipeline.from_pretrained(args.base, unet=model, torch_dtype=dtype)
    pipeline.to("cuda")
    generator = None if args.seed is None else torch.Generator().manual_seed(args.seed)
    pipeline(generator=generator)


def main(args):
    accelerator = Accelerator(gradient_accumulation_steps=args.gradient_accumulation_steps)
    unet = load()
    params = list(unet.parameters())
    optimizer = torch.optim.AdamW(params)
    loader = DataLoader(data, shuffle=True)
    loader = accelerator.prepare(loader)
    if args.max_train_steps is None:
        args.max_train_steps = args.epochs * len(loader) // args.gradient_accumulation_steps
    scheduler = get_scheduler(args.lr_scheduler, optimizer, 0, args.max_train_steps * accelerator.num_processes)
    unet, optimizer, scheduler = accelerator.prepare(unet, optimizer, scheduler)
    path = args.resume_from_checkpoint
    accelerator.load_state(path)
    for epoch in range(args.epochs):
        unet.train()
        for step, batch in enumerate(loader):
            with accelerator.accumulate(unet):
                loss = unet(batch)
                accelerator.backward(loss)
                accelerator.clip_grad_norm_(params, 1.0)
                optimizer.step()
                scheduler.step()
                optimizer.zero_grad()
        validate(accelerator.unwrap_model(unet), weight_dtype, args)
    print("done")


if __name__ == "__main__":
    main(parse_args())
"""
PLAIN = """\
import torch


class Trainer:
    def __init__(self):
        self.params = list(model.parameters())

    def fit(self):
        optimizer = torch.optim.SGD(self.params)
        scaler = torch.amp.GradScaler()
        sampler = DistributedSampler(data)
        loader = DataLoader(data, sampler=sampler)
        total = epochs * len(loader) // accumulation
        scheduler = CosineAnnealingLR(optimizer, T_max=total)
        for epoch in range(epochs):
            sampler.set_epoch(epoch)
            for step, batch in enumerate(loader):
                scaler.scale(model(batch)).backward()
                if step % accumulation == 0:
                    scaler.unscale_(optimizer)
                    clip_grad_norm_(self.params, 1.0)
                    scaler.step(optimizer)
                    scheduler.step()
                    optimizer.zero_grad()
            self.sample()

    def sample(self):
        draw()
"""


def edited(text, swaps):
    for old, new in zip(swaps[::2], swaps[1::2]):
        assert old in text, old
        text = text.replace(old, new)
    return text


def found(name, text, swaps, **values):
    """The line at which the rule finds a fault that a run with these values may meet, or None. No other rule finds one."""
    text = edited(text, swaps)
    hits = hits_in(Source("train.py", text), RULES.values())
    assert [rule.name for rule, _ in hits] in ([], [name])
    for _, hit in hits:
        if answer(read_condition(hit.when), Run(values)).holds is not False:
            return text.splitlines()[hit.node.lineno - 1].strip()
    return None
