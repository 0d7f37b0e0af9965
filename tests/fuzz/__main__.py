"""Usage: python -m tests.fuzz TARGET SECONDS [libFuzzer's flags, or inputs to run again]"""

import os
import sys
from importlib import import_module
from pathlib import Path
from random import Random

import atheris

OUTPUT = Path("build/fuzz")


def refuse_sockets(event, _):
    if event.startswith("socket."):
        raise RuntimeError(f"a fuzz target may not use the network: {event}")


def main(name, seconds, *extra):
    sys.addaudithook(refuse_sockets)
    os.environ["NO_COLOR"] = "1"
    with atheris.instrument_imports(include=["redismon"]):
        target = import_module(f"tests.fuzz.{name}")
    corpus = OUTPUT / name
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(target.seeds()):
        (corpus / f"seed-{number}").write_bytes(seed)

    def mutate(data, longest, seed):
        random = Random(seed)
        if hasattr(target, "mutate") and random.random() < 0.6:
            return target.mutate(data, random)[:longest]
        return atheris.Mutate(data, longest)

    flags = [
        f"-max_total_time={seconds}",
        f"-max_len={target.LONGEST}",
        f"-artifact_prefix={OUTPUT}/{name}-",
        "-timeout=10",
        "-rss_limit_mb=1024",
        "-verbosity=0",
        "-print_final_stats=1",
    ]
    inputs = [] if any(not word.startswith("-") for word in extra) else [str(corpus)]
    atheris.Setup([name, *flags, *extra, *inputs], target.run, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
