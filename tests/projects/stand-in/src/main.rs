fn main() {
    println!("{} {} {}{}", shared::maker(), env!("SCRIPT"), macros::answer!(), env!("FLAGS"));
}
