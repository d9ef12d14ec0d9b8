//! Integer code with no branch gets none, on any target.

use crate::common::Folder;
use regex::Regex;

const PICKS: &str = ".globl smaller, clamp, leading, trailing, quotient, loaded, masked
    masked:   cmp x0, #0; fmov x1, d0; fmov x2, d1; csel x1, x1, x2, gt; fmov d0, x1; ret
    smaller:  cmp x0, x1; csel x0, x0, x1, lo; ret
    clamp:    adds w0, w0, w1; csinv w0, w0, wzr, cc; cmp w0, w2; cneg w0, w0, gt; ret
    leading:  clz x0, x0; ret
    trailing: rbit w0, w0; clz w0, w0; ret
    quotient: sdiv x0, x0, x1; ret
    loaded:   ldr x3, [x1]; udiv x3, x3, x2; tst x0, #1; csel x0, x3, x2, ne; ret\n";
const HEADER: &str = "long smaller(long, long), leading(long), quotient(long, long), loaded(long, long *, long);
    int clamp(int, int, int), trailing(int); double masked(long, double, double);";
const CALLER: &str = "#include <stdio.h>\n#include \"picks.h\"
    int main(void) {
      printf(\"%g %g\\n\", masked(1, 2.5, 3.5), masked(0, 2.5, 3.5));
      for (long n = -2; n < 3; n++)
        printf(\"%ld %d %ld %d %ld %ld\\n\", smaller(n, 1), clamp(n, 2, 2), leading(n), trailing(n), quotient(9, n), loaded(n, &n, 2));
    }";

#[test]
fn choices_counts_and_divisions_have_no_branch() {
    let folder = Folder::new();
    [("picks.s", PICKS), ("picks.h", HEADER), ("main.c", CALLER)]
        .iter()
        .for_each(|(name, text)| folder.write(name, text));
    folder
        .shell("aarch64-linux-gnu-gcc main.c picks.s -o original && forklift lift picks.s --header picks.h -o picks.ll")
        .ok();
    let expected = folder.run_on("aarch64", "original").ok();
    for (target, branch) in [("x86_64", "j[^m]"), ("aarch64", r"b\.|[ct]bn?z"), ("riscv64", "b(eq|ne|[gl][te])")] {
        for (kind, file) in [("obj", "port.o"), ("asm", "port.s")] {
            folder.shell(&format!("forklift recompile picks.ll --target {target} --emit {kind} -o {file}")).ok();
            folder.shell(&format!("{target}-linux-gnu-gcc main.c {file} -o app")).ok();
            assert_eq!(folder.run_on(target, "app"), expected, "{file} for {target}");
        }
        let code = folder.shell(&format!("{target}-linux-gnu-objdump -d port.o")).ok().stdout;
        assert!(
            code.contains("<quotient>:") && !Regex::new(&format!(r"\t({branch})")).unwrap().is_match(&code),
            "{code}"
        );
    }
}
