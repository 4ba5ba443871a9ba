//! RISC-V's attributes and the flags of its file header (the psABI, "Attributes" and "File Header").
//!
//! Disassemblers and debuggers choose their instruction set by the image's.

use crate::elf::attributes::{Attribute, AttributeRules, Attributes, Described, Form, Summary};
use crate::elf::options::ElfOptions;
use crate::{Error, Result};
use brine_platform::{Architecture, Cpu};
use object::elf;
use std::collections::{BTreeMap, BTreeSet};

pub static RULES: AttributeRules = AttributeRules {
    section: ".riscv.attributes",
    vendor: "riscv",
    form: |tag| if tag % 2 == 1 { Form::Text } else { Form::Number },
    merge,
};

const STACK_ALIGN: u64 = 4;
const ARCH: u64 = 5;
const UNALIGNED_ACCESS: u64 = 6;
const ATOMIC_ABI: u64 = 14;

/// Values of [`ATOMIC_ABI`]: where the fences of sequentially consistent accesses stand. `A6S` has
/// those of both others.
const A6C: u64 = 1;
const A6S: u64 = 2;
const A7: u64 = 3;

const ABI_FLAGS: u32 = elf::EF_RISCV_FLOAT_ABI | elf::EF_RISCV_RVE;

/// What compiled code says about itself: the standard extensions among the CPU's features.
pub fn of_target(architecture: Architecture, cpu: Cpu) -> Attributes {
    let with_version = |name| {
        let version = match name {
            "a" => "2p1",
            "f" | "d" | "q" => "2p2",
            "m" | "c" | "zicsr" | "zifencei" | "zicntr" | "zihpm" | "zihintpause" => "2p0",
            "b" | "v" => "1p0",
            _ if name.starts_with('z') => "1p0",
            _ => return None,
        };
        Some(format!("_{name}{version}"))
    };
    let extensions = String::from_iter(cpu.enabled().filter_map(with_version));
    let list = Attribute::Text(format!("rv{}i2p1{extensions}", 8 * architecture.word_bytes()));
    let sorted = merge_extensions([&list].into_iter()).map_or(list, Attribute::Text);
    Attributes([(STACK_ALIGN, Attribute::Number(16)), (ARCH, sorted)].into())
}

fn merge(objects: &[Described], options: &ElfOptions) -> Result<Summary> {
    let e_flags = merge_flags(objects, options)?;
    let mut summary = Summary { e_flags, ..Summary::default() };
    let all = || objects.iter().map(|object| &object.attributes);
    let with_code = |tag| {
        let objects = objects.iter().filter(|object| object.has_code);
        objects.filter_map(move |object| Some((&object.name, object.attributes.number(tag)?)))
    };

    if let Some((first, align)) = with_code(STACK_ALIGN).next()
        && let Some((name, other)) = with_code(STACK_ALIGN).find(|it| it.1 != align)
    {
        let message = format!("{name} aligns the stack to {other} bytes, but {first} to {align}");
        return Err(Error::new(message).help("compile both for the same ABI"));
    }
    let with_fences = |abi| with_code(ATOMIC_ABI).find(|it| it.1 == abi);
    if let (Some((old, _)), Some((new, _))) = (with_fences(A6C), with_fences(A7)) {
        let message = format!("{new} has the atomics of the ABI A7, but {old} those of A6C");
        return Err(Error::new(message).help("compile one of them for A6S, which suits both"));
    }

    for tag in all().flat_map(|it| it.0.keys().copied()).collect::<BTreeSet<_>>() {
        let numbers = all().filter_map(|it| it.number(tag));
        let mut given = all().filter_map(|it| it.0.get(&tag));
        let merged = match tag {
            ARCH => merge_extensions(given).map(Attribute::Text),
            UNALIGNED_ACCESS => numbers.max().map(Attribute::Number),
            ATOMIC_ABI => numbers.max_by_key(|&abi| (abi != 0, abi != A6S)).map(Attribute::Number),
            // Where the objects disagree, the image claims nothing.
            _ => given.next().filter(|&first| given.all(|other| other == first)).cloned(),
        };
        summary.attributes.0.extend(merged.map(|value| (tag, value)));
    }
    Ok(summary)
}

/// The first file says what the ABI is. On rustc's line that is a start file or rustc's own list of
/// symbols, so it speaks for the compiled code too.
fn merge_flags(objects: &[Described], options: &ElfOptions) -> Result<u32> {
    let mut files = objects.iter().filter_map(|object| Some((object, object.e_flags?)));
    let Some((first, mut merged)) = files.next() else { return Ok(0) };
    for (object, flags) in files {
        if object.has_code && (flags ^ merged) & ABI_FLAGS != 0 {
            let [theirs, ours] = [flags, merged].map(|flags| abi_name(flags, options));
            let (name, first) = (&object.name, &first.name);
            return Err(Error::new(format!(
                "{name} is for the ABI {theirs}, but {first} for {ours}"
            ))
            .help(format!("compile C with `-mabi={ours}`, or choose a Rust target for {theirs}")));
        }
        merged |= flags & (elf::EF_RISCV_RVC | elf::EF_RISCV_TSO);
    }
    Ok(merged)
}

fn abi_name(flags: u32, options: &ElfOptions) -> String {
    let integers = if options.machine.architecture.word_bytes() == 4 { "ilp32" } else { "lp64" };
    let rest = match flags & elf::EF_RISCV_FLOAT_ABI {
        elf::EF_RISCV_FLOAT_ABI_SINGLE => "f",
        elf::EF_RISCV_FLOAT_ABI_DOUBLE => "d",
        elf::EF_RISCV_FLOAT_ABI_QUAD => "q",
        _ if flags & elf::EF_RISCV_RVE != 0 => "e",
        _ => "",
    };
    [integers, rest].concat()
}

/// The union of lists such as `rv32i2p1_m2p0_zmmul1p0`, with the later version of each extension.
/// Lists that are not of that form are left out.
fn merge_extensions<'a>(lists: impl Iterator<Item = &'a Attribute>) -> Option<String> {
    let (mut base, mut extensions) = (None, BTreeMap::new());
    for list in lists {
        let Attribute::Text(list) = list else { continue };
        let Some((width, rest)) = list.split_at_checked(4) else { continue };
        let Some(own) = rest.split('_').map(extension).collect::<Option<Vec<_>>>() else {
            continue;
        };
        base.get_or_insert(width);
        for (name, version) in own {
            let known = extensions.entry((rank(name), name)).or_insert(version);
            *known = version.max(*known);
        }
    }
    let parts =
        extensions.iter().map(|((_, name), (major, minor))| format!("{name}{major}p{minor}"));
    Some(format!("{}{}", base?, parts.collect::<Vec<_>>().join("_")))
}

/// Splits `zve32x1p0` into its name and its version.
fn extension(text: &str) -> Option<(&str, (u32, u32))> {
    let (rest, minor) = text.rsplit_once('p')?;
    let name = rest.trim_end_matches(|c: char| c.is_ascii_digit());
    Some((name, (rest[name.len()..].parse().ok()?, minor.parse().ok()?)))
}

/// The order of the ISA manual's "Subset Naming Convention": single letters, then the `z` extensions
/// by the letter that they belong to, then those of `s` and of `x`.
fn rank(name: &str) -> (u8, usize) {
    const LETTERS: &[u8] = b"iemafdqlcbkjtpvnh";
    let of = |letter| LETTERS.iter().position(|it| it == letter).unwrap_or(LETTERS.len());
    match name.as_bytes() {
        [letter] => (0, of(letter)),
        [b'z', letter, ..] => (1, of(letter)),
        [b's', ..] => (2, 0),
        _ => (3, 0),
    }
}
