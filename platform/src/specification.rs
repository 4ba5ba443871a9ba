//! Reading a custom target's specification, as `rustc --print target-spec-json` reports it.
//!
//! rustc reports only the keys whose values are not its defaults, and brine can honour every default.
//! A reported key identifies the platform, or is honoured, harmless or refused. One that is not listed
//! here is refused. To place a new one, find who reads it in rustc's source: if it only configures
//! LLVM's target machine, it never reaches brine.

use crate::{Architecture, CLibrary, FloatAbi, ImageFormat, Platform, System};
use std::collections::BTreeMap;

/// Each key, with its value as JSON spells it, but for the quotes around a string.
pub type Specification = BTreeMap<String, String>;

/// Why a specification amounts to no platform that brine supports.
#[derive(Debug, PartialEq)]
pub struct Refusal {
    pub key: String,
    pub reason: &'static str,
}

/// rustc carries these out itself, or they change the instructions and data that it hands over.
const BY_RUSTC: &str = "
    abi abi-return-struct-as-int allow-asm allows-weak-linkage atomic-cas c-enum-min-bits
    crt-static-allows-dylibs crt-static-default crt-static-respected data-layout
    default-hidden-visibility default-visibility dll-prefix dll-suffix dynamic-linking
    emit-debug-gdb-scripts entry-name exe-suffix executables has-thread-local main-needs-argc-argv
    max-atomic-width min-atomic-width min-global-align need-explicit-cpu only-cdylib panic-strategy
    rustc-abi simd-types-indirect static-initializer-must-be-acyclic target-c-int-width
    target-family unsupported-cpus vendor";

/// These arrive as attributes or module flags, which the front end honours or refuses.
const IN_BITCODE: &str = "
    code-model cpu default-dwarf-version default-uwtable direct-access-external-data disable-redzone
    entry-abi features frame-pointer plt-by-default requires-uwtable stack-probes";

/// These arrive as arguments of the linker, which honours or refuses them.
const ON_LINK_LINE: &str = "
    crt-objects-fallback eh-frame-header has-rpath late-link-args late-link-args-dynamic
    late-link-args-static limit-rdylib-exports link-script link-self-contained no-default-libraries
    override-export-symbols position-independent-executables post-link-args post-link-objects
    post-link-objects-fallback pre-link-args pre-link-objects pre-link-objects-fallback relro-level
    static-position-independent-executables";

const HARMLESS: &[&str] = &[
    // They only describe the target, or say which options it allows.
    "is-builtin metadata supported-sanitizers supported-split-debuginfo supports-stack-protector
     supports-xray",
    // They choose or set up the tools whose place brine takes. `linker-flavor` sums up the flavours.
    "asm-args bitcode-llvm-cmdline default-codegen-units link-env link-env-remove linker
     linker-is-gnu lld-flavor",
    // They allow or forbid an optimisation that no correct program can observe.
    "merge-functions relax-elf-relocations trap-unreachable",
    // They change the size or the place of debug information, and not what a debugger shows.
    "generate-arange-section split-debuginfo",
    // They adjust an option that is refused, or are for other architectures.
    "dll-tls-export has-thumb-interworking llvm-mcount-intrinsic small-data-threshold-support
     target-mcount",
];

const NEEDS_LLVM: &str = "it needs LLVM to generate the code";
const DISAGREES: &str = "it does not agree with `llvm-target`";

impl Platform {
    /// The result has the name of the built-in target that is nearest.
    pub fn of_specification(specification: &Specification) -> Result<Self, Refusal> {
        let value = |key: &str| specification.get(key).map_or("", String::as_str);
        let refusal = |key: &str, reason| Refusal { key: key.into(), reason };
        let relatives: Vec<_> = Self::with_triple(value("llvm-target")).collect();
        let first = *relatives.first().ok_or_else(|| {
            refusal("llvm-target", "it is the triple of no target that brine supports")
        })?;
        let soft_if = |is_soft| if is_soft { FloatAbi::Soft } else { FloatAbi::Hard };
        let float_abi = match first.architecture {
            Architecture::X86_64 => {
                soft_if(value("features").split(',').any(|name| name == "+soft-float"))
            }
            Architecture::AArch64 => {
                soft_if([value("abi"), value("rustc-abi")].contains(&"softfloat"))
            }
            Architecture::Arm => first.float_abi,
            Architecture::RiscV32 | Architecture::RiscV64 => {
                (first.architecture.float_abi_named(value("llvm-abiname")))
                    .ok_or_else(|| refusal("llvm-abiname", "brine lacks this calling convention"))?
            }
        };
        let exact = relatives.into_iter().find(|relative| relative.float_abi == float_abi);
        let platform = exact.unwrap_or(Self { float_abi, ..first });

        // Here a default may be wrong too.
        let identifying = ["os", "env", "binary-format", "linker-flavor"];
        for key in specification.keys().map(String::as_str).chain(identifying) {
            if let Some(reason) = platform.objection(key, value(key), specification) {
                return Err(refusal(key, reason));
            }
        }
        Ok(platform)
    }

    fn objection(self, key: &str, value: &str, all: &Specification) -> Option<&'static str> {
        let unless = |is_fine: bool, reason| (!is_fine).then_some(reason);
        let one_of = |values: &[&str], reason| unless(values.contains(&value), reason);
        let format = self.image_format();
        match key {
            "llvm-target" => None,
            "arch" => one_of(&[self.architecture.name()], DISAGREES),
            "target-pointer-width" => {
                unless(value.parse() == Ok(self.architecture.word_bytes() * 8), DISAGREES)
            }
            "target-endian" => one_of(&["little"], DISAGREES),
            "os" => match self.system {
                System::Linux(_) => one_of(&["linux"], DISAGREES),
                System::MacOs => one_of(&["macos"], DISAGREES),
                // A new operating system may give itself any name.
                System::BareMetal => None,
            },
            "env" => match self.system {
                System::Linux(CLibrary::Glibc) => one_of(&["gnu"], DISAGREES),
                System::Linux(CLibrary::Musl) => one_of(&["musl"], DISAGREES),
                System::MacOs | System::BareMetal => None,
            },
            "binary-format" => match format {
                ImageFormat::Elf => one_of(&["", "elf"], DISAGREES),
                ImageFormat::MachO => one_of(&["mach-o"], DISAGREES),
            },
            "is-like-darwin" => unless(format == ImageFormat::MachO, DISAGREES),
            "linker-flavor" => {
                let flavours: &[&str] = match format {
                    ImageFormat::Elf => &["", "gnu", "gnu-lld", "gnu-cc", "gnu-lld-cc"],
                    ImageFormat::MachO => &["darwin-cc", "darwin-lld-cc"],
                };
                one_of(flavours, "brine's linker does not read such arguments")
            }
            "archive-format" => one_of(&["gnu", "darwin"], "brine writes no such archives"),
            "staticlib-prefix" | "staticlib-suffix" => {
                Some("brine looks for a static library as `libNAME.a`")
            }
            "debuginfo-kind" => one_of(&["dwarf", "dwarf-dsym"], "brine writes only DWARF"),
            "relocation-model" => one_of(&["static", "pic", "pie", "dynamic-no-pic"], NEEDS_LLVM),
            // Bitcode does not carry it, so only what the triple says can be honoured.
            "llvm-floatabi" => match (self.arm_profile, self.float_abi) {
                (Some(_), FloatAbi::Soft) => one_of(&["soft"], DISAGREES),
                (Some(_), FloatAbi::Single | FloatAbi::Hard) => one_of(&["hard"], DISAGREES),
                (None, _) => one_of(&["hard"], NEEDS_LLVM),
            },
            "llvm-abiname" => {
                unless(self.architecture.float_abi_named(value).is_some(), NEEDS_LLVM)
            }
            // Mach-O divides its sections at each symbol instead.
            "function-sections" => unless(
                format == ImageFormat::MachO,
                "brine gives each function and static a section of its own",
            ),
            // A linker turns the general models into the fastest that an executable allows.
            "tls-model" => match value {
                "global-dynamic" | "local-dynamic" => None,
                "initial-exec" | "local-exec" => unless(
                    !all.contains_key("dynamic-linking"),
                    "a shared library's thread locals always get the general model",
                ),
                _ => Some(NEEDS_LLVM),
            },
            "default-codegen-backend"
            | "default-sanitizers"
            | "llvm-args"
            | "no-builtins"
            | "obj-is-bitcode"
            | "requires-lto"
            | "singlethread"
            | "use-ctors-section" => Some(NEEDS_LLVM),
            _ if key.starts_with("is-like-") => Some(DISAGREES),
            _ => {
                let lists = [BY_RUSTC, IN_BITCODE, ON_LINK_LINE].iter().chain(HARMLESS);
                let mut known = lists.flat_map(|list| list.split_whitespace());
                unless(known.any(|name| name == key), "brine does not know this key")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KERNEL: &str = "llvm-target=aarch64-unknown-none arch=aarch64 target-pointer-width=64";

    fn read(pairs: &str) -> Result<Platform, Refusal> {
        let pairs = pairs.split(' ').filter_map(|pair| pair.split_once('='));
        Platform::of_specification(&pairs.map(|(key, value)| (key.into(), value.into())).collect())
    }

    #[test]
    fn the_float_abi_chooses_among_relatives() {
        let name = |pairs: &str| read(pairs).unwrap().name;
        assert_eq!(name(&format!("{KERNEL} os=mine code-model=large")), "aarch64-unknown-none");
        assert_eq!(name(&format!("{KERNEL} abi=softfloat")), "aarch64-unknown-none-softfloat");
        let with_sse = read("llvm-target=x86_64-unknown-none-elf").unwrap();
        assert_eq!((with_sse.system, with_sse.float_abi), (System::BareMetal, FloatAbi::Hard));
    }

    #[test]
    fn a_key_that_would_be_lost_is_named() {
        for pair in [
            "llvm-target=mips64",
            "target-pointer-width=32",
            "linker-flavor=msvc",
            "relocation-model=ropi",
            "tls-model=emulated",
            "is-like-windows=true",
            "llvm-args=[]",
            "from-the-future=1",
        ] {
            let key = read(&format!("{KERNEL} {pair}")).unwrap_err().key;
            assert!(pair.starts_with(&key), "{pair}: {key}");
        }
        assert_eq!(read("llvm-target=x86_64-unknown-linux-gnu").unwrap_err().key, "os");
    }
}
