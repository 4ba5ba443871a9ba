//! Finds glibc and GCC's start files, which a link line leaves to the C compiler.
//!
//! Other targets need neither: Rust brings its own musl, and an SDK for macOS is optional.

use super::{Needs, answer, cpu};
use crate::paths::expand;
use crate::session::{CLibrary, SDK_VAR};
use crate::wrapper::rustc_args::RustcArgs;
use crate::{Error, Result};
use std::path::{Path, PathBuf};
use std::process::Command;

/// Where a system keeps the libraries of the target `*`, and GCC those of each of its versions.
const LIBRARY_FOLDERS: &[&str] = &["usr/*/lib", "usr/lib/*", "lib/*"];
const GCC_FOLDERS: &[&str] = &["usr/lib/gcc-cross/*", "usr/lib/gcc/*", "usr/lib/*"];
/// In a sysroot, these are the target's too.
const SYSROOT_FOLDERS: &[&str] = &["usr/lib64", "lib64", "usr/lib", "lib"];

impl Needs<'_> {
    pub fn c_library(&self) -> Result<CLibrary> {
        let (triple, host) = (&self.target.triple, &self.config.host);
        if crate::target::is_macos(triple) {
            return Ok(CLibrary { folders: Vec::new(), sysroot: self.macos_sdk()? });
        }
        if !triple.ends_with("-linux-gnu") {
            return Ok(CLibrary::default());
        }
        if self.cpu() == cpu(host) && host.ends_with("-linux-gnu") {
            let folders = search_folders(&mut Command::new("cc")).ok_or_else(|| {
                Error::new("cannot ask `cc` where the C library is")
                    .help("install a C toolchain, such as Debian's `build-essential`")
            })?;
            return Ok(CLibrary { folders, sysroot: None });
        }

        let sysroot = RustcArgs::parse(&self.target.rustflags).linker_sysroot();
        let sysroot = sysroot.map(|folder| self.workspace.join(folder));
        let usual = PathBuf::from(format!("{}-linux-gnu-gcc", self.cpu()));
        let compilers = self.target.linker.iter().chain([&usual]);
        let known = compilers.filter_map(|compiler| self.known_to(compiler, sysroot.as_deref()));
        let installed = std::iter::once_with(|| self.installed(sysroot.as_deref()));
        known.chain(installed).find(is_complete).ok_or_else(|| self.missing(sysroot.as_deref()))
    }

    /// The SDK that the user names, or on a Mac the one that is installed.
    fn macos_sdk(&self) -> Result<Option<PathBuf>> {
        let Some(named) = std::env::var_os(SDK_VAR).filter(|folder| !folder.is_empty()) else {
            let ask = || answer(Command::new("xcrun").args(["--sdk", "macosx", "--show-sdk-path"]));
            return Ok(crate::target::is_macos(&self.config.host)
                .then(ask)
                .flatten()
                .map(Into::into));
        };
        let folder = Path::new(&named).canonicalize().ok();
        let sdk = folder.filter(|folder| folder.join("usr/lib/libSystem.tbd").exists());
        sdk.map(Some).ok_or_else(|| {
            Error::new(format!("`{SDK_VAR}` names `{}`, which is no macOS SDK", named.display()))
                .help(
                    "an SDK holds `usr/lib/libSystem.tbd`; unset the variable to link without one",
                )
        })
    }

    /// A cross compiler is not needed, but one that is there knows best.
    fn known_to(&self, compiler: &Path, sysroot: Option<&Path>) -> Option<CLibrary> {
        let command = || {
            let mut command = Command::new(compiler);
            command.args(sysroot.map(|folder| format!("--sysroot={}", folder.display())));
            command
        };
        answer(command().arg("-dumpmachine")).filter(|machine| cpu(machine) == self.cpu())?;
        let own = answer(command().arg("-print-sysroot")).map(PathBuf::from);
        Some(CLibrary {
            folders: search_folders(&mut command())?,
            sysroot: own.filter(|folder| folder.parent().is_some()).or(sysroot.map(Into::into)),
        })
    }

    /// A sysroot that was copied from a device may lack GCC's files, which this machine's replace.
    fn installed(&self, sysroot: Option<&Path>) -> CLibrary {
        let name = format!("{}-*linux*", self.cpu());
        let find = |root: &Path, patterns: &[&str], rest: &str| -> Vec<PathBuf> {
            let patterns = patterns.iter().map(|pattern| pattern.replace('*', &name) + rest);
            patterns.flat_map(|pattern| expand(root, &pattern)).collect()
        };
        let newest_gcc = |root: &Path| {
            let files = find(root, GCC_FOLDERS, "/*/crtbeginS.o");
            files.iter().filter_map(|file| file.parent()).max_by_key(|f| version(f)).map(Into::into)
        };
        let top = Path::new("/");
        let mut folders = Vec::from_iter(sysroot.and_then(newest_gcc).or_else(|| newest_gcc(top)));
        folders.extend(find(sysroot.unwrap_or(top), LIBRARY_FOLDERS, ""));
        folders.extend(sysroot.into_iter().flat_map(|root| find(root, SYSROOT_FOLDERS, "")));
        CLibrary { folders, sysroot: sysroot.map(Into::into) }
    }

    fn missing(&self, sysroot: Option<&Path>) -> Error {
        let problem = format!("cannot find the C library for `{}`", self.target.triple);
        if let Some(folder) = sysroot {
            return Error::new(format!("{problem} in the sysroot `{}`", folder.display()))
                .help("it must hold `usr/lib`, with glibc's `Scrt1.o` and GCC's `crtbeginS.o`");
        }
        let debian = self.cpu().replace("aarch64", "arm64").replace("x86_64", "amd64");
        Error::new(problem).help(format!(
            "install Debian's `libc6-dev-{debian}-cross` and `libgcc-12-dev-{debian}-cross` (or a \
             later GCC's), name a cross GCC as `target.{}.linker`, or add \
             `-Clink-arg=--sysroot=DIR` to the rustflags",
            self.target.triple
        ))
    }
}

/// The compiler answers in about a millisecond.
fn search_folders(compiler: &mut Command) -> Option<Vec<PathBuf>> {
    let text = answer(compiler.arg("-print-search-dirs"))?;
    let list = text.lines().find_map(|line| line.strip_prefix("libraries: ="))?;
    Some(std::env::split_paths(list).filter(|folder| folder.is_dir()).collect())
}

/// A cross GCC also lists the host's `/usr/lib`, but after its own folders.
fn is_complete(library: &CLibrary) -> bool {
    ["Scrt1.o", "crtbeginS.o"].iter().all(|name| library.folder_with(name).is_some())
}

/// The numbers in a name such as `12` or `13.2.0`.
fn version(folder: &Path) -> Vec<u32> {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    name.split('.').map_while(|number| number.parse().ok()).collect()
}
