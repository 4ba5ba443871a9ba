//! What is particular to Thumb: jumps, literals and spills that its short offsets do not reach.

use crate::harness::*;
use brine_machines::Machine;

/// A function that reads all of two arrays before it writes any of their copies.
fn many_values() -> String {
    let arrays = [("words", 1100), ("floats", 300)];
    let all = || arrays.iter().flat_map(|&(name, length)| (0..length).map(move |at| (name, at)));
    let reads = all().map(|(name, at)| format!("let {name}{at} = read({name}, {at});\n"));
    let writes = all().map(|(name, at)| format!("write(to_{name}, {at}, {name}{at});\n"));
    format!(
        "#[inline(always)] fn read<T, const N: usize>(from: &[T; N], at: usize) -> T {{
            unsafe {{ from.as_ptr().add(at).read_volatile() }}
        }}
        #[inline(always)] fn write<T, const N: usize>(to: &mut [T; N], at: usize, value: T) {{
            unsafe {{ to.as_mut_ptr().add(at).write_volatile(value) }}
        }}
        #[inline(never)] fn many_values(words: &[u32; 1100], floats: &[f32; 300],
            to_words: &mut [u32; 1100], to_floats: &mut [f32; 300]) {{ {} }}",
        String::from_iter(reads.chain(writes))
    )
}

fn far_things_are_reached(target: &str) {
    if !has_machine(target) {
        return;
    }
    let (project, machine) = (Project::copy("arm"), Machine::of(target).unwrap());
    project.write("memory.x", &machine.memory_script().unwrap());
    project.write("src/values.rs", &many_values());
    for (level, flags) in [("'z'", ""), ("3", "-Cforce-frame-pointers=no")] {
        let line =
            format!("build --release --target {target} --config profile.release.opt-level={level}");
        project.brine(&line).env("RUSTFLAGS", format!("-Clink-arg=-Tlink.x {flags}")).succeeds();
        let line = format!("60 {} target/brine/{target}/release/app", machine.runner());
        project.command("timeout", &line).env("PATH", brine_machines::search_path()).succeeds();
    }
}

#[test]
fn far_things_are_reached_in_thumb1() {
    far_things_are_reached("thumbv6m-none-eabi");
}

#[test]
fn far_things_are_reached_in_thumb2() {
    far_things_are_reached("thumbv7em-none-eabihf");
}
