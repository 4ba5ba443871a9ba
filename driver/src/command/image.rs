//! `cargo brine image FILE`: builds one program, and saves it in a form for a flash programmer.

use crate::args::Args;
use crate::cargo::{Cargo, Display};
use crate::{Error, Result, link};
use brine_linker::{OutputFormat, Uf2Family, convert};
use object::Object;

const USAGE: &str = "write `cargo brine image FILE.bin` for raw bytes, `FILE.hex` for Intel HEX or \
     `FILE.uf2` for UF2, with the options of `build`";

pub fn run(args: &Args) -> Result<()> {
    let Some(path) = args.operands.first().map(|file| args.cwd.join(file)) else {
        return Err(Error::new("`image` needs the name of a file to write").help(USAGE));
    };
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let format = match (&*extension, &args.options.family) {
        ("uf2", Some(family)) => OutputFormat::Uf2(Uf2Family::named(family)?),
        ("uf2", None) => {
            return Err(Error::new("a UF2 file must say which family of chips it is for").help(
                "add `--family rp2040`, `nrf52840` or the like, or `--family none` for a boot \
                 loader that asks for none",
            ));
        }
        (_, Some(_)) => {
            return Err(Error::new("only a UF2 file has a `--family`")
                .help("remove the option, or end the file's name in `.uf2`"));
        }
        ("bin" | "img", None) => OutputFormat::Binary,
        ("hex" | "ihex", None) => OutputFormat::IntelHex,
        _ => return Err(Error::new(format!("`{}` names no format", path.display())).help(USAGE)),
    };

    let cargo = Cargo::prepare(args)?;
    let executables = cargo.build_or_fail(args)?.executables;
    let [program] = &*executables else {
        let count = executables.len();
        return Err(Error::new(format!("an image holds one program, and the build makes {count}"))
            .help("choose one with `--bin` or `--example`, and one `--target`"));
    };
    let elf = std::fs::read(program).map_err(|cause| Error::io("read", program, cause))?;
    let mut display = Display::new(cargo.config.quiet, false);
    if object::File::parse(&*elf).is_ok_and(|file| file.section_by_name(".interp").is_some()) {
        display.warn(
            "the program needs a dynamic loader, so no board can boot its image\n\
             help: name a bare-metal target with `--target`",
        );
    }
    let image = convert(elf, format).map_err(|error| error.at(program.display()))?;
    link::write_data(&image, &path)?;
    display.status("Saved", &format!("{}, {} bytes", path.display(), image.len()));
    Ok(())
}
