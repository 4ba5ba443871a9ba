//! Finds what a link line leaves to the C compiler: glibc and GCC's start files, or a macOS SDK.
//!
//! Rust brings its own musl for static programs. A dynamic one needs a compiler for musl, which also
//! knows where that system's other libraries are.

use crate::paths::expand;
use crate::programs::answer;
use crate::{Error, Result};
use brine_platform::{Architecture, CLibrary, Platform, System, names_glibc, names_musl};
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Names the macOS SDK, as it does for Apple's tools.
pub const SDK_VAR: &str = "SDKROOT";

/// Where a system keeps the libraries of the target `*`, and GCC those of each of its versions.
const LIBRARY_FOLDERS: &[&str] = &["usr/*/lib", "usr/lib/*", "lib/*"];
const GCC_FOLDERS: &[&str] = &["usr/lib/gcc-cross/*", "usr/lib/gcc/*", "usr/lib/*"];
/// In a sysroot, these are the target's too.
const SYSROOT_FOLDERS: &[&str] = &["usr/lib64", "lib64", "usr/lib", "lib"];

/// What a C compiler would add to a link line. It is empty for a platform that needs none.
#[derive(Clone, Debug, Default, Hash, Serialize, Deserialize)]
pub struct CLibraryPaths {
    pub folders: Vec<PathBuf>,
    pub sysroot: Option<PathBuf>,
}

impl CLibraryPaths {
    pub fn folder_with(&self, file: &str) -> Option<&Path> {
        self.folders.iter().find(|folder| folder.join(file).exists()).map(PathBuf::as_path)
    }

    /// A cross GCC also lists the host's `/usr/lib`, but after its own folders.
    fn is_complete(&self) -> bool {
        ["Scrt1.o", "crtbeginS.o"].iter().all(|name| self.folder_with(name).is_some())
    }
}

/// Whose C library is wanted, and what the user has said about it.
pub struct Search<'a> {
    pub platform: Platform,
    /// The toolchain's own target, which need not be one that brine supports.
    pub host: &'a str,
    /// The target's linker, which may be a cross compiler.
    pub linker: Option<&'a Path>,
    /// What `--sysroot` names among the link arguments.
    pub sysroot: Option<&'a Path>,
}

impl Search<'_> {
    /// For the host this takes about a millisecond, unless a variable such as `CC` is set.
    pub fn find(&self) -> Result<CLibraryPaths> {
        match self.platform.system {
            System::Linux(CLibrary::Glibc) if self.is_native() => self.native_glibc(),
            System::Linux(CLibrary::Glibc) => self.cross_glibc(),
            System::MacOs => Ok(CLibraryPaths { folders: Vec::new(), sysroot: macos_sdk()? }),
            System::Linux(CLibrary::Musl) => Ok(self.musl().unwrap_or_default()),
            System::BareMetal => Ok(CLibraryPaths::default()),
        }
    }

    fn is_native(&self) -> bool {
        Platform::named(self.host) == Some(self.platform)
    }

    /// rustc links with `cc` whatever `CC` says, so a `CC` that cannot serve is no error.
    fn native_glibc(&self) -> Result<CLibraryPaths> {
        let chosen = may_name_compiler().then(|| self.known_to(&self.c_compiler()?));
        let usual = || {
            Some(CLibraryPaths { folders: search_folders(&mut Command::new("cc"))?, sysroot: None })
        };
        chosen.flatten().or_else(usual).ok_or_else(|| {
            Error::new("cannot ask `cc` where the C library is").help(
                "install a C toolchain, such as Debian's `build-essential`, or name one in `CC`",
            )
        })
    }

    /// A cross compiler is not needed, but one that is there knows best.
    fn cross_glibc(&self) -> Result<CLibraryPaths> {
        self.linker
            .and_then(|linker| self.known_to(&[linker.into()]))
            .or_else(|| self.known_to(&self.c_compiler()?))
            .or_else(|| Some(self.installed()).filter(CLibraryPaths::is_complete))
            .ok_or_else(|| self.missing())
    }

    /// What the compiler that rustc would link with knows, if that is one for musl.
    fn musl(&self) -> Option<CLibraryPaths> {
        let compiler = self.linker.or(self.is_native().then_some(Path::new("cc")))?;
        self.known_to(&[compiler.into()])
    }

    /// The words that start the compiler with which build scripts compile C for this platform.
    fn c_compiler(&self) -> Option<Vec<OsString>> {
        let mut build = cc::Build::new();
        build.target(self.platform.name).host(self.host).opt_level(0).debug(false);
        build.out_dir(std::env::temp_dir()).inherit_rustflags(false);
        build.cargo_metadata(false).cargo_warnings(false).cargo_output(false);
        let compiler = build.try_get_compiler().ok()?;
        let command = compiler.to_command();
        let words = std::iter::once(command.get_program()).chain(command.get_args());
        // A compiler cache may stand in front, and has nothing to add.
        Some(words.skip_while(|word| *word != compiler.path()).map(OsString::from).collect())
    }

    /// The library that a C compiler would link, if it compiles for this platform and has one.
    fn known_to(&self, compiler: &[OsString]) -> Option<CLibraryPaths> {
        let (program, flags) = compiler.split_first()?;
        let command = || {
            let mut command = Command::new(program);
            command.args(flags);
            command.args(self.sysroot.map(|folder| format!("--sysroot={}", folder.display())));
            command
        };
        let is_musl = self.platform.system == System::Linux(CLibrary::Musl);
        let names_library = if is_musl { names_musl } else { names_glibc };
        let machine = answer(command().arg("-dumpmachine")).filter(|it| names_library(it))?;
        Architecture::of_triple(&machine).filter(|&cpu| cpu == self.platform.architecture)?;
        let own = answer(command().arg("-print-sysroot")).map(PathBuf::from);
        let sysroot = own.filter(|folder| folder.parent().is_some());
        let sysroot = sysroot.or(self.sysroot.map(Into::into));
        Some(CLibraryPaths { folders: search_folders(&mut command())?, sysroot })
            .filter(CLibraryPaths::is_complete)
    }

    /// A sysroot that was copied from a device may lack GCC's files, which this machine's replace.
    fn installed(&self) -> CLibraryPaths {
        // Arm's folders end in the float ABI.
        let ending = if self.platform.arm_profile.is_some() { "hf" } else { "" };
        let name = format!("{}-*linux*{ending}", self.platform.architecture.name());
        let find = |root: &Path, patterns: &[&str], rest: &str| -> Vec<PathBuf> {
            let patterns = patterns.iter().map(|pattern| pattern.replace('*', &name) + rest);
            patterns.flat_map(|pattern| expand(root, &pattern)).collect()
        };
        let newest_gcc = |root: &Path| {
            let files = find(root, GCC_FOLDERS, "/*/crtbeginS.o");
            files.iter().filter_map(|file| file.parent()).max_by_key(|f| version(f)).map(Into::into)
        };
        let (top, sysroot) = (Path::new("/"), self.sysroot);
        let mut folders = Vec::from_iter(sysroot.and_then(newest_gcc).or_else(|| newest_gcc(top)));
        folders.extend(find(sysroot.unwrap_or(top), LIBRARY_FOLDERS, ""));
        folders.extend(sysroot.into_iter().flat_map(|root| find(root, SYSROOT_FOLDERS, "")));
        CLibraryPaths { folders, sysroot: sysroot.map(Into::into) }
    }

    fn missing(&self) -> Error {
        let problem = format!("cannot find the C library for `{}`", self.platform);
        if let Some(folder) = self.sysroot {
            return Error::new(format!("{problem} in the sysroot `{}`", folder.display()))
                .help("it must hold `usr/lib`, with glibc's `Scrt1.o` and GCC's `crtbeginS.o`");
        }
        let debian = match self.platform.architecture {
            Architecture::X86_64 => "amd64",
            Architecture::AArch64 => "arm64",
            Architecture::Arm => "armhf",
            Architecture::RiscV32 | Architecture::RiscV64 => self.platform.architecture.name(),
        };
        Error::new(problem).help(format!(
            "install Debian's `libc6-dev-{debian}-cross` and `libgcc-12-dev-{debian}-cross` (or a \
             later GCC's), name a cross GCC as `target.{}.linker`, or add \
             `-Clink-arg=--sysroot=DIR` to the rustflags",
            self.platform
        ))
    }
}

/// Whether the `cc` crate could choose another compiler than `cc` for the host. To choose, it runs
/// the preprocessor, which is too slow for every build.
fn may_name_compiler() -> bool {
    let mut names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    names.any(|name| name == "CC" || name.starts_with("CC_") || name.ends_with("_CC"))
}

/// The SDK that the user names, or on a Mac the one that is installed.
fn macos_sdk() -> Result<Option<PathBuf>> {
    let Some(named) = std::env::var_os(SDK_VAR).filter(|folder| !folder.is_empty()) else {
        let ask = || answer(Command::new("xcrun").args(["--sdk", "macosx", "--show-sdk-path"]));
        return Ok(cfg!(target_os = "macos").then(ask).flatten().map(Into::into));
    };
    let folder = Path::new(&named).canonicalize().ok();
    let sdk = folder.filter(|folder| folder.join("usr/lib/libSystem.tbd").exists());
    sdk.map(Some).ok_or_else(|| {
        Error::new(format!("`{SDK_VAR}` names `{}`, which is no macOS SDK", named.display()))
            .help("an SDK holds `usr/lib/libSystem.tbd`; unset the variable to link without one")
    })
}

/// Where a compiler for firmware has the libraries that suit the CPU which `link_args` name. If it is
/// not installed there are none, and only a link that needs one fails.
pub fn firmware_folders<'a>(
    compiler: &str,
    link_args: impl Iterator<Item = &'a str>,
) -> Vec<PathBuf> {
    let choices = link_args
        .filter(|arg| ["-m", "--target=", "--sysroot="].iter().any(|it| arg.starts_with(it)));
    search_folders(Command::new(compiler).args(choices)).unwrap_or_default()
}

fn search_folders(compiler: &mut Command) -> Option<Vec<PathBuf>> {
    let text = answer(compiler.arg("-print-search-dirs"))?;
    let list = text.lines().find_map(|line| line.strip_prefix("libraries: ="))?;
    Some(std::env::split_paths(list).filter(|folder| folder.is_dir()).collect())
}

/// The numbers in a name such as `12` or `13.2.0`.
fn version(folder: &Path) -> Vec<u32> {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    name.split('.').map_while(|number| number.parse().ok()).collect()
}
