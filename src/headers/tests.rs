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
        ("undeclared", "--header"),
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

/// A constant that differs is invisible in any prototype, so each must have been thought about.
#[test]
fn every_constant_that_differs_is_accounted_for() {
    let config: Config = toml::from_str(CONFIG).unwrap();
    let macros = |isa| -> BTreeMap<String, String> {
        let text =
            system::compile_text(system::clang(isa).args(["-D_GNU_SOURCE", "-E", "-dM"]), &config.source()).unwrap();
        let definitions = text.lines().filter_map(|line| line.strip_prefix("#define ")?.split_once(' '));
        definitions.map(|(name, value)| (name.to_owned(), value.replace(' ', ""))).collect()
    };
    let all: Vec<_> = Isa::all().iter().map(macros).collect();
    let is_public = |name: &str| !name.starts_with('_') || name.starts_with("__O_");
    let differs = |name: &&String| all.iter().filter_map(|macros| macros.get(*name)).collect::<BTreeSet<_>>().len() > 1;
    let differing: BTreeSet<&String> =
        all.iter().flat_map(BTreeMap::keys).filter(|name| is_public(name)).filter(differs).collect();
    assert!(differing.iter().any(|name| *name == "__O_DIRECTORY"));
    let unknown: Vec<_> = differing.into_iter().filter(|name| !config.differing_constants.is_match(name)).collect();
    assert!(unknown.is_empty(), "{unknown:?}");
}
