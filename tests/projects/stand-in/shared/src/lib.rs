/// Who linked the running program.
///
/// ```
/// assert_eq!(shared::maker(), std::env::var("MAKER").unwrap());
/// ```
pub fn maker() -> &'static str {
    maker_of(std::env::current_exe().unwrap().to_str().unwrap())
}

pub fn maker_of(program: &str) -> &'static str {
    let readelf = std::process::Command::new("readelf").args(["-p", ".comment", program]).output();
    if String::from_utf8(readelf.unwrap().stdout).unwrap().contains("Linker: brine") {
        "brine"
    } else {
        "rustc"
    }
}

pub fn answer() -> u32 {
    std::panic::catch_unwind(|| std::panic::resume_unwind(Box::new(42_u32)))
        .unwrap_or_else(|it| *it.downcast().unwrap())
}

#[test]
fn is_made_by_the_expected_linker() {
    assert_eq!(maker(), std::env::var("MAKER").unwrap());
}
