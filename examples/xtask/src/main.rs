//! Builds the project in the current directory with brine, and copies its programs to `dist/`.

use std::error::Error;
use std::path::Path;

fn main() -> Result<(), Box<dyn Error>> {
    // This comes first, because cargo will call this same program as rustc's wrapper and linker.
    let brine = cargo_brine::init();

    let built = brine.build().arg("--release").args(std::env::args_os().skip(1)).run()?;
    std::fs::create_dir_all("dist")?;
    for program in built.executables() {
        let copy = Path::new("dist").join(program.file_name().ok_or("a program has no name")?);
        std::fs::copy(program, &copy)?;
        println!("{}", copy.display());
    }
    Ok(())
}
