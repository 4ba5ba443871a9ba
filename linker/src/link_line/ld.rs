//! The meaning of each `ld` option. Long options take one dash or two, and their value after `=`
//! or as the next argument.

use super::{
    BuildId, Dialect, Input, InputMode, InputName, LinkLine, Options, OutputFormat, OutputKind,
    Strip, Symbolic, Wrap, missing_value, unknown_option,
};
use crate::{Architecture, Error, Files, Result};
use object::elf;

/// These ask for what is always done, or change only diagnostics, size or speed.
#[rustfmt::skip]
const FLAGS_WITHOUT_EFFECT: &[&str] = &[
    "(", ")", "start-group", "end-group", "eh-frame-hdr", "no-eh-frame-hdr",
    "no-copy-dt-needed-entries", "no-add-needed", "fatal-warnings",
    "no-fatal-warnings", "warn-common", "no-warn-mismatch", "warn-execstack", "no-warn-execstack",
    "no-warn-rwx-segments", "demangle", "no-demangle", "color-diagnostics", "no-color-diagnostics",
    "sort-common", "discard-locals", "X", "discard-none", "nostdlib", "EL", "g", "threads",
    "no-threads", "rosegment", "no-rosegment", "apply-dynamic-relocs", "no-apply-dynamic-relocs",
    "no-keep-memory", "reduce-memory-overheads", "gdb-index", "no-gdb-index", "fork", "no-fork",
    "pic-veneer", "warn-rwx-segments", "check-sections", "warn-section-align",
];

/// Likewise, with a value.
#[rustfmt::skip]
const VALUES_WITHOUT_EFFECT: &[&str] = &[
    "O", "icf", "rpath-link", "plugin", "thread-count", "compress-debug-sections",
    "pack-dyn-relocs", "sort-section", "error-limit",
];

#[rustfmt::skip]
const KEYWORDS_WITHOUT_EFFECT: &[&str] = &[
    "combreloc", "nocombreloc", "separate-code", "noseparate-code", "separate-loadable-segments",
    "pack-relative-relocs", "nopack-relative-relocs", "start-stop-gc", "nostart-stop-gc",
    "keep-text-section-prefix", "nokeep-text-section-prefix", "nognustack",
];

pub(super) fn parse(args: &[String], dialect: Dialect, files: &dyn Files) -> Result<LinkLine> {
    let mut parser = Parser::default();
    parser.options.output = "a.out".into();
    let mut args = args.iter().map(String::as_str);
    while let Some(arg) = args.next() {
        let Some(body) = arg.strip_prefix('-') else {
            parser.input(InputName::Path(arg.into()));
            continue;
        };
        let long = body.strip_prefix('-').unwrap_or(body);
        let (name, attached) = long.split_once('=').map_or((long, None), |(n, v)| (n, Some(v)));
        if parser.flag(long)? {
            continue;
        }
        let mut value = || attached.or_else(|| args.next()).ok_or_else(|| missing_value(arg));
        if parser.valued(name, &mut value)? {
            continue;
        }
        // What is left is a letter with its value attached: `-lm`, `-O1`, `-znow`.
        match body.split_at_checked(1) {
            // A dash marks a long option that we lack: no symbol has one.
            Some(("u", rest)) if rest.contains('-') => return Err(unknown_option(arg)),
            Some((letter @ ("l" | "L" | "O" | "z" | "T" | "m" | "u" | "R"), rest)) => {
                parser.valued(letter, &mut || Ok(rest))?;
            }
            _ => return Err(unknown_option(arg)),
        }
    }
    let Parser { mut options, inputs, emulation, .. } = parser;
    let of_input = |input: &Input| match &input.name {
        InputName::Path(path) => Architecture::of_file(files.map(path).ok()?),
        _ => None,
    };
    options.architecture =
        emulation.or_else(|| inputs.iter().find_map(of_input)).unwrap_or_default();
    Ok(LinkLine { options, dialect, inputs })
}

fn emulation(name: &str) -> Result<Architecture> {
    let found = Architecture::ALL.into_iter().find(|a| a.facts().emulations.contains(&name));
    found.ok_or_else(|| unknown_option(&format!("-m{name}")))
}

#[derive(Default)]
struct Parser {
    options: Options,
    inputs: Vec<Input>,
    emulation: Option<Architecture>,
    mode: InputMode,
    saved_modes: Vec<InputMode>,
}

impl Parser {
    fn input(&mut self, name: InputName) {
        self.inputs.push(Input { name, mode: self.mode });
    }

    /// Applies an option that takes no value, and says whether `name` is one.
    fn flag(&mut self, name: &str) -> Result<bool> {
        let options = &mut self.options;
        match name {
            "shared" | "Bshareable" => options.kind = OutputKind::Shared,
            "pie" | "pic-executable" | "no-pie" if options.is_shared() => {}
            "pie" | "pic-executable" => options.kind = OutputKind::Pie,
            "no-pie" => options.kind = OutputKind::Executable,
            "Bstatic" | "static" | "dn" | "non_shared" => self.mode.only_static = true,
            "Bdynamic" | "dy" | "call_shared" => self.mode.only_static = false,
            "as-needed" => self.mode.as_needed = true,
            "no-as-needed" => self.mode.as_needed = false,
            "whole-archive" => self.mode.whole_archive = true,
            "no-whole-archive" => self.mode.whole_archive = false,
            "push-state" => self.saved_modes.push(self.mode),
            "pop-state" => {
                self.mode = self.saved_modes.pop().ok_or_else(|| {
                    Error::new("`--pop-state` follows no `--push-state`").help("remove it")
                })?;
            }
            "gc-sections" => options.collect_garbage = true,
            "no-gc-sections" => options.collect_garbage = false,
            "relax" => options.no_relax = false,
            "no-relax" => options.no_relax = true,
            "strip-debug" | "S" => options.strip = options.strip.max(Strip::Debug),
            "strip-all" | "s" => options.strip = Strip::All,
            "discard-all" | "x" => options.discard_locals = true,
            "export-dynamic" | "E" => options.export_all = true,
            "no-export-dynamic" => options.export_all = false,
            "Bno-symbolic" => options.symbolic = Symbolic::Nothing,
            "Bsymbolic-non-weak-functions" => options.symbolic = Symbolic::NonWeakFunctions,
            "Bsymbolic-functions" => options.symbolic = Symbolic::Functions,
            "Bsymbolic-non-weak" => options.symbolic = Symbolic::NonWeak,
            "Bsymbolic" => options.symbolic = Symbolic::All,
            "allow-shlib-undefined" => options.allow_undefined_in_libraries = Some(true),
            "no-allow-shlib-undefined" => options.allow_undefined_in_libraries = Some(false),
            "no-undefined" => options.allow_undefined = Some(false),
            "warn-unresolved-symbols" => {
                options.allow_undefined = Some(true);
                options.allow_undefined_in_libraries = Some(true);
            }
            "allow-multiple-definition" => options.allow_duplicates = true,
            "no-undefined-version" => options.check_version_script = true,
            "undefined-version" => options.check_version_script = false,
            "no-dynamic-linker" => options.no_interpreter = true,
            "enable-new-dtags" => options.inherited_run_paths = false,
            "disable-new-dtags" => options.inherited_run_paths = true,
            "nmagic" | "n" | "omagic" | "N" => options.is_unpaged = true,
            "fix-cortex-a53-843419" => options.fix_cortex_a53_843419 = true,
            "no-fix-cortex-a53-843419" => options.fix_cortex_a53_843419 = false,
            "print-map" | "M" => options.print_map = true,
            "print-memory-usage" => options.print_memory_usage = true,
            "build-id" => options.build_id = BuildId::Hash(20),
            "no-build-id" => options.build_id = BuildId::None,
            _ if name.starts_with("threads=") || name.starts_with("color-diagnostics=") => {}
            _ => return Ok(FLAGS_WITHOUT_EFFECT.contains(&name)),
        }
        Ok(true)
    }

    /// Applies an option that takes a value, and says whether `name` is one.
    fn valued<'v>(
        &mut self,
        name: &str,
        value: &mut dyn FnMut() -> Result<&'v str>,
    ) -> Result<bool> {
        let options = &mut self.options;
        match name {
            "o" | "output" => options.output = value()?.into(),
            "l" | "library" => self.input(InputName::Library(value()?.into())),
            "L" | "library-path" => options.library_dirs.push(value()?.into()),
            "sysroot" => options.sysroot = Some(value()?.into()),
            "e" | "entry" => options.entry = Some(value()?.into()),
            "init" => options.init = Some(value()?.into()),
            "fini" => options.fini = Some(value()?.into()),
            "u" | "undefined" => options.undefined.push(value()?.into()),
            "require-defined" => options.required.push(value()?.into()),
            "wrap" => {
                let plain = value()?.to_owned();
                let (wrapper, real) = (format!("__wrap_{plain}"), format!("__real_{plain}"));
                options.wrapped.push(Wrap { plain, wrapper, real });
            }
            "defsym" => options.defined.push(value()?.into()),
            "h" | "soname" => options.soname = Some(value()?.into()),
            "R" | "rpath" => options.run_paths.push(value()?.into()),
            "I" | "dynamic-linker" => options.interpreter = Some(value()?.into()),
            "version-script" => options.version_scripts.push(value()?.into()),
            "dynamic-list" => options.dynamic_lists.push(value()?.into()),
            "export-dynamic-symbol-list" => options.export_lists.push(value()?.into()),
            "export-dynamic-symbol" => options.export_patterns.push(value()?.into()),
            "exclude-libs" => {
                options.unexported_archives.extend(value()?.split([',', ':']).map(Into::into));
            }
            "plugin-opt" => options.plugin_options.push(value()?.into()),
            "build-id" => options.build_id = build_id(value()?)?,
            "image-base" | "Ttext-segment" => options.image_base = Some(number(value()?)?),
            "hash-style" => match value()? {
                "gnu" => options.sysv_hash = false,
                "sysv" | "both" => options.sysv_hash = true,
                other => return Err(unknown_option(&format!("--hash-style={other}"))),
            },
            "unresolved-symbols" => {
                let (in_objects, in_libraries) = match value()? {
                    "ignore-all" => (true, true),
                    "ignore-in-object-files" => (true, false),
                    "ignore-in-shared-libs" => (false, true),
                    "report-all" => (false, false),
                    other => return Err(unknown_option(&format!("--unresolved-symbols={other}"))),
                };
                options.allow_undefined = Some(in_objects);
                options.allow_undefined_in_libraries = Some(in_libraries);
            }
            "m" => self.emulation = Some(emulation(value()?)?),
            "z" => self.keyword(value()?)?,
            "T" | "script" => self.input(InputName::Script(value()?.into())),
            "Ttext" | "Tdata" | "Tbss" => {
                options.section_starts.push((format!(".{}", &name[1..]), address(value()?)?));
            }
            "section-start" => {
                let text = value()?;
                let (section, start) = text.split_once('=').ok_or_else(|| {
                    Error::new(format!("`--section-start={text}` gives no address"))
                        .help("write `--section-start=SECTION=ADDRESS`")
                })?;
                options.section_starts.push((section.into(), address(start)?));
            }
            "orphan-handling" => match value()? {
                "place" | "warn" => options.refuse_orphans = false,
                "error" => options.refuse_orphans = true,
                other => return Err(unknown_option(&format!("--orphan-handling={other}"))),
            },
            "oformat" => options.format = Some(OutputFormat::named(value()?)?),
            "Map" => options.map_file = Some(value()?.into()),
            _ if VALUES_WITHOUT_EFFECT.contains(&name) => _ = value()?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn keyword(&mut self, keyword: &str) -> Result<()> {
        let options = &mut self.options;
        match keyword.split_once('=').unwrap_or((keyword, "")) {
            ("now", "") => options.bind_now = true,
            ("lazy", "") => options.bind_now = false,
            ("relro", "") => options.no_relro = false,
            ("norelro", "") => options.no_relro = true,
            ("execstack", "") => options.executable_stack = true,
            ("noexecstack", "") => options.executable_stack = false,
            ("defs", "") => options.allow_undefined = Some(false),
            ("undefs", "") => options.allow_undefined = Some(true),
            ("dynamic-undefined-weak", "") => options.dynamic_undefined_weak = Some(true),
            ("nodynamic-undefined-weak", "") => options.dynamic_undefined_weak = Some(false),
            ("copyreloc", "") => options.no_copy_relocations = false,
            ("nocopyreloc", "") => options.no_copy_relocations = true,
            ("muldefs", "") => options.allow_duplicates = true,
            ("text", "") => options.text_relocations = false,
            ("notext" | "textoff", "") => options.text_relocations = true,
            ("origin", "") => options.loader_flags |= elf::DF_1_ORIGIN,
            ("nodelete", "") => options.loader_flags |= elf::DF_1_NODELETE,
            ("nodlopen", "") => options.loader_flags |= elf::DF_1_NOOPEN,
            ("nodefaultlib", "") => options.loader_flags |= elf::DF_1_NODEFLIB,
            ("initfirst", "") => options.loader_flags |= elf::DF_1_INITFIRST,
            ("interpose", "") => options.loader_flags |= elf::DF_1_INTERPOSE,
            ("global", "") => options.loader_flags |= elf::DF_1_GLOBAL,
            ("stack-size", size) => options.stack_size = number(size)?,
            ("max-page-size" | "common-page-size", size) => {
                let size = number(size)?;
                if !size.is_power_of_two() || size > 1 << 30 {
                    return Err(Error::new(format!("`-z {keyword}` is no page size"))
                        .help("give a power of two, such as 0x4000"));
                }
                options.page_size = options.page_size.max(Some(size));
            }
            _ if KEYWORDS_WITHOUT_EFFECT.contains(&keyword) => {}
            _ => return Err(unknown_option(&format!("-z {keyword}"))),
        }
        Ok(())
    }
}

fn number(text: &str) -> Result<u64> {
    match text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => text.parse(),
    }
    .map_err(|_| {
        Error::new(format!("`{text}` in a linker option is not a number"))
            .help("write it in decimal, or in hexadecimal after 0x")
    })
}

/// `-Ttext` and the like take hexadecimal, with or without `0x`.
fn address(text: &str) -> Result<u64> {
    number(&format!("0x{}", text.trim_start_matches("0x").trim_start_matches("0X")))
}

fn build_id(style: &str) -> Result<BuildId> {
    let hex_bytes = |digits: &str| -> Option<Vec<u8>> {
        let byte = |at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok();
        (0..digits.len()).step_by(2).map(byte).collect()
    };
    Ok(match style {
        "none" => BuildId::None,
        "fast" => BuildId::Hash(8),
        "md5" | "uuid" => BuildId::Hash(16),
        "sha1" | "tree" => BuildId::Hash(20),
        "sha256" => BuildId::Hash(32),
        _ => match style.strip_prefix("0x").and_then(hex_bytes) {
            Some(bytes) => BuildId::Given(bytes),
            None => return Err(unknown_option(&format!("--build-id={style}"))),
        },
    })
}
