/// ```
/// assert_eq!(shapes::square(5), 25);
/// ```
///
/// ```should_panic
/// shapes::square(u32::MAX);
/// ```
///
/// ```compile_fail
/// shapes::square("five");
/// ```
///
/// This one has a program to itself, and looks there for its linker's name.
///
/// ```standalone_crate
/// let mut readelf = std::process::Command::new("readelf");
/// let comment = readelf.args(["-p", ".comment"]).arg(std::env::current_exe().unwrap());
/// assert!(String::from_utf8(comment.output().unwrap().stdout).unwrap().contains("brine"));
/// ```
#[inline(never)]
pub fn square(side: u32) -> u32 {
    side.checked_mul(side).expect("the area is too large")
}

#[test]
#[should_panic = "too large"]
fn overflow_is_caught() {
    square(1 << 16);
}
