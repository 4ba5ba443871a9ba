// Runs each of `CASES`, and prints the checksum of what it noted.

static mut CHECKSUM: u64 = 0;

fn mix(sum: u64, value: u64) -> u64 {
    (sum.rotate_left(23) ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(1)
}

#[unsafe(no_mangle)]
pub extern "C" fn note(value: u64) {
    unsafe { CHECKSUM = mix(CHECKSUM, value) }
}

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    for case in CASES {
        unsafe {
            CHECKSUM = 0;
            case();
            println!("{:016x}", { CHECKSUM });
        }
    }
}
