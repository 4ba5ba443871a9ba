//! What one function's optimisation may learn about the rest of the program.

use crate::analysis::{cost::Cost, effects::Promises};
use crate::ir::{Data, Graph, NodeId, SymbolId};
use serde::{Deserialize, Serialize};

pub trait ProgramFacts {
    /// The contents of a global that never changes.
    fn constant(&self, symbol: SymbolId) -> Option<&Data>;

    /// A function that has been optimised. Asked only for the callees of bound calls.
    fn summary(&self, symbol: SymbolId) -> Option<&Summary>;

    /// A power of two that the symbol's address is a multiple of.
    fn alignment(&self, _symbol: SymbolId) -> u32 {
        1
    }

    /// The symbol for a function's [`inner`](Summary::inner) one. Without it, the function keeps
    /// its signature.
    fn inner_symbol(&self, _of: SymbolId) -> Option<SymbolId> {
        None
    }

    /// Whether a call of this function may be bound although it became direct only in optimisation.
    fn may_bind(&self, _symbol: SymbolId) -> bool {
        false
    }

    /// A byte that is not zero if the CPU has the target's
    /// [wider features](crate::VectorTarget::wider_features). Without it, they are never used.
    fn wide_vectors_flag(&self) -> Option<SymbolId> {
        None
    }

    /// The symbol by which the function that is being lowered calls one of [`Lowered::outlined`].
    /// Asked only if there is a [flag](Self::wide_vectors_flag).
    ///
    /// [`Lowered::outlined`]: crate::Lowered::outlined
    fn outlined_symbol(&self, _number: usize) -> SymbolId {
        unreachable!("nothing is outlined without a flag")
    }
}

/// A program of which nothing is known, for building a function on its own.
pub struct NoProgramFacts;

impl ProgramFacts for NoProgramFacts {
    fn constant(&self, _: SymbolId) -> Option<&Data> {
        None
    }

    fn summary(&self, _: SymbolId) -> Option<&Summary> {
        None
    }
}

/// An optimised function, with what its callers may rely on.
#[derive(Debug, Serialize, Deserialize)]
pub struct Summary {
    pub graph: Graph,
    /// The function's body under a better signature. `graph` then only calls it, by
    /// [`ProgramFacts::inner_symbol`], and callers inline that.
    pub inner: Option<Box<Summary>>,
    pub(crate) promises: Promises,
    pub(crate) cost: Cost,
}

impl Summary {
    /// Of the graph as it is.
    pub fn new(mut graph: Graph, program: &dyn ProgramFacts) -> Summary {
        let mut promises = Promises::infer(&graph, program);
        // At the other levels `scalarize` drops such parameters.
        if graph.function.opt_level.is_for_size() {
            promises.unused = graph.disown_unused_params();
        }
        let cost = Cost::new(&graph);
        graph.analyses = Default::default();
        graph.shrink();
        Summary { cost, promises, graph, inner: None }
    }

    /// Drops what was inferred from the body, for a function whose calls go to another compiler's
    /// machine code unless they are inlined. LLVM calls this problem derefinement.
    ///
    /// That code and the graph both refine the source, but neither refines the other:
    ///
    /// - A store of the bytes that are there already may be gone from only the graph. A caller that
    ///   relied on `read_only` could pass constant data in place of a copy.
    /// - So may a load that decides between equal arms. A caller that relied on `untouched` could
    ///   leave poison there, and the machine code would branch on it.
    /// - Where the source leaves a choice, as `Freeze` and the addresses of merged constants do, each
    ///   may take another path. That can capture or compare a pointer, unwind, or never end.
    ///
    /// So no inferred promise is safe. The declared ones hold for every refinement, and they include
    /// what the other compiler inferred from the very body that it compiled. An inner function keeps
    /// its promises, since its machine code is made from its graph.
    pub fn keep_only_declared_promises(&mut self) {
        self.promises = Promises::declared(&self.graph.function);
    }
}

impl Graph {
    /// The callee of a Call or Invoke, if it is bound, finished and called with its own signature.
    pub(crate) fn callee_summary<'p>(
        &self,
        n: NodeId,
        program: &'p dyn ProgramFacts,
    ) -> Option<&'p Summary> {
        let call = self.call(self.op(n).as_call()?);
        let summary = program.summary(self.callee(n).filter(|_| call.bound)?)?;
        call.signature.passes_like(&summary.graph.function.signature).then_some(summary)
    }
}
