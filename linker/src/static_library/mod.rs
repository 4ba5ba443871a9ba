//! Makes the compiler's object fit to be a member of a static library, and lets a program share
//! statics with such a library.

mod constructors;
mod joining;
mod sharing;

pub use joining::join;

use crate::archive::{self, Member};
use crate::{Compiled, Link, Options, Result, elf, macho};

/// A finished static library.
pub struct StaticLibrary {
    pub bytes: Vec<u8>,
    pub warnings: Vec<String>,
}

/// Writes an archive of what was compiled from the bitcode of `link`, followed by the `native`
/// members, of which there is at least one. The new members' names start with `stem`.
pub fn write(
    compiled: Vec<Compiled>,
    link: &Link,
    options: &Options,
    stem: &str,
    native: Vec<Member>,
) -> Result<StaticLibrary> {
    let (is_for_macos, model) = (options.is_for_macos(), native[0].bytes);
    let (mut objects, mut warnings) = (Vec::new(), Vec::new());
    for part in compiled {
        let mut object = match part {
            Compiled::Object(object) => object,
            Compiled::Elf { bytes, .. } => {
                objects.push(bytes);
                continue;
            }
        };
        let shared = sharing::share(&mut object, link.bitcode_files(), is_for_macos, &mut warnings);
        for object in [object].iter().chain(&shared.constructors) {
            objects.push(match is_for_macos {
                true => macho::relocatable::write(object, options.architecture, model)?,
                false => elf::relocatable::write(object, &shared.groups, model)?,
            });
        }
    }
    let compiled = (objects.iter().zip(0..))
        .map(|(bytes, number)| Member { name: format!("{stem}.brine.{number}.o"), bytes });
    let write_archive = if is_for_macos { archive::write_for_macos } else { archive::write };
    let bytes = write_archive(&compiled.chain(native).collect::<Vec<_>>())?;
    Ok(StaticLibrary { bytes, warnings })
}
