//! Functions of the C library and the compiler runtime that generated code calls by name.

macro_rules! helpers {
    ($($variant:ident $name:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Helper {
            $($variant,)*
        }

        impl Helper {
            pub const ALL: &[Helper] = &[$(Helper::$variant,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Helper::$variant => $name,)*
                }
            }

            pub fn named(name: &str) -> Option<Helper> {
                match name {
                    $($name => Some(Helper::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

helpers! {
    Memcpy "memcpy" Memmove "memmove" Memset "memset" Memcmp "memcmp" Bcmp "bcmp"
    UnwindResume "_Unwind_Resume" TlsGetAddr "__tls_get_addr"
    UDiv128 "__udivti3" SDiv128 "__divti3" URem128 "__umodti3" SRem128 "__modti3"
    Floor "floor" FloorF "floorf" Ceil "ceil" CeilF "ceilf" Trunc "trunc" TruncF "truncf"
    Rint "rint" RintF "rintf" Fma "fma" FmaF "fmaf"
}
