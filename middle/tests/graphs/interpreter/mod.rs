//! Runs graphs by the rules of `docs/ir.md`, and stops at the first undefined behaviour.
//!
//! | File | Knows |
//! |---|---|
//! | `control` | Blocks, phis, branches and endless loops |
//! | `operators` | Pure operators: vectors, provenance, and what they reveal of addresses |
//! | `effects` | Loads, stores and the other pinned nodes |
//! | `memory` | Objects, their bytes and their history |
//! | `calls` | Calls, their promises, and unwinding |
//! | `outside` | The functions that stand for unknown code |
//! | `outcome` | What can be seen of a run, and when one run refines another |
//!
//! A graph may have several behaviours: `Freeze` picks bytes, arithmetic picks NaNs, and slots lie
//! anywhere. The new graph must do what the old one *may* do, which one run of the old one does not
//! show. So the old one is run by [`Rules::Wary`], which yields only what all its runs agree on.

mod calls;
mod control;
mod effects;
mod memory;
mod operators;
mod outcome;
mod outside;
mod value;

pub use memory::{ARRAY_SIZE, FIXED_ADDRESS, address_of};
pub use outcome::{Ending, Outcome};

use crate::arithmetic::{Bits, all_bytes};
use crate::unit::Unit;
use brine_middle::*;
use calls::Activation;
use memory::Memory;
use outcome::Event;
use value::{Lane, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rules {
    /// Makes one choice wherever the page leaves one.
    Strict,
    /// What depends on a choice is poison, and a run stops if it might be undefined.
    Wary,
    /// After the last phase. Poison is just some bits, and only what would fault is undefined.
    Machine,
}

/// One call of a function, and the world around it.
#[derive(Clone, Debug)]
pub struct Input {
    pub function: SymbolId,
    pub arguments: Vec<Argument>,
    /// Whether the caller would catch an exception.
    pub catches: bool,
    /// Varies the bits that `Undef` and `Freeze` give, and what arrays hold.
    pub junk: u64,
}

#[derive(Clone, Copy, Debug)]
pub enum Argument {
    Number(Bits),
    /// It has the provenance of the global that it points into, if any.
    Pointer(u64),
}

/// Why a run has been cut short.
enum Stop {
    Ended(Ending),
    Undefined(String),
}

type Run<T = ()> = Result<T, Stop>;

fn undefined<T>(why: impl Into<String>) -> Run<T> {
    Err(Stop::Undefined(why.into()))
}

/// A function, with its nodes in the order in which they run.
struct Code {
    symbol: SymbolId,
    graph: Graph,
    constants: Vec<NodeId>,
    /// For each block, what lies between its phis and its terminator.
    bodies: Vec<Vec<NodeId>>,
}

impl Code {
    /// Each floating node is computed as early as it can be.
    fn new(symbol: SymbolId, graph: Graph) -> Code {
        let (mut constants, mut bodies) = (Vec::new(), vec![Vec::new(); graph.block_count()]);
        for n in graph.nodes() {
            let op = graph.op(n);
            if graph.is_constant(n) {
                constants.push(n);
            } else if !op.is_head() && !op.is_terminator() && op != Op::Phi {
                bodies[graph.block(n).index()].push(n);
            }
        }
        Code { symbol, graph, constants, bodies }
    }

    fn scheduled(symbol: SymbolId, mut graph: Graph) -> Code {
        graph.remove_barriers();
        let schedule = Schedule::new(&graph);
        let bodies = graph.blocks().map(|block| schedule.nodes(block).to_vec()).collect();
        Code { bodies, ..Code::new(symbol, graph) }
    }
}

pub struct Interpreter<'a> {
    unit: &'a Unit,
    functions: Vec<Code>,
    /// Vectorising compares addresses to choose between two loops that do the same. That observes
    /// nothing, but looks as if it did.
    pub has_overlap_tests: bool,
}

impl<'a> Interpreter<'a> {
    pub fn new(unit: &'a Unit) -> Self {
        let functions = unit.functions.iter().map(|it| Code::new(it.0, it.1.clone()));
        Interpreter { unit, functions: functions.collect(), has_overlap_tests: false }
    }

    /// Runs what a back end would be given. It suits only [`Rules::Machine`].
    pub fn scheduled(unit: &'a Unit) -> Self {
        let functions = unit.functions.iter().map(|it| Code::scheduled(it.0, it.1.clone()));
        Interpreter { unit, functions: functions.collect(), has_overlap_tests: false }
    }

    pub fn functions(&self) -> Vec<(SymbolId, Graph)> {
        self.functions.iter().map(|code| (code.symbol, code.graph.clone())).collect()
    }

    /// Adds a function, or gives it another graph.
    pub fn define(&mut self, symbol: SymbolId, graph: &Graph) {
        self.functions.retain(|code| code.symbol != symbol);
        self.functions.push(Code::new(symbol, graph.clone()));
    }

    /// Fails with the undefined behaviour. A step is a block.
    pub fn run(&self, input: &Input, rules: Rules, max_steps: u32) -> Result<Outcome, String> {
        let function = &self.code(input.function).expect("a function").graph.function;
        let mut machine = Machine {
            program: self,
            input,
            rules,
            word: function.word,
            memory: Memory::new(self.unit, function.word, input.junk, rules),
            stack: Vec::new(),
            events: Vec::new(),
            kept: None,
            steps_left: max_steps,
            has_chosen: false,
        };
        let arguments = input.arguments.iter().zip(&function.signature.params);
        let arguments = arguments.map(|(&it, param)| machine.argument(it, param.ty)).collect();
        let ending = match machine.call_from_outside(arguments) {
            Ok(Some(results)) => Ending::Returns(machine.seen(&results)),
            Ok(None) => Ending::Unwinds,
            Err(Stop::Ended(ending)) => ending,
            Err(Stop::Undefined(why)) => return Err(why),
        };
        Ok(Outcome {
            globals: machine.memory.globals(),
            ending,
            events: machine.events,
            steps: max_steps - machine.steps_left,
            has_chosen: machine.has_chosen,
        })
    }

    fn code(&self, symbol: SymbolId) -> Option<&Code> {
        self.functions.iter().find(|code| code.symbol == symbol)
    }
}

/// The state of one run.
struct Machine<'a> {
    program: &'a Interpreter<'a>,
    input: &'a Input,
    rules: Rules,
    word: Type,
    memory: Memory,
    stack: Vec<Activation>,
    events: Vec<Event>,
    /// The pointer that unknown code has held on to.
    kept: Option<Lane>,
    steps_left: u32,
    has_chosen: bool,
}

impl Machine<'_> {
    fn argument(&self, argument: Argument, ty: Type) -> Value {
        let lane = match argument {
            Argument::Number(Bits { bits, poison }) => {
                Lane::from(Bits { bits: bits & ty.mask(), poison: poison & all_bytes(ty) })
            }
            Argument::Pointer(address) => {
                Lane::defined(address).with_tag(self.memory.global_at(address), ty)
            }
        };
        smallvec::smallvec![self.settled(lane); value::lane_count(ty)]
    }

    /// A value as these rules keep it.
    fn settled(&self, lane: Lane) -> Lane {
        if self.rules == Rules::Machine { Lane::defined(lane.bits()) } else { lane }
    }

    fn poison(&self, ty: Type) -> Lane {
        let poison = Bits::poison(ty);
        self.settled(Bits { bits: poison.bits ^ self.input.junk & ty.mask(), ..poison }.into())
    }

    /// Notes that another run might have another value here. Returns whether that makes it poison.
    fn choose(&mut self) -> bool {
        self.has_chosen = true;
        self.rules == Rules::Wary
    }

    /// Notes that another run might go another way from here, or be undefined.
    fn doubt(&mut self, why: &str) -> Run {
        if self.choose() { undefined(why) } else { Ok(()) }
    }

    /// A promise or a rule that no machine would check.
    fn require(&self, holds: bool, otherwise: &str) -> Run {
        if holds || self.rules == Rules::Machine { Ok(()) } else { undefined(otherwise) }
    }

    /// The bits of a value that decides what happens next.
    fn rely_on(&mut self, lane: Lane, what: &str) -> Run<u64> {
        if lane.value.poison != 0 {
            return undefined(format!("{what} has poison"));
        } else if self.memory.local_bytes(lane) != 0 {
            self.doubt("it depends on where a slot lies")?;
        }
        Ok(lane.bits())
    }
}
