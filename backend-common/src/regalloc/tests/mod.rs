//! Tests on a toy target, whose instructions are only names.

mod quality;
mod random;

use super::allocation::Item;
use super::*;
use crate::regalloc::function::Operand;
use crate::registers::{PReg, RegClass, RegSet};

type Toy = Function<&'static str, ()>;

/// `ints` integer registers, of which the last `saved` are callee-saved, and four vector ones.
struct Machine {
    order: Vec<PReg>,
    callee_saved: RegSet,
}

impl Machine {
    fn new(ints: u8, saved: u8) -> Machine {
        let order = (0..ints).map(PReg::int).chain((0..4).map(PReg::vector)).collect();
        Machine { order, callee_saved: (ints - saved..ints).map(PReg::int).collect() }
    }

    fn registers(&self) -> RegisterFile<'_> {
        RegisterFile {
            order: &self.order,
            callee_saved: self.callee_saved,
            saved_for_free: RegSet::EMPTY,
        }
    }

    fn caller_saved(&self) -> RegSet {
        self.order.iter().copied().collect::<RegSet>() - self.callee_saved
    }

    fn allocate(&self, function: &mut Toy) -> Allocation {
        allocate(function, &self.registers(), true).unwrap()
    }
}

#[test]
fn random_functions_pass_the_checker() {
    let seeds = std::env::var("BRINE_SEEDS").map_or(400, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let machine = Machine::new(6 + (seed % 5) as u8 * 2, (seed % 3) as u8 + 1);
        let blocks = 1 + seed as usize % 23;
        let mut function = random::function(seed, &machine, blocks);
        if seed % 2 == 1 {
            function.seek_short_forms((1..4).map(PReg::int).collect(), |_| true);
        }
        machine.allocate(&mut function);
    }
}

#[test]
fn the_checker_notices_any_lost_reload() {
    let machine = Machine::new(6, 1);
    let mut function = Toy::new();
    let values = [(); 4].map(|()| function.new_vreg(RegClass::Int, 8));
    function.begin_block(1.0, false, &[]);
    values.iter().for_each(|&v| function.push("def", &[Operand::def_reg(v)], ()));
    function.push_clobbering("call", &[], machine.caller_saved(), ());
    function.terminate("ret", &values.map(Operand::use_reg), RegSet::EMPTY, &[], ());
    let mut allocation = machine.allocate(&mut function);

    let mut tried = 0;
    for index in 0..allocation.items.len() {
        let Item::Move(copy) = allocation.items[index] else { continue };
        for wrong in [Move { size: 4, ..copy }, Move { from: Loc::Reg(PReg::int(9)), ..copy }] {
            allocation.items[index] = Item::Move(wrong);
            assert!(checker::check(&function.body, &machine.registers(), &allocation).is_err());
            tried += 1;
        }
        allocation.items[index] = Item::Move(copy);
    }
    assert_eq!(tried, 12);
}

#[test]
fn too_many_operands_are_refused() {
    let machine = Machine::new(6, 1);
    let mut function = Toy::new();
    let temps = [(); 7].map(|()| Operand::temp(function.new_vreg(RegClass::Int, 8)));
    function.begin_block(1.0, false, &[]);
    function.terminate("asm", &temps, RegSet::EMPTY, &[], ());
    assert_eq!(allocate(&mut function, &machine.registers(), true).err(), Some(OutOfRegisters));
}
