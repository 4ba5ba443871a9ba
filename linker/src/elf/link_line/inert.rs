//! `ld`'s options that are accepted and do nothing, by the reason. Any other that `ld.rs` does not
//! implement is refused. A name that ends in `=` takes a value, and one that ends in `*` stands for
//! all that begin so. docs/linker.md has the same lists.

#[rustfmt::skip]
const OPTIONS: &[&str] = &[
    // What brine always does.
    "(", ")", "start-group", "end-group", "EL", "apply-dynamic-relocs", "no-copy-dt-needed-entries",
    "no-add-needed", "d", "dc", "dp", "force-group-allocation", "strip-discarded",
    "no-fortran-common", "no-execute-only", "no-xosegment", "no-dependent-libraries",
    "no-use-android-relr-tags", "no-accept-unknown-input-arch", "no-ld-generated-unwind-info",
    "no-ctf-variables", "rsp-quoting=posix",
    // What lld ignores too.
    "g", "G=", "Qy", "rpath-link=", "plugin=", "sort-common*", "no-keep-memory", "stats", "long-plt",
    // Leave to make the image smaller or faster, or a debugger quicker to start.
    "icf=", "keep-unique=", "ignore-data-address-equality", "ignore-function-address-equality",
    "no-apply-dynamic-relocs", "branch-to-branch", "no-branch-to-branch", "optimize-bb-jumps",
    "no-optimize-bb-jumps", "call-graph-profile-sort*", "no-call-graph-profile-sort", "bp-*",
    "gdb-index", "no-gdb-index", "debug-names", "no-debug-names",
    // The linker's own use of the machine.
    "threads*", "no-threads", "thread-count=", "fork", "no-fork", "mmap-output-file",
    "no-mmap-output-file", "reduce-memory-overheads", "hash-size=", "max-cache-size=",
    // How LLVM would optimise bitcode, which brine does in its own way.
    "lto=", "lto-O*", "lto-CGO*", "lto-partitions=", "lto-sample-profile=", "thinlto-jobs=",
    "thinlto-cache-dir=", "thinlto-cache-policy=", "fat-lto-objects", "no-fat-lto-objects",
    "lto-whole-program-visibility", "no-lto-*", "flto*", "fuse-ld=",
    // Warnings, and the form of messages. rustc does not show those of a link that succeeds.
    "warn-*", "no-warn-*", "demangle*", "no-demangle", "color-diagnostics*", "no-color-diagnostics",
    "vs-diagnostics", "error-limit=", "verbose", "v", "V", "print-icf-sections",
    "no-print-icf-sections", "no-print-map-discarded",
    // Other processors.
    "no-toc-optimize", "no-pcrel-optimize", "no-power10-stubs",
];

/// The same for `-z`.
#[rustfmt::skip]
const KEYWORDS: &[&str] = &[
    "combreloc", "nocombreloc", "rela", "nocommon", "nounique", "nounique-symbol",
    "noindirect-extern-access", "nolrodata-after-bss", "gcs=never",
    "gcs=implicit",
];

pub enum Inert {
    Whole,
    /// Its value follows `=`, or is the next argument.
    WithValue,
}

/// `option` lacks its dashes.
pub fn find(option: &str) -> Option<Inert> {
    let name = option.split_once('=').map_or(option, |(name, _)| name);
    if name == "warn-backrefs-exclude" {
        return Some(Inert::WithValue);
    }
    OPTIONS.iter().find_map(|entry| match (entry.strip_suffix('*'), entry.strip_suffix('=')) {
        (Some(start), _) => option.starts_with(start).then_some(Inert::Whole),
        (_, Some(valued)) => (name == valued).then_some(Inert::WithValue),
        _ => (option == *entry).then_some(Inert::Whole),
    })
}

pub fn is_keyword(keyword: &str) -> bool {
    let is_warning = matches!(keyword.split_once("-report="), Some((_, "none" | "warning")));
    is_warning || KEYWORDS.contains(&keyword)
}

/// The values of `-plugin-opt` that choose or tune optimisation, and those that gcc gives its own
/// plugin. The others ask for files or for instrumented code.
pub fn is_tuning(plugin_option: &str) -> bool {
    #[rustfmt::skip]
    const STARTS: &[&str] = &[
        "O", "mcpu=", "mattr=", "jobs=", "lto-partitions=", "sample-profile=", "disable-verify",
        "-fresolution=", "-pass-through=",
    ];
    STARTS.iter().any(|start| plugin_option.starts_with(start))
        || plugin_option == "thinlto"
        || plugin_option.ends_with("lto-wrapper")
}
