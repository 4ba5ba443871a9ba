//! Writes the files that the runtime crates' linker scripts include.

use std::{env, fs, path::PathBuf};

const REGIONS: &str = r#"
REGION_ALIAS("REGION_TEXT", FLASH);
REGION_ALIAS("REGION_RODATA", FLASH);
REGION_ALIAS("REGION_DATA", RAM);
REGION_ALIAS("REGION_BSS", RAM);
REGION_ALIAS("REGION_HEAP", RAM);
REGION_ALIAS("REGION_STACK", RAM);
"#;

fn main() {
    let machine = brine_machines::Machine::of(&env::var("TARGET").unwrap());
    let memory = machine.and_then(|it| it.memory_script()).expect("the target has a board");
    let folder = PathBuf::from(env::var_os("OUT_DIR").unwrap());
    fs::write(folder.join("memory.x"), memory + REGIONS).unwrap();
    println!("cargo::rustc-link-search={}", folder.display());
    println!("cargo::rerun-if-changed=build.rs");
}
