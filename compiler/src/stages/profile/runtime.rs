//! All that a counting program needs at run time: a constructor that maps a file over its counters.
//!
//! ```text
//! file = open(PATH, O_RDWR)
//! if file >= 0 { mmap(CELLS, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0); close(file) }
//! ```
//!
//! Every count is then in the file at once. So nothing is lost to `_exit`, `exec`, an abort or a kill,
//! and threads, forks and other runs of the program all add to the same cells.

use crate::cache::Cache;
use crate::program::{Body, ProgramBuilder};
use brine_frontend::{Global, GlobalKind};
use brine_middle::{
    Builder, Call, Cond, Data, DataPointer, Effects, Function, Graph, Likelihood, NodeId, Op,
    Signature, SymbolId, Type,
};
use brine_platform::System;

pub const LIBRARY_CALLS: [&str; 3] = ["open", "mmap", "close"];

/// These are the same in Linux, on each of brine's architectures, and in macOS.
const O_RDWR: u64 = 2;
const PROT_READ_WRITE: u64 = 3;
const MAP_SHARED_FIXED: u64 = 0x11;

#[derive(Clone, Copy)]
pub struct Runtime {
    pub cells: SymbolId,
    /// The pointer by which the loader finds `start`.
    pub constructor: SymbolId,
    /// The largest page that the system may have.
    pub page_bytes: u32,
    path: SymbolId,
    start: SymbolId,
    library_calls: [SymbolId; 3],
}

impl Runtime {
    pub fn declare(program: &mut ProgramBuilder) -> Runtime {
        let page_bytes = match program.platform.system {
            System::MacOs => 1 << 14,
            System::Linux(_) | System::BareMetal => 1 << 16,
        };
        let variable = |name, align| {
            let mut global = Global::made_function(name);
            (global.kind, global.align, global.is_unnamed_addr) =
                (GlobalKind::Variable, align, false);
            global
        };
        let word = program.platform.architecture.word_bytes();
        let mut constructor = variable("__brine_counting_constructor", word);
        (constructor.section, constructor.is_retained) = (Some(".init_array".into()), true);
        Runtime {
            cells: program.add_made(variable("__brine_counters", page_bytes)),
            constructor: program.add_made(constructor),
            page_bytes,
            path: program.add_made(variable("__brine_counters_path", 1)),
            start: program.add_made(Global::made_function("__brine_start_counting")),
            library_calls: LIBRARY_CALLS.map(|name| program.add_external(name)),
        }
    }

    /// The counters take `bytes`, and the constructor is compiled as `like` is.
    pub fn bodies(
        &self,
        path: &str,
        bytes: u64,
        like: &Function,
        cache: &Cache,
    ) -> [(SymbolId, Body); 4] {
        let data = |size, bytes: &str| Data { size, bytes: bytes.into(), ..Data::default() };
        let pointer = DataPointer {
            offset: 0,
            symbol: self.start,
            addend: 0,
            is_relative: false,
            weak: false,
        };
        let mut constructor =
            Body::of_data(Data { pointers: vec![pointer], ..data(like.word.bytes().into(), "") });
        constructor.map_symbols(|symbol| symbol);
        [
            (self.cells, Body::of_data(data(bytes, ""))),
            (self.path, Body::of_data(data(path.len() as u64 + 1, path))),
            (self.constructor, constructor),
            (self.start, Body::of_function(self.start_graph(bytes, like), None, cache)),
        ]
    }

    fn start_graph(&self, bytes: u64, like: &Function) -> Graph {
        let ([open, mmap, close], word) = (self.library_calls, like.word);
        let Function { features, hardening, .. } = *like;
        let mut b = Builder::new(Function {
            features,
            hardening,
            ..Function::new(Default::default(), word)
        });
        let call = |b: &mut Builder, callee, arguments: &[NodeId]| {
            let types: Vec<_> = arguments.iter().map(|&argument| b.ty(argument)).collect();
            let signature = Signature::of(&types, &[Type::I32]).into();
            let callee = b.address(Op::Address(callee));
            let effects = Effects { may_unwind: false, ..Effects::ANY };
            b.plain_call(Call::new(signature, effects), callee, arguments)[0]
        };
        let [path, cells] = [self.path, self.cells].map(|symbol| b.address(Op::Address(symbol)));
        let [mode, size, protection, flags, zero] =
            [O_RDWR, bytes, PROT_READ_WRITE, MAP_SHARED_FIXED, 0]
                .map(|bits| b.constant(word, bits));
        let file = call(&mut b, open, &[path, mode]);
        let is_open = b.cmp_const(Cond::SGe, file, 0);
        let [opened, failed] =
            b.branch(is_open, Likelihood::Unknown).map(|arm| arm.expect("unknown"));
        b.resume_in(opened);
        let file = b.resize(file, word);
        // Where a word has 32 bits, the offset may be one word, or two after one of padding.
        call(&mut b, mmap, &[cells, size, protection, flags, file, zero, zero, zero]);
        call(&mut b, close, &[file]);
        b.exit(Op::Return, &[]);
        b.resume_in(failed);
        b.exit(Op::Return, &[]);
        b.finish()
    }
}
