//! Training, and the promises made about the weights.

use crate::common::{Folder, project_file};

const TOY: &str = "--config \"$PROJECT/configs/toy.toml\" --device cpu";
const FILES: [&str; 7] =
    ["decoder", "encoder-x86", "encoder-arm", "encoder-riscv", "trust-x86", "trust-arm", "trust-riscv"];

fn shipped(name: &str) -> Vec<u8> {
    std::fs::read(project_file(&format!("checkpoints/{name}.safetensors"))).unwrap()
}

/// At each validation. How many other lines there are depends on the clock.
pub fn losses(log: &str) -> Vec<f32> {
    assert!(log.contains(" exact,"), "{log}");
    let loss = |line: &str| line.split_once("loss ").unwrap().1.split(',').next().unwrap().parse().unwrap();
    log.lines().filter(|line| line.contains(" exact,")).map(loss).collect()
}

#[test]
fn a_resumed_run_equals_an_unbroken_one() {
    let folder = Folder::new();
    let log = folder.shell(&format!("forklift train {TOY} -o unbroken")).ok().stderr;
    let losses = losses(&log);
    // The first of the three is too low, since a form counts for little until it is drawn.
    assert!(losses[2] < losses[1], "{log}");

    folder.shell(&format!("forklift train {TOY} -o broken --stop-at 27")).ok();
    assert!(!folder.path("broken/decoder.safetensors").exists());
    folder.shell(&format!("forklift train {TOY} -o broken")).refused(&["holds an unfinished run; add --resume"]);
    folder.shell(&format!("forklift train {TOY} -o broken --resume --steps 70")).refused(&["other settings"]);
    folder.shell(&format!("forklift train {TOY} -o broken --resume")).ok();
    for name in ["decoder", "encoder-riscv", "trust-riscv"] {
        let bytes = |run| folder.read(&format!("{run}/{name}.safetensors"));
        assert!(bytes("broken") == bytes("unbroken"), "{name} differs");
    }
}

#[test]
fn a_signal_saves_the_run_and_a_bare_resume_finds_it() {
    let folder = Folder::new();
    let run = |number: u8| format!("data/forklift/models/riscv-{number}");
    let state = |number| format!("{}/training.safetensors", run(number));
    let start = |verb, number| format!("{verb} on cpu, in {}\n", folder.path(&run(number)).display());
    for (number, signal, steps) in [(1, libc::SIGINT, 100_000), (2, libc::SIGTERM, 200_000)] {
        let ran = folder.shell(&format!(
            "env --default-signal forklift train {TOY} --steps {steps} &
            until [ -d {} ]; do kill -0 $! || exit; sleep 0.02; done; kill -{signal} $!; wait $!",
            run(number)
        ));
        assert_eq!(ran.status, Some(128 + signal), "{}", ran.stderr);
        assert!(ran.stderr.starts_with(&start("training", number)) && ran.stderr.contains("saved the run"), "{ran:?}");
    }
    // It takes the latest run, or the latest that has the settings given.
    for (number, more) in [(2, ""), (1, "--steps 100000")] {
        let before = folder.read(&state(number));
        let log = folder.shell(&format!("forklift train {TOY} --resume --time-limit 0 {more}")).ok().stderr;
        assert!(log.starts_with(&start("resuming", number)) && log.contains(&format!("/{number}00000 ")), "{log}");
        assert!(folder.read(&state(number)) != before);
    }

    let mut bytes = folder.read(&state(1));
    *bytes.last_mut().unwrap() ^= 1;
    folder.write(&state(1), bytes);
    folder.shell(&format!("forklift train {TOY} --resume")).refused(&[&state(1), "its checksum does not match"]);
}

#[test]
fn a_run_of_format_1_still_resumes() {
    let folder = Folder::new();
    folder.shell("cp \"$PROJECT\"/tests/formats/run-1/* . && zstd -d training.safetensors.zst").ok();
    let ran = folder.shell("forklift train --config config.toml --pairs pairs.jsonl -o . --resume --time-limit 0").ok();
    assert!(ran.stderr.contains("step 6/12"), "{}", ran.stderr);
}

#[test]
fn a_run_against_the_released_decoder_ends_with_it() {
    let folder = Folder::new();
    let (finetune, released) = ("forklift finetune-encoder --isa riscv -o run", "\"$PROJECT/checkpoints/released\"");
    folder
        .shell(&format!("{finetune} --model {released} --pairs {released}/pairs/riscv.jsonl.zst --steps 2 --stop-at 1"))
        .ok();
    let log =
        folder.shell(&format!("PATH= $(command -v forklift) {} --resume", &finetune["forklift ".len()..])).ok().stderr;
    assert!(log.contains("step 2/2") && !log.contains("other forms"), "{log}");
    assert!(folder.read("run/decoder.safetensors") == shipped("released/decoder"));
}

#[test]
fn finetuning_changes_one_encoder_and_nothing_else() {
    let folder = Folder::new();
    // With nothing on the path, no compiler or emulator can be at work.
    let log = folder.shell("PATH= $(command -v forklift) finetune-encoder --isa riscv --steps 3").ok().stderr;
    assert!(log.contains("warning: the new encoder is worse") && !log.contains("use it with"), "{log}");
    for name in FILES {
        let written = folder.read(&format!("data/forklift/models/riscv-1/{name}.safetensors"));
        assert_eq!(written == shipped(name), !name.ends_with("riscv"), "{name}");
    }
    folder.shell("PATH= $(command -v forklift) finetune-encoder --isa riscv --steps 1").ok();
    assert!(folder.path("data/forklift/models/riscv-2/decoder.safetensors").exists());
    folder
        .shell("forklift finetune-encoder --isa riscv -o \"$PROJECT/checkpoints\"")
        .refused(&["already holds a checkpoint"]);
}

#[test]
fn a_worse_encoder_is_installed_only_on_request() {
    let folder = Folder::new();
    folder.shell("cp \"$PROJECT/configs/isa/ppc64le.toml\" . && zstd -dc \"$PROJECT/checkpoints/pairs/ppc64le.jsonl.zst\" | sed -n 1~4p >pairs.jsonl").ok();
    for (more, is_installed) in [("", false), ("--install-worse", true)] {
        let finetune = "forklift finetune-encoder --isa ./ppc64le.toml --pairs pairs.jsonl --steps 1";
        let log = folder.shell(&format!("{finetune} {more}")).ok().stderr;
        assert!(log.contains("is worse than the one in use"), "{log}");
        assert_eq!(log.contains("was not installed"), !is_installed, "{log}");
        assert_eq!(folder.path("data/forklift/isa/ppc64le").exists(), is_installed);
    }
}

/// Starts a long run that never validates, and stops it after its first line of progress.
fn while_training(launcher: &str, commands: &str) -> String {
    let folder = Folder::new();
    let script = format!(
        "sed 's/^save_every.*/save_every = 9999999/' \"$PROJECT/configs/toy.toml\" >long.toml; : >log
        HOME=$PWD {launcher} sh -c 'echo $$ >pid; exec forklift train --config long.toml --device cpu --steps 9999999 --time-limit 60 2>log' &
        until grep -q ^step log; do kill -0 $! || exit; sleep 0.1; done
        {commands}; kill $(cat pid); wait"
    );
    folder.shell(&script).ok().stdout
}

#[test]
fn a_log_shows_progress_between_validations() {
    let log = while_training("", "cat log");
    let line = regex::Regex::new(r"(?m)^step \d+/9999999 on cpu: loss [\d.]+, [1-9]\d* tokens/s, .* left$").unwrap();
    assert!(line.is_match(&log), "{log}");
}

#[test]
fn mpirun_binds_to_a_core_only_if_asked() {
    let n_cores = |options: &str| {
        let launcher = format!("mpirun --allow-run-as-root -np 1 {options}");
        let masks =
            while_training(&launcher, "grep -h Cpus_allowed: /proc/$(cat pid)/task/*/status | sort -u | cut -f 2");
        assert_eq!(masks.lines().count(), 1, "the threads differ: {masks}");
        masks.chars().filter_map(|digit| digit.to_digit(16)).map(u32::count_ones).sum::<u32>() as usize
    };
    assert!(n_cores("") >= std::thread::available_parallelism().unwrap().get());
    assert_eq!(n_cores("--bind-to hwthread"), 1);
}

#[cfg(feature = "mpi")]
#[test]
fn processes_that_mpi_did_not_join_do_not_train() {
    Folder::new()
        .shell(&format!("HOME=$PWD OMPI_MCA_btl=self SLURM_STEP_NUM_TASKS=2 forklift train {TOY} -o run"))
        .refused(&["SLURM_STEP_NUM_TASKS says that 2 processes were started, but MPI joined 1"]);
}

#[cfg(feature = "mpi")]
#[test]
fn only_the_leader_makes_labels() {
    let folder = Folder::new();
    folder.write("f.s", ".globl f\nf:\nadd a0, a1, a2\nret\n");
    folder.write("none.jsonl", "");
    // The second process has neither the code nor the tools to label it.
    let finetune =
        "$(command -v forklift) finetune-encoder --isa riscv --pairs none.jsonl --steps 1 --device cpu -o run";
    let launcher = "HOME=$PWD mpirun --allow-run-as-root --oversubscribe --mca btl self,vader";
    folder.shell(&format!("{launcher} -np 1 {finetune} --from f.s : -np 1 env PATH= {finetune} --from absent.s")).ok();
    assert!(folder.text("run/pairs.jsonl").contains("add "));
}

#[test]
fn bad_training_input_is_named() {
    let folder = Folder::new();
    let pair = |format, effect| {
        format!(r#"{{"format":{format},"isa":"riscv","form":"nop","example":"nop","count":1,"effect":"{effect}"}}"#)
    };
    folder.write("typo.jsonl", format!("{}\n{}\n", pair(1, ""), pair(1, "set r0 i32 fadd r1 r2")));
    folder.write("newer.jsonl", pair(2, ""));
    folder.write("riscv.jsonl", pair(1, ""));
    folder.write("empty.jsonl", "");
    folder.write("bad.toml", "format = 1\nsteps = ");
    folder.write("damaged/decoder.safetensors", &shipped("decoder")[..5000]);
    for (arguments, complaint) in [
        ("train --isa riscv --pairs typo.jsonl", "typo.jsonl:2: `fadd` cannot stand"),
        ("train --isa riscv --pairs newer.jsonl", "newer forklift"),
        ("train --isa arm --pairs riscv.jsonl", "not for arm"),
        ("train --pairs empty.jsonl", "no checked pairs"),
        ("train --config bad.toml", "bad.toml: TOML parse error at line 2"),
        ("train --device abacus", "unknown device"),
        ("train --device cuda:99", "CUDA"),
        ("finetune-encoder --isa arm --model damaged", "it is damaged"),
    ] {
        folder.shell(&format!("forklift {arguments} -o out")).refused(&[complaint]);
        assert!(!folder.path("out").exists());
    }
}

#[cfg(feature = "llvm")]
#[test]
fn scrambled_weights_lift_nothing() {
    use rand::SeedableRng;
    use rand::seq::SliceRandom;
    use sha2::{Digest, Sha256};

    let hex = |bytes: &[u8]| hex::encode(Sha256::digest(bytes));
    // Shuffles the numbers, and leaves a well-formed file that names the scrambled decoder.
    let scrambled = |name: &str, decoder: &[u8]| {
        let mut bytes = shipped(name);
        let header_end = 8 + u64::from_le_bytes(bytes[..8].try_into().unwrap()) as usize;
        let header = String::from_utf8_lossy(&bytes[8..header_end]).replace(&hex(&shipped("decoder")), &hex(decoder));
        bytes[8..header_end].copy_from_slice(header.as_bytes());
        bytes[header_end..].as_chunks_mut::<2>().0.shuffle(&mut rand::rngs::SmallRng::seed_from_u64(0));
        // A file of format 1 has no checksum to put right.
        if let Some((before, _)) = header.split_once(r#"crc32c\":\""#) {
            let digits = before.len() + 19..before.len() + 27;
            bytes[digits.clone()].fill(b'0');
            let sum = format!("{:08x}", crc32c::crc32c(&bytes));
            bytes[digits].copy_from_slice(sum.as_bytes());
        }
        bytes
    };
    let folder = Folder::new();
    let decoder = scrambled("decoder", &[]);
    folder.write("scrambled/decoder.safetensors", &decoder);
    for (isa, body) in [
        ("x86", ["add %esi, %edi", "mov 8(%rdi), %rax", "mulsd %xmm1, %xmm0"]),
        ("arm", ["add w0, w0, w1", "ldr x0, [x0, #8]", "fmul d0, d0, d1"]),
        ("riscv", ["addw a0, a0, a1", "ld a0, 8(a0)", "fmul.d fa0, fa0, fa1"]),
    ] {
        folder.write(&format!("scrambled/encoder-{isa}.safetensors"), scrambled(&format!("encoder-{isa}"), &decoder));
        folder.write("f.s", format!(".globl f\nf:\n{}\nret\n", body.join("\n")));
        let lift = |more| folder.shell(&format!("forklift lift --isa {isa} --no-cache f.s -o f.ll {more}"));
        let refusal = |line| format!("f.s:{line}: none of the model's translations passed the check");
        lift("--no-repair --model scrambled").refused(&[&refusal(3), &refusal(4), &refusal(5)]);
        assert!(lift("--no-repair").ok().stderr.contains("3 forms: the model got 3 right first time"));
        assert!(lift("--model scrambled").ok().stderr.contains("the model got 0 right first time and 0 later"));
    }
}
