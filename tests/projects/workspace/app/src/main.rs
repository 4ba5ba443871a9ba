include!(concat!(env!("OUT_DIR"), "/side.rs"));

fn main() {
    let line = format!("area {} of {}", shapes::square(SIDE), macros::nine!());
    println!("{}", if cfg!(feature = "loud") { line.to_uppercase() } else { line });
}
