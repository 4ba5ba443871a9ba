//! Makes the compiler's object fit to be a member of a static library, and lets a program share
//! statics with such a library.

mod constructors;
mod joining;
mod sharing;

pub use joining::{is_linked, join};

use crate::archive::{self, Member};
use crate::link_line::FormatOptions;
use crate::{Link, Object, Result, elf, macho};
use sharing::Repeats;

/// A finished static library.
pub struct StaticLibrary {
    pub bytes: Vec<u8>,
    pub warnings: Vec<String>,
}

/// Writes an archive of `object`, which was compiled from the bitcode of `link`, followed by the
/// `native` members, of which there is at least one. The new members' names start with `stem`.
pub fn write(
    mut object: Object,
    link: &Link,
    stem: &str,
    native: Vec<Member>,
) -> Result<StaticLibrary> {
    let (model, files, mut warnings) = (native[0].bytes, link.bitcode_files(), Vec::new());
    let objects = match &link.line().options {
        FormatOptions::Elf(options) => {
            let shared = sharing::share(&mut object, files, Repeats::InGroups, &mut warnings);
            vec![elf::relocatable::write(&object, &shared.groups, options, model)?]
        }
        FormatOptions::MachO(options) => {
            let shared = sharing::share(&mut object, files, Repeats::AsWeakSymbols, &mut warnings);
            let objects = std::iter::once(&object).chain(&shared.constructors);
            objects
                .map(|it| macho::relocatable::write(it, options.cpu, model))
                .collect::<Result<_>>()?
        }
    };
    let compiled = (objects.iter().zip(0..))
        .map(|(bytes, number)| Member { name: format!("{stem}.brine.{number}.o"), bytes });
    let members: Vec<_> = compiled.chain(native).collect();
    Ok(StaticLibrary { bytes: archive::write_for(&members, link.line().image_format())?, warnings })
}
