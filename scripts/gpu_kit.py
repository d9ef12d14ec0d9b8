"""`scripts/gpu-check pack`, `run` and `unpack`: training on a GPU box that has no network, in short turns.

A kit is one archive, which travels with the checkout. It holds the program, a dataset and the runs so far. The program
has holes where it embeds checkpoints/, since the checkout has those files already.
"""

import argparse
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
MIB = 1 << 20
MOST_CARRIED = 64 * MIB  # The checkout and the kit together.
PART_SIZE = 16 * MIB
MOST_RETURNED = 63 * MIB  # The log has the last MiB.
KIT, PARTS, LOG = "kit.tar.gz", "runs.tar.gz.", "log.txt"
SAVED_RUN = "training.safetensors"
TRAIN = ["train", "--unit", "function", "--dataset", "functions"]


class Failure(Exception):
    """What the user is told."""


def call(*command: str | Path, folder: Path | None = None) -> bytes:
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout


def size_of(paths: Iterable[Path]) -> int:
    return sum(path.stat().st_size for path in paths if path.is_file())


def archive(folder: Path, names: Iterable[str | Path]) -> bytes:
    return call("tar", "--create", "--use-compress-program=gzip -1", "--file=-", *names, folder=folder)


def extract(data: bytes, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["tar", "--extract", "--gzip", "--file=-"], cwd=folder, input=data, check=True)


def hollow(stage: Path) -> None:
    """Zeroes each checkpoint in the program, and notes where it was."""
    program = bytearray((stage / "forklift").read_bytes())
    digest, holes = hashlib.sha256(program).hexdigest(), {}
    for path in (PROJECT / "checkpoints").rglob("*.*"):
        content = path.read_bytes()
        if (offset := program.find(content)) >= 0:
            program[offset : offset + len(content)] = bytes(len(content))
            holes[str(path.relative_to(PROJECT))] = offset
    (stage / "forklift").write_bytes(program)
    (stage / "holes.json").write_text(json.dumps({"sha256": digest, "holes": holes}))


def refill(stage: Path) -> None:
    program, notes = bytearray((stage / "forklift").read_bytes()), json.loads((stage / "holes.json").read_text())
    for name, offset in notes["holes"].items():
        content = (PROJECT / name).read_bytes()
        program[offset : offset + len(content)] = content
    if hashlib.sha256(program).hexdigest() != notes["sha256"]:
        raise Failure("checkpoints/ has changed since the kit was packed; pack it again")
    (stage / "forklift").write_bytes(program)


def build(*features: str) -> Path:
    call("cargo", "build", "--release", "--locked", *features, folder=PROJECT)
    return PROJECT / os.environ.get("CARGO_TARGET_DIR", "target") / "release/forklift"


def pack(options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        stage = Path(scratch)
        call("strip", "-o", stage / "forklift", options.program or build("--no-default-features"))
        hollow(stage)
        # Building the whole program last also leaves it in target/.
        whole = options.program or build()
        if options.dataset:
            shutil.copytree(options.dataset, stage / "functions")
        else:
            generate = ["--isa", "x86", "--generate", str(options.generate)]
            call(whole, "dataset", "--unit", "function", *generate, "-o", stage / "functions")
        if options.runs:
            shutil.copytree(options.runs, stage / "runs")
        kit = archive(stage, ["."])
    names = call("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", folder=PROJECT).split(b"\0")
    checkout = size_of({PROJECT / os.fsdecode(name) for name in names} - {options.kit.resolve() / KIT})
    sizes = f"{len(kit) / MIB:.1f} MiB, and the checkout {checkout / MIB:.1f}"
    if len(kit) + checkout > MOST_CARRIED:
        raise Failure(f"the kit is {sizes}, which is over {MOST_CARRIED // MIB}; pack a smaller dataset or fewer runs")
    options.kit.mkdir(parents=True, exist_ok=True)
    (options.kit / KIT).write_bytes(kit)
    print(f"{options.kit} is {sizes}")


def open_kit(kit: Path) -> Path:
    """Its folder outlasts the turn, so that on the same machine a run of any size resumes."""
    data = (kit / KIT).read_bytes()
    work = Path(tempfile.gettempdir()) / f"forklift-kit-{hashlib.sha256(data).hexdigest()[:12]}"
    if not work.exists():
        stage = work.with_suffix(".new")
        extract(data, stage)
        refill(stage)
        stage.rename(work)
    return work


def logged(command: list[str | Path], work: Path, log: Path) -> bool:
    """Returns whether it succeeded."""
    with (
        log.open("ab", buffering=0) as file,
        subprocess.Popen(command, cwd=work, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process,
    ):
        for line in process.stdout or []:
            file.write(line)
            print(line.decode(errors="replace"), end="", flush=True)
    return process.returncode == 0


def hand_back(work: Path, results: Path) -> None:
    """What does not fit is left out: first the unfinished runs, and then the checkpoints."""
    files = [path for path in work.glob("runs/*/*") if path.is_file()]
    for left_out in [(), (SAVED_RUN,), (".safetensors",)]:
        kept = [path for path in files if not path.name.endswith(left_out)]
        # Weights never shrink by half, and to compress gigabytes would outlast the turn.
        if size_of(kept) > 2 * MOST_RETURNED:
            continue
        data = archive(work / "runs", ["--files-from=/dev/null", *(path.relative_to(work / "runs") for path in kept)])
        if len(data) <= MOST_RETURNED:
            for number, start in enumerate(range(0, len(data), PART_SIZE)):
                (results / f"{PARTS}{number}").write_bytes(data[start : start + PART_SIZE])
            for path in sorted(set(files) - set(kept)):
                print(f"warning: {path} is too large to hand back, and stays on this machine", file=sys.stderr)
            return
    raise Failure(f"the runs in {work} are too large to hand back")


def run(options: argparse.Namespace) -> None:
    deadline = time.monotonic() + options.seconds
    work, log = open_kit(options.kit), options.results / LOG
    options.results.mkdir(parents=True, exist_ok=True)
    for stale in [log, *options.results.glob(f"{PARTS}*")]:
        stale.unlink(missing_ok=True)
    torch_lib = (
        os.environ.get("TORCH_LIB")
        or call(sys.executable, "-c", "import torch; print(torch.__path__[0] + '/lib', end='')").decode()
    )
    os.environ["TORCH_LIB"] = os.path.abspath(torch_lib)
    os.environ["LD_LIBRARY_PATH"] = ":".join(filter(None, map(os.environ.get, ["TORCH_LIB", "LD_LIBRARY_PATH"])))

    check: list[str | Path] = [PROJECT / "scripts/gpu-check", "./forklift", "0", "runs", "functions"]
    if not (work / "runs").exists() and not logged(check, work, log):
        raise Failure("the device failed its check")
    for name in ["runs", f"runs/{options.name}"]:
        (work / name).mkdir(exist_ok=True)
    if not (work / "configs").is_symlink():
        (work / "configs").symlink_to(PROJECT / "configs")
    turn = ["--time-limit", f"{max(0, deadline - time.monotonic()):.0f}", "--device", os.environ.get("DEVICE", "cuda")]
    command = ["./forklift", *(options.command or TRAIN), *turn, "--resume", "-o", f"runs/{options.name}"]
    has_trained = logged(command, work, log)
    hand_back(work, options.results)
    if not has_trained:
        raise Failure("training failed")


def unpack(options: argparse.Namespace) -> None:
    parts = sorted(options.results.glob(f"{PARTS}*"))
    if not parts:
        raise Failure(f"{options.results} holds no results of `gpu-check run`")
    # An older saved run must not stay beside the checkpoint that it became.
    if options.runs.exists():
        raise Failure(f"{options.runs} exists; choose another folder")
    extract(b"".join(part.read_bytes() for part in parts), options.runs)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/gpu-check", description=__doc__)
    commands = parser.add_subparsers(required=True)

    packing = commands.add_parser("pack", help="at home: build the program, and pack it with a dataset")
    packing.add_argument("kit", type=Path)
    packing.add_argument("--dataset", type=Path, help="a folder from `forklift dataset --unit function`")
    packing.add_argument("--generate", type=int, default=20000, help="or else, how many functions to generate")
    packing.add_argument("--runs", type=Path, help="a folder from `unpack`, whose runs are to go on")
    packing.add_argument("--program", type=Path, help="a forklift that is built already")
    packing.set_defaults(action=pack)

    running = commands.add_parser("run", help="on the box: train for one turn, by the forklift command after `--`")
    running.add_argument("kit", type=Path)
    running.add_argument("results", type=Path)
    running.add_argument("--seconds", type=int, default=480, help="when to stop training, and start to save")
    running.add_argument("--name", default="x86", help="the run's folder in runs/")
    running.set_defaults(action=run)

    unpacking = commands.add_parser("unpack", help="at home: turn the results into a folder of runs")
    unpacking.add_argument("results", type=Path)
    unpacking.add_argument("runs", type=Path)
    unpacking.set_defaults(action=unpack)

    end = [*sys.argv, "--"].index("--")
    options = parser.parse_args(sys.argv[1:end], argparse.Namespace(command=sys.argv[end + 1 :]))
    try:
        options.action(options)
    except (Failure, OSError, subprocess.CalledProcessError) as cause:
        sys.exit(f"error: {cause}")


if __name__ == "__main__":
    main()
