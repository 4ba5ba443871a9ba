//! The build script of each package of firmware.

fn main() {
    println!("cargo::rerun-if-changed=../link.rs");
    println!("cargo::rustc-link-arg-bins=-Tlink.x");
    if std::fs::exists("src/bin/logging.rs").unwrap() {
        println!("cargo::rustc-link-arg-bin=logging=-Tdefmt.x");
        println!("cargo::rustc-env=DEFMT_LOG=trace");
    }
}
