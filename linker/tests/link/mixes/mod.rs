//! Links random mixes of objects, archives, shared libraries and options with brine and with lld.
//! The two must agree on whether each link works, on its dynamic symbols and needed libraries, and
//! on what the program then prints. `MIXES=0..2000` chooses the seeds.

mod case;
mod objects;
#[allow(dead_code)]
#[path = "../../../../tests/generator/src/random.rs"]
mod random;

use crate::host;
use crate::sandbox::{Sandbox, has_tool};
use brine_linker::Dialect;
use case::Case;
use object::read::elf::{Dyn, FileHeader, SectionHeader, Sym};
use object::{LittleEndian as Le, elf};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::process::Command;

/// An option, and lld's message, where brine links all the same: `--defsym` as another name for a
/// shared library's symbol, and `__real_f0` from an archive when a library's use of `f0` is weak.
const LLD_ALONE_REFUSES: &[(&str, &str)] =
    &[("--defsym", "symbol not found"), ("--wrap", "undefined symbol: f0")];

#[test]
fn random_mixes_link_as_with_lld() {
    if !has_tool("ld.lld-22") {
        return;
    }
    let seeds = std::env::var("MIXES").unwrap_or_else(|_| "0..40".into());
    let (first, end) = seeds.split_once("..").expect("MIXES is a range, such as 0..2000");
    let (mut ran, mut differing) = (0, Vec::new());
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let case = Case::new(seed);
        match compare(&case) {
            Ok(has_run) => ran += usize::from(has_run),
            Err(difference) => {
                eprintln!("seed {seed}: {difference}\n{case}");
                differing.push(seed);
            }
        }
    }
    eprintln!("{ran} programs ran to their end");
    assert_eq!(differing, [0_u64; 0], "these seeds differ");
    assert!(ran > 0, "no case got as far as running");
}

/// Says whether the program ran to its end.
fn compare(case: &Case) -> Result<bool, String> {
    let sandbox = Sandbox::new();
    case.write_inputs(&sandbox);
    for linker in ["brine", "lld"] {
        std::fs::create_dir(sandbox.path(linker)).unwrap();
    }
    for (output, line) in &case.links {
        let args = |linker| -> Vec<OsString> {
            sandbox.words(&format!("-m elf_x86_64 -L%/{linker} {line} -o %/{linker}/{output}"))
        };
        let ours = host::link(&args("brine"), Dialect::Ld);
        let lld = Command::new("ld.lld-22").arg("--threads=1").args(args("lld")).output().unwrap();
        match (ours, lld.status.success()) {
            (Ok(_), true) => {}
            (Err(_), false) => return Ok(false),
            (Err(error), true) => return Err(format!("{output}: only brine fails: {error}")),
            (Ok(_), false) => {
                let error = String::from_utf8_lossy(&lld.stderr);
                if LLD_ALONE_REFUSES.iter().any(|it| line.contains(it.0) && error.contains(it.1)) {
                    return Ok(false);
                }
                return Err(format!("{output}: only lld fails: {error}"));
            }
        }
        let [ours, theirs] =
            ["brine", "lld"].map(|linker| interface(&sandbox.read(&format!("{linker}/{output}"))));
        if ours != theirs {
            let [ours, theirs]: [Vec<_>; 2] =
                [ours.difference(&theirs).collect(), theirs.difference(&ours).collect()];
            return Err(format!("{output}: only brine has {ours:?}, and only lld {theirs:?}"));
        }
    }
    let [ours, theirs] = ["brine", "lld"].map(|linker| run(&sandbox, linker));
    if ours != theirs {
        return Err(format!("brine's program prints\n{ours:x?}\nand lld's\n{theirs:x?}"));
    }
    Ok(ours.0)
}

/// What the loader sees of an image, without the addresses.
fn interface(bytes: &[u8]) -> BTreeSet<String> {
    let text = String::from_utf8_lossy;
    let sections = elf::FileHeader64::<Le>::parse(bytes).unwrap().sections(Le, bytes).unwrap();
    let symbols = sections.symbols(Le, bytes, elf::SHT_DYNSYM).unwrap();
    let versions = sections.versions(Le, bytes).unwrap().unwrap_or_default();
    let mut lines = BTreeSet::new();
    let lists = sections.iter().filter_map(|section| section.rela(Le, bytes).unwrap());
    let used: BTreeSet<_> =
        lists.flat_map(|(list, _)| list).map(|it| it.r_sym(Le, false)).collect();
    for (index, symbol) in symbols.enumerate().skip(1) {
        // Such an entry has no effect, and lld leaves some behind.
        if symbol.is_undefined(Le) && symbol.st_value(Le) == 0 && !used.contains(&(index.0 as u32))
        {
            continue;
        }
        let name = text(symbol.name(Le, symbols.strings()).unwrap());
        let index = versions.version_index(Le, index);
        let version = versions.version(index).unwrap().map(|version| text(version.name()));
        let place = match (symbol.st_shndx(Le), symbol.st_value(Le)) {
            (elf::SHN_UNDEF, 0) => "undefined",
            (elf::SHN_UNDEF, _) => "stub",
            (elf::SHN_ABS, _) => "absolute",
            _ => "defined",
        };
        lines.insert(format!(
            "{name}{}{} {place} type {} binding {} visibility {} size {}",
            if index.is_hidden() { "@" } else { "@@" },
            version.unwrap_or_default(),
            if place == "undefined" { elf::STT_NOTYPE } else { symbol.st_type() },
            symbol.st_bind(),
            symbol.st_visibility(),
            if symbol.is_undefined(Le) { 0 } else { symbol.st_size(Le) },
        ));
    }
    if let Some((entries, strings)) = sections.dynamic(Le, bytes).unwrap() {
        let strings = sections.strings(Le, bytes, strings).unwrap();
        let needed = entries.iter().filter(|entry| entry.tag32(Le) == Some(elf::DT_NEEDED));
        let names: Vec<_> = needed.map(|entry| text(entry.string(Le, strings).unwrap())).collect();
        lines.insert(format!("needs {names:?}"));
    }
    lines
}

/// Whether the program succeeds, and its records. Addresses are numbered as they first appear.
fn run(sandbox: &Sandbox, linker: &str) -> (bool, Vec<(usize, u64)>) {
    let mut program = Command::new(sandbox.path(&format!("{linker}/program")));
    program.env("LD_LIBRARY_PATH", sandbox.path(linker));
    // Another test's child may briefly hold a file that was just written.
    let output = loop {
        match program.output() {
            Err(error) if error.kind() == std::io::ErrorKind::ExecutableFileBusy => {}
            other => break other.unwrap(),
        }
    };
    let mut addresses = vec![0];
    let records = output.stdout.chunks_exact(16).map(|record| {
        let [address, value] =
            [0, 8].map(|at| u64::from_le_bytes(record[at..][..8].try_into().unwrap()));
        if !addresses.contains(&address) {
            addresses.push(address);
        }
        (addresses.iter().position(|&known| known == address).unwrap(), value)
    });
    (output.status.success(), records.collect())
}
