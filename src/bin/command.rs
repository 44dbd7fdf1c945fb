fn main() -> std::process::ExitCode {
    recompute_tax::command_main()
}
