#!/usr/bin/env python3
"""Measures what a new ISA gains from the shared decoder, and prints a Markdown table.

Each run trains for about the same processor time, on one thread. A fifth of the families of forms are held out, and a
run's score is the share of those whose label it writes exactly.
"""

import argparse
import hashlib
import json
import os
import random
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
SEEDS = (0, 1, 2)
COMMON = 3
PROBE_STEPS = 20
PROGRESS = re.compile(r"step (\d+)/(\d+) .* (\d+)/(\d+) held-out forms exact")

Pair = dict[str, Any]


@dataclass
class Bench:
    forklift: str
    folder: Path

    def config(self, seed: int, **changes: int) -> Path:
        text = (ROOT / "configs/instruction.toml").read_text()
        for key, value in {"seed": seed, "save_every": 1_000_000, "warm_up_steps": 20, **changes}.items():
            text = re.sub(rf"(?m)^{key} = .*", f"{key} = {value}", text)
        path = Path(tempfile.mkstemp(".toml", dir=self.folder)[1])
        path.write_text(text)
        return path

    def train(self, arguments: list[str], steps: int) -> tuple[Path, float, float]:
        """Returns the checkpoint, its score, and its processor seconds."""
        output, started = Path(tempfile.mkdtemp(dir=self.folder)), os.times().children_user
        command = [self.forklift, *arguments, "--jobs", "1", "--steps", str(steps), "-o", str(output)]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            assert process.stderr is not None
            line = process.stderr.readline()
            found = PROGRESS.match(line)
            if not found:
                raise SystemExit(line + process.stderr.read())
            # All that follows the checkpoint is the trust score, which is not wanted.
            while not (output / "decoder.safetensors").exists() and process.poll() is None:
                time.sleep(0.01)
            process.terminate()
        return output, 100 * int(found[3]) / int(found[4]), os.times().children_user - started

    def steps_in(self, seconds: float, arguments: list[str]) -> int:
        """Later steps favour the long forms, so a guess from a short run is tried at its full length."""
        steps = PROBE_STEPS
        for _ in range(2):
            steps = round(steps * seconds / self.train(arguments, steps)[2])
        return steps


def is_held_out(pair: Pair) -> bool:
    return hashlib.sha256(re.sub(r"#\w+", "#", pair["form"]).encode()).digest()[0] % 5 == 0


def write_pairs(pairs: list[Pair], percent: int, seed: int, folder: Path) -> Path:
    """forklift never holds out a common form, so the counts carry the split."""
    trained = [pair for pair in pairs if not is_held_out(pair)]
    chosen = [pair | {"count": COMMON} for pair in random.Random(seed).sample(trained, len(trained) * percent // 100)]
    path = folder / f"{percent}-{seed}.jsonl"
    rows = chosen + [pair | {"count": 0} for pair in pairs if is_held_out(pair)]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("isa", help="a built-in ISA with shipped pairs")
    parser.add_argument("--relative", default="arm", help="the ISA whose encoder is copied")
    parser.add_argument("--seconds", type=float, default=40, help="for each run; a decoder gets three times as long")
    parser.add_argument("--only", default="", metavar="START", help="measure only the rows whose names start so")
    options = parser.parse_args()
    shipped = subprocess.check_output(["zstd", "-dc", ROOT / f"checkpoints/pairs/{options.isa}.jsonl.zst"], text=True)
    pairs = [pair for pair in map(json.loads, shipped.splitlines()) if pair["effect"] is not None]

    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(os.environ.get("FORKLIFT", str(ROOT / "target/release/forklift")), Path(folder))

        def row(name: str, command: list[str], percents: tuple[int, ...], **changes: int) -> None:
            for percent in percents if name.startswith(options.only) else ():
                runs = [
                    [*command, "--isa", options.isa, "--pairs", str(write_pairs(pairs, percent, seed, bench.folder))]
                    + ["--config", str(bench.config(seed, held_out_percent=100, **changes))]
                    for seed in SEEDS
                ]
                steps = bench.steps_in(options.seconds, runs[0])
                _, scores, times = zip(*(bench.train(run, steps) for run in runs), strict=True)
                each = ", ".join(f"{score:.1f}" for score in scores)
                mean, seconds = sum(scores) / len(SEEDS), sum(times) / len(SEEDS)
                print(f"| {name} | {percent}% | {steps} | {seconds:.0f} | {mean:.1f}% | {each} |", flush=True)

        print(f"{sum(map(is_held_out, pairs))} of {len(pairs)} pairs are held out.\n")
        print("| Start | Pairs | Steps | Seconds | Held out, exact | By seed |\n|---|---|---|---|---|---|")
        row("From scratch", ["train"], (10, 100), denoising_batch=0)
        row("Fresh encoder", ["finetune-encoder"], (10, 100))
        row("Copied encoder", ["finetune-encoder", "--init-from", options.relative], (10, 100))
        for name, denoising_batch in (("without", 0), ("with", 24)):
            name = f"Quick decoder {name} denoising"
            if not name.startswith(options.only):
                continue
            first = ["train", "--isa", options.relative]
            first += ["--config", str(bench.config(0, denoising_batch=denoising_batch))]
            model = bench.train(first, bench.steps_in(3 * options.seconds, first))[0]
            row(name, ["finetune-encoder", "--model", str(model)], (100,))


if __name__ == "__main__":
    main()
