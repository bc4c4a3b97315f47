"""The scripts that train on clips: CogVideoX and Cosmos."""

from tests.corpus.cases import edit
from tests.corpus.diffusers_runs import run
from tests.corpus.editing import above, below, instead, within

TEXT, IMAGE = (f"examples/cogvideo/train_cogvideox{name}_lora.py" for name in ("", "_image_to_video"))
COSMOS = "examples/cosmos/train_cosmos_predict25_lora.py"
BF16 = "--mixed_precision=bf16"

EDITS = [
    edit(
        "token-with-a-comma",
        "id-token",
        "A comma and a space stand between the token and the caption.",
        TEXT,
        within('"instance_prompt": self.id_token', "self.id_token + ", 'self.id_token + ", " + '),
        run=run("plain", "--id_token=TOK"),
        has_fault=False,
    ),
    edit(
        "stride-of-two",
        "clip-speed",
        "Every second frame of a long clip is taken, whatever its rate.",
        IMAGE,
        below("indices = list(", "indices = list(range(start_frame, end_frame, 2))"),
        run=run("speed"),
        keeps="pixels",
    ),
    edit(
        "frames-halved",
        "clip-speed",
        "Cosmos drops every second frame of what it has loaded.",
        COSMOS,
        below("frames = load_video(", "frames = frames[::2]"),
        run=run("seed", BF16, data={"frames": 18, "frame_rate": 32}),
        has_fault=False,
    ),
    edit(
        "odd-frame-dropped",
        "temporal-patches",
        "For CogVideoX 1.5, the last latent frame of an odd number is dropped.",
        TEXT,
        below(
            "model_input = batch[",
            "if model_config.patch_size_t:",
            "    model_input = model_input[:, : model_input.shape[1] // 2 * 2]",
        ),
        run=run("plain"),
        has_fault=False,
    ),
    edit(
        "own-ofs",
        "first-frame",
        "The transformer is given `ofs` already.",
        IMAGE,
        within("model_output = transformer(", "return_dict=False,", "ofs=None, return_dict=False,"),
        run=run("plain"),
        has_fault=False,
    ),
    edit(
        "buffers-of-zeros",
        "clip-lengths",
        "The buffers for other ranks' latents start as zeros.",
        TEXT,
        instead("params = torch.empty_like(", "params = torch.zeros_like(ref_params)"),
        run=run("ranks"),
    ),
    edit(
        "latents-kept-on-the-cpu",
        "loader-workers",
        "The latents are cached on the CPU, so that workers can draw from them.",
        TEXT,
        instead("return latent_dist", "return type(latent_dist)(latent_dist.parameters.cpu())"),
        run=run("plain", "--dataloader_num_workers=1"),
        has_fault=False,
    ),
    edit(
        "alpha-folded-in",
        "lora-alpha",
        "Alpha over the rank is multiplied into the saved weights.",
        TEXT,
        below(
            "transformer_lora_layers = get_peft",
            "for key in [key for key in transformer_lora_layers if 'lora_B' in key]:",
            "    transformer_lora_layers[key] = transformer_lora_layers[key] * (args.lora_alpha / args.rank)",
        ),
        run=run("seed", "--lora_alpha=8"),
        has_fault=False,
    ),
    edit(
        "card-without-videos",
        "video-card",
        "The model card shows no video.",
        IMAGE,
        above("widget_dict = []", "videos = None"),
        run=run("hub+wandb"),
        has_fault=False,
    ),
    edit(
        "bfloat16-by-hand",
        "full-precision",
        "Without mixed precision, the transformer's inputs are cast to bfloat16.",
        COSMOS,
        within("pred_velocity = dit(", "hidden_states=xt_B_C_T_H_W,", "hidden_states=xt_B_C_T_H_W.to(dit_dtype),"),
        within("pred_velocity = dit(", "condition_mask=cond_mask,", "condition_mask=cond_mask.to(dit_dtype),"),
        run=run("seed"),
        has_fault=False,
    ),
    edit(
        "odds-read-once-more",
        "given-frames",
        "The flag's odds are checked to sum to 1 before the loop.",
        COSMOS,
        above("global_step = 0", "assert sum(args.conditional_frames_probs.values()) == 1"),
        run=run("plain", BF16),
    ),
    edit(
        "short-clips-looped",
        "unusable-clips",
        "A short clip is played in a loop until it fills a sample.",
        COSMOS,
        below("frames = load_video(", "frames = frames * math.ceil(self.num_frames / len(frames))"),
        run=run("plain", BF16, flaw="lengths"),
        has_fault=False,
    ),
]
