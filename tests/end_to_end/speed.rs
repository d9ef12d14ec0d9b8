//! What makes ports fast, and quick to make. These read code and count files; `scripts/benchmark` does the timing.

use crate::common::{Folder, ISAS, compiler};

/// Enough functions for several parts. They share data, thread-local data, strings and a table of pointers.
fn large_program(seed: u32) -> String {
    let n_functions = 260;
    let function = |number: u32| {
        let (factor, next) = (if number == 130 { seed } else { 3 }, (number + 97) % n_functions);
        format!(
            "long f{next}(long, int);
            __attribute__((noipa)) long f{number}(long x, int depth) {{
              for (int turn = 0; turn < depth % 4; turn++) x = (x * {factor} + shared[(x + turn) & 15]++) % 100003;
              if (x % 50 == 0) puts(\"{number}\");
              own += x, optind++;
              return depth ? (x & 1 ? f{next} : table[x % {n_functions}])(x + {number}, depth - 1) + own % 7 : x;
            }}\n"
        )
    };
    let table = Vec::from_iter((0..n_functions).map(|number| format!("f{number}"))).join(", ");
    format!(
        "#include <stdio.h>\n#include <unistd.h>
        static long shared[16]; static __thread long own; extern long (*table[])(long, int);
        {}long (*table[])(long, int) = {{{table}}};
        int main(void) {{ printf(\"%ld \", f130(1, 999)); printf(\"%ld %d\\n\", own, optind); }}",
        (0..n_functions).map(function).collect::<String>()
    )
}

#[test]
fn a_large_program_is_compiled_in_parts_and_a_patch_changes_few() {
    let folder = Folder::new();
    let port = |seed: u32, target: &str| {
        folder.write("app.c", large_program(seed));
        folder.shell("gcc -O1 -s -Wl,--build-id=none app.c -o app").ok();
        // Other tests add parts to the shared cache.
        let own_cache =
            "[ -d own ] || { mkdir -p own/forklift; cp \"$XDG_CACHE_HOME\"/forklift/[!clp]* own/forklift; }";
        let port = format!("XDG_CACHE_HOME=$PWD/own forklift port app --target {target} -o out/");
        folder.shell(&format!("{own_cache}; {port}")).ok();
        assert_eq!(folder.run_on(target, "out/app"), folder.run_on("x86_64", "app").ok());
        folder.shell("ls own/forklift | grep -c '^part-[0-9a-f]*$'").ok().stdout.trim().parse::<usize>().unwrap()
    };
    let n_parts = port(5, "riscv64");
    assert!(n_parts >= 3, "{n_parts}");
    // The part with that function, and the one with the image's bytes.
    assert_eq!(port(9, "riscv64"), n_parts + 2);
}

#[test]
fn a_prefetch_stays_one_and_never_faults() {
    let source = "__attribute__((noinline)) void soon(long *at, long index) { __builtin_prefetch(at + index + 5); }
        int main(int count) { soon(0, count); return 7; }";
    for (isa, target, mnemonic) in [("x86_64", "aarch64", "prfm"), ("aarch64", "x86_64", "prefetcht0")] {
        let folder = Folder::new();
        folder.write("app.c", source);
        folder.shell(&format!("{} -O1 -w -S app.c", compiler("gcc", isa))).ok();
        assert_eq!(folder.port(isa, "app.s", target).status, Some(7));
        let code = folder.shell(&format!("forklift recompile app.ll --target {target} --emit asm -o -")).ok().stdout;
        assert!(code.contains(mnemonic), "{code}");
    }
}

#[test]
fn native_is_this_machines_cpu_and_no_other_targets() {
    let (folder, host) = (Folder::new(), std::env::consts::ARCH);
    folder.shell("forklift lift \"$PROJECT/examples/app.s\" -o app.ll").ok();
    let built = |cpu: &str| {
        folder.shell(&format!("forklift recompile app.ll --target {host} {cpu} -o app")).ok();
        let ir = folder.shell(&format!("forklift recompile app.ll --target {host} {cpu} --emit llvm -o -")).ok().stdout;
        (folder.run_on(host, "app"), ir.matches(",+").count())
    };
    let ((expected, n_usual), (ran, n_features)) = (built(""), built("--cpu native"));
    assert!(ran == expected && n_features > n_usual, "{ran:?}");
    let other = ISAS.into_iter().find(|&isa| isa != host).unwrap();
    folder.shell(&format!("forklift recompile app.ll --target {other} --cpu native")).refused(&["this machine's"]);
}
