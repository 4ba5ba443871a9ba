//! Reads what the roots lead to, in parallel and each symbol once.

use super::failure::{Failure, Failures};
use super::observe::{READ, Tracer, Watch};
use super::program::Program;
use super::{import, merge};
use crate::Result;
use brine_frontend::{Context, GlobalKind};
use brine_middle::{Data, Graph, OptLevel, SymbolId};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// What has been read of each symbol.
pub type Bodies = Vec<Option<Box<Body>>>;

pub struct Body {
    pub contents: Contents,
    /// The symbols that it names, in a fixed order.
    pub named: Vec<SymbolId>,
    /// A hash of everything else, unless it must stay apart from its equals.
    pub shape: Option<u128>,
}

pub enum Contents {
    Function(Box<Graph>),
    Data(Data),
}

pub fn reachable(program: &Program, roots: &[SymbolId], watch: &Watch) -> Result<Bodies> {
    let mut bodies = Bodies::new();
    extend(program, &mut bodies, roots, watch)?;
    Ok(bodies)
}

/// Reads what `roots` lead to and `bodies` lacks, and lists it. What cannot be read of the
/// precompiled libraries is left out.
pub fn extend(
    program: &Program,
    bodies: &mut Bodies,
    roots: &[SymbolId],
    watch: &Watch,
) -> Result<Vec<SymbolId>> {
    bodies.resize_with(program.symbols.len(), || None);
    let is_settled =
        program.symbols.iter().zip(&*bodies).map(|(s, body)| s.home.is_none() || body.is_some());
    let reader = Reader {
        program,
        watch,
        claimed: is_settled.map(AtomicBool::new).collect(),
        read: bodies.iter().map(|_| OnceLock::new()).collect(),
        failures: Failures::default(),
    };
    rayon::scope(|scope| reader.follow(scope, roots));
    reader.failures.into_result(program)?;

    let (mut added, mut functions) = (Vec::new(), 0);
    for (index, body) in reader.read.into_iter().enumerate() {
        if let Some(body) = body.into_inner() {
            functions += u64::from(matches!(body.contents, Contents::Function(_)));
            bodies[index] = Some(body);
            added.push(SymbolId::new(index));
        }
    }
    watch.reporter.count("functions read", functions);
    Ok(added)
}

struct Reader<'r, 'a> {
    program: &'r Program<'a>,
    watch: &'r Watch<'r>,
    claimed: Vec<AtomicBool>,
    read: Vec<OnceLock<Box<Body>>>,
    failures: Failures,
}

impl Reader<'_, '_> {
    fn follow<'s>(&'s self, scope: &rayon::Scope<'s>, symbols: &[SymbolId]) {
        for &symbol in symbols {
            let claimed = &self.claimed[symbol.index()];
            if !claimed.load(Relaxed) && !claimed.swap(true, Relaxed) {
                scope.spawn(move |scope| {
                    if let Some(body) = self.try_read(symbol) {
                        self.follow(scope, &self.read[symbol.index()].get_or_init(|| body).named);
                    }
                });
            }
        }
    }

    fn try_read(&self, symbol: SymbolId) -> Option<Box<Body>> {
        let program = self.program;
        let body = self.watch.trace(program, symbol, READ, |tracer| self.read(symbol, tracer));
        match program.is_precompiled(symbol) {
            true => body.ok().filter(|body| import::is_worth_keeping(program.symbol(symbol), body)),
            false => self.failures.note(symbol, body),
        }
    }

    fn read(&self, symbol: SymbolId, tracer: &Tracer) -> Result<Box<Body>, Failure> {
        let (program, home) = (self.program, self.program.home(symbol));
        let (unit, index) = (&program.units[home.unit as usize], home.global as usize);
        let owner = &program.crates[unit.owner];
        // What is imported serves only optimised callers, and follows their fate in a bisection.
        let is_optimized =
            program.is_precompiled(symbol) || self.watch.optimizes(program.symbol(symbol).name);
        let context = Context {
            symbols: &unit.symbols,
            target: program.target,
            opt_level: if is_optimized { owner.opt_level } else { OptLevel::O0 },
            module: home.unit,
            locations: owner.has_lines,
        };
        let (named, contents);
        if program.global(home).kind == GlobalKind::Function {
            let graph = tracer.step(READ, || unit.module.read_function(index, &context))?;
            tracer.check(READ, &graph).map_err(|cause| Failure::internal(READ, cause))?;
            named = graph.symbols().collect();
            contents = Contents::Function(Box::new(graph));
        } else {
            let data = unit.module.read_data(index, &context)?;
            named = data.pointers.iter().map(|pointer| pointer.symbol).collect();
            contents = Contents::Data(data);
        }
        let shape = tracer.step("hash", || merge::shape(program, symbol, &contents))?;
        Ok(Box::new(Body { contents, named, shape }))
    }
}
