use proc_macro::TokenStream;

/// ```
/// assert_eq!(macros::answer!(), 42);
/// assert_eq!(shared::maker(), std::env::var("MAKER").unwrap());
/// ```
#[proc_macro]
pub fn answer(_: TokenStream) -> TokenStream {
    shared::answer().to_string().parse().unwrap()
}
