"""Works out how many processes a launcher would start, and in which precision.

It follows `python`, `torchrun` and `accelerate launch` through their options, their environment variables and
accelerate's configuration. A setting that these do not settle is left out of the answer, so that `scan` says "may" in
place of guessing.
"""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from typing import Mapping, Sequence

from diffmend.system.launcher import DEFAULT_CONFIGURATION, Command, Parser, program_name
from diffmend.system.notices import log

_TORCHRUN = r"torchrun|torch\.distributed\.(run|launch)"
_ACCELERATE = r"accelerate(-launch|\.commands\.launch)?"
_PLAIN = r"python[\d.]*|py|env|nohup|time|uv|run|-\w+"  # none of these starts a second process
_ASSIGNMENT = re.compile(r"(?s)(\w+)=(.*)")
# With one of these, a process joins others that something else has started.
_OF_A_GROUP = re.compile(r"(WORLD_SIZE|RANK|LOCAL_RANK|PMI_SIZE|OMPI_COMM_WORLD_SIZE)$")
# A variable after one of these options is its value. Anywhere else, it may hold any options.
_TAKES_A_VALUE = re.compile(r"--(nproc|nnodes|node_rank|master|rdzv|max_|num_|machine|main_|mixed|config|gpu_ids|log)")
_SEVERAL = ("multi_gpu", "use_deepspeed", "use_fsdp", "use_megatron_lm")  # accelerate's switches for several processes


def settings_of(command: Command) -> dict[str, object]:
    """Return those of `launcher`, `ranks`, `mixed_precision`, `uses_deepspeed` and `compiles` that the launcher settles.

    Under DeepSpeed, it may also settle `deepspeed_accumulation`, the number of batches in a step.
    """
    variables, words = {}, []
    for word in command.launcher:
        assignment = _ASSIGNMENT.fullmatch(word)
        if assignment:
            variables[assignment[1]] = assignment[2]
        else:
            words.append(re.sub(r"(?<=^--)[\w-]+", lambda flag: flag[0].replace("-", "_"), word))
    names = list(map(program_name, words))
    precision = variables.get("ACCELERATE_MIXED_PRECISION", "no")
    of_variables = {
        "mixed_precision": precision,
        "uses_deepspeed": variables.get("ACCELERATE_USE_DEEPSPEED", "").lower() == "true",
        "compiles": variables.get("ACCELERATE_DYNAMO_BACKEND", "no").lower() != "no",
    }
    for index, name in enumerate(names):
        if re.fullmatch(_TORCHRUN, name):
            return {"launcher": "torchrun", **of_variables, **_of_torchrun(words[index + 1 :], variables)}
    for index, name in enumerate(names):
        if re.fullmatch(_ACCELERATE, name):
            return {"launcher": "accelerate", **_of_accelerate(words[index + 1 :], variables, command)}
    if all(re.fullmatch(_PLAIN, name) for name in names) and not any(map(_OF_A_GROUP.match, variables)):
        return {"launcher": "python", "ranks": 1, **of_variables}
    return {}


def _given(words: Sequence[str], *names: str, takes_prefixes: bool = False) -> dict[str, str]:
    parser = Parser(prog="the launcher", add_help=False, allow_abbrev=takes_prefixes)
    for name in names:
        parser.add_argument(f"--{name}")
    options, _ = parser.parse_known_args(words)
    return {name: value for name, value in vars(options).items() if value is not None}


def _hides_options(words: Sequence[str]) -> bool:
    for before, word in zip(["", *words], words):
        if word.startswith("$") and ("=" in before or not _TAKES_A_VALUE.match(before)):
            log.info(f"note: {word} may stand for any options of the launcher; write them out for a sure answer")
            return True
    return False


def _of_torchrun(words: Sequence[str], variables: Mapping[str, str]) -> dict[str, object]:
    given = _given(words, "nproc_per_node", "nnodes", takes_prefixes=True)
    nodes = given.get("nnodes", variables.get("PET_NNODES", "1"))
    per_node = given.get("nproc_per_node", variables.get("PET_NPROC_PER_NODE", "1"))
    fewest, _, most = nodes.partition(":")  # an elastic job has a range
    if _hides_options(words) or not (fewest.isdecimal() and per_node.isdecimal()) or most not in ("", fewest):
        return {}
    return {"ranks": int(fewest) * int(per_node)}


def _of_accelerate(words: Sequence[str], variables: Mapping[str, str], command: Command) -> dict[str, object]:
    """Without a configuration, what accelerate is not told depends on the machine that trains, and is unknown."""
    given = _given(words, "num_processes", "mixed_precision", "config_file", "dynamo_backend")
    if _hides_options(words):
        return {}
    configured: dict[str, str] | None = {}
    name = os.path.basename(given.get("config_file", DEFAULT_CONFIGURATION))
    if name in command.rewritten:
        log.info(f"note: the launch file may write {name}, so its settings are unknown")
        configured = None
    elif "config_file" in given:
        configured = _configuration(given["config_file"], command.folder)
    elif "--cpu" not in words:
        configured = _default_configuration(variables)
        # This machine would start one process where the command asks for more, so it may be meant for another.
        if configured.get("distributed_type") == "NO" and given.get("num_processes", "1") != "1":
            configured = None

    settings: dict[str, object] = {}
    ranks = _accelerates_ranks(words, given, configured)
    if ranks.isdecimal():
        settings["ranks"] = int(ranks)
    precision = given.get("mixed_precision") or _configured_precision(configured or {})
    if precision:
        settings["mixed_precision"] = precision
    if "--use_deepspeed" in words or (configured or {}).get("distributed_type") == "DEEPSPEED":
        settings["uses_deepspeed"] = True
        steps = {**(configured or {}), **given}.get("gradient_accumulation_steps", "")
        if steps.isdecimal():
            settings["deepspeed_accumulation"] = int(steps)
    elif configured is not None:  # whoever trains with DeepSpeed has written a configuration for it
        settings["uses_deepspeed"] = False
    if "dynamo_backend" in given or configured is not None:
        settings["compiles"] = {**(configured or {}), **given}.get("dynamo_backend", "no").lower() != "no"
    return settings


def _accelerates_ranks(words: Sequence[str], given: Mapping[str, str], configured: Mapping[str, str] | None) -> str:
    """`configured` is None for a configuration that cannot be read. It may switch the other processes off."""
    processes = given.get("num_processes") or (configured or {}).get("num_processes", "")
    if "--mpirun_hostfile" in " ".join(words) or (configured or {}).get("distributed_type") == "MULTI_CPU":
        return ""
    if "--cpu" in words:
        return "1"
    if any(f"--{name}" in words for name in _SEVERAL):
        return processes or ("2" if "--multi_gpu" in words else "")  # or more
    if configured is None:
        return "1" if processes == "1" else ""
    return "1" if configured.get("distributed_type") == "NO" else processes


def _configured_precision(configured: Mapping[str, str]) -> str:
    if configured.get("mixed_precision", "null") not in ("null", "None"):
        return configured["mixed_precision"]
    if not configured or configured.get("distributed_type") == "DEEPSPEED":  # which may have a file of its own
        return ""
    return "fp16" if configured.get("fp16", "").lower() == "true" else "no"  # as early releases wrote it


def _default_configuration(variables: Mapping[str, str]) -> dict[str, str]:
    environment = {**os.environ, **variables}
    home = environment.get("HF_HOME") or os.path.join(environment.get("XDG_CACHE_HOME", "~/.cache"), "huggingface")
    file = os.path.expanduser(os.path.join(home, "accelerate", DEFAULT_CONFIGURATION))
    if not os.path.isfile(file):
        return {}
    log.info(f"note: accelerate's settings are those of {file}; for another machine's, give --config_file")
    return _configuration(file, Path()) or {}


def _configuration(name: str, folder: Path | None) -> dict[str, str] | None:
    """Return the top level of the file and two of its nested settings, or None if it cannot be read."""
    file = os.path.join(folder or "", os.path.expanduser(name))
    found: dict[str, str] = {}
    if os.path.isfile(file) and (folder or os.path.isabs(file)):
        try:
            text = Path(file).read_text("utf-8-sig")
            if text.lstrip().startswith("{"):
                found = {key: str(value) for key, value in json.loads(text).items()}
            else:
                found = dict(re.findall(r"(?m)^(\w+) *: *['\"]?([\w-]+)", text))
            found.update(re.findall(r"(?m)^[^#\n]*(dynamo_backend|gradient_accumulation_steps)\W+(\w+)", text))
        except (OSError, ValueError):
            pass
    if found.keys().isdisjoint(["distributed_type", "num_processes"]):
        log.info(f"note: {name} is not here, or is no configuration of accelerate, so its settings are unknown")
        return None
    return found
