fn main() -> cargo_brine::Result<()> {
    cargo_brine::main()
}
