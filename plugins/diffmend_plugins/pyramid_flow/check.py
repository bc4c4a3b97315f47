"""Checks a video annotation file and every file that it names, before training. Run it where you would run the trainer.

Exit status: 0 if all is well, 1 if it found problems, 2 for a wrong call. Warnings about clips do not change it.
"""

from __future__ import annotations

import argparse
import json
import math
import os
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import islice
from typing import Iterator, Sequence

from diffmend_plugins.pyramid_flow.annotations import numbered_lines
from diffmend_plugins.tools.arguments import ToolParser
from diffmend_plugins.tools.pyramid_flow.clips import ABSENT, ADVICE
from diffmend_plugins.tools.pyramid_flow.row_checks import LATENT_SIZES, Expected, Verdict, check_features, check_row
from diffmend_plugins.tools.reporting import Progress, WrongCallError, status_of

_ROWS_A_JOB = 100  # at a time, which bounds the memory
_MOST_WARNINGS = 10  # of one kind, so that they do not bury the problems


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    def positive(text: str) -> int:
        if int(text) < 1:
            raise ValueError(text)
        return int(text)

    parser = ToolParser(description=__doc__)
    add = parser.add_argument
    add("--gpus", type=positive, default=1, help="ranks that read different clips (default: 1)")
    add("--jobs", type=positive, default=min(os.cpu_count() or 1, 8), help="processes that read files")
    add("--script", help="the trainer; unknown flags after this one are its own")
    add = parser.add_argument_group("as for the trainer").add_argument
    add("--anno_file", required=True)
    add("--model_path", required=True)
    add("--model_variant", default="diffusion_transformer_384p")
    add("--resolution", choices=list(LATENT_SIZES), default="384p")
    add("--batch_size", type=positive, default=4)
    add("--max_frames", type=positive, default=16, help="latent frames; 16 stand for 121 frames of video")
    add("--load_text_encoder", action="store_true", help="no features are needed")
    add("--null_text_fea", default="")
    add("--cfg_rate", type=float, default=0.1, help="with 0, no null embedding is needed")
    return parser.read(arguments)


def _widths(args: argparse.Namespace) -> tuple[int, int]:
    path = os.path.join(args.model_path, args.model_variant, "config.json")
    try:
        with open(path, encoding="utf-8-sig") as file:
            config = json.load(file)
        return config["joint_attention_dim"], config["pooled_projection_dim"]
    except (OSError, ValueError, LookupError, TypeError) as error:
        reason = f"{type(error).__name__}: {error}"
        raise WrongCallError(f"cannot read {path} ({reason}); check --model_path and --model_variant") from None


def _count_rows(anno_file: str) -> int:
    try:
        if os.path.exists(anno_file) and not os.path.isfile(anno_file):
            raise WrongCallError(f"{anno_file} is not a file; name the annotation file with --anno_file")
        with open(anno_file, "rb") as file:
            if file.read(2) in (b"\xff\xfe", b"\xfe\xff"):
                raise WrongCallError(f"{anno_file} is UTF-16, which the trainer cannot read; save it as UTF-8")
        return sum(1 for _ in numbered_lines(anno_file))
    except OSError as error:
        raise WrongCallError(f"cannot read {anno_file} ({error.strerror}); check --anno_file") from None


def _null_path(args: argparse.Namespace) -> str:
    """Where the trainer looks. Empty if no row names features, which each row then reports."""
    if args.null_text_fea:
        return str(args.null_text_fea)
    for _, line in numbered_lines(args.anno_file):
        try:
            first = json.loads(line)["text_fea"]
        except (ValueError, LookupError, TypeError, RecursionError):
            continue
        if first:
            return os.path.join(os.path.dirname(str(first)), "null_text_fea.pt")
    return ""


def _verdicts(anno_file: str, expected: Expected, jobs: int) -> Iterator[tuple[int, Verdict]]:
    lines, check = numbered_lines(anno_file), partial(check_row, expected)
    with ExitStack() as stack:
        spread = partial(stack.enter_context(ProcessPoolExecutor(jobs)).map, chunksize=25) if jobs > 1 else map
        while chunk := dict(islice(lines, _ROWS_A_JOB * jobs)):
            yield from zip(chunk, spread(check, chunk.values()))


def _check(args: argparse.Namespace) -> bool:
    total = _count_rows(args.anno_file)
    expected = Expected(args.resolution, None if args.load_text_encoder else _widths(args), args.max_frames)
    progress, bad, others = Progress(total, "rows"), 0, []
    tokens, tokens_from = 0, "the null embedding"
    if expected.widths and args.cfg_rate > 0 and (null := _null_path(args)):
        found, tokens = check_features(null, expected.widths, is_null=True)
        advice = "make it with tools/extract_text_features.py --null_only"
        others += [f"The null embedding {null} {problem}; {advice}." for problem in found]
    # Hashes, since a million paths and captions would take a gigabyte.
    owners: dict[int, tuple[int, int]] = {}
    doubts: Counter[str] = Counter()
    for done, (number, verdict) in enumerate(_verdicts(args.anno_file, expected, args.jobs), 1):
        problems = verdict.problems
        if verdict.tokens and not tokens:
            tokens, tokens_from = verdict.tokens, f"line {number}"
        if verdict.tokens not in (0, tokens):
            problems.append(f"its features have {verdict.tokens} tokens, but {tokens_from} has {tokens}")
        for key, path, source in verdict.claims:
            first, theirs = owners.setdefault(hash((key, path)), (number, hash(source)))
            if theirs != hash(source):
                problems.append(f"{path} is also the file of line {first}, which has another `{key}`")
        for problem in problems:
            progress.say(f"{args.anno_file}:{number}: {problem}")
        for kind, finding in verdict.doubts:
            doubts[kind] += 1
            if finding and doubts[kind] <= _MOST_WARNINGS:
                progress.say(f"{args.anno_file}:{number}: warning: {finding}")
        if problems:
            bad += 1
        progress.show(done, bad)
    if absent := doubts.pop(ABSENT, 0):
        print(f"note: {absent:,} videos were not found, so their frame rate and length are unchecked", file=sys.stderr)
    for kind, count in doubts.items():
        progress.say(f"Warning: {count:,} of {total:,} clips {ADVICE[kind]}")
    each = math.ceil((total - bad) / args.gpus)
    if each < args.batch_size:
        others.append(
            f"Too few good clips: each of {args.gpus} GPU(s) gets {each}, but a batch needs {args.batch_size}."
        )
    if bad:
        others.append(
            "Extract the bad rows again, or mend or remove them. Relative paths start at the current folder."
        )
    for line in (*others, f"{total:,} rows, {bad:,} bad." + ("" if others else " Ready to train.")):
        progress.say(line)
    return not others


def main(arguments: Sequence[str] | None = None) -> int:
    return status_of(lambda: _check(_parse(arguments)))


if __name__ == "__main__":
    sys.exit(main())
