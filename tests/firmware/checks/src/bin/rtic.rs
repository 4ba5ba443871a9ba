//! RTIC on a Cortex-M: tasks of three priorities, a lock that holds one off, and software tasks.
#![no_std]
#![no_main]

board::on_panic!(print);

/// As much of a peripheral access crate as RTIC asks for. The board has no table of its own
/// interrupts, so the default handler passes them on.
mod device {
    pub const NVIC_PRIO_BITS: u8 = 2;

    #[derive(Clone, Copy)]
    #[repr(u16)]
    pub enum Interrupt {
        Button = 20,
        Alarm,
        Spare,
    }
    pub use Interrupt as interrupt;

    // SAFETY: every board has these, and no device of it raises them.
    unsafe impl cortex_m::interrupt::InterruptNumber for Interrupt {
        fn number(self) -> u16 {
            self as u16
        }
    }

    #[cortex_m_rt::exception]
    unsafe fn DefaultHandler(number: i16) {
        unsafe extern "C" {
            safe fn Button();
            safe fn Alarm();
            safe fn Spare();
        }
        [Button, Alarm, Spare][number as usize - Interrupt::Button as usize]();
    }
}

#[rtic::app(device = crate::device, peripherals = false, dispatchers = [Spare])]
mod app {
    use crate::device::Interrupt;
    use board::println;

    #[shared]
    struct Shared {
        total: u64,
    }

    #[local]
    struct Local {
        step: u64,
    }

    #[init]
    fn init(_: init::Context) -> (Shared, Local) {
        rtic::pend(Interrupt::Button);
        println!("init");
        (Shared { total: 1 }, Local { step: 1 << 40 })
    }

    #[idle]
    fn idle(_: idle::Context) -> ! {
        rtic::pend(Interrupt::Button);
        cortex_m::asm::isb();
        println!("idle");
        board::exit(0)
    }

    #[task(binds = Button, priority = 2, shared = [total], local = [presses: u32 = 0])]
    fn button(mut context: button::Context) {
        *context.local.presses += 1;
        report::spawn(*context.local.presses, 0.5).unwrap();
        context.shared.total.lock(|total| {
            rtic::pend(Interrupt::Alarm);
            *total *= 3;
            println!("the button holds the lock at {total}");
        });
        cortex_m::asm::isb();
        println!("the button is done");
    }

    #[task(binds = Alarm, priority = 3, shared = [total], local = [step])]
    fn alarm(mut context: alarm::Context) {
        context.shared.total.lock(|total| *total += *context.local.step);
        println!("alarm");
    }

    #[task(priority = 1, shared = [total])]
    async fn report(mut context: report::Context, presses: u32, scale: f32) {
        embassy_futures::yield_now().await;
        let total = context.shared.total.lock(|total| *total);
        println!("report {}: {total}", presses as f32 * scale);
    }
}
