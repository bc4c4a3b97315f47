"""The scenario `flags`: it tries a script's flags one at a time, and sums those runs up in one cell.

A flag that no other scenario gives is run here, if it is a switch or has a value below. Of every other flag, the
script's text must show that something reads it.
"""

from __future__ import annotations

import ast
import re
from pathlib import Path
from typing import Any, Callable, Iterator, Mapping

from diffmend_plugins.audit.cells import FAULT, OK, unjudged
from diffmend_plugins.audit.scenarios import Scenario, flag_of, has_all
from diffmend_plugins.tracer.run_log import BASE_FOLDER, FP16_FILES, Run

# Each of these must change what is saved.
_ACTING = """
    --use_dora --use_blora --use_lora_bias --gaussian_init_lora --use_ema --offset_noise --dream_training
    --do_edm_style_training --text_encoder_use_attention_mask --train_norm_layers
    --lora_alpha=3 --lora_dropout=0.5 --noise_offset=0.5 --input_perturbation=0.5 --caption_dropout=1 --clip_skip=1
    --weighting_scheme=mode --precondition_outputs=0 --timestep_bias_strategy=later --num_vectors=2
    --learnable_property=style --vae_encode_mode=sample --max_train_samples=1 --lora_layers=to_k
    --adam_beta1=0.5 --adam_beta2=0.5 --adam_epsilon=0.1 --adam_weight_decay=0.5 --rank=2
    --save_weight_dtype=bf16 --tokenizer_max_length=20 --lora_blocks=0 --complex_human_instruction=Describe:
    --lora_unet_blocks=unet.up_blocks.0.attentions.0 --noised_image_dropout=1 --cfg_dropout_prob=1 --lora_rank=2
    --conditional_frame_timestep=-1 --conditional_frames_probs={"0":1} --weight_decay=0.5 --id_token=TOK
    --w_min=0 --w_max=30 --num_ddim_timesteps=10 --loss_type=huber --lora_target_modules=to_k --ema_decay=0.5
    --timestep_scaling_factor=0.001 --proportion_empty_prompts=1 --ddpm_num_steps=50 --ddpm_beta_schedule=scaled_linear
    --min_masking_rate=1 --prompt_prefix=TOK --vae_loss=l1 --discr_learning_rate=0.5 --block_length=1 --prompt_length=2
""".split()
# With these the run must end. They act on what a short run on flat pictures and a tiny model does not have.
_ENDING = """
    --image_interpolation_mode=nearest --guidance_scale=2 --crops_coords_top_left_h=8 --dataset_preprocess_batch_size=2
    --num_extra_conditioning_channels=1 --save_steps=1 --dataloader_num_workers=1
    --class_labels_conditioning=timesteps --detection_resolution=8 --video_reshape_mode=random --skip_frames_start=4
    --skip_frames_end=4 --interpolation_type=nearest --vae_encode_batch_size=1
""".split()
# Each of these tunes what other flags switch on, and must change what is saved beside those.
_TUNING = {
    "--lr_power=2": "--lr_scheduler=polynomial --lr_warmup_steps=0",
    "--lr_num_cycles=2": "--lr_scheduler=cosine_with_restarts --lr_warmup_steps=0",
    "--logit_mean=1": "--weighting_scheme=logit_normal",
    "--logit_std=2": "--weighting_scheme=logit_normal",
    "--mode_scale=0.5": "--weighting_scheme=mode",
    "--adam_weight_decay_text_encoder=0.5": "--train_text_encoder",
    "--num_new_tokens_per_abstraction=3": "--train_text_encoder_ti",
    "--initializer_concept=dog": "--train_text_encoder_ti",
    "--train_transformer_frac=0.5": "--train_text_encoder_ti --train_text_encoder_ti_frac=1",
    "--dream_detail_preservation=2": "--dream_training",
    "--ema_inv_gamma=9": "--use_ema",
    "--ema_power=0.1": "--use_ema",
    "--ema_max_decay=0.1": "--use_ema",
    "--huber_c=1": "--loss_type=huber",
    "--timestep_bias_multiplier=9": "--timestep_bias_strategy=later",
    "--timestep_bias_portion=0.5": "--timestep_bias_strategy=later --timestep_bias_multiplier=9",
    "--timestep_bias_begin=500": "--timestep_bias_strategy=range --timestep_bias_multiplier=9",
    "--timestep_bias_end=500": "--timestep_bias_strategy=range --timestep_bias_multiplier=9",
}
# These name things, or concern what a plain run does not do. One run gives them all, and must end.
_PASSIVE = """
    --logging_dir=elsewhere --tracker_project_name=mine --hub_model_id=me/mine --revision=main --sample_batch_size=1
    --prior_generation_precision=fp32 --prodigy_beta3=0.5 --crops_coords_top_left_w=8 --validation_guidance_scale=2
    --validation_num_inference_steps=2 --validation_scheduler=DDPMScheduler --non_ema_revision=main
    --dataset_config_name=default --hub_token=made-up --teacher_revision=main
""".split()
# These name the usual model's own files in another way. Each is run with validation, which loads some of them again.
_NAMING = {
    "--variant": Run(("--variant=fp16",), "a run on the default files", base=FP16_FILES),
    "--tokenizer_name": Run(
        (f"--tokenizer_name={BASE_FOLDER}/tokenizer",), "a run without it", may_refuse="tokenizer_name"
    ),
    # To load a second model takes random numbers, so this run has other noise than one without the flag.
    "--validation_model_path": Run((f"--validation_model_path={BASE_FOLDER}",)),
}
_LAYERS = "--text_encoder_out_layers"  # which takes a word for each
# These take a truth value as a word, and one run gives them all.
_SWITCHED_OFF = ("--prodigy_decouple=False", "--prodigy_use_bias_correction=False", "--prodigy_safeguard_warmup=False")
# These need a GPU, a service or a model that the audit does not have, or a second flag, or have their own scenario.
_NOT_RUN = """
    --enable_xformers_memory_efficient_attention --enable_npu_flash_attention --do_fp8_training --remote_text_encoder
    --fsdp_text_encoder --upsample_prompt --with_prior_preservation --push_to_hub --center_crop --train_text_encoder
    --text_encoder_use_lora --train_text_encoder_ti --use_8bit_adam --use_adafactor
""".split()
_FLAGS = re.compile("args|cfg")  # in the name of what holds them
_OF_THE_LAUNCHER = ("--local_rank", "--help", "-h")


def _runs(options: Mapping[str, object], validating: Run) -> Iterator[tuple[Run, Run]]:
    """Yield each run with its reference."""
    acting = {flag_of(switch): switch for switch in _ACTING}
    if "--use_lora" in options:  # aMUSEd has no LoRA without it
        del acting["--lora_alpha"], acting["--lora_target_modules"]
    if "--use_ema" in options:  # and then the decay tunes that
        del acting["--ema_decay"]
    if "--train_shards_path_or_url" in options:  # there it is the length of an epoch, which every run gives
        del acting["--max_train_samples"]
    ending = {flag_of(switch): switch for switch in _ENDING}
    for group in (_SWITCHED_OFF, _PASSIVE):
        if switches := tuple(switch for switch in group if options.get(flag_of(switch), False) is not False):
            yield Run(switches), Run()
    for flag, default in options.items():
        if flag in acting:
            yield Run((acting[flag],), must_act=flag, may_refuse=flag[2:]), Run()
        elif flag in ending:
            yield Run((ending[flag],), may_refuse=flag[2:]), Run()
        elif flag in _NAMING:
            run = _NAMING[flag]
            yield run._replace(switches=(*run.switches, *validating.switches)), validating
        elif flag == _LAYERS:
            yield Run((flag, "1", "2", "3"), must_act=flag), Run()
        elif default is False and flag not in _NOT_RUN:
            yield Run((flag,), may_refuse=flag[2:]), Run()
    for switch, words in _TUNING.items():
        others = tuple(words.split())
        if has_all(map(flag_of, (switch, *others)), options):
            yield Run((switch, *others), must_act=flag_of(switch)), Run(others)


def unread_flags(script: Path, options: Mapping[str, object]) -> list[str]:
    """A flag is read as an attribute, or by its name as a string."""
    read = set()
    for node in ast.walk(ast.parse(script.read_bytes())):
        if (
            isinstance(node, ast.Attribute)
            and isinstance(node.ctx, ast.Load)
            and _FLAGS.search(ast.unparse(node.value))
        ):
            read.add(node.attr)
        elif isinstance(node, ast.Constant):
            read.add(str(node.value))
    return [flag for flag in options if flag[2:].replace("-", "_") not in read and flag not in _OF_THE_LAUNCHER]


def cell_of_flags(
    scenario: Scenario, script: Path, options: Mapping[str, object], examine: Callable[[Scenario], dict[str, Any]]
) -> dict[str, Any]:
    assert scenario.run
    cells = {}
    for run, reference in _runs(options, scenario.run):
        cells[run.switches[0]] = examine(scenario._replace(run=run, reference=reference, each_flag=False))
    for flag in unread_flags(script, options):
        text = "nothing reads it"
        cells[flag] = {
            **unjudged(FAULT, text),
            "mark": "flag",
            "ignored_flags": True,
            "faults": {"ignored_flags": text},
        }
    return summed_up(cells)


def summed_up(cells: Mapping[str, dict[str, Any]]) -> dict[str, Any]:
    """Return the cell of the first flag that is not ok, with the text of all such flags."""
    wrong = {flag: cell for flag, cell in cells.items() if cell["state"] != OK}
    if not wrong:
        return {**unjudged(OK, OK), "mark": OK}
    text = "; ".join(f"{flag}: {cell['text']}" for flag, cell in wrong.items())
    return {**next(iter(wrong.values())), "text": text}
