"""The built-in models that the picker offers, and what each would ask of this machine."""

import logging
import platform
import subprocess
from dataclasses import dataclass
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path

from codemate.errors import CodemateError
from codemate.models.local.download import cached_folder
from codemate.models.local.worker import has_local_extra, worker_environment
from codemate.runtime.worker import WorkerLostError, WorkerProcess
from codemate.workspace.programs import find_program

CAVEAT = "It is small: good for trying codemate and for simple questions, and often wrong."

_GB = 1_000_000_000
_FOR_OTHER_PROGRAMS = 4 * _GB
_LONGEST_RECOMMENDED_WAIT = 90
_ANSWER_TOKENS = 100
# The shares of numpy's bare speed that a whole model reaches, reading and writing.
_READING_SHARE = 0.7
_WRITING_SHARE = 0.45
_MOST_READING_CORES = 16
_MOST_WRITING_CORES = 4  # More would only wait for the memory.

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class KnownModel:
    """A model whose facts are needed before it is downloaded. Sizes are in bytes."""

    name: str
    source: str
    title: str
    about: str
    download: int  # Two bytes a parameter.
    memory: int
    window: int
    takes_tools: bool
    prompt_tokens: int  # Of a usual first question about the code.


SMALL = KnownModel(
    name="builtin",
    source="HuggingFaceTB/SmolLM2-360M-Instruct",
    title="Built-in model",
    about=CAVEAT,
    download=730_000_000,
    memory=2 * _GB,
    window=8_192,
    takes_tools=False,
    prompt_tokens=1_000,
)
CAPABLE = KnownModel(
    name="builtin/HuggingFaceTB/SmolLM3-3B",
    source="HuggingFaceTB/SmolLM3-3B",
    title="Built-in model, 3B",
    about="It can read, edit and run code, but far less well than a hosted model.",
    download=6_170_000_000,
    memory=9 * _GB,
    window=65_536,
    takes_tools=True,
    prompt_tokens=3_000,
)
KNOWN_MODELS = (SMALL, CAPABLE)


@dataclass(frozen=True)
class Machine:
    """What this machine can give a model."""

    memory: int
    gpu_memory: int  # Zero without a GPU that torch can use.
    operations: float  # A second, multiplying matrices. It sets the speed of reading.
    bandwidth: float  # Bytes a second, from memory. It sets the speed of writing.

    def seconds_for(self, model: KnownModel) -> float | None:
        """To a whole first answer on the CPU; None when the model runs on the GPU."""
        if self.gpu_memory >= model.memory:
            return None
        reads, writes = self.tokens_a_second(model)
        return model.prompt_tokens / reads + _ANSWER_TOKENS / writes

    def tokens_a_second(self, model: KnownModel) -> tuple[float, float]:
        """Read and written on the CPU. A parameter takes two operations a token, and two bytes."""
        reading, writing = self.operations * _READING_SHARE, self.bandwidth * _WRITING_SHARE
        return reading / model.download, writing / model.download

    def suits(self, model: KnownModel) -> bool:
        has_room = self.memory >= model.memory + _FOR_OTHER_PROGRAMS
        return has_room and (self.seconds_for(model) or 0) <= _LONGEST_RECOMMENDED_WAIT


@dataclass(frozen=True)
class Offer:
    """A built-in model as the picker shows it. Without a `machine`, none is measured yet."""

    model: KnownModel
    is_downloaded: bool = False
    machine: Machine | None = None

    @property
    def is_recommended(self) -> bool:
        if self.machine is None:
            return False
        return self.model is (CAPABLE if self.machine.suits(CAPABLE) else SMALL)

    @property
    def detail(self) -> str:
        download = "downloaded" if self.is_downloaded else f"{_size(self.model.download)} download"
        return f"{download} · {_size(self.model.memory)} RAM"

    @property
    def explanation(self) -> str:
        name = self.model.source.partition("/")[2].removesuffix("-Instruct")
        return f"{name}, with no account. {self.model.about} {self._speed()}".strip()

    def _speed(self) -> str:
        if self.machine is None:
            return ""
        if self.machine.memory < self.model.memory:
            return f"This machine has only {_size(self.machine.memory)} of memory."
        if (seconds := self.machine.seconds_for(self.model)) is None:
            return "It would run on this machine's GPU, where an answer should take seconds."
        wait = (
            f"{seconds / 60:.0f} minutes" if seconds > 90 else f"{max(round(seconds / 5), 1) * 5} s"
        )
        later = ", and a follow-up less" if self.model.takes_tools else ""
        return f"On this machine a first answer takes about {wait}{later}."


def offers() -> list[Offer]:
    """Measures the machine, which takes a moment, so call it from a thread."""
    try:
        machine = this_machine() if has_local_extra() else None
    except (CodemateError, WorkerLostError) as error:
        log.info("Could not measure this machine: %s", error)
        machine = None
    return [Offer(model, bool(cached_folder(model.source)), machine) for model in KNOWN_MODELS]


@cache
def this_machine() -> Machine:
    import psutil

    one_thread = dict.fromkeys(("OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1")
    here = Path(__file__).parent
    process = WorkerProcess(f"{__package__}.speed", [], here, worker_environment() | one_thread)
    try:
        core = process.run({}, timeout=30)
    finally:
        process.stop()
    memory, cores = psutil.virtual_memory().total, psutil.cpu_count(logical=False) or 1
    return Machine(
        memory,
        _gpu_memory(memory),
        operations=core["operations"] * min(cores, _MOST_READING_CORES),
        bandwidth=core["bandwidth"] * min(cores, _MOST_WRITING_CORES),
    )


def _gpu_memory(memory: int) -> int:
    if (platform.system(), platform.machine()) == ("Darwin", "arm64"):
        return memory * 2 // 3  # The share that macOS lets the GPU have.
    torch, tool = PathFinder.find_spec("torch"), find_program("nvidia-smi")
    has_cuda = torch and torch.origin and any(Path(torch.origin).parent.glob("lib/*torch_cuda*"))
    if not (has_cuda and tool):
        return 0
    query = [tool, "--query-gpu=memory.total", "--format=csv,noheader,nounits"]
    try:
        return int(subprocess.check_output(query, timeout=5).split()[0]) * 2**20
    except (OSError, subprocess.SubprocessError, ValueError, IndexError) as error:
        log.info("Could not ask for the GPU's memory: %s", error)
        return 0


def _size(size: int) -> str:
    return f"{size / 1e6:.0f} MB" if size < _GB else f"{round(size / _GB, 1):g} GB"
