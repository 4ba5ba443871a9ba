fn main() {
    println!("bare test: {}", shared::maker());
}
