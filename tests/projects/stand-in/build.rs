use std::env::var;
use std::process::Command;

fn main() {
    // Probe as `autocfg` does. The result must be an ordinary program.
    let probe = var("OUT_DIR").unwrap() + "/probe";
    std::fs::write(format!("{probe}.rs"), "fn main() {}").unwrap();
    let mut words = var("RUSTC_WRAPPER").into_iter().chain(var("RUSTC"));
    let mut rustc = Command::new(words.next().unwrap());
    assert!(
        rustc.args(words).args([&format!("{probe}.rs"), "-o", &probe]).status().unwrap().success()
    );
    assert_eq!(shared::maker_of(&probe), "rustc");

    let rustdoc = Command::new(var("RUSTDOC").unwrap()).arg("--version").output().unwrap();
    assert!(rustdoc.stdout.starts_with(b"rustdoc "));

    println!("cargo::rustc-env=SCRIPT={}", shared::maker());
    println!("cargo::rustc-env=FLAGS={}", var("CARGO_ENCODED_RUSTFLAGS").unwrap());
    println!("cargo::rerun-if-changed=build.rs");
}
