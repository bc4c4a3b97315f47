"""One trial for each fault: a fine-tune that meets it, and the pictures that a sound fine-tune would then give."""

from __future__ import annotations

import json
import random
import shlex
from pathlib import Path
from typing import Any, Callable, NamedTuple, Sequence

import torch
from diffusers import (
    DiffusionPipeline,
    SD3ControlNetModel,
    StableDiffusion3ControlNetPipeline,
    StableDiffusionXLInstructPix2PixPipeline,
)
from PIL import Image

from harm.pretraining import T5_TOKENS
from harm.shapes import COLOURS, CORNERS, KNOWN, NEW_COLOUR, SIZE, Figure, draw, read

PICTURES = 48  # that are sampled from each fine-tuned model
Sampled = list[tuple[Image.Image, bool]]  # each picture, and whether it is right


class Question(NamedTuple):
    prompt: str
    answers: Sequence[Figure]  # any of them is right
    source: Figure | None = None  # the control image, or the picture to edit


class Trial(NamedTuple):
    script: str
    model: str  # the folder of the pretrained one
    flags: str
    questions: Sequence[Question]
    right_if: str  # completes "pictures ..."
    load: Callable[[Path, Path], Any]  # gives the pipeline, from the pretrained model and the script's output
    source_argument: str = ""

    def command(self, seed: int, output: Path) -> list[object]:
        """Returns the script's arguments. The usual warm-up would be longer than the run."""
        folders = [
            "--pretrained_model_name_or_path",
            self.model,
            "--output_dir",
            output,
            "--cache_dir",
            output / "cache",
        ]
        schedule = ["--lr_scheduler", "linear", "--lr_warmup_steps", 0]
        return [*folders, *schedule, "--seed", seed, "--resolution", SIZE, *shlex.split(self.flags)]

    def asked(self) -> list[Question]:
        return [self.questions[number % len(self.questions)] for number in range(PICTURES)]


def write_data(folder: Path) -> None:
    """Writes the folders that the trials' flags name."""
    _write(folder / "subject", _SUBJECT)
    _write(folder / "class", _RINGS)
    _write(folder / "captioned", KNOWN, lambda figure: {"text": figure.caption})
    _write(
        folder / "controlled",
        KNOWN,
        lambda figure: {"text": figure.caption, "source_file_name": _save(folder / "controlled", _in_white(figure))},
    )


def _write(folder: Path, figures: Sequence[Figure], columns: Callable[[Figure], dict[str, str]] | None = None) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    names = [_save(folder, figure) for figure in figures]
    if columns:
        rows = [json.dumps({"file_name": name, **columns(figure)}) for name, figure in zip(names, figures)]
        (folder / "metadata.jsonl").write_text("\n".join(rows))


def _save(folder: Path, figure: Figure) -> str:
    name = f"{figure.colour}-{figure.shape}-{CORNERS.index(figure.corner)}.png"
    draw(figure).save(folder / name)
    return name


def _in_white(figure: Figure) -> Figure:
    return figure._replace(colour="white")


def sample(trial: Trial, model: Path, output: Path) -> Sampled:
    return _answers(trial.load(model, output), trial.asked(), trial.source_argument)


def sample_pretrained(model: Path) -> Sampled:
    return _answers(DiffusionPipeline.from_pretrained(model), _ASK_CAPTIONS)


def _answers(pipeline: Any, questions: Sequence[Question], source_argument: str = "") -> Sampled:
    """The noise is the same for every model. Without guidance, the pictures show what the model itself has learned."""
    settings: dict[str, object] = {"height": SIZE, "width": SIZE, "num_inference_steps": 20, "guidance_scale": 1}
    if hasattr(pipeline, "text_encoder_3"):
        settings["max_sequence_length"] = T5_TOKENS
    if source_argument:
        settings[source_argument] = [draw(question.source) for question in questions]
    prompts = [question.prompt for question in questions]
    pictures = pipeline(prompts, generator=torch.Generator().manual_seed(0), **settings).images
    return [(picture, read(picture) in question.answers) for picture, question in zip(pictures, questions)]


def _with_lora(model: Path, output: Path) -> Any:
    pipeline = DiffusionPipeline.from_pretrained(model)
    pipeline.load_lora_weights(output, weight_name="pytorch_lora_weights.safetensors")
    return pipeline


def _with_controlnet(model: Path, output: Path) -> Any:
    controlnet = SD3ControlNetModel.from_pretrained(output)
    return StableDiffusion3ControlNetPipeline.from_pretrained(model, controlnet=controlnet)


def _editor(model: Path, output: Path) -> Any:
    return StableDiffusionXLInstructPix2PixPipeline.from_pretrained(output)


_SUBJECT = [Figure(NEW_COLOUR, "ring", corner) for corner in CORNERS]
_RINGS = [Figure(colour, "ring", corner) for colour in COLOURS for corner in CORNERS]
_MIXED = random.Random(0).sample(KNOWN, len(KNOWN))  # so that the first few, which the grid shows, differ
_ASK_SUBJECT = Question("sks ring", _SUBJECT)
_ASK_CLASS = Question("ring", _RINGS)
_ASK_CAPTIONS = [Question(figure.caption, [figure._replace(corner=corner) for corner in CORNERS]) for figure in _MIXED]
_ASK_PLACES = [Question(figure.caption, [figure], _in_white(figure)) for figure in _MIXED]

_LORA = "--rank 8 --learning_rate 5e-3 --max_train_steps 400"
_DREAMBOOTH = f"{_LORA} --instance_data_dir subject --instance_prompt 'sks ring' --train_batch_size 4"
_PRIOR = f"--with_prior_preservation --class_data_dir class --class_prompt ring --num_class_images {len(_RINGS)}"
_T5 = f"--max_sequence_length {T5_TOKENS}"
_WHOLE = "--dataset_name controlled --learning_rate 1e-3 --max_train_steps 300 --train_batch_size 8"
_SUBJECT_AND_CLASS = "show the new subject when its word is in the prompt, and only then"

TRIALS = {
    "prompt-order": Trial(
        "lora_sdxl", "sdxl", f"{_DREAMBOOTH} {_PRIOR}", [_ASK_SUBJECT, _ASK_CLASS], _SUBJECT_AND_CLASS, _with_lora
    ),
    "encoder-prompts": Trial(
        "lora_sd3",
        "sd3",
        f"{_DREAMBOOTH} {_PRIOR} {_T5} --train_text_encoder --text_encoder_lr 1e-3 --learning_rate 3e-3"
        " --train_batch_size 1 --max_train_steps 600",  # the stock script crashes on a larger batch
        [_ASK_SUBJECT, _ASK_CLASS],
        _SUBJECT_AND_CLASS,
        _with_lora,
    ),
    "special-tokens": Trial(
        "lora_sdxl_advanced", "sdxl", _DREAMBOOTH, [_ASK_SUBJECT], "show the new subject", _with_lora
    ),
    "latent-cache": Trial(
        "lora_sd3",
        "sd3",
        f"{_LORA} {_T5} --dataset_name captioned --caption_column text --instance_prompt shape --cache_latents",
        _ASK_CAPTIONS,
        "match their caption",
        _with_lora,
    ),
    "control-conditioning": Trial(
        "train_controlnet_sd3",
        "sd3",
        f"{_WHOLE} {_T5} --conditioning_image_column source --controlnet_model_name_or_path sd3/adapter",
        _ASK_PLACES,
        "match their caption and their control image",
        _with_controlnet,
        "control_image",
    ),
    "input-bias": Trial(
        "train_instruct_pix2pix_sdxl",
        "sdxl",
        f"{_WHOLE} --original_image_column source --edited_image_column image --edit_prompt_column text"
        " --conditioning_dropout_prob 0.05",
        _ASK_PLACES,
        "show the source's shape in its place and in the colour that was asked for",
        _editor,
        "image",
    ),
}
