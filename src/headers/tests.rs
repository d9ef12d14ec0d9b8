use super::*;

fn externals(header: &str) -> Externals {
    let file = tempfile::Builder::new().suffix(".h").tempfile().unwrap();
    std::fs::write(&file, header).unwrap();
    Externals::load(Isa::named("arm").unwrap(), &[file.path().to_owned()]).unwrap()
}

#[test]
fn what_cannot_cross_is_refused_with_its_cause() {
    let externals = externals(
        "#include <stdarg.h>
        #include <sys/stat.h>
        struct packed { char a; int b; } __attribute__((packed));
        struct bits { int a : 3; };
        struct with_stat { struct stat found; };
        struct methods { float (*scale)(float); };
        struct node { struct node *next; long (*visit)(void *); };
        void by_packed(struct packed), by_bits(struct bits), nested(struct with_stat **), adapts(struct methods *);
        void wide(long double *), open_ended(int, ...), listed(va_list), cyclic(struct node *);",
    );
    for (symbol, cause) in [
        ("by_packed", "packed"),
        ("by_bits", "bit fields"),
        ("nested", "differ between ISAs"),
        ("adapts", "function pointer"),
        ("wide", "long double"),
        ("open_ended", "variadic"),
        ("listed", "va_list"),
        ("undeclared", "not defined"),
    ] {
        assert!(externals.find(symbol).unwrap_err().contains(cause), "{symbol}");
    }
    assert_eq!(externals.find("cyclic").unwrap().callbacks_in_memory, Callbacks::Plain);
}

#[test]
fn names_lead_to_conversions_and_siblings() {
    let externals = Externals::load(Isa::named("riscv").unwrap(), &[]).unwrap();
    for (name, symbol) in [
        ("puts", "puts"),
        ("stat64", "forklift_libc_stat64"),
        ("__printf_chk", "__vprintf_chk"),
        ("__isoc99_sscanf", "__isoc99_vsscanf"),
    ] {
        assert_eq!(externals.find(name).unwrap().symbol, symbol);
    }
    assert!(!externals.function("longjmp").unwrap().returns);
}
