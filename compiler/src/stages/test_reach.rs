//! For each test of a harness, a hash of all the code and data that it can reach.
//!
//! rustc's `main` hands the test library a table of descriptors, each of which points to a test's
//! name and its function. A test's hash is that function's [key](super::merge), as in a Merkle tree.
//! What the other roots reach, such as the allocator, constructors and whatever C code may call,
//! counts for every test. So do assembly text, native objects and the linker's options.
//!
//! An inserted line changes the `Location` of every later panic. That counts only for a test that
//! could read one, since for any other it changes no more than the message of a failure.

use super::load::read::Reader;
use super::merge;
use crate::Result;
use crate::assembly::includes_files;
use crate::cache::{Digest, digest};
use crate::program::{
    AdjacencyLists, Kind, Naming, Needed, Program, References, Symbol, is_compilable_library,
};
use brine_frontend::{Global, Linkage};
use brine_linker::{Definition, Link};
use brine_middle::{Data, SymbolId, scc};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// What a test program can reach.
#[derive(Default, Serialize, Deserialize)]
pub struct TestReach {
    /// What counts for every test.
    pub shared: Reach,
    /// Each under its name, and under any message that its attributes give. `None` without Rust's own
    /// harness, and then `shared` covers the whole program.
    pub tests: Option<Vec<(String, Reach)>>,
}

#[derive(Clone, Copy, Default, Hash, Serialize, Deserialize)]
pub struct Reach {
    pub digest: u128,
    /// Whether it may start a program or load a library, or has assembly text that includes a file. The
    /// digest covers none of those.
    pub starts_programs: bool,
    /// Whether it may end the process, perhaps with success and before other tests have run.
    pub exits: bool,
}

/// Bits that hold for a symbol if they hold for any that it reaches.
const STARTS_PROGRAMS: u8 = 1;
const READS_LINES: u8 = 2;
const EXITS: u8 = 4;

const STARTING_FUNCTIONS: &[&str] = &[
    "dlmopen",
    "dlopen",
    "exec",
    "fexecve",
    "fork",
    "popen",
    "posix_spawn",
    "system",
    "vfork",
    "wordexp",
];
const EXITING_FUNCTIONS: &[&str] =
    &["_Exit", "_exit", "daemon", "exec", "exit", "fexecve", "pthread_exit", "quick_exit"];
/// The shared libraries whose functions do these things only as their names say.
const C_RUNTIME: &[&str] = &[
    "ld-",
    "libSystem.",
    "libc.",
    "libdl.",
    "libgcc_s.",
    "libm.",
    "libpthread.",
    "librt.",
    "libutil.",
];
/// Code at opt-level 0 reads a `Location` only through the methods of these types.
const TYPES_WITH_LINES: &[&str] = &["Location", "PanicHookInfo", "PanicInfo"];

pub fn find<'a>(
    program: &Program<'a>,
    link: &Link,
    roots: &[SymbolId],
    reader: &mut Reader<'_, 'a>,
) -> Result<TestReach> {
    let needed = reader.needed(program);
    let is_library =
        |it: &Symbol| it.is_external && it.name.contains("4test") && it.name.contains("test_main");
    let library = (0..).map(SymbolId).zip(program.symbols()).filter(|(_, it)| is_library(it));
    let library: Vec<_> = library.map(|(id, _)| id).collect();
    let symbols = (0..needed.bodies.len()).map(SymbolId::new);
    let harness = symbols.into_iter().find(|&id| is_harness(needed, &library, id));
    let table = harness.and_then(|it| needed.references(it).find(|id| !library.contains(id)));
    let descriptors = Vec::from_iter(table.into_iter().flat_map(|it| needed.references(it)));
    let named = descriptors.iter().flat_map(|&it| needed.references(it).chain([it]));
    let mut named: Vec<_> = named.filter(|&id| is_data(needed, id)).collect();
    named.sort_unstable();
    named.dedup();
    reader.read_outlined(program, &named)?;

    // These two change with the number of tests.
    let mut reach = search(reader.needed(program), link, roots, &descriptors, [harness, table]);
    reach.tests.take_if(|_| harness.is_none());
    Ok(reach)
}

/// The symbols that are `ignored` count by their names alone.
fn search(
    needed: Needed,
    link: &Link,
    roots: &[SymbolId],
    descriptors: &[SymbolId],
    ignored: [Option<SymbolId>; 2],
) -> TestReach {
    let (program, count) = (needed.program, needed.bodies.len());
    // What is imported from the standard library is known by its name.
    let is_imported = |id: SymbolId| needed.body(id).is_some() && program.is_precompiled(id);
    let is_own = |id: SymbolId| !is_imported(id) && !ignored.contains(&Some(id));
    let body = |id: SymbolId| needed.body(id).filter(|_| !is_imported(id));
    let references = AdjacencyLists::new(count, |id| {
        if is_own(id) { needed.references(id) } else { References::none() }.map(|it| it.0)
    });
    let abilities = abilities(needed, link, &references, roots.iter().chain(descriptors));

    let keys = |with_lines: bool| {
        let local_hash = |id: SymbolId| {
            abilities[id.index()]?;
            let Some(own) = needed.fingerprint(id).filter(|_| is_own(id)) else {
                return Some(digest(program.symbol(id).name));
            };
            let is_hidden = !with_lines && is_in_source(needed, id, own.kind);
            Some(merge::combine([own.name.into(), if is_hidden { 0 } else { own.contents }]))
        };
        let hashes: Vec<_> =
            (0..count).into_par_iter().map(SymbolId::new).map(local_hash).collect();
        merge::keys(&hashes, &references)
    };
    let of_all = |symbols: &[SymbolId]| {
        symbols.iter().fold(0, |all, id| all | abilities[id.index()].unwrap_or(0))
    };
    let of_roots = of_all(roots);
    let needs_lines = (of_roots | of_all(descriptors)) & READS_LINES != 0;
    let (plain, with_lines) = rayon::join(|| keys(false), || needs_lines.then(|| keys(true)));
    let reach = |symbols: &[SymbolId], more: u128| {
        let abilities = of_all(symbols) | of_roots;
        let keys = with_lines.as_ref().filter(|_| abilities & READS_LINES != 0).unwrap_or(&plain);
        let digest = digest((Vec::from_iter(symbols.iter().map(|id| keys[id.index()])), more));
        let has = |ability| abilities & ability != 0;
        Reach { digest, starts_programs: has(STARTS_PROGRAMS), exits: has(EXITS) }
    };

    let mut tests = Vec::new();
    for descriptor in descriptors.iter().filter_map(|&id| body(id)) {
        let Some(data) = descriptor.as_data() else { continue };
        let own = reach(&descriptor.references, digest(without_position(data, program)));
        let texts = descriptor.references.iter().filter_map(|&id| body(id)?.as_data());
        let texts = texts.filter_map(|text| str::from_utf8(&text.bytes).ok());
        tests.extend(texts.filter(|text| !text.ends_with(".rs")).map(|text| (text.into(), own)));
    }
    // Cargo gives a program another name if the standard library is another.
    let native = link.native_objects().filter(|file| !is_compilable_library(&file.path));
    let mut others: Vec<_> = native.map(|file| Digest::of_bytes(file.bytes)).collect();
    let texts = || program.assemblies.iter().map(|it| program.units[it.unit].module.assembly());
    others.extend(texts().map(digest));
    others.sort_unstable();
    // The order of the roots follows that of the modules, which an edit may change.
    let mut roots = roots.to_vec();
    roots.sort_by_key(|id| plain[id.index()]);
    let mut shared = reach(&roots, digest((others, link.line().settings())));
    shared.starts_programs |= texts().any(includes_files);
    TestReach { shared, tests: Some(tests) }
}

/// Whether the data is a `Location` in a Rust file. Its shape alone is also that of a table with a mask.
fn is_in_source(needed: Needed, id: SymbolId, kind: Kind) -> bool {
    let Kind::Location { name_length: length } = kind else { return false };
    let file = needed.references(id).next().and_then(|file| needed.fingerprint(file));
    file.is_some_and(|file| file.kind == Kind::SourceName { length })
}

fn is_data(needed: Needed, id: SymbolId) -> bool {
    needed.fingerprint(id).is_some_and(|it| !it.is_function())
}

fn only_if(holds: bool, abilities: u8) -> u8 {
    if holds { abilities } else { 0 }
}

/// What a function outside the bitcode may do, as far as its name and its shared library tell.
fn abilities_by_name(link: &Link, name: &[u8]) -> u8 {
    let is_in =
        |starts: &[&str], name: &[u8]| starts.iter().any(|it| name.starts_with(it.as_bytes()));
    let library = link.shared_supplier(name).and_then(|path| path.rsplit(|&c| c == b'/').next());
    if library.is_some_and(|library| !is_in(C_RUNTIME, library)) {
        return STARTS_PROGRAMS | EXITS;
    }
    only_if(is_in(STARTING_FUNCTIONS, name), STARTS_PROGRAMS)
        | only_if(is_in(EXITING_FUNCTIONS, name), EXITS)
}

/// For a definition that is being read. The cache keeps it, which spares each link a look at every name.
pub fn naming(global: &Global) -> Naming {
    // A private constant is named after its position, or after its contents.
    let name = (global.linkage != Linkage::Private).then_some(global.name);
    let placing = (&global.section, global.align, global.is_thread_local, global.is_constant);
    Naming { digest: digest((name, placing)) as u64, reads_lines: reads_lines(global.name) }
}

fn reads_lines(name: &str) -> bool {
    TYPES_WITH_LINES.iter().any(|part| name.contains(part))
}

/// Whether the function does nothing but call the test library, with a table unless there is no test.
fn is_harness(needed: Needed, library: &[SymbolId], function: SymbolId) -> bool {
    let (mut named, is_library) = (needed.references(function), |id| library.contains(&id));
    let has_shape = match [named.next(), named.next(), named.next()] {
        [Some(only), None, _] => is_library(only),
        [Some(a), Some(b), None] => {
            is_library(a) && is_data(needed, b) || is_library(b) && is_data(needed, a)
        }
        _ => false,
    };
    has_shape && !needed.program.is_precompiled(function)
}

/// For each symbol that `roots` lead to, what it or anything that it reaches may do.
fn abilities<'r>(
    needed: Needed,
    link: &Link,
    references: &AdjacencyLists<u32>,
    roots: impl Iterator<Item = &'r SymbolId>,
) -> Vec<Option<u8>> {
    let (program, bodies) = (needed.program, needed.bodies);
    // Calls within machine code are not followed.
    let native_names = link.native_names(|it| !is_compilable_library(&it.path));
    let of_native = native_names.fold(0, |all, name| all | abilities_by_name(link, name));
    let of_external = |name: &str| {
        let is_foreign = matches!(link.definition(name), Definition::Native(_))
            && !link.native_supplier(name).is_some_and(is_compilable_library);
        let exits = name.contains("7process") && (name.contains("4exec") || name.contains("exit"));
        abilities_by_name(link, name.as_bytes())
            | only_if(is_foreign, of_native)
            | only_if(name.contains("Command"), STARTS_PROGRAMS)
            | only_if(exits, EXITS)
    };
    let own = |id: SymbolId| {
        let Symbol { name, is_external, .. } = program.symbol(id);
        let outside = if is_external { of_external(name) } else { 0 };
        let function = needed.body(id).and_then(|body| body.as_function());
        let includes = function.is_some_and(|it| it.templates.iter().any(|it| includes_files(it)));
        let reads = match is_external {
            true => reads_lines(name),
            false => needed
                .fingerprint(id)
                .is_some_and(|it| it.kind == Kind::Function { reads_lines: true }),
        };
        outside | only_if(includes, STARTS_PROGRAMS) | only_if(reads, READS_LINES)
    };
    let own: Vec<u8> = (0..bodies.len()).into_par_iter().map(SymbolId::new).map(own).collect();
    let mut all = vec![None; bodies.len()];
    let join_component = |members: &[u32]| {
        let mut joined = 0;
        for &member in members {
            let beneath = references[member].iter().filter_map(|&it| all[it as usize]);
            joined = beneath.fold(joined | own[member as usize], |a, b: u8| a | b);
        }
        members.iter().for_each(|&member| all[member as usize] = Some(joined));
    };
    let successors = |symbol| references[symbol].iter().copied();
    scc::visit(bodies.len(), roots.map(|root| root.0), successors, join_component);
    all
}

/// A descriptor's words, which say whether the test is ignored or should panic. Four of them are the
/// line and the column at which the test's name starts and ends. They are left out if it is clear which.
fn without_position(descriptor: &Data, program: &Program) -> Vec<u64> {
    let words = descriptor.bytes.chunks(program.platform.architecture.word_bytes() as usize);
    let number = |word: &[u8]| word.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte));
    let mut words: Vec<_> = words.map(number).collect();
    let is_position = |at: &usize| match words[*at..] {
        [line @ 1..0x8000_0000, start, same, end, ..] => line == same && (1..end).contains(&start),
        _ => false,
    };
    if let [at] = Vec::from_iter((0..words.len()).filter(is_position))[..] {
        words[at..at + 4].fill(0);
    }
    words
}
