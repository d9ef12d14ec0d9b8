//! Datasets, training and evaluation of the function unit.

use std::collections::BTreeSet;

use crate::common::Folder;
use crate::training::losses;
use serde_json::Value;

const TOY: &str = "--unit function --dataset set --config \"$PROJECT/configs/function-toy.toml\" --device cpu";

fn rows(folder: &Folder, files: &str) -> Vec<Value> {
    folder
        .shell(&format!("zstd -dc {files}"))
        .ok()
        .stdout
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn sources(rows: &[Value]) -> BTreeSet<String> {
    rows.iter().map(|row| row["source"].as_str().unwrap().into()).collect()
}

fn with_dataset(arguments: &str) -> Folder {
    let folder = Folder::new();
    folder.shell(&format!("forklift dataset --unit function -o set {arguments}")).ok();
    folder
}

#[test]
fn every_kind_of_source_gives_rows_and_no_twin_of_a_test_is_trained_on() {
    let folder = Folder::new();
    folder.write("package/include/lib/sizes.h", "#define FACTOR 1000");
    folder.write(
        "package/a.c",
        "#include <lib/sizes.h>\nstatic int scale(int x) { return x * FACTOR; }\nint broken(void) { return unknown; }",
    );
    folder.write("built/b.c", "int shift(int x) { return x << SHIFT; }");
    folder.write(
        "compile_commands.json",
        r#"[{"directory": "built", "file": "b.c", "command": "cc -D 'SHIFT=(2 + 3)' -c b.c"}]"#,
    );
    let exebench = |function| format!(r#"{{"text": {{"func_def": "{function}", "synth_deps": "typedef long T;"}}}}"#);
    folder.write(
        "exebench.jsonl",
        [exebench("T get(T *p) { return p[70]; }"), exebench("T flip(T x) { return x ^ 77; }")].join("\n"),
    );
    folder.write("suite.jsonl", r#"{"c_func": "long func0(long y) { return y ^ 99; }"}"#);
    let dataset = "forklift dataset --unit function --isa x86 --reads assembly --generate 0 --variants 10 -o set";
    folder.shell(&format!("{dataset} package compile_commands.json exebench.jsonl --hold-out suite.jsonl")).ok();

    let (trained, held_out) = (rows(&folder, "set/x86/train-*"), rows(&folder, "set/x86/held-out*"));
    let targets: BTreeSet<&str> = trained.iter().map(|row| row["target"].as_str().unwrap()).collect();
    for target in ["a0 i32 k0 mul ret", "a0 i32 5 shl ret", "a0 ptr k0 at load.i64 ret"] {
        assert!(targets.contains(target), "{target} is not in {targets:?}");
    }
    assert!(targets.iter().all(|target| !target.contains("xor")), "{targets:?}");
    assert!(sources(&trained).len() == trained.len() && sources(&trained).is_disjoint(&sources(&held_out)));

    folder.shell(dataset).refused(&["already holds a dataset"]);
    folder.write("bad.jsonl", "\n{\"code\": 1}");
    folder.shell("forklift dataset --unit function bad.jsonl -o other").refused(&["bad.jsonl:2", "func_def"]);
    folder.shell("forklift train --unit function --dataset other -o out").refused(&["no finished dataset"]);
}

#[test]
fn a_draft_gives_a_row_only_if_its_source_is_an_improvement() {
    let folder = Folder::new();
    folder.write("sum.c", "int sum(int *v, int n) { int s = 0; for (int i = 0; i < n; i++) s += v[i]; return s; }");
    folder.shell("forklift dataset --unit function --isa x86 --generate 0 --variants 10 -o set sum.c").ok();
    let trained = rows(&folder, "set/x86/train-*");
    let words = |row: &Value, field: &str| row[field].as_str().unwrap().split(' ').count();
    assert!(sources(&trained).iter().any(|draft| draft.contains("v4i32")), "{trained:?}");
    for row in trained {
        assert!(row["reads"] == "drafts" && words(&row, "target") < words(&row, "source"), "{row}");
    }
}

#[test]
fn a_released_dataset_trains_a_model_that_reads_assembly() {
    let folder = with_dataset("--isa x86 --reads assembly --generate 100");
    let as_released = r#"s/"format":2/"format":1/; s/"reads":"assembly",//"#;
    folder
        .shell(&format!(
            "for file in set/x86/*; do zstd -dc $file | sed '{as_released}' | zstd >old && mv old $file; done"
        ))
        .ok();
    assert!(rows(&folder, "set/x86/*").iter().all(|row| row["format"] == 1 && row["reads"].is_null()));
    folder.shell(&format!("forklift train {TOY} -o new")).ok();
    folder.shell("forklift eval --unit function --dataset set --isa x86 --sample 2").ok();
    let finetune = |model: &str| {
        let config = "--config \"$PROJECT/configs/function-assembly.toml\"";
        folder.shell(&format!(
            "forklift finetune-encoder --unit function --dataset set {config} --isa x86 --steps 1 {model}"
        ))
    };
    finetune("--model \"$PROJECT/tests/formats/function-checkpoint-1\"").ok();
    finetune("").refused(&["the dataset holds assembly, and the model reads drafts", "--reads drafts"]);
}

#[test]
fn a_merge_that_was_cut_short_begins_again() {
    let (folder, dataset) =
        (Folder::new(), "forklift dataset --unit function --isa x86 --isa arm --generate 40 -o set");
    // The second ISA's merge cannot write its file.
    folder
        .shell(&format!("mkdir -p set/arm/train-00000.jsonl.zst/taken && {dataset}"))
        .refused(&["set/arm/train-00000"]);
    assert!(folder.path("set/x86/held-out.jsonl.zst").exists());
    folder.shell(&format!("rm -r set/arm/train-00000.jsonl.zst && {dataset}")).ok();
    assert!(!rows(&folder, "set/arm/train-*").is_empty());
    folder.shell("! ls set/*/part-*").ok();
}

#[test]
fn an_evaluation_set_is_held_out_in_every_build() {
    let folder = Folder::new();
    let sum = "int sum(int *v, int n) { int s = 0; for (int i = 0; i < n; i++) s += v[i]; return s; }";
    folder.write("sum.c", sum);
    folder.shell("forklift dataset --unit function --isa x86 --generate 0 --variants 1 --hold-out sum.c -o set").ok();
    let levels =
        BTreeSet::from_iter(rows(&folder, "set/x86/held-out*").iter().map(|row| row["recipe"]["level"].to_string()));
    assert!(levels.len() >= 3, "{levels:?}");
}

#[test]
fn shards_add_up_to_the_whole() {
    let folder = with_dataset("--isa riscv --generate 300");
    let shard =
        |index| format!("forklift dataset --unit function -o shared --isa riscv --generate 300 --shard {index}/2");
    assert!(folder.shell(&shard(1)).ok().stderr.contains("the last shard"));
    folder.shell(&format!("{} --seed 1", shard(0))).refused(&["shared/riscv/part-1-of-2", "other sources or options"]);
    folder.shell(&shard(0)).ok();
    let [whole, joined] = ["set", "shared"].map(|name| sources(&rows(&folder, &format!("{name}/riscv/*"))));
    assert!(whole.len() > 100 && whole == joined);
}

#[test]
fn training_resumes_exactly_and_finetuning_leaves_the_decoder() {
    let folder = with_dataset("--isa x86 --isa arm --generate 200");
    let log = folder.shell(&format!("forklift train {TOY} -o unbroken")).ok().stderr;
    assert!(losses(&log).last() < losses(&log).first(), "{log}");
    folder
        .shell(&format!("forklift train {TOY} -o broken --stop-at 17 && forklift train {TOY} -o broken --resume"))
        .ok();
    folder.shell(&format!("forklift finetune-encoder {TOY} --isa arm --model unbroken --init-from x86 -o tuned")).ok();
    for (run, name) in
        [("broken", "decoder"), ("broken", "encoder-x86"), ("tuned", "decoder"), ("tuned", "encoder-x86")]
    {
        let bytes = |run| folder.read(&format!("{run}/function-{name}.safetensors"));
        assert!(bytes(run) == bytes("unbroken"), "{name} of {run} differs");
    }
    assert!(folder.path("tuned/function-encoder-arm.safetensors").exists());

    let warm = folder.shell(&format!("forklift train {TOY} --warm-start tuned -o warm")).ok().stderr;
    assert!(losses(&warm).first() < losses(&log).last(), "{warm}");
    let finetune =
        |more| folder.shell(&format!("forklift finetune-encoder {TOY} --isa arm --model warm --steps 2 {more}"));
    let [plain, copied, warm] = ["-o plain", "--init-from x86 -o copied", "--warm-start tuned -o again"]
        .map(|more| losses(&finetune(more).ok().stderr));
    assert!(plain == copied && plain != warm, "{plain:?}, {copied:?} and {warm:?}");
    folder.shell("sed s/5e-3/0.5/ \"$PROJECT/configs/function-toy.toml\" >reckless.toml").ok();
    for (more, verdict) in [
        ("--config reckless.toml -o raw", "is worse than the one in use"),
        ("--model raw --warm-start \"$PROJECT/checkpoints\"", "is better than the one in use"),
    ] {
        let log = folder
            .shell(&format!("forklift finetune-encoder --unit function --dataset set --isa arm --steps 1 {more}"))
            .ok()
            .stderr;
        assert!(log.contains(verdict) && log.contains("held-out functions, it writes"), "{log}");
    }
    finetune("--warm-start unbroken").refused(&["no encoder for arm"]);
    finetune("--warm-start \"$PROJECT/checkpoints\"").refused(&["not of the decoder's size"]);
    folder.shell("cat unbroken/events.out.tfevents.* >events && grep -q exact/held-out events && grep -q 'tokens per second' events").ok();
    folder
        .shell("forklift train --config \"$PROJECT/configs/function-toy.toml\"")
        .refused(&["its `unit` is not the one that --unit names"]);
}

#[cfg(feature = "mpi")]
#[test]
fn two_ranks_match_one_with_twice_the_batch() {
    let folder = with_dataset("--isa x86 --generate 200");
    let weights = |file: &str| {
        let all = tch::Tensor::read_safetensors(folder.path(file))
            .unwrap()
            .into_iter()
            .filter(|(name, _)| name.starts_with("value."));
        let all: std::collections::BTreeMap<_, _> = all.map(|(name, tensor)| (name, tensor.flatten(0, -1))).collect();
        tch::Tensor::cat(&all.values().collect::<Vec<_>>(), 0)
    };
    for (config, unit) in [("function-toy", "--unit function --dataset set"), ("toy", "")] {
        let original = std::fs::read_to_string(crate::common::project_file(&format!("configs/{config}.toml"))).unwrap();
        folder.write("single.toml", &original);
        folder.write(
            "double.toml",
            original
                .replace("batch = 16", "batch = 32")
                .replace("batch = 8", "batch = 16")
                .replace("batch = 4", "batch = 8"),
        );
        let train = |run: &str, launcher: &str, batch: &str| {
            folder.shell(&format!("HOME=$PWD {launcher} forklift train {unit} --config {batch}.toml --device cpu --stop-at 10 -o {config}-{run}")).ok();
            weights(&format!("{config}-{run}/training.safetensors"))
        };
        let two = train("two", "mpirun --allow-run-as-root --oversubscribe --mca btl self,vader -np 2", "single");
        let distance = |other: tch::Tensor| (other - &two).abs().mean(None).double_value(&[]);
        let (doubled, alone) = (distance(train("doubled", "", "double")), distance(train("alone", "", "single")));
        assert!(doubled < alone / 100.0, "{config}: {doubled} against {alone}");
    }
}

#[test]
fn the_shipped_model_is_measured_on_held_out_functions() {
    let folder = with_dataset("--isa arm --generate 600 --templates plain,loops --seed 7");
    let eval =
        "forklift eval --unit function --dataset set --isa arm --origin generated --sample 12 --faults 2 --json -";
    let json = folder.shell(eval).ok().stdout;
    let results: Value = serde_json::from_str(&json).unwrap();
    let count = |measure: &str| results["groups"][0][measure]["right"].as_u64().unwrap();
    assert_eq!(results["groups"][0]["origin"], "generated");
    assert!(count("top_1") <= count("top_5") && count("top_5") <= count("top_5_with_sketch"));
    assert!(count("shorter") >= 3 && count("truth_accepted") >= 5, "{}", results["groups"][0]);
    let faults = &results["faults_in_loops"];
    assert!(faults["of"].as_u64() >= Some(6) && faults["right"] == faults["of"], "{faults}");
}

#[test]
fn true_ir_with_locals_and_structs_is_accepted_and_faults_in_it_are_not() {
    let folder = with_dataset("--isa arm --generate 0 --variants 3 --hold-out \"$PROJECT/tests/library/in_memory.c\"");
    let json = folder.shell("forklift eval --unit function --dataset set --isa arm --faults 4 --json -").ok().stdout;
    let results: Value = serde_json::from_str(&json).unwrap();
    let functions = results["sets"][0]["functions"].as_array().unwrap().iter();
    let accepted = functions
        .filter(|found| found["truth_rejected"].is_null())
        .map(|found| found["name"].as_str().unwrap().trim_end_matches("_alone"));
    let expected = ["built", "out_parameter", "passed_on", "summed", "taken_apart", "two_locals"];
    assert_eq!(BTreeSet::from_iter(accepted), expected.into());
    assert!(results["faults"]["of"].as_u64() > Some(20) && results["faults"]["right"] == results["faults"]["of"]);
}
