//! Block moves: copying, filling and comparing memory. A short block of constant length is covered
//! by loads and stores, and any other goes to the C library.
//!
//! ```text
//! Copy(to, from, 7)      load  v1, [from]         4 bytes each; the second piece overlaps the first
//!                        load  v2, [from + 3]
//!                        store [to], v1
//!                        store [to + 3], v2
//! ```

use brine_middle::{Align, Helper, NodeId, Op, Type};
use smallvec::SmallVec;

use super::{Calls, Select};
use crate::machine::Reg;

/// How many pieces of a copy are loaded before they are stored, which bounds the registers in use.
const COPY_GROUP: usize = 4;

/// The plain accesses to memory that the shared code is made of.
pub trait Memory<'a>: Select<'a> {
    /// An operand to which the offsets within a short block can be added.
    type Address: Copy;

    fn address_in(area: Area, offset: i32) -> Self::Address;

    fn displaced(address: Self::Address, bytes: i32) -> Self::Address;

    /// The operand for the block at `node`.
    fn block_address(&mut self, node: NodeId) -> Self::Address;

    fn address_in_register(&mut self, address: Self::Address) -> Reg;

    /// Loads a scalar, or a vector that fills its register.
    fn load(&mut self, ty: Type, address: Self::Address) -> Reg;

    /// Stores the first `bytes` of a register.
    fn store_register(&mut self, bytes: u32, address: Self::Address, src: Reg);
}

/// What the shared code addresses without a node for the address.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Area {
    /// The arguments that the caller passed on the stack.
    Incoming,
    /// What a register points to. At the stack pointer are the outgoing arguments.
    At(Reg),
}

/// A target's part in block moves.
pub trait BlockMoves<'a>: Memory<'a> {
    fn block_limits(&self) -> BlockLimits;

    /// The most bytes that one access at `node` may touch, for all that its alignment allows.
    fn widest_access(&self, _node: NodeId, _promised: Align) -> u32 {
        self.block_limits().widest_piece
    }

    /// Selects the Copy `node` in a way of the target's own, if it has a better one than pieces.
    fn copy_at_once(&mut self, _node: NodeId, _promised: Align) -> bool {
        false
    }

    /// Fills these pieces of the block at `to` with the `I8` `byte`.
    fn fill_pieces(&mut self, to: NodeId, byte: NodeId, pieces: &[Piece]);

    /// The exclusive or of `bytes` at each of two addresses, extended with zeros.
    fn differing_bits(&mut self, bytes: u32, a: Self::Address, b: Self::Address) -> Reg;

    /// The inclusive or of two words.
    fn either_bits(&mut self, a: Reg, b: Reg) -> Reg;

    /// Whether `node` is the result of a `memcmp` that is done inline. Such a result is zero or not as
    /// a whole register, whatever its type.
    fn is_inline_difference(&self, node: NodeId) -> bool {
        self.graph.op(node) == Op::Result(0)
            && inline_comparison_length(self, self.graph.input(node, 0)).is_some()
    }
}

/// What is done inline in the current function.
pub struct BlockLimits {
    /// The size of the widest register, in bytes.
    pub widest_piece: u32,
    /// The most pieces that a copy may have, and a fill, in place of a call.
    pub copy_pieces: u64,
    pub fill_pieces: u64,
    /// A fill of up to this many bytes uses no register wider than a word.
    pub scalar_fill_bytes: u64,
    pub compare_bytes: u64,
    /// Whether an access may be misaligned, as an overlapping piece is.
    pub allows_misaligned: bool,
}

/// The offset and the size of one access to a block.
pub type Piece = (i32, u32);

type Pieces = SmallVec<[Piece; 16]>;

/// A word in which every byte is 1.
pub fn every_byte(word: Type) -> u64 {
    word.mask() / 0xFF
}

/// Selects a Copy or a Move.
pub(super) fn copy<'a>(s: &mut impl Calls<'a>, node: NodeId, align: Align) {
    let (graph, limits) = (s.graph, s.block_limits());
    let [to, from, length] = [1, 2, 3].map(|position| graph.input(node, position));
    let may_overlap = matches!(graph.op(node), Op::Move(_));
    if !may_overlap && s.copy_at_once(node, align) {
        return;
    }
    // A block that starts at an odd place in an aligned object has aligned bytes further on.
    let widest_at = |node: NodeId, done: u32| {
        let (base, offset) = graph.split_address(node);
        let known = |node, align, offset| {
            Align::new(s.widest_access(node, align).into()).at_offset(offset).bytes() as u32
        };
        known(node, align, done.into()).max(known(
            base,
            Align::BYTE,
            (offset as u64).wrapping_add(done.into()),
        ))
    };
    let widest = |done| widest_at(to, done).min(widest_at(from, done));
    match limits.cover(graph.as_const(length), widest, limits.copy_pieces) {
        Some(pieces) => {
            let (to, from) = (s.block_address(to), s.block_address(from));
            // Where the blocks may overlap, every piece is loaded before any is stored.
            let group = if may_overlap { usize::MAX } else { COPY_GROUP };
            copy_pieces(s, to, from, &pieces, group);
        }
        None => {
            let arguments = [s.reg(to), s.reg(from), s.zero_extended(length)];
            let helper = if may_overlap { Helper::Memmove } else { Helper::Memcpy };
            s.call_helper(helper, &arguments);
        }
    }
}

/// Copies between blocks that do not overlap, on a target that allows misaligned accesses.
pub(super) fn copy_inline<'a, S: BlockMoves<'a>>(
    s: &mut S,
    to: S::Address,
    from: S::Address,
    length: u32,
) {
    let limits = s.block_limits();
    debug_assert!(limits.allows_misaligned);
    let pieces: Pieces = overlapping_pieces(length, limits.widest_piece).collect();
    copy_pieces(s, to, from, &pieces, COPY_GROUP);
}

fn copy_pieces<'a, S: Memory<'a>>(
    s: &mut S,
    to: S::Address,
    from: S::Address,
    pieces: &[Piece],
    group: usize,
) {
    let word = s.graph.function.word;
    for group in pieces.chunks(group) {
        let load =
            |&(offset, size): &Piece| s.load(piece_type(word, size), S::displaced(from, offset));
        let loaded: SmallVec<[Reg; 8]> = group.iter().map(load).collect();
        for (&(offset, size), src) in group.iter().zip(loaded) {
            s.store_register(size, S::displaced(to, offset), src);
        }
    }
}

/// A piece of more than a word travels in a vector register, as a float of its size.
fn piece_type(word: Type, bytes: u32) -> Type {
    match bytes {
        _ if bytes <= word.bytes() => Type::int(8 * bytes).expect("a size is a power of two"),
        8 => Type::F64,
        _ => Type::F128,
    }
}

pub(super) fn fill<'a>(s: &mut impl Calls<'a>, node: NodeId, align: Align) {
    let (graph, limits) = (s.graph, s.block_limits());
    let [to, byte, length] = [1, 2, 3].map(|position| graph.input(node, position));
    let mut widest = s.widest_access(to, align);
    if graph.as_const(length).is_some_and(|length| length <= limits.scalar_fill_bytes) {
        widest = widest.min(graph.function.word.bytes());
    }
    if let Some(pieces) = limits.cover(graph.as_const(length), |_| widest, limits.fill_pieces) {
        return s.fill_pieces(to, byte, &pieces);
    }
    // A program's own `memset` may repeat the byte by a product, without masking it first.
    let arguments = [s.reg(to), s.zero_extended(byte), s.zero_extended(length)];
    s.call_helper(Helper::Memset, &arguments);
}

/// The length of a `memcmp` or `bcmp` that compares a few bytes only to learn whether they are equal.
pub(super) fn inline_comparison_length<'a>(s: &impl BlockMoves<'a>, call: NodeId) -> Option<u32> {
    let graph = s.graph;
    let compares = s.uses(call).is_only_tested
        && matches!(graph.op(call), Op::Call(_))
        && matches!(graph.op(graph.input(call, 1)), Op::Helper(Helper::Memcmp | Helper::Bcmp));
    let &[_, _, length] = compares.then(|| graph.arguments(call))? else { return None };
    let length = graph.as_const(length)?;
    (length <= s.block_limits().compare_bytes).then_some(length as u32)
}

/// Defines the result of such a call as the bits in which any of the pieces differ.
pub(super) fn compare_inline<'a, S: BlockMoves<'a>>(s: &mut S, call: NodeId, length: u32) {
    let graph = s.graph;
    let [a, b] = [0, 1].map(|position| s.block_address(graph.arguments(call)[position]));
    let mut all = None;
    for (offset, size) in overlapping_pieces(length, graph.function.word.bytes()) {
        let bits = s.differing_bits(size, S::displaced(a, offset), S::displaced(b, offset));
        all = Some(all.map_or(bits, |all| s.either_bits(all, bits)));
    }
    let all = all.unwrap_or_else(|| s.constant(0));
    s.define_result(call, 0, all);
}

impl BlockLimits {
    /// The pieces of a block, unless they would be more than `most`. `widest` gives the limit for one
    /// at an offset.
    fn cover(&self, length: Option<u64>, widest: impl Fn(u32) -> u32, most: u64) -> Option<Pieces> {
        let widest = |offset| widest(offset).min(self.widest_piece);
        let at_best = if self.allows_misaligned { widest(0) } else { self.widest_piece };
        let length = length.filter(|&length| length <= most * u64::from(at_best))? as u32;
        if self.allows_misaligned {
            return Some(overlapping_pieces(length, at_best).collect());
        }
        let (mut pieces, mut done) = (Pieces::new(), 0);
        while done < length {
            let size = widest(done).min(1 << (length - done).ilog2());
            pieces.push((done as i32, size));
            done += size;
        }
        (pieces.len() as u64 <= most).then_some(pieces)
    }
}

/// Covers `length` bytes with the fewest pieces whose sizes are powers of two up to `widest`. The last
/// piece may overlap the one before.
fn overlapping_pieces(length: u32, widest: u32) -> impl Iterator<Item = Piece> {
    let size = 1 << length.clamp(1, widest).ilog2();
    let rest = length % size;
    let last = (rest > 0).then(|| (length - rest.next_power_of_two(), rest.next_power_of_two()));
    let whole = (0..length / size).map(move |piece| (piece * size, size));
    whole.chain(last).map(|(offset, size)| (offset as i32, size))
}
