"""The options of `python -m mliri`, which pytest takes with `mliri-` before their names."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from typing import Any


def _option(default: Any, explanation: str, **keywords: Any) -> Any:
    return field(default=default, metadata={"help": explanation, **keywords})


def _switch(explanation: str) -> Any:
    return _option(False, explanation, action="store_true")


def architecture(text: str) -> str:
    if not re.fullmatch(r"sm_\d{2,3}", text):
        raise ValueError(f"a target is written as sm_90 is, not as {text!r}")
    return text


@dataclass(frozen=True)
class Options:
    target: str = _option("sm_90", "the GPU to compile for (default: sm_90)", type=architecture, metavar="sm_NN")
    stage: str = _option(
        "ttg", "the stage of Triton's pipeline to run (default: ttg)", choices=["tt", "ttg", "llvm", "llir"]
    )
    autotune: str = _option(
        "first", "run the first configuration that fits (the default), or all of them", choices=["first", "all"]
    )
    check_compiler: bool = _switch("bisect each launch through the compiler's passes, with its real arguments")
    save: str | None = _option(None, "save a failing launch in DIR, with the command that debugs it", metavar="DIR")
    whole_storage: bool = _switch("let a kernel reach all the storage of a view")
    unchecked_stores: bool = _switch("let a kernel store what it computes from unwritten memory")
    strict: bool = _switch("make each warning an error")
    seed: int = _option(0, "the seed of every nondeterministic choice", type=int, metavar="N")
    max_steps: int | None = _option(None, "end a launch after N ops", type=int, metavar="N")
    max_memory: int | None = _option(None, "the limit of a launch's memory (default: 4 GiB)", type=int, metavar="BYTES")

    def __post_init__(self) -> None:
        architecture(self.target)
        for option in fields(self):
            choices = option.metadata.get("choices")
            if choices and getattr(self, option.name) not in choices:
                raise ValueError(f"`{option.name}` is one of {', '.join(choices)}")

    @classmethod
    def of_flags(cls, parsed: Mapping[str, Any]) -> "Options":
        return cls(**{option.name: parsed[option.name] for option in fields(cls)})

    @property
    def capability(self) -> tuple[int, int]:
        return divmod(int(self.target.removeprefix("sm_")), 10)

    @property
    def shared_memory(self) -> int:
        """The most that one block of the target can have, in bytes."""
        kibibytes = {(8, 0): 163, (8, 7): 163, (9, 0): 227, (10, 0): 227, (10, 3): 227}
        return 1024 * kibibytes.get(self.capability, 99)


#: A real card has over a hundred. With few, a persistent kernel runs its loop several times even on a small input.
MULTIPROCESSORS = 4

current = Options()


def flags() -> Iterator[tuple[str, dict[str, Any]]]:
    """The name of each flag, and its keywords for `argparse`."""
    for option in fields(Options):
        yield option.name.replace("_", "-"), {"default": option.default, **option.metadata}
