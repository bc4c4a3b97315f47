"""The set-up that the regression tests share.

`diffmend pr` writes the definitions that a test imports from here into that test, so each pull request stands alone.
The tests run from the root of a diffusers checkout, whose `examples` folder has `test_examples_utils`.
"""

import json
from pathlib import Path

import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from test_examples_utils import ExamplesTestsAccelerate, run_command


LORA_WEIGHTS = "out/pytorch_lora_weights.safetensors"

# The folder has two images.
INSTANCE_DATA = "--instance_data_dir docs/source/en/imgs --instance_prompt TOK"
CLASS_DATA = "--with_prior_preservation --class_data_dir docs/source/en/imgs --class_prompt toy --num_class_images 2"

TWO_PROCESSES = ["env", "ACCELERATE_USE_CPU=true", "torchrun", "--standalone", "--nproc_per_node", "2"]


class ScriptTest(ExamplesTestsAccelerate):
    def train(self, folder, flags, before="", launcher=None):
        """Runs `self.script` on `self.model`, into `folder/out`. The code `before` runs first, in the same process."""
        script = [self.script]
        if before:
            start = Path(folder, "start.py")
            run_script = 'runpy.run_path(sys.argv.pop(1), run_name="__main__")'
            start.write_text(f"import runpy, sys, torch\n{before}\n{run_script}")
            script = [str(start), self.script]
        common = f"--pretrained_model_name_or_path {self.model} --output_dir {folder}/out --resolution 64"
        flags = f"{common} --train_batch_size 1 {flags}".split()
        return run_command([*(launcher or self._launch_args), *script, *flags], return_stdout=True)


RECORDER = """
import functools, inspect, os, pydoc
def record(name, calls):
    owner_name, _, method = name.rpartition(".")
    owner = pydoc.locate(owner_name)
    real = getattr(owner, method)
    @functools.wraps(real)
    def recorded(*args, **kwargs):
        call = dict(inspect.signature(real).bind(*args, **kwargs).arguments, self=None)
        call["input"] = args[1] if args[1:] else None
        call["result"] = real(*args, **kwargs)
        calls.append(call)
        torch.save(all_calls, os.path.join(FOLDER, "calls-" + os.environ.get("RANK", "0")))
        return call["result"]
    setattr(owner, method, recorded)
all_calls = [[] for name in METHODS]
for name, calls in zip(METHODS, all_calls):
    record(name, calls)
"""


def calls_of(methods, test, folder, flags, before="", launcher=None):
    """Trains, and returns each method's calls, process by process.

    A call has its arguments by name, the first of them also as `input`, and its `result`.
    """
    test.train(folder, flags, f"{before}\nFOLDER, METHODS = {str(folder)!r}, {methods!r}{RECORDER}", launcher)
    processes = [torch.load(file, map_location="cpu", weights_only=False) for file in sorted(folder.glob("calls-*"))]
    return [sum(calls, []) for calls in zip(*processes)]


UNET = "diffusers.UNet2DConditionModel.forward"
FLUX = "diffusers.FluxTransformer2DModel.forward"
ENCODE = "diffusers.AutoencoderKL.encode"
BACKWARD = "accelerate.Accelerator.backward"


def grey_images(folder, count=4):
    data = Path(folder, "data")
    data.mkdir()
    for number in range(count):
        Image.new("RGB", (64, 64), (240 * number // count,) * 3).save(data / f"{number}.png")
    return data


def tall_image(folder):
    """It is black at the top and white at the bottom."""
    data = Path(folder, "data")
    data.mkdir()
    Image.linear_gradient("L").resize((64, 128)).save(data / "0.png")
    return data


def captioned(data, column="text", with_source=False):
    """Makes a dataset of a folder of images, in which each may be its own `source`. Returns the flags that name it."""
    rows = []
    for path in sorted(data.glob("*.png")):
        row = {"file_name": path.name, column: f"toy {path.stem}"}
        if with_source:
            row["source_file_name"] = path.name
        rows.append(json.dumps(row))
    (data / "metadata.jsonl").write_text("\n".join(rows))
    return f"--dataset_name {data} --cache_dir {data.parent}/cache"


def assert_resumes(test, folder, flags, checkpoint, weights=LORA_WEIGHTS):
    """A run that is resumed from `checkpoint` must end with the weights of the run that saved it."""
    test.train(folder, flags)
    unbroken = {name: weight.clone() for name, weight in load_file(folder / weights).items()}
    test.train(folder, f"{flags} --resume_from_checkpoint {checkpoint}")
    resumed = load_file(folder / weights)

    assert all(resumed[name].equal(unbroken[name]) for name in unbroken), "the resumed run has other weights"


ZERO_2 = """
import os
os.environ.update(ACCELERATE_USE_DEEPSPEED="true", ACCELERATE_DEEPSPEED_ZERO_STAGE="2", ACCELERATE_USE_CPU="false")
if not torch.cuda.is_available():
    import accelerate, deepspeed.comm.torch
    accelerate.PartialState._prepare_backend = lambda *_: ("gloo", accelerate.DistributedType.MULTI_CPU)
    deepspeed.comm.torch.build_shm_op = lambda: None  # it is optional, and takes minutes to compile
"""


def train_with_deepspeed(test, folder, flags, processes=1, before=""):
    pytest.importorskip("deepspeed")
    launcher = ["torchrun", "--standalone", "--nproc_per_node", str(processes)]
    return test.train(folder, flags, ZERO_2 + before, launcher)


def with_scheduler(model, folder, **settings):
    """Saves a copy of the model whose scheduler has these settings. Returns the flag that names it."""
    from diffusers import DDPMScheduler, DiffusionPipeline

    pipeline = DiffusionPipeline.from_pretrained(model)
    pipeline.scheduler = DDPMScheduler.from_config(pipeline.scheduler.config, **settings)
    pipeline.save_pretrained(folder / "base")
    return f"--pretrained_model_name_or_path {folder}/base"


def at_timestep(timestep):
    """The code that makes a script draw this timestep alone."""
    return (
        f"draw = torch.randint\ntorch.randint = lambda *a, **k: draw(*a, **k) * 0 + ({timestep} if 1000 in a else 0)"
    )


def write_clips(folder, lengths=(9, 9), fps=8):
    """Each frame's grey is three times its number. The folder has the layouts of CogVideoX and of Cosmos."""
    from diffusers.utils import export_to_video

    for name in ("videos", "metas"):
        Path(folder, name).mkdir(parents=True)
    for row, length in enumerate(lengths):
        frames = [Image.new("RGB", (32, 32), (3 * number,) * 3) for number in range(length)]
        export_to_video(frames, f"{folder}/videos/{row}.mp4", fps=fps, quality=10)
        Path(folder, f"metas/{row}.txt").write_text("a toy")
    Path(folder, "videos.txt").write_text("".join(f"videos/{row}.mp4\n" for row in range(len(lengths))))
    Path(folder, "prompts.txt").write_text("a toy\n" * len(lengths))


class VideoTest(ExamplesTestsAccelerate):
    def train(self, folder, flags, before="", launcher=None):
        """Runs `self.script` on the model in `folder/base` and the clips in `folder/data`, after the code `before`."""
        start = Path(folder, "start.py")
        start.write_text(f'import runpy, sys, torch\n{before}\nrunpy.run_path(sys.argv.pop(1), run_name="__main__")')
        common = f"--pretrained_model_name_or_path {folder}/base --output_dir {folder}/out --height 32 --width 32"
        flags = f"{common} --train_batch_size 1 {self.data.format(folder)} {flags}".split()
        return run_command([*(launcher or self._launch_args), str(start), self.script, *flags], return_stdout=True)


class CogVideoXTest(VideoTest):
    script = "examples/cogvideo/train_cogvideox_lora.py"
    data = "--instance_data_root {}/data --caption_column prompts.txt --video_column videos.txt --max_num_frames 9"

    def save_model(self, folder, invert_scale_latents=False, **settings):
        from transformers import AutoTokenizer, T5EncoderModel

        import diffusers

        with_t5 = "hf-internal-testing/tiny-flux-pipe"
        encoder = T5EncoderModel.from_pretrained(with_t5, subfolder="text_encoder_2")
        vae = {"block_out_channels": [4] * 4, "layers_per_block": 1, "norm_num_groups": 2, "latent_channels": 4}
        sizes = {"num_attention_heads": 1, "num_layers": 1, "in_channels": 4, "out_channels": 4, "time_embed_dim": 4}
        diffusers.CogVideoXPipeline(
            tokenizer=AutoTokenizer.from_pretrained(with_t5, subfolder="tokenizer_2"),
            text_encoder=encoder,
            vae=diffusers.AutoencoderKLCogVideoX(**vae, invert_scale_latents=invert_scale_latents),
            transformer=diffusers.CogVideoXTransformer3DModel(
                **{**sizes, **settings}, text_embed_dim=encoder.config.d_model, use_rotary_positional_embeddings=True
            ),
            scheduler=diffusers.CogVideoXDDIMScheduler(prediction_type="v_prediction"),
        ).save_pretrained(folder / "base")


class CosmosTest(VideoTest):
    script = "examples/cosmos/train_cosmos_predict25_lora.py"
    data = "--train_data_dir {}/data --num_frames 9 --dataloader_num_workers 0"

    def save_model(self, folder):
        import diffusers

        parts = diffusers.QwenImagePipeline.from_pretrained("hf-internal-testing/tiny-qwenimage-pipe")
        parts.tokenizer.chat_template = "{{ messages[-1].content[0].text }}"
        text = parts.text_encoder.config.get_text_config()
        sizes = {"num_attention_heads": 1, "num_layers": 1, "in_channels": 17, "max_size": (8, 16, 16)}
        pipeline = diffusers.Cosmos2_5_PredictBasePipeline(
            text_encoder=parts.text_encoder,
            tokenizer=parts.tokenizer,
            transformer=diffusers.CosmosTransformer3DModel(
                **sizes, text_embed_dim=text.hidden_size * text.num_hidden_layers
            ),
            vae=diffusers.AutoencoderKLWan(base_dim=4, dim_mult=[1] * 4, num_res_blocks=1),
            scheduler=diffusers.UniPCMultistepScheduler(),
            safety_checker=torch.nn.Identity(),
        )
        pipeline.register_modules(safety_checker=None)
        pipeline.save_pretrained(folder / "base")


COGVIDEOX = "diffusers.CogVideoXTransformer3DModel.forward"
COSMOS = "diffusers.CosmosTransformer3DModel.forward"
ENCODE_CLIP = "diffusers.AutoencoderKLCogVideoX.encode"
WITHOUT_TRACKERS = "import accelerate\naccelerate.Accelerator.init_trackers = lambda *_, **__: None"


def save_cogview4(folder):
    """Returns the flag that names it."""
    from transformers import AutoTokenizer, GlmConfig, GlmModel

    import diffusers

    parts = "hf-internal-testing/tiny-flux-pipe"
    tokenizer = AutoTokenizer.from_pretrained(parts, subfolder="tokenizer_2")
    text = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "pad_token_id": tokenizer.pad_token_id}
    sizes = {"in_channels": 4, "out_channels": 4, "num_layers": 1, "num_attention_heads": 1, "text_embed_dim": 16}
    diffusers.CogView4Pipeline(
        tokenizer=tokenizer,
        text_encoder=GlmModel(GlmConfig(**text, vocab_size=len(tokenizer))),
        vae=diffusers.AutoencoderKL(shift_factor=0.0),
        transformer=diffusers.CogView4Transformer2DModel(**sizes),
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(),
    ).save_pretrained(folder / "base")
    return f"--pretrained_model_name_or_path {folder}/base"


class DistillationTest(ExamplesTestsAccelerate):
    def train(self, folder, flags, before="", launcher=None):
        """Runs `self.script` with `self.model` as the teacher, into `folder/out`, after the code `before`."""
        start = Path(folder, "start.py")
        start.write_text(f'import runpy, sys, torch\n{before}\nrunpy.run_path(sys.argv.pop(1), run_name="__main__")')
        common = f"--pretrained_teacher_model {self.model} --output_dir {folder}/out --resolution 64"
        flags = f"{common} --train_batch_size 1 --lr_warmup_steps 0 {flags}".split()
        return run_command([*(launcher or self._launch_args), str(start), self.script, *flags], return_stdout=True)


def write_shard(folder, rows=1100):
    """Each row is a tall picture that is black at the top. A short run does not reach the end of 1,100 of them."""
    wds = pytest.importorskip("webdataset")
    picture = Image.linear_gradient("L").resize((64, 128))
    with wds.TarWriter(f"{folder}/0.tar") as shard:
        for row in range(rows):
            shard.write({"__key__": str(row), "png": picture, "txt": "a toy", "json": {"height": 2048, "width": 1024}})
    return f"--train_shards_path_or_url {folder}/0.tar --max_train_samples 3 --dataloader_num_workers 1"


class CustomDiffusionTest(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/custom_diffusion/train_custom_diffusion.py"
    flags = f"{INSTANCE_DATA} --noaug --dataloader_num_workers 0 --max_train_steps 2"
    token = "--modifier_token TOK --initializer_token a"


class KandinskyTest(ExamplesTestsAccelerate):
    def train(self, folder, flags, before="", launcher=None):
        """Runs `self.script` on four images and the models of `save_kandinsky`, after the code `before`."""
        start = Path(folder, "start.py")
        start.write_text(f'import runpy, sys, torch\n{before}\nrunpy.run_path(sys.argv.pop(1), run_name="__main__")')
        models = " ".join(f"--pretrained_{part}_model_name_or_path {folder}/{part}" for part in ("decoder", "prior"))
        flags = f"{models} {captioned(grey_images(folder))} --output_dir {folder}/out --resolution 32 {flags}".split()
        return run_command([*(launcher or self._launch_args), str(start), self.script, *flags], return_stdout=True)


def save_kandinsky(folder, names_its_prior=True):
    import transformers

    import diffusers

    text = diffusers.DiffusionPipeline.from_pretrained("hf-internal-testing/tiny-stable-diffusion-xl-pipe")
    width = text.text_encoder_2.config.projection_dim
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "projection_dim": width}
    prior = diffusers.PriorTransformer(num_attention_heads=1, num_layers=1, embedding_dim=width)
    torch.nn.init.ones_(prior.clip_std)
    diffusers.KandinskyV22PriorPipeline(
        prior=prior,
        image_encoder=transformers.CLIPVisionModelWithProjection(transformers.CLIPVisionConfig(**sizes)),
        text_encoder=text.text_encoder_2,
        tokenizer=text.tokenizer_2,
        scheduler=diffusers.UnCLIPScheduler(prediction_type="sample"),
        image_processor=transformers.CLIPImageProcessor(),
    ).save_pretrained(folder / "prior")
    unet = diffusers.UNet2DConditionModel(
        out_channels=8,
        block_out_channels=[32],
        down_block_types=["SimpleCrossAttnDownBlock2D"],
        up_block_types=["SimpleCrossAttnUpBlock2D"],
        encoder_hid_dim_type="image_proj",
        encoder_hid_dim=width,
        cross_attention_dim=width,
    )
    movq = diffusers.VQModel(latent_channels=4)
    diffusers.KandinskyV22Pipeline(unet, diffusers.DDPMScheduler(), movq).save_pretrained(folder / "decoder")
    if names_its_prior:
        Path(folder, "decoder/README.md").write_text(f"---\nprior:\n- {folder}/prior\n---\n")


class AmusedTest(ExamplesTestsAccelerate):
    def train(self, folder, flags, before="", launcher=None):
        """Saves a tiny model, unless it is there, and trains it on four images, after the code `before`."""
        import diffusers

        if not Path(folder, "base").exists():
            text = diffusers.DiffusionPipeline.from_pretrained("hf-internal-testing/tiny-stable-diffusion-xl-pipe")
            config = text.text_encoder_2.config
            sizes = dict.fromkeys(["hidden_size", "in_channels", "block_out_channels", "intermediate_size"], 48)
            widths = {"cond_embed_dim": config.projection_dim, "encoder_hidden_size": config.hidden_size}
            diffusers.AmusedPipeline(
                vqvae=diffusers.VQModel(lookup_from_codebook=True),
                tokenizer=text.tokenizer_2,
                text_encoder=text.text_encoder_2,
                transformer=diffusers.UVit2DModel(**sizes, **widths, num_hidden_layers=1, sample_size=8),
                scheduler=diffusers.AmusedScheduler(mask_token_id=8255),
            ).save_pretrained(folder / "base")
            grey_images(folder)
        start = Path(folder, "start.py")
        run_script = 'runpy.run_path(sys.argv.pop(1), run_name="__main__")'
        start.write_text(f"import runpy, sys, torch\n{WITHOUT_TRACKERS}\n{before}\n{run_script}")
        common = f"--pretrained_model_name_or_path {folder}/base --instance_data_dir {folder}/data --resolution 8"
        flags = f"{common} --output_dir {folder}/out --report_to tensorboard --train_batch_size 2 {flags}".split()
        script = [str(start), "examples/amused/train_amused.py"]
        return run_command([*(launcher or self._launch_args), *script, *flags], return_stdout=True)


class VQGANTest(ExamplesTestsAccelerate):
    def train(self, folder, flags, before="", launcher=None):
        """Trains tiny models on three images, after the code `before`. The perceptual loss has random weights."""
        import diffusers

        diffusers.VQModel().save_pretrained(folder / "base")
        Path(folder, "discriminator.json").write_text('{"hidden_channels": 16, "depth": 4}')
        start = Path(folder, "start.py")
        start.write_text(f"""import runpy, sys, timm, torch\n{before}
create_model = timm.create_model
timm.create_model = lambda *args, **kwargs: create_model(*args, **dict(kwargs, pretrained=False))
sys.path.insert(0, "examples/vqgan")
runpy.run_path("examples/vqgan/train_vqgan.py", run_name="__main__")""")
        flags = f"""
            --pretrained_model_name_or_path {folder}/base
            --discriminator_config_name_or_path {folder}/discriminator.json
            --timm_model_backend test_resnet --timm_model_layers act1 {captioned(grey_images(folder, 3))}
            --output_dir {folder}/out --resolution 32 --train_batch_size 1 {flags}
            """
        return run_command([*(launcher or self._launch_args), str(start), *flags.split()], return_stdout=True)
