fn main() {
    println!("benchmarked {}", shapes::square(std::hint::black_box(12)));
}
