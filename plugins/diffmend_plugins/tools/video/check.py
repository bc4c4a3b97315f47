"""Looks through the clips of a video script's command, and says what the script would make of each."""

from __future__ import annotations

import math
import os
import sys
from argparse import Namespace
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import Iterator, Sequence

from diffmend_plugins.tools.arguments import ToolParser
from diffmend_plugins.tools.examples.script import read_script
from diffmend_plugins.tools.images.findings import Report
from diffmend_plugins.tools.images.listing import Finding
from diffmend_plugins.tools.images.reading import text_of
from diffmend_plugins.tools.reporting import NotCheckedError, WrongCallError
from diffmend_plugins.tools.video.footage import Footage, Sampling, footage_of
from diffmend_plugins.tools.video.listing import Clip, of_folders, of_lists

_WORDS = "instance_data_root train_data_dir dataset_name dataset_config_name cache_dir video_column caption_column"
_SIZES = "height width fps max_num_frames num_frames train_batch_size"
_COSMOS_RATE = 16
_AT_A_TIME = 64


def _parse(path: Path, arguments: Sequence[str] | None) -> Namespace:
    defaults = read_script(path).defaults
    parser = ToolParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--script")
    for name in _WORDS.split():
        parser.add_argument(f"--{name}", default=defaults.get(name))
    for name in (*_SIZES.split(), "skip_frames_start", "skip_frames_end"):
        parser.add_argument(f"--{name}", type=int, default=defaults.get(name))
    args = parser.read(arguments)
    for name in filter(defaults.__contains__, _SIZES.split()):
        if (getattr(args, name) or 0) < 1:
            raise WrongCallError(f"--{name} must be a whole number above 0; give it in the command")
    return args


def _sampling(code: str, args: Namespace) -> Sampling:
    if "CogVideoX" not in code:
        return Sampling(args.num_frames, _COSMOS_RATE, 0, False, "get_meta_data()" in code, squashes=True)
    skipped = (args.skip_frames_start or 0) + (args.skip_frames_end or 0)
    squashes = "_resize_for_rectangle_crop" not in code
    return Sampling(args.max_num_frames, args.fps, skipped, True, "get_avg_fps()" in code, squashes)


def _findings(clip: Clip, footage: Footage | None, sampling: Sampling, args: Namespace) -> Iterator[Finding]:
    place = str(clip.path)
    if not (clip.caption or "").strip():
        yield Finding(place, "no caption", "its caption is missing, empty or unreadable; write one, in UTF-8")
    if not footage:
        yield Finding(place, "unreadable", "it is missing or damaged; replace or remove it")
        return
    least = 5 + sampling.skipped if sampling.takes_fewer else sampling.frames
    if footage.frames < least:
        yield Finding(place, "short", f"it has {footage.frames} frames, and the script needs {least}; remove it")
        return
    speed = sampling.speed_of(footage)
    if abs(speed - 1) > 0.1:
        needed = math.ceil(sampling.frames * footage.rate / sampling.rate) + sampling.skipped
        advice = f"convert it to {sampling.rate} frames a second"
        if not sampling.keeps_speed and footage.rate >= sampling.rate and footage.frames >= needed:
            advice = "apply the patch clip-speed"
        message = f"at {footage.rate:g} frames a second, it is trained on at {speed:.2f} times its speed; {advice}"
        yield Finding(place, "other speed", message)
    width, height = footage.size
    if sampling.squashes and abs(math.log(width / height * args.height / args.width)) > 0.05:
        message = f"its {width}x{height} pixels are squashed to {args.width}x{args.height}; crop it to that shape"
        yield Finding(place, "squashed", message)


def check(path: Path, arguments: Sequence[str] | None) -> bool:
    """Print the findings, and return whether all is well."""
    if not find_spec("imageio_ffmpeg"):
        raise NotCheckedError(f"reading clips needs imageio-ffmpeg; install it for {sys.executable}")
    args = _parse(path, arguments)
    sampling = _sampling(text_of(path), args)
    clips, findings = of_lists(args) if sampling.takes_fewer else of_folders(args)
    report = Report(len(clips), "clips")
    if not (clips or findings):
        findings = [Finding(args.instance_data_root or args.train_data_dir, "no clips", "add some")]
    report.tell(findings)
    lengths: Counter[int] = Counter()
    bad = 0
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        for start in range(0, len(clips), _AT_A_TIME):
            chunk = clips[start : start + _AT_A_TIME]
            for clip, footage in zip(chunk, pool.map(footage_of, [clip.path for clip in chunk])):
                bad += report.tell(_findings(clip, footage, sampling, args))
                if footage:
                    lengths[sampling.taken_of(footage)] += 1
            report.progress.show(start + len(chunk), bad)
    if sampling.takes_fewer and len(lengths) > 1 and args.train_batch_size > 1:
        message = f"the clips give {min(lengths)} to {max(lengths)} frames, and a batch takes one length"
        report.tell([Finding("--train_batch_size", "refused", f"{message}; set it to 1, or lower --max_num_frames")])
    return report.close()
