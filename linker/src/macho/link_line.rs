//! Link lines for macOS: clang's arguments, with those of Apple's `ld` behind `-Wl,`.
//!
//! The two share most spellings and contradict each other in none, so they are read as one list.

use super::arch::Cpu;
use super::input::sdk_version;
use super::names;
use super::options::{AppleInput, MachOOptions};
use super::version::Version;
use crate::arguments::{expand_response_files, missing_value, unknown_option};
use crate::files::read_text;
use crate::options::{InputMode, Loading, Locals};
use crate::{Error, Files, Options, OutputKind, Result, Strip};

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

struct Parser {
    options: MachOOptions,
    loads_all: bool,
    strips_dylibs: bool,
    pads_for_paths: bool,
}

pub fn parse(args: &[String], files: &dyn Files) -> Result<MachOOptions> {
    let mut flat = Vec::new();
    for arg in args.iter().filter(|arg| *arg != "-Xlinker") {
        match arg.strip_prefix("-Wl,") {
            Some(list) => flat.extend(list.split(',').filter(|s| !s.is_empty()).map(str::to_owned)),
            None => flat.push(arg.clone()),
        }
    }
    let flat = expand_response_files(flat, files)?;
    let options = MachOOptions::new(cpu(&flat)?);
    let mut parser =
        Parser { options, loads_all: false, strips_dylibs: false, pads_for_paths: false };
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
        let options = &mut self.options;
        match arg {
            "-o" => options.common.output = value()?.into(),
            // It has been read already.
            "-arch" => _ = value()?,
            "-dynamiclib" | "-dylib" | "-shared" => options.common.kind = OutputKind::Shared,
            "-bundle" => (options.common.kind, options.is_bundle) = (OutputKind::Shared, true),
            "-platform_version" => {
                let platform = value()?;
                if !platform.eq_ignore_ascii_case("macos") && platform != "1" {
                    return Err(not_macos(platform));
                }
                (options.minimum, options.sdk) = (value()?.parse()?, value()?.parse()?);
            }
            "-macos_version_min" | "-macosx_version_min" => options.minimum = value()?.parse()?,
            "-target" => {
                let target = value()?;
                if !brine_platform::names_macos(target) {
                    return Err(not_macos(target));
                }
            }
            "-install_name" | "-dylib_install_name" => {
                options.common.soname = Some(value()?.into())
            }
            "-current_version" => options.current_version = value()?.parse()?,
            "-compatibility_version" => options.compatibility_version = value()?.parse()?,
            "-rpath" => {
                // dyld refuses an image that repeats one.
                let path = value()?.to_owned();
                if !options.common.run_paths.contains(&path) {
                    options.common.run_paths.push(path);
                }
            }
            "-stack_size" => options.common.stack_size = hexadecimal(arg, value()?)?,
            "-headerpad" => options.header_padding = hexadecimal(arg, value()?)?,
            "-headerpad_max_install_names" => self.pads_for_paths = true,
            "-fixup_chains" | "-no_fixup_chains" => options.chains = Some(arg == "-fixup_chains"),
            "-adhoc_codesign" | "-no_adhoc_codesign" => options.is_unsigned = arg.contains("no_"),
            "-dead_strip" => options.common.collect_garbage = true,
            "-dead_strip_dylibs" => self.strips_dylibs = true,
            "-S" => options.common.strip = options.common.strip.max(Strip::Debug),
            "-s" => options.common.strip = Strip::All,
            "-x" => options.common.locals = Locals::None,
            "-sectcreate" => {
                let specifier = [value()?, value()?].join(",");
                let contents = crate::files::read(files, value()?.as_ref())?;
                options.created.push((specifier, contents.to_vec()));
            }
            "-lto_library" | "-object_path_lto" | "-oso_prefix" => _ = value()?,
            _ => match arg.split_once('=') {
                Some(("-mmacosx-version-min" | "-mmacos-version-min", version)) => {
                    options.minimum = version.parse()?;
                }
                Some(("-plugin-opt", option)) => options.common.plugin_options.push(option.into()),
                _ => return Ok(false),
            },
        }
        Ok(true)
    }

    fn symbols(&mut self, arg: &str, value: Value<'_, '_>, files: &dyn Files) -> Result<bool> {
        let options = &mut self.options;
        let name = |text: &str| names::from_file(text).into_owned();
        let listed = |path: &str| Ok::<_, Error>(lines(read_text(files, path.as_ref())?).map(name));
        match arg {
            "-e" => options.common.symbols.entry = Some(name(value()?)),
            "-u" => options.common.symbols.undefined.push(name(value()?)),
            "-U" => options.looked_up.push(name(value()?)),
            "-undefined" => {
                options.common.symbols.allow_undefined = Some(match value()? {
                    "dynamic_lookup" => true,
                    "error" => false,
                    other => return Err(unknown_option(&format!("{arg} {other}"))),
                });
            }
            "-export_dynamic" | "-rdynamic" => options.common.exports.export_all = true,
            "-exported_symbol" => {
                options.common.exports.only.get_or_insert_default().push(name(value()?))
            }
            "-exported_symbols_list" => {
                options.common.exports.only.get_or_insert_default().extend(listed(value()?)?);
            }
            "-no_exported_symbols" => options.common.exports.only = Some(Vec::new()),
            "-unexported_symbol" => options.common.exports.never.push(name(value()?)),
            "-unexported_symbols_list" => options.common.exports.never.extend(listed(value()?)?),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn input(&mut self, arg: &str, value: Value<'_, '_>, files: &dyn Files) -> Result<bool> {
        let options = &mut self.options;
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
        let mut add = |input| options.inputs.push((input, mode));
        match arg {
            "-isysroot" | "-syslibroot" | "--sysroot" => {
                options.common.sysroot = Some(value()?.into())
            }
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
                options.common.sysroot = Some(joined("--sysroot=")?.into());
            }
            _ if arg.starts_with("-L") => options.common.library_dirs.push(joined("-L")?.into()),
            _ if arg.starts_with("-F") => options.framework_dirs.push(joined("-F")?.into()),
            _ => {
                let Some(prefix) = library.iter().find(|prefix| arg.starts_with(**prefix)) else {
                    return Ok(false);
                };
                let name = joined(prefix)?;
                if *prefix == "-hidden-l" {
                    options.common.exports.unexported_archives.push(format!("lib{name}.a"));
                }
                add(AppleInput::Library(name));
            }
        }
        Ok(true)
    }

    fn finish(self, files: &dyn Files) -> Result<MachOOptions> {
        let mut options = self.options;
        options.minimum = options.minimum.max(options.cpu.oldest_system);
        if options.sdk == Version::default() {
            let stated = options.sysroot.as_deref().map(|root| sdk_version(root, files));
            options.sdk = stated.transpose()?.flatten().unwrap_or(options.minimum);
        }
        for (_, mode) in &mut options.inputs {
            mode.whole_archive |= self.loads_all;
            mode.as_needed = self.strips_dylibs && mode.loading != Loading::Reexported;
        }
        // dyld loads nothing that lacks this library.
        options.inputs.push((AppleInput::Library("System".into()), InputMode::default()));
        if self.pads_for_paths {
            let is_library = |input: &AppleInput| match input {
                AppleInput::Path(path) => path.extension().is_some_and(|e| e == "dylib"),
                _ => true,
            };
            let paths = 1 + options.inputs.iter().filter(|input| is_library(&input.0)).count();
            options.header_padding = options.header_padding.max(paths as u64 * LONGEST_PATH);
        }
        let Options { symbols, exports, .. } = &mut options.common;
        symbols.undefined.push(names::TLV_BOOTSTRAP.into());
        let exact = exports.only.iter().flatten().filter(|name| !name.contains(['*', '?', '[']));
        symbols.undefined.extend(exact.cloned());
        exports.export_all |= exports.only.is_some();
        Ok(options)
    }
}

/// The entries of a list file.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// The processor that the last `-arch` names.
fn cpu(args: &[String]) -> Result<&'static Cpu> {
    let value = args.iter().rposition(|arg| arg == "-arch").and_then(|at| args.get(at + 1));
    let name = value.ok_or_else(|| missing_value("-arch"))?;
    Cpu::ALL.into_iter().find(|cpu| cpu.name == name).ok_or_else(|| {
        Error::new(format!("brine cannot link for the architecture `{name}`"))
            .help("build for `aarch64-apple-darwin` or `x86_64-apple-darwin`")
    })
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
