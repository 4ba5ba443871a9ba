//! What the graphs of functions hold.

use std::process::Command;
use std::sync::LazyLock;

use brine_frontend::ErrorKind;
use brine_middle::debug::{Catalog, Descriptions};
use brine_middle::ir::{Align, Graph, Handler, LocationId, Op, Passing, Type};
use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection};

use crate::support::{FUNCTIONS, Program, bitcode};

static BITCODE: LazyLock<Vec<u8>> = LazyLock::new(|| bitcode(FUNCTIONS, &["-O", "-g"]));

fn function(name: &str) -> Graph {
    Program::new(&BITCODE).unwrap().function(name).unwrap()
}

#[test]
#[cfg(target_arch = "x86_64")]
fn signatures_follow_the_calling_convention() {
    let graph = function("convention");
    let params: Vec<_> =
        graph.function.signature.params.iter().map(|param| (param.ty, param.passing)).collect();
    let expected = [
        (Type::I64, Passing::ResultAddress),
        (Type::I8, Passing::SignExtended),
        (Type::I1, Passing::ZeroExtended),
        (Type::I64, Passing::PairLow),
        (Type::I64, Passing::PairHigh),
        (Type::I64, Passing::ByValue { size: 32, align: Align::new(8) }),
    ];
    assert_eq!(params, expected);
    assert!(!graph.function.effects.may_unwind);

    let graph = function("variadic");
    let call = graph.nodes().find_map(|n| graph.op(n).as_call()).unwrap();
    let signature = &graph.call(call).signature;
    assert_eq!(signature.fixed_params, Some(1));
    assert!(signature.params.iter().map(|param| param.ty).eq([Type::I64, Type::F64, Type::I32]));
}

#[test]
fn references_keep_their_promises() {
    let graph = function("references");
    let facts = graph
        .function
        .pointers
        .iter()
        .map(|facts| (facts.no_alias, facts.read_only, facts.dereferenceable));
    assert_eq!(facts.collect::<Vec<_>>(), [(true, false, 8), (true, true, 4), (false, false, 0)]);
    assert!(graph.function.pointers.iter().map(|facts| facts.no_free).eq([true, true, false]));
}

#[test]
fn an_odd_width_touches_only_its_bytes() {
    let graph = function("three_bytes");
    let loads = graph.nodes().filter(|&n| matches!(graph.op(n), Op::Load(_)));
    assert_eq!(loads.map(|n| graph.ty(n).bytes()).sum::<u32>(), 3);
    assert_eq!(graph.function.signature.results[0].ty, Type::I32);
}

#[test]
fn a_large_volatile_value_is_read_by_member_and_copied_in_loops() {
    let graph = function("volatile_buffer");
    assert!(graph.nodes().count() < 200, "{} nodes", graph.nodes().count());
    assert!(graph.nodes().any(|n| matches!(graph.op(n), Op::VolatileLoad(_, Type::I32))));
    assert!(graph.nodes().any(|n| matches!(graph.op(n), Op::VolatileStore(_))));
    assert!(graph.nodes().all(|n| graph.op(n).as_call().is_none()));
}

#[test]
fn cleanups_get_a_landing_pad_and_a_personality() {
    let program = Program::new(&BITCODE).unwrap();
    let graph = program.function("cleans_up").unwrap();
    assert!(graph.nodes().any(|n| matches!(graph.op(n), Op::Invoke(_, Handler::Cleanup))));
    assert!(graph.nodes().any(|n| matches!(graph.op(n), Op::Invoke(_, Handler::Filter))));
    assert!(graph.nodes().any(|n| graph.op(n) == Op::Resume));
    assert_eq!(graph.function.personality.unwrap().index(), program.index("rust_eh_personality"));
}

#[test]
fn locations_lead_through_inlined_calls() {
    let line_of = |text| FUNCTIONS.lines().position(|line| line.contains(text)).unwrap() as u32 + 1;
    let program = Program::new(&BITCODE).unwrap();
    let graph = program.function("located").unwrap();
    let product = graph.nodes().find(|&n| graph.op(n) == Op::Mul).unwrap();
    let inner = graph.locations[graph.location(product).index()];
    let outer = graph.locations[inner.inlined_at.index()];
    assert_eq!(outer.inlined_at, LocationId::NONE);

    let records = program.module.take_catalog();
    let catalog = Catalog::new([&records[..]]);
    let source = catalog.function(graph.function.description.unwrap()).unwrap();
    let [inner, outer] = [inner, outer].map(|location| source.points[location.point as usize]);
    assert_eq!((inner.line, inner.column), (line_of("x * 3"), 5));
    assert_eq!(catalog.file(inner.file).unwrap().name, "<anon>");
    assert_eq!((outer.line, outer.scope), (line_of("tripled(x) ^ 5"), 0));
    let [own, inlined] = source.routines[..] else { panic!("{source:?}") };
    assert_eq!((own.name, inlined.name), ("located", "tripled"));
    assert_eq!(inlined.line, line_of("fn tripled"));
    assert!(inlined.linkage_name.contains("7tripled"));
}

#[test]
#[cfg(target_arch = "x86_64")]
fn an_unknown_intrinsic_is_named() {
    let source =
        "#[unsafe(no_mangle)] pub fn fence() { unsafe { std::arch::x86_64::_mm_lfence() } }";
    let bytes = bitcode(source, &["-O"]);
    let error = Program::new(&bytes).unwrap().read_all().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert_eq!(error.to_string(), "brine does not support the intrinsic `llvm.x86.sse2.lfence`");
}

#[test]
#[cfg(target_os = "linux")]
fn the_standard_librarys_optimised_bitcode_is_read() {
    let folder = Command::new("rustc").args(["--print", "target-libdir"]).output().unwrap().stdout;
    let mut functions = 0;
    for entry in std::fs::read_dir(str::from_utf8(&folder).unwrap().trim_end()).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_name().unwrap().to_str().unwrap();
        if !name.ends_with(".rlib")
            || !["libcore-", "liballoc-"].iter().any(|prefix| name.starts_with(prefix))
        {
            continue;
        }
        let archive = std::fs::read(&path).unwrap();
        for member in ArchiveFile::parse(&*archive).unwrap().members() {
            let object = object::File::parse(member.unwrap().data(&*archive).unwrap()).unwrap();
            if let Some(section) = object.section_by_name(".llvmbc") {
                functions +=
                    Program::new(section.data().unwrap()).unwrap().read_all().unwrap().len();
            }
        }
    }
    assert!(functions > 300, "only {functions} functions");
}
