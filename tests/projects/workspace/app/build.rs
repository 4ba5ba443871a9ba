fn main() {
    let out_dir = std::env::var("OUT_DIR").unwrap();
    std::fs::write(format!("{out_dir}/side.rs"), "const SIDE: u32 = 6;").unwrap();
    println!("cargo::rerun-if-changed=build.rs");
}
