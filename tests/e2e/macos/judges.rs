//! What tools that we did not write say about an image.

use super::Mac;
use crate::harness::*;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

const BASE: u64 = 1 << 32;

/// The output of one of LLVM's tools, which must have no complaint.
#[track_caller]
pub fn llvm(line: &str, file: &Path) -> String {
    let (tool, args) = line.split_once(' ').unwrap_or((line, ""));
    let ran = command(format!("llvm-{tool}-22")).args(args.split_whitespace()).arg(file).succeeds();
    assert_eq!(ran.stderr, "", "llvm-{line} {}", file.display());
    ran.stdout
}

/// The image is well formed, keeps the rules for loading, and has the hashes that it claims.
pub fn accept(image: &Path) {
    llvm("readobj --all --macho-dysymtab --macho-indirect-symbols --macho-segment", image);
    let tables = "--private-headers --rebase --bind --chained-fixups --exports-trie --unwind-info";
    llvm(&format!("objdump --macho {tables} --function-starts=both --dwarf=frames"), image);
    Mac::Intel.run("--check".as_ref()).arg(image).succeeds();

    let bytes = std::fs::read(image).unwrap();
    let commands = llvm("otool -l", image);
    let signed: usize =
        field(commands.split_once("LC_CODE_SIGNATURE").unwrap().1, "dataoff").parse().unwrap();
    let pages = tempfile::tempdir().unwrap();
    let write = |(number, page): (usize, &[u8])| {
        std::fs::write(pages.path().join(number.to_string()), page).unwrap();
        number.to_string()
    };
    let names: Vec<_> = bytes[..signed].chunks(4096).enumerate().map(write).collect();
    let sums = command("sha256sum").args(&names).current_dir(&pages).succeeds().stdout;
    let claimed = bytes[bytes.len() - 32 * names.len()..].iter().map(|byte| format!("{byte:02x}"));
    assert_eq!(
        claimed.collect::<String>(),
        sums.lines().map(|line| &line[..64]).collect::<String>()
    );
}

/// The word after the first `name`.
pub fn field<'t>(text: &'t str, name: &str) -> &'t str {
    text.split_whitespace().skip_while(|word| *word != name).nth(1).expect(name)
}

fn hexadecimal(text: &str) -> u64 {
    u64::from_str_radix(text.trim_start_matches("0x").trim_end_matches(','), 16).expect(text)
}

pub fn exports(image: &Path) -> BTreeSet<String> {
    let trie = llvm("objdump --macho --exports-trie", image);
    let entries = trie.lines().filter_map(|line| line.strip_prefix("0x")?.split_once("  "));
    entries.map(|(_, name)| name.trim().to_owned()).collect()
}

/// What two linkers must agree on about an executable, wherever they put things.
#[derive(Debug)]
pub struct Summary {
    pub imports: BTreeSet<String>,
    pub exports: BTreeSet<String>,
    /// How often each section points at each import or named symbol.
    pub fixups: BTreeMap<(String, String), usize>,
    /// Each function's compact encoding, less the offset of an FDE.
    pub unwinding: BTreeMap<String, u64>,
}

impl Summary {
    pub fn of(image: &Path) -> Self {
        let imports = llvm("nm -u -m", image);
        let imports = imports.lines().filter(|line| !line.contains("dyld_stub_binder"));
        let mut names = BTreeMap::new();
        for line in llvm("nm --defined-only", image).lines().rev() {
            let [address, kind, name] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else {
                continue;
            };
            let is_function = kind.eq_ignore_ascii_case("t");
            // A library of several code generation units gives such names to its private constants.
            // Which of those share an address is each linker's choice.
            let may_be_merged = !is_function && name.contains(".llvm.");
            if name.starts_with('_')
                && !may_be_merged
                && name != "__mh_execute_header"
                && !name.ends_with("$tlv$init")
            {
                names.insert(hexadecimal(address), (name.to_owned(), is_function));
            }
        }
        Self {
            imports: imports.map(|line| line.trim().to_owned()).collect(),
            exports: exports(image),
            fixups: fixups(image, &names),
            unwinding: unwinding(image, &names),
        }
    }
}

/// By address: a symbol's name, and whether it is a function.
type Names = BTreeMap<u64, (String, bool)>;

fn fixups(image: &Path, names: &Names) -> BTreeMap<(String, String), usize> {
    // Which imports are bound lazily, and how initialisers are listed, is each linker's choice.
    const OWN_TABLES: &[&str] = &["__got", "__la_symbol_ptr", "__mod_init_func"];
    let bytes = std::fs::read(image).unwrap();
    let listing = llvm("objdump --macho --rebase --bind --dyld-info", image);
    let mut fixups = BTreeMap::new();
    for line in listing.lines().filter(|line| line.starts_with("__DATA")) {
        let words: Vec<_> = line.split_whitespace().collect();
        let target = match words.last().filter(|name| name.starts_with('_')) {
            Some(import) => import,
            None => {
                let word = bytes[(hexadecimal(words[2]) - BASE) as usize..].first_chunk().unwrap();
                let address = BASE + u64::from(u32::from_le_bytes(*word));
                names.get(&address).map_or("a constant", |name| &name.0)
            }
        };
        if !OWN_TABLES.contains(&words[1]) {
            *fixups.entry((words[1].to_owned(), target.to_owned())).or_default() += 1;
        }
    }
    fixups
}

fn unwinding(image: &Path, names: &Names) -> BTreeMap<String, u64> {
    let is_arm = llvm("otool -hv", image).contains("ARM64");
    let table = llvm("objdump --macho --unwind-info", image);
    let entries =
        table.lines().filter(|line| line.contains("function offset") && line.contains("encoding"));
    let entry = |line: &str| {
        let numbers: Vec<_> =
            line.split('=').skip(1).map(|part| hexadecimal(&part[..10])).collect();
        let is_dwarf = numbers[1] >> 24 & 0xf == if is_arm { 3 } else { 4 };
        (BASE + numbers[0], if is_dwarf { numbers[1] & 0x0f00_0000 } else { numbers[1] })
    };
    let entries: BTreeMap<_, _> = entries.map(entry).collect();
    let functions = names.iter().filter(|(_, name)| name.1);
    let encoding = |address: u64| entries.range(..=address).next_back().map_or(0, |entry| *entry.1);
    functions.map(|(&address, name)| (name.0.clone(), encoding(address))).collect()
}
