"""DreamBooth: the ways in which its scripts are run, and their data."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Collection, Mapping, NamedTuple

from diffmend_plugins.tracer.data import TracerData

PRIOR_LOSS_WEIGHT = 0.3
_SIZE = 16
_INVERSION = "--train_text_encoder_ti"
_WEIGHTING = {"--weighting_scheme": "sigma_sqrt", "--snr_gamma": 0.05}  # so low a gamma weighs most timesteps


def data_flags(data: TracerData) -> list[object]:
    """How a script is told of this data."""
    flags: list[object] = ["--instance_prompt", data.instance_prompt, "--resolution", data.size]
    if data.captions:
        flags += ["--dataset_name", data.instance_folder, "--cache_dir", data.folder / "cache"]
        flags += ["--caption_column", "text"]
    else:
        flags += ["--instance_data_dir", data.instance_folder]
    if data.sources:
        flags += ["--cond_image_column", "source"]
    if data.class_images:
        flags += ["--with_prior_preservation", "--class_data_dir", data.class_folder]
        flags += ["--class_prompt", data.class_prompt, "--num_class_images", data.class_images]
    return flags


def stand_ins(folder: Path, values: Mapping[str, Any], ranks: int) -> tuple[TracerData, dict[str, object]]:
    """The images fill their batches unless the user's own are at hand and do not, so that no fault is the data's."""
    real_batch = int(values.get("--train_batch_size", 1))
    batch = min(real_batch, 4)
    mine = Path(str(values.get("--instance_data_dir")))
    count = len(list(mine.iterdir())) * int(values.get("--repeats", 1)) if mine.is_dir() else 0
    images = -(-4 // (batch * ranks)) * batch * ranks + bool(count % (real_batch * ranks))
    images = max(batch - 1, 1) if 0 < count < real_batch else images
    has_more_class_images = int(values.get("--num_class_images", 0)) > count
    data = TracerData(
        folder,
        instance_images=images,
        class_images=(images + batch * ranks * has_more_class_images) * bool(values.get("--with_prior_preservation")),
        captions="uneven" if values.get("--caption_column") else "",
        size=_SIZE,
        sources="dark" if values.get("--cond_image_column") else "",
    )
    triggers = [word for word in str(values.get("--token_abstraction", "")).split(",") if values.get(_INVERSION)]
    always = {"--resolution": _SIZE, "--train_batch_size": batch, "--repeats": 1}
    if data.class_images:
        always["--num_class_images"] = data.class_images
    if values.get("--validation_prompt"):
        always["--num_validation_images"] = 1
    if_given = {
        "--instance_prompt": " ".join([*triggers, data.instance_prompt]),
        "--class_prompt": data.class_prompt,
        "--instance_data_dir": data.instance_folder,
        "--dataset_name": data.instance_folder,
        "--class_data_dir": data.class_folder,
        "--cache_dir": folder / "cache",
        "--image_column": "image",
        "--caption_column": "text",
        "--cond_image_column": "source",
        "--validation_image": data.validation_image,
        "--validation_images": data.validation_image,
        "--aspect_ratio_buckets": f"{_SIZE},{_SIZE}",
        "--dataloader_num_workers": 1,
    }
    given = {flag: value for flag, value in if_given.items() if values.get(flag) not in (None, 0, "0")}
    return data, {**given, **always}


class Scenario(NamedTuple):
    name: str
    about: str
    batch: int = 2
    images: int = 5
    prior: bool = False
    captions: bool = False
    switches: tuple[str, ...] = ()  # flags that the script must have
    cached: bool = False  # with the latent cache and captions, where the script has them
    weighted: bool = False
    rare_shape: bool = False
    sources: str = ""  # "dark" or "bright", where the scenario is about source images
    ranks: int = 1
    seeded: bool = True
    class_images: int = 5  # where it has any

    def fits(self, options: Collection[str]) -> bool:
        needs = [*self.switches, *["--with_prior_preservation"] * self.prior, *["--caption_column"] * self.captions]
        needs += ["--aspect_ratio_buckets"] * self.rare_shape + ["--cond_image_column"] * bool(self.sources)
        return all(flag in options for flag in needs) and not (self.weighted and _WEIGHTING.keys().isdisjoint(options))

    def data(self, folder: Path, options: Collection[str]) -> TracerData:
        # A script that has source images and no prior preservation cannot do without them.
        needs_sources = "--cond_image_column" in options and "--with_prior_preservation" not in options
        sources = self.sources or "dark" * needs_sources
        has_captions = self.captions or sources or (self.cached and "--caption_column" in options)
        has_class_images = self.prior or (self.rare_shape and "--with_prior_preservation" in options)
        return TracerData(
            folder,
            instance_images=self.images,
            class_images=self.class_images if has_class_images else 0,
            captions="uneven" if has_captions else "",
            size=_SIZE,
            sources=sources,
            wide_images=int(self.rare_shape),
        )

    def flags(self, data: TracerData, options: Collection[str]) -> list[object]:
        wanted: dict[str, object] = {
            "--train_batch_size": self.batch,
            "--gradient_accumulation_steps": 1,
            "--lr_warmup_steps": 0,
            "--mixed_precision": "no",
        }
        if self.seeded:
            wanted["--seed"] = 42
        if data.class_images:
            wanted["--prior_loss_weight"] = PRIOR_LOSS_WEIGHT
        if self.weighted:
            wanted.update(_WEIGHTING)
        if _INVERSION in self.switches:  # the script swaps this word for its new tokens
            wanted.update({"--token_abstraction": "TOK", "--instance_prompt": f"TOK {data.instance_prompt}"})
        if self.rare_shape:
            wanted["--aspect_ratio_buckets"] = f"{_SIZE},{_SIZE};{_SIZE},{2 * _SIZE}"
        extras = [*["--cache_latents"] * self.cached, *["--use_aspect_ratio_buckets"] * self.rare_shape]
        switches = [*self.switches, *(flag for flag in extras if flag in options)]
        return [
            *data_flags(data),
            *(word for pair in wanted.items() if pair[0] in options for word in pair),
            *switches,
        ]


_CACHE, _ENCODER = ("--cache_latents",), ("--train_text_encoder",)
_ALL = [
    Scenario("plain", "5 images in batches of 2"),
    Scenario("few", "3 images in batches of 4", batch=4, images=3),
    Scenario("prior1", "prior preservation at batch 1", batch=1, images=3, prior=True),
    Scenario("prior2", "prior preservation at batch 2", images=3, prior=True),
    Scenario("captions", "a caption for each image", captions=True),
    Scenario("cache", "the latent cache, with captions", captions=True, switches=_CACHE),
    Scenario("cache+p", "the same with prior preservation", images=3, prior=True, captions=True, switches=_CACHE),
    Scenario("enc", "a trained text encoder", switches=_ENCODER),
    Scenario("enc+p1", "the same with prior preservation at batch 1", 1, 3, prior=True, switches=_ENCODER),
    Scenario("enc+p2", "the same at batch 2", images=3, prior=True, switches=_ENCODER),
    Scenario("enc+cap", "the same with captions", images=3, prior=True, captions=True, switches=_ENCODER),
    Scenario("ti+p", "textual inversion with prior preservation", images=3, prior=True, switches=(_INVERSION,)),
    Scenario("weight1", "prior preservation with uneven loss weights, at batch 1", 1, 3, prior=True, weighted=True),
    Scenario("weight2", "the same at batch 2", images=3, prior=True, weighted=True),
    Scenario("edm", "prior preservation in EDM style", 1, 3, prior=True, switches=("--do_edm_style_training",)),
    Scenario("buckets", "one image of another shape; with class images, if it takes them", images=3, rare_shape=True),
    Scenario("source", "bright source images, with the latent cache", images=4, cached=True, sources="bright"),
    Scenario("ranks", "two ranks, without a seed", batch=1, images=4, ranks=2, seeded=False),
    Scenario("r+cache", "two ranks; with the latent cache and captions, if it has them", 1, cached=True, ranks=2),
    Scenario("r+enc", "two ranks and a trained text encoder", batch=1, images=4, switches=_ENCODER, ranks=2),
]
SCENARIOS = {scenario.name: scenario for scenario in _ALL}
