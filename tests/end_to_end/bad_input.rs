//! Files of the wrong kind, hostile files, and a machine that lacks something.

use crate::common::Folder;

#[test]
fn each_foreign_file_is_named_with_what_to_do() {
    let folder = Folder::new();
    folder.write(
        "a.c",
        "int g(int);\nint f(int x) { return g(x) + 1; }\nint main(void) { return 0; }\nint g(int x) { return x; }\n",
    );
    folder.write("nasm.s", "section .text\nglobal f\nf: mov rax, 1\nret\n");
    folder.write("leaf32.s", ".globl f\nf: movl 4(%esp), %eax\nret\n");
    folder.write("blank.s", "\n");
    let clang = |target: &str, mode: &str| format!("clang-19 --target={target} {mode} a.c -o in");
    for (make, isa, complaint) in [
        (clang("aarch64-linux-gnu", "-S"), "--isa riscv", "use --isa arm"),
        (clang("aarch64-linux-gnu", "-c"), "--isa x86", "use --isa arm"),
        (clang("armv7-linux-gnueabihf", "-S"), "--isa arm", "32-bit ARM"),
        (clang("i686-linux-gnu", "-S"), "", "32-bit x86"),
        (clang("riscv32-linux-gnu", "-S"), "", "32-bit RISC-V"),
        ("cp leaf32.s in".into(), "", "in:2: this is 32-bit x86"),
        (clang("i686-linux-gnu", "-c"), "", "32-bit ELF file"),
        (clang("arm64-apple-macos", "-S"), "", "Mach-O assembly"),
        (clang("x86_64-apple-macos", "-c"), "", "Mach-O file"),
        (clang("x86_64-windows-msvc", "-S"), "--isa x86", "Windows assembly"),
        (clang("x86_64-windows-msvc", "-c"), "", "Windows program or object"),
        (clang("x86_64-linux-gnu", "-S -emit-llvm"), "", "LLVM IR already"),
        ("cp nasm.s in".into(), "", "nasm -f elf64"),
        ("gcc -c a.c && objdump -d a.o >in".into(), "--isa x86", "objdump listing"),
        ("gcc -flto -c a.c -o in".into(), "", "without -flto"),
        ("gcc -c a.c && head -c 300 a.o >in".into(), "", "in:1: its object code is damaged"),
        ("gcc a.c -o in".into(), "blank.s", "lift it by itself"),
        ("cp a.c in".into(), "", "in:1: this is C source"),
        ("cp blank.s in".into(), "", "in:1: there is no code"),
    ] {
        folder.shell(&make).ok();
        let stderr = folder.shell(&format!("forklift lift {isa} in -o out.ll")).refused(&[complaint]).stderr;
        assert_eq!(stderr.matches("error: ").count(), 1, "{stderr}");
    }
    assert!(!folder.path("out.ll").exists());
}

#[test]
fn a_missing_tool_or_sysroot_names_its_package() {
    let folder = Folder::new();
    folder.shell("mkdir bin && cp \"$PROJECT/examples/app.s\" . && cd bin && for tool in forklift clang-19 aarch64-linux-gnu-as aarch64-linux-gnu-gcc; do ln -s $(command -v $tool); done").ok();
    folder
        .shell("PATH=$PWD/bin forklift lift --isa arm app.s")
        .refused(&["qemu-aarch64 is not installed", "install qemu-user"]);
    let doctor = folder.shell("PATH=$PWD/bin forklift doctor").refused(&["something is missing"]).stdout;
    assert!(
        doctor.contains("install gcc-riscv64-linux-gnu") && doctor.contains("install binutils-x86-64-linux-gnu"),
        "{doctor}"
    );
    assert!(!folder.shell("forklift doctor").ok().stdout.contains("FAILED"));

    folder.shell("rm bin/aarch64-linux-gnu-gcc && printf '#!/bin/sh\\nexec %s -nostdinc \"$@\"' $(command -v aarch64-linux-gnu-gcc) >bin/aarch64-linux-gnu-gcc && chmod +x bin/*gcc").ok();
    folder
        .shell("PATH=$PWD/bin:$PATH XDG_CACHE_HOME=$PWD/cache forklift lift app.s")
        .refused(&["install libc6-dev-arm64-cross"]);
}

#[test]
fn what_expands_too_far_is_refused() {
    let folder = Folder::new();
    for (text, complaint) in [
        (".data\n.zero 10000000000", "in.s:2: it expands too far"),
        (".bss\n.zero 10000000000", "in.s:2: the data is past the limit"),
        ("nop\n.rept 2000000000\nnop\n.endr", "in.s:2: it expands too far"),
        ("nop\n.fill 9000000, 1, 0x90", "in.s:2: the code is past the limit"),
        (".macro again\nagain\n.endm\nagain", "macros nested too deeply"),
        (".include \"in.s\"", "32 nested includes"),
        (".include \"in.s\"\n.include \"in.s\"", "past the limit of 10000 files"),
        (".globl f\nf: .fill 260000, 1, 0x90\nret", "in.s:2: this function is past the limit"),
    ] {
        folder.write("in.s", text);
        folder.shell("forklift lift --isa x86 in.s").refused(&[complaint]);
    }
    folder.shell("forklift lift --isa x86 /dev/zero").refused(&["past the limit of 128 MiB"]);
}

#[test]
fn what_the_preprocessor_includes_counts_against_the_limits() {
    let folder = Folder::new();
    folder.write("empty.h", "");
    folder.write("large.h", format!("/*{}*/\n", " ".repeat(1 << 20)));
    folder.write("long.h", "\n".repeat(100_000));
    (0..33).for_each(|depth| folder.write(&format!("{depth}.h"), format!("#include \"{}.h\"\n", depth + 1)));
    folder.write("33.h", "");
    let lift = |text: String| {
        folder.write("in.S", text + ".data\n.byte 1\n");
        folder.shell("forklift lift --isa x86 in.S")
    };
    let repeated = |name: &str, count| format!("#include \"{name}\"\n").repeat(count);
    let past = |line: usize| format!("in.S:{line}: what is included is past the limit");
    lift(repeated("empty.h", 10_000) + ".include \"empty.h\"\n").refused(&[&past(10_001)]);
    lift(repeated("large.h", 128)).refused(&[&past(128)]);
    lift(repeated("long.h", 100)).refused(&[&past(100)]);
    lift(repeated("1.h", 1)).refused(&["in.S:1: it is past the limit of 32 nested includes"]);
    lift(repeated("2.h", 2)).ok();
}

#[test]
fn input_reads_only_from_its_own_folder() {
    let folder = Folder::new();
    folder.write("private/secret", "#error hunter2\n");
    folder.write("private/quiet.h", ".ascii \"hunter2\"\n");
    folder.shell("mkdir in && ln -s ../private/secret in/link").ok();
    let secret = folder.path("private/secret").display().to_string();
    let (absent, hidden, outside) = ("there is no file", "must start a line", "a file outside the input's folder");
    for (name, text, cause) in [
        ("a.s", ".incbin \"../private/secret\"".to_owned(), absent),
        ("a.s", format!(".include \"{secret}\""), absent),
        ("a.s", ".incbin \"link\"".into(), absent),
        ("a.s", format!(".byte 1; .INCBIN \"{secret}\""), hidden),
        ("a.s", format!(".irp rest, bin\n.inc\\rest \"{secret}\"\n.endr"), hidden),
        ("a.S", format!(".byte\n#embed \"{secret}\""), "a.S:3: `#embed` is not supported"),
        ("a.S", "#include \"../private/secret\"".into(), outside),
        ("a.S", "#include \"../private/quiet.h\"".into(), outside),
    ] {
        folder.write(&format!("in/{name}"), format!(".data\n{text}\n"));
        let ran = folder.shell(&format!("forklift lift --isa x86 in/{name}")).refused(&[&format!("in/{name}:"), cause]);
        assert!(!ran.stderr.contains("hunter2"), "{}", ran.stderr);
    }
    assert!(folder.shell("forklift lift --isa x86 in/a.S -I private").ok().stdout.contains("hunter2"));
}

#[test]
fn hostile_names_stay_names() {
    let folder = Folder::new();
    let names = [
        "x() { unreachable }",
        "-Wl,-o,elsewhere",
        "$(touch run)",
        "llvm.trap",
        "forklift_registers",
        "%0",
        "é\u{1b}[2J",
    ];
    let calls: String = names.iter().map(|name| format!("call \"{name}\"\n")).collect();
    let bodies: String = names.iter().map(|name| format!(".globl \"{name}\"\n\"{name}\": inc %eax\nret\n")).collect();
    folder.write(
        "-o.s",
        format!(".globl main\nmain: xor %eax, %eax\n{calls}ret\n{bodies}.section \"a;b\", \"aw\"\n.quad main"),
    );
    folder
        .shell("forklift lift --isa x86 -g -o app.ll -- -o.s && forklift recompile app.ll --target arm -O0 -o app")
        .ok();
    assert_eq!(folder.run_on("aarch64", "app").status, Some(names.len() as i32));
    assert_eq!(folder.shell("LC_ALL=C ls").stdout, "-o.s\napp\napp.ll\n");
}

#[test]
fn a_failed_write_or_a_second_run_damages_nothing() {
    let folder = Folder::new();
    folder.write("app.ll", "precious");
    folder.write("app.s", ".globl main\nmain: ret\n.data\n.fill 40000, 1, 1");
    folder.shell("forklift lift --isa x86 app.s -o warm.ll").ok();
    // The object fits in this many blocks, and the module does not. The signal kills, unless it is ignored.
    folder
        .shell("trap '' XFSZ; ulimit -Sf 160; forklift lift --isa x86 app.s -o app.ll")
        .refused(&["cannot write app.ll"]);
    let killed = folder.shell("ulimit -Sf 160; forklift lift --isa x86 app.s -o app.ll; echo $?; ls -A").stdout;
    assert_eq!(killed, format!("{}\napp.ll\napp.s\nwarm.ll\n", 128 + libc::SIGXFSZ));
    assert_eq!(folder.text("app.ll"), "precious");
    folder.shell("forklift lift --isa x86 app.s -o /dev/full").refused(&["No space left"]);
    folder
        .shell("mkdir run && flock run forklift train --config \"$PROJECT/configs/toy.toml\" -o run")
        .refused(&["another run is writing"]);
}

#[test]
fn a_damaged_or_newer_checkpoint_is_named() {
    let folder = Folder::new();
    let decoder = std::fs::read(crate::common::project_file("checkpoints/decoder.safetensors")).unwrap();
    let header = br#"{"__metadata__":{"forklift":"{\"format\":9}"}}"#;
    let newer = [&(header.len() as u64).to_le_bytes()[..], header].concat();
    folder.shell("cp -r \"$PROJECT/checkpoints\" model && cp \"$PROJECT/examples/app.s\" .").ok();
    for (bytes, complaint) in [(decoder[..9999].to_vec(), "it is damaged"), (newer, "format 9 needs a newer forklift")]
    {
        folder.write("model/decoder.safetensors", bytes);
        folder.shell("forklift lift app.s --model model").refused(&["cannot load decoder.safetensors", complaint]);
    }
}

#[test]
fn options_and_sources_are_never_silently_left_out() {
    let folder = Folder::new();
    folder.write("compile_commands.json", r#"[{"directory": "/nonexistent", "file": "a.c", "command": "cc -c a.c"}]"#);
    folder.write("newer.toml", "format = 2\nnovelty = true\n");
    for (line, complaint) in [
        ("finetune-encoder --isa riscv --hints mine.toml", "--hints needs --from"),
        ("dataset --isa riscv --generate 5", "need --unit function"),
        ("dataset --unit function --limit 5", "for the instruction unit"),
        ("dataset --unit function --generate 0 compile_commands.json", "no file /nonexistent/a.c"),
        ("dataset --unit function --generate 0", "no source gave a function"),
        ("train --config newer.toml", "newer forklift"),
    ] {
        folder.shell(&format!("forklift {line}")).refused(&[complaint]);
    }
}
