//! What becomes of each of rustc's `-C` and `-Z` options when brine generates the code.
//!
//! An option is honoured, or harmless, or refused, and one that is not listed here is refused. The
//! lists hold names alone, because an option keeps its name when it moves from `-Z` to `-C`. To
//! place a new one, find who reads it in rustc's source: if that is `rustc_codegen_llvm::back` or
//! `llvm_util`, it acts inside LLVM and never reaches brine.

use super::rustc_args::RustcArgs;
use crate::{Error, Result};
use brine_platform::{Architecture, Platform};

/// rustc carries these out itself, or they change the instructions and data that it hands over.
const BY_RUSTC: &str = "
    allow-features allow-partial-mitigations always-encode-mir annotate-moves ar assert-incr-state
    assume-incomplete-release assumptions-on-binders binary-dep-depinfo box-noalias
    build-sdylib-interface cache-proc-macros check-cfg-all-expected checksum-hash-algorithm
    codegen-emit-retag collapse-macro-debuginfo contract-checks coverage-options crate-attr
    cross-crate-inline-threshold debug-assertions debug-info-type-line-numbers
    deduplicate-diagnostics deny-partial-mitigations dep-info-omit-d-target disable-fast-paths
    disable-incr-comp-backend-caching disable-param-env-normalization-hack dual-proc-macros
    dump-dep-graph dump-mir dump-mir-dataflow dump-mir-dir dump-mir-exclude-alloc-bytes
    dump-mir-exclude-pass-number dump-mir-graphviz dump-mono-stats dump-mono-stats-format
    eagerly-emit-delayed-bugs embed-metadata enforce-type-length-limit experimental-default-bounds
    extra-const-ub-checks extra-filename fewer-names flatten-format-args fmt-debug
    force-intrinsic-fallback force-unstable-if-unmarked future-incompat-test graphviz-dark-mode
    graphviz-font has-thread-local help higher-ranked-assumptions hint-mostly-unused hint-msrv
    human-readable-cgu-names identify-regions ignore-directory-in-diagnostics-source-blocks
    implicit-sysroot-deps incremental incremental-ignore-spans incremental-info
    incremental-verify-ich inline-mir inline-mir-forwarder-threshold inline-mir-hint-threshold
    inline-mir-preserve-debug inline-mir-threshold inline-threshold input-stats instrument-coverage
    internal-testing-features layout-seed lint-llvm-ir lint-mir location-detail ls macro-backtrace
    macro-stats maximal-hir-to-mir-coverage meta-stats metadata metrics-dir min-recursion-limit
    mir-emit-retag mir-enable-passes mir-include-spans mir-opt-bisect-limit mir-opt-level
    mir-preserve-ub mir-strip-debuginfo move-size-limit mutable-noalias namespaced-crates
    next-solver nll-facts nll-facts-dir no-analysis no-codegen no-implied-bounds-compat
    no-leak-check no-parallel-backend no-profiler-runtime no-stack-check no-steal-thir
    no-trait-vptr normalize-docs on-broken-pipe oom overflow-checks packed-bundled-libs panic
    panic-abort-tests panic-in-drop parse-crate-root-only polonius precise-enum-drop-elaboration
    print-mono-items print-type-sizes proc-macro-backtrace proc-macro-execution-strategy
    profile-closures profiler-runtime query-dep-graph randomize-layout remap-cwd-prefix
    remap-path-scope renormalize-rigid-aliases saturating-float-casts save-temps self-profile
    self-profile-counter self-profile-events share-generics simulate-remapped-rust-src-base
    span-debug span-free-formats staticlib-allow-rdylib-deps staticlib-prefer-dynamic
    strict-init-checks symbol-mangling-version teach temps-dir terminal-urls threads time-passes
    time-passes-format tiny-const-eval-limit trace-macros track-diagnostics
    translate-additional-ftl translate-directionality-markers translate-lang
    translate-remapped-path-to-local-path treat-err-as-bug trim-diagnostic-paths
    typing-mode-borrowck typing-mode-post-typeck-until-borrowck ub-checks ui-testing
    uninit-const-chunk-threshold unleash-the-miri-inside-of-you unpretty unsafe-allow-abi-mismatch
    unsound-mir-opts unstable-options validate-mir verbose-internals verify-llvm-ir
    wasm-proc-macros write-long-types-to-disk";

/// These arrive as attributes or module flags, which the front end honours or refuses.
const IN_BITCODE: &str = "
    branch-protection cf-protection code-model control-flow-guard default-visibility
    direct-access-external-data dwarf-version ehcont-guard fixed-x18 force-frame-pointers
    force-unwind-tables function-return indirect-branch-cs-prefix inline-llvm instrument-mcount
    instrument-xray jump-tables llvm-module-flag llvm-target-feature llvm-writable
    min-function-alignment no-jump-tables no-redzone packed-stack patchable-function-entry plt
    pointer-authentication retpoline retpoline-external-thunk stack-protector
    target-cpu target-feature tune-cpu use-sync-unwind";

/// These arrive as arguments of the linker, which honours or refuses them.
const ON_LINK_LINE: &str = "
    debuginfo-compression default-linker-libraries export-executable-symbols link-arg link-args
    link-directives link-native-libraries link-self-contained linker-features linker-flavor
    osx-rpath-install-name pre-link-arg pre-link-args prefer-dynamic relro-level rpath strip";

/// These go into the crate's record. No phase vectorises anything but loops.
const BY_BRINE: &str = "debuginfo link-dead-code no-vectorize-loops no-vectorize-slp opt-level";

const HARMLESS: &[&str] = &[
    // They divide the work between rustc, LLVM and the linker, and brine takes the last two parts.
    "codegen-units dylib-lto embed-bitcode emit-thin-lto linker linker-plugin-lto lto
     no-prepopulate-passes split-lto-unit thinlto",
    // brine merges only copies of one function, under any value.
    "merge-functions",
    // They change the size or the place of debug information, and not what a debugger shows.
    "no-generate-arange-section split-debuginfo split-dwarf-inlining split-dwarf-kind
     split-dwarf-out-dir src-hash-algorithm",
    // They are for other targets.
    "dlltool emscripten-wasm-eh reg-struct-return regparm wasi-exec-model wasm-c-abi",
    // They adjust an option that is refused.
    "autodiff-post-passes external-clangrt remark-dir sanitizer-cfi-canonical-jump-tables
     sanitizer-cfi-diag sanitizer-cfi-generalize-pointers sanitizer-cfi-normalize-integers
     sanitizer-cfi-recover sanitizer-dataflow-abilist sanitizer-kcfi-arity
     sanitizer-memory-track-origins sanitizer-recover verbose-asm",
];

/// Of `-Cllvm-args`, those that act on rustc's own instrumentation for coverage or on `--emit asm`, and
/// those with which firmware steers LLVM's heuristics for size.
const HARMLESS_LLVM_ARGS: &str = "
    enable-name-compression instrprof-atomic-counter-update-all runtime-counter-relocation
    x86-asm-syntax enable-machine-outliner inline-threshold inlinehint-threshold";

const NEEDS_LLVM: &str = "which needs rustc to generate the code";
const REPORTS_ON_LLVM: &str =
    "which reports on LLVM's work; `--remarks` and `--timings` report on brine's";

#[derive(Debug, PartialEq)]
enum Verdict {
    Accepted,
    /// With the end of a sentence that says why.
    Refused(&'static str),
    Unknown,
}

/// Refuses the first option that would otherwise do nothing without a word.
pub fn check(unit: &RustcArgs, platform: Platform) -> Result<()> {
    const ADVICE: &str = "take it out of the rustflags, or make this build with plain cargo, after \
                          `RUSTC_WRAPPER=` if brine is enabled";
    if let Some(kind) = ["asm", "obj"].into_iter().find(|kind| unit.emits(kind)) {
        let problem = format!("brine cannot honour `--emit={kind}`, {NEEDS_LLVM}");
        return Err(
            Error::new(problem).help(format!("{ADVICE}; brine's own `--emit asm` shows its code"))
        );
    }
    for (flag, name) in unit.keys() {
        let problem = match verdict(flag, &name, unit, platform) {
            Verdict::Accepted => continue,
            Verdict::Refused(why) => format!("brine cannot honour `{flag}{name}`, {why}"),
            Verdict::Unknown => {
                format!("brine does not know `{flag}{name}`, and so cannot tell what it asks for")
            }
        };
        return Err(Error::new(problem).help(ADVICE));
    }
    Ok(())
}

/// The phases that the options switch off.
pub fn disabled_phases(unit: &RustcArgs) -> Vec<String> {
    Vec::from_iter(unit.codegen("no-vectorize-loops").map(|_| "vectorize".into()))
}

fn verdict(flag: &str, name: &str, unit: &RustcArgs, platform: Platform) -> Verdict {
    let value = unit.keyed(flag, name).unwrap_or_default();
    let mut items = unit.all_keyed(flag, name).flat_map(str::split_whitespace);
    let is_on = unit.is_on(flag, name);
    let makes = |kinds| unit.crate_types().any(|kind| lists(kinds, kind));
    let refused_if = |is: bool, why| if is { Verdict::Refused(why) } else { Verdict::Accepted };
    match name {
        "autodiff"
        | "large-data-threshold"
        | "offload"
        | "profile-generate"
        | "profile-sample-use"
        | "profile-use"
        | "sanitizer" => Verdict::Refused(NEEDS_LLVM),
        "codegen-source-order"
        | "debug-info-for-profiling"
        | "debuginfo-for-profiling"
        | "embed-source"
        | "emit-stack-sizes"
        | "link-only"
        | "no-link"
        | "use-ctors-section"
        | "virtual-function-elimination" => refused_if(is_on, NEEDS_LLVM),
        "llvm-plugins" | "passes" => refused_if(items.next().is_some(), NEEDS_LLVM),
        "llvm-args" => {
            let names = items.filter_map(|item| item.trim_start_matches('-').split('=').next());
            refused_if(!{ names }.all(|name| lists(HARMLESS_LLVM_ARGS, name)), NEEDS_LLVM)
        }
        "codegen-backend" => refused_if(value != "llvm", NEEDS_LLVM),
        "llvm-time-trace"
        | "print-codegen-stats"
        | "print-codegen-stats-json"
        | "print-llvm-passes"
        | "remark"
        | "time-llvm-passes" => refused_if(is_on, REPORTS_ON_LLVM),
        "function-sections" | "no-unique-section-names" => refused_if(
            is_on != (name == "function-sections"),
            "because it gives each function and static a section with a name of its own",
        ),
        // A linker turns the general models into the fastest that an executable allows.
        "tls-model" => match value {
            "global-dynamic" | "local-dynamic" => Verdict::Accepted,
            "initial-exec" | "local-exec" => refused_if(
                makes("cdylib dylib staticlib"),
                "because a library's thread locals always get the general model",
            ),
            _ => Verdict::Refused(NEEDS_LLVM),
        },
        "trap-unreachable" => match platform.architecture {
            Architecture::X86_64 => Verdict::Accepted,
            Architecture::AArch64
            | Architecture::Arm
            | Architecture::RiscV32
            | Architecture::RiscV64 => refused_if(
                is_on,
                "because on this architecture it leaves out the trap where other code follows",
            ),
        },
        "relocation-model" => refused_if(value.contains("ropi") || value == "rwpi", NEEDS_LLVM),
        // Each of these two has an effect on one architecture alone.
        "soft-float" => refused_if(is_on && platform.architecture == Architecture::Arm, NEEDS_LLVM),
        "small-data-threshold" => refused_if(
            value != "0"
                && matches!(platform.architecture, Architecture::RiscV32 | Architecture::RiscV64),
            "because it puts no variable into `.sdata` or `.sbss`",
        ),
        // Only in a static library does another linker see brine's objects.
        "relax-elf-relocations" => refused_if(!is_on && makes("staticlib"), NEEDS_LLVM),
        "staticlib-hide-internal-symbols" | "staticlib-rename-internal-symbols" => {
            refused_if(is_on && makes("staticlib"), NEEDS_LLVM)
        }
        "shell-argfiles" => refused_if(is_on, "because it does not read the options in such files"),
        _ => {
            let mut accepted =
                [BY_RUSTC, IN_BITCODE, ON_LINK_LINE, BY_BRINE].iter().chain(HARMLESS);
            if accepted.any(|list| lists(list, name)) {
                Verdict::Accepted
            } else {
                Verdict::Unknown
            }
        }
    }
}

fn lists(list: &str, name: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn platform(unit: &RustcArgs) -> Platform {
        Platform::named(unit.target().unwrap_or("x86_64-unknown-linux-gnu")).unwrap()
    }

    fn outcome(line: &str) -> Result<(), String> {
        let unit = RustcArgs::parse(&line.split(' ').collect::<Vec<_>>());
        check(&unit, platform(&unit)).map_err(|error| error.to_string())
    }

    /// Under a newer toolchain, this names the options that are still to be placed.
    #[test]
    fn every_option_that_rustc_lists_has_a_place() {
        for (flag, at_least) in [("-C", 40), ("-Z", 150)] {
            let mut rustc = std::process::Command::new("rustc");
            let help = rustc.args([flag, "help"]).env("RUSTC_BOOTSTRAP", "1").output().unwrap();
            let help = String::from_utf8(help.stdout).unwrap();
            let entries = help.lines().filter_map(|line| line.trim_start().strip_prefix(flag));
            let mut names: Vec<_> = entries.filter_map(|e| e.trim().split('=').next()).collect();
            assert!(names.len() >= at_least, "{help}");
            let unit = RustcArgs::default();
            names.retain(|name| verdict(flag, name, &unit, platform(&unit)) == Verdict::Unknown);
            assert_eq!(names, [""; 0], "under `{flag}`");
        }
    }

    #[test]
    fn what_only_llvm_would_see_is_refused_by_name() {
        for (line, name) in [
            ("-C profile_use=x.profdata", "-Cprofile-use"),
            ("--codegen=llvm-args=-unroll-count=2 -Cllvm-args=-x86-asm-syntax=att", "-Cllvm-args"),
            ("-Cpasses=licm -Cpasses=", "-Cpasses"),
            ("-Cremark=all", "-Cremark"),
            ("-Zfunction-sections=yes -Zfunction-sections=off", "-Zfunction-sections"),
            ("-Zno-unique-section-names", "-Zno-unique-section-names"),
            ("-Zemit-stack-sizes", "-Zemit-stack-sizes"),
            ("--emit=link,asm=out.s", "--emit=asm"),
            ("-Ztls-model=initial-exec --crate-type rlib,cdylib", "-Ztls-model"),
            ("-Ztrap-unreachable --target aarch64-unknown-none", "-Ztrap-unreachable"),
        ] {
            assert!(outcome(line).unwrap_err().contains(&format!("honour `{name}`")), "{line}");
        }
        assert!(outcome("-Cinvented=1").unwrap_err().contains("does not know `-Cinvented`"));
    }

    #[test]
    fn a_value_that_asks_for_what_brine_does_is_accepted() {
        for line in [
            "-Zfunction-sections=no -Zfunction-sections",
            "-Zemit-stack-sizes -Zemit-stack-sizes=no",
            "-Ztls-model=initial-exec --crate-type bin",
            "-Cllvm-args=--runtime-counter-relocation -Cllvm-args=",
            "-Ztrap-unreachable --target x86_64-unknown-none",
        ] {
            assert_eq!(outcome(line), Ok(()), "{line}");
        }
    }
}
