//! The meaning of each `ld` option. Long options take one dash or two, and their value after `=`
//! or as the next argument.

use super::inert::{self, Inert};
use super::values::{self, address, number};
use crate::OutputFormat;
use crate::arguments::{missing_value, unknown_option};
use crate::elf::arch::Machine;
use crate::elf::options::{
    BuildId, ContentOptions, ElfOptions, InputOptions, LayoutOptions, LoaderOptions, Orphans,
    ReportOptions,
};
use crate::options::{Input, InputMode, InputName, Locals, Symbolic, Wrap};
use crate::script::SortKey;
use crate::{Dialect, Error, Files, Options, OutputKind, Result, Strip};
use brine_platform::relocation::RelocationKind;
use object::elf;

/// Long options that brine lacks, and that with one dash would pass for a letter and its value.
#[rustfmt::skip]
const LOOKALIKES: &[&str] = &[
    "unique", "mllvm", "Trodata-segment", "Tldata-segment", "help", "be8", "load-pass-plugin",
];

/// `implied` is one more input, which no argument names.
pub(super) fn parse(
    args: &[String],
    dialect: Dialect,
    implied: Option<InputName>,
    files: &dyn Files,
) -> Result<ElfOptions> {
    let mut parser = Parser::default();
    parser.common.output = "a.out".into();
    parser.common.symbols.init = Some("_init".into());
    parser.common.symbols.fini = Some("_fini".into());
    // A C compiler asks for the index of unwind records. `ld` alone makes none.
    parser.contents.no_frame_index = dialect == Dialect::Ld;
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
    parser.inputs.list.extend(implied.map(|name| Input { name, mode: InputMode::default() }));
    parser.finish(dialect, files)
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
    common: Options,
    inputs: InputOptions,
    reports: ReportOptions,
    loader: LoaderOptions,
    layout: LayoutOptions,
    contents: ContentOptions,
    emulation: Option<&'static Machine>,
    mode: InputMode,
    saved_modes: Vec<InputMode>,
    /// The rules for undefined symbols, as they were before `--warn-unresolved-symbols`.
    reporting: (Option<bool>, Option<bool>),
    /// The options in force that ask for one of lld's warnings, which brine does not give.
    checks: Vec<String>,
}

impl Parser {
    fn finish(self, dialect: Dialect, files: &dyn Files) -> Result<ElfOptions> {
        let Self { mut common, inputs, reports, loader, layout, contents, .. } = self;
        if let Some(check) =
            self.checks.first().filter(|_| reports.fatal_warnings && !reports.no_warnings)
        {
            return Err(Error::new(format!(
            "brine does not give the warnings of `{check}`, so `--fatal-warnings` cannot act on them"
        ))
        .help("remove either option"));
        }
        if contents.emit_relocations && common.strip == Strip::All {
            return Err(Error::new("`--emit-relocs` needs the symbols that `--strip-all` removes")
                .help("set `strip = \"debuginfo\"` or `false` in the profile"));
        }
        common.exports.only = contents.retained.as_ref().map(|names| {
            names.iter().filter_map(|name| String::from_utf8(name.clone()).ok()).collect()
        });
        let machine = self.emulation.map_or_else(|| super::machine_of(&inputs.list, files), Ok)?;
        let is_hosted = dialect == Dialect::Cc;
        Ok(ElfOptions { machine, is_hosted, common, inputs, reports, loader, layout, contents })
    }

    fn input(&mut self, name: InputName) {
        self.inputs.list.push(Input { name, mode: self.mode });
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
        match name {
            "shared" | "Bshareable" => self.common.kind = OutputKind::Shared,
            "pie" | "pic-executable" | "no-pie" if self.common.is_shared() => {}
            "pie" | "pic-executable" => self.common.kind = OutputKind::Pie,
            "no-pie" => self.common.kind = OutputKind::Executable,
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
            "gc-sections" => self.common.collect_garbage = true,
            "no-gc-sections" => self.common.collect_garbage = false,
            "relax" => self.contents.no_relax = false,
            "relax-gp" => self.contents.relax_global_pointer = Some(true),
            "no-relax-gp" => self.contents.relax_global_pointer = Some(false),
            "no-relax" => self.contents.no_relax = true,
            "strip-debug" | "S" => self.common.strip = Strip::Debug,
            "strip-all" | "s" => self.common.strip = Strip::All,
            "discard-all" | "x" => self.common.locals = Locals::None,
            "discard-locals" | "X" => self.common.locals = Locals::Named,
            "discard-none" => self.common.locals = Locals::All,
            "emit-relocs" | "q" => self.contents.emit_relocations = true,
            "eh-frame-hdr" => self.contents.no_frame_index = false,
            "no-eh-frame-hdr" => self.contents.no_frame_index = true,
            "gnu-unique" => self.inputs.no_unique_symbols = false,
            "no-gnu-unique" => self.inputs.no_unique_symbols = true,
            "nostdlib" => self.inputs.only_given_dirs = true,
            "export-dynamic" | "E" => self.common.exports.export_all = true,
            "no-export-dynamic" => self.common.exports.export_all = false,
            "Bno-symbolic" => self.common.exports.symbolic = Symbolic::Nothing,
            "Bsymbolic-non-weak-functions" => {
                self.common.exports.symbolic = Symbolic::NonWeakFunctions
            }
            "Bsymbolic-functions" => self.common.exports.symbolic = Symbolic::Functions,
            "Bsymbolic-non-weak" => self.common.exports.symbolic = Symbolic::NonWeak,
            "Bsymbolic" => self.common.exports.symbolic = Symbolic::All,
            "allow-shlib-undefined" => {
                self.common.symbols.allow_undefined_in_libraries = Some(true)
            }
            "no-allow-shlib-undefined" => {
                self.common.symbols.allow_undefined_in_libraries = Some(false)
            }
            "no-undefined" => self.common.symbols.allow_undefined = Some(false),
            "warn-unresolved-symbols" => {
                self.reporting = (
                    self.common.symbols.allow_undefined,
                    self.common.symbols.allow_undefined_in_libraries,
                );
                self.common.symbols.allow_undefined = Some(true);
                self.common.symbols.allow_undefined_in_libraries = Some(true);
                self.set_check("--warn-unresolved-symbols".into(), true);
            }
            "error-unresolved-symbols" => {
                (
                    self.common.symbols.allow_undefined,
                    self.common.symbols.allow_undefined_in_libraries,
                ) = self.reporting;
                self.set_check("--warn-unresolved-symbols".into(), false);
            }
            "allow-multiple-definition" => self.common.symbols.allow_duplicates = true,
            "no-allow-multiple-definition" => self.common.symbols.allow_duplicates = false,
            "no-undefined-version" => self.common.exports.check_version_script = true,
            "undefined-version" => self.common.exports.check_version_script = false,
            "no-dynamic-linker" => self.common.no_interpreter = true,
            "enable-new-dtags" => self.loader.inherited_run_paths = false,
            "disable-new-dtags" => self.loader.inherited_run_paths = true,
            "nmagic" | "n" | "omagic" | "N" => {
                self.layout.is_all_writable |= matches!(name, "omagic" | "N");
                (self.layout.is_unpaged, self.mode.only_static) = (true, true);
            }
            "no-nmagic" => self.layout.is_unpaged = self.layout.is_all_writable,
            "no-omagic" => {
                self.layout.is_unpaged &= !std::mem::take(&mut self.layout.is_all_writable)
            }
            "rosegment" => self.layout.constants_with_code = false,
            "no-rosegment" => self.layout.constants_with_code = true,
            "check-sections" => self.layout.allow_overlaps = false,
            "no-check-sections" => self.layout.allow_overlaps = true,
            "enable-non-contiguous-regions" => self.layout.spills = true,
            "fix-cortex-a53-843419" => self.contents.fix_cortex_a53_843419 = true,
            "no-fix-cortex-a53-843419" => self.contents.fix_cortex_a53_843419 = false,
            "pic-veneer" => self.contents.relative_thunks = true,
            "merge-exidx-entries" => self.contents.keeps_repeated_unwind_entries = false,
            "no-merge-exidx-entries" => self.contents.keeps_repeated_unwind_entries = true,
            "target1-abs" => self.inputs.target1 = None,
            "target1-rel" => self.inputs.target1 = Some(RelocationKind::RELATIVE_32),
            "no-warn-mismatch" => self.inputs.allows_mismatch = true,
            "flip-stack" => self.layout.flips_stack = true,
            "print-map" | "M" => self.reports.print_map = true,
            "print-memory-usage" => self.reports.print_memory_usage = true,
            "print-gc-sections" => {
                (self.reports.print_garbage, self.reports.garbage_file) = (true, None)
            }
            "no-print-gc-sections" => self.reports.print_garbage = false,
            "cref" => self.reports.cross_references = true,
            "trace" | "t" => self.reports.print_inputs = true,
            "fatal-warnings" => self.reports.fatal_warnings = true,
            "no-fatal-warnings" => self.reports.fatal_warnings = false,
            "no-warnings" | "w" => self.reports.no_warnings = true,
            "build-id" => self.contents.build_id = BuildId::Hash(20),
            "package-metadata" => self.contents.package_metadata.clear(),
            "no-build-id" => self.contents.build_id = BuildId::None,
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
        match name {
            "o" | "output" => self.common.output = value()?.into(),
            "l" | "library" => self.input(InputName::Library(value()?.into())),
            "L" | "library-path" => self.common.library_dirs.push(value()?.into()),
            "sysroot" => self.common.sysroot = Some(value()?.into()),
            "e" | "entry" => {
                let mut entry = value()?;
                if let Ok(address) = number(entry) {
                    entry = "__entry_address";
                    self.inputs.defined.push(format!("{entry}={address}"));
                }
                self.common.symbols.entry = Some(entry.into());
            }
            "init" => self.common.symbols.init = Some(value()?.into()),
            "fini" => self.common.symbols.fini = Some(value()?.into()),
            "u" | "undefined" => self.common.symbols.undefined.push(value()?.into()),
            "require-defined" => self.common.symbols.required.push(value()?.into()),
            "wrap" => {
                let plain = value()?.to_owned();
                let (wrapper, real) = (format!("__wrap_{plain}"), format!("__real_{plain}"));
                self.common.symbols.wrapped.push(Wrap { plain, wrapper, real });
            }
            "defsym" => self.inputs.defined.push(value()?.into()),
            "h" | "soname" => self.common.soname = Some(value()?.into()),
            "R" | "rpath" => self.common.run_paths.push(value()?.into()),
            "I" | "dynamic-linker" => self.loader.interpreter = Some(value()?.into()),
            "version-script" => self.common.exports.version_scripts.push(value()?.into()),
            "dynamic-list" => self.common.exports.dynamic_lists.push(value()?.into()),
            "export-dynamic-symbol-list" => self.common.exports.export_lists.push(value()?.into()),
            "export-dynamic-symbol" => self.common.exports.export_patterns.push(value()?.into()),
            "exclude-libs" => {
                self.common
                    .exports
                    .unexported_archives
                    .extend(value()?.split([',', ':']).map(Into::into));
            }
            "f" | "auxiliary" => {
                self.loader.loader_names.push((elf::DT_AUXILIARY, value()?.into()))
            }
            "F" | "filter" => self.loader.loader_names.push((elf::DT_FILTER, value()?.into())),
            "audit" => self.loader.loader_names.push((elf::DT_AUDIT, value()?.into())),
            "P" | "depaudit" => self.loader.loader_names.push((elf::DT_DEPAUDIT, value()?.into())),
            "plugin-opt" => match value()? {
                tuning if inert::is_tuning(tuning) => {
                    self.common.plugin_options.push(tuning.into())
                }
                other => return Err(unknown_option(&format!("--plugin-opt={other}"))),
            },
            "build-id" => self.contents.build_id = values::build_id(value()?)?,
            "package-metadata" => {
                self.contents.package_metadata = values::package_metadata(value()?)?
            }
            "symbol-ordering-file" => {
                self.layout.symbol_order = values::symbol_list(files, value()?)?
            }
            "retain-symbols-file" => {
                self.contents.retained = Some(values::symbol_list(files, value()?)?)
            }
            "just-symbols" => self.input(InputName::Addresses(value()?.into())),
            "b" | "format" => self.mode.set_format(value()?)?,
            "compress-debug-sections" => {
                self.contents
                    .compressions
                    .push((".debug_*".into(), values::compression(name, value()?)?));
            }
            "compress-sections" => {
                let text = value()?;
                let (sections, method) = text.split_once('=').unwrap_or(("", text));
                self.contents
                    .compressions
                    .push((sections.into(), values::compression(name, method)?));
            }
            "pack-dyn-relocs" => match value()? {
                "none" => self.loader.pack_relocations = self.loader.needs_packing_glibc,
                "relr" => self.loader.pack_relocations = true,
                other => return Err(unknown_option(&format!("--pack-dyn-relocs={other}"))),
            },
            "sort-section" => match value()? {
                "name" => self.layout.sort_order = Some(SortKey::Name),
                "alignment" => self.layout.sort_order = Some(SortKey::Alignment),
                other => return Err(unknown_option(&format!("--sort-section={other}"))),
            },
            "target2" => match value()? {
                "got-rel" => self.inputs.target2 = None,
                "rel" => self.inputs.target2 = Some(RelocationKind::RELATIVE_32),
                "abs" => self.inputs.target2 = Some(RelocationKind::ABSOLUTE_32),
                other => return Err(unknown_option(&format!("--target2={other}"))),
            },
            "image-base" | "Ttext-segment" => self.layout.image_base = Some(number(value()?)?),
            "hash-style" => match value()? {
                style @ ("gnu" | "sysv" | "both") => {
                    (self.loader.sysv_hash, self.loader.no_gnu_hash) =
                        (style != "gnu", style == "sysv");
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
                self.common.symbols.allow_undefined = Some(in_objects);
                self.common.symbols.allow_undefined_in_libraries = Some(in_libraries);
            }
            "m" => self.emulation = Some(values::emulation(value()?)?),
            "z" => self.keyword(value()?)?,
            "T" | "script" => self.input(InputName::Script(value()?.into())),
            "dT" | "default-script" => self.inputs.default_script = Some(value()?.into()),
            "Ttext" | "Tdata" | "Tbss" => {
                self.layout.section_starts.push((format!(".{}", &name[1..]), address(value()?)?));
            }
            "section-start" => {
                let text = value()?;
                let (section, start) = text.split_once('=').ok_or_else(|| {
                    Error::new(format!("`--section-start={text}` gives no address"))
                        .help("write `--section-start=SECTION=ADDRESS`")
                })?;
                self.layout.section_starts.push((section.into(), address(start)?));
            }
            "orphan-handling" => match value()? {
                "place" => self.layout.orphans = Orphans::Place,
                "warn" => self.layout.orphans = Orphans::Warn,
                "error" => self.layout.orphans = Orphans::Refuse,
                other => return Err(unknown_option(&format!("--orphan-handling={other}"))),
            },
            "oformat" => self.contents.format = Some(OutputFormat::named(value()?)?),
            "Map" => self.reports.map_file = Some(value()?.into()),
            "print-gc-sections" => {
                (self.reports.print_garbage, self.reports.garbage_file) =
                    (true, Some(value()?.into()));
            }
            "O" => _ = value()?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn keyword(&mut self, keyword: &str) -> Result<()> {
        match keyword.split_once('=').unwrap_or((keyword, "")) {
            ("now", "") => self.loader.bind_now = true,
            ("lazy", "") => self.loader.bind_now = false,
            ("relro", "") => self.loader.no_relro = false,
            ("norelro", "") => self.loader.no_relro = true,
            ("execstack", "") => self.loader.executable_stack = true,
            ("noexecstack", "") => self.loader.executable_stack = false,
            ("defs", "") => self.common.symbols.allow_undefined = Some(false),
            ("undefs", "") => self.common.symbols.allow_undefined = Some(true),
            ("dynamic-undefined-weak", "") => {
                self.common.symbols.dynamic_undefined_weak = Some(true)
            }
            ("nodynamic-undefined-weak", "") => {
                self.common.symbols.dynamic_undefined_weak = Some(false)
            }
            ("copyreloc", "") => self.loader.no_copy_relocations = false,
            ("start-stop-visibility", visibility) => {
                self.contents.section_boundary_visibility = Some(match visibility {
                    "default" => crate::Visibility::Default,
                    "protected" => crate::Visibility::Protected,
                    "hidden" | "internal" => crate::Visibility::Hidden,
                    _ => return Err(unknown_option(&format!("-z {keyword}"))),
                });
            }
            ("nocopyreloc", "") => self.loader.no_copy_relocations = true,
            ("muldefs", "") => self.common.symbols.allow_duplicates = true,
            ("text", "") => self.loader.text_relocations = false,
            ("notext" | "textoff", "") => self.loader.text_relocations = true,
            ("origin", "") => self.loader.loader_flags |= elf::DF_1_ORIGIN,
            ("nodelete", "") => self.loader.loader_flags |= elf::DF_1_NODELETE,
            ("nodlopen", "") => self.loader.loader_flags |= elf::DF_1_NOOPEN,
            ("nodefaultlib", "") => self.loader.loader_flags |= elf::DF_1_NODEFLIB,
            ("initfirst", "") => self.loader.loader_flags |= elf::DF_1_INITFIRST,
            ("interpose", "") => self.loader.loader_flags |= elf::DF_1_INTERPOSE,
            ("global", "") => self.loader.loader_flags |= elf::DF_1_GLOBAL,
            ("nodump", "") => self.loader.loader_flags |= elf::DF_1_NODUMP,
            ("loadfltr", "") => self.loader.loader_flags |= elf::DF_1_LOADFLTR,
            ("globalaudit", "") => self.loader.loader_flags |= elf::DF_1_GLOBAUDIT,
            ("stack-size", size) => self.common.stack_size = number(size)?,
            ("max-page-size", size) => {
                self.layout.page_size = Some(values::page_size(keyword, size)?)
            }
            ("common-page-size", size) => {
                self.layout.common_page_size = Some(values::page_size(keyword, size)?);
            }
            ("separate-code" | "separate-loadable-segments", "") => {
                self.layout.separate_pages = true
            }
            ("noseparate-code", "") => self.layout.separate_pages = false,
            ("nognustack", "") => self.loader.no_stack_segment = true,
            ("pack-relative-relocs", "") => {
                (self.loader.pack_relocations, self.loader.needs_packing_glibc) = (true, true);
            }
            ("nopack-relative-relocs", "") => {
                self.loader.pack_relocations &=
                    !std::mem::take(&mut self.loader.needs_packing_glibc);
            }
            ("start-stop-gc", "") => self.common.collect_bounded = true,
            ("nostart-stop-gc", "") => self.common.collect_bounded = false,
            ("keep-text-section-prefix", "") => self.layout.keep_text_prefixes = true,
            ("nokeep-text-section-prefix", "") => self.layout.keep_text_prefixes = false,
            (name, level) if inert::is_keyword(keyword) => {
                self.set_check(format!("-z {name}=warning"), level == "warning");
            }
            _ => return Err(unknown_option(&format!("-z {keyword}"))),
        }
        Ok(())
    }
}
