//! The text form reads back what it prints, and the parser and the verifier refuse what is wrong.

use crate::generator::Generator;
use crate::unit::{Phases, Unit};
use brine_generator::fuzz::{Form, fuzz};

/// Has what random programs lack, exactly as the printer writes it.
const RARE: &str = r#"fn @"<T as \"Odd\">::näme\n"(i64 result_address no_alias dereferenceable(24), i8 zero_extended, i64 by_value(40, 8) read_only no_capture) -> (i64 pair_low, i64 pair_high) convention(preserve_most) nounwind other(read) inline(hint) cold opt(min_size) features(0x41) no_jump_tables marks_branch_targets signs_return signs_in_leaf signs_with_b_key frame_pointer no_red_zone no_probes no_unwind_table align(64) personality(@rust_eh_personality) {
  $0 = slot 24, align 16
b0:
  %0 = entry_memory
  %1: i64 = param.0
  %2: i64 = thread_local @counter
  %3 = volatile_load.4.i32x4 %0, %2
  %4: i32x4 = result.0 %3
  %5: i32x4 = vector i32 3, i32 undef, i32 -1, i32 0x7fffffff
  %6: i32x4 = shuffle %4, %4, %5
  %7: i1x4 = cmp.slt %6, %4
  %8: i8 = mask_to_bits %7
  %9: i32 = reduce.umax %6
  %10: f32 = vendor.12 f32 0x3f800000
  in_range %8, i8 1, i8 15
  %11 = atomic_load.acquire.bytes.8 %3, weak @maybe
  %12 = atomic_update.nand.acq_rel %11, %1, %9
  %13 = compare_exchange.seq_cst.relaxed.weak %12, %1, %8, i8 0
  %14: i1 = result.1 %13
  %15 = fence.release.compiler %13
  %16 = prefetch.write.3 %15, $0
  %17 = asm %16, %10 template("; \"$0\"\t\\ \u{1b}") constraints("=r,x") results(i16) intel align_stack
  %18 = invoke.filter %17, &memcpy, %1, %14 params(i64, i1 zero_extended) results(i64) variadic(1) noreturn arguments(none) no_alias(0) inline(never) cold returns_twice sole_caller bound depth(2) -> b1, b2
b1:
  %19: i64 = result.0 %18
  %20 = asm_goto %18 template("jmp ${0:l}") constraints("!i") -> b3, b4
b2:
  %21: i64 = exception %18
  resume %18, %21
b3:
  trap %20
b4:
  %22: i64 = udiv pinned exact %19, %1
  return %20, %22, i64 -5
}
"#;

const LOOP: &str = "fn @f(i32) -> (i32) {
b0:
  %m = entry_memory
  %n: i32 = param.0
  jump -> head
head: from b0, body
  %i: i32 = phi i32 0, %next
  %state = phi %m, %stored
  %more: i1 = cmp.ult %i, %n
  if %more -> body, done
body:
  %next: i32 = add %i, i32 1
  %stored = store.4 %state, @total, %i
  jump -> head
done:
  return %state, %i
}";

#[test]
fn every_attribute_reads_back() {
    assert_eq!(Unit::parse(RARE).unwrap().text(false), RARE);
    let as_saved =
        format!("\u{feff}{}", RARE.replace("\n  ", " ; note\r\n\t").replace("}\n", "}\r\n"));
    assert_eq!(Unit::parse(&as_saved).unwrap().text(false), RARE);
}

#[test]
fn random_programs_read_back() {
    for seed in 0..60 {
        let original = Unit::parse(&Generator::new(seed).program()).unwrap();
        for unit in [original.optimized(Phases::Enabled(&|_| true)).unwrap().0, original] {
            let text = unit.text(false);
            assert_eq!(Unit::parse(&text).unwrap().text(false), text);
        }
    }
}

#[test]
fn a_graph_is_the_same_after_it_was_stored() {
    // Enough nodes that their numbers take one, two and four bytes.
    let chain = |length: usize| {
        let sums = (0..length).map(|at| format!("%v{}: i32 = mul %v{at}, %v0\n", at + 1));
        let sums: String = sums.collect();
        format!(
            "fn @f(i32) -> (i32) {{\nb:\n%m = entry_memory\n%v0: i32 = param.0\n{sums}return %m, %v{length}\n}}"
        )
    };
    let random = (0..20).map(|seed| Generator::new(seed).program());
    for text in random.chain([RARE.into(), chain(300), chain(66_000)]) {
        let mut unit = Unit::parse(&text).unwrap();
        let before = unit.text(false);
        for (_, graph) in &mut unit.functions {
            let mut bytes = Vec::new();
            brine_middle::encoding::append(graph, &mut bytes);
            *graph = postcard::from_bytes(&bytes).unwrap();
        }
        assert!(unit.text(false) == before);
    }
}

#[test]
fn faults_are_named_with_their_lines() {
    assert!(Unit::parse(LOOP).is_ok());
    for (right, wrong, line, message) in [
        ("add %i", "plus %i", 12, "expected an operator, found `plus`"),
        ("add %i", "add %j", 12, "`%j` has not been defined"),
        ("i32 1\n", "i32 4294967296\n", 12, "expected a constant of type i32"),
        ("%next: i32", "%n: i32", 12, "`%n` is defined twice"),
        ("-> body, done", "-> body, gone", 10, "there is no block `gone`"),
        ("from b0, body", "from b0, body, done", 6, "`done` does not jump here"),
        ("  return %state, %i\n", "", 15, "`done` has no terminator"),
        ("%i\n}", "%i\n", 1, "no closing brace"),
        ("i32 1\n", "i64 1\n", 12, "cannot make i32 from [i32, i64]"),
        ("add %i, i32 1", "add %i", 12, "cannot make i32 from [i32]"),
        ("return %state, %i", "return %state", 16, "cannot make control"),
        ("return %state, %i", "return %stored, %i", 16, "does not dominate it"),
        ("phi i32 0, %next", "phi %next, %next", 7, "does not dominate the edge"),
        ("phi i32 0, %next", "phi i32 0", 7, "its region has 2 inputs"),
        ("from b0, body", "from body, b0", 6, "runs the wrong way"),
        ("store.4 %state", "store.4 %m", 13, "the state of memory here is"),
        ("phi %m, %stored", "phi %m, %state", 8, "does not end in the state"),
        ("%next: i32 = add %i, i32 1", "%next: i32 = param.0", 12, "does not open the function"),
    ] {
        assert!(LOOP.contains(right), "{right}");
        let error = Unit::parse(&LOOP.replacen(right, wrong, 1)).err().expect(wrong);
        assert!(error.line == line && error.message.contains(message), "`{wrong}` gives {error}");
    }
}

#[test]
fn a_loop_has_one_entry() {
    let text = "fn @f(i1) {\nb0:\n%m = entry_memory\n%c: i1 = param.0\nif %c -> b1, b2
        b1:\njump -> b3\nb2:\njump -> b4\nb3: from b1, b4\njump -> b4\nb4: from b2, b3\njump -> b3\n}";
    assert!(Unit::parse(text).err().unwrap().message.contains("second entry"));
}

#[test]
fn fuzz_graphs() {
    fuzz(Form::Text, &[RARE, LOOP], 1000, |_, bytes| {
        let text = str::from_utf8(bytes).unwrap();
        let is_placed = |line| (1..=text.lines().count().max(1)).contains(&line);
        Unit::parse(text).inspect_err(|error| assert!(is_placed(error.line), "{error}")).is_ok()
    });
}
