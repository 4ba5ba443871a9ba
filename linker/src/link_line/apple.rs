//! Link lines for macOS: clang's arguments, with those of Apple's `ld` behind `-Wl,`.
//!
//! The two share most spellings and contradict each other in none, so they are read as one list.

use super::{
    Dialect, InputMode, LinkLine, Options, OutputKind, Strip, expand_response_files, missing_value,
    unknown_option,
};
use crate::files::read_text;
use crate::macho::{Loading, TLV_BOOTSTRAP, Version, names, sdk_version};
use crate::{Architecture, Error, Files, Result};
use std::path::{Path, PathBuf};

/// The options that only Mach-O has.
#[derive(Clone, Debug, Default)]
pub struct Apple {
    /// The oldest macOS that is to run the image.
    pub(crate) minimum: Version,
    pub(crate) sdk: Version,
    pub(crate) inputs: Vec<(AppleInput, InputMode)>,
    pub(crate) framework_dirs: Vec<PathBuf>,
    pub(crate) is_bundle: bool,
    pub(crate) current_version: Version,
    pub(crate) compatibility_version: Version,
    /// Patterns for the only names to export, and for names never to export.
    pub(crate) exported: Option<Vec<String>>,
    pub(crate) unexported: Vec<String>,
    /// Names that the loader is to look for in every image (`-U`).
    pub(crate) looked_up: Vec<String>,
    pub(crate) chains: Option<bool>,
    pub(crate) header_padding: u64,
    pub(crate) is_unsigned: bool,
    /// `-sectcreate`: section specifiers with their contents.
    pub(crate) created: Vec<(String, Vec<u8>)>,
}

#[derive(Clone, Debug)]
pub(crate) enum AppleInput {
    Path(PathBuf),
    Library(String),
    Framework(String),
}

/// What `-headerpad_max_install_names` reserves for each path: `MAXPATHLEN`.
const LONGEST_PATH: u64 = 1024;

/// These steer compilation, warnings, or the choice of a linker.
const COMPILER_PREFIXES: &[&str] = &[
    "-fuse-ld=",
    "-fPI",
    "-fpi",
    "-flto",
    "-fno-",
    "-m64",
    "-O",
    "-g",
    "-W",
    "-Q",
    "-B",
    "--target=",
    "--ld-path=",
    "-stdlib=",
];

const WITHOUT_EFFECT: &[&str] = &[
    "-nodefaultlibs",
    "-nostartfiles",
    "-nostdlib",
    "-pthread",
    "-pie",
    "-dynamic",
    "-execute",
    "-demangle",
    "-w",
    "-fatal_warnings",
    "-bind_at_load",
    "-twolevel_namespace",
    "-search_paths_first",
    "-no_deduplicate",
    "-no_warn_duplicate_libraries",
    "-reproducible",
    "-ld_classic",
    "-ld_new",
    "-ld64",
    "-application_extension",
];

#[derive(Default)]
struct Parser {
    options: Options,
    apple: Apple,
    loads_all: bool,
    strips_dylibs: bool,
    pads_for_paths: bool,
}

pub(super) fn parse(args: &[String], files: &dyn Files) -> Result<LinkLine> {
    let mut flat = Vec::new();
    for arg in args.iter().filter(|arg| *arg != "-Xlinker") {
        match arg.strip_prefix("-Wl,") {
            Some(list) => flat.extend(list.split(',').filter(|s| !s.is_empty()).map(str::to_owned)),
            None => flat.push(arg.clone()),
        }
    }
    let flat = expand_response_files(flat, files)?;
    let mut parser = Parser::default();
    (parser.options.output, parser.options.kind) = ("a.out".into(), OutputKind::Pie);
    let mut rest = flat.iter().map(String::as_str);
    while let Some(arg) = rest.next() {
        let mut value = || rest.next().ok_or_else(|| missing_value(arg));
        let is_known = parser.output(arg, &mut value, files)?
            || parser.symbols(arg, &mut value, files)?
            || parser.input(arg, &mut value, files)?
            || WITHOUT_EFFECT.contains(&arg)
            || COMPILER_PREFIXES.iter().any(|prefix| arg.starts_with(prefix));
        if !is_known {
            return Err(unknown_option(arg));
        }
    }
    parser.finish(files)
}

/// Takes the next argument.
type Value<'v, 'a> = &'v mut dyn FnMut() -> Result<&'a str>;

impl Parser {
    fn output(&mut self, arg: &str, value: Value<'_, '_>, files: &dyn Files) -> Result<bool> {
        let (options, apple) = (&mut self.options, &mut self.apple);
        match arg {
            "-o" => options.output = value()?.into(),
            "-arch" => options.architecture = architecture(value()?)?,
            "-dynamiclib" | "-dylib" | "-shared" => options.kind = OutputKind::Shared,
            "-bundle" => (options.kind, apple.is_bundle) = (OutputKind::Shared, true),
            "-platform_version" => {
                let platform = value()?;
                if !platform.eq_ignore_ascii_case("macos") && platform != "1" {
                    return Err(not_macos(platform));
                }
                (apple.minimum, apple.sdk) = (value()?.parse()?, value()?.parse()?);
            }
            "-macos_version_min" | "-macosx_version_min" => apple.minimum = value()?.parse()?,
            "-target" => {
                let target = value()?;
                if !target.contains("-macos") && !target.contains("-darwin") {
                    return Err(not_macos(target));
                }
            }
            "-install_name" | "-dylib_install_name" => options.soname = Some(value()?.into()),
            "-current_version" => apple.current_version = value()?.parse()?,
            "-compatibility_version" => apple.compatibility_version = value()?.parse()?,
            "-rpath" => {
                // dyld refuses an image that repeats one.
                let path = value()?.to_owned();
                if !options.run_paths.contains(&path) {
                    options.run_paths.push(path);
                }
            }
            "-stack_size" => options.stack_size = hexadecimal(arg, value()?)?,
            "-headerpad" => apple.header_padding = hexadecimal(arg, value()?)?,
            "-headerpad_max_install_names" => self.pads_for_paths = true,
            "-fixup_chains" | "-no_fixup_chains" => apple.chains = Some(arg == "-fixup_chains"),
            "-adhoc_codesign" | "-no_adhoc_codesign" => apple.is_unsigned = arg.contains("no_"),
            "-dead_strip" => options.collect_garbage = true,
            "-dead_strip_dylibs" => self.strips_dylibs = true,
            "-S" => options.strip = options.strip.max(Strip::Debug),
            "-s" => options.strip = Strip::All,
            "-x" => options.locals = super::Locals::None,
            "-sectcreate" => {
                let specifier = [value()?, value()?].join(",");
                let contents = crate::files::read(files, value()?.as_ref())?;
                apple.created.push((specifier, contents.to_vec()));
            }
            "-lto_library" | "-object_path_lto" | "-oso_prefix" => _ = value()?,
            _ => match arg.split_once('=') {
                Some(("-mmacosx-version-min" | "-mmacos-version-min", version)) => {
                    apple.minimum = version.parse()?;
                }
                Some(("-plugin-opt", option)) => options.plugin_options.push(option.into()),
                _ => return Ok(false),
            },
        }
        Ok(true)
    }

    fn symbols(&mut self, arg: &str, value: Value<'_, '_>, files: &dyn Files) -> Result<bool> {
        let (options, apple) = (&mut self.options, &mut self.apple);
        let name = |text: &str| names::from_file(text).into_owned();
        let listed = |path: &str| Ok::<_, Error>(lines(read_text(files, path.as_ref())?).map(name));
        match arg {
            "-e" => options.entry = Some(name(value()?)),
            "-u" => options.undefined.push(name(value()?)),
            "-U" => apple.looked_up.push(name(value()?)),
            "-undefined" => {
                options.allow_undefined = Some(match value()? {
                    "dynamic_lookup" => true,
                    "error" => false,
                    other => return Err(unknown_option(&format!("{arg} {other}"))),
                });
            }
            "-export_dynamic" | "-rdynamic" => options.export_all = true,
            "-exported_symbol" => apple.exported.get_or_insert_default().push(name(value()?)),
            "-exported_symbols_list" => {
                apple.exported.get_or_insert_default().extend(listed(value()?)?);
            }
            "-no_exported_symbols" => apple.exported = Some(Vec::new()),
            "-unexported_symbol" => apple.unexported.push(name(value()?)),
            "-unexported_symbols_list" => apple.unexported.extend(listed(value()?)?),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn input(&mut self, arg: &str, value: Value<'_, '_>, files: &dyn Files) -> Result<bool> {
        let (options, apple) = (&mut self.options, &mut self.apple);
        let loading = match arg {
            _ if arg.starts_with("-weak") => Loading::Weak,
            _ if arg.starts_with("-reexport") => Loading::Reexported,
            _ => Loading::Required,
        };
        let mode =
            InputMode { whole_archive: arg == "-force_load", loading, ..InputMode::default() };
        let mut joined = |prefix: &str| match &arg[prefix.len()..] {
            "" => value().map(str::to_owned),
            rest => Ok(rest.to_owned()),
        };
        let library = ["-l", "-weak-l", "-reexport-l", "-needed-l", "-hidden-l"];
        let mut add = |input| apple.inputs.push((input, mode));
        match arg {
            "-isysroot" | "-syslibroot" | "--sysroot" => options.sysroot = Some(value()?.into()),
            "-all_load" => self.loads_all = true,
            // This would otherwise pass for an optimisation level.
            "-ObjC" => return Err(unknown_option(arg).help("name the archives in `-force_load`")),
            "-framework" | "-weak_framework" | "-reexport_framework" | "-needed_framework" => {
                add(AppleInput::Framework(value()?.into()));
            }
            "-force_load" | "-weak_library" | "-reexport_library" | "-needed_library" => {
                add(AppleInput::Path(value()?.into()));
            }
            "-filelist" => {
                let list = read_text(files, value()?.as_ref())?;
                lines(list).for_each(|path| add(AppleInput::Path(path.into())));
            }
            _ if !arg.starts_with('-') => add(AppleInput::Path(arg.into())),
            _ if arg.starts_with("-ld_") || arg == "-ld64" => return Ok(false),
            _ if arg.starts_with("--sysroot=") => {
                options.sysroot = Some(joined("--sysroot=")?.into());
            }
            _ if arg.starts_with("-L") => options.library_dirs.push(joined("-L")?.into()),
            _ if arg.starts_with("-F") => apple.framework_dirs.push(joined("-F")?.into()),
            _ => {
                let Some(prefix) = library.iter().find(|prefix| arg.starts_with(**prefix)) else {
                    return Ok(false);
                };
                let name = joined(prefix)?;
                if *prefix == "-hidden-l" {
                    options.unexported_archives.push(format!("lib{name}.a"));
                }
                add(AppleInput::Library(name));
            }
        }
        Ok(true)
    }

    fn finish(self, files: &dyn Files) -> Result<LinkLine> {
        let Self { mut options, mut apple, .. } = self;
        let oldest = match options.architecture {
            Architecture::X86_64 => Version::new(10, 12),
            Architecture::AArch64 => Version::new(11, 0),
        };
        apple.minimum = apple.minimum.max(oldest);
        if apple.sdk == Version::default() {
            let stated = options.sysroot.as_deref().map(|root| sdk_version(root, files));
            apple.sdk = stated.transpose()?.flatten().unwrap_or(apple.minimum);
        }
        for (_, mode) in &mut apple.inputs {
            mode.whole_archive |= self.loads_all;
            mode.as_needed = self.strips_dylibs && mode.loading != Loading::Reexported;
        }
        // dyld loads nothing that lacks this library.
        apple.inputs.push((AppleInput::Library("System".into()), InputMode::default()));
        if self.pads_for_paths {
            let is_library = |input: &AppleInput| match input {
                AppleInput::Path(path) => path.extension().is_some_and(|e| e == "dylib"),
                _ => true,
            };
            let paths = 1 + apple.inputs.iter().filter(|input| is_library(&input.0)).count();
            apple.header_padding = apple.header_padding.max(paths as u64 * LONGEST_PATH);
        }
        if !options.is_shared() {
            options.entry.get_or_insert_with(|| "main".into());
        }
        options.undefined.push(TLV_BOOTSTRAP.into());
        let exact = apple.exported.iter().flatten().filter(|name| !name.contains(['*', '?', '[']));
        options.undefined.extend(exact.cloned());
        options.export_all |= apple.exported.is_some();
        options.apple = Some(apple);
        Ok(LinkLine { options, dialect: Dialect::Ld, inputs: Vec::new() })
    }
}

impl Options {
    pub fn is_for_macos(&self) -> bool {
        self.apple.is_some()
    }

    /// The options of a link that is known to be for macOS.
    pub(crate) fn apple(&self) -> &Apple {
        self.apple.as_ref().expect("the link is for macOS")
    }

    pub(crate) fn install_name(&self) -> &[u8] {
        self.soname.as_ref().map_or(self.output.as_path(), Path::new).as_os_str().as_encoded_bytes()
    }
}

/// The entries of a list file.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'))
}

fn architecture(name: &str) -> Result<Architecture> {
    match name {
        "x86_64" => Ok(Architecture::X86_64),
        "arm64" => Ok(Architecture::AArch64),
        _ => Err(Error::new(format!("brine cannot link for the architecture `{name}`"))
            .help("build for `aarch64-apple-darwin` or `x86_64-apple-darwin`")),
    }
}

fn not_macos(platform: &str) -> Error {
    Error::new(format!("brine cannot link for `{platform}`"))
        .help("of Apple's systems, it supports macOS")
}

fn hexadecimal(option: &str, text: &str) -> Result<u64> {
    let digits = text.strip_prefix("0x").or(text.strip_prefix("0X")).unwrap_or(text);
    u32::from_str_radix(digits, 16).map(u64::from).map_err(|_| {
        Error::new(format!("`{option}` cannot take `{text}`"))
            .help("give a hexadecimal number below 0x100000000")
    })
}
