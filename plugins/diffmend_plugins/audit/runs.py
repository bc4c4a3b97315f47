"""Makes the runs of a job: its own, and the reference run whose weights it must give.

Many jobs share one reference run, so each distinct run of a script is made once. A job that resumes starts from a copy
of its reference run's checkpoint.
"""

from __future__ import annotations

import shutil
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Callable, Iterator, Sequence

from diffmend_plugins.audit.clutter import assert_kept, clutter
from diffmend_plugins.audit.scenarios import Scenario
from diffmend_plugins.harness.forkserver import Failure
from diffmend_plugins.tracer.data import TracerData
from diffmend_plugins.tracer.run_log import (
    BASE_FOLDER,
    CACHED,
    FP16_FILES,
    LATER,
    OTHER_VAE,
    OTHER_WEIGHTS,
    OWN_OUTPUT,
    REPLACED,
    VELOCITY,
    ZERO_SNR,
    ZERO_SNR_VELOCITY,
    Run,
)

Watch = Callable[[Sequence[object], Run, Path, Path], "list[Any]"]  # makes a run, and returns what each rank saw


class Runs:
    """The runs of one script."""

    def __init__(self, scratch: Path) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=scratch))
        self._made: dict[Any, tuple[Path, list[Any] | Failure]] = {}

    def close(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def play(
        self, scenario: Scenario, data: TracerData, options: Any, watch: Watch, variant: Callable[[str], Path]
    ) -> tuple[list[Any], list[Any]]:
        """Return what was seen of the run and of its reference. `variant` gives the model's folder, or a changed copy."""

        def start(flags: Sequence[object], run: Run, output: Path) -> list[Any]:
            base = variant("")
            if run.base == OWN_OUTPUT:
                base = earlier
            if run.base in (VELOCITY, ZERO_SNR, ZERO_SNR_VELOCITY, FP16_FILES, LATER):
                base = variant(run.base)
            flags = [str(word).replace(BASE_FOLDER, str(base)) for word in flags]
            if run.base == OTHER_VAE:
                flags = [*flags, "--pretrained_vae_model_name_or_path", variant(OTHER_WEIGHTS) / "vae"]
            if run.base == CACHED:
                watch(flags, run, output, base)
                shutil.rmtree(output)
            if run.base == REPLACED:
                link = output.with_name("model")
                link.symlink_to(variant(OTHER_WEIGHTS))
                watch(flags, run, output, link)
                shutil.rmtree(output)
                link.unlink()
                link.symlink_to(base)
                base = link
            return watch(flags, run, output, base)

        def made(run: Run, *more: object, output: Path | None = None) -> tuple[Path, list[Any]]:
            flags = [*scenario.flags(data, options, run), *more]
            key = (tuple(flags), run._replace(switches=(), like=""), scenario.ranks)
            if key not in self._made or run.resumes_at:
                output = output or self._output()
                try:
                    with _strays(data, run.strays):
                        self._made[key] = output, start([*flags, "--output_dir", output], run, output)
                except Failure as failure:
                    self._made[key] = output, failure
            folder, found = self._made[key]
            if isinstance(found, Failure):
                raise found
            return folder, found

        run = scenario.run
        assert run
        earlier, reference = made(scenario.reference) if scenario.reference else (self.folder, [])
        if run.resumes_at:
            output = self._output()
            named = _stopped(earlier, output, run.resumes_at, run.by_path)
            if run.untidy:
                clutter(output, run.resumes_at)
            resumed = made(run, "--resume_from_checkpoint", named, output=output)[1]
            if run.untidy:
                assert_kept(output)
            return resumed, reference
        try:
            return made(run)[1], reference
        except Failure as failure:
            if reference and is_refusal(run, failure):
                return reference, reference
            raise

    def _output(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder), "output")  # some scripts name their files after it


def is_refusal(run: Run, failure: Failure) -> bool:
    """Whether the script stopped for the reason that this run allows."""
    return bool(run.may_refuse) and failure.kind in ("ValueError", "SystemExit") and run.may_refuse in failure.message


def _stopped(earlier: Path, output: Path, step: int, by_path: bool) -> str:
    """Lay out what a user has who goes back to that step, and return what they resume from."""
    name = f"checkpoint-{step}"
    if not (earlier / name).is_dir():
        raise Failure("Unmeasurable", f"the script saved no {name} in --output_dir")
    shutil.copytree(earlier, output, ignore=lambda folder, names: [n for n in names if Path(folder, n).is_dir()])
    if not by_path:
        shutil.copytree(earlier / name, output / name)
        return "latest"
    other = max(earlier.glob("checkpoint-*"))
    shutil.copytree(other, output / name)  # another run's, under the same name
    return str(earlier / name)


@contextmanager
def _strays(data: TracerData, is_wanted: bool) -> Iterator[None]:
    """Put stray files into the folders of the clean run, so that both runs list their images in one order."""
    folders = (data.instance_folder, data.class_folder) if is_wanted else ()
    files = []
    for folder in folders:
        files += [folder / ".DS_Store", folder / "Thumbs.db", folder / "instance0.txt"]
    try:
        for file in files:
            file.write_text("a caption")
        for folder in folders:
            (folder / "rejects").mkdir()
        yield
    finally:
        for file in files:
            file.unlink(missing_ok=True)
        for folder in folders:
            with suppress(FileNotFoundError):
                (folder / "rejects").rmdir()
