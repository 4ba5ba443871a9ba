fn main() {
    println!("{}", top::describe());
}
