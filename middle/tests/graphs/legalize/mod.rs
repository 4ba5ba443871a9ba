//! Legalisation on made-up targets, one operation at a time. Whole programs are in `random`.

mod operations;
mod types;

use crate::target::TestTarget;
use crate::unit::{Phases, Unit};
use brine_middle::*;

/// Ends the function, and makes it the only one of a program.
fn unit_returning(mut b: Builder, results: &[NodeId]) -> Unit {
    b.exit(Op::Return, results);
    let functions = vec![(SymbolId::new(0), b.finish())];
    Unit { names: vec!["f".into()], functions, constants: Vec::new() }
}

/// A function of this body, which has the parameters `%p: i32` and `%x: i32`.
fn parsed(attributes: &str, body: &str) -> Unit {
    let start = "b:\n%m = entry_memory\n%p: i32 = param.0\n%x: i32 = param.1";
    let text = format!("fn @f(i32 {attributes}, i32) -> (i32) word(i32) {{\n{start}\n{body}\n}}");
    Unit::parse(&text).unwrap()
}

/// The graph after legalisation alone.
fn legalized(unit: &Unit, target: TestTarget) -> Graph {
    let (mut unit, _) = unit.optimized_for(target, Phases::Enabled(&|_| false)).unwrap();
    unit.functions.remove(0).1
}

#[test]
fn the_verifier_refuses_what_the_target_lacks() {
    let mut target = TestTarget::minimal(Type::I32);
    target.0.registers.f32 = FloatSupport::Soft;
    target.0.registers.f64 = FloatSupport::Held;
    for (nodes, lacking) in [
        ("%r: i32 = mul %x, %x", "this operation"),
        ("%r: i32 = load.2 %m, %p", "this operation"),
        ("%d: f64 = load.8 %m, %p\n%s: f64 = fadd %d, %d\n%r: i32 = low_half %s", "arithmetic"),
        ("%w: i64 = load.8 %m, %p\n%r: i32 = trunc %w", "its type"),
        ("%w: f32 = load.4 %m, %p\n%r: i32 = bitcast %w", "its type"),
        ("%w: i8x4 = load.4 %m, %p\n%r: i32 = bitcast %w", "vector registers"),
    ] {
        let graph = &parsed("", &format!("{nodes}\nreturn %m, %r")).functions[0].1;
        let message = legalize::verify(graph, &target).unwrap_err();
        assert!(message.contains(lacking), "{nodes}: {message}");
    }
}

#[test]
fn an_access_is_split_no_further_than_its_address_demands() {
    let loads = |attributes, address| {
        let unit =
            parsed(attributes, &format!("{address}\n%r: i32 = load.1 %m, %a\nreturn %m, %r"));
        let g = legalized(&unit, TestTarget::minimal(Type::I32));
        g.nodes().filter(|&n| matches!(g.op(n), Op::Load(_))).count()
    };
    assert_eq!(loads("", "%a: i32 = offset %p, i32 8"), 4);
    assert_eq!(loads("align(4)", "%a: i32 = offset %p, i32 8"), 1);
    assert_eq!(loads("align(4)", "%a: i32 = offset %p, i32 6"), 2);
    assert_eq!(loads("align(4)", "%a: i32 = offset %p, %x"), 4);
    assert_eq!(loads("align(4)", "%i: i32 = shl %x, i32 2\n%a: i32 = offset %p, %i"), 1);
    assert_eq!(loads("", "%i: i32 = and %p, i32 4294967292\n%a: i32 = from_exposed %i"), 1);
}

#[test]
fn a_volatile_access_stays_whole() {
    let unit = parsed("", "%v = volatile_load.1.i32 %m, %p\n%r: i32 = result.0 %v\nreturn %v, %r");
    let g = legalized(&unit, TestTarget::minimal(Type::I32));
    assert!(g.nodes().any(|n| g.op(n) == Op::VolatileLoad(Align::BYTE, Type::I32)));
}
