//! Runs the text tests of a back end, which includes this file in its own `tests/selection.rs`.
//! `BLESS=1` rewrites what they expect.
//!
//! A `.graph` file holds functions in [the text form](brine_middle::text). They reach the back end as
//! they are written, but for legalisation, and pass no other phase. These comments are read too:
//!
//! - `; platform: NAME`, which every file needs;
//! - `; features: +NAME,-NAME` for every function, as LLVM spells them;
//! - `; image: fixed` or `shared`, in place of a position-independent executable;
//! - `; imported: SYMBOL...` for the symbols that another image defines;
//! - `; show: unwind` to see the unwind rules among the instructions;
//! - `; expected:`, followed by each function's instructions, or the reason for its refusal.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use brine_backend_common::assembly::SnippetCode;
use brine_backend_common::backend::{Backend, CodeModel, Compiled, ImageKind, Options, Symbols};
use brine_middle::{Graph, NoProgramFacts, OptLevel, Schedule, SymbolId, World, text};
use brine_platform::Platform;

const EXPECTED: &str = "; expected:\n";

/// Checks each file in the including package's `tests/selection`.
pub fn run(backend: fn(Platform) -> &'static dyn Backend) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/selection");
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).collect();
    paths.sort();
    let failure =
        |path: &Path| check(path, backend).err().map(|why| format!("{}: {why}", path.display()));
    let failures: Vec<_> = paths.iter().filter_map(|path| failure(path)).collect();
    assert!(!paths.is_empty() && failures.is_empty(), "{}", failures.join("\n\n"));
}

fn check(path: &Path, backend: fn(Platform) -> &'static dyn Backend) -> Result<(), String> {
    let text = fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    let (input, expected) = text.split_once(EXPECTED).unwrap_or((&text, ""));
    let header = |name| input.lines().find_map(|line| Some(line.strip_prefix(name)?.trim()));
    let platform = header("; platform:").and_then(Platform::named).ok_or("it names no platform")?;
    let backend = backend(platform);
    let features = backend.features("", header("; features:").unwrap_or(""))?;
    let image = match header("; image:") {
        None => ImageKind::PositionIndependentExecutable,
        Some("fixed") => ImageKind::FixedExecutable,
        Some("shared") => ImageKind::SharedLibrary,
        Some(other) => return Err(format!("`{other}` is no kind of image")),
    };
    let shows_unwind = match header("; show:") {
        None => false,
        Some("unwind") => true,
        Some(other) => return Err(format!("`{other}` cannot be shown")),
    };
    let options = Options {
        format: platform.image_format(),
        image,
        code_model: CodeModel::Small,
        relaxes: platform.relaxes_code(),
        verify: true,
        listing: true,
        notes_stack: false,
    };
    let mut names = Names { all: Vec::new(), imported: header("; imported:").unwrap_or("") };
    let functions =
        text::parse(input, &mut |name| names.symbol(name)).map_err(|e| e.to_string())?;

    let mut found = Vec::new();
    for (name, mut graph) in functions {
        graph.function.features = features;
        let legalized = World::new(OptLevel::O0, backend).lower(graph, &NoProgramFacts, &());
        let graph = legalized.map_err(|error| error.to_string())?.graph;
        found.push(match compile(backend, &graph, &options, &names) {
            Ok(compiled) => format!("{name}:\n{}", instructions(&compiled, shows_unwind)),
            Err(reason) => format!("{name}: {reason}\n"),
        });
    }
    let found = found.join("\n");
    if std::env::var_os("BLESS").is_some() {
        fs::write(path, format!("{}\n\n{EXPECTED}{found}", input.trim_end())).unwrap();
    } else if found != expected {
        return Err(format!("the instructions differ; BLESS=1 would accept these:\n{found}"));
    }
    Ok(())
}

/// Inline assembly is listed with its registers filled in, and is not assembled.
fn compile(
    backend: &dyn Backend,
    graph: &Graph,
    options: &Options,
    names: &Names,
) -> Result<Compiled, String> {
    let schedule = Schedule::new(graph);
    let function = backend.allocate(graph, &schedule, options, names).map_err(|e| e.to_string())?;
    let empty = SnippetCode { bytes: &[], align: 1, frame: &[] };
    let assembled = vec![empty; function.snippets(0).len()];
    Ok(function.emit(&assembled, names).0)
}

/// The listing without its offsets, so that one change does not alter every later line, and without
/// the labels that nothing jumps to.
fn instructions(compiled: &Compiled, shows_unwind: bool) -> String {
    let listing = compiled.listing.as_deref().expect("a listing was asked for");
    let mut rules = compiled.function.frame.iter().filter(|_| shows_unwind).peekable();
    let mut text = String::new();
    for line in listing.lines() {
        let numbered = line.strip_prefix("  ").and_then(|line| line.trim_start().split_once("  "));
        match (numbered, line.strip_suffix(':')) {
            (Some((offset, instruction)), _) => {
                let offset = u32::from_str_radix(offset, 16).expect("an offset");
                while let Some(change) = rules.next_if(|change| change.offset <= offset) {
                    writeln!(text, "        # {:?}", change.rule).unwrap();
                }
                writeln!(text, "    {}", instruction.trim_end()).unwrap();
            }
            (_, Some(label)) if !listing.contains(&format!(" {label}\n")) => {}
            _ => writeln!(text, "{line}").unwrap(),
        }
    }
    text
}

struct Names<'a> {
    all: Vec<String>,
    imported: &'a str,
}

impl Names<'_> {
    fn symbol(&mut self, name: &str) -> SymbolId {
        SymbolId::new(self.all.iter().position(|known| known == name).unwrap_or_else(|| {
            self.all.push(name.to_owned());
            self.all.len() - 1
        }))
    }
}

impl Symbols for Names<'_> {
    fn is_near(&self, symbol: SymbolId) -> bool {
        !self.imported.split_whitespace().any(|name| name == self.all[symbol.index()])
    }

    fn alignment(&self, _: SymbolId) -> u32 {
        16
    }

    fn name(&self, symbol: SymbolId) -> String {
        self.all[symbol.index()].clone()
    }
}
