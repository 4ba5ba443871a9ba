//! `cargo brine image FILE`: builds one program, and saves it in a form for a flash programmer.

use super::args::{Args, Subcommand};
use crate::{Error, Result, api, link};
use brine_linker::{OutputFormat, convert};
use std::ffi::OsString;
use std::path::PathBuf;

const USAGE: &str = "write `cargo brine image FILE.bin` for raw bytes, or `FILE.hex` for Intel HEX, \
     with the options of `build`";

pub fn run(mut words: Vec<OsString>, cwd: PathBuf) -> Result<()> {
    // As for `run`, the first free word ends the options.
    let free = Args::parse(Subcommand::Run, &words, cwd.clone())?.trailing;
    if free.is_empty() {
        return Err(Error::new("`image` needs the name of a file to write").help(USAGE));
    }
    let path = cwd.join(words.remove(words.len() - free.len()));
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let format = match &*extension {
        "bin" | "img" => OutputFormat::Binary,
        "hex" | "ihex" => OutputFormat::IntelHex,
        _ => return Err(Error::new(format!("`{}` names no format", path.display())).help(USAGE)),
    };

    let built = api::build(Args::parse(Subcommand::Build, &words, cwd)?)?;
    let [program] = built.executables() else {
        let count = built.executables().len();
        return Err(Error::new(format!("an image holds one program, and the build makes {count}"))
            .help("choose one with `--bin` or `--example`, and one `--target`"));
    };
    let elf = std::fs::read(program).map_err(|cause| Error::io("read", program, cause))?;
    let image = convert(elf, format).map_err(|error| error.at(program.display()))?;
    link::write_data(&image, &path)
}
