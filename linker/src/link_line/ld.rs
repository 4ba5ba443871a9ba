//! The meaning of each `ld` option. Long options take one dash or two, and their value after `=`
//! or as the next argument.

use super::inert::{self, Inert};
use super::values::{self, address, number};
use super::{
    BuildId, Dialect, Input, InputMode, InputName, LinkLine, Locals, Options, Orphans,
    OutputFormat, OutputKind, Strip, Symbolic, Wrap, missing_value, unknown_option,
};
use crate::script::SortKey;
use crate::{Architecture, Error, Files, Result};
use object::elf;

/// Long options that brine lacks, and that with one dash would pass for a letter and its value.
#[rustfmt::skip]
const LOOKALIKES: &[&str] = &[
    "unique", "mllvm", "Trodata-segment", "Tldata-segment", "help", "be8", "load-pass-plugin",
];

pub(super) fn parse(args: &[String], dialect: Dialect, files: &dyn Files) -> Result<LinkLine> {
    let mut parser = Parser::default();
    parser.options.output = "a.out".into();
    parser.options.is_hosted = dialect == Dialect::Cc;
    let mut args = args.iter().map(String::as_str);
    while let Some(arg) = args.next() {
        let Some(body) = arg.strip_prefix('-') else {
            parser.input(InputName::Path(arg.into()));
            continue;
        };
        if let Some(inner) = arg.strip_prefix("-Wl,") {
            let plain = inner.replace(',', " ");
            return Err(unknown_option(arg)
                .help(format!("no C compiler links for this target, so pass `{plain}` as it is")));
        }
        let long = body.strip_prefix('-').unwrap_or(body);
        let (name, attached) = long.split_once('=').map_or((long, None), |(n, v)| (n, Some(v)));
        let mut value = || attached.or_else(|| args.next()).ok_or_else(|| missing_value(arg));
        if let Some((letter @ ("L" | "l"), rest)) = body.split_at_checked(1)
            && !rest.is_empty()
            && !(matches!(name, "library" | "library-path") || LOOKALIKES.contains(&name))
        {
            // A library or a folder can have any name, such as `=/lib` or that of a long option.
            parser.valued(letter, &mut || Ok(rest), files)?;
        } else if !(parser.flag(long)? || parser.valued(name, &mut value, files)?) {
            parser.note_check(long);
            match (inert::find(long), body.split_at_checked(1)) {
                (Some(Inert::Whole), _) => {}
                (Some(Inert::WithValue), _) => _ = value()?,
                (None, Some((letter, rest)))
                    if is_attached(letter, rest) && !LOOKALIKES.contains(&name) =>
                {
                    parser.valued(letter, &mut || Ok(rest), files)?;
                }
                _ => return Err(unknown_option(arg)),
            }
        }
    }
    let Parser { mut options, inputs, emulation, checks, .. } = parser;
    if let Some(check) = checks.first().filter(|_| options.fatal_warnings && !options.no_warnings) {
        return Err(Error::new(format!(
            "brine does not give the warnings of `{check}`, so `--fatal-warnings` cannot act on them"
        ))
        .help("remove either option"));
    }
    if options.emit_relocations && options.strip == Strip::All {
        return Err(Error::new("`--emit-relocs` needs the symbols that `--strip-all` removes")
            .help("set `strip = \"debuginfo\"` or `false` in the profile"));
    }
    let of_input = |input: &Input| match &input.name {
        InputName::Path(path) if !input.mode.is_raw => Architecture::of_file(files.map(path).ok()?),
        _ => None,
    };
    options.architecture =
        emulation.or_else(|| inputs.iter().find_map(of_input)).unwrap_or_default();
    Ok(LinkLine { options, dialect, inputs })
}

/// Whether this is a letter with its value, as in `-O1` and `-znow`, and no long option that brine
/// lacks, such as Apple's `-order_file`.
fn is_attached(letter: &str, rest: &str) -> bool {
    match letter {
        "O" | "z" | "T" | "m" | "R" | "I" => true,
        "u" | "e" => !rest.contains('-'),
        "o" | "h" | "f" | "F" => {
            rest.split('=').next().is_some_and(|name| name.contains(['.', '/']))
        }
        _ => false,
    }
}

#[derive(Default)]
struct Parser {
    options: Options,
    inputs: Vec<Input>,
    emulation: Option<Architecture>,
    mode: InputMode,
    saved_modes: Vec<InputMode>,
    /// The rules for undefined symbols, as they were before `--warn-unresolved-symbols`.
    reporting: (Option<bool>, Option<bool>),
    /// The options in force that ask for one of lld's warnings, which brine does not give.
    checks: Vec<String>,
}

impl Parser {
    fn input(&mut self, name: InputName) {
        self.inputs.push(Input { name, mode: self.mode });
    }

    fn set_check(&mut self, option: String, is_on: bool) {
        self.checks.retain(|known| *known != option);
        self.checks.extend(is_on.then_some(option));
    }

    /// lld ignores the `--warn-*` options that only GNU ld has.
    fn note_check(&mut self, option: &str) {
        let name = option.strip_prefix("no-").unwrap_or(option);
        if matches!(
            name,
            "warn-backrefs" | "warn-common" | "warn-ifunc-textrel" | "warn-symbol-ordering"
        ) {
            self.set_check(format!("--{name}"), name == option);
        }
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
            "strip-debug" | "S" => options.strip = Strip::Debug,
            "strip-all" | "s" => options.strip = Strip::All,
            "discard-all" | "x" => options.locals = Locals::None,
            "discard-locals" | "X" => options.locals = Locals::Named,
            "discard-none" => options.locals = Locals::All,
            "emit-relocs" | "q" => options.emit_relocations = true,
            "eh-frame-hdr" => options.no_frame_index = false,
            "no-eh-frame-hdr" => options.no_frame_index = true,
            "gnu-unique" => options.no_unique_symbols = false,
            "no-gnu-unique" => options.no_unique_symbols = true,
            "nostdlib" => options.only_given_dirs = true,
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
                self.reporting = (options.allow_undefined, options.allow_undefined_in_libraries);
                options.allow_undefined = Some(true);
                options.allow_undefined_in_libraries = Some(true);
                self.set_check("--warn-unresolved-symbols".into(), true);
            }
            "error-unresolved-symbols" => {
                (options.allow_undefined, options.allow_undefined_in_libraries) = self.reporting;
                self.set_check("--warn-unresolved-symbols".into(), false);
            }
            "allow-multiple-definition" => options.allow_duplicates = true,
            "no-allow-multiple-definition" => options.allow_duplicates = false,
            "no-undefined-version" => options.check_version_script = true,
            "undefined-version" => options.check_version_script = false,
            "no-dynamic-linker" => options.no_interpreter = true,
            "enable-new-dtags" => options.inherited_run_paths = false,
            "disable-new-dtags" => options.inherited_run_paths = true,
            "nmagic" | "n" | "omagic" | "N" => {
                options.is_all_writable |= matches!(name, "omagic" | "N");
                (options.is_unpaged, self.mode.only_static) = (true, true);
            }
            "no-nmagic" => options.is_unpaged = options.is_all_writable,
            "no-omagic" => options.is_unpaged &= !std::mem::take(&mut options.is_all_writable),
            "rosegment" => options.constants_with_code = false,
            "no-rosegment" => options.constants_with_code = true,
            "check-sections" => options.allow_overlaps = false,
            "no-check-sections" => options.allow_overlaps = true,
            "enable-non-contiguous-regions" => options.spills = true,
            "fix-cortex-a53-843419" => options.fix_cortex_a53_843419 = true,
            "no-fix-cortex-a53-843419" => options.fix_cortex_a53_843419 = false,
            "print-map" | "M" => options.print_map = true,
            "print-memory-usage" => options.print_memory_usage = true,
            "print-gc-sections" => (options.print_garbage, options.garbage_file) = (true, None),
            "no-print-gc-sections" => options.print_garbage = false,
            "cref" => options.cross_references = true,
            "trace" | "t" => options.print_inputs = true,
            "fatal-warnings" => options.fatal_warnings = true,
            "no-fatal-warnings" => options.fatal_warnings = false,
            "no-warnings" | "w" => options.no_warnings = true,
            "build-id" => options.build_id = BuildId::Hash(20),
            "package-metadata" => options.package_metadata.clear(),
            "no-build-id" => options.build_id = BuildId::None,
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Applies an option that takes a value, and says whether `name` is one.
    fn valued<'v>(
        &mut self,
        name: &str,
        value: &mut dyn FnMut() -> Result<&'v str>,
        files: &dyn Files,
    ) -> Result<bool> {
        let options = &mut self.options;
        match name {
            "o" | "output" => options.output = value()?.into(),
            "l" | "library" => self.input(InputName::Library(value()?.into())),
            "L" | "library-path" => options.library_dirs.push(value()?.into()),
            "sysroot" => options.sysroot = Some(value()?.into()),
            "e" | "entry" => {
                let mut entry = value()?;
                if let Ok(address) = number(entry) {
                    entry = "__entry_address";
                    options.defined.push(format!("{entry}={address}"));
                }
                options.entry = Some(entry.into());
            }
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
            "f" | "auxiliary" => options.loader_names.push((elf::DT_AUXILIARY, value()?.into())),
            "F" | "filter" => options.loader_names.push((elf::DT_FILTER, value()?.into())),
            "audit" => options.loader_names.push((elf::DT_AUDIT, value()?.into())),
            "P" | "depaudit" => options.loader_names.push((elf::DT_DEPAUDIT, value()?.into())),
            "plugin-opt" => match value()? {
                tuning if inert::is_tuning(tuning) => options.plugin_options.push(tuning.into()),
                other => return Err(unknown_option(&format!("--plugin-opt={other}"))),
            },
            "build-id" => options.build_id = values::build_id(value()?)?,
            "package-metadata" => options.package_metadata = values::package_metadata(value()?)?,
            "symbol-ordering-file" => options.symbol_order = values::symbol_list(files, value()?)?,
            "retain-symbols-file" => options.retained = Some(values::symbol_list(files, value()?)?),
            "just-symbols" => self.input(InputName::Addresses(value()?.into())),
            "b" | "format" => self.mode.set_format(value()?)?,
            "compress-debug-sections" => {
                options
                    .compressions
                    .push((".debug_*".into(), values::compression(name, value()?)?));
            }
            "compress-sections" => {
                let text = value()?;
                let (sections, method) = text.split_once('=').unwrap_or(("", text));
                options.compressions.push((sections.into(), values::compression(name, method)?));
            }
            "pack-dyn-relocs" => match value()? {
                "none" => options.pack_relocations = options.needs_packing_glibc,
                "relr" => options.pack_relocations = true,
                other => return Err(unknown_option(&format!("--pack-dyn-relocs={other}"))),
            },
            "sort-section" => match value()? {
                "name" => options.sort_order = Some(SortKey::Name),
                "alignment" => options.sort_order = Some(SortKey::Alignment),
                other => return Err(unknown_option(&format!("--sort-section={other}"))),
            },
            "image-base" | "Ttext-segment" => options.image_base = Some(number(value()?)?),
            "hash-style" => match value()? {
                style @ ("gnu" | "sysv" | "both") => {
                    (options.sysv_hash, options.no_gnu_hash) = (style != "gnu", style == "sysv");
                }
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
            "m" => self.emulation = Some(values::emulation(value()?)?),
            "z" => self.keyword(value()?)?,
            "T" | "script" => self.input(InputName::Script(value()?.into())),
            "dT" | "default-script" => options.default_script = Some(value()?.into()),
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
                "place" => options.orphans = Orphans::Place,
                "warn" => options.orphans = Orphans::Warn,
                "error" => options.orphans = Orphans::Refuse,
                other => return Err(unknown_option(&format!("--orphan-handling={other}"))),
            },
            "oformat" => options.format = Some(OutputFormat::named(value()?)?),
            "Map" => options.map_file = Some(value()?.into()),
            "print-gc-sections" => {
                (options.print_garbage, options.garbage_file) = (true, Some(value()?.into()));
            }
            "O" => _ = value()?,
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
            ("start-stop-visibility", visibility) => {
                options.section_boundary_visibility = Some(match visibility {
                    "default" => crate::Visibility::Default,
                    "protected" => crate::Visibility::Protected,
                    "hidden" | "internal" => crate::Visibility::Hidden,
                    _ => return Err(unknown_option(&format!("-z {keyword}"))),
                });
            }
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
            ("nodump", "") => options.loader_flags |= elf::DF_1_NODUMP,
            ("loadfltr", "") => options.loader_flags |= elf::DF_1_LOADFLTR,
            ("globalaudit", "") => options.loader_flags |= elf::DF_1_GLOBAUDIT,
            ("stack-size", size) => options.stack_size = number(size)?,
            ("max-page-size", size) => options.page_size = Some(values::page_size(keyword, size)?),
            ("common-page-size", size) => {
                options.common_page_size = Some(values::page_size(keyword, size)?);
            }
            ("separate-code" | "separate-loadable-segments", "") => options.separate_pages = true,
            ("noseparate-code", "") => options.separate_pages = false,
            ("nognustack", "") => options.no_stack_segment = true,
            ("pack-relative-relocs", "") => {
                (options.pack_relocations, options.needs_packing_glibc) = (true, true);
            }
            ("nopack-relative-relocs", "") => {
                options.pack_relocations &= !std::mem::take(&mut options.needs_packing_glibc);
            }
            ("start-stop-gc", "") => options.collect_bounded = true,
            ("nostart-stop-gc", "") => options.collect_bounded = false,
            ("keep-text-section-prefix", "") => options.keep_text_prefixes = true,
            ("nokeep-text-section-prefix", "") => options.keep_text_prefixes = false,
            (name, level) if inert::is_keyword(keyword) => {
                self.set_check(format!("-z {name}=warning"), level == "warning");
            }
            _ => return Err(unknown_option(&format!("-z {keyword}"))),
        }
        Ok(())
    }
}
