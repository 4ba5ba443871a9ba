//! `--no-allow-shlib-undefined`: what a shared library needs must exist when the program starts.

use super::Resolver;
use super::table::Global;
use crate::error::demangle;
use crate::input::shared::{SharedLibrary, SharedReference};
use crate::script::versions::Scope;
use crate::{Error, Result};

impl Resolver<'_> {
    /// A library is passed over if the link has not seen all the libraries that it depends on.
    pub(super) fn check_library_references(&self) -> Result<()> {
        if self.options.symbols.allow_undefined_in_libraries.unwrap_or(self.options.is_shared()) {
            return Ok(());
        }
        let is_seen = |name: &&[u8]| self.libraries.iter().any(|known| known.soname == *name);
        let checked = self.libraries.iter().filter(|it| it.dependencies.iter().all(is_seen));
        for library in checked {
            // A version says that a dependency had the symbol when the library was made.
            for reference in library.references.iter().filter(|it| it.is_open()) {
                self.check_reference(library, reference)?;
            }
        }
        Ok(())
    }

    fn check_reference(
        &self,
        library: &SharedLibrary<'_>,
        reference: &SharedReference<'_>,
    ) -> Result<()> {
        let global: &Global<'_> = self.globals.get(reference.name).expect("it has been entered");
        let (why, help) = match global.is_defined() {
            _ if global.shared.is_some() => return Ok(()),
            true if self.exports.scope(global) != Scope::Local => return Ok(()),
            true => {
                ("is not exported", "give it default visibility, or list it in the version script")
            }
            false
                if self
                    .options
                    .symbols
                    .wrapped
                    .iter()
                    .any(|it| it.real.as_bytes() == global.name) =>
            {
                return Ok(());
            }
            false if !global.is_awaited => return Ok(()),
            false
                if self.format.boundary(global.name).is_some_and(|it| it.visibility.is_some()) =>
            {
                return Ok(());
            }
            false => ("nothing defines", "link the library that defines it"),
        };
        let (library, name) = (String::from_utf8_lossy(&library.soname), demangle(global.name));
        Err(Error::new(format!("{library} needs `{name}`, which {why}"))
            .help(format!("{help}, or pass `-Wl,--allow-shlib-undefined`")))
    }
}
