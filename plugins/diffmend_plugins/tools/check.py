"""The way into `check` for every diffusers script. It hands the command to the check of the script's family."""

from __future__ import annotations

import re
import sys
from pathlib import Path
from typing import Sequence

from diffmend_plugins.tools.arguments import ToolParser
from diffmend_plugins.tools.dreambooth import check as dreambooth
from diffmend_plugins.tools.examples import check as examples
from diffmend_plugins.tools.images.reading import text_of
from diffmend_plugins.tools.reporting import NotCheckedError, WrongCallError, status_of
from diffmend_plugins.tools.video import check as video

_VIDEO = r"(?m)^[^#\n]*\b(CogVideoXTransformer3DModel|Cosmos2_5_PredictBasePipeline)\b"
_UNREAD = r"(?m)^[^#\n]*\b(CustomDiffusionDataset|InstanceDataRootDataset)\b"  # they have --instance_data_dir too
_DREAMBOOTH = r"""(?m)^[^#\n]*(["']--instance_data_dir["']|\bDreamBoothDataset\()"""


def _check(arguments: Sequence[str] | None) -> bool:
    parser = ToolParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--script", type=Path)
    for name in ("instance_data_dir", "train_data_dir", "jsonl_for_train", "instance_data_root"):
        parser.add_argument(f"--{name}")
    args, _ = parser.parse_known_args(arguments)
    if not args.script and (args.train_data_dir or args.jsonl_for_train or args.instance_data_root):
        raise WrongCallError("each script reads such data in its own way; give your whole training command after --")
    if args.script and re.search(_VIDEO, text_of(args.script)):
        return video.check(args.script, arguments)
    if args.script and re.search(_UNREAD, text_of(args.script)):
        raise NotCheckedError(f"check does not know how {args.script} reads its data; look it over yourself")
    if not args.script or args.instance_data_dir or re.search(_DREAMBOOTH, text_of(args.script)):
        return dreambooth.check(arguments)
    return examples.check(args.script, arguments)


def main(arguments: Sequence[str] | None = None) -> int:
    return status_of(lambda: _check(arguments))


if __name__ == "__main__":
    sys.exit(main())
