//! What brine does with each of LLVM's attributes and module flags.
//!
//! Whatever is in no table is refused. To take on a new LLVM, compare [`KINDS`] with
//! `AttributeKindCodes` in its `LLVMBitCodes.h`. To take on a new rustc, read `attributes.rs`,
//! `abi.rs` and `context.rs` in `rustc_codegen_llvm`.

use Verdict::{Harmless, Honoured, Refused};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Honoured,
    /// Ignoring it changes nothing that a program may rely on, for this reason.
    Harmless(&'static str),
    /// With the option of rustc that causes it, if one does.
    Refused(Option<&'static str>),
}

const PROMISE: Verdict = Harmless("it only promises something, which brine need not use");
const ADVICE: Verdict = Harmless("it only steers LLVM's heuristics");
const NEVER_DONE: Verdict = Harmless("it forbids something that brine never does");
const BINDING: Verdict = Harmless("it only chooses between two ways to reach a symbol");
const PAIRED_RETURNS: Verdict = Harmless("every return goes to its call, as a shadow stack needs");
const FOR_LLVM: Verdict = Harmless("it concerns only LLVM's own link-time optimiser");
/// Only other compilers, or rustc for other targets, ask for it.
const FOREIGN: Verdict = Refused(None);

const fn caused_by(option: &'static str) -> Verdict {
    Refused(Some(option))
}

/// The attributes that have a code, in ascending order of that.
const KINDS: &[(u64, &str, Verdict)] = &[
    (1, "align", Honoured),
    (2, "alwaysinline", Honoured),
    (3, "byval", Honoured),
    (4, "inlinehint", Honoured),
    (5, "inreg", FOREIGN),
    (6, "minsize", Honoured),
    // rustc turns a naked function into module assembly.
    (7, "naked", FOREIGN),
    (8, "nest", FOREIGN),
    (9, "noalias", Honoured),
    (10, "nobuiltin", Honoured),
    (11, "nocapture", Honoured),
    (12, "noduplicate", FOREIGN),
    (13, "noimplicitfloat", FOREIGN),
    (14, "noinline", Honoured),
    (15, "nonlazybind", BINDING),
    (16, "noredzone", Honoured),
    (17, "noreturn", Honoured),
    (18, "nounwind", Honoured),
    (19, "optsize", Honoured),
    (20, "readnone", Honoured),
    (21, "readonly", Honoured),
    (22, "returned", PROMISE),
    (23, "returns_twice", Honoured),
    (24, "signext", Honoured),
    (25, "alignstack", FOREIGN),
    (26, "ssp", caused_by("-Zstack-protector=basic")),
    (27, "sspreq", caused_by("-Zstack-protector=all")),
    (28, "sspstrong", caused_by("-Zstack-protector=strong")),
    (29, "sret", Honoured),
    (30, "sanitize_address", caused_by("-Zsanitizer=address")),
    (31, "sanitize_thread", caused_by("-Zsanitizer=thread")),
    (32, "sanitize_memory", caused_by("-Zsanitizer=memory")),
    (33, "uwtable", Honoured),
    (34, "zeroext", Honoured),
    (35, "builtin", PROMISE),
    (36, "cold", Honoured),
    (37, "optnone", Honoured),
    (38, "inalloca", FOREIGN),
    (39, "nonnull", Honoured),
    (40, "jumptable", FOREIGN),
    (41, "dereferenceable", Honoured),
    (42, "dereferenceable_or_null", PROMISE),
    (43, "convergent", Harmless("it matters only where threads run in lockstep, as on a GPU")),
    (44, "safestack", caused_by("-Zsanitizer=safestack")),
    (45, "argmemonly", PROMISE),
    (46, "swiftself", FOREIGN),
    (47, "swifterror", FOREIGN),
    (48, "norecurse", PROMISE),
    (49, "inaccessiblememonly", PROMISE),
    (50, "inaccessiblemem_or_argmemonly", PROMISE),
    (51, "allocsize", PROMISE),
    (52, "writeonly", PROMISE),
    (53, "speculatable", PROMISE),
    (54, "strictfp", FOREIGN),
    (55, "sanitize_hwaddress", caused_by("-Zsanitizer=hwaddress")),
    (56, "nocf_check", FOREIGN),
    (57, "optforfuzzing", ADVICE),
    (58, "shadowcallstack", caused_by("-Zsanitizer=shadow-call-stack")),
    (59, "speculative_load_hardening", FOREIGN),
    (60, "immarg", PROMISE),
    (61, "willreturn", Honoured),
    (62, "nofree", Honoured),
    (63, "nosync", Honoured),
    (64, "sanitize_memtag", caused_by("-Zsanitizer=memtag")),
    (65, "preallocated", FOREIGN),
    (66, "nomerge", ADVICE),
    (67, "null_pointer_is_valid", FOREIGN),
    (68, "noundef", Honoured),
    (69, "byref", FOREIGN),
    (70, "mustprogress", PROMISE),
    (71, "nocallback", PROMISE),
    (72, "hot", ADVICE),
    (73, "noprofile", NEVER_DONE),
    (74, "vscale_range", PROMISE),
    (75, "swiftasync", FOREIGN),
    (76, "nosanitize_coverage", NEVER_DONE),
    (77, "elementtype", Harmless("it repeats a type that the intrinsic's name gives")),
    (78, "disable_sanitizer_instrumentation", NEVER_DONE),
    (79, "nosanitize_bounds", NEVER_DONE),
    (80, "allocalign", PROMISE),
    (81, "allocptr", PROMISE),
    (82, "allockind", PROMISE),
    (83, "presplitcoroutine", FOREIGN),
    (84, "fn_ret_thunk_extern", caused_by("-Zfunction-return=thunk-extern")),
    (85, "skipprofile", NEVER_DONE),
    (86, "memory", Honoured),
    (87, "nofpclass", PROMISE),
    (88, "optdebug", ADVICE),
    (89, "writable", Honoured),
    (90, "coro_only_destroy_when_complete", PROMISE),
    (91, "dead_on_unwind", PROMISE),
    (92, "range", Honoured),
    (93, "sanitize_numerical_stability", FOREIGN),
    (94, "initializes", PROMISE),
    (95, "hybrid_patchable", FOREIGN),
    (96, "sanitize_realtime", caused_by("-Zsanitizer=realtime")),
    (97, "sanitize_realtime_blocking", caused_by("-Zsanitizer=realtime")),
    (98, "coro_elide_safe", PROMISE),
    (99, "noext", PROMISE),
    (100, "nodivergencesource", PROMISE),
    (101, "sanitize_type", FOREIGN),
    (102, "captures", Honoured),
    (103, "dead_on_return", PROMISE),
    (104, "sanitize_alloc_token", FOREIGN),
    (105, "nocreateundeforpoison", PROMISE),
    (106, "denormal_fpenv", FOREIGN),
    (107, "nooutline", NEVER_DONE),
    (108, "flatten", ADVICE),
    (109, "noipa", FOREIGN),
    (110, "nofreeobj", Honoured),
];

/// The attributes that are strings. A name that ends in `*` stands for all that start so.
const STRINGS: &[(&str, Verdict)] = &[
    ("target-cpu", Honoured),
    ("target-features", Honoured),
    ("frame-pointer", Honoured),
    // The probes are always inline, even where this names a function that would make them.
    ("probe-stack", Honoured),
    ("no-builtins", Honoured),
    ("no-jump-tables", Honoured),
    ("interrupt", Honoured),
    ("branch-target-enforcement", Honoured),
    ("sign-return-address", Honoured),
    ("sign-return-address-key", Honoured),
    ("guarded-control-stack", PAIRED_RETURNS),
    ("alloc-family", PROMISE),
    ("alloc-variant-zeroed", PROMISE),
    ("no-trapping-math", PROMISE),
    ("tune-cpu", ADVICE),
    ("function-inline-cost-multiplier", ADVICE),
    ("min-legal-vector-width", ADVICE),
    ("prefer-vector-width", ADVICE),
    ("stack-protector-buffer-size", Harmless("it means nothing without `ssp`")),
    ("branch-protection-pauth-lr", caused_by("-Zbranch-protection=pac-ret,pc")),
    ("instrument-function-*", caused_by("-Zinstrument-mcount")),
    ("cmse_nonsecure_entry", caused_by("extern \"cmse-nonsecure-entry\"")),
    ("cmse_nonsecure_call", caused_by("extern \"cmse-nonsecure-call\"")),
    ("fentry-call", caused_by("-Zinstrument-mcount")),
    ("function-instrument", caused_by("-Zinstrument-xray")),
    ("mnop-mcount", caused_by("-Zinstrument-mcount")),
    ("mrecord-mcount", caused_by("-Zinstrument-mcount")),
    ("xray-*", caused_by("-Zinstrument-xray")),
    ("patchable-function-*", caused_by("-Zpatchable-function-entry")),
    ("patchable-function", caused_by("-Zhotpatch")),
    ("use-sample-profile", caused_by("-Zprofile-sample-use")),
    ("packed-stack", caused_by("-Zpacked-stack")),
    ("offload-kernel", caused_by("-Zoffload")),
    ("enzyme_*", caused_by("-Zautodiff")),
];

/// The module flags. One that is refused does no harm while its value is zero.
const MODULE_FLAGS: &[(&str, Verdict)] = &[
    ("Code Model", Honoured),
    ("Dwarf Version", Honoured),
    ("cf-protection-branch", Honoured),
    ("target-abi", Honoured),
    ("riscv-isa", REPEATED),
    ("SmallDataLimit", Harmless("it only chooses the sections of small variables")),
    ("min_enum_size", Harmless("the layouts of all types are settled already")),
    ("PIC Level", FROM_LINK),
    ("PIE Level", FROM_LINK),
    ("uwtable", REPEATED),
    ("frame-pointer", REPEATED),
    ("branch-target-enforcement", REPEATED),
    ("sign-return-address*", REPEATED),
    ("guarded-control-stack", PAIRED_RETURNS),
    ("cf-protection-return", PAIRED_RETURNS),
    ("RtLibUseGOT", BINDING),
    ("direct-access-external-data", BINDING),
    ("Debug Info Version", Harmless("it numbers the form of the metadata, which never changes")),
    ("wchar_size", Harmless("brine knows no function of wide strings")),
    ("EnableSplitLTOUnit", FOR_LLVM),
    ("UnifiedLTO", FOR_LLVM),
    ("ThinLTO", FOR_LLVM),
    ("CG Profile", ADVICE),
    ("ProfileSummary", ADVICE),
    ("ehcontguard", Harmless("it has an effect only on Windows")),
    ("indirect_branch_cs_prefix", Harmless("it has an effect only on retpolines")),
    ("branch-protection-pauth-lr", caused_by("-Zbranch-protection=pac-ret,pc")),
    ("function_return_thunk_extern", caused_by("-Zfunction-return=thunk-extern")),
    ("CFI Canonical Jump Tables", caused_by("-Zsanitizer=cfi")),
    ("cfi-normalize-integers", caused_by("-Zsanitizer-cfi-normalize-integers")),
    ("kcfi*", caused_by("-Zsanitizer=kcfi")),
    ("Virtual Function Elim", caused_by("-Zvirtual-function-elimination")),
    ("Large Data Threshold", caused_by("-Zlarge-data-threshold")),
    ("NumRegisterParameters", caused_by("-Zregparm")),
    ("Objective-C *", caused_by("#![feature(darwin_objc)]")),
];

const FROM_LINK: Verdict = Harmless("the link says whether the image may move");
const REPEATED: Verdict = Harmless("each function says the same in its own attributes");

/// If the attribute with this code is refused, the words that follow "brine does not support".
pub fn refusal_of_kind(code: u64) -> Option<String> {
    match KINDS.binary_search_by_key(&code, |row| row.0) {
        Ok(index) => refusal("attribute", KINDS[index].1, Some(KINDS[index].2)),
        Err(_) => Some(format!("LLVM's attribute number {code}, which it does not know")),
    }
}

/// As [`refusal_of_kind`].
pub fn refusal_of_string(name: &str) -> Option<String> {
    refusal("attribute", name, find(STRINGS, name))
}

/// As [`refusal_of_kind`].
pub fn refusal_of_module_flag(name: &str, value: Option<i64>) -> Option<String> {
    match find(MODULE_FLAGS, name) {
        Some(_) if value == Some(0) => None,
        verdict => refusal("module flag", name, verdict),
    }
}

fn find(table: &[(&str, Verdict)], name: &str) -> Option<Verdict> {
    let matches = |pattern: &str| match pattern.strip_suffix('*') {
        Some(start) => name.starts_with(start),
        None => name == pattern,
    };
    table.iter().find(|row| matches(row.0)).map(|row| row.1)
}

fn refusal(what: &str, name: &str, verdict: Option<Verdict>) -> Option<String> {
    let detail = match verdict {
        Some(Honoured | Harmless(_)) => return None,
        Some(Refused(Some(option))) => format!(", which comes from `{option}`"),
        Some(Refused(None)) => String::new(),
        None => ", which it does not know".into(),
    };
    Some(format!("the {what} `{name}`{detail}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_ascend_without_a_gap() {
        assert!(KINDS.iter().zip(1..).all(|(row, code)| row.0 == code));
    }

    #[test]
    fn what_nobody_has_classified_is_refused() {
        assert!(refusal_of_kind(999).unwrap().contains("999"));
        assert!(refusal_of_string("new-defence").unwrap().contains("`new-defence`"));
        assert!(refusal_of_module_flag("new-flag", Some(0)).unwrap().contains("`new-flag`"));
        assert_eq!(refusal_of_module_flag("branch-protection-pauth-lr", Some(0)), None);
    }
}
