//! Uses `shapes`, which is then built both for the host and for the program.

use proc_macro::TokenStream;

/// ```
/// assert_eq!(macros::nine!(), 9);
/// ```
#[proc_macro]
pub fn nine(_: TokenStream) -> TokenStream {
    shapes::square(3).to_string().parse().unwrap()
}
