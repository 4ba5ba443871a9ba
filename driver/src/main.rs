fn main() {
    cargo_brine::main()
}
