//! The intrinsics that load and store two to four registers at once.

use brine_middle::{Align, Lowering, NodeId, Op, Type, Values};

use super::Neon;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    /// Lane `i` of each register in turn, then lane `i + 1`.
    Interleaved,
    /// One register after the other.
    Consecutive,
    /// One lane of each register.
    Lane,
    /// One element for all lanes of each register.
    Replicated,
}

const KINDS: [Kind; 4] = [Kind::Interleaved, Kind::Consecutive, Kind::Lane, Kind::Replicated];
const LANES: [Type; 8] =
    [Type::I8, Type::I16, Type::I32, Type::I64, Type::F16, Type::BF16, Type::F32, Type::F64];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Structure {
    is_load: bool,
    kind: Kind,
    count: usize,
    /// The type of each register.
    ty: Type,
}

impl Structure {
    /// Reads the parts of a name such as `ld3lane.v8i16`.
    pub fn named(stem: &str, ty: &str) -> Option<Structure> {
        let (verb, rest) =
            stem.split_at_checked(2).filter(|(verb, _)| matches!(*verb, "ld" | "st"))?;
        let (count, kind) = match (rest.strip_prefix("1x"), rest.split_at_checked(1)?) {
            (Some(count), _) => (count, Kind::Consecutive),
            (_, (count, "")) => (count, Kind::Interleaved),
            (_, (count, "lane")) => (count, Kind::Lane),
            (_, (count, "r")) if verb == "ld" => (count, Kind::Replicated),
            _ => return None,
        };
        let types = LANES.into_iter().flat_map(|lane| [lane.filling(8), lane.filling(16)]);
        let ty =
            types.into_iter().find(|known| ty == format!("v{}{}", known.lanes(), known.lane()))?;
        let count = count.parse().ok().filter(|count| (2..=4).contains(count))?;
        Some(Structure { is_load: verb == "ld", kind, count, ty })
    }

    pub fn number(self) -> usize {
        let lane = LANES.iter().position(|&lane| lane == self.ty.lane()).expect("it is listed");
        let flags = usize::from(self.is_load) | usize::from(self.ty.bytes() == 16) << 1;
        flags | (self.kind as usize) << 2 | (self.count - 2) << 4 | lane << 6
    }

    pub fn numbered(number: usize) -> Structure {
        let ty = LANES[number >> 6].filling(if number & 2 == 0 { 8 } else { 16 });
        Structure {
            is_load: number & 1 == 1,
            kind: KINDS[number >> 2 & 3],
            count: (number >> 4 & 3) + 2,
            ty,
        }
    }

    /// The arguments are the registers if it needs any, then a lane if it has one, then the address.
    pub fn expand(self, l: &mut Lowering, arguments: &[NodeId]) -> Values {
        let Structure { is_load, kind, count, ty } = self;
        let (whole, lanes) = (ty.with_integer_lanes().filling(16), usize::from(ty.lanes()));
        let given = &arguments[..if arguments.len() > 1 { count } else { 0 }];
        let mut registers: Values = given.iter().map(|&register| l.cast(register, whole)).collect();
        let lane = (kind == Kind::Lane)
            .then(|| l.as_const(arguments[count]).unwrap_or(0) as usize % lanes);
        // A float moves half a register without passing through a general one.
        let unit = match kind {
            Kind::Lane | Kind::Replicated => whole.lane(),
            _ if ty.bytes() == 8 => Type::F64,
            _ => whole,
        };
        let addresses = (0..count as u64).map(|at| {
            l.b.offset(arguments[arguments.len() - 1], (at * u64::from(unit.bytes())) as _)
        });
        let addresses: Values = addresses.collect();
        if !is_load {
            for (position, address) in addresses.into_iter().enumerate() {
                let source = |at: usize| Some((registers[at % count], at / count));
                let stored = match (lane, kind) {
                    (Some(lane), _) => l.extract(registers[position], lane),
                    (_, Kind::Consecutive) => registers[position],
                    _ => l.collect(whole, (position * lanes..).take(lanes).map(source).collect()),
                };
                let stored = if lane.is_some() { stored } else { l.cast(stored, unit) };
                l.b.effect(Op::Store(Align::BYTE), &[address, stored], &[]);
            }
            return Values::new();
        }
        let loaded: Values =
            addresses.iter().map(|&address| l.b.load(unit, address, Align::BYTE)).collect();
        if matches!(kind, Kind::Interleaved | Kind::Consecutive) {
            registers = loaded.iter().map(|&part| l.cast(part, whole)).collect();
        }
        let result = |position: usize| {
            let source = |at: usize| Some((registers[at / lanes], at % lanes));
            let register = match (lane, kind) {
                (Some(lane), _) => l.insert(registers[position], loaded[position], lane),
                (_, Kind::Replicated) => l.node(Op::Splat, whole, &[loaded[position]]),
                (_, Kind::Consecutive) => registers[position],
                _ => {
                    l.collect(whole, (position..).step_by(count).take(lanes).map(source).collect())
                }
            };
            l.cast(register, ty)
        };
        (0..count).map(result).collect()
    }
}
