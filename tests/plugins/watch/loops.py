"""A small sound trainer, which the tests edit into faulty ones and into other sound ones."""

TRAINER = """\
import copy
import os
from types import SimpleNamespace

import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from tokenizers import Tokenizer, models, pre_tokenizers
from torch import nn
from torch.utils.data import DataLoader, DistributedSampler
from transformers import PreTrainedTokenizerFast

WORDS = "apple bridge candle dragon engine forest garden harbour".split()


class Vae(nn.Module):
    config = SimpleNamespace(scaling_factor=0.5, shift_factor=0.25)

    def __init__(self):
        super().__init__()
        self.down, self.up = nn.Conv2d(3, 4, 1), nn.Conv2d(4, 3, 1)

    def encode(self, pixels):
        return self.down(pixels)

    def decode(self, latents):
        return self.up(latents)


class Denoiser(nn.Module):
    def __init__(self):
        super().__init__()
        self.text, self.drop, self.out = nn.Linear(6, 4), nn.Dropout(0.1), nn.Conv2d(4, 4, 3, padding=1)

    def forward(self, noisy, times, text):
        return self.out(self.drop(noisy + times.view(-1, 1, 1, 1) + self.text(text).mean(1)[:, :, None, None]))


def embed(captions):
    return encoder(tokenizer(captions, return_tensors="pt", padding="max_length", max_length=9).input_ids)


def validate():
    unet.eval()
    with torch.no_grad():
        vae.decode(torch.zeros(1, 4, 4, 4))
    unet.train()


ranks = int(os.environ.get("WORLD_SIZE", 1))
if ranks > 1:
    torch.distributed.init_process_group("gloo")
torch.manual_seed(0)
words = Tokenizer(models.WordLevel({word: index for index, word in enumerate(["?", *WORDS])}, "?"))
words.pre_tokenizer = pre_tokenizers.Whitespace()
tokenizer = PreTrainedTokenizerFast(tokenizer_object=words, pad_token="?")
data = [{"pixels": torch.rand(3, 4, 4) * 2 - 1, "caption": f"a picture of a {word}", "row": row} for row, word in enumerate(WORDS)]
loader = DataLoader(data, batch_size=2, sampler=DistributedSampler(data)) if ranks > 1 else DataLoader(data, 2, True)
vae, unet = Vae().requires_grad_(False), Denoiser()
encoder = nn.Sequential(nn.Embedding(9, 6), nn.Linear(6, 6))
params = [*unet.parameters(), *encoder.parameters()]
optimizer = torch.optim.AdamW(params, lr=0.01)
scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min(step / 3, 1))
model = nn.parallel.DistributedDataParallel(unet) if ranks > 1 else unet
encoder = nn.parallel.DistributedDataParallel(encoder) if ranks > 1 else encoder
count = 0
for epoch in range(4 * ranks):
    for step, batch in enumerate(loader):
        latents = vae.encode(batch["pixels"])
        latents = (latents - vae.config.shift_factor) * vae.config.scaling_factor
        noise = torch.randn_like(latents)
        times = torch.rand(len(latents))
        noisy = (1 - times.view(-1, 1, 1, 1)) * latents + times.view(-1, 1, 1, 1) * noise
        text = embed(batch["caption"])
        prediction = model(noisy, times, text)
        loss = F.mse_loss(prediction, noise)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(params, 1.0)
        optimizer.step()
        scheduler.step()
        optimizer.zero_grad()
        count += 1
    validate()
save_file({**unet.state_dict(), **encoder.state_dict()}, f"model{os.getpid()}.safetensors")
"""
# Each case is a list in which a piece of the trainer and what replaces it take turns.
STEP, LOOP = "\n        ", "for epoch in range("
BACKWARD, CLIP, ZERO = "loss.backward()", "torch.nn.utils.clip_grad_norm_(params, 1.0)", "optimizer.zero_grad()"
TEXT, ENCODE, LOSS = 'text = embed(batch["caption"])', 'vae.encode(batch["pixels"])', "F.mse_loss(prediction, noise)"
SAVED, NOISE, PARAMS = (
    "{**unet.state_dict(), **encoder.state_dict()}",
    "torch.randn_like(latents)",
    "[*unet.parameters(), *encoder.parameters()]",
)
SCALER = [
    *(LOOP, f'scaler = torch.amp.GradScaler("cpu", 256.0)\n{LOOP}'),
    *(BACKWARD, "scaler.scale(loss).backward()"),
    *("optimizer.step()", "scaler.step(optimizer); scaler.update()"),
]
TOKENS_IN_ROWS = ['"row": row', '"ids": torch.tensor([0, row + 1])']
IN_LISTS = [
    *("text):\n", f"text):{STEP}noisy, text = torch.stack(noisy), torch.stack(text)\n"),
    *("model(noisy, times, text)", "model(list(noisy.unbind()), times, [text[0], text[1]])"),
]
IN_VALIDATION = "unet.eval()"


def before_loop(*lines):
    return [LOOP, "\n".join([*lines, LOOP])]


FAULTY = {
    "mispaired": {
        "latents cached by step": [
            *before_loop('cache = [vae.encode(each["pixels"]) for each in loader]'),
            ENCODE,
            "cache[step]",
        ],
        "captions flipped": [TEXT, f"{TEXT}.flip(0)"],
        "captions in a template, reversed": [
            TEXT,
            'text = embed([f"Describe: {each}." for each in batch["caption"][::-1]])',
        ],
        "tiled where images are interleaved": [
            ENCODE,
            f"{ENCODE}.repeat_interleave(2, dim=0)",
            TEXT,
            f"{TEXT}.repeat(2, 1, 1)",
        ],
        "flipped, with a tensor for each row": [*IN_LISTS, TEXT, f"{TEXT}.flip(0)"],
        "token ids permuted": [*TOKENS_IN_ROWS, TEXT, 'text = encoder(batch["ids"][torch.tensor([1, 0])])'],
    },
    "idle-clipping": {
        "a spent iterator": [PARAMS, f"iter({PARAMS})"],
        "before backward": [CLIP, "pass", BACKWARD, f"{CLIP}{STEP}{BACKWARD}"],
        "after the step": [CLIP, "pass", ZERO, f"{CLIP}{STEP}{ZERO}"],
        "still scaled": SCALER,
        "counts what is not trained": ["AdamW(params", "AdamW(params[:-1]"],
    },
    "not-zeroed": {"never": [ZERO, "pass"], "one model": [ZERO, "unet.zero_grad()"]},
    "no-gradient": {
        "detached": [TEXT, f"{TEXT}.detach()"],
        "zeroed before the step": [CLIP, ZERO],
    },
    "not-stepped": {
        "an optimizer that never steps": [
            PARAMS,
            "list(unet.parameters())",
            *before_loop("other = torch.optim.SGD(encoder.parameters(), lr=0.1)"),
        ],
        "left out": [PARAMS, "list(unet.parameters())"],
    },
    "stalled-rate": {"a short schedule": ["min(step / 3, 1)", "max(1 - step / 8, 0)"]},
    "reseeded": {
        "in validation": [
            IN_VALIDATION,
            f"torch.manual_seed(5); {IN_VALIDATION}",
            "range(4 * ranks)",
            "range(3)",
            "step, batch in enumerate(loader)",
            "step, batch in enumerate([*loader] * 3)",
        ]
    },
    "eval-mode": {"after validation": ["    unet.train()\n", ""]},
    "cast-weights": {"and back": [IN_VALIDATION, f"unet.half().float(); {IN_VALIDATION}"]},
    "pixel-range": {"0 to 1": [" * 2 - 1", ""], "0 to 255": [" * 2 - 1", " * 255"]},
    "latent-scale": {
        "no scale": [" * vae.config.scaling_factor", ""],
        "divided": [" * vae.config.scaling_factor", " / vae.config.scaling_factor"],
        "no shift": [" - vae.config.shift_factor", ""],
    },
    "broadcast-loss": {
        "a column against a row": [LOSS, "F.mse_loss(prediction.mean((1, 2, 3)).view(-1, 1), times)"],
        "weights of another shape": [
            LOSS,
            "(((prediction - noise) ** 2).mean((1, 2, 3)) * times.view(-1, 1, 1, 1)).mean()",
        ],
        "half a batch, all its weights": [
            LOSS,
            "(times.view(-1, 1, 1, 1) * (prediction - noise).chunk(2)[0] ** 2).mean()",
        ],
    },
    "repeated-noise": {
        "a new generator": [NOISE, "torch.randn(latents.shape, generator=torch.Generator().manual_seed(1))"],
        "drawn once": [*before_loop("fixed = torch.randn(2, 4, 4, 4)"), NOISE, "fixed"],
    },
    "not-finite": {"a decode": ["torch.zeros(1, 4, 4, 4)", "torch.full((1, 4, 4, 4), torch.inf)"]},
    "unsaved": {
        "one model": [SAVED, "unet.state_dict()"],
        "an average that is never updated": [
            *before_loop("average = copy.deepcopy(unet)"),
            SAVED,
            "average.state_dict()",
        ],
    },
}
FAULTY_ON_TWO_RANKS = {
    "same-samples": ["sampler=DistributedSampler(data)", "shuffle=True"],
    "drifting-ranks": ["model(noisy", "unet(noisy"],
}
AVERAGE = "[each.data.lerp_(own.data, 0.1) for each, own in zip(average.parameters(), unet.parameters())]"
SOUND = {
    "as it is": [],
    "loader workers": ["DataLoader(data, 2, True)", "DataLoader(data, 2, True, num_workers=1)"],
    "latents cached by row": [
        *before_loop(
            'cache = {int(row): latent for each in loader for row, latent in zip(each["row"], vae.encode(each["pixels"]))}'
        ),
        *(ENCODE, 'torch.stack([cache[int(row)] for row in batch["row"]])'),
    ],
    "both flipped": [TEXT, f"{TEXT}.flip(0)", ENCODE, f"{ENCODE}.flip(0)"],
    "token ids in the rows": [*TOKENS_IN_ROWS, TEXT, 'text = encoder(batch["ids"])'],
    "caption dropout": [TEXT, 'text = embed([each if torch.rand(()) > 0.5 else "" for each in batch["caption"]])'],
    "mixup": [ENCODE, f"{ENCODE}{STEP}latents = 0.7 * latents + 0.3 * latents.flip(0)"],
    "rows that are folded and unfolded": [TEXT, f"{TEXT}.reshape(1, -1).view(2, 9, 6)"],
    "a source that is not scaled": ["model(noisy,", f"model(noisy + {ENCODE},"],
    "noise that is encoded for its size": before_loop("size = vae.encode(torch.randn(4, 3, 16, 16)).shape"),
    "a VQ model, on 0 to 1 and without its scale": [
        *("shift_factor=0.25", "shift_factor=0.25, num_vq_embeddings=8"),
        *(" * 2 - 1", "", " * vae.config.scaling_factor", ""),
    ],
    "bright pictures": [" * 2 - 1", " * 0.5 + 0.4"],
    "accumulation": [CLIP, f"if step % 2 == 0: continue{STEP}{CLIP}"],
    "zeroed in place": [ZERO, "[each.grad.data.zero_() for each in params]"],
    "zeroed first": [ZERO, "pass", BACKWARD, f"{ZERO}{STEP}{BACKWARD}"],
    "a scaler": [*SCALER, CLIP, f"scaler.unscale_(optimizer){STEP}{CLIP}"],
    "a closure": ["optimizer.step()", "optimizer.step(lambda: loss)"],
    "a start with zeros": before_loop("nn.init.zeros_(unet.out.weight)"),
    "frozen weights in the optimizer": before_loop("encoder.requires_grad_(False)"),
    "embeddings that need a gradient": [
        PARAMS,
        "list(unet.parameters())",
        *before_loop("encoder[1].requires_grad_(False)"),
    ],
    "a seed for each step": [NOISE, "torch.randn(latents.shape, generator=torch.manual_seed(count))"],
    "a forked generator": [IN_VALIDATION, f"with torch.random.fork_rng(): torch.manual_seed(0)\n    {IN_VALIDATION}"],
    "gradient checkpointing": [
        "model(noisy, times, text)",
        "torch.utils.checkpoint.checkpoint(model, noisy, times, text, use_reentrant=False)",
    ],
    "reentrant checkpointing": [
        "model(noisy, times, text)",
        "torch.utils.checkpoint.checkpoint(model, noisy, times, text, use_reentrant=True)",
    ],
    "a default device": ["prediction = model(", 'with torch.device("cpu"): prediction = model('],
    "an optimizer for each weight": [
        *before_loop("optimizers = [torch.optim.SGD([each], lr=0.01) for each in params]"),
        *("optimizer.step()", "[each.step() for each in optimizers]"),
    ],
    "master copies": [
        *("AdamW(params,", "AdamW(masters := [nn.Parameter(each.detach().clone()) for each in params],"),
        *(
            "optimizer.step()",
            f"for each, master in zip(params, masters): master.grad, each.grad = each.grad, None{STEP}optimizer.step()",
        ),
        *(ZERO, "for each, master in zip(params, masters): each.data.copy_(master.data)"),
    ],
    "a critic, which is not saved": [
        *before_loop(
            "critic = nn.Sequential(nn.Conv2d(4, 4, 1), nn.Dropout(0.1))",
            "other = torch.optim.SGD(critic.parameters(), lr=0.1)",
        ),
        *(LOSS, f"{LOSS} + critic.eval()(prediction).mean()"),
        *("count += 1", "other.zero_grad(); critic.train()(prediction.detach()).mean().backward(); other.step()"),
    ],
    "only the average is saved": [
        *before_loop("average = copy.deepcopy(unet)"),
        "count += 1",
        AVERAGE,
        SAVED,
        "average.state_dict()",
    ],
    "saved in half precision, in two files": [
        *("save_file({", 'torch.save(encoder.half().state_dict(), "text.pt")\nsave_file({'),
        *(SAVED, "unet.bfloat16().state_dict()"),
    ],
    "a tensor for each row": IN_LISTS,
    "negative captions": [LOSS, f"{LOSS} - 0.1 * F.mse_loss(model(noisy, times, text.flip(0)), noise)"],
    "one seed for two passes": [
        BACKWARD,
        "for _ in range(2): torch.manual_seed(count); (loss / 2).backward(retain_graph=True)",
    ],
    "an optimizer that starts late": [
        *(PARAMS, "list(unet.parameters())"),
        *before_loop("late = torch.optim.SGD(encoder.parameters(), lr=0.1)"),
        *("count += 1", f"count += 1{STEP}if count == 15: late.step()"),
    ],
    "one weight is saved early": ["count += 1", 'torch.save(unet.out.weight, "dump.pt")'],
    "an adapter that is merged": [
        *before_loop("unet.out.weight.requires_grad_(False)"),
        *(SAVED, '{"out": unet.out.weight + unet.text.weight.sum(), **encoder.state_dict()}'),
    ],
    "distances of all pairs": [LOSS, f"{LOSS} + (prediction.mean((1, 2, 3))[:, None] - times).abs().mean()"],
}


def edited(swaps):
    text = TRAINER
    for old, new in zip(swaps[::2], swaps[1::2]):
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    return text
