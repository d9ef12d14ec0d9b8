//! Compiles the routines that evaluate some operations, and lets the program find libtorch at run time with no
//! environment variable set.

use std::path::Path;

fn main() {
    println!("cargo::rerun-if-env-changed=LIBTORCH");
    // Both folders are built into the program.
    println!("cargo::rerun-if-changed=checkpoints");
    println!("cargo::rerun-if-changed=configs");
    let routines = ["bits", "ciphers", "floats", "strings"].map(|name| format!("configs/routines/{name}.c"));
    cc::Build::new().files(routines).opt_level(2).extra_warnings(false).compile("routines");
    if let Some(lib) = std::env::var_os("LIBTORCH").and_then(|root| Path::new(&root).join("lib").canonicalize().ok()) {
        // A RUNPATH, so that LD_LIBRARY_PATH can put another machine's PyTorch first.
        // A package brings its own, beside the program.
        println!("cargo::rustc-link-arg=-Wl,--enable-new-dtags,-rpath,$ORIGIN/../lib/forklift:{}", lib.display());
    }
}
