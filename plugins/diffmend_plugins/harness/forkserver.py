"""A process that imports the heavy libraries once, and then forks for each call. A cold start takes many times as long.

Every call starts from the same clean state, so it may import its own copy of upstream and change what it likes. A call
with several ranks gets one process for each, with the variables that torchrun would set.
"""

from __future__ import annotations

import gc
import importlib
import os
import pickle
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
import traceback
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any, Callable, Mapping, NamedTuple, NoReturn, Sequence

# CPU only, one thread (a forked thread pool hangs, and sums then have one order), and nothing leaves the machine.
ENVIRONMENT = {
    "CUDA_VISIBLE_DEVICES": "",
    "ACCELERATE_USE_CPU": "true",
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "TOKENIZERS_PARALLELISM": "false",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "DS_ACCELERATOR": "cpu",
    "WANDB_MODE": "disabled",
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
}
# With `ask_for_gpu`, these replace the choice of the CPU. A process that has started CUDA cannot hand it to a fork.
_FOR_CPU = ("CUDA_VISIBLE_DEVICES", "ACCELERATE_USE_CPU", "DS_ACCELERATOR")
_FOR_GPU = {
    "PYTORCH_NVML_BASED_CUDA_CHECK": "1",  # asks for a GPU without starting CUDA
    "CUBLAS_WORKSPACE_CONFIG": ":4096:8",  # which deterministic products need
    "NCCL_SOCKET_IFNAME": "lo",
    "NCCL_IB_DISABLE": "1",
}
_START_CUDA = ("bitsandbytes", "deepspeed")  # as they are imported
_GPU_SWITCH = "DIFFMEND_GPU"

# Started inside a training job, a script would take itself for one of its ranks, or take its launcher's options.
_OF_A_JOB = re.compile(
    r"(LOCAL_|GROUP_|ROLE_|NODE_)?(RANK|WORLD_SIZE)|ROLE_NAME|MASTER_(ADDR|PORT)|FORK_LAUNCHED"
    r"|(ACCELERATE|TORCHELASTIC|FSDP|DEEPSPEED|MEGATRON_LM|PARALLELISM_CONFIG|SLURM|OMPI|PMIX?|MV2|MPI|CCL)_\w+"
)
_DEVICE, _GPU = f"{__package__}.device", f"{__package__}.gpu"


def ask_for_gpu() -> bool:
    """Return whether torch finds a GPU. If so, all calls of the fork servers that start from now on run on it."""
    question = "import sys, torch; sys.exit(not torch.cuda.is_available())"
    if subprocess.run([sys.executable, "-c", question], capture_output=True).returncode == 0:
        os.environ[_GPU_SWITCH] = "1"
    return is_gpu_real()


def is_gpu_real() -> bool:
    return _GPU_SWITCH in os.environ


def _settings() -> dict[str, str]:
    if not is_gpu_real():
        return ENVIRONMENT
    return {**{name: value for name, value in ENVIRONMENT.items() if name not in _FOR_CPU}, **_FOR_GPU}


class Failure(Exception):
    """A call raised, exited with an error, died or ran out of time."""

    def __init__(self, kind: str, message: str, frames: Sequence[tuple[str, str, int]] = (), log: str = "") -> None:
        super().__init__(kind, message, frames, log)
        self.kind = kind
        self.message = message
        self.frames = frames  # file, function and line, outermost first
        self.log = log

    def __str__(self) -> str:
        return f"{self.kind}: {self.message}\n--- the call's last output ---\n{self.log[-2000:]}"


class _Call(NamedTuple):
    function: bytes  # pickled, with its arguments
    folder: str
    ranks: int
    limit: float
    on_device: bool


class ForkServer:
    def __init__(
        self,
        preload: Sequence[str] = (),
        path: Sequence[Path] = (),
        optional: Sequence[str] = (),
        environment: Mapping[str, str] | None = None,
        on_device: bool = False,
    ) -> None:
        """`path` goes in front of this process's own import path. `optional` modules are loaded if they can be.

        With `on_device`, each call has the pretend GPU of `device`, unless the real one was asked for.
        """
        self._on_device = on_device
        if on_device:
            preload = [*preload, _DEVICE]
        inherited = {name: value for name, value in os.environ.items() if not _OF_A_JOB.fullmatch(name)}
        import_path = os.pathsep.join(map(str, (*path, *sys.path)))
        environment = {**inherited, **_settings(), "PYTHONPATH": import_path, **(environment or {})}
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__, *preload, *(f"{name}?" for name in optional)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            text=True,
        )

    def run(
        self,
        function: Callable[..., Any],
        *args: Any,
        folder: Path,
        ranks: int = 0,
        limit: float = 300,
        on_device: bool | None = None,
    ) -> list[Any]:
        """Calls a top-level function in `folder`, which it can import from, and returns each process's result.

        With `ranks`, that many processes get the variables that torchrun sets. Raises Failure for the first that fails.
        `on_device` overrules the server's own setting.
        """
        on_device = self._on_device if on_device is None else on_device
        assert self._process.stdin
        assert self._process.stdout
        with tempfile.TemporaryDirectory(prefix="diffmend-call-") as scratch:
            call = (pickle.dumps((function, args)), str(folder), ranks, limit, on_device)
            Path(scratch, "call").write_bytes(pickle.dumps(call))
            with suppress(BrokenPipeError):
                print(scratch, file=self._process.stdin, flush=True)
            if not self._process.stdout.readline():
                raise RuntimeError("the fork server died; its error is printed above")
            if Path(scratch, "failure").exists():
                rank, kind, message, frames = pickle.loads(Path(scratch, "failure").read_bytes())
                log = Path(scratch, f"log{rank}")
                raise Failure(kind, message, frames, log.read_text(errors="replace") if log.exists() else "")
            return [pickle.loads(Path(scratch, f"result{rank}").read_bytes()) for rank in range(max(ranks, 1))]

    def close(self) -> None:
        self._process.terminate()
        with suppress(BrokenPipeError):
            self._process.communicate()


def _missing(error: BaseException | None) -> ImportError | None:
    """The innermost failed import behind an error. diffusers and transformers raise an error of their own for it."""
    found = None
    while error:
        found = error if isinstance(error, ImportError) else found
        error = error.__cause__
    return found


def _told(error: Exception) -> str:
    return str(_missing(error) or f"{type(error).__name__}: {error}")


def _load(names: Sequence[str]) -> None:
    if is_gpu_real():
        names = [name for name in names if name.rstrip("?") not in _START_CUDA]
        sys.modules["bitsandbytes"] = None  # type: ignore[assignment]  # diffusers and peft import it if they find it
    for name in names:
        if name.endswith("?"):  # an optional one
            with suppress(Exception):
                importlib.import_module(name[:-1])
        else:
            importlib.import_module(name)
    if is_gpu_real():
        del sys.modules["bitsandbytes"]


def _serve(preload: Sequence[str]) -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # a library that prints must not be taken for a reply
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    missing = ""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            _load(preload)
    except Exception as error:
        missing = f"{_told(error)}; install that for {sys.executable}" if _missing(error) else _told(error)
    gc.freeze()  # or each collection in a fork would walk, and so copy, all that was loaded
    for line in sys.stdin:
        scratch = Path(line.rstrip("\n"))
        if missing:
            (scratch / "failure").write_bytes(pickle.dumps((0, "ImportError", missing, [])))
        else:
            _run_call(scratch, _Call(*pickle.loads((scratch / "call").read_bytes())))
        print("done", file=replies, flush=True)


def _run_call(scratch: Path, call: _Call) -> None:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    running: dict[int, int] = {}
    for rank in range(max(call.ranks, 1)):
        process = os.fork()
        if process == 0:
            _child(scratch, call, rank, port)
        running[process] = rank
    groups, deadline = list(running), time.monotonic() + call.limit
    try:
        while running and not (scratch / "failure").exists():
            process, status = os.waitpid(-1, os.WNOHANG)
            if process and status:
                _fail(scratch, running[process], "Crash", f"the process ended with wait status {status}")
            if process:
                del running[process]
            elif time.monotonic() > deadline:
                _fail(scratch, min(running.values()), "Timeout", f"stopped after {call.limit:g} s")
            else:
                time.sleep(0.01)
    finally:
        for group in groups:  # a rank that waits for a failed one, and data loader workers
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(group, signal.SIGKILL)
        for process in running:
            os.kill(process, signal.SIGKILL)
            os.waitpid(process, 0)


def _fail(scratch: Path, rank: int, kind: str, message: str, frames: Sequence[tuple[str, str, int]] = ()) -> None:
    draft = scratch / f"failure-{os.getpid()}"
    draft.write_bytes(pickle.dumps((rank, kind, message, list(frames))))
    with suppress(FileExistsError):  # the first failure is the cause
        os.link(draft, scratch / "failure")


def _child(scratch: Path, call: _Call, rank: int, port: int) -> NoReturn:
    status = 1
    try:
        os.setsid()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        log = os.open(scratch / f"log{rank}", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(log, 1)
        os.dup2(log, 2)
        if call.ranks:
            size = str(call.ranks)
            os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=size, LOCAL_WORLD_SIZE=size)
            os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port))
        function, args = pickle.loads(call.function)
        pickled = pickle.dumps
        if is_gpu_real():
            gpu = importlib.import_module(_GPU)
            gpu.use_real_gpu()
            pickled = gpu.pickled
        elif call.on_device:
            importlib.import_module(_DEVICE).use_pretend_device()
        os.chdir(call.folder)
        sys.path.insert(0, call.folder)
        (scratch / f"result{rank}").write_bytes(pickled(function(*args)))
        status = 0
    except BaseException as error:
        traceback.print_exc()
        sys.stdout.flush()
        sys.stderr.flush()
        frames = [
            (os.path.abspath(each.filename), each.name, each.lineno or 0)
            for each in traceback.extract_tb(error.__traceback__)
        ]
        cause = _missing(error) or error
        _fail(scratch, rank, type(cause).__name__, str(cause), frames)
    finally:
        os._exit(status)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        _serve(sys.argv[1:])
