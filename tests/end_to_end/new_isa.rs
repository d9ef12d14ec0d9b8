//! An ISA that is only a description and an encoder.

use crate::common::{Folder, ISAS, compiler, project_file};

const TRIPLE: &str = "powerpc64le-linux-gnu";

fn description() -> String {
    std::fs::read_to_string(project_file("configs/isa/ppc64le.toml")).unwrap()
}

#[test]
fn the_shipped_encoder_ports_programs() {
    let folder = Folder::new();
    for (program, cc, level, target) in [
        ("switches", "gcc", "-O2", ISAS[0]),
        ("small", "gcc", "-O0", ISAS[1]),
        ("frames", "gcc", "-O2", ISAS[0]),
        ("arguments", "gcc", "-O2", ISAS[2]),
        ("arguments", "clang", "-O1", ISAS[0]),
        ("jumps", "clang", "-O2", ISAS[0]),
    ] {
        let cc = compiler(cc, "powerpc64le");
        folder
            .shell(&format!(
                "{cc} {level} -w -S \"$PROJECT/tests/programs/{program}.c\" -o app.s && {cc} app.s -lm -o original"
            ))
            .ok();
        let expected = folder.shell(&format!("exec qemu-ppc64le -L /usr/{TRIPLE} ./original"));
        assert!(expected.status.is_some() && !expected.stdout.is_empty(), "{expected:?}");
        assert_eq!(folder.port("ppc64le", "app.s", target), expected, "{program} {cc} {level}");
    }
    folder.shell(&format!("{TRIPLE}-gcc -O2 -c \"$PROJECT/tests/programs/switches.c\"")).ok();
    folder.shell("forklift lift switches.o").refused(&["lift its assembly instead"]);
    folder.shell("forklift recompile app.ll --target ppc64le").refused(&["not a target"]);
    folder.write("app.c", "int ioctl(int, unsigned long, ...); int main(void) { return ioctl(0, 0); }");
    folder.shell(&format!("{TRIPLE}-gcc -S app.c && forklift lift app.s")).refused(&["constants that differ"]);
    folder.write("app.s", ".globl main\nmain: addi 2, 3, 5\nmr 3, 2\nblr\n");
    folder.shell("forklift lift --isa ppc64le app.s").refused(&["app.s:2: it uses the TOC pointer"]);
}

#[test]
fn structs_and_floats_cross_to_a_native_library() {
    let folder = Folder::new();
    folder.shell("cp \"$PROJECT\"/tests/library/* . && gcc -O1 caller.c shapes.c -lm -o original").ok();
    folder
        .shell(&format!(
            "{TRIPLE}-gcc -O1 -fsigned-char -S caller.c && forklift lift caller.s --header shapes.h -o app.ll"
        ))
        .ok();
    folder.shell("forklift recompile app.ll --target x86 -o app -- shapes.c").ok();
    assert_eq!(folder.run_on("x86_64", "app"), folder.run_on("x86_64", "original"));
}

#[test]
fn a_check_passes_the_shipped_descriptions_and_names_each_fault() {
    let folder = Folder::new();
    for isa in ISAS.into_iter().chain(["ppc64le"]) {
        let ran = folder.shell(&format!("forklift isa check {isa}"));
        assert_eq!(ran.status, Some(0), "{}", ran.stdout);
    }
    for (from, to, complaint) in [
        ("\"qemu-ppc64le\"", "\"qemu-absent\"", "install qemu-user"),
        ("options = [\"-ppc-asm-full-reg-names\"]", "", "llvm.options"),
        ("names = \"r{14..31}\"", "names = \"r{15..31} r14\"", "should copy one of its registers"),
        ("linkage_bytes = 96", "linkage_bytes = 32", "start 96 bytes above r1"),
        ("widened_floats = true", "", "`abi.widened_floats` should be true"),
        ("preserved = \"r{14..31}", "preserved = \"r{15..31}", "r14 should be in `abi.preserved`"),
        ("type = 50,", "type = 5000,", "relocation type 50"),
        ("'^SO_'", "'^SO_PASS'", "SO_PEERCRED"),
    ] {
        folder.write("new.toml", description().replace(from, to));
        let findings = folder.shell("forklift isa check new.toml").refused(&["needs mending"]).stdout;
        assert!(findings.contains(complaint), "{findings}");
    }
    folder.write("new.toml", description().replace("red_zone", "red_zones"));
    folder.shell("forklift isa check new.toml").refused(&["new.toml", "line", "red_zones"]);
}

#[test]
fn a_description_is_installed_with_its_encoder_and_learns_the_user_s_forms() {
    let folder = Folder::new();
    folder.write("mine.toml", description().replace("name = \"ppc64le\"", "name = \"mine\""));
    folder.write("app.s", ".globl main\nmain: li 3, 0x1234\nrldicl 3, 3, 60, 59\nblr\n");
    folder.write("more.s", "vsumsws 0, 1, 2\n");
    folder.write(
        "mine.hints.toml",
        "format = 1\n[effects]\n\"rldicl x:r0 , x:r1 , k0 , k1\" = \"set r0 i64 and fshl r1 r1 k0 lshr -1 k1\"",
    );
    folder.write("none.jsonl", "");
    folder.shell("forklift lift --isa mine.toml app.s").refused(&["no encoder for mine", "finetune-encoder"]);
    let trained = folder.shell("forklift finetune-encoder --isa ./mine.toml --pairs none.jsonl --from app.s more.s --init-from ppc64le --steps 25");
    assert!(trained.ok().stderr.contains("no effect was found for `vsumsws"));
    folder.shell("rm mine.toml").ok();
    assert!(folder.shell("forklift isa list").ok().stdout.contains("mine "));
    for name in ["decoder", "encoder-x86", "encoder-arm", "encoder-riscv"] {
        folder
            .shell(&format!(
                "cmp data/forklift/isa/mine/{name}.safetensors \"$PROJECT/checkpoints/{name}.safetensors\""
            ))
            .ok();
    }
    folder.shell("forklift lift --isa mine --no-repair app.s -o app.ll && rm -r data && forklift recompile app.ll --target x86").ok();
    assert_eq!(folder.run_on("x86_64", "app").status, Some(3));
}
