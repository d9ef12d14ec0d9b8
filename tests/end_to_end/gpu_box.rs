//! All of training on a GPU box but the GPU: the choice of device, the recipe and the kit.

use crate::common::Folder;

/// Builds a driver whose `cuInit` returns what `STATUS` holds.
const DRIVER: &str = "echo 'int cuInit(unsigned flags) { return atoi(getenv(\"STATUS\")); }' | gcc -include stdlib.h -shared -xc - -o libcuda.so.1";
const EMPTY_LIBRARY: &str = "gcc -shared -xc /dev/null -o";

#[test]
fn a_gpu_that_cannot_be_used_is_an_error_with_its_cause() {
    let folder = Folder::new();
    folder.shell(DRIVER).ok();
    let train = |status: u16, more: &str| {
        folder.shell(&format!(
            "STATUS={status} LD_LIBRARY_PATH=$PWD forklift train --config \"$PROJECT/configs/toy.toml\" --stop-at 1 {more}"
        ))
    };
    // The driver finds no GPU; the user wants none.
    for (status, more) in [(100, ""), (0, "--device cpu")] {
        assert!(train(status, more).ok().stderr.starts_with("training on cpu"));
    }
    train(803, "").refused(&["--device cpu", "CUDA error 803"]);
    folder
        .shell(&format!("{EMPTY_LIBRARY} libgone.so && {EMPTY_LIBRARY} libtorch_cuda.so -Wl,--no-as-needed -L. -lgone"))
        .ok();
    train(0, "").refused(&["--device cpu", "PyTorch sees no CUDA device"]);
    folder.shell("rm libgone.so").ok();
    train(0, "").refused(&["needs a full PyTorch", "libgone.so: cannot open shared object file"]);
}

#[test]
fn one_command_installs_pytorch_makes_a_dataset_and_trains() {
    let folder = Folder::new();
    // A wheel of a few bytes stands in for the gigabytes of the real one.
    folder.write("torch-2.11.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: torch\nVersion: 2.11.0\n");
    folder.write("torch-2.11.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n");
    folder.write("torch-2.11.0.dist-info/RECORD", "");
    folder.shell(&format!("mkdir -p torch/lib && {EMPTY_LIBRARY} torch/lib/libtorch_cuda.so")).ok();
    folder.shell("python3 -m zipfile -c torch-2.11.0-py3-none-any.whl torch torch-2.11.0.dist-info").ok();
    let recipe = |device: &str, more: &str| {
        folder.shell(&format!(
            "PIP_NO_INDEX=1 PIP_FIND_LINKS=$PWD FORKLIFT=forklift N_FUNCTIONS=100 DEVICE={device} \
            CONFIG=\"$PROJECT/configs/function-toy.toml\" \"$PROJECT/scripts/train-gpu\" run {more}"
        ))
    };
    // This complaint comes only once the installed library has been loaded.
    recipe("cuda", "").refused(&["PyTorch sees no CUDA device"]);
    assert!(!folder.path("run").exists());
    recipe("cpu", "--stop-at 3").ok();
    assert!(recipe("cpu", "").ok().stderr.starts_with("resuming on cpu"));
    assert!(folder.path("run/model/function-decoder.safetensors").exists());
}

#[test]
fn a_run_travels_in_the_kit_from_one_machine_to_the_next() {
    const TRAIN: &str = "train --unit function --dataset functions --config configs/function-toy.toml";
    let folder = Folder::new();
    let kit = |machine: &str, arguments: &str| {
        folder.shell(&format!(
            "mkdir -p {machine} && TMPDIR=$PWD/{machine} STEPS=3 DEVICE=cpu TORCH_LIB=\"$PROJECT/.libtorch/lib\" \
            \"$PROJECT/scripts/gpu-check\" {arguments}"
        ))
    };
    folder.shell("forklift dataset --unit function --isa x86 --generate 100 -o functions").ok();
    let pack = "pack kit --program $(command -v forklift) --dataset functions";
    kit("home", pack).ok();
    let printed = kit("first", &format!("run kit out --seconds 0 -- {TRAIN}")).ok().stdout;
    assert!(printed.contains("instructions: loss after 3 steps") && printed.contains("against bf16"), "{printed}");
    assert!(folder.text("out/log.txt") == printed && printed.contains("saved the run"), "{printed}");

    kit("home", "unpack out begun").ok();
    kit("home", "unpack out begun").refused(&["begun exists"]);
    kit("home", &format!("{pack} --runs begun")).ok();
    assert!(kit("second", &format!("run kit out -- {TRAIN}")).ok().stdout.starts_with("resuming on cpu"));
    assert_eq!(folder.shell("ls out").stdout, "log.txt\nruns.tar.gz.0\n");
    kit("home", "unpack out ended").ok();
    folder.shell(&format!("ln -s \"$PROJECT/configs\" . && forklift {TRAIN} --device cpu -o unbroken")).ok();
    folder.shell("cmp ended/x86/function-decoder.safetensors unbroken/function-decoder.safetensors").ok();

    // A run that is too large to hand back leaves the rest to come.
    folder.shell("truncate -s 1G $(echo second/forklift-kit-*/runs/x86)/training.safetensors").ok();
    let ran = kit("second", &format!("run kit out --name other -- {TRAIN} --steps 1")).ok();
    assert!(ran.stderr.contains("x86/training.safetensors is too large"), "{}", ran.stderr);
    folder.shell("tar -tf out/runs.tar.gz.0 other/function-decoder.safetensors").ok();
}
