fn main() -> std::process::ExitCode {
    forklift::main()
}
