fn main() {
    println!("example {}", shapes::square(2));
}
